//! The options of a build.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::build::{Build, Settings};
use crate::built::Built;
use crate::error::Error;
use crate::files;

/// The architecture that kernels are built for unless another is asked for. Its PTX loads on every later GPU.
pub const DEFAULT_ARCHITECTURE: &str = "sm_70";

/// Compiles a crate that uses `cuda_std` to PTX.
#[derive(Debug, Clone)]
#[must_use]
pub struct Builder {
    settings: Settings,
}

impl Builder {
    /// Starts a build of the crate whose `Cargo.toml` is in `folder`.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        let settings = Settings {
            folder: folder.into(),
            architecture: DEFAULT_ARCHITECTURE.to_owned(),
            features: Vec::new(),
            default_features: true,
            panic_messages: false,
            target_dir: env::var_os("GPU_LEDGER_KERNEL_TARGET_DIR")
                .filter(|dir| !dir.is_empty())
                .map(PathBuf::from),
            debug: false,
            source_root: None,
            show_progress: false,
        };
        Self { settings }
    }

    /// Sets the oldest architecture that the PTX runs on, such as `sm_90`.
    pub fn architecture(mut self, name: impl Into<String>) -> Self {
        self.settings.architecture = name.into();
        self
    }

    /// Turns on cargo features of the kernel crate.
    pub fn features(mut self, features: impl IntoIterator<Item: Into<String>>) -> Self {
        self.settings
            .features
            .extend(features.into_iter().map(Into::into));
        self
    }

    /// Whether the kernel crate's default features are on, as they are unless this says otherwise.
    pub fn default_features(mut self, on: bool) -> Self {
        self.settings.default_features = on;
        self
    }

    /// Makes a panic report its message, file and line as a failed CUDA assertion. By default it is a `trap`,
    /// which costs no registers and no stack, and whose line the simulator reports.
    pub fn panic_messages(mut self, on: bool) -> Self {
        self.settings.panic_messages = on;
        self
    }

    /// Turns on `debug_assert!`, overflow checks and panic messages. The code is still optimised.
    pub fn debug(mut self, on: bool) -> Self {
        self.settings.debug = on;
        self
    }

    /// Sets the folder to which the paths in the line information are relative. A fault shows a line's text when the
    /// program runs in that folder.
    ///
    /// The default is the kernel crate's workspace, and for [`build_to_out_dir`](Self::build_to_out_dir) the package
    /// of the build script.
    pub fn source_root(mut self, folder: impl Into<PathBuf>) -> Self {
        self.settings.source_root = Some(folder.into());
        self
    }

    /// Sets where intermediate files go. Crates that share the folder share one build of `core` and `cuda_std`.
    ///
    /// The default is `$GPU_LEDGER_KERNEL_TARGET_DIR`, or else `gpu-ledger` in the crate's target folder.
    pub fn target_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.settings.target_dir = Some(folder.into());
        self
    }

    /// Lets cargo write to standard error as it goes. By default its output is kept, and returned in the error.
    pub fn show_progress(mut self, on: bool) -> Self {
        self.settings.show_progress = on;
        self
    }

    /// Compiles the crate. Nothing in its folder changes but the target folder.
    pub fn build(&self) -> Result<Built, Error> {
        Build::prepare(&self.settings)?.compile()
    }

    /// For a build script: compiles the crate to `file_name` in `OUT_DIR`, and prints cargo's directives for running the
    /// script again.
    pub fn build_to_out_dir(&self, file_name: impl AsRef<Path>) -> Result<Built, Error> {
        let out_dir = PathBuf::from(env::var_os("OUT_DIR").ok_or(Error::NotABuildScript)?);
        let mut settings = self.settings.clone();
        settings
            .target_dir
            .get_or_insert_with(|| out_dir.join("gpu-ledger"));
        // The package's tests run in this folder, and so find the sources.
        settings.source_root = settings
            .source_root
            .or(env::var_os("CARGO_MANIFEST_DIR").map(PathBuf::from));
        let built = Build::prepare(&settings)?.compile()?;
        files::write_if_changed(&out_dir.join(file_name), built.ptx().text())?;
        for input in built.inputs() {
            println!("cargo::rerun-if-changed={}", input.display());
        }
        for warning in &built.warnings {
            println!("cargo::warning={warning}");
        }
        Ok(built)
    }

    /// Runs clippy on the crate as it is compiled for the GPU, with `flags` such as `-Dwarnings`.
    pub fn clippy(&self, flags: impl IntoIterator<Item: AsRef<OsStr>>) -> Result<(), Error> {
        Build::prepare(&self.settings)?.clippy(flags)
    }
}
