//! The rules of the budget check.

use gpu_ledger_core::Counter::*;
use gpu_ledger_core::Verdict::*;
use gpu_ledger_core::*;
use proptest::collection::vec;
use proptest::prelude::*;

use crate::strategies::{budget, measured_op, seeded};
use crate::{DOWNLOAD, LAUNCH, tally};

const ANY: Budget = Budget::new();

fn verdict(budget: Budget, tally: &Tally) -> Verdict {
    budget.check(tally).verdict()
}

fn with_gap(ops: &[Op], gap: Gap, counters: impl Into<CounterSet>) -> Tally {
    let mut tally = tally(ops);
    tally.note_gap(gap, counters.into());
    tally
}

fn listed(gaps: &Gaps) -> Vec<(Gap, CounterSet)> {
    gaps.iter().collect()
}

#[test]
fn fail_outranks_inconclusive_which_outranks_pass() {
    assert!(Pass < Inconclusive && Inconclusive < Fail);
    assert_eq!(
        format!("{Pass} {Inconclusive} {Fail}"),
        "pass inconclusive fail"
    );
    let both = with_gap(&[LAUNCH, DOWNLOAD], Gap::LostRecords, HtodCalls);
    let found = Budget::resident().check(&both);
    assert_eq!(found.verdict(), Fail);
    assert_eq!(
        listed(found.doubts()),
        [(Gap::LostRecords, HtodCalls.into())]
    );
}

#[test]
fn both_ends_of_a_limit_are_allowed() {
    let two = ANY.exactly(Launches, 2);
    assert_eq!(verdict(two, &tally(&[LAUNCH; 2])), Pass);
    let told = |ops: &[Op]| two.check(&tally(ops)).violations()[0].to_string();
    assert_eq!(told(&[LAUNCH]), "launches is 1, and must be at least 2");
    assert_eq!(told(&[LAUNCH; 3]), "launches is 3, and must be at most 2");
}

#[test]
fn every_counter_can_be_broken_at_once() {
    let budget = CounterSet::ALL
        .members()
        .fold(ANY, |budget, counter| budget.min(counter, 500));
    let found = budget.check(&tally(&[LAUNCH]));
    assert!(
        found
            .violations()
            .iter()
            .map(|broken| broken.counter)
            .eq(CounterSet::ALL.members())
    );
}

#[test]
fn resident_forbids_transfers_and_fallbacks_and_needs_a_launch() {
    let broken = |ops: &[Op]| -> Vec<_> {
        let found = Budget::resident().check(&tally(ops));
        found
            .violations()
            .iter()
            .map(|broken| broken.counter)
            .collect()
    };
    let metadata = |bytes| Op::Metadata {
        bytes,
        mode: CopyMode::Blocking,
    };
    let on_device = Op::blocking_copy(Direction::DeviceToDevice, 1 << 30);
    assert_eq!(broken(&[LAUNCH, on_device, Op::Alloc, Op::Sync]), []);
    assert_eq!(broken(&[LAUNCH, DOWNLOAD]), [DtohCalls]);
    assert_eq!(
        broken(&[LAUNCH, Op::blocking_copy(Direction::HostToDevice, 0)]),
        [HtodCalls]
    );
    assert_eq!(broken(&[LAUNCH, metadata(4097)]), [HtodCalls]);
    assert_eq!(broken(&[LAUNCH, Op::CpuFallback]), [CpuFallbacks]);
    assert_eq!(broken(&[on_device]), [Launches]);

    let mut ops = vec![metadata(4096); 16];
    ops.push(LAUNCH);
    assert_eq!(broken(&ops), []);
    ops.push(metadata(1));
    assert_eq!(broken(&ops), [MetadataBytes]);
}

#[test]
fn a_count_that_may_be_short_decides_only_what_more_could_not_change() {
    let short = with_gap(&[LAUNCH; 2], Gap::LostRecords, Launches);
    assert_eq!(verdict(ANY.max(Launches, 1), &short), Fail);
    assert_eq!(verdict(ANY.max(Launches, 2), &short), Inconclusive);
    assert_eq!(verdict(ANY.min(Launches, 2), &short), Pass);
    assert_eq!(verdict(ANY.min(Launches, 3), &short), Inconclusive);
    assert_eq!(verdict(ANY.max(DtohCalls, 0), &short), Pass);
    assert_eq!(verdict(ANY.min(DtohCalls, 1), &short), Fail);
}

#[test]
fn a_simulated_time_decides_nothing() {
    let simulated = with_gap(&[LAUNCH], Gap::SimulatedTime, KernelNanos);
    for (budget, if_waived) in [
        (ANY.max(KernelNanos, 99), Fail),
        (ANY.max(KernelNanos, 100), Pass),
        (ANY.min(KernelNanos, 100), Pass),
        (ANY.min(KernelNanos, 101), Fail),
    ] {
        assert_eq!(verdict(budget, &simulated), Inconclusive);
        assert_eq!(
            verdict(budget.waive(Gap::SimulatedTime), &simulated),
            if_waived
        );
    }
    assert_eq!(verdict(Budget::resident(), &simulated), Pass);
}

