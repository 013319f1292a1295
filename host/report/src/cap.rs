//! Which windows a source keeps, when a run has too many to keep them all.

use wildmatch::WildMatch;

use crate::Report;

/// Admits the first `limit` windows, and then as many again that fit a pattern of the budget.
#[derive(Default)]
pub struct WindowCap {
    limit: usize,
    kept: usize,
    left_out: u64,
    /// The patterns that no window left out has fitted.
    patterns: Vec<(String, WildMatch)>,
}

impl WindowCap {
    /// A cap for a run that will be held to a budget with these window patterns.
    pub fn new(limit: usize, patterns: &[&str]) -> Self {
        let patterns = patterns
            .iter()
            .map(|&text| (text.into(), WildMatch::new(text)));
        Self {
            limit,
            patterns: patterns.collect(),
            ..Self::default()
        }
    }

    /// Whether to keep the next window. If not, it is counted as left out.
    pub fn admit(&mut self, name: &str) -> bool {
        let is_named = || self.patterns.iter().any(|(_, glob)| glob.matches(name));
        let has_room = self.kept < self.limit || (self.kept < 2 * self.limit && is_named());
        self.kept += usize::from(has_room);
        if !has_room {
            self.leave_out(name);
        }
        has_room
    }

    /// Counts a window that the source cannot keep.
    pub fn leave_out(&mut self, name: &str) {
        self.left_out += 1;
        self.patterns.retain(|(_, glob)| !glob.matches(name));
    }

    /// Whether windows were left out, and no pattern can be judged any more.
    pub fn is_exhausted(&self) -> bool {
        self.left_out > 0 && self.patterns.is_empty()
    }

    /// Stores in `report` what was left out, and which patterns can still be judged.
    pub fn finish(self, report: &mut Report) {
        if self.left_out > 0 {
            report.windows_left_out = self.left_out;
            report.complete_patterns = self.patterns.into_iter().map(|(text, _)| text).collect();
        }
    }
}
