//! What loads, and how the rest is refused.

use gpu_ledger_sim::{Device, Error, Options, PtxError, PtxErrorKind};

use crate::harness::{Gpu, cuda_ptx, line, module_with, random_words};

fn refusal(ptx: &str) -> PtxError {
    let device = Device::new(Options::default());
    let Err(Error::InvalidPtx(error)) = device.load_module(ptx) else {
        panic!("accepted: {ptx:.300}")
    };
    assert_eq!(device.free_bytes(), device.options().memory_bytes);
    error
}

#[test]
fn a_refusal_names_its_line_column_and_cause() {
    use PtxErrorKind::*;
    let cases = [
        (
            "  frobnicate.u32 %r0;",
            3,
            Invalid,
            "`frobnicate.u32` is not an instruction",
        ),
        ("add.u32 %r0, %r1 %r2;", 18, Invalid, "expected `,` or `;`"),
        (
            "add.u32 %r0, %r1, %r8;",
            1,
            Invalid,
            "`%r8` is not declared",
        ),
        (
            "add.u32 %r0, %r1, %d0;",
            1,
            Invalid,
            "`%d0` is a .b64, where a .u32 is needed",
        ),
        ("add.u32 %r0, %r1;", 1, Invalid, "needs more operands"),
        ("add.u32 %r0, %r1, 1, 2;", 1, Invalid, "takes 3 operands"),
        (
            "add.u32.odd %r0, %r1, 1;",
            1,
            Unsupported,
            "`.odd` is not supported",
        ),
        ("mul.u32 %r0, %r1, 1;", 1, Invalid, "one of .lo .hi .wide"),
        (
            "mov.u32 %r0, 99999999999999999999;",
            14,
            Invalid,
            "fits 64 bits",
        ),
        ("mov.u64 %d0, data[1];", 1, Invalid, "not an array"),
        ("bra nowhere;", 1, Invalid, "no label `nowhere`"),
        ("a: a: ret;", 4, Invalid, "declared twice"),
        (
            "ld.shared.u32 %r0, [data];",
            1,
            Invalid,
            "another state space",
        ),
        ("call missing;", 1, Unsupported, "`missing` is not defined"),
        ("/* ret;", 1, Invalid, "never ends"),
        ("ret; é", 6, Invalid, "unexpected character"),
        (
            "tex.1d.v4.f32.s32 {%r0, %r1, %r2, %r3}, [%d0, {%r0}];",
            1,
            Unsupported,
            "`tex.1d.v4.f32.s32`",
        ),
        (
            "mma.sync.aligned.m8n8k4.row.col.f16.f16.f16.f16 {%d0}, {%d1};",
            1,
            Unsupported,
            "tensor cores",
        ),
        (
            "cp.async.bulk.global.shared::cta.bulk_group [%out], [%r0], 16;",
            1,
            Unsupported,
            "only from global to shared",
        ),
        ("shfl.idx.b32 %r0, %t, 0, 31;", 1, Invalid, "one of .sync"),
        (
            "vadd4.u32.u32.u32 %r0, %r1.b8210, %r2, %r3;",
            1,
            Invalid,
            "another selector than .b8210",
        ),
        (
            "vshl.u32.u32.u32.sat.clamp %r0, %r1, %r2;",
            1,
            Unsupported,
            "`.sat` is not supported",
        ),
        (
            ".reg .v2 .u32 v; add.u32 %r0, v, 1;",
            18,
            Invalid,
            "`v` is a vector",
        ),
        (
            ".reg .v2 .u32 v; mov.u32 v.z, 1;",
            18,
            Invalid,
            "`v.z` is not a declared register",
        ),
        (
            "red.add.v2.u32 [%out], {%r0, %r1};",
            1,
            Invalid,
            "floats in a vector",
        ),
        (".local .b8 big[600000];", 12, Limit, "local memory exceeds"),
        (".local .b8 huge[1<<40][1<<40];", 12, Limit, "larger than"),
    ];
    for (body, column, kind, words) in cases {
        let error = refusal(&module_with(
            ".global .u32 data; .extern .func missing();",
            body,
        ));
        assert_eq!(
            (error.line, error.column, error.kind),
            (2, column, kind),
            "{body}: {error}"
        );
        assert!(error.message.contains(words), "{body}: {error}");
    }
    assert_eq!(Error::from(refusal("")).code(), 218);
}

#[test]
fn a_module_is_judged_by_its_instructions_and_not_by_its_header() {
    for header in [
        "9.5 .target sm_90a",
        "8.8 .target sm_120f",
        "99.0 .target sm_200",
    ] {
        let module = |body| module_with("", body).replace("8.3 .target sm_90", header);
        let gpu = Gpu::new("", &module("st.u32 [%out], 7;"));
        let out = gpu.alloc(4).unwrap();
        gpu.run("test", line(1, 1), &[out]);
        assert_eq!(gpu.download::<u32>(out, 1), [7]);
        let error = refusal(&module("tcgen05.fence::before_thread_sync;"));
        assert!(error.message.contains("`tcgen05.fence"), "{error}");
    }
}

