//! Calls that wait for the device, that may, or whose work cannot be seen.

use gpu_ledger_abi::{Handle, Status, status};
use gpu_ledger_core::{Counter, CounterSet, Gap, Op};

use crate::record::{Intercepted, ThreadState, with_thread};

#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) fn synchronize(call: Intercepted<'_>) -> Status {
    with_thread(
        #[inline(always)]
        |thread| thread.count(call, [Op::Sync], None, |_| {}),
    )
}

pub(super) fn query(call: Intercepted<'_>, handle: Handle) -> Status {
    let status = call.forward();
    if let status::SUCCESS | status::NOT_READY = status {
        with_thread(|thread| thread.note_query(call.name, handle, status == status::NOT_READY));
    }
    status
}

/// Makes a call whose work cannot be seen, and may raise `counters`.
pub(super) fn opaque(call: Intercepted<'_>, counters: CounterSet) -> Status {
    let gap = Gap::OpaqueCall;
    with_thread(|thread| {
        thread.count(call, [Op::Unmeasured { gap, counters }], None, |thread| {
            thread.note_gap(gap, counters, || call.name.to_owned());
        })
    })
}

/// Makes a call that may synchronize implicitly, and runs `after` if it succeeds.
pub(super) fn may_wait(call: Intercepted<'_>, after: fn()) -> Status {
    with_thread(|thread| {
        thread.count(call, [], None, |thread| {
            note_possible_wait(thread, call.name);
            after();
        })
    })
}

pub(super) fn note_possible_wait(thread: &mut ThreadState, name: &str) {
    let detail = || format!("{name} may make the host wait");
    thread.note_gap(Gap::OpaqueCall, Counter::Syncs.into(), detail);
}
