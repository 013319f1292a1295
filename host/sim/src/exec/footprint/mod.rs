//! What one worker has done to global memory during a wave of parallel blocks.

mod held;
mod wave;

use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{AcqRel, Relaxed, Release};
use std::sync::{Mutex, MutexGuard};

use self::held::{Held, Run};
pub(super) use self::wave::{Verdict, Wave};
use super::{Step, Stop};
use crate::workers::lock;

const PAGE_WORDS: usize = 1024;
/// A wave ends when a worker has touched this many pages, or copied the second number.
const PAGES_PER_WAVE: usize = 4096;
const COPIES_PER_WAVE: usize = 1024;
/// It ends sooner if the pages are written in full. Few of those will be written again, and the
/// copies of a short wave stay in the host's cache.
const FULL_COPIES_PER_WAVE: usize = if cfg!(fuzzing) { 1 } else { 256 };
/// A worker that holds this many words back makes its stores at once.
const MOST_HELD_WORDS: usize = 2 * FULL_COPIES_PER_WAVE * PAGE_WORDS;
/// A wave is given up if a worker's last blocks take it past this many.
const MOST_PAGES: usize = 4 * PAGES_PER_WAVE;
/// An allocation that is read this often, and not written, is taken to be an input.
const TRIAL_READS: u32 = 256;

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
    /// This worker has used it in place, so it holds no store to it back.
    direct: bool,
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
    held: Held,
    /// What it holds is of a wave that was kept.
    pub(super) owes_stores: bool,
}

impl<'a> Footprint<'a> {
    pub(super) fn new(wave: &'a Wave) -> Self {
        let spare_buffer = || spare_buffers().pop().unwrap_or_default();
        Self {
            wave,
            rough: false,
            allocations: Vec::new(),
            pages: Vec::new(),
            saved: spare_buffer(),
            written_words: 0,
            held: Held {
                runs: Vec::new(),
                values: spare_buffer(),
            },
            owes_stores: false,
        }
    }

    /// The share of a wave that this worker has left. Its last blocks can take that below 0.
    pub(super) fn room(&self) -> f32 {
        let share = |count: usize, most: usize| count as f32 / most as f32;
        let full_words = self.saved.len().min(self.written_words) + self.held.values.len();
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
                    direct: false,
                    trial_reads: 0,
                    unwatched: false,
                    positions: Vec::new(),
                });
                self.allocations.len() - 1
            })
    }

    /// Comes before accesses to an allocation that are made in place.
    pub(super) fn begin(&mut self, cells: &'a [AtomicU32], write: bool) -> Step<Option<Watched>> {
        let index = self.allocation(cells);
        if !std::mem::replace(&mut self.allocations[index].direct, true) {
            self.stop_holding(index);
        }
        let allocation = &mut self.allocations[index];
        allocation.written |= write;
        if !allocation.written && allocation.trial_reads >= TRIAL_READS {
            allocation.unwatched = true;
            return Ok(None);
        }
        if allocation.unwatched || self.pages.len() > MOST_PAGES {
            return Err(Stop::Serialize);
        }
        if allocation.written {
            self.wave.await_debtors();
        }
        Ok(Some(Watched(index)))
    }

    /// Comes before an access to these words.
    pub(super) fn note(&mut self, Watched(index): Watched, words: Range<usize>, write: bool) {
        let allocation = &mut self.allocations[index];
        allocation.trial_reads = allocation.trial_reads.saturating_add(1);
        self.written_words += if write { words.len() } else { 0 };
        self.mark(index, words, write, write);
    }

    /// Holds a store to these words back, if it can. Their values must then be added to the result.
    pub(super) fn hold(
        &mut self,
        cells: &'a [AtomicU32],
        words: Range<usize>,
    ) -> Option<&mut Vec<u32>> {
        let allocation = self.allocation(cells);
        let is_full =
            self.held.values.len() >= MOST_HELD_WORDS || self.pages.len() > PAGES_PER_WAVE;
        if self.allocations[allocation].direct || is_full {
            return None;
        }
        self.allocations[allocation].written = true;
        self.mark(allocation, words.clone(), true, false);
        self.held.runs.push(Run { allocation, words });
        Some(&mut self.held.values)
    }

    /// Makes the held stores in place, if any is to this allocation, so that the worker sees them.
    #[cold]
    fn stop_holding(&mut self, index: usize) {
        if self.held.runs.iter().any(|run| run.allocation == index) {
            self.wave.await_debtors();
            let mut held = std::mem::take(&mut self.held);
            held.make(|Run { allocation, words }| {
                self.note(Watched(allocation), words.clone(), true);
                &self.allocations[allocation].cells[words]
            });
            self.held = held;
        }
    }

    /// Makes the stores that were held in a wave which has been kept.
    pub(super) fn pay(&mut self) {
        if std::mem::take(&mut self.owes_stores) {
            (self.held).make(|run| &self.allocations[run.allocation].cells[run.words]);
            self.wave.debtors.fetch_sub(1, Release);
        }
    }

    #[inline(always)]
    fn mark(&mut self, index: usize, words: Range<usize>, write: bool, save: bool) {
        let Range { mut start, end } = words;
        while start < end {
            let number = start / PAGE_WORDS;
            if matches!(
                self.allocations[index].positions.get(number),
                None | Some(0)
            ) {
                self.add_page(index, number);
            }
            let page = &mut self.pages[self.allocations[index].positions[number] as usize - 1];
            if save && page.copy.is_none() {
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
        if allocation.positions.is_empty() {
            allocation.positions = vec![0; allocation.cells.len().div_ceil(PAGE_WORDS)];
        }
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
        for buffer in [&mut self.held.values, &mut self.saved] {
            buffer.clear();
            buffer.shrink_to(2 * COPIES_PER_WAVE * PAGE_WORDS);
            spare_buffers().push(std::mem::take(buffer));
        }
    }
}
