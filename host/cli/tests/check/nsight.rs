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
fn a_loss_that_the_diagnostics_tell_of_is_inconclusive() {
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
