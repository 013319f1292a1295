//! Captures of the frames that firmware sends.

use std::collections::HashMap;
use std::io::{self, BufRead};

use anyhow::{Result, ensure};
use gpu_ledger_core::Gap;
use gpu_ledger_core::wire::{Damage, Decoder, ReceivedWindow, Receiver, VERSION, WireError};
use gpu_ledger_report::source::Compactor;
use gpu_ledger_report::{Evidence, Report, WindowReport};

/// A window can be 30 bytes on the wire, and is many times that in a report.
const MAX_WINDOWS: usize = 500_000;

/// Whether an input that starts with `head` is a capture. `head` is the whole input or its first
/// 64 KiB, and no other format has claimed it.
pub(super) fn recognises(head: &[u8]) -> bool {
    // How the first frame of a run starts, for a capture in which no frame is whole.
    let starts_a_run = head.starts_with(&[0, 2, VERSION]);
    let mut decoder = Decoder::new();
    let mut results = head.iter().filter_map(|&byte| decoder.push(byte));
    starts_a_run || results.any(|result| result != Err(WireError::Corrupt))
}

/// Reads a capture from its first byte.
pub(super) fn read(mut input: impl BufRead) -> Result<Report> {
    let mut report = Report::new(Evidence::Firmware);
    let mut receiver = Receiver::new();
    let (mut compactor, mut occurrences) = (Compactor::default(), HashMap::new());
    let mut keep = |windows: &mut Vec<_>, received: &ReceivedWindow| {
        let mut window = compactor.compact(window_report(received));
        window.occurrence = *occurrences
            .entry(window.name.clone())
            .and_modify(|n| *n += 1)
            .or_insert(1);
        windows.push(window);
    };
    loop {
        let bytes = match input.fill_buf() {
            Ok([]) => break,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            other => other?,
        };
        receiver.feed(bytes, |window| keep(&mut report.compact_windows, window));
        let length = bytes.len();
        input.consume(length);
        ensure!(
            report.compact_windows.len() <= MAX_WINDOWS,
            "the capture holds more than {MAX_WINDOWS} windows; capture fewer runs, or have the \
             firmware join them with Tally::append before it sends them"
        );
    }
    let summary = receiver.finish(|window| keep(&mut report.compact_windows, window));
    if let Some(error) = summary.damage.incompatibility {
        ensure!(summary.frames != 0, error);
        report.notes.push(format!("A frame was refused: {error}."));
    }

    let total = &mut report.total;
    total.tally = summary.total;
    total.source_verdict = summary.verdict;
    if summary.damage != Damage::NONE {
        let detail = describe(&summary.damage);
        total.gap_details.insert(Gap::LostFrames, detail);
    }
    if summary.damage.unfinished != 0 {
        let detail = "the sender restarted, the capture stopped early, or no End frame was sent";
        total.gap_details.insert(Gap::Interrupted, detail.into());
    }
    Ok(report)
}

fn window_report(window: &ReceivedWindow) -> WindowReport {
    let mut report = WindowReport::new(match window.name.as_str() {
        "" => "(unnamed)",
        name => name,
    });
    report.tally = window.tally;
    report.source_verdict = window.verdict;
    report.traces.kernel_timing = window.kernel_timing;
    report.traces.transfer_budget = window.transfer_budget;
    report.traces.final_result = window.final_result;
    report.traces.execution = window.execution.clone();
    report.traces.dispatch = window.dispatch;
    if let Some(execution) = &window.execution {
        let reasons = execution.cpu_fallback_reasons.iter();
        report.fallback_reasons = reasons.map(|reason| reason.to_string()).collect();
    }
    report
}

fn describe(damage: &Damage) -> String {
    let counts = [
        ("unreadable stretches", damage.unreadable),
        ("missing frames", damage.lost),
        ("frames out of order", damage.repeated),
        (
            "traces that cannot be added to their window",
            damage.refused,
        ),
        ("runs with no end", damage.unfinished),
    ];
    let found = counts.into_iter().filter(|&(_, count)| count != 0);
    let found: Vec<_> = found.map(|(what, n)| format!("{what}: {n}")).collect();
    found.join(", ")
}
