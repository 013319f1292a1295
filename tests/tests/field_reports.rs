//! Faults that people have met in GPU code, each written in plain `cust` and each caught. Those that
//! need a fresh process are in `startup.rs`, and those in profiler traces are tested with `check`.

use std::sync::mpsc::{Receiver, Sender, channel};

use cust::memory::{AsyncCopyDestination, LockedBuffer};
use cust::prelude::*;
use gpu_ledger::core::Wait;
use gpu_ledger::report::{CallSite, FindingKind};
use gpu_ledger::{Budget, Counter, Error, Gap, Kernel, LaunchShape, Outcome, Verdict, Window};
use gpu_ledger_tests::{Rig, address_of, ok, provider};

fn first_offender(outcome: &Outcome, counter: Counter) -> CallSite {
    outcome.report().windows[0]
        .offenders(counter)
        .next()
        .expect("an offender")
        .clone()
}

#[track_caller]
fn assert_here(site: &CallSite, line: u32) {
    assert!(
        site.file
            .as_ref()
            .is_some_and(|file| file.ends_with("field_reports.rs")),
        "{site:?}"
    );
    assert_eq!(site.line, Some(line));
}

fn finds(outcome: &Outcome, kind: FindingKind) -> bool {
    outcome
        .findings()
        .iter()
        .any(|finding| finding.kind == kind)
}

#[test]
fn a_scalar_read_back_at_each_step() {
    let rig = Rig::new();
    let window = Window::open("converge", Budget::resident());
    let line = line!() + 3;
    loop {
        rig.launch();
        if rig.total.as_host_vec().unwrap()[0] >= 5 * Rig::SUM {
            break;
        }
    }
    let outcome = window.close();
    assert_eq!(outcome.verdict(), Verdict::Fail);
    assert_eq!(
        (outcome.totals().dtoh_calls, outcome.totals().round_trips),
        (5, 4)
    );
    assert_here(&first_offender(&outcome, Counter::DtohCalls), line);
    assert!(finds(&outcome, FindingKind::DownloadInLoop));
}

#[test]
fn a_tiny_pageable_upload_stalls_every_step() {
    let rig = Rig::new();
    let window = Window::open(
        "step",
        Budget::new()
            .max(Counter::HtodBytes, 64)
            .max(Counter::Syncs, 0),
    );
    for _ in 0..4 {
        rig.upload(1);
        rig.launch();
    }
    let outcome = window.close();
    let assessment = outcome.report().windows[0].assessment().unwrap();
    let broken: Vec<_> = assessment
        .violations()
        .iter()
        .map(|v| (v.counter, v.limit, v.actual))
        .collect();
    assert_eq!(broken, [(Counter::Syncs, 0, 4)]);
    assert_eq!(
        first_offender(&outcome, Counter::Syncs).wait,
        Some(Wait::BlockingCopy)
    );
    assert!(outcome.to_string().contains("blocking copy"), "{outcome}");
}

#[test]
fn an_async_download_blocks_unless_its_memory_is_pinned() {
    let rig = Rig::new();
    let download = |target: &mut [u32]| {
        let window = Window::open("download", Budget::new().max(Counter::Syncs, 0));
        // SAFETY: the stream is waited for before `target` is read.
        unsafe { rig.values.async_copy_to(target, &rig.stream).unwrap() };
        let outcome = window.close();
        rig.stream.synchronize().unwrap();
        assert_eq!(target[255], 256);
        (
            outcome.verdict(),
            outcome.totals().syncs,
            finds(&outcome, FindingKind::PageableAsyncCopy),
        )
    };
    assert_eq!(download(&mut [0; Rig::LEN]), (Verdict::Fail, 1, true));
    assert_eq!(
        download(&mut LockedBuffer::new(&0, Rig::LEN).unwrap()),
        (Verdict::Pass, 0, false)
    );
}

#[test]
fn the_same_dims_go_up_before_every_launch() {
    let rig = Rig::new();
    let run = |budget| {
        let window = Window::builder("dims")
            .budget(budget)
            .hash_contents()
            .open();
        for _ in 0..10 {
            gpu_ledger::launch_metadata(|| rig.upload(6));
            rig.launch();
        }
        window.close()
    };
    let outcome = run(Budget::resident());
    outcome.assert_pass();
    let totals = outcome.totals();
    assert_eq!(
        (
            totals.metadata_calls,
            totals.metadata_bytes,
            totals.htod_calls
        ),
        (10, 240, 0)
    );
    assert_eq!(outcome.report().windows[0].signals.repeated_uploads, 9);
    assert!(finds(&outcome, FindingKind::RepeatedUpload));
    assert_eq!(
        run(Budget::resident().max(Counter::MetadataBytes, 239)).verdict(),
        Verdict::Fail
    );
}

