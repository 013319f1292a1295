//! The bytes of one allocation.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// What memory holds before it is written. A GPU promises nothing, so zeros would hide bugs.
pub(crate) const GARBAGE: u32 = 0xDEAD_BEEF;

/// An allocation's bytes, in words that host threads can share.
///
/// Each word is kept XORed with [`GARBAGE`], so that fresh memory can be the operating system's
/// untouched zero pages. Two threads must not write parts of one word at once.
pub(crate) struct Words {
    cells: Box<[AtomicU32]>,
}

impl Words {
    /// `None` if the host has no room.
    pub(crate) fn new(bytes: usize) -> Option<Self> {
        let cells = bytemuck::try_zeroed_slice_box(bytes.div_ceil(4)).ok()?;
        Some(Self { cells })
    }

    /// The words as they are kept: XORed with [`GARBAGE`].
    #[inline(always)]
    pub(crate) fn cells(&self) -> &[AtomicU32] {
        &self.cells
    }

    fn word(&self, index: usize) -> [u8; 4] {
        (self.cells[index].load(Relaxed) ^ GARBAGE).to_le_bytes()
    }

    pub(crate) fn read(&self, offset: usize, into: &mut [u8]) {
        let head = (offset.next_multiple_of(4) - offset).min(into.len());
        let (ragged, rest) = into.split_at_mut(head);
        let (body, tail) = rest.as_chunks_mut::<4>();
        let first = (offset + head) / 4;
        for (bytes, cell) in body.iter_mut().zip(&self.cells[first..]) {
            *bytes = (cell.load(Relaxed) ^ GARBAGE).to_le_bytes();
        }
        for (at, part) in [(offset, ragged), ((first + body.len()) * 4, tail)] {
            if !part.is_empty() {
                part.copy_from_slice(&self.word(at / 4)[at % 4..][..part.len()]);
            }
        }
    }

    /// Repeats a pattern over whole words.
    pub(super) fn fill(&self, offset: usize, pattern: [u8; 4], bytes: usize) {
        let word = u32::from_le_bytes(pattern) ^ GARBAGE;
        for cell in &self.cells[offset / 4..][..bytes / 4] {
            cell.store(word, Relaxed);
        }
    }

    pub(super) fn write(&self, offset: usize, from: &[u8]) {
        let head = (offset.next_multiple_of(4) - offset).min(from.len());
        let (ragged, rest) = from.split_at(head);
        let (body, tail) = rest.as_chunks::<4>();
        let first = (offset + head) / 4;
        for (bytes, cell) in body.iter().zip(&self.cells[first..]) {
            cell.store(u32::from_le_bytes(*bytes) ^ GARBAGE, Relaxed);
        }
        for (at, part) in [(offset, ragged), ((first + body.len()) * 4, tail)] {
            if !part.is_empty() {
                let mut word = self.word(at / 4);
                word[at % 4..][..part.len()].copy_from_slice(part);
                self.cells[at / 4].store(u32::from_le_bytes(word) ^ GARBAGE, Relaxed);
            }
        }
    }
}
