//! How a solver divides and bounds its work.

use crate::{Budget, Gap};

/// How a [`Solver`](super::Solver) divides and bounds its work.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub struct Options {
    pub(super) batch_candidates: u32,
    pub(super) search_steps: u32,
    pub(super) budget: Budget,
}

impl Options {
    /// The defaults.
    pub const fn new() -> Self {
        Self {
            batch_candidates: 1 << 18,
            search_steps: 1 << 20,
            budget: Budget::resident(),
        }
    }

    /// The candidates in a batch: 2^18 by default. Each needs 12 bytes of device memory, and the
    /// host waits once for each batch.
    pub const fn batch_candidates(mut self, candidates: u32) -> Self {
        self.batch_candidates = candidates;
        self
    }

    /// The visits to a rule after which one thread gives up, and the solve is an error: 2^20 by
    /// default. Without a limit, 32 free choices would keep the device busy for hours.
    pub const fn search_steps(mut self, steps: u32) -> Self {
        self.search_steps = steps;
        self
    }

    /// Certifies in spite of `gap`, such as a CUDA runtime that is loaded in the same process.
    pub const fn waive(mut self, gap: Gap) -> Self {
        self.budget = self.budget.waive(gap);
        self
    }
}

impl Default for Options {
    fn default() -> Self {
        Self::new()
    }
}
