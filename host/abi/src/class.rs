//! What a call does, whichever library it belongs to.

use gpu_ledger_core::{CopyMode, Counter, CounterSet, Direction, Op};

/// What the nodes of a graph can raise. Launching one does not make the host wait.
pub const GRAPH_WORK: CounterSet = CounterSet::OBSERVED.without(CounterSet::of(&[Counter::Syncs]));

/// What a move of managed pages can raise. They may come from the host or from another device.
pub const MIGRATION: CounterSet =
    CounterSet::HOST_TRANSFERS.union(CounterSet::of(&[Counter::DtodCalls, Counter::DtodBytes]));

/// An async copy in any direction.
pub const QUEUED_COPY: Class = Class::Copy {
    blocking: false,
    direction: None,
};

/// What a call of the CUDA driver, the CUDA runtime or HIP does, as far as its name says.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    /// Runs a kernel.
    Launch,
    /// Runs a graph.
    GraphLaunch,
    /// Copies memory.
    Copy {
        /// Whether its name lacks `Async`.
        blocking: bool,
        /// Set if the name gives it.
        direction: Option<Direction>,
    },
    /// Fills memory.
    Memset,
    /// Waits for the device.
    Sync,
    /// Asks whether work has finished.
    Query,
    /// Allocates device memory.
    Alloc,
    /// Allocates managed memory.
    ManagedAlloc,
    /// Allocates pinned memory, or pins the caller's.
    HostAlloc,
    /// Takes managed memory only.
    OnManaged,
    /// Frees memory, a module or a context.
    Free {
        /// False if it is stream-ordered.
        blocking: bool,
    },
    /// Loads a module or a library.
    Load,
    /// May raise these counters, and no record shows whether it did.
    Opaque(CounterSet),
    /// Neither moves data nor waits.
    Other,
    /// Is not from a known API.
    Unknown,
}

/// The direction of a copy, by which of its ends are on the host.
#[inline(always)]
pub const fn direction_between(from_host: bool, to_host: bool) -> Direction {
    match (from_host, to_host) {
        (true, false) => Direction::HostToDevice,
        (false, true) => Direction::DeviceToHost,
        (false, false) => Direction::DeviceToDevice,
        (true, true) => Direction::HostToHost,
    }
}

/// The operation of a copy. `pageable` says whether either end is pageable memory, if that is known.
#[inline(always)]
pub const fn copy_op(
    direction: Direction,
    bytes: Option<u64>,
    blocking: bool,
    pageable: Option<bool>,
) -> Op {
    let mode = match pageable {
        _ if blocking => CopyMode::Blocking,
        Some(true) => CopyMode::AsyncPageable,
        Some(false) => CopyMode::Async,
        None => CopyMode::AsyncUnknown,
    };
    Op::Copy {
        direction,
        bytes,
        mode,
    }
}
