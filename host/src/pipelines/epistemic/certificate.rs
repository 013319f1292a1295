//! The output of a solve, and the three traces that are tied to it.

use super::error::Result;
use crate::{
    ColumnType, CudaBuffer, CudaKernelProvider, EpistemicGpuFinalResultTransferTrace,
    EpistemicGpuKernelTimingTrace, EpistemicGpuTransferBudgetTrace,
};

/// The columns of the output, which has a row for each stable model of each world view.
///
/// The first names the world view by its guess: bit `j` is set if the `j`-th of
/// [`modal_literals`](super::Program::modal_literals) holds. It never falls from row to row. The
/// second is the model: bit `a` is set if atom `a` holds.
pub const COLUMNS: [ColumnType; 2] = [ColumnType::U32, ColumnType::U64];

/// Shows that an output was made on the device: every candidate was covered with no data-plane
/// transfer, every launch was timed, and the output is whole.
///
/// Only a solve can make one. It borrows the output, so it cannot be shown for another buffer, or
/// for this one after it was filled again:
///
/// ```compile_fail,E0499
/// # use gpu_ledger::{CudaBuffer, pipelines::epistemic::Solver};
/// # fn twice(solver: &mut Solver<'_>, mut output: CudaBuffer) {
/// let first = solver.solve(&mut output).unwrap();
/// let second = solver.solve(&mut output).unwrap();
/// first.output();
/// # }
/// ```
#[derive(Debug, Clone, Copy)]
pub struct Certificate<'output> {
    pub(super) output: &'output CudaBuffer,
    pub(super) transfer_budget: EpistemicGpuTransferBudgetTrace,
    pub(super) kernel_timing: EpistemicGpuKernelTimingTrace,
    pub(super) final_result: EpistemicGpuFinalResultTransferTrace,
}

impl<'output> Certificate<'output> {
    /// The world views, on the device. See [`COLUMNS`].
    pub const fn output(&self) -> &'output CudaBuffer {
        self.output
    }

    /// The checked sum over the batches.
    pub const fn transfer_budget(&self) -> EpistemicGpuTransferBudgetTrace {
        self.transfer_budget
    }

    /// The checked sum over the batches.
    pub const fn kernel_timing(&self) -> EpistemicGpuKernelTimingTrace {
        self.kernel_timing
    }

    /// The size of the output.
    pub const fn final_result(&self) -> EpistemicGpuFinalResultTransferTrace {
        self.final_result
    }

    /// Downloads the world views. Each is its stable models in rising order, with a bit an atom.
    pub fn download(&self, provider: &CudaKernelProvider) -> Result<Vec<Vec<u64>>> {
        let guesses = provider.download::<u32>(self.output, 0)?;
        let mut models = provider.download::<u64>(self.output, 1)?.into_iter();
        let views = guesses.chunk_by(|left, right| left == right).map(|rows| {
            let mut view: Vec<_> = models.by_ref().take(rows.len()).collect();
            view.sort_unstable();
            view
        });
        Ok(views.collect())
    }
}
