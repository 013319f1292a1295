//! Nsight Systems exports.

use std::fs;

use rusqlite::Connection;

use crate::trace::gzipped;
use crate::{BAD_INPUT, Desk, FAIL, INCONCLUSIVE, Outcome, PASS, counts};

/// Processes 7 and 8 use the same correlation ids. In its `step`, only process 8 downloads.
const EXPORT: &str = "
    CREATE TABLE StringIds (id INTEGER PRIMARY KEY, value TEXT);
    INSERT INTO StringIds VALUES (1, 'cudaLaunchKernel_v7000'), (2, 'cudaMemcpyAsync_v3020'), (3, 'gemm'),
        (4, 'step'), (5, 'cudaGraphLaunch_v10000');
    CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (start, end, globalTid, correlationId, nameId, returnValue);
    INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES (110, 111, {7} + 1, 1, 1, 0), (120, 121, {8} + 2, 1, 2, 0);
    CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (start, end, globalPid, correlationId, demangledName);
    INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES (300, 350, {7}, 1, 3);
    CREATE TABLE CUPTI_ACTIVITY_KIND_MEMCPY (start, end, globalPid, correlationId, bytes, copyKind, srcKind, dstKind);
    INSERT INTO CUPTI_ACTIVITY_KIND_MEMCPY VALUES (400, 410, {8}, 1, 5000000000, 2, 2, 0);
    CREATE TABLE NVTX_EVENTS (start, end, eventType, text, textId, globalTid);
    INSERT INTO NVTX_EVENTS VALUES (100, 200, 59, 'step', NULL, {7} + 1), (101, 200, 60, NULL, 4, {8} + 1),
        (105, NULL, 34, 'a mark', NULL, {7} + 1);
";

fn export(more: &str) -> Desk {
    let desk = Desk::new();
    let global = |pid: u64| (1 << 48 | pid << 24).to_string();
    let sql = format!("BEGIN; {EXPORT} {more}; COMMIT")
        .replace("{7}", &global(7))
        .replace("{8}", &global(8));
    let connection = Connection::open(desk.path("trace")).unwrap();
    connection
        .execute_batch(&format!("PRAGMA synchronous = OFF; {sql}"))
        .unwrap();
    desk
}

#[test]
fn work_is_matched_within_its_process() {
    let desk = export("");
    let bytes = fs::read(desk.path("trace")).unwrap();
    let piped = Outcome::of(
        desk.command("check - --format json")
            .write_stdin(gzipped(&bytes)),
    );
    for report in [desk.report(), piped.json()] {
        let [first, second] = &report["windows"].as_array().unwrap()[..] else {
            panic!("{report}")
        };
        assert_eq!(report["evidence"], "nsight");
        assert_eq!(counts(first), "kernel_nanos=50 launch_calls=1 launches=1");
        assert_eq!(counts(second), "dtoh_bytes=5000000000 dtoh_calls=1 syncs=1");
        assert_eq!(
            (second["name"].as_str(), second["process"].as_u64()),
            (Some("step"), Some(8))
        );
    }
    desk.check("[window.step]\nsyncs = 0")
        .assert_says(FAIL, "step (pid 8): fail");
    assert_eq!(fs::read(desk.path("trace")).unwrap(), bytes);
}

#[test]
fn a_failed_call_moved_nothing() {
    let desk = export("INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES (130, 131, {7}, 2, 1, 9)");
    desk.check("[total]\nlaunches = 1")
        .assert_says(PASS, "1 driver call failed");
}

#[test]
fn a_migration_is_a_transfer() {
    let desk = export(
        "INSERT INTO CUPTI_ACTIVITY_KIND_MEMCPY VALUES (310, 320, {7}, NULL, 4096, 11, 4, 2)",
    );
    desk.assert_statuses(
        "total",
        &[("htod_bytes = 4095", FAIL), ("htod_bytes = 4096", PASS)],
    );
    desk.assert_statuses("window.step", &[("htod_bytes = 0", INCONCLUSIVE)]);
}

