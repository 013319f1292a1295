//! Chooses the windows that a written budget has sections for, and their warm-ups.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use gpu_ledger_core::Counter;
use wildmatch::WildMatch;

use super::apply::matcher;
use crate::Report;
use crate::part::Part;
use crate::pattern::{Numbers, pattern_of};

/// The counters of which a written budget must catch one more.
pub(super) const GUARDED: [Counter; 2] = [Counter::Syncs, Counter::DtohCalls];

/// The most occurrences that are taken as warm-up without being asked to.
const MAX_WARM_UPS: u64 = 3;

/// The occurrences of one pattern that a section judges.
pub(super) struct Selection<'a> {
    pub(super) pattern: String,
    pub(super) skip: u64,
    pub(super) judged: Vec<Part<'a>>,
}

impl<'a> Selection<'a> {
    /// The selection for `pattern`, or why the run would pass no section for it. With no `skip`, the
    /// warm-ups are the first occurrences that do more than all later ones.
    pub(super) fn new(
        run: &'a Report,
        pattern: &str,
        skip: Option<u64>,
    ) -> Result<Self, &'static str> {
        if !run.kept_all(pattern) {
            return Err("the run had more windows than were kept");
        }
        let skip = skip.unwrap_or_else(|| warm_ups(run, pattern));
        let judged = judged(run, pattern, skip)
            .ok_or("it does not occur in every file and process after the warm-up")?;
        if !judged.iter().all(|window| window.tally().saw_device_work()) {
            return Err("an occurrence shows no device work");
        }
        Ok(Self {
            pattern: pattern.into(),
            skip,
            judged,
        })
    }

    /// Whether its occurrences hold all that `whole`, a rank or the total, has of `counter`.
    pub(super) fn covers(&self, whole: Part, is_rank: bool, counter: Counter) -> bool {
        let inside = self
            .judged
            .iter()
            .filter(|it| !is_rank || it.rank() == Some(whole.name()));
        inside
            .map(|it| it.count(counter))
            .fold(0, u64::saturating_add)
            >= whole.count(counter)
    }

    /// Whether it occurs more than once in a file.
    pub(super) fn recurs(&self, run: &Report) -> bool {
        self.skip > 0 || self.judged.len() > run.ranks.len().max(1)
    }

    /// Whether every occurrence has the same count, so that the section catches one more in any.
    pub(super) fn is_steady(&self, counter: Counter) -> bool {
        let first = self.judged[0].count(counter);
        self.judged.iter().all(|it| it.count(counter) == first)
    }

    /// Whether it occurs once in each file, around an occurrence of `inner`, which recurs.
    pub(super) fn surrounds_loop(&self, inner: &Self, run: &Report) -> bool {
        let is_inside = |&it: &Part| self.judged.iter().any(|&outer| contains(outer, it));
        !self.recurs(run) && inner.recurs(run) && inner.judged.iter().any(is_inside)
    }

    /// Whether it occurs once in each file, around a warm-up of `inner`.
    pub(super) fn surrounds_warm_up(&self, inner: &Self, run: &Report) -> bool {
        if inner.skip == 0 || self.judged.len() > run.ranks.len().max(1) {
            return false;
        }
        let mut is_warm_up = matcher(&inner.pattern, inner.skip);
        let mut warm_ups = run.all_windows().filter(|&it| is_warm_up(it) == Some(true));
        warm_ups.any(|warm_up| self.judged.iter().any(|&outer| contains(outer, warm_up)))
    }

    /// Whether the name has a size that may differ in the next run, and this run shows only one value.
    pub(super) fn has_size_in_name(&self) -> bool {
        let name = self.judged[0].name();
        self.judged.iter().all(|window| window.name() == name)
            && pattern_of(name, Numbers::Indices)
                .replace("#*", "")
                .contains('*')
    }
}

