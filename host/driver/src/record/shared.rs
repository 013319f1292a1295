//! What all threads share.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use gpu_ledger_abi::Handle;
use gpu_ledger_core::{CounterSet, Gap};
use rustc_hash::{FxHashMap, FxHashSet};

use super::kernels::Kernels;
use super::regions::{Region, Regions};
use super::signature::Parameter;
use super::sync::{AtomicU64, Mutex, MutexGuard, lock};
use super::window::OpenWindow;
use crate::backend::Driver;

#[derive(Default)]
pub(crate) struct SharedState {
    pub(crate) regions: Regions,
    pub(crate) kernels: Kernels,
    pub(crate) sticky: StickyFlags,
    /// By context, the first work that the simulator refused there and a GPU would have done.
    pub(super) refusals: FxHashMap<Handle, String>,
    windows: Vec<WindowMemory>,
}

/// Once set, each holds for the rest of the process.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct StickyFlags {
    /// How any kernel could reach host memory without a parameter. It completes "kernel NAME ...".
    pub(crate) hidden_host_memory: Option<&'static str>,
    /// Whether any device address may lead to host memory.
    pub(crate) may_be_on_host: bool,
    /// Whether `SYNC_MEMOPS` was set on any context or allocation.
    pub(crate) sync_memops: bool,
    /// Whether any stream is being captured into a graph. This one is cleared when none is.
    pub(crate) may_be_capturing: bool,
}

impl StickyFlags {
    pub(super) const NONE: Self = Self {
        hidden_host_memory: None,
        may_be_on_host: false,
        sync_memops: false,
        may_be_capturing: false,
    };
}

impl Default for StickyFlags {
    fn default() -> Self {
        Self::NONE
    }
}

/// An open window, and who has used which memory since it opened.
struct WindowMemory {
    window: Arc<OpenWindow>,
    /// By the id of a live region.
    uses: FxHashMap<u64, Use>,
    /// Its threads that launched a kernel with no signature, which may use all that they allocate.
    opaque_launchers: FxHashSet<u64>,
}

#[derive(Default)]
struct Use {
    /// The thread that allocated the region.
    maker: u64,
    inside: bool,
    /// The counters that calls by other threads would have raised.
    outside: CounterSet,
}

/// Alone on its cache lines, since every call reads it.
#[repr(align(128))]
struct Version(AtomicU64);

#[cfg(not(all(test, loom)))]
static SHARED: std::sync::LazyLock<Mutex<SharedState>> = std::sync::LazyLock::new(Mutex::default);
#[cfg(not(all(test, loom)))]
static VERSION: Version = Version(AtomicU64::new(1));

#[cfg(all(test, loom))]
loom::lazy_static! {
    static ref SHARED: Mutex<SharedState> = Mutex::default();
    static ref VERSION: Version = Version(AtomicU64::new(1));
}

/// Locks the state, to read it or to change what no thread caches.
pub(crate) fn shared() -> MutexGuard<'static, SharedState> {
    lock(&SHARED)
}

/// Locks the state to change it, which invalidates each thread's cache.
pub(crate) fn change_shared() -> MutexGuard<'static, SharedState> {
    let shared = shared();
    // Only the holder of the lock writes it.
    VERSION.0.store(version() + 1, Relaxed);
    shared
}

// Relaxed is enough: a call that happens after a change sees the new number, and then takes the
// lock. A call that races a change may fall on either side of it.
#[inline(always)]
pub(super) fn version() -> u64 {
    VERSION.0.load(Relaxed)
}

/// The parameters of the kernel behind a `CUfunction`, or `None` if it was not loaded from PTX.
pub fn parameter_list(function: usize) -> Option<Vec<Parameter>> {
    shared().kernels.get(Handle(function)).parameters.clone()
}

/// Collects every window's events in `context`, which is about to be destroyed.
pub(crate) fn drain_timers(driver: &Driver, context: Handle) {
    let (windows, sticky) = {
        let shared = shared();
        (Vec::from_iter(shared.windows().cloned()), shared.sticky)
    };
    for timer in windows.iter().filter_map(|window| window.timer.as_ref()) {
        lock(timer).drain(driver, Some(context), sticky.may_be_capturing);
    }
}

impl SharedState {
    pub(super) fn windows(&self) -> impl Iterator<Item = &Arc<OpenWindow>> {
        self.windows.iter().map(|open| &open.window)
    }

    pub(super) fn open(&mut self, window: Arc<OpenWindow>) {
        lock(&window.live).newest_before = self.regions.last_id;
        self.windows.push(WindowMemory {
            window,
            // So that a window's first calls do not allocate.
            uses: FxHashMap::with_capacity_and_hasher(64, Default::default()),
            opaque_launchers: FxHashSet::default(),
        });
    }

    pub(super) fn close(&mut self, window: &Arc<OpenWindow>) {
        self.windows
            .retain(|open| !Arc::ptr_eq(&open.window, window));
    }

    /// Forgets a region, which a thread in the windows that `covers` picks has freed.
    pub(super) fn free(&mut self, region: &Region, covers: impl Fn(&Arc<OpenWindow>) -> bool) {
        self.regions.remove(region);
        for open in &mut self.windows {
            open.uses.remove(&region.id);
            lock(&open.window.live).free(
                region.deallocation(false),
                region.id,
                covers(&open.window),
            );
        }
    }

    /// Forgets the kernels of a context that was destroyed, and returns its regions, to be freed.
    pub(crate) fn remove_context(&mut self, context: Handle) -> Vec<Region> {
        self.kernels.remove_context(context);
        self.refusals.remove(&context);
        let mut ids = FxHashSet::default();
        let owned = self
            .regions
            .iter()
            .filter(|region| region.context == context);
        owned
            .filter(|region| ids.insert(region.id))
            .copied()
            .collect()
    }

    /// Notes a call on `region`. For each window, `role` says whether the call is that window's own
    /// work on the device, and which counters it would have raised had the window covered it.
    pub(super) fn note_use(
        &mut self,
        region: &Region,
        role: impl Fn(&Arc<OpenWindow>) -> (bool, CounterSet),
    ) {
        for open in &mut self.windows {
            let (inside, outside) = role(&open.window);
            let used = open.uses.entry(region.id).or_default();
            used.maker = region.maker;
            used.inside |= inside;
            used.outside = used.outside.union(outside);
            used.check(&open.window, &open.opaque_launchers);
        }
    }

    /// Notes that `thread` launched a kernel with no signature in the windows that `covers` picks.
    pub(super) fn note_opaque_launch(
        &mut self,
        thread: u64,
        covers: impl Fn(&Arc<OpenWindow>) -> bool,
    ) {
        for open in &mut self.windows {
            if covers(&open.window) && open.opaque_launchers.insert(thread) {
                for used in open.uses.values() {
                    used.check(&open.window, &open.opaque_launchers);
                }
            }
        }
    }
}

impl Use {
    fn check(&self, window: &OpenWindow, opaque_launchers: &FxHashSet<u64>) {
        if !self.outside.is_empty() && (self.inside || opaque_launchers.contains(&self.maker)) {
            let remedy = || Some("run that thread's work through Window::handle".to_owned());
            window.note_gap(Gap::UnjoinedThread, self.outside, remedy);
        }
    }
}
