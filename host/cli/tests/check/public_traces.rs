//! Public traces from real GPUs, in the folders `traces` and `recent-traces` of `$GPU_LEDGER_TEST_DATA`.

use std::path::PathBuf;
use std::{env, fs};

use serde_json::{Map, Value};

use crate::{Desk, FAIL, INCONCLUSIVE, PASS};

fn read(name: &str) -> Vec<u8> {
    read_from("traces", name)
}

fn read_from(folder: &str, name: &str) -> Vec<u8> {
    let data = PathBuf::from(
        env::var_os("GPU_LEDGER_TEST_DATA").expect("GPU_LEDGER_TEST_DATA is not set"),
    );
    fs::read(data.join(folder).join(name)).expect(name)
}

fn expected() -> Map<String, Value> {
    let mut traces: Map<_, _> = serde_json::from_slice(&read("expected.json")).unwrap();
    assert!(traces.len() >= 12);
    // The list has only the sizes in device records. These two uploads have theirs in their calls.
    traces["hta_amd_mi250.json.gz"]["totals"]["htod_bytes"] = 5120.into();
    traces["hta_amd_mi250.json.gz"]["copies_without_size"] = 0.into();
    traces
}

#[test]
#[ignore = "needs GPU_LEDGER_TEST_DATA"]
fn every_trace_gives_its_known_figures() {
    for (name, expected) in expected() {
        let report = Desk::with(read(&name)).report();
        let windows = report["windows"].as_array().unwrap();
        let mut parts = vec![(&report, &expected["totals"])];
        for (window, totals) in expected["windows"].as_object().into_iter().flatten() {
            parts.push((
                windows
                    .iter()
                    .find(|found| found["name"] == **window)
                    .unwrap(),
                totals,
            ));
        }
        for (part, totals) in parts {
            for (counter, count) in totals.as_object().unwrap() {
                assert_eq!(
                    &part["totals"][counter], count,
                    "{name} {} {counter}",
                    part["name"]
                );
            }
        }
        let has_unknown_size = report["gaps"]
            .as_array()
            .unwrap()
            .iter()
            .any(|gap| gap["gap"] == "unknown_size");
        assert_eq!(
            has_unknown_size,
            expected["copies_without_size"] != 0,
            "{name}"
        );
    }
}

#[test]
#[ignore = "needs GPU_LEDGER_TEST_DATA"]
fn gaps_in_real_traces_are_inconclusive() {
    for (name, section, limit, status) in [
        (
            "hta_cpu_only.json.gz",
            "total",
            "dtoh_calls = 0",
            INCONCLUSIVE,
        ),
        (
            "hta_cupti_range_profiler.json.gz",
            "total",
            "dtoh_calls = 0",
            INCONCLUSIVE,
        ),
        (
            "hta_cupti_range_profiler.json.gz",
            "total",
            "launches = { min = 1 }",
            INCONCLUSIVE,
        ),
        (
            "nsys_h100_2gpu.sqlite",
            "total",
            "launches = 3442",
            INCONCLUSIVE,
        ),
        ("nsys_h100_2gpu.sqlite", "total", "dtoh_calls = 3", FAIL),
        (
            "hta_amd_mi250.json.gz",
            "total",
            "htod_bytes = { min = 5120, max = 5120 }",
            PASS,
        ),
        (
            "kineto_2021_bare_array.json.gz",
            "window.\"ProfilerStep#5\"",
            "launches = 9999",
            PASS,
        ),
        (
            "kineto_2021_bare_array.json.gz",
            "window.\"ProfilerStep#*\"",
            "skip = 1\nlaunches = 9999",
            PASS,
        ),
        (
            "hta_ns_resolution.json.gz",
            "window.\"ProfilerStep#*\"",
            "launches = { min = 870, max = 870 }",
            PASS,
        ),
        (
            "hta_event_sync.json.gz",
            "total",
            "syncs = { min = 4, max = 4 }",
            PASS,
        ),
        (
            "nsys_small.sqlite",
            "total",
            "syncs = { min = 1, max = 1 }",
            PASS,
        ),
    ] {
        Desk::with(read(name)).assert_statuses(section, &[(limit, status)]);
    }
}

#[test]
#[ignore = "needs GPU_LEDGER_TEST_DATA"]
fn every_trace_with_device_work_passes_the_budget_written_for_it() {
    for name in expected()
        .keys()
        .filter(|name| *name != "hta_cpu_only.json.gz")
    {
        let desk = Desk::with(read(name));
        let budget = desk.run("budget trace");
        assert_eq!(budget.status, PASS, "{name}: {}", budget.stderr);
        assert_eq!(desk.check(&budget.stdout).status, PASS, "{name}");
    }
}

/// A limit that only these exact counts meet.
fn exactly(counts: &[(&str, u64)]) -> String {
    let limits = counts
        .iter()
        .map(|(counter, count)| format!("{counter} = {{ min = {count}, max = {count} }}\n"));
    limits.collect()
}

#[test]
#[ignore = "needs GPU_LEDGER_TEST_DATA"]
fn uploads_that_rocm_files_as_local_copies_are_uploads() {
    let desk = Desk::with(read_from("recent-traces", "rocm_vllm_decode.json.gz"));
    let limits = exactly(&[
        ("launches", 425),
        ("launch_calls", 5),
        ("htod_calls", 8),
        ("htod_bytes", 27_428),
        ("dtod_calls", 1),
        ("dtod_bytes", 128),
        ("dtoh_calls", 0),
    ]);
    desk.assert_statuses("total", &[(&limits, PASS)]);
    let budget = desk.run("budget trace").stdout;
    assert!(
        budget.contains("[window.\"execute_*_context_*(") && budget.contains("\nsyncs = 1\n"),
        "{budget}"
    );
    assert_eq!(desk.check(&budget).status, PASS);
}

#[test]
#[ignore = "needs GPU_LEDGER_TEST_DATA"]
fn steps_behind_a_backlog_of_graph_kernels_get_definite_verdicts() {
    let desk = Desk::with(read_from("recent-traces", "graph_training.json.gz"));
    let totals = exactly(&[
        ("launches", 321),
        ("dtod_calls", 16),
        ("dtod_bytes", 89_128_960),
    ]);
    desk.assert_statuses("total", &[(&totals, PASS)]);
    // 69 kernels were issued before the recording began, which leaves 36 for each of 7 steps.
    let step = exactly(&[("launches", 36), ("launch_calls", 3), ("syncs", 0)]);
    desk.check(&format!("[window.\"ProfilerStep#*\"]\n{step}"))
        .assert_says(PASS, "7 of 7 checks");
    desk.assert_statuses("window.\"ProfilerStep#*\"", &[("launches = 35", FAIL)]);
}
