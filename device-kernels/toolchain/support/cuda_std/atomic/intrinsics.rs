//! One function for each atomic instruction, ordering and scope, such as `atomic_fetch_add_relaxed_u32_device`.

use core::arch::asm;

use paste::paste;

/// PTX's name for one of `cuda_std`'s scopes, orderings or types.
#[rustfmt::skip]
macro_rules! ptx {
    (block) => { ".cta" };
    (device) => { ".gpu" };
    (system) => { ".sys" };
    (acqrel) => { ".acq_rel" };
    // `atom` has no volatile form, and is relaxed by default.
    (volatile) => { "" };
    (i32) => { ".s32" };
    (i64) => { ".s64" };
    ($same:ident) => { concat!(".", stringify!($same)) };
}

/// The operation and type of an `atom`. Bitwise operations are untyped, and there is no signed 64-bit add.
#[rustfmt::skip]
macro_rules! operation {
    (add, i64, $width:tt) => { ".add.u64" };
    (add, $ty:tt, $width:tt) => { concat!(".add", ptx!($ty)) };
    (min, $ty:tt, $width:tt) => { concat!(".min", ptx!($ty)) };
    (max, $ty:tt, $width:tt) => { concat!(".max", ptx!($ty)) };
    ($bitwise:tt, $ty:tt, $width:tt) => { concat!(ptx!($bitwise), ".b", $width) };
}

/// Returns early with LLVM's own atomic where that is the same instruction. Unlike assembly, it is narrowed to global
/// or shared memory when the pointer's origin is known.
#[rustfmt::skip]
macro_rules! native_atom {
    (relaxed, add, u32, device, $pointer:ident, $value:ident) => { native_atom!(@ AtomicU32, $pointer, $value) };
    (relaxed, add, i32, device, $pointer:ident, $value:ident) => { native_atom!(@ AtomicI32, $pointer, $value) };
    (relaxed, add, u64, device, $pointer:ident, $value:ident) => { native_atom!(@ AtomicU64, $pointer, $value) };
    (relaxed, add, i64, device, $pointer:ident, $value:ident) => { native_atom!(@ AtomicI64, $pointer, $value) };
    (@ $atomic:ident, $pointer:ident, $value:ident) => {
        return core::sync::atomic::$atomic::from_ptr($pointer).fetch_add($value, core::sync::atomic::Ordering::Relaxed)
    };
    ($($other:tt)*) => {};
}

macro_rules! updates {
    ($ordering:tt, $scope:tt, $ty:tt, $width:tt: $($operation:tt)*) => {paste! {$(
        #[inline]
        pub unsafe fn [<atomic_fetch_ $operation _ $ordering _ $ty _ $scope>](pointer: *mut $ty, value: $ty) -> $ty {
            native_atom!($ordering, $operation, $ty, $scope, pointer, value);
            let old;
            asm!(
                concat!("atom", ptx!($ordering), ptx!($scope), operation!($operation, $ty, $width), " {}, [{}], {};"),
                out([<reg $width>]) old, in(reg64) pointer, in([<reg $width>]) value,
            );
            old
        }
    )*}};
}

/// The updates that every type has. PTX has no atomic subtraction, so that adds `$negate` of the value.
macro_rules! common_updates {
    ($ordering:tt, $scope:tt, $ty:tt, $width:tt, $negate:path) => {paste! {
        updates!($ordering, $scope, $ty, $width: add and or xor exch);

        #[inline]
        pub unsafe fn [<atomic_fetch_sub_ $ordering _ $ty _ $scope>](pointer: *mut $ty, value: $ty) -> $ty {
            [<atomic_fetch_add_ $ordering _ $ty _ $scope>](pointer, $negate(value))
        }

        #[inline]
        pub unsafe fn [<atomic_fetch_cas_ $ordering _ $ty _ $scope>](pointer: *mut $ty, expected: $ty, new: $ty) -> $ty {
            let old;
            asm!(
                concat!("atom", ptx!($ordering), ptx!($scope), ".cas.b", $width, " {}, [{}], {}, {};"),
                out([<reg $width>]) old, in(reg64) pointer, in([<reg $width>]) expected, in([<reg $width>]) new,
            );
            old
        }
    }};
}

/// PTX's own `inc` and `dec` wrap at a bound, which `cuda_std` does not take. So these add and subtract 1.
macro_rules! integer_updates {
    ($ordering:tt, $scope:tt: $($ty:tt $width:tt),*) => {paste! {$(
        common_updates!($ordering, $scope, $ty, $width, $ty::wrapping_neg);
        updates!($ordering, $scope, $ty, $width: min max);

        #[inline]
        pub unsafe fn [<atomic_fetch_inc_ $ordering _ $ty _ $scope>](pointer: *mut $ty) -> $ty {
            [<atomic_fetch_add_ $ordering _ $ty _ $scope>](pointer, 1)
        }

        #[inline]
        pub unsafe fn [<atomic_fetch_dec_ $ordering _ $ty _ $scope>](pointer: *mut $ty) -> $ty {
            [<atomic_fetch_sub_ $ordering _ $ty _ $scope>](pointer, 1)
        }
    )*}};
}

macro_rules! updates_in_scope {
    ($scope:tt: $($ordering:tt)*) => {$(
        integer_updates!($ordering, $scope: u32 32, i32 32, u64 64, i64 64);
        common_updates!($ordering, $scope, f32, 32, core::ops::Neg::neg);
        common_updates!($ordering, $scope, f64, 64, core::ops::Neg::neg);
    )*};
}

#[rustfmt::skip]
macro_rules! access_modifiers {
    (volatile, $scope:tt) => { ".volatile" };
    ($ordering:tt, $scope:tt) => { concat!(ptx!($ordering), ptx!($scope)) };
}

macro_rules! loads_and_stores {
    ($scope:tt, $width:tt: $($load:tt $store:tt),*) => {paste! {$(
        #[inline]
        pub unsafe fn [<atomic_load_ $load _ $width _ $scope>](pointer: *const [<u $width>]) -> [<u $width>] {
            let value;
            asm!(
                concat!("ld", access_modifiers!($load, $scope), ".u", $width, " {}, [{}];"),
                out([<reg $width>]) value, in(reg64) pointer,
            );
            value
        }

        #[inline]
        pub unsafe fn [<atomic_store_ $store _ $width _ $scope>](pointer: *mut [<u $width>], value: [<u $width>]) {
            asm!(
                concat!("st", access_modifiers!($store, $scope), ".u", $width, " [{}], {};"),
                in(reg64) pointer, in([<reg $width>]) value,
            );
        }
    )*}};
}

macro_rules! scopes {
    ($($scope:tt $membar:literal),*) => {paste! {$(
        updates_in_scope!($scope: relaxed acquire release acqrel volatile);
        loads_and_stores!($scope, 32: relaxed relaxed, acquire release, volatile volatile);
        loads_and_stores!($scope, 64: relaxed relaxed, acquire release, volatile volatile);

        #[inline]
        pub unsafe fn [<membar_ $scope>]() {
            asm!($membar);
        }

        #[inline]
        pub unsafe fn [<fence_sc_ $scope>]() {
            asm!(concat!("fence.sc", ptx!($scope), ";"));
        }

        #[inline]
        pub unsafe fn [<fence_acqrel_ $scope>]() {
            asm!(concat!("fence.acq_rel", ptx!($scope), ";"));
        }
    )*}};
}

scopes!(block "membar.cta;", device "membar.gl;", system "membar.sys;");
