//! Runs the candidates in batches, each in a window of its own.

use std::ops::Range;

use cust::memory::{CopyDestination, DeviceBuffer, DeviceCopy, DeviceSlice};
use gpu_ledger_core::Tally;
use gpu_ledger_ptx::geometry::{scratch_words, stride_blocks, tiles};
use gpu_ledger_ptx::pipelines::EPISTEMIC;
use gpu_ledger_ptx::pipelines::layout::{NO_RESULT, Rule};
use gpu_ledger_ptx::{REDUCE, SCAN};

use super::certificate::{COLUMNS, Certificate};
use super::error::{EpistemicError, Result, require_count};
use super::options::Options;
use super::program::{MAX_RULES, Program};
use crate::pipelines::{blocks, threads};
use crate::{
    CudaBuffer, CudaKernelProvider, EpistemicGpuFinalResultTransferTrace,
    EpistemicGpuKernelTimingTrace, EpistemicGpuTransferBudgetTrace, Error, Kernel, LaunchShape,
    Window, launch_metadata,
};

/// With fewer than 2^12 candidates, each one's search is shared among up to 2^8 threads.
const WANTED_THREAD_BITS: u32 = 12;
const MOST_SPLIT_BITS: u32 = 8;

#[derive(Debug, Clone, Copy)]
#[repr(transparent)]
struct DeviceRule(Rule);

// SAFETY: a rule is plain integers, and the kernels are compiled with the same definition.
unsafe impl DeviceCopy for DeviceRule {}

/// A program on the device, with all the memory that solving it needs.
#[derive(Debug)]
pub struct Solver<'provider> {
    provider: &'provider CudaKernelProvider,
    kernels: Kernels,
    options: Options,
    /// The atom of each modal literal, and a bit for each that is `possible`.
    modals: Vec<u32>,
    possible: u32,
    /// The atoms that occur under `not`.
    negated: u64,
    /// A candidate has `2^split` threads.
    split: u32,
    rules: DeviceBuffer<DeviceRule>,
    modal_table: DeviceBuffer<u32>,
    counts: DeviceBuffer<u32>,
    observed: DeviceBuffer<u32>,
    offsets: DeviceBuffer<u32>,
    scratch: DeviceBuffer<u64>,
    total: DeviceBuffer<u64>,
    gave_up: DeviceBuffer<u32>,
}

#[derive(Debug)]
struct Kernels {
    search: Kernel<'static>,
    judge: Kernel<'static>,
    scan_reset: Kernel<'static>,
    scan: Kernel<'static>,
    write: Kernel<'static>,
    sum: Kernel<'static>,
    finish: Kernel<'static>,
}

impl<'provider> Solver<'provider> {
    /// Uploads the rules of `program`.
    pub fn new(
        provider: &'provider CudaKernelProvider,
        program: &Program,
        options: Options,
    ) -> Result<Self> {
        require_count("rules", program.rules.len(), MAX_RULES)?;
        let (batch, steps, most) = (options.batch_candidates, options.search_steps, u32::MAX);
        require_count("candidates in a batch", batch as usize, most as usize)?;
        require_count("search steps", steps as usize, most as usize)?;
        let kernels = Kernels {
            search: provider.kernel(EPISTEMIC, "epistemic_search")?,
            judge: provider.kernel(EPISTEMIC, "epistemic_judge")?,
            scan_reset: provider.kernel(SCAN, "scan_reset")?,
            scan: provider.kernel(SCAN, "scan_exclusive")?,
            write: provider.kernel(EPISTEMIC, "epistemic_write")?,
            sum: provider.kernel(REDUCE, "reduce_sum")?,
            finish: provider.kernel(EPISTEMIC, "epistemic_finish")?,
        };
        let rules: Vec<_> = program.rules.iter().copied().map(DeviceRule).collect();
        let negated = rules.iter().fold(0, |all, rule| all | rule.0.negative);
        let modals = program.modals.len() as u32;
        let split = WANTED_THREAD_BITS
            .saturating_sub(modals)
            .min(negated.count_ones())
            .min(MOST_SPLIT_BITS);
        let batch_threads = batch.min(1 << modals) << split;
        // `cust` cannot zero an empty buffer.
        let words = |count: u32| DeviceBuffer::zeroed(count.max(1) as usize);
        Ok(Self {
            provider,
            kernels,
            options,
            modals: program.modals.iter().map(|modal| modal.0).collect(),
            possible: (0..)
                .zip(&program.modals)
                .map(|(bit, modal)| u32::from(modal.1) << bit)
                .sum(),
            negated,
            split,
            modal_table: words(modals)?,
            counts: words(batch_threads)?,
            observed: words(batch_threads)?,
            offsets: words(batch_threads)?,
            scratch: DeviceBuffer::zeroed(scratch_words(batch_threads) as usize)?,
            total: DeviceBuffer::zeroed(1)?,
            gave_up: words(1)?,
            rules: DeviceBuffer::from_slice(&rules)?,
        })
    }

