//! Matrix products against plain ones, with fragments filled by the PTX manual's formulas.

use half::{bf16, f16};

use crate::harness::{Gpu, line, module_with, random_words};

pub(crate) const REGISTERS: &str =
    ".reg .b32 %a<8>, %b<8>, %c<8>; .reg .f64 %wa<8>, %wb<8>, %wc<8>;";

/// What a warp leaves in a buffer, with and without strict mode.
fn run(body: &str, before: &[u8]) -> Vec<u8> {
    let ptx = module_with("", &format!("{REGISTERS} {body}")).replace("8.3", "8.7");
    println!("{ptx}\n");
    let [fast, strict] = ["", "strict"].map(|options| {
        let gpu = Gpu::new(options, &ptx);
        let out = gpu.upload(before);
        gpu.run("test", line(1, 32), &[out]);
        gpu.download::<u8>(out, before.len())
    });
    assert_eq!(fast, strict);
    fast
}

fn encode(ty: &str, value: i32) -> Vec<u8> {
    let sign = u8::from(value < 0) << 7;
    match ty {
        "f16" => f16::from_f32(value as f32).to_le_bytes().into(),
        "bf16" => bf16::from_f32(value as f32).to_le_bytes().into(),
        "f32" | "tf32" => (value as f32).to_le_bytes().into(),
        "f64" => f64::from(value).to_le_bytes().into(),
        "s32" => value.to_le_bytes().into(),
        "e4m3" => vec![sign | [0, 0x38, 0x40, 0x44, 0x48][value.unsigned_abs() as usize]],
        "e5m2" => vec![sign | [0, 0x3c, 0x40, 0x42, 0x44][value.unsigned_abs() as usize]],
        _ => vec![value as u8],
    }
}

fn size(ty: &str) -> usize {
    encode(ty, 0).len()
}

/// A, B, C and D by rows, with values that the types hold exactly.
fn product([m, n, k]: [usize; 3], left: &str, right: &str) -> [Vec<i32>; 4] {
    let mut words = random_words(m * k + k * n + m * n).into_iter();
    let mut matrix = |ty, count| {
        Vec::from_iter(words.by_ref().take(count).map(|word| match ty {
            "u8" => i32::from(word as u8),
            "s8" => i32::from(word as i8),
            _ => (word % 9) as i32 - 4,
        }))
    };
    let [a, b, c] = [matrix(left, m * k), matrix(right, k * n), matrix("", m * n)];
    let dot = |at: usize| {
        (0..k)
            .map(|i| a[at / n * k + i] * b[i * n + at % n])
            .sum::<i32>()
    };
    let d = Vec::from_iter((0..m * n).map(|at| c[at] + dot(at)));
    [a, b, c, d]
}

fn list(name: &str, ty: &str, count: usize) -> String {
    let wide = if ty == "f64" { "w" } else { "" };
    let names = Vec::from_iter((0..count).map(|index| format!("%{wide}{name}{index}")));
    format!("{{{}}}", names.join(", "))
}

/// The row and column of a fragment's element `i`, from `groupID` and `threadID_in_group`.
type Layout = fn(usize, usize, usize) -> (usize, usize);

fn check_mma(shape @ [m, n, k]: [usize; 3], types: &str, in_a: Layout, in_b: Layout) {
    let in_c: Layout = |g, t, i| (g + 8 * (i / 2), 2 * t + i % 2);
    let [sum, left, right] = types.split('.').collect::<Vec<_>>()[..] else {
        panic!("{types}")
    };
    let [a, b, c, d] = product(shape, left, right);
    // Each lane has 64 bytes for each matrix.
    let fragments = |matrix: &[i32], columns: usize, ty, layout: Layout| {
        Vec::from_iter((0..32).flat_map(|lane| {
            let places = (0..matrix.len() / 32).map(|i| layout(lane / 4, lane % 4, i));
            let mut bytes = Vec::from_iter(
                places.flat_map(|(row, column)| encode(ty, matrix[row * columns + column])),
            );
            bytes.resize(64, 0);
            bytes
        }))
    };
    let (mut body, mut store, mut lists) = (
        "mad.wide.u32 %d0, %t, 64, %out;".to_owned(),
        String::new(),
        Vec::new(),
    );
    for (index, (name, ty, elements)) in
        [("a", left, m * k), ("b", right, k * n), ("c", sum, m * n)]
            .into_iter()
            .enumerate()
    {
        let (wide, bytes) = if ty == "f64" { ("w", 8) } else { ("", 4) };
        let count = elements / 32 * size(ty) / bytes;
        for register in 0..count {
            let (bits, at) = (8 * bytes, 2048 * index + bytes * register);
            body += &format!("ld.b{bits} %{wide}{name}{register}, [%d0+{at}];");
            if name == "c" {
                store += &format!("st.b{bits} [%d0+{at}], %{wide}c{register};");
            }
        }
        lists.push(list(name, ty, count));
    }
    let instruction = format!("mma.sync.aligned.m{m}n{n}k{k}.row.col.{types}.{sum}");
    body += &format!("{instruction} {}, {}; {store}", lists[2], lists.join(", "));
    let before = [
        fragments(&a, k, left, in_a),
        fragments(&b, n, right, in_b),
        fragments(&c, n, sum, in_c),
    ];
    assert!(
        run(&body, &before.concat())[4096..] == fragments(&d, n, sum, in_c),
        "{instruction}"
    );
}

