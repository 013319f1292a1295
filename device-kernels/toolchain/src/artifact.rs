//! The compiler's output for a kernel crate.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::error::{At, Error};
use crate::files;

#[derive(Deserialize)]
struct Message {
    filenames: Vec<PathBuf>,
    fresh: bool,
}

/// The static library that cargo reports, and the PTX and LLVM IR that were written along with it.
///
/// cargo does not report those two, and its layout is private. So rustc writes them to a folder of ours, where a
/// digest of the library records which build they belong to.
pub(crate) struct Artifact {
    library: PathBuf,
    folder: PathBuf,
}

const ASSEMBLY: &str = "module.s";
const LLVM_IR: &str = "module.ll";
const DIGEST: &str = "module.digest";

impl Artifact {
    /// rustc's flags for writing to `folder`.
    pub(crate) fn flags(folder: &Path) -> [String; 3] {
        [
            format!("--emit=asm={}", folder.join(ASSEMBLY).display()),
            format!("--emit=llvm-ir={}", folder.join(LLVM_IR).display()),
            // Only its comments give the callers of inlined code.
            "-Zverbose-asm".to_owned(),
        ]
    }

    /// Reads cargo's messages. `None` if it reused an earlier build whose output is no longer in `folder`.
    pub(crate) fn find(messages: &str, folder: &Path) -> Result<Option<Self>, Error> {
        let messages = messages
            .lines()
            .filter_map(|line| serde_json::from_str::<Message>(line).ok());
        let mut files = messages.flat_map(|message| {
            message
                .filenames
                .into_iter()
                .map(move |file| (file, message.fresh))
        });
        let Some((library, is_reused)) =
            files.rfind(|(file, _)| file.extension().is_some_and(|extension| extension == "a"))
        else {
            return Ok(None);
        };
        let digest = files::digest(fs::read(&library).at(&library)?);
        if is_reused && !files::holds(&folder.join(DIGEST), &digest) {
            return Ok(None);
        }
        files::write_if_changed(&folder.join(DIGEST), &digest)?;
        Ok(Some(Self {
            library,
            folder: folder.to_owned(),
        }))
    }

    pub(crate) fn assembly(&self) -> Result<String, Error> {
        files::read(&self.folder.join(ASSEMBLY))
    }

    pub(crate) fn llvm_ir(&self) -> Result<String, Error> {
        files::read(&self.folder.join(LLVM_IR))
    }

    /// The local source files that went into the library.
    pub(crate) fn sources(&self) -> Result<Vec<PathBuf>, Error> {
        Ok(prerequisites(&files::read(
            &self.library.with_extension("d"),
        )?))
    }
}

/// The files after the colon of a Makefile rule, in which a space within a name is escaped.
fn prerequisites(rule: &str) -> Vec<PathBuf> {
    let files = rule
        .split_once(": ")
        .map_or("", |(_, files)| files)
        .replace("\\ ", "\0");
    files
        .split_ascii_whitespace()
        .map(|file| file.replace('\0', " ").into())
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_space_in_a_name_does_not_split_it() {
        let files = prerequisites("/t/libk.a: /my\\ kernels/lib.rs /k/b.rs\n");
        assert_eq!(
            files,
            [Path::new("/my kernels/lib.rs"), Path::new("/k/b.rs")]
        );
    }
}
