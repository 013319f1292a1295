//! Any number of host threads gives the result of running the blocks in order.

use gpu_ledger_sim::Stream;

use crate::harness::{Gpu, line, module_with, random_words};

const BLOCKS: u32 = 600;
const WORDS: usize = 601 * 128;

/// Sets `%r0` to the thread's index in the grid and `%d0` to its own word, after a delay in which
/// other workers get going.
const PRELUDE: &str =
    "mov.u32 %r1, 0; delay: add.u32 %r1, %r1, 1; setp.lt.u32 %p0, %r1, 100; @%p0 bra delay;
    mov.u32 %r7, %ctaid.x; mad.lo.u32 %r0, %r7, 128, %t; mad.wide.u32 %d0, %r0, 4, %out;";

/// Returns the memory afterwards, or the fault without its address.
fn same_on_any_threads(body: &str) -> Result<Vec<u32>, (u32, u32)> {
    same_with_globals("", body)
}

fn same_with_globals(globals: &str, body: &str) -> Result<Vec<u32>, (u32, u32)> {
    // A page is rolled back in one way if all its words were alike, and in another if not.
    let _ = same_from(&random_words(WORDS), globals, body);
    same_from(&vec![1; WORDS], globals, body)
}

fn same_from(start: &[u32], globals: &str, body: &str) -> Result<Vec<u32>, (u32, u32)> {
    let run = |threads: usize| {
        let gpu = Gpu::new(
            &format!("threads={threads}"),
            &module_with(globals, &format!("{PRELUDE} {body}")),
        );
        let words = gpu.upload(start);
        match gpu.try_run("test", line(BLOCKS, 128), &[words]) {
            Err(gpu_ledger_sim::Error::Fault(fault)) => Err((fault.block[0], fault.thread[0])),
            _ => Ok(gpu.download::<u32>(words, WORDS)),
        }
    };
    let in_order = run(1);
    for threads in [2, 2, 3, 8] {
        assert!(
            run(threads) == in_order,
            "{body} differs on {threads} threads"
        );
    }
    in_order
}

#[test]
fn independent_blocks_update_in_place_once() {
    let words = same_on_any_threads("ld.u32 %r1, [%d0]; add.u32 %r1, %r1, %r0; st.u32 [%d0], %r1;")
        .unwrap();
    assert_eq!(words[..600 * 128], Vec::from_iter(1..=600 * 128));
}

#[test]
fn blocks_that_race_do_so_in_order() {
    let chain =
        same_on_any_threads("ld.u32 %r1, [%d0]; add.u32 %r1, %r1, 1; st.u32 [%d0+512], %r1;");
    assert_eq!(chain.unwrap()[WORDS - 1], 601);
    assert_eq!(same_on_any_threads("st.u32 [%out], %r7;").unwrap()[0], 599);
    let neighbouring_bytes = same_on_any_threads("mad.wide.u32 %d1, %r7, 1, %out; st.u8 [%d1], 7;");
    assert_eq!(neighbouring_bytes.unwrap()[..150], [0x0707_0707; 150]);
}

#[test]
fn scattered_accesses_are_told_apart_word_by_word() {
    // Four blocks share 512 words, each taking every fourth in a shuffled order.
    let scatter = "shr.u32 %r1, %r7, 2; xor.b32 %r2, %t, 5; mad.lo.u32 %r1, %r1, 128, %r2;
        and.b32 %r2, %r7, 3; mad.lo.u32 %r1, %r1, 4, %r2; mad.wide.u32 %d1, %r1, 4, %out;
        ld.u32 %r1, [%d1]; add.u32 %r1, %r1, 1;";
    let apart = same_on_any_threads(&format!("{scatter} st.u32 [%d1], %r1;"));
    assert_eq!(apart.unwrap()[..600 * 128], [2; 600 * 128]);
    let chained = same_on_any_threads(&format!("{scatter} st.u32 [%d1+4], %r1;"));
    assert_eq!(chained.unwrap()[..5], [1, 2, 3, 4, 5]);
}

#[test]
fn an_input_that_a_late_block_writes_is_seen_by_just_the_later_ones() {
    let globals = ".global .u32 input;";
    let body = "ld.u32 %r1, [input]; st.u32 [%d0], %r1; setp.eq.u32 %p1, %r7, 590; @%p1 st.u32 [input], 5;";
    let words = same_with_globals(
        globals,
        &format!("{} {body}", "ld.u32 %r1, [input];".repeat(9)),
    );
    assert_eq!(
        words.unwrap()[..600 * 128],
        [vec![0; 591 * 128], vec![5; 9 * 128]].concat()
    );
}

