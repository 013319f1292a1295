//! Chooses the Rust toolchain for a kernel crate, and checks that it can build for the GPU.

use std::env;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::error::Error;
use crate::process;

pub(crate) const TARGET: &str = "nvptx64-nvidia-cuda";
pub(crate) const BUILD_STD: &str = "-Zbuild-std=core,alloc";

/// From Volta on, threads may reach a barrier or a shuffle from different places, which the generated code relies on.
const OLDEST_ARCHITECTURE: u32 = 70;

/// The releases of Rust 1 that the toolchain's tests have passed with. An older one is refused.
const TESTED_RUST: RangeInclusive<u32> = 95..=96;

/// What an outer cargo or the user's shell sets for the host's build, and must not reach the GPU's.
const HOST_SETTINGS: &[&str] = &[
    "CARGO_BUILD_TARGET",
    "CARGO_ENCODED_RUSTFLAGS",
    "CARGO_INCREMENTAL",
    "RUSTC_WORKSPACE_WRAPPER",
    "RUSTFLAGS",
];

/// rustc and cargo, run in a crate's folder so that its toolchain file and cargo configuration apply.
pub(crate) struct Compiler {
    folder: PathBuf,
    /// Whether rustup's `stable` is used in place of the folder's toolchain.
    uses_stable: bool,
    /// The output of `rustc --version`.
    version: String,
}

impl Compiler {
    /// A crate written for Rust-CUDA pins the nightly that its back end needs, and this build does not. So a pinned
    /// toolchain that is too old or not installed gives way to `stable`, if that will do.
    pub(crate) fn find(folder: &Path) -> Result<Self, Error> {
        let probe = |uses_stable, may_install: bool| {
            let mut compiler = Self {
                folder: folder.to_owned(),
                uses_stable,
                version: String::new(),
            };
            let mut rustc = compiler.tool("RUSTC", "rustc");
            rustc.envs((!may_install).then_some(("RUSTUP_AUTO_INSTALL", "0")));
            compiler.version = process::stdout(rustc.arg("--version"))?;
            match compiler.minor_version() {
                Some(minor) if minor < *TESTED_RUST.start() => Err(Error::OldCompiler {
                    found: compiler.version,
                }),
                _ => Ok(compiler),
            }
        };
        let is_chosen_by_user = env::var_os("RUSTUP_TOOLCHAIN").is_some();
        probe(false, false)
            .or_else(|_| probe(!is_chosen_by_user, false))
            .or_else(|_| probe(false, true))
    }

    fn minor_version(&self) -> Option<u32> {
        self.version.split('.').nth(1)?.parse().ok()
    }

    /// What the user should know about this choice.
    pub(crate) fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        let version = &self.version;
        if self.uses_stable {
            warnings.push(format!("the kernel crate's toolchain is too old or not installed, so it is built with `stable`: {version}"));
        }
        let is_release = !version.contains("-nightly") && !version.contains("-beta");
        if !(is_release
            && self
                .minor_version()
                .is_some_and(|minor| TESTED_RUST.contains(&minor)))
        {
            let (oldest, newest) = TESTED_RUST.into_inner();
            warnings.push(format!(
                "{version} is untested for kernels, whose build uses unstable options: Rust 1.{oldest} to 1.{newest} are tested"
            ));
        }
        warnings
    }

    fn tool(&self, variable: &str, default: &str) -> Command {
        let mut command = Command::new(env::var_os(variable).unwrap_or_else(|| default.into()));
        command.current_dir(&self.folder);
        command.envs(self.uses_stable.then_some(("RUSTUP_TOOLCHAIN", "stable")));
        command
    }

    pub(crate) fn cargo(&self, subcommand: &str) -> Command {
        let mut command = self.tool("CARGO", "cargo");
        // The GPU target has no prebuilt `core` here, and building one is an unstable feature of the stable compiler.
        command.arg(subcommand).env("RUSTC_BOOTSTRAP", "1");
        for variable in HOST_SETTINGS {
            command.env_remove(variable);
        }
        command
    }

    /// Every architecture that the compiler knows, oldest first. It is an error if `wanted` is not a supported one.
    pub(crate) fn architectures(&self, wanted: &str) -> Result<Vec<String>, Error> {
        let list = process::stdout(self.tool("RUSTC", "rustc").args([
            "--print=target-cpus",
            "--target",
            TARGET,
        ]))?;
        let mut known: Vec<_> = (list
            .split_whitespace()
            .filter(|name| capability(name).is_some()))
        .map(str::to_owned)
        .collect();
        known.sort_by_key(|name| capability(name));
        let supported =
            &known[known.partition_point(|name| capability(name) < Some(OLDEST_ARCHITECTURE))..];
        if supported.iter().any(|name| name == wanted) {
            return Ok(known);
        }
        Err(Error::Architecture {
            name: wanted.to_owned(),
            supported: supported.to_vec(),
        })
    }

    /// The folder of the standard library's source.
    pub(crate) fn library(&self) -> Result<PathBuf, Error> {
        // cargo itself looks in these two places.
        let library = match env::var_os("__CARGO_TESTS_ONLY_SRC_ROOT") {
            Some(library) => PathBuf::from(library),
            None => Path::new(&process::stdout(
                self.tool("RUSTC", "rustc").arg("--print=sysroot"),
            )?)
            .join("lib/rustlib/src/rust/library"),
        };
        if library.join("core").is_dir() {
            Ok(library)
        } else {
            Err(Error::MissingRustSource { expected: library })
        }
    }
}

/// The compute capability in an architecture's name: 90 for `sm_90a`.
pub(crate) fn capability(architecture: &str) -> Option<u32> {
    architecture
        .strip_prefix("sm_")?
        .trim_end_matches(char::is_alphabetic)
        .parse()
        .ok()
}

/// A path as a value of cargo's configuration.
pub(crate) fn toml_path(path: &Path) -> String {
    // A JSON string is a TOML string.
    serde_json::Value::from(path.to_string_lossy()).to_string()
}

/// Makes cargo read and write `lock_file` in place of the workspace's own.
pub(crate) fn use_lock_file(command: &mut Command, lock_file: &Path) {
    command.args(["-Zlockfile-path", "--config"]);
    command.arg(format!("resolver.lockfile-path={}", toml_path(lock_file)));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_tested_release_gets_no_warning() {
        let warnings = |version: &str| {
            let version = format!("rustc {version} (0123abc 2026-01-01)");
            Compiler {
                folder: PathBuf::new(),
                uses_stable: false,
                version,
            }
            .warnings()
        };
        assert!(warnings("1.95.1").is_empty());
        for version in ["1.96.0-nightly", "1.100.0"] {
            assert!(warnings(version)[0].contains("is untested for kernels"));
        }
    }
}
