//! Bytes to frames.

use core::fmt;

use super::format::{CHECKSUM_BYTES, CRC, DELIMITER, MAX_STUFFED_BYTES};
use super::{Message, WireError, layout};

/// A frame that arrived intact.
#[derive(Debug, Clone, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Frame {
    /// Its place in its run, from 0.
    pub sequence: u64,
    /// Its content.
    pub message: Message,
    pub(super) checksum: u32,
    /// In an `End` frame, the sender's digest of the run.
    pub(super) digest: u32,
}

/// Finds frames in bytes as they arrive. It does not detect a missing frame; a
/// [`Receiver`](super::Receiver) does.
#[derive(Clone, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Decoder {
    stuffed: heapless::Vec<u8, MAX_STUFFED_BYTES>,
    /// The bytes since the last delimiter, which may be more than `stuffed` holds.
    pending: usize,
}

impl Decoder {
    /// Waiting for a frame.
    pub const fn new() -> Self {
        Self {
            stuffed: heapless::Vec::new(),
            pending: 0,
        }
    }

    /// Takes one byte. `None` means that more are needed. An error covers all bytes since the last
    /// delimiter, and the decoder is then ready for the next frame.
    #[inline]
    pub fn push(&mut self, byte: u8) -> Option<Result<Frame, WireError>> {
        if byte != DELIMITER {
            self.pending = self.pending.saturating_add(1);
            // An excess shows in `pending`.
            let _ = self.stuffed.push(byte);
            return None;
        }
        if self.pending == 0 {
            return None;
        }
        let frame = self.decode();
        self.stuffed.clear();
        self.pending = 0;
        Some(frame)
    }

    /// The bytes that have come since the last delimiter. At the end of a capture, any but 0 means
    /// that it was cut inside a frame.
    pub const fn pending(&self) -> usize {
        self.pending
    }

    fn decode(&mut self) -> Result<Frame, WireError> {
        let is_whole = self.pending == self.stuffed.len();
        let (content, checksum) = unstuff(&mut self.stuffed)
            .filter(|_| is_whole)
            .ok_or(WireError::Corrupt)?;
        let (message, at) = layout::read(content)?;
        Ok(Frame {
            sequence: at.sequence,
            message,
            checksum,
            digest: at.digest,
        })
    }
}

/// The content and its checksum, if they agree.
fn unstuff(stuffed: &mut [u8]) -> Option<(&[u8], u32)> {
    let length = cobs::decode_in_place(stuffed).ok()?;
    let (content, &checksum) = stuffed
        .get(..length)?
        .split_last_chunk::<CHECKSUM_BYTES>()?;
    let checksum = u32::from_le_bytes(checksum);
    // The CRC of nothing is zero, which a row of equal bytes would match.
    (!content.is_empty() && CRC.checksum(content) == checksum).then_some((content, checksum))
}

impl fmt::Debug for Decoder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Decoder");
        fields
            .field("pending", &self.pending)
            .finish_non_exhaustive()
    }
}
