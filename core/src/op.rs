//! One operation, and the rules by which every source counts it.

use crate::{Counter, CounterSet, Gap};

/// The largest upload that counts as launch metadata. A larger one is data, whatever was declared.
pub const MAX_METADATA_BYTES: u64 = 4096;

/// Where a copy goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
pub enum Direction {
    /// An upload.
    HostToDevice,
    /// A download.
    DeviceToHost,
    /// Within one device, or between two.
    DeviceToDevice,
    /// Between two host buffers, through the driver.
    HostToHost,
}

/// How a copy was asked for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum CopyMode {
    /// By a call without `Async` in its name.
    Blocking,
    /// Asynchronously, and any host memory involved is pinned.
    Async,
    /// Asynchronously, but with pageable host memory.
    AsyncPageable,
    /// Asynchronously, with host memory of a kind that the source does not record.
    AsyncUnknown,
}

/// Where allocated memory lies.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum MemoryKind {
    /// Device or managed memory.
    Device,
    /// Host memory that was allocated as pinned, or registered.
    Pinned,
}

/// When freed memory was allocated. The same free may have another answer in each open window.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
pub enum Allocated {
    /// The tally that counts the free has counted the allocation.
    InWindow,
    /// It has not: the memory is older than the window, or was allocated outside it.
    Outside,
    /// The source cannot pair the free with an allocation, so `retained_bytes` gets a gap.
    Unknown,
}

/// Why a call may make the host wait.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Wait {
    /// An explicit synchronization.
    Explicit,
    /// A blocking copy to or from the host.
    BlockingCopy,
    /// An "async" copy with pageable memory.
    PageableCopy,
    /// A copy between host buffers.
    HostCopy,
    /// A free.
    Free,
    /// The loading of a module or library.
    Load,
    /// A loop of queries that ends when the work is done.
    Poll,
}

impl Wait {
    /// The reason, as a lower-case clause.
    pub const fn meaning(self) -> &'static str {
        match self {
            Self::Explicit => "it waits for the device",
            Self::BlockingCopy => "a blocking copy waits for earlier work, however small it is",
            Self::PageableCopy => "an async copy with pageable memory is staged, and may block",
            Self::HostCopy => "a copy between host buffers blocks, even when it is async",
            Self::Free => "a free waits until the device is idle",
            Self::Load => "loading a module may wait until the device is idle",
            Self::Poll => "polling until the work is done is a wait",
        }
    }
}

/// One thing that a program did. It carries ids, never names.
// Stored data holds the places of these variants: add at the end only.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Op {
    /// A copy of data.
    Copy {
        /// Where it goes.
        direction: Direction,
        /// Its size, if the source knows it.
        bytes: Option<u64>,
        /// How it was asked for.
        mode: CopyMode,
    },
    /// An upload that was declared as launch metadata. Beyond [`MAX_METADATA_BYTES`] it is data.
    Metadata {
        /// Its size.
        bytes: u64,
        /// How it was asked for.
        mode: CopyMode,
    },
    /// A host call launched one kernel.
    Launch {
        /// The source's own id for the kernel.
        kernel: u32,
        /// Its device time, if that was measured.
        nanos: Option<u64>,
    },
    /// Device memory was filled with a value.
    Memset,
    /// The host waited for a stream, an event or a device.
    Sync,
    /// Device memory of unknown size was allocated. [`Allocate`](Self::Allocate) carries the size.
    Alloc,
    /// Memory of unknown size was freed. [`Deallocate`](Self::Deallocate) carries the size.
    Free {
        /// False for a stream-ordered free, which does not wait.
        blocking: bool,
    },
    /// Work meant for the device was done on the CPU.
    CpuFallback,
    /// A device operation was seen, but what it did could not be measured.
    Unmeasured {
        /// Why not.
        gap: Gap,
        /// The counters that it may have raised.
        counters: CounterSet,
    },
    /// A module or library of kernels was loaded.
    Load,
    /// A module was unloaded or a context destroyed. It waits as a free does. Allocations that end
    /// with it are each a [`Deallocate`](Self::Deallocate) that is not blocking.
    Unload,
    /// A host call launched a graph. Each of the graph's nodes is an operation of its own.
    GraphLaunch,
    /// A kernel ran as a node of a graph, with no host call of its own.
    GraphKernel {
        /// The source's own id for the kernel.
        kernel: u32,
        /// Its device time, if that was measured.
        nanos: Option<u64>,
    },
    /// Memory was allocated or pinned.
    Allocate {
        /// Where it lies.
        memory: MemoryKind,
        /// Its size, if the source knows it.
        bytes: Option<u64>,
    },
    /// Memory was freed or unpinned.
    Deallocate {
        /// Where it lay.
        memory: MemoryKind,
        /// Its size, if the source knows it.
        bytes: Option<u64>,
        /// When it was allocated.
        allocated: Allocated,
        /// False for a stream-ordered free, which does not wait.
        blocking: bool,
    },
    /// The host queried a stream or an event until its work was done. The whole loop is one
    /// operation, and a single query is none.
    Poll,
}

