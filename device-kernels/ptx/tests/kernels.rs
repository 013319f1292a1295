//! The committed kernels against the CPU, around every boundary of a quad, a warp and a tile.

mod rig;

use bytemuck::Pod;
use gpu_ledger_ptx::geometry::{
    BLOCK_THREADS, SCRATCH_STRIDE, TILE_ITEMS, scratch_words, stride_blocks, tiles,
};
use gpu_ledger_sim::Launch;
use rig::{Array, Rig, unwritten};

const MODES: [&str; 2] = ["strict", "threads=3"];
const TILE: usize = TILE_ITEMS as usize;
const LENGTHS: [usize; 13] = [
    0,
    1,
    2,
    3,
    5,
    127,
    129,
    513,
    TILE - 1,
    TILE,
    TILE + 1,
    3 * TILE,
    70 * TILE + 77,
];

/// Values from all over the range of `u32`.
fn scattered(length: usize) -> Vec<u32> {
    (1..=length as u64)
        .map(|index| {
            (index
                .wrapping_mul(index)
                .wrapping_mul(0x9e37_79b9_7f4a_7c15)
                >> 32) as u32
        })
        .collect()
}

/// Uploads the values `offset` words past an aligned address.
fn upload_at(rig: &Rig, values: &[u32], offset: usize) -> Array<u32> {
    rig.upload(&[&[u32::MAX; 3][..offset], values].concat())
        .skip(offset)
}

fn fresh_scratch(rig: &Rig, reset: &str, items: usize) -> Array<u64> {
    let words = scratch_words(items as u32);
    let scratch = rig.output(words as usize);
    rig.run(
        reset,
        stride_blocks(words),
        BLOCK_THREADS,
        &[&scratch, &words],
    );
    scratch
}

fn check_reduction(rig: Rig) {
    for length in LENGTHS {
        let values = scattered(length);
        for (offset, blocks) in [(0, stride_blocks(length as u32)), (1, 1), (2, 3), (3, 2)] {
            let total = rig.upload(&[7u64]);
            rig.run(
                "reduce_sum",
                blocks,
                BLOCK_THREADS,
                &[&upload_at(&rig, &values, offset), &length, &total],
            );
            let expected = 7 + values.iter().copied().map(u64::from).sum::<u64>();
            assert_eq!(
                rig.download(total),
                [expected],
                "{length} values at offset {offset}"
            );
        }
    }
}

fn check_scan(rig: Rig) {
    for length in LENGTHS {
        let values = scattered(length);
        let running =
            |sum: &mut u32, value: &u32| Some(std::mem::replace(sum, sum.wrapping_add(*value)));
        let expected: Vec<_> = values.iter().scan(0, running).collect();
        for (input_offset, output_offset) in [(0, 0), (1, 0), (0, 3)] {
            let input = upload_at(&rig, &values, input_offset);
            let output = rig
                .output::<u32>(length + output_offset)
                .skip(output_offset);
            let scratch = fresh_scratch(&rig, "scan_reset", length);
            rig.run(
                "scan_exclusive",
                tiles(length as u32),
                BLOCK_THREADS,
                &[&input, &length, &output, &scratch],
            );
            assert!(
                rig.download(output) == expected,
                "{length} values at offsets {input_offset}, {output_offset}"
            );
        }
    }

    // The simulator finishes blocks in order, so a tile never finds unfinished ones before it. Stage 40 of them.
    let (staged, values) = (40, scattered(41 * TILE));
    let mut states = vec![1 << 32 | 3; staged + 2];
    (states[0], states[1], states[3], states[staged + 1]) =
        (staged as u64, 2 << 32 | 9, 2 << 32 | 1000, 0);
    let states = states.iter().map(|state| [*state; SCRATCH_STRIDE as usize]);
    let states = Vec::from_iter(states.flatten());
    let (output, scratch) = (rig.output::<u32>(values.len()), rig.upload(&states));
    rig.run(
        "scan_exclusive",
        1,
        BLOCK_THREADS,
        &[&rig.upload(&values), &values.len(), &output, &scratch],
    );
    assert_eq!(rig.download(output)[staged * TILE], 1000 + 37 * 3);
}

fn check_gather<T: Pod + PartialEq>(
    rig: &Rig,
    column: &[T],
    selection: Array<u32>,
    kept: Array<u32>,
    rows: &[u32],
) {
    let capacity = rig.download(selection).len();
    let output = rig.output::<T>(capacity);
    let name = format!("filter_gather_u{}", 8 * size_of::<T>());
    let blocks = stride_blocks(capacity as u32);
    rig.run(
        &name,
        blocks,
        BLOCK_THREADS,
        &[&rig.upload(column), &selection, &capacity, &kept, &output],
    );
    let mut expected: Vec<_> = rows.iter().map(|row| column[*row as usize]).collect();
    expected.resize(capacity, unwritten());
    assert!(
        rig.download(output) == expected,
        "{name} of {} rows",
        column.len()
    );
}

