//! Chooses what calls are passed on to: NVIDIA's driver or the simulator.

mod nvidia;
mod questions;

use std::io::Write;
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

pub(crate) use nvidia::was_loaded_by_another;
pub use nvidia::{LIBRARY_VARIABLE, driver_path, probe_nvidia};

use crate::abi::Status;
use crate::entry_points::{Refuse, Table, Tables};
use crate::{channel, status};

/// Chooses the backend: `cuda`, `sim` or `auto`.
pub const DEVICE_VARIABLE: &str = "GPU_LEDGER_DEVICE";

/// What the calls of this process are passed on to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Backend {
    /// NVIDIA's driver.
    Cuda,
    /// The simulator, which executes PTX on the CPU.
    Simulator,
}

/// Why there is nothing to pass calls on to.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    /// NVIDIA's driver is not installed, and the simulator was not asked for.
    #[error(
        "no CUDA driver is installed ({library} was not found); to run on the simulator, call \
         gpu_ledger::allow_simulator() or set GPU_LEDGER_DEVICE=sim"
    )]
    #[non_exhaustive]
    NoDriver {
        /// The name that was looked for.
        library: String,
    },
    /// A driver is installed, and cannot be used.
    #[error("the CUDA driver {library} is installed but broken: {reason}")]
    #[non_exhaustive]
    BrokenDriver {
        /// The name or path that was loaded.
        library: String,
        /// What went wrong.
        reason: String,
    },
    /// The driver works, and has no device.
    #[error("the CUDA driver has no device; check CUDA_VISIBLE_DEVICES and nvidia-smi")]
    NoDevice,
    /// The simulator was asked for in a build without it.
    #[error("this build has no simulator; turn on the `sim` feature of gpu-ledger")]
    NoSimulator,
    /// `GPU_LEDGER_DEVICE` has a value that means nothing.
    #[error("GPU_LEDGER_DEVICE is {value:?}; it must be cuda, sim or auto")]
    #[non_exhaustive]
    BadChoice {
        /// Its value.
        value: String,
    },
    /// `GPU_LEDGER_SIM` holds something that is no option of the simulator.
    #[error("{reason}")]
    #[non_exhaustive]
    BadSimulatorOptions {
        /// Which option, and what they may be.
        reason: String,
    },
}

struct Chosen {
    tables: Tables,
    backend: Backend,
}

static CHOSEN: OnceLock<Backend> = OnceLock::new();
/// Never null, so that a call finds its driver with no test.
static TABLES: AtomicPtr<Tables> = AtomicPtr::new(ptr::from_ref(&UNSTARTED).cast_mut());
static UNSTARTED: Tables = Tables {
    legacy: Table::refusing::<Unstarted>(),
    per_thread: Table::refusing::<Unstarted>(),
};
static SIMULATOR_ALLOWED: AtomicBool = AtomicBool::new(false);

/// Lets this process run on the simulator if no CUDA driver is installed.
///
/// Call it before the first CUDA call. It holds for the whole process, so keep tests that need a
/// real GPU in a test file of their own. `GPU_LEDGER_DEVICE` overrides it, and a driver that is
/// installed but broken is still an error.
pub fn allow_simulator() {
    SIMULATOR_ALLOWED.store(true, Ordering::Relaxed);
}

/// The backend, if one has been started.
pub fn backend() -> Option<Backend> {
    CHOSEN.get().copied()
}

/// Chooses and starts the backend, as the first `cuInit` does. After a failure the next call tries
/// again; after a success the choice stands for the life of the process.
pub fn start() -> Result<Backend, StartError> {
    static CHOOSING: Mutex<()> = Mutex::new(());
    let _only_one = CHOOSING.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(backend) = backend() {
        return Ok(backend);
    }
    let chosen = choose(true)?;
    channel::started(chosen.backend);
    if channel::is_open() {
        crate::record::add_watcher();
    }
    TABLES.store(Box::into_raw(Box::new(chosen.tables)), Ordering::Release);
    Ok(*CHOSEN.get_or_init(|| chosen.backend))
}

