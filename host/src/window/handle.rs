//! How other threads join a window.

use gpu_ledger_driver::{Membership, RecorderHandle};

/// Lets another thread count into a [`Window`](crate::Window), and into those that were open around it.
///
/// Joining twice counts a call once, so it is safe in a rayon closure that may run on the window's
/// own thread. Once the window is closed, its handle counts nothing for it.
#[derive(Clone)]
pub struct WindowHandle(pub(super) RecorderHandle);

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

    /// [`Window::exempt`](crate::Window::exempt), on any thread.
    pub fn exempt<R>(&self, name: &str, work: impl FnOnce() -> R) -> R {
        let _exemption = self.0.exempt(name);
        work()
    }
}
