//! Why a frame could not be written or read.

use core::fmt;

use super::format::{MAX_FRAME_BYTES, VERSION};

/// Why a frame could not be written or read. That more bytes are needed is not an error.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum WireError {
    /// The encoder's buffer does not hold the frame.
    BufferTooSmall {
        /// The size of that buffer.
        bytes: usize,
    },
    /// The bytes between two delimiters are not a frame with a right checksum.
    Corrupt,
    /// The frame is intact, but of a version of the format that this crate does not read.
    UnsupportedVersion {
        /// The frame's version.
        found: u8,
    },
    /// The frame is intact, but its content does not follow the format.
    Malformed,
    /// The frame is intact, but a value does not fit its field on this machine.
    ValueTooLarge {
        /// The value.
        value: u64,
        /// The width of the field.
        bits: u32,
    },
}

impl fmt::Display for WireError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::BufferTooSmall { bytes } => write!(
                f,
                "the frame does not fit {bytes} bytes; {MAX_FRAME_BYTES} hold any frame"
            ),
            Self::Corrupt => f.write_str("the bytes are noise or a damaged frame"),
            Self::UnsupportedVersion { found } => write!(
                f,
                "the frame has version {found} of the wire format, and this build reads version 1 \
                 to version {VERSION}; use the sender's release of gpu-ledger, or a later one"
            ),
            Self::Malformed => write!(
                f,
                "the frame is intact, but holds what its version of the wire format does not \
                 define; the sender may be of a later release"
            ),
            Self::ValueTooLarge { value, bits } => {
                write!(f, "the frame holds {value} in a field of {bits} bits")
            }
        }
    }
}

impl core::error::Error for WireError {}
