//! State for each 64-byte segment of memory, which exists only for the pages that are touched.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

const SEGMENTS_PER_PAGE: usize = 64;

#[derive(Default)]
pub(super) struct Pages<T> {
    pages: IndexMap<u64, Box<[T; SEGMENTS_PER_PAGE]>, FxBuildHasher>,
    /// The number and index of the page that was used last.
    recent: Option<(u64, usize)>,
}

impl<T: Copy + Default> Pages<T> {
    #[inline(always)]
    pub(super) fn get(&mut self, segment: u64) -> &mut T {
        let page = segment / SEGMENTS_PER_PAGE as u64;
        let index = match self.recent {
            Some((recent, index)) if recent == page => index,
            _ => self.find(page),
        };
        &mut self.pages[index][segment as usize % SEGMENTS_PER_PAGE]
    }

    /// Each segment of each page that was touched, in order.
    pub(super) fn iter(&self) -> impl Iterator<Item = (u64, &T)> {
        let mut pages = Vec::from_iter(&self.pages);
        pages.sort_unstable_by_key(|(page, _)| **page);
        (pages.into_iter())
            .flat_map(|(page, segments)| (page * SEGMENTS_PER_PAGE as u64..).zip(&**segments))
    }

    #[inline(never)]
    fn find(&mut self, page: u64) -> usize {
        let entry = self.pages.entry(page);
        let index = entry.index();
        entry.or_insert_with(|| Box::new([T::default(); SEGMENTS_PER_PAGE]));
        self.recent = Some((page, index));
        index
    }
}
