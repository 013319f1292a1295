//! A budget over every few consecutive turns of a loop.

use std::collections::VecDeque;

use gpu_ledger_core::{Budget, CounterSet, Verdict};
use gpu_ledger_report::WindowReport;

use super::outcome::Outcome;

/// The last few turns, and the first stretch of the worst verdict.
#[derive(Debug)]
pub(super) struct Every {
    pub(super) turns: usize,
    budget: Budget,
    recent: VecDeque<Outcome>,
    pub(super) worst: Option<Outcome>,
}

impl Every {
    pub(super) const fn new(turns: usize, budget: Budget) -> Self {
        Self {
            turns,
            budget,
            recent: VecDeque::new(),
            worst: None,
        }
    }

    /// The counters that it limits from above.
    pub(super) fn limited(&self) -> CounterSet {
        let limited = CounterSet::ALL
            .members()
            .filter(|&counter| self.budget.limit(counter).max != u64::MAX);
        limited.fold(CounterSet::EMPTY, |set, counter| set.union(counter.into()))
    }

    /// Judges the stretch that ends with `turn`.
    pub(super) fn push(&mut self, turn: &Outcome) {
        if self.recent.len() == self.turns {
            self.recent.pop_front();
        }
        self.recent.push_back(turn.clone());
        let worst = self.worst.as_ref().map(Outcome::verdict);
        if self.recent.len() == self.turns && worst != Some(Verdict::Fail) {
            let mut sums = WindowReport::new("");
            sums.budget = Some(self.budget);
            for Outcome { window, .. } in &self.recent {
                sums.tally.merge(&window.tally);
                sums.denied = sums.denied.saturating_add(window.denied);
            }
            if sums.verdict() > worst {
                self.worst = Some(Outcome::of_turns(
                    self.recent.make_contiguous(),
                    self.budget,
                ));
            }
        }
    }
}
