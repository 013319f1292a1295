//! What a profiler's names say beyond the class of a call.

use gpu_ledger_abi::{Class, class_of};

/// Whether `name` is that of a call which counts by itself, with no device record to miss it by.
pub(crate) fn counts_alone(name: &str) -> bool {
    matches!(
        class_of(name),
        Class::Sync
            | Class::Alloc
            | Class::ManagedAlloc
            | Class::HostAlloc
            | Class::Free { .. }
            | Class::Load
    )
}

/// Whether `name` is a call of ROCm's runtime.
pub(crate) fn is_hip(name: &str) -> bool {
    name.starts_with("hip")
}

/// Whether `name` is a kernel of the driver's own, such as `memcpy32_post`, which stands in for a
/// copy. Neither the direction nor the size of that is recorded.
pub(super) fn is_copy_kernel(name: &str) -> bool {
    let width = name.strip_prefix("memcpy");
    width.is_some_and(|width| width.starts_with(|c: char| c.is_ascii_digit()))
        || name.starts_with("__amd_rocclr_copy")
}

/// A name without the version that Nsight Systems appends, as in `cudaMemcpy_v3020`.
pub(super) fn plain_name(name: &str) -> &str {
    match name.rsplit_once("_v") {
        Some((plain, version)) if version.len() >= 4 && version.parse::<u32>().is_ok() => plain,
        _ => name,
    }
}
