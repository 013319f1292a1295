//! Crates written for the `cuda_std` of Rust-CUDA's repository.
//!
//! That one is in no registry, so a stand-in is made here from crates.io's 0.2.2. It differs from 0.2.2 as the
//! repository does wherever the toolchain looks: its source, edition, dependencies, vectors and missing `cfg` module.

mod common;
#[path = "../../ptx/tests/rig/mod.rs"]
mod rig;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use common::{builder, fixture, write};
use gpu_ledger_toolchain::Error;

const DEPENDENCIES: &str = r#"
cuda_std_macros = { version = "0.2", path = "../cuda_std_macros" }
glam = { version = ">=0.22", default-features = false, features = ["libm", "cuda"] }
half = "2"
paste.workspace = true
vek = { version = "0.17", default-features = false, features = ["libm"] }
"#;

fn run(folder: &Path, program: &str, arguments: &[&str]) -> String {
    let output = Command::new(program)
        .args(arguments)
        .current_dir(folder)
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn package(root: &Path, name: &str, rest: &str) {
    let header = format!("[package]\nname = '{name}'\nversion = '0.2.2'\nedition = '2024'\n");
    write(root, &format!("{name}/Cargo.toml"), &(header + rest));
}

fn edit(file: PathBuf, old: &str, new: &str) {
    let text = fs::read_to_string(&file).unwrap();
    assert!(text.contains(old), "{old}");
    fs::write(file, text.replace(old, new)).unwrap();
}

/// An empty folder whose path is the same on every run, so that builds and git's cache are reused.
fn scratch(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR"))
        .join("dialects")
        .join(name);
    let _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).unwrap();
    folder
}

/// A workspace with the stand-in.
fn repository(name: &str) -> PathBuf {
    let kernels = Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap();
    let metadata = run(
        kernels,
        env!("CARGO"),
        &["metadata", "--locked", "--format-version=1"],
    );
    let metadata: serde_json::Value = serde_json::from_str(&metadata).unwrap();
    let packages = metadata["packages"].as_array().unwrap();
    let published = packages
        .iter()
        .find(|package| package["name"] == "cuda_std")
        .unwrap();
    let published = Path::new(published["manifest_path"].as_str().unwrap()).with_file_name("src");

    let root = scratch(name);
    write(
        &root,
        "Cargo.toml",
        "[workspace]\nresolver = '3'\nmembers = ['*_std', '*s']\ndependencies.paste = '1'",
    );
    package(&root, "cuda_std", &format!("[dependencies]{DEPENDENCIES}"));
    package(
        &root,
        "cuda_std_macros",
        "[lib]\nproc-macro = true\n[dependencies]\nproc-macro2 = '1'\nquote = '1'\nsyn = { version = '2', features = ['full'] }",
    );
    write(&root, "cuda_std_macros/src/lib.rs", "");
    run(
        &root,
        "cp",
        &["-R", published.to_str().unwrap(), "cuda_std"],
    );
    let source = root.join("cuda_std/src");
    fs::remove_file(source.join("cfg.rs")).unwrap();
    edit(source.join("lib.rs"), "pub mod cfg;", "pub use glam;");
    edit(source.join("lib.rs"), "extern \"C\"", "unsafe extern \"C\"");
    edit(
        source.join("intrinsics.rs"),
        "extern \"C\"",
        "unsafe extern \"C\"",
    );
    edit(source.join("thread.rs"), "use vek::", "use glam::");
    edit(
        source.join("atomic/mid.rs"),
        "use crate::cfg::ComputeCapability;",
        "",
    );
    edit(
        source.join("atomic/mid.rs"),
        "ComputeCapability::from_cuda_arch_env() >= ComputeCapability::Compute70",
        "cfg!(target_feature = \"compute_70\")",
    );
    root
}

/// Adds the kernel crate and its dependency to a workspace, and returns the former.
fn add_kernels(root: &Path, cuda_std: &str) -> PathBuf {
    let common =
        format!("[lib]\ncrate-type = ['cdylib', 'rlib']\n[dependencies]\ncuda_std = {cuda_std}\n");
    package(root, "shapes", &common);
    package(root, "kernels", &(common + "shapes.path = '../shapes'"));
    for file in ["kernels/src/lib.rs", "shapes/src/lib.rs"] {
        write(
            root,
            file,
            &fs::read_to_string(fixture("repository").join(file)).unwrap(),
        );
    }
    root.join("kernels")
}

fn assert_builds_and_runs(kernels: &Path) {
    let built = builder(kernels).build().unwrap();
    assert!(!kernels.with_file_name("Cargo.lock").exists());
    let rig = rig::Rig::new(built.ptx().text());
    let points = rig.upload(&Vec::from_iter(
        (1..=64u8).map(|n| [3.0, 4.0, 0.0].map(|x| x * f32::from(n))),
    ));
    let out = rig.output::<[f32; 4]>(64);
    rig.run("mirrored_lengths", 2, 32, &[&points, &64u64, &out]);
    let expected = (0..64u32).map(|index| {
        [10 * ((index ^ 31) + 1), 496, (4 * (index + 1)).ilog2(), 1].map(|n| n as f32)
    });
    assert_eq!(rig.download(out), Vec::from_iter(expected));
}

#[test]
#[ignore = "needs rust-src"]
fn by_path_inside_its_workspace() {
    let root = repository("by-path");
    assert_builds_and_runs(&add_kernels(&root, "{ path = '../cuda_std' }"));
}

#[test]
#[ignore = "needs rust-src and git"]
fn by_git() {
    let origin = repository("origin");
    run(&origin, "git", &["init", "--quiet"]);
    run(&origin, "git", &["add", "."]);
    run(
        &origin,
        "git",
        &[
            "-c",
            "user.name=test",
            "-c",
            "user.email=test@example.com",
            "commit",
            "--no-gpg-sign",
            "-qm",
            "Add cuda_std",
        ],
    );
    let revision = run(&origin, "git", &["rev-parse", "HEAD"]);
    let root = scratch("by-git");
    write(
        &root,
        "Cargo.toml",
        "[workspace]\nresolver = '3'\nmembers = ['kernels']",
    );
    let kernels = add_kernels(
        &root,
        &format!(
            "{{ git = 'file://{}', rev = '{}' }}",
            origin.display(),
            revision.trim()
        ),
    );
    assert_builds_and_runs(&kernels);

    write(&kernels, "src/lib.rs", "use cuda_std::thread::added_later;");
    let message = builder(&kernels).build().unwrap_err().to_string();
    assert!(
        message.contains(revision.trim()) && message.contains("use Rust-CUDA's revision 946c91f0"),
        "{message}"
    );
}

#[test]
#[ignore = "needs rust-src"]
fn a_revision_that_cannot_be_adapted_is_refused_with_the_tested_one() {
    let root = repository("unknown");
    edit(root.join("cuda_std/src/lib.rs"), "pub mod float;", "");
    let error = builder(&add_kernels(&root, "{ path = '../cuda_std' }"))
        .build()
        .unwrap_err();
    assert!(matches!(error, Error::OtherCudaStd { .. }), "{error}");
    let message = error.to_string();
    assert!(
        message.contains("lib.rs lacks `pub mod float;`") && message.contains("revision 946c91f0"),
        "{message}"
    );
}
