//! The functions that the device supplies: `vprintf`, `__assertfail`, `malloc` and `free`.

use super::access::Accessor;
use super::block::Block;
use super::observer::Effect;
use super::{Step, Stop, printf};
use crate::program::{Kind, Semantics};
use crate::{Access, FaultKind, limits};

/// The longest string that is read from a kernel's memory.
const STRING_BYTES: usize = 1 << 16;
const CUT: &[u8] = b"\n[the launch printed too much; the rest is dropped]\n";

/// A call's arguments, packed in memory.
struct Arguments<'b, 'a> {
    block: &'b mut Block<'a>,
    who: Accessor,
    next: u64,
}

impl printf::Arguments for Arguments<'_, '_> {
    type Error = Stop;

    fn take(&mut self, bytes: u32) -> Step<u64> {
        let address = self
            .next
            .checked_next_multiple_of(bytes.into())
            .unwrap_or(0);
        self.next = address.wrapping_add(bytes.into());
        self.block.read(
            self.who,
            Access::new(None, address, bytes, false),
            Effect::Read,
        )
    }

    fn string(&mut self, address: u64, most: usize) -> Step<Vec<u8>> {
        let mut text = Vec::new();
        while text.len() < most.min(STRING_BYTES) {
            let at = address.wrapping_add(text.len() as u64);
            match self
                .block
                .read(self.who, Access::new(None, at, 1, false), Effect::Read)?
            {
                0 => break,
                byte => text.push(byte as u8),
            }
        }
        self.block.steps += text.len() as u64;
        Ok(text)
    }
}

impl Block<'_> {
    pub(super) fn system_call(
        &mut self,
        kind: Kind,
        thread: usize,
        line: u32,
        operands: [u64; 4],
    ) -> Step<u64> {
        use printf::Arguments as _;
        self.require_serial()?;
        let (heap, [first, second, third, fourth]) = (self.memory.heap.as_ref(), operands);
        let who = Accessor::new(thread, line, Semantics::WEAK);
        let mut arguments = Arguments {
            block: self,
            who,
            next: second,
        };
        match kind {
            Kind::Malloc => {
                let address = heap.and_then(|heap| heap.allocate(first)).unwrap_or(0);
                if let Some(heap) = self.mapping(address) {
                    self.notify(|observer, _| observer.allocated(heap, address..address + first));
                }
                Ok(address)
            }
            Kind::Free if first == 0 || heap.is_some_and(|heap| heap.free(first)) => Ok(0),
            Kind::Free => self.fault(thread, line, FaultKind::InvalidFree { address: first }),
            Kind::Print if first == 0 => Ok(u32::MAX.into()),
            Kind::Print => {
                let format = arguments.string(first, STRING_BYTES)?;
                let (text, count) = printf::format(&format, &mut arguments)?;
                self.steps += text.len() as u64;
                if self.output.len() <= limits::PRINTED_BYTES {
                    self.output.extend_from_slice(&text);
                    if self.output.len() > limits::PRINTED_BYTES {
                        self.output
                            .splice(limits::PRINTED_BYTES.., CUT.iter().copied());
                    }
                }
                Ok(count)
            }
            _ => {
                let mut text = |address| match address {
                    0 => Ok(String::new()),
                    _ => arguments
                        .string(address, STRING_BYTES)
                        .map(|bytes| String::from_utf8_lossy(&bytes).into()),
                };
                let (assertion, file, function) = (text(first)?, text(second)?, text(fourth)?);
                let message = format!("{file}:{third}: {function}: assertion `{assertion}` failed");
                self.fault(thread, line, FaultKind::Assert { message })
            }
        }
    }
}