fn check_filter(ptx: &str) {
    let rig = Rig::new(ptx);
    for length in LENGTHS {
        let keys = scattered(length);
        let (first, all) = (keys.first().copied().unwrap_or(0), length as u32);
        let cases = [
            (1 << 30, 3 << 30, all, all),
            (0, u32::MAX, all, all),
            (0, u32::MAX, all / 2, all),
            (0, 1 << 31, all, all / 4),
            (0, 1 << 31, all + 1, all),
            (first, first, all, 0),
            (9, 8, all, 5),
        ];
        for (low, high, rows, capacity) in cases {
            let input_overflowed = rows > all;
            let is_kept =
                |row: &u32| !input_overflowed && (low..=high).contains(&keys[*row as usize]);
            let expected: Vec<_> = (0..rows).filter(is_kept).collect();
            let count = if input_overflowed {
                u32::MAX
            } else {
                expected.len() as u32
            };
            let (selection, kept) = (rig.output::<u32>(capacity as usize), rig.output::<u32>(1));
            let scratch = fresh_scratch(&rig, "filter_reset", length);
            let input = upload_at(&rig, &keys, usize::from(rows < all));
            rig.run(
                "filter_select",
                tiles(all),
                BLOCK_THREADS,
                &[
                    &input,
                    &length,
                    &rig.upload(&[rows]),
                    &low,
                    &high,
                    &selection,
                    &capacity,
                    &kept,
                    &scratch,
                ],
            );
            assert_eq!(
                rig.download(kept),
                [count],
                "{rows} of {length} rows in {low}..={high}"
            );

            let bytes: Vec<_> = keys.iter().map(|key| *key as u8).collect();
            let wide: Vec<_> = keys
                .iter()
                .map(|key| u64::from(*key) * 0x1_0000_0001)
                .collect();
            check_gather(&rig, &bytes, selection, kept, &expected);
            check_gather(&rig, &keys, selection, kept, &expected);
            check_gather(&rig, &wide, selection, kept, &expected);
        }
    }
}

/// Factors 90 matrices of 3 rows, which is more than one block holds. Each is `L Lᵀ - I` for a small whole `L`.
fn check_cholesky(ptx: &str) {
    let (count, slots) = (90u32, BLOCK_THREADS / 3);
    let corners = || (0..count).map(|matrix| f64::from(matrix + 1));
    let matrix = |c: f64| [3.0, 2.0, 6.0, 2.0, 16.0, 23.0, 6.0, 23.0, 33.0 + c * c];
    let rig = Rig::new(ptx);
    let diagonal = rig.upload(&corners().map(matrix).collect::<Vec<_>>());
    let (factors, pivots) = (
        rig.output::<[f64; 6]>(count as usize),
        rig.output::<[f64; 3]>(count as usize),
    );
    let mut launch = Launch::new([count.div_ceil(slots), 1, 1], [BLOCK_THREADS, 1, 1]);
    launch.shared_bytes = slots * 6 * 8;
    rig.try_run(
        "arrow_factor_blocks",
        &launch,
        &[&diagonal, &count, &3u32, &1f64, &factors, &pivots],
    )
    .unwrap();
    assert_eq!(
        rig.download(factors),
        corners()
            .map(|c| [2.0, 1.0, 3.0, 4.0, 5.0, c])
            .collect::<Vec<_>>()
    );
    assert_eq!(
        rig.download(pivots),
        corners().map(|c| [4.0, 16.0, c * c]).collect::<Vec<_>>()
    );
}

#[test]
fn the_cholesky_factors_are_packed_by_columns() {
    check_cholesky(gpu_ledger_ptx::pipelines::ARROW);
}

#[test]
fn the_reduction_adds_the_sum_to_its_total() {
    for options in MODES {
        check_reduction(Rig::with_options(gpu_ledger_ptx::REDUCE, options));
    }
}

#[test]
fn the_prefix_sum_is_exclusive_and_wraps() {
    for options in MODES {
        check_scan(Rig::with_options(gpu_ledger_ptx::SCAN, options));
    }
}

#[test]
fn the_filter_keeps_order_counts_all_and_writes_within_capacity() {
    check_filter(gpu_ledger_ptx::FILTER);
}

#[test]
#[ignore = "needs the folder that `cargo xtask kernel-report --twins-to` writes, in GPU_LEDGER_TWINS"]
fn the_twins_do_the_same_work() {
    let folder = std::path::PathBuf::from(
        std::env::var_os("GPU_LEDGER_TWINS").expect("GPU_LEDGER_TWINS is not set"),
    );
    let twin = |file| std::fs::read_to_string(folder.join(file)).unwrap();
    check_reduction(Rig::new(&twin("reduce.ptx")));
    check_scan(Rig::new(&twin("scan.ptx")));
    check_filter(&twin("filter.ptx"));
    check_cholesky(&twin("pipelines/arrow.ptx"));
}
