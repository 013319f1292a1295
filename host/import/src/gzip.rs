//! Inflates gzip, and refuses a bomb.

use std::io::{self, BufReader, ErrorKind, Read};

use flate2::bufread::MultiGzDecoder;

/// Real traces inflate 10 to 30 times. This is the most that is allowed, once past `GRACE_BYTES`.
const MAX_RATIO: u64 = 200;
const GRACE_BYTES: u64 = 64 << 20;

/// Counts the bytes that are read, and passes each count to `on_read`.
pub(super) struct Metered<R, F> {
    input: R,
    bytes: u64,
    on_read: F,
}

impl<R, F> Metered<R, F> {
    pub(super) fn new(input: R, on_read: F) -> Self {
        Self {
            input,
            bytes: 0,
            on_read,
        }
    }
}

impl<R: Read, F: Fn(u64)> Read for Metered<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.input.read(buffer)?;
        self.bytes += length as u64;
        (self.on_read)(length as u64);
        Ok(length)
    }
}

type Packed<R> = BufReader<Metered<R, fn(u64)>>;

pub(super) struct Inflater<R> {
    decoder: MultiGzDecoder<Packed<R>>,
    inflated: u64,
}

impl<R: Read> Inflater<R> {
    pub(super) fn new(input: R) -> Self {
        Self {
            decoder: MultiGzDecoder::new(BufReader::new(Metered::new(input, drop as fn(u64)))),
            inflated: 0,
        }
    }
}

impl<R: Read> Read for Inflater<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let result = self.decoder.read(buffer);
        let source = self.decoder.get_ref();
        let packed = source.get_ref().bytes - source.buffer().len() as u64;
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
