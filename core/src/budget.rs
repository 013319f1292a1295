//! Limits on the counters.

use crate::{Counter, Gap};

/// The values that a counter may take, both ends included.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Limit {
    /// The least allowed; 0 demands nothing.
    pub min: u64,
    /// The most allowed; `u64::MAX` forbids nothing.
    pub max: u64,
}

impl Limit {
    /// Any value is allowed.
    pub const NONE: Self = Self {
        min: 0,
        max: u64::MAX,
    };
}

/// Limits on the counters of a window, and the gaps that its owner accepts.
///
/// ```
/// use gpu_ledger_core::{Budget, Counter};
///
/// const DECODE: Budget = Budget::resident().max(Counter::Syncs, 1).exactly(Counter::Launches, 32);
/// assert_eq!(DECODE.limit(Counter::Syncs).max, 1);
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[must_use]
pub struct Budget {
    limits: [Limit; Counter::EVERY.len()],
    waived: u32,
}

impl Budget {
    /// No limit yet. It never passes until it has one.
    pub const fn new() -> Self {
        Self {
            limits: [Limit::NONE; Counter::EVERY.len()],
            waived: 0,
        }
    }

    /// The data stays on the device, and the device does the work: no data-plane upload, no
    /// download, no fallback, at most 64 KiB of launch metadata and at least one launch.
    pub const fn resident() -> Self {
        Self::new()
            .max(Counter::HtodCalls, 0)
            .max(Counter::DtohCalls, 0)
            .max(Counter::CpuFallbacks, 0)
            .max(Counter::MetadataBytes, 64 * 1024)
            .min(Counter::Launches, 1)
    }

    /// Sets the most that `counter` may reach.
    pub const fn max(mut self, counter: Counter, max: u64) -> Self {
        self.limits[counter as usize].max = max;
        self
    }

    /// Sets the least that `counter` must reach.
    pub const fn min(mut self, counter: Counter, min: u64) -> Self {
        self.limits[counter as usize].min = min;
        self
    }

    /// Sets both ends to `value`.
    pub const fn exactly(self, counter: Counter, value: u64) -> Self {
        self.min(counter, value).max(counter, value)
    }

    /// Treats the counts as complete in spite of `gap`. The assessment still lists it. This has no
    /// effect on a gap that [cannot be waived](Gap::can_be_waived).
    pub const fn waive(mut self, gap: Gap) -> Self {
        if gap.can_be_waived() {
            self.waived |= 1 << gap as u32;
        }
        self
    }

    /// The limit on `counter`.
    pub const fn limit(&self, counter: Counter) -> Limit {
        self.limits[counter as usize]
    }

    /// Whether `gap` is waived.
    pub const fn waives(&self, gap: Gap) -> bool {
        self.waived & (1 << gap as u32) != 0
    }

    /// Whether any run could break it.
    pub fn has_limit(&self) -> bool {
        self.limits.iter().any(|&limit| limit != Limit::NONE)
    }
}

impl Default for Budget {
    fn default() -> Self {
        Self::new()
    }
}