/// The occurrences that a section would judge; `None` if a rank has none, or a process only warm-ups.
fn judged<'a>(run: &'a Report, pattern: &str, skip: u64) -> Option<Vec<Part<'a>>> {
    let (mut is_warm_up, mut judged) = (matcher(pattern, skip), Vec::new());
    let mut is_judged = HashMap::new();
    for window in run.all_windows() {
        if let Some(is_warm_up) = is_warm_up(window) {
            is_judged.insert((window.rank(), window.process()), !is_warm_up);
            judged.extend((!is_warm_up).then_some(window));
        }
    }
    let ranks: HashSet<_> = judged.iter().filter_map(|window| window.rank()).collect();
    let is_everywhere = run.ranks.iter().all(|rank| ranks.contains(&*rank.name))
        && is_judged.into_values().all(|is_judged| is_judged);
    (is_everywhere && !judged.is_empty()).then_some(judged)
}

fn contains(outer: Part, inner: Part) -> bool {
    let spans = outer.span().zip(inner.span());
    (outer.rank(), outer.process()) == (inner.rank(), inner.process())
        && spans.is_some_and(|(outer, inner)| {
            let offset = inner.start_nanos.checked_sub(outer.start_nanos);
            offset.is_some_and(|offset| offset < outer.nanos)
        })
}

fn most(windows: &[Part], counter: Counter) -> Option<u64> {
    windows.iter().map(|window| window.count(counter)).max()
}

/// The fewest warm-ups after which the maxima are those of the steady state. Most occurrences of each
/// process stay judged.
fn warm_ups(run: &Report, pattern: &str) -> u64 {
    use Counter::*;
    let maxima = |skip| {
        let judged = judged(run, pattern, skip)?;
        Some(
            [Syncs, DtohCalls, HtodCalls, Allocs, HostAllocs, Launches].map(|it| most(&judged, it)),
        )
    };
    let allowed = (1..=MAX_WARM_UPS)
        .rev()
        .find(|skip| judged(run, pattern, 2 * skip).is_some());
    let Some(allowed) = allowed else {
        return 0;
    };
    let steady = maxima(allowed);
    (0..allowed)
        .find(|&skip| maxima(skip) == steady)
        .unwrap_or(allowed)
}

/// The windows whose names have one pattern.
pub(super) struct Kind<'a> {
    pattern: String,
    windows: Vec<Part<'a>>,
}

impl<'a> Kind<'a> {
    /// Each kind that did device work, those with the most launches first.
    pub(super) fn busiest(run: &'a Report) -> Vec<Self> {
        let mut kinds = Self::of(run.all_windows(), Numbers::None);
        kinds.retain(|kind| kind.windows.iter().any(|it| it.tally().saw_device_work()));
        kinds.sort_by_cached_key(|kind| {
            let launches = kind.windows.iter().map(|it| it.count(Counter::Launches));
            Reverse(launches.fold(0, u64::saturating_add))
        });
        kinds
    }

    /// In the order of their patterns.
    fn of(windows: impl Iterator<Item = Part<'a>>, kept: Numbers) -> Vec<Self> {
        let mut kinds = BTreeMap::<_, Vec<_>>::new();
        for window in windows {
            kinds
                .entry(pattern_of(window.name(), kept))
                .or_default()
                .push(window);
        }
        Vec::from_iter(
            kinds
                .into_iter()
                .map(|(pattern, windows)| Self { pattern, windows }),
        )
    }

    /// Its pattern or, where that would be too loose, one for each index in its names.
    pub(super) fn patterns(&self, run: &Report) -> Vec<String> {
        let forms = Self::of(self.windows.iter().copied(), Numbers::Indices);
        // An index that never comes again counts steps.
        let are_kinds = forms.len() == 1 || forms.iter().all(|form| form.windows.len() > 1);
        let maxima = |kind: &Self| GUARDED.map(|counter| most(&kind.windows, counter));
        let differ = forms.iter().any(|form| maxima(form) != maxima(self));
        let glob = WildMatch::new(&self.pattern);
        let fitting = run
            .all_windows()
            .filter(|window| glob.matches(window.name()));
        if are_kinds && (differ || fitting.count() > self.windows.len()) {
            forms.into_iter().map(|form| form.pattern).collect()
        } else {
            vec![self.pattern.clone()]
        }
    }
}
