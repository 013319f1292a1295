//! Reads a large JSON document one value at a time, in bounded memory.

use std::io::Read;

use anyhow::{Error, Result, anyhow};
use serde::Deserialize;

use super::repair::{Repair, repair};

/// The most that one event, or one value beside the events, may take.
const MAX_VALUE_BYTES: usize = 16 << 20;
/// How deep arrays and objects may nest in one such value.
const MAX_DEPTH: usize = 512;
const CHUNK_BYTES: usize = 128 << 10;

/// A value at the start of `text`, and the bytes that it takes.
pub(super) fn parse<'a, T: Deserialize<'a>>(text: &'a [u8]) -> serde_json::Result<(T, usize)> {
    let mut values = serde_json::Deserializer::from_slice(text).into_iter();
    // On no input, `from_slice` gives the error for an early end.
    let value = values
        .next()
        .unwrap_or_else(|| serde_json::from_slice(b""))?;
    Ok((value, values.byte_offset()))
}

pub(super) struct Scanner<R> {
    input: R,
    buffer: Vec<u8>,
    /// Where in the buffer the unread part starts.
    start: usize,
    at_end: bool,
    /// The bytes and the lines that came before the buffer.
    bytes_before: u64,
    lines_before: u64,
    /// Where a value was first read by guesswork.
    pub(super) first_guess: Option<String>,
}

impl<R: Read> Scanner<R> {
    pub(super) fn new(input: R) -> Self {
        Self {
            input,
            buffer: Vec::new(),
            start: 0,
            at_end: false,
            bytes_before: 0,
            lines_before: 0,
            first_guess: None,
        }
    }

    /// The next byte that is not white space; `None` at the end.
    pub(super) fn peek(&mut self) -> Result<Option<u8>> {
        loop {
            self.start = self.buffer.len() - self.unread().trim_ascii_start().len();
            match self.unread().first() {
                None if !self.at_end => self.refill()?,
                next => return Ok(next.copied()),
            }
        }
    }

    /// Takes `byte` if it comes next.
    pub(super) fn take(&mut self, byte: u8) -> Result<bool> {
        let found = self.peek()? == Some(byte);
        self.start += usize::from(found);
        Ok(found)
    }

    /// Fails unless `byte` comes next, and leaves it unread.
    pub(super) fn require(&mut self, byte: u8, what: &str) -> Result<()> {
        match self.peek()? {
            Some(next) if next == byte => Ok(()),
            Some(next) => Err(self.error(
                0,
                &format!("expected {what}, and found `{}`", next.escape_ascii()),
            )),
            None => Err(self.cut_short()),
        }
    }

    /// Calls `item` for each element of an array or member of an object, whose opening bracket is next.
    pub(super) fn each(
        &mut self,
        [open, close]: [u8; 2],
        mut item: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.require(open, &format!("`{}`", open as char))?;
        self.take(open)?;
        let separator = format!("`,` or `{}`", close as char);
        while !self.take(close)? {
            item(self)?;
            if !self.take(b',')? {
                self.require(close, &separator)?;
            }
        }
        Ok(())
    }

    /// Parses the next value. `read` gets text that starts with it, and returns what [`parse`] does.
    /// It may be called several times, and only what the last call returns counts.
    pub(super) fn value<T>(
        &mut self,
        mut read: impl FnMut(&[u8]) -> serde_json::Result<(T, usize)>,
    ) -> Result<T> {
        self.peek()?;
        loop {
            match read(self.unread()) {
                // A number may go on in the next chunk.
                Ok((_, length))
                    if !self.at_end
                        && length == self.unread().len()
                        && self.unread()[length - 1].is_ascii_digit() => {}
                Ok((value, length)) => return self.advance(length).map(|()| value),
                Err(error) if error.is_eof() => {}
                Err(error) => match repair(self.unread()) {
                    Repair::Incomplete if !self.at_end => {}
                    Repair::Done {
                        text,
                        length,
                        is_guess,
                    } => {
                        let (value, _) = read(&text).map_err(|_| self.syntax_error(&error))?;
                        if is_guess && self.first_guess.is_none() {
                            self.first_guess = Some(self.position(0));
                        }
                        return self.advance(length).map(|()| value);
                    }
                    _ => return Err(self.syntax_error(&error)),
                },
            }
            self.check_limits(self.unread().len())?;
            if self.at_end {
                return Err(self.cut_short());
            }
            self.refill()?;
        }
    }

