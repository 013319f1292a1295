//! A written budget passes the next good run, and fails one more wait or download.

use std::fs;

use serde_json::Value;

use crate::trace::*;
use crate::{BAD_INPUT, Desk, FAIL, PASS};

/// A window for each name, 100 µs apart from 100 on, with one launch each.
fn steps(names: &[&str], more: &[Value]) -> String {
    let windows = names.iter().zip(1..).flat_map(|(name, number)| {
        let start = 100 * number;
        [
            range(name, start, 90),
            launch(start + 1),
            kernel(start + 1, start + 5),
        ]
    });
    trace(&Vec::from_iter(windows.chain(more.iter().cloned())))
}

fn sync(start: u64) -> Value {
    call("cudaStreamSynchronize", start)
}

#[track_caller]
fn assert_holds(good: String, next: String, planted: String) -> String {
    let written = Desk::with(good).run("budget trace");
    Desk::with(next)
        .check(&written.stdout)
        .assert_says(PASS, "PASS");
    Desk::with(planted)
        .check(&written.stdout)
        .assert_says(FAIL, "must be at most");
    written.stderr
}

#[test]
fn numbers_and_hashes_in_names_may_change() {
    for (name, next) in [
        ("decode_8(tokens4000)", "decode_16(tokens64)"),
        ("graph 9fe3c01a", "graph b7d2e4ff"),
        ("req aZ3kQ9xLm2Pq", "req Hh7TbW1cRr8s"),
        ("compile tmpk3j_x9ab", "compile tmpq8zr1mwe"),
    ] {
        assert_holds(
            steps(&[name], &[]),
            steps(&[next], &[]),
            steps(&[next], &[sync(110)]),
        );
    }
}

#[test]
fn the_next_run_may_have_more_or_fewer_steps() {
    let run = |count: usize, planted: &[Value]| {
        let syncs = (1..=count as u64).map(|number| sync(100 * number + 10));
        steps(
            &vec!["step"; count],
            &Vec::from_iter(syncs.chain(planted.iter().cloned())),
        )
    };
    for count in [3, 5] {
        let warnings = assert_holds(run(4, &[]), run(count, &[]), run(count, &[sync(220)]));
        assert!(
            warnings.contains("[total]: no limit on syncs, as they grow"),
            "{warnings}"
        );
    }
}

#[test]
fn a_value_in_a_name_may_change_though_its_windows_differ() {
    let run = |name, more: &[Value]| {
        let syncs = [&[sync(310), sync(410)], more].concat();
        steps(&["decode bs=8", "decode bs=8", name, name], &syncs)
    };
    let warnings = assert_holds(
        run("decode bs=16", &[]),
        run("decode bs=12", &[]),
        run("decode bs=16", &[sync(110)]),
    );
    assert!(
        warnings.contains("[total]: its limits hold only for a run with as many steps"),
        "{warnings}"
    );
}

#[test]
fn what_the_next_run_may_not_meet_gets_a_warning() {
    for (trace, words) in [
        (
            steps(&["job wqzk"], &[]),
            "\"job wqzk\"]: the pattern comes from a name that occurred once",
        ),
        (
            steps(
                &["conv1", "conv2", "conv1", "conv2"],
                &[sync(110), sync(310)],
            ),
            "\"conv2\"]: the pattern keeps a number",
        ),
        (
            steps(&["step"; 2], &[range("epoch", 99, 900)]),
            "\"epoch\"]: its limits hold only for a run",
        ),
    ] {
        let warnings = Desk::with(trace).run("budget trace").stderr;
        assert!(warnings.contains(words), "{warnings}");
    }
    assert_eq!(
        Desk::with(steps(&["step"; 2], &[]))
            .run("budget trace")
            .stderr
            .matches("pattern")
            .count(),
        0
    );
}

#[test]
fn layers_that_differ_keep_their_own_limits() {
    let names = ["conv1", "conv2", "conv1", "conv2"];
    let good = steps(&names, &[sync(110), sync(310)]);
    // The wait moves to the other layer, so the total is the same.
    assert_holds(good.clone(), good, steps(&names, &[sync(110), sync(410)]));
}

