//! What all threads share.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use gpu_ledger_core::{CounterSet, Gap};

use super::account::Account;
use super::kernels::Kernels;
use super::regions::{Region, Regions};
use crate::abi::Handle;
use crate::channel;
use crate::sync::{AtomicU64, Mutex, MutexGuard, lock};

pub(crate) struct World {
    pub(crate) regions: Regions,
    pub(crate) kernels: Kernels,
    /// Set once a kernel could reach host memory by a way that is not followed, and says which.
    pub(crate) hidden_host_memory: Option<&'static str>,
    /// Set once any stream has been captured into a graph.
    pub(crate) may_be_capturing: bool,
    pub(crate) doubts: Doubts,
    windows: Vec<OpenWindow>,
}

/// What any copy or fill "on the device" may really do. Once set, each holds for good.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Doubts {
    pub(crate) may_be_on_host: bool,
    pub(crate) may_wait: bool,
}

impl Doubts {
    pub(super) const NONE: Self = Self {
        may_be_on_host: false,
        may_wait: false,
    };

    #[inline(always)]
    pub(crate) fn any(self) -> bool {
        self != Self::NONE
    }
}

struct OpenWindow {
    account: Arc<Account>,
    /// By the id of a live region.
    touches: HashMap<u64, Touch>,
}

/// What was done to one region while a window was open.
#[derive(Default)]
struct Touch {
    launched_inside: bool,
    /// The counters that copies by other threads would have raised.
    copied_outside: CounterSet,
}

/// Alone on its cache lines, since every call reads it.
#[repr(align(128))]
struct Version(AtomicU64);

#[cfg(not(all(test, loom)))]
static WORLD: Mutex<World> = Mutex::new(World::new());
#[cfg(not(all(test, loom)))]
static VERSION: Version = Version(AtomicU64::new(1));

#[cfg(all(test, loom))]
loom::lazy_static! {
    static ref WORLD: Mutex<World> = Mutex::new(World::new());
    static ref VERSION: Version = Version(AtomicU64::new(1));
}

/// How many windows, and commands, need to see calls before they are made: to deny or time them.
static WATCHERS: Watchers = Watchers(AtomicUsize::new(0));

#[repr(align(128))]
struct Watchers(AtomicUsize);

/// If not, a call may be made first and looked at afterwards. Relaxed, as the version is.
#[inline(always)]
pub(crate) fn is_watched() -> bool {
    WATCHERS.0.load(Relaxed) != 0
}

pub(crate) fn add_watcher() {
    WATCHERS.0.fetch_add(1, Relaxed);
}

/// Locks the world, to read it or to change what no thread keeps a view of.
pub(crate) fn world() -> MutexGuard<'static, World> {
    lock(&WORLD)
}

/// Locks the world to change it. Each thread renews its view at its next call.
pub(crate) fn change_world() -> MutexGuard<'static, World> {
    let world = world();
    VERSION.0.fetch_add(1, Relaxed);
    world
}

// Relaxed is enough: a call that happens after a change sees the new number, and then takes the
// lock. A call that races a change may fall on either side of it.
#[inline(always)]
pub(super) fn version() -> u64 {
    VERSION.0.load(Relaxed)
}

/// Tells every open window that the accounting of `call` broke off.
#[cold]
pub(crate) fn lose_records(call: &'static str) {
    let detail = format!("gpu-ledger panicked in {call}");
    channel::note_gap(Gap::LostRecords, CounterSet::ALL, &detail);
    for account in world().accounts() {
        account.note_gap(Gap::LostRecords, CounterSet::ALL, || detail.clone());
    }
}

impl World {
    const fn new() -> Self {
        Self {
            regions: Regions::new(),
            kernels: Kernels::new(),
            hidden_host_memory: None,
            may_be_capturing: false,
            doubts: Doubts::NONE,
            windows: Vec::new(),
        }
    }

    pub(super) fn accounts(&self) -> impl Iterator<Item = &Arc<Account>> {
        self.windows.iter().map(|window| &window.account)
    }

    pub(super) fn open(&mut self, account: Arc<Account>) {
        if account.options.needs_attention() {
            add_watcher();
        }
        self.windows.push(OpenWindow {
            account,
            touches: HashMap::with_capacity(64),
        });
    }

    /// Each window is closed once.
    pub(super) fn close(&mut self, account: &Arc<Account>) {
        if account.options.needs_attention() {
            WATCHERS.0.fetch_sub(1, Relaxed);
        }
        self.windows
            .retain(|window| !Arc::ptr_eq(&window.account, account));
    }

    pub(crate) fn free(&mut self, region: &Region) {
        self.regions.remove(region);
        for window in &mut self.windows {
            window.touches.remove(&region.id);
        }
    }

    /// Forgets all that died with a context.
    pub(crate) fn remove_context(&mut self, context: Handle) {
        self.regions.remove_all(|region| region.context == context);
        self.kernels.remove_context(context);
    }

    /// Notes a launch on `region`, for the windows that `covers` picks.
    pub(super) fn launched(&mut self, region: u64, covers: impl Fn(&Arc<Account>) -> bool) {
        for window in self
            .windows
            .iter_mut()
            .filter(|window| covers(&window.account))
        {
            window.touch(region, |touch| touch.launched_inside = true);
        }
    }

    /// Notes a copy of `region`, for the windows that `misses` picks.
    pub(super) fn copied(
        &mut self,
        region: u64,
        counters: CounterSet,
        misses: impl Fn(&Arc<Account>) -> bool,
    ) {
        for window in self
            .windows
            .iter_mut()
            .filter(|window| misses(&window.account))
        {
            window.touch(region, |touch| {
                touch.copied_outside = touch.copied_outside.union(counters);
            });
        }
    }
}

impl OpenWindow {
    fn touch(&mut self, region: u64, change: impl FnOnce(&mut Touch)) {
        let touch = self.touches.entry(region).or_default();
        change(touch);
        if touch.launched_inside && !touch.copied_outside.is_empty() {
            let remedy = || "run that thread's work through Window::handle".to_owned();
            self.account
                .note_gap(Gap::UnjoinedThread, touch.copied_outside, remedy);
        }
    }
}
