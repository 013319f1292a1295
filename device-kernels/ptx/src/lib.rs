//! The compiled kernels of gpu-ledger, as PTX.
//!
//! `cargo xtask ptx` makes these from the Rust in `device-kernels/src`, where each kernel's parameters are documented.
//! Each constant is a module of its own, so that loading one does not compile the others. They run on sm_70 and later.

#![no_std]

pub mod geometry;
#[doc(hidden)]
pub mod pipelines;

/// `empty`, which does nothing: the floor under every launch time.
pub const EMPTY: &str = include_str!("../empty.ptx");

/// `reduce_sum`: the sum of `u32` values as a `u64`.
pub const REDUCE: &str = include_str!("../reduce.ptx");

/// `scan_reset` and `scan_exclusive`: the exclusive prefix sum of `u32` values.
pub const SCAN: &str = include_str!("../scan.ptx");

/// `filter_reset`, `filter_select`, and `filter_gather_u8`, `_u32` and `_u64`: an order-keeping row filter.
pub const FILTER: &str = include_str!("../filter.ptx");
