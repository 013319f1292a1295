//! The differences between two runs, for a terminal.

use gpu_ledger_core::{Counter, Unit};
use indexmap::IndexMap;

use super::page::{BOLD, DIM, Page};
use super::tables::Table;
use crate::diff::{Change, Pair};
use crate::words::{counted, exact, gap_mark, human};
use crate::{Diff, Evidence, TextStyle};

const MAX_PARTS: usize = 12;
const KERNELS_OF_TOTAL: usize = 10;
const KERNELS_OF_PART: usize = 3;

impl Diff {
    /// The changes as text: the total, and then the ranks and windows that changed most.
    pub fn to_text(&self, style: TextStyle) -> String {
        let mut page = Page::new(style);
        let headline = match self.is_empty() {
            true => "NO CHANGE".into(),
            false => format!(
                "CHANGED  {}, {} and {}",
                counted(self.total.counters.len() as u64, "counter"),
                counted(self.total.kernels.len() as u64, "kernel"),
                counted(self.windows.len() as u64, "window"),
            ),
        };
        page.line(&headline, BOLD);
        let Pair { before, after } = self.evidence;
        page.line(
            &format!("evidence: {} → {}", before.name(), after.name()),
            DIM,
        );
        if before == Evidence::Sim || after == Evidence::Sim {
            page.line("times on the simulator say nothing of a GPU", DIM);
        }
        if self.is_partial {
            page.line(
                "a run has gaps, so a change may not show; ≥ and ~ mark the counts that they touch",
                DIM,
            );
        }
        if !self.not_compared.is_empty() {
            let names = Vec::from_iter(self.not_compared.members().map(Counter::name)).join(", ");
            page.line(
                &format!("not compared, since a run lacks them: {names}"),
                DIM,
            );
        }
        if !self.total.is_empty() {
            part(&mut page, &self.total, 1, KERNELS_OF_TOTAL);
        }

        let mut groups = alike(self.ranks.iter().chain(&self.windows));
        groups.sort_by_key(|(change, _)| std::cmp::Reverse(counts(change).count()));
        let hidden: u64 = groups.iter().skip(MAX_PARTS).map(|(_, count)| count).sum();
        for (change, count) in groups.into_iter().take(MAX_PARTS) {
            part(&mut page, change, count, KERNELS_OF_PART);
        }
        if hidden > 0 {
            page.blank_line();
            page.line(
                &format!("--format json has {}", counted(hidden, "more window")),
                DIM,
            );
        }
        page.into_text()
    }
}

/// The changes to everything but time.
fn counts(change: &Change) -> impl Iterator<Item = (Counter, Pair<u64>)> {
    let all = change
        .counters
        .iter()
        .map(|change| (change.counter, change.value));
    all.filter(|(counter, _)| counter.unit() != Unit::Nanos)
}

/// The first of each set of windows that changed in the same way, and the size of the set.
fn alike<'a>(changes: impl Iterator<Item = &'a Change>) -> Vec<(&'a Change, u64)> {
    let mut groups = IndexMap::new();
    for change in changes {
        let sides = (change.name.before.is_some(), change.name.after.is_some());
        let key = (&change.family, sides, counts(change).collect::<Vec<_>>());
        groups.entry(key).or_insert((change, 0)).1 += 1;
    }
    groups.into_values().collect()
}

fn part(page: &mut Page, change: &Change, count: u64, max_kernels: usize) {
    let mut title = match (&change.name.before, &change.name.after) {
        (Some(before), Some(after)) if before != after => format!("{before} → {after}"),
        (Some(name), None) => format!("{name}: gone"),
        (None, Some(name)) => format!("{name}: new"),
        (name, _) => name.clone().unwrap_or_default(),
    };
    if count > 1 {
        title += &format!(", and {} more like it", count - 1);
    }
    page.blank_line();
    page.line(&title, BOLD);

    let counters = change.counters.iter().map(|change| {
        let counter = change.counter;
        row(
            counter.name(),
            change.value,
            change
                .may_be_short
                .map(|has_gap| if has_gap { gap_mark(counter) } else { "" }),
            counter.unit(),
        )
    });
    let kernels = change.kernels.iter().take(max_kernels).map(|kernel| {
        let name = kernel.name.strip_prefix("void ").unwrap_or(&kernel.name);
        if kernel.launches.before == kernel.launches.after {
            let nanos = kernel.nanos.map(Option::unwrap_or_default);
            row(
                &format!("time of {name}"),
                nanos,
                Pair::default(),
                Unit::Nanos,
            )
        } else {
            row(
                &format!("launches of {name}"),
                kernel.launches,
                Pair::default(),
                Unit::Count,
            )
        }
    });
    let hidden = change.kernels.len().saturating_sub(max_kernels) as u64;
    let table = Table {
        header: ["", "before", "after", "change"].map(String::from).into(),
        rows: counters.chain(kernels).collect(),
        footnotes: (hidden > 0)
            .then(|| format!("and {}", counted(hidden, "more kernel")))
            .into_iter()
            .collect(),
    };
    if !table.rows.is_empty() {
        page.table(&table);
    }
}

fn row(name: &str, value: Pair<u64>, marks: Pair<&str>, unit: Unit) -> Vec<String> {
    let Pair { before, after } = value;
    let figure = if human(before, unit) == human(after, unit) {
        exact
    } else {
        human
    };
    let sign = if after > before { '+' } else { '-' };
    let mut change = format!("{sign}{}", human(before.abs_diff(after), unit));
    if before > 0 && after > 0 {
        change += &format!(
            " ({sign}{:.1}%)",
            100.0 * before.abs_diff(after) as f64 / before as f64
        );
    }
    vec![
        name.into(),
        marks.before.to_owned() + &figure(before, unit),
        marks.after.to_owned() + &figure(after, unit),
        change,
    ]
}
