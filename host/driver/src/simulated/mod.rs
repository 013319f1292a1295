//! The driver API on top of the simulator.
//!
//! [`table`] has a row for each call that is supported. A row checks and follows the caller's
//! pointers, and leaves the rest to a safe function in one of the other modules. Handles are
//! numbers that are looked up, never addresses.

mod assembler;
mod context;
mod copy;
mod device;
mod function;
mod held;
mod host;
mod launch;
mod managed;
mod memory;
mod module;
mod pointer;
mod stream;
#[allow(non_snake_case, reason = "the names are the driver's")]
#[allow(clippy::too_many_arguments, reason = "and so are the arguments")]
mod table;
mod unheard;

use std::cell::Cell;
use std::ffi::{CStr, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

pub(crate) use self::unheard::{Unheard, fault_of_last_free, launch_touched_host_memory};
use crate::abi::Status;
use crate::entry_points::{Refuse, Tables};
use crate::status;

/// Why a call fails.
struct Refusal {
    code: Status,
    detail: String,
}

type Result<T = (), E = Refusal> = std::result::Result<T, E>;

impl From<gpu_ledger_sim::Error> for Refusal {
    fn from(error: gpu_ledger_sim::Error) -> Self {
        refusal(error.code(), error.to_string())
    }
}

fn refusal(code: Status, detail: impl Into<String>) -> Refusal {
    let detail = detail.into();
    Refusal { code, detail }
}

fn invalid(detail: impl Into<String>) -> Refusal {
    refusal(status::INVALID_VALUE, detail)
}

fn unsupported(what: &str) -> Refusal {
    let detail = format!("the simulator does not support {what}");
    refusal(status::NOT_SUPPORTED, detail)
}

fn check_flags(flags: u32, known: u32) -> Result {
    match flags & !known {
        0 => Ok(()),
        unknown => Err(invalid(format!("the flags {unknown:#x} mean nothing here"))),
    }
}

thread_local! {
    static DETAIL: Cell<Option<String>> = const { Cell::new(None) };
}

pub(crate) fn tables() -> Tables {
    Tables {
        legacy: table::build::<false>(),
        per_thread: table::build::<true>(),
    }
}

/// The simulator's account of the call that just failed on this thread.
pub(crate) fn take_detail() -> Option<String> {
    DETAIL.try_with(Cell::take).ok().flatten()
}

/// Makes a call. With `per_thread`, the null stream is the calling thread's own.
fn answer(per_thread: bool, call: impl FnOnce() -> Result) -> Status {
    let call = AssertUnwindSafe(|| {
        device::check_process()?;
        stream::begin_call(per_thread)?;
        let _inside = unheard::begin_call();
        let result = call();
        unheard::after_call();
        result
    });
    let panicked = |_| Err(refusal(status::UNKNOWN, "the simulator panicked"));
    catch_unwind(call)
        .unwrap_or_else(panicked)
        .map_or_else(keep_detail, |()| status::SUCCESS)
}

fn keep_detail(Refusal { code, detail }: Refusal) -> Status {
    // "Not ready" is no failure, so nothing would take its detail.
    let detail = (code != status::NOT_READY).then_some(detail);
    let _ = DETAIL.try_with(|slot| slot.set(detail));
    code
}

struct Unsupported;

impl Refuse for Unsupported {
    fn refuse(call: &'static str) -> Status {
        keep_detail(unsupported(call))
    }
}

/// Writes a result, which is made only if there is a place for it.
///
/// # Safety
/// `out` is null or may be written.
unsafe fn put<T>(out: *mut T, make: impl FnOnce() -> Result<T>) -> Result {
    if out.is_null() {
        return Err(invalid("the pointer for the result is null"));
    }
    // SAFETY: it is not null.
    unsafe { out.write_unaligned(make()?) };
    Ok(())
}

/// Writes a result that the caller need not ask for.
///
/// # Safety
/// `out` is null or may be written.
unsafe fn offer<T>(out: *mut T, value: T) {
    if !out.is_null() {
        // SAFETY: it is not null.
        unsafe { out.write_unaligned(value) };
    }
}

/// Writes as much of `text` as fits before a NUL, and returns the length of that.
///
/// # Safety
/// `out` is null, or `room` bytes may be written there.
unsafe fn put_text(out: *mut c_char, room: usize, text: &str) -> Result<usize> {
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
unsafe fn c_text<'a>(text: *const c_char) -> Result<&'a CStr> {
    if text.is_null() {
        return Err(invalid("the name or image is null"));
    }
    // SAFETY: it is not null.
    Ok(unsafe { CStr::from_ptr(text) })
}

/// # Safety
/// `first` is null, or points at `count` items that live for `'a`.
unsafe fn list<'a, T>(first: *const T, count: usize) -> Result<&'a [T]> {
    match count {
        0 => Ok(&[]),
        _ if first.is_null() => Err(invalid("a list or a description is null")),
        // SAFETY: it is not null.
        _ => Ok(unsafe { std::slice::from_raw_parts(first, count) }),
    }
}
