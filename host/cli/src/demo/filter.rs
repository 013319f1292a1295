//! Filters a million rows with no transfer.

use anyhow::{Result, ensure};
use gpu_ledger::pipelines::rows::RowFilter;
use gpu_ledger::{
    Budget, Column, Counter, CudaKernelProvider, EpistemicGpuFinalResultTransferTrace, Outcome,
    Window,
};

const ROWS: u32 = 1_000_000;

pub(super) fn run(provider: &CudaKernelProvider) -> Result<(Outcome, String)> {
    let keys: Vec<u32> = (0..ROWS)
        .map(|row| row.wrapping_mul(2_654_435_761))
        .collect();
    let prices: Vec<f64> = (0..ROWS).map(|row| f64::from(row) / 4.0).collect();
    let wanted = 1 << 30..=1 << 31;
    let input = provider.upload(&[Column::U32(&keys), Column::F64(&prices)])?;
    let mut output = provider.alloc_buffer(input.column_types(), ROWS)?;
    let mut filter = RowFilter::new(provider, ROWS)?;

    let budget = Budget::resident()
        .max(Counter::Syncs, 0)
        .max(Counter::Allocs, 0);
    let window = Window::builder("filter")
        .budget(budget)
        .time_kernels()
        .open();
    filter.run(&input, 0, wanted.clone(), &mut output)?;
    let mut outcome = window.close();

    outcome.kernel_timing()?;
    let result = EpistemicGpuFinalResultTransferTrace::from_final_output(provider, &output)?;
    result.require_matches_final_output("filter", &output)?;
    outcome.traces_mut().final_result = Some(result);
    outcome.traces_mut().transfer_budget = Some(outcome.transfer_budget(ROWS as usize)?);

    let on_device = (
        provider.download::<u32>(&output, 0)?,
        provider.download::<f64>(&output, 1)?,
    );
    let on_cpu = keys
        .into_iter()
        .zip(prices)
        .filter(|(key, _)| wanted.contains(key))
        .unzip();
    ensure!(
        on_device == on_cpu,
        "the device's filter and the CPU's give different rows"
    );

    let kept = result.final_output_rows;
    let caption =
        format!("Keeps {kept} of {ROWS} rows on the device; the CPU finds the same rows.");
    Ok((outcome, caption))
}
