//! Compares the footprints of a wave's workers, and keeps or undoes their work.

use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use super::{Footprint, Old, PAGE_WORDS, Page};

/// What the workers of a wave share.
#[derive(Default)]
pub(in crate::exec) struct Wave {
    ending: AtomicBool,
    pub(super) abandoned: AtomicBool,
    pub(super) tickets: AtomicU64,
    /// The workers that have yet to make the stores which they held in the wave before.
    pub(super) debtors: AtomicUsize,
}

/// How a wave ended. All but a kept one have been undone.
pub(in crate::exec) enum Verdict {
    Kept,
    /// Something was written that had been taken for an input. Its reads are noted from now on.
    Unwatched,
    /// One worker wrote where another read or wrote.
    Met,
    /// A block did something else that depends on the order.
    Abandoned,
}

/// One worker's use of a page, and that worker's copies.
type Visit<'f, 'a> = (&'f Page<'a>, &'f [u32]);

impl Wave {
    /// Lets no more blocks start. Those of an abandoned wave also stop where they are.
    pub(in crate::exec) fn end(&self, abandon: bool) {
        self.abandoned.fetch_or(abandon, Relaxed);
        self.ending.store(true, Relaxed);
    }

    pub(in crate::exec) fn is_ending(&self) -> bool {
        self.ending.load(Relaxed)
    }

    /// Comes before the use in place of memory that any worker has written.
    pub(super) fn await_debtors(&self) {
        while self.debtors.load(Acquire) > 0 {
            std::thread::yield_now();
        }
    }

    /// Keeps or undoes what the workers did, and makes ready for the next wave.
    pub(in crate::exec) fn settle(&self, footprints: &mut [&mut Footprint<'_>]) -> Verdict {
        let mut written = Vec::new();
        for allocation in footprints.iter().flat_map(|one| &one.allocations) {
            written.extend(allocation.written.then_some(allocation.cells));
        }
        let mut unwatched = false;
        for footprint in footprints.iter_mut() {
            for cells in &written {
                let index = footprint.allocation(cells);
                footprint.allocations[index].written = true;
                unwatched |= footprint.allocations[index].unwatched;
            }
        }

        let mut visits: Vec<Visit<'_, '_>> = Vec::new();
        for Footprint { pages, saved, .. } in footprints.iter().map(|one| &**one) {
            visits.extend(pages.iter().map(|page| (page, &saved[..])));
        }
        visits.sort_by_key(|(page, _)| page.cells.as_ptr());
        let by_page = || visits.chunk_by(|(a, _), (b, _)| a.cells.as_ptr() == b.cells.as_ptr());
        let verdict = match self.abandoned.swap(false, Relaxed) {
            _ if unwatched => Verdict::Unwatched,
            true => Verdict::Abandoned,
            false if by_page().any(meet) => Verdict::Met,
            false => Verdict::Kept,
        };
        if !matches!(verdict, Verdict::Kept) {
            by_page().for_each(undo);
            footprints.iter_mut().for_each(|one| one.held.clear());
        }

        for footprint in footprints {
            for Page { place, .. } in footprint.pages.drain(..) {
                footprint.allocations[place.0].positions[place.1] = 0;
            }
            footprint.saved.clear();
            footprint.written_words = 0;
            footprint.owes_stores = !footprint.held.runs.is_empty();
            self.debtors
                .fetch_add(footprint.owes_stores.into(), Relaxed);
            for allocation in &mut footprint.allocations {
                allocation.unwatched = false;
            }
        }
        self.ending.store(false, Relaxed);
        verdict
    }
}

/// Whether one of a page's visitors wrote a word that another read or wrote.
fn meet(visits: &[Visit<'_, '_>]) -> bool {
    visits.len() > 1
        && (0..PAGE_WORDS / 64).any(|index| {
            let (mut read, mut written, mut clashes) = (0, 0, 0);
            for (page, _) in visits {
                clashes |= page.written[index] & (read | written) | page.read[index] & written;
                (read, written) = (read | page.read[index], written | page.written[index]);
            }
            clashes != 0
        })
}

fn undo(visits: &[Visit<'_, '_>]) {
    let copies = visits
        .iter()
        .filter_map(|(page, saved)| Some((page.copy?, page.cells, saved)));
    if let Some(((_, old), cells, saved)) = copies.min_by_key(|((ticket, _), ..)| *ticket) {
        for (index, cell) in cells.iter().enumerate() {
            let word = match old {
                Old::Saved(start) => saved[start + index],
                Old::All(word) => word,
            };
            cell.store(word, Relaxed);
        }
    }
}
