//! The references compute in 128 bits, where nothing overflows.

use super::{check, integer_edges, mask};

pub(super) const TYPES: [(&str, u32); 6] = [
    ("u16", 16),
    ("s16", 16),
    ("u32", 32),
    ("s32", 32),
    ("u64", 64),
    ("s64", 64),
];
pub(super) const COUNTS: &[u64] = &[
    0, 1, 5, 15, 16, 17, 31, 32, 33, 63, 64, 65, 255, 256, 260, !0,
];

pub(super) fn number(ty: &str, bits: u64) -> i128 {
    let width: u32 = ty[1..].parse().unwrap();
    let value = i128::from(bits & mask(width));
    if ty.starts_with('s') && value >> (width - 1) == 1 {
        value - (1 << width)
    } else {
        value
    }
}

#[test]
fn arithmetic() {
    type Reference = fn([i128; 3], u32) -> Option<i128>;
    let operations: [(&str, usize, Reference); 13] = [
        ("add", 2, |[a, b, _], _| Some(a + b)),
        ("sub", 2, |[a, b, _], _| Some(a - b)),
        ("mul.lo", 2, |[a, b, _], _| Some(a.wrapping_mul(b))),
        ("mul.hi", 2, |[a, b, _], bits| {
            Some(a.wrapping_mul(b) >> bits)
        }),
        ("mad.lo", 3, |[a, b, c], _| {
            Some(a.wrapping_mul(b).wrapping_add(c))
        }),
        ("mad.hi", 3, |[a, b, c], bits| {
            Some((a.wrapping_mul(b) >> bits) + c)
        }),
        ("div", 2, |[a, b, _], _| a.checked_div(b)),
        ("rem", 2, |[a, b, _], _| a.checked_rem(b)),
        ("min", 2, |[a, b, _], _| Some(a.min(b))),
        ("max", 2, |[a, b, _], _| Some(a.max(b))),
        ("sad", 3, |[a, b, c], _| {
            Some(c + if a < b { b - a } else { a - b })
        }),
        ("abs", 1, |[a, ..], _| Some(a.abs())),
        ("neg", 1, |[a, ..], _| Some(-a)),
    ];
    for (ty, bits) in TYPES {
        let edges = integer_edges(bits);
        let operand = (bits, &edges[..]);
        for (name, count, reference) in operations
            .into_iter()
            .filter(|op| op.1 > 1 || ty.starts_with('s'))
        {
            let code = format!("{name}.{ty} d, {}", ["a", "b", "c"][..count].join(", "));
            check(&code, bits, &vec![operand; count], |[a, b, c, _]| {
                reference([a, b, c].map(|bits| number(ty, bits)), bits).map(|result| result as u64)
            });
        }
        if bits < 64 {
            check(
                &format!("mad.wide.{ty} d, a, b, c"),
                2 * bits,
                &[operand, operand, (2 * bits, &[0, !0])],
                |[a, b, c, _]| Some((number(ty, a) * number(ty, b) + i128::from(c)) as u64),
            );
        }
        check(
            &format!("shr.{ty} d, a, b"),
            bits,
            &[operand, (32, COUNTS)],
            |[a, b, ..]| Some((number(ty, a) >> b.min(64)) as u64),
        );
        check(
            &format!("shl.b{bits} d, a, b"),
            bits,
            &[operand, (32, COUNTS)],
            |[a, b, ..]| Some((u128::from(a) << b.min(64)) as u64),
        );
        check(
            &format!("cnot.b{bits} d, a"),
            bits,
            &[operand],
            |[a, ..]| Some((a == 0).into()),
        );
        let logic = format!(
            "not.b{bits} d, a; and.b{bits} d, d, b; or.b{bits} d, d, c; xor.b{bits} d, d, 5"
        );
        check(&logic, bits, &[operand; 3], |[a, b, c, _]| {
            Some((!a & b | c) ^ 5)
        });
    }
}

#[test]
fn saturating_packed_and_narrow_products() {
    let edges = integer_edges(32);
    let words = [(32, &edges[..]); 3];
    let (signed, clamp) = (
        |bits| number("s32", bits),
        |value: i128| Some(value.clamp(i32::MIN.into(), i32::MAX.into()) as u64),
    );
    check("add.sat.s32 d, a, b", 32, &words, |[a, b, ..]| {
        clamp(signed(a) + signed(b))
    });
    check("sub.sat.s32 d, a, b", 32, &words, |[a, b, ..]| {
        clamp(signed(a) - signed(b))
    });
    check("mad.hi.sat.s32 d, a, b, c", 32, &words, |[a, b, c, _]| {
        clamp(((signed(a) * signed(b)) >> 32) + signed(c))
    });
    check("max.relu.s16x2 d, a, b", 32, &words, |[a, b, ..]| {
        Some(
            [0, 16]
                .map(|at| (number("s16", a >> at).max(number("s16", b >> at)).max(0) as u64) << at)
                .iter()
                .sum(),
        )
    });
    check("add.u16x2 d, a, b", 32, &words, |[a, b, ..]| {
        Some((a + b) & 0xffff | ((a >> 16) + (b >> 16)) << 16)
    });
    for sign in ["u", "s"] {
        let product = |a, b| number(&format!("{sign}24"), a) * number(&format!("{sign}24"), b);
        check(
            &format!("mul24.hi.{sign}32 d, a, b"),
            32,
            &words,
            |[a, b, ..]| Some((product(a, b) >> 16) as u64),
        );
        check(
            &format!("mad24.lo.{sign}32 d, a, b, c"),
            32,
            &words,
            |[a, b, c, _]| Some((product(a, b) + signed(c)) as u64),
        );
        for other in ["u", "s"] {
            let dot = |width: u64, [a, b, c]: [u64; 3]| {
                let term = |n| {
                    number(&format!("{sign}{width}"), a >> (n * width))
                        * number(&format!("{other}8"), b >> (n * 8))
                };
                Some(((0..32 / width).map(term).sum::<i128>() + signed(c)) as u64)
            };
            check(
                &format!("dp4a.{sign}32.{other}32 d, a, b, c"),
                32,
                &words,
                |[a, b, c, _]| dot(8, [a, b, c]),
            );
            check(
                &format!("dp2a.lo.{sign}32.{other}32 d, a, b, c"),
                32,
                &words,
                |[a, b, c, _]| dot(16, [a, b, c]),
            );
            check(
                &format!("dp2a.hi.{sign}32.{other}32 d, a, b, c"),
                32,
                &words,
                |[a, b, c, _]| dot(16, [a, b >> 16, c]),
            );
        }
    }
}

