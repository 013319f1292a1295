//! Runs blocks on several cores, with exactly the result of running them in order.
//!
//! Blocks run in waves. Each worker notes which words it reads and writes, and keeps a copy of
//! each page before it first writes there. If two workers met in memory, or a block did anything
//! else whose order shows, the wave is undone and the rest of the launch runs on one core.
//!
//! Noting each word of an irregular access costs as much as the access. So at first such an access
//! is noted as one range, and workers that seem to meet get a second try with exact notes.

use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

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
    let (wave, program) = (Wave::default(), &grid.program);
    let mut footprints = Vec::from_iter((0..count).map(|_| Footprint::new(&wave)));
    let mut done = 0;
    while done < grid.blocks() {
        let crew = Crew {
            grid,
            memory,
            options,
            wave: &wave,
            rough: !program.interleaved.load(Relaxed),
            size: count as u64,
            next: done.into(),
            steps: 0.into(),
            idle: footprints.into(),
            finished: Vec::new().into(),
        };
        workers::run(count, || crew.work());
        footprints = std::mem::take(&mut lock(&crew.finished));
        footprints.append(&mut lock(&crew.idle));
        match wave.settle(&mut footprints) {
            Verdict::Kept => {
                done = crew.next.into_inner().min(grid.blocks());
                *steps += crew.steps.into_inner();
            }
            Verdict::Unwatched => {}
            Verdict::Met if crew.rough => program.interleaved.store(true, Relaxed),
            Verdict::Met | Verdict::Abandoned => {
                program.serial.store(true, Relaxed);
                break;
            }
        }
    }
    done
}

/// The workers of one wave.
struct Crew<'a> {
    grid: &'a Grid,
    memory: &'a Memory,
    options: &'a Options,
    wave: &'a Wave,
    rough: bool,
    size: u64,
    /// The first block that no worker has claimed.
    next: AtomicU64,
    steps: AtomicU64,
    idle: Mutex<Vec<Footprint<'a>>>,
    finished: Mutex<Vec<Footprint<'a>>>,
}

impl Crew<'_> {
    fn work(&self) {
        let Some(mut footprint) = lock(&self.idle).pop() else {
            return;
        };
        footprint.rough = self.rough;
        // Made and dropped by the thread that uses it, so that it shares no cache line with another.
        let mut block = Block::new(self.grid, self.memory, self.options);
        block.footprint = Some(footprint);
        match self.run_blocks(&mut block) {
            Some(steps) => drop(self.steps.fetch_add(steps, Relaxed)),
            None => self.wave.abandon(),
        }
        lock(&self.finished).extend(block.footprint.take());
    }

    /// Returns their steps, unless one could not finish.
    fn run_blocks(&self, block: &mut Block<'_>) -> Option<u64> {
        let (total, mut claim, mut steps) = (self.grid.blocks(), 1, 0);
        while block.footprint.as_ref()?.may_continue() {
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
            claim = (STEPS_PER_CLAIM / block.steps.max(1))
                .min((total - first) / (4 * self.size))
                .max(1);
        }
        Some(steps)
    }
}
