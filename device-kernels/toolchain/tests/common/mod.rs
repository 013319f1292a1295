//! What the tests that compile kernels share. They need `rust-src`, so they are ignored unless asked for.

#![allow(dead_code, reason = "each test program uses a part")]

use std::fs;
use std::path::{Path, PathBuf};

use gpu_ledger_toolchain::Builder;

pub(crate) fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/crates")
        .join(name)
}

/// Builds where `cargo xtask ptx` does, so that `core` is compiled once.
pub(crate) fn builder(folder: &Path) -> Builder {
    Builder::new(folder).target_dir(
        Path::new(env!("CARGO_MANIFEST_DIR"))
            .with_file_name("target")
            .join("gpu-ledger"),
    )
}

pub(crate) fn write(folder: &Path, file: &str, text: &str) {
    let path = folder.join(file);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}
