//! A range of host memory that a context has mapped.

use memmap2::MmapMut;

use crate::advice::Advice;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    Pinned,
    Registered,
    Managed,
}

pub(crate) struct HostRange {
    pub(crate) origin: Origin,
    pub(crate) flags: u32,
    pub(crate) advice: Advice,
    /// `None` for the program's own memory. Ours is a mapping, so that a use after the free faults.
    pub(crate) _pages: Option<MmapMut>,
}
