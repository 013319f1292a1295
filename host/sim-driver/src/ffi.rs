//! Reads and writes through the caller's pointers.

use std::ffi::{CStr, c_char};

use gpu_ledger_abi::Ptr;

use crate::refusal::{Result, invalid};

/// Writes a result, which is made only if there is a place for it.
///
/// # Safety
/// `out` is null or may be written.
pub(crate) unsafe fn put<T>(out: *mut T, make: impl FnOnce() -> Result<T>) -> Result {
    if out.is_null() {
        return Err(invalid("the pointer for the result is null"));
    }
    // SAFETY: non-null (checked above); the caller guarantees the rest.
    unsafe { out.write_unaligned(make()?) };
    Ok(())
}

/// Writes a result that the caller need not ask for.
///
/// # Safety
/// `out` is null or may be written.
pub(crate) unsafe fn offer<T>(out: *mut T, value: T) {
    if !out.is_null() {
        // SAFETY: non-null (checked above); the caller guarantees the rest.
        unsafe { out.write_unaligned(value) };
    }
}

/// Writes as much of `text` as fits before a NUL, and returns the length of that.
///
/// # Safety
/// `out` is null, or `room` bytes may be written there.
pub(crate) unsafe fn put_text(out: *mut c_char, room: usize, text: &str) -> Result<usize> {
    if out.is_null() || room == 0 {
        return Err(invalid("there is no room for the text"));
    }
    let length = text.floor_char_boundary(room - 1);
    // SAFETY: the text and its NUL fit.
    unsafe {
        out.copy_from_nonoverlapping(text.as_ptr().cast(), length);
        out.add(length).write(0);
    }
    Ok(length)
}

/// # Safety
/// `text` is null, or ends in a NUL and lives for `'a`.
pub(crate) unsafe fn c_text<'a>(text: *const c_char) -> Result<&'a CStr> {
    if text.is_null() {
        return Err(invalid("the name or image is null"));
    }
    // SAFETY: non-null (checked above); the caller guarantees the rest.
    Ok(unsafe { CStr::from_ptr(text) })
}

/// # Safety
/// `first` is null, or points at `count` items that live for `'a`.
pub(crate) unsafe fn list<'a, T>(first: *const T, count: usize) -> Result<&'a [T]> {
    match count {
        0 => Ok(&[]),
        _ if first.is_null() => Err(invalid("a list or a description is null")),
        // SAFETY: non-null (checked above); the caller guarantees the rest.
        _ => Ok(unsafe { std::slice::from_raw_parts(first, count) }),
    }
}

/// # Safety
/// `description` is null, or points at a value that lives for `'a`.
pub(crate) unsafe fn one<'a, T>(description: *const T) -> Result<&'a T> {
    // SAFETY: passed on from the caller.
    Ok(&unsafe { list(description, 1) }?[0])
}

/// The value of an attribute, which has 32 bits or 64.
pub(crate) enum Value {
    Narrow(u32),
    Wide(u64),
}

/// # Safety
/// `out` is null, or has room for the value.
pub(crate) unsafe fn put_value(out: Ptr, value: Value) -> Result {
    // SAFETY: passed on from the caller.
    unsafe {
        match value {
            Value::Narrow(value) => put(out.cast(), || Ok(value)),
            Value::Wide(value) => put(out.cast(), || Ok(value)),
        }
    }
}

/// Writes as many of `items` as fit.
///
/// # Safety
/// `out` is null, or has room for `room` items.
pub(crate) unsafe fn put_list<T>(
    out: *mut T,
    room: usize,
    items: impl IntoIterator<Item = T>,
) -> Result {
    // SAFETY: each place is within the room, and a null one is refused before the next is made.
    (0..room)
        .zip(items)
        .try_for_each(|(index, item)| unsafe { put(out.add(index), || Ok(item)) })
}
