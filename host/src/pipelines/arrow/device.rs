//! The solver on the device. Only its factorizations are declared; the rest is observed.

use cust::memory::{CopyDestination, DeviceBuffer, DevicePointer};
use cust::stream::{Stream, StreamFlags};
use gpu_ledger_ptx::geometry::BLOCK_THREADS;
use gpu_ledger_ptx::pipelines::ARROW;
use gpu_ledger_ptx::pipelines::layout::triangle;

use super::error::{ArrowError, Result};
use super::shape::Shape;
use super::system::{Ridge, System};
use crate::pipelines::{blocks, threads};
use crate::{CudaKernelProvider, Kernel, LaunchShape, telemetry_record_factorization};

/// The most rows in a block on the device.
pub const MAX_BLOCK_SIZE: usize = 32;
/// The most rows in the border on the device.
pub const MAX_BORDER: usize = BLOCK_THREADS as usize;
/// The most values in all diagonal blocks, and in all couplings, on the device.
pub const MAX_VALUES: usize = 1 << 30;

/// The values that one thread adds up, unless that would make more than `MOST_SUMS` sums.
const SLICE: u32 = 64;
/// Enough threads to fill a large GPU.
const MOST_SUMS: u32 = 1 << 18;

#[derive(Debug)]
pub(super) struct DeviceSolver<'provider> {
    provider: &'provider CudaKernelProvider,
    /// Its own, so that solvers on several threads need not queue behind each other. It is a
    /// blocking stream, so plain copies and fills are ordered with its launches.
    stream: Stream,
    kernels: Kernels,
    shape: Shape,
    diagonal: DeviceBuffer<f64>,
    coupling: DeviceBuffer<f64>,
    corner: DeviceBuffer<f64>,
    factors: DeviceBuffer<f64>,
    whitened: DeviceBuffer<f64>,
    border_factor: DeviceBuffer<f64>,
    sums: DeviceBuffer<f64>,
    /// The pivots in a factorization, and the unknowns in a solve.
    vector: DeviceBuffer<f64>,
    first_bad: DeviceBuffer<u32>,
}

#[derive(Debug)]
struct Kernels {
    factor_blocks: Kernel<'static>,
    whiten: Kernel<'static>,
    gram: Kernel<'static>,
    factor_border: Kernel<'static>,
    logs: Kernel<'static>,
    forward: Kernel<'static>,
    project: Kernel<'static>,
    solve_border: Kernel<'static>,
    backward: Kernel<'static>,
    fold: Kernel<'static>,
}

impl<'provider> DeviceSolver<'provider> {
    pub(super) fn new(
        provider: &'provider CudaKernelProvider,
        system: &System<'_>,
    ) -> Result<Self> {
        let shape = system.shape();
        for (what, given, limit) in [
            ("the block size", shape.block_size, MAX_BLOCK_SIZE),
            ("the border", shape.border, MAX_BORDER),
            ("the diagonal's length", system.diagonal.len(), MAX_VALUES),
            ("the coupling's length", system.coupling.len(), MAX_VALUES),
        ] {
            if given > limit {
                return Err(ArrowError::OverLimit { what, given, limit });
            }
        }
        let (n, d, k) = sizes(shape);
        let kernel = |name| provider.kernel(ARROW, name);
        let kernels = Kernels {
            factor_blocks: kernel("arrow_factor_blocks")?,
            whiten: kernel("arrow_whiten")?,
            gram: kernel("arrow_gram")?,
            factor_border: kernel("arrow_factor_border")?,
            logs: kernel("arrow_logs")?,
            forward: kernel("arrow_forward")?,
            project: kernel("arrow_project")?,
            solve_border: kernel("arrow_solve_border")?,
            backward: kernel("arrow_backward")?,
            fold: kernel("arrow_fold")?,
        };
        let sums = |width| slices(n * d, width) * width;
        // SAFETY: each is written before it is read.
        let room = |values: u32| unsafe { DeviceBuffer::uninitialized(values as usize) };
        let mut solver = Self {
            provider,
            kernels,
            shape,
            diagonal: room(n * d * d)?,
            coupling: room(n * d * k)?,
            corner: room(k * k)?,
            factors: room(n * triangle(d))?,
            whitened: room(n * d * k)?,
            border_factor: room(triangle(k))?,
            sums: room(sums(triangle(k)).max(sums(k)))?,
            vector: room(n * d + k)?,
            first_bad: DeviceBuffer::zeroed(1)?,
            stream: Stream::new(StreamFlags::DEFAULT, None)?,
        };
        // Only now, so that a system which does not fit moves nothing.
        solver.diagonal.copy_from(system.diagonal)?;
        solver.coupling.copy_from(system.coupling)?;
        solver.corner.copy_from(system.corner)?;
        Ok(solver)
    }

