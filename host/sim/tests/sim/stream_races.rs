//! Races between operations in different streams, and between the host and a queued copy.

use std::collections::BTreeSet;
use std::ops::Range;

use expect_test::expect;
use fastrand::Rng;
use gpu_ledger_sim::{Launched, Result, Stream};

use crate::device::{HOST, Pinned};
use crate::harness::{Gpu, code, line, without_addresses};

/// Each thread uses one word, `step` bytes after its neighbour's.
fn gpu(options: &str) -> Gpu {
    let kernels = [
        ("load", "ld.u32 x, [at];"),
        ("store", "st.u32 [at], x;"),
        ("count", "red.add.u32 [at], 1;"),
        (
            "store_then_count",
            "st.u32 [at], x; setp.eq.u32 p, x, 262143; @p red.add.u32 [at], 1;",
        ),
    ];
    let kernels = kernels.map(|(name, access)| {
        format!(
            ".entry {name}(.param .u64 words, .param .u32 step) {{
            .reg .pred p; .reg .b32 x, y, z; .reg .b64 at;
            mov.u32 x, %ctaid.x; mov.u32 y, %ntid.x; mov.u32 z, %tid.x; mad.lo.u32 x, x, y, z;
            ld.param.u64 at, [words]; ld.param.u32 y, [step]; mad.wide.u32 at, x, y, at; {access} }}"
        )
    });
    Gpu::new(
        options,
        &format!(
            ".version 8.0 .target sm_80 .address_size 64 {}",
            kernels.concat()
        ),
    )
}

fn launch(
    gpu: &Gpu,
    name: &str,
    stream: Stream,
    address: u64,
    [threads, step]: [u32; 2],
) -> Result<Launched> {
    let mut launch = line(threads.div_ceil(256), threads.min(256));
    launch.stream = stream;
    let parameters = [&address.to_le_bytes()[..], &step.to_le_bytes()].concat();
    gpu.launch(gpu.kernel(name), &launch, &parameters)
}

fn two_streams(options: &str) -> (Gpu, [Stream; 2], u64) {
    let gpu = gpu(options);
    let streams = [false, true].map(|non_blocking| gpu.create_stream(non_blocking).unwrap());
    let address = gpu.upload(&vec![0_u32; 1 << 19]);
    (gpu, streams, address)
}

fn message(result: Result<()>) -> String {
    let defect = result.unwrap_err().defect().unwrap();
    assert_eq!(defect.kind, "race");
    without_addresses(&defect.message)
}

#[test]
fn a_missing_wait_names_both_calls_whichever_runs_first() {
    let [in_order, reversed] = [false, true].map(|is_reversed| {
        let (gpu, [producer, consumer], address) = two_streams("strict");
        launch(&gpu, "store", producer, address, [32, 4]).unwrap();
        launch(&gpu, "load", consumer, address + 64, [32, 4]).unwrap();
        if is_reversed {
            gpu.synchronize_stream(consumer).unwrap();
        }
        message(gpu.synchronize())
    });
    assert_eq!(in_order, reversed);
    expect!["race between streams: kernel `store` in stream 1 writes 64 bytes at 0x_000000100040, which kernel `load` in non-blocking stream 2 reads; that is offset 64 of the 2097152-byte allocation at 0x_000000100000. Nothing orders the two: record an event in stream 1 after the first, and make non-blocking stream 2 wait for it before the second"].assert_eq(&in_order);
}

#[test]
fn a_free_must_follow_a_kernel_that_has_already_run() {
    let (gpu, [first, second], address) = two_streams("strict");
    gpu.finish(&launch(&gpu, "load", second, address, [1, 4]).unwrap());
    gpu.free_after(Some(first), address).unwrap();
    assert_eq!(gpu.fault(), gpu.check_queued_copies().err());
    expect!["race between streams: kernel `load` in non-blocking stream 2 reads 4 bytes at 0x_000000100000, which a free in stream 1 frees; that is offset 0 of the 2097152-byte allocation at 0x_000000100000. Nothing orders the two: record an event in non-blocking stream 2 after the first, and make stream 1 wait for it before the second"].assert_eq(&message(gpu.synchronize()));
}

