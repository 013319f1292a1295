//! Each kernel fails in the way that `case` selects. The tests pin the lines of this file.

use cuda_std::prelude::*;

fn element(values: &[u32], index: usize) -> u32 {
    values[index]
}

#[inline(never)]
fn not_inlined(values: &[u32], index: usize) -> u32 {
    element(values, index) + 1
}

#[kernel]
pub unsafe fn faults(case: u32, values: &[u32], out: *mut u32) {
    let length = values.len();
    let beyond = values[0] as usize;
    *out = match case {
        0 => values[beyond],
        1 => element(values, beyond + 1),
        2 => not_inlined(values, beyond),
        3 => *values.get(beyond + 2).unwrap(),
        4 => u32::try_from(length << 40).expect("too long"),
        5 => panic!("case {case}"),
        6 => case / values[1],
        7 => values[beyond..].iter().sum(),
        8 => values.as_ptr().add(beyond).read_volatile(),
        _ => 0,
    };
}

#[kernel]
pub unsafe fn checked_in_debug(value: u32, out: *mut u32) {
    debug_assert!(value != 7, "seven");
    *out = value + 1;
}
