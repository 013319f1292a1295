//! `gpu-ledger check` on firmware captures.

use std::fs;

use assert_cmd::Command;
use gpu_ledger_core::wire::Message::End;
use gpu_ledger_core::wire::{Encoder, MAX_FRAME_BYTES, Message};
use gpu_ledger_core::{
    Budget, Counter, CounterSet, Direction, EpistemicGpuKernelTimingTrace, Gap,
    GpuExecutionTelemetry, KernelRecorder, MemoryKind, Op, Tally, Verdict,
};
use serde_json::{Value, json};

const LAUNCH: Op = Op::Launch {
    kernel: 0,
    nanos: Some(1_000_000),
};
const DOWNLOAD: Op = Op::blocking_copy(Direction::DeviceToHost, 4);

const ON_TOTAL: &str = "[total]\ndtoh_calls = 0\nlaunches = { min = 1 }\n";
const ON_STEPS: &str = "[window.step]\ndtoh_calls = 0\n";
const ONLY_A_MINIMUM: &str = "[total]\nlaunches = { min = 1 }\n";
/// Each kind of budget could miss damage in a way of its own.
const BUDGETS: [Option<&str>; 4] = [Some(ON_TOTAL), Some(ON_STEPS), Some(ONLY_A_MINIMUM), None];

const PASS: i32 = 0;
const FAIL: i32 = 1;
const BAD_INPUT: i32 = 2;
const INCONCLUSIVE: i32 = 3;

fn step(ops: &[Op]) -> Message {
    let mut tally = Tally::new();
    ops.iter().for_each(|&op| tally.record(op));
    Message::window("step", tally)
}

fn frames(messages: &[Message]) -> Vec<Vec<u8>> {
    let (mut encoder, mut buffer) = (Encoder::new(), [0; MAX_FRAME_BYTES]);
    let encode = |message| encoder.encode(message, &mut buffer).unwrap().to_vec();
    messages.iter().map(encode).collect()
}

fn good_run() -> Vec<Vec<u8>> {
    let timing = EpistemicGpuKernelTimingTrace::from_cuda_elapsed_ms(1.0).unwrap();
    frames(&[
        step(&[LAUNCH]),
        Message::KernelTiming(timing),
        step(&[LAUNCH; 2]),
        End,
    ])
}

/// The exit status, the JSON report and standard error, with the capture on standard input.
fn check(capture: &[u8], budget: Option<&str>) -> (i32, Value, String) {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_gpu-ledger"));
    command
        .current_dir(&folder)
        .args(["check", "-", "--format", "json"]);
    if let Some(budget) = budget {
        fs::write(folder.path().join("budget.toml"), budget).unwrap();
        command.args(["--budget", "budget.toml"]);
    }
    let output = command.write_stdin(capture).output().unwrap();
    let report = serde_json::from_slice(&output.stdout).unwrap_or_default();
    (
        output.status.code().unwrap(),
        report,
        String::from_utf8(output.stderr).unwrap(),
    )
}

#[test]
fn a_whole_capture_gives_its_windows_traces_and_total() {
    let capture = good_run().concat();
    let (status, report, _) = check(&capture, Some(ON_TOTAL));
    assert_eq!((status, &report["verdict"]), (PASS, &json!("pass")));
    assert_eq!(report["evidence"], "firmware");
    assert_eq!(report["totals"]["launches"], 3);
    assert_eq!(report["totals"]["kernel_nanos"], 3_000_000);
    let windows = &report["windows"];
    assert_eq!(windows[0]["traces"]["kernel_timing"]["cuda_event_pairs"], 1);
    assert_eq!(
        (&windows[1]["name"], &windows[1]["occurrence"]),
        (&json!("step"), &json!(2))
    );
    for budget in BUDGETS {
        assert_eq!(check(&capture, budget).0, PASS, "{budget:?}");
    }
}

#[test]
fn a_file_is_read_as_standard_input_is_and_the_text_names_the_damage() {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, good_run()[2..].concat()).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_gpu-ledger"));
    let run = command
        .arg("check")
        .arg(file.path())
        .assert()
        .code(INCONCLUSIVE);
    let text = String::from_utf8_lossy(&run.get_output().stdout);
    assert!(text.contains("missing frames: 2"), "{text}");
}

