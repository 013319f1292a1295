//! The reference is LLVM's software floating point, by way of `rustc_apfloat`. The simulator uses
//! that for directed rounding of doubles too, so those are also checked by their exact errors.

use std::cmp::Ordering;

use rustc_apfloat::ieee::{BFloat, Double, Half, Single};
use rustc_apfloat::{Float, Round};

use super::{check, mask, random_bits};

pub(super) const ROUNDINGS: [(&str, Round); 4] = [
    ("rn", Round::NearestTiesToEven),
    ("rz", Round::TowardZero),
    ("rm", Round::TowardNegative),
    ("rp", Round::TowardPositive),
];

pub(super) fn float<F: Float>(bits: u64) -> F {
    F::from_bits((bits & mask(F::BITS as u32)).into())
}

/// A result's bits, with the NaN that a GPU makes.
pub(super) fn bits<F: Float>(value: F) -> u64 {
    match F::BITS {
        _ if !value.is_nan() => value.to_bits() as u64,
        64 => 0xfff8 << 48,
        width => mask(width as u32 - 1),
    }
}

/// Likewise, given the operands: a double passes their NaN on, and any of them if they differ.
pub(super) fn bits_from<F: Float>(value: F, operands: &[u64]) -> Option<u64> {
    let passes_on = |bits: &&u64| F::BITS == 64 && value.is_nan() && float::<F>(**bits).is_nan();
    let mut nans = operands.iter().filter(passes_on).map(|nan| nan | 1 << 51);
    match nans.next() {
        Some(first) => nans.all(|other| other == first).then_some(first),
        None => Some(bits(value)),
    }
}

pub(super) fn edges<F: Float>() -> Vec<u64> {
    let [normal, one, half, largest] = [
        F::smallest_normalized(),
        "1".parse().ok().unwrap(),
        "2.5".parse().ok().unwrap(),
        F::largest(),
    ]
    .map(bits);
    let ulp_of_one = one - F::PRECISION as u64 * normal;
    let positive = [
        0,
        1,
        normal - 1,
        normal,
        ulp_of_one,
        one - 1,
        one,
        one + 1,
        half,
        largest,
        largest + 1,
    ];
    let near_one = random_bits(5).map(|random| one + random % (8 * normal));
    let signs = positive
        .into_iter()
        .flat_map(|bits| [bits, bits | 1 << (F::BITS - 1)]);
    signs
        .chain([bits(F::NAN), largest + 6])
        .chain(near_one)
        .chain(random_bits(3))
        .collect()
}

pub(super) fn flushed<F: Float>(value: F) -> F {
    if value.is_denormal() {
        F::ZERO.copy_sign(value)
    } else {
        value
    }
}

pub(super) fn saturated<F: Float>(value: F) -> F {
    if value > F::ZERO {
        value.min(F::from_u128(1).value)
    } else {
        F::ZERO
    }
}

fn arithmetic<F: Float>(ty: &str, roundings: &[(&str, Round)], modifiers: &[&str]) {
    type Reference<F> = fn([F; 4], Round) -> F;
    let operations: [(&str, &str, Reference<F>); 6] = [
        ("add", "a, b", |[a, b, ..], round| a.add_r(b, round).value),
        ("sub", "a, b", |[a, b, ..], round| a.sub_r(b, round).value),
        ("mul", "a, b", |[a, b, ..], round| a.mul_r(b, round).value),
        ("fma", "a, b, c", |[a, b, c, _], round| {
            a.mul_add_r(b, c, round).value
        }),
        ("div", "a, b", |[a, b, ..], round| a.div_r(b, round).value),
        ("rcp", "a", |[a, ..], round| {
            F::from_u128(1).value.div_r(a, round).value
        }),
    ];
    let (edges, width) = (edges::<F>(), F::BITS as u32);
    for (index, (name, operands, reference)) in operations.into_iter().enumerate() {
        for (rounding, round) in roundings {
            for modifier in modifiers
                .iter()
                .filter(|modifier| index < 4 || width > 16 && **modifier != ".sat")
            {
                let flush = |value| {
                    if *modifier == ".ftz" {
                        flushed(value)
                    } else {
                        value
                    }
                };
                let code = format!("{name}.{rounding}{modifier}.{ty} d, {operands}");
                let count = operands.split(',').count();
                check(&code, width, &vec![(width, &edges[..]); count], |case| {
                    let operands = case.map(float).map(flush);
                    let mut result = reference(operands, *round);
                    // A GPU flushes what is subnormal when rounded with no limit on its exponent.
                    if *modifier == ".ftz" && result.is_smallest_normalized() && name != "rcp" {
                        let [a, b, c, e] = operands;
                        let b = if index < 2 { b.scalbn(1) } else { b };
                        let doubled = reference([a.scalbn(1), b, c.scalbn(1), e], *round);
                        if doubled.is_finite() {
                            result = doubled.scalbn_r(-1, Round::TowardZero);
                        }
                    }
                    match *modifier {
                        ".sat" => Some(bits(saturated(result))),
                        _ => bits_from(flush(result), &case[..count]),
                    }
                });
            }
        }
    }
}

