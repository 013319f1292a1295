//! Solves a block-arrow system with factors that are already on the device.

use anyhow::{Result, ensure};
use gpu_ledger::pipelines::arrow::{Ridge, Shape, Solver, System, WhenUnable};
use gpu_ledger::{Budget, Counter, CudaKernelProvider, Outcome, Window, telemetry_snapshot};

const SHAPE: Shape = Shape {
    blocks: 5000,
    block_size: 3,
    border: 16,
};

pub(super) fn run(provider: &CudaKernelProvider) -> Result<(Outcome, String)> {
    let Shape {
        blocks: n,
        block_size: d,
        border: k,
    } = SHAPE;
    let waves = |count, height: f64| {
        (0..count)
            .map(|index| (index as f64).sin() * height)
            .collect::<Vec<_>>()
    };
    let diagonal = (0..n).flat_map(|block| hilbert(d, 1.0 + block as f64 / n as f64));
    let (diagonal, corner): (Vec<_>, Vec<_>) = (diagonal.collect(), hilbert(k, 2.0).collect());
    let (coupling, right_side) = (waves(n * d * k, 0.002), waves(SHAPE.unknowns(), 1.0));
    let system = System::new(SHAPE, &diagonal, &coupling, &corner)?;
    // A fallback is allowed here, and then fails the budget below.
    let mut solver = Solver::new(provider, &system, WhenUnable::FallBack)?;

    let vector_bytes = size_of_val(&right_side[..]) as u64;
    let budget = Budget::new()
        .max(Counter::HtodBytes, vector_bytes)
        // A factorization answers with the log-determinant and the place of any bad pivot.
        .max(Counter::DtohBytes, vector_bytes + 8 + 4)
        .max(Counter::CpuFallbacks, 0)
        .max(Counter::Allocs, 0)
        .min(Counter::Launches, 1);
    let before = telemetry_snapshot();
    let window = Window::open("block-arrow solve", budget);
    let solution = solver
        .factor(Ridge::NONE)
        .and_then(|_| solver.solve(&right_side));
    let mut outcome = window.close();
    outcome.traces_mut().execution = Some(telemetry_snapshot().checked_sub(before)?);

    let mut on_cpu = Solver::on_cpu(&system);
    on_cpu.factor(Ridge::NONE)?;
    let mut pairs = solution?.into_iter().zip(on_cpu.solve(&right_side)?);
    ensure!(
        pairs.all(|(device, cpu)| (device - cpu).abs() < 1e-10),
        "the device's solution and the CPU's differ"
    );

    let unknowns = SHAPE.unknowns();
    let caption =
        format!("Factors and solves for {unknowns} unknowns; the matrix stays on the device.");
    Ok((outcome, caption))
}

/// The Hilbert matrix plus `shift` times the identity. Its eigenvalues exceed `shift`.
fn hilbert(size: usize, shift: f64) -> impl Iterator<Item = f64> {
    (0..size * size).map(move |index| {
        let (row, column) = (index / size, index % size);
        1.0 / (row + column + 1) as f64 + if row == column { shift } else { 0.0 }
    })
}