    /// Writes the world views into `output`, which must have the [`COLUMNS`].
    ///
    /// The only download is the row count, after the last batch. If `output` is too small, the
    /// error has the number of rows needed. A solve that fails never leaves rows that can be read as a
    /// result.
    pub fn solve<'output>(
        &mut self,
        output: &'output mut CudaBuffer,
    ) -> Result<Certificate<'output>> {
        self.solve_with(output, |_| {})
    }

    /// [`solve`](Self::solve), with a call to `progress` before the launches of each batch of
    /// candidates. That call is a part of the hot path: if it breaks
    /// [`Budget::resident`](crate::Budget::resident), the solve is refused.
    pub fn solve_with<'output>(
        &mut self,
        output: &'output mut CudaBuffer,
        mut progress: impl FnMut(Range<u32>),
    ) -> Result<Certificate<'output>> {
        self.provider.make_current()?;
        if output.column_types() != COLUMNS || output.capacity() >= NO_RESULT - 1 {
            let (columns, rows) = (output.column_types(), output.capacity());
            return Err(Error::InvalidInput(format!(
                "the output needs the columns {COLUMNS:?} and fewer than {} rows; it has {columns:?} and {rows}",
                NO_RESULT - 1
            ))
            .into());
        }
        let provider = self.provider;
        let (transfers, timing) = provider.produce(output, |output| {
            let traces = self.run(output, &mut progress);
            if traces.is_err() {
                // The first error matters more.
                let _ = void(output);
            }
            traces
        })?;
        let result = EpistemicGpuFinalResultTransferTrace::from_final_output(provider, &*output)?;
        if result.final_output_rows == NO_RESULT as usize {
            let steps = self.options.search_steps;
            return Err(EpistemicError::SearchTooLong { steps });
        }
        // The count is cached by now, so this only compares it with the capacity.
        provider.row_count(output)?;
        result.require_matches_final_output("world views", &*output)?;
        Ok(Certificate {
            output,
            transfer_budget: transfers.require_resident()?,
            kernel_timing: timing,
            final_result: result,
        })
    }

    fn run(
        &mut self,
        output: &CudaBuffer,
        progress: &mut dyn FnMut(Range<u32>),
    ) -> Result<(
        EpistemicGpuTransferBudgetTrace,
        EpistemicGpuKernelTimingTrace,
    )> {
        void(output)?;

        let (candidates, size) = (1_u32 << self.modals.len(), self.options.batch_candidates);
        let mut transfers: Option<EpistemicGpuTransferBudgetTrace> = None;
        let mut timing = EpistemicGpuKernelTimingTrace::unrecorded();
        for first in (0..candidates).step_by(size as usize) {
            let batch = first..first.saturating_add(size).min(candidates);
            let window = Window::builder("world-view batch").budget(self.options.budget);
            let window = window.time_kernels().open();
            progress(batch.clone());
            let launched = self.launch(batch.clone(), output);
            let outcome = window.close();
            launched?;

            // The time first: if a kernel faulted, this error has the driver's own words.
            timing = timing.checked_add(outcome.kernel_timing()?)?;
            let trace = outcome.transfer_budget(batch.len())?;
            // That ruled out gaps and transfers. The budget also bounds metadata and fallbacks.
            let counted = Tally::from_parts(*outcome.totals(), *outcome.gaps(), true);
            if let Some(&broken) = self.options.budget.check(&counted).violations().first() {
                return Err(EpistemicError::OverBudget(broken));
            }
            transfers = Some(transfers.map_or(Ok(trace), |sum| sum.checked_add(trace))?);
        }
        Ok((
            EpistemicGpuTransferBudgetTrace::checked_sum(transfers)?,
            timing,
        ))
    }

    /// Queues one batch. The running total of rows stays on the device, so no batch waits for data.
    fn launch(&mut self, batch: Range<u32>, output: &CudaBuffer) -> Result<()> {
        let (first, candidates, split) = (batch.start, batch.len() as u32, self.split);
        self.provider.make_current()?;
        if first == 0 {
            self.total.set_zero()?;
            self.gave_up.set_zero()?;
            let mut table = self.modal_table.index(..self.modals.len());
            launch_metadata(|| table.copy_from(&self.modals))?;
        }
        let (modals, possible) = (self.modals.len(), self.possible);
        let (count, steps, negated) =
            (candidates << split, self.options.search_steps, self.negated);
        let [table, counts, observed, offsets, gave_up] = [
            &self.modal_table,
            &self.counts,
            &self.observed,
            &self.offsets,
            &self.gave_up,
        ]
        .map(|buffer| buffer.as_device_ptr());
        let (scratch, total) = (self.scratch.as_device_ptr(), self.total.as_device_ptr());
        let (rules, rule_count) = (self.rules.as_device_ptr(), self.rules.len());
        let (guesses, models) = (output.column_ptr::<u32>(0)?, output.column_ptr::<u64>(1)?);

        #[rustfmt::skip]
        let search = (
            rules, rule_count, negated, table, modals, possible, first, split, count, steps,
            counts, observed, gave_up,
        );
        let judge = (observed, possible, first, split, candidates, counts);
        let (words, scan) = (
            scratch_words(count),
            (counts, count as usize, offsets, scratch),
        );
        #[rustfmt::skip]
        let write = (
            rules, rule_count, negated, first, split, count, steps, counts, offsets, total,
            output.capacity(), guesses, models,
        );
        let sum = (counts, count as usize, total);

        let (provider, kernels) = (self.provider, &self.kernels);
        // SAFETY: `new` sized the buffers for a full batch, and no row is written past the capacity.
        unsafe {
            provider.launch(&kernels.search, threads(count), search)?;
            provider.launch(&kernels.judge, threads(candidates), judge)?;
            provider.launch(
                &kernels.scan_reset,
                blocks(stride_blocks(words)),
                (scratch, words),
            )?;
            provider.launch(&kernels.scan, blocks(tiles(count)), scan)?;
            provider.launch(&kernels.write, threads(count), write)?;
            provider.launch(&kernels.sum, blocks(stride_blocks(count)), sum)?;
            if batch.end == 1 << modals {
                let finish = (total, gave_up, output.row_count_ptr());
                provider.launch(&kernels.finish, LaunchShape::new(1, 1), finish)?;
            }
        }
        Ok(())
    }
}

impl Drop for Solver<'_> {
    fn drop(&mut self) {
        // A free on a thread with no context would fail, and leak.
        let _ = self.provider.make_current();
    }
}

/// Gives `output` a row count that no capacity holds, so that stale rows cannot pass for a result.
fn void(output: &CudaBuffer) -> Result<()> {
    // SAFETY: the row count is one `u32`, and the buffer outlives the slice.
    let mut rows = unsafe { DeviceSlice::from_raw_parts_mut(output.row_count_ptr(), 1) };
    Ok(rows.set_32(NO_RESULT)?)
}
