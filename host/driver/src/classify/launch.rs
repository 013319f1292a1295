//! Kernel launches.

use gpu_ledger_abi::{Arguments, Handle, Status};
use gpu_ledger_core::Op;

use crate::backend::Driver;
use crate::record::{Intercepted, ThreadState, Word, with_thread};

#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) unsafe fn launch(
    call: Intercepted<'_>,
    function: Handle,
    stream: Handle,
    arguments: Arguments,
) -> Status {
    with_thread(|thread| {
        let index = thread.cache.find_kernel(function);
        let op = Op::Launch {
            kernel: thread.cache.kernel(index).id,
            nanos: None,
        };
        // SAFETY: this runs only if the driver has accepted the arguments.
        thread.count(call, [op], Some(stream), |thread| unsafe {
            note_arguments(thread, call.driver, index, arguments)
        })
    })
}

/// Notes the memory that a launch was given. `index` is its kernel's in the thread's cache.
///
/// # Safety
/// `arguments` are those of a launch of that kernel.
#[inline(always)]
pub(super) unsafe fn note_arguments(
    thread: &mut ThreadState,
    driver: &Driver,
    index: usize,
    arguments: Arguments,
) {
    match arguments {
        Arguments::List(list) => {
            // SAFETY: the driver has just copied these same bytes.
            let read = |word: Word| unsafe {
                let parameter = list.add(word.parameter).read();
                parameter
                    .byte_add(word.in_parameter)
                    .cast::<u64>()
                    .read_unaligned()
            };
            thread.note_launch(driver, index, Some(read));
        }
        Arguments::Extra(extra) => {
            // SAFETY: the driver has accepted the list.
            let read = unsafe { Arguments::packed(extra) }.map(|(buffer, size)| {
                move |word: Word| match word.in_buffer + 8 <= size {
                    // SAFETY: it is within the buffer (checked above).
                    true => unsafe { buffer.add(word.in_buffer).cast::<u64>().read_unaligned() },
                    false => 0,
                }
            });
            thread.note_launch(driver, index, read);
        }
        Arguments::Hidden => thread.note_launch(driver, index, None::<fn(Word) -> u64>),
    }
}
