//! Complete GPU programs, which reach the ledger through this crate's public API alone.
//!
//! | Module | Does | Fills |
//! |---|---|---|
//! | [`rows`] | filters a table | |
//! | [`epistemic`] | finds the world views of a logic program | the three `EpistemicGpu*` traces |
//! | [`arrow`] | solves a block-arrow linear system | [`GpuExecutionTelemetry`](crate::GpuExecutionTelemetry) |
//! | [`dispatch`] | runs a program of steps on any backend | [`DispatchTelemetry`](crate::DispatchTelemetry) |

use std::ops::RangeInclusive;

use gpu_ledger_ptx::geometry::BLOCK_THREADS;

use crate::LaunchShape;

pub mod arrow;
pub mod dispatch;
pub mod epistemic;
pub mod rows;

/// Whole blocks with at least `count` threads in all, and one block at least.
fn threads(count: u32) -> LaunchShape {
    blocks(count.div_ceil(BLOCK_THREADS).max(1))
}

fn blocks(count: u32) -> LaunchShape {
    LaunchShape::new(count, BLOCK_THREADS)
}

/// The ends of `range`, for a kernel. One that was iterated to its end is empty whatever they are.
fn bounds(range: RangeInclusive<u32>) -> (u32, u32) {
    if range.is_empty() {
        (1, 0)
    } else {
        range.into_inner()
    }
}
