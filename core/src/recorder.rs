//! A tally that the main loop and interrupts share.

use core::cell::{Cell, RefCell};
use core::{fmt, mem};

use critical_section::Mutex;

use crate::arithmetic::increase;
use crate::{Assessment, Budget, CounterSet, Gap, Op, Tally, Totals};

/// Counts operations from any thread or interrupt, and keeps the last `RING` of them.
///
/// Each method is one short critical section, runs no code of the caller's and cannot panic. The
/// program must link an implementation of the `critical-section` crate.
///
/// ```
/// use gpu_ledger_core::{Budget, Op, Recorder, Verdict};
///
/// static LEDGER: Recorder<16> = Recorder::new();
///
/// LEDGER.record(Op::Launch { kernel: 7, nanos: Some(900) });
/// let step = LEDGER.take();
/// assert_eq!(Budget::resident().check(&step).verdict(), Verdict::Pass);
/// assert_eq!(LEDGER.totals().launches, 0);
/// ```
pub struct Recorder<const RING: usize = 0> {
    state: Mutex<RefCell<State<RING>>>,
    /// Set by a handler that the critical section does not mask, if it finds `state` in use.
    collided: Mutex<Cell<bool>>,
}

struct State<const RING: usize> {
    tally: Tally,
    // Not a `heapless::Deque`, which refuses a capacity of zero.
    ring: heapless::Vec<Op, RING>,
    oldest: usize,
    dropped: u64,
}

/// The last operations that a [`Recorder`] saw.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Recent<const RING: usize> {
    /// The operations, oldest first.
    pub ops: heapless::Vec<Op, RING>,
    /// How many came before them. Those were counted all the same.
    pub dropped: u64,
}

impl<const RING: usize> Recorder<RING> {
    /// Nothing seen yet.
    pub const fn new() -> Self {
        Self::resume(Tally::new(), heapless::Vec::new(), 0)
    }

    /// `ring` has its oldest entry first.
    pub(crate) const fn resume(tally: Tally, ring: heapless::Vec<Op, RING>, dropped: u64) -> Self {
        Self {
            state: Mutex::new(RefCell::new(State {
                tally,
                ring,
                oldest: 0,
                dropped,
            })),
            collided: Mutex::new(Cell::new(false)),
        }
    }

    /// Counts an operation. A full ring drops its oldest entry.
    pub fn record(&self, op: Op) {
        self.with(|state| {
            state.tally.record(op);
            state.remember(op);
        });
    }

    /// Notes that `counters` may be short; see [`Tally::note_gap`].
    pub fn note_gap(&self, gap: Gap, counters: CounterSet) {
        self.with(|state| state.tally.note_gap(gap, counters));
    }

    /// Ends a window: gives what was counted since the last call, and starts again from nothing.
    /// Each operation is in exactly one of the tallies, so they can be sent as they come, or added
    /// with [`Tally::append`]. The ring is left as it is.
    pub fn take(&self) -> Tally {
        self.with(|state| mem::take(&mut state.tally))
            .unwrap_or(UNREADABLE)
    }

    /// Holds the window so far to `budget`, and leaves it open.
    pub fn check(&self, budget: &Budget) -> Assessment {
        budget.check(&self.peek())
    }

    /// The counts of the window so far.
    pub fn totals(&self) -> Totals {
        *self.peek().totals()
    }

    /// Copies the ring out. This holds the critical section for a time that grows with `RING`.
    pub fn recent(&self) -> Recent<RING> {
        let copied = self.with(|state| (state.ring.clone(), state.oldest, state.dropped));
        let (mut ops, oldest, dropped) = copied.unwrap_or_default();
        // Three reversals are a rotation, in far less code than `rotate_left`.
        if let Some((newer, older)) = ops.split_at_mut_checked(oldest) {
            newer.reverse();
            older.reverse();
        }
        ops.reverse();
        Recent { ops, dropped }
    }

    /// Not public: a running tally that was sent twice would be counted twice.
    pub(crate) fn peek(&self) -> Tally {
        self.with(|state| state.tally).unwrap_or(UNREADABLE)
    }

    fn with<T>(&self, use_state: impl FnOnce(&mut State<RING>) -> T) -> Option<T> {
        critical_section::with(|section| {
            let collided = self.collided.borrow(section);
            let Ok(mut state) = self.state.borrow(section).try_borrow_mut() else {
                collided.set(true);
                return None;
            };
            if collided.take() {
                state.tally.note_gap(Gap::LostRecords, CounterSet::ALL);
            }
            Some(use_state(&mut state))
        })
    }
}

/// What a reader gets when it finds the recorder in use.
const UNREADABLE: Tally = {
    let mut tally = Tally::new();
    tally.note_gap(Gap::LostRecords, CounterSet::ALL);
    tally
};

impl<const RING: usize> State<RING> {
    fn remember(&mut self, op: Op) {
        if self.ring.push(op).is_ok() {
            return;
        }
        increase(&mut self.dropped, 1);
        if let Some(slot) = self.ring.get_mut(self.oldest) {
            *slot = op;
            let next = self.oldest.wrapping_add(1);
            self.oldest = if next == RING { 0 } else { next };
        }
    }
}

impl<const RING: usize> Default for Recorder<RING> {
    fn default() -> Self {
        Self::new()
    }
}

impl<const RING: usize> fmt::Debug for Recorder<RING> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Recorder");
        fields.field("tally", &self.peek()).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_that_finds_the_recorder_in_use_becomes_a_gap() {
        let recorder = Recorder::<0>::new();
        let nested = recorder.with(|_| {
            recorder.record(Op::Alloc);
            (recorder.take(), recorder.peek())
        });
        assert_eq!(nested, Some((UNREADABLE, UNREADABLE)));
        assert_eq!(
            recorder.take().gaps().get(Gap::LostRecords),
            CounterSet::ALL
        );
        assert_eq!(recorder.take(), Tally::new());
    }
}
