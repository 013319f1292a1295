//! Runs blocks on several cores, with exactly the result of running them in order.
//!
//! Blocks run speculatively, in batches. Each worker tracks the words that it reads and writes, and
//! copies each page before it first writes there. If two workers conflict, or a block does anything
//! else that depends on block order, the batch is rolled back and the launch goes on with one core.
//!
//! Stores of whole rows to an otherwise unused allocation need no copy: they are buffered until the
//! batch is committed. An irregular access is first tracked as one range, since tracking each word
//! costs as much as the access. On an apparent conflict, the batch is retried with per-word tracking.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::Grid;
use super::block::Block;
use super::footprint::{Batch, Footprint, Resolution};
use super::observer::Observers;
use super::schedule::Progress;
use crate::Options;
use crate::memory::Memory;
use crate::ops::rows::LANES;
use crate::workers::lock;

/// A launch of fewer warp instructions than this ends before another thread has woken.
const WORTHWHILE_STEPS: u64 = if cfg!(fuzzing) { 1 } else { 50_000 };
/// What a loop is guessed to multiply a kernel's length by.
const LOOP_FACTOR: u64 = 32;
/// A worker takes blocks until it has run about this many warp instructions in one go.
const STEPS_PER_CLAIM: u64 = 100_000;
/// Smaller claims would share most of their pages, which each worker then copies.
const LEAST_ROOM_PER_CLAIM: f32 = 1.0 / 32.0;
/// How long a worker spins for the next batch before it sleeps. Waking it can take as long.
const SPIN_TIME: Duration = Duration::from_micros(200);

fn worker_count(grid: &Grid, available: usize) -> usize {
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
    grid.blocks().min(available as u64) as usize
}

/// Returns how many of the first blocks have been run, and adds their steps to `steps`.
pub(super) fn run(
    grid: &Grid,
    memory: &Memory,
    options: &Options,
    observers: &mut Observers,
    steps: &mut u64,
) -> u64 {
    let count = worker_count(grid, memory.pool.size);
    if count == 1 || observers.iter().any(|observer| observer.fork().is_none()) {
        return 0;
    }
    let batch = Batch::default();
    let shared = Workers {
        grid,
        memory,
        options,
        batch: &batch,
        size: count as u64,
        started: 0.into(),
        next: 0.into(),
        state: Mutex::new(LaunchState {
            footprints: Vec::from_iter((0..count).map(|_| Some(Footprint::new(&batch)))),
            observers: std::mem::take(observers),
            ..LaunchState::default()
        }),
        resolved: Condvar::new(),
    };
    memory.pool.run(count, || shared.work());
    let mut state = lock(&shared.state);
    *observers = std::mem::take(&mut state.observers);
    *steps += state.steps;
    state.done
}

/// The workers of one launch. A batch waits only for those that have joined it.
struct Workers<'a> {
    grid: &'a Grid,
    memory: &'a Memory,
    options: &'a Options,
    batch: &'a Batch,
    size: u64,
    /// How many workers have started.
    started: AtomicUsize,
    /// The first block that no worker has claimed.
    next: AtomicU64,
    state: Mutex<LaunchState<'a>>,
    resolved: Condvar,
}

/// The progress of the launch, which the workers update between batches.
#[derive(Default)]
struct LaunchState<'a> {
    /// Each worker's footprint, or `None` while that worker is running blocks.
    footprints: Vec<Option<Footprint<'a>>>,
    /// The blocks of the committed batches.
    done: u64,
    steps: u64,
    batch_steps: u64,
    is_over: bool,
    observers: Observers,
    /// The workers' forks of them in this batch.
    forks: Vec<Observers>,
}

/// Ends the launch when a worker returns or panics, so that no other waits for it.
struct FinishOnDrop<'c, 'a>(&'c Workers<'a>);

impl Drop for FinishOnDrop<'_, '_> {
    fn drop(&mut self) {
        lock(&self.0.state).is_over = true;
        self.0.resolved.notify_all();
    }
}

impl<'a> Workers<'a> {
    fn work(&self) {
        let (_finish, worker) = (FinishOnDrop(self), self.started.fetch_add(1, Relaxed));
        // Made and dropped by the thread that uses it, so that it shares no cache line with another.
        let mut block = Block::new(self.grid, self.memory, self.options, 0);
        let mut cost = ClaimCost::default();
        while let Some((footprint, forks)) = self.join(worker) {
            (block.footprint, block.observers) = (Some(footprint), forks);
            let steps = self.run_blocks(&mut block, &mut cost);
            self.leave(worker, &mut block, steps);
        }
    }

