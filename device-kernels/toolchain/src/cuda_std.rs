//! Writes the private copy of the user's `cuda_std`, and the macro crate under it, that a build uses in its place.
//!
//! There are two dialects: crates.io's 0.2.2, and Rust-CUDA's repository. Both get the modules in `support/cuda_std`.
//! The rest of the copy is the user's, with the changes in `edits`.

use std::fs;
use std::path::{Path, PathBuf};

use crate::edits::{self, EDITS};
use crate::error::{At, Error};
use crate::files;
use crate::metadata::Package;

macro_rules! embed {
    ($($source:literal => $target:literal: $($file:literal)*;)*) => {
        &[$($((concat!($target, $file), include_str!(concat!("../support/", $source, $file))),)*)*]
    };
}

const SOURCES: &[(&str, &str)] = embed! {
    "cuda_std/" => "src/":
        "atomic/intrinsics.rs" "io.rs" "mem.rs" "misc.rs" "ptr.rs" "shared.rs" "thread.rs" "warp.rs"
        "stock/mod.rs" "stock/math.rs" "stock/parameter.rs";
    "macros/" => "macros/src/": "lib.rs" "kernel.rs";
};

/// The copy takes its math from `libm` 0.2, in this patch release or a later one.
pub(crate) const OLDEST_LIBM_PATCH: u32 = 8;

const GLAM_VECTORS: &str = "pub use glam::{UVec2 as Vector2, UVec3 as Vector3};\n";
const VEK_VECTORS: &str =
    "pub type Vector2 = vek::Vec2<u32>;\npub type Vector3 = vek::Vec3<u32>;\n";

/// A `cuda_std` as the user has it.
pub(crate) struct CudaStd {
    pub(crate) library: Package,
    pub(crate) macros: Package,
}

impl CudaStd {
    /// Writes both crates to a folder under `parent`, and returns that folder. `packages` are all those of the build.
    pub(crate) fn write_copy(&self, parent: &Path, packages: &[Package]) -> Result<PathBuf, Error> {
        let original = self.library.folder();
        let uses_glam = files::read(&original.join("src/thread.rs"))?.contains("glam::");

        // Both manifests name only packages that the originals bring in, so a lock file or vendored sources cover them.
        let added = format!(
            "[workspace]\n[dependencies]\ncuda_std_macros.path = 'macros'\nlibm = '0.2.{OLDEST_LIBM_PATCH}'"
        );
        let library = manifest(&self.library, &self.library.edition, &added, packages);
        let macros = manifest(&self.macros, "2021", "[lib]\nproc-macro = true", packages);
        // Each set of versions has its own folder, so that crates with different lock files do not rebuild it in turn.
        let copy = parent.join(files::digest((original, &library, &macros)));
        self.copy_edited(&copy, Path::new("src"))?;
        let generated = [
            ("Cargo.toml", &*library),
            ("macros/Cargo.toml", &macros),
            (
                "src/vectors.rs",
                if uses_glam { GLAM_VECTORS } else { VEK_VECTORS },
            ),
        ];
        for (path, text) in SOURCES.iter().chain(&generated) {
            files::write_if_changed(&copy.join(path), text)?;
        }
        Ok(copy)
    }

    fn copy_edited(&self, copy: &Path, relative: &Path) -> Result<(), Error> {
        let source = self.library.folder().join(relative);
        if source.is_dir() {
            for entry in fs::read_dir(&source).at(&source)? {
                self.copy_edited(copy, &relative.join(entry.at(&source)?.file_name()))?;
            }
            return Ok(());
        }
        if relative
            .extension()
            .is_none_or(|extension| extension != "rs")
            || SOURCES.iter().any(|(file, _)| Path::new(file) == relative)
        {
            return Ok(());
        }
        let mut text = files::read(&source)?.replace("\r\n", "\n");
        let edits = EDITS.iter().filter(|(file, _)| Path::new(file) == relative);
        for edit in edits.flat_map(|(_, edits)| *edits) {
            text = edit
                .apply(&text)
                .map_err(|missing| self.mismatch(&source, missing))?;
        }
        files::write_if_changed(&copy.join(relative), &text)
    }

    fn mismatch(&self, file: &Path, missing: &'static str) -> Error {
        if self.library.is_from_registry() {
            return Error::AlteredCudaStd {
                file: file.to_owned(),
                missing,
            };
        }
        let origin = self.library.origin();
        Error::OtherCudaStd {
            found: format!(
                "from {origin}, whose {} lacks `{missing}`",
                file.file_name().unwrap_or_default().display()
            ),
        }
    }

    /// What to add to a compiler's error about a `cuda_std` that may differ from the tested ones.
    pub(crate) fn untested_hint(&self) -> Option<String> {
        let origin = self.library.origin();
        let is_tested = self.library.is_from_registry()
            || origin.contains(&format!("#{}", edits::TESTED_REVISION));
        (!is_tested).then(|| {
            format!(
                "cuda_std comes from {origin}. If the error is about one of its items, use Rust-CUDA's revision {}, which is the tested one",
                edits::TESTED_REVISION
            )
        })
    }
}

/// A manifest that inherits nothing from a workspace, with the package's features and its dependencies from a registry.
/// Each is pinned to the version that the original resolved to, since its types may appear in the user's code.
fn manifest(package: &Package, edition: &str, tables: &str, packages: &[Package]) -> String {
    let Package { name, version, .. } = package;
    let mut text = format!(
        "[package]\nname = {name:?}\nversion = {version:?}\nedition = {edition:?}\n{tables}\n"
    );
    for dependency in &package.dependencies {
        let name = &dependency.name;
        if dependency.kind.is_some() || ["cuda_std_macros", "libm"].contains(&name.as_str()) {
            continue;
        }
        let resolved = packages
            .iter()
            .find(|other| other.name == *name && package.resolved.contains(&other.id));
        let version = resolved.map_or(dependency.req.clone(), |other| {
            format!("={}", other.version)
        });
        // Rust-CUDA accepts any glam from 0.22 on, and recent ones have integer vectors only with this feature.
        let needs_all_types =
            name == "glam" && resolved.is_some_and(|glam| glam.features.contains_key("all-types"));
        let mut features = dependency.features.clone();
        features.extend(needs_all_types.then(|| "all-types".to_owned()));
        text += &format!(
            "[dependencies.{name}]\nversion = {version:?}\nfeatures = {features:?}\ndefault-features = {}\noptional = {}\n",
            dependency.uses_default_features, dependency.optional
        );
    }
    text += "[features]\n";
    text.extend(
        package
            .features
            .iter()
            .map(|(name, enables)| format!("{name:?} = {enables:?}\n")),
    );
    text
}
