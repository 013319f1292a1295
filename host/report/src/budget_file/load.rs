//! Reads a budget from a file or from bytes.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::error::line_after;
use super::{BudgetError, BudgetFile, parse};
use crate::decode::decoded;

impl BudgetFile {
    /// The largest file that is read.
    const MAX_BYTES: usize = 1 << 20;

    /// Reads the file at `path`, which may be 1 MiB at most.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, BudgetError> {
        let mut bytes = Vec::new();
        File::open(&path)
            .and_then(|file| {
                file.take(Self::MAX_BYTES as u64 + 1)
                    .read_to_end(&mut bytes)
            })
            .map_err(|error| BudgetError::new(None, format!("cannot read the budget: {error}")))
            .and_then(|_| Self::from_bytes(&bytes))
            .map_err(|error| BudgetError {
                path: Some(path.as_ref().into()),
                ..error
            })
    }

    /// Reads a file's content, in UTF-8 or UTF-16 and with any line endings.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, BudgetError> {
        if bytes.len() > Self::MAX_BYTES {
            let cause = "a budget file may be 1 MiB at most; is this a trace?";
            return Err(BudgetError::new(None, cause));
        }
        let mut utf8 = Vec::new();
        let read = decoded(bytes, bytes).read_to_end(&mut utf8);
        read.map_err(|error| BudgetError::new(None, error.to_string()))?;
        let text = str::from_utf8(&utf8).map_err(|error| {
            let line = line_after(&utf8[..error.valid_up_to()]);
            BudgetError::new(
                Some(line),
                "this is not UTF-8 or UTF-16; save the file as UTF-8",
            )
        })?;
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        parse::parse(&text.replace('\r', "\n"))
    }
}

impl std::str::FromStr for BudgetFile {
    type Err = BudgetError;

    fn from_str(text: &str) -> Result<Self, BudgetError> {
        Self::from_bytes(text.as_bytes())
    }
}
