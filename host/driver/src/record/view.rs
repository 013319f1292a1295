//! A thread's own copy of what it has needed from the world. It is dropped when the world changes.

use std::sync::Arc;

use gpu_ledger_core::CounterSet;

use super::kernels::Kernel;
use super::likely;
use super::regions::Kind;
use super::world::world;
use crate::abi::Handle;

/// What the world has yet to be told of some memory, so that it is told once.
#[derive(Debug, Clone, Copy)]
pub(super) struct Untold {
    /// That this thread has used it on the device.
    pub(super) used: bool,
    /// That this thread copied it, from outside other windows, raising these counters.
    pub(super) copied: CounterSet,
}

impl Untold {
    const NOTHING: Self = Self {
        used: false,
        copied: CounterSet::EMPTY,
    };

    #[inline(always)]
    pub(super) fn has_any_of(self, counters: CounterSet) -> bool {
        self.copied.bits() & counters.bits() != 0
    }
}

/// A region, or a hole between two.
#[derive(Debug, Clone, Copy)]
pub(super) struct Span {
    first: u64,
    last: u64,
    /// `None` in a hole.
    kind: Option<Kind>,
    pub(super) region: u64,
    pub(super) untold: Untold,
}

impl Span {
    #[cold]
    fn fetch(address: u64, untold: Untold) -> Self {
        match world().regions.find(address) {
            Ok(region) => Self {
                first: region.start,
                last: region.end - 1,
                kind: Some(region.kind),
                region: region.id,
                untold,
            },
            Err((first, last)) => Self {
                first,
                last,
                kind: None,
                region: 0,
                untold: Untold::NOTHING,
            },
        }
    }
}

/// What is known of one exact address.
#[derive(Clone, Copy)]
pub(crate) struct Recent {
    /// Fewer bytes than this, from the address on, are all pinned.
    pinned_below: u64,
    pub(crate) kind: Option<Kind>,
    /// It may lag behind its span, which only costs a search.
    pub(super) untold: Untold,
}

impl Recent {
    pub(super) const fn is_clear(self, of: Obstacles) -> bool {
        !Obstacles::of(self).meet(of)
    }

    /// Whether all `bytes` at the address are pinned. A copy that runs off the end of pinned memory
    /// is staged like any other.
    #[inline(always)]
    pub(crate) const fn pins(&self, bytes: u64) -> bool {
        bytes < self.pinned_below
    }
}

/// A set of reasons why a call on some memory is not routine.
#[derive(Clone, Copy)]
pub(super) struct Obstacles(u32);

impl Obstacles {
    pub(super) const UNTOLD_USE: Self = Self(1 << 29);
    pub(super) const PINNED: Self = Self(1 << 30);
    pub(super) const NOT_ON_DEVICE: Self = Self(1 << 28);

    #[inline(always)]
    pub(super) const fn untold_copy(counters: CounterSet) -> Self {
        Self(counters.bits() as u32)
    }

    #[inline(always)]
    pub(super) const fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    #[inline(always)]
    const fn meet(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    const fn of(Recent { kind, untold, .. }: Recent) -> Self {
        let place = match kind {
            Some(Kind::Device) => Self(0),
            Some(Kind::Pinned) => Self::NOT_ON_DEVICE.or(Self::PINNED),
            Some(Kind::Managed) | None => Self::NOT_ON_DEVICE,
        };
        let used = if untold.used {
            Self::UNTOLD_USE
        } else {
            Self(0)
        };
        place.or(used).or(Self::untold_copy(untold.copied))
    }
}

const SLOTS: usize = 256;

/// Addresses by their hash, so that finding one takes one comparison and no search. Each field has a
/// list of its own, which one instruction can index and read.
struct Shelf {
    addresses: [u64; SLOTS],
    pinned_below: [u64; SLOTS],
    facts: [(Option<Kind>, Untold); SLOTS],
    /// The facts again, so that one test covers them.
    obstacles: [Obstacles; SLOTS],
}

/// True of address 0, where no memory lies.
const NOTHING: Recent = Recent {
    pinned_below: 0,
    kind: None,
    untold: Untold::NOTHING,
};

impl Shelf {
    const EMPTY: Self = Self {
        addresses: [0; SLOTS],
        pinned_below: [0; SLOTS],
        facts: [(NOTHING.kind, NOTHING.untold); SLOTS],
        obstacles: [Obstacles::of(NOTHING); SLOTS],
    };

    #[inline(always)]
    fn slot_of(&self, address: u64) -> Option<usize> {
        likely(self.addresses[slot(address)] == address).then_some(slot(address))
    }

    #[inline(always)]
    fn get(&self, slot: usize) -> Recent {
        let (pinned_below, (kind, untold)) = (self.pinned_below[slot], self.facts[slot]);
        Recent {
            pinned_below,
            kind,
            untold,
        }
    }

    fn put(&mut self, address: u64, known: Recent) {
        let slot = slot(address);
        self.addresses[slot] = address;
        self.pinned_below[slot] = known.pinned_below;
        self.facts[slot] = (known.kind, known.untold);
        self.obstacles[slot] = Obstacles::of(known);
    }

