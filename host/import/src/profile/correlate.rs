//! Matches device work to the host calls that issued it, by process and correlation id, and turns
//! each pair into the core's `Op`s.

use std::collections::HashMap;

use gpu_ledger_abi::{Class, GRAPH_WORK, class_of, copy_op};
use gpu_ledger_core::{Counter, CounterSet, Direction, Gap, Op};

use super::api::is_copy_kernel;
use super::{Call, HostMemory, Interval, Name, Names, Profile, Work, WorkKind, keep_earliest};

/// One thing that a host call did.
pub(super) struct Step {
    pub(super) process: u64,
    /// When the call began.
    pub(super) issued: i64,
    /// The call's index in the profile.
    pub(super) call: usize,
    pub(super) action: Action,
    /// The name and the time of the device's record, or else of the call.
    pub(super) name: Name,
    pub(super) time: Option<Interval>,
}

#[derive(Clone, Copy)]
pub(super) enum Action {
    Op(Op),
    /// A query, and how many in a row its thread has now found unfinished.
    Query(u64),
    Failed,
    /// It may have raised these counters. That is no sign that the device was used.
    Opaque(CounterSet),
}

impl Action {
    /// What is left of it with no time to place it by.
    fn op(self) -> Option<Op> {
        match self {
            Self::Op(op) => Some(op),
            Self::Opaque(counters) => Some(opaque(counters)),
            Self::Query(_) | Self::Failed => None,
        }
    }
}

/// Something that happened, but cannot be placed in any window.
pub(super) struct UncorrelatedRecord {
    pub(super) process: Option<u64>,
    /// It was issued at this time or before.
    pub(super) latest: i64,
    pub(super) op: Op,
    pub(super) name: Name,
    pub(super) time: Option<Interval>,
}

#[derive(Default)]
pub(super) struct Correlated {
    /// By process, and then in the order of issue.
    pub(super) steps: Vec<Step>,
    pub(super) uncorrelated: Vec<UncorrelatedRecord>,
    /// From when there was managed memory whose migrations were not recorded.
    pub(super) managed_since: Option<i64>,
}

pub(super) fn correlate(profile: &Profile) -> Correlated {
    let Profile {
        calls, work, names, ..
    } = profile;
    let index = CallIndex::new(calls);
    let mut pairs: Vec<(Option<usize>, &Work)> =
        work.iter().map(|work| (index.issuer(work), work)).collect();
    pairs.retain(|(issuer, work)| issuer.is_none() || work.kind != WorkKind::Wait);
    pairs.sort_by_key(|(issuer, work)| (*issuer, work.time.map(|time| time.start)));
    let (unmatched, mut issued) =
        pairs.split_at(pairs.partition_point(|(issuer, _)| issuer.is_none()));

    // The two clocks can be apart, so that work seems to start before its call did.
    let lead = |(issuer, work): &(Option<usize>, &Work)| {
        Some(
            calls[(*issuer)?]
                .time?
                .start
                .saturating_sub(work.time?.start),
        )
    };
    let skew = issued.iter().filter_map(lead).fold(0, i64::max);
    let mut found = Correlated::default();
    for (_, work) in unmatched {
        let hidden = hides_copy(work, names).then(|| opaque(hidden_copy()));
        let ops = [op_of(work, None)].into_iter().chain(hidden);
        found.uncorrelated.extend(ops.map(|op| UncorrelatedRecord {
            process: work.process,
            latest: (work.time).map_or(i64::MAX, |time| time.start.saturating_add(skew)),
            op,
            name: work.name,
            time: work.time,
        }));
    }

    let migrations_recorded = work.iter().any(|work| {
        matches!(
            work.kind,
            WorkKind::Copy {
                host: HostMemory::Migrated,
                ..
            }
        )
    });
    let (mut first_alloc, mut first_use) = (None, profile.managed_touched);
    let mut classes = HashMap::new();
    for (place, call) in calls.iter().enumerate() {
        let own;
        (own, issued) = issued.split_at(
            issued
                .iter()
                .take_while(|(issuer, _)| *issuer == Some(place))
                .count(),
        );
        if index.is_inner[place] {
            continue;
        }
        let class = *classes
            .entry(call.name)
            .or_insert_with(|| class_of(names.text(call.name)));
        match class {
            _ if call.failed == Some(true) => {}
            Class::ManagedAlloc => keep_earliest(&mut first_alloc, call.time),
            Class::OnManaged => keep_earliest(&mut first_use, call.time),
            _ => {}
        }
        found.add_call(place, call, class, own, names);
    }
    if !migrations_recorded {
        // Memory that is used before any is allocated was there when recording began.
        let was_there = first_use.is_some_and(|used| first_alloc.is_none_or(|made| used < made));
        found.managed_since = if was_there {
            Some(i64::MIN)
        } else {
            first_alloc
        };
    }
    found
        .steps
        .sort_by_key(|step| (step.process, step.issued, calls[step.call].correlation));
    number_queries(&mut found.steps, calls);
    found
}

