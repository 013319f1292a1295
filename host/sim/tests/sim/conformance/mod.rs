//! CUDA C++ kernels, compiled by NVRTC, against the same jobs written in Rust.

mod classics;
mod control;
mod cooperation;
mod memory;
mod numbers;

use gpu_ledger_sim::Launch;

use crate::harness::{Gpu, cuda_ptx, line, random_words};

const WORDS: usize = 4096;
const THREADS: usize = 1024;

/// Runs a kernel on the fast paths and in strict mode, and returns both outputs.
pub(crate) fn outputs(file: &str, kernel: &str, launch: Launch) -> [Vec<u32>; 2] {
    let (ptx, input) = (cuda_ptx(file), random_words(WORDS));
    ["threads=2", "strict"].map(|options| {
        let gpu = Gpu::new(options, &ptx);
        let output = gpu.upload(&[0_u32; WORDS]);
        gpu.run(kernel, launch, &[gpu.upload(&input), output]);
        gpu.download::<u32>(output, WORDS)
    })
}

/// The input and the output of a kernel whose result does not depend on the order of its threads.
fn run_with(file: &str, kernel: &str, launch: Launch) -> (Vec<u32>, Vec<u32>) {
    let [fast, strict] = outputs(file, kernel, launch);
    assert_eq!(fast, strict);
    (random_words(WORDS), fast)
}

pub(crate) fn run(file: &str, kernel: &str) -> (Vec<u32>, Vec<u32>) {
    run_with(file, kernel, line(4, 256))
}

/// Tests of kernels in which each thread gives one word. Arithmetic on `W` wraps, as C's does.
macro_rules! each_thread {
    ($file:literal: $($kernel:ident = |$input:ident, $i:ident| $expected:expr;)*) => {$(
        #[test]
        fn $kernel() {
            let (input, output) = super::run($file, stringify!($kernel));
            let input = Vec::from_iter(input.into_iter().map(W));
            let expected = |$input: &[W<u32>], $i: usize| -> W<u32> { $expected };
            for i in 0..super::THREADS {
                assert_eq!(output[i], expected(&input, i).0, "thread {i}");
            }
        }
    )*};
}
use each_thread;
use std::num::Wrapping as W;

fn wide(input: &[W<u32>], i: usize) -> u64 {
    u64::from(input[2 * i + 1].0) << 32 | u64::from(input[2 * i].0)
}

fn fold(bits: u64) -> W<u32> {
    W((bits ^ bits >> 32) as u32)
}

/// The aligned group of `size` threads that holds thread `i`.
fn group(i: usize, size: usize) -> std::ops::Range<usize> {
    i - i % size..i - i % size + size
}
