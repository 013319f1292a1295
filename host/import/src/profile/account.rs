//! From a profile to its report: the total, a window for each range, and what each may have missed.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use anyhow::{Result, ensure};
use gpu_ledger_core::{Counter, CounterSet, Gap};
use gpu_ledger_report::source::{Accumulator, Call, CompactWindow, Site};
use gpu_ledger_report::{Event, Evidence, Report, Span, Timeline};

use super::correlate::{
    Action, Correlated, HOST_ONLY, Step, UncorrelatedRecord, correlate, counters_of,
};
use super::origin::sites;
use super::{Interval, Profile, Scope, WorkKind};

/// Each step is counted once for every range around it. Past the first million, they may have this
/// many on average.
const MAX_MEAN_DEPTH: usize = 256;

/// Sizes of allocations, pinned allocations and the calls that launch graphs are not read from a trace.
const NOT_IMPORTED: CounterSet =
    CounterSet::ALLOCATED_BYTES.union(CounterSet::of(&[Counter::LaunchCalls, Counter::HostAllocs]));

pub(crate) fn report(
    mut profile: Profile,
    evidence: Evidence,
    timeline_events: usize,
) -> Result<Report> {
    let sites = sites(&mut profile);
    profile
        .ranges
        .sort_by_key(|range| (range.time.start, Reverse(range.time.end)));
    let found = correlate(&profile);
    let visits: usize = profile
        .ranges
        .iter()
        .map(|range| steps_in(&found.steps, range).len())
        .sum();
    ensure!(
        visits <= 1_000_000 + MAX_MEAN_DEPTH * found.steps.len(),
        "ranges nest {} deep on average, and the limit is {MAX_MEAN_DEPTH}",
        visits / found.steps.len().max(1)
    );
    let clock = Clock::of(&profile);
    let mut report = Report::new(evidence);

    let mut total = Accumulator::new(CompactWindow::new("total".into(), 1));
    for steps in found.steps.chunk_by(|a, b| a.process == b.process) {
        total.next_process();
        record(&mut total, steps, &profile, &sites);
    }
    for record in &found.uncorrelated {
        total.record_unordered(record.op, profile.names.text(record.name));
    }
    let mut total = total.finish();
    // The total has the uncorrelated records themselves. It lacks their order and their host calls.
    let uncorrelated = UncorrelatedIndex::new(&found.uncorrelated);
    let counted = CounterSet::ALL.without(HOST_ONLY.union(Counter::RoundTrips.into()));
    let touched = uncorrelated.all.without(counted);
    note_uncorrelated(&mut total, found.uncorrelated.len(), touched);

    // Some calls are never recorded, and show only through their device records.
    let is_device_unrecorded = total.tally.gaps().contains(Gap::LostRecords)
        && profile.work.iter().all(|work| work.kind == WorkKind::Wait);
    let unrecorded = is_device_unrecorded.then_some("the trace has no device record at all");
    let shared_gaps = [
        (
            Gap::LostRecords,
            CounterSet::OBSERVED,
            profile.damage.as_deref(),
        ),
        (
            Gap::LostRecords,
            CounterSet::OBSERVED.without(HOST_ONLY),
            unrecorded,
        ),
        // A fault shows at a later call, which may be outside the window that launched the kernel.
        (Gap::DeviceFault, CounterSet::ALL, profile.fault.as_deref()),
    ]
    .map(|(gap, counters, cause)| Some((gap, counters, Arc::<str>::from(cause?))));
    let managed =
        Arc::<str>::from("managed memory is in use, and its migrations were not recorded");
    let note_shared_gaps = |window: &mut CompactWindow, end: i64| {
        // A profiler does not see what a program declares to a window.
        let declared = CounterSet::ALL.without(CounterSet::OBSERVED);
        window.tally.note_gap(Gap::NotCarried, declared);
        window.tally.note_gap(Gap::NotCarried, NOT_IMPORTED);
        for (gap, counters, cause) in shared_gaps.iter().flatten() {
            window.note_gap(*gap, *counters, cause.clone());
        }
        if found.managed_since.is_some_and(|since| since < end) {
            window.note_gap(Gap::HostMemory, CounterSet::HOST_TRANSFERS, managed.clone());
        }
    };
    note_shared_gaps(&mut total, i64::MAX);
    report.total = total.expand();
    report.total.timeline = timeline(&profile, &sites, &found, &clock, timeline_events);

    let processes = BTreeSet::from_iter(profile.ranges.iter().map(|range| range.thread.process));
    let lost_ranges = profile.lost_ranges.as_deref().map(Arc::<str>::from);
    let mut occurrences = HashMap::new();
    report.compact_windows.reserve_exact(profile.ranges.len());
    for range in &profile.ranges {
        let (process, name) = (range.thread.process, profile.names.text(range.name));
        let occurrence = occurrences.entry((process, range.name)).or_insert(0);
        *occurrence += 1;
        let mut open = Accumulator::new(CompactWindow::new(name.clone(), *occurrence));
        record(&mut open, steps_in(&found.steps, range), &profile, &sites);

        let mut window = open.finish();
        window.process = (processes.len() > 1).then_some(process);
        window.span = Some(clock.span(range.time));
        if range.time.end == Scope::NEVER_CLOSED {
            let cause = "the trace ends before the range does";
            window.note_gap(Gap::LostRecords, CounterSet::OBSERVED, cause);
        }
        let (count, touched) = uncorrelated.since(process, range.time.start);
        note_uncorrelated(&mut window, count, touched);
        note_shared_gaps(&mut window, range.time.end);
        // A range that was lost may have been one like this, with more in it.
        if let Some(sign) = &lost_ranges {
            window.note_gap(Gap::LostRecords, CounterSet::OBSERVED, sign.clone());
        }
        report.compact_windows.push(window);
    }
    profile.cap.finish(&mut report);
    report.device = profile.device;
    report.notes = profile.notes;
    report.notes.extend(profile.lost_ranges);
    if let count @ 1.. = report.windows_left_out {
        let note = format!("{count} ranges are left out, since the trace has too many to keep");
        report.notes.push(note);
    }
    if !report.total.tally.saw_device_work() {
        report.notes.push(
            "the trace holds no device work; was the profiler asked for CUDA activity?".into(),
        );
    }
    Ok(report)
}

