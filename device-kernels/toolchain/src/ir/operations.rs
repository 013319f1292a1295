//! Finds, in the LLVM IR, the operations that the NVPTX back end compiles with weaker semantics than Rust gives them.

use std::collections::BTreeSet;

use crate::error::Error;
use crate::symbol::rust_path;

/// Each instruction that has a result, with its function's symbol.
fn instructions(module: &str) -> impl Iterator<Item = (&str, &str)> {
    let mut function = "";
    module.lines().filter_map(move |line| {
        if let Some((_, name)) = line
            .strip_prefix("define ")
            .and_then(|header| header.split_once('@'))
        {
            function = name.split('(').next().unwrap_or_default().trim_matches('"');
        }
        Some((function, line.strip_prefix("  %")?.split_once(" = ")?.1))
    })
}

/// Refuses a remainder of floats. It becomes `x - trunc(x / y) * y`, which is far off once the quotient is rounded.
pub(crate) fn refuse_inexact(module: &str) -> Result<(), Error> {
    match instructions(module).find(|(_, instruction)| instruction.starts_with("frem ")) {
        None => Ok(()),
        Some((function, _)) => Err(Error::Unsupported {
            user: rust_path(function),
            what: "`%` on floats".to_owned(),
            remedy: "LLVM's version is not exact, so call `GpuFloat::rem_euclid`, or `cuda_std::intrinsics::fmod` or `fmodf`",
        }),
    }
}

/// The functions with an atomic update whose ordering is stronger than `Relaxed`. The back end drops that ordering.
pub(crate) fn functions_with_ordered_updates(module: &str) -> BTreeSet<String> {
    let is_ordered = |instruction: &str| {
        instruction.starts_with("atomicrmw ") && !instruction.contains(" monotonic,")
    };
    instructions(module)
        .filter(|(_, instruction)| is_ordered(instruction))
        .map(|(function, _)| rust_path(function))
        .collect()
}
