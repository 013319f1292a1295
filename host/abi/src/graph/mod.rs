//! CUDA graphs, as both the boundary and the simulator read them.

mod node;
mod plan;

pub use node::*;
pub use plan::{Mismatch, Plan, Step};
