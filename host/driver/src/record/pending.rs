//! Launches that were never synchronized. Their faults are collected when a window closes, or when a
//! process exits under `gpu-ledger run`. Only the simulator can report them without a wait.

use std::sync::{Arc, Mutex, Once, PoisonError};

use gpu_ledger_abi::PendingLaunch;
use gpu_ledger_channel::{self as channel, Message};
use gpu_ledger_core::{CounterSet, Gap};

use crate::backend;

#[derive(Default)]
pub(super) struct PendingLaunches {
    /// No more than the simulator's queues can hold.
    queued: Vec<Arc<dyn PendingLaunch>>,
    first_fault: Option<String>,
}

impl PendingLaunches {
    pub(super) fn add(&mut self, launch: &Arc<dyn PendingLaunch>) {
        self.drop_finished();
        self.queued.push(Arc::clone(launch));
    }

    fn drop_finished(&mut self) {
        self.queued.retain(|launch| match launch.outcome() {
            Some(outcome) => {
                self.first_fault = self.first_fault.take().or(outcome.err());
                false
            }
            None => true,
        });
    }

    /// Runs them all, and describes the first fault.
    pub(super) fn finish(&mut self) -> Option<String> {
        if can_run() {
            // The last first, which mostly runs those before it.
            for launch in self.queued.iter().rev() {
                if launch.outcome().is_none() {
                    launch.run();
                }
            }
            self.drop_finished();
        }
        self.first_fault.take()
    }
}

fn can_run() -> bool {
    (backend::driver(false).diagnostics).is_some_and(|simulator| simulator.can_run())
}

/// The launches of a process under `gpu-ledger run`.
struct Process {
    launches: PendingLaunches,
    /// Whether the last message to the command said that any are queued.
    has_queued: bool,
}

static PROCESS: Mutex<Process> = Mutex::new(Process {
    launches: PendingLaunches {
        queued: Vec::new(),
        first_fault: None,
    },
    has_queued: false,
});

impl Process {
    fn report(&mut self, fault: Option<String>) {
        if let Some(fault) = fault {
            channel::send(&Message::Gap {
                gap: Gap::DeviceFault,
                counters: CounterSet::ALL,
                detail: Message::clip(&fault),
            });
        }
        let any = !self.launches.queued.is_empty();
        if std::mem::replace(&mut self.has_queued, any) != any {
            let linked = channel::connection().is_some_and(|open| !open.is_shared_library);
            channel::send(&Message::Queued { any, linked });
        }
    }
}

#[cold]
fn with_process(work: impl FnOnce(&mut Process)) {
    if channel::connection().is_some() && can_run() {
        work(&mut PROCESS.lock().unwrap_or_else(PoisonError::into_inner));
    }
}

pub(super) fn add_to_process(launch: &Arc<dyn PendingLaunch>) {
    with_process(|process| process.launches.add(launch));
}

/// Keeps the command up to date after each call, since `_exit` and `exec` give no warning.
#[inline(always)]
pub(crate) fn poll_pending_launches() {
    if backend::driver(false).diagnostics.is_some() {
        with_process(|process| {
            process.launches.drop_finished();
            let fault = process.launches.first_fault.take();
            process.report(fault);
        });
    }
}

/// Under `gpu-ledger run`, has the launches that are left run when the process exits.
pub(crate) fn finish_launches_at_exit() {
    extern "C" fn finish() {
        // A signal handler may exit while its thread holds the lock. The command then knows that
        // launches are left.
        let _ = std::panic::catch_unwind(|| {
            if can_run()
                && let Ok(mut process) = PROCESS.try_lock()
            {
                let fault = process.launches.finish();
                process.report(fault);
            }
        });
    }
    static REGISTERED: Once = Once::new();
    if channel::connection().is_some() {
        // SAFETY: neither copy of the boundary is unloaded before its exit handlers have run.
        REGISTERED.call_once(|| _ = unsafe { libc::atexit(finish) });
    }
}
