//! A kernel crate, and the packages that it is built from.

use std::path::{Path, PathBuf};

use crate::compiler::{self, Compiler};
use crate::cuda_std::{CudaStd, OLDEST_LIBM_PATCH};
use crate::edits::CUDA_STD_VERSION;
use crate::error::Error;
use crate::metadata::{Metadata, Package};
use crate::process;

/// A user's crate of kernels.
pub(crate) struct KernelCrate {
    pub(crate) compiler: Compiler,
    id: String,
    pub(crate) name: String,
    pub(crate) folder: PathBuf,
    pub(crate) root_source: PathBuf,
    pub(crate) workspace: PathBuf,
    pub(crate) target_directory: PathBuf,
}

impl KernelCrate {
    /// Reads the manifest in `folder`, without the network.
    pub(crate) fn read(folder: &Path) -> Result<Self, Error> {
        let refuse = |reason| Error::NotAKernelCrate {
            path: folder.to_owned(),
            reason,
        };
        let manifest = folder.join("Cargo.toml").canonicalize();
        let manifest =
            manifest.map_err(|_| refuse("give the folder that holds the crate's Cargo.toml"))?;
        let compiler = Compiler::find(folder)?;
        let metadata = Metadata::read(compiler.cargo("metadata").arg("--no-deps"))?;
        let package = (metadata.packages.iter())
            .find(|package| {
                package
                    .manifest_path
                    .canonicalize()
                    .is_ok_and(|path| path == manifest)
            })
            .ok_or_else(|| {
                refuse("it is a workspace, so give the folder of the member that has the kernels")
            })?;
        let library = (package.targets.iter())
            .find(|target| target.kind.iter().any(|kind| kind.ends_with("lib")))
            .ok_or_else(|| refuse("it has no library, so put the kernels in src/lib.rs"))?;
        Ok(Self {
            compiler,
            id: package.id.clone(),
            name: package.name.clone(),
            folder: package.folder().to_owned(),
            root_source: library.src_path.clone(),
            workspace: metadata.workspace_root,
            target_directory: metadata.target_directory,
        })
    }

    /// Resolves and fetches the crate's dependencies and the standard library's, recording the result in `lock_file`.
    /// Returns the crate and all that it uses.
    pub(crate) fn resolve(
        &self,
        lock_file: &Path,
        feature_flags: &[String],
    ) -> Result<Vec<Package>, Error> {
        let cargo = |subcommand| {
            let mut command = self.compiler.cargo(subcommand);
            compiler::use_lock_file(&mut command, lock_file);
            command
        };
        let list = || {
            let metadata = Metadata::read(
                cargo("metadata")
                    .args(["--filter-platform", compiler::TARGET])
                    .args(feature_flags),
            );
            metadata.map(|metadata| metadata.reachable_from(&self.id))
        };
        let mut packages = list()?;
        if let Some(libm) = packages.iter().find(|package| is_outdated_libm(package)) {
            process::stdout(cargo("update").arg(&libm.id))?;
            packages = list()?;
        }
        process::stdout(cargo("fetch").args(["--target", compiler::TARGET, compiler::BUILD_STD]))?;
        Ok(packages)
    }

    /// Finds the one `cuda_std` among the crate's `packages`.
    pub(crate) fn cuda_std(&self, packages: &[Package]) -> Result<CudaStd, Error> {
        let refuse = |reason| Error::NotAKernelCrate {
            path: self.folder.clone(),
            reason,
        };
        let named = |name| packages.iter().filter(move |package| package.name == name);
        let mut libraries = named("cuda_std");
        let (Some(library), Some(macros)) = (libraries.next(), named("cuda_std_macros").next())
        else {
            return Err(refuse(
                "it does not depend on cuda_std, so run `cargo add cuda_std@=0.2.2` there",
            ));
        };
        if libraries.next().is_some() {
            return Err(refuse(
                "it uses cuda_std from two sources, which `cargo tree -i cuda_std` lists, so keep one",
            ));
        }
        if library.is_from_registry() && library.version != CUDA_STD_VERSION {
            return Err(Error::OtherCudaStd {
                found: library.version.clone(),
            });
        }
        Ok(CudaStd {
            library: library.clone(),
            macros: macros.clone(),
        })
    }
}

/// A lock file as old as `cuda_std` 0.2.2 names a `libm` that lacks functions which the private copy calls.
fn is_outdated_libm(package: &Package) -> bool {
    let patch = package
        .version
        .strip_prefix("0.2.")
        .and_then(|patch| patch.parse::<u32>().ok());
    package.name == "libm" && patch.is_some_and(|patch| patch < OLDEST_LIBM_PATCH)
}
