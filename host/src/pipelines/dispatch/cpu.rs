//! The backend that needs no device.

use std::cell::Cell;
use std::ops::Range;

use cust::memory::bytemuck::{cast_slice, cast_slice_mut};

use super::boundary::{Backend, Job};
use super::error::Result;
use super::step::{Buffer, GROUP_ITEMS, Instruction, Work};

/// Runs programs on the calling thread. It finishes each step before the next, so it has a grid
/// barrier for free. Choosing it is not a fallback.
#[derive(Debug, Clone, Default)]
pub struct CpuBackend {
    memory: Vec<u32>,
}

impl CpuBackend {
    /// A backend with no memory yet. It grows to the largest program that it runs.
    pub fn new() -> Self {
        Self::default()
    }

    fn work(&mut self, work: Work) {
        // Cells, since a step may read and write the same buffer.
        let memory = Cell::from_mut(&mut self.memory[..]).as_slice_of_cells();
        let values = |buffer: Buffer| &memory[buffer.words()];
        let groups = |buffer| values(buffer).chunks(GROUP_ITEMS);
        match work {
            Work::Add { from, value, to } => {
                for (from, to) in values(from).iter().zip(values(to)) {
                    to.set(from.get().wrapping_add(value));
                }
            }
            Work::InRange {
                from,
                low,
                high,
                to,
            } => {
                for (from, to) in values(from).iter().zip(values(to)) {
                    to.set((low..=high).contains(&from.get()).into());
                }
            }
            Work::ScanGroups { from, to, totals } => {
                for ((from, to), total) in groups(from).zip(groups(to)).zip(values(totals)) {
                    total.set(from.iter().zip(to).fold(0, |sum: u32, (from, to)| {
                        let next = sum.wrapping_add(from.get());
                        to.set(sum);
                        next
                    }));
                }
            }
            Work::AddToGroups { offsets, to } => {
                for (group, offset) in groups(to).zip(values(offsets)) {
                    let offset = offset.get();
                    group
                        .iter()
                        .for_each(|to| to.set(to.get().wrapping_add(offset)));
                }
            }
            Work::Scatter {
                from,
                flags,
                positions,
                to,
            } => {
                let (items, to) = (values(from).iter().zip(values(flags)), values(to));
                for ((from, flag), position) in items.zip(values(positions)) {
                    if let Some(to) = to.get(position.get() as usize).filter(|_| flag.get() != 0) {
                        to.set(from.get());
                    }
                }
            }
        }
    }
}

impl Backend for CpuBackend {
    fn has_grid_sync(&self) -> bool {
        true
    }

    fn load(&mut self, job: &Job<'_>) -> Result<()> {
        self.memory.clear();
        self.memory.resize(job.program().memory_words(), 0);
        for (buffer, contents) in job.inputs() {
            cast_slice_mut(&mut self.memory[buffer.words()])[..contents.len()]
                .copy_from_slice(contents);
        }
        Ok(())
    }

    fn run(&mut self, job: &Job<'_>, segment: Range<usize>) -> Result<()> {
        let mut instructions = job.program().instructions()[segment].iter();
        while let Some(&instruction) = instructions.next() {
            match instruction {
                Instruction::Work(work) => self.work(work),
                Instruction::GroupSync | Instruction::GridSync => {}
                Instruction::SkipUnless {
                    counter,
                    above,
                    skip,
                } => {
                    if self.memory[counter.words().start] <= above {
                        instructions = instructions.as_slice()[skip..].iter();
                    }
                }
            }
        }
        Ok(())
    }

    fn read(&mut self, _: &Job<'_>, buffer: Buffer, bytes: &mut [u8]) -> Result<()> {
        bytes.copy_from_slice(&cast_slice(&self.memory[buffer.words()])[..bytes.len()]);
        Ok(())
    }
}
