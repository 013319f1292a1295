//! The host threads that share a launch, a copy or a fill.

use std::num::NonZero;
use std::sync::{LazyLock, Mutex, MutexGuard, OnceLock, PoisonError};

use rayon_core::{ThreadPool, ThreadPoolBuilder};

use crate::Options;

const MOST_THREADS: usize = 256;
static CORES: LazyLock<usize> =
    LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZero::get));

/// A device's own threads, started by its first parallel job. Rayon's global pool is the program's.
pub(crate) struct Pool {
    /// Includes the calling thread.
    pub(crate) size: usize,
    /// With the id of the process that started them, since a forked child has none of them.
    threads: OnceLock<(u32, Option<ThreadPool>)>,
}

impl Pool {
    pub(crate) fn new(options: &Options) -> Self {
        let size = match options.threads {
            0 => MOST_THREADS.min(*CORES),
            chosen => MOST_THREADS.min(chosen),
        };
        let threads = OnceLock::new();
        Self { size, threads }
    }

    /// Runs `work` on up to `count` threads at once, of which this is one.
    pub(crate) fn run(&self, count: usize, work: impl Fn() + Sync) {
        // A thread of another pool runs that pool's jobs while it waits, and they may lock this device.
        if count <= 1 || rayon_core::current_thread_index().is_some() {
            return work();
        }
        let builder = ThreadPoolBuilder::new().num_threads(self.size - 1);
        let process = std::process::id();
        match self.threads.get_or_init(|| (process, builder.build().ok())) {
            (owner, Some(pool)) if *owner == process => pool.in_place_scope(|scope| {
                (1..count).for_each(|_| scope.spawn(|_| work()));
                work();
            }),
            _ => work(),
        }
    }
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
