//! What a call of the CUDA runtime, the CUDA driver or HIP does, by its name.
//!
//! Profilers also write records of synchronisation, but those list queries and waits between
//! streams as well, and their type codes differ between versions.

use gpu_ledger_core::{Counter, CounterSet, Direction};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Api {
    Launch,
    GraphLaunch,
    Copy {
        blocking: bool,
        /// Set if the name tells it.
        direction: Option<Direction>,
    },
    Memset,
    Sync,
    Query,
    Alloc,
    ManagedAlloc,
    /// It can only be given managed memory.
    OnManaged,
    Free {
        blocking: bool,
    },
    Load,
    /// It may raise these counters, and no record tells whether it did.
    Opaque(CounterSet),
    /// It neither moves data nor waits.
    Other,
    /// It is not from a known API, or the profiler did not know its name.
    Unknown,
}

/// The start of a name, less its library's prefix, and what such calls do. The first match counts.
const STEMS: &[(&str, Api)] = {
    use Api::*;
    const FREES: Api = Free { blocking: true };
    const MAY_WAIT: Api = Opaque(CounterSet::of(&[Counter::Syncs]));
    const MAY_REACH_HOST: Api = Opaque(CounterSet::HOST_TRANSFERS);
    const MAY_DO_ANYTHING: Api = Opaque(CounterSet::OBSERVED);
    &[
        ("LaunchHostFunc", Other),
        ("Launch", Launch),
        ("ExtLaunch", Launch),
        ("ModuleLaunch", Launch),
        ("ExtModuleLaunch", Launch),
        ("HccModuleLaunch", Launch),
        ("GraphLaunch", GraphLaunch),
        ("Memset", Memset),
        ("DeviceSynchronize", Sync),
        ("ThreadSynchronize", Sync),
        ("CtxSynchronize", Sync),
        ("ExecutionCtxSynchronize", Sync),
        ("StreamSynchronize", Sync),
        ("EventSynchronize", Sync),
        ("StreamQuery", Query),
        ("EventQuery", Query),
        ("MallocHost", Other),
        ("MemAllocHost", Other),
        ("MallocManaged", ManagedAlloc),
        ("MemAllocManaged", ManagedAlloc),
        ("Malloc", Alloc),
        ("ExtMalloc", Alloc),
        ("MemAlloc", Alloc),
        ("MemCreate", Alloc),
        ("ArrayCreate", Alloc),
        ("Array3DCreate", Alloc),
        ("MipmappedArrayCreate", Alloc),
        ("MemPrefetch", OnManaged),
        ("MemDiscard", OnManaged),
        ("MemAdvise", OnManaged),
        ("StreamAttachMem", OnManaged),
        ("FreeAsync", Free { blocking: false }),
        ("MemFreeAsync", Free { blocking: false }),
        ("Free", FREES),
        ("MemFree", FREES),
        ("MemRelease", FREES),
        ("HostFree", FREES),
        ("HostUnregister", FREES),
        ("MemHostUnregister", FREES),
        ("ArrayDestroy", FREES),
        ("MipmappedArrayDestroy", FREES),
        ("ModuleLoad", Load),
        ("LibraryLoad", Load),
        ("ModuleUnload", FREES),
        ("LibraryUnload", FREES),
        ("CtxDestroy", FREES),
        ("CtxDetach", FREES),
        ("DeviceReset", FREES),
        ("DevicePrimaryCtxReset", FREES),
        ("ThreadExit", FREES),
        ("DevicePrimaryCtxRelease", MAY_WAIT),
        ("GreenCtxDestroy", MAY_WAIT),
        ("ExecutionCtxDestroy", MAY_WAIT),
        ("CtxSetLimit", MAY_WAIT),
        ("DeviceSetLimit", MAY_WAIT),
        ("CtxResetPersistingL2Cache", MAY_WAIT),
        ("FlushGPUDirectRDMAWrites", MAY_WAIT),
        ("DeviceFlushGPUDirectRDMAWrites", MAY_WAIT),
        ("FuncLoad", MAY_WAIT),
        ("IpcCloseMemHandle", MAY_WAIT),
        ("MemMapArray", Other),
        ("MemMap", MAY_WAIT),
        ("MemUnmap", MAY_WAIT),
        ("MemSetAccess", MAY_WAIT),
        ("PointerSetAttribute", MAY_WAIT),
        ("MemPoolTrimTo", MAY_WAIT),
        ("DeviceGraphMemTrim", MAY_WAIT),
        ("DestroyExternalMemory", MAY_WAIT),
        ("GraphicsUnregisterResource", MAY_WAIT),
        ("MulticastBind", MAY_WAIT),
        ("MulticastUnbind", MAY_WAIT),
        ("LogicalEndpointBind", MAY_WAIT),
        ("LogicalEndpointUnbind", MAY_WAIT),
        ("LogicalEndpointDestroy", MAY_WAIT),
        ("CheckpointProcessLock", MAY_WAIT),
        ("CheckpointOperationComplete", MAY_WAIT),
        ("StreamWaitValue", MAY_REACH_HOST),
        ("StreamWriteValue", MAY_REACH_HOST),
        ("StreamBatchMemOp", MAY_REACH_HOST),
        ("GraphicsMapResources", MAY_DO_ANYTHING),
        ("GraphicsUnmapResources", MAY_DO_ANYTHING),
        ("FabricCpy", MAY_DO_ANYTHING),
        ("MemBatchDecompress", MAY_DO_ANYTHING),
        ("CheckpointProcessCheckpoint", MAY_DO_ANYTHING),
        ("CheckpointProcessRestore", MAY_DO_ANYTHING),
        ("StreamEndCaptureToCig", MAY_DO_ANYTHING),
    ]
};