#[test]
fn single_arithmetic() {
    arithmetic::<Single>("f32", &ROUNDINGS, &["", ".ftz", ".sat"]);
}

#[test]
fn double_arithmetic() {
    arithmetic::<Double>("f64", &ROUNDINGS, &[""]);
}

#[test]
fn half_arithmetic() {
    arithmetic::<Half>("f16", &ROUNDINGS[..1], &["", ".ftz", ".sat"]);
    arithmetic::<BFloat>("bf16", &ROUNDINGS[..1], &[""]);
    let pairs = Vec::from_iter(random_bits(16));
    check(
        "fma.rn.relu.bf16x2 d, a, b, c",
        32,
        &[(32, &pairs[..]); 3],
        |case| {
            let half = |shift: u32| {
                let [a, b, c, _] = case.map(|pair| float::<BFloat>(pair >> shift));
                let sum = a.mul_add(b, c).value;
                bits(if sum <= BFloat::ZERO {
                    BFloat::ZERO
                } else {
                    sum
                }) << shift
            };
            Some(half(0) | half(16))
        },
    );
}

#[test]
fn directed_doubles_by_their_exact_errors() {
    let moderate = Vec::from_iter(
        random_bits(24)
            .map(|bits| (1.0 + bits as f64 / 1e18).to_bits())
            .chain([4f64.to_bits()]),
    );
    type Exact = fn(f64, f64) -> (f64, f64);
    let operations: [(&str, &str, Exact); 4] = [
        ("add", "a, b", |a, b| (a + b, a.min(b) - (a + b - a.max(b)))),
        ("mul", "a, b", |a, b| (a * b, a.mul_add(b, -(a * b)))),
        ("div", "a, b", |a, b| (a / b, (-(a / b)).mul_add(b, a))),
        ("sqrt", "a", |a, _| {
            (a.sqrt(), (-a.sqrt()).mul_add(a.sqrt(), a))
        }),
    ];
    for (name, operands, exact) in operations {
        for (rounding, _) in ROUNDINGS {
            check(
                &format!("{name}.{rounding}.f64 d, {operands}"),
                64,
                &[(64, &moderate[..]); 2],
                |[a, b, ..]| {
                    let (nearest, error) = exact(f64::from_bits(a), f64::from_bits(b));
                    let (up, down) = (
                        rounding == "rp" && error > 0.0,
                        ["rz", "rm"].contains(&rounding) && error < 0.0,
                    );
                    Some(nearest.to_bits() + u64::from(up) - u64::from(down))
                },
            );
        }
    }
}