/// The entry points that [`start`] would choose, with nothing started.
pub(crate) fn unstarted() -> Result<Table, StartError> {
    choose(false).map(|chosen| chosen.tables.legacy)
}

fn choose(starts: bool) -> Result<Chosen, StartError> {
    let value = std::env::var_os(DEVICE_VARIABLE).unwrap_or_default();
    let value = value.to_string_lossy();
    let cuda = || {
        let tables = if starts {
            nvidia::load()
        } else {
            nvidia::open()
        };
        tables.map(|tables| Chosen {
            tables,
            backend: Backend::Cuda,
        })
    };
    let auto = || match cuda() {
        Err(StartError::NoDriver { .. }) if starts => {
            simulator(true).inspect(|_| announce_simulator())
        }
        Err(StartError::NoDriver { .. }) => simulator(false),
        other => other,
    };
    match value.trim().to_ascii_lowercase().as_str() {
        "" if SIMULATOR_ALLOWED.load(Ordering::Relaxed) => auto(),
        "" | "cuda" => cuda(),
        "auto" => auto(),
        "sim" => simulator(starts),
        _ => Err(StartError::BadChoice {
            value: value.into_owned(),
        }),
    }
}

#[cfg(feature = "sim")]
fn simulator(starts: bool) -> Result<Chosen, StartError> {
    let tables = crate::simulated::tables();
    // SAFETY: it takes no pointer.
    if starts && unsafe { (tables.legacy.cuInit)(0) } != status::SUCCESS {
        let reason = crate::simulated::take_detail().unwrap_or_default();
        return Err(StartError::BadSimulatorOptions { reason });
    }
    Ok(Chosen {
        tables,
        backend: Backend::Simulator,
    })
}

#[cfg(not(feature = "sim"))]
fn simulator(_starts: bool) -> Result<Chosen, StartError> {
    Err(StartError::NoSimulator)
}

fn announce_simulator() {
    // Not `eprintln!`, which the test harness hides when a test passes.
    let notice = "gpu-ledger: no CUDA driver is installed; kernels run on the simulator\n";
    let _ = std::io::stderr().write_all(notice.as_bytes());
}

/// The backend's entry points. Until one is started, they all answer "not initialized".
#[inline(always)]
pub(crate) fn table() -> &'static Table {
    &tables().legacy
}

/// Likewise, for the calls in which the null stream is the calling thread's own.
#[inline(always)]
pub(crate) fn per_thread_table() -> &'static Table {
    &tables().per_thread
}

#[inline(always)]
fn tables() -> &'static Tables {
    // SAFETY: what it points at is never changed or freed.
    unsafe { &*TABLES.load(Ordering::Acquire) }
}

struct Unstarted;

impl Refuse for Unstarted {
    fn refuse(_: &'static str) -> Status {
        status::NOT_INITIALIZED
    }
}

/// What the backend can add to the code of the call that just failed on this thread.
pub(crate) fn take_detail() -> Option<String> {
    #[cfg(feature = "sim")]
    if backend() == Some(Backend::Simulator) {
        return crate::simulated::take_detail();
    }
    None
}

/// Whether the backend saw this thread's last launch touch host memory. A GPU cannot tell.
pub(crate) fn launch_touched_host_memory() -> bool {
    #[cfg(feature = "sim")]
    if backend() == Some(Backend::Simulator) {
        return crate::simulated::launch_touched_host_memory();
    }
    false
}

/// The fault that this thread's last free has made certain. A GPU cannot tell.
pub(crate) fn fault_of_last_free() -> Option<String> {
    #[cfg(feature = "sim")]
    if backend() == Some(Backend::Simulator) {
        return crate::simulated::fault_of_last_free();
    }
    None
}
