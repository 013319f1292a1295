//! The bugs that the simulator catches, and what it says about them.

use expect_test::expect;
use gpu_ledger_sim::{Fault, FaultKind, SourceLine, Stream};

use crate::harness::{Gpu, code, cuda_ptx, fault_of, line, module_with, random_words};

fn run(options: &str, kernel: &str) -> gpu_ledger_sim::Result<()> {
    let gpu = Gpu::new(options, &cuda_ptx("bugs"));
    gpu.try_run(
        kernel,
        line(4, 256),
        &[gpu.upload(&random_words(4096)), gpu.upload(&[0_u32; 4096])],
    )
}

/// Checks the error code, the block and thread, the instruction on the named line, and the words.
fn assert_caught(
    options: &str,
    kernel: &str,
    (code, at, instruction, words): (u32, [u32; 2], &str, &str),
) {
    let result = run(options, kernel);
    assert_eq!(
        result.as_ref().map_err(|error| error.code()),
        Err(code),
        "{result:?}"
    );
    let fault = fault_of(result);
    assert_eq!(
        (&*fault.kernel, [fault.block[0], fault.thread[0]]),
        (kernel, at),
        "{fault}"
    );
    let ptx = cuda_ptx("bugs");
    let text = ptx.lines().nth(fault.line as usize - 1).unwrap();
    assert!(text.contains(instruction), "{fault}: {text}");
    assert!(fault.to_string().contains(words), "{fault}");
    // A debug build has line information.
    let names_source = |place: &SourceLine| place.file.ends_with("bugs.cu") && !place.approximate;
    assert_eq!(
        fault.stack.last().is_some_and(names_source),
        ptx.contains(".loc\t"),
        "{fault}"
    );
}

macro_rules! caught {
    ($options:literal: $($kernel:ident = $expected:expr;)*) => {$(
        #[test]
        fn $kernel() {
            assert_caught($options, stringify!($kernel), $expected);
            if $options == "strict" {
                assert_eq!(run("", stringify!($kernel)), Ok(()));
            }
        }
    )*};
}

caught! { "threads=2,steps=10000000":
    reads_one_too_far = (700, [3, 255], "ld.", "offset 16384 of the 16384-byte allocation");
    writes_before_the_start = (700, [0, 0], "st.", "offset -4 of the 16384-byte allocation");
    misaligned_vector = (716, [0, 0], "ld.", "misaligned read of 8 bytes at global address");
    overruns_shared = (700, [0, 255], "st.", "offset 1020 of the 1020-byte variable");
    overruns_local = (700, [2, 188], "st.", "16 bytes of local memory");
    overruns_malloc = (700, [0, 5], "st.", "not in a live result of malloc");
    barrier_in_branch = (719, [0, 0], "bar", "thread [100, 0, 0] exited without it");
    barrier_in_both_branches = (719, [0, 0], "bar.sync", "part of this warp waits at PTX line");
    shuffle_in_branch = (719, [0, 0], "shfl", "thread [16, 0, 0] waits at PTX line");
    failed_assertion = (710, [1, 2], "call", "bugs.cu:");
}

caught! { "strict":
    missing_barrier = (719, [0, 0], "ld.", "conflicts with thread [255, 0, 0]");
    missing_second_barrier = (719, [0, 0], "st.", "conflicts with thread [224, 0, 0]");
    assumes_lockstep = (719, [0, 0], "ld.", "conflicts with thread [1, 0, 0]");
    missing_wait = (719, [0, 0], "ld.", "uninitialised read of 4 bytes at shared");
}

#[test]
fn endless_kernels_are_stopped() {
    let kind = fault_of(run("steps=100000", "endless")).kind;
    assert!(matches!(kind, FaultKind::StepLimit { limit: 100_000, .. }));
    let gpu = Gpu::new(
        "steps=100000,threads=2",
        &module_with("", "again: bra again;"),
    );
    assert_eq!(
        gpu.try_run("test", line(1000, 256), &[0])
            .unwrap_err()
            .code(),
        702
    );
    let gpu = Gpu::new("", &cuda_ptx("bugs"));
    assert_eq!(
        gpu.try_run("endless_recursion", line(1, 1), &[0, 0])
            .unwrap_err()
            .code(),
        714
    );
}

#[test]
fn exited_threads_can_be_excused_from_barriers() {
    assert_eq!(run("early-exit", "barrier_in_branch"), Ok(()));
}

fn fault_in(globals: &str, body: &str) -> Fault {
    let gpu = Gpu::new("", &module_with(globals, body));
    fault_of(gpu.try_run("test", line(1, 32), &[gpu.alloc(64).unwrap()]))
}

