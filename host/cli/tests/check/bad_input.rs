//! Input that is cut, corrupt or out of all proportion.

use crate::trace::*;
use crate::{BAD_INPUT, Desk};

#[test]
fn a_cut_trace_is_refused_with_its_position() {
    let object = trace(&two_steps()).into_bytes();
    let array = serde_json::to_vec(&two_steps()).unwrap();
    for whole in [gzipped(&object), object, array] {
        for length in (2..whole.len()).rev().step_by(whole.len() / 12) {
            let outcome = Desk::with(&whole[..length]).check("[total]\nhtod_calls = 0");
            outcome.assert_says(BAD_INPUT, "cut short");
            outcome.assert_says(BAD_INPUT, &format!("byte {length}"));
        }
    }
}

#[test]
fn a_corrupt_trace_is_refused_with_its_cause() {
    let clean = trace(&two_steps());
    let mut bad_checksum = gzipped(clean.as_bytes());
    *bad_checksum.iter_mut().nth_back(5).unwrap() ^= 1;
    let cases: [(Vec<u8>, &str); 10] = [
        (
            b"[{\"ph\": \"X\"},\n {\"ts\": 1 2}]".into(),
            "line 2, byte 24: the trace is corrupt: expected `,` or `}`",
        ),
        (
            b"[{}, 7]".into(),
            "line 1, byte 5: expected an event, and found `7`",
        ),
        (clean.repeat(2).into(), "more after the end of the trace"),
        (
            clean.replace("traceEvents", "events").into(),
            "no `traceEvents`",
        ),
        (bad_checksum, "the gzip stream is corrupt"),
        (gzipped(&gzipped(clean.as_bytes())), "packed twice"),
        (b"\x28\xb5\x2f\xfd".into(), "packed with zstd"),
        (b"".into(), "the file is empty"),
        (b"[total]\nsyncs = 0".into(), "not a PyTorch trace"),
        (
            br#"{"schema": 1, "evidence": "cuda""#.into(),
            "cannot read this gpu-ledger report",
        ),
    ];
    for (content, cause) in cases {
        Desk::with(content)
            .run("check trace")
            .assert_says(BAD_INPUT, cause);
    }
}

#[test]
fn absurd_nesting_is_refused_at_a_stated_limit() {
    for close in ["]", ""] {
        let nested = format!(
            "[{{\"args\": {{\"a\": {}{}}}}}]",
            "[".repeat(200_000),
            close.repeat(200_000)
        );
        Desk::with(nested)
            .run("check trace")
            .assert_says(BAD_INPUT, "deeper than the limit of 512 levels");
    }
    let events: Vec<_> = (1..=1200)
        .flat_map(|n| [range("r", 0, 1_000_000), call("cudaFree", n)])
        .collect();
    let cause = "ranges nest 1200 deep on average, and the limit is 256";
    Desk::with(trace(&events))
        .run("check trace")
        .assert_says(BAD_INPUT, cause);
}

#[test]
#[ignore = "inflates 100 MB, which is slow when not optimised"]
fn a_bomb_is_refused_at_a_stated_limit() {
    for (start, filler, cause) in [
        (
            &b"[{\"name\": \""[..],
            b'k',
            "longer than the limit of 16 MiB",
        ),
        (
            b"SQLite format 3\0",
            0,
            "past the limit of 200 times their size",
        ),
    ] {
        let bomb = [gzipped(start), gzipped(&vec![filler; 1 << 20]).repeat(4096)].concat();
        Desk::with(bomb)
            .run("check trace")
            .assert_says(BAD_INPUT, cause);
    }
}

#[test]
fn a_bad_budget_is_named_with_its_line_and_stays_text() {
    let desk = Desk::with(trace(&two_steps()));
    let cause = r"budget.toml: line 2: unknown key `sync\u{1b}`; the nearest known key is `syncs`";
    desk.check("[total]\n\"sync\\u001b\" = 0")
        .assert_says(BAD_INPUT, cause);
    desk.run("check trace --budget absent.toml")
        .assert_says(BAD_INPUT, "absent.toml: cannot read");
    desk.run("check \x1b[2J")
        .assert_says(BAD_INPUT, r"\u{1b}[2J: No such file");
}

#[test]
#[ignore = "reads 256 MiB, which is slow when not optimised"]
fn a_saved_report_is_refused_at_a_stated_limit() {
    let endless = [&br#"{"schema":1,"device":""#[..], &vec![b'k'; 257 << 20]].concat();
    let outcome = crate::Outcome::of(Desk::new().command("check -").write_stdin(endless));
    outcome.assert_says(BAD_INPUT, "longer than the limit of 256 MiB");
}

#[test]
fn a_nested_trace_or_another_profilers_is_refused_even_in_a_folder() {
    let good = trace(&two_steps());
    let renamed = good.replace("traceEvents", "events");
    let process = |name| {
        format!(
            r#"{{"traceEvents": [{{}}, {{"ph": "M", "name": "process_name", "args": {{"name": "{name}"}}}}]}}"#
        )
    };
    for (text, cause) in [
        (format!("[{good}]"), "nested"),
        (
            format!(r#"{{"traceEvents": [{{"rank": 1, "trace": {good}}}]}}"#),
            "nested",
        ),
        (format!(r#"{{"ranks": [{good}]}}"#), "nested"),
        (format!(r#"{{"traceEvents": [{renamed}]}}"#), "nested"),
        (renamed, "nested"),
        ("]\0\0\x01\0".into(), "packed with lzma"),
        (process("/device:GPU:0"), "TensorFlow"),
        (process("CPU HIP API"), "rocprof"),
        (
            r#"[{"ph": "X", "name": "k", "args": {"BeginNs": "5"}}]"#.into(),
            "rocprof",
        ),
        (r#"{"rocprofiler-sdk-tool": []}"#.into(), "rocprof"),
        ("\"Kind\",\"Agent_Id\",\"Queue_Id\"\n".into(), "rocprof"),
        (
            r#"[{"ph": "X", "cat": "fee", "name": "main", "ts": 1, "dur": 2}]"#.into(),
            "another tool's trace",
        ),
    ] {
        let desk = Desk::new();
        desk.put("job/rank0.json", &good);
        desk.put("job/rank1", text);
        desk.run("check job").assert_says(BAD_INPUT, cause);
    }
}

#[test]
fn an_archive_among_the_ranks_is_refused_and_a_checkpoint_is_not() {
    for (name, status, words) in [
        ("rank1.zip", BAD_INPUT, "packed with zip"),
        ("rank1", BAD_INPUT, "packed with zip"),
        ("model.pt", crate::PASS, "left out"),
    ] {
        let desk = Desk::new();
        desk.put("job/rank0.json", trace(&two_steps()));
        desk.put(&format!("job/{name}"), b"PK\x03\x04\x14\0");
        desk.run("check job").assert_says(status, words);
    }
}
