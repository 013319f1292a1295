//! The steps of a build, from a folder to checked PTX.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::artifact::Artifact;
use crate::built::Built;
use crate::cuda_std::CudaStd;
use crate::error::{At, Error};
use crate::legacy::Mirror;
use crate::metadata::Package;
use crate::package::KernelCrate;
use crate::ptx::Ptx;
use crate::source_paths::SourcePaths;
use crate::{codegen, compiler, diagnostics, files, process};

/// What a `Builder` has been given. Its methods document each field.
#[derive(Debug, Clone)]
pub(crate) struct Settings {
    pub(crate) folder: PathBuf,
    pub(crate) architecture: String,
    pub(crate) features: Vec<String>,
    pub(crate) default_features: bool,
    pub(crate) panic_messages: bool,
    pub(crate) debug: bool,
    pub(crate) source_root: Option<PathBuf>,
    pub(crate) target_dir: Option<PathBuf>,
    pub(crate) show_progress: bool,
}

impl Settings {
    fn feature_flags(&self) -> Vec<String> {
        let features = self
            .features
            .iter()
            .map(|feature| format!("--features={feature}"));
        features
            .chain((!self.default_features).then(|| "--no-default-features".to_owned()))
            .collect()
    }
}

/// A crate that is ready for cargo. Other builds in the same target folder wait until this is dropped.
pub(crate) struct Build<'a> {
    settings: &'a Settings,
    kernels: KernelCrate,
    /// The crate and all that it depends on.
    packages: Vec<Package>,
    cuda_std: CudaStd,
    cuda_std_copy: PathBuf,
    standard_library: PathBuf,
    rustflags: Vec<String>,
    /// Holds what all crates share: the copies of `cuda_std`, and cargo's own output.
    shared: PathBuf,
    /// Holds this crate's lock file and the compiler's output.
    private: PathBuf,
    /// The manifests of local packages, and the user's lock file.
    manifests: Vec<PathBuf>,
    mirror: Option<Mirror>,
    _lock: File,
}

impl<'a> Build<'a> {
    pub(crate) fn prepare(settings: &'a Settings) -> Result<Self, Error> {
        let kernels = KernelCrate::read(&settings.folder)?;
        let architectures = kernels.compiler.architectures(&settings.architecture)?;
        let standard_library = kernels.compiler.library()?;
        if settings.show_progress {
            for warning in kernels.compiler.warnings() {
                // A closed standard error is no reason to stop the build.
                let _ = writeln!(io::stderr(), "warning: {warning}");
            }
        }

        let shared = (settings.target_dir.clone())
            .unwrap_or_else(|| kernels.target_directory.join("gpu-ledger"));
        let shared = std::path::absolute(&shared).at(&shared)?;
        let private = shared.join(format!(
            "crates/{}-{}",
            kernels.name,
            files::digest(&kernels.folder)
        ));
        fs::create_dir_all(&private).at(&private)?;
        let lock = File::create(shared.join("lock"))
            .and_then(|file| file.lock().map(|()| file))
            .at(&shared)?;

        // cargo only ever sees a copy of the lock file, so that the user's is never written.
        let users_lock = kernels.workspace.join("Cargo.lock");
        sync_lock_file(&users_lock, &private.join("Cargo.lock"))?;
        let packages = kernels.resolve(&private.join("Cargo.lock"), &settings.feature_flags())?;
        let cuda_std = kernels.cuda_std(&packages)?;
        let cuda_std_copy = cuda_std.write_copy(&shared.join("cuda_std"), &packages)?;

        let local = packages.iter().filter(|package| package.source.is_none());
        let mut manifests: Vec<_> = local.map(|package| package.manifest_path.clone()).collect();
        let mirror = Mirror::if_needed(&kernels, &manifests, private.join("mirror"))?;
        manifests.extend(
            [kernels.workspace.join("Cargo.toml"), users_lock]
                .into_iter()
                .filter(|file| file.exists()),
        );
        Ok(Self {
            rustflags: codegen::rustflags(
                &settings.architecture,
                &architectures,
                settings.panic_messages || settings.debug,
            ),
            settings,
            kernels,
            packages,
            cuda_std,
            cuda_std_copy,
            standard_library,
            shared,
            private,
            manifests,
            mirror,
            _lock: lock,
        })
    }

    pub(crate) fn compile(self) -> Result<Built, Error> {
        let artifact = self.artifact()?;
        let paths = self.source_paths();
        let original = |file: &Path| match &self.mirror {
            Some(mirror) => mirror.original(file),
            None => file.to_owned(),
        };
        let ptx = Ptx::link(&artifact.assembly()?, &artifact.llvm_ir()?, |file| {
            paths.name(&original(file))
        })?;
        let package = &self.kernels.name;
        if ptx.kernels().is_empty() {
            return Err(Error::NoKernels {
                package: package.clone(),
            });
        }
        let file = self.shared.join(format!("{package}.ptx"));
        files::write_if_changed(&file, ptx.text())?;

        let mut inputs: Vec<_> = artifact
            .sources()?
            .iter()
            .map(|file| original(file))
            .collect();
        inputs.retain(|input| !input.starts_with(&self.shared));
        if self.cuda_std.library.source.is_none() {
            inputs.push(self.cuda_std.library.folder().join("src"));
        }
        inputs.extend(self.manifests);
        Ok(Built {
            ptx,
            file,
            inputs,
            cache: self.private,
            warnings: self.kernels.compiler.warnings(),
        })
    }

