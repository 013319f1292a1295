//! Launch sizes. The kernels are compiled from this same file, so the two sides cannot disagree.

/// The threads in a block, for every kernel.
pub const BLOCK_THREADS: u32 = 256;

/// The values that one block of the prefix sum or the row filter takes.
pub const TILE_ITEMS: u32 = BLOCK_THREADS * 32;

/// The `u64` words of scratch memory from one that is used to the next. Each has a cache line to itself, since a GPU
/// serves the many blocks that poll one line in turn.
pub const SCRATCH_STRIDE: u32 = 16;

/// The values for which a kernel that strides over its input is given a block.
const STRIDE_ITEMS: u32 = BLOCK_THREADS * 16;

/// Enough blocks to fill the largest GPU twice over.
const MOST_STRIDE_BLOCKS: u32 = 2048;

/// The blocks for a kernel that takes a tile each: one at least, so that an empty input still gets its result.
pub const fn tiles(items: u32) -> u32 {
    blocks(items, TILE_ITEMS)
}

/// The `u64` words of scratch memory that the prefix sum and the row filter need, for a counter and each tile's state.
pub const fn scratch_words(items: u32) -> u32 {
    (1 + tiles(items)) * SCRATCH_STRIDE
}

/// A good number of blocks for a kernel that strides over its input. Any number gives the same result.
pub const fn stride_blocks(items: u32) -> u32 {
    match blocks(items, STRIDE_ITEMS) {
        few @ ..MOST_STRIDE_BLOCKS => few,
        _ => MOST_STRIDE_BLOCKS,
    }
}

const fn blocks(items: u32, each: u32) -> u32 {
    if items == 0 { 1 } else { items.div_ceil(each) }
}