#[test]
fn a_cache_makes_the_first_turn_differ() {
    let rig = Rig::new();
    let run = |warm_up, uploading: &[u32]| {
        let mut steps = Window::builder("step")
            .budget(Budget::resident())
            .iterations(warm_up);
        for step in 1..=20 {
            steps.run(|_| {
                if uploading.contains(&step) {
                    rig.upload(Rig::LEN);
                }
                rig.launch();
            });
        }
        steps.finish()
    };
    run(1, &[1]).assert_pass();
    assert_eq!(run(0, &[1]).verdict(), Verdict::Fail);
    let late = run(1, &[1, 17]).report();
    let failed = late
        .windows
        .iter()
        .filter(|turn| turn.verdict() == Some(Verdict::Fail));
    assert_eq!(failed.map(|turn| turn.occurrence).collect::<Vec<_>>(), [17]);
}

#[test]
fn a_raw_copy_behind_the_wrapper() {
    let rig = Rig::new();
    let (mut total, source) = (0_u64, rig.total.as_device_ptr().as_raw());
    let window = Window::open("guarded", Budget::resident());
    rig.launch();
    let line = line!() + 2;
    // SAFETY: both sides hold eight bytes.
    ok(unsafe { cust::sys::cuMemcpyDtoH_v2(address_of(&mut total), source, 8) });
    let outcome = window.close();
    assert_eq!((outcome.verdict(), total), (Verdict::Fail, Rig::SUM));
    assert_here(&first_offender(&outcome, Counter::DtohCalls), line);
}

#[test]
fn a_cuda_service_that_runs_on_the_cpu() {
    let _rig = Rig::new();
    let window = Window::open("serve", Budget::resident());
    assert_eq!((1..=256).sum::<u64>(), Rig::SUM);
    let outcome = window.close();
    assert_eq!(outcome.verdict(), Verdict::Fail);
    assert!(outcome.to_string().contains("launches is 0"), "{outcome}");
}

#[test]
fn a_fallback_with_the_right_result() {
    let rig = Rig::new();
    let window = Window::open("solve", Budget::resident());
    rig.launch();
    gpu_ledger::cpu_fallback("the tile does not fit");
    let sum: u32 = rig.values.as_host_vec().unwrap().iter().sum();
    let outcome = window.close();
    assert_eq!(
        (u64::from(sum), outcome.verdict()),
        (Rig::SUM, Verdict::Fail)
    );
    assert_eq!(outcome.totals().cpu_fallbacks, 1);
    assert!(
        outcome.to_string().contains("the tile does not fit"),
        "{outcome}"
    );
}

#[test]
fn a_test_that_returns_early_never_passes() {
    let only_maximums = Budget::new()
        .max(Counter::DtohCalls, 0)
        .waive(Gap::NoDeviceWork);
    assert_eq!(
        Window::open("skipped", only_maximums).close().verdict(),
        Verdict::Inconclusive
    );
}

#[test]
fn a_timed_launch_waits_for_the_kernel_itself() {
    let provider = provider();
    let rig = Rig::new();
    let large = DeviceBuffer::from_slice(&vec![1_u32; 1 << 20]).unwrap();
    let kernel = Kernel::new(&rig.module, "reduce_sum").unwrap();
    let arguments = (
        large.as_device_ptr(),
        large.len(),
        rig.total.as_device_ptr(),
    );
    // SAFETY: the arguments describe live buffers.
    let timing =
        unsafe { provider.launch_timed(&kernel, LaunchShape::new(1, 256), arguments) }.unwrap();
    assert!(timing.is_recorded() && timing.kernel_elapsed_nanos > 0);
    // The `forwarding` tests show that both events go to the launch's stream.
    // This copy waits for no other stream.
    let (apart, mut total) = (Stream::new(StreamFlags::NON_BLOCKING, None).unwrap(), [0]);
    // SAFETY: both ends outlive the wait.
    unsafe { rig.total.async_copy_to(&mut total, &apart) }.unwrap();
    apart.synchronize().unwrap();
    assert_eq!(total, [1 << 20]);
}