#[test]
fn a_flag_that_one_block_raises_is_seen_by_just_the_later_ones() {
    let body = "ld.volatile.u32 %r1, [%out]; st.u32 [%d0+512], %r1;
        setp.eq.u32 %p1, %r7, 300; @%p1 st.volatile.u32 [%out], 5;";
    let words = same_on_any_threads(body).unwrap();
    assert_eq!(
        words[128..],
        [vec![1; 301 * 128], vec![5; 299 * 128]].concat()
    );
}

#[test]
fn a_late_atomic_rolls_nothing_back_twice() {
    let body = "ld.u32 %r1, [%d0]; add.u32 %r1, %r1, 1; setp.ge.u32 %p1, %r7, 500;
        @%p1 atom.add.u32 %r1, [%out], 1; st.u32 [%d0], %r1;";
    let words = same_on_any_threads(body).unwrap();
    assert_eq!(
        [words[1], words[500 * 128], words[500 * 128 + 1]],
        [2, 2, 3]
    );
}

#[test]
fn the_first_fault_is_the_one_reported() {
    assert_eq!(
        same_on_any_threads("setp.gt.u32 %p1, %r0, 40000; @%p1 trap;"),
        Err((312, 65))
    );
}

#[test]
fn a_block_sees_nothing_of_the_one_before() {
    let body =
        ".shared .u32 cell; .local .u32 own; ld.shared.u32 %r1, [cell]; ld.local.u32 %r2, [own];
        st.shared.u32 [cell], %r0; st.local.u32 [own], %r0;
        xor.b32 %r1, %r1, %r2; add.u32 %r3, %r3, %r1; st.u32 [%d0], %r3; mov.u32 %r3, 9;";
    assert_eq!(
        same_on_any_threads(body).unwrap()[..600 * 128],
        [0; 600 * 128]
    );
}

/// Each worker's share of the 8 MiB takes several batches. A conflict in a late one must roll back that
/// one alone.
#[test]
fn a_long_launch_keeps_the_batches_before_a_race_or_an_atomic() {
    const BLOCKS: u32 = 2048;
    let start = random_words(BLOCKS as usize * 1024 + 1);
    for late in [
        "",
        "@%p0 ld.u32 %r2, [%d0+-4096];",
        "@%p0 ld.u32 %r2, [%d0+4]; @%p0 ld.u32 %r2, [input]; @%p0 st.u32 [input], %r0;",
        "@%p0 atom.add.u32 %r2, [input], 1;",
    ] {
        let body = format!(
            "mov.u32 %r7, %ctaid.x; mad.lo.u32 %r0, %r7, 1024, %t; mad.wide.u32 %d0, %r0, 4, %out;
            setp.gt.u32 %p0, %r7, 1800; ld.u32 %r2, [input]; {late}
            ld.u32 %r1, [%d0]; add.u32 %r1, %r1, %r2; st.u32 [%d0], %r1;"
        );
        let [in_order, two, five] = [1, 2, 5].map(|threads| {
            let ptx = module_with(".global .u32 input = 1;", &body);
            let gpu = Gpu::new(&format!("threads={threads}"), &ptx);
            let words = gpu.upload(&start);
            gpu.run("test", line(BLOCKS, 1024), &[words]);
            gpu.download::<u32>(words, start.len())
        });
        assert!(two == in_order && five == in_order, "{late}");
        assert_eq!(in_order[1800 * 1024], start[1800 * 1024].wrapping_add(1));
    }
}

