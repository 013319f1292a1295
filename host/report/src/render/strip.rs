//! Launches, copies and waits over time, as rows of bars.

use gpu_ledger_core::Unit;

use crate::part::Part;
use crate::timeline::Activity;
use crate::words::human;
use crate::{Evidence, Report, WindowReport};

const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const LABEL_WIDTH: usize = 10;
const MAX_BARS: usize = 72;
const MAX_STRIPS: usize = 4;

/// A title, and rows no wider than was asked.
pub(super) struct Strip {
    pub(super) title: String,
    pub(super) rows: Vec<String>,
}

/// The strip of the whole run, or else those of its worst ranks or windows.
pub(super) fn strips(report: &Report, width: usize) -> Vec<Strip> {
    let strip = |window: &WindowReport| strip(window, report.evidence, width);
    if let Some(whole) = strip(&report.total) {
        return vec![whole];
    }
    let mut parts: Vec<_> = match &report.ranks[..] {
        [] => report
            .all_windows()
            .filter(|part| part.extras().is_some())
            .collect(),
        ranks => ranks.iter().map(Part::Full).collect(),
    };
    parts.sort_by_cached_key(|part| std::cmp::Reverse(part.verdict()));
    let strips = parts.into_iter().filter_map(|part| strip(&part.expand()));
    strips.take(MAX_STRIPS).collect()
}

fn strip(window: &WindowReport, evidence: Evidence, width: usize) -> Option<Strip> {
    let Activity {
        buckets,
        bucket_nanos,
        unseen,
        ..
    } = &window.timeline.activity;
    if buckets.len() < 2 {
        return None;
    }
    // Every bar covers the same number of buckets, or steady work would look uneven.
    let room = width.saturating_sub(LABEL_WIDTH).clamp(1, MAX_BARS);
    let columns: Vec<_> = buckets
        .chunks(buckets.len().div_ceil(room))
        .map(Activity::sum)
        .collect();
    let rows = Activity::ROWS.iter().enumerate().filter_map(|(row, name)| {
        let peak = columns
            .iter()
            .map(|column| column[row])
            .max()
            .filter(|&peak| peak > 0)?;
        let bar = |count: u64| match (u128::from(count) * 8).div_ceil(peak.into()) {
            0 => '·',
            eighths => BARS[eighths as usize - 1],
        };
        let bars: String = columns.iter().map(|column| bar(column[row])).collect();
        Some(format!("{name:LABEL_WIDTH$}{bars}"))
    });
    let length = human(
        bucket_nanos.saturating_mul(buckets.len() as u64),
        Unit::Nanos,
    );
    let clock = if evidence == Evidence::Sim {
        " on the simulator"
    } else {
        ""
    };
    let mut title = format!("{} over {length}{clock}", Part::Full(window).label());
    if *unseen > 0 {
        title += &format!(" ({unseen} later events dropped)");
    }
    let rows: Vec<_> = rows.collect();
    (!rows.is_empty()).then_some(Strip { title, rows })
}
