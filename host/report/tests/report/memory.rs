//! Allocations and graphs, from the accumulator to each output.

use std::sync::Arc;

use gpu_ledger_core::Counter::*;
use gpu_ledger_core::MemoryKind::{Device, Pinned};
use gpu_ledger_core::Verdict::{Fail, Inconclusive, Pass};
use gpu_ledger_core::{Allocated, Counter, CounterSet, Gap, MemoryKind, Op, Verdict};
use gpu_ledger_report::source::{Accumulator, Call, CompactWindow, Site};
use gpu_ledger_report::{BudgetFile, Diff, Report, TextStyle, WindowReport};
use serde_json::{Value, json};

use crate::{LAUNCH, run, window, written};

/// A window of a program whose lines allocate and free.
struct Program {
    window: Accumulator,
    lines: Vec<Arc<Site>>,
}

impl Program {
    fn new() -> Self {
        let site = |line| Site {
            call: "cuMemAlloc".into(),
            file: Some("step.cu".into()),
            line: Some(line),
            ..Site::default()
        };
        Self {
            window: Accumulator::new(CompactWindow::new("step".into(), 1)),
            lines: (0..10).map(site).map(Arc::new).collect(),
        }
    }

    fn call(&mut self, line: usize, op: Op, allocations: &[u64]) {
        let site = &self.lines[line];
        self.window.record(Call {
            site,
            ops: &[(op, &site.call)],
            allocations,
            gaps: &[],
        });
    }

    fn allocate(&mut self, line: usize, memory: MemoryKind, id: u64, bytes: u64) {
        self.call(
            line,
            Op::Allocate {
                memory,
                bytes: Some(bytes),
            },
            &[id],
        );
    }

    fn free(&mut self, ids: &[u64], bytes: Option<u64>) {
        let op = Op::Deallocate {
            memory: Device,
            bytes,
            allocated: Allocated::Unknown,
            blocking: false,
        };
        self.call(0, op, ids);
    }

    fn finish(self) -> WindowReport {
        self.window.finish().expand()
    }
}

/// The line, the count and the bytes of each site.
fn sites(window: &WindowReport, counter: Counter) -> Vec<(u32, u64, u64)> {
    let sites = window.offenders(counter);
    sites
        .map(|site| (site.line.unwrap(), site.count, site.bytes.unwrap()))
        .collect()
}

fn peak_and_retained(window: &WindowReport) -> (u64, u64) {
    (
        window.tally.totals().peak_bytes,
        window.tally.totals().retained_bytes,
    )
}

fn with_gaps(window: &WindowReport) -> CounterSet {
    let touched = window.tally.gaps().iter().map(|(_, counters)| counters);
    touched.fold(CounterSet::EMPTY, CounterSet::union)
}

/// One launch with a temporary of 1 KiB, and a leak of `leaked` bytes.
fn step(leaked: u64) -> Report {
    let mut program = Program::new();
    program.allocate(1, Device, 1, 1024);
    program.call(2, LAUNCH, &[]);
    program.free(&[1], None);
    if leaked != 0 {
        program.allocate(3, Device, 2, leaked);
    }
    run([program.finish()])
}

fn judged(mut report: Report, budget: &str) -> (Verdict, Report) {
    budget.parse::<BudgetFile>().unwrap().apply(&mut report);
    (report.verdict().unwrap(), report)
}

#[test]
fn each_counter_lists_the_lines_behind_it() {
    let mut program = Program::new();
    program.allocate(1, Device, 1, 10);
    program.allocate(2, Device, 2, 500);
    program.allocate(3, Pinned, 3, 7);
    program.free(&[2], None);
    // More bytes in all than the temporary, and never near its peak.
    for _ in 0..100 {
        program.allocate(4, Device, 2, 50);
        program.free(&[2], None);
    }
    program.allocate(1, Device, 4, 20);
    let window = program.finish();
    assert_eq!(
        (peak_and_retained(&window), with_gaps(&window)),
        ((510, 37), CounterSet::EMPTY)
    );
    assert_eq!(
        sites(&window, AllocBytes),
        [(4, 100, 5000), (2, 1, 500), (1, 2, 30)]
    );
    assert_eq!(sites(&window, HostAllocs), [(3, 1, 7)]);
    assert_eq!(sites(&window, PeakBytes), [(2, 1, 500), (1, 1, 10)]);
    assert_eq!(sites(&window, RetainedBytes), [(1, 2, 30), (3, 1, 7)]);
}

