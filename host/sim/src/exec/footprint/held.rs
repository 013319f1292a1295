//! Stores that a worker holds back until their wave is kept. They need no copy of the old words, which
//! costs a kernel that does little but write more than all its other notes.

use std::sync::atomic::AtomicU32;

use crate::exec::cells::Storage;

/// Words that lie side by side in an allocation, which is known by its index in the footprint.
pub(super) struct Run {
    pub(super) allocation: usize,
    pub(super) words: std::ops::Range<usize>,
}

/// In the order of the program.
#[derive(Default)]
pub(super) struct Held {
    pub(super) runs: Vec<Run>,
    /// The values of all the runs.
    pub(super) values: Vec<u32>,
}

impl Held {
    /// Makes the stores, each in the cells that `prepare` gives for it.
    pub(super) fn make<'a>(&mut self, mut prepare: impl FnMut(Run) -> &'a [AtomicU32]) {
        let mut values = &self.values[..];
        for cells in self.runs.drain(..).map(&mut prepare) {
            for (cell, value) in cells.iter().zip(values) {
                cell.set(*value);
            }
            values = &values[cells.len()..];
        }
        self.values.clear();
    }

    pub(super) fn clear(&mut self) {
        self.runs.clear();
        self.values.clear();
    }
}
