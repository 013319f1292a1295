//! Thread indices, barriers and fences.
//!
//! The barriers are the non-aligned ones, which stay right even if LLVM copies a call through a function pointer into
//! both arms of a branch.

use crate::vectors::{Vector2, Vector3};

/// Defines safe functions that are one intrinsic each.
macro_rules! instructions {
    ($($name:ident() $(-> $result:ty)? = $intrinsic:literal;)*) => {$(
        #[inline(always)]
        pub fn $name() $(-> $result)? {
            intrinsics! { instruction() $(-> $result)? = $intrinsic; }
            // SAFETY: reading a special register, or a fence, has no precondition.
            unsafe { instruction() }
        }
    )*};
}

instructions! {
    thread_idx_x() -> u32 = "read.ptx.sreg.tid.x";
    thread_idx_y() -> u32 = "read.ptx.sreg.tid.y";
    thread_idx_z() -> u32 = "read.ptx.sreg.tid.z";
    block_dim_x() -> u32 = "read.ptx.sreg.ntid.x";
    block_dim_y() -> u32 = "read.ptx.sreg.ntid.y";
    block_dim_z() -> u32 = "read.ptx.sreg.ntid.z";
    block_idx_x() -> u32 = "read.ptx.sreg.ctaid.x";
    block_idx_y() -> u32 = "read.ptx.sreg.ctaid.y";
    block_idx_z() -> u32 = "read.ptx.sreg.ctaid.z";
    grid_dim_x() -> u32 = "read.ptx.sreg.nctaid.x";
    grid_dim_y() -> u32 = "read.ptx.sreg.nctaid.y";
    grid_dim_z() -> u32 = "read.ptx.sreg.nctaid.z";
    warp_size() -> u32 = "read.ptx.sreg.warpsize";
    // A grid never spans devices, so the device's fence is the grid's too.
    grid_fence() = "membar.gl";
    device_fence() = "membar.gl";
    system_fence() = "membar.sys";
}

macro_rules! vectors {
    ($($name:ident)*) => {paste::paste! {$(
        #[inline(always)]
        pub fn $name() -> Vector3 {
            Vector3::new([<$name _x>](), [<$name _y>](), [<$name _z>]())
        }
    )*}};
}

vectors!(thread_idx block_idx block_dim grid_dim);

/// The thread's number in the grid, counting block after block.
#[inline(always)]
pub fn index() -> u32 {
    let flatten = |at: Vector3, size: Vector3| (at.z * size.y + at.y) * size.x + at.x;
    let block_threads = block_dim_x() * block_dim_y() * block_dim_z();
    flatten(block_idx(), grid_dim()) * block_threads + flatten(thread_idx(), block_dim())
}

#[inline(always)]
pub fn index_1d() -> u32 {
    block_idx_x() * block_dim_x() + thread_idx_x()
}

#[inline(always)]
pub fn index_2d() -> Vector2 {
    Vector2::new(index_1d(), block_idx_y() * block_dim_y() + thread_idx_y())
}

#[inline(always)]
pub fn index_3d() -> Vector3 {
    let plane = index_2d();
    Vector3::new(
        plane.x,
        plane.y,
        block_idx_z() * block_dim_z() + thread_idx_z(),
    )
}

/// Whether this is the first thread of the first block.
#[inline(always)]
pub fn first() -> bool {
    [block_idx(), thread_idx()] == [Vector3::new(0, 0, 0); 2]
}

intrinsics! {
    barrier(id: u32) = "barrier.cta.sync.all";
    barrier_count(id: u32, predicate: bool) -> u32 = "barrier.cta.red.popc.all";
    barrier_and(id: u32, predicate: bool) -> bool = "barrier.cta.red.and.all";
    barrier_or(id: u32, predicate: bool) -> bool = "barrier.cta.red.or.all";
}

#[inline(always)]
pub fn sync_threads() {
    // SAFETY: every block has a barrier 0.
    unsafe { barrier(0) }
}

macro_rules! reducing_barriers {
    ($($name:ident = $intrinsic:ident;)*) => {$(
        #[inline(always)]
        pub fn $name(predicate: u32) -> u32 {
            // SAFETY: every block has a barrier 0.
            unsafe { $intrinsic(0, predicate != 0) }.into()
        }
    )*};
}

reducing_barriers! {
    sync_threads_count = barrier_count;
    sync_threads_and = barrier_and;
    sync_threads_or = barrier_or;
}

#[inline(always)]
pub fn nanosleep(nanos: u32) {
    // SAFETY: this only suspends the thread.
    unsafe { core::arch::asm!("nanosleep.u32 {};", in(reg32) nanos) }
}
