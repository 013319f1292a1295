//! Which NaN an operation gives. Hosts differ in that, so each result is replaced by the GPU's.
//! That is done on the bits, because the compiler takes any NaN to be as good as another.

/// The bits that every quiet NaN of `f64` has.
pub(super) const QUIET_NAN: u64 = 0x7ff8 << 48;
/// The result of an invalid operation on doubles.
pub(super) const DOUBLE_NAN: u64 = 1 << 63 | QUIET_NAN;

pub(super) trait Outcome<Bits>: Sized {
    /// The bits of a result that was computed from `operands`.
    fn of<const N: usize>(self, operands: [Self; N]) -> Bits;
}

impl Outcome<u32> for f32 {
    #[inline(always)]
    fn of<const N: usize>(self, _: [Self; N]) -> u32 {
        if self.is_nan() {
            0x7fff_ffff
        } else {
            self.to_bits()
        }
    }
}

/// A double passes an operand's NaN on. Of several, a GPU's compiler may choose another.
impl Outcome<u64> for f64 {
    #[inline(always)]
    fn of<const N: usize>(self, operands: [Self; N]) -> u64 {
        let mut nan = DOUBLE_NAN;
        for operand in operands {
            if operand.is_nan() {
                nan = operand.to_bits() | QUIET_NAN;
            }
        }
        if self.is_nan() { nan } else { self.to_bits() }
    }
}
