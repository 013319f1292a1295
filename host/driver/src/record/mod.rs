//! Keeps the counts.
//!
//! An open window is an [`account::Account`]. Each thread that it covers counts into a
//! [`lane::Lane`] of its own, which no other thread writes, so a call takes no lock. What all
//! threads share (allocations, kernels, the open windows) is the [`world::World`], behind one lock
//! and a version number. A [`thread::Thread`] keeps a view of it, and takes the lock only when the
//! version has moved or an address is new to it.

mod account;
mod contents;
mod kernels;
mod lane;
#[cfg(all(test, loom))]
mod loom_tests;
mod recorder;
mod recording;
mod regions;
mod thread;
mod timer;
mod view;
mod world;

pub(crate) use kernels::Word;
pub use recorder::{Exemption, Membership, Options, Recorder, RecorderHandle};
pub use recording::{
    KernelRecord, KernelTimes, Offender, Recording, Signal, Signals, Timeline, TimelineEntry,
    TimingError,
};
pub(crate) use regions::Kind;
pub(crate) use thread::{Thread, local, with_settled_thread, with_thread};
pub(crate) use world::{add_watcher, change_world, is_watched, lose_records, world};

/// Has the compiler lay out the code for `true` with no jump.
#[inline(always)]
pub(crate) const fn likely(condition: bool) -> bool {
    if !condition {
        std::hint::cold_path();
    }
    condition
}
