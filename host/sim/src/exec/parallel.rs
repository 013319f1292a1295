//! Runs blocks on several cores, with exactly the result of running them in order.
//!
//! Blocks run in waves. Each worker notes which words it reads and writes, and keeps a copy of
//! each page before it first writes there. If two workers met in memory, or a block did anything
//! else whose order shows, the wave is undone and the rest of the launch runs on one core.
//!
//! A worker that has only stored whole rows to an allocation copies none of it. It holds
//! those stores back, and makes them as the next wave starts.
//!
//! Noting each word of an irregular access costs as much as the access. So at first such an access
//! is noted as one range, and workers that seem to meet get a second try with exact notes.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::Grid;
use super::block::Block;
use super::footprint::{Footprint, Verdict, Wave};
use super::schedule::Progress;
use crate::Options;
use crate::memory::Memory;
use crate::ops::rows::LANES;
use crate::workers::{self, lock};

/// A launch of fewer warp instructions than this is over before a thread has started.
const WORTHWHILE_STEPS: u64 = if cfg!(fuzzing) { 1 } else { 50_000 };
/// What a loop is guessed to multiply a kernel's length by.
const LOOP_FACTOR: u64 = 32;
/// A worker takes blocks until it has run about this many warp instructions in one go.
const STEPS_PER_CLAIM: u64 = 100_000;
/// Smaller claims would share most of their pages, which each worker then copies.
const LEAST_ROOM_PER_CLAIM: f32 = 1.0 / 32.0;
/// How long a worker stays awake for the next wave. Waking it can take as long as that.
const PATIENCE: Duration = Duration::from_micros(200);

fn worker_count(grid: &Grid, options: &Options) -> usize {
    let blocks = &grid.program.blocks;
    if grid.blocks() == 1 || grid.program.serial.load(Relaxed) {
        return 1;
    }
    let loops = (0..)
        .zip(blocks)
        .any(|(at, block)| block.end.next.iter().any(|next| *next <= at));
    let length = blocks
        .iter()
        .map(|block| block.ops.len() as u64 + 1)
        .sum::<u64>();
    let per_block =
        length * grid.threads().div_ceil(LANES) as u64 * if loops { LOOP_FACTOR } else { 1 };
    if per_block.saturating_mul(grid.blocks()) < WORTHWHILE_STEPS {
        return 1;
    }
    grid.blocks().min(workers::available(options) as u64) as usize
}

/// Returns how many of the first blocks have been run, and adds their steps to `steps`.
pub(super) fn run(grid: &Grid, memory: &Memory, options: &Options, steps: &mut u64) -> u64 {
    let count = worker_count(grid, options);
    if count == 1 {
        return 0;
    }
    let wave = Wave::default();
    let crew = Crew {
        grid,
        memory,
        options,
        wave: &wave,
        size: count as u64,
        seats: 0.into(),
        next: 0.into(),
        roll: Mutex::new(Roll {
            footprints: Vec::from_iter((0..count).map(|_| Some(Footprint::new(&wave)))),
            ..Roll::default()
        }),
        settled: Condvar::new(),
    };
    workers::run(count, || crew.work());
    let roll = lock(&crew.roll);
    *steps += roll.steps;
    roll.done
}

/// The workers of one launch. A wave waits only for those that have joined it.
struct Crew<'a> {
    grid: &'a Grid,
    memory: &'a Memory,
    options: &'a Options,
    wave: &'a Wave,
    size: u64,
    /// How many workers have started.
    seats: AtomicUsize,
    /// The first block that no worker has claimed.
    next: AtomicU64,
    roll: Mutex<Roll<'a>>,
    settled: Condvar,
}

/// Where the launch stands.
#[derive(Default)]
struct Roll<'a> {
    /// Each worker's, unless it is in the wave.
    footprints: Vec<Option<Footprint<'a>>>,
    /// The blocks of the waves that were kept.
    done: u64,
    steps: u64,
    steps_of_wave: u64,
    is_over: bool,
}

/// Ends the launch when a worker returns or panics, so that no other waits for it.
struct Dismissal<'c, 'a>(&'c Crew<'a>);

impl Drop for Dismissal<'_, '_> {
    fn drop(&mut self) {
        lock(&self.0.roll).is_over = true;
        self.0.settled.notify_all();
    }
}

