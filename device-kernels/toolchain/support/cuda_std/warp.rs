//! Operations across the lanes of a warp, with the names and types of Rust-CUDA's repository.
//!
//! `device-kernels/cuda-std` compiles this file for the host too, with intrinsics that panic.

#[cfg(target_os = "cuda")]
use core::arch::asm;

intrinsics! {
    shuffle_idx(mask: u32, value: u32, lane: u32, control: u32) -> u32 = "shfl.sync.idx.i32";
    shuffle_up(mask: u32, value: u32, delta: u32, control: u32) -> u32 = "shfl.sync.up.i32";
    shuffle_down(mask: u32, value: u32, delta: u32, control: u32) -> u32 = "shfl.sync.down.i32";
    shuffle_xor(mask: u32, value: u32, lane_mask: u32, control: u32) -> u32 = "shfl.sync.bfly.i32";
    vote_all(mask: u32, predicate: bool) -> bool = "vote.all.sync";
    vote_any(mask: u32, predicate: bool) -> bool = "vote.any.sync";
    vote_ballot(mask: u32, predicate: bool) -> u32 = "vote.ballot.sync";
    match_32(mask: u32, value: u32) -> u32 = "match.any.sync.i32";
    match_64(mask: u32, value: u64) -> u32 = "match.any.sync.i64";
    reduce_add(value: u32, mask: u32) -> u32 = "redux.sync.add";
    reduce_and(value: u32, mask: u32) -> u32 = "redux.sync.and";
    reduce_or(value: u32, mask: u32) -> u32 = "redux.sync.or";
    reduce_xor(value: u32, mask: u32) -> u32 = "redux.sync.xor";
    reduce_min_u32(value: u32, mask: u32) -> u32 = "redux.sync.umin";
    reduce_max_u32(value: u32, mask: u32) -> u32 = "redux.sync.umax";
    reduce_min_i32(value: i32, mask: u32) -> i32 = "redux.sync.min";
    reduce_max_i32(value: i32, mask: u32) -> i32 = "redux.sync.max";
    warp_barrier(mask: u32) = "bar.warp.sync";
    lane() -> u32 = "read.ptx.sreg.laneid";
}

/// The number of threads in a warp.
pub const WARP_SIZE: u32 = 32;

/// The caller's lane, from 0 to 31.
#[inline(always)]
pub fn lane_id() -> u32 {
    // SAFETY: this only reads a special register.
    unsafe { lane() }
}

/// The lanes that are executing this call together, one bit each.
#[inline(always)]
pub fn activemask() -> u32 {
    let mask;
    // SAFETY: this only writes a register. LLVM's intrinsic needs a newer PTX version than it assumes for sm_70.
    unsafe { asm!("activemask.b32 {};", out(reg32) mask) };
    mask
}

/// Waits for every lane of `mask`, and orders their memory accesses.
///
/// # Safety
/// `mask` must hold the caller, and every lane in it must make the same call.
#[inline(always)]
pub unsafe fn sync_warp(mask: u32) {
    warp_barrier(mask)
}

/// Which lane a shuffle reads from.
#[derive(Clone, Copy)]
#[repr(u32)]
pub enum WarpShuffleMode {
    /// A given lane.
    Idx,
    /// A lane below the caller.
    Up,
    /// A lane above the caller.
    Down,
    /// The caller's lane xor a mask.
    Xor,
}

/// A value that a shuffle can move. Implement one of the two methods.
pub trait WarpShuffleValue: Copy {
    /// Passes each 32-bit word of the value through `shuffle`.
    fn map_words(self, _shuffle: impl Fn(u32) -> u32) -> Self {
        const { panic!("implement `WarpShuffleValue::map_words` or `WarpShuffleValue::shuffle`") }
    }

