//! The few things that the driver cannot see, and so a program must declare.

use crate::record::{self, local};
use crate::telemetry;

/// Runs `upload`, and counts this thread's uploads inside it as launch metadata: dimensions,
/// strides, pointer tables and the like.
///
/// An upload of more than [4 KiB](gpu_ledger_core::MAX_METADATA_BYTES) is still counted as data,
/// and a download is still a download.
pub fn launch_metadata<R>(upload: impl FnOnce() -> R) -> R {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            local().in_metadata.set(self.0);
        }
    }
    let _restore = Restore(local().in_metadata.replace(true));
    upload()
}

#[inline(always)]
pub(crate) fn in_metadata() -> bool {
    local().in_metadata.get()
}

/// Declares that work meant for the device is done on the CPU. It counts in this thread's windows
/// and in its telemetry, and both keep the reason.
pub fn cpu_fallback(reason: &str) {
    telemetry::note_fallback(reason);
    record::with_thread(|thread| thread.fallback(reason));
}