#[test]
fn warm_up_is_found_and_no_total_depends_on_it() {
    let warnings = assert_holds(
        steps(
            &["step"; 4],
            &[sync(10), sync(110), range("epoch", 99, 900)],
        ),
        steps(
            &["step"; 6],
            &[
                sync(10),
                sync(20),
                launch(30),
                kernel(30, 40),
                sync(110),
                sync(120),
            ],
        ),
        steps(&["step"; 4], &[sync(310)]),
    );
    assert!(
        warnings.contains("warning: [window.\"step\"]: skip = 1, as the run's start did more"),
        "{warnings}"
    );
    assert!(
        warnings
            .contains("warning: [total]: no limit on syncs, launch_calls, as they include warm-up"),
        "{warnings}"
    );
    let all_judged = Desk::with(steps(&["step"; 4], &[sync(110)])).run("budget trace --skip 0");
    assert!(
        all_judged.stderr.contains("syncs varies from 0 to 1"),
        "{all_judged:?}"
    );
}

#[test]
fn sizes_that_vary_get_room_and_waits_stay_limited_beside_unknown_memory() {
    let uploads = |sizes: [u64; 2], more: &[Value]| {
        let mut events = more.to_vec();
        for (start, bytes) in [110, 210].into_iter().zip(sizes) {
            let mut record = copy("Memcpy HtoD (Host -> Device)", start, start + 5);
            record["args"]["bytes"] = bytes.into();
            events.extend([call("hipMemcpyAsync", start), record]);
        }
        steps(&["step"; 2], &events)
    };
    let warnings = assert_holds(
        uploads([60, 64], &[]),
        uploads([70, 80], &[]),
        uploads([60, 64], &[sync(220)]),
    );
    assert!(
        warnings.contains("unknown_host_memory is waived") && warnings.contains("sizes vary"),
        "{warnings}"
    );
}

#[test]
fn what_is_left_out_is_named_on_standard_error() {
    let lossy = Desk::with(steps(&["step"], &[call("cudaMemcpy", 110)])).run("budget trace");
    assert!(
        lossy.stderr.contains("dtoh_calls") && lossy.stderr.contains("as records were lost"),
        "{lossy:?}"
    );
    let names = Vec::from_iter(('a'..='m').map(String::from));
    let many = Desk::with(steps(
        &Vec::from_iter(names.iter().map(String::as_str)),
        &[],
    ))
    .run("budget trace");
    assert!(
        many.stderr.contains("[window.\"m\"]: no section"),
        "{many:?}"
    );
}

#[test]
fn a_process_with_only_warm_ups_fails_and_its_cases_have_no_pid() {
    let other = [range("step", 500, 90), launch(501)].map(|event| with(event, "pid", 4321));
    let desk = Desk::with(steps(
        &["step"; 2],
        &[&other[..], &[kernel(501, 505)]].concat(),
    ));
    desk.check("[window.step]\nskip = 1\nsyncs = 0")
        .assert_says(FAIL, "occurs 1 time in process 4321, all within `skip`");
    desk.run("budget trace --skip 1 -w step")
        .assert_says(BAD_INPUT, "every file and process");

    fs::copy(desk.path("trace"), desk.path("host_4321.1700000000.json")).unwrap();
    let junit = desk
        .run("check trace host_4321.1700000000.json -b budget.toml -f junit")
        .stdout;
    let cases = Vec::from_iter(junit.lines().filter(|line| line.contains("<testcase")));
    assert!(cases.iter().all(|case| !case.contains("4321")), "{cases:?}");
    for name in [
        "\"step [2] (process 1) in trace\"",
        "\"step (process 2) in input 2\"",
    ] {
        assert!(cases.iter().any(|case| case.contains(name)), "{cases:?}");
    }
}

#[test]
fn a_download_that_ends_each_occurrence_is_a_finding_on_the_pattern() {
    let downloads = |starts: &[u64]| {
        let events = starts
            .iter()
            .flat_map(|&start| [call("cudaMemcpy", start), copy(DOWNLOAD, start, start + 5)]);
        Desk::with(steps(
            &["step 1", "step 2", "step 3", "step 4", "step 5"],
            &Vec::from_iter(events),
        ))
    };
    let desk = downloads(&[110, 210, 310, 410, 510]);
    let finding = "each \"step *\" ends with one";
    desk.run("check trace -o saved.json");
    for outcome in [
        desk.check("[window.\"step *\"]\nround_trips = 0"),
        desk.run("check saved.json"),
    ] {
        outcome.assert_says(PASS, finding);
        assert_eq!(outcome.stdout.matches(finding).count(), 1);
    }
    assert_eq!(desk.report()["windows"][4]["findings"][0]["count"], 4);
    assert!(
        !downloads(&[210, 410])
            .run("check trace")
            .stdout
            .contains(finding)
    );
}
