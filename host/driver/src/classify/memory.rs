//! Allocations, pinned memory and frees.

use std::ops::Range;

use gpu_ledger_abi::{Extent, Handle, Kind, Placement, Status, status};
use gpu_ledger_core::{CounterSet, Gap, Op};

use super::sticky;
use crate::record::{Intercepted, change_shared, with_thread};

/// # Safety
/// The driver has just written through the pointers in `extent`.
unsafe fn addresses(extent: Extent) -> Range<u64> {
    // SAFETY: passed on from the caller.
    let (start, bytes) = unsafe {
        match extent {
            Extent::None => (0, 0),
            Extent::Given(start, bytes) => (start, bytes),
            Extent::At(start, bytes) => (start.read(), bytes),
            Extent::Rows(start, pitch, rows) => (start.read(), pitch.read().saturating_mul(rows)),
        }
    };
    start..start.saturating_add(bytes as u64)
}

/// Allocates device or managed memory.
pub(super) unsafe fn alloc(
    call: Intercepted<'_>,
    extent: Extent,
    kind: Kind,
    stream: Option<Handle>,
) -> Status {
    with_thread(|thread| {
        let status = thread.count(call, [Op::Alloc], stream, |_| {});
        // Even when it was captured and so not counted: the address is good from now on.
        if status == status::SUCCESS {
            // Stream-ordered memory belongs to no context, and outlives them all.
            let context = stream.map_or_else(|| call.driver.current_context(), |_| Handle::NULL);
            // SAFETY: the call succeeded.
            let (addresses, maker) = (unsafe { addresses(extent) }, thread.id());
            thread.cache.add_region(addresses, kind, context, maker);
        }
        status
    })
}

/// Allocates pinned host memory, or pins the caller's.
pub(super) unsafe fn pin(call: Intercepted<'_>, extent: Extent) -> Status {
    call.then(|| {
        // SAFETY: the call succeeded.
        let (addresses, maker) = (
            unsafe { addresses(extent) },
            with_thread(|thread| thread.id()),
        );
        let (host, context) = (addresses.start, call.driver.current_context());
        change_shared()
            .regions
            .add(addresses, Kind::Pinned, context, maker);
        // Asked now, since a program can learn it from the pointer's attributes too.
        if let Some(device) = call.driver.device_address(host) {
            note_alias(host, device);
        }
    })
}

/// Notes the device's address for pinned memory, which may differ from one context to the next.
pub(super) fn note_alias(host: u64, device: u64) {
    if device != host {
        change_shared().regions.add_alias(host, device);
    }
}

pub(super) fn free(call: Intercepted<'_>, address: u64, stream: Option<Handle>) -> Status {
    with_thread(|thread| {
        // Found first: once the driver has it back, another thread may be given the same address.
        let region = thread.cache.span(address).region;
        let blocking = stream.is_none();
        thread.count(call, [Op::Free { blocking }], stream, |thread| {
            region.inspect(|region| thread.cache.free_region(region));
            if let Some(fault) = call
                .driver
                .diagnostics
                .and_then(|simulator| simulator.take_fault())
            {
                thread.note_gap(Gap::DeviceFault, CounterSet::ALL, || fault.clone());
            }
        })
    })
}

/// Creates physical memory, which may lie on the host.
pub(super) unsafe fn create(call: Intercepted<'_>, placement: *const Placement) -> Status {
    with_thread(|thread| {
        thread.count(call, [Op::Alloc], None, |_| {
            // SAFETY: the driver has accepted it.
            let placement = unsafe { &*placement };
            sticky::note_placement(placement.kind, Some(&placement.location));
        })
    })
}
