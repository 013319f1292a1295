//! What was under way when a recording began or ended.

use serde_json::{Value, json};

use crate::trace::*;
use crate::{Desk, FAIL, INCONCLUSIVE, PASS};

fn operator(name: &str, start: u64) -> Value {
    scope("cpu_op", name, start, 5)
}

/// `first` and `second` each multiply once.
fn two_windows(more: &[Value]) -> Desk {
    let events = [
        range("first", 100, 50),
        operator("aten::add", 102),
        operator("aten::mm", 109),
        launch(110),
        kernel(110, 120),
        range("second", 200, 50),
        operator("aten::mm", 209),
        launch(210),
        kernel(210, 220),
    ];
    Desk::with(trace(&[&events, more].concat()))
}

#[test]
fn operators_that_outlast_the_cuda_records_show_a_full_buffer() {
    let on_thread = |event| with(event, "tid", 10);
    let closing = || call("cudaDeviceSynchronize", 300);
    for (more, status) in [
        (vec![operator("aten::mm", 230)], INCONCLUSIVE),
        (vec![operator("aten::item", 230)], INCONCLUSIVE),
        (vec![range("first", 260, 5)], INCONCLUSIVE),
        (
            vec![
                operator("aten::item", 230),
                on_thread(call("cudaEventQuery", 300)),
            ],
            INCONCLUSIVE,
        ),
        (
            vec![operator("aten::mm", 230), on_thread(closing())],
            INCONCLUSIVE,
        ),
        (vec![operator("aten::item", 230), closing()], PASS),
        (vec![operator("aten::mm", 230), closing()], INCONCLUSIVE),
        // The first `item` read a tensor of the host.
        (
            vec![operator("aten::item", 130), operator("aten::item", 230)],
            INCONCLUSIVE,
        ),
        (
            vec![operator("aten::item", 103), operator("aten::item", 230)],
            INCONCLUSIVE,
        ),
        (
            vec![
                operator("aten::item", 230),
                on_thread(call("cudaPointerGetAttributes", 300)),
            ],
            INCONCLUSIVE,
        ),
        (vec![operator("aten::view", 230)], PASS),
        // It ran on the CPU before, too.
        (vec![operator("aten::add", 230)], PASS),
    ] {
        let desk = two_windows(&more);
        desk.assert_statuses("window.second", &[("dtoh_calls = 0", status)]);
        desk.assert_statuses("total", &[("syncs = 1", status)]);
    }
    let desk = two_windows(&[operator("aten::mm", 230)]);
    desk.assert_statuses("window.first", &[("dtoh_calls = 0", PASS)]);
    desk.check("[total]\nsyncs = 0")
        .assert_says(INCONCLUSIVE, "the CUDA records stop before aten::mm runs");
}

#[test]
fn a_call_that_still_waited_at_the_end_is_a_gap_where_it_may_have_begun() {
    let waiting = with(
        with(operator("aten::item", 205), "tid", 10),
        "args",
        json!({"finished": false}),
    );
    let desk = two_windows(&[waiting, call("cudaEventRecord", 300)]);
    desk.assert_statuses("window.first", &[("syncs = 0", PASS)]);
    desk.check("[window.second]\nsyncs = 0")
        .assert_says(INCONCLUSIVE, "the trace ends inside aten::item");

    let open = with(range("epoch", 90, 500), "args", json!({"finished": false}));
    let desk = two_windows(std::slice::from_ref(&open));
    desk.assert_statuses("window.second", &[("syncs = 0", PASS)]);
    desk.assert_statuses("total", &[("syncs = 1", INCONCLUSIVE)]);
    two_windows(&[open, call("cudaDeviceSynchronize", 300)])
        .assert_statuses("total", &[("syncs = 1", PASS)]);

    let endless = with(call("cudaStreamSynchronize", 215), "dur", json!(null));
    two_windows(&[endless]).assert_statuses("window.second", &[("syncs = 0", FAIL)]);
}

#[test]
fn work_from_before_the_recording_is_in_the_total_and_in_no_window() {
    let early = [kernel(7, 105), copy(DOWNLOAD, 8, 109)];
    let desk = two_windows(&early);
    let clean = "syncs = 0\ndtoh_calls = 0\nlaunches = 1\nlaunch_calls = 1";
    desk.assert_statuses("window.\"*\"", &[(clean, PASS)]);
    desk.assert_statuses(
        "total",
        &[
            ("launches = 2", FAIL),
            ("launch_calls = 2\nsyncs = 0", PASS),
        ],
    );
    desk.run("check trace")
        .assert_says(PASS, "before the recording began");

    // This operator always launches, so calls were not yet recorded when `first` opened.
    let late = two_windows(&[&early[..], &[operator("aten::mm", 101)]].concat());
    late.assert_statuses("window.first", &[("launches = 1", INCONCLUSIVE)]);
    late.assert_statuses("window.second", &[(clean, PASS)]);
}

#[test]
fn work_on_the_cpu_after_the_last_call_leaves_the_steps_their_verdicts() {
    two_windows(&[operator("aten::sum", 260)])
        .assert_statuses("window.second", &[("dtoh_calls = 0", PASS)]);
    let after_results = [
        call("cudaStreamSynchronize", 225),
        operator("aten::mm", 230),
        call("cudaDeviceSynchronize", 300),
    ];
    two_windows(&after_results).assert_statuses("total", &[("dtoh_calls = 0", PASS)]);
}

#[test]
fn a_low_id_alone_does_not_put_work_before_the_recording() {
    let pageable = "Memcpy DtoH (Device -> Pageable)";
    let on_stream = |event| with(event, "tid", 20);
    for (more, status) in [
        (vec![copy(pageable, 8, 105)], INCONCLUSIVE),
        (vec![copy(pageable, 8, 50)], PASS),
        // It ran after later work of its stream or, where that has none, of any stream.
        (vec![copy(DOWNLOAD, 8, 205)], INCONCLUSIVE),
        (vec![on_stream(copy(DOWNLOAD, 8, 205))], INCONCLUSIVE),
        (
            vec![
                on_stream(copy(DOWNLOAD, 8, 205)),
                launch(215),
                on_stream(kernel(215, 225)),
            ],
            PASS,
        ),
    ] {
        two_windows(&more).assert_statuses("window.first", &[("dtoh_calls = 0", status)]);
    }
    let no_launch_calls = [
        kernel(1, 10),
        copy(DOWNLOAD, 2, 20),
        kernel(3, 30),
        call("cudaDeviceSynchronize", 40),
    ];
    Desk::with(trace(&no_launch_calls)).assert_statuses(
        "total",
        &[
            ("round_trips = 0", INCONCLUSIVE),
            ("launch_calls = 0", INCONCLUSIVE),
        ],
    );
}
