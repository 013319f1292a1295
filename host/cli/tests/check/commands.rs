//! Folders, output options, `budget` and `diff`.

use std::fs;

use crate::trace::*;
use crate::{BAD_INPUT, Desk, FAIL, Outcome, PASS, terminal};

/// `two_steps`, with one more download in the first.
fn leakier() -> String {
    trace(
        &[
            two_steps(),
            vec![call("cudaMemcpy", 120), copy(DOWNLOAD, 120, 260)],
        ]
        .concat(),
    )
}

#[test]
fn a_folder_has_a_row_for_each_rank_and_a_merged_total() {
    let desk = Desk::new();
    desk.put("job/rank10.json", leakier());
    desk.put("job/rank2.json.gz", gzipped(trace(&two_steps()).as_bytes()));
    desk.put("job/config.json", "{\"lr\": 0.1}");
    desk.put("job/train.log", "loss 0.3");
    desk.put("job/old.json", desk.run("check job --format json").stdout);

    let report = desk.run("check job --format json").json();
    let ranks = report["ranks"].as_array().unwrap().iter();
    let rows: Vec<_> = ranks
        .map(|rank| format!("{} {}", rank["name"], rank["totals"]["dtoh_calls"]))
        .collect();
    assert_eq!(rows, ["\"rank2.json.gz\" 1", "\"rank10.json\" 2"]);
    assert_eq!(report["totals"]["dtoh_calls"], 3);
    assert_eq!(report["notes"].as_array().unwrap().len(), 3);

    desk.put("budget.toml", "[window.\"ProfilerStep#1\"]\ndtoh_calls = 0");
    desk.run("check job -b budget.toml")
        .assert_says(FAIL, "ProfilerStep#1 in rank10.json: fail");
}

#[test]
fn a_rank_that_cannot_be_read_is_never_left_out() {
    for broken in ["", "\0\0\0\0", "{\"traceEvents\": ["] {
        let desk = Desk::new();
        desk.put("job/rank0.json", leakier());
        desk.put("job/node1/rank1.json", broken);
        desk.run("check job").assert_says(BAD_INPUT, "rank1.json");
    }
    for name in ["rank1.out", "rank1.json.xz", "rank1.pt.trace.json.tmp"] {
        let desk = Desk::new();
        desk.put("job/rank0.out", leakier());
        desk.put(&format!("job/{name}"), "\0\0\0\0");
        desk.run("check job").assert_says(BAD_INPUT, name);
    }
}

