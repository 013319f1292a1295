//! The options of a recorder.

use gpu_ledger_core::Budget;

/// What a [`Recorder`](crate::Recorder) does besides counting.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Options {
    /// The window's name, for the message of a denied call.
    pub name: String,
    /// Calls beyond its maximums are kept as offenders.
    pub budget: Budget,
    /// Fail those calls instead of making them.
    pub deny: bool,
    /// Cover every thread, not only the opener and those that join.
    pub process_wide: bool,
    /// Put each launch between two events.
    pub time_kernels: bool,
    /// Hash what is copied, to notice repeats.
    pub hash_contents: bool,
    /// How many calls to keep with their times, up to 2^20.
    pub timeline: usize,
    /// Whether it follows on from a window that ended after a download, so that its first launch
    /// is a round trip.
    pub after_download: bool,
}

impl Options {
    /// The most calls that a timeline keeps.
    const MAX_TIMELINE: usize = 1 << 20;

    pub(super) fn timeline_capacity(&self) -> usize {
        self.timeline.min(Self::MAX_TIMELINE)
    }

    /// Whether a call needs more than counting.
    pub(super) fn needs_hooks(&self) -> bool {
        self.deny || self.time_kernels || self.hash_contents || self.timeline != 0
    }
}
