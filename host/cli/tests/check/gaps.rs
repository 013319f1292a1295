//! What a trace does not show never passes.

use serde_json::json;

use crate::trace::*;
use crate::{Desk, FAIL, INCONCLUSIVE, PASS};

/// A profiler silently drops a kernel's record. Another kernel has no launch, so the counts agree.
#[test]
fn a_launch_with_no_device_record_is_inconclusive() {
    let desk = Desk::with(trace(&[
        kernel(1, 2),
        launch(10),
        kernel(10, 20),
        launch(30),
    ]));
    desk.check("[total]\nlaunches = 2")
        .assert_says(INCONCLUSIVE, "calls with no device record: 1");
    desk.assert_statuses(
        "total",
        &[
            ("launches = 1", FAIL),
            ("launches = { min = 3 }", INCONCLUSIVE),
            ("kernel_nanos = \"1 s\"", INCONCLUSIVE),
            ("dtoh_calls = 0", PASS),
            ("launches = 2\nwaive = [\"lost_records\"]", PASS),
        ],
    );
}

#[test]
fn a_copy_or_graph_call_with_no_device_record_is_inconclusive() {
    for (api, on_launches) in [("cudaMemcpyAsync", PASS), ("cudaGraphLaunch", INCONCLUSIVE)] {
        let desk = Desk::with(trace(&[launch(10), kernel(10, 20), call(api, 30)]));
        desk.assert_statuses(
            "total",
            &[
                ("dtoh_calls = 0", INCONCLUSIVE),
                ("htod_bytes = 0", INCONCLUSIVE),
                ("launches = 1", on_launches),
            ],
        );
    }
    let done_by_a_kernel = Desk::with(trace(&[call("hipMemcpyAsync", 10), kernel(10, 20)]));
    done_by_a_kernel.assert_statuses("total", &[("dtoh_calls = 0", INCONCLUSIVE)]);
}

#[test]
fn work_with_no_issuer_leaves_a_gap_in_the_windows_that_opened_before_it_ran() {
    let events = [
        range("early", 5, 10),
        launch(10),
        kernel(10, 20),
        copy(DOWNLOAD, 99, 50),
        range("late", 60, 10),
        launch(65),
        kernel(65, 70),
    ];
    let desk = Desk::with(trace(&events));
    desk.assert_statuses(
        "window.early",
        &[
            ("dtoh_calls = 0", INCONCLUSIVE),
            ("syncs = 0", INCONCLUSIVE),
            ("htod_calls = 0", PASS),
        ],
    );
    desk.assert_statuses("window.late", &[("dtoh_calls = 0", PASS)]);
    desk.assert_statuses(
        "total",
        &[
            ("dtoh_calls = 0", FAIL),
            ("dtoh_calls = 1", PASS),
            ("round_trips = 0", INCONCLUSIVE),
        ],
    );

    // Here the device's clock is 15 µs behind, so the copy may have been issued in `late`.
    let skewed = Desk::with(trace(
        &[&events[..], &[launch(95), kernel(95, 80)]].concat(),
    ));
    skewed.assert_statuses("window.late", &[("dtoh_calls = 0", INCONCLUSIVE)]);
}

#[test]
fn a_wait_whose_call_was_not_recorded_is_inconclusive() {
    for (name, status) in [("Stream Sync", INCONCLUSIVE), ("Stream Wait Event", PASS)] {
        let events = [
            launch(10),
            kernel(10, 20),
            with(call(name, 30), "cat", "cuda_sync"),
        ];
        Desk::with(trace(&events))
            .assert_statuses("total", &[("syncs = 0", status), ("launches = 1", PASS)]);
    }
}

#[test]
fn an_id_that_two_processes_use_matches_neither() {
    let events = [
        range("step", 5, 10),
        launch(10),
        with(launch(10), "pid", 8),
        kernel(10, 20),
    ];
    Desk::with(trace(&events)).assert_statuses("window.step", &[("launches = 1", INCONCLUSIVE)]);
}

#[test]
fn a_copy_with_no_size_kind_or_direction_is_inconclusive() {
    let sizeless = with(
        copy("Memcpy HtoD (Host -> Device)", 10, 20),
        "args",
        json!({"correlation": 10}),
    );
    Desk::with(trace(&[call("hipMemcpyAsync", 10), sizeless])).assert_statuses(
        "total",
        &[
            ("htod_bytes = \"1 GiB\"", INCONCLUSIVE),
            ("syncs = 0", INCONCLUSIVE),
            ("htod_calls = 1", PASS),
        ],
    );
    let aimless = [call("cudaMemcpy", 10), copy("Memcpy Unknown", 10, 20)];
    Desk::with(trace(&aimless)).assert_statuses("total", &[("dtoh_calls = 0", INCONCLUSIVE)]);
}

#[test]
fn a_time_of_zero_is_no_time() {
    const NOW: u64 = 1_700_000_000_000_000;
    let events = [
        range("step", NOW, 100),
        launch(NOW + 10),
        kernel(NOW + 10, 0),
        with(call("cudaMemcpy", NOW + 20), "ts", 0),
        copy(DOWNLOAD, NOW + 20, NOW + 30),
    ];
    Desk::with(trace(&events)).assert_statuses(
        "window.step",
        &[
            ("kernel_nanos = \"1 s\"", INCONCLUSIVE),
            ("dtoh_calls = 0", INCONCLUSIVE),
            ("launches = 1", PASS),
        ],
    );
}

#[test]
fn a_trace_of_the_cpu_alone_does_not_pass() {
    let desk = Desk::with(trace(&[
        range("step", 5, 10),
        scope("cpu_op", "aten::mm", 6, 2),
    ]));
    for section in ["total", "window.step"] {
        desk.assert_statuses(
            section,
            &[
                ("dtoh_calls = 0", INCONCLUSIVE),
                ("launches = { min = 1 }", FAIL),
            ],
        );
    }
}

