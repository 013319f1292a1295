//! From the bytes that an editor or a shell saved to UTF-8.

use std::io::Read;

use encoding_rs::{UTF_16BE, UTF_16LE};
use encoding_rs_io::DecodeReaderBytesBuilder;

/// `input`, which starts with `head`, with UTF-16 turned into UTF-8 and no byte order mark. Other
/// bytes pass unchanged, so that a parser can give the position of a bad one.
pub fn decoded(head: &[u8], input: impl Read) -> impl Read {
    // Budget files may be UTF-16 with no mark. They start with an ASCII character.
    let unmarked = match head {
        [1..=0x7f, 0, ..] => Some(UTF_16LE),
        [0, 1..=0x7f, ..] => Some(UTF_16BE),
        _ => None,
    };
    DecodeReaderBytesBuilder::new()
        .encoding(unmarked)
        .utf8_passthru(true)
        .strip_bom(true)
        .build(input)
}
