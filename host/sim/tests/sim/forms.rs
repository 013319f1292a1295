//! Instructions that NVRTC is not made to emit here, written by hand.

use crate::harness::{Gpu, line, module_with};

/// The words that 32 threads leave in a buffer that began as `before`, with and without strict mode.
/// Some of the bodies let all threads use the same words.
fn run_module(ptx: &str, before: &[u32]) -> Vec<u32> {
    let [fast, strict] = ["", "strict,no-races"].map(|options| {
        let gpu = Gpu::new(options, ptx);
        let out = gpu.upload(before);
        gpu.run("test", line(1, 32), &[out]);
        gpu.download::<u32>(out, before.len())
    });
    assert_eq!(fast, strict);
    fast
}

fn run(globals: &str, body: &str, before: &[u32]) -> Vec<u32> {
    run_module(&module_with(globals, body), before)
}

const STORE_R0: &str = "mad.wide.u32 %d7, %t, 4, %out; st.u32 [%d7], %r0;";

#[test]
fn vector_registers() {
    let body = ".reg .v4 .u32 v, w; .reg .v2 .u32 pair; .reg .b128 %q<2>;
        ld.v4.u32 v, [%out]; add.u32 v.y, v.g, 10; mov.v4.u32 w, v;
        mov.v4.u32 w, {w.w, w.z, w.y, w.x}; st.v4.u32 [%out], w;
        ld.b128 %q0, [%out]; mov.b128 %q1, %q0; mov.b128 {%d0, %d1}, %q1;
        mov.b64 pair, %d0; mov.u32 pair.x, 7; mov.b64 %d0, pair;
        mov.b128 %q0, {%d1, %d0}; st.b128 [%out+16], %q0;";
    assert_eq!(
        run("", body, &[1, 2, 3, 4, 0, 0, 0, 0]),
        [4, 3, 12, 1, 12, 1, 7, 3]
    );
}

#[test]
fn an_extern_shared_array_is_dynamic_only_without_a_size() {
    let globals = ".extern .shared .u32 first[4]; .extern .shared .u32 second[4];
        .extern .shared .u32 open[]; .extern .shared .u32 same[];";
    let body = "st.shared.u32 [first], 1; st.shared.u32 [second], 2; ld.shared.u32 %r0, [first];
        mov.u32 %r1, open; mov.u32 %r2, same; sub.u32 %r1, %r1, %r2; st.v2.u32 [%out], {%r0, %r1};";
    assert_eq!(run(globals, body, &[9; 2]), [1, 0]);
}

#[test]
fn an_index_counts_in_elements() {
    let body = ".shared .u64 tile[4]; .local .u16 own[4];
        mov.u64 %d0, tile[3]; st.shared.u32 [%d0], 5; ld.shared.u32 %r0, [tile+24];
        st.local.u16 own[2], 6; ld.local.u16 %r1, [own+4];
        mov.u32 %r2, 1; ld.global.u32 %r2, table[%r2+1];
        { .local .u8 table[4]; mov.u64 %d0, table[3]; mov.u64 %d1, table; }
        sub.u64 %d0, %d0, %d1; cvt.u32.u64 %r3, %d0; st.v4.u32 [%out], {%r0, %r1, %r2, %r3};";
    let globals = ".global .u32 table[3] = {10, 20, 30};";
    assert_eq!(run(globals, body, &[0; 4]), [5, 6, 30, 3]);
}

#[test]
fn alloca_survives_calls_and_recursion() {
    // Each level keeps `n` at the end of `n` words of its own, and adds it after the deeper ones.
    let sum = ".func (.reg .u32 total) sum(.reg .u32 n) { .reg .pred p; .reg .u32 less; .reg .u64 size, at;
        mov.u32 total, 0; setp.eq.u32 p, n, 0; @p ret;
        mul.wide.u32 size, n, 4; alloca.u64 at, size; add.u64 at, at, size; st.local.u32 [at+-4], n;
        sub.u32 less, n, 1; call (total), sum, (less);
        ld.local.u32 less, [at+-4]; add.u32 total, total, less; ret; }";
    let body = format!(
        "alloca.u64 %d0, 4; st.local.u32 [%d0], 1000; mov.u32 %r3, 0;
        again: stacksave.u64 %d1; alloca.u64 %d2, 100000, 4096; stackrestore.u64 %d1;
        add.u32 %r3, %r3, 1; setp.lt.u32 %p0, %r3, 9; @%p0 bra again;
        call (%r0), sum, (%t); ld.local.u32 %r1, [%d0]; add.u32 %r0, %r0, %r1;
        cvt.u32.u64 %r2, %d2; and.b32 %r2, %r2, 4095; add.u32 %r0, %r0, %r2; {STORE_R0}"
    );
    let expected = (0..32).map(|t| t * (t + 1) / 2 + 1000);
    assert_eq!(run(sum, &body, &[0; 32]), Vec::from_iter(expected));
}

