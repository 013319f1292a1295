//! What one worker has done to global memory during a wave of parallel blocks.

use std::ops::Range;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::sync::{Mutex, MutexGuard};

use super::{Step, Stop};
use crate::workers::lock;

const PAGE_WORDS: usize = 1024;
/// A wave ends when a worker has touched this many pages, or copied the second number.
const PAGES_PER_WAVE: usize = 4096;
const COPIES_PER_WAVE: usize = 1024;
/// It ends sooner if the pages are written in full. Few of those will be written again, and the
/// copies of a short wave stay in the host's cache.
const FULL_COPIES_PER_WAVE: usize = 256;
/// A wave is given up if a worker's last blocks take it past this many.
const MOST_PAGES: usize = 4 * PAGES_PER_WAVE;
/// An allocation that is read this often, and not written, is taken to be an input.
const TRIAL_READS: u32 = 256;

/// What the workers of a wave share.
#[derive(Default)]
pub(super) struct Wave {
    ending: AtomicBool,
    abandoned: AtomicBool,
    tickets: AtomicU64,
}

/// How a wave ended. All but a kept one have been undone.
pub(super) enum Verdict {
    Kept,
    /// Something was written that had been taken for an input. Its reads are noted from now on.
    Unwatched,
    /// One worker wrote where another read or wrote.
    Met,
    /// A block did something else that depends on the order.
    Abandoned,
}

/// A bit for each word of a page.
type Marks = [u64; PAGE_WORDS / 64];

struct Page<'a> {
    cells: &'a [AtomicU32],
    /// Its allocation, and its number there.
    place: (usize, usize),
    read: Marks,
    written: Marks,
    /// When its old words were copied, and what they were.
    copy: Option<(u64, Old)>,
}

#[derive(Clone, Copy)]
enum Old {
    /// They are in `saved`, from here on.
    Saved(usize),
    /// All were the same, as in memory that is fresh or was filled.
    All(u32),
}

struct Allocation<'a> {
    cells: &'a [AtomicU32],
    /// By any worker, as far as this one knows. Then all reads are noted.
    written: bool,
    trial_reads: u32,
    /// Some reads in this wave were not noted.
    unwatched: bool,
    /// For each page, 0 or its position in `pages` from 1. Empty until one is noted.
    positions: Vec<u32>,
}

/// An allocation whose accesses must be given to [`Footprint::note`].
#[derive(Clone, Copy)]
pub(super) struct Watched(usize);

pub(super) struct Footprint<'a> {
    wave: &'a Wave,
    /// Whether an access may be noted as all the words from its first to its last.
    pub(super) rough: bool,
    allocations: Vec<Allocation<'a>>,
    pages: Vec<Page<'a>>,
    saved: Vec<u32>,
    written_words: usize,
}

impl<'a> Footprint<'a> {
    pub(super) fn new(wave: &'a Wave) -> Self {
        Self {
            wave,
            rough: false,
            allocations: Vec::new(),
            pages: Vec::new(),
            saved: spare_buffers().pop().unwrap_or_default(),
            written_words: 0,
        }
    }

    /// The share of a wave that this worker has left. Its last blocks can take that below 0.
    pub(super) fn room(&self) -> f32 {
        let share = |count: usize, most: usize| count as f32 / most as f32;
        let full_words = self.saved.len().min(self.written_words);
        1.0 - share(self.pages.len(), PAGES_PER_WAVE)
            .max(share(self.saved.len(), COPIES_PER_WAVE * PAGE_WORDS))
            .max(share(full_words, FULL_COPIES_PER_WAVE * PAGE_WORDS))
    }

    pub(super) fn is_abandoned(&self) -> bool {
        self.wave.abandoned.load(Relaxed)
    }

    /// An allocation is known by where the host keeps its words.
    #[inline]
    fn allocation(&mut self, cells: &'a [AtomicU32]) -> usize {
        let mut known = self.allocations.iter();
        known
            .position(|known| known.cells.as_ptr() == cells.as_ptr())
            .unwrap_or_else(|| {
                self.allocations.push(Allocation {
                    cells,
                    written: false,
                    trial_reads: 0,
                    unwatched: false,
                    positions: Vec::new(),
                });
                self.allocations.len() - 1
            })
    }

