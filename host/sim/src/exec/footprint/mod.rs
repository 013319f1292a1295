//! One worker's reads and writes of global memory during a batch of parallel blocks.

mod batch;
mod store_buffer;

use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{AcqRel, Relaxed, Release};
use std::sync::{Mutex, MutexGuard};

pub(super) use self::batch::{Batch, Resolution};
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use self::store_buffer::{Run, StoreBuffer};
use super::{Step, Stop};
use crate::workers::lock;

const PAGE_WORDS: usize = 1024;
/// A batch ends when a worker has touched this many pages, or copied the second number.
const PAGES_PER_BATCH: usize = 4096;
const COPIES_PER_BATCH: usize = 1024;
/// It ends sooner if the pages are written in full. Few of those will be written again, and the
/// copies of a short batch stay in the host's cache.
const FULL_COPIES_PER_BATCH: usize = if cfg!(fuzzing) { 1 } else { 256 };
/// With this many words buffered, a worker stores in place.
const MOST_BUFFERED_WORDS: usize = 2 * FULL_COPIES_PER_BATCH * PAGE_WORDS;
/// A batch is aborted if a worker's last blocks take it past this many.
const MOST_PAGES: usize = 4 * PAGES_PER_BATCH;
/// An allocation that is read this often, and not written, is assumed to be read-only.
const TRIAL_READS: u32 = 256;

/// A bit for each word of a page.
type Marks = [u64; PAGE_WORDS / 64];

struct Page<'a> {
    cells: &'a [AtomicU32],
    /// Its allocation, and its number there.
    place: (usize, usize),
    read: Marks,
    written: Marks,
    /// The sequence number of the copy of its old words, and that copy.
    copy: Option<(u64, Old)>,
}

#[derive(Clone, Copy)]
enum Old {
    /// They are in `saved`, from here on.
    Saved(usize),
    /// All were the same, as in memory that is fresh or was filled.
    All(u32),
}

#[derive(Default)]
struct Allocation<'a> {
    cells: &'a [AtomicU32],
    /// Written by this worker, or by any in an earlier batch. All its reads are then tracked.
    written: bool,
    /// This worker has accessed it in place, so its stores cannot be buffered.
    in_place: bool,
    trial_reads: u32,
    /// Some reads in this batch were not tracked.
    untracked: bool,
    /// For each page, 0 or its position in `pages` from 1. Empty until one is tracked.
    positions: Vec<u32>,
}

/// An allocation whose accesses must be given to [`Footprint::record`].
#[derive(Clone, Copy)]
pub(super) struct Tracked(usize);

pub(super) struct Footprint<'a> {
    batch: &'a Batch,
    /// Whether an access may be recorded as all the words from its first to its last.
    pub(super) coarse: bool,
    /// By the host address of their words.
    allocations: IndexMap<usize, Allocation<'a>, FxBuildHasher>,
    pages: Vec<Page<'a>>,
    saved: Vec<u32>,
    written_words: usize,
    stores: StoreBuffer,
    /// The buffer holds stores of a committed batch.
    pub(super) has_buffered_stores: bool,
}

impl<'a> Footprint<'a> {
    pub(super) fn new(batch: &'a Batch) -> Self {
        let spare_buffer = || spare_buffers().pop().unwrap_or_default();
        Self {
            batch,
            coarse: false,
            allocations: IndexMap::default(),
            pages: Vec::new(),
            saved: spare_buffer(),
            written_words: 0,
            stores: StoreBuffer {
                runs: Vec::new(),
                values: spare_buffer(),
            },
            has_buffered_stores: false,
        }
    }

    /// The share of a batch that this worker has left. Its last blocks can take that below 0.
    pub(super) fn room(&self) -> f32 {
        let share = |count: usize, most: usize| count as f32 / most as f32;
        let full_words = self.saved.len().min(self.written_words) + self.stores.values.len();
        1.0 - share(self.pages.len(), PAGES_PER_BATCH)
            .max(share(self.saved.len(), COPIES_PER_BATCH * PAGE_WORDS))
            .max(share(full_words, FULL_COPIES_PER_BATCH * PAGE_WORDS))
    }

    pub(super) fn is_aborted(&self) -> bool {
        self.batch.aborted.load(Relaxed)
    }

