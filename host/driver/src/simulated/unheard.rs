//! Work whose fault the program may never hear of, since it need not wait for it.
//!
//! A GPU cannot be asked about that without a wait. The simulator can, so that a window or a
//! process which ends on a faulty kernel does not pass.

use std::cell::{Cell, RefCell};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use gpu_ledger_core::{CounterSet, Gap};
use gpu_ledger_sim::Launched;

use super::context::Context;
use super::device;
use crate::channel;

#[derive(Clone)]
struct Accepted {
    context: Weak<Context>,
    launched: Launched,
}

thread_local! {
    static LAST: RefCell<Option<Accepted>> = const { RefCell::new(None) };
    static FREE_FAULT: Cell<Option<String>> = const { Cell::new(None) };
    static IN_CALL: Cell<bool> = const { Cell::new(false) };
}

/// Notes whether a free has doomed a copy or a fill that is still queued.
pub(super) fn freed(context: &Context) {
    let fault = context.device.check_queued_copies().err();
    let _ = FREE_FAULT.try_with(|slot| slot.set(fault.map(|fault| fault.to_string())));
}

pub(crate) fn fault_of_last_free() -> Option<String> {
    FREE_FAULT.try_with(Cell::take).ok().flatten()
}

fn last() -> Option<Accepted> {
    LAST.try_with(|last| last.borrow().clone()).ok().flatten()
}

/// Notes the launch that this thread has just made.
pub(super) fn accept(context: &Arc<Context>, launched: Launched) {
    let accepted = Accepted {
        context: Arc::downgrade(context),
        launched,
    };
    if channel::is_open() {
        process().launches.add(accepted.clone());
    }
    let _ = LAST.try_with(|last| last.replace(Some(accepted)));
}

/// Whether this thread's last launch touches pinned or managed host memory. To learn that, the
/// launch is run now; what that writes to the host shows only when the program waits.
pub(crate) fn launch_touched_host_memory() -> bool {
    let touched = || {
        let last = last()?;
        let (context, _inside) = (last.context.upgrade()?, begin_call());
        let can_reach_host = !context.books().host.is_empty();
        Some(can_reach_host && context.quietly(|device| device.touched_host(&last.launched)))
    };
    // What cannot be told may have happened.
    touched().unwrap_or(true)
}

/// Some launches, until it is known how they ended.
#[derive(Default)]
pub(crate) struct Unheard {
    /// No more than the contexts' queues can hold.
    queued: Vec<Accepted>,
    first_fault: Option<String>,
}

impl Unheard {
    /// Adds this thread's last launch.
    pub(crate) fn add_last_launch(&mut self) {
        last().into_iter().for_each(|last| self.add(last));
    }

    fn add(&mut self, new: Accepted) {
        self.sift();
        self.queued.push(new);
    }

    /// Lets go of those that have ended.
    fn sift(&mut self) {
        self.queued.retain(|Accepted { launched, .. }| {
            let outcome = launched.outcome();
            if let Some(Err(fault)) = &outcome {
                self.first_fault.get_or_insert_with(|| fault.to_string());
            }
            outcome.is_none()
        });
    }

    /// Runs them all, and describes the first fault. The program still hears of that only when it waits.
    pub(crate) fn finish(&mut self) -> Option<String> {
        // The child of a fork has its parent's queue, and perhaps a lock that no one will release.
        device::check_process().ok()?;
        let _inside = begin_call();
        // The last first, which mostly runs those before it.
        for queued in self.queued.iter().rev() {
            if queued.launched.outcome().is_none()
                && let Some(context) = queued.context.upgrade()
            {
                context.quietly(|device| device.finish(&queued.launched));
            }
        }
        self.sift();
        self.first_fault.take()
    }
}

/// The launches of a process under `gpu-ledger run`.
struct Process {
    launches: Unheard,
    /// What the command was last told.
    has_queued: bool,
}

fn process() -> MutexGuard<'static, Process> {
    static PROCESS: Mutex<Process> = Mutex::new(Process {
        launches: Unheard {
            queued: Vec::new(),
            first_fault: None,
        },
        has_queued: false,
    });
    PROCESS.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Process {
    fn tell(&mut self, fault: Option<String>) {
        if let Some(fault) = fault {
            channel::note_gap(Gap::DeviceFault, CounterSet::ALL, &fault);
        }
        let has_queued = !self.launches.queued.is_empty();
        if std::mem::replace(&mut self.has_queued, has_queued) != has_queued {
            channel::queued(has_queued);
        }
    }
}

/// While the result lives, this thread may hold the simulator's locks.
pub(super) fn begin_call() -> impl Drop {
    struct Inside(bool);
    impl Drop for Inside {
        fn drop(&mut self) {
            IN_CALL.set(self.0);
        }
    }
    Inside(IN_CALL.replace(true))
}

/// Keeps the command up to date, since `_exit` and `exec` end a program with no warning.
pub(super) fn after_call() {
    if channel::is_open() {
        let mut process = process();
        process.launches.sift();
        let fault = process.launches.first_fault.take();
        process.tell(fault);
    }
}

/// Under `gpu-ledger run`, has the launches that are left run when the process exits.
pub(super) fn finish_at_exit() {
    extern "C" fn finish() {
        // If they cannot be run, as from a signal handler inside a call, the command knows that.
        let _ = std::panic::catch_unwind(|| {
            if device::check_process().is_ok() && !IN_CALL.get() {
                let mut process = process();
                let fault = process.launches.finish();
                process.tell(fault);
            }
        });
    }
    if channel::is_open() {
        // SAFETY: neither copy of the boundary is ever unloaded before its handlers have run.
        unsafe { libc::atexit(finish) };
    }
}