#[test]
fn carry_chains() {
    for bits in [32, 64] {
        let edges = integer_edges(bits);
        let (operands, ty) = ([(bits, &edges[..]); 3], format!("u{bits}"));
        // Each gives the carry out of its second step, which has a carry in.
        check(
            &format!("add.cc.{ty} d, a, b; addc.cc.{ty} d, c, a; addc.{ty} d, 0, 0"),
            bits,
            &operands,
            |case| {
                let [a, b, c, _] = case.map(u128::from);
                Some(((c + a + ((a + b) >> bits)) >> bits) as u64)
            },
        );
        check(
            &format!("sub.cc.{ty} d, a, b; subc.cc.{ty} d, c, a; subc.{ty} d, 0, 0"),
            bits,
            &operands,
            |case| {
                let [a, b, c, _] = case.map(i128::from);
                Some(((c - a + ((a - b) >> bits)) >> bits) as u64)
            },
        );
        check(
            &format!("mad.lo.cc.{ty} d, a, b, c; madc.hi.{ty} d, a, b, 0"),
            bits,
            &operands,
            |case| {
                let [a, b, c, _] = case.map(u128::from);
                Some(((a * b + c) >> bits) as u64)
            },
        );
    }
}

#[test]
fn comparisons() {
    type Holds = fn(&i128, &i128) -> bool;
    let orders: [(&str, Holds); 6] = [
        ("eq", i128::eq),
        ("ne", i128::ne),
        ("lt", i128::lt),
        ("le", i128::le),
        ("gt", i128::gt),
        ("ge", i128::ge),
    ];
    for (ty, bits) in TYPES {
        let edges = integer_edges(bits);
        let operands = [(bits, &edges[..]), (bits, &edges[..]), (1, &[0, 1][..])];
        for (name, holds) in orders {
            let holds = |a, b| u64::from(holds(&number(ty, a), &number(ty, b)));
            check(
                &format!("setp.{name}.{ty} d, a, b"),
                1,
                &operands,
                |[a, b, ..]| Some(holds(a, b)),
            );
            check(
                &format!("setp.{name}.and.{ty} c|d, a, b, !c"),
                1,
                &operands,
                |[a, b, c, _]| Some(!holds(a, b) & !c),
            );
            check(
                &format!("set.{name}.xor.f32.{ty} d, a, b, c"),
                32,
                &operands,
                |[a, b, c, _]| Some((holds(a, b) ^ c) * 0x3f80_0000),
            );
        }
        check(
            &format!("selp.{ty} d, a, b, c"),
            bits,
            &operands,
            |[a, b, c, _]| Some(if c == 1 { a } else { b }),
        );
        check(
            &format!("mov.{ty} d, a; @!c mov.{ty} d, b"),
            bits,
            &operands,
            |[a, b, c, _]| Some(if c == 1 { a } else { b }),
        );
        check(
            &format!("slct.{ty}.s32 d, a, b, c"),
            bits,
            &[operands[0], operands[0], (32, &[0, 1, !0])],
            |[a, b, c, _]| Some(if c < 2 { a } else { b }),
        );
    }
}

#[test]
fn conversions() {
    let types = || TYPES.into_iter().chain([("u8", 8), ("s8", 8)]);
    let edges = Vec::from_iter([8, 16, 32, 64].into_iter().flat_map(integer_edges));
    for (from, _) in types() {
        for (to, bits) in types() {
            // Both registers are wider than most of the types, so they are cut and extended.
            check(
                &format!("cvt.{to}.{from} d, a"),
                64,
                &[(64, &edges)],
                |[a, ..]| Some(number(to, number(from, a) as u64) as u64),
            );
            let least = number(to, 1 << (bits - 1)).min(0);
            let clamp = |a| number(from, a).clamp(least, least + i128::from(mask(bits)));
            // `.sat` is refused where every value fits.
            if edges.iter().any(|a| clamp(*a) != number(from, *a)) {
                let code = format!("cvt.sat.{to}.{from} d, a");
                check(&code, 64, &[(64, &edges)], |[a, ..]| Some(clamp(a) as u64));
            }
        }
    }
    check(
        "cvt.pack.sat.u8.s32.b32 d, a, b, c",
        32,
        &[(32, &integer_edges(32)[..]); 3],
        |[a, b, c, _]| {
            let byte = |bits| number("s32", bits).clamp(0, 255) as u64;
            Some(c << 16 | byte(a) << 8 | byte(b))
        },
    );
}
