//! Where a call and its device record disagree, the kinder one is never taken.

use serde_json::{Value, json};

use crate::trace::*;
use crate::{Desk, FAIL, INCONCLUSIVE, PASS, counts};

const LOCAL: &str = "Memcpy DtoD (Device -> Device)";
const UPLOAD: &str = "Memcpy HtoD (Pinned -> Device)";

/// A call at 10 with these arguments.
fn asking(name: &str, mut arguments: Value) -> Value {
    arguments["correlation"] = 10.into();
    with(call(name, 10), "args", arguments)
}

#[test]
fn a_copy_has_the_costlier_direction_and_size() {
    for (api, arguments, record, expected) in [
        (
            "hipMemcpyWithStream",
            json!({"kind": "2"}),
            LOCAL,
            "dtoh_bytes=64 dtoh_calls=1 syncs=1",
        ),
        (
            "hipMemcpyAsync",
            json!({"kind": 1, "size": "100"}),
            LOCAL,
            "htod_bytes=100 htod_calls=1",
        ),
        (
            "hipMemcpyAsync",
            json!({"kind": "3", "bytes": "8"}),
            LOCAL,
            "dtod_bytes=64 dtod_calls=1",
        ),
        (
            "hipMemcpyAsync",
            json!({"kind": "3"}),
            DOWNLOAD,
            "dtoh_bytes=64 dtoh_calls=1",
        ),
        (
            "hipMemcpyAsync",
            json!({"kind": "0"}),
            LOCAL,
            "dtod_bytes=64 dtod_calls=1 syncs=1",
        ),
        (
            "cuMemcpyDtoH_v2",
            json!({}),
            LOCAL,
            "dtoh_bytes=64 dtoh_calls=1 syncs=1",
        ),
        (
            "cuMemcpyDtoH_v2",
            json!({}),
            "Memcpy HtoH (Pinned -> Pinned)",
            "dtoh_bytes=64 dtoh_calls=1 syncs=1",
        ),
        (
            "hipMemcpyDtoH",
            json!({}),
            UPLOAD,
            "dtoh_bytes=64 dtoh_calls=1 htod_bytes=64 htod_calls=1 syncs=1",
        ),
    ] {
        let events = [asking(api, arguments), copy(record, 10, 20)];
        assert_eq!(
            counts(&Desk::with(trace(&events)).report()),
            expected,
            "{api} {record}"
        );
    }
}

#[test]
fn a_size_that_the_records_lack_is_taken_from_the_call_once() {
    let sizeless = with(copy(UPLOAD, 10, 20), "args", json!({"correlation": 10}));
    let events = [
        asking("hipMemcpy", json!({"size": "2560"})),
        sizeless.clone(),
        sizeless,
    ];
    Desk::with(trace(&events)).assert_statuses(
        "total",
        &[("htod_bytes = 2559", FAIL), ("htod_bytes = 2560", PASS)],
    );
}

#[test]
fn rocm_cannot_vouch_alone_for_a_copy_on_the_device() {
    for (api, arguments, status) in [
        ("hipMemcpyAsync", json!({"kind": "4"}), INCONCLUSIVE),
        ("hipGraphLaunch", json!({}), INCONCLUSIVE),
        ("hipMemcpyAsync", json!({"kind": "3"}), PASS),
        ("cudaMemcpyAsync", json!({}), PASS),
    ] {
        Desk::with(trace(&[asking(api, arguments), copy(LOCAL, 10, 20)]))
            .assert_statuses("total", &[("dtoh_calls = 0", status)]);
    }
}

#[test]
fn a_copy_with_no_record_counts_unless_it_may_have_been_captured() {
    for (api, status) in [
        ("hipMemcpyWithStream", FAIL),
        ("hipMemcpyAsync", INCONCLUSIVE),
    ] {
        let events = [
            asking(api, json!({"kind": "2", "bytes": "4"})),
            launch(30),
            kernel(30, 40),
        ];
        Desk::with(trace(&events)).assert_statuses(
            "total",
            &[("dtoh_bytes = 3", status), ("htod_calls = 0", PASS)],
        );
    }
}