#[test]
fn a_free_of_older_memory_hides_no_leak_at_its_address() {
    let mut program = Program::new();
    program.free(&[1], Some(64));
    program.allocate(1, Device, 1, 64);
    let window = program.finish();
    assert_eq!(
        (peak_and_retained(&window), with_gaps(&window)),
        ((0, 64), CounterSet::EMPTY)
    );
    assert_eq!(sites(&window, PeakBytes), []);
}

#[test]
fn what_cannot_be_paired_leaves_a_gap() {
    let gaps = |then: fn(&mut Program)| {
        let mut program = Program::new();
        program.allocate(1, Device, 1, 64);
        then(&mut program);
        with_gaps(&program.finish())
    };
    assert_eq!(
        gaps(|program| program.free(&[], Some(64))),
        RetainedBytes.into()
    );
    assert_eq!(gaps(|program| program.free(&[2], None)), PeakBytes.into());
    assert_eq!(
        gaps(|program| program.allocate(1, Device, 1, 64)),
        CounterSet::LIVE_BYTES
    );
    let with_no_id = gaps(|program| {
        program.call(
            1,
            Op::Allocate {
                memory: Device,
                bytes: Some(8),
            },
            &[],
        );
        program.free(&[2], Some(8));
    });
    assert_eq!(with_no_id, RetainedBytes.into());
    let reopened = gaps(|program| {
        program.window = Accumulator::new(std::mem::take(&mut program.window).finish());
        program.free(&[1], Some(64));
    });
    assert_eq!(reopened, RetainedBytes.into());
    let unordered = gaps(|program| {
        let op = Op::Allocate {
            memory: Device,
            bytes: Some(8),
        };
        program.window.record_unordered(op, &"cuMemAlloc".into());
    });
    assert_eq!(unordered, CounterSet::LIVE_BYTES);
}

#[test]
fn each_process_has_its_own_ids_and_its_own_peak() {
    let mut program = Program::new();
    for _ in 0..2 {
        program.window.next_process();
        program.allocate(1, Device, 1, 8);
        program.allocate(2, Device, 2, 100);
        program.free(&[2], None);
    }
    let window = program.finish();
    assert_eq!(
        (peak_and_retained(&window), with_gaps(&window)),
        ((216, 16), CounterSet::EMPTY)
    );
    assert_eq!(sites(&window, PeakBytes), [(2, 2, 200), (1, 2, 16)]);
}

