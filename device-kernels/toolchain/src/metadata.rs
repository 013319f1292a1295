//! The parts of `cargo metadata`'s output that a build uses.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::Deserialize;

use crate::error::Error;
use crate::process;

#[derive(Deserialize)]
pub(crate) struct Metadata {
    pub(crate) packages: Vec<Package>,
    resolve: Option<Resolve>,
    pub(crate) workspace_root: PathBuf,
    pub(crate) target_directory: PathBuf,
}

#[derive(Clone, Deserialize)]
pub(crate) struct Package {
    pub(crate) id: String,
    pub(crate) name: String,
    pub(crate) version: String,
    pub(crate) edition: String,
    /// `None` for a package in a local folder.
    pub(crate) source: Option<String>,
    pub(crate) manifest_path: PathBuf,
    pub(crate) dependencies: Vec<Dependency>,
    pub(crate) features: BTreeMap<String, Vec<String>>,
    pub(crate) targets: Vec<Target>,
    /// The ids of the packages that its dependencies resolved to. `reachable_from` fills it.
    #[serde(skip)]
    pub(crate) resolved: Vec<String>,
}

#[derive(Clone, Deserialize)]
pub(crate) struct Dependency {
    pub(crate) name: String,
    pub(crate) req: String,
    /// `None` for a normal dependency.
    pub(crate) kind: Option<String>,
    pub(crate) optional: bool,
    pub(crate) uses_default_features: bool,
    pub(crate) features: Vec<String>,
}

#[derive(Clone, Deserialize)]
pub(crate) struct Target {
    pub(crate) kind: Vec<String>,
    pub(crate) src_path: PathBuf,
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

impl Metadata {
    /// Runs a `cargo metadata` command.
    pub(crate) fn read(command: &mut Command) -> Result<Self, Error> {
        let json = process::stdout(command.arg("--format-version=1"))?;
        serde_json::from_str(&json).map_err(|cause| process::failure(command, cause.to_string()))
    }

    /// The package `root` and all that it depends on.
    pub(crate) fn reachable_from(mut self, root: &str) -> Vec<Package> {
        let nodes = self.resolve.iter().flat_map(|resolve| &resolve.nodes);
        let edges: BTreeMap<_, _> = nodes.map(|node| (&*node.id, &node.dependencies)).collect();
        let mut used = BTreeSet::new();
        let mut pending = vec![root];
        while let Some(id) = pending.pop() {
            if used.insert(id) {
                pending.extend(
                    edges
                        .get(id)
                        .copied()
                        .into_iter()
                        .flatten()
                        .map(String::as_str),
                );
            }
        }
        self.packages.retain(|package| used.contains(&*package.id));
        for package in &mut self.packages {
            package.resolved = edges
                .get(&*package.id)
                .copied()
                .cloned()
                .unwrap_or_default();
        }
        self.packages
    }
}

impl Package {
    pub(crate) fn folder(&self) -> &Path {
        self.manifest_path.parent().unwrap_or(&self.manifest_path)
    }

    pub(crate) fn is_from_registry(&self) -> bool {
        self.source
            .as_ref()
            .is_some_and(|source| source.starts_with("registry+") || source.starts_with("sparse+"))
    }

    /// Its folder, or its URL. That of a git repository ends with `#` and the revision.
    pub(crate) fn origin(&self) -> String {
        match &self.source {
            Some(source) => source.trim_start_matches("git+").to_owned(),
            None => self.folder().display().to_string(),
        }
    }
}
