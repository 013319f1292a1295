//! The primitives that threads share, which loom replaces with its own when it checks them.

use std::cell::Cell;
#[cfg(not(all(test, loom)))]
use std::sync as primitives;
use std::sync::PoisonError;

#[cfg(all(test, loom))]
use loom::sync as primitives;
pub(crate) use primitives::atomic::{AtomicBool, AtomicU32, AtomicU64};
pub(crate) use primitives::{Mutex, MutexGuard};

thread_local! {
    static LOCKS_TAKEN: Cell<u64> = const { Cell::new(0) };
}

/// How many locks the recorder has taken on this thread. A call on the fast path takes none.
pub fn locks_taken() -> u64 {
    LOCKS_TAKEN.get()
}

/// Locks in spite of poison: a panic in one test must not take the ledger from the others.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    LOCKS_TAKEN.set(locks_taken() + 1);
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
