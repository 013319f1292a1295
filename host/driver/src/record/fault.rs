//! Prints a device's fault where a test's author sees it. `unwrap` shows only the code, and the fault
//! also fails every later test that shares the context.

use std::cell::Cell;
use std::sync::{Mutex, PoisonError};

use crate::backend::CallError;

struct Fault {
    /// From 1.
    number: u64,
    error: CallError,
    /// The thread that met it first. A test's thread has the test's name.
    thread: String,
}

/// Prints the account of a new fault, or else names the earlier one, once for each thread.
pub(super) fn explain(error: &CallError) {
    static LATEST: Mutex<Option<Fault>> = Mutex::new(None);
    thread_local!(static EXPLAINED: Cell<u64> = const { Cell::new(0) });
    let mut latest = LATEST.lock().unwrap_or_else(PoisonError::into_inner);
    // `eprintln!`, so that the test harness shows it with the failure of this thread's test.
    match &*latest {
        Some(fault) if (fault.error.code, &fault.error.detail) == (error.code, &error.detail) => {
            if EXPLAINED.replace(fault.number) != fault.number {
                let account = fault.error.to_string();
                let (thread, summary) = (&fault.thread, account.lines().next().unwrap_or_default());
                eprintln!(
                    "gpu-ledger: {} inherits an earlier fault, first seen in `{thread}`: {summary}",
                    error.call
                );
            }
        }
        earlier => {
            let number = earlier.as_ref().map_or(1, |fault| fault.number + 1);
            let thread = std::thread::current()
                .name()
                .unwrap_or("<unnamed>")
                .to_owned();
            eprintln!("gpu-ledger: {error}");
            EXPLAINED.set(number);
            *latest = Some(Fault {
                number,
                error: error.clone(),
                thread,
            });
        }
    }
}
