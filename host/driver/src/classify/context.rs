//! Contexts: which device a thread is on, and what is destroyed with one.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use gpu_ledger_abi::{Handle, Status, status};
use gpu_ledger_core::Op;

use super::sticky;
use crate::record::{Intercepted, change_shared, drain_timers, set_current_device, with_thread};

#[derive(Default)]
struct Primary {
    context: Handle,
    references: usize,
}

struct References {
    /// By device.
    primaries: BTreeMap<i32, Primary>,
    /// A context is here once for each `cuCtxAttach`.
    attachments: Vec<Handle>,
}

/// The lock is held through the driver's call, so that our counts are the driver's.
fn references() -> MutexGuard<'static, References> {
    static REFERENCES: Mutex<References> = Mutex::new(References {
        primaries: BTreeMap::new(),
        attachments: Vec::new(),
    });
    REFERENCES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Changes the thread's current context, perhaps to a new one with these flags.
pub(super) fn switch(call: Intercepted<'_>, flags: u32) -> Status {
    call.then(|| {
        sticky::note_context_flags(flags);
        set_current_device(call.driver.current_device());
    })
}

pub(super) unsafe fn retain(call: Intercepted<'_>, out: *mut Handle, device: i32) -> Status {
    let mut references = references();
    call.then(|| {
        let primary = references.primaries.entry(device).or_default();
        // SAFETY: the driver has just written it.
        primary.context = unsafe { out.read() };
        primary.references += 1;
    })
}

/// Releases a primary context, or resets it. The last release frees all its memory.
pub(super) fn release(call: Intercepted<'_>, device: i32, reset: bool) -> Status {
    let mut references = references();
    let Some(primary) = references.primaries.get_mut(&device) else {
        return call.forward();
    };
    let status = if reset || primary.references == 1 {
        // There may be references that were not seen: each green context is one.
        let is_gone = || reset || !call.driver.is_primary_context_active(device);
        end(call, primary.context, is_gone)
    } else {
        call.forward()
    };
    if !reset && status == status::SUCCESS {
        primary.references = primary.references.saturating_sub(1);
    }
    status
}

pub(super) unsafe fn attach(call: Intercepted<'_>, out: *mut Handle) -> Status {
    // SAFETY: the driver has just written it.
    call.then(|| references().attachments.push(unsafe { out.read() }))
}

pub(super) fn detach(call: Intercepted<'_>, context: Handle) -> Status {
    let attachments = &mut references().attachments;
    match attachments.iter().position(|&attached| attached == context) {
        Some(index) => call.then(|| _ = attachments.swap_remove(index)),
        None => end(call, context, || true),
    }
}

pub(super) fn destroy(call: Intercepted<'_>, context: Handle) -> Status {
    end(call, context, || {
        references()
            .attachments
            .retain(|&attached| attached != context);
        true
    })
}

fn end(call: Intercepted<'_>, context: Handle, is_gone: impl FnOnce() -> bool) -> Status {
    drain_timers(call.driver, context);
    with_thread(|thread| {
        let (status, counts) = thread.make(call, [Op::Unload], None);
        if counts {
            let regions = is_gone().then(|| change_shared().remove_context(context));
            thread.record(call.name, [Op::Unload], |_| {});
            for region in regions.unwrap_or_default() {
                thread.record(call.name, [region.deallocation(false)], |thread| {
                    thread.note_free(&region)
                });
            }
        }
        status
    })
}