    /// An error at `offset` bytes into what is unread.
    pub(super) fn error(&self, offset: usize, cause: &str) -> Error {
        anyhow!("{}: {cause}", self.position(offset))
    }

    fn unread(&self) -> &[u8] {
        &self.buffer[self.start..]
    }

    fn advance(&mut self, length: usize) -> Result<()> {
        // It takes two brackets to nest once, so most events are too short to need the check.
        if length > 2 * MAX_DEPTH {
            self.check_limits(length)?;
        }
        self.start += length;
        Ok(())
    }

    fn check_limits(&self, length: usize) -> Result<()> {
        let text = &self.unread()[..length];
        let mut brackets = memchr::memchr2_iter(b'[', b'{', text);
        let cause = if brackets.nth(MAX_DEPTH).is_some() && depth(text) > MAX_DEPTH {
            format!("nests deeper than the limit of {MAX_DEPTH} levels")
        } else if length > MAX_VALUE_BYTES {
            format!("is longer than the limit of {} MiB", MAX_VALUE_BYTES >> 20)
        } else {
            return Ok(());
        };
        Err(self.error(0, &format!("this value {cause}")))
    }

    /// Drops what has been read, and at least doubles the rest, so that retries take linear time.
    fn refill(&mut self) -> Result<()> {
        self.bytes_before += self.start as u64;
        self.lines_before += lines(&self.buffer[..self.start]);
        self.buffer.drain(..self.start);
        self.start = 0;
        let wanted = self.buffer.len().max(CHUNK_BYTES);
        self.buffer.reserve(wanted);
        match self
            .input
            .by_ref()
            .take(wanted as u64)
            .read_to_end(&mut self.buffer)
        {
            Ok(got) => self.at_end = got < wanted,
            Err(error) => return Err(self.error(self.buffer.len(), &error.to_string())),
        }
        Ok(())
    }

    fn position(&self, offset: usize) -> String {
        let end = self.buffer.len().min(self.start + offset);
        let line = 1 + self.lines_before + lines(&self.buffer[..end]);
        format!("line {line}, byte {}", self.bytes_before + end as u64)
    }

    fn cut_short(&self) -> Error {
        self.error(
            self.unread().len(),
            "the trace is cut short; record or copy it again",
        )
    }

    fn syntax_error(&self, error: &serde_json::Error) -> Error {
        let earlier_lines = self
            .unread()
            .split_inclusive(|&byte| byte == b'\n')
            .take(error.line().saturating_sub(1));
        let offset =
            earlier_lines.map(<[u8]>::len).sum::<usize>() + error.column().saturating_sub(1);
        let message = error.to_string();
        let cause = message
            .rsplit_once(" at line ")
            .map_or(&*message, |(cause, _)| cause);
        self.error(offset, &format!("the trace is corrupt: {cause}"))
    }
}

fn lines(text: &[u8]) -> u64 {
    memchr::memchr_iter(b'\n', text).count() as u64
}

/// The deepest nesting in `text`, outside its strings.
fn depth(text: &[u8]) -> usize {
    let (mut depth, mut deepest, mut in_string) = (0usize, 0, false);
    let mut bytes = text.iter();
    while let Some(byte) = bytes.next() {
        match (byte, in_string) {
            (b'"', _) => in_string = !in_string,
            (b'\\', true) => _ = bytes.next(),
            (b'[' | b'{', false) => depth += 1,
            (b']' | b'}', false) => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}
