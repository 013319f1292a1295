//! The counters: one table gives their names, their units and the fields of [`Totals`].

use core::fmt;

use crate::Result;
use crate::arithmetic::{fieldwise, increase};

/// What a counter counts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
pub enum Unit {
    /// Calls or events.
    Count,
    /// Bytes.
    Bytes,
    /// Nanoseconds.
    Nanos,
}

macro_rules! counters {
    ($($(#[$doc:meta])+ $variant:ident, $field:ident, $unit:ident;)+) => {
        /// One field of [`Totals`].
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[cfg_attr(feature = "defmt", derive(defmt::Format))]
        #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
        #[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
        #[non_exhaustive]
        pub enum Counter {
            $($(#[$doc])+ $variant,)+
        }

        impl Counter {
            /// Every counter, in the order of their discriminants. A later release may add some.
            pub const EVERY: &[Self] = &[$(Self::$variant),+];

            /// The name used in code, in budget files and in JSON.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => stringify!($field),)+
                }
            }

            /// What it counts.
            pub const fn unit(self) -> Unit {
                match self {
                    $(Self::$variant => Unit::$unit,)+
                }
            }
        }

        /// The counts of a run.
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
        #[cfg_attr(feature = "defmt", derive(defmt::Format))]
        #[non_exhaustive]
        pub struct Totals {
            $($(#[$doc])+ pub $field: u64,)+
        }

        impl Totals {
            /// Nothing counted.
            pub const ZERO: Self = Self { $($field: 0),+ };

            /// Reads one counter.
            #[inline]
            pub const fn get(&self, counter: Counter) -> u64 {
                match counter {
                    $(Counter::$variant => self.$field,)+
                }
            }

            /// Raises one counter, which stops at `u64::MAX`.
            #[inline]
            pub const fn raise(&mut self, counter: Counter, amount: u64) {
                let field = match counter {
                    $(Counter::$variant => &mut self.$field,)+
                };
                increase(field, amount);
            }

            /// Adds counter by counter. An overflow is an error that names the counter.
            pub fn checked_add(self, other: Self) -> Result<Self> {
                fieldwise!(add(self, other): $($field),+)
            }

            /// What was counted since `earlier`. A counter that fell is an error, but for
            /// `retained_bytes`, which then gives 0.
            ///
            /// Of `peak_bytes` and `retained_bytes` this is only the growth, which may be less than
            /// a window over the same work would count. Put a limit on those in a window.
            pub fn checked_sub(self, mut earlier: Self) -> Result<Self> {
                earlier.retained_bytes = earlier.retained_bytes.min(self.retained_bytes);
                fieldwise!(rise(self, earlier): $($field),+)
            }
        }
    };
}

// Stored data holds these discriminants: add at the end only.
counters! {
    /// Data-plane uploads.
    HtodCalls, htod_calls, Count;
    /// Bytes in data-plane uploads.
    HtodBytes, htod_bytes, Bytes;
    /// Uploads declared as launch metadata.
    MetadataCalls, metadata_calls, Count;
    /// Bytes in uploads declared as launch metadata.
    MetadataBytes, metadata_bytes, Bytes;
    /// Downloads.
    DtohCalls, dtoh_calls, Count;
    /// Bytes in downloads.
    DtohBytes, dtoh_bytes, Bytes;
    /// Copies on the device.
    DtodCalls, dtod_calls, Count;
    /// Bytes in copies on the device.
    DtodBytes, dtod_bytes, Bytes;
    /// Kernels run.
    Launches, launches, Count;
    /// The sum of the kernels' device times.
    KernelNanos, kernel_nanos, Nanos;
    /// Calls that may make the host wait; see [`Op::wait`](crate::Op::wait).
    Syncs, syncs, Count;
    /// Times that a launch followed a download.
    RoundTrips, round_trips, Count;
    /// Device allocations.
    Allocs, allocs, Count;
    /// Declared falls back to the CPU.
    CpuFallbacks, cpu_fallbacks, Count;
    /// Host calls that launch. A graph launch is one, and its kernels are in `launches`.
    LaunchCalls, launch_calls, Count;
    /// Device and managed bytes allocated.
    AllocBytes, alloc_bytes, Bytes;
    /// Allocations and registrations of pinned memory.
    HostAllocs, host_allocs, Count;
    /// The most that live device bytes rose above their level at the window's start.
    PeakBytes, peak_bytes, Bytes;
    /// Device and pinned bytes that were allocated in the window and are live at its end.
    RetainedBytes, retained_bytes, Bytes;
}

impl Counter {
    /// How many counters release 0.1.0 and version 1 of the wire format have.
    pub(crate) const ORIGINAL: usize = 14;

    /// The counters of release 0.1.0. The length is part of the type, so the list cannot grow.
    #[deprecated = "it ends at `cpu_fallbacks`; use `Counter::EVERY`"]
    pub const ALL: [Self; 14] = *Self::EVERY.first_chunk().unwrap();

    /// The counter with exactly this name.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::EVERY
            .iter()
            .copied()
            .find(|counter| counter.name() == name)
    }
}

impl fmt::Display for Counter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl Totals {
    /// These totals, with `amount` more of `counter`.
    ///
    /// ```
    /// use gpu_ledger_core::{Counter, Totals};
    ///
    /// assert_eq!(Totals::ZERO.plus(Counter::Launches, 2).launches, 2);
    /// ```
    #[must_use]
    pub const fn plus(mut self, counter: Counter, amount: u64) -> Self {
        self.raise(counter, amount);
        self
    }

    /// Adds counter by counter; each stops at `u64::MAX`.
    #[must_use]
    pub fn saturating_add(mut self, other: Self) -> Self {
        for &counter in Counter::EVERY {
            self.raise(counter, other.get(counter));
        }
        self
    }

    /// Adds any number of totals, and stops at the first overflow.
    pub fn checked_sum(totals: impl IntoIterator<Item = Self>) -> Result<Self> {
        totals.into_iter().try_fold(Self::ZERO, Self::checked_add)
    }
}

/// A set of counters.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct CounterSet(u32);

impl CounterSet {
    /// No counter.
    pub const EMPTY: Self = Self(0);
    /// Every counter.
    pub const ALL: Self = Self::of(Counter::EVERY);
    /// What an unseen movement of data between host and device could raise.
    pub const HOST_TRANSFERS: Self = Self::of(&[
        Counter::HtodCalls,
        Counter::HtodBytes,
        Counter::DtohCalls,
        Counter::DtohBytes,
        Counter::RoundTrips,
    ]);
    /// What unseen driver calls could raise: all but the counters that are declared.
    pub const OBSERVED: Self = Self::ALL.without(Self::of(&[
        Counter::MetadataCalls,
        Counter::MetadataBytes,
        Counter::CpuFallbacks,
    ]));

    /// What an allocation of unknown size could change.
    pub const ALLOCATED_BYTES: Self = Self::of(&[
        Counter::AllocBytes,
        Counter::PeakBytes,
        Counter::RetainedBytes,
    ]);
    /// The counters that depend on frees, and so are not sums.
    pub const LIVE_BYTES: Self = Self::of(&[Counter::PeakBytes, Counter::RetainedBytes]);
    /// The counters that data stored by release 0.1.0 lacks.
    pub(crate) const ADDED: Self = Self::after(Counter::ORIGINAL);

    /// The counters that a source lacks if it has only the first `count`.
    pub(crate) const fn after(count: usize) -> Self {
        match Counter::EVERY.split_at_checked(count) {
            Some((_, rest)) => Self::of(rest),
            None => Self::EMPTY,
        }
    }

    /// The set of these counters.
    pub const fn of(mut counters: &[Counter]) -> Self {
        let mut bits = 0;
        while let [first, rest @ ..] = counters {
            bits |= 1 << *first as u32;
            counters = rest;
        }
        Self(bits)
    }

    /// Bit `n` stands for `Counter::EVERY[n]`.
    #[doc(hidden)]
    pub const fn mask(self) -> u32 {
        self.0
    }

    /// The inverse of [`mask`](Self::mask); `None` if a bit stands for no counter.
    #[doc(hidden)]
    pub const fn from_mask(mask: u32) -> Option<Self> {
        if mask & !Self::ALL.0 == 0 {
            Some(Self(mask))
        } else {
            None
        }
    }

    /// The [`mask`](Self::mask) of the first 14 counters.
    #[doc(hidden)]
    #[deprecated = "it leaves out the counters after `cpu_fallbacks`; use `mask`"]
    pub const fn bits(self) -> u16 {
        self.without(Self::ADDED).0 as u16
    }

    /// A set of the first 14 counters; `None` if any other bit is set.
    #[doc(hidden)]
    pub const fn from_bits(bits: u16) -> Option<Self> {
        if bits >> Counter::ORIGINAL == 0 {
            Some(Self(bits as u32))
        } else {
            None
        }
    }

    /// Whether `counter` is in the set.
    pub const fn contains(self, counter: Counter) -> bool {
        self.0 & (1 << counter as u32) != 0
    }

    /// Whether the set is empty.
    pub const fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// The counters in either set.
    #[must_use]
    pub const fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// The counters that are not in `other`.
    #[must_use]
    pub const fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// The counters in the set, in the order of [`Counter::EVERY`].
    pub fn members(self) -> impl Iterator<Item = Counter> {
        Counter::EVERY
            .iter()
            .copied()
            .filter(move |&counter| self.contains(counter))
    }

    /// The [`members`](Self::members) that are in [`Counter::ALL`], so that each can index an array
    /// of that length.
    #[deprecated = "it ends at `cpu_fallbacks`; use `members`"]
    pub fn iter(self) -> impl Iterator<Item = Counter> {
        self.without(Self::ADDED).members()
    }
}

impl From<Counter> for CounterSet {
    fn from(counter: Counter) -> Self {
        Self::of(&[counter])
    }
}

impl fmt::Debug for CounterSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.members()).finish()
    }
}
