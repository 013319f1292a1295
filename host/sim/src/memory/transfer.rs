//! Uploads, downloads, fills and copies, by address.

use std::sync::Mutex;

use super::{Backing, Mapping, Memory};
use crate::{Error, Result, workers};

/// Copies within the address space go through a buffer of this size.
const CHUNK_BYTES: usize = 1 << 14;
/// A large upload, download or fill is shared out in pieces of this size.
const PIECE_BYTES: usize = 1 << 17;
/// Fewer bytes than this are moved before another thread has woken.
const BYTES_PER_WORKER: usize = 1 << 20;

fn mark_written((mapping, offset): (&Mapping, usize), bytes: usize) {
    if let Some(marks) = mapping.incomplete_marks() {
        marks.set(offset..offset + bytes, true);
    }
}

impl Memory {
    fn locate(&self, address: u64, bytes: u64) -> Result<(&Mapping, usize)> {
        let mapping = self.find(address);
        let located = mapping.and_then(|found| Some((found, found.region.offset(address, bytes)?)));
        located.ok_or_else(|| {
            let why = self.explain(address);
            Error::InvalidValue(format!(
                "{bytes} bytes at {address:#x} are out of bounds: {why}"
            ))
        })
    }

    /// Checks that a copy or fill of this range stays inside one region.
    pub(crate) fn check(&self, address: u64, bytes: u64) -> Result<()> {
        if bytes == 0 {
            Ok(())
        } else {
            self.locate(address, bytes).map(drop)
        }
    }

    /// Does `work` for each of the `pieces` of `bytes` bytes at `offset`, with the piece's own offset.
    fn share<T>(
        &self,
        (mapping, offset): (&Mapping, usize),
        bytes: usize,
        pieces: impl Iterator<Item = T> + Send,
        work: impl Fn(usize, T) + Sync,
    ) {
        // Two may not write parts of one word, nor use host memory at once.
        let count = match mapping.backing {
            Backing::Device(_) if offset.is_multiple_of(4) => {
                self.pool.size.min(bytes / BYTES_PER_WORKER)
            }
            _ => 1,
        };
        let placed = Mutex::new((offset..).step_by(PIECE_BYTES).zip(pieces));
        let unclaimed = || std::iter::from_fn(|| workers::lock(&placed).next());
        (self.pool).run(count, || {
            unclaimed().for_each(|(at, piece)| work(at, piece))
        });
    }

    pub(crate) fn read(&self, address: u64, into: &mut [u8]) -> Result<()> {
        if !into.is_empty() {
            let place @ (mapping, _) = self.locate(address, into.len() as u64)?;
            let read = |at, piece| mapping.read(at, piece);
            self.share(place, into.len(), into.chunks_mut(PIECE_BYTES), read);
        }
        Ok(())
    }

    pub(crate) fn write(&self, address: u64, from: &[u8]) -> Result<()> {
        if !from.is_empty() {
            let place @ (mapping, _) = self.locate(address, from.len() as u64)?;
            let write = |at, piece| mapping.store(at, piece);
            self.share(place, from.len(), from.chunks(PIECE_BYTES), write);
            mark_written(place, from.len());
        }
        Ok(())
    }

    pub(crate) fn fill(&self, address: u64, pattern: [u8; 4], bytes: u64) -> Result<()> {
        if (address | bytes).is_multiple_of(4)
            && let Ok(place @ (mapping, _)) = self.locate(address, bytes)
            && let Backing::Device(words) = &mapping.backing
        {
            let bytes = bytes as usize;
            let sizes = (0..bytes)
                .step_by(PIECE_BYTES)
                .map(|done| PIECE_BYTES.min(bytes - done));
            self.share(place, bytes, sizes, |at, size| {
                words.fill(at, pattern, size)
            });
            mark_written(place, bytes);
            return Ok(());
        }
        let chunk = pattern.repeat(CHUNK_BYTES.min(bytes as usize).div_ceil(4));
        (0..bytes).step_by(CHUNK_BYTES).try_for_each(|done| {
            self.write(
                address + done,
                &chunk[..CHUNK_BYTES.min((bytes - done) as usize)],
            )
        })
    }

    pub(crate) fn copy(&self, destination: u64, source: u64, bytes: u64) -> Result<()> {
        let mut buffer = vec![0; CHUNK_BYTES.min(bytes as usize)];
        for done in (0..bytes).step_by(CHUNK_BYTES) {
            let chunk = &mut buffer[..CHUNK_BYTES.min((bytes - done) as usize)];
            let (from, from_offset) = self.locate(source + done, chunk.len() as u64)?;
            let (to, to_offset) = self.locate(destination + done, chunk.len() as u64)?;
            from.read(from_offset, chunk);
            to.store(to_offset, chunk);
            match (from.incomplete_marks(), &to.marks) {
                (Some(from), Some(to)) => {
                    to.copy(to_offset..to_offset + chunk.len(), from, from_offset)
                }
                _ => mark_written((to, to_offset), chunk.len()),
            }
        }
        Ok(())
    }
}
