//! Why a program's world views were not found.

use cust::error::CudaError;

pub(super) type Result<T> = std::result::Result<T, EpistemicError>;

/// Why a program's world views were not found.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum EpistemicError {
    /// A size of the program, or an option, is zero or over its limit.
    #[error("the number of {what} is {given}; it must be 1 to {limit}")]
    #[non_exhaustive]
    OutOfRange {
        /// What was counted.
        what: &'static str,
        /// How many there are.
        given: usize,
        /// The most there may be.
        limit: usize,
    },
    /// A rule names an atom that the program does not have.
    #[error("rule {rule} names atom {atom}, and the program's {atoms} atoms count from 0")]
    #[non_exhaustive]
    NoSuchAtom {
        /// The rule or constraint, from 0.
        rule: usize,
        /// What it names.
        atom: u32,
        /// The program's atoms.
        atoms: u32,
    },
    /// Some candidate has too many stable models, or too many dead ends.
    #[error(
        "a search gave up after {steps} steps; simplify the program, or raise Options::search_steps"
    )]
    #[non_exhaustive]
    SearchTooLong {
        /// The limit that it met.
        steps: u32,
    },
    /// A batch fell back to the CPU, or uploaded too much as launch metadata.
    #[error("a batch broke the resident budget: {0}")]
    OverBudget(gpu_ledger_core::Violation),
    /// The device failed, the output does not fit, or a trace was refused.
    #[error(transparent)]
    Device(#[from] crate::Error),
}

impl From<CudaError> for EpistemicError {
    fn from(error: CudaError) -> Self {
        Self::Device(error.into())
    }
}

impl From<gpu_ledger_core::Error> for EpistemicError {
    fn from(error: gpu_ledger_core::Error) -> Self {
        Self::Device(error.into())
    }
}

pub(super) fn require_count(what: &'static str, given: usize, limit: usize) -> Result<()> {
    if (1..=limit).contains(&given) {
        Ok(())
    } else {
        Err(EpistemicError::OutOfRange { what, given, limit })
    }
}
