//! The `CUjit_option`s of a load or a link. Only the logs and two others matter.

use std::ffi::c_char;

use gpu_ledger_abi::Ptr;

use crate::assembler::Tuning;
use crate::ffi::{list, put_text};
use crate::refusal::Result;

const MAX_REGISTERS: i32 = 0;
const THREADS_PER_BLOCK: i32 = 1;
const WALL_TIME: i32 = 2;
// The option after each of these is the log's size.
const INFO_LOG: i32 = 3;
const ERROR_LOG: i32 = 5;

#[derive(Clone, Copy)]
struct Log {
    buffer: *mut c_char,
    room: usize,
    /// The value that gave the room, and takes the text's length.
    length: *mut Ptr,
}

pub(crate) struct JitOptions {
    pub(crate) tuning: Tuning,
    info: Option<Log>,
    errors: Option<Log>,
    milliseconds: Option<*mut Ptr>,
}

// SAFETY: the caller of `read` keeps the pointers valid for whichever thread uses the options.
unsafe impl Send for JitOptions {}

impl JitOptions {
    /// # Safety
    /// The lists have `count` items, and each log has the size that they give. The values and the logs
    /// outlive the result.
    pub(crate) unsafe fn read(count: u32, keys: *mut i32, values: *mut Ptr) -> Result<Self> {
        // SAFETY: passed on from the caller.
        let keys = unsafe { list(values, count as usize).and(list(keys, count as usize)) }?;
        let place = |wanted| Some(values.wrapping_add(keys.iter().position(|&key| key == wanted)?));
        // SAFETY: it is an item of `values`.
        let value = |key| place(key).map(|place| unsafe { place.read() });
        let number = |key| value(key).map(|value| value as u32);
        let log = |key| {
            Some(Log {
                buffer: value(key)?.cast(),
                room: number(key + 1)? as usize,
                length: place(key + 1)?,
            })
        };
        Ok(Self {
            tuning: Tuning {
                max_registers: number(MAX_REGISTERS).filter(|&most| most != 0),
                threads_per_block: number(THREADS_PER_BLOCK).filter(|&most| most != 0),
            },
            info: log(INFO_LOG),
            errors: log(ERROR_LOG),
            milliseconds: place(WALL_TIME),
        })
    }

    /// Fills the logs from `result`, and passes it on.
    pub(crate) fn report<T>(&self, result: Result<T>) -> Result<T> {
        let error = result.as_ref().err().map_or("", |error| &error.detail);
        // SAFETY: the caller of `read` keeps each place and each log alive.
        unsafe {
            for (log, text) in [(self.info, ""), (self.errors, error)] {
                if let Some(Log {
                    buffer,
                    room,
                    length,
                }) = log
                {
                    length.write(put_text(buffer, room, text).unwrap_or(0) as Ptr);
                }
            }
            if let Some(milliseconds) = self.milliseconds {
                milliseconds.write(std::ptr::null_mut());
            }
        }
        result
    }
}
