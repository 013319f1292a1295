//! Chooses the backend, once for the process.

use std::io::Write;
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use gpu_ledger_abi::{Refuse, Status, Table, status};
use gpu_ledger_channel::{self as channel, Message};

use super::driver::{Driver, Drivers};
use super::error::StartError;
use super::nvidia;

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

/// As many checks and waivers as a message has room for.
const MAX_CHECKS: usize = 30;

static CHOSEN: OnceLock<Backend> = OnceLock::new();
/// Never null, so that a call finds its driver with no test.
static DRIVERS: AtomicPtr<Drivers> = AtomicPtr::new(ptr::from_ref(&UNSTARTED).cast_mut());
static UNSTARTED: Drivers = [const { Driver::new(Table::refusing::<Unstarted>(), None) }; 2];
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

/// The simulator's optional checks that run, and its waivers.
pub fn checks() -> Vec<String> {
    driver(false)
        .diagnostics
        .map(|simulator| simulator.checks())
        .unwrap_or_default()
}

/// Chooses and starts the backend, as the first `cuInit` does. After a failure the next call tries
/// again; after a success the choice stands for the life of the process.
pub fn start() -> Result<Backend, StartError> {
    static CHOOSING: Mutex<()> = Mutex::new(());
    let _only_one = CHOOSING.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(backend) = backend() {
        return Ok(backend);
    }
    let (backend, drivers) = choose(true)?;
    if let Some(connection) = channel::connection() {
        channel::send(&Message::Started {
            simulated: backend == Backend::Simulator,
            linked: !connection.is_shared_library,
        });
        if let Some(checks) = drivers[0].diagnostics.map(|simulator| simulator.checks()) {
            let checks = checks
                .iter()
                .take(MAX_CHECKS)
                .map(|check| Message::clip(check));
            channel::send(&Message::Checks(checks.collect()));
        }
    }
    DRIVERS.store(Box::into_raw(drivers), Ordering::Release);
    Ok(*CHOSEN.get_or_init(|| backend))
}

/// The drivers that [`start`] would choose, with nothing started.
pub(crate) fn unstarted() -> Result<Box<Drivers>, StartError> {
    choose(false).map(|(_, drivers)| drivers)
}

fn choose(starts: bool) -> Result<(Backend, Box<Drivers>), StartError> {
    let value = std::env::var_os(DEVICE_VARIABLE).unwrap_or_default();
    let value = value.to_string_lossy();
    let nvidia = if starts { nvidia::load } else { nvidia::open };
    let cuda = || nvidia().map(|drivers| (Backend::Cuda, drivers));
    let sim = || simulator(starts).map(|drivers| (Backend::Simulator, drivers));
    let auto = || match cuda() {
        Err(StartError::NoDriver { .. }) if starts => sim().inspect(|_| announce_simulator()),
        Err(StartError::NoDriver { .. }) => sim(),
        other => other,
    };
    match value.trim().to_ascii_lowercase().as_str() {
        "" if SIMULATOR_ALLOWED.load(Ordering::Relaxed) => auto(),
        "" | "cuda" => cuda(),
        "auto" => auto(),
        "sim" => sim(),
        _ => Err(StartError::BadChoice {
            value: value.into_owned(),
        }),
    }
}

#[cfg(feature = "sim")]
fn simulator(starts: bool) -> Result<Box<Drivers>, StartError> {
    use gpu_ledger_sim_driver::{SimulatorDiagnostics, table};
    let tables = [table::<false>(), table::<true>()];
    let drivers = Box::new(tables.map(|table| Driver::new(table, Some(&SimulatorDiagnostics))));
    if starts && let Err(error) = drivers[0].init() {
        let reason = error.detail.unwrap_or_default();
        return Err(StartError::BadSimulatorOptions { reason });
    }
    Ok(drivers)
}

/// Under `gpu-ledger run`, the library that it supplies has one.
#[cfg(not(feature = "sim"))]
fn simulator(_starts: bool) -> Result<Box<Drivers>, StartError> {
    let library = channel::connection().and_then(channel::Connection::delegate);
    let library = library.ok_or(StartError::NoSimulator)?;
    Ok(nvidia::drivers_in(Box::leak(Box::new(library))))
}

fn announce_simulator() {
    // Not `eprintln!`, which the test harness hides when a test passes.
    let notice = "gpu-ledger: no CUDA driver is installed; kernels run on the simulator\n";
    let _ = std::io::stderr().write_all(notice.as_bytes());
}

/// The backend's driver. With `per_thread`, the null stream is the calling thread's own. Until a
/// backend is started, every call answers "not initialized".
#[inline(always)]
pub(crate) fn driver(per_thread: bool) -> &'static Driver {
    // SAFETY: it points at a static or a leaked box, and neither is ever changed.
    let drivers = unsafe { &*DRIVERS.load(Ordering::Acquire) };
    &drivers[usize::from(per_thread)]
}

struct Unstarted;

impl Refuse for Unstarted {
    fn refuse(_: &'static str) -> Status {
        status::NOT_INITIALIZED
    }
}
