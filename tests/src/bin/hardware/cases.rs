//! The work that both devices do for the comparison. Together the cases run every kernel.

use std::collections::BTreeMap;

use cust::memory::bytemuck::{cast_slice, pod_read_unaligned};
use gpu_ledger::pipelines::arrow::{self, Ridge, Shape, System, WhenUnable};
use gpu_ledger::pipelines::dispatch::{CudaBackend, Program, dispatch};
use gpu_ledger::pipelines::epistemic::{self, COLUMNS, Literal, Options};
use gpu_ledger::ptx::geometry::TILE_ITEMS;
use gpu_ledger::{Counter, CudaKernelProvider, LaunchShape, Window};

use crate::Result;
use crate::record::{COUNTER, Facts, GAP, LAUNCHES, OUTPUT, Record, Values};
use crate::workloads::{Outputs, SUBJECTS, integers, positive_definite, real};

/// Less than a 16-byte load, just over a tile, and more tiles than a warp looks back over at once.
const LENGTHS: [u32; 3] = [3, TILE_ITEMS + 1, 40 * TILE_ITEMS + 77];

/// A matrix is many values, so the Cholesky takes fewer.
const MOST_MATRICES: u32 = 5000;

pub(crate) fn record(provider: &CudaKernelProvider) -> Result<Record> {
    let mut cases = BTreeMap::new();
    let mut add = |name: String, work: &dyn Fn() -> Result<Outputs>| -> Result {
        let facts = observe(work).map_err(|error| format!("{name}: {error}"))?;
        cases.insert(name, facts);
        Ok(())
    };
    for subject in &SUBJECTS {
        for length in LENGTHS {
            let is_cholesky = subject.ptx == gpu_ledger::ptx::pipelines::ARROW;
            let items = if is_cholesky {
                length.min(MOST_MATRICES)
            } else {
                length
            };
            add(format!("{} of {items}", subject.name), &|| {
                let workload = (subject.prepare)(provider, subject.ptx, items)?;
                (workload.launch)()?;
                provider.synchronize()?;
                (workload.outputs)()
            })?;
        }
    }
    for sizes in [[1, 1, 1], [700, 6, 8], [9, 32, 40]] {
        add(format!("block-arrow solve of {sizes:?}"), &|| {
            block_arrow(provider, sizes)
        })?;
    }
    for items in [300, 70_000] {
        add(format!("dispatched compaction of {items}"), &|| {
            compaction(provider, items)
        })?;
    }
    for pairs in [1, 5] {
        add(format!("world views of {pairs} pairs"), &|| {
            world_views(provider, pairs)
        })?;
    }
    add("empty launch".into(), &|| empty_launch(provider))?;
    let device = crate::describe(provider)?;
    Ok(Record { device, cases })
}

/// Runs a whole case in a window: its allocations, uploads, launches, downloads and frees.
fn observe(work: &dyn Fn() -> Result<Outputs>) -> Result<Facts> {
    let window = Window::builder("case").open();
    let outputs = work();
    let outcome = window.close();

    let mut facts = Facts::new();
    let mut note =
        |kind: &str, name: &str, values| facts.insert((kind.into(), name.into()), values);
    for (name, values) in outputs? {
        note(OUTPUT, name, values);
    }
    for kernel in outcome.kernels() {
        note(LAUNCHES, &kernel.name, Values::integers([kernel.count]));
    }
    for &counter in Counter::EVERY {
        if counter != Counter::KernelNanos {
            let total = outcome.totals().get(counter);
            note(COUNTER, counter.name(), Values::integers([total]));
        }
    }
    for (gap, counters) in outcome.gaps().iter() {
        note(GAP, gap.name(), Values::integers([counters.mask()]));
    }
    Ok(facts)
}

/// The kernel has no output, so the case shows that it leaves memory alone.
fn empty_launch(provider: &CudaKernelProvider) -> Result<Outputs> {
    let kernel = provider.kernel(gpu_ledger::ptx::EMPTY, "empty")?;
    let memory = cust::memory::DeviceBuffer::from_slice(&integers(4))?;
    // SAFETY: the kernel does nothing.
    unsafe { provider.launch(&kernel, LaunchShape::new(2, 64), ()) }?;
    Ok(vec![("untouched", Values::integers(memory.as_host_vec()?))])
}

fn block_arrow(provider: &CudaKernelProvider, [n, d, k]: [u32; 3]) -> Result<Outputs> {
    let shape = Shape {
        blocks: n as usize,
        block_size: d as usize,
        border: k as usize,
    };
    let (diagonal, corner) = (positive_definite(n, d), positive_definite(1, k));
    // A norm below 1 keeps the whole matrix positive definite.
    let scale = f64::from(n * d * k).sqrt();
    let coupling = Vec::from_iter((0..n * d * k).map(|index| (real(index) - 0.5) / scale));
    let system = System::new(shape, &diagonal, &coupling, &corner)?;

    let mut solver = arrow::Solver::new(provider, &system, WhenUnable::Refuse)?;
    let log_determinant = solver.factor(Ridge::NONE)?;
    let solution = solver.solve(&Vec::from_iter((0..n * d + k).map(real)))?;
    Ok(vec![
        ("log determinant", Values::Floats(vec![log_determinant])),
        ("solution", Values::Floats(solution)),
    ])
}

fn compaction(provider: &CudaKernelProvider, items: u32) -> Result<Outputs> {
    let program = Program::compaction(items as usize, 1 << 30..=3 << 30)?;
    let (mut backend, mut slots) = (CudaBackend::new(provider)?, Vec::new());
    dispatch(
        &mut backend,
        &program,
        &[cast_slice(&integers(items))],
        &mut slots,
    )?;
    let kept = slots[0].chunks_exact(4).map(pod_read_unaligned::<u32>);
    Ok(vec![("kept", Values::integers(kept))])
}

/// Each pair of rivals doubles the world views, and one free choice gives each view two models.
fn world_views(provider: &CudaKernelProvider, pairs: u32) -> Result<Outputs> {
    let rivals = 2 * pairs;
    let mut program = epistemic::Program::new(rivals + 2)?;
    for atom in 0..rivals {
        program.rule(atom, &[Literal::NotKnow(atom ^ 1)])?;
    }
    for atom in rivals..rivals + 2 {
        program.rule(atom, &[Literal::Not(atom ^ 1)])?;
    }
    let mut output = provider.alloc_buffer(&COLUMNS, 2 << pairs)?;
    let options = Options::new().batch_candidates(300);
    epistemic::Solver::new(provider, &program, options)?.solve(&mut output)?;
    Ok(vec![
        (
            "guesses",
            Values::integers(provider.download::<u32>(&output, 0)?),
        ),
        (
            "models",
            Values::integers(provider.download::<u64>(&output, 1)?),
        ),
    ])
}
