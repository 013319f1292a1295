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
//! A build has three steps. A private copy of the crate's `cuda_std`, from crates.io or Rust-CUDA's repository, is made
//! to use LLVM's intrinsics. cargo builds the crate against that copy, for rustc's own NVPTX back end. Then the output is
//! pruned, given its shared memory and line information, and checked for whatever would not load or would compute the wrong thing.

#![forbid(unsafe_code)]
#![allow(
    clippy::needless_doctest_main,
    reason = "the example is a whole build script"
)]

mod artifact;
mod build;
mod builder;
mod built;
mod codegen;
mod compiler;
mod cuda_std;
mod diagnostics;
mod edits;
mod error;
mod files;
mod ir;
mod legacy;
mod metadata;
mod package;
mod process;
mod ptx;
mod ptxas;
mod source_paths;
mod symbol;

pub use builder::{Builder, DEFAULT_ARCHITECTURE};
pub use built::Built;
pub use error::Error;
pub use gpu_ledger_ptxas::Resources;
pub use ptx::{Kernel, Ptx};
pub use ptxas::{Assembled, Ptxas};
