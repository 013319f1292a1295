//! The counters of allocated, peak and retained bytes.

use gpu_ledger_core::Allocated::*;
use gpu_ledger_core::Counter::*;
use gpu_ledger_core::MemoryKind::*;
use gpu_ledger_core::Verdict::*;
use gpu_ledger_core::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;

use crate::strategies::{memory, seeded};
use crate::{LAUNCH, tally};

fn allocate(memory: MemoryKind, bytes: impl Into<Option<u64>>) -> Op {
    Op::Allocate {
        memory,
        bytes: bytes.into(),
    }
}

fn free(memory: MemoryKind, bytes: impl Into<Option<u64>>, allocated: Allocated) -> Op {
    Op::Deallocate {
        memory,
        bytes: bytes.into(),
        allocated,
        blocking: true,
    }
}

fn peak_and_retained(tally: &Tally) -> (u64, u64) {
    (tally.totals().peak_bytes, tally.totals().retained_bytes)
}

fn has_gap(tally: &Tally, counter: Counter) -> bool {
    tally
        .gaps()
        .iter()
        .any(|(_, counters)| counters.contains(counter))
}

#[test]
fn a_temporary_raises_the_peak_and_a_leak_is_retained() {
    let seen = tally(&[
        allocate(Device, 100),
        allocate(Device, 8),
        free(Device, 100, InWindow),
        allocate(Device, 50),
        allocate(Pinned, 1000),
    ]);
    let counts = [
        (Allocs, 3),
        (AllocBytes, 158),
        (HostAllocs, 1),
        (PeakBytes, 108),
        (RetainedBytes, 1058),
        (Syncs, 1),
    ];
    let expected = counts
        .into_iter()
        .fold(Totals::ZERO, |totals, (counter, n)| totals.plus(counter, n));
    assert_eq!((seen.totals(), seen.gaps()), (&expected, &Gaps::NONE));
    assert!(!tally(&[allocate(Pinned, 8)]).saw_device_work());
}

#[test]
fn a_free_of_older_memory_makes_room_below_the_peak_and_hides_no_leak() {
    let replaced = tally(&[free(Device, 100, Outside), allocate(Device, 130)]);
    assert_eq!(peak_and_retained(&replaced), (30, 130));
    let unpinned = tally(&[free(Pinned, 100, Outside), allocate(Device, 130)]);
    assert_eq!(peak_and_retained(&unpinned), (130, 130));
}

#[test]
fn what_an_allocation_or_a_free_does_not_carry_is_a_gap() {
    let cases: [(Op, &[Counter]); 13] = [
        (Op::Alloc, &[AllocBytes, PeakBytes, RetainedBytes]),
        (
            allocate(Device, None),
            &[AllocBytes, PeakBytes, RetainedBytes],
        ),
        (allocate(Pinned, None), &[RetainedBytes]),
        (Op::Free { blocking: false }, &[PeakBytes, RetainedBytes]),
        (free(Device, None, InWindow), &[PeakBytes, RetainedBytes]),
        (free(Device, None, Unknown), &[PeakBytes, RetainedBytes]),
        (free(Device, None, Outside), &[PeakBytes]),
        (free(Device, 8, Unknown), &[RetainedBytes]),
        (free(Device, 8, Outside), &[]),
        (free(Pinned, None, InWindow), &[RetainedBytes]),
        (free(Pinned, None, Unknown), &[RetainedBytes]),
        (free(Pinned, None, Outside), &[]),
        (free(Pinned, 8, Unknown), &[RetainedBytes]),
    ];
    for (op, counters) in cases {
        let mut expected = Gaps::NONE;
        expected.insert(Gap::NotCarried, CounterSet::of(counters));
        assert_eq!(*tally(&[op]).gaps(), expected, "{op:?}");
    }
    let unseen = tally(&[Op::Unmeasured {
        gap: Gap::OpaqueCall,
        counters: Allocs.into(),
    }]);
    assert!(
        CounterSet::ALLOCATED_BYTES
            .members()
            .all(|counter| has_gap(&unseen, counter))
    );
}

#[test]
fn a_free_of_more_than_the_window_allocated_leaves_a_gap() {
    let seen = tally(&[allocate(Device, 8), free(Device, 9, InWindow)]);
    assert_eq!(seen.gaps().get(Gap::LostRecords), RetainedBytes.into());
}

#[test]
fn with_a_gap_live_bytes_may_be_too_high_as_well_as_too_low() {
    let verdicts = |gap, counter, waived| {
        let mut seen = tally(&[LAUNCH, allocate(Device, 8)]);
        seen.note_gap(gap, CounterSet::ALL);
        let any = Budget::new().waive(waived);
        let budgets = [
            any.max(counter, 7),
            any.max(counter, 8),
            any.min(counter, 8),
            any.min(counter, 9),
        ];
        budgets.map(|budget| budget.check(&seen).verdict())
    };
    let (lost, other) = (Gap::LostRecords, Gap::HostMemory);
    for counter in [PeakBytes, RetainedBytes] {
        assert_eq!(verdicts(lost, counter, other), [Inconclusive; 4]);
        assert_eq!(verdicts(lost, counter, lost), [Fail, Pass, Pass, Fail]);
    }
    assert_eq!(
        verdicts(lost, AllocBytes, other),
        [Fail, Inconclusive, Pass, Inconclusive]
    );
    assert_eq!(verdicts(Gap::Interrupted, PeakBytes, other)[0], Fail);
    assert_eq!(
        verdicts(Gap::Interrupted, RetainedBytes, other)[0],
        Inconclusive
    );
}

