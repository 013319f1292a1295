//! The running account of one window.

use crate::arithmetic::increase;
use crate::{Allocated, Counter, CounterSet, Gap, Gaps, MemoryKind, Op, Totals};

/// What was counted, and what may have been missed. A [`Budget`](crate::Budget) checks it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct Tally {
    totals: Totals,
    gaps: Gaps,
    saw_device_work: bool,
    pub(crate) after_download: bool,
    /// How far live device bytes are known to be below their peak. Frees of older memory can take
    /// it beyond `peak_bytes`.
    pub(crate) below_peak: u64,
    /// Whether it freed memory that it did not allocate, which an earlier window may have retained.
    pub(crate) freed_outside: bool,
}

impl Tally {
    /// Nothing seen yet.
    pub const fn new() -> Self {
        Self::from_parts(Totals::ZERO, Gaps::NONE, false)
    }

    /// Rebuilds a tally that was stored or counted elsewhere. Give [`Gap::NotCarried`] to each
    /// counter that the source lacks.
    pub const fn from_parts(totals: Totals, gaps: Gaps, saw_device_work: bool) -> Self {
        Self {
            totals,
            gaps,
            saw_device_work,
            after_download: false,
            below_peak: 0,
            freed_outside: false,
        }
    }

    /// Counts an operation. Operations must come in the order in which the host issued them.
    pub fn record(&mut self, op: Op) {
        op.counts(self.after_download, |counter, amount| {
            self.totals.raise(counter, amount)
        });
        op.gaps(|gap, counters| self.gaps.note(gap, counters));
        self.record_live_bytes(op);
        self.after_download = op.leaves_download(self.after_download);
        self.saw_device_work |= op.is_device_work();
    }

    /// The part of [`record`](Self::record) that [`Op::counts`] and [`Op::gaps`] leave out: it moves
    /// `peak_bytes` and `retained_bytes`. One tally must get the allocations and frees of all a
    /// window's threads, in order.
    #[doc(hidden)]
    pub fn record_live_bytes(&mut self, op: Op) {
        match op {
            Op::Allocate {
                memory,
                bytes: Some(bytes),
            } => {
                if memory == MemoryKind::Device {
                    self.rise(bytes);
                }
                self.totals.raise(Counter::RetainedBytes, bytes);
            }
            Op::Deallocate {
                memory,
                bytes,
                allocated,
                ..
            } => {
                self.freed_outside |= allocated == Allocated::Outside && bytes != Some(0);
                let bytes = bytes.unwrap_or(0);
                if memory == MemoryKind::Device {
                    increase(&mut self.below_peak, bytes);
                }
                if allocated == Allocated::InWindow {
                    if bytes > self.totals.retained_bytes {
                        // Its allocation was not counted here after all.
                        self.note_gap(Gap::LostRecords, Counter::RetainedBytes.into());
                    }
                    self.totals.retained_bytes = self.totals.retained_bytes.saturating_sub(bytes);
                }
            }
            _ => {}
        }
    }

    /// Raises the level of live device bytes, and the peak if that is passed.
    fn rise(&mut self, bytes: u64) {
        let room = self.below_peak;
        self.totals
            .raise(Counter::PeakBytes, bytes.saturating_sub(room));
        self.below_peak = room.saturating_sub(bytes);
    }

    /// A tally that was merged or made from its parts has no record of its level. That cannot be above
    /// what it retains, if that count is exact.
    fn room_below_peak(&self) -> u64 {
        let mut gaps = self.gaps.iter();
        if gaps.any(|(_, counters)| counters.contains(Counter::RetainedBytes)) {
            return self.below_peak;
        }
        let released = self
            .totals
            .peak_bytes
            .saturating_sub(self.totals.retained_bytes);
        self.below_peak.max(released)
    }

    /// Notes that `counters` may be short. Unlike [`Op::Unmeasured`], this is no sign that the
    /// device was used.
    pub const fn note_gap(&mut self, gap: Gap, counters: CounterSet) {
        self.gaps.note(gap, counters);
    }

    /// Adds the account of separate work, such as another process. No round trip spans the two; for
    /// consecutive work, see [`append`](Self::append).
    ///
    /// The peaks are added, as if they had come at the same time.
    pub fn merge(&mut self, other: &Self) {
        self.totals = self.totals.saturating_add(other.totals);
        self.gaps.merge(&other.gaps);
        self.saw_device_work |= other.saw_device_work;
    }

    /// Adds the account of the work that came next, such as a later
    /// [`Recorder::take`](crate::Recorder::take).
    ///
    /// A round trip from this work into that is in neither count. Where there may be one,
    /// `round_trips` gets [`Gap::NotCarried`]. So does `retained_bytes` if `next` freed older memory,
    /// which may be what this work retained. The peak of `next` starts from the level that this
    /// work left.
    pub fn append(&mut self, next: &Self) {
        if next.totals.launches != 0 {
            // Not `after_download`, which a tally that was made from its parts does not know.
            if self.totals.dtoh_calls > self.totals.round_trips {
                self.note_gap(Gap::NotCarried, Counter::RoundTrips.into());
            }
            self.after_download = false;
        }
        self.after_download |= next.after_download;
        self.below_peak = self.room_below_peak();
        self.rise(next.totals.peak_bytes);
        increase(&mut self.below_peak, next.room_below_peak());

        if next.freed_outside && self.totals.retained_bytes != 0 {
            self.note_gap(Gap::NotCarried, Counter::RetainedBytes.into());
        }
        self.freed_outside |= next.freed_outside;

        let peak_bytes = self.totals.peak_bytes;
        self.merge(next);
        self.totals.peak_bytes = peak_bytes;
    }

    /// The counts. One that a gap touches is a lower bound, unless the gap
    /// [may overstate](Gap::may_overstate) it.
    pub const fn totals(&self) -> &Totals {
        &self.totals
    }

    /// What may have been missed.
    pub const fn gaps(&self) -> &Gaps {
        &self.gaps
    }

    /// Whether any operation showed that the device was used.
    pub const fn saw_device_work(&self) -> bool {
        self.saw_device_work
    }
}
