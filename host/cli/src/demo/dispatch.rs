//! Compacts a stream three times into the same slot, which is appended, moved and then reused.

use anyhow::{Result, ensure};
use gpu_ledger::cust::memory::bytemuck::cast_slice;
use gpu_ledger::pipelines::dispatch::{CudaBackend, Program, dispatch};
use gpu_ledger::{
    Budget, Counter, CudaKernelProvider, Outcome, Window, snapshot_dispatch_telemetry,
};

const ITEMS: u32 = 200_000;
/// Each dispatch keeps the values below one of these.
const BOUNDS: [u32; 3] = [100, 500, 300];

pub(super) fn run(provider: &CudaKernelProvider) -> Result<(Outcome, String)> {
    let values: Vec<u32> = (0..ITEMS).map(|item| item * 7919 % 1000).collect();
    let mut backend = CudaBackend::new(provider)?;
    let mut slots = Vec::new();

    // Each dispatch uploads its input, and downloads a count and the output: nothing between segments.
    let dispatches = BOUNDS.len() as u64;
    let budget = Budget::new()
        .max(Counter::HtodCalls, dispatches)
        .max(Counter::DtohCalls, 2 * dispatches)
        .max(Counter::Allocs, 1)
        .min(Counter::Launches, dispatches);
    let before = snapshot_dispatch_telemetry();
    let window = Window::open("dispatch", budget);
    let compacted = BOUNDS.into_iter().try_for_each(|bound| {
        let program = Program::compaction(values.len(), 0..=bound - 1)?;
        dispatch(&mut backend, &program, &[cast_slice(&values)], &mut slots)?;
        let kept: Vec<_> = values
            .iter()
            .copied()
            .filter(|&value| value < bound)
            .collect();
        ensure!(
            slots == [cast_slice::<u32, u8>(&kept)],
            "the device and the CPU keep different values"
        );
        Ok(())
    });
    let mut outcome = window.close();

    compacted?;
    let counts = snapshot_dispatch_telemetry().checked_sub(before)?;
    outcome.traces_mut().dispatch = Some(counts);
    let segments = counts.grid_sync_segments;
    let caption = format!(
        "Compacts {ITEMS} values {dispatches} times in {segments} segments, with no transfer between segments."
    );
    Ok((outcome, caption))
}
