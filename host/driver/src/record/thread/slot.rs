//! Where each thread keeps its [`Thread`], and the rest that a routine call needs.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;

use super::Thread;
use crate::record::likely;
use crate::record::world::version;
use crate::telemetry::Counts;

/// One thread-local, since finding each costs a call some instructions.
pub(crate) struct Local {
    /// With no destructor, reaching it needs no check. [`Sweeper`] does that job.
    thread: ManuallyDrop<RefCell<Thread>>,
    pub(crate) telemetry: Counts,
    pub(crate) in_metadata: Cell<bool>,
}

thread_local! {
    static LOCAL: Local = const {
        Local {
            thread: ManuallyDrop::new(RefCell::new(Thread::new())),
            telemetry: Counts::new(),
            in_metadata: Cell::new(false),
        }
    };
    static SWEEPER: Sweeper = const { Sweeper };
}

/// Empties the [`Thread`] when its thread ends.
struct Sweeper;

impl Drop for Sweeper {
    fn drop(&mut self) {
        // It is borrowed only if the process exits from inside a driver call.
        if let Ok(mut thread) = local().thread.try_borrow_mut() {
            *thread = Thread::new();
        }
    }
}

/// The reference cannot leave its thread, since a `RefCell` is not `Sync`.
#[inline(always)]
pub(crate) fn local() -> &'static Local {
    // SAFETY: the thread-local has no destructor, so it lives as long as its thread.
    unsafe { &*LOCAL.with(std::ptr::from_ref) }
}

/// Runs `work` with this thread's state, brought up to date.
pub(crate) fn with_thread<R>(work: impl FnOnce(&mut Thread) -> R) -> R {
    let is_alive = SWEEPER.try_with(|_| ()).is_ok();
    let (mut borrowed, mut spare);

    let thread: &mut Thread = match local().thread.try_borrow_mut() {
        Ok(own) if is_alive => {
            borrowed = own;
            &mut borrowed
        }
        _ => {
            spare = stand_in();
            &mut spare
        }
    };
    thread.refresh();
    work(thread)
}

/// Runs `work` only if this thread's state is up to date, and its calls can be routine.
#[inline(always)]
pub(crate) fn with_settled_thread(work: impl FnOnce(&mut Thread) -> bool) -> bool {
    let Ok(mut thread) = local().thread.try_borrow_mut() else {
        std::hint::cold_path();
        return false;
    };
    likely(thread.settled_version == version()) && work(&mut thread)
}

/// For a call from a thread-local's destructor, or from a callback inside a driver call. Process-wide
/// windows still count it, and to the others it is an outsider.
#[cold]
fn stand_in() -> Box<Thread> {
    Box::new(Thread::new())
}