impl Api {
    /// Suffixes such as `_v3020` and `_ptsz` make no difference.
    pub(super) fn of(name: &str) -> Self {
        let name = name.trim_start_matches(['_', ' ']);
        let mut prefixes = ["cuda", "cu", "hipDrv", "hip"].into_iter();
        let Some(stem) = prefixes.find_map(|prefix| name.strip_prefix(prefix)) else {
            return Self::Unknown;
        };
        if let Some(rest) = stem.strip_prefix("Memcpy") {
            return Self::Copy {
                blocking: !rest.contains("Async"),
                direction: direction(rest),
            };
        }
        let found = STEMS.iter().find(|(start, _)| stem.starts_with(start));
        found.map_or(Self::Other, |&(_, api)| api)
    }
}

/// Whether `name` is that of a call which counts by itself, with no device record to miss it by.
pub(crate) fn counts_alone(name: &str) -> bool {
    matches!(
        Api::of(name),
        Api::Sync | Api::Alloc | Api::ManagedAlloc | Api::Free { .. } | Api::Load
    )
}

/// Whether `name` is a kernel of the driver's own, such as `memcpy32_post`, which stands in for a
/// copy. Neither the direction nor the size of that is recorded.
pub(super) fn is_copy_kernel(name: &str) -> bool {
    let width = name.strip_prefix("memcpy");
    width.is_some_and(|width| width.starts_with(|c: char| c.is_ascii_digit()))
        || name.starts_with("__amd_rocclr_copy")
}

/// The direction of a text that starts like `HtoD`. Arrays and peers are on a device.
pub(crate) fn direction(text: &str) -> Option<Direction> {
    match text.as_bytes() {
        [b'H', b't', b'o', b'H', ..] => Some(Direction::HostToHost),
        [b'H', b't', b'o', b'D' | b'A', ..] => Some(Direction::HostToDevice),
        [b'D' | b'A', b't', b'o', b'H', ..] => Some(Direction::DeviceToHost),
        [b'D' | b'A' | b'P', b't', b'o', b'D' | b'A' | b'P', ..] | [b'P', b'e', b'e', b'r', ..] => {
            Some(Direction::DeviceToDevice)
        }
        _ => None,
    }
}

/// A name without the version that Nsight Systems appends, as in `cudaMemcpy_v3020`.
pub(super) fn plain_name(name: &str) -> &str {
    match name.rsplit_once("_v") {
        Some((plain, version)) if version.len() >= 4 && version.parse::<u32>().is_ok() => plain,
        _ => name,
    }
}

#[cfg(test)]
mod tests {
    use super::{Api::*, *};

    #[test]
    fn calls_are_classed_by_name() {
        let copy = |blocking, direction| Copy {
            blocking,
            direction,
        };
        for (name, api) in [
            ("cudaLaunchKernelExC_v11060", Launch),
            ("cuLaunchCooperativeKernel", Launch),
            ("hipExtModuleLaunchKernel", Launch),
            ("cudaLaunchHostFunc", Other),
            ("cudaGraphLaunch_ptsz_v10000", GraphLaunch),
            ("cudaGraphAddMemcpyNode", Other),
            ("cudaMemcpy2DAsync", copy(false, None)),
            ("hipMemcpyWithStream", copy(true, None)),
            ("cuMemcpyDtoH_v2", copy(true, Some(Direction::DeviceToHost))),
            (
                "cudaMemcpyPeerAsync",
                copy(false, Some(Direction::DeviceToDevice)),
            ),
            ("cuCtxSynchronize", Sync),
            ("cudaStreamWaitEvent", Other),
            ("cudaEventQuery", Query),
            ("cudaMallocAsync", Alloc),
            ("cudaMallocHost", Other),
            ("cudaHostAlloc", Other),
            ("cuMemAllocManaged", ManagedAlloc),
            ("cudaFreeAsync", Free { blocking: false }),
            ("cuMemFreeHost", Free { blocking: true }),
            ("__hipPushCallConfiguration", Other),
            ("cudaHostUnregister", Free { blocking: true }),
            ("cudaDeviceReset", Free { blocking: true }),
            ("cudaMemAdvise_v2_v12020", OnManaged),
            ("INVALID", Unknown),
            ("urEventWait", Unknown),
        ] {
            assert_eq!(Api::of(name), api, "{name}");
        }
    }

    /// A call counts the same in a trace as in a process.
    #[test]
    fn calls_are_classed_as_at_the_driver_boundary() {
        let differs = |&&(name, class): &&(&str, &str)| {
            let api = Api::of(name);
            !match class {
                "sync" => api == Sync,
                "query" => api == Query,
                "launch" | "launch_with" => api == Launch,
                "copy" | "copy_block" | "copy_batch" => matches!(api, Copy { .. }),
                "memset" => api == Memset,
                "load" | "load_library" => api == Load,
                "alloc" => matches!(api, Alloc | ManagedAlloc),
                "free" | "unload" | "destroy" | "detach" => matches!(api, Free { .. }),
                "may_wait" | "opaque" | "release" | "set_attribute" => api != Other,
                "inert" => matches!(api, Other | OnManaged),
                _ => true,
            }
        };
        let odd = Vec::from_iter(gpu_ledger_driver::ENTRY_POINTS.iter().filter(differs));
        assert!(odd.is_empty(), "{odd:?}");
    }
}
