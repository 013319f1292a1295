//! The memory that a window has allocated and not yet freed, for `peak_bytes` and `retained_bytes`.

use gpu_ledger_core::{Allocated, Budget, Counter, Op, Tally, Totals};
use rustc_hash::FxHashMap;

use super::recording::Offender;

/// How many live allocations keep their stack.
const MAX_STACKS: usize = 1024;

#[derive(Default)]
pub(super) struct LiveBytes {
    /// Only its live bytes are used.
    tally: Tally,
    /// The id of the newest region when the window opened.
    pub(super) newest_before: u64,
    /// By the id of each region that the window allocated.
    live: FxHashMap<u64, Option<Box<Offender>>>,
    stacks: usize,
}

impl LiveBytes {
    pub(super) fn totals(&self) -> Totals {
        *self.tally.totals()
    }

    /// How far `ops` would raise the peak.
    pub(super) fn peak_rise(&self, ops: &[Op]) -> u64 {
        let mut tally = self.tally;
        ops.iter().for_each(|&op| tally.record_live_bytes(op));
        tally.totals().peak_bytes - self.totals().peak_bytes
    }

    /// Counts the allocation `op` of the region `id`. Says whether it raised the peak beyond its maximum.
    pub(super) fn allocate(
        &mut self,
        call: &'static str,
        op: Op,
        id: u64,
        budget: &Budget,
    ) -> bool {
        let before = self.totals().peak_bytes;
        self.tally.record_live_bytes(op);
        let Totals {
            peak_bytes,
            retained_bytes,
            ..
        } = self.totals();
        // If too much is retained at the end, the last of it was allocated beyond the maximum.
        let may_offend =
            retained_bytes > budget.limit(Counter::RetainedBytes).max && self.stacks < MAX_STACKS;
        let offender =
            may_offend.then(|| Box::new(Offender::here(call, op, Counter::RetainedBytes.into())));
        self.stacks += usize::from(may_offend);
        self.live.insert(id, offender);
        peak_bytes > before.max(budget.limit(Counter::PeakBytes).max)
    }

    /// Counts the free `op` of the region `id`. Any thread may free what the window allocated. Older
    /// memory lowers the level only if the window `covers` the free, since it may be a parallel test's.
    pub(super) fn free(&mut self, mut op: Op, id: u64, covers: bool) {
        let age = match self.live.remove(&id) {
            Some(offender) => {
                self.stacks -= usize::from(offender.is_some());
                Allocated::InWindow
            }
            None if covers && id <= self.newest_before => Allocated::Outside,
            None => return,
        };
        if let Op::Deallocate { allocated, .. } = &mut op {
            *allocated = age;
        }
        self.tally.record_live_bytes(op);
    }

    /// The first allocations that are still live, among those that were made beyond the maximum.
    pub(super) fn into_offenders(self) -> impl Iterator<Item = Offender> {
        let live = self.live.into_iter();
        let mut offenders = Vec::from_iter(live.filter_map(|(id, offender)| Some((id, offender?))));
        offenders.sort_by_key(|&(id, _)| id);
        offenders.truncate(Offender::KEPT_PER_COUNTER);
        offenders.into_iter().map(|(_, offender)| *offender)
    }
}
