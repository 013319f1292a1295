//! Shared memory, the heap, and the C library's comparisons.
//!
//! rustc cannot declare a variable in shared memory. The assembly here only mentions one, under a name that holds its
//! size and alignment, and the toolchain declares it in the finished PTX. So LLVM may copy the assembly freely.

use core::alloc::Layout;
use core::arch::asm;

use super::thread::intrinsics;
use crate::mem::{free, malloc};

intrinsics! {
    is_shared(pointer: *const u8) -> bool = "isspacep.shared";
}

/// What CUDA's `malloc` and dynamic shared memory are aligned to.
const ALIGNMENT: usize = 16;

/// The block's one `T` that is known by `ID`.
#[inline(always)]
pub fn static_shared<const ID: u64, T>() -> *mut T {
    let pointer: *mut T;
    // SAFETY: this only takes an address, and that address is in shared memory.
    unsafe {
        asm!(
            "cvta.shared.u64 {pointer}, __static_shared_{id}_{size}_{alignment};",
            pointer = out(reg64) pointer,
            id = const ID,
            size = const size_of::<T>(),
            alignment = const align_of::<T>(),
            options(pure, nomem, nostack),
        );
        assume_shared(pointer)
    }
}

#[inline(always)]
pub(crate) fn dynamic_shared<T>() -> *mut T {
    const {
        assert!(
            align_of::<T>() <= ALIGNMENT,
            "dynamic shared memory is aligned to 16 bytes only"
        )
    };
    let pointer: *mut T;
    // SAFETY: this only takes an address, and that address is in shared memory.
    unsafe {
        asm!("cvta.shared.u64 {}, __dynamic_shared;", out(reg64) pointer, options(pure, nomem, nostack));
        assume_shared(pointer)
    }
}

/// Lets LLVM assume that the pointer is into shared memory, so that it emits `ld.shared` and not the slower generic `ld`.
#[inline(always)]
unsafe fn assume_shared<T>(pointer: *mut T) -> *mut T {
    let shared = is_shared(pointer.cast());
    let zero: usize;
    // LLVM drops an assumption whose condition has no other use, and applies one only to addresses that are computed
    // from the pointer. This gives it both, and `ptxas` folds them away.
    asm!("mov.u64 {}, 0; // {}", out(reg64) zero, in(reg32) u32::from(shared), options(nomem, nostack));
    core::hint::assert_unchecked(shared);
    pointer.wrapping_byte_add(zero)
}

/// `malloc` for any alignment. A block that needs more than `malloc` gives has the real address stored before it.
pub(crate) unsafe fn allocate(layout: Layout) -> *mut u8 {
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

pub(crate) unsafe fn deallocate(pointer: *mut u8, layout: Layout) {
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

/// `core` compares slices and strings with this, and the GPU has no C library.
#[no_mangle]
unsafe extern "C" fn memcmp(left: *const u8, right: *const u8, length: usize) -> i32 {
    (0..length)
        .map(|index| i32::from(*left.add(index)) - i32::from(*right.add(index)))
        .find(|difference| *difference != 0)
        .unwrap_or(0)
}
