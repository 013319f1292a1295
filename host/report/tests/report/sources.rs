//! What `run` and the importers build reports with: the accumulator, compact windows and the cap.

use std::sync::Arc;

use gpu_ledger_core::Verdict::{Fail, Inconclusive, Pass};
use gpu_ledger_core::{Counter, CounterSet, Direction, Gap, Op};
use gpu_ledger_report::source::{Accumulator, Call, CompactWindow, Compactor, Site, WindowCap};
use gpu_ledger_report::{BudgetFile, Diff, Evidence, Report};

use crate::{DOWNLOAD, LAUNCH, job, run, window, written};

fn site(line: u32) -> Arc<Site> {
    Arc::new(Site {
        line: Some(line),
        ..Site::default()
    })
}

fn record(window: &mut Accumulator, site: &Arc<Site>, op: Op, name: &Arc<str>) {
    window.record(Call {
        site,
        ops: &[(op, name)],
        allocations: &[],
        gaps: &[],
    });
}

#[test]
fn the_costliest_sites_are_kept_however_late_they_come() {
    let (mut window, name) = (Accumulator::default(), "copy".into());
    for line in 1..=8 {
        let (site, op) = (
            site(line),
            Op::blocking_copy(Direction::DeviceToHost, line.into()),
        );
        (0..2).for_each(|_| record(&mut window, &site, op, &name));
    }
    let sites = window.finish().expand().sites;
    let found = Vec::from_iter(sites.iter().map(|site| (site.line, site.count, site.bytes)));
    assert_eq!(
        found,
        [8, 7, 6, 5, 4].map(|line| (Some(line), 2, Some(2 * u64::from(line))))
    );
}

#[test]
fn a_reopened_window_counts_on_as_if_it_had_stayed_open() {
    let (site, name) = (site(1), "kernel".into());
    let untimed = Op::Launch {
        kernel: 0,
        nanos: None,
    };
    let ops = [untimed, DOWNLOAD, Op::Alloc, untimed, DOWNLOAD];
    let count = |is_reopened: bool| {
        let mut window = Accumulator::default();
        for op in ops {
            record(&mut window, &site, op, &name);
            if is_reopened {
                window = Accumulator::new(window.finish());
            }
        }
        window.finish().expand()
    };
    let window = count(true);
    assert_eq!(window, count(false));
    assert_eq!(
        (
            window.tally.totals().round_trips,
            window.signals.launches_after_alloc,
            window.kernels[0].count
        ),
        (1, 1, 2)
    );
}

#[test]
fn a_gap_shows_its_first_stated_cause_or_else_its_operations() {
    let (mut window, site, name) = (Accumulator::default(), site(1), "cuMemUnmap".into());
    let gaps = &[(Gap::OpaqueCall, Counter::Syncs.into(), &name)];
    (0..2).for_each(|_| {
        window.record(Call {
            site: &site,
            ops: &[],
            allocations: &[],
            gaps,
        })
    });
    let mut window = window.finish();
    assert!(!window.tally.saw_device_work());
    let detail = |window: &CompactWindow| window.expand().gap_details[&Gap::OpaqueCall].clone();
    assert_eq!(detail(&window), "operations: 2, the first being cuMemUnmap");
    for cause in ["first", "second"] {
        window.note_gap(Gap::OpaqueCall, CounterSet::ALL, cause);
    }
    assert_eq!(detail(&window), "first");
}

#[test]
fn queries_from_before_a_window_opened_are_not_its_own() {
    let mut window = Accumulator::default();
    [500, 501, 502, 1]
        .into_iter()
        .for_each(|streak| window.record_query(streak));
    assert_eq!(window.finish().expand().signals.longest_query_run, 3);
}

#[test]
fn compact_windows_give_the_same_output_in_every_format() {
    let outputs = |report: &Report| {
        [
            report.to_string(),
            written(|out| report.write_json(out)),
            written(|out| report.write_junit(out)),
            written(|out| report.write_markdown(out)),
            written(|out| report.write_perfetto(out)),
            written(|out| Diff::new(&Report::new(Evidence::Sim), report, 0).write_json(out)),
        ]
    };
    let steps = || (0..20).map(|n| window(&format!("step#{n}"), &[LAUNCH, DOWNLOAD][..1 + n % 2]));
    let many = written(|out| run(steps()).write_json(out));
    let budgets: BudgetFile = "[window.'*']\nskip = 1\nsyncs = 0\n[window.absent]\nsyncs = 0"
        .parse()
        .unwrap();
    for json in [include_str!("../stored/report-1.json"), &many] {
        let [full, compact] = [false, true].map(|compact| {
            let alone = Report::read_json_as(json.as_bytes(), compact).unwrap();
            assert_eq!(alone.windows.is_empty(), compact);
            let mut ranks = job([alone.clone(), alone.clone()]);
            budgets.apply(&mut ranks);
            [outputs(&alone), outputs(&ranks)]
        });
        assert_eq!(full, compact);
    }
}

/// A saved run of good windows with these names, kept under a cap of 2 for a budget on `patterns`.
fn capped(names: &[&str], patterns: &[&str]) -> Report {
    let (mut cap, mut compactor) = (WindowCap::new(2, patterns), Compactor::default());
    let mut report = Report::new(Evidence::Cuda);
    report.total.tally.record(LAUNCH);
    let kept = names.iter().filter(|name| cap.admit(name));
    report.compact_windows = kept
        .map(|name| compactor.compact(window(name, &[LAUNCH])))
        .collect();
    cap.finish(&mut report);
    Report::read_json(written(|out| report.write_json(out)).as_bytes()).unwrap()
}

#[test]
fn only_a_pattern_whose_windows_were_all_kept_can_pass() {
    let verdict = |mut report: Report, section: &str| {
        section.parse::<BudgetFile>().unwrap().apply(&mut report);
        report.verdict().unwrap()
    };
    let (step, layer) = ("[window.step]\nsyncs = 0", "[window.layer]\nsyncs = 0");
    let names = ["layer", "step", "layer", "step", "layer"];
    let kept = || capped(&names, &["step"]);
    assert_eq!((kept().windows.len(), kept().windows_left_out), (3, 2));
    for (report, section, expected) in [
        (kept(), step, Pass),
        (kept(), "[window.step]\nlaunches = 0", Fail),
        (kept(), layer, Inconclusive),
        (kept(), "[window.'*']\nsyncs = 0", Inconclusive),
        (capped(&names, &[]), step, Inconclusive),
        (capped(&["step"; 5], &["step"]), step, Inconclusive),
        (job([kept(), capped(&["step"], &[])]), step, Pass),
        (job([capped(&["step"], &[]), kept()]), step, Pass),
        (
            job([kept(), capped(&names, &["layer"])]),
            step,
            Inconclusive,
        ),
        (job([capped(&names, &[]), kept()]), step, Inconclusive),
    ] {
        assert_eq!(verdict(report, section), expected, "{section}");
    }
}

#[test]
fn a_saved_report_with_endless_ranks_is_refused_while_it_is_read() {
    let rank = r#"{"name":"","totals":{},"source_verdict":null,"budget":null,"saw_device_work":true,"gaps":[]},"#;
    let json = format!(r#"{{"schema":1,"ranks":[{}"#, rank.repeat(100_001));
    let error = Report::read_json(json.as_bytes()).unwrap_err().to_string();
    assert!(
        error.contains("more than the limit of 100000 ranks"),
        "{error}"
    );
}
