//! What the expansion of `#[kernel]` calls.

use core::marker::PhantomData;

/// Compiles only for a type that may be copied to every thread.
pub const fn kernel_parameters_must_be_copy<T: Copy>() {}

/// Detects whether `T` is a pointer with a length: an inherent constant outranks the trait's.
pub struct Parameter<T>(PhantomData<T>);

pub trait AnyParameter {
    const IS_WIDE: bool = false;
}

impl<T> AnyParameter for Parameter<T> {}

impl<T: ?Sized> Parameter<&T> {
    pub const IS_WIDE: bool = size_of::<&T>() > size_of::<usize>();
}

impl<T: ?Sized> Parameter<*const T> {
    pub const IS_WIDE: bool = Parameter::<&T>::IS_WIDE;
}

impl<T: ?Sized> Parameter<*mut T> {
    pub const IS_WIDE: bool = Parameter::<&T>::IS_WIDE;
}

/// The host passes a slice as two parameters, and the macro can only split one that it sees.
#[track_caller]
pub const fn refuse_hidden_slice(is_wide: bool) {
    assert!(
        !is_wide,
        "write this kernel parameter as `&[T]`: an alias of a slice, a `&str` or a `&dyn` cannot be passed"
    );
}

#[track_caller]
pub const fn refuse_over_aligned<T>() {
    assert!(
        align_of::<T>() <= 16,
        "a kernel parameter can be aligned to 16 bytes at most: pass this one by reference"
    );
}

/// The text as an array, for a static that the toolchain reads back from the PTX.
pub const fn bytes_of<const LENGTH: usize>(text: &str) -> [u8; LENGTH] {
    *text.as_bytes().first_chunk().unwrap()
}
