//! Counts a stretch of steps into one window's report.

use std::collections::{BTreeMap, HashMap};

use gpu_ledger_core::{Counter, CounterSet, Gap, Op, Tally, Wait};
use gpu_ledger_report::{CallSite, KernelStats, KernelTimes, SignalCounter, WindowReport};

use super::api::plain_name;
use super::correlate::{Action, Step, counters_of};
use super::origin::Origin;
use super::{Name, Profile, split_frame};

/// What makes two calls the same site.
type SiteKey = (Name, Origin, CounterSet, Option<Wait>);

pub(super) struct Count<'a> {
    profile: &'a Profile,
    origins: &'a [Origin],
    window: WindowReport,
    /// Each kernel's launches, and the times of those that have one.
    kernels: BTreeMap<Name, (u64, Vec<u64>)>,
    /// In order of first use.
    sites: Vec<CallSite>,
    site_places: HashMap<SiteKey, usize>,
    /// For each gap, how many steps caused it and the name of the first.
    causes: BTreeMap<Gap, (u64, Name)>,
}

impl<'a> Count<'a> {
    pub(super) fn new(profile: &'a Profile, origins: &'a [Origin], window: WindowReport) -> Self {
        Self {
            profile,
            origins,
            window,
            kernels: BTreeMap::new(),
            sites: Vec::new(),
            site_places: HashMap::new(),
            causes: BTreeMap::new(),
        }
    }

    /// Counts steps of one process, in the order of issue.
    pub(super) fn add_steps(&mut self, steps: &[Step]) {
        let (mut tally, mut signals) = (Tally::new(), SignalCounter::default());
        let mut working_thread = None;
        for step in steps {
            let call = &self.profile.calls[step.call];
            match step.action {
                Action::Op(op) => {
                    tally.record(op);
                    signals.record(op);
                    self.describe(op, step.name);
                    self.add_site(op, call.name, self.origins[step.call]);
                    working_thread = Some(call.thread);
                }
                // A watchdog that polls on a thread of its own is not the hot path spinning.
                Action::Query if working_thread == Some(call.thread) => signals.record_query(),
                Action::Query => {}
                Action::Failed => self.window.failed_calls += 1,
                Action::Opaque(counters) => {
                    tally.note_gap(Gap::OpaqueCall, counters);
                    self.causes
                        .entry(Gap::OpaqueCall)
                        .or_insert((0, step.name))
                        .0 += 1;
                }
            }
        }
        self.window.tally.merge(&tally);
        self.window.signals.merge(&signals.signals());
    }

    /// Counts an operation whose place in the order is not known, so it makes no round trip.
    pub(super) fn add_unordered(&mut self, op: Op, name: Name) {
        let mut alone = Tally::new();
        alone.record(op);
        self.window.tally.merge(&alone);
        self.describe(op, name);
    }

    fn describe(&mut self, op: Op, name: Name) {
        if let Op::Launch { kernel, nanos } = op {
            let (count, times) = self.kernels.entry(kernel).or_default();
            *count += 1;
            times.extend(nanos);
        }
        op.gaps(|gap, _| self.causes.entry(gap).or_insert((0, name)).0 += 1);
    }

    fn add_site(&mut self, op: Op, call: Name, origin: Origin) {
        let key = (call, origin, counters_of(op), op.wait());
        if let Some(&place) = self.site_places.get(&key) {
            return self.sites[place].repeat(&CallSite::new("", op));
        }
        let text = |name: Name| &**self.profile.names.text(name);
        let mut site = CallSite::new(plain_name(text(call)), op);
        let mut path: Vec<_> = origin
            .outer
            .into_iter()
            .chain(origin.operator)
            .map(text)
            .collect();
        if let Some((file, line, function)) = origin.frame.map(text).and_then(split_frame) {
            (site.file, site.line) = (Some(file.into()), Some(line));
            path.insert(0, function);
        }
        site.function = (!path.is_empty()).then(|| path.join(" > "));
        self.site_places.insert(key, self.sites.len());
        self.sites.push(site);
    }

    pub(super) fn finish(mut self) -> WindowReport {
        let names = &self.profile.names;
        let kernels = self.kernels.into_iter().map(|(name, (count, mut nanos))| {
            KernelStats::new(names.text(name).clone(), count, KernelTimes::of(&mut nanos))
        });
        self.window.kernels = kernels.collect();
        // Only the first few sites are kept, and the costliest say the most.
        let is_copy = |site: &CallSite| !site.counters.contains(Counter::Launches);
        self.sites
            .sort_by_key(|site| std::cmp::Reverse((is_copy(site), site.bytes, site.count)));
        for site in self.sites {
            self.window.add_site(site);
        }
        for (gap, (count, first)) in self.causes {
            let what = if gap == Gap::LostRecords {
                "calls with no device record"
            } else {
                "records"
            };
            let detail = format!(
                "{what}: {count}, the first being {}",
                plain_name(names.text(first))
            );
            self.window.gap_details.insert(gap, detail);
        }
        self.window
    }
}
