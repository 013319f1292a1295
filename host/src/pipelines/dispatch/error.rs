//! Why a program was refused, or a dispatch failed.

use cust::error::CudaError;

use super::step::Buffer;

pub(super) type Result<T> = std::result::Result<T, DispatchError>;

/// Why a program was refused, or a dispatch failed.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DispatchError {
    /// The program is too large.
    #[error("the program has more than {limit} {what}; divide it among several dispatches")]
    #[non_exhaustive]
    OverLimit {
        /// What it has too many of.
        what: &'static str,
        /// The most that it may have.
        limit: usize,
    },
    /// A buffer was made by another builder.
    #[error("{0:?} belongs to another program")]
    ForeignBuffer(Buffer),
    /// A buffer is too short or too long for its use, or empty.
    #[error("{buffer:?} must hold {needed} u32 values here, and at least one")]
    #[non_exhaustive]
    WrongLength {
        /// Which.
        buffer: Buffer,
        /// The values that it needs.
        needed: usize,
    },
    /// Threads would touch each other's values with no grid barrier between.
    #[error(
        "threads would race on {buffer:?} in step {step}; put a GridSync before that step, \
         or give it separate buffers"
    )]
    #[non_exhaustive]
    Race {
        /// On what.
        buffer: Buffer,
        /// The later of the two steps, from 0, with nested steps and each turn of a loop counted.
        step: usize,
    },
    /// The backend has no grid barrier, and the program cannot be split at one of its own.
    #[error(
        "a GridSync lies inside a loop or a branch, where the program cannot be split; \
         move it out, or use a backend that has a grid barrier"
    )]
    UnsplittableSync,
    /// There are too few or too many inputs.
    #[error("the program takes {needed} inputs, and was given {given}")]
    #[non_exhaustive]
    InputCount {
        /// The program's.
        needed: usize,
        /// The caller's.
        given: usize,
    },
    /// An input is not as long as its buffer.
    #[error("input {index} has {given} bytes, and the program takes {needed}")]
    #[non_exhaustive]
    InputLength {
        /// Which, from 0.
        index: usize,
        /// Its buffer's bytes.
        needed: usize,
        /// Its own.
        given: usize,
    },
    /// An output's count is more than its buffer holds. It is never cut to fit.
    #[error("output {index} has {values} values, and its buffer holds {capacity}")]
    #[non_exhaustive]
    OutputTooSmall {
        /// Which, from 0.
        index: usize,
        /// What its count says.
        values: usize,
        /// The values that fit.
        capacity: usize,
    },
    /// A backend of your own failed.
    #[error("the backend failed: {0}")]
    Backend(String),
    /// The device failed.
    #[error(transparent)]
    Device(#[from] crate::Error),
}

impl From<CudaError> for DispatchError {
    fn from(error: CudaError) -> Self {
        Self::Device(error.into())
    }
}

pub(super) fn require_at_most(what: &'static str, count: usize, limit: usize) -> Result<()> {
    if count > limit {
        return Err(DispatchError::OverLimit { what, limit });
    }
    Ok(())
}
