//! The steps of a build, from a folder to checked PTX.

use std::env;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::artifact::Artifact;
use crate::built::Built;
use crate::error::{At, Error};
use crate::legacy::Mirror;
use crate::package::KernelCrate;
use crate::ptx::Ptx;
use crate::{diagnostics, files, support, tools};

/// The architecture that kernels are built for unless another is asked for. Its PTX loads on every later GPU.
pub const DEFAULT_ARCHITECTURE: &str = "sm_70";

/// The profile is spelled out, so that the user's `release` profile cannot turn off what the build needs. Fat LTO
/// into one unit stands in for a PTX linker.
const PROFILE: &[&str] = &[
    "inherits='release'",
    "opt-level=3",
    "lto='fat'",
    "codegen-units=1",
    "panic='abort'",
    "debug=false",
    "debug-assertions=false",
    "incremental=false",
    "trim-paths='object'",
];

/// Compiles a crate that uses `cuda_std` to PTX.
#[derive(Debug, Clone)]
#[must_use]
pub struct Builder {
    folder: PathBuf,
    architecture: String,
    features: Vec<String>,
    default_features: bool,
    panic_messages: bool,
    target_dir: Option<PathBuf>,
    show_progress: bool,
}

/// A crate that is ready for cargo. Other builds in the same target folder wait until this is dropped.
struct Prepared {
    kernels: KernelCrate,
    /// Holds what all crates share: the copy of `cuda_std`, and cargo's own output.
    shared: PathBuf,
    /// Holds this crate's lock files and the compiler's output.
    private: PathBuf,
    patches: [(&'static str, PathBuf); 2],
    manifests: Vec<PathBuf>,
    mirror: Option<Mirror>,
    _lock: File,
}

impl Builder {
    /// Starts a build of the crate whose `Cargo.toml` is in `folder`.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self {
            folder: folder.into(),
            architecture: DEFAULT_ARCHITECTURE.to_owned(),
            features: Vec::new(),
            default_features: true,
            panic_messages: false,
            target_dir: env::var_os("GPU_LEDGER_KERNEL_TARGET_DIR")
                .filter(|dir| !dir.is_empty())
                .map(PathBuf::from),
            show_progress: false,
        }
    }

    /// Sets the oldest architecture that the PTX runs on, such as `sm_90`.
    pub fn architecture(mut self, name: impl Into<String>) -> Self {
        self.architecture = name.into();
        self
    }

    /// Turns on cargo features of the kernel crate.
    pub fn features(mut self, features: impl IntoIterator<Item: Into<String>>) -> Self {
        self.features.extend(features.into_iter().map(Into::into));
        self
    }

    /// Whether the kernel crate's default features are on, as they are unless this says otherwise.
    pub fn default_features(mut self, on: bool) -> Self {
        self.default_features = on;
        self
    }

    /// Makes a panic report its message, file and line as a failed CUDA assertion. By default it is a bare `trap`,
    /// which costs no registers and no stack.
    pub fn panic_messages(mut self, on: bool) -> Self {
        self.panic_messages = on;
        self
    }