impl<'a> Crew<'a> {
    fn work(&self) {
        let (_dismissal, seat) = (Dismissal(self), self.seats.fetch_add(1, Relaxed));
        // Made and dropped by the thread that uses it, so that it shares no cache line with another.
        let mut block = Block::new(self.grid, self.memory, self.options);
        let mut pace = Pace::default();
        while let Some(footprint) = self.join(seat) {
            block.footprint = Some(footprint);
            let steps = self.run_blocks(&mut block, &mut pace);
            self.leave(seat, block.footprint.take(), steps);
        }
    }

    /// Waits for a wave that has room, unless the launch is over. Either way it first makes the stores
    /// that it held in the last.
    fn join(&self, seat: usize) -> Option<Footprint<'a>> {
        let start = Instant::now();
        while self.wave.is_ending() && start.elapsed() < PATIENCE {
            std::thread::yield_now();
        }
        let owes = |roll: &Roll<'_>| {
            roll.footprints[seat]
                .as_ref()
                .is_some_and(|own| own.owes_stores)
        };
        let must_wait = |roll: &mut Roll<'_>| self.wave.is_ending() && !roll.is_over && !owes(roll);
        let roll = self.settled.wait_while(lock(&self.roll), must_wait);
        let mut roll = roll.unwrap_or_else(PoisonError::into_inner);
        let (mut footprint, is_over) = (roll.footprints[seat].take()?, roll.is_over);
        drop(roll);
        footprint.pay();
        if is_over {
            return None;
        }
        footprint.rough = !self.grid.program.interleaved.load(Relaxed);
        Some(footprint)
    }

    /// Ends the wave. The last worker to leave settles it.
    fn leave(&self, seat: usize, footprint: Option<Footprint<'a>>, steps: Option<u64>) {
        let roll = &mut *lock(&self.roll);
        let rough = footprint.as_ref().is_some_and(|footprint| footprint.rough);
        roll.footprints[seat] = footprint;
        roll.steps_of_wave += steps.unwrap_or(0);
        self.wave.end(steps.is_none());
        let footprints = roll.footprints.iter_mut();
        let all = footprints.map(|one| one.as_mut().filter(|one| !one.owes_stores));
        let Some(mut footprints) = all.collect::<Option<Vec<_>>>() else {
            return;
        };

        let (program, steps) = (&self.grid.program, std::mem::take(&mut roll.steps_of_wave));
        match self.wave.settle(&mut footprints) {
            Verdict::Kept => {
                roll.done = self.next.load(Relaxed).min(self.grid.blocks());
                roll.steps += steps;
                roll.is_over |= roll.done == self.grid.blocks();
            }
            Verdict::Unwatched => {}
            Verdict::Met if rough => program.interleaved.store(true, Relaxed),
            Verdict::Met | Verdict::Abandoned => {
                program.serial.store(true, Relaxed);
                roll.is_over = true;
            }
        }
        self.next.store(roll.done, Relaxed);
        self.settled.notify_all();
    }

    /// Returns their steps, unless one could not finish.
    fn run_blocks(&self, block: &mut Block<'_>, pace: &mut Pace) -> Option<u64> {
        let (total, mut steps) = (self.grid.blocks(), 0);
        let mut room = block.footprint.as_ref()?.room();
        while room > 0.0 && !self.wave.is_ending() {
            let left = total.saturating_sub(self.next.load(Relaxed));
            let claim = pace.claim(room).min(left / (4 * self.size)).max(1);
            let first = self.next.fetch_add(claim, Relaxed);
            if first >= total {
                break;
            }
            for index in first..total.min(first + claim) {
                block.start(index);
                // A fault is found again, in its proper order, on one core.
                if !matches!(block.run(self.options.step_limit), Ok(Progress::Finished)) {
                    return None;
                }
                steps += block.steps;
            }
            let before = std::mem::replace(&mut room, block.footprint.as_ref()?.room());
            (pace.steps, pace.room) = (block.steps, (before - room) / claim as f32);
        }
        Some(steps)
    }
}

/// What a worker's last claim cost.
#[derive(Default)]
struct Pace {
    /// The steps of one block, and its share of a wave.
    steps: u64,
    room: f32,
}

impl Pace {
    /// The blocks to take next. Claims shrink as the wave fills, so that its workers end together.
    fn claim(&self, room: f32) -> u64 {
        let by_steps = STEPS_PER_CLAIM.checked_div(self.steps).unwrap_or(1);
        by_steps.min(((room / 2.0).max(LEAST_ROOM_PER_CLAIM) / self.room) as u64)
    }
}