#[test]
fn the_host_must_wait_before_it_reuses_a_copys_source() {
    let run = |before_write: fn(&Gpu, Stream)| {
        let (gpu, [stream, _], address) = two_streams("strict");
        let pinned = Pinned::map(&gpu);
        gpu.copy(stream, address, HOST, 4).unwrap();
        before_write(&gpu, stream);
        pinned.0.lock().unwrap()[3] = 9;
        gpu.synchronize()
    };
    assert_eq!(
        run(|gpu, stream| gpu.synchronize_stream(stream).unwrap()),
        Ok(())
    );
    // The copy may run early, which tells the host nothing.
    assert_eq!(run(|gpu, _| gpu.finish_all()), run(|_, _| {}));
    expect!["race: the host wrote to the 4 bytes at 0x7f0000000000 while a copy in stream 1 was queued to read them. Wait for that stream, or for an event recorded after the copy, before reusing the buffer"].assert_eq(&message(run(|_, _| {})));

    // The device itself may fill the source, and the host may use the bytes beside it.
    let (gpu, [stream, _], address) = two_streams("strict");
    let pinned = Pinned::map(&gpu);
    launch(&gpu, "count", stream, HOST, [1, 4]).unwrap();
    gpu.copy(stream, address, HOST, 4).unwrap();
    gpu.finish_all();
    pinned.0.lock().unwrap()[4] = 9;
    assert_eq!(gpu.synchronize(), Ok(()));
}

/// Every worker's blocks count, and so do those that are run again after a roll-back.
#[test]
fn a_parallel_launch_is_known_to_the_byte() {
    const THREADS: u32 = 1 << 18;
    for kernel in ["store", "store_then_count"] {
        for (offset, expected) in [
            (4, 0),
            (8 * 100_001, 719),
            (8 * 200_000 + 4, 0),
            (8 * (THREADS - 1), 719),
        ] {
            let (gpu, [first, second], address) = two_streams("streams,threads=3");
            gpu.fill(first, address + u64::from(offset), &[1], 4)
                .unwrap();
            launch(&gpu, kernel, second, address, [THREADS, 8]).unwrap();
            assert_eq!(code(gpu.synchronize()), expected, "{kernel} {offset}");
        }
    }
}

#[test]
fn a_waived_kernel_races_with_no_stream() {
    let (gpu, streams, address) = two_streams("strict,allow-race=load");
    launch(&gpu, "store", streams[0], address, [1, 4]).unwrap();
    launch(&gpu, "load", streams[1], address, [1, 4]).unwrap();
    assert_eq!((gpu.synchronize(), gpu.take_findings().len()), (Ok(()), 1));
}

/// The reference: an operation, with all those that are ordered before it.
struct Node {
    stream: usize,
    before: BTreeSet<usize>,
    /// Each word, whether it is written, and whether atomically.
    uses: Vec<(u64, bool, bool)>,
}

fn words(range: Range<u64>, step: usize, writes: bool, is_atomic: bool) -> Vec<(u64, bool, bool)> {
    range
        .step_by(step)
        .map(|word| (word, writes, is_atomic))
        .collect()
}