#[test]
fn a_fill_of_host_memory_is_traffic_and_may_wait() {
    for (api, memory, on_syncs, on_downloads) in [
        ("cudaMemset", "Pinned", INCONCLUSIVE, INCONCLUSIVE),
        ("cudaMemset", "Managed", INCONCLUSIVE, INCONCLUSIVE),
        ("cudaMemset", "Unknown", INCONCLUSIVE, PASS),
        ("cudaMemsetAsync", "Pinned", PASS, INCONCLUSIVE),
        ("cudaMemset", "Device", PASS, PASS),
    ] {
        // The fill runs in `later`, and its gap stays with its call.
        let fill = with(
            copy(&format!("Memset ({memory})"), 10, 32),
            "cat",
            "gpu_memset",
        );
        let events = [
            range("step", 5, 10),
            call(api, 10),
            fill,
            range("later", 25, 10),
            launch(30),
            kernel(30, 40),
        ];
        let desk = Desk::with(trace(&events));
        desk.assert_statuses(
            "window.step",
            &[("syncs = 0", on_syncs), ("dtoh_bytes = 0", on_downloads)],
        );
        desk.assert_statuses("window.later", &[("syncs = 0", PASS)]);
    }
}

#[test]
fn a_kernel_that_lasts_no_time_was_not_timed_unless_times_are_rounded() {
    for (category, status) in [("kernel", INCONCLUSIVE), ("Kernel", PASS)] {
        let instant = with(with(kernel(10, 20), "dur", 0), "cat", category);
        Desk::with(trace(&[launch(10), instant])).assert_statuses(
            "total",
            &[("kernel_nanos = \"1 s\"", status), ("launches = 1", PASS)],
        );
    }
}

#[test]
fn a_batch_that_does_not_say_how_many_copies_it_has_is_inconclusive() {
    Desk::with(trace(&[
        call("cudaMemcpyBatchAsync", 10),
        copy(DOWNLOAD, 10, 20),
    ]))
    .assert_statuses(
        "total",
        &[("dtoh_calls = 1", INCONCLUSIVE), ("dtoh_bytes = 64", PASS)],
    );
}

#[test]
fn allocations_count_with_the_sizes_that_their_calls_give() {
    let sized = asking("hipMalloc", json!({"bytes": "4096"}));
    Desk::with(trace(std::slice::from_ref(&sized))).assert_statuses(
        "total",
        &[
            ("alloc_bytes = 4095", FAIL),
            ("retained_bytes = 4095", FAIL),
            ("peak_bytes = 4096\nhost_allocs = 0", PASS),
        ],
    );
    Desk::with(trace(&[sized, call("hipFree", 20)])).assert_statuses(
        "total",
        &[
            ("retained_bytes = 0", INCONCLUSIVE),
            ("alloc_bytes = 4096", PASS),
        ],
    );
    for (api, on_bytes, on_pinned) in [
        ("cudaMalloc", INCONCLUSIVE, PASS),
        ("cudaHostRegister", PASS, FAIL),
        ("cudaEventRecord", PASS, PASS),
    ] {
        Desk::with(trace(&[call(api, 5), launch(10), kernel(10, 20)])).assert_statuses(
            "total",
            &[
                ("alloc_bytes = 0", on_bytes),
                ("peak_bytes = 0", on_bytes),
                ("host_allocs = 0", on_pinned),
                ("launch_calls = 0", FAIL),
                ("launch_calls = 1", PASS),
            ],
        );
    }
}

#[test]
fn a_call_or_a_record_that_contradicts_itself_does_not_pass() {
    let between_pinned = "Memcpy DtoD (Pinned -> Pinned)";
    for (api, kind, record, limit, status) in [
        ("hipMemcpyDtoD", 2, LOCAL, "dtoh_calls = 0", FAIL),
        ("hipMemcpyHtoD", 2, UPLOAD, "dtoh_calls = 0", INCONCLUSIVE),
        ("hipMemcpyHtoD", 1, UPLOAD, "dtoh_calls = 0", PASS),
        (
            "cudaMemcpyAsync",
            4,
            between_pinned,
            "syncs = 0",
            INCONCLUSIVE,
        ),
        (
            "cudaMemcpyAsync",
            4,
            "Memcpy HtoH (Device -> Pinned)",
            "dtoh_calls = 0",
            INCONCLUSIVE,
        ),
        (
            "cudaMemcpyAsync",
            4,
            "Memcpy DtoD (Unknown -> Pinned)",
            "dtoh_calls = 0",
            FAIL,
        ),
    ] {
        let events = [asking(api, json!({"kind": kind})), copy(record, 10, 20)];
        Desk::with(trace(&events)).assert_statuses("total", &[(limit, status)]);
    }
}

#[test]
fn a_blocking_fill_that_ran_as_a_kernel_may_have_waited() {
    for (api, status) in [("hipMemset", INCONCLUSIVE), ("hipMemsetAsync", PASS)] {
        let fill = with(kernel(10, 20), "name", "__amd_rocclr_fillBufferAligned");
        Desk::with(trace(&[call(api, 10), fill]))
            .assert_statuses("total", &[("syncs = 0", status)]);
    }
}