#[test]
fn a_waiver_covers_its_own_gap_alone_and_is_listed() {
    let budget = ANY
        .max(DtohCalls, 0)
        .waive(Gap::HostMemory)
        .waive(Gap::HostMemory);
    let mut seen = with_gap(&[LAUNCH], Gap::HostMemory, CounterSet::HOST_TRANSFERS);
    let found = budget.check(&seen);
    assert_eq!(found.verdict(), Pass);
    assert_eq!(
        listed(found.waived()),
        [(Gap::HostMemory, DtohCalls.into())]
    );
    assert_eq!(verdict(budget.min(HtodCalls, 1), &seen), Fail);

    seen.note_gap(Gap::OpaqueCall, CounterSet::OBSERVED);
    assert_eq!(
        listed(budget.check(&seen).doubts()),
        [(Gap::OpaqueCall, DtohCalls.into())]
    );
}

#[test]
fn a_window_with_no_device_work_never_passes() {
    let idle = with_gap(&[], Gap::OtherDriverClient, CounterSet::OBSERVED);
    assert_eq!(verdict(Budget::resident(), &idle), Fail);
    let found = ANY
        .max(DtohCalls, 0)
        .waive(Gap::NoDeviceWork)
        .check(&Tally::new());
    assert_eq!(
        listed(found.doubts()),
        [(Gap::NoDeviceWork, CounterSet::ALL)]
    );
    assert_eq!(
        verdict(ANY.min(CpuFallbacks, 1), &tally(&[Op::CpuFallback])),
        Inconclusive
    );
}

#[test]
fn a_budget_with_no_limit_never_passes() {
    let vacuous = ANY
        .min(Launches, 0)
        .max(Syncs, u64::MAX)
        .waive(Gap::NoLimit);
    assert_eq!(vacuous, Budget::default());
    let found = vacuous.check(&tally(&[LAUNCH]));
    assert_eq!(listed(found.doubts()), [(Gap::NoLimit, CounterSet::ALL)]);
}

#[test]
fn an_interrupted_run_never_passes_whichever_counters_were_named() {
    let cut = with_gap(&[LAUNCH], Gap::Interrupted, CounterSet::EMPTY);
    assert_eq!(
        verdict(ANY.min(Launches, 1).waive(Gap::Interrupted), &cut),
        Inconclusive
    );
    assert_eq!(verdict(ANY.min(Launches, 2), &cut), Inconclusive);
    assert_eq!(verdict(ANY.max(Launches, 0), &cut), Fail);
}

#[test]
fn lost_frames_stop_any_pass_until_they_are_waived() {
    let (met, lost) = (ANY.min(Launches, 1), Gap::LostFrames);
    let some_arrived = with_gap(&[LAUNCH], lost, CounterSet::ALL);
    assert_eq!(verdict(met, &some_arrived), Inconclusive);
    let waived = met.waive(lost).check(&some_arrived);
    assert_eq!(
        (waived.verdict(), waived.waived().contains(lost)),
        (Pass, true)
    );

    let none_arrived = with_gap(&[], lost, CounterSet::ALL);
    assert_eq!(verdict(met, &none_arrived), Inconclusive);
    assert_eq!(verdict(met.waive(lost), &none_arrived), Fail);
}

#[test]
fn a_launch_on_a_failed_device_proves_no_minimum() {
    let (met, fault) = (ANY.min(Launches, 1), Gap::DeviceFault);
    let faulted = with_gap(&[LAUNCH], fault, CounterSet::ALL);
    assert_eq!(verdict(met, &faulted), Inconclusive);
    assert_eq!(verdict(met.waive(fault), &faulted), Pass);
}

#[test]
fn work_that_the_simulator_refused_stops_any_pass_and_is_not_blamed_on_the_program() {
    let (met, refused) = (ANY.min(Launches, 1), Gap::SimulatorRefused);
    let some_ran = with_gap(&[LAUNCH], refused, CounterSet::EMPTY);
    assert_eq!(verdict(met, &some_ran), Inconclusive);
    assert_eq!(verdict(met.waive(refused), &some_ran), Pass);
    assert_eq!(verdict(ANY.max(Launches, 0), &some_ran), Fail);
    assert_eq!(
        verdict(met, &with_gap(&[], refused, CounterSet::ALL)),
        Inconclusive
    );
}

proptest! {
    #![proptest_config(seeded(1000))]

    /// Whatever is hidden, a verdict that is reached is the one that the whole run would get.
    #[test]
    fn hiding_operations_never_changes_a_verdict_but_to_inconclusive(
        ops in vec((measured_op(), any::<bool>()), 0..10),
        budget in budget(),
    ) {
        let (mut whole, mut seen) = (Tally::new(), Tally::new());
        for (op, is_hidden) in ops {
            whole.record(op);
            let (gap, counters) = (Gap::LostRecords, CounterSet::ALL);
            seen.record(if is_hidden && op.is_device_work() {
                Op::Unmeasured { gap, counters }
            } else {
                op
            });
        }
        let reached = verdict(budget, &seen);
        prop_assert!(reached == Inconclusive || reached == verdict(budget, &whole));
    }
}
