//! Finds the host call that issued a device record.

use std::collections::HashMap;

use super::{Call, Work};

/// The calls by correlation id, process and time.
pub(super) struct CallIndex {
    entries: Vec<Entry>,
    /// Whether each call is the driver's half of a runtime call, with which it shares its id.
    pub(super) is_inner: Vec<bool>,
    /// The lowest id of each process.
    first_ids: HashMap<u64, u64>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    correlation: u64,
    process: u64,
    start: i64,
    /// Of two calls that start together, the outer comes first.
    end: std::cmp::Reverse<i64>,
    call: usize,
}

impl CallIndex {
    pub(super) fn new(calls: &[Call]) -> Self {
        let entry = |(place, call): (usize, &Call)| {
            let (start, end) = call
                .time
                .map_or((i64::MIN, i64::MIN), |time| (time.start, time.end));
            Some(Entry {
                correlation: call.correlation?,
                process: call.thread.process,
                start,
                end: std::cmp::Reverse(end),
                call: place,
            })
        };
        let mut entries: Vec<_> = calls.iter().enumerate().filter_map(entry).collect();
        entries.sort_unstable();
        let mut is_inner = vec![false; calls.len()];
        entries.dedup_by(|inner, outer| {
            let (inner_call, outer_call) = (&calls[inner.call], &calls[outer.call]);
            is_inner[inner.call] = inner.correlation == outer.correlation
                && inner_call.thread == outer_call.thread
                && inner_call.name != outer_call.name
                && inner.end.0 <= outer.end.0;
            is_inner[inner.call]
        });
        let mut first_ids = HashMap::new();
        for run in entries.chunk_by(|a, b| a.process == b.process) {
            first_ids
                .entry(run[0].process)
                .or_insert(run[0].correlation);
        }
        Self {
            entries,
            is_inner,
            first_ids,
        }
    }

    /// Whether the id of `work` is below that of every recorded call. A process numbers its calls in order.
    pub(super) fn precedes_calls(&self, work: &Work) -> bool {
        let first = match work.process {
            Some(process) => self.first_ids.get(&process).copied(),
            None => self.entries.first().map(|entry| entry.correlation),
        };
        (work.correlation.zip(first)).is_some_and(|(id, first)| id < first)
    }

    pub(super) fn issuer(&self, work: &Work) -> Option<usize> {
        let mut matches = equal_range(&self.entries, work.correlation?, |entry| entry.correlation);
        if let Some(process) = work.process {
            matches = equal_range(matches, process, |entry| entry.process);
        }
        let (first, last) = matches.first().zip(matches.last())?;
        if first.process != last.process {
            return None;
        }
        // An id comes again when runs are joined into one file. Work follows its own call.
        let start = if matches.len() == 1 {
            i64::MAX
        } else {
            work.time?.start
        };
        let earlier = matches.partition_point(|entry| entry.start <= start);
        Some(matches[earlier.saturating_sub(1)].call)
    }
}

fn equal_range(entries: &[Entry], wanted: u64, key: fn(&Entry) -> u64) -> &[Entry] {
    let rest = &entries[entries.partition_point(|entry| key(entry) < wanted)..];
    &rest[..rest.partition_point(|entry| key(entry) == wanted)]
}