#[test]
fn each_misuse_is_named() {
    let cases = [
        ("ld.u32 %r0, [0];", "null pointer"),
        (
            "mov.u64 %d0, 0x7f0000001000; ld.u32 %r0, [%d0];",
            "host memory that is not mapped",
        ),
        (
            "ld.global.v4.u32 {%r0, %r1, %r2, %r3}, [%out+8];",
            "misaligned read of 16 bytes",
        ),
        (
            "ld.global.v2.u32 {%r0, %r1}, [%out+64];",
            "out-of-bounds read of 8 bytes",
        ),
        ("atom.global.add.u32 %r0, [%out+2], 1;", "misaligned write"),
        (
            "cvta.const.u64 %d0, fixed; st.u32 [%d0], 1;",
            "not allowed in that memory",
        ),
        (
            "cvta.param.u64 %d0, out; st.u32 [%d0], 1;",
            "not allowed in that memory",
        ),
        (
            "ld.param.u32 %r0, [out+8];",
            "the kernel has 8 bytes of parameters",
        ),
        (
            "ld.shared.u32 %r0, [dynamic];",
            "0-byte dynamic shared memory",
        ),
        (
            "ld.shared.u32 %r0, [%out];",
            "no shared variable is near it",
        ),
        (
            "shfl.sync.idx.b32 %r0, %t, 0, 31, 0xffff;",
            "leaves out the thread",
        ),
        ("bar.sync 16;", "barriers are 0 to 15"),
        ("bar.sync 0, 64;", "disagree with its count"),
        ("call %out, (), shape;", "not a valid target"),
        (
            "list: .branchtargets end; brx.idx %t, list; end: ret;",
            "0x1, which is not a valid target",
        ),
        (
            "mov.u64 %d0, test; call %d0, (), shape;",
            "not a valid target",
        ),
        ("trap;", "trapped"),
        ("alloca.u64 %d0, -1;", "stack overflow"),
        (
            "alloca.u64 %d0, 6; ld.local.u32 %r0, [%d0+4];",
            "out-of-bounds read",
        ),
        (
            "red.global.add.v2.f32 [%out+4], {%r0, %r1};",
            "misaligned write of 8 bytes",
        ),
        (
            ".reg .b128 q; atom.cas.b128 q, [%out+8], q, q;",
            "misaligned write of 16 bytes",
        ),
        (
            ".shared .b64 s; cvta.shared.u64 %d0, s; red.add.v2.f32 [%d0], {%r0, %r1};",
            "not allowed in that memory",
        ),
        ("mbarrier.init.b64 [%out], 1;", "not allowed in that memory"),
        (
            ".shared .b64 s; mbarrier.init.shared.b64 [s], 0;",
            "arrivals, not 0",
        ),
        (
            ".shared .b64 s; mbarrier.init.shared.b64 [s], 3; mbarrier.arrive.shared.b64 _, [s], 2;",
            "2 arrive at an mbarrier that waits for 1",
        ),
    ];
    for (body, words) in cases {
        let fault = fault_in(".const .u32 fixed; .extern .shared .b8 dynamic[];", body);
        assert!(
            fault.line == 2 && fault.to_string().contains(words),
            "{body}: {fault}"
        );
    }
}

/// In each, the first warp's access on line 3 must be ordered with the second warp's on line 4.
#[test]
fn a_barrier_orders_only_what_it_promises() {
    let wait = "again: mbarrier.test_wait.parity.shared.b64 %p1, [bar], 0; @!%p1 bra again;";
    let (store, load) = ("st.shared.u32 [cell], 2;", "ld.shared.u32 %r0, [cell];");
    let arrive = "mbarrier.arrive.shared.b64 _, [bar];";
    let (copy, land) = (
        "cp.async.ca.shared.global [cell], [%out], 4;",
        "cp.async.wait_all;",
    );
    let (signal, sync) = ("bar.arrive 1, 64;", "bar.sync 1, 64;");
    let cases = [
        ([store, signal], [sync, load, ""], true),
        ([signal, store], [sync, load, ""], false),
        ([store, sync], [signal, load, ""], false),
        ([store, arrive], [wait, load, ""], true),
        ([arrive, store], [wait, load, ""], false),
        ([store, arrive], [load, wait, ""], false),
        ([load, sync], [sync, copy, land], true),
        ([load, sync], [copy, sync, land], false),
        ([store, sync], [copy, sync, land], false),
    ];
    for (first, second, is_sound) in cases {
        let body = format!(
            ".shared .u32 cell; .shared .b64 bar; st.shared.u32 [cell], 1; \
             mbarrier.init.shared.b64 [bar], 32; bar.sync 0; setp.ge.u32 %p0, %t, 32; @%p0 bra second;
             {} exit;
             second: {}",
            first.concat(),
            second.concat()
        );
        let gpu = Gpu::new("strict", &module_with("", &body));
        let result = gpu.try_run("test", line(1, 64), &[gpu.upload(&[5_u32])]);
        if is_sound {
            assert_eq!(result, Ok(()), "{body}");
        } else {
            let fault = fault_of(result);
            let caught = matches!(
                fault.kind,
                FaultKind::SharedRace { .. } | FaultKind::Uninitialised { .. }
            );
            assert!(caught && fault.line > 2, "{body}: {fault}");
        }
    }
}

