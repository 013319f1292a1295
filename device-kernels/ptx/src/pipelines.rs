//! The compiled kernels of the built-in pipelines.

pub mod layout;

/// `arrow_*`: the factorization and the solve of a block-arrow system, in `f64`.
pub const ARROW: &str = include_str!("../pipelines/arrow.ptx");

/// `dispatch_segment`: runs the steps of a program that lie between two grid barriers.
pub const DISPATCH: &str = include_str!("../pipelines/dispatch.ptx");

/// `epistemic_*`: the search for the world views of a logic program.
pub const EPISTEMIC: &str = include_str!("../pipelines/epistemic.ptx");
