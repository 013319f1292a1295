//! From a profile to its report: the total, a window for each range, and what each may have missed.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use anyhow::{Result, ensure};
use gpu_ledger_core::{Counter, CounterSet, Gap};
use gpu_ledger_report::{Event, Evidence, Report, Span, Timeline, WindowReport};

use super::api::plain_name;
use super::correlate::{Action, Correlated, HOST_ONLY, Step, Stray, correlate, counters_of};
use super::counting::Count;
use super::origin::origins;
use super::{Interval, Profile, Scope, WorkKind};

/// Each step is counted once for every range around it. Past the first million, they may have this
/// many on average.
const MAX_MEAN_DEPTH: usize = 256;
/// The report of a window takes over a kilobyte.
const MAX_RANGES: usize = 2_000_000;

pub(crate) fn report(
    mut profile: Profile,
    evidence: Evidence,
    timeline_events: usize,
) -> Result<Report> {
    ensure!(
        profile.ranges.len() <= MAX_RANGES,
        "the trace has {} ranges, and the limit is {MAX_RANGES}; record fewer steps, or do not mark each operator",
        profile.ranges.len()
    );
    let origins = origins(&mut profile);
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

    let mut total = Count::new(&profile, &origins, report.total);
    for steps in found.steps.chunk_by(|a, b| a.process == b.process) {
        total.add_steps(steps);
    }
    for stray in &found.strays {
        total.add_unordered(stray.op, stray.name);
    }
    report.total = total.finish();
    // The total has the strays themselves. It lacks their order, and the host's side of things.
    let strays = StrayIndex::new(&found.strays);
    let in_doubt = HOST_ONLY.union(Counter::RoundTrips.into());
    note_strays(
        &mut report.total,
        found.strays.len(),
        strays.all.without(CounterSet::ALL.without(in_doubt)),
    );
    let device_unrecorded = report.total.tally.gaps().contains(Gap::LostRecords)
        && profile.work.iter().all(|work| work.kind == WorkKind::Wait);
    let note_shared_gaps = |window: &mut WindowReport, end: i64| {
        // What a program declares to a window, it does not tell a profiler.
        let declared = CounterSet::ALL.without(CounterSet::OBSERVED);
        window.tally.note_gap(Gap::NotCarried, declared);
        if let Some(damage) = &profile.damage {
            note(window, Gap::LostRecords, CounterSet::OBSERVED, damage);
        }
        // It shows at a later call, which may be outside the window that launched the kernel.
        if let Some(fault) = &profile.fault {
            note(window, Gap::DeviceFault, CounterSet::ALL, fault);
        }
        // Some calls are never recorded, and only their work would tell of them.
        if device_unrecorded {
            let counters = CounterSet::OBSERVED.without(HOST_ONLY);
            note(
                window,
                Gap::LostRecords,
                counters,
                "the trace has no device record at all",
            );
        }
        if found.managed_since.is_some_and(|since| since < end) {
            let detail = "managed memory is in use, and its migrations were not recorded";
            note(window, Gap::HostMemory, CounterSet::HOST_TRANSFERS, detail);
        }
    };
    note_shared_gaps(&mut report.total, i64::MAX);
    report.total.timeline = timeline(&profile, &found, &clock, timeline_events);

    let processes: BTreeSet<_> = profile
        .ranges
        .iter()
        .map(|range| range.thread.process)
        .collect();
    let mut occurrences = HashMap::new();
    report.windows.reserve_exact(profile.ranges.len());
    for range in &profile.ranges {
        let process = range.thread.process;
        let mut window = WindowReport::new(&**profile.names.text(range.name));
        window.occurrence = *occurrences
            .entry((process, range.name))
            .and_modify(|n| *n += 1)
            .or_insert(1);
        window.process = (processes.len() > 1).then_some(process);
        window.span = Some(clock.span(range.time));

        let mut count = Count::new(&profile, &origins, window);
        count.add_steps(steps_in(&found.steps, range));
        let mut window = count.finish();
        let (stray_count, touched) = strays.since(process, range.time.start);
        note_strays(&mut window, stray_count, touched);
        note_shared_gaps(&mut window, range.time.end);
        // A range that was lost may have been one like this, with more in it.
        if let Some(sign) = &profile.lost_ranges {
            note(&mut window, Gap::LostRecords, CounterSet::OBSERVED, sign);
        }
        if range.time.end == Scope::NEVER_CLOSED {
            note(
                &mut window,
                Gap::LostRecords,
                CounterSet::OBSERVED,
                "the trace ends before the range does",
            );
        }
        report.windows.push(window);
    }
    report.device = profile.device;
    report.notes = profile.notes;
    report.notes.extend(profile.lost_ranges);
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

fn note(window: &mut WindowReport, gap: Gap, counters: CounterSet, detail: &str) {
    window.tally.note_gap(gap, counters);
    let details = window.gap_details.entry(gap);
    details
        .and_modify(|known| *known += &format!("; {detail}"))
        .or_insert_with(|| detail.into());
}

fn note_strays(window: &mut WindowReport, count: usize, mut touched: CounterSet) {
    if count == 0 {
        return;
    }
    if window.tally.totals().dtoh_calls == 0 && !touched.contains(Counter::DtohCalls) {
        touched = touched.without(Counter::RoundTrips.into());
    }
    note(
        window,
        Gap::UnknownIssuer,
        touched,
        &format!("records with no host call to place them: {count}"),
    );
}

/// Finds the strays that a window may have issued: those that did not run before it opened.
struct StrayIndex {
    /// For each process, or for none that is known, the strays from the latest back. Each has its
    /// time, and the counters that it and the later ones touch.
    by_process: HashMap<Option<u64>, Vec<(i64, CounterSet)>>,
    all: CounterSet,
}

impl StrayIndex {
    fn new(strays: &[Stray]) -> Self {
        let mut by_process: HashMap<_, Vec<_>> = HashMap::new();
        for stray in strays {
            // Where one host record is missing, those of waits and allocations may be too.
            let touched = counters_of(stray.op).union(HOST_ONLY);
            by_process
                .entry(stray.process)
                .or_default()
                .push((stray.latest, touched));
        }
        let mut all = CounterSet::EMPTY;
        for strays in by_process.values_mut() {
            strays.sort_unstable_by_key(|&(latest, _)| Reverse(latest));
            let mut later = CounterSet::EMPTY;
            for (_, touched) in strays {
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
        lists.fold((0, CounterSet::EMPTY), |(count, touched), strays| {
            let later = &strays[..strays.partition_point(|&(latest, _)| latest >= start)];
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

fn timeline(profile: &Profile, found: &Correlated, clock: &Clock, capacity: usize) -> Timeline {
    let steps = found.steps.iter().filter_map(|step| match &step.action {
        Action::Op(op) => Some((step.time?, op, step.name)),
        _ => None,
    });
    let strays = found
        .strays
        .iter()
        .filter_map(|stray| Some((stray.time?, &stray.op, stray.name)));
    let mut entries: Vec<_> = steps.chain(strays).collect();
    entries.sort_by_key(|(time, ..)| time.start);

    let mut timeline = Timeline::keeping(capacity);
    for (time, &op, name) in entries {
        let name = profile.names.text(name);
        let plain = plain_name(name);
        let name = if plain.len() == name.len() {
            name.clone()
        } else {
            plain.into()
        };
        timeline.push(Event::new(op, name, clock.span(time)));
    }
    timeline
}
