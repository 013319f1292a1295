//! The host threads that share a launch, a copy or a fill.

use std::num::NonZero;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use crate::Options;

const MOST: usize = 256;

/// How many there may be. Strict mode keeps marks that only one can write.
pub(crate) fn available(options: &Options) -> usize {
    static CORES: OnceLock<usize> = OnceLock::new();
    let cores = || std::thread::available_parallelism().map_or(1, NonZero::get);
    match options.threads {
        _ if options.strict => 1,
        0 => MOST.min(*CORES.get_or_init(cores)),
        chosen => MOST.min(chosen),
    }
}

/// Runs `work` on `count` threads at once, of which this is one. If a thread cannot be started, the
/// others must take its share.
pub(crate) fn run(count: usize, work: impl Fn() + Sync) {
    std::thread::scope(|scope| {
        for _ in 1..count {
            let _ = std::thread::Builder::new().spawn_scoped(scope, &work);
        }
        work();
    });
}

/// Does `work` for each of `items`, on `count` threads.
pub(crate) fn share<T>(
    count: usize,
    items: impl Iterator<Item = T> + Send,
    work: impl Fn(T) + Sync,
) {
    if count <= 1 {
        return items.for_each(work);
    }
    let items = Mutex::new(items);
    let next = || lock(&items).next();
    run(count, || std::iter::from_fn(next).for_each(&work));
}

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
