//! The settings that make rustc's NVPTX back end produce correct and fast kernels.

use crate::compiler::capability;

/// The profile is spelled out, so that the user's `release` profile cannot turn off what the build needs. Fat LTO
/// into one unit stands in for a PTX linker.
const PROFILE: &[&str] = &[
    "inherits='release'",
    "opt-level=3",
    "lto='fat'",
    "codegen-units=1",
    "panic='abort'",
    "debug='line-tables-only'",
    "split-debuginfo='off'",
    "strip=false",
    "incremental=false",
    // Line information keeps real paths, which `source_paths` renames.
    "trim-paths='macro'",
];

const FLAGS: &[&str] = &[
    // rustc does not mark a function that may hold a barrier or a shuffle, so LLVM would copy a call to one
    // into both arms of a branch. Mark them all: LLVM removes the attribute where it is not needed.
    "-Cllvm-args=-force-attribute=convergent",
    // rustc's own pass of that kind ignores that attribute.
    "-Zmir-enable-passes=-JumpThreading",
    // A GPU has no addressing modes for this pass to use, so it only adds registers.
    "-Cllvm-args=-disable-lsr",
    // `ptxas` unrolls a loop of unknown length itself, and would multiply what LLVM had done to it.
    "-Cllvm-args=-unroll-runtime=false",
    // An array stays in registers only if its loops are unrolled whole. The default stops short of 32 values.
    "-Cllvm-args=-unroll-threshold=1000",
    // A cast from a 128-bit integer to a float would be a library call, which this back end cannot make.
    "-Cllvm-args=-expand-fp-convert-bits=64",
    // Merged functions become aliases, which PTX does not have for kernels.
    "-Zmerge-functions=disabled",
    // Rust-CUDA's builder adds this attribute to every crate, so those written for it leave it out. One that has it
    // already would get a warning.
    "-Zcrate-attr=no_std",
    "-Zcrate-attr=allow(unused_attributes, clippy::duplicated_attributes, reason = \"no_std is added\")",
    // Nothing is linked. But cargo builds each crate type of a dependency, and Rust-CUDA's layout includes `cdylib`.
    "-Clinker=true",
    // For `target_features`.
    "-Aexplicit_builtin_cfgs_in_flags",
];

/// cargo's arguments for the profile.
pub(crate) fn profile_arguments(debug: bool) -> Vec<String> {
    let name = if debug { "ptx-debug" } else { "ptx" };
    let checks: &[&str] = match debug {
        true => &["debug-assertions=true", "overflow-checks=true"],
        false => &["debug-assertions=false"],
    };
    let settings = PROFILE
        .iter()
        .chain(checks)
        .map(|setting| format!("--config=profile.{name}.{setting}"));
    settings
        .chain([format!("--profile={name}"), "-Ztrim-paths".to_owned()])
        .collect()
}

/// The flags for every crate. `known` lists the compiler's architectures.
pub(crate) fn rustflags(architecture: &str, known: &[String], panic_messages: bool) -> Vec<String> {
    let mut flags = vec![format!("-Ctarget-cpu={architecture}")];
    flags.extend(FLAGS.iter().map(|flag| flag.to_string()));
    if !panic_messages {
        flags.extend(["-Zunstable-options", "-Cpanic=immediate-abort"].map(str::to_owned));
    }
    flags.extend(target_features(architecture, known));
    flags
}

/// Sets `cfg(target_feature = "compute_80")` and its like as Rust-CUDA does, for code that selects by them.
fn target_features(architecture: &str, known: &[String]) -> Vec<String> {
    let feature = |name: &String| format!("\"{}\"", name.replace("sm_", "compute_"));
    let all: Vec<_> = known.iter().map(feature).collect();
    let enabled = known.iter().filter(|other| includes(architecture, other));
    let flags = enabled.map(|name| format!("--cfg=target_feature={}", feature(name)));
    flags
        .chain([format!(
            "--check-cfg=cfg(target_feature, values({}))",
            all.join(", ")
        )])
        .collect()
}

/// Whether code for `architecture` may use all that `other` has. An `a` suffix is for one GPU, an `f` for a family.
fn includes(architecture: &str, other: &str) -> bool {
    let [ours, theirs] = [architecture, other].map(|name| capability(name).unwrap_or_default());
    match other.chars().last() {
        Some('a') => other == architecture,
        Some('f') => {
            architecture.ends_with(['a', 'f']) && theirs / 10 == ours / 10 && theirs <= ours
        }
        _ => theirs <= ours,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_architecture_includes_older_ones_and_its_own_family() {
        let known = [
            "sm_70", "sm_90", "sm_90a", "sm_100", "sm_100f", "sm_103f", "sm_103a", "sm_120f",
        ];
        let included = |ours| {
            Vec::from_iter(known.into_iter().filter(|other| includes(ours, other))).join(" ")
        };
        assert_eq!(included("sm_90"), "sm_70 sm_90");
        assert_eq!(included("sm_100"), "sm_70 sm_90 sm_100");
        assert_eq!(
            included("sm_103a"),
            "sm_70 sm_90 sm_100 sm_100f sm_103f sm_103a"
        );
        assert_eq!(included("sm_120f"), "sm_70 sm_90 sm_100 sm_120f");
    }
}
