//! Handles for the objects that only the driver API has.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use gpu_ledger_abi::Handle;

/// A handle that was never given out before.
pub(crate) fn fresh() -> Handle {
    /// Above those of the simulator and of contexts.
    static NEXT: AtomicUsize = AtomicUsize::new(0xD0_0000_0000);
    Handle(NEXT.fetch_add(16, Relaxed))
}
