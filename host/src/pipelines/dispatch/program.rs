//! A checked program.

use super::step::{Buffer, Instruction};

/// Buffers and the steps that work on them, checked once. Made by a
/// [`ProgramBuilder`](super::ProgramBuilder), or by [`prefix_sum`](Self::prefix_sum) or
/// [`compaction`](Self::compaction).
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Program {
    pub(super) memory_words: usize,
    pub(super) inputs: Vec<Buffer>,
    pub(super) outputs: Vec<Output>,
    pub(super) instructions: Vec<Instruction>,
    /// False if a grid barrier lies in a loop or a branch.
    pub(super) can_be_split: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Output {
    pub(super) buffer: Buffer,
    /// Holds the number of values that count, unless all do.
    pub(super) count: Option<Buffer>,
}

impl Program {
    /// The `u32` words that its buffers take together.
    pub const fn memory_words(&self) -> usize {
        self.memory_words
    }

    /// All its instructions, in order.
    pub fn instructions(&self) -> &[Instruction] {
        &self.instructions
    }
}
