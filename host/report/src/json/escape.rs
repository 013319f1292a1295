//! JSON that is safe to show. `serde_json` escapes only the first 32 controls, and terminals obey more.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

use crate::words::is_unsafe;

struct Escaping;

impl Formatter for Escaping {
    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        mut text: &str,
    ) -> io::Result<()> {
        while let Some((start, character)) = text.char_indices().find(|&(_, c)| is_unsafe(c)) {
            write!(out, "{}\\u{:04x}", &text[..start], u32::from(character))?;
            text = &text[start + character.len_utf8()..];
        }
        out.write_all(text.as_bytes())
    }
}

pub(crate) fn write(out: impl Write, value: &impl Serialize) -> io::Result<()> {
    Ok(value.serialize(&mut Serializer::with_formatter(out, Escaping))?)
}
