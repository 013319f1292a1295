//! The trace structs that windows filled, a table each.

use indexmap::IndexMap;
use serde_json::Value;

use super::tables::Table;
use crate::part::Part;
use crate::{Evidence, Report, WindowReport};

/// How many windows have their traces shown. The JSON report has them all.
const MAX_WINDOWS: usize = 12;

pub(super) fn tables(report: &Report) -> impl Iterator<Item = Table> {
    let is_filled = |extras: &WindowReport| extras.traces != Default::default();
    let filled = report
        .all_windows()
        .filter(move |window| window.extras().is_some_and(is_filled));
    filled
        .take(MAX_WINDOWS)
        .flat_map(|window| of_window(&window.expand(), report.evidence == Evidence::Sim))
}

fn of_window(window: &WindowReport, simulated: bool) -> Vec<Table> {
    // Their JSON has every field under its published name, and in its order.
    let traces: IndexMap<String, IndexMap<String, Value>> = serde_json::to_vec(&window.traces)
        .and_then(|json| serde_json::from_slice(&json))
        .unwrap_or_default();
    let table = |(name, fields): (String, IndexMap<String, Value>)| {
        let is_simulated = simulated && name == "kernel_timing";
        let heading = if is_simulated { "simulated" } else { "value" };
        let figures = fields.into_iter().filter(|(_, value)| value.is_u64());
        Table {
            header: vec![
                format!("{}: {name}", Part::Full(window).label()),
                heading.into(),
            ],
            rows: Vec::from_iter(figures.map(|(name, value)| vec![name, value.to_string()])),
            footnotes: Vec::new(),
        }
    };
    traces.into_iter().map(table).collect()
}