/// Each block stores a row, which a later block may store again, read or change in part.
#[test]
fn stores_that_were_buffered_land_in_order() {
    const BLOCKS: u32 = 2048;
    let start = random_words(2 * BLOCKS as usize * 1024);
    for (before, after) in [
        ("", ""),
        // A second array, whose stores are buffered again after those to the first were flushed.
        (
            "mov.u64 %d3, second; mad.wide.u32 %d3, %t, 4, %d3; st.global.u32 [%d3], %r0;",
            "@%p2 st.u8 [%d0], 7; setp.eq.u32 %p3, %r7, 2047; @%p3 ld.global.u32 %r1, [%d3]; @%p3 st.u32 [%d0], %r1;",
        ),
        // One block is slow while later ones store, aborts the batch, and sums what they will replace.
        (
            "@!%p2 bra on; slow: add.u32 %r1, %r1, 1; setp.lt.u32 %p1, %r1, 20000; @%p1 bra slow;
            atom.add.u32 %r1, [%out], 0; mov.u64 %d1, %d0; mov.u32 %r3, 0;
            sum: ld.u32 %r1, [%d1]; add.u32 %r2, %r2, %r1; add.u64 %d1, %d1, 4096;
            add.u32 %r3, %r3, 1; setp.lt.u32 %p1, %r3, 1000; @%p1 bra sum; on:",
            "",
        ),
        ("", "mad.wide.u32 %d1, %r0, 8, %out; st.u64 [%d1], %d2;"),
        (
            "",
            "rem.u32 %r1, %r0, 716800; mad.wide.u32 %d1, %r1, 4, %out; st.u32 [%d1], %r7;",
        ),
        ("@%p0 ld.u32 %r2, [%d0+-2097152];", ""),
        ("@%p0 ld.u32 %r2, [%d0+4096];", ""),
        (
            "",
            "@%p0 ld.u32 %r1, [%d0]; @%p0 st.u32 [%d0+8388608], %r1;",
        ),
        ("", "@%p0 st.u8 [%d0+-2097151], 7;"),
        ("", "@%p0 atom.add.u32 %r1, [%out], 1;"),
        (
            "",
            "again: st.u32 [%d0], %r1; add.u32 %r1, %r1, 1; setp.lt.and.u32 %p1, %r1, 600, %p2; @%p1 bra again;",
        ),
    ] {
        let body = format!(
            "mov.u32 %r7, %ctaid.x; mad.lo.u32 %r0, %r7, 1024, %t; mad.wide.u32 %d0, %r0, 4, %out;
            mul.wide.u32 %d2, %r0, 0x7654321; setp.gt.u32 %p0, %r7, 1500; setp.eq.u32 %p2, %r7, 900;
            mov.u32 %r1, 0; mov.u32 %r2, 0; {before} add.u32 %r2, %r2, %r0; st.u32 [%d0], %r2; {after}"
        );
        let [in_order, two, five] = [1, 2, 5].map(|threads| {
            let gpu = Gpu::new(
                &format!("threads={threads}"),
                &module_with(".global .u32 second[1024];", &body),
            );
            let words = gpu.upload(&start);
            gpu.run("test", line(BLOCKS, 1024), &[words]);
            gpu.download::<u32>(words, start.len())
        });
        assert!(two == in_order && five == in_order, "{before} {after}");
    }
}

#[test]
fn large_copies_and_fills_are_shared_out_to_the_byte() {
    let words = random_words(1 << 20);
    let bytes: &[u8] = bytemuck::cast_slice(&words);
    let gpu = Gpu::new("threads=3", &module_with("", "ret;"));
    let address = gpu.upload(bytes);
    let mut expected = bytes.to_vec();
    for (start, length) in [(4, 3_000_001), (1, 2_500_000), (8, 4_000_004)] {
        let (at, part) = (address + start as u64, start..start + length);
        gpu.fill(Stream::DEFAULT, at, &[7], length as u64).unwrap();
        expected[part.clone()].fill(7);
        assert!(gpu.download::<u8>(address, bytes.len()) == expected);
        gpu.write(Stream::DEFAULT, at, &bytes[..length]).unwrap();
        expected[part.clone()].copy_from_slice(&bytes[..length]);
        assert!(gpu.download::<u8>(address, bytes.len()) == expected);
        assert!(gpu.download::<u8>(at, length) == expected[part]);
    }
}

/// A thread of a rayon pool runs other jobs while it waits, and these would wait for its device.
#[test]
fn a_program_may_launch_from_its_own_rayon_pool() {
    let body = format!("{PRELUDE} ld.u32 %r1, [%d0]; add.u32 %r1, %r1, 1; st.u32 [%d0], %r1;");
    let gpu = Gpu::new("threads=4", &module_with("", &body));
    let words = gpu.upload(&vec![0_u32; WORDS]);
    gpu.run("test", line(BLOCKS, 128), &[words]);
    // This fails if the launch has started the global pool.
    let builder = rayon_core::ThreadPoolBuilder::new().num_threads(1);
    builder.build_global().unwrap();
    rayon_core::scope(|scope| {
        (0..16).for_each(|_| scope.spawn(|_| gpu.run("test", line(BLOCKS, 128), &[words])));
    });
    assert_eq!(gpu.download::<u32>(words, 128), [17; 128]);
}