    /// The shuffle that `mode` selects.
    ///
    /// # Safety
    /// As for [`warp_shuffle_idx`].
    #[inline(always)]
    unsafe fn shuffle(
        mode: WarpShuffleMode,
        mask: u32,
        value: Self,
        operand: u32,
        width: u32,
    ) -> (Self, bool) {
        assert!(
            width.is_power_of_two() && width <= WARP_SIZE,
            "a shuffle's width is a power of two up to 32"
        );
        let (lane, step) = (lane_id(), operand % WARP_SIZE);
        let groups = (WARP_SIZE - width) << 8;
        match mode {
            WarpShuffleMode::Idx => (
                value.map_words(|word| shuffle_idx(mask, word, operand, groups | 31)),
                true,
            ),
            WarpShuffleMode::Up => (
                value.map_words(|word| shuffle_up(mask, word, operand, groups)),
                lane % width >= step,
            ),
            WarpShuffleMode::Down => (
                value.map_words(|word| shuffle_down(mask, word, operand, groups | 31)),
                lane % width + step < width,
            ),
            WarpShuffleMode::Xor => (
                value.map_words(|word| shuffle_xor(mask, word, operand, groups | 31)),
                lane ^ step <= lane | (width - 1),
            ),
        }
    }
}

/// Written as a shift and an or, this is folded into the caller's arithmetic, and costs more than the move it is.
#[inline(always)]
fn join(low: u32, high: u32) -> u64 {
    let joined;
    // SAFETY: this only moves registers.
    unsafe {
        asm!("mov.b64 {}, {{{}, {}}};", out(reg64) joined, in(reg32) low, in(reg32) high, options(pure, nomem, nostack));
    }
    joined
}

macro_rules! shuffle_values {
    ($($($ty:ty),+ => |$value:ident, $shuffle:ident| $body:expr;)*) => {$($(
        impl WarpShuffleValue for $ty {
            #[inline(always)]
            fn map_words(self, $shuffle: impl Fn(u32) -> u32) -> Self {
                let $value = self;
                $body
            }
        }
    )+)*};
}

shuffle_values! {
    u8, i8, u16, i16, u32, i32 => |value, shuffle| shuffle(value as u32) as Self;
    u64, i64, usize, isize => |value, shuffle| {
        join(shuffle(value as u32), shuffle((value >> 32) as u32)) as Self
    };
    u128, i128 => |value, shuffle| {
        let half = |shift: u32| u128::from(((value >> shift) as u64).map_words(&shuffle)) << shift;
        (half(0) | half(64)) as Self
    };
    f32, f64, crate::f16, crate::bf16 => |value, shuffle| Self::from_bits(value.to_bits().map_words(shuffle));
}

