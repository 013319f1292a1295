//! Tests and conversions of a pointer's state space.

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum AddressSpace {
    Global,
    Shared,
    Constant,
    Local,
}

/// Assembly with the name of the state space between two texts.
macro_rules! in_space {
    ($space:expr, $before:literal, $after:literal, $($operands:tt)*) => {
        match $space {
            AddressSpace::Global => core::arch::asm!(concat!($before, "global", $after), $($operands)*),
            AddressSpace::Shared => core::arch::asm!(concat!($before, "shared", $after), $($operands)*),
            AddressSpace::Constant => core::arch::asm!(concat!($before, "const", $after), $($operands)*),
            AddressSpace::Local => core::arch::asm!(concat!($before, "local", $after), $($operands)*),
        }
    };
}

#[inline]
pub unsafe fn is_in_address_space<T>(pointer: *const T, space: AddressSpace) -> bool {
    let inside: u32;
    in_space!(space, "{{ .reg .pred p; isspacep.", " p, {}; selp.u32 {}, 1, 0, p; }}", in(reg64) pointer, out(reg32) inside);
    inside != 0
}

#[inline]
pub unsafe fn convert_generic_to_specific_address_space<T>(
    pointer: *const T,
    space: AddressSpace,
) -> *const T {
    let specific;
    in_space!(space, "cvta.to.", ".u64 {}, {};", out(reg64) specific, in(reg64) pointer);
    specific
}

#[inline]
pub unsafe fn convert_specific_address_space_to_generic<T>(
    pointer: *const T,
    space: AddressSpace,
) -> *const T {
    let generic;
    in_space!(space, "cvta.", ".u64 {}, {};", out(reg64) generic, in(reg64) pointer);
    generic
}