/// Runs a random program, and returns whether the simulator and the reference find a race.
fn run_random(seed: u64) -> [bool; 2] {
    let (mut random, gpu) = (Rng::with_seed(seed), gpu("streams"));
    let [first, second, free] = [false, false, true].map(|flag| gpu.create_stream(flag).unwrap());
    let (streams, base) = (
        [Stream::DEFAULT, first, second, free],
        gpu.upload(&[0_u32; 64]),
    );
    let events = [0; 2].map(|_| gpu.create_event(false).unwrap());
    let (mut nodes, mut host, mut records) =
        (Vec::<Node>::new(), BTreeSet::new(), [None::<usize>; 2]);
    let mut results = Vec::new();
    for _ in 0..random.u32(5..40) {
        if gpu.status().is_err() {
            break;
        }
        let (own, event, word) = (random.usize(..4), random.usize(..2), random.u64(..28));
        let (stream, at) = (streams[own], base + 4 * word);
        let up_to = |number: usize| nodes[number].before.iter().copied().chain([number]);
        let follows = |other: usize| other == own || other.min(own) == 0 && other.max(own) < 3;
        let mut before = host.clone();
        before.extend(
            (0..nodes.len())
                .filter(|other| follows(nodes[*other].stream))
                .flat_map(up_to),
        );
        let (mut uses, choice) = (Vec::new(), random.u32(0..16));
        results.push(match choice {
            0 => {
                uses = words(word..word + 2, 1, true, false);
                gpu.fill(stream, at, &[1], 8)
            }
            1 => {
                uses = [
                    words(word..word + 2, 1, false, false),
                    words(word + 9..word + 11, 1, true, false),
                ]
                .concat();
                gpu.copy(stream, at + 36, at, 8)
            }
            2 => {
                uses = words(word..word + 1, 1, true, false);
                gpu.write_async(stream, at, &[2; 4])
            }
            3 => {
                uses = words(word..word + 3, 1, false, false);
                host.extend(before.iter().chain([&nodes.len()]));
                gpu.read(stream, at, &mut [0; 12])
            }
            4..8 => {
                let kernel = ["load", "load", "store", "count"][choice as usize - 4];
                uses = words(word..word + 6, 2, kernel != "load", kernel == "count");
                let launched = launch(&gpu, kernel, stream, at, [3, 8]);
                // It may run early, which orders nothing.
                launched
                    .iter()
                    .filter(|_| random.bool())
                    .for_each(|one| gpu.finish(one));
                launched.map(drop)
            }
            8..11 => {
                records[event] = Some(nodes.len());
                gpu.record_event(events[event], stream)
            }
            11..14 if records[event].is_some() => {
                before.extend(records[event].into_iter().flat_map(up_to));
                gpu.wait_event(stream, events[event])
            }
            _ => {
                let (waited, result) = match random.u32(0..5) {
                    0 => ((0..nodes.len()).collect(), gpu.synchronize()),
                    1 | 2 => (before, gpu.synchronize_stream(stream)),
                    _ => (
                        records[event].into_iter().flat_map(up_to).collect(),
                        gpu.synchronize_event(events[event]),
                    ),
                };
                host.extend::<BTreeSet<_>>(waited);
                results.push(result);
                continue;
            }
        });
        nodes.push(Node {
            stream: own,
            before,
            uses,
        });
    }
    results.push(gpu.synchronize());
    let conflict = |a: &Node, b: &Node| {
        let pairs = a
            .uses
            .iter()
            .flat_map(|a| b.uses.iter().map(move |b| (a, b)));
        { pairs }.any(|(a, b)| a.0 == b.0 && (a.1 || b.1) && !(a.2 && b.2))
    };
    let races = nodes.iter().enumerate().any(|(later, node)| {
        (0..later).any(|earlier| !node.before.contains(&earlier) && conflict(&nodes[earlier], node))
    });
    let error = results.into_iter().find_map(Result::err);
    [
        error.is_some_and(|error| message(Err(error)).starts_with("race between streams")),
        races,
    ]
}

#[test]
fn the_check_agrees_with_a_full_happens_before_graph() {
    let mut verdicts = [0; 2];
    for seed in 0..3000 {
        let [found, expected] = run_random(seed);
        assert_eq!(found, expected, "seed {seed}");
        verdicts[usize::from(found)] += 1;
    }
    assert!(verdicts.iter().all(|count| *count > 600), "{verdicts:?}");
}