#[test]
fn a_time_comes_with_its_spread_and_the_floor() {
    let provider = provider();
    let rig = Rig::new();
    let kernel = Kernel::new(&rig.module, "reduce_sum").unwrap();
    let arguments = (
        rig.values.as_device_ptr(),
        Rig::LEN,
        rig.total.as_device_ptr(),
    );
    let window = Window::builder("repeats").open();
    // SAFETY: the arguments describe live buffers.
    let times =
        unsafe { provider.launch_repeated(&kernel, LaunchShape::new(1, 256), arguments, 25) };
    let (times, outcome) = (times.unwrap(), window.close());

    for spread in [times.kernel, times.floor] {
        assert!(
            spread.min_nanos <= spread.median_nanos
                && spread.median_nanos <= spread.max_nanos
                && spread.max_nanos > 0
        );
    }
    assert!(
        (25 * times.kernel.min_nanos..=25 * times.kernel.max_nanos)
            .contains(&times.trace.kernel_elapsed_nanos)
    );
    let launches: Vec<_> = outcome
        .kernels()
        .iter()
        .map(|kernel| kernel.count)
        .collect();
    assert_eq!((launches, rig.download()), (vec![25, 25], 25 * Rig::SUM));
}

#[test]
fn work_moves_to_a_worker() {
    let rig = Rig::new();
    let run = |join: bool| {
        let window = Window::open("step", Budget::resident());
        rig.launch();
        let handle = window.handle();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                let _joined = join.then(|| handle.join());
                rig.enter().download()
            });
        });
        window.close()
    };
    let (joined, unjoined) = (run(true), run(false));
    assert_eq!(
        (joined.verdict(), joined.totals().dtoh_calls),
        (Verdict::Fail, 1)
    );
    assert_eq!(
        (unjoined.verdict(), unjoined.totals().dtoh_calls),
        (Verdict::Inconclusive, 0)
    );
    assert!(unjoined.gaps().contains(Gap::UnjoinedThread));
    assert_eq!(
        unjoined
            .transfer_budget(1)
            .unwrap_err()
            .to_string()
            .matches("unjoined_thread")
            .count(),
        1
    );
}

#[test]
fn parallel_tests_share_one_context() {
    let ((to_leaky, from_clean), (to_clean, from_leaky)) = (channel(), channel());
    let test = |downloads: u64, to_other: Sender<()>, from_other: Receiver<()>| {
        let in_step = || {
            to_other
                .send(())
                .ok()
                .and(from_other.recv().ok())
                .expect("the other test is alive")
        };
        let rig = Rig::new();
        let window = Window::open("test", Budget::resident());
        in_step();
        for turn in 0..50 {
            rig.launch();
            if turn < downloads {
                rig.download();
            }
        }
        in_step();
        let outcome = window.close();
        (
            outcome.verdict(),
            outcome.totals().launches,
            outcome.totals().dtoh_calls,
        )
    };
    std::thread::scope(|scope| {
        let leaky = scope.spawn(move || test(50, to_clean, from_clean));
        assert_eq!(test(0, to_leaky, from_leaky), (Verdict::Pass, 50, 0));
        assert_eq!(leaky.join().unwrap(), (Verdict::Fail, 50, 50));
    });
}

#[test]
fn a_launch_with_the_wrong_arguments() {
    let rig = Rig::new();
    let kernel = Kernel::new(&rig.module, "reduce_sum").unwrap();
    let (values, total) = (rig.values.as_device_ptr(), rig.total.as_device_ptr());
    let shape = LaunchShape::new(1, 256);
    // SAFETY: both are refused before they reach the driver.
    let (few, narrow) = unsafe {
        (
            kernel.launch(&rig.stream, shape, (values, total)),
            kernel.launch(&rig.stream, shape, (values, 256_u32, total)),
        )
    };
    assert!(
        matches!(
            few,
            Err(Error::ArgumentCount {
                expected: 3,
                given: 2,
                ..
            })
        ),
        "{few:?}"
    );
    let message = narrow.unwrap_err().to_string();
    assert!(
        message.starts_with("argument 1 of kernel reduce_sum must be"),
        "{message}"
    );
    assert!(
        message.ends_with("of 8 bytes, and is u32 of 4"),
        "{message}"
    );
    assert_eq!(rig.download(), 0);
}