#[test]
fn mma_on_floats() {
    for types in ["f32.f16.f16", "f16.f16.f16", "f32.bf16.bf16"] {
        check_mma(
            [16, 8, 8],
            types,
            |g, t, i| (g + 8 * (i / 2), 2 * t + i % 2),
            |g, t, i| (2 * t + i, g),
        );
        check_mma(
            [16, 8, 16],
            types,
            |g, t, i| (g + 8 * (i / 2 % 2), 2 * t + i % 2 + 8 * (i / 4)),
            |g, t, i| (2 * t + i % 2 + 8 * (i / 2), g),
        );
    }
    for types in ["f32.tf32.tf32", "f64.f64.f64"] {
        check_mma(
            [16, 8, 4],
            types,
            |g, t, i| (g + 8 * i, t),
            |g, t, _| (t, g),
        );
        check_mma(
            [16, 8, 8],
            types,
            |g, t, i| (g + 8 * (i % 2), t + 4 * (i / 2)),
            |g, t, i| (t + 4 * i, g),
        );
    }
    check_mma([8, 8, 4], "f64.f64.f64", |g, t, _| (g, t), |g, t, _| (t, g));
    check_mma(
        [16, 8, 16],
        "f64.f64.f64",
        |g, t, i| (g + 8 * (i % 2), t + 4 * (i / 2)),
        |g, t, i| (t + 4 * i, g),
    );
}

#[test]
fn mma_on_bytes() {
    let in_a: Layout = |g, t, i| (g + 8 * (i / 4 % 2), 4 * t + i % 4 + 16 * (i / 8));
    let in_b: Layout = |g, t, i| (4 * t + i % 4 + 16 * (i / 4), g);
    for types in ["s32.s8.s8", "s32.s8.u8", "s32.u8.s8", "s32.u8.u8"] {
        for shape in [[8, 8, 16], [16, 8, 16], [16, 8, 32]] {
            check_mma(shape, types, in_a, in_b);
        }
    }
    for types in [
        "f32.e4m3.e4m3",
        "f32.e4m3.e5m2",
        "f32.e5m2.e4m3",
        "f16.e5m2.e5m2",
    ] {
        check_mma([16, 8, 16], types, in_a, in_b);
        check_mma([16, 8, 32], types, in_a, in_b);
    }
}

#[test]
fn an_integer_sum_wraps_unless_it_saturates() {
    for (modifier, expected) in [("", i32::MIN + 15), (".satfinite", i32::MAX)] {
        let body = format!(
            "mov.b32 %a0, 0x01010101; mov.b32 %c0, 0x7fffffff;
            mma.sync.aligned.m8n8k16.row.col{modifier}.s32.s8.s8.s32 {{%c0, %c1}}, {{%a0}}, {{%a0}}, {{%c0, %c0}};
            setp.eq.u32 %p0, %t, 0; @%p0 st.b32 [%out], %c1;"
        );
        assert_eq!(run(&body, &[0; 4]), expected.to_le_bytes());
    }
}

