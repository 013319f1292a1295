//! Runs a context's host callbacks in order, on a thread of their own.
//!
//! Unlike other work, a callback cannot be put off until a synchronisation: a program may wait for the
//! callback itself, with no driver call. So it starts at once. The call that queues it gives it a moment
//! to finish, which keeps a run repeatable. One that takes longer may be waiting for the program, and
//! the call returns. From then on the context is blocked: no later work runs until the callback ends.

use std::cell::Cell;
use std::collections::VecDeque;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

const GRACE_PERIOD: Duration = Duration::from_millis(250);
/// How long a call waits for a callback before it says so.
const PATIENCE: Duration = Duration::from_secs(5);

thread_local!(static IS_CALLBACK_THREAD: Cell<bool> = const { Cell::new(false) });

type Job = Box<dyn FnOnce() + Send>;

#[derive(Default)]
pub(crate) struct Callbacks {
    /// The jobs after the one that is running, or `None` if none is.
    waiting: Mutex<Option<VecDeque<Job>>>,
    finished: Condvar,
}

pub(crate) fn is_inside_one() -> bool {
    IS_CALLBACK_THREAD.get()
}

impl Callbacks {
    fn lock(&self) -> MutexGuard<'_, Option<VecDeque<Job>>> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn are_running(&self) -> bool {
        self.lock().is_some()
    }

    /// Waits until none is left.
    pub(crate) fn join(&self) {
        if is_inside_one() {
            return;
        }
        let is_running = |waiting: &mut Option<_>| waiting.is_some();
        let waited = self
            .finished
            .wait_timeout_while(self.lock(), PATIENCE, is_running);
        let (waiting, timeout) = waited.unwrap_or_else(PoisonError::into_inner);
        if timeout.timed_out() {
            let notice = "gpu-ledger: still waiting for a host callback. The simulator runs no work in its context until it returns\n";
            let _ = std::io::stderr().write_all(notice.as_bytes());
            drop(self.finished.wait_while(waiting, is_running));
        }
    }

    pub(crate) fn push(self: &Arc<Self>, job: Job) -> std::io::Result<()> {
        let mut waiting = self.lock();
        if let Some(jobs) = &mut *waiting {
            jobs.push_back(job);
            return Ok(());
        }
        let callbacks = Arc::clone(self);
        std::thread::Builder::new()
            .name("cuda-callbacks".into())
            .spawn(move || callbacks.run())?;
        *waiting = Some(VecDeque::from([job]));
        drop(
            self.finished
                .wait_timeout_while(waiting, GRACE_PERIOD, |waiting| waiting.is_some()),
        );
        Ok(())
    }

    fn run(&self) {
        IS_CALLBACK_THREAD.set(true);
        let mut waiting = self.lock();
        while let Some(job) = waiting.as_mut().and_then(VecDeque::pop_front) {
            drop(waiting);
            // Those who join must not wait for ever.
            let _ = catch_unwind(AssertUnwindSafe(job));
            waiting = self.lock();
        }
        *waiting = None;
        self.finished.notify_all();
    }
}
