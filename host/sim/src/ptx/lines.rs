//! `.file` and `.loc`. They do not affect execution, so a malformed one is ignored.

use super::Parsed;
use super::lexer::{Cursor, Token};
use crate::source::Loc;

/// More than either directive has.
const MOST_TOKENS: usize = 20;

fn loc(tokens: &[&str]) -> Option<Loc> {
    let number = |index: usize| tokens.get(index)?.parse().ok();
    Some([number(0)?, number(1)?, number(2).unwrap_or(0)])
}

/// The text of a string token. LLVM writes each byte outside ASCII as three octal digits.
fn unquote(token: &str) -> Option<String> {
    let mut rest = token.strip_prefix('"')?.strip_suffix('"')?.as_bytes();
    let mut bytes = Vec::new();
    loop {
        let byte;
        (byte, rest) = match rest {
            [
                b'\\',
                a @ b'0'..=b'3',
                b @ b'0'..=b'7',
                c @ b'0'..=b'7',
                rest @ ..,
            ] => ((a & 7) << 6 | (b & 7) << 3 | c & 7, rest),
            [b'\\', byte @ (b'\\' | b'"'), rest @ ..] | [byte, rest @ ..] => (*byte, rest),
            [] => return Some(String::from_utf8_lossy(&bytes).into()),
        };
        bytes.push(byte);
    }
}

impl Cursor<'_> {
    /// Ends the reach of the previous function's last `.loc`.
    pub(super) fn start_function(&mut self) {
        self.sources.add(self.at.line, None, None);
        self.latest_locs = Default::default();
    }

    /// Reads a `.file` or `.loc`. They have no terminator, and end with their line.
    pub(super) fn line_directive(&mut self) -> Parsed<()> {
        let (ptx_line, mut tokens) = (self.at.line, Vec::new());
        while self.at.line == ptx_line && self.token != Token::End {
            tokens.push(self.advance()?);
            tokens.truncate(MOST_TOKENS);
        }
        match tokens[..] {
            [".loc", ref rest @ ..] => self.add_loc(ptx_line, rest),
            _ => self.add_file(&tokens[1..]),
        };
        Ok(())
    }

    /// `1 "path"`, or a folder and a name; then perhaps `, timestamp, size`.
    fn add_file(&mut self, tokens: &[&str]) -> Option<()> {
        let (number, rest) = tokens.split_first()?;
        let path = std::path::PathBuf::from_iter(rest.iter().map_while(|token| unquote(token)));
        let bytes = match rest {
            [.., ",", _, ",", size] => size.parse().unwrap_or(0),
            _ => 0,
        };
        let path = path.to_str().filter(|path| !path.is_empty())?;
        self.sources
            .add_file(number.parse().ok()?, path.into(), bytes);
        Some(())
    }

    /// `inlined_at` names the latest `.loc` of that place, which may itself be inlined.
    fn add_loc(&mut self, ptx_line: u32, tokens: &[&str]) -> Option<()> {
        let place = loc(tokens)?;
        let inlined_at = tokens.iter().position(|token| *token == "inlined_at");
        let caller = inlined_at
            .and_then(|at| loc(&tokens[at + 1..]))
            .map(|call| {
                let unlisted = || self.sources.add(ptx_line, Some(call), None);
                self.latest_locs
                    .get(&call)
                    .copied()
                    .unwrap_or_else(unlisted)
            });
        let entry = self.sources.add(ptx_line, Some(place), caller);
        self.latest_locs.insert(place, entry);
        Some(())
    }
}
