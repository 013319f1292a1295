//! The allocator behind a kernel's `malloc` and `free`.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard};

/// Chunks are aligned to this, and at least this far apart.
const GAP: u64 = 16;
/// How many chunks one call looks past before it gives up, which bounds the cost of a step.
const SEARCH: usize = 256;

pub(crate) struct Heap {
    base: u64,
    bytes: u64,
    chunks: Mutex<Chunks>,
}

struct Chunks {
    /// The address and size of each.
    live: BTreeMap<u64, u64>,
    /// Where the search goes on, so that a freed chunk is reused as late as can be.
    cursor: u64,
}

impl Heap {
    pub(super) fn new(base: u64, bytes: u64) -> Self {
        Self {
            base,
            bytes,
            chunks: Mutex::new(Chunks {
                live: BTreeMap::new(),
                cursor: base,
            }),
        }
    }

    fn chunks(&self) -> MutexGuard<'_, Chunks> {
        crate::workers::lock(&self.chunks)
    }

    pub(crate) fn allocate(&self, bytes: u64) -> Option<u64> {
        let mut chunks = self.chunks();
        let span = |bytes: u64| bytes.min(self.bytes).next_multiple_of(GAP) + GAP;
        for _ in 0..SEARCH {
            let (start, end) = (chunks.cursor, chunks.cursor + span(bytes));
            chunks.cursor = match chunks.live.range(start..end).next_back() {
                _ if end > self.base + self.bytes => self.base,
                Some((other, size)) => other + span(*size),
                None => {
                    chunks.live.insert(start, bytes);
                    chunks.cursor = end;
                    return Some(start);
                }
            };
        }
        None
    }

    pub(crate) fn free(&self, address: u64) -> bool {
        self.chunks().live.remove(&address).is_some()
    }

    /// Whether these bytes are all in one live chunk.
    pub(crate) fn holds(&self, address: u64, bytes: u64) -> bool {
        let chunks = self.chunks();
        chunks
            .live
            .range(..=address)
            .next_back()
            .is_some_and(|(start, size)| address + bytes <= start + size)
    }
}
