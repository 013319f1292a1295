//! Finds NVIDIA's driver, and distinguishes one that is absent from one that is broken.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::sync::OnceLock;

use gpu_ledger_abi::{Ptr, Refuse, Status, Table, status};
use gpu_ledger_channel::{file_of, loading_driver};
use libloading::Library;
use libloading::os::unix;

use super::driver::{Driver, Drivers};
use super::error::{CallError, StartError};

/// Names the driver's library, in place of `libcuda.so.1`.
pub const LIBRARY_VARIABLE: &str = "GPU_LEDGER_LIBCUDA";
const LIBRARY: &str = "libcuda.so.1";

/// Exported only by our own `libcuda.so.1`. Forwarding to that would count each call twice.
const MARKER: &str = "gpu_ledger_boundary";

static LOADED_BY_ANOTHER: OnceLock<bool> = OnceLock::new();

/// Loads and starts NVIDIA's driver without choosing it, and returns the CUDA version that it
/// supports, as `1000 * major + 10 * minor`.
pub fn probe_nvidia() -> Result<i32, StartError> {
    let driver = &load()?[0];
    let mut version = 0;
    // SAFETY: the pointer is to a live `i32`.
    let code = unsafe { (driver.cuDriverGetVersion)(&mut version) };
    (driver.check("cuDriverGetVersion", code)).map_err(|error| broken(error.to_string()))?;
    Ok(version)
}

/// The file of NVIDIA's driver, if this process has loaded it.
pub fn driver_path() -> Option<PathBuf> {
    std::path::absolute(file_of(find(&loaded()?, "cuInit")?.cast())?).ok()
}

/// Loads the driver, and does not start it.
pub(super) fn open() -> Result<Box<Drivers>, StartError> {
    LOADED_BY_ANOTHER.get_or_init(is_loaded);
    let name = library_name();
    let absent = || StartError::NoDriver {
        library: LIBRARY.into(),
    };
    // SAFETY: loading runs the library's initialisers; it is the machine's CUDA driver.
    let library = match loading_driver(|| unsafe { Library::new(&name) }) {
        // A driver cannot be unloaded once it has started threads.
        Ok(library) => Box::leak(Box::new(library)),
        // A library that was named on purpose and is missing is a mistake, not an absence.
        Err(error) if name == LIBRARY && says_absent(&error.to_string()) => return Err(absent()),
        Err(error) => return Err(broken(error.to_string())),
    };
    if find(library, MARKER).is_some() {
        return Err(absent());
    }
    if find(library, "cuInit").is_none() {
        return Err(broken("it has no cuInit".into()));
    }
    Ok(drivers_in(library))
}

/// `library` is a CUDA driver.
pub(super) fn drivers_in(library: &'static Library) -> Box<Drivers> {
    Box::new([false, true].map(|per_thread| {
        let mut table = Table::refusing::<Missing>();
        // SAFETY: it is a CUDA driver, and is never unloaded.
        unsafe { table.resolve(per_thread, &|symbol| find(library, symbol)) };
        Driver::new(table, None)
    }))
}

/// Stands in for the entry points that an older driver lacks.
struct Missing;

impl Refuse for Missing {
    fn refuse(_: &'static str) -> Status {
        status::NOT_SUPPORTED
    }
}

pub(super) fn load() -> Result<Box<Drivers>, StartError> {
    let drivers = open()?;
    let (driver, mut devices) = (&drivers[0], 0);
    let started = loading_driver(|| {
        driver.init()?;
        // SAFETY: the pointer is to a live `i32`.
        driver.check("cuDeviceGetCount", unsafe {
            (driver.cuDeviceGetCount)(&mut devices)
        })
    });
    match started {
        Ok(()) if devices > 0 => Ok(drivers),
        Ok(())
        | Err(CallError {
            code: status::NO_DEVICE,
            ..
        }) => Err(StartError::NoDevice),
        Err(error) => Err(broken(error.to_string())),
    }
}

/// Whether the driver was in the process before the boundary first opened it.
pub(super) fn was_loaded_first_by_another() -> bool {
    LOADED_BY_ANOTHER.get() == Some(&true)
}

pub(super) fn is_loaded() -> bool {
    loaded().is_some()
}

fn loaded() -> Option<Library> {
    let flags = libc::RTLD_NOLOAD | unix::RTLD_LAZY;
    // SAFETY: with `RTLD_NOLOAD` nothing is loaded, so no initialiser runs.
    let loaded = loading_driver(|| unsafe { unix::Library::open(Some(library_name()), flags) });
    Some(loaded.ok()?.into()).filter(|library| find(library, MARKER).is_none())
}

fn find(library: &Library, symbol: &str) -> Option<Ptr> {
    // SAFETY: any symbol may be read as an address.
    unsafe { library.get::<Ptr>(symbol.as_bytes()) }
        .ok()
        .map(|address| *address)
}

fn library_name() -> OsString {
    let named = std::env::var_os(LIBRARY_VARIABLE).filter(|name| !name.is_empty());
    named.unwrap_or_else(|| OsStr::new(LIBRARY).into())
}

fn broken(reason: String) -> StartError {
    StartError::BrokenDriver {
        library: library_name().to_string_lossy().into_owned(),
        reason,
    }
}

/// Whether the loader missed the driver itself, and not a library that the driver needs.
fn says_absent(loader_message: &str) -> bool {
    let message = loader_message.trim_start_matches("Error loading shared library ");
    message
        .strip_prefix(LIBRARY)
        .is_some_and(|rest| rest.contains("No such file or directory"))
}

#[cfg(test)]
mod tests {
    use super::says_absent;

    #[test]
    fn only_a_missing_driver_is_absent() {
        let missing = "cannot open shared object file: No such file or directory";
        assert!(says_absent(&format!("libcuda.so.1: {missing}")));
        assert!(says_absent(
            "Error loading shared library libcuda.so.1: No such file or directory"
        ));
        assert!(!says_absent(&format!(
            "libnvidia-fatbinaryloader.so.440: {missing}"
        )));
        assert!(!says_absent(
            "libcuda.so.1: cannot open shared object file: Permission denied"
        ));
        assert!(!says_absent("/usr/lib/libcuda.so.1: file too short"));
    }
}