/// The steps that any thread of the range's process issued while it was open.
fn steps_in<'a>(steps: &'a [Step], range: &Scope) -> &'a [Step] {
    let before = |time| {
        steps.partition_point(|step| (step.process, step.issued) < (range.thread.process, time))
    };
    &steps[before(range.time.start)..before(range.time.end)]
}

/// Counts steps of one process, in the order of issue.
fn record(window: &mut Accumulator, steps: &[Step], profile: &Profile, sites: &[Arc<Site>]) {
    for step in steps {
        let (site, name) = (&sites[step.call], name_of(step, profile, sites));
        let (ops, gaps): (&[_], &[_]) = match step.action {
            Action::Op(op) => (&[(op, name)], &[]),
            Action::Opaque(counters) => (&[], &[(Gap::OpaqueCall, counters, name)]),
            Action::Query(streak) => {
                window.record_query(streak);
                continue;
            }
            Action::Failed => {
                window.window.failed_calls += 1;
                continue;
            }
        };
        window.record(Call {
            site,
            ops,
            allocations: &[],
            gaps,
        });
    }
}

/// The name of a step's device record, or else that of its call, with no version suffix.
fn name_of<'a>(step: &Step, profile: &'a Profile, sites: &'a [Arc<Site>]) -> &'a Arc<str> {
    let is_launch = matches!(step.action, Action::Op(op) if op.kernel().is_some());
    if is_launch || step.name != profile.calls[step.call].name {
        profile.names.text(step.name)
    } else {
        &sites[step.call].call
    }
}

fn note_uncorrelated(window: &mut CompactWindow, count: usize, mut touched: CounterSet) {
    if count == 0 {
        return;
    }
    if window.tally.totals().dtoh_calls == 0 && !touched.contains(Counter::DtohCalls) {
        touched = touched.without(Counter::RoundTrips.into());
    }
    let cause = format!("records with no host call to place them: {count}");
    window.note_gap(Gap::UnknownIssuer, touched, cause);
}

/// Finds the uncorrelated records that a window may have issued: those that did not run before it opened.
struct UncorrelatedIndex {
    /// For each process, or for none that is known, the records from the latest back. Each has its
    /// time, and the counters that it and the later ones touch.
    by_process: HashMap<Option<u64>, Vec<(i64, CounterSet)>>,
    all: CounterSet,
}

impl UncorrelatedIndex {
    fn new(records: &[UncorrelatedRecord]) -> Self {
        let mut by_process: HashMap<_, Vec<_>> = HashMap::new();
        for record in records {
            // Where one host record is missing, those of waits and allocations may be too.
            let touched = counters_of(record.op).union(HOST_ONLY);
            by_process
                .entry(record.process)
                .or_default()
                .push((record.latest, touched));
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

/// The first and the last moment of a profile.
struct Clock(Interval);

impl Clock {
    fn of(profile: &Profile) -> Self {
        let calls = profile.calls.iter().filter_map(|call| call.time);
        let work = profile.work.iter().filter_map(|work| work.time);
        let times = calls
            .chain(work)
            .chain(profile.ranges.iter().map(|range| range.time));
        let moments = times
            .flat_map(|time| [time.start, time.end])
            .filter(|&moment| moment != Scope::NEVER_CLOSED);
        let (start, end) = moments.fold((i64::MAX, i64::MIN), |(start, end), moment| {
            (start.min(moment), end.max(moment))
        });
        Self(Interval { start, end })
    }

    fn span(&self, time: Interval) -> Span {
        Span {
            start_nanos: time.start.abs_diff(self.0.start),
            nanos: time.end.min(self.0.end).abs_diff(time.start),
        }
    }
}

fn timeline(
    profile: &Profile,
    sites: &[Arc<Site>],
    found: &Correlated,
    clock: &Clock,
    capacity: usize,
) -> Timeline {
    let steps = found.steps.iter().filter_map(|step| match &step.action {
        Action::Op(op) => Some((step.time?, op, name_of(step, profile, sites))),
        _ => None,
    });
    let others = found.uncorrelated.iter();
    let others = others.filter_map(|it| Some((it.time?, &it.op, profile.names.text(it.name))));
    let mut entries: Vec<_> = steps.chain(others).collect();
    entries.sort_by_key(|(time, ..)| time.start);

    let mut timeline = Timeline::keeping(capacity);
    for (time, &op, name) in entries {
        timeline.push(Event::new(op, name.clone(), clock.span(time)));
    }
    timeline
}