    pub(crate) fn clippy(&self, flags: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<(), Error> {
        self.run(self.building_cargo("clippy").arg("--").args(flags))
            .map(drop)
    }

    fn artifact(&self) -> Result<Artifact, Error> {
        let mut rustc = self.building_cargo("rustc");
        rustc
            .args(["--crate-type=staticlib", "--"])
            .args(Artifact::flags(&self.output_folder()?));
        if let Some(artifact) = Artifact::find(&self.run(&mut rustc)?, &self.private)? {
            return Ok(artifact);
        }
        process::stdout(self.cargo("clean").args(["--package", &self.kernels.name]))?;
        Artifact::find(&self.run(&mut rustc)?, &self.private)?
            .ok_or_else(|| process::failure(&rustc, "it reported no new library".to_owned()))
    }

    /// The private folder as rustc's `--emit` can take it. That splits at commas, which a relative path may avoid.
    fn output_folder(&self) -> Result<PathBuf, Error> {
        let has_no_comma = |path: &PathBuf| !path.to_string_lossy().contains(',');
        let relative = || {
            let workspace = &self.kernels.workspace;
            let rustc_folder = self
                .mirror
                .as_ref()
                .map_or(workspace.clone(), |mirror| mirror.image(workspace));
            pathdiff::diff_paths(
                self.private.canonicalize().ok()?,
                rustc_folder.canonicalize().ok()?,
            )
        };
        (Some(self.private.clone()).filter(has_no_comma))
            .or_else(|| relative().filter(has_no_comma))
            .ok_or_else(|| {
                io::Error::other(
                    "rustc cannot write to a path with a comma: choose another target folder",
                )
            })
            .at(&self.shared)
    }

    fn run(&self, command: &mut Command) -> Result<String, Error> {
        let show = self.settings.show_progress;
        let mut result = diagnostics::run(
            command,
            &self.kernels.name,
            show,
            self.cuda_std.untested_hint(),
        );
        if let Err(Error::Compile { diagnostics, .. }) = &mut result {
            let warnings = self.kernels.compiler.warnings();
            diagnostics.extend(warnings.iter().map(|warning| format!("\nnote: {warning}")));
        }
        result
    }

    fn source_paths(&self) -> SourcePaths {
        let downloaded = self
            .packages
            .iter()
            .filter(|package| package.source.is_some());
        let renamed = downloaded.map(|package| {
            let cache = if package.is_from_registry() {
                "registry/src"
            } else {
                "git/checkouts"
            };
            (
                package.folder().to_owned(),
                format!("/cargo/{cache}/{}-{}", package.name, package.version),
            )
        });
        SourcePaths {
            root: (self.settings.source_root.as_ref())
                .unwrap_or(&self.kernels.workspace)
                .clone(),
            renamed: renamed.collect(),
            hidden: vec![
                self.standard_library.clone(),
                self.cuda_std_copy.clone(),
                self.shared.join("target"),
            ],
        }
    }

    /// A cargo command for this crate, target, profile and target folder.
    fn cargo(&self, subcommand: &str) -> Command {
        let mut command = self.kernels.compiler.cargo(subcommand);
        command.args(["--target", compiler::TARGET]);
        command.args(codegen::profile_arguments(self.settings.debug));
        // `prepare` has fetched all that is needed.
        command.arg("-Zno-index-update");
        if let Some(mirror) = &self.mirror {
            command
                .arg("--manifest-path")
                .arg(mirror.image(&self.kernels.folder.join("Cargo.toml")));
        }
        compiler::use_lock_file(&mut command, &self.private.join("Cargo.lock"));

        let target_dir = self.shared.join("target");
        let capability = compiler::capability(&self.settings.architecture).unwrap_or_default();
        command
            .env("CARGO_TARGET_DIR", &target_dir)
            .env("CARGO_BUILD_BUILD_DIR", &target_dir)
            .env("CARGO_ENCODED_RUSTFLAGS", self.rustflags.join("\x1f"))
            .env("CUDA_ARCH", (capability * 10).to_string());
        command
    }

    /// The same for a subcommand that compiles.
    fn building_cargo(&self, subcommand: &str) -> Command {
        let mut command = self.cargo(subcommand);
        command.args([
            "--lib",
            compiler::BUILD_STD,
            "--message-format=json-render-diagnostics",
        ]);
        command.args(self.settings.feature_flags());
        // By file times, two checkouts of one crate that share a target folder would get each other's kernels.
        command.arg("-Zchecksum-freshness");
        // Unlike `[patch]`, a path override replaces a package from any source, a local folder included.
        command.arg(format!(
            "--config=paths=[{}]",
            compiler::toml_path(&self.cuda_std_copy)
        ));
        command
    }
}

/// Copies the lock file `original` to `copy` whenever the original has changed. In between, cargo's changes to the
/// copy stand, so that it need not resolve again.
fn sync_lock_file(original: &Path, copy: &Path) -> Result<(), Error> {
    let seen = copy.with_extension("lock.original");
    let text = if original.exists() {
        files::read(original)?
    } else {
        String::new()
    };
    if !files::holds(&seen, &text) {
        files::write_if_changed(copy, &text)?;
        files::write_if_changed(&seen, &text)?;
    }
    Ok(())
}
