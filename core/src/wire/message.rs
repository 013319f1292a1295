//! The messages that a frame can carry.

use crate::text::bounded;
use crate::{
    DispatchTelemetry, EpistemicGpuFinalResultTransferTrace, EpistemicGpuKernelTimingTrace,
    EpistemicGpuTransferBudgetTrace, GpuExecutionTelemetry, KernelTally, Label, Tally, Verdict,
    Violation,
};

/// The content of one frame.
///
/// A run is any number of windows, each followed by its kernels, traces, violations and verdict,
/// and then [`End`](Self::End). A receiver adds windows up, so no operation may be in two of them,
/// and a trace covers only its own window: send the difference of two snapshots, not a snapshot.
#[derive(Debug, Clone, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[non_exhaustive]
#[expect(
    clippy::large_enum_variant,
    reason = "there is no allocator to box with"
)]
pub enum Message {
    /// The run is complete. Without this frame it is not known to be, and cannot pass.
    End,
    /// The totals of one window, with their gaps.
    Window {
        /// What a budget file calls it.
        name: Label,
        /// What [`Recorder::take`](crate::Recorder::take) gave.
        tally: Tally,
    },
    /// The verdict of the sender's own budget on the window.
    Verdict(Verdict),
    /// Device time.
    KernelTiming(EpistemicGpuKernelTimingTrace),
    /// Transfers in a hot path.
    TransferBudget(EpistemicGpuTransferBudgetTrace),
    /// The size of a result.
    FinalResult(EpistemicGpuFinalResultTransferTrace),
    /// What a solver did.
    Execution(GpuExecutionTelemetry),
    /// What was dispatched.
    Dispatch(DispatchTelemetry),
    /// The launches of one of the window's kernels. They are in its tally too.
    Kernel {
        /// What a report calls it. If this is empty, the report shows the kernel's id.
        name: Label,
        /// One of those that [`KernelRecorder::take`](crate::KernelRecorder::take) gave.
        tally: KernelTally,
    },
    /// A limit of the sender's own budget that the window broke. It implies [`Verdict::Fail`].
    Violation(Violation),
}

impl Message {
    /// A [`Window`](Self::Window). A name too long for a [`Label`] is cut, and marked.
    pub fn window(name: &str, tally: Tally) -> Self {
        Self::Window {
            name: bounded(name),
            tally,
        }
    }

    /// A [`Kernel`](Self::Kernel). A name too long for a [`Label`] is cut, and marked.
    pub fn kernel(name: &str, tally: KernelTally) -> Self {
        Self::Kernel {
            name: bounded(name),
            tally,
        }
    }

    /// The sender's verdict, if the message states or implies one.
    pub(super) const fn verdict(&self) -> Option<Verdict> {
        match self {
            Self::Verdict(verdict) => Some(*verdict),
            Self::Violation(_) => Some(Verdict::Fail),
            _ => None,
        }
    }
}
