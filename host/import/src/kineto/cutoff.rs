//! Finds where a trace's operators were recorded and its CUDA calls were not.
//!
//! Kineto stops taking CUDA records when its buffers are full, and says nothing of it in the file. It
//! also drops a call that has not returned when the recording ends. Operators are recorded apart,
//! so they show both. A whole trace has none after its last call, which is PyTorch's closing
//! `cudaDeviceSynchronize`.

use std::collections::{BTreeMap, HashMap, HashSet};

use gpu_ledger_abi::{Class, class_of};

use crate::profile::{Cutoff, Interval, Name, Names, Profile, Scope, Thread};

/// Operators of `aten` that do no device work, unless through another operator inside them.
const INERT_OPERATORS: &str = "_reshape_alias _unsafe_view alias as_strided as_strided_ chunk contiguous \
    detach detach_ empty empty_like empty_strided expand expand_as flatten is_pinned lift_fresh narrow \
    new_empty permute record_stream reshape resolve_conj resolve_neg result_type select set_ slice split \
    split_with_sizes squeeze t to transpose unbind unflatten unsqueeze view view_as";

/// Operators of `aten` that read or move a tensor. Programs give them tensors of the host and of the
/// device alike, so one that made no call says nothing of the next.
const TRANSFER_OPERATORS: &str = "_local_scalar_dense _to_copy copy_ equal is_nonzero item nonzero";

/// When calls began.
struct Calls {
    /// Those that launch or copy, in order.
    issuing: Vec<(Thread, i64)>,
    last_of_thread: HashMap<Thread, i64>,
    /// The first and the last of each process. A watchdog's queries are left out: it has a buffer of
    /// its own, which may outlast the others.
    of_process: HashMap<u64, Interval>,
    /// The processes whose last call is the closing wait.
    closed: HashSet<u64>,
    /// The call before that on its thread, unless it is a wait too, which work on the CPU often follows.
    before_closing: HashMap<Thread, i64>,
}

impl Calls {
    fn of(profile: &Profile) -> Self {
        let (mut issuing, mut classes) = (Vec::new(), HashMap::new());
        let (mut last_of_thread, mut of_process) = (HashMap::new(), HashMap::<_, Interval>::new());
        let mut last_two = HashMap::<_, [Option<(i64, Name)>; 2]>::new();
        for call in &profile.calls {
            let Some(Interval { start, .. }) = call.time else {
                continue;
            };
            let class = *classes
                .entry(call.name)
                .or_insert_with(|| class_of(profile.names.text(call.name)));
            if matches!(
                class,
                Class::Launch | Class::GraphLaunch | Class::Copy { .. }
            ) {
                issuing.push((call.thread, start));
            }
            let last = last_of_thread.entry(call.thread).or_insert(start);
            *last = start.max(*last);
            if class != Class::Query {
                let span = of_process
                    .entry(call.thread.process)
                    .or_insert(Interval { start, end: start });
                (span.start, span.end) = (span.start.min(start), span.end.max(start));
                let [before, last] = last_two.entry(call.thread).or_default();
                let this = Some((start, call.name));
                (*before, *last) = (this.min(*last).max(*before), this.max(*last));
            }
        }
        let (mut closed, mut before_closing) = (HashSet::new(), HashMap::new());
        for (thread, [before, last]) in last_two {
            if last.is_some_and(|(start, name)| {
                start == of_process[&thread.process].end && is_device_wait(profile.names.text(name))
            }) {
                closed.insert(thread.process);
                let before = before.filter(|(_, name)| classes[name] != Class::Sync);
                before_closing.extend(before.map(|(start, _)| (thread, start)));
            }
        }
        issuing.sort_unstable();
        Self {
            issuing,
            last_of_thread,
            of_process,
            closed,
            before_closing,
        }
    }

    fn issues_work(&self, scope: &Scope) -> bool {
        let before = |time| {
            self.issuing
                .partition_point(|&call| call < (scope.thread, time))
        };
        before(scope.time.start) < before(scope.time.end)
    }

