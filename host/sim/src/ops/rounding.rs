//! Float formats, and rounding into them.
//!
//! Every format narrower than `f64` is computed in `f64` and rounded once. An inexact `f64` is
//! first made odd, which keeps enough of what was lost for any later rounding to be right.

use super::nan::QUIET_NAN;
use crate::ptx::Type;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Rounding {
    #[default]
    NearestEven,
    NearestAway,
    Zero,
    Down,
    Up,
}

impl Rounding {
    pub(super) fn to_integer(self, value: f64) -> f64 {
        match self {
            Self::NearestEven => value.round_ties_even(),
            Self::NearestAway => value.round(),
            Self::Zero => value.trunc(),
            Self::Down => value.floor(),
            Self::Up => value.ceil(),
        }
    }
}

/// Rounds to odd, given the nearest double and the sign of what it misses the exact value by.
pub(super) fn to_odd(nearest: f64, error: f64) -> f64 {
    match nearest.is_finite() && nearest.to_bits() & 1 == 0 {
        true if error > 0.0 => nearest.next_up(),
        true if error < 0.0 => nearest.next_down(),
        _ => nearest,
    }
}

fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// A binary format narrower than `f64`.
#[derive(Clone, Copy)]
pub(super) struct Format {
    exponent_bits: u32,
    fraction_bits: u32,
    /// Unused low bits, which only `tf32` has.
    padding: u32,
    /// `e4m3` spends its top exponent on numbers, and keeps only one NaN.
    has_infinity: bool,
}

impl Format {
    #[inline(always)]
    pub(super) fn of(ty: Type) -> Self {
        let (exponent_bits, fraction_bits, padding) = match ty {
            Type::F16 => (5, 10, 0),
            Type::Bf16 => (8, 7, 0),
            Type::Tf32 => (8, 10, 13),
            Type::E4m3 => (4, 3, 0),
            Type::E5m2 => (5, 2, 0),
            _ => (8, 23, 0),
        };
        Self {
            exponent_bits,
            fraction_bits,
            padding,
            has_infinity: ty != Type::E4m3,
        }
    }

    fn sign(self) -> u64 {
        1 << (self.exponent_bits + self.fraction_bits)
    }

    fn largest(self) -> u64 {
        self.sign()
            - 1
            - if self.has_infinity {
                1 << self.fraction_bits
            } else {
                1
            }
    }

    /// The exponent of the smallest normal number.
    fn least_exponent(self) -> i32 {
        2 - (1 << (self.exponent_bits - 1))
    }

    pub(super) fn decode(self, bits: u64, flush: bool) -> f64 {
        let bits = bits >> self.padding;
        let magnitude = bits & (self.sign() - 1);
        let one = 1 << self.fraction_bits;
        let (exponent, fraction) = ((magnitude / one) as i32, magnitude % one);
        let unit = self.least_exponent() - self.fraction_bits as i32;
        let value = match exponent {
            _ if self.has_infinity && magnitude == self.largest() + 1 => f64::INFINITY,
            _ if magnitude > self.largest() => f64::NAN,
            0 if flush => 0.0,
            0 => fraction as f64 * power_of_two(unit),
            _ => (one + fraction) as f64 * power_of_two(unit + exponent - 1),
        };
        if bits & self.sign() == 0 {
            value
        } else {
            -value
        }
    }

    /// With `finite`, what would be infinite becomes the largest number instead.
    pub(super) fn encode(self, value: f64, rounding: Rounding, flush: bool, finite: bool) -> u64 {
        if value.is_nan() {
            return (self.sign() - 1) << self.padding;
        }
        let negative = value.is_sign_negative();
        let exponent =
            ((value.to_bits() >> 52 & 0x7ff) as i32 - 1023).clamp(self.least_exponent(), 200);
        let units = rounding.to_integer(value * power_of_two(self.fraction_bits as i32 - exponent));
        // A normal number's leading one adds to the exponent field, as does a carry out of it.
        let field = ((exponent - self.least_exponent()) as u64) << self.fraction_bits;
        let mut magnitude = field.saturating_add(units.abs() as u64);
        if magnitude > self.largest() {
            let away = if negative {
                Rounding::Down
            } else {
                Rounding::Up
            };
            let nearest = matches!(rounding, Rounding::NearestEven | Rounding::NearestAway);
            let infinite = value.is_infinite() || nearest || rounding == away;
            magnitude = self.largest() + u64::from(infinite && !finite);
        } else if flush && self.is_tiny(value, rounding) {
            magnitude = 0;
        }
        (magnitude | if negative { self.sign() } else { 0 }) << self.padding
    }

    /// Whether `.ftz` flushes a result. A GPU first rounds it to all the format's bits, so it also
    /// flushes some that would round up to the smallest normal number.
    fn is_tiny(self, value: f64, rounding: Rounding) -> bool {
        let precision = self.fraction_bits as i32 + 1;
        let units = rounding.to_integer(value * power_of_two(precision - self.least_exponent()));
        units.abs() < power_of_two(precision)
    }

    /// The quiet double with the sign and payload of a NaN of this format.
    #[inline(always)]
    pub(super) fn widen_nan(self, bits: u64) -> u64 {
        let sign = u64::from(bits & self.sign() != 0) << 63;
        sign | QUIET_NAN | (bits << (52 - self.fraction_bits)) & u64::MAX >> 12
    }

    /// The quiet NaN with the sign of a double that is one, and as much of its payload as fits.
    #[inline(always)]
    pub(super) fn narrow_nan(self, bits: u64) -> u64 {
        let magnitude = (bits | QUIET_NAN) >> (52 - self.fraction_bits) & (self.sign() - 1);
        magnitude | ((bits >> 63) * self.sign())
    }
}