#[test]
fn wmma_in_every_shape_and_layout() {
    let mut cases = vec![([16, 16, 8], "tf32", "f32"), ([8, 8, 4], "f64", "f64")];
    for shape in [[16, 16, 16], [8, 32, 16], [32, 8, 16]] {
        let types = [
            ("f16", "f16"),
            ("f16", "f32"),
            ("bf16", "f32"),
            ("s8", "s32"),
            ("u8", "s32"),
        ];
        cases.extend(types.map(|(factor, sum)| (shape, factor, sum)));
    }
    for (shape @ [m, n, k], factor, sum) in cases {
        for (layout, stride) in [
            ("row", None),
            ("col", None),
            ("row", Some(32)),
            ("col", Some(32)),
        ] {
            let [a, b, c, d] = product(shape, factor, factor);
            let stored = |matrix: &[i32], columns: usize, ty| {
                let mut bytes = vec![0; 4096];
                for (at, value) in matrix.iter().enumerate() {
                    let index = match layout {
                        "row" => at / columns * stride.unwrap_or(columns) + at % columns,
                        _ => at % columns * stride.unwrap_or(matrix.len() / columns) + at / columns,
                    };
                    bytes[index * size(ty)..][..size(ty)].copy_from_slice(&encode(ty, *value));
                }
                bytes
            };
            let fragment = |name, ty, elements: usize| match ty {
                "f16" if name != "c" => list(name, ty, 8),
                _ => list(name, ty, elements / 32 * size(ty).min(4) / 4),
            };
            let [ra, rb, rc] = [
                fragment("a", factor, m * k),
                fragment("b", factor, k * n),
                fragment("c", sum, m * n),
            ];
            let form = format!("sync.aligned.{layout}.m{m}n{n}k{k}");
            let stride = stride.map_or(String::new(), |stride| format!(", {stride}"));
            let factors = if factor == "f16" {
                String::new()
            } else {
                format!(".{factor}.{factor}")
            };
            let body = format!(
                "wmma.load.a.{form}.{factor} {ra}, [%out]{stride};
                wmma.load.b.{form}.global.{factor} {rb}, [%out+4096]{stride};
                wmma.load.c.{form}.{sum} {rc}, [%out+8192]{stride};
                wmma.mma.sync.aligned.{layout}.{layout}.m{m}n{n}k{k}.{sum}{factors}.{sum} {rc}, {ra}, {rb}, {rc};
                wmma.store.d.{form}.{sum} [%out+8192], {rc}{stride};"
            );
            let before = [
                stored(&a, k, factor),
                stored(&b, n, factor),
                stored(&c, n, sum),
            ];
            assert!(
                run(&body, &before.concat())[8192..] == stored(&d, n, sum),
                "{body}"
            );
        }
    }
}

/// `%r0` is the address of a row of `tile` for each lane, and `%d0` that of 16 bytes of `%out`.
pub(crate) const ROWS: &str =
    ".shared .align 16 .b8 tile[512]; mov.u32 %r0, tile; mad.lo.u32 %r0, %t, 16, %r0;
    mad.wide.u32 %d0, %t, 16, %out;";

#[test]
fn matrices_move_between_rows_and_fragments() {
    let rows = Vec::from_iter(1..=256_u16);
    let (four, zeros) = (
        list("a", "", 4),
        "mov.b32 %a1, 0; mov.b32 %a2, 0; mov.b32 %a3, 0;",
    );
    let run = |body: String, before: &[u16]| -> Vec<u16> {
        let after = run(
            &format!("{ROWS} ld.v4.b32 {four}, [%d0]; {body} st.v4.b32 [%d0], {four};"),
            bytemuck::cast_slice(before),
        );
        after.chunks(2).map(bytemuck::pod_read_unaligned).collect()
    };
    let fragments = |count, trans: &str| {
        Vec::from_iter((0..256).map(|at| {
            let (lane, matrix) = (at / 8, at / 2 % 4);
            let (row, column) = (lane / 4, 2 * (lane % 4) + at % 2);
            let within = if trans.is_empty() {
                8 * row + column
            } else {
                8 * column + row
            };
            if matrix < count {
                rows[64 * matrix + within]
            } else {
                0
            }
        }))
    };
    for (count, trans) in [1, 2, 4]
        .into_iter()
        .flat_map(|count| [(count, ""), (count, ".trans")])
    {
        let (form, some) = (
            format!("sync.aligned.m8n8.x{count}{trans}.shared.b16"),
            list("a", "", count),
        );
        let load = format!(
            "st.shared.v4.b32 [%r0], {four}; bar.sync 0; {zeros} ldmatrix.{form} {some}, [%r0];"
        );
        assert_eq!(run(load, &rows), fragments(count, trans), "{form}");
        let store = format!(
            "st.shared.v4.b32 [%r0], {{0, 0, 0, 0}}; bar.sync 0; stmatrix.{form} [%r0], {some};
            bar.sync 0; ld.shared.v4.b32 {four}, [%r0];"
        );
        let mut expected = rows.clone();
        expected[64 * count..].fill(0);
        assert_eq!(run(store, &fragments(4, trans)), expected, "{form}");
    }
    let transpose = "movmatrix.sync.aligned.m8n8.trans.b16 %a0, %a0;".into();
    assert_eq!(run(transpose, &fragments(1, "")), fragments(1, ".trans"));
}
