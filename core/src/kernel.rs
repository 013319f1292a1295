//! Launches and times by kernel.

use core::cell::RefCell;
use core::{fmt, mem};

use critical_section::Mutex;

use crate::arithmetic::increase;
use crate::{Assessment, Budget, CounterSet, Gap, Op, Recent, Recorder, Tally};

/// The launches of one kernel in one window.
///
/// ```
/// use gpu_ledger_core::KernelTally;
///
/// let mut scan = KernelTally::new(7);
/// [Some(900), None, Some(400)].into_iter().for_each(|nanos| scan.record(nanos));
/// assert_eq!((scan.launches, scan.timed_launches), (3, 2));
/// assert_eq!((scan.min_nanos, scan.max_nanos, scan.total_nanos), (400, 900, 1_300));
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct KernelTally {
    /// The id that its operations carry.
    pub kernel: u32,
    /// How often it ran.
    pub launches: u64,
    /// How many of those runs were timed. With none, the three times are 0.
    pub timed_launches: u64,
    /// The sum of their device times.
    pub total_nanos: u64,
    /// The shortest.
    pub min_nanos: u64,
    /// The longest.
    pub max_nanos: u64,
}

impl KernelTally {
    /// A kernel that has not run yet.
    pub const fn new(kernel: u32) -> Self {
        Self {
            kernel,
            launches: 0,
            timed_launches: 0,
            total_nanos: 0,
            min_nanos: 0,
            max_nanos: 0,
        }
    }

    /// Counts one run, with its device time if that was measured. Each sum stops at `u64::MAX`.
    pub fn record(&mut self, nanos: Option<u64>) {
        increase(&mut self.launches, 1);
        let Some(nanos) = nanos else { return };
        if self.timed_launches == 0 || nanos < self.min_nanos {
            self.min_nanos = nanos;
        }
        self.max_nanos = self.max_nanos.max(nanos);
        increase(&mut self.total_nanos, nanos);
        increase(&mut self.timed_launches, 1);
    }
}

/// A [`Recorder`] that also counts the first `KERNELS` kernels of each window one by one. Any
/// others are in the tally alone.
///
/// ```
/// use gpu_ledger_core::{KernelRecorder, Op};
///
/// static LEDGER: KernelRecorder<4> = KernelRecorder::new();
///
/// LEDGER.record(Op::Launch { kernel: 7, nanos: Some(900) });
/// let (tally, kernels) = LEDGER.take();
/// assert_eq!((tally.totals().launches, kernels[0].total_nanos), (1, 900));
/// ```
pub struct KernelRecorder<const KERNELS: usize, const RING: usize = 0> {
    pub(crate) recorder: Recorder<RING>,
    kernels: Mutex<RefCell<heapless::Vec<KernelTally, KERNELS>>>,
}

impl<const KERNELS: usize, const RING: usize> KernelRecorder<KERNELS, RING> {
    /// Nothing seen yet.
    pub const fn new() -> Self {
        Self {
            recorder: Recorder::new(),
            kernels: Mutex::new(RefCell::new(heapless::Vec::new())),
        }
    }

    /// Counts an operation; see [`Recorder::record`].
    pub fn record(&self, op: Op) {
        critical_section::with(|section| {
            self.recorder.record(op);
            let table = self.kernels.borrow(section).try_borrow_mut();
            let (Some((kernel, nanos)), Ok(mut kernels)) = (op.kernel(), table) else {
                return;
            };
            if !kernels.iter().any(|known| known.kernel == kernel) {
                // A kernel that does not fit is counted in the tally alone.
                let _ = kernels.push(KernelTally::new(kernel));
            }
            if let Some(known) = kernels.iter_mut().find(|known| known.kernel == kernel) {
                known.record(nanos);
            }
        });
    }

    /// Ends a window, as [`Recorder::take`] does. The kernels are in the order of their first launches.
    pub fn take(&self) -> (Tally, heapless::Vec<KernelTally, KERNELS>) {
        critical_section::with(|section| {
            let table = self.kernels.borrow(section).try_borrow_mut();
            let kernels = table.map(|mut kernels| mem::take(&mut *kernels));
            (self.recorder.take(), kernels.unwrap_or_default())
        })
    }

    /// See [`Recorder::note_gap`].
    pub fn note_gap(&self, gap: Gap, counters: CounterSet) {
        self.recorder.note_gap(gap, counters);
    }

    /// See [`Recorder::check`].
    pub fn check(&self, budget: &Budget) -> Assessment {
        self.recorder.check(budget)
    }

    /// See [`Recorder::recent`].
    pub fn recent(&self) -> Recent<RING> {
        self.recorder.recent()
    }
}

impl<const KERNELS: usize, const RING: usize> Default for KernelRecorder<KERNELS, RING> {
    fn default() -> Self {
        Self::new()
    }
}

impl<const KERNELS: usize, const RING: usize> fmt::Debug for KernelRecorder<KERNELS, RING> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("KernelRecorder");
        fields
            .field("recorder", &self.recorder)
            .finish_non_exhaustive()
    }
}