#[test]
fn a_job_says_how_many_of_its_ranks_are_absent() {
    let rank = leakier().replacen('{', r#"{"distributedInfo": {"world_size": 3},"#, 1);
    let desk = Desk::new();
    desk.put("job/0.json", &rank);
    desk.put("job/1.json", &rank);
    desk.run("check job")
        .assert_says(PASS, "the job had 3 ranks, and only 2 are checked");
    desk.put("job/2.json", &rank);
    assert!(!desk.run("check job").stdout.contains("the job had"));
}

#[test]
fn our_other_outputs_are_not_taken_for_runs() {
    let desk = Desk::with(leakier());
    desk.put("job/rank0.json", leakier());
    desk.put("job/execution.json", r#"{"schema": "1.0.1", "nodes": []}"#);
    desk.run("check trace -f perfetto -o job/timeline.json");
    desk.run("diff trace trace -f json -o job/diff.json");
    desk.run("check job/timeline.json")
        .assert_says(BAD_INPUT, "a timeline that gpu-ledger wrote");
    desk.run("check job/diff.json")
        .assert_says(BAD_INPUT, "what `gpu-ledger diff` wrote");
    let report = desk.run("check job -f json").json();
    assert_eq!(report["notes"].as_array().unwrap().len(), 3);
    (0..20).for_each(|number| desk.put(&format!("job/{number}.log"), "loss 0.3"));
    desk.run("check job")
        .assert_says(PASS, "left out 15 more files");
}

#[test]
fn a_saved_report_gives_what_its_trace_gives() {
    let desk = Desk::with(leakier());
    let direct = desk.check("[window.\"ProfilerStep#*\"]\nskip = 1\nsyncs = 0");
    assert_eq!(desk.run("check trace -o plain.json").status, PASS);
    assert_eq!(
        desk.run("check trace -b budget.toml -o judged.json").status,
        FAIL
    );
    let judged = fs::read_to_string(desk.path("judged.json")).unwrap();
    let reordered = judged.replacen("\"schema\":1,", "", 1).replacen(
        "\"windows\":",
        "\"schema\":1,\"windows\":",
        1,
    );
    desk.put("reordered.json", reordered);
    for again in [
        "check plain.json -b budget.toml",
        "check judged.json",
        "check reordered.json",
    ] {
        let again = desk.run(again);
        assert_eq!((again.status, &again.stdout), (FAIL, &direct.stdout));
    }
}

#[test]
fn every_format_has_the_same_exit_status() {
    let desk = Desk::with(leakier());
    desk.put("budget.toml", "[total]\nsyncs = 0");
    for (format, start) in [
        ("text", "FAIL"),
        ("json", "{\"schema\":1,"),
        ("junit", "<?xml"),
        ("markdown", "## gpu-ledger: FAIL"),
        ("perfetto", "{\"displayTimeUnit\""),
    ] {
        let outcome = desk.run(&format!(
            "check trace --budget budget.toml --format {format} --output out"
        ));
        assert_eq!((outcome.status, &*outcome.stdout), (FAIL, ""));
        assert!(outcome.stderr.starts_with("FAIL"));
        assert!(
            fs::read_to_string(desk.path("out"))
                .unwrap()
                .starts_with(start)
        );
    }
}

#[test]
fn an_output_file_is_written_whole_or_not_at_all() {
    let desk = Desk::with(leakier());
    desk.put("cut", &leakier()[..100]);
    desk.put("out", "earlier");
    desk.run("check cut -o out")
        .assert_says(BAD_INPUT, "cut short");
    desk.run("check trace -o ./trace")
        .assert_says(BAD_INPUT, "is an input");
    desk.run("check trace -o absent/out")
        .assert_says(BAD_INPUT, "cannot write absent/out");
    // The disk takes one block of the report, and no more.
    let script = "trap '' XFSZ; ulimit -f 1; exec \"$0\" check trace -f json -o out";
    let mut limited = assert_cmd::Command::new("sh");
    limited
        .current_dir(desk.path(""))
        .args(["-c", script, env!("CARGO_BIN_EXE_gpu-ledger")]);
    Outcome::of(&mut limited).assert_says(BAD_INPUT, "cannot write out");

    assert_eq!(fs::read_to_string(desk.path("out")).unwrap(), "earlier");
    assert_eq!(fs::read_dir(desk.path("")).unwrap().count(), 3);
    desk.run("check trace -o /dev/stdout")
        .assert_says(PASS, "NO BUDGET");
}

#[test]
fn text_follows_the_environment() {
    let desk = Desk::with(leakier());
    let text = |variables: &[(&str, &str)]| {
        Outcome::of(desk.command("check trace").envs(variables.iter().copied())).stdout
    };
    assert!(!text(&[]).contains('\x1b'));
    assert!(text(&[("CLICOLOR_FORCE", "1")]).contains('\x1b'));
    assert!(!text(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]).contains('\x1b'));
    assert!(
        text(&[("COLUMNS", "40")])
            .lines()
            .all(|line| line.chars().count() <= 40)
    );
}

#[test]
fn only_a_terminal_gets_a_progress_bar_and_colour() {
    let desk = Desk::with(leakier());
    assert_eq!(desk.run("check trace trace").stderr, "");

    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_gpu-ledger"));
    command
        .current_dir(desk.path(""))
        .env_clear()
        .args(["check", "trace", "trace"]);
    let (mut user, own) = terminal::attach(&mut command, 60);
    let mut child = command.stdout(own).spawn().unwrap();
    drop(command);
    let shown = terminal::read_until(&mut user, "gemm");
    std::io::copy(&mut user, &mut std::io::sink()).unwrap_err();
    assert!(child.wait().unwrap().success());

    let (bar, report) = shown.rsplit_once("\x1b[2K").expect(&shown);
    assert!(bar.contains("reading ") && bar.contains(" left"), "{bar:?}");
    assert!(report.starts_with("\x1b[1mNO BUDGET\x1b[0m"), "{report:?}");
    let plain = anstream::adapter::strip_str(report).to_string();
    assert!(
        plain.lines().all(|line| line.chars().count() <= 60),
        "{plain}"
    );
}

#[test]
fn a_written_budget_passes_its_run_and_catches_one_step_either_way() {
    let odd = range("a \"quoted\\\x1b\" [name]*", 105, 10);
    let desk = Desk::with(trace(&[two_steps(), vec![odd]].concat()));
    let budget = desk.run("budget trace").stdout;
    assert!(
        budget.contains("[window.\"ProfilerStep#*\"]")
            && budget.contains(r#"[window."a \"quoted\\\u001B\" [name]*"]"#),
        "{budget}"
    );
    assert!(!budget.contains("kernel_nanos =") && !budget.contains("cpu_fallbacks ="));
    assert_eq!(desk.check(&budget).status, PASS);

    Desk::with(leakier())
        .check(&budget)
        .assert_says(FAIL, "dtoh_calls is 2, and must be at most 1");
    let idler = trace(&[launch(10), kernel(10, 20)]);
    Desk::with(idler)
        .check(&budget)
        .assert_says(FAIL, "launches is 1, and must be at least 2");
}

#[test]
fn a_written_budget_suits_several_files_together_and_each_alone() {
    let desk = Desk::with(leakier());
    desk.put("other", trace(&two_steps()));
    assert_eq!(
        desk.run("budget trace other --skip 1 -w ProfilerStep#* -o budget.toml")
            .status,
        PASS
    );
    for files in ["trace other", "trace", "other"] {
        desk.run(&format!("check {files} -b budget.toml"))
            .assert_says(PASS, "warm-up");
    }
}

#[test]
fn a_written_budget_leaves_out_what_was_not_measured() {
    let desk = Desk::with(trace(&[launch(10), kernel(10, 20), launch(30)]));
    let outcome = desk.run("budget trace");
    outcome.assert_says(
        PASS,
        "# Left out, as records were lost: launches, round_trips",
    );
    assert_eq!(desk.check(&outcome.stdout).status, PASS);
    desk.run("budget trace --window absent")
        .assert_says(BAD_INPUT, "\"absent\" cannot be held");
    Desk::with(trace(&[]))
        .run("budget trace")
        .assert_says(BAD_INPUT, "no device work");
}

#[test]
fn diff_names_the_window_the_counter_and_the_kernel() {
    let desk = Desk::with(trace(&two_steps()));
    desk.put("after", leakier().replacen("gemm", "gemm_slow", 1));
    desk.run("diff trace trace").assert_says(PASS, "NO CHANGE");
    desk.run("diff trace after")
        .assert_says(PASS, "launches of gemm_slow");
    let diff = desk.run("diff trace after --format json").json();
    desk.run("diff trace after --output changes.json");
    desk.run("check changes.json")
        .assert_says(BAD_INPUT, "diff");
    let first = &diff["windows"][0];
    assert_eq!(first["name"]["after"], "ProfilerStep#1");
    assert_eq!(first["counters"][0]["counter"], "dtoh_calls");
    assert_eq!(first["counters"][0]["after"], 1);
    assert_eq!(diff["windows"][1]["kernels"].as_array().unwrap().len(), 2);
}

#[test]
fn completions_know_the_commands() {
    Desk::new()
        .run("completions bash")
        .assert_says(PASS, "--budget");
}