#[test]
fn atomics_on_halves() {
    let pair = |low: f32, high: f32| {
        let [low, high] = [low, high].map(|value| u32::from(half::f16::from_f32(value).to_bits()));
        high << 16 | low
    };
    let body = "cvt.rn.f16.u32 %h0, %t; mov.b16 %h1, 0x3c00; mov.b32 %r0, {%h0, %h1};
        red.add.noftz.f16x2 [%out], %r0;
        atom.global.max.noftz.v2.f16 {%h2, %h3}, [%out+4], {%h0, %h0}; st.v2.b16 [%out+16], {%h2, %h3};
        atom.global.min.noftz.v2.f16x2 {%r1, %r2}, [%out+8], {%r0, %r0}; st.b32 [%out+20], %r2;";
    let (big, small) = (pair(5.0, 50.0), pair(-1.0, 9.0));
    let after = [
        (496.0, 32.0),
        (31.0, 50.0),
        (0.0, 1.0),
        (-1.0, 1.0),
        (30.0, 50.0),
        (-1.0, 1.0),
    ];
    assert_eq!(
        run("", body, &[0, big, big, small, 0, 0]),
        after.map(|(low, high)| pair(low, high))
    );
}

#[test]
fn an_atomic_add_flushes_subnormals_only_in_global_memory() {
    let body = ".shared .u32 cell; st.shared.u32 [cell], 0; bar.sync 0; cvta.shared.u64 %d0, cell;
        red.add.f32 [%d0], 0f00000001; red.add.f32 [%out], 0f00000001;
        bar.sync 0; ld.u32 %r0, [%d0]; st.u32 [%out+4], %r0;";
    assert_eq!(run("", body, &[0; 2]), [0, 32]);
}

#[test]
fn cache_hints_change_nothing() {
    let body = "prefetch.global.L2 [%out]; applypriority.global.L2::evict_normal [%out], 128;
        discard.global.L2 [%out+128], 128;";
    assert_eq!(run("", body, &[7; 64])[..32], [7; 32]);
}

#[test]
fn only_a_constant_is_in_constant_memory() {
    let body = "cvta.const.u64 %d0, fixed; isspacep.const %p0, %d0; isspacep.const %p1, %out;
        selp.u32 %r0, 1, 0, %p0; selp.u32 %r1, 1, 0, %p1; st.v2.u32 [%out], {%r0, %r1};";
    assert_eq!(run(".const .u32 fixed;", body, &[9; 2]), [1, 0]);
}

#[test]
fn old_targets_shuffle_and_vote_without_a_mask() {
    let body = format!(
        "setp.ge.u32 %p0, %t, 8; @%p0 bra done;
        vote.ballot.b32 %r0, !%p0; shfl.bfly.b32 %r1, %t, 1, 31; add.u32 %r0, %r0, %r1; done: {STORE_R0}"
    );
    let ptx = module_with("", &format!("mov.u32 %r0, 0; {body}")).replace("sm_90", "sm_52");
    let expected = (0..32).map(|t| if t < 8 { 255 + (t ^ 1) } else { 0 });
    assert_eq!(run_module(&ptx, &[9; 32]), Vec::from_iter(expected));
}

#[test]
fn an_mbarrier_counts_arrivals_and_bytes() {
    let test = |bit| {
        format!("mbarrier.test_wait.parity.shared.b64 %p1, [bar], 0; @%p1 or.b32 %r0, %r0, {bit};")
    };
    let body = format!(
        ".shared .b64 bar; setp.ne.u32 %p0, %t, 0; @%p0 exit; mov.u32 %r0, 0;
        mbarrier.init.shared.b64 [bar], 5; mbarrier.arrive_drop.shared.b64 _, [bar], 4; {}
        mbarrier.arrive.expect_tx.shared.b64 _, [bar], 16; {}
        mbarrier.complete_tx.shared.b64 [bar], 16; {}
        mbarrier.arrive.shared.b64 %d0, [bar]; mbarrier.pending_count.b64 %r1, %d0; {}
        mbarrier.inval.shared.b64 [bar]; st.v2.u32 [%out], {{%r0, %r1}};",
        test(1),
        test(2),
        test(4),
        test(8)
    );
    assert_eq!(run("", &body, &[9; 2]), [4, 1]);
}