macro_rules! shuffles {
    ($($(#[$doc:meta])* $name:ident($operand:ident) = $mode:ident;)*) => {$(
        $(#[$doc])*
        ///
        /// The warp is split into groups of `width` lanes. If the source lane is outside the caller's group, the
        /// result is the caller's own value and `false`.
        ///
        /// # Safety
        /// `mask` must hold the caller and the source lane, and every lane in it must make the same call.
        ///
        /// # Panics
        /// If `width` is not a power of two up to 32.
        #[inline(always)]
        pub unsafe fn $name<T: WarpShuffleValue>(mask: u32, value: T, $operand: u32, width: u32) -> (T, bool) {
            T::shuffle(WarpShuffleMode::$mode, mask, value, $operand, width)
        }
    )*};
}

shuffles! {
    /// Reads `value` from lane `idx % width` of the caller's group.
    warp_shuffle_idx(idx) = Idx;
    /// Reads `value` from the lane `delta` below the caller.
    warp_shuffle_up(delta) = Up;
    /// Reads `value` from the lane `delta` above the caller.
    warp_shuffle_down(delta) = Down;
    /// Reads `value` from the lane whose number is the caller's xor `lane_mask`. Earlier groups are in reach too.
    warp_shuffle_xor(lane_mask) = Xor;
}

macro_rules! votes {
    ($($(#[$doc:meta])* $name:ident -> $result:ty = $intrinsic:ident;)*) => {$(
        $(#[$doc])*
        ///
        /// # Safety
        /// `mask` must hold the caller, and every lane in it must make the same call.
        #[inline(always)]
        pub unsafe fn $name(mask: u32, predicate: bool) -> $result {
            $intrinsic(mask, predicate)
        }
    )*};
}

votes! {
    /// Whether `predicate` holds in every lane of `mask`.
    warp_vote_all -> bool = vote_all;
    /// Whether `predicate` holds in any lane of `mask`.
    warp_vote_any -> bool = vote_any;
    /// The lanes of `mask` in which `predicate` holds, one bit each.
    warp_vote_ballot -> u32 = vote_ballot;
}

/// How [`warp_reduce`] combines values.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub enum WarpReductionOp {
    /// The sum, which wraps.
    Add,
    /// The least.
    Min,
    /// The greatest.
    Max,
    /// Bitwise and.
    And,
    /// Bitwise or.
    Or,
    /// Bitwise exclusive or.
    Xor,
}

/// A value that [`warp_reduce`] can combine.
pub trait WarpReduceValue: Sized {
    /// # Safety
    /// As for [`warp_reduce`].
    unsafe fn reduce(mask: u32, value: Self, op: WarpReductionOp) -> Self;
}

macro_rules! reduce_values {
    ($($ty:ty: $min:ident $max:ident;)*) => {$(
        impl WarpReduceValue for $ty {
            #[inline(always)]
            unsafe fn reduce(mask: u32, value: Self, op: WarpReductionOp) -> Self {
                if cfg!(target_feature = "compute_80") {
                    return match op {
                        WarpReductionOp::Add => reduce_add(value as u32, mask) as Self,
                        WarpReductionOp::Min => $min(value, mask),
                        WarpReductionOp::Max => $max(value, mask),
                        WarpReductionOp::And => reduce_and(value as u32, mask) as Self,
                        WarpReductionOp::Or => reduce_or(value as u32, mask) as Self,
                        WarpReductionOp::Xor => reduce_xor(value as u32, mask) as Self,
                    };
                }
                // Older GPUs have no `redux`, so each lane reads every lane of the mask in turn.
                let lowest = |lanes: u32| warp_shuffle_idx(mask, value, lanes.trailing_zeros(), WARP_SIZE).0;
                let (mut total, mut lanes) = (lowest(mask), mask & mask.wrapping_sub(1));
                while lanes != 0 {
                    let other = lowest(lanes);
                    total = match op {
                        WarpReductionOp::Add => total.wrapping_add(other),
                        WarpReductionOp::Min => total.min(other),
                        WarpReductionOp::Max => total.max(other),
                        WarpReductionOp::And => total & other,
                        WarpReductionOp::Or => total | other,
                        WarpReductionOp::Xor => total ^ other,
                    };
                    lanes &= lanes - 1;
                }
                total
            }
        }
    )*};
}

reduce_values! {
    u32: reduce_min_u32 reduce_max_u32;
    i32: reduce_min_i32 reduce_max_i32;
}

/// Combines `value` over the lanes of `mask`. From sm_80 on it is one instruction.
///
/// # Safety
/// `mask` must hold the caller, and every lane in it must make the same call.
#[inline(always)]
pub unsafe fn warp_reduce<T: WarpReduceValue>(mask: u32, value: T, op: WarpReductionOp) -> T {
    T::reduce(mask, value, op)
}

/// A value that lanes can compare, bit for bit.
pub trait WarpMatchValue: Sized {
    /// # Safety
    /// As for [`warp_match_any`].
    unsafe fn match_any(mask: u32, value: Self) -> u32;

    /// # Safety
    /// As for [`warp_match_all`].
    #[inline(always)]
    unsafe fn match_all(mask: u32, value: Self) -> Option<u32> {
        (Self::match_any(mask, value) == mask).then_some(mask)
    }
}

macro_rules! match_values {
    ($($($ty:ty),+ => $intrinsic:ident($bits:ty);)*) => {$($(
        impl WarpMatchValue for $ty {
            #[inline(always)]
            unsafe fn match_any(mask: u32, value: Self) -> u32 {
                $intrinsic(mask, <$bits>::from_ne_bytes(value.to_ne_bytes()))
            }
        }
    )+)*};
}

match_values! {
    u32, i32, f32 => match_32(u32);
    u64, i64, f64 => match_64(u64);
}

/// The lanes of `mask` that have the caller's `value`, one bit each.
///
/// # Safety
/// `mask` must hold the caller, and every lane in it must make the same call.
#[inline(always)]
pub unsafe fn warp_match_any<T: WarpMatchValue>(mask: u32, value: T) -> u32 {
    T::match_any(mask, value)
}

/// `mask`, if all of its lanes have the same `value`.
///
/// # Safety
/// `mask` must hold the caller, and every lane in it must make the same call.
#[inline(always)]
pub unsafe fn warp_match_all<T: WarpMatchValue>(mask: u32, value: T) -> Option<u32> {
    T::match_all(mask, value)
}
