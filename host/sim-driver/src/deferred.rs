//! The device's view of host memory, whose writes can be kept from the host until it waits.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use gpu_ledger_sim::HostMemory;

pub(crate) struct Mapped {
    base: usize,
    bytes: usize,
    deferred: Arc<DeferredWrites>,
}

impl Mapped {
    /// # Safety
    /// The bytes may be read and written until this is dropped and `deferred` has been published.
    pub(crate) unsafe fn new(base: usize, bytes: usize, deferred: &Arc<DeferredWrites>) -> Self {
        let deferred = Arc::clone(deferred);
        Self {
            base,
            bytes,
            deferred,
        }
    }

    /// Panics unless `length` bytes at `offset` lie inside the range.
    fn address(&self, offset: usize, length: usize) -> usize {
        let fits = offset
            .checked_add(length)
            .is_some_and(|end| end <= self.bytes);
        assert!(fits, "an access lies outside its host range");
        self.base + offset
    }
}

impl HostMemory for Mapped {
    fn read(&self, offset: usize, into: &mut [u8]) {
        let address = self.address(offset, into.len());
        let buffered = self.deferred.lock();
        // SAFETY: inside the range (checked above), which `new`'s caller keeps alive.
        unsafe { std::ptr::copy(address as *const u8, into.as_mut_ptr(), into.len()) };
        for (block, inside, part) in pieces(address, into.len()) {
            let Some(block) = buffered.blocks.get(&block) else {
                continue;
            };
            for (byte, buffered) in into[part].iter_mut().zip(&block[inside..]) {
                *byte = buffered.unwrap_or(*byte);
            }
        }
    }

    fn write(&self, offset: usize, from: &[u8]) {
        let address = self.address(offset, from.len());
        let mut buffered = self.deferred.lock();
        if buffered.deferrals == 0 {
            buffered.publish();
            // SAFETY: inside the range (checked above), which `new`'s caller keeps alive.
            return unsafe { std::ptr::copy(from.as_ptr(), address as *mut u8, from.len()) };
        }
        for (block, inside, part) in pieces(address, from.len()) {
            let empty = || Box::new([None; BLOCK_BYTES]);
            let block = buffered.blocks.entry(block).or_insert_with(empty);
            for (buffered, &byte) in block[inside..].iter_mut().zip(&from[part]) {
                *buffered = Some(byte);
            }
        }
    }
}

const BLOCK_BYTES: usize = 1024;

/// Cuts a range at the edges of blocks: each block's address, the offset in it, and which of the
/// range's bytes lie there.
fn pieces(
    address: usize,
    bytes: usize,
) -> impl Iterator<Item = (usize, usize, std::ops::Range<usize>)> {
    let end = address + bytes;
    let blocks = (address - address % BLOCK_BYTES..end).step_by(BLOCK_BYTES);
    blocks.map(move |block| {
        let (first, last) = (block.max(address), end.min(block + BLOCK_BYTES));
        (block, first - block, first - address..last - address)
    })
}

/// What the device has written to host memory, and the host may not see yet.
///
/// Work sometimes has to run before the program waits for it. If its writes showed at once, a
/// program that forgot to wait would work here and fail on a GPU.
#[derive(Default)]
pub(crate) struct DeferredWrites(Mutex<Buffer>);

#[derive(Default)]
struct Buffer {
    deferrals: usize,
    blocks: HashMap<usize, Box<[Option<u8>; BLOCK_BYTES]>>,
}

/// While one lives, writes are deferred.
pub(crate) struct Deferral<'a>(&'a DeferredWrites);

impl DeferredWrites {
    fn lock(&self) -> MutexGuard<'_, Buffer> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn defer(&self) -> Deferral<'_> {
        self.lock().deferrals += 1;
        Deferral(self)
    }

    pub(crate) fn publish(&self) {
        self.lock().publish();
    }
}

impl Buffer {
    fn publish(&mut self) {
        for (block, bytes) in std::mem::take(&mut self.blocks) {
            for (address, byte) in (block..).zip(bytes.iter()) {
                if let Some(byte) = *byte {
                    // SAFETY: it is in a mapped range, since writes are published before one ends.
                    unsafe { (address as *mut u8).write(byte) };
                }
            }
        }
    }
}

impl Drop for Deferral<'_> {
    fn drop(&mut self) {
        self.0.lock().deferrals -= 1;
    }
}

#[cfg(test)]
mod tests {
    use std::panic::catch_unwind;

    use super::*;

    #[test]
    fn an_access_beyond_the_range_is_refused() {
        let mut memory = [7_u8; 16];
        // SAFETY: the array outlives the mapping.
        let mapped = unsafe { Mapped::new(memory.as_mut_ptr() as usize, 8, &Arc::default()) };
        mapped.write(6, &[1, 2]);
        for offset in [7, usize::MAX] {
            assert!(catch_unwind(|| mapped.write(offset, &[1, 2])).is_err());
            assert!(catch_unwind(|| mapped.read(offset, &mut [0; 2])).is_err());
        }
        assert_eq!(memory[5..9], [7, 1, 2, 7]);
    }
}
