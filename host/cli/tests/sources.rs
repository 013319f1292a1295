//! The same calls give the same report through a `Window`, under `gpu-ledger run`, and in a trace.

mod running;

use std::fs;
use std::process::Command;

use gpu_ledger::cust::memory::{AsyncCopyDestination, LockedBuffer};
use gpu_ledger::cust::prelude::*;
use gpu_ledger::cust::{self, sys};
use gpu_ledger::{Budget, Counter, Verdict, Window};
use running::Run;
use serde_json::{Value, json};

const BUDGET: &str = "[window.step]\ndtoh_calls = 0\nhtod_calls = 0\nsyncs = 0\nallocs = 0";
const UPLOAD: &str = "Memcpy HtoD (Pageable -> Device)";

/// The calls of [`step`] as a profiler records them, each with its record on the device.
const PROFILED: [(&str, Option<(&str, &str)>); 10] = [
    ("cuMemAlloc_v2", None),
    ("cuMemcpyHtoD_v2", Some(("gpu_memcpy", UPLOAD))),
    ("cuLaunchKernel", Some(("kernel", "add_one"))),
    ("cuMemcpyHtoDAsync_v2", Some(("gpu_memcpy", UPLOAD))),
    (
        "cuMemcpyDtoDAsync_v2",
        Some(("gpu_memcpy", "Memcpy DtoD (Device -> Device)")),
    ),
    (
        "cuMemcpyDtoHAsync_v2",
        Some(("gpu_memcpy", "Memcpy DtoH (Device -> Pinned)")),
    ),
    ("cuLaunchKernel", Some(("kernel", "add_one"))),
    ("cuStreamSynchronize", None),
    ("cuMemsetD32_v2", Some(("gpu_memset", "Memset (Device)"))),
    ("cuMemFree_v2", None),
];

/// Under `run`, it also saves the report of its `Window`.
#[test]
fn step() -> Result<(), Box<dyn std::error::Error>> {
    gpu_ledger::allow_simulator();
    let _context = cust::quick_init()?;
    let module = Module::from_ptx(include_str!("clients/add_one.ptx"), &[])?;
    let stream = Stream::new(StreamFlags::DEFAULT, None)?;
    let (pageable, mut pinned) = ([0_u32; 16], LockedBuffer::new(&0_u32, 16)?);
    let mut kept = DeviceBuffer::from_slice(&pageable)?;
    let limited = [
        Counter::DtohCalls,
        Counter::HtodCalls,
        Counter::Syncs,
        Counter::Allocs,
    ];
    let budget = limited
        .into_iter()
        .fold(Budget::new(), |budget, counter| budget.max(counter, 0));

    let (range, window) = (nvtx::range!("step"), Window::open("step", budget));
    let mut values = DeviceBuffer::from_slice(&pageable)?;
    // SAFETY: the kernel takes one value for each thread, and all memory outlives the stream's work.
    unsafe {
        launch!(module.add_one<<<1, 16, 0, stream>>>(values.as_device_ptr()))?;
        values.async_copy_from(&pageable, &stream)?;
        kept.async_copy_from(&*values, &stream)?;
        kept.async_copy_to(&mut pinned, &stream)?;
        launch!(module.add_one<<<1, 16, 0, stream>>>(values.as_device_ptr()))?;
        stream.synchronize()?;
        sys::cuMemsetD32_v2(values.as_device_ptr().as_raw(), 0, 16);
    }
    drop(values);
    let outcome = window.close();
    drop(range);

    assert_eq!(outcome.verdict(), Verdict::Fail);
    if let Some(path) = std::env::var_os("WINDOW_REPORT") {
        outcome.report().write_json(fs::File::create(path)?)?;
    }
    Ok(())
}

fn trace() -> Value {
    let event = |category: &str, name: &str, at: usize, args: Value| json!({"ph": "X", "cat": category, "name": name, "pid": 1, "tid": 1, "ts": at, "dur": 1, "args": args});
    let mut events = vec![event("user_annotation", "step", 0, json!({}))];
    events[0]["dur"] = 1000.into();
    for (id, (call, record)) in (1..).zip(PROFILED) {
        events.push(event(
            "cuda_driver",
            call,
            10 * id,
            json!({"correlation": id}),
        ));
        let args = json!({"correlation": id, "bytes": 64});
        events.extend(record.map(|(category, name)| event(category, name, 10 * id + 5, args)));
    }
    json!({"schemaVersion": 1, "traceEvents": events})
}

/// What every source knows of the step, with these keys of each offending call.
fn facts(report: &Value, site_keys: &[&str]) -> Value {
    let window = &report["windows"][0];
    let mut totals = window["totals"].clone();
    totals["kernel_nanos"].take();
    let pick = |list: &Value, keys: &[&str]| {
        let items = list.as_array().unwrap().iter();
        let mut picked = Vec::from_iter(
            items.map(|item| Value::from_iter(keys.iter().map(|&key| item[key].clone()))),
        );
        picked.sort_by_key(Value::to_string);
        picked
    };
    let violations = window["violations"].as_array().unwrap().iter();
    let violations =
        violations.map(|broken| json!([broken["counter"], pick(&broken["offenders"], site_keys)]));
    json!({
        "verdict": window["verdict"],
        "totals": totals,
        "signals": window["signals"],
        "kernels": pick(&window["kernels"], &["name", "count"]),
        "violations": Vec::from_iter(violations),
    })
}

#[test]
fn a_window_a_run_and_a_trace_agree() {
    let folder = tempfile::tempdir().unwrap();
    let read = |name| {
        serde_json::from_slice::<Value>(&fs::read(folder.path().join(name)).unwrap()).unwrap()
    };
    let run = Run::of(std::env::current_exe().unwrap()).args(["--exact", "step"]);
    let run = run
        .env("WINDOW_REPORT", folder.path().join("window.json"))
        .budget(BUDGET)
        .finish();
    run.expect(1, "fail", "");

    fs::write(folder.path().join("trace.json"), trace().to_string()).unwrap();
    fs::write(folder.path().join("budget.toml"), BUDGET).unwrap();
    let mut check = Command::new(env!("CARGO_BIN_EXE_gpu-ledger"));
    check.args([
        "check",
        "trace.json",
        "--budget=budget.toml",
        "--output=checked.json",
    ]);
    assert_eq!(
        check.current_dir(&folder).output().unwrap().status.code(),
        Some(1)
    );

    let (window, checked) = (read("window.json"), read("checked.json"));
    let calls = ["call", "count", "bytes", "wait"];
    // A PyTorch trace has no sizes of allocations.
    let without_sizes = |mut facts: Value| {
        for counter in ["alloc_bytes", "peak_bytes"] {
            facts["totals"][counter].take();
        }
        facts["violations"][3][1][0][2].take();
        facts
    };
    assert_eq!(
        without_sizes(facts(&window, &calls)),
        without_sizes(facts(&checked, &calls))
    );
    let lines = [&calls[..], &["file", "line", "column", "function"]].concat();
    assert_eq!(facts(&window, &lines), facts(&run.report, &lines));

    let found = facts(&window, &["file"]);
    assert_eq!(
        found["violations"]
            .to_string()
            .matches("sources.rs")
            .count(),
        8,
        "{found}"
    );
    assert_eq!(
        [&found["totals"]["syncs"], &found["totals"]["round_trips"]],
        [4, 1]
    );
}