    fn clear(&mut self) {
        // An address is looked for in its own slot alone, so the other zeros are never found.
        self.addresses.fill(0);
        self.put(0, NOTHING);
    }
}

pub(super) struct View {
    recent: Shelf,
    /// What was pushed off that, so that two addresses with one hash need no search. It is on the
    /// heap, since a thread-local takes its room from every thread's stack.
    displaced: Option<Box<Shelf>>,
    /// In the order of their addresses.
    spans: Vec<Span>,
    /// In the order of their handles.
    kernels: Vec<(Handle, Arc<Kernel>)>,
    /// Of a region that is new to the view.
    untold: Untold,
}

#[inline(always)]
const fn slot(address: u64) -> usize {
    // Picked by a search: of 32 buffers 1, 3 or 5 times a power of two apart, up to 64 MiB, no two meet.
    ((address as u32).wrapping_mul(0x1027_c4d1) >> (32 - SLOTS.ilog2())) as usize
}

impl View {
    pub(super) const fn new() -> Self {
        Self {
            recent: Shelf::EMPTY,
            displaced: None,
            spans: Vec::new(),
            kernels: Vec::new(),
            untold: Untold::NOTHING,
        }
    }

    /// Starts afresh for a thread that is, or is not, inside some window and outside some window.
    pub(super) fn clear(&mut self, is_inside: bool, is_outside: bool) {
        self.untold = Untold {
            used: is_inside || is_outside,
            copied: if is_outside {
                CounterSet::ALL
            } else {
                CounterSet::EMPTY
            },
        };
        self.recent.clear();
        self.displaced
            .get_or_insert_with(|| Box::new(Shelf::EMPTY))
            .clear();
        self.spans.clear();
        self.spans.reserve(64);
        self.kernels.clear();
        self.kernels.reserve(16);
    }

    /// Whether the first look shows `address` to have none of these obstacles.
    #[inline(always)]
    pub(super) fn is_plainly_clear(&self, address: u64, of: Obstacles) -> bool {
        let first = &self.recent;
        (first.slot_of(address)).is_some_and(|slot| likely(!first.obstacles[slot].meet(of)))
    }

    /// Whether the first look shows all `bytes` at `address` to be pinned.
    #[inline(always)]
    pub(super) fn is_plainly_pinned(&self, address: u64, bytes: u64) -> bool {
        let first = &self.recent;
        (first.slot_of(address)).is_some_and(|slot| likely(first.get(slot).pins(bytes)))
    }

    pub(super) fn recent(&mut self, address: u64) -> Recent {
        let find = |shelf: &Shelf| shelf.slot_of(address).map(|slot| shelf.get(slot));
        find(&self.recent)
            .or_else(|| find(self.displaced.as_ref()?))
            .unwrap_or_else(|| {
                self.update(address, |_| {});
                self.recent.get(slot(address))
            })
    }

    /// Finds the span of `address` and lets `change` have it. Returns it as it was before.
    #[inline(never)]
    pub(super) fn update(&mut self, address: u64, change: impl FnOnce(&mut Span)) -> Span {
        let index = self.spans.partition_point(|span| span.last < address);
        if self
            .spans
            .get(index)
            .is_none_or(|span| address < span.first)
        {
            self.spans.insert(index, Span::fetch(address, self.untold));
        }
        let before = self.spans[index];
        change(&mut self.spans[index]);
        let Span {
            last, kind, untold, ..
        } = self.spans[index];
        let (first, slot) = (&mut self.recent, slot(address));
        if ![0, address].contains(&first.addresses[slot])
            && let Some(second) = &mut self.displaced
        {
            second.put(first.addresses[slot], first.get(slot));
        }
        let pinned_below = match kind {
            Some(Kind::Pinned) => (last - address).saturating_add(2),
            _ => 0,
        };
        first.put(
            address,
            Recent {
                pinned_below,
                kind,
                untold,
            },
        );
        before
    }

    /// The index at which [`kernel`](Self::kernel) has the function, until the next call of this.
    #[inline(always)]
    pub(super) fn find_kernel(&mut self, function: Handle) -> usize {
        self.peek_kernel(function)
            .unwrap_or_else(|index| self.fetch_kernel(index, function))
    }

    /// The function's index, or else the index that it would get.
    #[inline(always)]
    pub(super) fn peek_kernel(&self, function: Handle) -> Result<usize, usize> {
        self.kernels
            .binary_search_by_key(&function, |(handle, _)| *handle)
    }

    #[cold]
    fn fetch_kernel(&mut self, index: usize, function: Handle) -> usize {
        self.kernels
            .insert(index, (function, world().kernels.get(function)));
        index
    }

    #[inline(always)]
    pub(super) fn kernel(&self, index: usize) -> &Arc<Kernel> {
        &self.kernels[index].1
    }
}

#[cfg(test)]
mod tests {
    use super::{SLOTS, slot};

    #[test]
    fn evenly_spaced_buffers_each_find_a_slot() {
        for stride in (6..27).flat_map(|power| [1, 3, 5].map(|odd| odd << power)) {
            let mut taken = [0; SLOTS];
            (0..32).for_each(|index| taken[slot(0x7f3a_1200_0000 + index * stride)] += 1);
            assert!(taken.iter().all(|&count| count <= 1), "{stride}");
        }
    }
}
