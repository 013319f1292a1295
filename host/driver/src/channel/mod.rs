//! Where a process under `gpu-ledger run` reports each call as it happens.
//!
//! `run` loads our `libcuda.so.1` into every process. That library owns the process's [`ring`], and
//! exports a [`Link`] to it. A program that links this crate has a second copy of the boundary,
//! which finds the same link. Neither copy forwards to the other, so a call is reported once, and
//! in order with the NVTX ranges.
//!
//! What is public here serves the command and that library. It is no API for anyone else.

mod caller;
mod message;
pub mod ring;

use std::path::Path;
use std::sync::OnceLock;
use std::time::Instant;

use gpu_ledger_core::{CounterSet, Gap, Op};
use libloading::os::unix::Library;

pub use self::message::{Caller, Message, monotonic_nanos};
pub use crate::backend::{DEVICE_VARIABLE, LIBRARY_VARIABLE, driver_path};
pub use crate::clients::{file_of, loaded_files};
use crate::{Backend, CallError, Signal};

/// Names the run's folder, which holds the library, the lock and the rings.
pub const FOLDER_VARIABLE: &str = "GPU_LEDGER_RUN";
/// If it is set, copies, waits and allocations are reported with their callers.
pub const CALLERS_VARIABLE: &str = "GPU_LEDGER_RUN_CALLERS";
/// The library's name in that folder.
pub const LIBRARY_FILE: &str = "libcuda.so.1";
/// The command holds a lock on this file for as long as it reads.
pub const LOCK_FILE: &str = "lock";

/// Rises with each change to [`Message`], or to a type inside it.
pub const PROTOCOL: u32 = 1;

/// What our `libcuda.so.1` exports as `gpu_ledger_boundary`. A program may link another release of
/// this crate, so the layout never changes.
#[repr(C)]
pub struct Link {
    /// Takes one encoded [`Message`]: the sender's [`PROTOCOL`], the bytes and their count.
    pub send: unsafe extern "C" fn(u32, *const u8, usize),
    /// Says that this thread begins or ends to load NVIDIA's driver on behalf of the boundary.
    pub loading_driver: extern "C" fn(bool),
    /// Whether the library's own copy of the boundary has started a backend.
    pub is_started: extern "C" fn() -> bool,
}

struct Connection {
    link: &'static Link,
    is_shared_library: bool,
    wants_callers: bool,
}

fn connection() -> Option<&'static Connection> {
    static CONNECTION: OnceLock<Option<Connection>> = OnceLock::new();
    CONNECTION.get_or_init(connect).as_ref()
}

fn connect() -> Option<Connection> {
    let link_of = |library: Library| {
        // SAFETY: only our library exports this name, and it is never unloaded.
        unsafe {
            library
                .get::<*const Link>(b"gpu_ledger_boundary\0")
                .ok()?
                .as_ref()
        }
    };
    // A script on the way here may have replaced LD_PRELOAD.
    let link = link_of(Library::this()).or_else(|| {
        let folder = std::env::var_os(FOLDER_VARIABLE)?;
        // SAFETY: it is our library.
        link_of(unsafe { Library::new(Path::new(&folder).join(LIBRARY_FILE)) }.ok()?)
    })?;
    Some(Connection {
        link,
        is_shared_library: file_of(link.send as *const ()) == file_of(connect as *const ()),
        wants_callers: std::env::var_os(CALLERS_VARIABLE).is_some(),
    })
}

fn send(message: &Message<'_>) {
    if let Some(Connection { link, .. }) = connection() {
        // SAFETY: the pointer and the count are those of a slice.
        message.encode(|bytes| unsafe { (link.send)(PROTOCOL, bytes.as_ptr(), bytes.len()) });
    }
}

/// Whether this process runs under `gpu-ledger run`. The answer never changes.
pub(crate) fn is_open() -> bool {
    connection().is_some()
}

/// Whether this copy of the boundary is the one in our `libcuda.so.1`.
pub(crate) fn is_shared_library() -> bool {
    connection().is_some_and(|connection| connection.is_shared_library)
}

/// Whether calls also go through the other copy, where this one's windows do not see them.
pub(crate) fn shared_library_is_used_too() -> bool {
    connection().is_some_and(|other| !other.is_shared_library && (other.link.is_started)())
}

/// While the result lives, loading NVIDIA's driver on this thread is not going around the boundary.
pub(crate) fn loading_driver() -> impl Drop {
    struct Loading;
    fn tell(loading: bool) {
        if let Some(connection) = connection() {
            (connection.link.loading_driver)(loading);
        }
    }
    impl Drop for Loading {
        fn drop(&mut self) {
            tell(false);
        }
    }
    tell(true);
    Loading
}

/// Each copy of the boundary numbers kernels by itself.
fn unique_kernel(id: u32) -> u32 {
    2 * id + u32::from(is_shared_library())
}

pub(crate) fn started(backend: Backend) {
    send(&Message::Started {
        simulated: backend == Backend::Simulator,
        linked: !is_shared_library(),
    });
}

/// Reports a call that began at `began` and has just succeeded.
pub(crate) fn record(name: &'static str, mut op: Op, began: Instant) {
    if let Op::Launch { kernel, .. } = &mut op {
        *kernel = unique_kernel(*kernel);
    }
    let nanos = began.elapsed().as_nanos() as u64;
    let start = monotonic_nanos().saturating_sub(nanos);
    let report = |caller: Option<Caller<'_>>| {
        send(&Message::Call {
            name,
            op,
            start,
            nanos,
            caller,
        });
    };
    // Walking the stack would take longer than these calls do.
    let is_quick = matches!(op, Op::Launch { .. } | Op::Memset);
    if !is_quick && connection().is_some_and(|connection| connection.wants_callers) {
        caller::with_caller(report);
    } else {
        report(None);
    }
}

pub(crate) fn note_gap(gap: Gap, counters: CounterSet, detail: &str) {
    let detail = Message::clip(detail);
    send(&Message::Gap {
        gap,
        counters,
        detail,
    });
}

#[cfg(feature = "sim")]
pub(crate) fn queued(any: bool) {
    let linked = !is_shared_library();
    send(&Message::Queued { any, linked });
}

pub(crate) fn signal(signal: Signal, amount: u64) {
    let index = signal as usize;
    send(&Message::Signal { index, amount });
}

pub(crate) fn name_kernel(id: u32, name: &str) {
    let (id, name) = (unique_kernel(id), Message::clip(name));
    send(&Message::Kernel { id, name });
}

/// Gives the reason for the fallback that was recorded last.
pub(crate) fn fallback_reason(reason: &str) {
    send(&Message::FallbackReason(Message::clip(reason)));
}

/// Passes on what only Rust could otherwise read, through [`last_error`](crate::last_error).
pub(crate) fn failed(error: &CallError) {
    if is_open() {
        send(&Message::Failed(Message::clip(&error.to_string())));
    }
}

/// Says why this process can never pass.
pub(crate) fn cannot_audit(reason: &str) {
    send(&Message::CannotAudit(Message::clip(reason)));
}
