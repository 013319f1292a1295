//! The one fast path: a call takes no lock while its thread's cache answers for the shared state.
//!
//! The rules:
//!
//! 1. It skips only locks. Each call is classified and counted by the same code, with or without it.
//! 2. The cache holds copies of the shared state's flags, regions and kernels, and is valid while the
//!    shared version is the one at which it was filled. Any change to those raises the version.
//! 3. A thread that allocates or frees device memory patches its own cache, if that was valid, and so
//!    keeps it. Every other thread starts afresh.
//! 4. A thread's use of a region is reported to the shared state once for each filling of the cache.
//! 5. A count is checked against its window's maximum only when it passes the thread's allowance.
//!
//! [`set_fast_path`] turns it off, so that tests can compare the two, and
//! [`locks_taken`](crate::locks_taken) shows whether it was taken.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use gpu_ledger_abi::{Handle, Kind};
use gpu_ledger_core::CounterSet;

use super::kernels::Kernel;
use super::regions::{Region, Regions};
use super::shared::{SharedState, StickyFlags, change_shared, shared, version};
use super::window::OpenWindow;

/// A list that reaches this length starts afresh, so that an insertion stays cheap.
const MAX_ENTRIES: usize = 1024;
/// A kernel that is given an address this near to host memory may be meant to reach into it, as it is
/// with the end of a buffer, or with a base for indices that start at 1.
const HOST_MARGIN: u64 = 64 << 10;
const HINTS: usize = 256;

static ENABLED: AtomicBool = AtomicBool::new(true);

/// Turns the fast path on or off for the whole process.
pub fn set_fast_path(enabled: bool) {
    let _shared = change_shared();
    ENABLED.store(enabled, Relaxed);
}

pub(super) fn is_enabled() -> bool {
    ENABLED.load(Relaxed)
}

/// A region, or a hole between two.
#[derive(Clone, Copy)]
pub(crate) struct Span {
    first: u64,
    pub(crate) last: u64,
    /// `None` in a hole.
    pub(crate) region: Option<Region>,
    /// Whether it is pinned or managed memory, or the part of a hole that lies next to that.
    pub(super) is_near_host: bool,
    /// Whether the shared state knows that this thread has used it on the device.
    pub(super) use_is_reported: bool,
    /// The counters of this thread's copies of it that the shared state knows of.
    pub(super) reported_copies: CounterSet,
}

impl Span {
    fn of(found: Result<Region, (u64, u64)>) -> Self {
        let (first, last) = found.map_or_else(|hole| hole, |region| (region.start, region.end - 1));
        Self {
            first,
            last,
            region: found.ok(),
            is_near_host: found.is_ok_and(|region| region.kind != Kind::Device),
            use_is_reported: false,
            reported_copies: CounterSet::EMPTY,
        }
    }

    fn around(address: u64, regions: &Regions) -> Self {
        let mut span = Self::of(regions.find(address));
        if span.region.is_none() {
            let is_host = |neighbour: Option<u64>| {
                neighbour.is_some_and(|at| Self::of(regions.find(at)).is_near_host)
            };
            // The addresses of the hole that lie in neither margin.
            let first = span
                .first
                .saturating_add(HOST_MARGIN * u64::from(is_host(span.first.checked_sub(1))));
            let last = span
                .last
                .saturating_sub(HOST_MARGIN * u64::from(is_host(span.last.checked_add(1))));
            span.is_near_host = !(first..=last).contains(&address);
            match (address < first, address > last) {
                (true, _) => span.last = span.last.min(first - 1),
                (_, true) => span.first = span.first.max(last + 1),
                _ => (span.first, span.last) = (first, last),
            }
        }
        span
    }

    #[inline(always)]
    pub(crate) fn kind(&self) -> Option<Kind> {
        self.region.map(|region| region.kind)
    }

    #[inline(always)]
    fn contains(&self, address: u64) -> bool {
        self.first <= address && address <= self.last
    }
}

/// What nearly every call asks of the shared state.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Flags {
    /// Whether any pinned or managed memory is live. If none is, few addresses need looking up.
    pub(crate) has_host_memory: bool,
    pub(crate) has_managed_memory: bool,
    pub(crate) sticky: StickyFlags,
}

impl Flags {
    fn of(shared: &SharedState) -> Self {
        Self {
            has_host_memory: shared.regions.has_host_memory(),
            has_managed_memory: shared.regions.has_managed_memory(),
            sticky: shared.sticky,
        }
    }
}

pub(crate) struct ThreadCache {
    /// 0 if it is invalid, since the shared version starts at 1.
    version: u64,
    pub(crate) flags: Flags,
    /// In the order of their addresses.
    spans: Vec<Span>,
    /// By a hash of an address, the index at which its span was last found. It may be stale.
    hints: [u16; HINTS],
    /// In the order of their handles.
    kernels: Vec<(Handle, Arc<Kernel>)>,
    /// Whether the shared state knows that this thread launched a kernel with no signature.
    pub(super) opaque_launch_is_reported: bool,
}

