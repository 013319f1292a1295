//! With the feature `cudarc`, lets cudarc's `dynamic-linking` find the libraries that it names. This
//! crate defines all of the driver's symbols, so an empty archive serves for `-lcuda`.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

/// Where cudarc looks for a toolkit.
const ROOT_VARIABLES: [&str; 4] = [
    "CUDA_HOME",
    "CUDA_PATH",
    "CUDA_ROOT",
    "CUDA_TOOLKIT_ROOT_DIR",
];
const ROOTS: [&str; 4] = ["/usr", "/usr/local/cuda", "/opt/cuda", "/usr/lib/cuda"];

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    let Some(out) = env::var_os("CARGO_FEATURE_CUDARC").and(env::var_os("OUT_DIR")) else {
        return Ok(());
    };
    for variable in ROOT_VARIABLES {
        println!("cargo::rerun-if-env-changed={variable}");
    }
    let out = Path::new(&out);
    let named = ROOT_VARIABLES
        .into_iter()
        .filter_map(env::var_os)
        .map(PathBuf::from);
    let mut roots = named.chain(ROOTS.map(PathBuf::from));
    // cudarc names NVRTC even if nothing calls it. An empty archive must not hide a real one.
    let has_nvrtc = roots.any(|root| root.join("include/nvrtc.h").exists());
    let folder = out.join(if has_nvrtc {
        "driver"
    } else {
        "driver-and-nvrtc"
    });
    fs::create_dir_all(&folder)?;
    for archive in ["libcuda.a"]
        .into_iter()
        .chain((!has_nvrtc).then_some("libnvrtc.a"))
    {
        fs::write(folder.join(archive), "!<arch>\n")?;
    }
    println!("cargo::rustc-link-search=native={}", folder.display());
    Ok(())
}
