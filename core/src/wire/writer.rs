//! Checksums and stuffs the content of a frame.

use cobs::CobsEncoder;

use super::format::CRC;

/// Writes into a buffer as it goes. Postcard's own COBS flavour indexes its buffer, which would put
/// a panic into the image.
pub(super) struct Writer<'a> {
    cobs: CobsEncoder<'a>,
    checksum: crc::Digest<'static, u32, crc::NoTable>,
    /// Remembered rather than returned, which spares a branch for each field.
    overflowed: bool,
}

impl<'a> Writer<'a> {
    pub(super) fn new(buffer: &'a mut [u8]) -> Self {
        Self {
            cobs: CobsEncoder::new(buffer),
            checksum: CRC.digest(),
            overflowed: false,
        }
    }

    pub(super) fn byte(&mut self, byte: u8) {
        self.checksum.update(&[byte]);
        self.overflowed |= self.cobs.push(&[byte]).is_err();
    }

    /// Postcard's varint. Its own code for one keeps a bounds check when built for size, and with
    /// it a panic.
    #[inline(never)]
    pub(super) fn number(&mut self, mut number: u64) {
        const MORE: u8 = 0x80;
        while number >= MORE.into() {
            self.byte(number as u8 | MORE);
            number >>= 7;
        }
        self.byte(number as u8);
    }

    /// The number of stuffed bytes, and the checksum.
    pub(super) fn finish(mut self) -> Option<(usize, u32)> {
        let checksum = self.checksum.finalize();
        self.overflowed |= self.cobs.push(&checksum.to_le_bytes()).is_err();
        (!self.overflowed).then(|| (self.cobs.finalize(), checksum))
    }
}
