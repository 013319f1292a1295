//! The few things that the driver cannot see, and so a program must declare.

use std::cell::Cell;

use gpu_ledger_core::GpuExecutionTelemetry;

use super::local::with_thread;
use super::telemetry::{
    note_fallback, store, telemetry_merge, telemetry_reset, telemetry_snapshot,
};

thread_local! {
    static IN_METADATA: Cell<bool> = const { Cell::new(false) };
}

/// Runs `upload`, and counts this thread's uploads inside it as launch metadata: dimensions,
/// strides, pointer tables and the like.
///
/// An upload of more than [4 KiB](gpu_ledger_core::MAX_METADATA_BYTES) is still counted as data,
/// and a download is still a download.
pub fn launch_metadata<R>(upload: impl FnOnce() -> R) -> R {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            set_in_metadata(self.0);
        }
    }
    let _restore = Restore(set_in_metadata(true));
    upload()
}

/// Says whether this thread's uploads are launch metadata, and returns whether they were.
pub fn set_in_metadata(in_metadata: bool) -> bool {
    gpu_ledger_channel::connection().inspect(|open| open.declare_metadata(in_metadata));
    IN_METADATA.replace(in_metadata)
}

#[inline(always)]
pub(crate) fn in_metadata() -> bool {
    IN_METADATA.get()
}

/// Declares that work meant for the device is done on the CPU. It counts in this thread's windows
/// and in its telemetry, and both keep the reason.
pub fn cpu_fallback(reason: &str) {
    note_fallback(reason);
    with_thread(|thread| thread.fallback(reason));
}

/// The same as [`cpu_fallback`].
pub fn telemetry_record_cpu_fallback(reason: impl Into<String>) {
    cpu_fallback(&reason.into());
}

/// Lends this thread's telemetry for any change. What is recorded inside `change` is added to the
/// result, and a fallback that it adds counts in this thread's windows too.
pub fn telemetry_with<R>(change: impl FnOnce(&mut GpuExecutionTelemetry) -> R) -> R {
    /// Puts the value back, even after a panic.
    struct Loan {
        lent: GpuExecutionTelemetry,
        before: GpuExecutionTelemetry,
    }
    impl Drop for Loan {
        fn drop(&mut self) {
            let added = self
                .lent
                .cpu_fallback_count
                .saturating_sub(self.before.cpu_fallback_count);
            let mut reasons = self
                .lent
                .cpu_fallback_reasons
                .iter()
                .skip(self.before.cpu_fallback_reasons.len());
            // The count can be set to anything; the bound keeps this quick.
            for _ in 0..added.min(1024) {
                let reason = reasons.next().map_or("", |reason| reason.as_str());
                with_thread(|thread| thread.fallback(reason));
            }
            let recorded_meanwhile = telemetry_snapshot();
            store(std::mem::take(&mut self.lent));
            telemetry_merge(recorded_meanwhile);
        }
    }
    let before = telemetry_snapshot();
    telemetry_reset();
    let mut loan = Loan {
        lent: before.clone(),
        before,
    };
    change(&mut loan.lent)
}
