//! Distinguishes a loop that polls until work is done from a single query.

use gpu_ledger_abi::Handle;

/// A loop of this many queries is a wait even if it gives up. The report's finding of a spin begins here too.
const SPIN: u64 = 100;

/// A thread's queries since it last did anything that is counted.
pub(super) struct Polling {
    /// The streams and events that were found unfinished.
    unfinished: Vec<Handle>,
    /// How many queries found work unfinished since a poll was last counted.
    queries: u64,
}

impl Polling {
    pub(super) const fn new() -> Self {
        Self {
            unfinished: Vec::new(),
            queries: 0,
        }
    }

    #[inline(always)]
    pub(super) fn reset(&mut self) {
        self.unfinished.clear();
        self.queries = 0;
    }

    /// Notes a query, and says whether it is the one at which its loop counts as a wait.
    pub(super) fn query(&mut self, handle: Handle, is_unfinished: bool) -> bool {
        let was_unfinished = self.unfinished.contains(&handle);
        if !is_unfinished {
            let counts = was_unfinished && self.queries < SPIN;
            if was_unfinished {
                self.unfinished.retain(|&other| other != handle);
                self.queries = 0;
            }
            return counts;
        }
        self.queries += 1;
        if !was_unfinished && self.unfinished.len() < SPIN as usize {
            self.unfinished.push(handle);
        }
        self.queries == SPIN
    }
}