    #[inline]
    fn allocation(&mut self, cells: &'a [AtomicU32]) -> usize {
        let entry = self.allocations.entry(cells.as_ptr().addr());
        let index = entry.index();
        entry.or_default().cells = cells;
        index
    }

    /// Call before accessing an allocation in place. `None` means that reads need no tracking.
    pub(super) fn begin(&mut self, cells: &'a [AtomicU32], write: bool) -> Step<Option<Tracked>> {
        let index = self.allocation(cells);
        if !std::mem::replace(&mut self.allocations[index].in_place, true) {
            self.stop_buffering(index);
        }
        let allocation = &mut self.allocations[index];
        allocation.written |= write;
        if !allocation.written && allocation.trial_reads >= TRIAL_READS {
            allocation.untracked = true;
            return Ok(None);
        }
        if allocation.untracked || self.pages.len() > MOST_PAGES {
            return Err(Stop::Serialize);
        }
        if allocation.written {
            self.batch.wait_for_flush();
        }
        Ok(Some(Tracked(index)))
    }

    /// Call before accessing these words.
    pub(super) fn record(&mut self, Tracked(index): Tracked, words: Range<usize>, write: bool) {
        let allocation = &mut self.allocations[index];
        allocation.trial_reads = allocation.trial_reads.saturating_add(1);
        self.written_words += if write { words.len() } else { 0 };
        self.mark(index, words, write, write);
    }

    /// Buffers a store to these words if possible. The caller appends their values to the result.
    pub(super) fn buffer(
        &mut self,
        cells: &'a [AtomicU32],
        words: Range<usize>,
    ) -> Option<&mut Vec<u32>> {
        let allocation = self.allocation(cells);
        let is_full =
            self.stores.values.len() >= MOST_BUFFERED_WORDS || self.pages.len() > PAGES_PER_BATCH;
        if self.allocations[allocation].in_place || is_full {
            return None;
        }
        self.allocations[allocation].written = true;
        self.mark(allocation, words.clone(), true, false);
        self.stores.runs.push(Run { allocation, words });
        Some(&mut self.stores.values)
    }

    /// Performs the buffered stores early if any is to this allocation, so that the worker reads them.
    #[cold]
    fn stop_buffering(&mut self, index: usize) {
        if self.stores.runs.iter().any(|run| run.allocation == index) {
            self.batch.wait_for_flush();
            let mut stores = std::mem::take(&mut self.stores);
            stores.drain(|Run { allocation, words }| {
                self.record(Tracked(allocation), words.clone(), true);
                &self.allocations[allocation].cells[words]
            });
            self.stores = stores;
        }
    }

    /// Performs the buffered stores of a committed batch.
    pub(super) fn flush(&mut self) {
        if std::mem::take(&mut self.has_buffered_stores) {
            (self.stores).drain(|run| &self.allocations[run.allocation].cells[run.words]);
            self.batch.unflushed.fetch_sub(1, Release);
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
                page.save(&mut self.saved, self.batch);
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
    /// A worker copies a page, takes a sequence number, and only then writes. So the copy with the
    /// lowest number holds no worker's writes.
    #[inline(never)]
    fn save(&mut self, saved: &mut Vec<u32>, batch: &Batch) {
        let words = || self.cells.iter().map(|cell| cell.load(Relaxed));
        let (first, start) = (self.cells[0].load(Relaxed), saved.len());
        let old = if words().all(|word| word == first) {
            Old::All(first)
        } else {
            saved.extend(words());
            Old::Saved(start)
        };
        self.copy = Some((batch.copies.fetch_add(1, AcqRel), old));
    }
}

/// Buffers are kept between launches: faulting in a fresh one costs more than filling it.
fn spare_buffers() -> MutexGuard<'static, Vec<Vec<u32>>> {
    static SPARE: Mutex<Vec<Vec<u32>>> = Mutex::new(Vec::new());
    lock(&SPARE)
}

impl Drop for Footprint<'_> {
    fn drop(&mut self) {
        for buffer in [&mut self.stores.values, &mut self.saved] {
            buffer.clear();
            buffer.shrink_to(2 * COPIES_PER_BATCH * PAGE_WORDS);
            spare_buffers().push(std::mem::take(buffer));
        }
    }
}
