//! The static recorder.

use std::thread;

use gpu_ledger_core::*;
use proptest::collection::vec;
use proptest::prelude::*;

use crate::strategies::{measured_op, seeded};
use crate::{DOWNLOAD, LAUNCH, tally};

#[test]
fn checking_leaves_the_window_open_and_taking_ends_it() {
    let recorder = Recorder::<0>::default();
    recorder.record(LAUNCH);
    assert_eq!(recorder.check(&Budget::resident()).verdict(), Verdict::Pass);
    recorder.note_gap(Gap::HostMemory, CounterSet::HOST_TRANSFERS);
    assert_eq!(
        recorder.check(&Budget::resident()).verdict(),
        Verdict::Inconclusive
    );
    assert_eq!(recorder.totals().launches, 1);
    assert!(format!("{recorder:?}").contains("launches: 1"));
    assert!(recorder.take().gaps().contains(Gap::HostMemory));
    assert_eq!(recorder.take(), Tally::new());
}

#[test]
fn every_operation_of_every_thread_is_in_exactly_one_window() {
    static RECORDER: Recorder<4> = Recorder::new();
    let mut total = Tally::new();
    thread::scope(|scope| {
        let writers = [LAUNCH, DOWNLOAD]
            .map(|op| scope.spawn(move || (0..5000).for_each(|_| RECORDER.record(op))));
        while !writers.iter().all(|writer| writer.is_finished()) {
            total.merge(&RECORDER.take());
            thread::yield_now();
        }
    });
    total.merge(&RECORDER.take());
    assert_eq!(
        (total.totals().launches, total.totals().dtoh_calls),
        (5000, 5000)
    );
    assert_eq!(RECORDER.recent().dropped, 9996);
    assert!(total.gaps().is_empty());
}

#[test]
fn the_first_kernels_of_each_window_are_counted_one_by_one() {
    let recorder = KernelRecorder::<2, 1>::default();
    let launch = |kernel, nanos| recorder.record(Op::Launch { kernel, nanos });
    launch(9, None);
    launch(4, Some(30));
    launch(5, Some(1));
    launch(9, Some(7));
    recorder.record(Op::GraphKernel {
        kernel: 4,
        nanos: Some(20),
    });
    let figures = |k: &KernelTally| {
        (
            k.kernel,
            [
                k.launches,
                k.timed_launches,
                k.total_nanos,
                k.min_nanos,
                k.max_nanos,
            ],
        )
    };
    recorder.note_gap(Gap::LostRecords, Counter::DtohCalls.into());
    assert_eq!(
        recorder.check(&Budget::resident()).verdict(),
        Verdict::Inconclusive
    );
    assert_eq!(recorder.recent().dropped, 4);
    assert!(format!("{recorder:?}").contains("launches: 5"));
    let (tally, kernels) = recorder.take();
    assert_eq!(tally.totals().launches, 5);
    assert_eq!(
        kernels.iter().map(figures).collect::<Vec<_>>(),
        [(9, [2, 1, 7, 7, 7]), (4, [2, 2, 50, 20, 30])]
    );

    launch(9, None);
    recorder.take();
    launch(5, None);
    assert_eq!(
        recorder.take().1.iter().map(figures).collect::<Vec<_>>(),
        [(5, [1, 0, 0, 0, 0])]
    );
}

fn keeps_the_last<const RING: usize>(ops: &[Op]) {
    let recorder = Recorder::<RING>::new();
    ops.iter().for_each(|&op| recorder.record(op));
    assert_eq!(recorder.take(), tally(ops));
    let (dropped, kept) = ops.split_at(ops.len().saturating_sub(RING));
    let recent = recorder.recent();
    assert_eq!((&*recent.ops, recent.dropped), (kept, dropped.len() as u64));
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn the_ring_keeps_the_last_operations_and_all_are_counted(ops in vec(measured_op(), 0..20)) {
        keeps_the_last::<0>(&ops);
        keeps_the_last::<1>(&ops);
        keeps_the_last::<5>(&ops);
    }
}
