//! Compares the footprints of a batch's workers, and commits or rolls back their work.

use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use super::{Footprint, Old, PAGE_WORDS, Page};

/// What the workers of a batch share.
#[derive(Default)]
pub(in crate::exec) struct Batch {
    ending: AtomicBool,
    pub(super) aborted: AtomicBool,
    pub(super) copies: AtomicU64,
    /// The workers that have not yet flushed their buffered stores of the previous batch.
    pub(super) unflushed: AtomicUsize,
}

/// How a batch ended. All but a committed one have been rolled back.
pub(in crate::exec) enum Resolution {
    Committed,
    /// An allocation that was assumed read-only was written. Its reads are tracked from now on.
    Untracked,
    /// One worker wrote where another read or wrote.
    Conflict,
    /// A block did something else that depends on the order.
    Aborted,
}

/// One worker's use of a page, and that worker's copies.
type PageUse<'f, 'a> = (&'f Page<'a>, &'f [u32]);

impl Batch {
    /// Lets no more blocks start. Those of an aborted batch also stop where they are.
    pub(in crate::exec) fn end(&self, abort: bool) {
        self.aborted.fetch_or(abort, Relaxed);
        self.ending.store(true, Relaxed);
    }

    pub(in crate::exec) fn is_ending(&self) -> bool {
        self.ending.load(Relaxed)
    }

    /// Call before accessing in place any memory that a worker has written.
    pub(super) fn wait_for_flush(&self) {
        while self.unflushed.load(Acquire) > 0 {
            std::thread::yield_now();
        }
    }

    /// Commits or rolls back the workers' blocks, and prepares for the next batch.
    pub(in crate::exec) fn resolve(&self, footprints: &mut [&mut Footprint<'_>]) -> Resolution {
        let mut written = Vec::new();
        for allocation in footprints.iter().flat_map(|one| one.allocations.values()) {
            written.extend(allocation.written.then_some(allocation.cells));
        }
        let mut untracked = false;
        for footprint in footprints.iter_mut() {
            for cells in &written {
                let index = footprint.allocation(cells);
                footprint.allocations[index].written = true;
                untracked |= footprint.allocations[index].untracked;
            }
        }

        let mut uses: Vec<PageUse<'_, '_>> = Vec::new();
        for Footprint { pages, saved, .. } in footprints.iter().map(|one| &**one) {
            uses.extend(pages.iter().map(|page| (page, &saved[..])));
        }
        uses.sort_by_key(|(page, _)| page.cells.as_ptr());
        let by_page = || uses.chunk_by(|(a, _), (b, _)| a.cells.as_ptr() == b.cells.as_ptr());
        let resolution = match self.aborted.swap(false, Relaxed) {
            _ if untracked => Resolution::Untracked,
            true => Resolution::Aborted,
            false if by_page().any(conflict) => Resolution::Conflict,
            false => Resolution::Committed,
        };
        if !matches!(resolution, Resolution::Committed) {
            by_page().for_each(roll_back);
            footprints.iter_mut().for_each(|one| one.stores.clear());
        }

        for footprint in footprints {
            for Page { place, .. } in footprint.pages.drain(..) {
                footprint.allocations[place.0].positions[place.1] = 0;
            }
            footprint.saved.clear();
            footprint.written_words = 0;
            footprint.has_buffered_stores = !footprint.stores.runs.is_empty();
            self.unflushed
                .fetch_add(footprint.has_buffered_stores.into(), Relaxed);
            for allocation in footprint.allocations.values_mut() {
                allocation.untracked = false;
            }
        }
        self.ending.store(false, Relaxed);
        resolution
    }
}

/// Whether one of the workers that used a page wrote a word that another read or wrote.
fn conflict(uses: &[PageUse<'_, '_>]) -> bool {
    uses.len() > 1
        && (0..PAGE_WORDS / 64).any(|index| {
            let (mut read, mut written, mut conflicts) = (0, 0, 0);
            for (page, _) in uses {
                conflicts |= page.written[index] & (read | written) | page.read[index] & written;
                (read, written) = (read | page.read[index], written | page.written[index]);
            }
            conflicts != 0
        })
}

fn roll_back(uses: &[PageUse<'_, '_>]) {
    let copies = uses
        .iter()
        .filter_map(|(page, saved)| Some((page.copy?, page.cells, saved)));
    if let Some(((_, old), cells, saved)) = copies.min_by_key(|((number, _), ..)| *number) {
        for (index, cell) in cells.iter().enumerate() {
            let word = match old {
                Old::Saved(start) => saved[start + index],
                Old::All(word) => word,
            };
            cell.store(word, Relaxed);
        }
    }
}