    /// Comes before accesses to an allocation.
    pub(super) fn begin(&mut self, cells: &'a [AtomicU32], write: bool) -> Step<Option<Watched>> {
        let index = self.allocation(cells);
        let allocation = &mut self.allocations[index];
        allocation.written |= write;
        if !allocation.written && allocation.trial_reads >= TRIAL_READS {
            allocation.unwatched = true;
            return Ok(None);
        }
        if allocation.unwatched || self.pages.len() > MOST_PAGES {
            return Err(Stop::Serialize);
        }
        if allocation.positions.is_empty() {
            allocation.positions = vec![0; cells.len().div_ceil(PAGE_WORDS)];
        }
        Ok(Some(Watched(index)))
    }

    /// Comes before an access to these words.
    pub(super) fn note(&mut self, Watched(index): Watched, words: Range<usize>, write: bool) {
        let allocation = &mut self.allocations[index];
        allocation.trial_reads = allocation.trial_reads.saturating_add(1);
        self.written_words += if write { words.len() } else { 0 };
        let Range { mut start, end } = words;
        while start < end {
            let number = start / PAGE_WORDS;
            if self.allocations[index].positions[number] == 0 {
                self.add_page(index, number);
            }
            let page = &mut self.pages[self.allocations[index].positions[number] as usize - 1];
            if write && page.copy.is_none() {
                page.save(&mut self.saved, self.wave);
            }
            let marks = if write {
                &mut page.written
            } else {
                &mut page.read
            };
            while start < end.min((number + 1) * PAGE_WORDS) {
                let span = (end - start).min(64 - start % 64);
                marks[start % PAGE_WORDS / 64] |= u64::MAX >> (64 - span) << (start % 64);
                start += span;
            }
        }
    }

    #[cold]
    fn add_page(&mut self, index: usize, number: usize) {
        let allocation = &mut self.allocations[index];
        let rest = &allocation.cells[number * PAGE_WORDS..];
        self.pages.push(Page {
            cells: &rest[..rest.len().min(PAGE_WORDS)],
            place: (index, number),
            read: Marks::default(),
            written: Marks::default(),
            copy: None,
        });
        allocation.positions[number] = self.pages.len() as u32;
    }
}

impl Page<'_> {
    /// A worker copies a page, takes a ticket, and only then writes. So the copy with the lowest
    /// ticket holds nobody's writes.
    #[inline(never)]
    fn save(&mut self, saved: &mut Vec<u32>, wave: &Wave) {
        let words = || self.cells.iter().map(|cell| cell.load(Relaxed));
        let (first, start) = (self.cells[0].load(Relaxed), saved.len());
        let old = if words().all(|word| word == first) {
            Old::All(first)
        } else {
            saved.extend(words());
            Old::Saved(start)
        };
        self.copy = Some((wave.tickets.fetch_add(1, AcqRel), old));
    }
}

/// Buffers are kept between launches: faulting in a fresh one costs more than filling it.
fn spare_buffers() -> MutexGuard<'static, Vec<Vec<u32>>> {
    static SPARE: Mutex<Vec<Vec<u32>>> = Mutex::new(Vec::new());
    lock(&SPARE)
}

impl Drop for Footprint<'_> {
    fn drop(&mut self) {
        self.saved.clear();
        self.saved.shrink_to(2 * COPIES_PER_WAVE * PAGE_WORDS);
        spare_buffers().push(std::mem::take(&mut self.saved));
    }
}

/// One worker's use of a page, and that worker's copies.
type Visit<'f, 'a> = (&'f Page<'a>, &'f [u32]);

impl Wave {
    /// Lets no more blocks start. Those of an abandoned wave also stop where they are.
    pub(super) fn end(&self, abandon: bool) {
        self.abandoned.fetch_or(abandon, Relaxed);
        self.ending.store(true, Relaxed);
    }

    pub(super) fn is_ending(&self) -> bool {
        self.ending.load(Relaxed)
    }

    /// Keeps or undoes what the workers did, and makes ready for the next wave.
    pub(super) fn settle(&self, footprints: &mut [&mut Footprint<'_>]) -> Verdict {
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
        }

        for footprint in footprints {
            for Page { place, .. } in footprint.pages.drain(..) {
                footprint.allocations[place.0].positions[place.1] = 0;
            }
            footprint.saved.clear();
            footprint.written_words = 0;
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
