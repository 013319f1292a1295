//! The heap, the sizes of shared memory, and the C library's comparison.

use core::alloc::{GlobalAlloc, Layout};
use core::arch::asm;
use core::ffi::c_void;

unsafe extern "C" {
    pub fn malloc(size: usize) -> *mut c_void;
    pub fn free(pointer: *mut c_void);
}

/// What CUDA's `malloc` aligns to.
const ALIGNMENT: usize = 16;

/// `malloc` for any alignment. A block that needs more than `malloc` gives has the real address stored before it.
pub struct CUDAAllocator;

#[global_allocator]
pub static GLOBAL_ALLOCATOR: CUDAAllocator = CUDAAllocator;

// SAFETY: `malloc` returns distinct blocks, and the padding leaves room to align one and to store its address.
unsafe impl GlobalAlloc for CUDAAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.align() <= ALIGNMENT {
            return malloc(layout.size()).cast();
        }
        let block = malloc(layout.size() + layout.align()).cast::<u8>();
        if block.is_null() {
            return block;
        }
        let aligned = block.add(layout.align() - block.addr() % layout.align());
        aligned.cast::<*mut u8>().sub(1).write(block);
        aligned
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        let padded = layout.align() > ALIGNMENT;
        free(
            if padded {
                pointer.cast::<*mut u8>().sub(1).read()
            } else {
                pointer
            }
            .cast(),
        );
    }
}

macro_rules! sizes {
    ($($name:ident)*) => {$(
        #[inline(always)]
        pub fn $name() -> u32 {
            let bytes;
            // SAFETY: this only reads a special register.
            unsafe { asm!(concat!("mov.u32 {}, %", stringify!($name), ";"), out(reg32) bytes) };
            bytes
        }
    )*};
}

sizes!(dynamic_smem_size total_smem_size);

/// `core` compares slices and strings with this, and the GPU has no C library.
#[unsafe(no_mangle)]
unsafe extern "C" fn memcmp(left: *const u8, right: *const u8, length: usize) -> i32 {
    (0..length)
        .map(|index| i32::from(*left.add(index)) - i32::from(*right.add(index)))
        .find(|difference| *difference != 0)
        .unwrap_or(0)
}
