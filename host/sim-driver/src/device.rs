//! The one device: its options, and what it says of itself.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use gpu_ledger_abi::status;
use gpu_ledger_sim::{Device, Options, limits};

use crate::refusal::{Result, check_flags, invalid, refusal};

const OPTIONS_VARIABLE: &str = "GPU_LEDGER_SIM";

/// CUDA 13.2, the release of the newest PTX that loads.
pub(crate) const DRIVER_VERSION: i32 = 13_020;
pub(crate) const UUID: [u8; 16] = *b"gpu-ledger-sim-0";
pub(crate) const BUS_ID: &str = "0000:00:00.0";

/// It is never used but for its options, and as the sibling of every context.
static FIRST: OnceLock<Device> = OnceLock::new();
static FORKED: AtomicBool = AtomicBool::new(false);

pub(crate) fn init(flags: u32) -> Result {
    extern "C" fn in_child() {
        FORKED.store(true, Relaxed);
    }
    check_flags(flags, 0)?;
    if FIRST.get().is_none() {
        let text = std::env::var_os(OPTIONS_VARIABLE).unwrap_or_default();
        let options = text.to_string_lossy().parse::<Options>();
        let options = options.map_err(|error| invalid(format!("{OPTIONS_VARIABLE}: {error}")))?;
        FIRST.get_or_init(|| Device::new(options));
        // SAFETY: the handler only sets a flag.
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
    }
    Ok(())
}

/// NVIDIA's driver does not survive a fork, so a program must not come to rely on that here.
pub(crate) fn check_process() -> Result {
    if FORKED.load(Relaxed) {
        let detail = "CUDA cannot be used in a process that was forked after cuInit; \
                      fork earlier, or start the child with exec";
        return Err(refusal(status::NOT_INITIALIZED, detail));
    }
    Ok(())
}

fn first() -> Result<&'static Device> {
    let unstarted = || refusal(status::NOT_INITIALIZED, "the simulator was not started");
    FIRST.get().ok_or_else(unstarted)
}

pub(crate) fn memory_bytes() -> Result<usize> {
    Ok(first()?.options().memory_bytes as usize)
}

/// What a new context runs on.
pub(crate) fn fresh() -> Result<Device> {
    Ok(first()?.sibling()?)
}

/// `value`, if `ordinal` is the device's.
pub(crate) fn of<T>(ordinal: i32, value: T) -> Result<T> {
    if ordinal != 0 {
        let detail = format!("the simulator has device 0 only, not {ordinal}");
        return Err(refusal(status::INVALID_DEVICE, detail));
    }
    Ok(value)
}

pub(crate) fn attribute(ordinal: i32, number: i32) -> Result<i32> {
    let value = of(ordinal, Device::attribute(number as u32))?;
    value.ok_or_else(|| invalid(format!("there is no device attribute {number}")))
}

pub(crate) fn compute_capability(ordinal: i32) -> Result<(i32, i32)> {
    let (major, minor) = limits::COMPUTE_CAPABILITY;
    of(ordinal, (major as i32, minor as i32))
}