#[test]
fn limits_are_enforced() {
    let registers = String::from_iter((0..70_000).map(|n| format!("add.u32 %r0, %r0, {n};")));
    let copies = "call take, (big);".repeat(100);
    let cases = [
        ("", "{".repeat(100_000), "nesting"),
        (
            "",
            format!("mov.u32 %r0, {}1;", "-(".repeat(100_000)),
            "nesting",
        ),
        ("", registers, "registers and constants"),
        (
            "",
            ".shared .b8 tile[49153]; mov.u32 %r0, tile;".into(),
            "static shared memory",
        ),
        (
            ".const .b8 table[65537];",
            String::new(),
            "constants exceed",
        ),
        (
            ".func take(.param .b8 x[200000]) { ret; }",
            format!(".param .b8 big[200000]; {copies}"),
            "operations",
        ),
        ("", " ".repeat(64 << 20), "the module has"),
    ];
    for (globals, body, words) in cases {
        let error = refusal(&module_with(globals, &body));
        assert!(
            error.kind == PtxErrorKind::Limit && error.message.contains(words),
            "{words}: {error}"
        );
    }
}

#[test]
fn hand_written_forms_and_editors_habits() {
    let globals = ".file 1 \"a \\\" b.cu\"\n.global .b8 bytes[] = {1, 0x2, 010, 0b11}; \
        .global .b8 pointer[2] = {0xFF(generic(bytes)+3), 0xFF00(bytes)}; \
        .func (.reg .u32 sum) plus(.reg .u32 a, .reg .u32 b) { add.u32 sum, a, b; ret; } .alias add_up, plus;";
    let body = ".loc 1 2 3\n ld.global.u8 %r0, [bytes+2]; ld.global.u16 %r1, [pointer]; // note\n \
        { .reg .u32 %r1; mov.u32 %r1, WARP_SZ; call (%r0), add_up, (%r0, %r1); } \
        cvt.rzi.u32.f32 %r2, 2.5e1; st.v2.u32 [%out], {%r0, %r1}; st.u32 [%out+2*4], %r2;";
    let plain = module_with(globals, body);
    for ptx in [
        format!("\u{feff}{plain}\0"),
        plain.replace('\n', "\r\n"),
        plain.replace('\n', "\r"),
        plain,
    ] {
        let gpu = Gpu::new("", &ptx);
        let out = gpu.alloc(12).unwrap();
        gpu.run("test", line(1, 1), &[out]);
        assert_eq!(gpu.download::<u32>(out, 3), [40, 3, 25]);
    }
}

#[test]
fn damaged_modules_never_panic() {
    let (ptx, mut loaded) = (cuda_ptx("classics"), 0);
    let words = Vec::from_iter(ptx.split_inclusive([' ', '.', ',', '\n']));
    for choice in random_words(3000).chunks(2) {
        let mut damaged = words.clone();
        damaged[choice[0] as usize % words.len()] = words[choice[1] as usize % words.len()];
        let device = Device::new("steps=20000".parse().unwrap());
        let Ok(module) = device.load_module(&damaged.concat()) else {
            continue;
        };
        loaded += 1;
        let data = device.alloc(4096).unwrap();
        for function in device.functions(module).unwrap() {
            let size = device.function_info(function).unwrap().parameter_bytes as usize;
            let arguments = [data, data, if size > 20 { data } else { 16 }, 16, 0]
                .map(u64::to_le_bytes)
                .concat();
            device
                .launch(function, &line(1, 40), &arguments[..size])
                .unwrap();
        }
        assert!(matches!(
            device.synchronize(),
            Ok(()) | Err(Error::Fault(_))
        ));
    }
    assert!(loaded > 50, "only {loaded} loaded");
}

/// NVIDIA's driver refuses each of these but the last two, whose results an H200 does not give.
#[test]
fn a_modifier_is_refused_where_the_instruction_or_its_type_lacks_it() {
    for instruction in [
        "add.ftz.f64 %d0, %d0, %d0",
        "mul.sat.bf16 %h0, %h0, %h0",
        "add.rz.f16 %h0, %h0, %h0",
        "fma.f32 %r0, %r0, %r0, %r0",
        "fma.rn.relu.f32 %r0, %r0, %r0, %r0",
        "div.rn.sat.f32 %r0, %r0, %r0",
        "div.full.f64 %d0, %d0, %d0",
        "sqrt.approx.f64 %d0, %d0",
        "rcp.approx.f64 %d0, %d0",
        "tanh.approx.ftz.f32 %r0, %r0",
        "ex2.approx.bf16 %h0, %h0",
        "min.NaN.f64 %d0, %d0, %d0",
        "neg.ftz.bf16 %h0, %h0",
        "cvt.sat.s32.u16 %r0, %h0",
        "cvt.f32.f64 %r0, %d0",
        "cvt.rn.f64.f32 %d0, %r0",
        "cvt.rm.relu.f16.f32 %h0, %r0",
        "cvt.rn.e4m3x2.f32 %h0, %r0, %r0",
        "atom.add.s64 %d0, [%out], %d0",
        "atom.max.noftz.f16 %h0, [%out], %h0",
        "vadd.u32.u32.u32.sat %r0, %r0, %r0",
        "vsub.s32.s32.s32.max %r0, %r0, %r0, %r0",
    ] {
        let error = refusal(&module_with("", &format!("{instruction};")));
        let (name, _) = instruction.split_once(' ').unwrap();
        assert!(
            error.line == 2 && error.to_string().contains(name),
            "{error}"
        );
    }
}
