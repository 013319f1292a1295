//! Which version of an entry point a name stands for, by the CUDA version that its caller was
//! built with.

/// The newest CUDA whose entry points are known. A later one may give any name a new signature.
pub const NEWEST_CUDA: i32 = 13_050;

/// The CUDA versions that brought a name's `_v2`, `_v3` and so on.
const REVISIONS: &[(&str, &[i32])] = &[
    ("cuArray3DCreate", &[3020]),
    ("cuArray3DGetDescriptor", &[3020]),
    ("cuArrayCreate", &[3020]),
    ("cuArrayGetDescriptor", &[3020]),
    ("cuCtxCreate", &[3020, 11040, 12050]),
    ("cuCtxDestroy", &[4000]),
    ("cuCtxGetDevice", &[13000]),
    ("cuCtxPopCurrent", &[4000]),
    ("cuCtxPushCurrent", &[4000]),
    ("cuCtxSynchronize", &[13000]),
    ("cuDeviceGetUuid", &[11040]),
    ("cuDevicePrimaryCtxRelease", &[11000]),
    ("cuDevicePrimaryCtxReset", &[11000]),
    ("cuDevicePrimaryCtxSetFlags", &[11000]),
    ("cuDeviceTotalMem", &[3020]),
    ("cuEventDestroy", &[4000]),
    ("cuEventElapsedTime", &[12080]),
    ("cuGetProcAddress", &[12000]),
    ("cuGraphAddDependencies", &[12030]),
    ("cuGraphAddKernelNode", &[12000]),
    ("cuGraphAddNode", &[12030, 13040]),
    ("cuGraphExecKernelNodeSetParams", &[12000]),
    ("cuGraphExecUpdate", &[12000]),
    ("cuGraphGetEdges", &[12030]),
    ("cuGraphInstantiate", &[11000]),
    ("cuGraphKernelNodeGetParams", &[12000]),
    ("cuGraphKernelNodeSetParams", &[12000]),
    ("cuGraphNodeGetDependencies", &[12030]),
    ("cuGraphNodeGetDependentNodes", &[12030]),
    ("cuGraphNodeSetParams", &[13040]),
    ("cuGraphRemoveDependencies", &[12030]),
    ("cuGraphicsResourceGetMappedPointer", &[3020]),
    ("cuGraphicsResourceSetMapFlags", &[6050]),
    ("cuIpcOpenMemHandle", &[11000]),
    ("cuLaunchHostFunc", &[13010]),
    ("cuLinkAddData", &[6050]),
    ("cuLinkAddFile", &[6050]),
    ("cuLinkCreate", &[6050]),
    ("cuMemAdvise", &[12020]),
    ("cuMemAlloc", &[3020]),
    ("cuMemAllocHost", &[3020]),
    ("cuMemAllocPitch", &[3020]),
    ("cuMemFree", &[3020]),
    ("cuMemGetAddressRange", &[3020]),
    ("cuMemGetInfo", &[3020]),
    ("cuMemHostGetDevicePointer", &[3020]),
    ("cuMemHostRegister", &[6050]),
    ("cuMemPrefetchAsync", &[12020]),
    ("cuMemcpy2D", &[3020]),
    ("cuMemcpy2DAsync", &[3020]),
    ("cuMemcpy2DUnaligned", &[3020]),
    ("cuMemcpy3D", &[3020]),
    ("cuMemcpy3DAsync", &[3020]),
    ("cuMemcpy3DBatchAsync", &[13000]),
    ("cuMemcpyAtoA", &[3020]),
    ("cuMemcpyAtoD", &[3020]),
    ("cuMemcpyAtoH", &[3020]),
    ("cuMemcpyAtoHAsync", &[3020]),
    ("cuMemcpyBatchAsync", &[13000]),
    ("cuMemcpyDtoA", &[3020]),
    ("cuMemcpyDtoD", &[3020]),
    ("cuMemcpyDtoDAsync", &[3020]),
    ("cuMemcpyDtoH", &[3020]),
    ("cuMemcpyDtoHAsync", &[3020]),
    ("cuMemcpyHtoA", &[3020]),
    ("cuMemcpyHtoAAsync", &[3020]),
    ("cuMemcpyHtoD", &[3020]),
    ("cuMemcpyHtoDAsync", &[3020]),
    ("cuMemsetD16", &[3020]),
    ("cuMemsetD2D16", &[3020]),
    ("cuMemsetD2D32", &[3020]),
    ("cuMemsetD2D8", &[3020]),
    ("cuMemsetD32", &[3020]),
    ("cuMemsetD8", &[3020]),
    ("cuModuleGetGlobal", &[3020]),
    ("cuMulticastBindAddr", &[13010]),
    ("cuMulticastBindMem", &[13010]),
    ("cuStreamBatchMemOp", &[11070]),
    ("cuStreamBeginCapture", &[10010]),
    ("cuStreamDestroy", &[4000]),
    ("cuStreamGetCaptureInfo", &[11030, 12030]),
    ("cuStreamGetCtx", &[12050]),
    ("cuStreamUpdateCaptureDependencies", &[12030]),
    ("cuStreamWaitValue32", &[11070]),
    ("cuStreamWaitValue64", &[11070]),
    ("cuStreamWriteValue32", &[11070]),
    ("cuStreamWriteValue64", &[11070]),
    ("cuTexRefGetAddress", &[3020]),
    ("cuTexRefSetAddress", &[3020]),
    ("cuTexRefSetAddress2D", &[3020, 4010]),
];

/// The symbol that `name` means in CUDA `version`. A name that has its suffix already means none.
pub fn symbol_of(name: &str, version: i32) -> Option<String> {
    let revisions = REVISIONS.iter().find(|(known, _)| *known == name);
    let revisions = revisions.map_or(&[][..], |(_, since)| since);
    match revisions.partition_point(|&since| since <= version) {
        _ if name.contains('_') => None,
        0 => Some(name.to_owned()),
        count => Some(format!("{name}_v{}", count + 1)),
    }
}

#[cfg(test)]
mod tests {
    use super::{NEWEST_CUDA, REVISIONS, symbol_of};
    use crate::names::is_entry_point;

    #[test]
    fn a_name_follows_its_callers_version() {
        let symbol = |version| symbol_of("cuCtxCreate", version);
        assert_eq!(symbol(3010).unwrap(), "cuCtxCreate");
        assert_eq!(symbol(11_030).unwrap(), "cuCtxCreate_v2");
        assert_eq!(symbol(11_040).unwrap(), "cuCtxCreate_v3");
        assert_eq!(symbol(13_000).unwrap(), "cuCtxCreate_v4");
        assert_eq!(symbol_of("cuCtxCreate_v2", 13_000), None);
    }

    #[test]
    fn every_version_is_defined() {
        for (name, _) in REVISIONS {
            for version in (2000..=NEWEST_CUDA).step_by(10) {
                let symbol = symbol_of(name, version).unwrap();
                assert!(is_entry_point(&symbol), "{symbol}");
            }
        }
    }
}