#[test]
fn what_an_export_lacks_is_inconclusive() {
    for (change, reason) in [
        (
            "INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES (900, 901, {7}, 2, 1, 700)",
            "returned error 700",
        ),
        (
            "UPDATE CUPTI_ACTIVITY_KIND_MEMCPY SET copyKind = 3",
            "opaque_call",
        ),
        ("DELETE FROM StringIds WHERE id = 2", "not in StringIds"),
        (
            "DROP TABLE CUPTI_ACTIVITY_KIND_MEMCPY",
            "calls with no device record",
        ),
        (
            "UPDATE NVTX_EVENTS SET end = NULL",
            "the trace ends before the range does",
        ),
        (
            "INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES (130, 131, {7}, 2, 5, 0);
             CREATE TABLE CUPTI_ACTIVITY_KIND_GRAPH_TRACE (start, end, globalPid, correlationId);
             INSERT INTO CUPTI_ACTIVITY_KIND_GRAPH_TRACE VALUES (500, 600, {7}, 2)",
            "--cuda-graph-trace=node",
        ),
        (
            "UPDATE CUPTI_ACTIVITY_KIND_MEMCPY SET srcKind = 4",
            "managed memory is in use",
        ),
    ] {
        export(change)
            .check("[window.step]\nhtod_calls = 0")
            .assert_says(INCONCLUSIVE, reason);
    }
}

#[test]
fn a_loss_that_the_diagnostics_report_is_inconclusive() {
    for (text, on_total, on_window) in [
        (
            "Not all CUDA events might have been collected.",
            INCONCLUSIVE,
            INCONCLUSIVE,
        ),
        (
            "Reached the size limit on recording trace events for this process.",
            INCONCLUSIVE,
            INCONCLUSIVE,
        ),
        (
            "Not all NVTX events might have been collected.",
            PASS,
            INCONCLUSIVE,
        ),
        (
            "Number of CUPTI events produced: 9, CUPTI buffers: 2.",
            PASS,
            PASS,
        ),
    ] {
        let desk = export(&format!(
            "CREATE TABLE DIAGNOSTIC_EVENT AS SELECT '{text}' AS text"
        ));
        desk.assert_statuses("total", &[("htod_calls = 0", on_total)]);
        desk.assert_statuses("window.step", &[("htod_calls = 0", on_window)]);
    }
}

#[test]
fn a_wait_whose_call_was_not_recorded_is_inconclusive() {
    for (correlation, status) in [(1, PASS), (9, INCONCLUSIVE)] {
        export(&format!(
            "CREATE TABLE CUPTI_ACTIVITY_KIND_SYNCHRONIZATION (start, end, globalPid, correlationId);
             INSERT INTO CUPTI_ACTIVITY_KIND_SYNCHRONIZATION VALUES (130, 140, {{8}}, {correlation})"
        ))
        .assert_statuses("total", &[("syncs = 1", status)]);
    }
}

#[test]
fn a_broken_export_is_refused_with_its_place() {
    for (change, cause) in [
        ("DROP TABLE StringIds", "not from `nsys export"),
        (
            "UPDATE CUPTI_ACTIVITY_KIND_RUNTIME SET start = 'soon' WHERE nameId = 2",
            "table CUPTI_ACTIVITY_KIND_RUNTIME, row 2: ",
        ),
        (
            "ALTER TABLE CUPTI_ACTIVITY_KIND_MEMCPY DROP copyKind",
            "has no column `copyKind`",
        ),
        (
            "CREATE VIEW CUPTI_ACTIVITY_KIND_MEMSET AS SELECT 1 AS start",
            "not a plain table",
        ),
    ] {
        export(change)
            .run("check trace")
            .assert_says(BAD_INPUT, cause);
    }
    let mut bytes = fs::read(export("").path("trace")).unwrap();
    Desk::with(&bytes[..bytes.len() - 1])
        .run("check trace")
        .assert_says(BAD_INPUT, "cut short");
    // The count of rows on the last page, which holds the ranges.
    let count = bytes.len() - 4096 + 4;
    bytes[count] -= 2;
    Desk::with(bytes)
        .run("check trace")
        .assert_says(BAD_INPUT, "table NVTX_EVENTS is corrupt");
}

