//! Each thread's [`GpuExecutionTelemetry`]. The boundary fills it, with or without a window.

use std::cell::{Cell, RefCell};

use gpu_ledger_core::{Counter, GpuExecutionTelemetry, Op};

/// The fields that a hot path raises. They have no destructor, so reaching them costs nothing.
struct Counts {
    h2d_bytes: Cell<usize>,
    d2h_bytes: Cell<usize>,
    factorizations: Cell<usize>,
    handles: Cell<usize>,
    launches: Cell<usize>,
    /// Reach it through [`Counts::context_id`].
    context_id: Cell<usize>,
    /// The `context_id` of the current context, which becomes the real one once it is used.
    current_context_id: Cell<usize>,
    has_used_current: Cell<bool>,
}

impl Counts {
    const fn new() -> Self {
        Self {
            h2d_bytes: Cell::new(0),
            d2h_bytes: Cell::new(0),
            factorizations: Cell::new(0),
            handles: Cell::new(0),
            launches: Cell::new(0),
            context_id: Cell::new(0),
            current_context_id: Cell::new(0),
            has_used_current: Cell::new(false),
        }
    }

    /// Updates it lazily, so that a call only has to set a flag.
    fn context_id(&self) -> &Cell<usize> {
        if self.has_used_current.take() && self.current_context_id.get() != 0 {
            self.context_id.set(self.current_context_id.get());
        }
        &self.context_id
    }
}

thread_local! {
    static COUNTS: Counts = const { Counts::new() };
    /// Only the two fallback fields are used.
    static FALLBACKS: RefCell<GpuExecutionTelemetry> = RefCell::default();
}

#[inline(always)]
fn counts() -> &'static Counts {
    // SAFETY: the thread-local has no destructor, so it lives as long as its thread, and the reference
    // cannot leave that thread, since a `Cell` is not `Sync`.
    unsafe { &*COUNTS.with(std::ptr::from_ref) }
}

#[inline(always)]
fn raise(cell: &Cell<usize>, amount: usize) {
    let (sum, overflowed) = cell.get().overflowing_add(amount);
    cell.set(sum);
    if overflowed {
        // Opaque, so that this stays a branch. As a conditional move it would delay the next add.
        std::hint::cold_path();
        cell.set(std::hint::black_box(usize::MAX));
    }
}

#[inline(always)]
pub(super) fn observe(op: Op) {
    let counts = counts();
    op.counts(
        false,
        #[inline(always)]
        |counter, amount| {
            let amount = usize::try_from(amount).unwrap_or(usize::MAX);
            match counter {
                Counter::HtodBytes | Counter::MetadataBytes => raise(&counts.h2d_bytes, amount),
                Counter::DtohBytes => raise(&counts.d2h_bytes, amount),
                Counter::Launches => raise(&counts.launches, amount),
                _ => {}
            }
        },
    );
    if op.is_device_work() {
        counts.has_used_current.set(true);
    }
}

pub(crate) fn observe_handle() {
    telemetry_record_handle_creation(counts().current_context_id.get());
}

pub(crate) fn set_current_device(ordinal: Option<usize>) {
    let counts = counts();
    // The work so far belongs to the context that is being left.
    counts.context_id();
    counts
        .current_context_id
        .set(ordinal.map_or(0, |ordinal| ordinal + 1));
}

pub(super) fn note_fallback(reason: &str) {
    let _ = FALLBACKS.try_with(|kept| kept.borrow_mut().record_cpu_fallback(reason));
}

/// Adds an upload that the boundary cannot see, such as one by cuBLAS. Calls through `cust` are
/// counted already. No window is affected.
#[inline]
pub fn telemetry_record_h2d(bytes: usize) {
    raise(&counts().h2d_bytes, bytes);
}

/// Adds a download that the boundary cannot see; as [`telemetry_record_h2d`].
#[inline]
pub fn telemetry_record_d2h(bytes: usize) {
    raise(&counts().d2h_bytes, bytes);
}

/// Adds a launch that the boundary cannot see; as [`telemetry_record_h2d`].
#[inline]
pub fn telemetry_record_kernel_launch() {
    raise(&counts().launches, 1);
}

/// Declares a factorization on the device.
#[inline]
pub fn telemetry_record_factorization() {
    raise(&counts().factorizations, 1);
}

/// Adds the creation of a library's handle, and sets `context_id`: the device's ordinal plus one.
/// Streams are counted already.
#[inline]
pub fn telemetry_record_handle_creation(context_id: usize) {
    let counts = counts();
    raise(&counts.handles, 1);
    counts.context_id().set(context_id);
}

/// A copy of this thread's telemetry.
pub fn telemetry_snapshot() -> GpuExecutionTelemetry {
    let mut snapshot = FALLBACKS
        .try_with(|kept| kept.borrow().clone())
        .unwrap_or_default();
    let counts = counts();
    snapshot.h2d_bytes = counts.h2d_bytes.get();
    snapshot.d2h_bytes = counts.d2h_bytes.get();
    snapshot.factorization_count = counts.factorizations.get();
    snapshot.handle_creation_count = counts.handles.get();
    snapshot.kernel_launch_count = counts.launches.get();
    snapshot.context_id = counts.context_id().get();
    snapshot
}

/// Clears this thread's telemetry. No window is affected, so this cannot hide work from a budget.
pub fn telemetry_reset() {
    store(GpuExecutionTelemetry::default());
}

/// Adds a worker's [`telemetry_snapshot`] to this thread's telemetry. Counts stop at their maximum.
pub fn telemetry_merge(worker: GpuExecutionTelemetry) {
    let counts = counts();
    raise(&counts.h2d_bytes, worker.h2d_bytes);
    raise(&counts.d2h_bytes, worker.d2h_bytes);
    raise(&counts.factorizations, worker.factorization_count);
    raise(&counts.handles, worker.handle_creation_count);
    raise(&counts.launches, worker.kernel_launch_count);
    if worker.context_id != 0 {
        counts.context_id().set(worker.context_id);
    }
    let _ = FALLBACKS.try_with(|kept| {
        let mut kept = kept.borrow_mut();
        kept.cpu_fallback_count = kept
            .cpu_fallback_count
            .saturating_add(worker.cpu_fallback_count);
        for reason in worker.cpu_fallback_reasons {
            let _ = kept.cpu_fallback_reasons.push(reason);
        }
    });
}

pub(super) fn store(telemetry: GpuExecutionTelemetry) {
    let counts = counts();
    counts.h2d_bytes.set(telemetry.h2d_bytes);
    counts.d2h_bytes.set(telemetry.d2h_bytes);
    counts.factorizations.set(telemetry.factorization_count);
    counts.handles.set(telemetry.handle_creation_count);
    counts.launches.set(telemetry.kernel_launch_count);
    counts.context_id().set(telemetry.context_id);
    let _ = FALLBACKS.try_with(|kept| kept.replace(telemetry));
}
