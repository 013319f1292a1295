//! The result of a build.

use std::fs;
use std::path::{Path, PathBuf};

use gpu_ledger_ptxas::{Log, Resources};

use crate::error::Error;
use crate::files;
use crate::ptx::Ptx;
use crate::ptxas::Ptxas;

/// A compiled crate.
#[derive(Debug, Clone)]
pub struct Built {
    pub(crate) ptx: Ptx,
    pub(crate) file: PathBuf,
    pub(crate) inputs: Vec<PathBuf>,
    /// A folder of this crate's own, for what is worth keeping between builds.
    pub(crate) cache: PathBuf,
    pub(crate) warnings: Vec<String>,
}

impl Built {
    /// The module, with all of the crate's kernels.
    pub fn ptx(&self) -> &Ptx {
        &self.ptx
    }

    /// The file that holds the module, until the next build of the crate.
    pub fn file(&self) -> &Path {
        &self.file
    }

    /// The user's sources, manifests and lock file that it was made from.
    pub fn inputs(&self) -> &[PathBuf] {
        &self.inputs
    }

    /// What each kernel uses on `architecture`. The answer is kept while the PTX and the assembler stay the same.
    pub fn resources(
        &self,
        assembler: &Ptxas,
        architecture: &str,
    ) -> Result<Vec<Resources>, Error> {
        let installed = fs::metadata(assembler.path())
            .and_then(|metadata| metadata.modified())
            .ok();
        let key =
            files::digest((self.ptx.text(), assembler.path(), installed, architecture)) + "\n";

        let cached = self.cache.join("ptxas.log");
        if let Some(log) = fs::read_to_string(&cached)
            .unwrap_or_default()
            .strip_prefix(&key)
        {
            return Ok(Log::parse(log.to_owned()).kernels().to_vec());
        }
        let assembled = assembler.assemble(self.ptx.text(), architecture)?;
        files::write_if_changed(&cached, &(key + assembled.log.text()))?;
        Ok(assembled.kernels)
    }
}