#[test]
fn peaks_add_up_in_separate_work_and_not_in_consecutive_work() {
    let step = tally(&[allocate(Device, 100), free(Device, 100, InWindow)]);
    let rebuilt = Tally::from_parts(*step.totals(), Gaps::NONE, true);
    for step in [step, rebuilt] {
        let (mut merged, mut appended) = (step, step);
        for _ in 0..2 {
            merged.merge(&step);
            appended.append(&step);
        }
        assert_eq!(peak_and_retained(&merged), (300, 0));
        assert_eq!(
            (peak_and_retained(&appended), appended.gaps()),
            ((100, 0), &Gaps::NONE)
        );
    }
}

#[test]
fn a_wrong_retained_count_never_lowers_the_peak() {
    let first = [
        allocate(Pinned, None),
        allocate(Device, 100),
        free(Pinned, 100, InWindow),
    ];
    let mut appended = tally(&first);
    appended.append(&tally(&[allocate(Device, 100)]));
    assert_eq!(appended.totals().peak_bytes, 200);
}

#[test]
fn snapshots_can_be_subtracted_across_a_free() {
    let before = *tally(&[allocate(Device, 8)]).totals();
    let after = *tally(&[allocate(Device, 8), free(Device, 8, InWindow)]).totals();
    assert_eq!(after.checked_sub(before), Ok(Totals::ZERO.plus(Syncs, 1)));
}

/// A heap that knows which window made each allocation. Window 0 is the time before any.
struct Heap {
    live: Vec<(MemoryKind, u64, usize)>,
}

impl Heap {
    fn bytes(&self, include: impl Fn(MemoryKind, usize) -> bool) -> u64 {
        let included = self
            .live
            .iter()
            .filter(|&&(memory, _, window)| include(memory, window));
        included.map(|&(_, bytes, _)| bytes).sum()
    }

    fn device_bytes(&self) -> u64 {
        self.bytes(|memory, _| memory == Device)
    }
}

proptest! {
    #![proptest_config(seeded(512))]

    /// Each window, and all of them as one, against the true level of a heap.
    #[test]
    fn live_bytes_are_those_of_a_heap(
        windows in vec(vec((any::<bool>(), memory(), 0..50u64, any::<Index>()), 0..8), 1..4),
    ) {
        let mut heap = Heap { live: vec![(Device, 40, 0), (Device, 7, 0), (Pinned, 30, 0)] };
        let (start, mut highest) = (heap.device_bytes(), 0);
        let (mut whole, mut appended, mut merged, mut rebuilt) = Default::default();
        for (steps, window) in windows.into_iter().zip(1..) {
            let (mut own, base, mut top) = (Tally::new(), heap.device_bytes(), heap.device_bytes());
            for (is_free, memory, bytes, which) in steps {
                if is_free && !heap.live.is_empty() {
                    let (memory, bytes, made_in) = heap.live.remove(which.index(heap.live.len()));
                    let op = |is_inside| free(memory, bytes, if is_inside { InWindow } else { Outside });
                    own.record(op(made_in == window));
                    Tally::record(&mut whole, op(made_in != 0));
                } else {
                    heap.live.push((memory, bytes, window));
                    own.record(allocate(memory, bytes));
                    Tally::record(&mut whole, allocate(memory, bytes));
                }
                top = top.max(heap.device_bytes());
            }
            highest = highest.max(top);
            let retained = heap.bytes(|_, made_in| made_in == window);
            prop_assert_eq!((peak_and_retained(&own), own.gaps()), ((top - base, retained), &Gaps::NONE));
            Tally::append(&mut appended, &own);
            Tally::merge(&mut merged, &own);
            Tally::append(&mut rebuilt, &Tally::from_parts(*own.totals(), Gaps::NONE, true));
        }
        let (peak, retained) = (highest - start, heap.bytes(|_, made_in| made_in != 0));
        prop_assert_eq!(peak_and_retained(&whole), (peak, retained));
        prop_assert_eq!(appended.totals().peak_bytes, peak);
        prop_assert!(!has_gap(&appended, PeakBytes));
        prop_assert!(appended.totals().retained_bytes == retained || has_gap(&appended, RetainedBytes));
        for bound in [merged, rebuilt] {
            prop_assert!(bound.totals().peak_bytes >= peak && bound.totals().retained_bytes >= retained);
        }
    }
}