#[test]
fn a_download_fails_even_in_a_capture_that_was_cut() {
    let run = frames(&[step(&[LAUNCH]), step(&[LAUNCH, DOWNLOAD]), End]);
    for capture in [run.concat(), run[..2].concat()] {
        assert_eq!(check(&capture, Some(ON_TOTAL)).0, FAIL);
        assert_eq!(check(&capture, Some(ON_STEPS)).0, FAIL);
    }
}

#[test]
fn no_damaged_capture_passes_under_any_budget() {
    let run = good_run();
    let picked = |order: &[usize]| order.iter().flat_map(|&n| run[n].clone()).collect();
    let mut flipped = run.clone();
    flipped[2][9] ^= 4;
    let other = frames(&[step(&[DOWNLOAD]), step(&[]), step(&[LAUNCH]), End]);
    let cases: [(&str, Vec<u8>); 10] = [
        ("cut between frames", picked(&[0, 1, 2])),
        ("cut inside the first frame", run[0][..9].to_vec()),
        ("the first frame lost", picked(&[1, 2, 3])),
        ("a middle frame lost", picked(&[0, 1, 3])),
        ("every window lost", picked(&[1, 3])),
        ("a restart", picked(&[0, 1, 0, 1, 2, 3])),
        ("a frame sent twice", picked(&[0, 1, 2, 2, 3])),
        (
            "two runs spliced",
            [&run[..2], &other[2..]].concat().concat(),
        ),
        ("a flipped bit", flipped.concat()),
        ("noise in front", [b"boot\r\n", &*run.concat()].concat()),
    ];
    for (what, capture) in cases {
        for budget in BUDGETS {
            let (status, report, _) = check(&capture, budget);
            assert_eq!(status, INCONCLUSIVE, "{what}, {budget:?}");
            assert_eq!(report["verdict"], "inconclusive", "{what}, {budget:?}");
        }
    }
}

#[test]
fn noise_can_be_waived_and_a_missing_end_cannot() {
    let lenient = format!("{ON_TOTAL}waive = [\"lost_frames\"]\n");
    let noisy = [b"boot\r\n", &*good_run().concat()].concat();
    assert_eq!(check(&noisy, Some(&lenient)).0, PASS);
    assert_eq!(
        check(&good_run()[..3].concat(), Some(&lenient)).0,
        INCONCLUSIVE
    );
}

#[test]
fn the_senders_gaps_and_verdicts_hold() {
    let opaque = Op::Unmeasured {
        gap: Gap::OpaqueCall,
        counters: CounterSet::OBSERVED,
    };
    let with_a_gap = frames(&[step(&[LAUNCH, opaque]), End]).concat();
    assert_eq!(check(&with_a_gap, Some(ON_TOTAL)).0, INCONCLUSIVE);
    assert_eq!(check(&with_a_gap, Some(ON_STEPS)).0, INCONCLUSIVE);

    for (verdict, status) in [(Verdict::Fail, FAIL), (Verdict::Inconclusive, INCONCLUSIVE)] {
        let capture = frames(&[step(&[LAUNCH]), Message::Verdict(verdict), End]).concat();
        for budget in BUDGETS {
            assert_eq!(check(&capture, budget).0, status, "{verdict}, {budget:?}");
        }
    }
    let boast = frames(&[
        step(&[LAUNCH, DOWNLOAD]),
        Message::Verdict(Verdict::Pass),
        End,
    ]);
    assert_eq!(check(&boast.concat(), Some(ON_TOTAL)).0, FAIL);
}

#[test]
fn traces_with_no_window_are_reported_and_can_fail() {
    let mut trace = GpuExecutionTelemetry::default();
    trace.record_cpu_fallback("no \"pivot\"");
    let capture = frames(&[Message::Execution(trace), End]).concat();
    let (status, report, _) = check(&capture, Some("[total]\ncpu_fallbacks = 0\n"));
    assert_eq!(
        (status, &report["windows"][0]["name"]),
        (FAIL, &json!("(unnamed)"))
    );
    assert_eq!(
        report["windows"][0]["fallback_reasons"],
        json!(["no \"pivot\""])
    );
}

