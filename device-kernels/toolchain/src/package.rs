//! What cargo knows about a kernel crate and its `cuda_std`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Deserialize;

use crate::edits::CUDA_STD_VERSION;
use crate::error::Error;
use crate::tools;

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
    resolve: Option<Resolve>,
    workspace_root: PathBuf,
    target_directory: PathBuf,
}

#[derive(Deserialize)]
struct Package {
    id: String,
    name: String,
    version: String,
    source: Option<String>,
    manifest_path: PathBuf,
    dependencies: Vec<Dependency>,
    targets: Vec<Target>,
}

#[derive(Deserialize)]
struct Dependency {
    name: String,
    req: String,
    source: Option<String>,
}

#[derive(Deserialize)]
struct Target {
    kind: Vec<String>,
    src_path: PathBuf,
}

#[derive(Deserialize)]
struct Resolve {
    nodes: Vec<Node>,
}

#[derive(Deserialize)]
struct Node {
    id: String,
    dependencies: Vec<String>,
}

/// A user's crate of kernels.
pub(crate) struct KernelCrate {
    id: String,
    pub(crate) name: String,
    pub(crate) folder: PathBuf,
    pub(crate) root_source: PathBuf,
    pub(crate) workspace: PathBuf,
    pub(crate) target_directory: PathBuf,
}

/// What a kernel crate is built from.
pub(crate) struct Dependencies {
    /// The folder of the registry's `cuda_std`.
    pub(crate) cuda_std: PathBuf,
    /// The manifests of the crate and of its dependencies by path.
    pub(crate) local_manifests: Vec<PathBuf>,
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
        let metadata = metadata(tools::cargo("metadata", folder).arg("--no-deps"))?;
        let package = (metadata.packages.into_iter())
            .find(|package| {
                package
                    .manifest_path
                    .canonicalize()
                    .is_ok_and(|path| path == manifest)
            })
            .ok_or_else(|| {
                refuse("it is a workspace, so give the folder of the member that has the kernels")
            })?;
        let library = (package.targets.into_iter())
            .find(|target| target.kind.iter().any(|kind| kind.ends_with("lib")))
            .ok_or_else(|| refuse("it has no library, so put the kernels in src/lib.rs"))?;

        // Said before resolving, which would first clone the whole repository.
        for dependency in package
            .dependencies
            .iter()
            .filter(|dependency| dependency.name == "cuda_std")
        {
            if !is_registry(dependency.source.as_deref()) {
                return Err(other_cuda_std(
                    &dependency.req,
                    dependency.source.as_deref(),
                ));
            }
        }
        Ok(Self {
            id: package.id,
            name: package.name,
            folder: package.manifest_path.parent().unwrap_or(folder).to_owned(),
            root_source: library.src_path,
            workspace: metadata.workspace_root,
            target_directory: metadata.target_directory,
        })
    }

    /// Resolves and fetches the dependencies as the user has them, recording the result in `lock_file`.
    pub(crate) fn resolve(
        &self,
        lock_file: &Path,
        feature_flags: &[String],
    ) -> Result<Dependencies, Error> {
        let mut command = tools::cargo("metadata", &self.folder);
        tools::use_lock_file(&mut command, lock_file);
        let metadata = metadata(
            command
                .args(["--filter-platform", tools::TARGET])
                .args(feature_flags),
        )?;

        let nodes = metadata
            .resolve
            .map(|resolve| resolve.nodes)
            .unwrap_or_default();
        let mut used = BTreeSet::new();
        let mut pending = vec![&self.id];
        while let Some(id) = pending.pop() {
            if used.insert(id) {
                pending.extend(
                    nodes
                        .iter()
                        .filter(|node| node.id == *id)
                        .flat_map(|node| &node.dependencies),
                );
            }
        }

        let mut cuda_std = None;
        let mut local_manifests = Vec::new();
        for package in metadata
            .packages
            .into_iter()
            .filter(|package| used.contains(&package.id))
        {
            if package.name == "cuda_std" {
                if package.version != CUDA_STD_VERSION || !is_registry(package.source.as_deref()) {
                    return Err(other_cuda_std(&package.version, package.source.as_deref()));
                }
                cuda_std = package.manifest_path.parent().map(Path::to_owned);
            } else if package.source.is_none() {
                local_manifests.push(package.manifest_path);
            }
        }
        let cuda_std = cuda_std.ok_or_else(|| Error::NotAKernelCrate {
            path: self.folder.clone(),
            reason: "it does not depend on cuda_std, so run `cargo add cuda_std@=0.2.2` there",
        })?;
        Ok(Dependencies {
            cuda_std,
            local_manifests,
        })
    }

    /// Downloads what the standard library's own lock file names.
    pub(crate) fn fetch_standard_library(&self, lock_file: &Path) -> Result<(), Error> {
        let mut command = tools::cargo("fetch", &self.folder);
        tools::use_lock_file(&mut command, lock_file);
        tools::run(command.args(["--target", tools::TARGET, tools::BUILD_STD])).map(drop)
    }
}

fn metadata(command: &mut Command) -> Result<Metadata, Error> {
    let output = tools::run(command.arg("--format-version=1"))?;
    serde_json::from_slice(&output.stdout)
        .map_err(|cause| tools::failure(command, cause.to_string()))
}

fn is_registry(source: Option<&str>) -> bool {
    source.is_some_and(|source| source.starts_with("registry+") || source.starts_with("sparse+"))
}

fn other_cuda_std(version: &str, source: Option<&str>) -> Error {
    let found = match source {
        _ if is_registry(source) => version.to_owned(),
        Some(source) => format!("from {}", source.trim_start_matches("git+")),
        None => "from a local path".to_owned(),
    };
    Error::OtherCudaStd { found }
}