    /// Where `scope` lies among the calls; `None` if its process made none.
    fn place(&self, scope: &Scope) -> Option<Place> {
        let process = self.of_process.get(&scope.thread.process)?;
        let last = self.last_of_thread.get(&scope.thread).copied();
        let before_closing = self.before_closing.get(&scope.thread);
        Some(match last {
            _ if scope.time.end < process.start => Place::BeforeProcess(process.start),
            _ if scope.time.start > process.end => {
                Place::AfterProcess(last.map_or(process.end, |last| last.min(process.end)))
            }
            Some(last) if scope.time.start > last => Place::AfterThread(last),
            _ if before_closing.is_some_and(|&call| scope.time.start > call) => {
                Place::BeforeClosing
            }
            _ => Place::Among,
        })
    }
}

/// A time is that of the nearest call.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    BeforeProcess(i64),
    Among,
    /// Only the closing wait follows on its thread.
    BeforeClosing,
    AfterThread(i64),
    AfterProcess(i64),
}

/// Whether the occurrences of an operator among the recorded calls issued work.
#[derive(Clone, Copy, PartialEq)]
enum Issues {
    Always,
    Sometimes,
    Never,
}

/// Fills in the profile's `cutoffs` and `calls_recorded_since`.
pub(super) fn find(profile: &mut Profile) {
    let calls = Calls::of(profile);
    // The earliest sign in each process: its time, the scope that gave it, and the words around that.
    let mut signs = BTreeMap::new();
    let mut add = |scope: &Scope, since: i64, words: [&'static str; 2]| {
        let sign = (since, scope.name, words);
        let earliest = signs.entry(scope.thread.process).or_insert(sign);
        if since < earliest.0 {
            *earliest = sign;
        }
    };
    let recorded_since = scopes_without_calls(profile, &calls, |scope, since| {
        add(scope, since, FULL_BUFFER)
    });
    unfinished_scopes(profile, &calls, |scope, since| {
        add(scope, since, STILL_WAITING)
    });
    profile.calls_recorded_since = recorded_since;
    for (process, (since, name, [before, after])) in signs {
        let cause = format!("{before}{}{after}", profile.names.text(name)).into();
        profile.cutoffs.insert(process, Cutoff { since, cause });
    }
}

const FULL_BUFFER: [&str; 2] = [
    "the CUDA records stop before ",
    " runs, as when the profiler's buffer is full; record fewer steps, and synchronize at the end",
];
const STILL_WAITING: [&str; 2] = [
    "the trace ends inside ",
    ", and lacks any call that was still waiting",
];

/// The operators, and then the ranges, each with whether it is an operator. A range stands in where
/// there is no operator, as around a graph's replay.
fn scopes(profile: &Profile) -> impl Iterator<Item = (&Scope, bool)> {
    let operators = profile.operators.iter().map(|scope| (scope, true));
    operators.chain(profile.ranges.iter().map(|scope| (scope, false)))
}

