use super::{check, integer_edges};

const BYTE_EDGES: [u64; 3] = [0x807f_ff00, 0x7f80_01ff, 0x8081_7efe];

fn part(word: u64, bits: u32, index: u32, signed: bool) -> i64 {
    let top = word >> (bits * index) << (64 - bits);
    if signed {
        top as i64 >> (64 - bits)
    } else {
        (top >> (64 - bits)) as i64
    }
}

fn clamp(value: i64, bits: u32, signed: bool) -> i64 {
    let least = -(i64::from(signed) << (bits - 1));
    value.clamp(least, least + (1 << bits) - 1)
}

fn types(signs: &[bool]) -> String {
    String::from_iter(
        signs
            .iter()
            .map(|signed| if *signed { ".s32" } else { ".u32" }),
    )
}

fn check_words(code: &str, expected: impl Fn(u64, u64, u64) -> i64) {
    let values = [&integer_edges(32)[..], &BYTE_EDGES].concat();
    let operands = [(32, &values[..]), (32, &values), (32, &BYTE_EDGES)];
    check(code, 32, &operands, |[a, b, c, _]| {
        Some(expected(a, b, c) as u64)
    });
}

#[test]
fn arithmetic_on_words_halves_and_bytes() {
    type Operation = fn(i64, i64) -> i64;
    let operations: [(&str, Operation); 6] = [
        ("vadd", |a, b| a + b),
        ("vsub", |a, b| a - b),
        ("vabsdiff", |a, b| (a - b).abs()),
        ("vmin", i64::min),
        ("vmax", i64::max),
        ("vavrg", |a, b| ((a + b) as f64 / 2.0).round() as i64),
    ];
    for (name, operation) in operations {
        for signs @ [d, a_signed, b_signed] in [
            [false; 3],
            [true; 3],
            [true, false, true],
            [false, true, false],
        ] {
            let types = types(&signs);
            let lane = |a, b, bits, index| {
                operation(
                    part(a, bits, index, a_signed),
                    part(b, bits, index, b_signed),
                )
            };
            for lanes in [2, 4] {
                let bits = 32 / lanes;
                let packed = |each: &dyn Fn(u32) -> i64| {
                    (0..lanes)
                        .map(|index| part(each(index) as u64, bits, 0, false) << (bits * index))
                        .sum()
                };
                let code = |option| format!("{name}{lanes}{types}{option} d, a, b, c");
                check_words(&code(""), |a, b, _| {
                    packed(&|index| lane(a, b, bits, index))
                });
                check_words(&code(".sat"), |a, b, _| {
                    packed(&|index| clamp(lane(a, b, bits, index), bits, d))
                });
                check_words(&code(".add"), |a, b, c| {
                    c as i64 + (0..lanes).map(|index| lane(a, b, bits, index)).sum::<i64>()
                });
            }
            if name != "vavrg" {
                check_words(&format!("{name}{types} d, a, b"), |a, b, _| {
                    lane(a, b, 32, 0)
                });
                check_words(&format!("{name}{types}.add d, a, b, c"), |a, b, c| {
                    lane(a, b, 32, 0) + c as i64
                });
            }
        }
    }
}

#[test]
fn selectors_and_masks() {
    check_words("vsub.s32.u32.s32 d.b2, a.h1, b.b3, c", |a, b, c| {
        let byte = part(a, 16, 1, false) - part(b, 8, 3, true);
        c as i64 & !0xff_0000 | (byte & 0xff) << 16
    });
    check_words("vmax4.u32.u32.u32 d.b30, a.b7001, b.b2666, c", |a, b, c| {
        let byte = |word, index| part(word, 8, index, false);
        byte(b, 3).max(byte(a, 2)) << 24 | c as i64 & 0xff_ff00 | byte(a, 1).max(byte(b, 2))
    });
    check_words("vadd2.s32.s32.u32.add d.h1, a.h20, b.h01, c", |a, b, c| {
        c as i64 + part(b, 16, 0, true) + part(a, 16, 0, false)
    });
}

#[test]
fn shifts_and_comparisons() {
    check_words("vshl.u32.u32.u32.clamp.add d, a, b, c", |a, b, c| {
        (a << b.min(32)).wrapping_add(c) as i64
    });
    check_words("vshr.s32.s32.u32.wrap d, a, b.b1", |a, b, _| {
        part(a, 32, 0, true) >> (b >> 8 & 31)
    });
    check_words("vshr.u32.u32.u32.clamp d, a, b", |a, b, _| {
        (a >> b.min(32)) as i64
    });
    check_words("vset.s32.u32.lt d, a, b", |a, b, _| {
        (part(a, 32, 0, true) < b as i64).into()
    });
    check_words("vset4.s32.s32.ge d, a, b, c", |a, b, _| {
        (0..4)
            .map(|at| i64::from(part(a, 8, at, true) >= part(b, 8, at, true)) << (8 * at))
            .sum()
    });
}
