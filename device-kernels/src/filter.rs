//! An order-keeping row filter for a table of columns, whose row counts stay on the device.
//!
//! Launch [`filter_reset`], [`filter_select`], and then the gather of the right width for each column, all on one
//! stream. The host needs only the capacities, so nothing is transferred between the launches.

use cuda_std::{kernel, thread};

use crate::block::grid_stride;
use crate::geometry::BLOCK_THREADS;
use crate::tile::{self, QUADS, Tile, item_offset};
use crate::warp::{self, WARP_SIZE};

/// Readies `scratch` for one [`filter_select`]. `words` is `scratch_words(keys.len())`.
///
/// Launch `stride_blocks(words)` blocks of `BLOCK_THREADS`.
///
/// # Safety
/// `scratch` must hold `words` words.
#[kernel]
pub unsafe fn filter_reset(scratch: *mut u64, words: u32) {
    // SAFETY: the caller's promise is the same.
    unsafe { tile::reset(scratch, words) }
}

/// Lists, in order, the rows whose key lies in `low..=high`.
///
/// `keys` is the key column at its full capacity, of which the first `*rows` count. `*kept` becomes the true number of
/// matches, even if that exceeds `capacity`; `selection` gets the row numbers of the first `capacity` of them.
///
/// If `*rows` exceeds `keys.len()`, an earlier filter has overflowed and the true number cannot be known. `*kept` is then
/// `u32::MAX`, which no true count may be. The gathers copy nothing, and the overflow shows at the end of a chain.
///
/// Launch exactly `tiles(keys.len())` blocks of `BLOCK_THREADS`.
///
/// # Safety
/// `selection` must hold `capacity` values, `kept` must be valid and not be `rows`, and `scratch` must come fresh from
/// [`filter_reset`].
#[kernel]
#[allow(clippy::too_many_arguments)]
pub unsafe fn filter_select(
    keys: &[u32],
    rows: &u32,
    low: u32,
    high: u32,
    selection: *mut u32,
    capacity: u32,
    kept: *mut u32,
    scratch: *mut u64,
) {
    let rows_were_lost = *rows as usize > keys.len();
    let keys = &keys[..keys.len().min(*rows as usize)];
    // SAFETY: every thread makes each collective call. Each position belongs to one row, and is checked against
    // `capacity`.
    unsafe {
        let tile = Tile::take(scratch);
        let left = tile.items_left(keys.len());

        let mut matches = 0u32;
        for (index, key) in tile.load(keys).as_flattened().iter().enumerate() {
            let is_match = (low <= *key) & (*key <= high) & ((item_offset(index) as i32) < left);
            matches += opaque(u32::from(is_match)) << index;
        }
        let matches = opaque(matches);

        // A warp has 128 rows in each round of quads, so four rounds are counted at once, a byte each.
        const { assert!(QUADS == 8) };
        let [mut totals, mut lanes_before] = [[0; QUADS / 4]; 2];
        for word in 0..QUADS / 4 {
            let counts: u32 = (0..4)
                .map(|byte| (matches & 0xf << (16 * word + 4 * byte)).count_ones() << (8 * byte))
                .sum();
            let inclusive = warp::inclusive_sum(counts);
            totals[word] = warp::broadcast(inclusive, WARP_SIZE - 1);
            lanes_before[word] = inclusive - counts;
        }
        let byte = |words: [u32; _], round: usize| words[round / 4] >> (round % 4 * 8) & 0xff;

        let mut round_start = tile.sum_before((0..QUADS).map(|round| byte(totals, round)).sum());
        for round in 0..QUADS {
            let mut position = round_start + byte(lanes_before, round);
            for index in round * 4..round * 4 + 4 {
                let is_match = matches >> index & 1;
                if (is_match != 0) & (position < capacity) {
                    *selection.add(position as usize) =
                        (tile.first_item() + item_offset(index)) as u32;
                }
                position += is_match;
            }
            round_start += byte(totals, round);
        }
        if tile.is_last() && thread::thread_idx_x() == BLOCK_THREADS - 1 {
            *kept = if rows_were_lost {
                u32::MAX
            } else {
                round_start
            };
        }
    }
}

/// Hides where a value came from. Left to see it, LLVM spends three selects on each bit of a mask, and then keeps every
/// bit in a register of its own.
#[cuda_std::gpu_only]
#[inline(always)]
fn opaque(mut value: u32) -> u32 {
    // SAFETY: the assembly is only a comment.
    unsafe { core::arch::asm!("// {}", inout(reg32) value, options(pure, nomem, nostack)) };
    value
}

macro_rules! gathers {
    ($($name:ident: $ty:ty),*) => {$(
        /// Copies the rows that [`filter_select`] listed from `column` to `output`. `selection` is at its full capacity.
        ///
        /// Launch any number of blocks of `BLOCK_THREADS`; `stride_blocks(selection.len())` is a good one.
        ///
        /// # Safety
        /// `column` must hold the listed rows. `output` must hold as many values as `selection` and overlap no input.
        #[kernel]
        pub unsafe fn $name(column: *const $ty, selection: &[u32], kept: &u32, output: *mut $ty) {
            let rows = if *kept == u32::MAX { 0 } else { *kept };
            for index in grid_stride(selection.len().min(rows as usize)) {
                // SAFETY: the index is within the selection and this thread's alone.
                unsafe { *output.add(index) = *column.add(*selection.get_unchecked(index) as usize) };
            }
        }
    )*};
}

gathers!(filter_gather_u8: u8, filter_gather_u32: u32, filter_gather_u64: u64);
