//! Logs the size of each struct on this target. It compiles only if defmt can log every public type.

#![no_std]
#![no_main]

#[path = "../src/semihosted.rs"]
mod semihosted;

use gpu_ledger_core::wire::*;
use gpu_ledger_core::*;

const fn size<T: defmt::Format>() -> usize {
    size_of::<T>()
}

// The types that are neither measured below, nor a field of one that derives `Format`.
const _: usize = size::<(
    Counter,
    CounterSet,
    Gap,
    Unit,
    Wait,
    Recent<1>,
    Frame,
    Received,
)>() + size::<(HostTransferStats, HostLaunchMetadataTransferStats)>();

macro_rules! log_sizes {
    ($($name:ty),+) => {
        $(defmt::info!("{=usize} {=str}", size::<$name>(), stringify!($name));)+
    };
}

#[cortex_m_rt::entry]
fn main() -> ! {
    log_sizes!(
        EpistemicGpuKernelTimingTrace,
        EpistemicGpuTransferBudgetTrace,
        EpistemicGpuFinalResultTransferTrace,
        GpuExecutionTelemetry,
        DispatchTelemetry,
        Op,
        Totals,
        Tally,
        KernelTally,
        Budget,
        Assessment,
        Error,
        Recorder<0>,
        Recorder<16>,
        KernelRecorder<4>,
        Message,
        Encoder,
        Decoder,
        Receiver
    );
    semihosting::process::exit(0)
}
