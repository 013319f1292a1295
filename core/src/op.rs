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
        }
    }
}

/// One thing that a program did. It carries ids, never names.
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
    /// A kernel was run.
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
    /// Device memory was allocated.
    Alloc,
    /// Memory was freed.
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
            Self::Free { blocking: true } => Some(Wait::Free),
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

    /// Whether it shows that the device was used.
    #[inline(always)]
    pub const fn is_device_work(self) -> bool {
        !matches!(
            self,
            Self::CpuFallback
                | Self::Load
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
            Self::Launch { .. } => false,
            _ => after_download,
        }
    }

    /// Calls `raise` once for each counter that the operation adds to. `after_download` says
    /// whether there was a download since the last launch.
    ///
    /// [`Tally::record`](crate::Tally::record) is the usual way in; this is for a recorder that
    /// keeps its counts elsewhere.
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
            Self::Launch { nanos, .. } => {
                raise(Counter::Launches, 1);
                if let Some(nanos) = nanos {
                    raise(Counter::KernelNanos, nanos);
                }
                if after_download {
                    raise(Counter::RoundTrips, 1);
                }
            }
            Self::Alloc => raise(Counter::Allocs, 1),
            Self::CpuFallback => raise(Counter::CpuFallbacks, 1),
            _ => {}
        }
        if self.wait().is_some() {
            raise(Counter::Syncs, 1);
        }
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
            Self::Launch { nanos: None, .. } => {
                note(Gap::UntimedLaunch, Counter::KernelNanos.into());
            }
            Self::Unmeasured { gap, counters } => note(gap, counters),
            _ => {}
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
