//! Stores that are buffered until their batch is committed, and so need no copy of the old words.

use std::sync::atomic::AtomicU32;

use crate::exec::cells::Storage;

/// Consecutive words of an allocation, which is named by its index in the footprint.
pub(super) struct Run {
    pub(super) allocation: usize,
    pub(super) words: std::ops::Range<usize>,
}

/// In program order.
#[derive(Default)]
pub(super) struct StoreBuffer {
    pub(super) runs: Vec<Run>,
    /// The values of all the runs.
    pub(super) values: Vec<u32>,
}

impl StoreBuffer {
    /// Performs the stores, each in the cells that `prepare` gives for it.
    pub(super) fn drain<'a>(&mut self, mut prepare: impl FnMut(Run) -> &'a [AtomicU32]) {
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
