//! What is counted in a PyTorch trace, and in which window.

use serde_json::json;

use crate::trace::*;
use crate::{Desk, FAIL, Outcome, PASS, counts};

const SECOND_STEP: &str =
    "dtoh_bytes=64 dtoh_calls=1 kernel_nanos=3000 launch_calls=1 launches=1 syncs=1";

#[test]
fn work_belongs_to_the_window_of_its_call_on_any_thread() {
    let report = Desk::with(trace(&two_steps())).report();
    assert_eq!(
        (&report["evidence"], &report["verdict"]),
        (&json!("kineto"), &json!(null))
    );
    assert_eq!(
        counts(&report["windows"][0]),
        "kernel_nanos=3000 launch_calls=1 launches=1"
    );
    assert_eq!(counts(&report["windows"][1]), SECOND_STEP);
    assert_eq!(report["totals"]["launches"], 2);
}

#[test]
fn containers_encodings_and_old_categories_give_the_same_counts() {
    let new = trace(&two_steps());
    let old = json!(two_steps())
        .to_string()
        .replace("\"kernel\"", "\"Kernel\"")
        .replace("gpu_memcpy", "Memcpy")
        .replace("cuda_runtime", "Runtime")
        .replace("user_annotation", "Operator")
        .replace("cpu_op", "Operator")
        .replacen("\"pid\":9", "\"pid\":\"9\"", 3);
    let (start, end) = new.as_bytes().split_at(500);
    let variants: [Vec<u8>; 6] = [
        old.into(),
        gzipped(new.as_bytes()),
        [gzipped(start), gzipped(end)].concat(),
        format!("\u{feff}{}", new.replace('\n', "\r\n")).into(),
        format!("\u{feff}{new}")
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect(),
        new.replace(
            "\"bytes\": 64",
            r#""bytes": 64.0, "GB/s": inf, "a": [-nan], "file": "C:\logs\x""#,
        )
        .into(),
    ];
    for variant in variants {
        let report = Outcome::of(
            Desk::new()
                .command("check - --format json")
                .write_stdin(variant),
        )
        .json();
        assert_eq!(report["windows"].as_array().unwrap().len(), 2);
        assert_eq!(counts(&report["windows"][1]), SECOND_STEP);
        assert_eq!(
            report["gaps"].as_array().unwrap().len(),
            1,
            "{}",
            report["gaps"]
        );
    }
}

#[test]
fn events_are_read_across_the_ends_of_buffers() {
    let events: Vec<_> = (1..=3000)
        .flat_map(|n| [launch(10 * n), kernel(10 * n, 10 * n + 5)])
        .collect();
    let long_name = with(kernel(10, 15), "name", "k".repeat(300_000));
    let text =
        trace(&[events, vec![long_name]].concat()).replace("\"dur\": 3", "\"dur\": 3, \"x\": inf");
    let report = Desk::with(text).report();
    assert_eq!(
        counts(&report),
        "kernel_nanos=9003000 launch_calls=3000 launches=3001"
    );
}

#[test]
fn a_copy_is_a_sync_only_if_it_may_block() {
    for (api, name, expected) in [
        (
            "cudaMemcpyAsync",
            "Memcpy HtoD (Pinned -> Device)",
            "htod_bytes=64 htod_calls=1",
        ),
        (
            "cudaMemcpyAsync",
            "Memcpy HtoA (Pageable -> Array)",
            "htod_bytes=64 htod_calls=1 syncs=1",
        ),
        ("cudaMemcpy", DOWNLOAD, "dtoh_bytes=64 dtoh_calls=1 syncs=1"),
        (
            "cudaMemcpy",
            "Memcpy PtoP (Device -> Device)",
            "dtod_bytes=64 dtod_calls=1",
        ),
        (
            "cudaMemcpyAsync",
            "Memcpy DtoD (Device -> Pinned)",
            "dtoh_bytes=64 dtoh_calls=1",
        ),
        (
            "cudaMemcpyAsync",
            "Memcpy HtoH (Pinned -> Pinned)",
            "syncs=1",
        ),
    ] {
        let report = Desk::with(trace(&[call(api, 10), copy(name, 10, 20)])).report();
        assert_eq!(counts(&report), expected, "{api} {name}");
    }
}

#[test]
fn waits_are_counted_by_call_and_once() {
    let events = [
        call("cudaEventQuery", 10),
        with(call("Event Sync", 10), "cat", "cuda_sync"),
        call("cudaStreamWaitEvent", 20),
        scope("gpu_user_annotation", "step", 20, 1),
        call("cudaDeviceSynchronize", 30),
        with(
            with(call("cuCtxSynchronize", 30), "cat", "cuda_driver"),
            "dur",
            1,
        ),
        call("cudaMalloc", 40),
        call("cudaFree", 50),
        call("cudaHostUnregister", 60),
    ];
    let desk = Desk::with(trace(&events));
    assert_eq!(counts(&desk.report()), "allocs=1 syncs=3");
    desk.assert_statuses("total", &[("syncs = 3", PASS)]);
}

