//! The host's memory: the device's allocations, and a bounded amount for each running block. The
//! whole process is measured, so there is one test here.

use gpu_ledger_sim::{Device, Launch, Stream};
use peak_alloc::PeakAlloc;

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

const MIB: usize = 1 << 20;
const THREADS: u32 = 256;

/// Thread `i` adds 1 to word `i * step`, wrapped into the array by `mask`.
const PTX: &str = ".version 8.0 .target sm_90 .address_size 64
    .visible .entry raise(.param .u64 words, .param .u32 step, .param .u32 mask) {
    .reg .b32 i, x; .reg .b64 at; .shared .b32 tile[256]; .local .b32 own[16];
    mov.u32 i, %ctaid.x; mov.u32 x, %tid.x; mad.lo.u32 i, i, 256, x;
    st.shared.u32 [tile], 0; st.local.u32 [own], i;
    ld.param.u32 x, [step]; mul.lo.u32 i, i, x; ld.param.u32 x, [mask]; and.b32 i, i, x;
    ld.param.u64 at, [words]; mad.wide.u32 at, i, 4, at;
    ld.global.u32 x, [at]; add.u32 x, x, 1; st.global.u32 [at], x; }";

/// The most that the heap holds beyond the array, from its allocation to the end of a launch.
fn extra_bytes(options: &str, words: usize, threads: usize, step: u32) -> usize {
    let device = Device::new(options.parse().unwrap());
    let kernel = device.function(device.load_module(PTX).unwrap(), "raise");
    let mut values = Vec::from_iter(0..words as u32);
    let before = HEAP.current_usage();
    HEAP.reset_peak_usage();

    let array = device.alloc(4 * words as u64).unwrap();
    (device.write(Stream::DEFAULT, array, bytemuck::cast_slice(&values))).unwrap();
    let launch = Launch::new([threads as u32 / THREADS, 1, 1], [THREADS, 1, 1]);
    let parameters = [array, (words as u64 - 1) << 32 | u64::from(step)];
    (device.launch(kernel.unwrap(), &launch, bytemuck::cast_slice(&parameters))).unwrap();
    (device.read(
        Stream::DEFAULT,
        array,
        bytemuck::cast_slice_mut(&mut values),
    ))
    .unwrap();

    let raised = (0..).zip(&values).filter(|(old, new)| **new == old + 1);
    assert_eq!(raised.count(), threads);
    HEAP.peak_usage() - before - 4 * words
}

#[test]
fn a_launch_takes_no_more_for_more_blocks_or_more_data() {
    // 65,536 blocks update 64 MiB, in order and then on two workers.
    let words = 16 * MIB;
    let in_order = extra_bytes("threads=1", words, words, 1);
    assert!(in_order < MIB / 8, "{in_order}");
    let streaming = extra_bytes("threads=2", words, words, 1);
    assert!((MIB..2 * 4 * MIB).contains(&streaming), "{streaming}");

    // Each thread writes to another page, so every page is copied.
    let scattered = extra_bytes("threads=2", words, 1 << 17, 1025);
    assert!((4 * MIB..2 * 16 * MIB).contains(&scattered), "{scattered}");

    // A bit for each byte of the array, and 2 bytes for each byte that the launch reads and writes.
    // The vector of records may be twice as long as it needs to be.
    let strict = extra_bytes("strict", MIB, MIB, 1);
    assert!((8 * MIB..13 * MIB).contains(&strict), "{strict}");
    let sparse = extra_bytes("strict", MIB, 1024, 1);
    assert!((MIB / 2..MIB).contains(&sparse), "{sparse}");
}
