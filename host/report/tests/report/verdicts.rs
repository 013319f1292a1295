//! Verdicts and findings follow from the facts.

use gpu_ledger_core::Verdict::{Fail, Inconclusive, Pass};
use gpu_ledger_core::{Budget, CopyMode, Counter, CounterSet, Direction, Gap, Op};
use gpu_ledger_report::source::{Accumulator, Call, CompactWindow};
use gpu_ledger_report::{CallSite, FindingKind, KernelTimes};

use crate::{DOWNLOAD, LAUNCH, held, job, run, window};

#[test]
fn the_worst_window_decides_and_no_budget_gives_no_verdict() {
    let resident = |ops| held(Budget::resident(), ops);
    assert_eq!(run([window("a", &[DOWNLOAD])]).verdict(), None);
    assert_eq!(run([resident(&[LAUNCH])]).verdict(), Some(Pass));
    assert_eq!(
        run([resident(&[LAUNCH, DOWNLOAD]), resident(&[LAUNCH])]).verdict(),
        Some(Fail)
    );
}

#[test]
fn a_denied_call_breaks_a_maximum_and_meets_no_minimum() {
    let mut window = held(Budget::resident(), &[LAUNCH]);
    window.denied.dtoh_calls = 1;
    assert_eq!(window.verdict(), Some(Fail));
    assert_eq!(window.assessment().unwrap().violations()[0].actual, 1);

    let mut window = held(Budget::resident(), &[Op::Sync]);
    window.denied.launches = 1;
    assert_eq!(window.verdict(), Some(Fail));
}

#[test]
fn a_warm_up_is_not_judged_and_cannot_carry_a_run() {
    let mut warm_up = held(Budget::resident(), &[DOWNLOAD]);
    warm_up.warm_up = true;
    assert_eq!(run([warm_up.clone()]).verdict(), Some(Inconclusive));
    assert_eq!(
        run([warm_up, held(Budget::resident(), &[LAUNCH])]).verdict(),
        Some(Pass)
    );
}

#[test]
fn a_source_can_only_make_a_verdict_worse() {
    for (budget, said, verdict) in [
        (None, Pass, None),
        (None, Fail, Some(Fail)),
        (Some(Budget::resident()), Inconclusive, Some(Inconclusive)),
        (
            Some(Budget::new().max(Counter::Launches, 0)),
            Pass,
            Some(Fail),
        ),
    ] {
        let mut window = window("a", &[LAUNCH]);
        (window.budget, window.source_verdict) = (budget, Some(said));
        assert_eq!(window.verdict(), verdict);
    }
}

#[test]
fn a_run_that_lost_its_end_or_frames_does_not_pass_on_its_windows() {
    let verdict = |budget: Option<Budget>, gap| {
        let mut report = run([window("a", &[LAUNCH])]);
        report.windows[0].budget = budget;
        report.total.tally.note_gap(gap, CounterSet::ALL);
        report.verdict()
    };
    let resident = Budget::resident();
    assert_eq!(
        verdict(Some(resident), Gap::Interrupted),
        Some(Inconclusive)
    );
    assert_eq!(verdict(Some(resident), Gap::LostFrames), Some(Inconclusive));
    assert_eq!(verdict(None, Gap::LostFrames), Some(Inconclusive));
    assert_eq!(
        verdict(Some(resident.waive(Gap::LostFrames)), Gap::LostFrames),
        Some(Pass)
    );
}

#[test]
fn an_idle_rank_does_not_pass_on_the_work_of_the_others() {
    let mut report = job([run([window("a", &[LAUNCH])]), run([])]);
    report.total.budget = Some(Budget::resident());
    assert_eq!(report.verdict(), Some(Inconclusive));
}