#[test]
fn round_trips_follow_the_order_of_issue() {
    let events = [
        launch(10),
        kernel(10, 90),
        call("cudaMemcpyAsync", 20),
        copy(DOWNLOAD, 20, 25),
    ];
    assert_eq!(
        Desk::with(trace(&events)).report()["totals"]["round_trips"],
        0
    );
    let events = [&events[..], &[launch(30), kernel(30, 95)]].concat();
    assert_eq!(
        Desk::with(trace(&events)).report()["totals"]["round_trips"],
        1
    );
}

#[test]
fn a_graph_launch_owns_all_its_nodes() {
    let events = [
        range("replay", 5, 10),
        call("cudaGraphLaunch", 10),
        kernel(10, 20),
        kernel(10, 30),
        copy(DOWNLOAD, 10, 40),
    ];
    let report = Desk::with(trace(&events)).report();
    assert_eq!(
        counts(&report["windows"][0]),
        "dtoh_bytes=64 dtoh_calls=1 kernel_nanos=6000 launch_calls=1 launches=2"
    );
}

#[test]
fn a_range_covers_its_own_process_unless_that_did_nothing() {
    let events = [
        with(range("step", 5, 20), "pid", 8),
        launch(10),
        kernel(10, 20),
    ];
    assert_eq!(
        Desk::with(trace(&events)).report()["windows"][0]["totals"]["launches"],
        1
    );
    let events = [&events[..], &[with(call("cudaMalloc", 15), "pid", 8)]].concat();
    assert_eq!(
        counts(&Desk::with(trace(&events)).report()["windows"][0]),
        "allocs=1"
    );
}

#[test]
fn a_violation_names_the_operator_and_the_users_function() {
    let mut events = two_steps();
    let budget = "[window.\"ProfilerStep#*\"]\ndtoh_calls = 0";
    Desk::with(trace(&events)).check(budget).assert_says(
        FAIL,
        "→ cudaMemcpyAsync (64 B) in aten::item > aten::_local_scalar_dense\n",
    );
    events.push(scope("python_function", "train.py(41): step", 205, 90));
    events.push(scope(
        "python_function",
        "torch/_tensor.py(9): item",
        220,
        30,
    ));
    Desk::with(trace(&events))
        .check(budget)
        .assert_says(FAIL, "at train.py:41 in step > aten::item");
}

#[test]
fn an_old_trace_with_no_steps_still_has_its_annotations() {
    let events = [
        scope("cpu_op", "decode", 5, 10),
        scope("cpu_op", "aten::mm", 6, 8),
        with(launch(10), "cat", "Runtime"),
        kernel(10, 20),
    ];
    let report = Desk::with(trace(&events)).report();
    assert_eq!(report["windows"].as_array().unwrap().len(), 1);
    assert_eq!(report["windows"][0]["name"], "decode");
}

#[test]
fn queries_in_a_row_are_counted_for_each_thread_that_issues_work() {
    let on = |thread: u64, name: &str, start: u64| with(call(name, start), "tid", thread);
    let mut events = vec![range("late", 55, 100), on(1, "cudaStreamSynchronize", 1)];
    // Thread 2 works in between, and thread 3 is a watchdog.
    events.extend([10, 20, 30, 60, 70].map(|start| on(1, "cudaEventQuery", start)));
    events.push(on(2, "cudaStreamSynchronize", 25));
    events.extend((100..110).map(|start| on(3, "cudaEventQuery", start)));
    let report = Desk::with(trace(&events)).report();
    assert_eq!(report["signals"]["longest_query_run"], 5);
    assert_eq!(report["windows"][0]["signals"]["longest_query_run"], 2);
}

#[test]
fn a_hundred_queries_in_a_row_are_one_wait_of_the_window_that_holds_them() {
    for (count, syncs) in [(99, 0), (100, 1), (350, 1)] {
        // The first query is before the window, and the thread issues nothing until the loop is over.
        let mut events = vec![
            with(range("step", 10, 900), "tid", 8),
            launch(800),
            kernel(800, 810),
        ];
        events.extend((9..10 + count).map(|start| call("cudaEventQuery", start)));
        let report = Desk::with(trace(&events)).report();
        assert_eq!(report["windows"][0]["totals"]["syncs"], syncs, "{count}");
    }
}

#[test]
fn reading_many_times_of_events_is_no_poll() {
    let mut events = vec![launch(1), kernel(1, 5)];
    events.extend((10..200).map(|start| call("cudaEventElapsedTime", start)));
    assert_eq!(Desk::with(trace(&events)).report()["totals"]["syncs"], 0);
}
