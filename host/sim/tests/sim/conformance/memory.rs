use gpu_ledger_sim::Launch;

use super::{THREADS, W, each_thread, fold, run, run_with, wide};
use crate::harness::{Gpu, cuda_ptx, line};

each_thread! { "memory":
    local_sort = |input, i| {
        let mut items = input[i..i + 12].to_vec();
        items.sort();
        items[i % 12]
    };
    generic_addresses = |input, i| input[i] + W([2, 104, 201][i % 3]);
    async_copies = |input, i| input[4 * i + 3] + input[2 * (i ^ 1)];
    heap = |input, i| input[i + input[i].0 as usize % 5];
    histogram = |input, i| W(input[..THREADS].iter().filter(|x| x.0 as usize % 64 == i).count() as u32);
}

#[test]
fn vectors() {
    let (input, output) = run("memory", "vectors");
    let input = Vec::from_iter(input.into_iter().map(W));
    for (i, actual) in output.chunks(4).enumerate() {
        let (v, pair) = (&input[4 * i..], 2 * (1023 - i));
        let difference = fold(wide(&input, pair).wrapping_sub(wide(&input, pair + 1)));
        let expected = [
            v[3],
            v[0] + v[1] + v[2],
            (input[i] & W(255)) + (input[i] >> 24),
            difference,
        ];
        assert_eq!(actual, expected.map(|word| word.0));
    }
}

#[test]
fn module_variables() {
    let gpu = Gpu::new("strict", &cuda_ptx("memory"));
    let out = gpu.alloc(24).unwrap();
    gpu.run("module_variables", line(2, 3), &[0, out]);
    let weights = [[1, -2, 0], [30, 40, -50]];
    let expected = (0..6).map(|i| weights[i % 2][i % 3] + i32::from(b"ulate"[i % 5]) + 5);
    assert_eq!(gpu.download::<i32>(out, 6), Vec::from_iter(expected));
    assert_eq!(gpu.variable("counter"), 6);
}

#[test]
fn dynamic_shared() {
    let mut launch = line(4, 256);
    launch.shared_bytes = 1024;
    let (input, output) = run_with("memory", "dynamic_shared", launch);
    let expected = (0..THREADS).map(|i| input[i ^ 255].wrapping_add(input[i ^ 1] & 255));
    assert_eq!(output[..THREADS], Vec::from_iter(expected));
}

#[test]
fn transpose() {
    let (input, output) = run_with("memory", "transpose", Launch::new([4, 4, 1], [16, 16, 1]));
    assert_eq!(
        output,
        Vec::from_iter((0..4096).map(|i| input[i % 64 * 64 + i / 64]))
    );
}

#[test]
fn atomics() {
    let (input, output) = run("memory", "atomics");
    let values = || input[..THREADS].iter().copied();
    let sum: u64 = values().map(u64::from).sum();
    let expected = [
        values().max_by_key(|x| *x as i32).unwrap(),
        values().min_by_key(|x| *x as i32).unwrap(),
        values().fold(0, |all, x| all ^ x),
        1024 % 100,
        512f32.to_bits(),
        0xfffff,
        sum as u32,
        (sum >> 32) as u32,
        0,
        (256f64.to_bits() >> 32) as u32,
        3 * 1024,
        2000 - 1024,
    ];
    assert_eq!(output[..12], expected);
}
