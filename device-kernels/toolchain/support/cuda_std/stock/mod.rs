//! What Rust-CUDA's back end supplies to `cuda_std`, written for the stock compiler.
//!
//! The files of the parent folder are laid over a private copy of `cuda_std`'s `src`. Each replaces the module of its
//! name, in every dialect, and this module is added.

/// Declares LLVM's NVVM intrinsics. Unlike inline assembly, they are never copied into the arms of a branch.
macro_rules! intrinsics {
    ($($name:ident $signature:tt $(-> $result:ty)? = $intrinsic:literal;)*) => {
        unsafe extern "C" {
            $(#[link_name = concat!("llvm.nvvm.", $intrinsic)] fn $name $signature $(-> $result)?;)*
        }
    };
}

pub mod math;
mod parameter;

pub use parameter::*;

/// The compute capability that is built for, times 100: 750 for `sm_75`.
pub(crate) const CUDA_ARCH: u32 = match u32::from_str_radix(env!("CUDA_ARCH"), 10) {
    Ok(number) => number,
    Err(_) => panic!("the toolchain sets CUDA_ARCH to a number"),
};
