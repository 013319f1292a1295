//! Launches whose fault the program may never hear of, since it need not wait for them.
//!
//! A GPU cannot be asked about those without a wait. The simulator can, so that a window or a
//! process which ends on a faulty kernel does not pass.

use std::cell::RefCell;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use gpu_ledger_core::{CounterSet, Gap};
use gpu_ledger_sim::{Launched, Stream};

use super::context::Context;
use super::device;
use crate::channel;

#[derive(Clone)]
struct Accepted {
    context: Weak<Context>,
    stream: Stream,
    launched: Launched,
}

thread_local! {
    static LAST: RefCell<Option<Accepted>> = const { RefCell::new(None) };
}

fn last() -> Option<Accepted> {
    LAST.try_with(|last| last.borrow().clone()).ok().flatten()
}

/// Notes the launch that this thread has just made.
pub(super) fn accept(context: &Arc<Context>, stream: Stream, launched: Launched) {
    let accepted = Accepted {
        context: Arc::downgrade(context),
        stream,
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
        let context = last.context.upgrade()?;
        let can_reach_host = !context.books().host.is_empty();
        Some(can_reach_host && context.quietly(|device| device.touched_host(&last.launched)))
    };
    // What cannot be told may have happened.
    touched().unwrap_or(true)
}

/// Some launches, until it is known how they ended.
#[derive(Default)]
pub(crate) struct Unheard {
    /// The last of each stream, which fails if any before it does.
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
        let is_apart =
            |old: &Accepted| old.stream != new.stream || !old.context.ptr_eq(&new.context);
        self.queued.retain(is_apart);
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
        for queued in &self.queued {
            if let Some(context) = queued.context.upgrade() {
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
        // After a panic the command knows that they have not run.
        let _ = std::panic::catch_unwind(|| {
            if device::check_process().is_ok() {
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
