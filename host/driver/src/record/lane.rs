//! One thread's counts for one window. Only that thread writes them; the closer reads them.

use std::array;
use std::sync::atomic::Ordering::Relaxed;

use gpu_ledger_core::{Counter, CounterSet, Gap, Gaps, Op, Tally, Totals, Unit};

use super::kernels::MAX_KERNEL_IDS;
use super::{Signal, Signals};
use crate::sync::{AtomicBool, AtomicU16, AtomicU64};

struct Gauge {
    count: AtomicU64,
    /// Up to this count, the lane cannot have taken its window beyond the maximum.
    allowance: AtomicU64,
}

// Aligned so that two threads' lanes never share a cache line.
#[repr(align(128))]
pub(super) struct Lane {
    gauges: [Gauge; Counter::ALL.len()],
    saw_device_work: AtomicBool,
    gaps: [AtomicU16; Gap::ALL.len()],
    signals: [AtomicU64; Signal::ALL.len()],
    launches_by_kernel: [AtomicU64; MAX_KERNEL_IDS],
    /// The exemption that it counts for, instead of the budget.
    pub(super) exemption: Option<String>,
}

impl Lane {
    pub(super) fn new(exemption: Option<String>) -> Self {
        let gauge = |_| Gauge {
            count: AtomicU64::new(0),
            allowance: AtomicU64::new(u64::MAX),
        };
        Self {
            gauges: array::from_fn(gauge),
            saw_device_work: AtomicBool::new(false),
            gaps: array::from_fn(|_| AtomicU16::new(0)),
            signals: array::from_fn(|_| AtomicU64::new(0)),
            launches_by_kernel: array::from_fn(|_| AtomicU64::new(0)),
            exemption,
        }
    }

    /// Whether `op` fits in the allowances, and so also overflows no count.
    #[inline(always)]
    pub(super) fn has_room(&self, op: Op, after_download: bool) -> bool {
        let mut fits = true;
        op.counts(
            after_download,
            #[inline(always)]
            |counter, amount| {
                let Gauge { count, allowance } = &self.gauges[counter as usize];
                fits = fits && {
                    let count = count.load(Relaxed);
                    match counter.unit() {
                        // Calls come one at a time.
                        Unit::Count => count < allowance.load(Relaxed),
                        _ => (count.checked_add(amount))
                            .is_some_and(|sum| sum <= allowance.load(Relaxed)),
                    }
                };
            },
        );
        fits
    }

    /// Counts `op`. `add` may wrap only if the lane [has room](Self::has_room).
    #[inline(always)]
    pub(super) fn record(&self, op: Op, after_download: bool, add: impl Fn(u64, u64) -> u64) {
        // With one writer, this needs no atomic read-modify-write.
        let raise = |cell: &AtomicU64, amount| cell.store(add(cell.load(Relaxed), amount), Relaxed);
        // Gaps first, so that a closer who races this call does not see a count without its gap.
        op.gaps(
            #[inline(always)]
            |gap, counters| self.note_gap(gap, counters),
        );
        op.counts(
            after_download,
            #[inline(always)]
            |counter, amount| raise(&self.gauges[counter as usize].count, amount),
        );
        if let Op::Launch { kernel, .. } = op {
            raise(
                &self.launches_by_kernel[kernel as usize % MAX_KERNEL_IDS],
                1,
            );
        }
        if op.is_device_work() {
            self.saw_device_work.store(true, Relaxed);
        }
    }

    /// Lets `counter` rise by `room` before the lane must look at the whole window again.
    pub(super) fn allow(&self, counter: Counter, room: u64) {
        let gauge = &self.gauges[counter as usize];
        gauge
            .allowance
            .store(gauge.count.load(Relaxed).saturating_add(room), Relaxed);
    }

    #[inline(always)]
    fn note_gap(&self, gap: Gap, counters: CounterSet) {
        let known = self.gaps[gap as usize].load(Relaxed);
        if counters.bits() & !known != 0 {
            std::hint::cold_path();
            self.gaps[gap as usize].store(known | counters.bits(), Relaxed);
        }
    }

    #[inline(always)]
    pub(super) fn signal(&self, signal: Signal, amount: u64) {
        let cell = &self.signals[signal as usize];
        cell.store(signal.combine(cell.load(Relaxed), amount), Relaxed);
    }

    pub(super) fn totals(&self) -> Totals {
        let mut totals = Totals::ZERO;
        for counter in Counter::ALL {
            totals.raise(counter, self.gauges[counter as usize].count.load(Relaxed));
        }
        totals
    }

    pub(super) fn tally(&self) -> Tally {
        let totals = self.totals();
        let mut gaps = Gaps::NONE;
        for &gap in Gap::ALL {
            let bits = self.gaps[gap as usize].load(Relaxed);
            gaps.insert(gap, CounterSet::from_bits(bits).unwrap_or(CounterSet::ALL));
        }
        Tally::from_parts(totals, gaps, self.saw_device_work.load(Relaxed))
    }

    pub(super) fn add_signals_to(&self, signals: &mut Signals) {
        for signal in Signal::ALL {
            signals.raise(signal, self.signals[signal as usize].load(Relaxed));
        }
    }

    /// The id and the count of each kernel that was launched.
    pub(super) fn launches(&self) -> impl Iterator<Item = (u32, u64)> {
        let counts = self
            .launches_by_kernel
            .iter()
            .map(|count| count.load(Relaxed));
        (0..).zip(counts).filter(|&(_, count)| count != 0)
    }
}
