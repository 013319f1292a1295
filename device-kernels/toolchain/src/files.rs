//! File operations whose errors name the file.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use crate::error::{At, Error};

pub(crate) fn read(path: &Path) -> Result<String, Error> {
    fs::read_to_string(path).at(path)
}

pub(crate) fn holds(path: &Path, text: &str) -> bool {
    fs::read(path).is_ok_and(|bytes| bytes == text.as_bytes())
}

/// Leaves an unchanged file's time alone, because cargo rebuilds by it.
pub(crate) fn write_if_changed(path: &Path, text: &str) -> Result<(), Error> {
    if holds(path, text) {
        return Ok(());
    }
    if let Some(parent) = path.parent() {
        fs::create_dir_all(parent).at(parent)?;
    }
    fs::write(path, text).at(path)
}

/// A short name for a value, for use in a file's name.
pub(crate) fn digest(value: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}
