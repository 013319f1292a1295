//! Runs a program of data-parallel steps on any [`Backend`], and counts at the one boundary that
//! all of them share.
//!
//! A backend that has no grid-wide barrier runs a program as segments. The end of a launch then
//! serves as the barrier, and the buffers stay on the device meanwhile.
//!
//! ```
//! use gpu_ledger::CudaKernelProvider;
//! use gpu_ledger::cust::memory::bytemuck::cast_slice;
//! use gpu_ledger::pipelines::dispatch::{CudaBackend, Program, dispatch};
//!
//! gpu_ledger::allow_simulator();
//! let provider = CudaKernelProvider::new(0)?;
//! let mut backend = CudaBackend::new(&provider)?;
//! let values: Vec<u32> = (0..1000).rev().collect();
//! let program = Program::compaction(values.len(), 7..=9)?;
//!
//! let mut slots = Vec::new();
//! let first = dispatch(&mut backend, &program, &[cast_slice(&values)], &mut slots)?;
//! assert_eq!(slots, [cast_slice::<u32, u8>(&[9, 8, 7])]);
//! assert_eq!((first.grid_sync_segments, first.output_slots_appended), (3, 1));
//!
//! let second = dispatch(&mut backend, &program, &[cast_slice(&values)], &mut slots)?;
//! assert_eq!(second.output_slots_reused, 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod boundary;
mod builder;
mod counters;
mod cpu;
mod cuda;
mod error;
mod flatten;
mod program;
mod step;
mod workloads;

pub use boundary::{Backend, Job, dispatch};
pub use builder::{MAX_BUFFERS, MAX_BYTES, ProgramBuilder};
pub use counters::snapshot_dispatch_telemetry;
pub use cpu::CpuBackend;
pub use cuda::CudaBackend;
pub use error::DispatchError;
pub use flatten::{MAX_NESTING, MAX_STEPS};
pub use program::Program;
pub use step::{Buffer, GROUP_ITEMS, Instruction, Step, Work};
