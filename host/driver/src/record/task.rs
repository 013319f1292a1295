//! A future's place in a window. It has that only while a thread polls it.

use std::sync::atomic::Ordering::Relaxed;

use super::local::with_thread;
use super::polling::Polling;
use super::recorder::RecorderHandle;

/// While this lives, its windows have unfinished work.
pub struct Task {
    handle: RecorderHandle,
    /// A loop that polls a stream may yield between its queries.
    polling: Polling,
}

impl RecorderHandle {
    /// A task in this window, and in those that were open around it.
    pub fn task(&self) -> Task {
        for window in &*self.with_enclosing {
            window.tasks.fetch_add(1, Relaxed);
        }
        Task {
            handle: self.clone(),
            polling: Polling::new(),
        }
    }
}

impl Task {
    /// Runs one step of the task on this thread.
    pub fn run<R>(&mut self, step: impl FnOnce() -> R) -> R {
        let swap = |polling: &mut Polling| {
            with_thread(|thread| std::mem::swap(&mut thread.polling, polling))
        };
        let mut threads_own = Polling::new();
        swap(&mut threads_own);
        let membership = self.handle.join();
        swap(&mut self.polling);
        let result = step();
        swap(&mut self.polling);
        drop(membership);
        swap(&mut threads_own);
        result
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        for window in &*self.handle.with_enclosing {
            window.tasks.fetch_sub(1, Relaxed);
        }
    }
}
