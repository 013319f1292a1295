//! How a backend fails to start, and how a call fails.

use std::fmt;

use gpu_ledger_abi::status;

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

/// A driver call that failed.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct CallError {
    /// The entry point, such as `cuMemAlloc_v2`.
    pub call: &'static str,
    /// The `CUresult` as the driver gave it, even if it is newer than `cust`.
    pub code: u32,
    /// What else is known: a compiler's log, or the thread and address of a kernel's fault.
    pub detail: Option<String>,
}

impl CallError {
    /// Whether the context is now unusable, as it is after a kernel's fault.
    pub fn is_device_fault(&self) -> bool {
        status::is_device_fault(self.code)
    }
}

impl fmt::Display for CallError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} failed with code {}", self.call, self.code)?;
        if let Some((name, meaning)) = status::text(self.code) {
            write!(
                f,
                " ({}): {}",
                name.to_string_lossy(),
                meaning.to_string_lossy()
            )?;
        }
        self.detail
            .iter()
            .try_for_each(|detail| write!(f, ": {detail}"))
    }
}

impl std::error::Error for CallError {}