/// Counts each thread's queries in a row. An operation, or a query that succeeds, ends the run. A
/// thread that has issued no work is a watchdog, and its queries are not the hot path spinning.
fn number_queries(steps: &mut [Step], calls: &[Call]) {
    let mut streaks = HashMap::new();
    for step in steps {
        let call = &calls[step.call];
        if let Action::Op(_) = step.action {
            streaks.insert(call.thread, 0);
        } else if let Action::Query(number) = &mut step.action
            && let Some(streak) = streaks.get_mut(&call.thread)
        {
            *streak = if call.failed == Some(false) {
                0
            } else {
                *streak + 1
            };
            *number = *streak;
        }
    }
}

impl Correlated {
    fn add_call(
        &mut self,
        place: usize,
        call: &Call,
        class: Class,
        own: &[(Option<usize>, &Work)],
        names: &Names,
    ) {
        let process = call.thread.process;
        let mut add = |action: Action, name, time| match (call.time, action.op()) {
            (Some(Interval { start: issued, .. }), _) => self.steps.push(Step {
                process,
                issued,
                call: place,
                action,
                name,
                time,
            }),
            (None, Some(op)) => self.uncorrelated.push(UncorrelatedRecord {
                process: Some(process),
                latest: i64::MAX,
                op,
                name,
                time,
            }),
            (None, _) => {}
        };
        let mut waited = false;
        for (_, work) in own {
            // One call waits once, however many records it has.
            let op = op_of(work, Some(if waited { Class::GraphLaunch } else { class }));
            waited |= op.wait().is_some();
            add(Action::Op(op), work.name, work.time);
            // A copy call may name its direction, and is handled below.
            if hides_copy(work, names) && !matches!(class, Class::Copy { .. }) {
                add(Action::Opaque(hidden_copy()), work.name, work.time);
            }
        }

        let has = |wanted: fn(WorkKind) -> bool| own.iter().any(|(_, work)| wanted(work.kind));
        let lost = |counters| {
            Action::Op(Op::Unmeasured {
                gap: Gap::LostRecords,
                counters,
            })
        };
        let action = match class {
            Class::Sync => Action::Op(Op::Sync),
            Class::Query => Action::Query(0),
            Class::Other | Class::OnManaged | Class::HostAlloc => return,
            _ if call.failed == Some(true) && own.is_empty() => Action::Failed,
            Class::Launch if !has(|kind| kind == WorkKind::Kernel) => lost(KERNEL),
            // HIP does some copies with a kernel, and then records no direction or size.
            Class::Copy { direction, .. } if !has(|kind| matches!(kind, WorkKind::Copy { .. })) => {
                lost(copy_counters(direction))
            }
            Class::Alloc | Class::ManagedAlloc => Action::Op(Op::Alloc),
            Class::Free { blocking } => Action::Op(Op::Free { blocking }),
            Class::Load => Action::Op(Op::Load),
            Class::Opaque(counters) => Action::Opaque(counters),
            _ if !own.is_empty() => return,
            Class::GraphLaunch => lost(GRAPH_WORK),
            Class::Memset => Action::Op(Op::Memset),
            _ => Action::Opaque(HOST_ONLY),
        };
        add(action, call.name, call.time);
    }
}

