//! How line information names a source file, so that the PTX is the same wherever it is built.

use std::fs;
use std::path::{Path, PathBuf};

/// A source file as a `.file` directive gives it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct SourceFile {
    pub(crate) path: String,
    /// With its size, a reader can check that a file is the one that was compiled.
    pub(crate) bytes: u64,
}

/// Where the files of a build come from.
#[derive(Default)]
pub(crate) struct SourcePaths {
    /// The user's files are named relative to this folder.
    pub(crate) root: PathBuf,
    /// Folders of downloaded and generated code, each with the name that stands for it.
    pub(crate) renamed: Vec<(PathBuf, String)>,
    /// The folders of `core` and `cuda_std`, whose lines are left out in favour of their callers'.
    pub(crate) hidden: Vec<PathBuf>,
}

impl SourcePaths {
    /// `None` for a file that is hidden or cannot be found.
    pub(crate) fn name(&self, file: &Path) -> Option<SourceFile> {
        let file = file.canonicalize().ok()?;
        let below = |folder: &PathBuf| file.strip_prefix(folder.canonicalize().ok()?).ok();
        if self.hidden.iter().any(|folder| below(folder).is_some()) {
            return None;
        }
        let renamed = (self.renamed.iter())
            .find_map(|(folder, name)| Some(Path::new(name).join(below(folder)?)));
        let path = match renamed {
            Some(path) => path,
            None => pathdiff::diff_paths(&file, self.root.canonicalize().ok()?)?,
        };
        Some(SourceFile {
            path: path
                .to_string_lossy()
                .replace(std::path::MAIN_SEPARATOR, "/"),
            bytes: fs::metadata(&file).ok()?.len(),
        })
    }
}
