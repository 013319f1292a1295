//! Why a system was not solved.

use std::fmt;

use cust::error::CudaError;

use super::shape::Shape;

pub(super) type Result<T> = std::result::Result<T, ArrowError>;

/// A square part of the matrix.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Part {
    /// The diagonal block with this number, from 0.
    Block(usize),
    /// The corner, or what is left of it once the blocks are eliminated.
    Border,
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Block(number) => write!(f, "block {number}"),
            Self::Border => f.write_str("the border"),
        }
    }
}

/// Why a system was not solved.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum ArrowError {
    /// A size is zero, or the sizes multiply to more than any array holds.
    #[error(
        "{0:?} is not a system's shape: each size must be at least 1, and the matrix must fit in memory"
    )]
    InvalidShape(Shape),
    /// An array does not have the length that the shape gives it.
    #[error("the {array} has {given} values, and its shape needs {needed}")]
    #[non_exhaustive]
    WrongLength {
        /// Which.
        array: &'static str,
        /// Its length.
        given: usize,
        /// The right length.
        needed: usize,
    },
    /// An array holds NaN or an infinity.
    #[error("value {index} of the {array} is {value}; all must be finite")]
    #[non_exhaustive]
    NotFinite {
        /// Which.
        array: &'static str,
        /// The first such place.
        index: usize,
        /// What is there.
        value: f64,
    },
    /// A value differs from its mirror image by more than rounding explains.
    #[error("{part} is not symmetric at row {row}, column {column}; give both triangles")]
    #[non_exhaustive]
    NotSymmetric {
        /// Where.
        part: Part,
        /// The row within that part.
        row: usize,
        /// The column within that part.
        column: usize,
    },
    /// A pivot is not a positive number.
    #[error(
        "the matrix is not positive definite: {part} fails at its row {row}; try a larger ridge"
    )]
    #[non_exhaustive]
    NotPositiveDefinite {
        /// The first part that fails.
        part: Part,
        /// The row within that part.
        row: usize,
    },
    /// There are no factors to solve with.
    #[error("the solver has no factors; call factor() until it succeeds")]
    NotFactored,
    /// The solution is too large for an `f64`.
    #[error("value {index} of the solution overflows; scale the system, or try a larger ridge")]
    #[non_exhaustive]
    SolutionOverflows {
        /// The first such place.
        index: usize,
    },
    /// The kernels do not take a system of this shape.
    #[error("{what} is {given}, and the device's limit is {limit}")]
    #[non_exhaustive]
    OverLimit {
        /// Which size.
        what: &'static str,
        /// The system's.
        given: usize,
        /// The largest that they take.
        limit: usize,
    },
    /// The device failed.
    #[error(transparent)]
    Device(#[from] crate::Error),
}

impl ArrowError {
    /// For the pivot of unknown number `index`.
    pub(super) const fn bad_pivot(shape: Shape, index: usize) -> Self {
        let (part, row) = match index.checked_sub(shape.block_rows()) {
            Some(row) => (Part::Border, row),
            None => (
                Part::Block(index / shape.block_size),
                index % shape.block_size,
            ),
        };
        Self::NotPositiveDefinite { part, row }
    }
}

impl From<CudaError> for ArrowError {
    fn from(error: CudaError) -> Self {
        Self::Device(error.into())
    }
}