impl Op {
    /// A blocking copy of a known size.
    pub const fn blocking_copy(direction: Direction, bytes: u64) -> Self {
        Self::Copy {
            direction,
            bytes: Some(bytes),
            mode: CopyMode::Blocking,
        }
    }

    /// Why the operation may make the host wait, if it may. This is the table behind `syncs`.
    #[inline(always)]
    pub const fn wait(self) -> Option<Wait> {
        match self {
            Self::Sync => Some(Wait::Explicit),
            Self::Poll => Some(Wait::Poll),
            Self::Free { blocking: true }
            | Self::Deallocate { blocking: true, .. }
            | Self::Unload => Some(Wait::Free),
            Self::Load => Some(Wait::Load),
            Self::Copy {
                direction: Direction::DeviceToDevice,
                ..
            } => None,
            Self::Copy {
                direction: Direction::HostToHost,
                ..
            } => Some(Wait::HostCopy),
            Self::Copy { mode, .. } | Self::Metadata { mode, .. } => match mode {
                CopyMode::Blocking => Some(Wait::BlockingCopy),
                CopyMode::AsyncPageable => Some(Wait::PageableCopy),
                CopyMode::Async | CopyMode::AsyncUnknown => None,
            },
            _ => None,
        }
    }

    /// The id and the device time of the kernel that ran, if one did.
    #[inline(always)]
    pub const fn kernel(self) -> Option<(u32, Option<u64>)> {
        match self {
            Self::Launch { kernel, nanos } | Self::GraphKernel { kernel, nanos } => {
                Some((kernel, nanos))
            }
            _ => None,
        }
    }

    /// Whether it shows that the device was used.
    #[inline(always)]
    pub const fn is_device_work(self) -> bool {
        !matches!(
            self,
            Self::CpuFallback
                | Self::Load
                | Self::Allocate {
                    memory: MemoryKind::Pinned,
                    ..
                }
                | Self::Copy {
                    direction: Direction::HostToHost,
                    ..
                }
        )
    }

    /// Whether a launch right after this operation would be a round trip, given whether one right
    /// before it would have been.
    #[inline(always)]
    #[doc(hidden)]
    pub const fn leaves_download(self, after_download: bool) -> bool {
        match self {
            Self::Copy {
                direction: Direction::DeviceToHost,
                ..
            } => true,
            Self::Launch { .. } | Self::GraphKernel { .. } => false,
            _ => after_download,
        }
    }

    /// Calls `raise` once for each counter that the operation adds to. `after_download` says
    /// whether there was a download since the last launch.
    ///
    /// [`Tally::record`](crate::Tally::record) is the usual way in; this is for a recorder that
    /// keeps its counts elsewhere. `peak_bytes` and `retained_bytes` are not sums, so such a recorder
    /// must also pass each allocation and free to `Tally::record_live_bytes`.
    #[inline(always)]
    #[doc(hidden)]
    pub fn counts(self, after_download: bool, mut raise: impl FnMut(Counter, u64)) {
        if let Some((calls, size, bytes)) = self.transfer() {
            raise(calls, 1);
            if let Some(bytes) = bytes {
                raise(size, bytes);
            }
        }
        match self {
            Self::Launch { nanos, .. } | Self::GraphKernel { nanos, .. } => {
                if matches!(self, Self::Launch { .. }) {
                    raise(Counter::LaunchCalls, 1);
                }
                raise(Counter::Launches, 1);
                if let Some(nanos) = nanos {
                    raise(Counter::KernelNanos, nanos);
                }
                if after_download {
                    raise(Counter::RoundTrips, 1);
                }
            }
            Self::GraphLaunch => raise(Counter::LaunchCalls, 1),
            Self::Alloc => raise(Counter::Allocs, 1),
            Self::Allocate {
                memory: MemoryKind::Device,
                bytes,
            } => {
                raise(Counter::Allocs, 1);
                if let Some(bytes) = bytes {
                    raise(Counter::AllocBytes, bytes);
                }
            }
            Self::Allocate {
                memory: MemoryKind::Pinned,
                ..
            } => raise(Counter::HostAllocs, 1),
            Self::CpuFallback => raise(Counter::CpuFallbacks, 1),
            _ => {}
        }
        if self.wait().is_some() {
            raise(Counter::Syncs, 1);
        }
    }

