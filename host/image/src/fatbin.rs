//! A fat binary holds one unit, as PTX and as cubins for several architectures.
//!
//! NVIDIA does not document the format. This is what nvcc 12.9 and 13 write, in little-endian order.
//! The header has a magic number (4 bytes), a version (2), its own size (2) and that of the entries
//! (8). [`Entry::read`] has the offsets in an entry's header.

use std::cmp::Reverse;
use std::io::Read;

use object::ReadRef;

use crate::cubin;
use crate::error::{Error, Result, within_limit};

pub(crate) const MAGIC: &[u8] = &0xBA55_ED50_u32.to_le_bytes();
const HEADER_BYTES: u64 = 16;
const ENTRY_HEADER_BYTES: u64 = 64;
const MAX_ENTRIES: usize = 4096;

const PTX: u64 = 1;
const CUBIN: u64 = 2;
const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;

pub(crate) fn damaged(reason: impl ToString) -> Error {
    let (image, reason) = ("fat binary", reason.to_string());
    Error::Damaged { image, reason }
}

fn bytes<'a>(image: impl ReadRef<'a>, start: u64, count: u64) -> Result<&'a [u8]> {
    (image.read_bytes_at(start, count))
        .map_err(|_| damaged(format!("it does not have {count} bytes at offset {start}")))
}

/// The little-endian number in these bytes.
pub(crate) fn number(bytes: &[u8]) -> u64 {
    (bytes.iter().rev()).fold(0, |high, &low| high << 8 | u64::from(low))
}

struct Entry {
    kind: u64,
    architecture: u32,
    flags: u64,
    /// Where its contents start, and where their padding ends.
    start: u64,
    end: u64,
    packed_bytes: u64,
    unpacked_bytes: u64,
}

impl Entry {
    fn read<'a>(image: impl ReadRef<'a>, at: u64, limit: u64) -> Result<Self> {
        let header = bytes(image, at, ENTRY_HEADER_BYTES)?;
        let start = at.saturating_add(number(&header[4..8]));
        let end = start.saturating_add(number(&header[8..16]));
        let packed_bytes = number(&header[16..20]);
        if start - at < ENTRY_HEADER_BYTES || end > limit || packed_bytes > end - start {
            return Err(damaged(format!(
                "the sizes of the entry at offset {at} do not fit"
            )));
        }
        Ok(Self {
            kind: number(&header[..2]),
            architecture: number(&header[28..32]) as u32,
            flags: number(&header[40..48]),
            start,
            end,
            packed_bytes,
            unpacked_bytes: number(&header[56..]),
        })
    }

    fn unpack<'a>(&self, image: impl ReadRef<'a>) -> Result<Vec<u8>> {
        if self.flags & (LZ4 | ZSTD) == 0 {
            within_limit(self.end - self.start)?;
            return Ok(bytes(image, self.start, self.end - self.start)?.to_vec());
        }
        let mut contents = vec![0; within_limit(self.unpacked_bytes)?];
        let packed = bytes(image, self.start, self.packed_bytes)?;
        let is_whole = if self.flags & LZ4 != 0 {
            lz4_flex::block::decompress_into(packed, &mut contents).map_err(damaged)?
                == contents.len()
        } else {
            let mut decoder = ruzstd::decoding::StreamingDecoder::new(packed).map_err(damaged)?;
            decoder.read_exact(&mut contents).map_err(damaged)?;
            decoder.read(&mut [0]).map_err(damaged)? == 0
        };
        let wrong_size = || damaged("an entry does not unpack to the size that it states");
        is_whole.then_some(contents).ok_or_else(wrong_size)
    }
}

fn entries<'a>(image: impl ReadRef<'a>) -> Result<Vec<Entry>> {
    let header = bytes(image, 0, HEADER_BYTES)?;
    let mut at = number(&header[6..8]);
    if !header.starts_with(MAGIC) || at < HEADER_BYTES {
        return Err(damaged("its header is not valid"));
    }
    let (end, mut entries) = (at.saturating_add(number(&header[8..])), Vec::new());
    while at < end {
        if entries.len() == MAX_ENTRIES {
            return Err(damaged(format!("it has more than {MAX_ENTRIES} entries")));
        }
        let entry = Entry::read(image, at, end)?;
        at = entry.end;
        entries.push(entry);
    }
    Ok(entries)
}

/// The PTX for the newest architecture up to `capability`, or else for the oldest beyond it. With no
/// entry of PTX, it is that which the cubin for this architecture carries.
pub(crate) fn ptx<'a>(image: impl ReadRef<'a>, capability: u32) -> Result<Vec<String>> {
    let entries = entries(image)?;
    let best = |kind| {
        (entries.iter().filter(|entry| entry.kind == kind)).max_by_key(|entry| {
            let distance = entry.architecture.abs_diff(capability);
            (entry.architecture <= capability, Reverse(distance))
        })
    };
    if let Some(entry) = best(PTX) {
        let text = entry.unpack(image)?;
        return Ok(vec![
            String::from_utf8_lossy(&text).trim_end_matches('\0').into(),
        ]);
    }
    match cubin::ptx(&*best(CUBIN).ok_or(Error::BareFatBinary)?.unpack(image)?) {
        Err(Error::BareCubin) => Err(Error::BareFatBinary),
        other => other,
    }
}