/// Calls `found` with each scope after the last call that should have made one, and the time from which
/// calls are missing: that of the last call or, if the scope may have run on the CPU, its own. If such
/// a scope lies before the first call, it returns the time of that call.
fn scopes_without_calls(
    profile: &Profile,
    calls: &Calls,
    mut found: impl FnMut(&Scope, i64),
) -> Option<i64> {
    let names = &profile.names;
    let finished = || scopes(profile).filter(|(scope, _)| scope.time.end != Scope::NEVER_CLOSED);
    let (mut inert, mut habits, mut outside) = (HashMap::new(), HashMap::new(), Vec::new());
    let mut seen_first = HashSet::new();
    for (scope, is_operator) in finished() {
        if let Some(place) = calls.place(scope).filter(|&place| place != Place::Among)
            && !*inert
                .entry(scope.name)
                .or_insert_with(|| is_among(INERT_OPERATORS, names.text(scope.name)))
        {
            habits.insert(kind(names, scope.name), None);
            outside.push((scope, is_operator, place));
            seen_first.extend(matches!(place, Place::BeforeProcess(_)).then_some(scope.name));
        }
    }
    for (scope, _) in finished().take_while(|_| !outside.is_empty()) {
        if let Some(habit) = habits.get_mut(kind(names, scope.name))
            && calls.place(scope) == Some(Place::Among)
        {
            let now = if calls.issues_work(scope) {
                Issues::Always
            } else {
                Issues::Never
            };
            *habit = Some(if habit.is_none_or(|known| known == now) {
                now
            } else {
                Issues::Sometimes
            });
        }
    }

    let mut recorded_since = None;
    for (scope, is_operator, place) in outside {
        let is_aten = names.text(scope.name).starts_with("aten::");
        let is_closed = calls.closed.contains(&scope.thread.process);
        let habit = match habits[kind(names, scope.name)] {
            None | Some(Issues::Never) if is_among(TRANSFER_OPERATORS, names.text(scope.name)) => {
                Some(Issues::Sometimes)
            }
            habit => habit,
        };
        match (place, habit) {
            (Place::BeforeProcess(first), Some(Issues::Always)) if is_aten => {
                recorded_since = recorded_since.max(Some(first));
            }
            (Place::AfterThread(last), Some(Issues::Always)) if is_aten => found(scope, last),
            (Place::AfterProcess(last), Some(Issues::Always)) => found(scope, last),
            (Place::BeforeClosing, Some(Issues::Always)) if is_aten => {
                found(scope, scope.time.start)
            }
            // It made no call before the first one either.
            (_, None) if seen_first.contains(&scope.name) => {}
            (Place::AfterProcess(_), None | Some(Issues::Sometimes)) if is_operator => {
                found(scope, scope.time.start)
            }
            // Each thread has buffers of its own, so another's may have had room for longer.
            (Place::AfterThread(_), None | Some(Issues::Sometimes)) if is_aten && !is_closed => {
                found(scope, scope.time.start)
            }
            _ => {}
        }
    }
    recorded_since
}

/// Calls `found` with each scope that was open when the recording ended, and the last moment at which
/// its thread is known not to have been waiting.
fn unfinished_scopes(profile: &Profile, calls: &Calls, mut found: impl FnMut(&Scope, i64)) {
    let is_open = |scope: &Scope| scope.time.end == Scope::NEVER_CLOSED;
    if !scopes(profile).any(|(scope, _)| is_open(scope)) {
        return;
    }
    let mut last_active = calls.last_of_thread.clone();
    for (scope, _) in scopes(profile) {
        let moment = if is_open(scope) {
            scope.time.start
        } else {
            scope.time.end
        };
        let last = last_active.entry(scope.thread).or_insert(moment);
        *last = moment.max(*last);
    }
    // The thread that stops the profiler does so inside its open ranges, after a last wait.
    let stops = profile.calls.iter().filter(|call| {
        call.time.map(|time| time.start) == calls.last_of_thread.get(&call.thread).copied()
            && is_device_wait(profile.names.text(call.name))
    });
    let stopping = HashSet::<_>::from_iter(stops.map(|call| call.thread));
    for (scope, is_operator) in scopes(profile) {
        if is_open(scope) && (is_operator || !stopping.contains(&scope.thread)) {
            found(scope, last_active[&scope.thread]);
        }
    }
}

/// A name without the number of a step.
fn kind(names: &Names, name: Name) -> &str {
    let text = &**names.text(name);
    text.strip_prefix("ProfilerStep#")
        .map_or(text, |_| "ProfilerStep#")
}

fn is_device_wait(call: &str) -> bool {
    call.ends_with("DeviceSynchronize")
}

fn is_among(operators: &str, name: &str) -> bool {
    let operator = name.strip_prefix("aten::");
    operator.is_some_and(|operator| operators.split(' ').any(|listed| listed == operator))
}