impl ThreadCache {
    pub(super) const fn new() -> Self {
        Self {
            version: 0,
            flags: Flags {
                has_host_memory: false,
                has_managed_memory: false,
                sticky: StickyFlags::NONE,
            },
            spans: Vec::new(),
            hints: [0; HINTS],
            kernels: Vec::new(),
            opaque_launch_is_reported: false,
        }
    }

    #[inline(always)]
    pub(super) fn is_valid(&self) -> bool {
        self.version == version()
    }

    pub(super) const fn invalidate(&mut self) {
        self.version = 0;
    }

    /// Starts afresh. The caller holds the lock, so the version is that of `shared`.
    pub(super) fn reset(&mut self, shared: &SharedState) {
        self.version = if is_enabled() { version() } else { 0 };
        self.flags = Flags::of(shared);
        self.spans.clear();
        self.kernels.clear();
        self.opaque_launch_is_reported = false;
        // So that a window's first calls do not allocate.
        self.spans.reserve(64);
        self.kernels.reserve(16);
    }

    #[inline(always)]
    pub(crate) fn span(&mut self, address: u64) -> &mut Span {
        // CUDA aligns allocations to 256 bytes, so nearby addresses may share a hint.
        let hint =
            ((address >> 8).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - HINTS.ilog2())) as usize;
        let mut index = usize::from(self.hints[hint]);
        if !self
            .spans
            .get(index)
            .is_some_and(|span| span.contains(address))
        {
            index = self.search(address);
            self.hints[hint] = index as u16;
        }
        &mut self.spans[index]
    }

    #[inline(never)]
    fn search(&mut self, address: u64) -> usize {
        let index = self.spans.partition_point(|span| span.last < address);
        if self
            .spans
            .get(index)
            .is_some_and(|span| span.contains(address))
        {
            return index;
        }
        let span = Span::around(address, &shared().regions);
        let index = self.evict(span.first, span.last);
        insert(&mut self.spans, index, span)
    }

    /// Drops the spans that overlap these addresses, and returns the index at which they were.
    fn evict(&mut self, first: u64, last: u64) -> usize {
        let start = self.spans.partition_point(|span| span.last < first);
        while self.spans.get(start).is_some_and(|span| span.first <= last) {
            self.spans.remove(start);
        }
        start
    }

    /// Adds a region to the shared state.
    pub(crate) fn add_region(
        &mut self,
        addresses: Range<u64>,
        kind: Kind,
        context: Handle,
        maker: u64,
    ) -> Region {
        let mut shared = change_shared();
        let region = shared.regions.add(addresses, kind, context, maker);
        if let Some(index) = self.patch(&shared, &region) {
            insert(&mut self.spans, index, Span::of(Ok(region)));
        }
        region
    }

    /// Removes a region from the shared state; see [`SharedState::free`].
    pub(super) fn free_region(
        &mut self,
        region: &Region,
        covers: impl Fn(&Arc<OpenWindow>) -> bool,
    ) {
        let mut shared = change_shared();
        shared.free(region, covers);
        self.patch(&shared, region);
    }

    /// Rule 3, after a change to `region`. Returns its place among the spans if the cache is kept.
    fn patch(&mut self, shared: &SharedState, region: &Region) -> Option<usize> {
        let is_only_change = self.version + 1 == version() && self.flags == Flags::of(shared);
        // Pinned memory has aliases at other addresses.
        if !is_only_change || region.kind != Kind::Device || region.start == region.end {
            return None;
        }
        self.version += 1;
        Some(self.evict(region.start, region.end - 1))
    }

    /// The index at which [`kernel`](Self::kernel) has the function, until the next call of this.
    #[inline(always)]
    pub(crate) fn find_kernel(&mut self, function: Handle) -> usize {
        let found = self
            .kernels
            .binary_search_by_key(&function, |(handle, _)| *handle);
        found.unwrap_or_else(|index| self.fetch_kernel(index, function))
    }

    #[cold]
    fn fetch_kernel(&mut self, index: usize, function: Handle) -> usize {
        insert(
            &mut self.kernels,
            index,
            (function, shared().kernels.get(function)),
        )
    }

    #[inline(always)]
    pub(crate) fn kernel(&self, index: usize) -> &Arc<Kernel> {
        &self.kernels[index].1
    }
}

/// Inserts into a sorted list, and returns the entry's index.
fn insert<T>(list: &mut Vec<T>, mut index: usize, entry: T) -> usize {
    if list.len() == MAX_ENTRIES {
        list.clear();
        index = 0;
    }
    list.insert(index, entry);
    index
}
