use core::mem::MaybeUninit;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use cuda_std::address_space;
use cuda_std::prelude::*;

#[address_space(shared)]
static mut TILE: [MaybeUninit<u32>; 64] = [MaybeUninit::uninit(); 64];

#[inline(never)]
unsafe fn fill_tile(value: u32) {
    TILE[thread::thread_idx_x() as usize] = MaybeUninit::new(value);
    thread::sync_threads();
}

#[inline(never)]
unsafe fn read(cell: *const u32) -> u32 {
    *cell
}

/// Each thread's left neighbour, which for a block's first thread is in global memory. LLVM makes that one load.
#[kernel]
pub unsafe fn halo(values: &[u32], out: *mut [u32; 3]) {
    let (thread, index) = (thread::thread_idx_x() as usize, thread::index_1d() as usize);
    fill_tile(values[index + 1]);
    let tile = (&raw const TILE).cast::<u32>();
    let left = if thread == 0 {
        values.as_ptr().add(index)
    } else {
        tile.add(thread - 1)
    };
    *out.add(index) = [
        *left,
        read(tile.add(thread)) + read(values.as_ptr()),
        TILE[63].assume_init(),
    ];
}

/// Two statics of one name, one of them in a dependency, and an atomic.
#[kernel]
pub unsafe fn tallies(out: *mut [u32; 3]) {
    #[address_space(shared)]
    static COUNT: AtomicU32 = AtomicU32::new(0);
    #[address_space(shared)]
    static mut CELL: u32 = 0;

    if thread::thread_idx_x() == 0 {
        COUNT.store(0, Relaxed);
        CELL = thread::block_idx_x();
        helper::CELL = 100 + thread::block_idx_x();
    }
    thread::sync_threads();
    COUNT.fetch_add(2, Relaxed);
    thread::sync_threads();
    *out.add(thread::index_1d() as usize) = [COUNT.load(Relaxed), CELL, helper::CELL];
}
