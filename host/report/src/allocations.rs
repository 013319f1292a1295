//! Pairs a window's frees with its allocations, and finds the sites behind its live bytes.
//!
//! `retained_bytes` lists what is still live at the end, and `peak_bytes` what was live at the peak.
//! A site's holding at the peak is saved when the site next changes, so a call costs the same however
//! many sites there are.

use std::sync::Arc;

use gpu_ledger_core::{Allocated, Counter, CounterSet, Gap, MemoryKind, Op, Tally};
use indexmap::IndexMap;

use crate::compact::{Site, SiteCount};

/// The allocations of one window that have not been freed.
#[derive(Default)]
pub(crate) struct LiveAllocations {
    by_id: foldhash::HashMap<u64, Allocation>,
    sites: IndexMap<(*const Site, MemoryKind), SiteHolding, foldhash::fast::RandomState>,
    /// Whether the window retains memory that is not in `by_id`, as a reopened one may.
    has_unlisted: bool,
}

struct Allocation {
    memory: MemoryKind,
    bytes: Option<u64>,
    /// An index into `sites`.
    site: usize,
}

#[derive(Clone, Copy, Default)]
struct Holding {
    count: u64,
    bytes: u64,
}

struct SiteHolding {
    site: Arc<Site>,
    now: Holding,
    /// The window's `peak_bytes` at the site's last change, and its holding when that was reached.
    saved: (u64, Holding),
}

impl SiteHolding {
    fn at_peak(&self, peak: u64) -> Holding {
        // A peak that is newer than the last change found the site as it is now.
        if self.saved.0 == peak {
            self.saved.1
        } else {
            self.now
        }
    }

    fn change(&mut self, peak: u64) -> &mut Holding {
        self.saved = (peak, self.at_peak(peak));
        &mut self.now
    }
}

impl LiveAllocations {
    /// For a window that has counted `tally` so far.
    pub(crate) fn after(tally: &Tally) -> Self {
        Self {
            has_unlisted: tally.totals().retained_bytes != 0,
            ..Self::default()
        }
    }

    /// Returns `op` as `tally` must record it next: a free with its age, and with the size of its
    /// allocation. Any other operation comes back as it is.
    pub(crate) fn pair(
        &mut self,
        op: Op,
        id: Option<u64>,
        site: &Arc<Site>,
        tally: &mut Tally,
    ) -> Op {
        let peak = tally.totals().peak_bytes;
        match op {
            Op::Allocate { memory, bytes } => {
                let entry = self.sites.entry((Arc::as_ptr(site), memory));
                let allocation = Allocation {
                    memory,
                    bytes,
                    site: entry.index(),
                };
                let holder = entry.or_insert_with(|| SiteHolding {
                    site: site.clone(),
                    now: Holding::default(),
                    saved: (peak, Holding::default()),
                });
                let holding = holder.change(peak);
                holding.count += 1;
                holding.bytes = holding.bytes.saturating_add(bytes.unwrap_or(0));
                match id.map(|id| self.by_id.insert(id, allocation)) {
                    Some(None) => {}
                    // The free of the id's earlier allocation was missed.
                    Some(Some(_)) => tally.note_gap(Gap::LostRecords, CounterSet::LIVE_BYTES),
                    None => self.has_unlisted = true,
                }
                op
            }
            Op::Deallocate {
                mut memory,
                mut bytes,
                blocking,
                ..
            } => {
                let allocated = match id.map(|id| self.by_id.remove(&id)) {
                    Some(Some(allocation)) => {
                        (memory, bytes) = (allocation.memory, allocation.bytes);
                        let holding = self.sites[allocation.site].change(peak);
                        holding.count -= 1;
                        holding.bytes = holding.bytes.saturating_sub(bytes.unwrap_or(0));
                        Allocated::InWindow
                    }
                    Some(None) if !self.has_unlisted => Allocated::Outside,
                    _ => Allocated::Unknown,
                };
                Op::Deallocate {
                    memory,
                    bytes,
                    allocated,
                    blocking,
                }
            }
            _ => op,
        }
    }

    /// The sites behind `retained_bytes`, and behind a peak of `peak` bytes.
    pub(crate) fn into_sites(self, peak: u64) -> impl Iterator<Item = SiteCount> {
        self.sites
            .into_iter()
            .flat_map(move |((_, memory), holder)| {
                let has_peak = memory == MemoryKind::Device && peak != 0;
                let at_peak = has_peak.then(|| (Counter::PeakBytes, holder.at_peak(peak)));
                let holdings = at_peak
                    .into_iter()
                    .chain([(Counter::RetainedBytes, holder.now)]);
                holdings
                    .filter(|(_, holding)| holding.bytes != 0)
                    .map(move |(counter, holding)| SiteCount {
                        site: holder.site.clone(),
                        counters: counter.into(),
                        wait: None,
                        count: holding.count,
                        bytes: Some(holding.bytes),
                    })
            })
    }
}
