//! Kernel launches.

use gpu_ledger_abi::{Arguments, Handle, Status};
use gpu_ledger_core::Op;

use crate::record::{Intercepted, Word, with_thread};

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
        thread.count(call, [op], Some(stream), |thread| match arguments {
            Arguments::List(list) => {
                // SAFETY: the driver has just copied these same bytes.
                let read = |word: Word| unsafe {
                    let parameter = list.add(word.parameter).read();
                    parameter
                        .byte_add(word.in_parameter)
                        .cast::<u64>()
                        .read_unaligned()
                };
                thread.note_launch(call.driver, index, Some(read));
            }
            Arguments::Extra(extra) => {
                // SAFETY: the driver has accepted the list.
                let read = unsafe { Arguments::packed(extra) }.map(|(buffer, size)| {
                    move |word: Word| match word.in_buffer + 8 <= size {
                        // SAFETY: it is within the buffer (checked above).
                        true => unsafe {
                            buffer.add(word.in_buffer).cast::<u64>().read_unaligned()
                        },
                        false => 0,
                    }
                });
                thread.note_launch(call.driver, index, read);
            }
            Arguments::Hidden => thread.note_launch(call.driver, index, None::<fn(Word) -> u64>),
        })
    })
}