#[test]
fn use_after_free_names_the_allocation() {
    let gpu = Gpu::new("", &module_with("", "st.global.u32 [%out+8], 1;"));
    let freed = gpu.alloc(64).unwrap();
    gpu.free(freed).unwrap();
    assert_ne!(gpu.alloc(64).unwrap(), freed);
    let fault = fault_of(gpu.try_run("test", line(1, 1), &[freed]));
    let FaultKind::UseAfterFree {
        access,
        base,
        bytes,
        ..
    } = fault.kind
    else {
        panic!("{fault}")
    };
    assert_eq!((access.address, base, bytes), (freed + 8, freed, 64));
}

#[test]
fn uninitialised_global_memory_is_garbage_and_stays_so_through_copies() {
    let ptx = module_with(
        "",
        "ld.global.u32 %r0, [%out]; add.u32 %r0, %r0, 1; st.global.u32 [%out], %r0;",
    );
    let gpu = Gpu::new("strict", &ptx);
    let (source, copy) = (gpu.alloc(8).unwrap(), gpu.upload(&[0_u32; 2]));
    assert_eq!(gpu.download::<u32>(source, 1), [0xdead_beef]);
    gpu.fill(Stream::DEFAULT, source, &[1], 7).unwrap();
    gpu.copy(Stream::DEFAULT, copy, source, 8).unwrap();
    gpu.run("test", line(1, 1), &[copy]);
    let fault = fault_of(gpu.try_run("test", line(1, 1), &[copy + 4]));
    assert!(
        matches!(fault.kind, FaultKind::Uninitialised { .. }),
        "{fault}"
    );
}

#[test]
fn a_wrong_mask_is_not_called_a_barrier() {
    let messages = [
        "shfl.sync.idx.b32 %r0, %t, 0, 31, 0xffff;",
        "setp.lt.u32 %p0, %t, 8; @%p0 vote.sync.any.pred %p1, %p0, -1;\n bar.sync 0;",
        "setp.lt.u32 %p0, %t, 8; selp.b32 %r0, 0xffff, -1, %p0; bar.warp.sync %r0;",
    ];
    expect![[r#"
        wrong warp mask 0x0000ffff: it leaves out the thread that uses it, which is lane 16
        wrong warp mask 0xffffffff: each lane in it must execute the instruction with that mask, but thread [8, 0, 0] waits at PTX line 3 instead
        wrong warp mask 0x0000ffff: each lane in it must execute the instruction with that mask, but thread [8, 0, 0] gives the mask 0xffffffff"#]].assert_eq(
        &messages
            .map(|body| fault_in("", body).kind.to_string())
            .join("\n"),
    );
}

#[test]
fn the_unused_bytes_of_a_widened_load_may_be_out_of_bounds() {
    let run = |load: &str| {
        let body = format!("{load} add.u32 %r0, %r0, %r2; st.u32 [%out], %r0;");
        let gpu = Gpu::new("", &module_with("", &body));
        let out = gpu.upload(&[1_u8, 0, 0, 0, 0, 0, 0, 0, 2, 0, 0, 0, 4, 0, 0]);
        let result = gpu.try_run("test", line(1, 1), &[out]);
        result
            .map(|()| gpu.download::<u32>(out, 1)[0])
            .map_err(|error| error.code())
    };
    let vector = "ld.v4.u32 {%r0, %r1, %r2, %r3}, [%out];";
    let (sum, word) = ("add.u32 %r0, %r0, %r3;", "ld.u32 %r2, [%out+12];");
    for (load, result) in [
        (vector.into(), Ok(3)),
        (format!("{vector} {sum}"), Err(700)),
        (
            format!(".pragma \"used_bytes_mask 32767\"; {vector} {sum}"),
            Ok(7),
        ),
        (format!(".pragma \"used_bytes_mask 0x7\"; {word}"), Ok(4)),
        (format!(".pragma \"used_bytes_mask 0x9\"; {word}"), Err(700)),
        (
            format!(".pragma \"used_bytes_mask 7\"; {word} {word}"),
            Err(700),
        ),
        (
            ".pragma \"used_bytes_mask 1\"; ld.u32 %r2, [%out+2];".into(),
            Err(716),
        ),
    ] {
        assert_eq!(run(&load), result, "{load}");
    }
}

#[test]
fn a_counted_loop_of_idle_atomics_is_not_endless() {
    let run = |body: &str| {
        let gpu = Gpu::new("steps=50000", &module_with("", body));
        code(gpu.try_run("test", line(6, 128), &[gpu.upload(&[1_u32])]))
    };
    // Each block runs 32,000 warp instructions, and 256,000 atomics.
    let counted = "mov.u32 %r1, 0; again: atom.or.b32 %r0, [%out], 0; add.u32 %r1, %r1, 1;
        setp.lt.u32 %p0, %r1, 2000; @%p0 bra again;";
    let stuck = "again: atom.cas.b32 %r0, [%out], 0, 1; setp.ne.u32 %p0, %r0, 0; @%p0 bra again;";
    assert_eq!([run(counted), run(stuck)], [0, 702]);
}
