//! Holds a stretch of code to a budget.

mod builder;
mod iterations;
mod outcome;
mod site;

use std::io::Write;

pub use builder::WindowBuilder;
use gpu_ledger_core::{Budget, Totals};
use gpu_ledger_driver::{Membership, Recorder, RecorderHandle};
pub use iterations::{Iterations, IterationsOutcome};
pub use outcome::Outcome;

/// Counts the driver calls of this thread, and of the workers that join it, until it is closed.
///
/// Windows nest, and each counts for itself, so they may be closed in any order. Parallel tests do
/// not see each other's calls. A window stays on its thread:
///
/// ```compile_fail,E0277
/// let window = gpu_ledger::Window::open("decode", gpu_ledger::Budget::resident());
/// std::thread::spawn(move || window.close());
/// ```
#[must_use = "a window checks nothing until it is closed"]
pub struct Window {
    recorder: Recorder,
    terms: Terms,
}

/// What a window is held to. Unless they are handed on to an [`Outcome`], nobody has checked them.
#[derive(Debug)]
struct Terms {
    name: String,
    budget: Option<Budget>,
}

impl Drop for Terms {
    fn drop(&mut self) {
        // No panic: on the way out of a `?`, that would hide the real error.
        if self.budget.is_some() && !std::thread::panicking() {
            let warning = "was dropped without close() or finish(), so its budget was not checked";
            let _ = writeln!(
                std::io::stderr(),
                "gpu-ledger: window {:?} {warning}",
                self.name
            );
        }
    }
}

impl Window {
    /// Opens a window that is judged when it is closed.
    pub fn open(name: impl Into<String>, budget: Budget) -> Self {
        Self::builder(name).budget(budget).open()
    }

    /// A window with options: deny mode, timing, process scope, or no budget at all.
    pub fn builder(name: impl Into<String>) -> WindowBuilder {
        WindowBuilder::new(name.into())
    }

    /// What worker threads join it by.
    ///
    /// ```
    /// # let window = gpu_ledger::Window::builder("decode").open();
    /// let handle = window.handle();
    /// std::thread::spawn(move || handle.run(|| gpu_ledger::cpu_fallback("no tile fits"))).join();
    /// assert_eq!(window.close().totals().cpu_fallbacks, 1);
    /// ```
    pub fn handle(&self) -> WindowHandle {
        WindowHandle(self.recorder.handle().clone())
    }

    /// Runs `work` outside this window's budget. The report shows what it did under `name`. Other
    /// windows, around this one or inside it, count the work as usual.
    pub fn exempt<R>(&self, name: &str, work: impl FnOnce() -> R) -> R {
        self.handle().exempt(name, work)
    }

    /// The counts so far. `kernel_nanos` is known only at the close.
    pub fn totals(&self) -> Totals {
        self.recorder.totals()
    }

    /// Stops counting. It does not wait for the device, unless kernels were timed: then it waits
    /// once for each of their streams. The simulator runs the window's launches now, so that one
    /// which faults keeps the window from passing.
    pub fn close(self) -> Outcome {
        let Self {
            recorder,
            mut terms,
        } = self;
        Outcome::new(
            std::mem::take(&mut terms.name),
            terms.budget.take(),
            recorder.close(),
        )
    }
}

impl std::fmt::Debug for Window {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Window")
            .field("name", &self.terms.name)
            .finish_non_exhaustive()
    }
}

/// Lets another thread count into a [`Window`], and into those that were open around it.
///
/// Joining twice counts a call once, so it is safe in a rayon closure that may run on the window's
/// own thread. Once the window is closed, its handle counts nothing for it.
#[derive(Clone)]
pub struct WindowHandle(RecorderHandle);

/// While this lives, its thread counts into a window. See [`WindowHandle::join`].
#[must_use = "the thread leaves the window when this is dropped"]
pub struct Joined {
    _membership: Membership,
}

impl WindowHandle {
    /// Runs `work` as a part of the window.
    pub fn run<R>(&self, work: impl FnOnce() -> R) -> R {
        let _joined = self.join();
        work()
    }

    /// Makes this thread a part of the window until the guard is dropped.
    pub fn join(&self) -> Joined {
        Joined {
            _membership: self.0.join(),
        }
    }

    /// [`Window::exempt`], on any thread.
    pub fn exempt<R>(&self, name: &str, work: impl FnOnce() -> R) -> R {
        let _exemption = self.0.exempt(name);
        work()
    }
}
