//! Runs a launch's blocks.

use std::collections::VecDeque;
use std::sync::Arc;

use super::block::Block;
use super::schedule::Progress;
use super::{Stop, parallel};
use crate::memory::Memory;
use crate::ops::rows::LANES;
use crate::program::{Program, Special};
use crate::{Fault, Options};

/// A launch that has passed its checks.
pub(crate) struct Grid {
    pub(crate) program: Arc<Program>,
    pub(crate) dim: [u32; 3],
    pub(crate) block_dim: [u32; 3],
    pub(crate) dynamic_shared_bytes: u32,
    pub(crate) parameters: Vec<u8>,
    /// The most local memory that a thread may use.
    pub(crate) stack_bytes: u32,
    /// The address of the grid barrier in a cooperative launch, and otherwise 0.
    pub(crate) workspace: u64,
    /// How many blocks may be unfinished at once.
    pub(crate) resident_blocks: usize,
}

#[derive(Default)]
pub(crate) struct Outcome {
    /// Warp instructions run.
    pub(crate) steps: u64,
    pub(crate) touched_host: bool,
    pub(crate) output: Vec<u8>,
    pub(crate) fault: Option<Fault>,
}

/// The coordinates of the `linear`th element of a box.
pub(super) fn coordinates(linear: u64, [x, y, _]: [u32; 3]) -> [u32; 3] {
    let (x, y) = (u64::from(x), u64::from(y));
    [linear % x, linear / x % y, linear / x / y].map(|coordinate| coordinate as u32)
}

impl Grid {
    pub(crate) fn blocks(&self) -> u64 {
        self.dim.iter().map(|extent| u64::from(*extent)).product()
    }

    pub(super) fn threads(&self) -> usize {
        self.block_dim.iter().product::<u32>() as usize
    }

    pub(super) fn varies_by_warp(&self, special: Special) -> bool {
        match special {
            Special::Thread(axis) => {
                let period = self.block_dim[..=axis].iter().product::<u32>() as usize;
                self.block_dim[axis] > 1 && !LANES.is_multiple_of(period)
            }
            other => other == Special::Warp,
        }
    }

    /// A special register's value in the first block.
    pub(super) fn special(&self, special: Special, thread: usize) -> u32 {
        let lane = (thread % LANES) as u32;
        match special {
            Special::Thread(axis) => {
                thread as u32 / self.block_dim[..axis].iter().product::<u32>()
                    % self.block_dim[axis]
            }
            Special::BlockDim(axis) => self.block_dim[axis],
            Special::Block(_) => 0,
            Special::GridDim(axis) => self.dim[axis],
            Special::Lane => lane,
            Special::Warp => (thread / LANES) as u32,
            Special::LaneMask(chosen) => {
                let parts = [(1 << lane) - 1, 1 << lane, !1 << lane];
                parts
                    .into_iter()
                    .zip(chosen)
                    .map(|(lanes, chosen)| if chosen { lanes } else { 0 })
                    .sum()
            }
            Special::Workspace { shift } => (self.workspace >> shift) as u32,
            Special::DynamicSharedBytes => self.dynamic_shared_bytes,
            Special::TotalSharedBytes => {
                self.dynamic_shared_bytes
                    + self
                        .program
                        .shared
                        .iter()
                        .map(|(_, bytes)| bytes)
                        .sum::<u32>()
            }
        }
    }
}

/// Runs the blocks in order, or in parallel where that is found to give the same result.
pub(crate) fn run(grid: &Grid, memory: &Memory, options: &Options) -> Outcome {
    let mut outcome = Outcome::default();
    let done = parallel::run(grid, memory, options, &mut outcome.steps);
    let mut unstarted = done..grid.blocks();

    // A block that spins is set aside, so that the one it waits for can run.
    let mut waiting: VecDeque<Box<Block<'_>>> = VecDeque::new();
    let mut spare = None;
    let mut steps_at_last_finish = outcome.steps;
    let mut resume_next = false;
    loop {
        let may_start = waiting.is_empty() || !resume_next && waiting.len() < grid.resident_blocks;
        let mut block = match may_start.then(|| unstarted.next()).flatten() {
            Some(index) => {
                let mut block = spare
                    .take()
                    .unwrap_or_else(|| Box::new(Block::new(grid, memory, options)));
                block.start(index);
                resume_next = true;
                block
            }
            None => match waiting.pop_front() {
                Some(block) => {
                    resume_next = false;
                    block
                }
                None => return outcome,
            },
        };
        let before = block.steps;
        let allowance = options
            .step_limit
            .saturating_sub(outcome.steps - steps_at_last_finish);
        std::mem::swap(&mut block.output, &mut outcome.output);
        let progress = block.run(allowance);
        std::mem::swap(&mut block.output, &mut outcome.output);
        outcome.steps += block.steps - before;
        outcome.touched_host |= block.touched_host;
        match progress {
            Ok(Progress::Finished) => (spare, steps_at_last_finish) = (Some(block), outcome.steps),
            Ok(Progress::Waiting) | Err(Stop::Serialize) => waiting.push_back(block),
            Err(Stop::Fault(fault)) => {
                return Outcome {
                    fault: Some(*fault),
                    ..outcome
                };
            }
        }
    }
}
