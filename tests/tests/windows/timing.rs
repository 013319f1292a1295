//! Kernel times and timelines.

use super::*;

#[test]
fn a_thousand_timed_launches_cost_one_wait_which_is_not_the_users() {
    let rig = Rig::new();
    let outer = observe();
    let window = Window::builder("timed")
        .budget(Budget::resident().max(Syncs, 0))
        .time_kernels()
        .open();
    (0..1000).for_each(|_| rig.launch());
    let outcome = window.close();
    outcome.assert_pass();
    let timing = outcome.kernel_timing().unwrap();
    assert_eq!((timing.cuda_event_pairs, timing.timing_sync_ops), (1000, 1));

    let [kernel] = outcome.kernels() else {
        panic!("one kernel")
    };
    let times = kernel.times.unwrap();
    assert_eq!(
        (&*kernel.name, kernel.count, times.total_nanos),
        ("reduce_sum", 1000, timing.kernel_elapsed_nanos)
    );
    assert!(times.min_nanos <= times.median_nanos && times.median_nanos <= times.max_nanos);
    let outer = outer.close().report();
    assert_eq!(
        (outer.total.own_syncs, outer.total.tally.totals().syncs),
        (1, 0)
    );
    assert_eq!(rig.download(), 1000 * Rig::SUM);
}

#[test]
fn a_time_limit_needs_times_from_a_gpu() {
    let rig = Rig::new();
    let hour = Window::builder("timed").budget(Budget::new().max(KernelNanos, 3_600_000_000_000));
    let verdict = |window: Window| (rig.launch(), window.close().verdict()).1;
    assert_eq!(verdict(hour.clone().open()), Verdict::Inconclusive);
    let on_gpu = gpu_ledger::backend() == Some(Backend::Cuda);
    assert_eq!(
        verdict(hour.time_kernels().open()),
        if on_gpu {
            Verdict::Pass
        } else {
            Verdict::Inconclusive
        }
    );
}

#[test]
fn a_timeline_is_bounded_and_counts_what_it_drops() {
    let rig = Rig::new();
    let window = Window::builder("timeline").timeline(2).open();
    rig.upload(1);
    (0..9).for_each(|_| rig.launch());
    let report = window.close().report();
    let timeline = &report.windows[0].timeline;
    let names: Vec<_> = timeline.events().iter().map(|event| &*event.name).collect();
    assert_eq!(
        (names, timeline.dropped()),
        (vec!["cuMemcpyHtoD_v2", "reduce_sum"], 8)
    );
}
