//! Printing, assertions and panics.
//!
//! `cuda_std`'s own macros pass the message to `vprintf` as its format, where a `%` reads arguments that are not there,
//! and pass `__assertfail` unterminated strings.

use alloc::format;
use core::ffi::c_void;
use core::fmt::Arguments;
use core::panic::PanicInfo;

unsafe extern "C" {
    pub fn vprintf(format: *const u8, arguments: *const c_void) -> i32;
    pub fn __assertfail(
        message: *const u8,
        file: *const u8,
        line: u32,
        function: *const u8,
        char_size: usize,
    );
}

#[inline(never)]
pub fn print(message: Arguments<'_>) {
    let message = format!("{message}\0");
    let arguments = [message.as_ptr()];
    // SAFETY: both strings end in a zero, and the format takes the one argument.
    unsafe { vprintf("%s\0".as_ptr(), arguments.as_ptr().cast()) };
}

#[cold]
#[inline(never)]
pub fn fail(message: Arguments<'_>, file: &str, line: u32) -> ! {
    let (message, file) = (format!("{message}\0"), format!("{file}\0"));
    // SAFETY: all three strings end in a zero.
    unsafe { __assertfail(message.as_ptr(), file.as_ptr(), line, "\0".as_ptr(), 1) };
    core::intrinsics::abort()
}

/// Reached only in a build with panic messages. In any other, a panic is compiled to a `trap` where it stands.
pub(crate) fn panic(info: &PanicInfo<'_>) -> ! {
    let (file, line) = info
        .location()
        .map_or(("", 0), |location| (location.file(), location.line()));
    fail(format_args!("{}", info.message()), file, line)
}

/// Prints to the host's standard output, in one piece.
#[macro_export]
macro_rules! print {
    ($($message:tt)*) => { $crate::io::print(::core::format_args!($($message)*)) };
}

/// Prints a line to the host's standard output, in one piece.
#[macro_export]
macro_rules! println {
    () => { $crate::print!("\n") };
    ($($message:tt)*) => { $crate::print!("{}\n", ::core::format_args!($($message)*)) };
}

/// Fails the launch with CUDA's assertion error unless the two values are equal.
#[macro_export]
macro_rules! assert_eq {
    ($left:expr, $right:expr $(,)?) => { $crate::__assert_comparison!($left, ==, $right) };
}

/// Fails the launch with CUDA's assertion error if the two values are equal.
#[macro_export]
macro_rules! assert_ne {
    ($left:expr, $right:expr $(,)?) => { $crate::__assert_comparison!($left, !=, $right) };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __assert_comparison {
    ($left:expr, $operator:tt, $right:expr) => {
        match (&$left, &$right) {
            (left, right) if *left $operator *right => {}
            (left, right) => $crate::io::fail(
                ::core::format_args!("{} (left: {:?}, right: {:?})", ::core::stringify!($left $operator $right), left, right),
                ::core::file!(),
                ::core::line!(),
            ),
        }
    };
}