#[test]
fn a_failed_job_stays_failed_when_merged_again() {
    let one = || run([window("a", &[LAUNCH])]);
    let mut failed = job([one(), one()]);
    failed.total.budget = Some(Budget::new().max(Counter::Launches, 1));
    let merged = job([failed, one()]);
    assert_eq!(merged.verdict(), Some(Fail));
    assert_eq!(merged.total.tally.totals().launches, 3);
    let names: Vec<_> = merged.ranks.iter().map(|rank| &rank.name).collect();
    assert_eq!(names, ["rank0/rank0", "rank0/rank1", "rank1"]);
}

#[test]
fn an_expectation_changes_the_outcome_and_not_the_verdict() {
    for (ops, verdict, outcome) in [
        (&[LAUNCH, DOWNLOAD][..], Fail, Pass),
        (&[LAUNCH], Pass, Fail),
    ] {
        let mut window = held(Budget::resident(), ops);
        window.expected = Some(Fail);
        let report = run([window]);
        assert_eq!(
            (report.verdict(), report.outcome()),
            (Some(verdict), Some(outcome))
        );
    }
}

#[test]
fn equal_sites_are_counted_together_and_few_are_kept() {
    let mut window = window("a", &[]);
    for line in [7, 7, 8, 9, 10, 11, 12, 7] {
        let mut site = CallSite::new("cuMemcpyDtoH", DOWNLOAD);
        site.line = Some(line);
        window.add_site(site);
    }
    window.add_site(CallSite::new("cuLaunchKernel", LAUNCH));
    let sites: Vec<_> = window.offenders(Counter::RoundTrips).collect();
    assert_eq!(sites.len(), 5);
    assert_eq!(
        (sites[0].line, sites[0].count, sites[0].bytes),
        (Some(7), 3, Some(12))
    );
    assert_eq!(window.offenders(Counter::Launches).count(), 1);
}

#[test]
fn each_kind_of_waste_is_found_and_a_clean_loop_has_none() {
    use FindingKind::*;
    let found = |ops: &[Op], queries| {
        let mut counter = Accumulator::new(CompactWindow::default());
        let (site, name) = (&Default::default(), "k".into());
        let ops = &Vec::from_iter(ops.iter().map(|&op| (op, &name)));
        counter.record(Call {
            allocations: &[],
            site,
            ops,
            gaps: &[],
        });
        (1..=queries).for_each(|streak| counter.record_query(streak));
        let window = counter.finish().expand();
        Vec::from_iter(window.findings().iter().map(|finding| finding.kind))
    };
    let pageable = Op::Copy {
        direction: Direction::HostToDevice,
        bytes: Some(8),
        mode: CopyMode::AsyncPageable,
    };
    assert_eq!(
        found(
            &[Op::Alloc, Op::Alloc, LAUNCH, LAUNCH, LAUNCH, DOWNLOAD],
            99
        ),
        []
    );
    assert_eq!(found(&[LAUNCH, DOWNLOAD].repeat(3), 0), [DownloadInLoop]);
    assert_eq!(found(&[Op::Alloc, LAUNCH].repeat(3), 0), [AllocationInLoop]);
    assert_eq!(
        found(&[pageable], 100),
        [PageableAsyncCopy, SpinningOnQuery]
    );

    let mut window = window("a", &[]);
    (
        window.signals.repeated_uploads,
        window.signals.repeated_upload_bytes,
    ) = (2, 2048);
    window.signals.echoed_uploads = 1;
    let findings = window.findings();
    assert_eq!(
        findings[0].message,
        "the same bytes were uploaded again, 2 KiB in all (2 times)"
    );
    assert_eq!(findings[1].kind, EchoedUpload);
}

#[test]
fn kernel_times_are_exact() {
    let times = KernelTimes::of(&mut [9, 1, 5, 3]).unwrap();
    assert_eq!(
        [
            times.total_nanos,
            times.min_nanos,
            times.median_nanos,
            times.max_nanos
        ],
        [18, 1, 3, 9]
    );
    assert_eq!(KernelTimes::of(&mut []), None);
}
