use cuda_std::kernel;
use cuda_std::warp::*;

const ALL: u32 = u32::MAX;

#[kernel]
pub unsafe fn shuffles(operand: u32, width: u32, out: *mut [[u64; 2]; 4]) {
    let value = u64::from(lane_id()) * 0x1_0000_0001;
    *out.add(lane_id() as usize) = [
        warp_shuffle_idx(ALL, value, operand, width),
        warp_shuffle_up(ALL, value, operand, width),
        warp_shuffle_down(ALL, value, operand, width),
        warp_shuffle_xor(ALL, value, operand, width),
    ]
    .map(|(value, in_range)| [value, in_range.into()]);
}

#[kernel]
pub unsafe fn shuffled_types(out: *mut [f64; 4]) {
    let lane = lane_id();
    *out.add(lane as usize) = [
        warp_shuffle_xor(ALL, -(lane as i8), 1, 32).0.into(),
        warp_shuffle_xor(ALL, lane as f32 + 0.5, 1, 32).0.into(),
        warp_shuffle_xor(ALL, f64::from(lane) + 0.1, 1, 32).0,
        warp_shuffle_xor(ALL, cuda_std::f16::from_f32(lane as f32), 1, 32)
            .0
            .into(),
    ];
}

#[kernel]
pub unsafe fn votes(out: *mut [u32; 5]) {
    let lane = lane_id();
    let half = if lane < 16 { 0xffff } else { 0xffff_0000 };
    *out.add(lane as usize) = [
        warp_vote_ballot(ALL, lane % 4 == 1),
        warp_vote_all(ALL, lane != 20).into(),
        warp_vote_any(ALL, lane == 20).into(),
        warp_vote_all(half, lane != 20).into(),
        warp_vote_any(half, lane == 20).into(),
    ];
}

/// A user's own type, implemented as Rust-CUDA's repository has the trait.
#[derive(Clone, Copy)]
struct Pair(u32, f32);

impl WarpShuffleValue for Pair {
    unsafe fn shuffle(
        mode: WarpShuffleMode,
        mask: u32,
        value: Self,
        operand: u32,
        width: u32,
    ) -> (Self, bool) {
        let (first, in_range) = u32::shuffle(mode, mask, value.0, operand, width);
        (
            Self(first, f32::shuffle(mode, mask, value.1, operand, width).0),
            in_range,
        )
    }
}

#[kernel]
pub unsafe fn wide_shuffles(out: *mut [u32; 6]) {
    let lane = lane_id();
    let wide = (0..4).fold(0, |wide, word| {
        wide | u128::from(lane + 100 * word) << (32 * word)
    });
    let (wide, _) = warp_shuffle_xor(ALL, wide as i128, 1, 32);
    let (pair, _) = warp_shuffle_xor(ALL, Pair(lane, lane as f32), 1, 32);
    let word = |index: u32| (wide >> (32 * index)) as u32;
    *out.add(lane as usize) = [word(0), word(1), word(2), word(3), pair.0, pair.1 as u32];
}

/// Over the lanes of the caller's parity.
#[kernel]
pub unsafe fn reductions(out: *mut [[i32; 2]; 6]) {
    use WarpReductionOp::*;
    let lane = lane_id();
    let (mask, value) = (0x5555_5555 << (lane % 2), 7 * lane as i32 - 50);
    *out.add(lane as usize) = [Add, Min, Max, And, Or, Xor].map(|op| {
        [
            warp_reduce(mask, value, op),
            warp_reduce(mask, value as u32, op) as i32,
        ]
    });
}

#[kernel]
pub unsafe fn matches(out: *mut [u32; 6]) {
    let lane = lane_id();
    *out.add(lane as usize) = [
        activemask(),
        warp_match_any(ALL, lane / 8),
        warp_match_any(ALL, u64::from(lane / 16) << 32),
        warp_match_any(ALL, (lane / 8) as f32 / 8.0),
        warp_match_all(ALL, -1.5f64).unwrap_or(0),
        warp_match_all(ALL, i32::from(lane == 31)).unwrap_or(0),
    ];
}
