//! Messages to frames.

use super::format::{DELIMITER, Position};
use super::writer::Writer;
use super::{Message, WireError, layout};

/// Numbers and frames the messages of one link. After [`Message::End`] it starts a new run.
// Not `Clone`: two copies would give out the same numbers.
#[derive(Debug)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Encoder {
    position: Position,
}

impl Encoder {
    /// At the start of a run.
    pub const fn new() -> Self {
        Self {
            position: Position::START,
        }
    }

    /// Writes the next frame into `buffer`, and gives the bytes to send. A buffer of
    /// [`MAX_FRAME_BYTES`](super::MAX_FRAME_BYTES) always suffices.
    ///
    /// A frame that does not fit still uses up its number, so the receiver detects the loss.
    pub fn encode<'buffer>(
        &mut self,
        message: &Message,
        buffer: &'buffer mut [u8],
    ) -> Result<&'buffer [u8], WireError> {
        let bytes = buffer.len();
        let framed = frame(message, self.position, buffer);
        match (framed, message) {
            (Some(_), Message::End) => self.position = Position::START,
            _ => self.position.advance(framed.map_or(0, |(_, sum)| sum)),
        }
        let (frame, _) = framed.ok_or(WireError::BufferTooSmall { bytes })?;
        Ok(frame)
    }
}

impl Default for Encoder {
    fn default() -> Self {
        Self::new()
    }
}

/// The frame and its checksum, if it fits.
fn frame<'a>(message: &Message, at: Position, buffer: &'a mut [u8]) -> Option<(&'a [u8], u32)> {
    // A delimiter in front too, so that noise on an idle line does not spoil the next frame.
    let (first, rest) = buffer.split_first_mut()?;
    *first = DELIMITER;
    let mut writer = Writer::new(rest);
    layout::write(message, at, &mut writer);
    let (stuffed, checksum) = writer.finish()?;
    let frame = buffer.get_mut(..stuffed.checked_add(2)?)?;
    *frame.last_mut()? = DELIMITER;
    Some((frame, checksum))
}
