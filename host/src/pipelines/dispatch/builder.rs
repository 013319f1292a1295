//! Puts a program together.

use super::error::{Result, require_at_most};
use super::flatten::Flattener;
use super::program::{Output, Program};
use super::step::{Buffer, Step};

/// The most buffers in a program.
pub const MAX_BUFFERS: usize = 64;
/// The most bytes in all buffers of a program.
pub const MAX_BYTES: usize = 1 << 31;

/// Each buffer starts on a line of 128 bytes, so that a warp's access is one transaction.
const ALIGNMENT_WORDS: usize = 32;

/// Collects buffers and steps. Nothing is checked before [`build`](Self::build).
#[derive(Debug, Clone, Default)]
pub struct ProgramBuilder {
    buffers: Vec<Buffer>,
    inputs: Vec<Buffer>,
    outputs: Vec<Output>,
    steps: Vec<Step>,
}

impl ProgramBuilder {
    /// An empty program.
    pub fn new() -> Self {
        Self::default()
    }

    /// A buffer that is all zero when a dispatch starts.
    pub fn buffer(&mut self, bytes: usize) -> Buffer {
        let end = self.memory_words();
        let buffer = Buffer {
            index: self.buffers.len(),
            first_word: end.checked_next_multiple_of(ALIGNMENT_WORDS).unwrap_or(end),
            bytes,
        };
        self.buffers.push(buffer);
        buffer
    }

    /// A buffer that holds the dispatch's next input.
    pub fn input(&mut self, bytes: usize) -> Buffer {
        let buffer = self.buffer(bytes);
        self.inputs.push(buffer);
        buffer
    }

    /// Makes `buffer` the next output.
    pub fn output(&mut self, buffer: Buffer) {
        self.outputs.push(Output {
            buffer,
            count: None,
        });
    }

    /// Makes the first values of `buffer` the next output: as many as the one value in `count` says.
    pub fn counted_output(&mut self, buffer: Buffer, count: Buffer) {
        self.outputs.push(Output {
            buffer,
            count: Some(count),
        });
    }

    /// Adds the next step.
    pub fn step(&mut self, step: impl Into<Step>) {
        self.steps.push(step.into());
    }

    /// Checks the limits, the length of each buffer in each step, and that no two threads race.
    pub fn build(self) -> Result<Program> {
        let memory_words = self.memory_words();
        require_at_most("buffers", self.buffers.len(), MAX_BUFFERS)?;
        require_at_most("outputs", self.outputs.len(), MAX_BUFFERS)?;
        require_at_most("bytes", memory_words.saturating_mul(4), MAX_BYTES)?;
        let mut flattener = Flattener::new(&self.buffers);
        flattener.add(&self.steps, 0)?;
        for output in &self.outputs {
            flattener.require_own(output.buffer)?;
            if let Some(count) = output.count {
                flattener.require_values(count, 1)?;
            }
        }
        Ok(Program {
            memory_words,
            can_be_split: flattener.can_be_split,
            instructions: flattener.instructions,
            inputs: self.inputs,
            outputs: self.outputs,
        })
    }

    fn memory_words(&self) -> usize {
        self.buffers.last().map_or(0, |last| last.words().end)
    }
}
