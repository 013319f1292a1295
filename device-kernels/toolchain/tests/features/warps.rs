//! The part of the warp module that came with Rust-CUDA's repository.

use crate::rig::Rig;
use crate::{SM_90_WITH_MESSAGES, load};

#[test]
#[ignore = "needs rust-src"]
fn a_shuffle_moves_128_bits_or_a_users_type() {
    let expected = (0..32).map(|lane| [0, 100, 200, 300, 0, 0].map(|base| base + (lane ^ 1)));
    assert_eq!(
        load("warps").each_thread::<[u32; 6]>("wide_shuffles", 32, &[]),
        Vec::from_iter(expected)
    );
}

#[test]
#[ignore = "needs rust-src"]
fn a_reduction_is_the_same_with_and_without_its_instruction() {
    let expected = |lane: i32| {
        let values = (lane % 2..32).step_by(2).map(|lane| 7 * lane - 50);
        let unsigned = values.clone().map(|value| value as u32);
        let both = |combine: fn(i32, i32) -> i32| [values.clone().reduce(combine).unwrap(); 2];
        [
            both(|a, b| a + b),
            [
                values.clone().min().unwrap(),
                unsigned.clone().min().unwrap() as i32,
            ],
            [
                values.clone().max().unwrap(),
                unsigned.max().unwrap() as i32,
            ],
            both(|a, b| a & b),
            both(|a, b| a | b),
            both(|a, b| a ^ b),
        ]
    };
    let sm_90 = SM_90_WITH_MESSAGES.only(|kernel| kernel.name() == "reductions");
    assert!(sm_90.text().contains("redux.sync"));
    for rig in [load("warps"), Rig::new(sm_90.text())] {
        assert_eq!(
            rig.each_thread::<[[i32; 2]; 6]>("reductions", 32, &[]),
            Vec::from_iter((0..32).map(expected))
        );
    }
}

#[test]
#[ignore = "needs rust-src"]
fn a_match_compares_every_bit() {
    let expected = (0..32).map(|lane| {
        let (eighth, half) = (0xff << (lane / 8 * 8), 0xffff << (lane / 16 * 16));
        [u32::MAX, eighth, half, eighth, u32::MAX, 0]
    });
    assert_eq!(
        load("warps").each_thread::<[u32; 6]>("matches", 32, &[]),
        Vec::from_iter(expected)
    );
}
