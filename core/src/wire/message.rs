//! The messages that a frame can carry.

use crate::text::bounded;
use crate::{
    DispatchTelemetry, EpistemicGpuFinalResultTransferTrace, EpistemicGpuKernelTimingTrace,
    EpistemicGpuTransferBudgetTrace, GpuExecutionTelemetry, Label, Tally, Verdict,
};

/// The content of one frame.
///
/// A run is any number of windows, each followed by the traces and the verdict that belong to it,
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
}

impl Message {
    /// A [`Window`](Self::Window). A name too long for a [`Label`] is cut, and marked.
    pub fn window(name: &str, tally: Tally) -> Self {
        Self::Window {
            name: bounded(name),
            tally,
        }
    }
}
