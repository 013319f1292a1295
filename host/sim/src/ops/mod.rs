//! The arithmetic that programs are made of.
//!
//! What ordinary kernels spend their time on is in [`lanes`], as loops over whole warps that the
//! compiler vectorises. Each of those costs compile time, so the long tail is in [`integer`] and
//! [`float`], as functions of one thread's values.

pub(crate) mod float;
pub(crate) mod integer;
pub(crate) mod lanes;
mod nan;
mod rounding;
pub(crate) mod rows;

pub(crate) use rounding::Rounding;

use crate::ptx::Type;

/// Computes whole rows of a register.
pub(crate) type LaneFn = fn(&mut rows::Files, &rows::Job);

/// Computes one thread's result from its operands' bits. The result has no bits above its type.
pub(crate) type ScalarFn = fn([u64; 4], Mode) -> u64;

/// The types and modifiers that a [`ScalarFn`] may need.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Mode {
    /// The result's type.
    pub(crate) ty: Type,
    /// The operands' type.
    pub(crate) from: Type,
    pub(crate) rounding: Rounding,
    /// `.ftz`
    pub(crate) flush: bool,
    /// `.sat`
    pub(crate) saturate: bool,
    pub(crate) relu: bool,
    /// `.satfinite`
    pub(crate) finite: bool,
}

impl Mode {
    /// No modifiers, and one type throughout.
    pub(crate) fn of(ty: Type) -> Self {
        Self {
            ty,
            from: ty,
            ..Self::default()
        }
    }
}