#[test]
fn a_native_report_gets_the_command_that_exports_it() {
    let desk = Desk::new();
    desk.put("runs/it's.nsys-rep", "NVIDIA Tegra Profiler Report 2026@1");
    let advice = "nsys export --type sqlite --output \"runs/it's.sqlite\" \"runs/it's.nsys-rep\"";
    desk.run("check runs").assert_says(BAD_INPUT, advice);
    fs::copy(export("").path("trace"), desk.path("runs/it's.sqlite")).unwrap();
    desk.run("check runs").assert_says(PASS, "nsight");
}

#[test]
fn a_record_of_a_batch_counts_each_of_its_copies() {
    let desk = export("ALTER TABLE CUPTI_ACTIVITY_KIND_MEMCPY ADD copyCount DEFAULT 1000000000000");
    assert_eq!(
        counts(&desk.report()["windows"][1]),
        "dtoh_bytes=5000000000 dtoh_calls=1000000000000 syncs=1"
    );
}

#[test]
fn queries_until_the_work_is_done_are_one_wait() {
    for (results, syncs) in [
        (&[600, 600, 0][..], 1),
        (&[600, 600, 0, 600, 600, 0], 2),
        // These may be about two events.
        (&[600, 0], 0),
        (&[0, 0, 0], 0),
        (&[0, 600], 0),
    ] {
        let rows = results.iter().zip(130..).map(|(result, at)| {
            format!("; INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES ({at}, {at}, {{7}} + 1, {at}, 6, {result})")
        });
        let desk = export(&format!(
            "INSERT INTO StringIds VALUES (6, 'cudaEventQuery_v3020'){}",
            String::from_iter(rows)
        ));
        assert_eq!(
            desk.report()["windows"][0]["totals"]["syncs"],
            syncs,
            "{results:?}"
        );
    }
}

#[test]
fn a_poll_counts_whatever_else_its_loop_asks() {
    let (stream, event, elapsed) = (6, 7, 8);
    for (body, rounds, syncs) in [
        (&[(stream, 600), (event, 0)][..], 150, 1),
        (&[(event, 600), (event, 0)], 150, 1),
        (&[(event, 600), (event, 0)], 99, 0),
        (
            &[(stream, 600), (event, 0), (stream, 600), (stream, 0)],
            1,
            1,
        ),
        (&[(elapsed, 600)], 150, 1),
        (&[(elapsed, 0)], 150, 0),
    ] {
        let rows = body.repeat(rounds).into_iter().zip(10..).map(|((name, result), id)| {
            format!("; INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES (130, 130, {{7}} + 1, {id}, {name}, {result})")
        });
        let desk = export(&format!(
            "INSERT INTO StringIds VALUES (6, 'cudaStreamQuery'), (7, 'cudaEventQuery'), (8, 'cudaEventElapsedTime'){}",
            String::from_iter(rows)
        ));
        assert_eq!(
            desk.report()["windows"][0]["totals"]["syncs"],
            syncs,
            "{body:?}"
        );
    }
}

#[test]
fn an_allocation_within_the_recording_is_not_from_before_it() {
    export(
        "UPDATE CUPTI_ACTIVITY_KIND_RUNTIME SET correlationId = 9;
         UPDATE CUPTI_ACTIVITY_KIND_KERNEL SET correlationId = 9;
         UPDATE CUPTI_ACTIVITY_KIND_MEMCPY SET correlationId = 9;
         CREATE TABLE CUDA_GPU_MEMORY_USAGE_EVENTS (start, bytes, correlationId, globalPid, address, memKind, memoryOperationType);
         INSERT INTO CUDA_GPU_MEMORY_USAGE_EVENTS VALUES (150, 1000, 3, {7}, 4096, 2, 0)",
    )
    .assert_statuses("window.step", &[("retained_bytes = 0", INCONCLUSIVE)]);
}

