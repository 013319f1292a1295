//! The memory that the driver has handed out or pinned, by address.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use gpu_ledger_abi::{Handle, Kind};
use gpu_ledger_core::{Allocated, MemoryKind, Op};

#[derive(Debug, Clone, Copy)]
pub(crate) struct Region {
    pub(crate) start: u64,
    pub(crate) end: u64,
    pub(crate) kind: Kind,
    /// Never reused, unlike an address. The device's alias of pinned memory shares it.
    pub(crate) id: u64,
    pub(crate) context: Handle,
    /// The thread that made it.
    pub(crate) maker: u64,
}

impl Region {
    /// What a free of the null pointer frees.
    pub(crate) const NULL: Self = Self {
        start: 0,
        end: 0,
        kind: Kind::Device,
        id: 0,
        context: Handle::NULL,
        maker: 0,
    };

    /// The operation that frees it. Each window decides for itself where it was allocated.
    pub(crate) fn deallocation(&self, blocking: bool) -> Op {
        Op::Deallocate {
            memory: match self.kind {
                Kind::Pinned => MemoryKind::Pinned,
                Kind::Device | Kind::Managed => MemoryKind::Device,
            },
            bytes: Some(self.end - self.start),
            allocated: Allocated::Outside,
            blocking,
        }
    }
}

#[derive(Default)]
pub(crate) struct Regions {
    by_start: BTreeMap<u64, Region>,
    /// The id and the start of each pinned region, to find its aliases by.
    pinned: BTreeSet<(u64, u64)>,
    managed: usize,
    pub(super) last_id: u64,
}

impl Regions {
    pub(crate) fn add(
        &mut self,
        span: Range<u64>,
        kind: Kind,
        context: Handle,
        maker: u64,
    ) -> Region {
        self.last_id += 1;
        let region = Region {
            start: span.start,
            end: span.end,
            kind,
            id: self.last_id,
            context,
            maker,
        };
        self.insert(region);
        region
    }

    /// Notes that the device knows the pinned address `host` as `device`.
    pub(crate) fn add_alias(&mut self, host: u64, device: u64) {
        if let Ok(region) = self.find(host) {
            let start = device.wrapping_sub(host - region.start);
            let end = start.saturating_add(region.end - region.start);
            self.insert(Region {
                start,
                end,
                ..region
            });
        }
    }

    fn insert(&mut self, region: Region) {
        if region.start >= region.end {
            return;
        }
        // The driver gave these addresses out again, so whatever held them has been freed.
        while let Some((&start, older)) = self.by_start.range(..region.end).next_back()
            && older.end > region.start
        {
            self.take(start);
        }
        self.managed += usize::from(region.kind == Kind::Managed);
        if region.kind == Kind::Pinned {
            self.pinned.insert((region.id, region.start));
        }
        self.by_start.insert(region.start, region);
    }

    fn take(&mut self, start: u64) {
        if let Some(region) = self.by_start.remove(&start) {
            self.managed -= usize::from(region.kind == Kind::Managed);
            if region.kind == Kind::Pinned {
                self.pinned.remove(&(region.id, start));
            }
        }
    }

    /// Removes a region, unless its addresses have been given out again since it was found.
    pub(super) fn remove(&mut self, region: &Region) {
        if region.kind == Kind::Pinned {
            let aliases = (region.id, 0)..=(region.id, u64::MAX);
            while let Some(&(_, start)) = self.pinned.range(aliases.clone()).next() {
                self.take(start);
            }
        } else if let Entry::Occupied(found) = self.by_start.entry(region.start)
            && found.get().id == region.id
        {
            self.managed -= usize::from(found.remove().kind == Kind::Managed);
        }
    }

    /// The region that holds `address`, or else the first and last address of the hole that does.
    pub(crate) fn find(&self, address: u64) -> Result<Region, (u64, u64)> {
        let below = self
            .by_start
            .range(..=address)
            .next_back()
            .map(|(_, region)| *region);
        below.filter(|region| address < region.end).ok_or_else(|| {
            let above = self.by_start.range(address..).next();
            (
                below.map_or(0, |region| region.end),
                above.map_or(u64::MAX, |(start, _)| start - 1),
            )
        })
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Region> {
        self.by_start.values()
    }

    /// Whether any pinned or managed memory is live.
    pub(super) fn has_host_memory(&self) -> bool {
        !self.pinned.is_empty() || self.has_managed_memory()
    }

    pub(super) fn has_managed_memory(&self) -> bool {
        self.managed != 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(spans: &[(Range<u64>, Kind)]) -> Regions {
        let mut regions = Regions::default();
        for (span, kind) in spans {
            regions.add(span.clone(), *kind, Handle::NULL, 0);
        }
        regions
    }

    #[test]
    fn an_address_is_in_a_region_or_in_a_hole() {
        let regions = with(&[(10..20, Kind::Device), (30..40, Kind::Pinned)]);
        let find = |address| regions.find(address).map(|region| region.kind);
        assert_eq!(find(9), Err((0, 9)));
        assert_eq!((find(10), find(19)), (Ok(Kind::Device), Ok(Kind::Device)));
        assert_eq!(find(20), Err((20, 29)));
        assert_eq!(find(u64::MAX), Err((40, u64::MAX)));
    }

    #[test]
    fn addresses_given_out_again_belong_to_their_new_owner() {
        let mut regions = with(&[(10..20, Kind::Managed), (20..30, Kind::Device)]);
        let stale = regions.find(20).unwrap();
        regions.add(15..25, Kind::Device, Handle::NULL, 0);
        regions.remove(&stale);
        assert_eq!(
            regions
                .iter()
                .map(|region| region.start)
                .collect::<Vec<_>>(),
            [15]
        );
        assert!(!regions.has_host_memory());
    }

    #[test]
    fn neighbours_are_kept_and_freed_apart() {
        let mut regions = with(&[(10..20, Kind::Managed), (20..30, Kind::Device)]);
        assert!(regions.has_managed_memory());
        regions.remove(&regions.find(19).unwrap());
        assert!(!regions.has_managed_memory());
        assert_eq!(regions.find(20).map(|region| region.end), Ok(30));
        regions.add(25..28, Kind::Device, Handle::NULL, 0);
        assert_eq!(regions.find(20).map(|region| region.end), Err((0, 24)));
    }

    #[test]
    fn an_alias_lives_and_dies_with_its_pinned_memory() {
        let mut regions = with(&[(100..200, Kind::Pinned)]);
        regions.add_alias(150, 1050);
        assert_eq!(
            regions.find(1000).map(|alias| (alias.kind, alias.end)),
            Ok((Kind::Pinned, 1100))
        );
        regions.remove(&regions.find(100).unwrap());
        assert!(regions.find(1000).is_err() && !regions.has_host_memory());
    }
}
