//! Reads from the LLVM IR what the PTX no longer records.

mod locations;
mod operations;

pub(crate) use locations::{Frame, Locations};
pub(crate) use operations::{functions_with_ordered_updates, refuse_inexact};