#[test]
fn square_roots_and_approximations() {
    let edges = edges::<Single>();
    let single = |value: f32| Some(bits(float::<Single>(value.to_bits().into())));
    for (rounding, _) in ROUNDINGS {
        check(
            &format!("sqrt.{rounding}.f32 d, a"),
            32,
            &[(32, &edges)],
            |[a, ..]| {
                let (a, root) = (f32::from_bits(a as u32), f32::from_bits(a as u32).sqrt());
                single(
                    match (f64::from(root).powi(2).partial_cmp(&a.into()), rounding) {
                        (Some(Ordering::Less), "rp") => root.next_up(),
                        (Some(Ordering::Greater), "rz" | "rm") => root.next_down(),
                        _ => root,
                    },
                )
            },
        );
    }
    let (infinity, nan) = (f32::INFINITY, f32::NAN);
    let special = [
        ("rsqrt.approx", [(4.0, 0.5), (-0.0, -infinity), (-1.0, nan)]),
        (
            "rcp.approx.ftz",
            [(4.0, 0.25), (1e-40, infinity), (-3e38, -0.0)],
        ),
        (
            "sin.approx",
            [
                (-0.0, -0.0),
                (infinity, nan),
                (std::f32::consts::FRAC_PI_2, 1.0),
            ],
        ),
        (
            "cos.approx",
            [(0.0, 1.0), (nan, nan), (std::f32::consts::PI, -1.0)],
        ),
        (
            "lg2.approx.ftz",
            [(8.0, 3.0), (1e-40, -infinity), (-1.0, nan)],
        ),
        (
            "ex2.approx.ftz",
            [(-infinity, 0.0), (-130.0, 0.0), (128.0, infinity)],
        ),
        (
            "tanh.approx",
            [(-infinity, -1.0), (1e-40, 1e-40), (20.0, 1.0)],
        ),
    ];
    for (name, cases) in special {
        for (input, output) in cases {
            check(
                &format!("{name}.f32 d, a"),
                32,
                &[(32, &[f32::to_bits(input).into()])],
                |_| single(output),
            );
        }
    }
    check(
        "div.approx.f32 d, a, 0f7F000000",
        32,
        &[(32, &[0x7f00_0000])],
        |_| Some(0),
    );
    check("ex2.approx.f16x2 d, a", 32, &[(32, &[0x4000_bc00])], |_| {
        Some(0x4400_3800)
    });
    check(
        "rcp.approx.ftz.f64 d, a",
        64,
        &[(64, &[3f64.to_bits() + 9])],
        |_| Some(0x3fd5_5555 << 32),
    );
}

fn ordering<F: Float>(ty: &str) {
    let (edges, width) = (edges::<F>(), F::BITS as u32);
    let operands = [(width, &edges[..]); 2];
    let orders = [
        ("eq", "="),
        ("ne", "<>"),
        ("lt", "<"),
        ("le", "<="),
        ("gt", ">"),
        ("ge", ">="),
    ];
    let unordered = orders.map(|(name, holds)| (format!("{name}u"), format!("{holds}?")));
    let all = orders.into_iter().chain([("num", "<=>"), ("nan", "?")]);
    for (name, holds) in all.chain(unordered.iter().map(|(name, holds)| (&**name, &**holds))) {
        check(
            &format!("setp.{name}.{ty} d, a, b"),
            1,
            &operands,
            |[a, b, ..]| {
                let order = float::<F>(a).partial_cmp(&float(b));
                Some(
                    holds
                        .contains(
                            order.map_or('?', |order| ['<', '=', '>'][(order as i8 + 1) as usize]),
                        )
                        .into(),
                )
            },
        );
    }
    for (name, pick) in [("min", F::minimum as fn(F, F) -> F), ("max", F::maximum)] {
        check(&format!("{name}.{ty} d, a, b"), width, &operands, |case| {
            let [a, b, ..] = case.map(float::<F>);
            let picked = match (a.is_nan(), b.is_nan()) {
                (true, _) => b,
                (_, true) => a,
                _ => pick(a, b),
            };
            bits_from(picked, &case[..2])
        });
        if width < 64 {
            check(
                &format!("{name}.NaN.{ty} d, a, b"),
                width,
                &operands,
                |[a, b, ..]| Some(bits(pick(float(a), float(b)))),
            );
        }
    }
    check(
        &format!("abs.{ty} d, a; neg.{ty} d, d"),
        width,
        &operands[..1],
        |[a, ..]| (!float::<F>(a).is_nan()).then_some(a | 1 << (width - 1)),
    );
    if width > 16 {
        check(
            &format!("copysign.{ty} d, a, b"),
            width,
            &operands,
            |[a, b, ..]| Some(float::<F>(b).copy_sign(float(a)).to_bits() as u64),
        );
        type Test<F> = fn(F) -> bool;
        let tests: [(&str, Test<F>); 4] = [
            ("finite", F::is_finite),
            ("infinite", F::is_infinite),
            ("notanumber", F::is_nan),
            ("subnormal", F::is_denormal),
        ];
        for (name, holds) in tests {
            check(
                &format!("testp.{name}.{ty} d, a"),
                1,
                &operands[..1],
                |[a, ..]| Some(holds(float(a)).into()),
            );
        }
    }
}

#[test]
fn comparisons_and_signs() {
    ordering::<Single>("f32");
    ordering::<Double>("f64");
    ordering::<Half>("f16");
    ordering::<BFloat>("bf16");
    check(
        "set.lt.u32.f16x2 d, a, b",
        32,
        &[(32, &[0xbc00_3c00]), (32, &[0])],
        |_| Some(0xffff_0000),
    );
}