    pub(super) fn factor(&mut self, ridge: Ridge) -> Result<f64> {
        self.provider.make_current()?;
        self.first_bad.set_32(u32::MAX)?;
        let (kernels, stream, (n, d, k)) = (&self.kernels, &self.stream, sizes(self.shape));
        let [diagonal, coupling, corner] =
            [&self.diagonal, &self.coupling, &self.corner].map(|buffer| buffer.as_device_ptr());
        let [factors, whitened, border_factor, sums, pivots] = self.work_ptrs();
        let (rows, width) = (n * d, triangle(k));
        let slices = slices(rows, width);
        let triangles = BLOCK_THREADS / d * triangle(d) * size_of::<f64>() as u32;

        // SAFETY: `new` checked the limits, and sized each buffer for these launches.
        unsafe {
            let arguments = (diagonal, n, d, ridge.blocks, factors, pivots);
            kernels
                .factor_blocks
                .launch(stream, by_rows(n, d).shared(triangles), arguments)?;
            let arguments = (factors, coupling, n, d, k, whitened);
            kernels.whiten.launch(stream, threads(n * k), arguments)?;
            let arguments = (whitened, rows, k, slices, sums);
            kernels
                .gram
                .launch(stream, threads(slices * width), arguments)?;
            self.fold(sums, slices, width)?;
            let border_pivots = pivots.add(rows as usize);
            let arguments = (corner, sums, k, ridge.border, border_factor, border_pivots);
            kernels
                .factor_border
                .launch(stream, threads(k), arguments)?;
            let arguments = (pivots, rows + k, self.first_bad.as_device_ptr());
            kernels.logs.launch(stream, threads(rows + k), arguments)?;
            self.fold(pivots, rows + k, 1)?;
        }

        let (mut first_bad, mut log_determinant) = ([0], [0.0]);
        self.first_bad.copy_to(&mut first_bad)?;
        if first_bad != [u32::MAX] {
            return Err(ArrowError::bad_pivot(self.shape, first_bad[0] as usize));
        }
        self.vector.index(0).copy_to(&mut log_determinant)?;
        // One for each block, and one for the border.
        (0..=n).for_each(|_| telemetry_record_factorization());
        Ok(log_determinant[0])
    }

    pub(super) fn solve(&mut self, values: &mut [f64]) -> Result<()> {
        self.provider.make_current()?;
        self.vector.copy_from(values)?;
        let (kernels, stream, (n, d, k)) = (&self.kernels, &self.stream, sizes(self.shape));
        let [factors, whitened, border_factor, sums, vector] = self.work_ptrs();
        let (rows, slices) = (n * d, slices(n * d, k));

        // SAFETY: as in `factor`.
        unsafe {
            kernels
                .forward
                .launch(stream, by_rows(n, d), (factors, n, d, vector))?;
            let arguments = (whitened, vector, rows, k, slices, sums);
            kernels
                .project
                .launch(stream, threads(slices * k), arguments)?;
            self.fold(sums, slices, k)?;
            let arguments = (border_factor, sums, k, vector.add(rows as usize));
            kernels.solve_border.launch(stream, threads(k), arguments)?;
            let arguments = (factors, whitened, n, d, k, vector);
            kernels.backward.launch(stream, by_rows(n, d), arguments)?;
        }
        Ok(self.vector.copy_to(values)?)
    }

    /// Adds `slices` runs of `width` values up into the first run.
    ///
    /// # Safety
    /// `values` must hold them all.
    unsafe fn fold(&self, values: DevicePointer<f64>, mut slices: u32, width: u32) -> Result<()> {
        while slices > 1 {
            let kept = slices.div_ceil(SLICE);
            let arguments = (values, slices * width, kept * width);
            // SAFETY: the caller's promise is the same.
            unsafe {
                self.kernels
                    .fold
                    .launch(&self.stream, threads(kept * width), arguments)?
            };
            slices = kept;
        }
        Ok(())
    }

    fn work_ptrs(&self) -> [DevicePointer<f64>; 5] {
        [
            &self.factors,
            &self.whitened,
            &self.border_factor,
            &self.sums,
            &self.vector,
        ]
        .map(|buffer| buffer.as_device_ptr())
    }
}

impl Drop for DeviceSolver<'_> {
    fn drop(&mut self) {
        // A free on a thread with no context would fail, and leak.
        let _ = self.provider.make_current();
    }
}

/// `n`, `d` and `k` of a shape that is within the limits.
const fn sizes(shape: Shape) -> (u32, u32, u32) {
    (
        shape.blocks as u32,
        shape.block_size as u32,
        shape.border as u32,
    )
}

/// The parts in which `width` sums over `rows` rows are made.
fn slices(rows: u32, width: u32) -> u32 {
    rows.div_ceil(SLICE).min(MOST_SUMS / width)
}

/// A thread for each row, and no matrix cut between two thread blocks.
fn by_rows(n: u32, d: u32) -> LaunchShape {
    blocks(n.div_ceil(BLOCK_THREADS / d))
}
