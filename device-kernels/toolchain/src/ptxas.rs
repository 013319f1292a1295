//! Finds NVIDIA's assembler, and assembles a module with it.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};

use gpu_ledger_ptxas::{Assembler, Error as AssemblerError, Log, Resources};

use crate::error::{At, Error};

/// NVIDIA's `ptxas`, from the CUDA toolkit or from `pip install nvidia-cuda-nvcc-cu12`.
#[derive(Debug, Clone)]
pub struct Ptxas {
    program: PathBuf,
}

/// A module in the machine code of one architecture.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Assembled {
    /// The machine code, as an ELF file.
    pub cubin: Vec<u8>,
    /// What each kernel uses, in the order of their names.
    pub kernels: Vec<Resources>,
    pub(crate) log: Log,
}

impl Ptxas {
    /// Looks at `$PTXAS`, along `$PATH`, and then in the CUDA toolkit's usual places.
    pub fn find() -> Option<Self> {
        if let Some(program) = env::var_os("PTXAS").filter(|program| !program.is_empty()) {
            return Some(Self {
                program: program.into(),
            });
        }
        let path = env::var_os("PATH").unwrap_or_default();
        let toolkits = ["CUDA_PATH", "CUDA_HOME"]
            .into_iter()
            .filter_map(env::var_os)
            .chain(["/usr/local/cuda".into()]);
        let folders =
            env::split_paths(&path).chain(toolkits.map(|toolkit| Path::new(&toolkit).join("bin")));
        let mut programs = folders.map(|folder| {
            folder
                .join("ptxas")
                .with_extension(env::consts::EXE_EXTENSION)
        });
        programs
            .find(|program| program.is_file())
            .map(|program| Self { program })
    }

    /// Where the program is.
    pub fn path(&self) -> &Path {
        &self.program
    }

    /// Assembles a module for `architecture`, such as `sm_90`.
    pub fn assemble(&self, ptx: &str, architecture: &str) -> Result<Assembled, Error> {
        let folder = tempfile::tempdir().at(&env::temp_dir())?;
        let cubin = folder.path().join("module.cubin");
        let failure = |diagnostics| Error::Command {
            command: format!("ptxas -arch={architecture}"),
            diagnostics,
        };
        let assembler = Assembler::new(&self.program, architecture).cubin(&cubin);
        let log = assembler.run(ptx).map_err(|error| match error {
            AssemblerError::Spawn(cause) => Error::Spawn {
                program: self.program.display().to_string(),
                cause,
            },
            AssemblerError::Refused(diagnostics) => failure(diagnostics),
        })?;
        if !log.is_complete() {
            return Err(failure(format!(
                "its report is not in the form expected:\n{}",
                log.text()
            )));
        }
        Ok(Assembled {
            cubin: fs::read(&cubin).at(&cubin)?,
            kernels: log.kernels().to_vec(),
            log,
        })
    }
}
