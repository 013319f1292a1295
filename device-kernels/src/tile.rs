//! A running sum across the blocks of one launch, by decoupled look-back (Merrill and Garland, 2016).
//!
//! Each block takes one tile of the input, publishes the tile's total, and adds up what the tiles before it have
//! published. So the input is read once. Tiles are handed out by a counter, not by block index: a block then waits only
//! for blocks that have started, in whatever order the device runs them.
//!
//! The scratch memory holds the counter and then a state for each tile, `SCRATCH_STRIDE` words apart. They are all zero
//! before the launch.

use cuda_std::atomic::intrinsics::{
    atomic_fetch_add_relaxed_u32_device, atomic_load_relaxed_64_device,
    atomic_store_relaxed_64_device,
};
use cuda_std::{shared_array, thread};

use crate::block::{WARPS, grid_stride};
use crate::geometry::{BLOCK_THREADS, SCRATCH_STRIDE, TILE_ITEMS};
use crate::warp::{self, WARP_SIZE};

/// Four values that move in one 16-byte access.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub struct Quad(pub [u32; 4]);

/// The quads that each thread takes.
pub const QUADS: usize = (TILE_ITEMS / BLOCK_THREADS / 4) as usize;

/// The values from one of a thread's quads to its next. The other lanes' lie between, so each access is coalesced.
pub const QUAD_STRIDE: usize = 4 * WARP_SIZE as usize;

const STRIDE: usize = SCRATCH_STRIDE as usize;

// A state is a sum in its low half and one of these in its high half. Being one word, it needs no fence.
const PENDING: u32 = 0;
const OWN_TOTAL: u32 = 1;
const RUNNING_TOTAL: u32 = 2;

/// Sets the counter and the states to zero.
///
/// # Safety
/// `scratch` must hold `words` words.
#[inline(always)]
pub unsafe fn reset(scratch: *mut u64, words: u32) {
    for index in grid_stride(words as usize / STRIDE) {
        // SAFETY: the index is in bounds and this thread's alone.
        unsafe { *scratch.add(index * STRIDE) = 0 };
    }
}

/// A block's share of the input.
pub struct Tile {
    index: u32,
    states: *mut u64,
}

impl Tile {
    /// Takes the next tile.
    ///
    /// # Safety
    /// Every thread of the block must call this once, with scratch memory that was reset and has room for the grid.
    #[inline(always)]
    pub unsafe fn take(scratch: *mut u64) -> Self {
        let index = shared_array![u32; 1];
        // SAFETY: the barrier parts the one write from the reads.
        unsafe {
            if thread::thread_idx_x() == 0 {
                *index = atomic_fetch_add_relaxed_u32_device(scratch.cast(), 1);
            }
            thread::sync_threads();
            Self {
                index: *index,
                states: scratch.add(STRIDE),
            }
        }
    }

    /// Whether no tile comes after this one.
    #[inline(always)]
    pub fn is_last(&self) -> bool {
        self.index == thread::grid_dim_x() - 1
    }

    /// Whether an input of `length` values fills the tile.
    #[inline(always)]
    pub fn is_full(&self, length: usize) -> bool {
        (self.index as usize + 1) * TILE_ITEMS as usize <= length
    }

    /// The index of the caller's first value.
    #[inline(always)]
    pub fn first_item(&self) -> usize {
        let within = warp::index() * (QUADS * QUAD_STRIDE) as u32 + warp::lane() * 4;
        self.index as usize * TILE_ITEMS as usize + within as usize
    }

