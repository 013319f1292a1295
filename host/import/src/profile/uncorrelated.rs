//! Records with no host call to place them by, and the windows that they leave a gap in.

use std::cmp::Reverse;
use std::collections::HashMap;

use gpu_ledger_core::{Counter, CounterSet, Gap};
use gpu_ledger_report::source::CompactWindow;

use super::actions::{Action, HOST_ONLY};
use super::{Interval, Name};

/// Something that happened, but cannot be placed in any window.
pub(super) struct UncorrelatedRecord {
    pub(super) process: Option<u64>,
    /// It was issued at this time or before; `None` if that was before the recording began.
    pub(super) latest: Option<i64>,
    pub(super) action: Action,
    pub(super) name: Name,
    pub(super) time: Option<Interval>,
}

/// Finds the uncorrelated records that a window may have issued: those that did not run before it opened.
pub(super) struct UncorrelatedIndex {
    /// For each process, or for none that is known, the records from the latest back. Each has its
    /// time, and the counters that it and the later ones touch.
    by_process: HashMap<Option<u64>, Vec<(i64, CounterSet)>>,
    all: CounterSet,
}

impl UncorrelatedIndex {
    pub(super) fn new(records: &[UncorrelatedRecord]) -> Self {
        let mut by_process: HashMap<_, Vec<_>> = HashMap::new();
        for record in records {
            let Some(latest) = record.latest else {
                continue;
            };
            // Where one host record is missing, those of waits and allocations may be too.
            let touched = record.action.counters().union(HOST_ONLY);
            by_process
                .entry(record.process)
                .or_default()
                .push((latest, touched));
        }
        let mut all = CounterSet::EMPTY;
        for records in by_process.values_mut() {
            records.sort_unstable_by_key(|&(latest, _)| Reverse(latest));
            let mut later = CounterSet::EMPTY;
            for (_, touched) in records {
                later = later.union(*touched);
                *touched = later;
            }
            all = all.union(later);
        }
        Self { by_process, all }
    }

    /// The total has the records themselves. It lacks their order and their host calls.
    pub(super) fn note_in_total(&self, total: &mut CompactWindow) {
        let lacking = HOST_ONLY.union(Counter::RoundTrips.into());
        let count = self.by_process.values().map(Vec::len).sum();
        note(
            total,
            count,
            self.all.without(CounterSet::ALL.without(lacking)),
        );
    }

    /// Notes the gap in a window of `process` that opened at `start`.
    pub(super) fn note_in_window(&self, window: &mut CompactWindow, process: u64, start: i64) {
        let (count, touched) = self.since(process, start);
        note(window, count, touched);
    }

    fn since(&self, process: u64, start: i64) -> (usize, CounterSet) {
        let lists = [Some(process), None]
            .into_iter()
            .filter_map(|key| self.by_process.get(&key));
        lists.fold((0, CounterSet::EMPTY), |(count, touched), records| {
            let later = &records[..records.partition_point(|&(latest, _)| latest >= start)];
            (
                count + later.len(),
                later.last().map_or(touched, |last| touched.union(last.1)),
            )
        })
    }
}

fn note(window: &mut CompactWindow, count: usize, mut touched: CounterSet) {
    if count == 0 {
        return;
    }
    if window.tally.totals().dtoh_calls == 0 && !touched.contains(Counter::DtohCalls) {
        touched = touched.without(Counter::RoundTrips.into());
    }
    let cause = format!("records with no host call to place them: {count}");
    window.note_gap(Gap::UnknownIssuer, touched, cause);
}