    /// Waits for the next batch and flushes the buffered stores. Returns `None` if the launch is over.
    fn join(&self, worker: usize) -> Option<(Footprint<'a>, Observers)> {
        let start = Instant::now();
        while self.batch.is_ending() && start.elapsed() < SPIN_TIME {
            std::thread::yield_now();
        }
        let must_flush = |state: &LaunchState<'_>| {
            state.footprints[worker]
                .as_ref()
                .is_some_and(|own| own.has_buffered_stores)
        };
        let must_wait = |state: &mut LaunchState<'_>| {
            self.batch.is_ending() && !state.is_over && !must_flush(state)
        };
        let state = self.resolved.wait_while(lock(&self.state), must_wait);
        let mut state = state.unwrap_or_else(PoisonError::into_inner);
        let (mut footprint, is_over) = (state.footprints[worker].take()?, state.is_over);
        let forks = Vec::from_iter(state.observers.iter().filter_map(|one| one.fork()));
        drop(state);
        footprint.flush();
        if is_over {
            return None;
        }
        footprint.coarse = !self.grid.program.interleaved.load(Relaxed);
        Some((footprint, forks))
    }

    /// Ends the batch. The last worker to leave commits it or rolls it back.
    fn leave(&self, worker: usize, block: &mut Block<'a>, steps: Option<u64>) {
        let (state, footprint) = (&mut *lock(&self.state), block.footprint.take());
        state.forks.push(std::mem::take(&mut block.observers));
        let coarse = footprint.as_ref().is_some_and(|footprint| footprint.coarse);
        state.footprints[worker] = footprint;
        state.batch_steps += steps.unwrap_or(0);
        self.batch.end(steps.is_none());
        let footprints = state.footprints.iter_mut();
        let all = footprints.map(|one| one.as_mut().filter(|one| !one.has_buffered_stores));
        let Some(mut footprints) = all.collect::<Option<Vec<_>>>() else {
            return;
        };

        let (program, steps) = (&self.grid.program, std::mem::take(&mut state.batch_steps));
        let forks = std::mem::take(&mut state.forks);
        match self.batch.resolve(&mut footprints) {
            Resolution::Committed => {
                state.done = self.next.load(Relaxed).min(self.grid.blocks());
                state.steps += steps;
                for forks in forks {
                    let pairs = state.observers.iter_mut().zip(forks);
                    pairs.for_each(|(observer, fork)| observer.merge(fork));
                }
                state.is_over |= state.done == self.grid.blocks();
            }
            Resolution::Untracked => {}
            Resolution::Conflict if coarse => program.interleaved.store(true, Relaxed),
            Resolution::Conflict | Resolution::Aborted => {
                program.serial.store(true, Relaxed);
                state.is_over = true;
            }
        }
        self.next.store(state.done, Relaxed);
        self.resolved.notify_all();
    }

    /// Runs blocks until the batch ends. Returns their steps, or `None` if one could not finish.
    fn run_blocks(&self, block: &mut Block<'_>, cost: &mut ClaimCost) -> Option<u64> {
        let (total, mut steps) = (self.grid.blocks(), 0);
        let mut room = block.footprint.as_ref()?.room();
        while room > 0.0 && !self.batch.is_ending() {
            let left = total.saturating_sub(self.next.load(Relaxed));
            let claim = cost.claim(room).min(left / (4 * self.size)).max(1);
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
            (cost.steps, cost.room) = (block.steps, (before - room) / claim as f32);
        }
        Some(steps)
    }
}

/// What a worker's last claim cost.
#[derive(Default)]
struct ClaimCost {
    /// The steps of one block, and its share of a batch.
    steps: u64,
    room: f32,
}

impl ClaimCost {
    /// The blocks to take next. Claims shrink as the batch fills, so that its workers end together.
    fn claim(&self, room: f32) -> u64 {
        let by_steps = STEPS_PER_CLAIM.checked_div(self.steps).unwrap_or(1);
        by_steps.min(((room / 2.0).max(LEAST_ROOM_PER_CLAIM) / self.room) as u64)
    }
}
