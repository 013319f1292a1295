//! libdevice's functions, without libdevice: an instruction where the GPU has an exact one, else the `libm` crate.
//!
//! This module is `cuda_std::intrinsics`, and shadows the published declarations. One that is not here stays
//! undefined, and a kernel that calls it fails to build with its name.

use core::f64::consts::{FRAC_1_SQRT_2, PI};

use paste::paste;

pub use crate::libdevice::*;

/// Defines the `f64` function and its `f32` form, whose name ends in `f`, by an LLVM intrinsic.
macro_rules! instructions {
    ($($name:ident($($argument:ident),*) = $intrinsic:literal;)*) => {paste! {$(
        instructions!(@one $name, f64, $intrinsic, $($argument),*);
        instructions!(@one [<$name f>], f32, $intrinsic, $($argument),*);
    )*}};
    (@one $name:ident, $ty:ident, $intrinsic:literal, $($argument:ident),*) => {
        #[inline(always)]
        pub unsafe fn $name($($argument: $ty),*) -> $ty {
            unsafe extern "C" {
                #[link_name = concat!("llvm.", $intrinsic, ".", stringify!($ty))]
                fn intrinsic($($argument: $ty),*) -> $ty;
            }
            intrinsic($($argument),*)
        }
    };
}

instructions! {
    ceil(x) = "ceil";
    copysign(x, y) = "copysign";
    fabs(x) = "fabs";
    floor(x) = "floor";
    fma(x, y, z) = "fma";
    fmax(x, y) = "maxnum";
    fmin(x, y) = "minnum";
    nearbyint(x) = "roundeven";
    rint(x) = "roundeven";
    round(x) = "round";
    sqrt(x) = "sqrt";
    trunc(x) = "trunc";
}

macro_rules! from_libm {
    ($($name:ident),*) => {paste! { pub use libm::{$($name, [<$name f>]),*}; }};
}

from_libm! {
    acos, acosh, asin, asinh, atan, atan2, atanh, cbrt, cos, cosh, erf, erfc, exp, exp10, exp2, expm1, fdim, fmod,
    hypot, ilogb, j0, j1, jn, ldexp, lgamma, log, log10, log1p, log2, nextafter, pow, remainder, scalbn, sin, sinh,
    tan, tanh, tgamma, y0, y1, yn
}

// The fast forms only promise less accuracy, so the accurate ones serve.
pub use self::sincosf as fast_sincosf;
pub use libm::{
    cosf as fast_cosf, exp10f as fast_exp10f, expf as fast_expf, log2f as fast_log2f,
    log10f as fast_log10f, logf as fast_logf, powf as fast_powf, sinf as fast_sinf,
    tanf as fast_tanf,
};

/// Defines the functions that are a few lines over the others, for one type.
macro_rules! derived {
    ($ty:ident $(, $f:ident)?) => {paste! {
        #[inline]
        pub unsafe fn [<powi $($f)?>](x: $ty, exponent: i32) -> $ty {
            let (mut square, mut bits, mut power) = (x, exponent.unsigned_abs(), 1.0);
            while bits != 0 {
                if bits & 1 != 0 {
                    power *= square;
                }
                square *= square;
                bits >>= 1;
            }
            if exponent < 0 { 1.0 / power } else { power }
        }

        #[inline]
        pub unsafe fn [<rsqrt $($f)?>](x: $ty) -> $ty {
            1.0 / [<sqrt $($f)?>](x)
        }

        #[inline]
        pub unsafe fn [<rcbrt $($f)?>](x: $ty) -> $ty {
            1.0 / [<cbrt $($f)?>](x)
        }

        #[inline]
        pub unsafe fn [<normcdf $($f)?>](x: $ty) -> $ty {
            (0.5 * erfc(-f64::from(x) * FRAC_1_SQRT_2)) as $ty
        }

        #[inline]
        pub unsafe fn [<sinpi $($f)?>](x: $ty) -> $ty {
            half_turns(x.into()).0 as $ty
        }

        #[inline]
        pub unsafe fn [<cospi $($f)?>](x: $ty) -> $ty {
            half_turns(x.into()).1 as $ty
        }

        #[inline]
        pub unsafe fn [<sincospi $($f)?>](x: $ty, sine: *mut $ty, cosine: *mut $ty) {
            let both = half_turns(x.into());
            (*sine, *cosine) = (both.0 as $ty, both.1 as $ty);
        }

        #[inline]
        pub unsafe fn [<sincos $($f)?>](x: $ty, sine: *mut $ty, cosine: *mut $ty) {
            (*sine, *cosine) = libm::[<sincos $($f)?>](x);
        }

        #[inline]
        pub unsafe fn [<frexp $($f)?>](x: $ty, exponent: *mut i32) -> $ty {
            let fraction;
            (fraction, *exponent) = libm::[<frexp $($f)?>](x);
            fraction
        }

        #[inline]
        pub unsafe fn [<modf $($f)?>](x: $ty, whole: *mut $ty) -> $ty {
            let fraction;
            (fraction, *whole) = libm::[<modf $($f)?>](x);
            fraction
        }
    }};
}

derived!(f64);
derived!(f32, f);

/// The sine and cosine of `x` times pi. The nearest quarter turn is taken off first, exactly, so that zeros are zero.
#[inline]
unsafe fn half_turns(x: f64) -> (f64, f64) {
    let x = fmod(x, 2.0);
    let quarters = rint(2.0 * x);
    let (sine, cosine) = libm::sincos((x - 0.5 * quarters) * PI);
    match quarters as i32 & 3 {
        0 => (sine, cosine),
        1 => (cosine, 0.0 - sine),
        2 => (0.0 - sine, -cosine),
        _ => (-cosine, sine),
    }
}

#[inline]
pub unsafe fn saturatef(x: f32) -> f32 {
    fminf(fmaxf(x, 0.0), 1.0)
}

#[inline]
pub unsafe fn fast_fdividef(x: f32, y: f32) -> f32 {
    x / y
}