#[test]
fn a_leak_fails_its_budget_and_names_its_line_in_every_format() {
    let budget = "[window.step]\nretained_bytes = 0\npeak-bytes = '1 KiB'\nhost_allocs = 0\nlaunch_calls = 1";
    assert_eq!(judged(step(0), budget).0, Pass);
    let (verdict, report) = judged(step(96), budget);
    assert_eq!(verdict, Fail);
    let json = written(|out| report.write_json(out));
    let again = Report::read_json(json.as_bytes()).unwrap();
    assert_eq!(written(|out| again.write_json(out)), json);
    for text in [
        again.to_string(),
        written(|out| again.write_junit(out)),
        written(|out| again.write_markdown(out)),
    ] {
        assert!(
            text.contains("retained_bytes is 96 B, and must be at most 0 B"),
            "{text}"
        );
        assert!(
            text.contains("cuMemAlloc (96 B) at step.cu:3") && !text.contains("step.cu:1"),
            "{text}"
        );
    }
    let text = report.to_string();
    assert!(
        text.contains("allocs   peak  retained") && text.contains("2 (1.09 KiB)  1 KiB      96 B"),
        "{text}"
    );
    assert!(written(|out| report.write_perfetto(out)).contains(r#""retained_bytes":96"#));
}

#[test]
fn live_bytes_with_a_gap_are_not_shown_as_a_lower_bound() {
    let mut report = step(96);
    report.windows[0].tally.record(Op::Free { blocking: false });
    let (verdict, report) = judged(report, "[window.step]\nretained_bytes = 0");
    let text = report.to_string();
    assert_eq!(verdict, Inconclusive);
    assert!(
        text.contains("~96 B") && text.contains("~ marks bytes that may be too high"),
        "{text}"
    );
}

#[test]
fn a_graph_shows_its_calls_beside_its_kernels() {
    let mut program = Program::new();
    program.call(1, Op::GraphLaunch, &[]);
    (0..3).for_each(|_| {
        program.call(
            1,
            Op::GraphKernel {
                kernel: 0,
                nanos: Some(5),
            },
            &[],
        )
    });
    let graph = program.finish();
    assert_eq!(
        (graph.kernels[0].count, graph.tally.totals().launch_calls),
        (3, 1)
    );
    assert!(run([graph]).to_string().contains("launch calls"));
    assert!(!step(0).to_string().contains("launch calls"));
}

#[test]
fn a_written_budget_catches_a_leak_and_leaves_out_what_has_no_size() {
    let budget = BudgetFile::tightest(step(0), &["step"], 0).unwrap();
    for limit in [
        "launch_calls = 1",
        "alloc_bytes = \"1 KiB\"",
        "host_allocs = 0",
        "peak_bytes = \"1 KiB\"",
        "retained_bytes = 0",
    ] {
        assert!(budget.contains(limit), "{budget}");
    }
    assert_eq!(
        [0, 1].map(|leaked| judged(step(leaked), &budget).0),
        [Pass, Fail]
    );

    let budget = BudgetFile::tightest(run([window("step", &[Op::Alloc, LAUNCH])]), &[], 0).unwrap();
    assert!(
        budget.contains("counter: alloc_bytes, peak_bytes, retained_bytes\n"),
        "{budget}"
    );
    assert!(!budget.contains("retained_bytes ="), "{budget}");
}

#[test]
fn a_missing_free_is_a_change() {
    let allocate = Op::Allocate {
        memory: Device,
        bytes: Some(64),
    };
    let free = Op::Deallocate {
        memory: Device,
        bytes: Some(64),
        allocated: Allocated::InWindow,
        blocking: false,
    };
    let [before, after] =
        [&[allocate, free][..], &[allocate]].map(|ops| run([window("step", ops)]));
    let text = Diff::new(&before, &after, 5).to_text(TextStyle::default());
    assert!(
        text.starts_with("CHANGED  1 counter")
            && text.contains("retained_bytes     0 B   64 B   +64 B"),
        "{text}"
    );
}

#[test]
fn a_report_of_the_first_release_neither_passes_nor_differs_on_the_added_counters() {
    let added = [
        "launch_calls",
        "alloc_bytes",
        "host_allocs",
        "peak_bytes",
        "retained_bytes",
    ];
    let stored = Report::read_json(include_str!("../stored/report-1.json").as_bytes()).unwrap();
    for part in stored
        .windows
        .iter()
        .chain(&stored.ranks)
        .chain([&stored.total])
    {
        let lacked = part.tally.gaps().get(Gap::NotCarried);
        assert!(
            added
                .iter()
                .all(|name| lacked.contains(Counter::from_name(name).unwrap()))
        );
    }

    let mut json: Value = serde_json::from_str(&written(|out| step(96).write_json(out))).unwrap();
    for pointer in ["/totals", "/windows/0/totals"] {
        let totals = json.pointer_mut(pointer).unwrap().as_object_mut().unwrap();
        totals.retain(|name, _| !added.contains(&&**name));
    }
    let old = || Report::read_json(json.to_string().as_bytes()).unwrap();
    assert_eq!(judged(old(), "[window.step]\nsyncs = 0").0, Pass);
    for name in added {
        assert_eq!(
            judged(old(), &format!("[window.step]\n{name} = 0")).0,
            Inconclusive,
            "{name}"
        );
    }
    let diff = Diff::new(&old(), &step(96), 5);
    assert!(diff.is_empty());
    assert!(
        diff.to_text(TextStyle::default())
            .contains("not compared, since a run lacks them: launch_calls,")
    );
    let diff: Value = serde_json::from_str(&written(|out| diff.write_json(out))).unwrap();
    assert_eq!(diff["not_compared"], json!(added));
}