#[test]
fn what_a_profiler_cannot_see_is_inconclusive() {
    let with_call = |name| Desk::with(trace(&[call(name, 5), launch(10), kernel(10, 20)]));
    with_call("cudaMalloc").assert_statuses(
        "total",
        &[
            ("cpu_fallbacks = 0", INCONCLUSIVE),
            ("metadata_bytes = 0", INCONCLUSIVE),
        ],
    );
    with_call("cudaMallocManaged").assert_statuses("total", &[("htod_bytes = 0", INCONCLUSIVE)]);
    with_call("INVALID").assert_statuses("total", &[("syncs = 0", INCONCLUSIVE)]);
}

#[test]
fn a_trace_that_shows_signs_of_damage_is_inconclusive() {
    let clean = trace(&[
        scope("cpu_op", "aten::mm", 5, 10),
        launch(10),
        kernel(10, 20),
    ]);
    for (from, to, sign) in [
        ("aten::mm", "say \"hi\" twice", "read by guesswork"),
        (
            "\"schemaVersion\"",
            "\"INFO\": [\"CUPTI stopped early? = 1\"], \"schemaVersion\"",
            "stopped early",
        ),
        (
            "\"schemaVersion\"",
            "\"WARNING\": [\"Api.cpp:9] Dropped 3 activity records\"], \"schemaVersion\"",
            "Dropped",
        ),
        ("\"X\"", "\"B\"", "not a complete one"),
    ] {
        let desk = Desk::with(clean.replacen(from, to, 1));
        desk.check("[total]\ndtoh_calls = 0")
            .assert_says(INCONCLUSIVE, sign);
        assert_eq!(desk.report()["totals"]["launches"], 1);
    }
}

#[test]
fn a_call_whose_effect_is_not_recorded_is_inconclusive() {
    for (name, touched, untouched) in [
        ("cuMemUnmap", "syncs = 0", "dtoh_calls = 0"),
        ("cuStreamWriteValue32_v2", "dtoh_calls = 0", "syncs = 0"),
    ] {
        Desk::with(trace(&[call(name, 5), launch(10), kernel(10, 20)]))
            .assert_statuses("total", &[(touched, INCONCLUSIVE), (untouched, PASS)]);
    }
    for name in [
        "cudaDeviceSynchronize",
        "cuModuleLoadData",
        "cuLibraryLoadData",
    ] {
        Desk::with(trace(&[call(name, 5), launch(10), kernel(10, 20)]))
            .assert_statuses("total", &[("syncs = 0", FAIL), ("syncs = 1", PASS)]);
        let misfiled = with(call(name, 5), "cat", "api");
        Desk::with(trace(&[misfiled, launch(10), kernel(10, 20)]))
            .check("[total]\nsyncs = 0")
            .assert_says(INCONCLUSIVE, "unknown category");
    }
}

#[test]
fn a_copy_that_a_graph_runs_as_a_kernel_is_inconclusive() {
    for (name, status) in [
        ("memcpy32_post", INCONCLUSIVE),
        ("__amd_rocclr_copyBuffer", INCONCLUSIVE),
        ("memcpy_of_mine", PASS),
    ] {
        for issued in [10, 99] {
            let node = with(kernel(issued, 30), "name", name);
            let events = [call("cudaGraphLaunch", 10), kernel(10, 20), node];
            Desk::with(trace(&events)).assert_statuses(
                "total",
                &[("dtod_calls = 0", status), ("launches = 2", PASS)],
            );
        }
    }
}

#[test]
fn managed_memory_is_a_doubt_from_its_allocation_or_else_from_the_start() {
    let early = [range("early", 5, 10), launch(10), kernel(10, 20)];
    let touch = vec![
        call("cudaMemcpy", 50),
        copy("Memcpy DtoD (Managed -> Device)", 50, 60),
    ];
    let allocated = vec![call("cudaMallocManaged", 40)];
    for (later, status) in [
        (vec![call("cudaMemPrefetchAsync", 50)], INCONCLUSIVE),
        (touch.clone(), INCONCLUSIVE),
        ([allocated, touch].concat(), PASS),
    ] {
        let desk = Desk::with(trace(&[&early[..], &later].concat()));
        desk.assert_statuses("window.early", &[("htod_calls = 0", status)]);
        desk.assert_statuses("total", &[("htod_calls = 0", INCONCLUSIVE)]);
    }
}

#[test]
fn a_range_that_the_recording_cut_off_is_inconclusive() {
    for (finished, status) in [(false, INCONCLUSIVE), (true, PASS)] {
        let step = with(range("step", 5, 10), "args", json!({"finished": finished}));
        Desk::with(trace(&[step, launch(10), kernel(10, 20)]))
            .assert_statuses("window.step", &[("dtoh_calls = 0", status)]);
    }
}

/// PyTorch does not record the driver's copy calls, so only the device would tell of one.
#[test]
fn a_trace_with_no_device_record_at_all_leaves_copies_unknown() {
    Desk::with(trace(&[launch(10)])).assert_statuses(
        "total",
        &[("dtoh_calls = 0", INCONCLUSIVE), ("allocs = 0", PASS)],
    );
}

#[test]
fn a_range_with_no_name_may_be_any_window() {
    let nameless = with(range("step", 25, 10), "name", json!(null));
    Desk::with(trace(&[
        range("step", 5, 10),
        launch(10),
        kernel(10, 20),
        nameless,
    ]))
    .check("[window.step]\ndtoh_calls = 0")
    .assert_says(INCONCLUSIVE, "a range has no name");
}
