//! The one budget check, and what it finds.

use core::fmt;

use crate::{Budget, Counter, CounterSet, Gap, Gaps, Limit, Tally};

/// The outcome of a check. The greater outranks the lesser, so [`Ord::max`] combines two.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[must_use]
pub enum Verdict {
    /// Every limit is known to hold.
    Pass,
    /// No limit is known to be broken, but something that was not seen could break one.
    Inconclusive,
    /// A limit is broken.
    Fail,
}

impl Verdict {
    /// `pass`, `inconclusive` or `fail`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Pass => "pass",
            Self::Inconclusive => "inconclusive",
            Self::Fail => "fail",
        }
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// One end of a [`Limit`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
pub enum Bound {
    /// The least allowed.
    Min,
    /// The most allowed.
    Max,
}

/// A broken limit.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub struct Violation {
    /// The counter.
    pub counter: Counter,
    /// The end that it passed.
    pub bound: Bound,
    /// The value of that end.
    pub limit: u64,
    /// What was counted.
    pub actual: u64,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let end = match self.bound {
            Bound::Min => "least",
            Bound::Max => "most",
        };
        write!(
            f,
            "{} is {}, and must be at {end} {}",
            self.counter, self.actual, self.limit
        )
    }
}

/// What [`Budget::check`] found.
#[derive(Debug, Clone, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[must_use]
pub struct Assessment {
    violations: heapless::Vec<Violation, { Counter::EVERY.len() }, u8>,
    doubts: Gaps,
    waived: Gaps,
}

impl Budget {
    /// Checks `tally` against the limits.
    pub fn check(&self, tally: &Tally) -> Assessment {
        Assessment::of(self, tally)
    }
}

impl Assessment {
    fn of(budget: &Budget, tally: &Tally) -> Self {
        let mut found = Self {
            violations: heapless::Vec::new(),
            doubts: Gaps::NONE,
            waived: Gaps::NONE,
        };
        for &counter in Counter::EVERY {
            found.check(counter, budget, tally);
        }
        for (gap, counters) in tally.gaps().iter() {
            if gap.is_always_a_doubt() {
                found.note(gap, counters, budget);
            }
        }
        if !tally.saw_device_work() {
            found.note(Gap::NoDeviceWork, CounterSet::ALL, budget);
        }
        if !budget.has_limit() {
            found.note(Gap::NoLimit, CounterSet::ALL, budget);
        }
        found
    }

    fn check(&mut self, counter: Counter, budget: &Budget, tally: &Tally) {
        let limit = budget.limit(counter);
        if limit == Limit::NONE {
            return;
        }
        let actual = tally.totals().get(counter);
        let touching = || {
            let gaps = tally.gaps().iter();
            gaps.filter_map(move |(gap, counters)| counters.contains(counter).then_some(gap))
        };
        let may_be_short = touching().any(|gap| !budget.waives(gap));
        let overstating = || touching().filter(|gap| gap.may_overstate(counter));
        let is_lower_bound = overstating().all(|gap| budget.waives(gap));
        // A run that never used the device misses a minimum whatever its gaps are, unless its work
        // may have been refused, or the frames that carried it lost.
        let holds = |gap| tally.gaps().contains(gap) && !budget.waives(gap);
        let was_idle =
            !tally.saw_device_work() && !holds(Gap::LostFrames) && !holds(Gap::SimulatorRefused);

        let broken = if actual > limit.max && is_lower_bound {
            Some((Bound::Max, limit.max))
        } else if actual < limit.min && (!may_be_short || was_idle) {
            Some((Bound::Min, limit.min))
        } else {
            None
        };
        if let Some((bound, limit)) = broken {
            // There is room for one violation of each counter.
            let _ = self.violations.push(Violation {
                counter,
                bound,
                limit,
                actual,
            });
        } else if limit.max != u64::MAX || actual < limit.min || overstating().next().is_some() {
            for gap in touching() {
                self.note(gap, counter.into(), budget);
            }
        }
    }

    fn note(&mut self, gap: Gap, counters: CounterSet, budget: &Budget) {
        let list = if budget.waives(gap) {
            &mut self.waived
        } else {
            &mut self.doubts
        };
        list.insert(gap, counters);
    }

    /// `Fail` if a limit is broken, else `Inconclusive` if a limit is undecided, else `Pass`.
    pub fn verdict(&self) -> Verdict {
        if !self.violations.is_empty() {
            Verdict::Fail
        } else if !self.doubts.is_empty() {
            Verdict::Inconclusive
        } else {
            Verdict::Pass
        }
    }

    /// The broken limits, in the order of [`Counter::EVERY`].
    pub fn violations(&self) -> &[Violation] {
        &self.violations
    }

    /// The gaps that leave a limit undecided, each with those limits' counters.
    pub const fn doubts(&self) -> &Gaps {
        &self.doubts
    }

    /// The gaps that would leave a limit undecided, had the budget not waived them.
    pub const fn waived(&self) -> &Gaps {
        &self.waived
    }
}
