//! The CUDA version that introduced each entry point, as in `cudaTypedefs.h`.

/// Names without their `cu`.
#[rustfmt::skip]
const INTRODUCED: &[(i32, &str)] = &[
    (2000, "Array3DCreate Array3DGetDescriptor ArrayCreate ArrayDestroy ArrayGetDescriptor CtxAttach CtxCreate
        CtxDestroy CtxDetach CtxGetDevice CtxPopCurrent CtxPushCurrent CtxSynchronize DeviceComputeCapability
        DeviceGet DeviceGetAttribute DeviceGetCount DeviceGetName DeviceGetProperties DeviceTotalMem
        EventCreate EventDestroy EventElapsedTime EventQuery EventRecord EventSynchronize FuncSetBlockShape
        FuncSetSharedSize Init Launch LaunchGrid LaunchGridAsync MemAlloc MemAllocHost MemAllocPitch MemFree
        MemFreeHost MemGetAddressRange MemGetInfo Memcpy2D Memcpy2DAsync Memcpy2DUnaligned Memcpy3D
        Memcpy3DAsync MemcpyAtoA MemcpyAtoD MemcpyAtoH MemcpyAtoHAsync MemcpyDtoA MemcpyDtoD MemcpyDtoH
        MemcpyDtoHAsync MemcpyHtoA MemcpyHtoAAsync MemcpyHtoD MemcpyHtoDAsync MemsetD16 MemsetD2D16
        MemsetD2D32 MemsetD2D8 MemsetD32 MemsetD8 ModuleGetFunction ModuleGetGlobal ModuleGetTexRef ModuleLoad
        ModuleLoadData ModuleLoadFatBinary ModuleUnload ParamSetSize ParamSetTexRef ParamSetf ParamSeti
        ParamSetv StreamCreate StreamDestroy StreamQuery StreamSynchronize TexRefCreate TexRefDestroy
        TexRefGetAddress TexRefGetAddressMode TexRefGetArray TexRefGetFilterMode TexRefGetFlags
        TexRefGetFormat TexRefSetAddress TexRefSetAddressMode TexRefSetArray TexRefSetFilterMode
        TexRefSetFlags TexRefSetFormat"),
    (2010, "ModuleLoadDataEx"),
    (2020, "DriverGetVersion FuncGetAttribute MemHostAlloc MemHostGetDevicePointer TexRefSetAddress2D"),
    (2030, "MemHostGetFlags"),
    (3000, "FuncSetCacheConfig GetExportTable GraphicsMapResources GraphicsResourceGetMappedPointer
        GraphicsResourceSetMapFlags GraphicsSubResourceGetMappedArray GraphicsUnmapResources
        GraphicsUnregisterResource MemcpyDtoDAsync ModuleGetSurfRef SurfRefGetArray SurfRefSetArray"),
    (3010, "CtxGetLimit CtxSetLimit"),
    (3020, "CtxGetApiVersion CtxGetCacheConfig CtxSetCacheConfig MemsetD16Async MemsetD2D16Async
        MemsetD2D32Async MemsetD2D8Async MemsetD32Async MemsetD8Async StreamWaitEvent"),
    (4000, "CtxDisablePeerAccess CtxEnablePeerAccess CtxGetCurrent CtxSetCurrent DeviceCanAccessPeer
        LaunchKernel MemHostRegister MemHostUnregister Memcpy Memcpy3DPeer Memcpy3DPeerAsync MemcpyAsync
        MemcpyPeer MemcpyPeerAsync PointerGetAttribute ProfilerInitialize ProfilerStart ProfilerStop"),
    (4010, "DeviceGetByPCIBusId DeviceGetPCIBusId IpcCloseMemHandle IpcGetEventHandle IpcGetMemHandle
        IpcOpenEventHandle IpcOpenMemHandle"),
    (4020, "CtxGetSharedMemConfig CtxSetSharedMemConfig FuncSetSharedMemConfig"),
    (5000, "GraphicsResourceGetMappedMipmappedArray MipmappedArrayCreate MipmappedArrayDestroy
        MipmappedArrayGetLevel StreamAddCallback SurfObjectCreate SurfObjectDestroy SurfObjectGetResourceDesc
        TexObjectCreate TexObjectDestroy TexObjectGetResourceDesc TexObjectGetResourceViewDesc
        TexObjectGetTextureDesc TexRefGetMaxAnisotropy TexRefGetMipmapFilterMode TexRefGetMipmapLevelBias
        TexRefGetMipmapLevelClamp TexRefGetMipmappedArray TexRefSetMaxAnisotropy TexRefSetMipmapFilterMode
        TexRefSetMipmapLevelBias TexRefSetMipmapLevelClamp TexRefSetMipmappedArray"),
    (5050, "CtxGetStreamPriorityRange LinkAddData LinkAddFile LinkComplete LinkCreate LinkDestroy
        StreamCreateWithPriority StreamGetFlags StreamGetPriority"),
    (6000, "GetErrorName GetErrorString MemAllocManaged PointerSetAttribute StreamAttachMemAsync"),
    (6050, "OccupancyMaxActiveBlocksPerMultiprocessor OccupancyMaxPotentialBlockSize"),
    (7000, "CtxGetFlags DevicePrimaryCtxGetState DevicePrimaryCtxRelease DevicePrimaryCtxReset
        DevicePrimaryCtxRetain DevicePrimaryCtxSetFlags OccupancyMaxActiveBlocksPerMultiprocessorWithFlags
        OccupancyMaxPotentialBlockSizeWithFlags PointerGetAttributes"),
    (8000, "DeviceGetP2PAttribute MemAdvise MemPrefetchAsync MemRangeGetAttribute MemRangeGetAttributes
        StreamBatchMemOp StreamWaitValue32 StreamWriteValue32 TexRefGetBorderColor TexRefSetBorderColor"),
    (9000, "FuncSetAttribute LaunchCooperativeKernel LaunchCooperativeKernelMultiDevice StreamWaitValue64
        StreamWriteValue64"),
    (9020, "DeviceGetUuid StreamGetCtx"),
    (10000, "DestroyExternalMemory DestroyExternalSemaphore DeviceGetLuid ExternalMemoryGetMappedBuffer
        ExternalMemoryGetMappedMipmappedArray GraphAddChildGraphNode GraphAddDependencies GraphAddEmptyNode
        GraphAddHostNode GraphAddKernelNode GraphAddMemcpyNode GraphAddMemsetNode GraphChildGraphNodeGetGraph
        GraphClone GraphCreate GraphDestroy GraphDestroyNode GraphExecDestroy GraphGetEdges GraphGetNodes
        GraphGetRootNodes GraphHostNodeGetParams GraphHostNodeSetParams GraphInstantiate
        GraphKernelNodeGetParams GraphKernelNodeSetParams GraphLaunch GraphMemcpyNodeGetParams
        GraphMemcpyNodeSetParams GraphMemsetNodeGetParams GraphMemsetNodeSetParams GraphNodeFindInClone
        GraphNodeGetDependencies GraphNodeGetDependentNodes GraphNodeGetType GraphRemoveDependencies
        ImportExternalMemory ImportExternalSemaphore LaunchHostFunc SignalExternalSemaphoresAsync
        StreamBeginCapture StreamEndCapture StreamIsCapturing WaitExternalSemaphoresAsync"),
    (10010, "GraphExecKernelNodeSetParams StreamGetCaptureInfo ThreadExchangeStreamCaptureMode"),
    (10020, "DeviceGetNvSciSyncAttributes GraphExecHostNodeSetParams GraphExecMemcpyNodeSetParams
        GraphExecMemsetNodeSetParams GraphExecUpdate MemAddressFree MemAddressReserve MemCreate
        MemExportToShareableHandle MemGetAccess MemGetAllocationGranularity
        MemGetAllocationPropertiesFromHandle MemImportFromShareableHandle MemMap MemRelease MemSetAccess
        MemUnmap OccupancyAvailableDynamicSMemPerBlock"),
    (11000, "CtxResetPersistingL2Cache FuncGetModule GraphKernelNodeCopyAttributes GraphKernelNodeGetAttribute
        GraphKernelNodeSetAttribute MemRetainAllocationHandle StreamCopyAttributes StreamGetAttribute
        StreamSetAttribute"),
    (11010, "ArrayGetSparseProperties DeviceGetTexture1DLinearMaxWidth EventRecordWithFlags
        GraphAddEventRecordNode GraphAddEventWaitNode GraphEventRecordNodeGetEvent
        GraphEventRecordNodeSetEvent GraphEventWaitNodeGetEvent GraphEventWaitNodeSetEvent
        GraphExecChildGraphNodeSetParams GraphExecEventRecordNodeSetEvent GraphExecEventWaitNodeSetEvent
        GraphUpload MemMapArrayAsync MipmappedArrayGetSparseProperties"),
    (11020, "ArrayGetPlane DeviceGetDefaultMemPool DeviceGetMemPool DeviceSetMemPool
        GraphAddExternalSemaphoresSignalNode GraphAddExternalSemaphoresWaitNode
        GraphExecExternalSemaphoresSignalNodeSetParams GraphExecExternalSemaphoresWaitNodeSetParams
        GraphExternalSemaphoresSignalNodeGetParams GraphExternalSemaphoresSignalNodeSetParams
        GraphExternalSemaphoresWaitNodeGetParams GraphExternalSemaphoresWaitNodeSetParams MemAllocAsync
        MemAllocFromPoolAsync MemFreeAsync MemPoolCreate MemPoolDestroy MemPoolExportPointer
        MemPoolExportToShareableHandle MemPoolGetAccess MemPoolGetAttribute MemPoolImportFromShareableHandle
        MemPoolImportPointer MemPoolSetAccess MemPoolSetAttribute MemPoolTrimTo"),
    (11030, "FlushGPUDirectRDMAWrites GetProcAddress GraphDebugDotPrint GraphReleaseUserObject
        GraphRetainUserObject StreamUpdateCaptureDependencies UserObjectCreate UserObjectRelease
        UserObjectRetain"),
    (11040, "CtxGetExecAffinity DeviceGetExecAffinitySupport DeviceGetGraphMemAttribute DeviceGraphMemTrim
        DeviceSetGraphMemAttribute GraphAddMemAllocNode GraphAddMemFreeNode GraphInstantiateWithFlags
        GraphMemAllocNodeGetParams GraphMemFreeNodeGetParams"),
    (11060, "ArrayGetMemoryRequirements GraphNodeGetEnabled GraphNodeSetEnabled LaunchKernelEx
        MipmappedArrayGetMemoryRequirements"),
    (11070, "GraphAddBatchMemOpNode GraphBatchMemOpNodeGetParams GraphBatchMemOpNodeSetParams
        GraphExecBatchMemOpNodeSetParams MemGetHandleForAddressRange ModuleGetLoadingMode
        OccupancyMaxActiveClusters OccupancyMaxPotentialClusterSize"),
    (12000, "CtxGetId GraphExecGetFlags GraphInstantiateWithParams KernelGetAttribute KernelGetFunction
        KernelSetAttribute KernelSetCacheConfig LibraryGetGlobal LibraryGetKernel LibraryGetManaged
        LibraryGetModule LibraryGetUnifiedFunction LibraryLoadData LibraryLoadFromFile LibraryUnload
        StreamGetId TensorMapEncodeIm2col TensorMapEncodeTiled TensorMapReplaceAddress"),
    (12010, "CoredumpGetAttribute CoredumpGetAttributeGlobal CoredumpSetAttribute CoredumpSetAttributeGlobal
        CtxSetFlags MulticastAddDevice MulticastBindAddr MulticastBindMem MulticastCreate
        MulticastGetGranularity MulticastUnbind"),
    (12020, "GraphAddNode GraphExecNodeSetParams GraphNodeSetParams"),
    (12030, "FuncGetName GraphConditionalHandleCreate KernelGetName StreamBeginCaptureToGraph"),
    (12040, "CtxFromGreenCtx CtxGetDevResource DevResourceGenerateDesc DevSmResourceSplitByCount
        DeviceGetDevResource DeviceRegisterAsyncNotification DeviceUnregisterAsyncNotification
        FuncGetParamInfo FuncIsLoaded FuncLoad GreenCtxCreate GreenCtxDestroy GreenCtxGetDevResource
        GreenCtxRecordEvent GreenCtxWaitEvent KernelGetParamInfo LibraryEnumerateKernels LibraryGetKernelCount
        ModuleEnumerateFunctions ModuleGetFunctionCount StreamGetGreenCtx"),
    (12050, "CtxRecordEvent CtxWaitEvent GreenCtxStreamCreate KernelGetLibrary"),
    (12060, "MemBatchDecompressAsync"),
    (12080, "CheckpointProcessCheckpoint CheckpointProcessGetRestoreThreadId CheckpointProcessGetState
        CheckpointProcessLock CheckpointProcessRestore CheckpointProcessUnlock Memcpy3DBatchAsync
        MemcpyBatchAsync StreamGetDevice TensorMapEncodeIm2colWide"),
    (12090, "GreenCtxGetId LogsCurrent LogsDumpToFile LogsDumpToMemory LogsRegisterCallback
        LogsUnregisterCallback"),
    (13000, "DeviceGetHostAtomicCapabilities DeviceGetP2PAtomicCapabilities MemDiscardAndPrefetchBatchAsync
        MemDiscardBatchAsync MemGetDefaultMemPool MemGetMemPool MemPrefetchBatchAsync MemSetMemPool"),
    (13010, "DevSmResourceSplit GraphExecGetId GraphGetId GraphNodeGetContainingGraph GraphNodeGetLocalId
        GraphNodeGetToolsId StreamBeginCaptureToCig StreamEndCaptureToCig StreamGetDevResource"),
    (13020, "CoredumpDeregisterCompleteCallback CoredumpDeregisterStartCallback
        CoredumpRegisterCompleteCallback CoredumpRegisterStartCallback FuncGetParamCount GraphNodeGetParams
        KernelGetParamCount Memcpy3DWithAttributesAsync MemcpyWithAttributesAsync"),
    (13030, "LogicalEndpointAddDevice LogicalEndpointBindAddr LogicalEndpointBindMem LogicalEndpointCreate
        LogicalEndpointDestroy LogicalEndpointExport LogicalEndpointGetLimits LogicalEndpointIdRelease
        LogicalEndpointIdReserve LogicalEndpointImport LogicalEndpointQuery LogicalEndpointUnbind
        StreamBeginRecaptureToGraph"),
    (13040, "CheckpointOperationComplete DeviceGetCliqueCount DeviceGetCliqueInfo DeviceGetFabricClusterUuid
        MemGetLocationInfo"),
    (13050, "FabricCpyBatchAsync TensorMapSetAllocationClass"),
];

/// The first CUDA version that has `name`, which is without a suffix.
pub fn introduced_in(name: &str) -> Option<i32> {
    let name = name.strip_prefix("cu")?;
    let has_it =
        |(_, names): &&(i32, &str)| names.split_ascii_whitespace().any(|known| known == name);
    INTRODUCED.iter().find(has_it).map(|&(version, _)| version)
}