    /// The caller's values, with zeros for those beyond the end.
    #[inline(always)]
    pub fn load(&self, values: &[u32]) -> [[u32; 4]; QUADS] {
        let first = self.first_item();
        let mut quads = [[0; 4]; QUADS];
        let mine = values.as_ptr().wrapping_add(first);
        if self.is_full(values.len()) && values.as_ptr().cast::<Quad>().is_aligned() {
            for (index, quad) in quads.iter_mut().enumerate() {
                // SAFETY: the whole tile is in bounds, and aligned as the slice is.
                *quad = unsafe { mine.add(index * QUAD_STRIDE).cast::<Quad>().read().0 };
            }
        } else {
            let left = self.items_left(values.len());
            for (index, value) in quads.as_flattened_mut().iter_mut().enumerate() {
                if (item_offset(index) as i32) < left {
                    // SAFETY: the value lies before the end.
                    *value = unsafe { *mine.add(item_offset(index)) };
                }
            }
        }
        quads
    }

    /// How far the end of an input of `length` values lies beyond the caller's first, within a tile's length either way.
    #[inline(always)]
    pub fn items_left(&self, length: usize) -> i32 {
        let start = self.index as usize * TILE_ITEMS as usize;
        length.saturating_sub(start).min(TILE_ITEMS as usize) as i32
            - (self.first_item() - start) as i32
    }

    /// The sum of `warp_total` over all earlier warps, in this tile and those before it.
    ///
    /// # Safety
    /// Every thread of the block must call this once, with the same value across each warp.
    #[inline(always)]
    pub unsafe fn sum_before(&self, warp_total: u32) -> u32 {
        let slots = shared_array![u32; WARPS];
        let lane = warp::lane() as usize;
        // SAFETY: each slot has one writer between barriers, and the first warp takes its branch whole.
        unsafe {
            if lane == 0 {
                *slots.add(warp::index() as usize) = warp_total;
            }
            thread::sync_threads();
            if warp::index() == 0 {
                let own = if lane < WARPS { *slots.add(lane) } else { 0 };
                let inclusive = warp::inclusive_sum(own);
                let before = self.look_back(warp::broadcast(inclusive, WARP_SIZE - 1));
                if lane < WARPS {
                    *slots.add(lane) = before.wrapping_add(inclusive).wrapping_sub(own);
                }
            }
            thread::sync_threads();
            *slots.add(warp::index() as usize)
        }
    }

    /// Publishes this tile's `total` and returns the sum over the tiles before it. One whole warp calls this.
    #[inline(always)]
    unsafe fn look_back(&self, total: u32) -> u32 {
        let pack = |kind: u32, sum: u32| u64::from(kind) << 32 | u64::from(sum);
        let kind = |state: u64| (state >> 32) as u32;
        let mut before = 0u32;
        // Each lane watches one of the 32 tiles before, the nearest first.
        let mut watched = self.index as i32 - 1 - warp::lane() as i32;
        // SAFETY: only states of this tile and earlier ones are touched, and the votes keep the lanes together.
        unsafe {
            let own_state = self.states.add(self.index as usize * STRIDE);
            if warp::lane() == 0 {
                atomic_store_relaxed_64_device(own_state, pack(OWN_TOTAL, total));
            }
            loop {
                let mut state = pack(RUNNING_TOTAL, 0);
                if watched >= 0 {
                    state =
                        atomic_load_relaxed_64_device(self.states.add(watched as usize * STRIDE));
                }
                if warp::any(kind(state) == PENDING) {
                    continue;
                }
                // A running total covers all tiles before its own, so the lanes beyond the nearest one add nothing.
                let complete = warp::ballot(kind(state) == RUNNING_TOTAL);
                let counts = warp::lane() <= complete.trailing_zeros();
                before = before.wrapping_add(warp::sum(if counts { state as u32 } else { 0 }));
                if complete != 0 {
                    break;
                }
                watched -= WARP_SIZE as i32;
            }
            if warp::lane() == 0 {
                atomic_store_relaxed_64_device(
                    own_state,
                    pack(RUNNING_TOTAL, before.wrapping_add(total)),
                );
            }
        }
        before
    }
}

/// How far a thread's value number `index` lies beyond its first.
#[inline(always)]
pub const fn item_offset(index: usize) -> usize {
    index / 4 * QUAD_STRIDE + index % 4
}