const KERNEL: CounterSet =
    CounterSet::of(&[Counter::Launches, Counter::KernelNanos, Counter::RoundTrips]);
/// The counters that are known from host records alone.
pub(super) const HOST_ONLY: CounterSet = CounterSet::of(&[Counter::Syncs, Counter::Allocs]);

/// The counters that `op` raises, or would raise if all about it were known.
pub(super) fn counters_of(op: Op) -> CounterSet {
    let mut all = CounterSet::EMPTY;
    op.counts(true, |counter, _| all = all.union(counter.into()));
    op.gaps(|_, counters| all = all.union(counters));
    if op.leaves_download(false) {
        all.union(Counter::RoundTrips.into())
    } else {
        all
    }
}

fn copy_counters(direction: Option<Direction>) -> CounterSet {
    use Direction::*;
    let possible = [HostToDevice, DeviceToHost, DeviceToDevice, HostToHost].into_iter();
    let possible = possible.filter(|&candidate| direction.is_none_or(|known| known == candidate));
    possible
        .map(|direction| counters_of(Op::blocking_copy(direction, 0)))
        .fold(CounterSet::EMPTY, CounterSet::union)
}

fn hides_copy(work: &Work, names: &Names) -> bool {
    work.kind == WorkKind::Kernel && is_copy_kernel(names.text(work.name))
}

fn hidden_copy() -> CounterSet {
    copy_counters(None).without(HOST_ONLY)
}

fn opaque(counters: CounterSet) -> Op {
    let gap = Gap::OpaqueCall;
    Op::Unmeasured { gap, counters }
}

fn op_of(work: &Work, issuer: Option<Class>) -> Op {
    match work.kind {
        WorkKind::Kernel => {
            let (kernel, nanos) = (work.name, work.time.map(Interval::nanos));
            match issuer {
                Some(Class::Launch) => Op::Launch { kernel, nanos },
                _ => Op::GraphKernel { kernel, nanos },
            }
        }
        WorkKind::Memset => Op::Memset,
        WorkKind::Graph => opaque(GRAPH_WORK),
        WorkKind::Wait => Op::Unmeasured {
            gap: Gap::UnknownIssuer,
            counters: Counter::Syncs.into(),
        },
        WorkKind::Copy {
            direction: None, ..
        } => opaque(copy_counters(None)),
        WorkKind::Copy {
            direction: Some(direction),
            bytes,
            host,
        } => {
            let pageable = match (issuer, host) {
                // Neither a graph's node nor a migration blocks the call.
                (Some(Class::GraphLaunch), _) | (_, HostMemory::Migrated) => Some(false),
                (_, HostMemory::Pageable) => Some(true),
                // With no issuer, `syncs` has a gap whatever the memory is.
                (Some(Class::Copy { .. }), HostMemory::Pinned) | (None, _) => Some(false),
                _ => None,
            };
            let blocking = matches!(issuer, Some(Class::Copy { blocking: true, .. }));
            copy_op(direction, bytes, blocking, pageable)
        }
    }
}

/// The calls by correlation id, process and time.
struct CallIndex {
    entries: Vec<Entry>,
    /// Whether each call is the driver's half of a runtime call, with which it shares its id.
    is_inner: Vec<bool>,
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
    fn new(calls: &[Call]) -> Self {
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
        Self { entries, is_inner }
    }

    fn issuer(&self, work: &Work) -> Option<usize> {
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
