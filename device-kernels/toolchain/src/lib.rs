//! Compiles `cuda_std` crates to PTX with the stock Rust compiler.
//!
//! It needs Rust and its `rust-src` component: no nightly, no LLVM of its own and no CUDA toolkit. In a build script:
//!
//! ```no_run
//! fn main() -> Result<(), gpu_ledger_toolchain::Error> {
//!     gpu_ledger_toolchain::Builder::new("kernels").build_to_out_dir("kernels.ptx")?;
//!     Ok(())
//! }
//! ```
//!
//! The host code then has the module as `include_str!(concat!(env!("OUT_DIR"), "/kernels.ptx"))`.
//!
//! A build has three steps. A private copy of crates.io's `cuda_std` is edited to use LLVM's intrinsics where it
//! expects Rust-CUDA's back end. cargo builds the crate against that copy, for rustc's own NVPTX back end. Then the
//! output is pruned, given its shared memory, and checked for whatever would not load or would compute the wrong thing.

#![forbid(unsafe_code)]
#![allow(
    clippy::needless_doctest_main,
    reason = "the example is a whole build script"
)]

mod artifact;
mod builder;
mod built;
mod diagnostics;
mod edits;
mod error;
mod files;
mod ir;
mod legacy;
mod package;
mod ptx;
mod ptxas;
mod support;
mod symbol;
mod tools;

pub use builder::{Builder, DEFAULT_ARCHITECTURE};
pub use built::Built;
pub use error::Error;
pub use gpu_ledger_ptxas::Resources;
pub use ptx::{Kernel, Ptx};
pub use ptxas::{Assembled, Ptxas};
