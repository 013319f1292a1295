//! CUDA C++ kernels that are left out of the debug build's run. Some need sm_90. The others use
//! libcu++'s bit-fields, which a debug build sets by reading unwritten memory.

use crate::conformance::{outputs, run};
use crate::harness::line;

/// Checks that each thread gives the wrapping sum of a range of the input.
fn assert_sums(kernel: &str, range: impl Fn(usize) -> std::ops::Range<usize>) {
    let (input, output) = run("barriers", kernel);
    let sum = |i| input[range(i)].iter().copied().fold(0, u32::wrapping_add);
    assert_eq!(output[..1024], Vec::from_iter((0..1024).map(sum)));
}

#[test]
fn copy_then_wait() {
    assert_sums("copy_then_wait", |i| i ^ 255..(i ^ 255) + 1);
}

#[test]
fn producers_and_consumers() {
    assert_sums("producers_and_consumers", |i| {
        if i % 256 < 100 {
            i + 156..i + 159
        } else {
            0..0
        }
    });
}

#[test]
fn staged_pipeline() {
    assert_sums("staged_pipeline", |i| i ^ 255..(i ^ 255) + 3);
}

#[test]
fn vector_atomics() {
    for output in outputs("hopper", "vector_atomics", line(4, 256)) {
        let sums = [1, 2, 0, 0, 3, 4, 5, 6].map(|step| (1024.0 * step as f32).to_bits());
        assert_eq!(output[..8], sums);
        // Each value that an element had was returned to one thread.
        let returned: u32 = output[8..1032].iter().sum();
        assert_eq!(returned, 12 * (0..1024).sum::<u32>());
    }
}

#[test]
fn wide_atomics() {
    for output in outputs("hopper", "wide_atomics", line(4, 256)) {
        assert_eq!(output[..4], [10, 0, 1024, 0]);
        // Each pair was taken out whole by one thread, or is still there.
        let mut sums = [&output[8..1032], &[output[4] + output[6]]].concat();
        sums.sort();
        assert!(sums.into_iter().eq((0..=1024).map(|i| 4 * i)));
    }
}
