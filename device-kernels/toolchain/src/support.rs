//! Writes the private copy of `cuda_std`, and the macro crate under it, that a build is patched to use.

use std::fs;
use std::path::{Path, PathBuf};

use crate::edits::EDITS;
use crate::error::{At, Error};
use crate::files;

macro_rules! embed {
    ($($source:literal => $target:literal: $($file:literal)*;)*) => {
        &[$($((concat!($target, $file), include_str!(concat!("../support/", $source, $file))),)*)*]
    };
}

const SOURCES: &[(&str, &str)] = embed! {
    "cuda_std/" => "cuda_std/src/stock/":
        "mod.rs" "atomic.rs" "io.rs" "math.rs" "memory.rs" "parameter.rs" "thread.rs" "warp.rs";
    "macros/" => "cuda_std_macros/src/": "lib.rs" "kernel.rs";
};

/// These name only packages that the published crates already bring in, so a user's lock file or vendored sources
/// cover them.
const MACROS_MANIFEST: &str = r#"[package]
name = "cuda_std_macros"
version = "0.2.0"
edition = "2021"

[lib]
proc-macro = true

[dependencies]
proc-macro2 = "1"
quote = "1"
syn = { version = "1", features = ["full"] }
"#;
const ADDED_DEPENDENCY: &str = "\n[dependencies.libm]\nversion = \"0.2.8\"\n";

/// Writes both crates under `target`, from the registry's `cuda_std` in `published`. Returns each one's name and folder.
pub(crate) fn write(
    published: &Path,
    target: &Path,
) -> Result<[(&'static str, PathBuf); 2], Error> {
    let crates = ["cuda_std", "cuda_std_macros"].map(|name| (name, target.join(name)));
    let [(_, copy), (_, macros)] = &crates;

    copy_edited(published, copy, Path::new("src"))?;
    let manifest = files::read(&published.join("Cargo.toml"))? + ADDED_DEPENDENCY;
    files::write_if_changed(&copy.join("Cargo.toml"), &manifest)?;
    files::write_if_changed(&macros.join("Cargo.toml"), MACROS_MANIFEST)?;
    for (path, text) in SOURCES {
        files::write_if_changed(&target.join(path), text)?;
    }
    Ok(crates)
}

fn copy_edited(published: &Path, copy: &Path, relative: &Path) -> Result<(), Error> {
    let source = published.join(relative);
    if source.is_dir() {
        for entry in fs::read_dir(&source).at(&source)? {
            copy_edited(
                published,
                copy,
                &relative.join(entry.at(&source)?.file_name()),
            )?;
        }
        return Ok(());
    }
    let mut text = files::read(&source)?.replace("\r\n", "\n");
    let edits = EDITS.iter().filter(|(file, _)| Path::new(file) == relative);
    for edit in edits.flat_map(|(_, edits)| *edits) {
        text = edit.apply(&text).map_err(|missing| Error::AlteredCudaStd {
            file: source.clone(),
            missing,
        })?;
    }
    files::write_if_changed(&copy.join(relative), &text)
}