#[test]
fn a_call_with_no_end_counts_where_it_began() {
    export(
        "INSERT INTO StringIds VALUES (6, 'cudaDeviceSynchronize_v3020');
         INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES (130, NULL, {7} + 1, 2, 6, NULL)",
    )
    .check("[window.step]\nsyncs = 0")
    .assert_says(FAIL, "step (pid 7): fail");
}

#[test]
fn a_migration_is_no_call_and_concerns_only_the_windows_that_may_have_caused_it() {
    // The kernel that process 7 launches in `step` runs from 300 to 350.
    for (start, status) in [(50, PASS), (150, FAIL), (310, INCONCLUSIVE), (360, PASS)] {
        let desk = export(&format!(
            "INSERT INTO CUPTI_ACTIVITY_KIND_MEMCPY VALUES ({start}, {start} + 5, {{7}}, NULL, 4096, 11, 4, 2)"
        ));
        let calls = "syncs = 1\nallocs = 0\nlaunch_calls = 1";
        desk.assert_statuses("window.step", &[("htod_bytes = 0", status), (calls, PASS)]);
        desk.assert_statuses("total", &[(calls, PASS)]);
    }
}

#[test]
fn memory_events_give_sizes_and_leaks() {
    let desk = export(
        "INSERT INTO StringIds VALUES (6, 'cudaMalloc_v3020'), (7, 'cudaFree_v3020'), (8, 'cudaHostAlloc_v3020');
         INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES (130, 131, {7}, 2, 6, 0), (140, 141, {7}, 3, 7, 0),
            (150, 151, {7}, 4, 6, 0), (160, 161, {7}, 5, 8, 0);
         CREATE TABLE CUDA_GPU_MEMORY_USAGE_EVENTS (start, globalPid, correlationId, address, bytes, memKind, memoryOperationType);
         INSERT INTO CUDA_GPU_MEMORY_USAGE_EVENTS VALUES (131, {7}, 2, 4096, 1000, 2, 0), (141, {7}, 3, 4096, 1000, 2, 1),
            (151, {7}, 4, 4096, 100, 2, 0), (161, {7}, 5, 8192, 7, 1, 0), (20, {7}, NULL, 64, 4, 5, 0)",
    );
    assert_eq!(
        counts(&desk.report()["windows"][0]),
        "alloc_bytes=1100 allocs=2 host_allocs=1 kernel_nanos=50 launch_calls=1 launches=1 peak_bytes=1000 retained_bytes=107 syncs=1"
    );
    desk.assert_statuses(
        "window.step",
        &[
            ("retained_bytes = 106", FAIL),
            ("retained_bytes = 107\npeak_bytes = 1000", PASS),
        ],
    );
}

#[test]
fn no_range_is_passed_over() {
    for (row, reason) in [
        ("300, 400, 59, NULL", "NVTX payload"),
        ("300, 400, 200, 'step'", "no device operation"),
        (
            "105, NULL, 35, 'step'",
            "the trace ends before the range does",
        ),
    ] {
        export(&format!(
            "INSERT INTO NVTX_EVENTS VALUES ({row}, NULL, {{7}} + 1)"
        ))
        .check("[window.step]\nhtod_calls = 0")
        .assert_says(INCONCLUSIVE, reason);
    }
}

#[test]
fn an_export_is_not_whole_without_its_write_ahead_log() {
    let desk = export("");
    let writer = Connection::open(desk.path("trace")).unwrap();
    writer
        .execute_batch(
            "PRAGMA journal_mode = WAL; UPDATE CUPTI_ACTIVITY_KIND_MEMCPY SET bytes = bytes + 1",
        )
        .unwrap();
    let budget = "[total]\ndtoh_bytes = 5_000_000_000";
    assert_eq!(desk.check(budget).status, FAIL);
    let copy = Desk::with(fs::read(desk.path("trace")).unwrap());
    // The first check leaves an empty log behind.
    for _ in 0..2 {
        copy.check(budget).assert_says(INCONCLUSIVE, "-wal file");
    }
}

#[test]
fn a_database_of_rocprof_is_refused_by_name() {
    export("CREATE VIEW rocpd_string AS SELECT 1")
        .run("check trace")
        .assert_says(BAD_INPUT, "rocprof");
}
