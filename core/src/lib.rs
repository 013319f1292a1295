//! What a GPU hot path did, and whether that was within its budget. No `std`, no allocator, no
//! `unsafe`.
//!
//! The principle: a check never passes on what was not measured. Whatever a source may have missed
//! is recorded as a [`Gap`], and a limit that the unseen part could change is inconclusive.
//!
//! ```
//! use gpu_ledger_core::{Budget, Counter, Direction, Op, Tally, Verdict};
//!
//! let mut tally = Tally::new();
//! tally.record(Op::Launch { kernel: 0, nanos: Some(1_500) });
//! assert_eq!(Budget::resident().check(&tally).verdict(), Verdict::Pass);
//!
//! tally.record(Op::blocking_copy(Direction::DeviceToHost, 4));
//! let assessment = Budget::resident().check(&tally);
//! assert_eq!(assessment.verdict(), Verdict::Fail);
//! assert_eq!(assessment.violations()[0].counter, Counter::DtohCalls);
//! ```
//!
//! The layers, each usable alone:
//!
//! 1. An [`Op`] is one thing that happened. It holds the counting rules that every source shares.
//! 2. A [`Tally`] folds operations into [`Totals`] and [`Gaps`].
//! 3. A [`Budget`] checks a tally and gives an [`Assessment`] with its [`Verdict`].
//! 4. Five fixed-size traces describe a run, each with a checked sum:
//!    [`EpistemicGpuKernelTimingTrace`], [`EpistemicGpuTransferBudgetTrace`],
//!    [`EpistemicGpuFinalResultTransferTrace`], [`GpuExecutionTelemetry`] and [`DispatchTelemetry`].
//! 5. A [`Recorder`] is a tally in a `static`, which interrupts may record to. A [`KernelRecorder`]
//!    also counts by kernel.
//!
//! | Feature | Adds |
//! |---|---|
//! | `defmt` | `defmt::Format` for every type |
//! | `serde` | `Serialize` and `Deserialize` for every type but `KernelRecorder` and `wire::Received` |
//! | `postcard` | the module `wire`: checksummed frames that carry tallies, kernels, traces and verdicts |
//!
//! A stored recorder, encoder, decoder or receiver lets a program go on after a power-down. Only
//! the release that stored it can read it, and it must be resumed once at most.

#![no_std]
#![forbid(unsafe_code)]
#![deny(missing_docs)]

// When any crate in a build turns on `thiserror-no-std/std`, its derive names `std`.
#[allow(unused_extern_crates)]
extern crate core as std;

mod arithmetic;
mod assessment;
mod budget;
mod counter;
#[cfg(feature = "defmt")]
mod defmt;
mod error;
mod gap;
mod kernel;
mod op;
mod recorder;
#[cfg(feature = "serde")]
mod serde;
mod tally;
mod text;
mod trace;
#[cfg(feature = "postcard")]
pub mod wire;

pub use assessment::{Assessment, Bound, Verdict, Violation};
pub use budget::{Budget, Limit};
pub use counter::{Counter, CounterSet, Totals, Unit};
pub use error::{Error, ErrorKind, Result};
pub use gap::{Gap, Gaps};
pub use heapless;
pub use kernel::{KernelRecorder, KernelTally};
pub use op::{Allocated, CopyMode, Direction, MAX_METADATA_BYTES, MemoryKind, Op, Wait};
pub use recorder::{Recent, Recorder};
pub use tally::Tally;
pub use text::{CUT_MARK, Label};
pub use trace::dispatch::DispatchTelemetry;
pub use trace::execution::{FallbackReason, GpuExecutionTelemetry, MAX_FALLBACK_REASONS};
pub use trace::final_result::{EpistemicGpuFinalResultTransferTrace, FinalOutput, RowCountReader};
pub use trace::timing::EpistemicGpuKernelTimingTrace;
pub use trace::transfer_budget::{
    EpistemicGpuTransferBudgetTrace, HostLaunchMetadataTransferStats, HostTransferStats,
};

#[cfg(all(doctest, feature = "postcard"))]
#[doc = include_str!("../../docs/firmware.md")]
struct FirmwareGuide;
