//! Which bytes of an allocation have been written.

use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};

use crate::Diagnostic;

/// A bit for each byte, in groups of 64.
pub(crate) struct Marks {
    written: Box<[AtomicU64]>,
    unwritten_bytes: AtomicUsize,
    /// The offset at which a kernel stored an unwritten value, and the account of that.
    pub(crate) stored_by: Mutex<Option<(usize, Diagnostic)>>,
    pub(crate) partly_written: Mutex<Option<PartlyWritten>>,
    /// A download of unwritten bytes has been reported.
    pub(crate) is_reported: AtomicBool,
}

/// A byte that a kernel stored with some undefined bits. It is marked as written.
pub(crate) struct PartlyWritten {
    pub(crate) offset: usize,
    pub(crate) undefined: u8,
    pub(crate) value: u8,
    pub(crate) finding: Diagnostic,
}

/// Each group that holds part of a range of bytes, and the bits of that part.
fn groups(Range { start, end }: Range<usize>) -> impl Iterator<Item = (usize, u64)> {
    (start / 64..end.div_ceil(64)).map(move |group| {
        let below =
            |at: usize| !u64::MAX.unbounded_shl(at.saturating_sub(group * 64).min(64) as u32);
        (group, below(end) & !below(start))
    })
}

impl Marks {
    pub(super) fn new(bytes: usize) -> Option<Self> {
        Some(Self {
            written: bytemuck::try_zeroed_slice_box(bytes.div_ceil(64) + 1).ok()?,
            unwritten_bytes: bytes.into(),
            stored_by: Mutex::default(),
            partly_written: Mutex::default(),
            is_reported: false.into(),
        })
    }

    #[inline]
    pub(crate) fn is_complete(&self) -> bool {
        self.unwritten_bytes.load(Relaxed) == 0
    }

    /// The bits of the 64 bytes from `offset` on.
    #[inline]
    pub(crate) fn bits_at(&self, offset: usize) -> u64 {
        let [low, high] = [0, 1].map(|next| self.written[offset / 64 + next].load(Relaxed));
        ((u128::from(high) << 64 | u128::from(low)) >> (offset % 64)) as u64
    }

    /// Sets the `chosen` bits of a group to those of `written`. No other thread may do so at once.
    #[inline]
    pub(crate) fn update(&self, group: usize, chosen: u64, written: u64) {
        let old = self.written[group].load(Relaxed);
        let new = old & !chosen | written & chosen;
        if new != old {
            self.written[group].store(new, Relaxed);
            let count = self.unwritten_bytes.load(Relaxed) + old.count_ones() as usize;
            self.unwritten_bytes
                .store(count - new.count_ones() as usize, Relaxed);
        }
    }

    pub(crate) fn set(&self, range: Range<usize>, is_written: bool) {
        if !(is_written && self.is_complete()) {
            let written = if is_written { u64::MAX } else { 0 };
            groups(range).for_each(|(group, chosen)| self.update(group, chosen, written));
        }
    }

    /// A copy of unwritten bytes is itself unwritten.
    pub(super) fn copy(&self, range: Range<usize>, from: &Self, from_offset: usize) {
        for (group, chosen) in groups(range.clone()) {
            let first = range.start.max(group * 64);
            let written = from.bits_at(from_offset + first - range.start) << (first % 64);
            self.update(group, chosen, written);
        }
    }

    /// The first unwritten byte of a range, and how many it has.
    pub(crate) fn unwritten(&self, range: Range<usize>) -> Option<(usize, usize)> {
        let gaps = groups(range).filter_map(|(group, chosen)| {
            let bits = chosen & !self.written[group].load(Relaxed);
            (bits != 0).then(|| {
                (
                    group * 64 + bits.trailing_zeros() as usize,
                    bits.count_ones() as usize,
                )
            })
        });
        gaps.reduce(|(first, count), (_, more)| (first, count + more))
    }
}
