//! What the simulator's checks find that fails nothing. It belongs to the thread that ran the work.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use gpu_ledger_sim::Device;

use crate::callbacks;

/// Each with its thread, or with none if any may take it. It is no thread-local, since work also runs in
/// exit handlers.
static FOUND: Mutex<Vec<(Option<libc::pthread_t>, String)>> = Mutex::new(Vec::new());
static ANY: AtomicBool = AtomicBool::new(false);

fn this_thread() -> libc::pthread_t {
    // SAFETY: it has no preconditions.
    unsafe { libc::pthread_self() }
}

/// Follows a call on `device` that may have run work.
pub(crate) fn collect(device: &Device) {
    if device.options().checks().next().is_some() {
        let owner = (!callbacks::is_inside_one()).then(this_thread);
        for finding in device.take_findings() {
            let mut found = FOUND.lock().unwrap_or_else(PoisonError::into_inner);
            found.push((owner, finding.message));
            ANY.store(true, Relaxed);
        }
    }
}

pub(crate) fn take() -> Vec<String> {
    if !ANY.load(Relaxed) {
        return Vec::new();
    }
    let mut found = FOUND.lock().unwrap_or_else(PoisonError::into_inner);
    let own = found.extract_if(.., |(owner, _)| {
        owner.is_none_or(|owner| owner == this_thread())
    });
    let own = own.map(|(_, message)| message).collect();
    ANY.store(!found.is_empty(), Relaxed);
    own
}
