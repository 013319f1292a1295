//! The references follow the PTX manual's pseudocode, bit by bit.

use super::integers::{COUNTS, TYPES, number};
use super::{check, integer_edges};

fn bit(value: u64, index: u64) -> u64 {
    value >> index & 1
}

fn from_bits(width: u32, each: impl Fn(u64) -> u64) -> Option<u64> {
    Some((0..width.into()).map(|index| each(index) << index).sum())
}

#[test]
fn bit_fields() {
    for (ty, bits) in TYPES.into_iter().filter(|(_, bits)| *bits > 16) {
        let (edges, msb) = (integer_edges(bits), u64::from(bits) - 1);
        // PTX allows up to 255. Beyond that, a GPU takes the low byte only in a 32-bit field.
        let counts = Vec::from_iter(COUNTS.iter().copied().filter(|n| bits == 32 || *n < 256));
        let (operand, count) = ((bits, &edges[..]), (32, &counts[..]));
        let extract = |a, position: u64, length: u64| {
            let (position, length) = (position & 255, length & 255);
            let sign = if ty.starts_with('s') && length > 0 {
                bit(a, msb.min(position + length - 1))
            } else {
                0
            };
            from_bits(bits, |i| {
                if i < length && position + i <= msb {
                    bit(a, position + i)
                } else {
                    sign
                }
            })
        };
        check(
            &format!("bfe.{ty} d, a, b, c"),
            bits,
            &[operand, count, count],
            |[a, b, c, _]| extract(a, b, c),
        );
        check(
            &format!("bfe.{ty} d, a, 29, 7"),
            bits,
            &[operand],
            |[a, ..]| extract(a, 29, 7),
        );
        check(
            &format!("bfi.b{bits} d, a, b, c, e"),
            bits,
            &[operand, (bits, &[0, !0]), count, count],
            |[a, b, c, e]| {
                from_bits(bits, |i| {
                    if (c & 255..(c & 255) + (e & 255)).contains(&i) {
                        bit(a, i - (c & 255))
                    } else {
                        bit(b, i)
                    }
                })
            },
        );
        let highest = |a| {
            (0..=msb)
                .rev()
                .find(|i| bit(a, *i) != u64::from(number(ty, a) < 0))
        };
        check(&format!("bfind.{ty} d, a"), 32, &[operand], |[a, ..]| {
            highest(a).or(Some(!0))
        });
        check(
            &format!("bfind.shiftamt.{ty} d, a"),
            32,
            &[operand],
            |[a, ..]| highest(a).map(|i| msb - i).or(Some(!0)),
        );
        check(
            &format!("brev.b{bits} d, a"),
            bits,
            &[operand],
            |[a, ..]| from_bits(bits, |i| bit(a, msb - i)),
        );
        check(&format!("popc.b{bits} d, a"), 32, &[operand], |[a, ..]| {
            Some((0..=msb).map(|i| bit(a, i)).sum())
        });
        check(&format!("clz.b{bits} d, a"), 32, &[operand], |[a, ..]| {
            Some((0..=msb).filter(|i| a >> i == 0).count() as u64)
        });
    }
}

#[test]
fn word_shuffling() {
    let edges = integer_edges(32);
    let (word, count) = ((32, &edges[..]), (32, COUNTS));
    for (mode, limit) in [
        ("clamp", (|n| n.min(32)) as fn(u64) -> u64),
        ("wrap", |n| n & 31),
    ] {
        check(
            &format!("shf.l.{mode}.b32 d, a, b, c"),
            32,
            &[word, word, count],
            |[a, b, c, _]| Some((b << 32 | a) << limit(c) >> 32),
        );
        check(
            &format!("shf.r.{mode}.b32 d, a, b, c"),
            32,
            &[word, word, count],
            |[a, b, c, _]| Some((b << 32 | a) >> limit(c)),
        );
        check(
            &format!("bmsk.{mode}.b32 d, a, b"),
            32,
            &[count, count],
            |[a, b, ..]| from_bits(32, |i| (limit(a)..limit(a) + limit(b)).contains(&i).into()),
        );
        check(
            &format!("szext.{mode}.s32 d, a, b"),
            32,
            &[word, count],
            |[a, b, ..]| {
                from_bits(32, |i| {
                    limit(b).checked_sub(1).map_or(0, |top| bit(a, i.min(top)))
                })
            },
        );
    }
    check(
        "lop3.b32 d, a, b, c, 0xf0 & 0xcc ^ 0xaa",
        32,
        &[word; 3],
        |[a, b, c, _]| Some(a & b ^ c),
    );
    check("prmt.b32 d, a, b, c", 32, &[word; 3], |[a, b, c, _]| {
        let selector = |i: u64| c >> (i / 8 * 4) & 15;
        from_bits(32, |i| {
            bit(
                b << 32 | a,
                selector(i) % 8 * 8 + if selector(i) < 8 { i % 8 } else { 7 },
            )
        })
    });
    type Source = fn(u64, u64) -> u64;
    let modes: [(&str, Source); 6] = [
        ("f4e", |c, byte| c + byte),
        ("b4e", |c, byte| (8 + c - byte) % 8),
        ("rc8", |c, _| c),
        ("ecl", u64::max),
        ("ecr", u64::min),
        ("rc16", |c, byte| c % 2 * 2 + byte % 2),
    ];
    for (mode, source) in modes {
        check(
            &format!("prmt.b32.{mode} d, a, b, c"),
            32,
            &[word; 3],
            |[a, b, c, _]| from_bits(32, |i| bit(b << 32 | a, source(c & 3, i / 8) * 8 + i % 8)),
        );
    }
    for (offset, expected) in [(1, 3), (-1, 3), (2, 5), (-2, 1), (-3, !0), (0, 3)] {
        check(
            &format!("fns.b32 d, a, 3, {offset}"),
            32,
            &[(32, &[0xaaaa_aaaa])],
            |_| Some(expected),
        );
    }
    let swap = ".reg .b16 q<4>; mov.b64 {q0, q1, q2, q3}, a; mov.b64 d, {q3, q0, q1, q2}";
    check(swap, 64, &[(64, &integer_edges(64))], |[a, ..]| {
        Some(a.rotate_left(16))
    });
}
