//! Shared arrays, and dynamic shared memory.
//!
//! rustc cannot declare a variable in shared memory. The assembly here only mentions one, under a name that holds its
//! size and alignment, and the toolchain declares it in the finished PTX. So LLVM may copy the assembly freely.

use core::arch::asm;

intrinsics! {
    is_shared(pointer: *const u8) -> bool = "isspacep.shared";
}

/// What dynamic shared memory is aligned to.
const ALIGNMENT: usize = 16;

/// A pointer to an array in shared memory. Each use of the macro is one array.
#[macro_export]
macro_rules! shared_array {
    ($element:ty; $length:expr) => {
        $crate::shared::static_shared::<{ $crate::__unique_id!() }, [$element; $length]>()
            .cast::<$element>()
    };
}

/// The block's one `T` that is known by `ID`.
#[doc(hidden)]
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
pub fn dynamic_shared_mem<T>() -> *mut T {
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
