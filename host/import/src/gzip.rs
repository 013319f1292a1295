//! Inflates gzip, and refuses a bomb.

use std::io::{self, BufReader, ErrorKind, Read, Take};

use flate2::bufread::MultiGzDecoder;

/// Real traces inflate 10 to 30 times. This is the most that is allowed, once past `GRACE_BYTES`.
const MAX_RATIO: u64 = 200;
const GRACE_BYTES: u64 = 64 << 20;

pub(super) struct Inflater<R> {
    /// The limit of `Take` counts the packed bytes, down from `u64::MAX`.
    decoder: MultiGzDecoder<BufReader<Take<R>>>,
    inflated: u64,
}

impl<R: Read> Inflater<R> {
    pub(super) fn new(input: R) -> Self {
        Self {
            decoder: MultiGzDecoder::new(BufReader::new(input.take(u64::MAX))),
            inflated: 0,
        }
    }
}

impl<R: Read> Read for Inflater<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let result = self.decoder.read(buffer);
        let source = self.decoder.get_ref();
        let packed = u64::MAX - source.get_ref().limit() - source.buffer().len() as u64;
        let length = result.map_err(|error| {
            let fault = match error.kind() {
                ErrorKind::Interrupted => return error,
                ErrorKind::UnexpectedEof => "cut short".into(),
                _ => format!("corrupt ({error})"),
            };
            io::Error::other(format!(
                "the gzip stream is {fault} at byte {packed} of the file"
            ))
        })?;
        self.inflated += length as u64;
        if self.inflated > GRACE_BYTES.max(packed.saturating_mul(MAX_RATIO)) {
            return Err(io::Error::other(format!(
                "{packed} bytes inflate to {}, past the limit of {MAX_RATIO} times their size; \
                 if this is a real trace, gunzip it first",
                self.inflated
            )));
        }
        Ok(length)
    }
}
