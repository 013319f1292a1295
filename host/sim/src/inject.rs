//! Failures on demand, for testing error paths.

use std::cell::Cell;
use std::marker::PhantomData;

/// A failure that a test can ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Failure {
    /// Allocations fail with code 2. Other calls go on working.
    OutOfMemory,
    /// A launch is accepted but never runs. The next synchronising call reports code 719, and so
    /// does every call after that.
    Launch,
    /// Every call fails with code 999.
    DeviceLost,
}

/// Makes `failure` happen to the calling thread, on any device, until the guard is dropped.
///
/// The first `after` calls that the failure applies to (allocations, launches, or any call) still
/// succeed. The device itself is left sound, so tests that share it are not disturbed.
pub fn inject(failure: Failure, after: u64) -> Injection {
    Injection {
        outer: THIS_THREAD.replace(Injector::new(Some((failure, after)))),
        not_send: PhantomData,
    }
}

/// Keeps a failure from [`inject`] in force.
#[derive(Debug)]
#[must_use = "the failure ends when this is dropped"]
pub struct Injection {
    outer: Injector,
    not_send: PhantomData<*const ()>,
}

impl Drop for Injection {
    fn drop(&mut self) {
        THIS_THREAD.set(self.outer);
    }
}

thread_local! {
    static THIS_THREAD: Cell<Injector> = const { Cell::new(Injector::new(None)) };
}

/// The progress of one injected failure.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Injector {
    planned: Option<(Failure, u64)>,
    launch_dropped: bool,
    launch_reported: bool,
}

impl Injector {
    pub(crate) const fn new(planned: Option<(Failure, u64)>) -> Self {
        Self {
            planned,
            launch_dropped: false,
            launch_reported: false,
        }
    }

    /// Counts a call that `failure` applies to, and returns whether it fails.
    pub(crate) fn should_fail(&mut self, failure: Failure) -> bool {
        self.with_this_thread(|injector| match &mut injector.planned {
            Some((planned, 0)) if *planned == failure => {
                injector.launch_dropped = failure == Failure::Launch;
                true
            }
            Some((planned, after)) if *planned == failure => {
                *after -= 1;
                false
            }
            _ => false,
        })
    }

    /// Whether a dropped launch is reported: from the first synchronising call on.
    pub(crate) fn launch_failed(&mut self, synchronising: bool) -> bool {
        self.with_this_thread(|injector| {
            injector.launch_reported |= injector.launch_dropped && synchronising;
            injector.launch_reported
        })
    }

    fn with_this_thread(&mut self, check: impl Fn(&mut Self) -> bool) -> bool {
        let mut local = THIS_THREAD.get();
        let result = check(&mut local) | check(self);
        THIS_THREAD.set(local);
        result
    }
}
