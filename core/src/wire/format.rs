//! What both ends of a link share: the version, the sizes, the checksum and the position in a run.

use crate::{FallbackReason, MAX_FALLBACK_REASONS};

/// The version of the format that this crate writes. It reads this one and all before it.
pub const VERSION: u8 = 2;

/// A buffer of this size holds any frame, with both its delimiters.
pub const MAX_FRAME_BYTES: usize = MAX_STUFFED_BYTES + 2;

pub(super) const DELIMITER: u8 = 0;
pub(super) const CHECKSUM_BYTES: usize = size_of::<u32>();
pub(super) const MAX_STUFFED_BYTES: usize =
    cobs::max_encoding_length(MAX_CONTENT_BYTES + CHECKSUM_BYTES);

const MAX_NUMBER_BYTES: usize = 10;

/// The version, the sequence number, the kind and the longest body, which is `Execution`'s.
const MAX_CONTENT_BYTES: usize = {
    let execution =
        7 * MAX_NUMBER_BYTES + 1 + MAX_FALLBACK_REASONS * text_bytes(FallbackReason::new());
    1 + MAX_NUMBER_BYTES + 1 + execution
};

/// The most that a text of this type takes, with its length.
const fn text_bytes<const N: usize>(empty: heapless::String<N, u8>) -> usize {
    // A constant may not run a destructor.
    core::mem::forget(empty);
    1 + N
}

/// The CRC-32 of zlib and Ethernet. A table would cost 1 KiB of flash.
pub(super) static CRC: crc::Crc<u32, crc::NoTable> =
    crc::Crc::<u32, crc::NoTable>::new(&crc::CRC_32_ISO_HDLC);

/// Where a run stands. The sender and the receiver each keep one, and compare them at its end.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Position {
    /// The number of the next frame.
    pub(super) sequence: u64,
    /// A checksum of all frames so far. Sequence numbers alone cannot detect the start of one run
    /// joined to the end of another, when the restart is among the lost frames.
    pub(super) digest: u32,
}

impl Position {
    pub(super) const START: Self = Self {
        sequence: 0,
        digest: 0,
    };

    pub(super) fn advance(&mut self, checksum: u32) {
        let chained = u64::from(self.digest) | u64::from(checksum) << 32;
        self.digest = CRC.checksum(&chained.to_le_bytes());
        self.sequence = self.sequence.saturating_add(1);
    }
}
