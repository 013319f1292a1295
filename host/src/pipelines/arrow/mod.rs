//! Solves a symmetric block-arrow system in `f64`, as in bundle adjustment.
//!
//! ```text
//! ┌ D₀         B₀ ┐      n blocks D of d × d,
//! │    D₁      B₁ │      their couplings B of d × k,
//! │       ⋱    ⋮  │      and a corner C of k × k
//! └ B₀ᵀ B₁ᵀ …  C  ┘
//! ```
//!
//! The matrix and its factors stay on the device, and this thread's telemetry proves it:
//!
//! ```
//! use gpu_ledger::pipelines::arrow::{Ridge, Shape, Solver, System, WhenUnable};
//! use gpu_ledger::{CudaKernelProvider, telemetry_reset, telemetry_snapshot};
//!
//! gpu_ledger::allow_simulator();
//! let provider = CudaKernelProvider::new(0)?;
//! let shape = Shape { blocks: 2, block_size: 1, border: 1 };
//! let system = System::new(shape, &[4.0, 16.0], &[2.0, 4.0], &[3.0])?;
//! let mut solver = Solver::new(&provider, &system, WhenUnable::Refuse)?;
//! let log_determinant = solver.factor(Ridge::NONE)?;
//! assert!((log_determinant - 64_f64.ln()).abs() < 1e-12);
//!
//! telemetry_reset();
//! assert_eq!(solver.solve(&[10.0, 44.0, 19.0])?, [1.0, 2.0, 3.0]);
//! let moved = telemetry_snapshot();
//! assert_eq!((moved.h2d_bytes, moved.d2h_bytes), (3 * 8, 3 * 8));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod cpu;
mod device;
mod error;
mod shape;
mod solver;
mod system;

pub use device::{MAX_BLOCK_SIZE, MAX_BORDER, MAX_VALUES};
pub use error::{ArrowError, Part};
pub use shape::Shape;
pub use solver::{Solver, WhenUnable};
pub use system::{Ridge, System};
