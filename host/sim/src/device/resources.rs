//! The sizes that a context can be given.

use super::{Device, State};
use crate::program::Program;
use crate::{Check, Error, Result, limits};

/// A size in bytes that [`Device::set_limit`] can change.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Limit {
    /// Each thread's stack, for recursion and `alloca`. Only [`Check::Limits`] holds a kernel to it.
    Stack,
    /// The buffer behind `printf`. It is kept, and a launch may print 1 MiB whatever it is.
    Printf,
    /// The heap behind `malloc`.
    Heap,
}

pub(super) struct Resources {
    /// By [`Limit`].
    bytes: [u64; 3],
    has_printed: bool,
}

impl Default for Resources {
    fn default() -> Self {
        Self {
            bytes: [1 << 10, 1 << 20, 8 << 20],
            has_printed: false,
        }
    }
}

impl Device {
    /// A limit's value. They start as on a GPU: 1 KiB of stack, 1 MiB to print and 8 MiB of heap.
    pub fn limit(&self, limit: Limit) -> Result<u64> {
        Ok(self.enter()?.resources.bytes[limit as usize])
    }

    /// Sets a limit for later launches. Those of `printf` and `malloc` are fixed by the first launch
    /// of a kernel that can call them.
    pub fn set_limit(&self, limit: Limit, bytes: u64) -> Result<()> {
        let mut state = self.enter()?;
        let too_late = |function| format!("a kernel that calls {function} was launched already");
        let reason = match limit {
            Limit::Stack if bytes > limits::LOCAL_BYTES.into() => {
                format!("a thread can have {} at most", limits::LOCAL_BYTES)
            }
            Limit::Printf if state.resources.has_printed => too_late("printf"),
            Limit::Heap if state.memory.heap.is_some() => too_late("malloc"),
            _ => {
                state.resources.bytes[limit as usize] = bytes;
                return Ok(());
            }
        };
        Err(Error::InvalidValue(format!(
            "cannot set the {limit:?} limit to {bytes} bytes: {reason}"
        )))
    }
}

impl State {
    /// Sets up what a launch of `program` needs, and returns the most stack that a thread may use.
    pub(super) fn reserve_for(&mut self, program: &Program) -> Result<u32> {
        let heap = self.resources.bytes[Limit::Heap as usize];
        self.resources.has_printed |= program.prints;
        if program.uses_heap {
            self.memory.create_heap(heap)?;
        }
        // NVIDIA's driver grows the stack, for good, to what a kernel is known to need.
        let stack = &mut self.resources.bytes[Limit::Stack as usize];
        *stack = program
            .frame_bytes
            .clamp(*stack, limits::LOCAL_BYTES.into());
        Ok(if self.options.runs(Check::Limits) {
            *stack as u32
        } else {
            limits::LOCAL_BYTES
        })
    }
}