    /// Sets where intermediate files go. Crates that share the folder share one build of `core` and `cuda_std`.
    ///
    /// The default is `$GPU_LEDGER_KERNEL_TARGET_DIR`, or else `gpu-ledger` in the crate's target folder.
    pub fn target_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.target_dir = Some(folder.into());
        self
    }

    /// Lets cargo write to standard error as it goes. By default its output is kept, and returned in the error.
    pub fn show_progress(mut self, on: bool) -> Self {
        self.show_progress = on;
        self
    }

    /// Compiles the crate. Nothing in its folder changes but the target folder.
    pub fn build(&self) -> Result<Built, Error> {
        let prepared = self.prepare()?;
        let package = &prepared.kernels.name;
        let mut command = self.cargo("rustc", &prepared)?;
        let messages = diagnostics::run(
            command.arg("--emit=asm,llvm-ir"),
            package,
            self.show_progress,
        )?;
        let artifact = Artifact::find(&messages).ok_or_else(|| {
            tools::failure(
                &command,
                "it did not say where it put the library".to_owned(),
            )
        })?;

        let assembly = artifact.assembly()?;
        let ptx = Ptx::link(
            &files::read(&assembly)?,
            &files::read(&assembly.with_extension("ll"))?,
        )?;
        if ptx.kernels().is_empty() {
            return Err(Error::NoKernels {
                package: package.clone(),
            });
        }
        let file = prepared.shared.join(format!("{package}.ptx"));
        files::write_if_changed(&file, ptx.text())?;

        let mut inputs = artifact.sources()?;
        if let Some(mirror) = &prepared.mirror {
            inputs = inputs.iter().map(|input| mirror.original(input)).collect();
        }
        inputs.retain(|input| !input.starts_with(&prepared.shared));
        inputs.extend(prepared.manifests);
        Ok(Built {
            ptx,
            file,
            inputs,
            cache: prepared.private,
        })
    }

    /// For a build script: compiles the crate to `file_name` in `OUT_DIR`, and tells cargo when to run the script again.
    pub fn build_to_out_dir(&self, file_name: impl AsRef<Path>) -> Result<Built, Error> {
        let out_dir = PathBuf::from(env::var_os("OUT_DIR").ok_or(Error::NotABuildScript)?);
        let mut builder = self.clone();
        builder
            .target_dir
            .get_or_insert_with(|| out_dir.join("gpu-ledger"));
        let built = builder.build()?;
        files::write_if_changed(&out_dir.join(file_name), built.ptx().text())?;
        for input in built.inputs() {
            println!("cargo::rerun-if-changed={}", input.display());
        }
        Ok(built)
    }

    /// Runs clippy on the crate as it is compiled for the GPU, with `flags` such as `-Dwarnings`.
    pub fn clippy(&self, flags: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<(), Error> {
        let prepared = self.prepare()?;
        let mut command = self.cargo("clippy", &prepared)?;
        diagnostics::run(
            command.args(flags),
            &prepared.kernels.name,
            self.show_progress,
        )
        .map(drop)
    }

    fn prepare(&self) -> Result<Prepared, Error> {
        let kernels = KernelCrate::read(&self.folder)?;
        tools::check_compiler(&kernels.folder, &self.architecture)?;

        let shared = self
            .target_dir
            .clone()
            .unwrap_or_else(|| kernels.target_directory.join("gpu-ledger"));
        let shared = std::path::absolute(&shared).at(&shared)?;
        let mut hasher = DefaultHasher::new();
        kernels.folder.hash(&mut hasher);
        let private = shared.join(format!("crates/{}-{:016x}", kernels.name, hasher.finish()));
        fs::create_dir_all(&private).at(&private)?;
        let lock = File::create(shared.join("lock"))
            .and_then(|file| file.lock().map(|()| file))
            .at(&shared)?;

        // Patching rewrites a lock file, so cargo only ever sees copies: one as the user has it, and one patched.
        let users_lock = kernels.workspace.join("Cargo.lock");
        let published_lock = private.join("published/Cargo.lock");
        sync_lock_file(&users_lock, &published_lock)?;
        let dependencies = kernels.resolve(&published_lock, &self.feature_flags())?;
        kernels.fetch_standard_library(&published_lock)?;
        sync_lock_file(&published_lock, &private.join("Cargo.lock"))?;

        let patches = support::write(&dependencies.cuda_std, &shared)?;
        let mut manifests = dependencies.local_manifests;
        let mirror = Mirror::if_needed(&kernels, &manifests, private.join("mirror"))?;
        manifests.extend(
            [kernels.workspace.join("Cargo.toml"), users_lock]
                .into_iter()
                .filter(|file| file.exists()),
        );
        Ok(Prepared {
            kernels,
            shared,
            private,
            patches,
            manifests,
            mirror,
            _lock: lock,
        })
    }

    fn feature_flags(&self) -> Vec<String> {
        let features = self
            .features
            .iter()
            .map(|feature| format!("--features={feature}"));
        features
            .chain((!self.default_features).then(|| "--no-default-features".to_owned()))
            .collect()
    }

    /// The cargo command, up to the flags for the compiler of the kernel crate itself.
    fn cargo(&self, subcommand: &str, prepared: &Prepared) -> Result<Command, Error> {
        let mut command = tools::cargo(subcommand, &prepared.kernels.folder);
        command.args([
            "--lib",
            "--target",
            tools::TARGET,
            "--profile=ptx",
            tools::BUILD_STD,
            "-Ztrim-paths",
        ]);
        command
            .arg("--message-format=json-render-diagnostics")
            .args(self.feature_flags());
        // `prepare` has fetched all that is needed. Left alone, the patches would send cargo there on every build.
        command.arg("-Zno-index-update");
        // By file times, two checkouts of one crate that share a target folder would get each other's kernels.
        command.arg("-Zchecksum-freshness");
        if subcommand == "rustc" {
            command.arg("--crate-type=staticlib");
        }
        if let Some(mirror) = &prepared.mirror {
            command
                .arg("--manifest-path")
                .arg(mirror.image(&prepared.kernels.folder.join("Cargo.toml")));
        }
        for setting in PROFILE {
            command
                .arg("--config")
                .arg(format!("profile.ptx.{setting}"));
        }
        for (name, folder) in &prepared.patches {
            tools::configure_path(
                &mut command,
                &format!("patch.crates-io.{name}.path"),
                folder,
            );
        }
        tools::use_lock_file(&mut command, &prepared.private.join("Cargo.lock"));

        let target_dir = prepared.shared.join("target");
        command
            .env("CARGO_TARGET_DIR", &target_dir)
            .env("CARGO_BUILD_BUILD_DIR", &target_dir);
        command.env("CARGO_ENCODED_RUSTFLAGS", self.rustflags().join("\x1f"));
        let capability = tools::capability(&self.architecture).unwrap_or_default();
        command.env("CUDA_ARCH", (capability * 10).to_string());

        command.arg("--");
        // Rust-CUDA's builder adds this attribute, so crates written for it may leave it out.
        if !files::read(&prepared.kernels.root_source)?.contains("no_std") {
            command.arg("-Zcrate-attr=no_std");
        }
        Ok(command)
    }

    fn rustflags(&self) -> Vec<String> {
        let mut flags = vec![
            format!("-Ctarget-cpu={}", self.architecture),
            // rustc does not mark a function that may hold a barrier or a shuffle, so LLVM would copy a call to one
            // into both arms of a branch. Mark them all: LLVM removes the attribute where it is not needed.
            "-Cllvm-args=-force-attribute=convergent".to_owned(),
            // rustc's own pass of that kind ignores that attribute.
            "-Zmir-enable-passes=-JumpThreading".to_owned(),
            // A GPU has no addressing modes for this pass to use, so it only adds registers.
            "-Cllvm-args=-disable-lsr".to_owned(),
            // `ptxas` unrolls a loop of unknown length itself, and would multiply what LLVM had done to it.
            "-Cllvm-args=-unroll-runtime=false".to_owned(),
            // An array stays in registers only if its loops are unrolled whole. The default stops short of 32 values.
            "-Cllvm-args=-unroll-threshold=1000".to_owned(),
            // A cast from a 128-bit integer to a float would be a library call, which this back end cannot make.
            "-Cllvm-args=-expand-fp-convert-bits=64".to_owned(),
            // Merged functions become aliases, which PTX does not have for kernels.
            "-Zmerge-functions=disabled".to_owned(),
        ];
        if !self.panic_messages {
            flags.extend(["-Zunstable-options", "-Cpanic=immediate-abort"].map(str::to_owned));
        }
        flags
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