#[test]
fn the_senders_kernels_and_violations_are_shown() {
    let recorder = KernelRecorder::<2>::new();
    for (kernel, nanos) in [(1, 100), (2, 7), (1, 900), (3, 5), (1, 300)] {
        recorder.record(Op::Launch {
            kernel,
            nanos: Some(nanos),
        });
    }
    recorder.record(Op::Allocate {
        memory: MemoryKind::Device,
        bytes: Some(64),
    });
    let (tally, kernels) = recorder.take();
    let broken = Budget::new().max(Counter::RetainedBytes, 0).check(&tally);
    let step = [
        Message::window("step", tally),
        Message::kernel("scan", kernels[0]),
        Message::kernel("", kernels[1]),
        Message::Violation(broken.violations()[0]),
    ];
    let capture = frames(&[&step[..], &step, &[End]].concat()).concat();
    let (status, report, _) = check(&capture, None);
    assert_eq!(status, FAIL);
    let times = |total, min, median, max| json!({"total_nanos": total, "min_nanos": min, "median_nanos": median, "max_nanos": max, "median_is_estimate": false});
    let window = &report["windows"][1];
    assert_eq!(
        window["kernels"],
        json!([
            {"name": "(other kernels)", "count": 1, "times": null},
            {"name": "kernel 2", "count": 1, "times": times(7, 7, 7, 7)},
            {"name": "scan", "count": 3, "times": times(1300, 100, 300, 900)},
        ])
    );
    assert_eq!(
        window["source_violations"],
        json!([{"counter": "retained_bytes", "bound": "max", "limit": 0, "actual": 64}])
    );
    assert_eq!(report["kernels"][2]["times"]["total_nanos"], 2600);
    assert_eq!(
        (
            &report["totals"]["peak_bytes"],
            &report["totals"]["retained_bytes"]
        ),
        (&json!(128), &json!(128))
    );

    for input in [capture, report.to_string().into_bytes()] {
        let mut command = Command::new(env!("CARGO_BIN_EXE_gpu-ledger"));
        let run = command
            .args(["check", "-"])
            .write_stdin(input)
            .assert()
            .code(FAIL);
        let text = String::from_utf8_lossy(&run.get_output().stdout);
        assert!(
            text.contains(
                "retained_bytes is 64 B, and must be at most 0 B, by the source's own budget"
            ),
            "{text}"
        );
    }
}

#[test]
fn a_capture_of_version_1_is_judged_on_the_counters_that_it_has() {
    // A window "step" with one launch of 1 ms, and the end of the run.
    let capture = [
        0, 2, 1, 7, 1, 4, 115, 116, 101, 112, 1, 1, 1, 1, 1, 1, 1, 5, 1, 192, 132, 61, 1, 1, 1, 1,
        2, 1, 5, 196, 198, 215, 219, 0, 0, 3, 1, 1, 10, 206, 168, 220, 178, 13, 192, 207, 212, 253,
        0,
    ];
    assert_eq!(check(&capture, Some(ON_TOTAL)).0, PASS);
    assert_eq!(check(&capture[..9], Some(ON_TOTAL)).0, INCONCLUSIVE);
    for counter in [
        "launch_calls",
        "alloc_bytes",
        "host_allocs",
        "peak_bytes",
        "retained_bytes",
    ] {
        let (status, report, _) = check(&capture, Some(&format!("[total]\n{counter} = 9\n")));
        assert_eq!(
            (status, &report["doubts"][0]["gap"]),
            (INCONCLUSIVE, &json!("not_carried")),
            "{counter}"
        );
    }
}

#[test]
fn another_version_is_bad_input_that_names_both() {
    let version_3 = [0, 2, 3, 5, 60, 65, 244, 106, 0];
    let (status, _, message) = check(&version_3, None);
    assert_eq!(status, BAD_INPUT);
    assert!(
        message.contains("version 3") && message.contains("version 1"),
        "{message}"
    );

    let mixed = [&*good_run().concat(), &version_3].concat();
    let (status, report, _) = check(&mixed, Some(ON_TOTAL));
    assert_eq!(status, INCONCLUSIVE);
    assert!(report["notes"].to_string().contains("version 3"));
}

#[test]
fn bytes_with_no_frame_are_not_a_capture() {
    for bytes in [&[0; 100][..], &[0, 5, 1, 2, 3, 4, 0], b""] {
        assert_eq!(check(bytes, Some(ON_TOTAL)).0, BAD_INPUT);
    }
}
