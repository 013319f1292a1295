//! Holding a report to a budget file.

use gpu_ledger_core::Verdict::{self, Fail, Inconclusive, Pass};
use gpu_ledger_core::{Budget, CounterSet, Gap};
use gpu_ledger_report::{BudgetFile, Report, WindowReport};

use crate::{DOWNLOAD, LAUNCH, held, job, run, window, written};

const STEPS: &str = "[window.\"step#*\"]\nskip = 1\ndtoh_calls = 0";

fn apply(budgets: &str, mut report: Report) -> Report {
    budgets.parse::<BudgetFile>().unwrap().apply(&mut report);
    report
}

fn verdicts(report: &Report) -> Vec<Option<Verdict>> {
    report.windows.iter().map(WindowReport::verdict).collect()
}

fn good_steps() -> [WindowReport; 2] {
    [window("step#1", &[DOWNLOAD]), window("step#2", &[LAUNCH])]
}

#[test]
fn each_occurrence_after_the_warm_up_is_checked_alone() {
    let later = [window("other", &[DOWNLOAD]), window("step#3", &[DOWNLOAD])];
    let report = apply(STEPS, run(good_steps().into_iter().chain(later)));
    assert_eq!(verdicts(&report), [None, Some(Pass), None, Some(Fail)]);
    assert!(report.windows[0].warm_up && !report.windows[2].warm_up);
}

#[test]
fn warm_ups_are_counted_in_each_rank_and_process() {
    assert_eq!(
        apply(STEPS, job([run(good_steps()), run(good_steps())])).verdict(),
        Some(Pass)
    );

    let mut report = run([good_steps(), good_steps()].concat());
    report.windows[2..]
        .iter_mut()
        .for_each(|window| window.process = Some(2));
    assert_eq!(apply(STEPS, report).verdict(), Some(Pass));
}

#[test]
fn a_window_that_is_never_judged_fails() {
    let misspelt = apply(
        STEPS,
        run([window("Step#1", &[LAUNCH]), window("load", &[LAUNCH])]),
    );
    assert_eq!(misspelt.verdict(), Some(Fail));
    assert_eq!(
        misspelt.missing_windows()[0].nearest.as_deref(),
        Some("Step#1")
    );

    let short = apply(
        STEPS,
        job([run(good_steps()), run([window("step#1", &[LAUNCH])])]),
    );
    assert_eq!(short.verdict(), Some(Fail));
    assert!(
        short
            .to_string()
            .contains("occurs 1 time in rank1, all within `skip`")
    );
}

#[test]
fn a_window_missing_from_an_interrupted_run_is_inconclusive() {
    let mut report = run([window("load", &[LAUNCH])]);
    report
        .total
        .tally
        .note_gap(Gap::Interrupted, CounterSet::ALL);
    assert_eq!(apply(STEPS, report).verdict(), Some(Inconclusive));
}

#[test]
fn every_matching_section_applies_even_to_another_sections_warm_up() {
    let report = apply(
        &format!("{STEPS}\n[window.\"*\"]\nsyncs = 0"),
        run(good_steps()),
    );
    assert_eq!(verdicts(&report), [Some(Fail), Some(Pass)]);
}

#[test]
fn a_waiver_covers_its_own_section_or_the_whole_file() {
    let mut lossy = window("decode", &[LAUNCH]);
    lossy
        .tally
        .note_gap(Gap::LostRecords, CounterSet::HOST_TRANSFERS);
    let waiver = "waive = [\"lost_records\"]";
    let first = "[window.decode]\ndtoh_calls = 0";
    for (budgets, verdict) in [
        (first.to_owned(), Inconclusive),
        (format!("{first}\n{waiver}"), Pass),
        (
            format!("{first}\n{waiver}\n[window.\"*\"]\nsyncs = 0"),
            Pass,
        ),
        (
            format!("{first}\n{waiver}\n[window.\"*\"]\nhtod_calls = 0"),
            Inconclusive,
        ),
        (
            format!("{waiver}\n{first}\n[window.\"*\"]\nhtod_calls = 0"),
            Pass,
        ),
    ] {
        let report = apply(&budgets, run([lossy.clone()]));
        assert_eq!(report.verdict(), Some(verdict), "{budgets}");
        assert_eq!(
            report.to_string().contains("waived lost_records"),
            verdict == Pass
        );
    }
}

#[test]
fn total_is_the_sum_and_rank_is_each_input() {
    let one = || run([window("a", &[LAUNCH])]);
    assert_eq!(
        apply("[total]\nlaunches = 1", job([one(), one()])).verdict(),
        Some(Fail)
    );
    assert_eq!(
        apply("[rank]\nlaunches = 1", job([one(), one()])).verdict(),
        Some(Pass)
    );
    assert_eq!(apply("[rank]\nlaunches = 0", one()).verdict(), Some(Fail));
}

#[test]
fn a_file_replaces_the_budgets_that_a_report_had() {
    let report = run([held(Budget::resident(), &[DOWNLOAD])]);
    assert_eq!(
        apply("[total]\ndtoh_calls = 1", report).verdict(),
        Some(Pass)
    );
}

#[test]
fn windows_that_were_not_kept_cannot_pass_a_later_file() {
    let mut short = run(good_steps());
    short.windows_left_out = 2;
    for report in [job([run(good_steps()), short.clone()]), short] {
        let saved = |report: Report| {
            Report::read_json(written(|out| report.write_json(out)).as_bytes()).unwrap()
        };
        let judged = saved(apply(STEPS, saved(report)));
        assert_eq!(judged.verdict(), Some(Inconclusive));
        let headline = "INCONCLUSIVE  2 windows that the run did not keep could not be judged";
        assert!(judged.to_string().starts_with(headline), "{judged}");
        for (budgets, verdict) in [
            ("[window.later]\nsyncs = 0", Inconclusive),
            ("[window.\"*\"]\nsyncs = 0", Fail),
            ("[total]\nhtod_calls = 0", Pass),
        ] {
            assert_eq!(apply(budgets, judged.clone()).verdict(), Some(verdict));
        }
    }
}

#[test]
fn a_written_budget_names_the_windows_that_it_cannot_hold() {
    let steps = run([window("step#1", &[LAUNCH]), window("step#2", &[])]);
    let text = BudgetFile::tightest(steps.clone(), &[], 0).unwrap();
    let why = "an occurrence shows no device work";
    assert!(
        text.ends_with(&format!("# No section for \"step#*\", as {why}.\n")),
        "{text}"
    );
    let refusal = BudgetFile::tightest(steps, &["step#*"], 0).unwrap_err();
    assert!(refusal.to_string().ends_with(why), "{refusal}");
}

#[test]
fn a_window_that_many_ranks_lack_is_reported_briefly() {
    let text = apply(STEPS, job(vec![run([window("load", &[LAUNCH])]); 64])).to_string();
    assert_eq!(text.matches("never occurs").count(), 12);
    assert!(text.contains("52 more are missing"), "{text}");
}
