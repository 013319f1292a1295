//! An earlier access, and the rule for when two accesses conflict.

use crate::exec::{Effect, MemoryAccess, StateSpace, Threads};
use crate::ops::rows::LANES;
use crate::program::{Order, Scope};

bitflags::bitflags! {
    /// With no flag, it is a weak read.
    #[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
    pub(super) struct Kind: u8 {
        const WRITES = 1;
        /// Atomic, or a relaxed, acquire or release load or store.
        const STRONG = 2;
        /// Strong in global memory, but only among the threads of its block.
        const BLOCK_SCOPE = 4;
        /// A strong read whose value the kernel uses.
        const OBSERVES = 8;
        /// A read-modify-write.
        const UPDATES = 16;
        /// The start or the end of an asynchronous copy.
        const COPY_START = 32;
        const COPY_END = 64;
        /// A plain store whose value has since been replaced. It conflicts with every write, as a read
        /// does, so it is kept among the reads.
        const OVERWRITTEN = 128;
    }
}

impl Kind {
    pub(super) fn of(access: &MemoryAccess<'_>) -> Self {
        let is_global = matches!(access.space, StateSpace::Global(_));
        let is_strong = match access.semantics.order {
            Order::Weak => false,
            Order::Volatile => is_global,
            _ => true,
        };
        let (mut kind, is_result_used) = match access.effect {
            Effect::Atomic { is_result_used, .. } => (Self::UPDATES, is_result_used),
            Effect::CopyStart => (Self::COPY_START, false),
            Effect::CopyEnd(..) => (Self::COPY_END, false),
            effect => (Self::empty(), !effect.writes()),
        };
        kind.set(Self::WRITES, access.effect.writes());
        kind.set(Self::STRONG, is_strong);
        kind.set(Self::OBSERVES, is_strong && is_result_used);
        kind.set(
            Self::BLOCK_SCOPE,
            is_strong && is_global && access.semantics.scope == Scope::Block,
        );
        kind
    }

    /// Whether it writes without reading. If two such accesses store the same value, they do not race.
    pub(super) fn is_store(self) -> bool {
        self.contains(Self::WRITES) && !self.contains(Self::UPDATES)
    }

    /// Whether two overlapping accesses race unless they are ordered. Two copies are compared at their
    /// ends, when their values are known.
    #[inline]
    pub(super) fn conflicts(self, other: Self, same_block: bool) -> bool {
        let (either, copy) = (self | other, Self::COPY_START | Self::COPY_END);
        let morally_strong = (self & other).contains(Self::STRONG)
            && (same_block || !either.contains(Self::BLOCK_SCOPE));
        let copies =
            self.intersects(copy) && other.intersects(copy) && either.contains(Self::COPY_START);
        either.contains(Self::WRITES) && !morally_strong && !copies
    }
}

/// The accesses of some threads of one warp to one segment, by one instruction.
#[derive(Clone, Copy, Default)]
pub(super) struct Record {
    /// A bit for each byte.
    pub(super) bytes: u64,
    pub(super) threads: Threads,
    pub(super) kind: Kind,
    pub(super) block: u32,
    pub(super) time: u32,
    pub(super) line: u32,
    /// The next older record of its list, or 0.
    pub(super) next: u32,
}

impl Record {
    #[inline]
    pub(super) fn warp(&self) -> usize {
        self.threads.leader(self.bytes) / LANES
    }
}
