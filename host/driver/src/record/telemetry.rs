//! Each thread's [`GpuExecutionTelemetry`]. The boundary fills it, with or without a window.

use std::cell::{Cell, UnsafeCell};
use std::mem::ManuallyDrop;

use gpu_ledger_core::{Counter, GpuExecutionTelemetry, Op, heapless};

const EMPTY: GpuExecutionTelemetry = GpuExecutionTelemetry {
    h2d_bytes: 0,
    d2h_bytes: 0,
    factorization_count: 0,
    handle_creation_count: 0,
    kernel_launch_count: 0,
    cpu_fallback_count: 0,
    cpu_fallback_reasons: heapless::Vec::new(),
    context_id: 0,
};

thread_local! {
    /// It owns no heap memory. With no destructor to register, reaching it costs nothing.
    static TELEMETRY: ManuallyDrop<UnsafeCell<GpuExecutionTelemetry>> =
        const { ManuallyDrop::new(UnsafeCell::new(EMPTY)) };
    /// The `context_id` of the current context, which becomes the telemetry's once it is used.
    static CURRENT_CONTEXT_ID: Cell<usize> = const { Cell::new(0) };
}

/// Lends this thread's telemetry to `change`, which must not call this again. With a `RefCell`, each
/// add would also test and set the borrow flag.
#[inline(always)]
fn update<R>(change: impl FnOnce(&mut GpuExecutionTelemetry) -> R) -> R {
    // SAFETY: the thread-local has no destructor, so it lives as long as its thread. This is the only
    // reference to it, since every `change` is in this file and none calls `update`.
    change(unsafe { &mut *TELEMETRY.with(|cell| cell.get()) })
}

#[inline(always)]
fn raise(count: &mut usize, amount: usize) {
    let overflowed;
    (*count, overflowed) = count.overflowing_add(amount);
    if overflowed {
        // Opaque, so that this stays a branch. As a conditional move it would delay the next add.
        std::hint::cold_path();
        *count = std::hint::black_box(usize::MAX);
    }
}

#[inline(always)]
pub(super) fn observe(op: Op) {
    op.counts(
        false,
        #[inline(always)]
        |counter, amount| {
            let amount = usize::try_from(amount).unwrap_or(usize::MAX);
            match counter {
                Counter::HtodBytes | Counter::MetadataBytes => telemetry_record_h2d(amount),
                Counter::DtohBytes => telemetry_record_d2h(amount),
                Counter::Launches => update(|own| raise(&mut own.kernel_launch_count, amount)),
                _ => {}
            }
        },
    );
    if op.is_device_work() && CURRENT_CONTEXT_ID.get() != 0 {
        update(|own| own.context_id = CURRENT_CONTEXT_ID.get());
    }
}

pub(crate) fn observe_handle() {
    telemetry_record_handle_creation(CURRENT_CONTEXT_ID.get());
}

pub(crate) fn set_current_device(ordinal: Option<usize>) {
    CURRENT_CONTEXT_ID.set(ordinal.map_or(0, |ordinal| ordinal + 1));
}

pub(super) fn note_fallback(reason: &str) {
    update(|own| own.record_cpu_fallback(reason));
}

/// Adds an upload that the boundary cannot see, such as one by cuBLAS. Calls through `cust` are
/// counted already. No window is affected.
#[inline]
pub fn telemetry_record_h2d(bytes: usize) {
    update(|own| raise(&mut own.h2d_bytes, bytes));
}

/// Adds a download that the boundary cannot see; as [`telemetry_record_h2d`].
#[inline]
pub fn telemetry_record_d2h(bytes: usize) {
    update(|own| raise(&mut own.d2h_bytes, bytes));
}

/// Adds a launch that the boundary cannot see; as [`telemetry_record_h2d`].
#[inline]
pub fn telemetry_record_kernel_launch() {
    update(|own| raise(&mut own.kernel_launch_count, 1));
}

/// Declares a factorization on the device.
#[inline]
pub fn telemetry_record_factorization() {
    update(|own| raise(&mut own.factorization_count, 1));
}

/// Adds the creation of a library's handle, and sets `context_id`: the device's ordinal plus one.
/// Streams are counted already.
#[inline]
pub fn telemetry_record_handle_creation(context_id: usize) {
    update(|own| raise(&mut own.handle_creation_count, 1));
    update(|own| own.context_id = context_id);
}

/// A copy of this thread's telemetry.
pub fn telemetry_snapshot() -> GpuExecutionTelemetry {
    update(|own| own.clone())
}

/// Clears this thread's telemetry. No window is affected, so this cannot hide work from a budget.
pub fn telemetry_reset() {
    store(EMPTY);
}

/// Adds a worker's [`telemetry_snapshot`] to this thread's telemetry. Counts stop at their maximum.
pub fn telemetry_merge(worker: GpuExecutionTelemetry) {
    update(|own| {
        raise(&mut own.h2d_bytes, worker.h2d_bytes);
        raise(&mut own.d2h_bytes, worker.d2h_bytes);
        raise(&mut own.factorization_count, worker.factorization_count);
        raise(&mut own.handle_creation_count, worker.handle_creation_count);
        raise(&mut own.kernel_launch_count, worker.kernel_launch_count);
        raise(&mut own.cpu_fallback_count, worker.cpu_fallback_count);
        if worker.context_id != 0 {
            own.context_id = worker.context_id;
        }
        for reason in worker.cpu_fallback_reasons {
            let _ = own.cpu_fallback_reasons.push(reason);
        }
    });
}

pub(super) fn store(telemetry: GpuExecutionTelemetry) {
    update(|own| *own = telemetry);
}
