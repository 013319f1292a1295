//! A prefix sum over many groups, and the stream compaction that is built on it.

use std::ops::RangeInclusive;

use super::builder::ProgramBuilder;
use super::error::Result;
use super::program::Program;
use super::step::{Buffer, GROUP_ITEMS, Step, Work};
use crate::pipelines::bounds;

impl Program {
    /// Takes `items` values. Gives the wrapping sum before each, and then the sum of all.
    pub fn prefix_sum(items: usize) -> Result<Self> {
        let mut program = ProgramBuilder::new();
        let values = program.input(items.saturating_mul(4));
        let total = scan(&mut program, values, values);
        program.output(values);
        program.output(total);
        program.build()
    }

    /// Takes `items` values. Gives those that lie in `range`, in their order.
    pub fn compaction(items: usize, range: RangeInclusive<u32>) -> Result<Self> {
        let mut program = ProgramBuilder::new();
        let from = program.input(items.saturating_mul(4));
        let [flags, positions, to] = [(); 3].map(|()| program.buffer(from.bytes()));
        let (low, high) = bounds(range);
        program.step(Work::InRange {
            from,
            low,
            high,
            to: flags,
        });
        let kept = scan(&mut program, flags, positions);
        program.step(Work::Scatter {
            from,
            flags,
            positions,
            to,
        });
        program.counted_output(to, kept);
        program.build()
    }
}

/// Scans each group, then the groups' totals in the same way, and adds those back. Returns the
/// buffer with the sum of all.
fn scan(program: &mut ProgramBuilder, from: Buffer, to: Buffer) -> Buffer {
    let groups = from.values().div_ceil(GROUP_ITEMS);
    let totals = program.buffer(groups * 4);
    program.step(Work::ScanGroups { from, to, totals });
    if groups <= 1 {
        return totals;
    }
    program.step(Step::GridSync);
    let total = scan(program, totals, totals);
    program.step(Step::GridSync);
    program.step(Work::AddToGroups {
        offsets: totals,
        to,
    });
    total
}
