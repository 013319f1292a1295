//! Conversions, against LLVM's software floating point.

use rustc_apfloat::ieee::{BFloat, Double, Float8E4M3FN, Float8E5M2, Half, Single};
use rustc_apfloat::{Float, FloatConvert};

use super::floats::{ROUNDINGS, bits, bits_from, edges, float, flushed, saturated};
use super::{check, integer_edges, random_bits};

fn convert<From: FloatConvert<To>, To: Float + FloatConvert<From>>(from: &str, to: &str) {
    // The other format's own edges, and what lies just beside and between them.
    let beside = edges::<To>()
        .into_iter()
        .map(|edge| bits::<From>(float::<To>(edge).convert(&mut false).value));
    let tie = 1 << From::PRECISION.saturating_sub(To::PRECISION + 1);
    let beside = beside.flat_map(|edge| {
        [0, 1, !0, tie, tie + 1, tie - 1].map(|step: u64| edge.wrapping_add(step))
    });
    let inputs = Vec::from_iter(
        edges::<From>()
            .into_iter()
            .chain(beside)
            .chain(random_bits(500)),
    );
    for (rounding, round) in ROUNDINGS {
        let rounding = if To::BITS > From::BITS {
            String::new()
        } else {
            format!(".{rounding}")
        };
        check(
            &format!("cvt{rounding}.{to}.{from} d, a"),
            To::BITS as u32,
            &[(From::BITS as u32, &inputs)],
            |[a, ..]| {
                let result: To = float::<From>(a).convert_r(round, &mut false).value;
                match (from, to) {
                    // To and from a double, a NaN keeps its sign and payload.
                    ("f64", _) | (_, "f64") => Some(result.to_bits() as u64),
                    ("bf16", "f32") if result.is_nan() => None,
                    _ => Some(bits(result)),
                }
            },
        );
    }
}

#[test]
fn conversions_between_floats() {
    macro_rules! both_ways {
        ($($A:ident $a:literal $B:ident $b:literal,)*) => {$(
            convert::<$A, $B>($a, $b);
            convert::<$B, $A>($b, $a);
        )*};
    }
    both_ways! {
        Double "f64" Single "f32", Double "f64" Half "f16", Double "f64" BFloat "bf16",
        Single "f32" Half "f16", Single "f32" BFloat "bf16", Half "f16" BFloat "bf16",
    }
    let edges = edges::<Single>();
    check(
        "cvt.ftz.sat.f32.f32 d, a",
        32,
        &[(32, &edges)],
        |[a, ..]| Some(bits(saturated(flushed(float::<Single>(a))))),
    );
    check(
        "cvt.rna.tf32.f32 d, a",
        32,
        &[(32, &[0x3f80_1000, 0xbf80_0fff])],
        |[a, ..]| Some((a + 0x1000) & !0x1fff),
    );
    for (to, least) in [("f16", 1), ("bf16", 0)] {
        let code = format!("cvt.rp.ftz.{to}.f32 d, a");
        check(&code, 16, &[(32, &[1])], |_| Some(least));
    }
    eight_bit::<Float8E4M3FN>("e4m3x2");
    eight_bit::<Float8E5M2>("e5m2x2");
}

fn eight_bit<F: FloatConvert<Half>>(ty: &str)
where
    Half: FloatConvert<F>,
{
    let all = Vec::from_iter(0..1 << 16);
    check(
        &format!("cvt.rn.f16x2.{ty} d, a"),
        32,
        &[(16, &all[..512])],
        |[a, ..]| {
            let widen = |byte| bits::<Half>(float::<F>(byte).convert(&mut false).value);
            Some(widen(a) | widen(a >> 8) << 16)
        },
    );
    check(
        &format!("cvt.rn.satfinite.{ty}.f16x2 d, a"),
        16,
        &[(32, &all)],
        |[a, ..]| {
            let (half, rounded): (Half, F) = (float(a), float::<Half>(a).convert(&mut false).value);
            let overflows = !half.is_nan() && !rounded.is_finite();
            Some(if overflows {
                bits(F::largest()) | a >> 8 & 0x80
            } else {
                bits(rounded)
            })
        },
    );
}

fn with_integers<F: Float>(ty: &str) {
    let (width, near) = (
        F::BITS as u32,
        [8, 16, 32, 64].into_iter().flat_map(integer_edges),
    );
    let integers =
        Vec::from_iter(near.chain([(1 << 24) + 1, (1 << 53) + 1, (1 << 60) + (1 << 36) + 1]));
    let whole = integers.iter().flat_map(|n| {
        [
            bits(F::from_u128((*n).into()).value),
            bits(F::from_i128(-i128::from(*n)).value),
        ]
    });
    let floats = Vec::from_iter(edges::<F>().into_iter().chain(whole));
    for (rounding, round) in ROUNDINGS {
        check(
            &format!("cvt.{rounding}i.{ty}.{ty} d, a"),
            width,
            &[(width, &floats)],
            |[a, ..]| bits_from(float::<F>(a).round_to_integral(round).value, &[a]),
        );
        for size in [16, 32, 64] {
            for sign in ['u', 's'] {
                check(
                    &format!("cvt.{rounding}.{ty}.{sign}{size} d, a"),
                    width,
                    &[(size, &integers)],
                    |[a, ..]| {
                        let negative = sign == 's' && a >> (size - 1) == 1;
                        Some(bits(
                            F::from_i128_r(i128::from(a) - (i128::from(negative) << size), round)
                                .value,
                        ))
                    },
                );
                check(
                    &format!("cvt.{rounding}i.{sign}{size}.{ty} d, a"),
                    size,
                    &[(width, &floats)],
                    |[a, ..]| {
                        Some(match float::<F>(a) {
                            nan if nan.is_nan() => {
                                u64::from(size == 64 || width == 64) << (size - 1)
                            }
                            a if sign == 's' => {
                                a.to_i128_r(size as usize, round, &mut false).value as u64
                            }
                            a => a.to_u128_r(size as usize, round, &mut false).value as u64,
                        })
                    },
                );
            }
        }
    }
}

#[test]
fn conversions_with_integers() {
    with_integers::<Single>("f32");
    with_integers::<Double>("f64");
    with_integers::<Half>("f16");
    with_integers::<BFloat>("bf16");
}