    /// The counters that it [`counts`](Self::counts) under. A download is under `round_trips` too,
    /// since it is the half of a round trip that can be removed.
    #[inline(always)]
    #[doc(hidden)]
    pub fn counters(self, after_download: bool) -> CounterSet {
        let mut raised = CounterSet::EMPTY;
        self.counts(
            after_download,
            #[inline(always)]
            |counter, _| raised = raised.union(counter.into()),
        );
        if self.leaves_download(false) {
            raised = raised.union(Counter::RoundTrips.into());
        }
        raised
    }

    /// Calls `note` for each thing about the operation that is not known.
    #[inline(always)]
    #[doc(hidden)]
    pub fn gaps(self, mut note: impl FnMut(Gap, CounterSet)) {
        if let Some((_, size, None)) = self.transfer() {
            note(Gap::UnknownSize, size.into());
        }
        match self {
            Self::Copy {
                direction: Direction::HostToDevice | Direction::DeviceToHost,
                mode: CopyMode::AsyncUnknown,
                ..
            }
            | Self::Metadata {
                mode: CopyMode::AsyncUnknown,
                ..
            } => {
                note(Gap::UnknownHostMemory, Counter::Syncs.into());
            }
            Self::Launch { nanos: None, .. } | Self::GraphKernel { nanos: None, .. } => {
                note(Gap::UntimedLaunch, Counter::KernelNanos.into());
            }
            Self::Unmeasured { gap, counters } => note(gap, with_dependents(counters)),
            _ => {}
        }
        let unknown = self.unknown_bytes();
        if !unknown.is_empty() {
            note(Gap::NotCarried, unknown);
        }
    }

    /// The counters that an allocation or a free changes by an amount that it does not carry.
    #[inline(always)]
    const fn unknown_bytes(self) -> CounterSet {
        use {Allocated::*, MemoryKind::*};
        const PEAK: CounterSet = CounterSet::of(&[Counter::PeakBytes]);
        const RETAINED: CounterSet = CounterSet::of(&[Counter::RetainedBytes]);
        match self {
            Self::Alloc
            | Self::Allocate {
                memory: Device,
                bytes: None,
            } => CounterSet::ALLOCATED_BYTES,
            Self::Allocate {
                memory: Pinned,
                bytes: None,
            } => RETAINED,
            Self::Free { .. } => CounterSet::LIVE_BYTES,
            Self::Deallocate {
                memory,
                bytes,
                allocated,
                ..
            } => match (memory, bytes, allocated) {
                (_, Some(_), InWindow | Outside) | (Pinned, None, Outside) => CounterSet::EMPTY,
                (_, Some(_), Unknown) | (Pinned, None, _) => RETAINED,
                (Device, None, Outside) => PEAK,
                (Device, None, _) => CounterSet::LIVE_BYTES,
            },
            _ => CounterSet::EMPTY,
        }
    }

    /// The call counter, the byte counter and the size of a copy that has counters.
    #[inline(always)]
    const fn transfer(self) -> Option<(Counter, Counter, Option<u64>)> {
        use Counter::*;
        match self {
            Self::Metadata {
                bytes: bytes @ ..=MAX_METADATA_BYTES,
                ..
            } => Some((MetadataCalls, MetadataBytes, Some(bytes))),
            Self::Metadata { bytes, .. } => Some((HtodCalls, HtodBytes, Some(bytes))),
            Self::Copy {
                direction, bytes, ..
            } => match direction {
                Direction::HostToDevice => Some((HtodCalls, HtodBytes, bytes)),
                Direction::DeviceToHost => Some((DtohCalls, DtohBytes, bytes)),
                Direction::DeviceToDevice => Some((DtodCalls, DtodBytes, bytes)),
                Direction::HostToHost => None,
            },
            _ => None,
        }
    }
}

/// Adds what the counters of an unmeasured operation imply, since one that release 0.1.0 stored
/// cannot name the later counters. An allocation has a size, and a call that may have done anything
/// may have raised any of them.
#[inline(always)]
const fn with_dependents(counters: CounterSet) -> CounterSet {
    let is_anything = CounterSet::OBSERVED
        .without(CounterSet::ADDED)
        .without(counters)
        .is_empty();
    if is_anything {
        counters.union(CounterSet::OBSERVED)
    } else if counters.contains(Counter::Allocs) {
        counters.union(CounterSet::ALLOCATED_BYTES)
    } else {
        counters
    }
}
