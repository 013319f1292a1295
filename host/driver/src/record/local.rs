//! Where each thread keeps its [`ThreadState`].

use std::cell::RefCell;
use std::mem::ManuallyDrop;

use super::thread::ThreadState;

struct Slot(ManuallyDrop<RefCell<ThreadState>>);

impl Drop for Slot {
    fn drop(&mut self) {
        // It is borrowed, and may be half changed, only if a signal handler exits inside a call.
        if let Ok(mut thread) = self.0.try_borrow_mut() {
            *thread = ThreadState::new();
        }
    }
}

thread_local! {
    static THREAD: Slot = const { Slot(ManuallyDrop::new(RefCell::new(ThreadState::new()))) };
}

/// Runs `work` with this thread's state, brought up to date.
///
/// A call from a thread-local's destructor, or from a callback inside a driver call, gets a state of
/// its own. Process-wide windows still count it, and to the others it is an outsider.
#[inline(always)]
pub(crate) fn with_thread<R>(work: impl FnOnce(&mut ThreadState) -> R) -> R {
    // SAFETY: the thread-local is alive now, and is destroyed only when its thread ends, which is
    // after this function has returned or in place of that.
    let own = unsafe { THREAD.try_with(std::ptr::from_ref).map(|own| &*own) };
    let mut borrowed = own.ok().and_then(|own| own.0.try_borrow_mut().ok());
    let mut temporary;
    let thread: &mut ThreadState = match &mut borrowed {
        Some(own) => own,
        None => {
            temporary = temporary_state();
            &mut temporary
        }
    };
    thread.refresh();
    work(thread)
}

#[cold]
fn temporary_state() -> Box<ThreadState> {
    Box::new(ThreadState::new())
}
