//! The reasons why a count may be incomplete.

use core::fmt;

use crate::{Counter, CounterSet};

macro_rules! gaps {
    ($($variant:ident, $name:literal, $meaning:literal;)+) => {
        /// A reason why a check may be inconclusive.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[cfg_attr(feature = "defmt", derive(defmt::Format))]
        #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
        #[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
        #[non_exhaustive]
        pub enum Gap {
            $(#[doc = concat!("`", $name, "`: ", $meaning, ".")] $variant,)+
        }

        impl Gap {
            /// Every reason, in the order of their discriminants.
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            /// The name by which it is reported and waived.
            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)+
                }
            }

            /// What it means, as a lower-case clause.
            pub const fn meaning(self) -> &'static str {
                match self {
                    $(Self::$variant => $meaning,)+
                }
            }
        }
    };
}

// Stored data holds these discriminants: add at the end only.
gaps! {
    NoDeviceWork, "no_device_work", "no device operation was seen";
    NoLimit, "no_limit", "the budget limits nothing";
    Interrupted, "interrupted", "the run did not reach its end";
    LostRecords, "lost_records", "records were lost";
    UnknownSize, "unknown_size", "the size of a copy is not known";
    UnknownIssuer, "unknown_issuer", "device work has no known issuer, and may belong here";
    UnknownHostMemory, "unknown_host_memory", "an asynchronous copy may have used pageable memory";
    UntimedLaunch, "untimed_launch", "a launch was not timed";
    SimulatedTime, "simulated_time", "a time on the simulator says nothing of a GPU";
    NotCarried, "not_carried", "the source does not carry this counter";
    HostMemory, "host_memory", "the device could reach pinned or managed host memory with no copy";
    OtherDriverClient, "other_driver_client", "another library in the process calls the driver directly";
    UnjoinedThread, "unjoined_thread", "a thread outside the window copied memory that its launches used";
    OpaqueCall, "opaque_call", "a call such as a graph launch did work that cannot be seen";
    DeviceFault, "device_fault", "the device failed, so later calls did not run";
    LostFrames, "lost_frames", "frames of a capture were lost or damaged";
    SimulatorRefused, "simulator_refused", "the simulator refused work that a GPU would have done";
}

impl Gap {
    /// The reason with exactly this name.
    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|gap| gap.name() == name)
    }

    /// Whether a budget can waive it. A run that did nothing, was held to nothing or did not finish
    /// never passes.
    pub const fn can_be_waived(self) -> bool {
        !matches!(self, Self::NoDeviceWork | Self::NoLimit | Self::Interrupted)
    }

    /// Whether it concerns the whole run: it touches every counter, and prevents a pass whatever
    /// the limits are.
    #[doc(hidden)]
    pub const fn is_always_a_doubt(self) -> bool {
        !self.can_be_waived()
            || matches!(
                self,
                Self::LostFrames | Self::DeviceFault | Self::SimulatorRefused
            )
    }

    /// Whether it can make `counter` too high. Otherwise the count is a lower bound.
    ///
    /// A simulator's time may lie on either side of a GPU's, and a free that was missed leaves
    /// memory counted as live. The peak of a run that was cut short did occur, though.
    pub const fn may_overstate(self, counter: Counter) -> bool {
        match (self, counter) {
            (Self::SimulatedTime, _) => true,
            (Self::Interrupted, Counter::PeakBytes) => false,
            _ => CounterSet::LIVE_BYTES.contains(counter),
        }
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// For each reason, the counters that it touches.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Gaps([CounterSet; Gap::ALL.len()]);

impl Gaps {
    /// Nothing was missed.
    pub const NONE: Self = Self([CounterSet::EMPTY; Gap::ALL.len()]);

    /// Adds `counters` to those that `gap` touches; an empty set adds nothing. A gap that concerns
    /// the whole run, such as [`Gap::Interrupted`], touches all counters once it touches any.
    #[inline]
    pub const fn insert(&mut self, gap: Gap, counters: CounterSet) {
        if !counters.is_empty() {
            self.note(gap, counters);
        }
    }

    /// Like `insert`, but a gap that concerns the whole run is recorded even with an empty set.
    #[inline]
    pub(crate) const fn note(&mut self, gap: Gap, mut counters: CounterSet) {
        if gap.is_always_a_doubt() {
            counters = CounterSet::ALL;
        }
        self.0[gap as usize] = self.0[gap as usize].union(counters);
    }

    /// The counters that `gap` touches.
    pub const fn get(&self, gap: Gap) -> CounterSet {
        self.0[gap as usize]
    }

    /// Whether `gap` touches any counter.
    pub const fn contains(&self, gap: Gap) -> bool {
        !self.get(gap).is_empty()
    }

    /// Whether no reason touches any counter.
    pub fn is_empty(&self) -> bool {
        self.iter().next().is_none()
    }

    /// The reasons that touch a counter, each with those counters.
    pub fn iter(&self) -> impl Iterator<Item = (Gap, CounterSet)> {
        let all = Gap::ALL.iter().map(|&gap| (gap, self.get(gap)));
        all.filter(|(_, counters)| !counters.is_empty())
    }

    /// Adds all of `other`.
    pub fn merge(&mut self, other: &Self) {
        for (gap, counters) in other.iter() {
            self.insert(gap, counters);
        }
    }
}

impl fmt::Debug for Gaps {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}
