//! A bug that the simulator has proved.

use serde::{Deserialize, Serialize};

/// A fault, a race or a use of an unwritten value. It fails its run, with or without a budget, unless
/// that waives [`Gap::DeviceFault`](gpu_ledger_core::Gap::DeviceFault).
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Defect {
    /// Such as `race`, `unwritten_value` or `out_of_bounds`.
    pub kind: String,
    /// The kernel, if one is involved.
    pub kernel: Option<String>,
    /// The whole account, which may have several lines.
    pub message: String,
    /// The source line of each instruction that is involved, if its module has line information.
    pub sites: Vec<DefectSite>,
}

/// A line of a kernel's source.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DefectSite {
    /// The path, as the compiler wrote it.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
}

impl Defect {
    #[doc(hidden)]
    pub fn new(
        kind: &str,
        kernel: Option<&str>,
        message: &str,
        sites: &[(impl AsRef<str>, u32)],
    ) -> Self {
        let sites = sites.iter().map(|(file, line)| DefectSite {
            file: file.as_ref().into(),
            line: *line,
        });
        Self {
            kind: kind.into(),
            kernel: kernel.map(String::from),
            message: message.into(),
            sites: sites.collect(),
        }
    }

    /// Its kind and its kernel, as in "race in kernel scan".
    pub(crate) fn summary(&self) -> String {
        let kernel = self
            .kernel
            .as_ref()
            .map(|name| format!(" in kernel {name}"));
        self.kind.replace('_', " ") + &kernel.unwrap_or_default()
    }
}
