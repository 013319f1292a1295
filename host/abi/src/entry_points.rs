//! Every entry point of CUDA 13.5, with its arguments and the [`Call`](crate::Call) that it is.
//!
//! A suffix in brackets names the variant in which the null stream is the calling thread's own.
//! Left out, and so refused, are the calls that share resources with OpenGL, EGL and VDPAU.

/// Hands every row to the macro `$consumer`, which needs the [`prelude`](crate::prelude) in scope.
#[macro_export]
macro_rules! entry_points { ($consumer:ident) => { $consumer! {
    // Start-up, devices and contexts
    cuGetErrorString(error: Status, str: *mut *const c_char) => Describe(error, str, Text::Meaning);
    cuGetErrorName(error: Status, str: *mut *const c_char) => Describe(error, str, Text::Name);
    cuInit(flags: u32) => Init;
    cuDriverGetVersion(driver_version: *mut i32) => Version(driver_version);
    cuDeviceGet(device: *mut i32, ordinal: i32) => Inert;
    cuDeviceGetCount(count: *mut i32) => Inert;
    cuDeviceGetName(name: *mut c_char, len: i32, dev: i32) => Inert;
    cuDeviceGetUuid(uuid: Ptr, dev: i32) => Inert;
    cuDeviceGetUuid_v2(uuid: Ptr, dev: i32) => Inert;
    cuDeviceGetLuid(luid: *mut c_char, device_node_mask: *mut u32, dev: i32) => Inert;
    cuDeviceTotalMem_v2(bytes: *mut usize, dev: i32) => Inert;
    cuDeviceGetTexture1DLinearMaxWidth(max_width_in_elements: *mut usize, format: i32,
        num_channels: u32, dev: i32) => Inert;
    cuDeviceGetAttribute(out: *mut i32, attrib: i32, dev: i32) => Inert;
    cuDeviceGetNvSciSyncAttributes(nv_sci_sync_attr_list: Ptr, dev: i32, flags: i32) => Inert;
    cuDeviceSetMemPool(dev: i32, pool: Handle) => Inert;
    cuDeviceGetMemPool(pool: *mut Handle, dev: i32) => Inert;
    cuDeviceGetDefaultMemPool(pool_out: *mut Handle, dev: i32) => Inert;
    cuFlushGPUDirectRDMAWrites(target: i32, scope: i32) => MayWait;
    cuDeviceGetProperties(prop: Ptr, dev: i32) => Inert;
    cuDeviceComputeCapability(major: *mut i32, minor: *mut i32, dev: i32) => Inert;
    cuDevicePrimaryCtxRetain(out: *mut Handle, dev: i32) => RetainPrimary(out, dev);
    cuDevicePrimaryCtxRelease_v2(dev: i32) => ReleasePrimary(dev);
    cuDevicePrimaryCtxSetFlags_v2(dev: i32, flags: u32) => SetContextFlags(flags);
    cuDevicePrimaryCtxGetState(dev: i32, flags: *mut u32, active: *mut i32) => Inert;
    cuDevicePrimaryCtxReset_v2(dev: i32) => ResetPrimary(dev);
    cuDeviceGetExecAffinitySupport(out: *mut i32, kind: i32, dev: i32) => Inert;
    cuCtxCreate_v2(out: *mut Handle, flags: u32, dev: i32) => CreateContext(flags);
    cuCtxCreate_v3(out: *mut Handle, params_array: Ptr, num_params: i32, flags: u32, dev: i32)
        => CreateContext(flags);
    cuCtxDestroy_v2(ctx: Handle) => DestroyContext(ctx);
    cuCtxPushCurrent_v2(ctx: Handle) => SwitchContext;
    cuCtxPopCurrent_v2(out: *mut Handle) => SwitchContext;
    cuCtxSetCurrent(ctx: Handle) => SwitchContext;
    cuCtxGetCurrent(out: *mut Handle) => Inert;
    cuCtxGetDevice(device: *mut i32) => Inert;
    cuCtxGetFlags(flags: *mut u32) => Inert;
    cuCtxSynchronize() => Synchronize;
    cuCtxSetLimit(limit: i32, value: usize) => MayWait;
    cuCtxGetLimit(pvalue: *mut usize, limit: i32) => Inert;
    cuCtxGetCacheConfig(pconfig: *mut i32) => Inert;
    cuCtxSetCacheConfig(config: i32) => Inert;
    cuCtxGetSharedMemConfig(config: *mut i32) => Inert;
    cuCtxSetSharedMemConfig(config: i32) => Inert;
    cuCtxGetApiVersion(ctx: Handle, version: *mut u32) => Inert;
    cuCtxGetStreamPriorityRange(least_priority: *mut i32, greatest_priority: *mut i32) => Inert;
    cuCtxResetPersistingL2Cache() => MayWait;
    cuCtxGetExecAffinity(exec_affinity: Ptr, kind: i32) => Inert;
    cuCtxAttach(out: *mut Handle, flags: u32) => AttachContext(out);
    cuCtxDetach(ctx: Handle) => DetachContext(ctx);
    cuDeviceGetByPCIBusId(dev: *mut i32, pci_bus_id: *const c_char) => Inert;
    cuDeviceGetPCIBusId(pci_bus_id: *mut c_char, len: i32, dev: i32) => Inert;
    cuDeviceCanAccessPeer(can_access_peer: *mut i32, dev: i32, peer_dev: i32) => Inert;
    cuCtxEnablePeerAccess(peer_context: Handle, flags: u32) => Inert;
    cuCtxDisablePeerAccess(peer_context: Handle) => Inert;
    cuDeviceGetP2PAttribute(value: *mut i32, attrib: i32, src: i32, dst: i32) => Inert;
    cuGetProcAddress(symbol: *const c_char, pfn: *mut Ptr, cuda_version: i32, flags: u64)
        => LookUp(symbol, pfn, cuda_version, flags, None);
    cuGetExportTable(export_table: *mut Ptr, export_table_id: Ptr) => ExportTable(export_table_id);
    cuProfilerInitialize(config_file: *const c_char, output_file: *const c_char, output_mode: i32)
        => Inert;
    cuProfilerStart() => Inert;
    cuProfilerStop() => Inert;

    // Modules and functions
    cuModuleLoad(module: *mut Handle, fname: *const c_char) => LoadModule(module, Image::File(fname));
    cuModuleLoadData(module: *mut Handle, image: Ptr) => LoadModule(module, Image::Memory(image));
    cuModuleLoadDataEx(module: *mut Handle, image: Ptr, num_options: u32, options: *mut i32,
        option_values: *mut Ptr) => LoadModule(module, Image::Memory(image));
    cuModuleLoadFatBinary(module: *mut Handle, fat_cubin: Ptr)
        => LoadModule(module, Image::Memory(fat_cubin));
    cuModuleUnload(module: Handle) => Unload(module);
    cuModuleGetFunction(func: *mut Handle, module: Handle, name: *const c_char)
        => GetFunction(func, module, name);
    cuModuleGetGlobal_v2(ptr: *mut u64, bytes: *mut usize, module: Handle, name: *const c_char)
        => GetVariable(ptr);
    cuModuleGetTexRef(tex_ref: *mut Handle, module: Handle, name: *const c_char) => Inert;
    cuModuleGetSurfRef(surf_ref: *mut Handle, module: Handle, name: *const c_char) => Inert;
    cuLinkCreate_v2(num_options: u32, options: *mut i32, option_values: *mut Ptr,
        state_out: *mut Handle) => Inert;
    cuLinkAddData_v2(state: Handle, kind: i32, data: Ptr, size: usize, name: *const c_char,
        num_options: u32, options: *mut i32, option_values: *mut Ptr) => Inert;
    cuLinkAddFile_v2(state: Handle, kind: i32, path: *const c_char, num_options: u32,
        options: *mut i32, option_values: *mut Ptr) => Inert;
    cuLinkComplete(state: Handle, cubin_out: *mut Ptr, size_out: *mut usize) => Inert;
    cuLinkDestroy(state: Handle) => Inert;
    cuFuncGetAttribute(out: *mut i32, attrib: i32, func: Handle) => Inert;
    cuFuncSetAttribute(func: Handle, attrib: i32, value: i32) => Inert;
    cuFuncSetCacheConfig(func: Handle, config: i32) => Inert;
    cuFuncSetSharedMemConfig(func: Handle, config: i32) => Inert;
    cuFuncGetModule(module: *mut Handle, func: Handle) => Inert;
    cuFuncSetBlockShape(func: Handle, x: i32, y: i32, z: i32) => Inert;
    cuFuncSetSharedSize(func: Handle, bytes: u32) => Inert;
    cuParamSetSize(func: Handle, numbytes: u32) => Inert;
    cuParamSeti(func: Handle, offset: i32, value: u32) => Inert;
    cuParamSetf(func: Handle, offset: i32, value: f32) => Inert;
    cuParamSetv(func: Handle, offset: i32, ptr: Ptr, numbytes: u32) => Inert;
    cuParamSetTexRef(func: Handle, texunit: i32, tex_ref: Handle) => Inert;
    cuOccupancyMaxActiveBlocksPerMultiprocessor(num_blocks: *mut i32, func: Handle, block_size: i32,
        dynamic_smem_size: usize) => Inert;
    cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(num_blocks: *mut i32, func: Handle,
        block_size: i32, dynamic_smem_size: usize, flags: u32) => Inert;
    cuOccupancyMaxPotentialBlockSize(min_grid_size: *mut i32, block_size: *mut i32, func: Handle,
        block_size_to_dynamic_smem_size: Ptr, dynamic_smem_size: usize, block_size_limit: i32)
        => Inert;
    cuOccupancyMaxPotentialBlockSizeWithFlags(min_grid_size: *mut i32, block_size: *mut i32,
        func: Handle, block_size_to_dynamic_smem_size: Ptr, dynamic_smem_size: usize,
        block_size_limit: i32, flags: u32) => Inert;
    cuOccupancyAvailableDynamicSMemPerBlock(dynamic_smem_size: *mut usize, func: Handle,
        num_blocks: i32, block_size: i32) => Inert;

    // Copies and fills
    cuMemcpy [_ptds] (dst: u64, src: u64, bytes: usize)
        => Memcpy(Unified(src), Unified(dst), bytes, None);
    cuMemcpyPeer [_ptds] (dst: u64, dst_context: Handle, src: u64, src_context: Handle,
        bytes: usize) => Memcpy(Device(src), Device(dst), bytes, None);
    cuMemcpyHtoD_v2 [_ptds] (dst: u64, src: Ptr, bytes: usize)
        => Memcpy(Host(src as u64), Device(dst), bytes, None);
    cuMemcpyDtoH_v2 [_ptds] (dst: Ptr, src: u64, bytes: usize)
        => Memcpy(Device(src), Host(dst as u64), bytes, None);
    cuMemcpyDtoD_v2 [_ptds] (dst: u64, src: u64, bytes: usize)
        => Memcpy(Unified(src), Unified(dst), bytes, None);
    cuMemcpyDtoA_v2 [_ptds] (dst_array: Handle, dst_offset: usize, src: u64, bytes: usize)
        => Memcpy(Device(src), Array, bytes, None);
    cuMemcpyAtoD_v2 [_ptds] (dst: u64, src_array: Handle, src_offset: usize, bytes: usize)
        => Memcpy(Array, Device(dst), bytes, None);
    cuMemcpyHtoA_v2 [_ptds] (dst_array: Handle, dst_offset: usize, src: Ptr, bytes: usize)
        => Memcpy(Host(src as u64), Array, bytes, None);
    cuMemcpyAtoH_v2 [_ptds] (dst: Ptr, src_array: Handle, src_offset: usize, bytes: usize)
        => Memcpy(Array, Host(dst as u64), bytes, None);
    cuMemcpyAtoA_v2 [_ptds] (dst_array: Handle, dst_offset: usize, src_array: Handle,
        src_offset: usize, bytes: usize) => Memcpy(Array, Array, bytes, None);
    cuMemcpy2D_v2 [_ptds] (copy: *const Copy2d) => Memcpy2d(copy, None);
    cuMemcpy2DUnaligned_v2 [_ptds] (copy: *const Copy2d) => Memcpy2d(copy, None);
    cuMemcpy3D_v2 [_ptds] (copy: *const Copy3d) => Memcpy3d(copy, None);
    cuMemcpy3DPeer [_ptds] (copy: *const Copy3d) => Memcpy3d(copy, None);
    cuMemcpyAsync [_ptsz] (dst: u64, src: u64, bytes: usize, stream: Handle)
        => Memcpy(Unified(src), Unified(dst), bytes, Some(stream));
    cuMemcpyPeerAsync [_ptsz] (dst: u64, dst_context: Handle, src: u64, src_context: Handle,
        bytes: usize, stream: Handle) => Memcpy(Device(src), Device(dst), bytes, Some(stream));
    cuMemcpyHtoDAsync_v2 [_ptsz] (dst: u64, src: Ptr, bytes: usize, stream: Handle)
        => Memcpy(Host(src as u64), Device(dst), bytes, Some(stream));
    cuMemcpyDtoHAsync_v2 [_ptsz] (dst: Ptr, src: u64, bytes: usize, stream: Handle)
        => Memcpy(Device(src), Host(dst as u64), bytes, Some(stream));
    cuMemcpyDtoDAsync_v2 [_ptsz] (dst: u64, src: u64, bytes: usize, stream: Handle)
        => Memcpy(Unified(src), Unified(dst), bytes, Some(stream));
    cuMemcpyHtoAAsync_v2 [_ptsz] (dst_array: Handle, dst_offset: usize, src: Ptr, bytes: usize,
        stream: Handle) => Memcpy(Host(src as u64), Array, bytes, Some(stream));
    cuMemcpyAtoHAsync_v2 [_ptsz] (dst: Ptr, src_array: Handle, src_offset: usize, bytes: usize,
        stream: Handle) => Memcpy(Array, Host(dst as u64), bytes, Some(stream));
    cuMemcpy2DAsync_v2 [_ptsz] (copy: *const Copy2d, stream: Handle)
        => Memcpy2d(copy, Some(stream));
    cuMemcpy3DAsync_v2 [_ptsz] (copy: *const Copy3d, stream: Handle)
        => Memcpy3d(copy, Some(stream));
    cuMemcpy3DPeerAsync [_ptsz] (copy: *const Copy3d, stream: Handle)
        => Memcpy3d(copy, Some(stream));
    cuMemsetD8_v2 [_ptds] (dst: u64, value: u8, count: usize) => Memset(dst, None);
    cuMemsetD16_v2 [_ptds] (dst: u64, value: u16, count: usize) => Memset(dst, None);
    cuMemsetD32_v2 [_ptds] (dst: u64, value: u32, count: usize) => Memset(dst, None);
    cuMemsetD2D8_v2 [_ptds] (dst: u64, dst_pitch: usize, value: u8, width: usize, height: usize)
        => Memset(dst, None);
    cuMemsetD2D16_v2 [_ptds] (dst: u64, dst_pitch: usize, value: u16, width: usize, height: usize)
        => Memset(dst, None);
    cuMemsetD2D32_v2 [_ptds] (dst: u64, dst_pitch: usize, value: u32, width: usize, height: usize)
        => Memset(dst, None);
    cuMemsetD8Async [_ptsz] (dst: u64, value: u8, count: usize, stream: Handle)
        => Memset(dst, Some(stream));
    cuMemsetD16Async [_ptsz] (dst: u64, value: u16, count: usize, stream: Handle)
        => Memset(dst, Some(stream));
    cuMemsetD32Async [_ptsz] (dst: u64, value: u32, count: usize, stream: Handle)
        => Memset(dst, Some(stream));
    cuMemsetD2D8Async [_ptsz] (dst: u64, dst_pitch: usize, value: u8, width: usize, height: usize,
        stream: Handle) => Memset(dst, Some(stream));
    cuMemsetD2D16Async [_ptsz] (dst: u64, dst_pitch: usize, value: u16, width: usize,
        height: usize, stream: Handle) => Memset(dst, Some(stream));
    cuMemsetD2D32Async [_ptsz] (dst: u64, dst_pitch: usize, value: u32, width: usize,
        height: usize, stream: Handle) => Memset(dst, Some(stream));

    // Memory
    cuMemGetInfo_v2(free: *mut usize, total: *mut usize) => Inert;
    cuMemAlloc_v2(ptr: *mut u64, bytes: usize) => Alloc(Extent::At(ptr, bytes), Kind::Device, None);
    cuMemAllocPitch_v2(ptr: *mut u64, pitch: *mut usize, width: usize, height: usize,
        element_size_bytes: u32) => Alloc(Extent::Rows(ptr, pitch, height), Kind::Device, None);
    cuMemFree_v2(ptr: u64) => Free(ptr, None);
    cuMemGetAddressRange_v2(pbase: *mut u64, psize: *mut usize, ptr: u64) => Inert;
    cuMemAllocHost_v2(out: *mut Ptr, bytes: usize) => Pin(Extent::At(out.cast(), bytes));
    cuMemFreeHost(host: Ptr) => Free(host as u64, None);
    cuMemHostAlloc(out: *mut Ptr, bytes: usize, flags: u32) => Pin(Extent::At(out.cast(), bytes));
    cuMemHostGetDevicePointer_v2(out: *mut u64, host: Ptr, flags: u32) => GetDevicePointer(out, host as u64);
    cuMemHostGetFlags(flags: *mut u32, host: Ptr) => Inert;
    cuMemAllocManaged(ptr: *mut u64, bytes: usize, flags: u32)
        => Alloc(Extent::At(ptr, bytes), Kind::Managed, None);
    cuIpcGetEventHandle(handle: *mut IpcHandle, event: Handle) => Inert;
    cuIpcOpenEventHandle(event: *mut Handle, handle: IpcHandle) => Inert;
    cuIpcGetMemHandle(handle: *mut IpcHandle, ptr: u64) => Inert;
    cuIpcOpenMemHandle_v2(out: *mut u64, handle: IpcHandle, flags: u32) => Inert;
    cuIpcCloseMemHandle(ptr: u64) => MayWait;
    cuMemHostRegister_v2(host: Ptr, bytes: usize, flags: u32)
        => Pin(Extent::Given(host as u64, bytes));
    cuMemHostUnregister(host: Ptr) => Free(host as u64, None);
    cuArrayCreate_v2(handle: *mut Handle, allocate_array: Ptr)
        => Alloc(Extent::None, Kind::Device, None);
    cuArrayGetDescriptor_v2(array_descriptor: Ptr, array: Handle) => Inert;
    cuArrayGetSparseProperties(sparse_properties: Ptr, array: Handle) => Inert;
    cuMipmappedArrayGetSparseProperties(sparse_properties: Ptr, mipmap: Handle) => Inert;
    cuArrayGetPlane(plane_array: *mut Handle, array: Handle, plane_idx: u32) => Inert;
    cuArrayDestroy(array: Handle) => Release;
    cuArray3DCreate_v2(handle: *mut Handle, allocate_array: Ptr)
        => Alloc(Extent::None, Kind::Device, None);
    cuArray3DGetDescriptor_v2(array_descriptor: Ptr, array: Handle) => Inert;
    cuMipmappedArrayCreate(handle: *mut Handle, mipmapped_array_desc: Ptr, num_mipmap_levels: u32)
        => Alloc(Extent::None, Kind::Device, None);
    cuMipmappedArrayGetLevel(level_array: *mut Handle, mipmapped_array: Handle, level: u32)
        => Inert;
    cuMipmappedArrayDestroy(mipmapped_array: Handle) => Release;
    cuMemAddressReserve(ptr: *mut u64, size: usize, alignment: usize, addr: u64, flags: u64)
        => Inert;
    cuMemAddressFree(ptr: u64, size: usize) => Inert;
    cuMemCreate(handle: *mut u64, size: usize, prop: *const Placement, flags: u64)
        => CreateMemory(prop, size);
    cuMemRelease(handle: u64) => Release;
    cuMemMap(ptr: u64, size: usize, offset: usize, handle: u64, flags: u64) => MayWait;
    cuMemMapArrayAsync [_ptsz] (map_info_list: Ptr, count: u32, stream: Handle) => Inert;
    cuMemUnmap(ptr: u64, size: usize) => MayWait;
    cuMemSetAccess(ptr: u64, size: usize, desc: Ptr, count: usize) => MayWait;
    cuMemGetAccess(flags: *mut u64, location: Ptr, ptr: u64) => Inert;
    cuMemExportToShareableHandle(shareable_handle: Ptr, handle: u64, handle_type: i32, flags: u64)
        => Inert;
    cuMemImportFromShareableHandle(handle: *mut u64, os_handle: Ptr, sh_handle_type: i32) => Import;
    cuMemGetAllocationGranularity(granularity: *mut usize, prop: Ptr, option: i32) => Inert;
    cuMemGetAllocationPropertiesFromHandle(prop: Ptr, handle: u64) => Inert;
    cuMemRetainAllocationHandle(handle: *mut u64, addr: Ptr) => Inert;
    cuMemFreeAsync [_ptsz] (ptr: u64, stream: Handle) => Free(ptr, Some(stream));
    cuMemAllocAsync [_ptsz] (ptr: *mut u64, bytes: usize, stream: Handle)
        => Alloc(Extent::At(ptr, bytes), Kind::Device, Some(stream));
    cuMemPoolTrimTo(pool: Handle, min_bytes_to_keep: usize) => MayWait;
    cuMemPoolSetAttribute(pool: Handle, attr: i32, value: Ptr) => Inert;
    cuMemPoolGetAttribute(pool: Handle, attr: i32, value: Ptr) => Inert;
    cuMemPoolSetAccess(pool: Handle, map: Ptr, count: usize) => Inert;
    cuMemPoolGetAccess(flags: *mut i32, mem_pool: Handle, location: Ptr) => Inert;
    cuMemPoolCreate(pool: *mut Handle, pool_props: *const Placement) => CreatePool(pool_props);
    cuMemPoolDestroy(pool: Handle) => Inert;
    cuMemAllocFromPoolAsync [_ptsz] (ptr: *mut u64, bytes: usize, pool: Handle, stream: Handle)
        => Alloc(Extent::At(ptr, bytes), Kind::Device, Some(stream));
    cuMemPoolExportToShareableHandle(handle_out: Ptr, pool: Handle, handle_type: i32, flags: u64)
        => Inert;
    cuMemPoolImportFromShareableHandle(pool_out: *mut Handle, handle: Ptr, handle_type: i32,
        flags: u64) => Import;
    cuMemPoolExportPointer(share_data_out: Ptr, ptr: u64) => Inert;
    cuMemPoolImportPointer(ptr_out: *mut u64, pool: Handle, share_data: Ptr) => Inert;
    cuPointerGetAttribute(data: Ptr, attribute: i32, ptr: u64) => GetPointerAttribute(attribute);
    cuMemPrefetchAsync [_ptsz] (ptr: u64, count: usize, dst: i32, stream: Handle)
        => Unread(Class::OnManaged, MIGRATION);
    cuMemAdvise(ptr: u64, count: usize, advice: i32, device: i32) => Advise;
    cuMemRangeGetAttribute(data: Ptr, data_size: usize, attribute: i32, ptr: u64, count: usize)
        => Inert;
    cuMemRangeGetAttributes(data: *mut Ptr, data_sizes: *mut usize, attributes: *mut i32,
        num_attributes: usize, ptr: u64, count: usize) => Inert;
    cuPointerSetAttribute(value: Ptr, attribute: i32, ptr: u64) => SetPointerAttribute;
    cuPointerGetAttributes(num_attributes: u32, attributes: *mut i32, data: *mut Ptr, ptr: u64)
        => Inert;

    // Launches
    cuLaunchKernel [_ptsz] (func: Handle, gx: u32, gy: u32, gz: u32, bx: u32, by: u32, bz: u32,
        shared: u32, stream: Handle, params: *mut Ptr, extra: *mut Ptr)
        => Launch(func, stream, Arguments::new(params, extra));
    cuLaunchCooperativeKernel [_ptsz] (func: Handle, gx: u32, gy: u32, gz: u32, bx: u32, by: u32,
        bz: u32, shared: u32, stream: Handle, params: *mut Ptr)
        => Launch(func, stream, Arguments::List(params));
    cuLaunchCooperativeKernelMultiDevice(launch_params_list: Ptr, num_devices: u32, flags: u32)
        => Unread(Class::Launch, CounterSet::OBSERVED);
    cuLaunchHostFunc [_ptsz] (stream: Handle, callback: Ptr, user_data: Ptr) => Inert;
    cuLaunch(func: Handle) => Launch(func, Handle::NULL, Arguments::Hidden);
    cuLaunchGrid(func: Handle, grid_width: i32, grid_height: i32)
        => Launch(func, Handle::NULL, Arguments::Hidden);
    cuLaunchGridAsync(func: Handle, grid_width: i32, grid_height: i32, stream: Handle)
        => Launch(func, stream, Arguments::Hidden);

    // Streams and events
    cuStreamCreate(stream: *mut Handle, flags: u32) => CreateStream;
    cuStreamCreateWithPriority(stream: *mut Handle, flags: u32, priority: i32) => CreateStream;
    cuStreamGetPriority [_ptsz] (stream: Handle, priority: *mut i32) => Inert;
    cuStreamGetFlags [_ptsz] (stream: Handle, flags: *mut u32) => Inert;
    cuStreamGetCtx [_ptsz] (stream: Handle, out: *mut Handle) => Inert;
    cuStreamWaitEvent [_ptsz] (stream: Handle, event: Handle, flags: u32) => Inert;
    cuStreamAddCallback [_ptsz] (stream: Handle, callback: Ptr, user_data: Ptr, flags: u32)
        => Inert;
    cuStreamBeginCapture_v2 [_ptsz] (stream: Handle, mode: i32) => BeginCapture;
    cuThreadExchangeStreamCaptureMode(mode: *mut i32) => Inert;
    cuStreamEndCapture [_ptsz] (stream: Handle, graph: *mut Handle) => EndCapture(stream);
    cuStreamIsCapturing [_ptsz] (stream: Handle, capture_status: *mut i32) => Inert;
    cuStreamGetCaptureInfo [_ptsz] (stream: Handle, capture_status_out: *mut i32, id_out: *mut u64)
        => Inert;
    cuStreamGetCaptureInfo_v2 [_ptsz] (stream: Handle, capture_status_out: *mut i32,
        id_out: *mut u64, graph_out: *mut Handle, dependencies_out: *mut *const Handle,
        num_dependencies_out: *mut usize) => Inert;
    cuStreamUpdateCaptureDependencies [_ptsz] (stream: Handle, after: *mut Handle, count: usize,
        flags: u32) => Inert;
    cuStreamAttachMemAsync [_ptsz] (stream: Handle, ptr: u64, length: usize, flags: u32)
        => Unread(Class::OnManaged, CounterSet::HOST_TRANSFERS);
    cuStreamQuery [_ptsz] (stream: Handle) => Query(stream);
    cuStreamSynchronize [_ptsz] (stream: Handle) => Synchronize;
    cuStreamDestroy_v2(stream: Handle) => Inert;
    cuStreamCopyAttributes [_ptsz] (dst: Handle, src: Handle) => Inert;
    cuStreamGetAttribute [_ptsz] (stream: Handle, attr: i32, value_out: Ptr) => Inert;
    cuStreamSetAttribute [_ptsz] (stream: Handle, attr: i32, value: Ptr) => Inert;
    cuEventCreate(event: *mut Handle, flags: u32) => Inert;
    cuEventRecord [_ptsz] (event: Handle, stream: Handle) => Inert;
    cuEventRecordWithFlags [_ptsz] (event: Handle, stream: Handle, flags: u32) => Inert;
    cuEventQuery(event: Handle) => Query(event);
    cuEventSynchronize(event: Handle) => Synchronize;
    cuEventDestroy_v2(event: Handle) => Inert;
    cuEventElapsedTime(milliseconds: *mut f32, start: Handle, end: Handle) => ElapsedTime(end);
    cuStreamWaitValue32 [_ptsz] (stream: Handle, addr: u64, value: u32, flags: u32)
        => Opaque(CounterSet::HOST_TRANSFERS);
    cuStreamWaitValue64 [_ptsz] (stream: Handle, addr: u64, value: u64, flags: u32)
        => Opaque(CounterSet::HOST_TRANSFERS);
    cuStreamWriteValue32 [_ptsz] (stream: Handle, addr: u64, value: u32, flags: u32)
        => Opaque(CounterSet::HOST_TRANSFERS);
    cuStreamWriteValue64 [_ptsz] (stream: Handle, addr: u64, value: u64, flags: u32)
        => Opaque(CounterSet::HOST_TRANSFERS);
    cuStreamBatchMemOp [_ptsz] (stream: Handle, count: u32, param_array: Ptr, flags: u32)
        => Opaque(CounterSet::HOST_TRANSFERS);

    // Graphs
    cuGraphCreate(graph: *mut Handle, flags: u32) => Inert;
    cuGraphAddKernelNode(out: *mut Handle, graph: Handle, after: *const Handle, count: usize,
        params: Ptr) => AddNode(out, NodeArgument::Kernel(params));
    cuGraphKernelNodeGetParams(node: Handle, params: Ptr) => Inert;
    cuGraphKernelNodeSetParams(node: Handle, params: Ptr)
        => SetNode(node, NodeArgument::Kernel(params));
    cuGraphAddMemcpyNode(out: *mut Handle, graph: Handle, after: *const Handle, count: usize,
        copy_params: *const Copy3d, ctx: Handle) => AddNode(out, NodeArgument::Memcpy(copy_params));
    cuGraphMemcpyNodeGetParams(node: Handle, params: *mut Copy3d) => Inert;
    cuGraphMemcpyNodeSetParams(node: Handle, params: *const Copy3d)
        => SetNode(node, NodeArgument::Memcpy(params));
    cuGraphAddMemsetNode(out: *mut Handle, graph: Handle, after: *const Handle, count: usize,
        memset_params: Ptr, ctx: Handle) => AddNode(out, NodeArgument::Memset(memset_params));
    cuGraphMemsetNodeGetParams(node: Handle, params: Ptr) => Inert;
    cuGraphMemsetNodeSetParams(node: Handle, params: Ptr)
        => SetNode(node, NodeArgument::Memset(params));
    cuGraphAddHostNode(out: *mut Handle, graph: Handle, after: *const Handle, count: usize,
        params: Ptr) => Inert;
    cuGraphHostNodeGetParams(node: Handle, params: Ptr) => Inert;
    cuGraphHostNodeSetParams(node: Handle, params: Ptr) => Inert;
    cuGraphAddChildGraphNode(out: *mut Handle, graph: Handle, after: *const Handle, count: usize,
        child_graph: Handle) => AddNode(out, NodeArgument::Child(child_graph));
    cuGraphChildGraphNodeGetGraph(node: Handle, graph: *mut Handle) => Inert;
    cuGraphAddEmptyNode(out: *mut Handle, graph: Handle, after: *const Handle, count: usize)
        => Inert;
    cuGraphAddEventRecordNode(out: *mut Handle, graph: Handle, after: *const Handle, count: usize,
        event: Handle) => Inert;
    cuGraphEventRecordNodeGetEvent(node: Handle, event_out: *mut Handle) => Inert;
    cuGraphEventRecordNodeSetEvent(node: Handle, event: Handle) => Inert;
    cuGraphAddEventWaitNode(out: *mut Handle, graph: Handle, after: *const Handle, count: usize,
        event: Handle) => Inert;
    cuGraphEventWaitNodeGetEvent(node: Handle, event_out: *mut Handle) => Inert;
    cuGraphEventWaitNodeSetEvent(node: Handle, event: Handle) => Inert;
    cuGraphAddExternalSemaphoresSignalNode(out: *mut Handle, graph: Handle, after: *const Handle,
        count: usize, params: Ptr) => Inert;
    cuGraphExternalSemaphoresSignalNodeGetParams(node: Handle, params_out: Ptr) => Inert;
    cuGraphExternalSemaphoresSignalNodeSetParams(node: Handle, params: Ptr) => Inert;
    cuGraphAddExternalSemaphoresWaitNode(out: *mut Handle, graph: Handle, after: *const Handle,
        count: usize, params: Ptr) => Inert;
    cuGraphExternalSemaphoresWaitNodeGetParams(node: Handle, params_out: Ptr) => Inert;
    cuGraphExternalSemaphoresWaitNodeSetParams(node: Handle, params: Ptr) => Inert;
    cuGraphAddMemAllocNode(out: *mut Handle, graph: Handle, after: *const Handle, count: usize,
        params: Ptr) => AddNode(out, NodeArgument::Allocate(params));
    cuGraphMemAllocNodeGetParams(node: Handle, params_out: Ptr) => Inert;
    cuGraphAddMemFreeNode(out: *mut Handle, graph: Handle, after: *const Handle, count: usize,
        ptr: u64) => Inert;
    cuGraphMemFreeNodeGetParams(node: Handle, dptr_out: *mut u64) => Inert;
    cuDeviceGraphMemTrim(device: i32) => MayWait;
    cuDeviceGetGraphMemAttribute(device: i32, attr: i32, value: Ptr) => Inert;
    cuDeviceSetGraphMemAttribute(device: i32, attr: i32, value: Ptr) => Inert;
    cuGraphClone(graph_clone: *mut Handle, original_graph: Handle)
        => CloneGraph(graph_clone, original_graph);
    cuGraphNodeFindInClone(node: *mut Handle, original_node: Handle, cloned_graph: Handle) => Inert;
    cuGraphNodeGetType(node: Handle, kind: *mut i32) => Inert;
    cuGraphGetNodes(graph: Handle, nodes: *mut Handle, num_nodes: *mut usize) => Inert;
    cuGraphGetRootNodes(graph: Handle, root_nodes: *mut Handle, num_root_nodes: *mut usize)
        => Inert;
    cuGraphGetEdges(graph: Handle, from: *mut Handle, to: *mut Handle, num_edges: *mut usize)
        => Inert;
    cuGraphNodeGetDependencies(node: Handle, after: *mut Handle, count: *mut usize) => Inert;
    cuGraphNodeGetDependentNodes(node: Handle, dependent_nodes: *mut Handle,
        num_dependent_nodes: *mut usize) => Inert;
    cuGraphAddDependencies(graph: Handle, from: *const Handle, to: *const Handle, count: usize)
        => Inert;
    cuGraphRemoveDependencies(graph: Handle, from: *const Handle, to: *const Handle, count: usize)
        => Inert;
    cuGraphDestroyNode(node: Handle) => DestroyNode(node);
    cuGraphInstantiate_v2(graph_exec: *mut Handle, graph: Handle, error_node: *mut Handle,
        log_buffer: *mut c_char, buffer_size: usize) => Instantiate(graph_exec, graph, 0);
    cuGraphInstantiateWithFlags(graph_exec: *mut Handle, graph: Handle, flags: u64)
        => Instantiate(graph_exec, graph, flags);
    cuGraphExecKernelNodeSetParams(graph_exec: Handle, node: Handle, params: Ptr)
        => UpdateNode(graph_exec, node, NodeArgument::Kernel(params));
    cuGraphExecMemcpyNodeSetParams(graph_exec: Handle, node: Handle, copy_params: *const Copy3d,
        ctx: Handle) => UpdateNode(graph_exec, node, NodeArgument::Memcpy(copy_params));
    cuGraphExecMemsetNodeSetParams(graph_exec: Handle, node: Handle, memset_params: Ptr,
        ctx: Handle) => UpdateNode(graph_exec, node, NodeArgument::Memset(memset_params));
    cuGraphExecHostNodeSetParams(graph_exec: Handle, node: Handle, params: Ptr) => Inert;
    cuGraphExecChildGraphNodeSetParams(graph_exec: Handle, node: Handle, child_graph: Handle)
        => UpdateNode(graph_exec, node, NodeArgument::Child(child_graph));
    cuGraphExecEventRecordNodeSetEvent(graph_exec: Handle, node: Handle, event: Handle) => Inert;
    cuGraphExecEventWaitNodeSetEvent(graph_exec: Handle, node: Handle, event: Handle) => Inert;
    cuGraphExecExternalSemaphoresSignalNodeSetParams(graph_exec: Handle, node: Handle, params: Ptr)
        => Inert;
    cuGraphExecExternalSemaphoresWaitNodeSetParams(graph_exec: Handle, node: Handle, params: Ptr)
        => Inert;
    cuGraphUpload [_ptsz] (graph_exec: Handle, stream: Handle) => Inert;
    cuGraphLaunch [_ptsz] (graph_exec: Handle, stream: Handle) => LaunchGraph(graph_exec, stream);
    cuGraphExecDestroy(graph_exec: Handle) => DestroyExec(graph_exec);
    cuGraphDestroy(graph: Handle) => DestroyGraph(graph);
    cuGraphExecUpdate(graph_exec: Handle, graph: Handle, error_node_out: *mut Handle,
        update_result_out: *mut i32) => UpdateExec(graph_exec, graph);
    cuGraphKernelNodeCopyAttributes(dst: Handle, src: Handle) => Inert;
    cuGraphKernelNodeGetAttribute(node: Handle, attr: i32, value_out: Ptr) => Inert;
    cuGraphKernelNodeSetAttribute(node: Handle, attr: i32, value: Ptr) => Inert;
    cuGraphDebugDotPrint(graph: Handle, path: *const c_char, flags: u32) => Inert;
    cuUserObjectCreate(object_out: *mut Handle, ptr: Ptr, destroy: Ptr, initial_refcount: u32,
        flags: u32) => Inert;
    cuUserObjectRetain(object: Handle, count: u32) => Inert;
    cuUserObjectRelease(object: Handle, count: u32) => Inert;
    cuGraphRetainUserObject(graph: Handle, object: Handle, count: u32, flags: u32) => Inert;
    cuGraphReleaseUserObject(graph: Handle, object: Handle, count: u32) => Inert;

    // Textures and surfaces
    cuTexRefSetArray(tex_ref: Handle, array: Handle, flags: u32) => Inert;
    cuTexRefSetMipmappedArray(tex_ref: Handle, mipmapped_array: Handle, flags: u32) => Inert;
    cuTexRefSetAddress_v2(byte_offset: *mut usize, tex_ref: Handle, ptr: u64, bytes: usize)
        => BindTexture(ptr);
    cuTexRefSetAddress2D_v3(tex_ref: Handle, desc: Ptr, ptr: u64, pitch: usize) => BindTexture(ptr);
    cuTexRefSetFormat(tex_ref: Handle, fmt: i32, num_packed_components: i32) => Inert;
    cuTexRefSetAddressMode(tex_ref: Handle, dim: i32, am: i32) => Inert;
    cuTexRefSetFilterMode(tex_ref: Handle, fm: i32) => Inert;
    cuTexRefSetMipmapFilterMode(tex_ref: Handle, fm: i32) => Inert;
    cuTexRefSetMipmapLevelBias(tex_ref: Handle, bias: f32) => Inert;
    cuTexRefSetMipmapLevelClamp(tex_ref: Handle, min_mipmap_level_clamp: f32,
        max_mipmap_level_clamp: f32) => Inert;
    cuTexRefSetMaxAnisotropy(tex_ref: Handle, max_aniso: u32) => Inert;
    cuTexRefSetBorderColor(tex_ref: Handle, border_color: *mut f32) => Inert;
    cuTexRefSetFlags(tex_ref: Handle, flags: u32) => Inert;
    cuTexRefGetAddress_v2(out: *mut u64, tex_ref: Handle) => Inert;
    cuTexRefGetArray(array: *mut Handle, tex_ref: Handle) => Inert;
    cuTexRefGetMipmappedArray(mipmapped_array: *mut Handle, tex_ref: Handle) => Inert;
    cuTexRefGetAddressMode(pam: *mut i32, tex_ref: Handle, dim: i32) => Inert;
    cuTexRefGetFilterMode(pfm: *mut i32, tex_ref: Handle) => Inert;
    cuTexRefGetFormat(format: *mut i32, num_channels: *mut i32, tex_ref: Handle) => Inert;
    cuTexRefGetMipmapFilterMode(pfm: *mut i32, tex_ref: Handle) => Inert;
    cuTexRefGetMipmapLevelBias(pbias: *mut f32, tex_ref: Handle) => Inert;
    cuTexRefGetMipmapLevelClamp(pmin_mipmap_level_clamp: *mut f32,
        pmax_mipmap_level_clamp: *mut f32, tex_ref: Handle) => Inert;
    cuTexRefGetMaxAnisotropy(pmax_aniso: *mut i32, tex_ref: Handle) => Inert;
    cuTexRefGetBorderColor(border_color: *mut f32, tex_ref: Handle) => Inert;
    cuTexRefGetFlags(flags: *mut u32, tex_ref: Handle) => Inert;
    cuTexRefCreate(tex_ref: *mut Handle) => Inert;
    cuTexRefDestroy(tex_ref: Handle) => Inert;
    cuSurfRefSetArray(surf_ref: Handle, array: Handle, flags: u32) => Inert;
    cuSurfRefGetArray(array: *mut Handle, surf_ref: Handle) => Inert;
    cuTexObjectCreate(tex_object: *mut u64, res_desc: *const Resource, tex_desc: Ptr,
        res_view_desc: Ptr) => CreateTexture(res_desc);
    cuTexObjectDestroy(tex_object: u64) => Inert;
    cuTexObjectGetResourceDesc(res_desc: Ptr, tex_object: u64) => Inert;
    cuTexObjectGetTextureDesc(tex_desc: Ptr, tex_object: u64) => Inert;
    cuTexObjectGetResourceViewDesc(res_view_desc: Ptr, tex_object: u64) => Inert;
    cuSurfObjectCreate(surf_object: *mut u64, res_desc: Ptr) => Inert;
    cuSurfObjectDestroy(surf_object: u64) => Inert;
    cuSurfObjectGetResourceDesc(res_desc: Ptr, surf_object: u64) => Inert;

    // Other APIs' resources
    cuImportExternalMemory(ext_mem_out: *mut Handle, mem_handle_desc: Ptr) => Import;
    cuExternalMemoryGetMappedBuffer(ptr: *mut u64, ext_mem: Handle, buffer_desc: Ptr) => Inert;
    cuExternalMemoryGetMappedMipmappedArray(mipmap: *mut Handle, ext_mem: Handle, mipmap_desc: Ptr)
        => Inert;
    cuDestroyExternalMemory(ext_mem: Handle) => MayWait;
    cuImportExternalSemaphore(ext_sem_out: *mut Handle, sem_handle_desc: Ptr) => Inert;
    cuSignalExternalSemaphoresAsync [_ptsz] (ext_sem_array: *const Handle, params_array: Ptr,
        num_ext_sems: u32, stream: Handle) => Inert;
    cuWaitExternalSemaphoresAsync [_ptsz] (ext_sem_array: *const Handle, params_array: Ptr,
        num_ext_sems: u32, stream: Handle) => Inert;
    cuDestroyExternalSemaphore(ext_sem: Handle) => Inert;
    cuGraphicsUnregisterResource(resource: Handle) => MayWait;
    cuGraphicsSubResourceGetMappedArray(array: *mut Handle, resource: Handle, array_index: u32,
        mip_level: u32) => Inert;
    cuGraphicsResourceGetMappedMipmappedArray(mipmapped_array: *mut Handle, resource: Handle)
        => Inert;
    cuGraphicsResourceGetMappedPointer_v2(dev_ptr: *mut u64, size: *mut usize, resource: Handle)
        => Inert;
    cuGraphicsResourceSetMapFlags_v2(resource: Handle, flags: u32) => Inert;
    cuGraphicsMapResources [_ptsz] (count: u32, resources: *mut Handle, stream: Handle)
        => Opaque(CounterSet::OBSERVED);
    cuGraphicsUnmapResources [_ptsz] (count: u32, resources: *mut Handle, stream: Handle)
        => Opaque(CounterSet::OBSERVED);

    // Newer than `cust`: CUDA 11.6 to 13.5
    cuDeviceGetHostAtomicCapabilities(capabilities: *mut u32, operations: *const i32, count: u32,
        dev: i32) => Inert;
    cuCtxCreate_v4(out: *mut Handle, parameters: *const ContextParameters, flags: u32, dev: i32)
        => CreateContext(flags);
    cuCtxGetId(ctx: Handle, ctx_id: *mut u64) => Inert;
    cuCtxGetDevice_v2(device: *mut i32, ctx: Handle) => Inert;
    cuCtxSetFlags(flags: u32) => SetContextFlags(flags);
    cuCtxSynchronize_v2(ctx: Handle) => Synchronize;
    cuModuleGetFunctionCount(count: *mut u32, module: Handle) => Inert;
    cuModuleEnumerateFunctions(functions: *mut Handle, num_functions: u32, module: Handle) => Inert;
    cuMemcpyBatchAsync [_ptsz] (dsts: *mut u64, srcs: *mut u64, sizes: *mut usize, count: usize,
        attrs: *const CopyAttributes, attr_idxs: *mut usize, num_attrs: usize, fail_idx: *mut usize,
        stream: Handle) => MemcpyBatch(Batch { dsts, srcs, sizes, count, attrs, num_attrs }, stream);
    cuMemcpyBatchAsync_v2 [_ptsz] (dsts: *mut u64, srcs: *mut u64, sizes: *mut usize, count: usize,
        attrs: *const CopyAttributes, attr_idxs: *mut usize, num_attrs: usize, stream: Handle)
        => MemcpyBatch(Batch { dsts, srcs, sizes, count, attrs, num_attrs }, stream);
    cuMemcpy3DBatchAsync [_ptsz] (num_params: usize, op_list: Ptr, fail_idx: *mut usize,
        flags: u64, stream: Handle) => Unread(QUEUED_COPY, CounterSet::OBSERVED);
    cuMemcpy3DBatchAsync_v2 [_ptsz] (num_params: usize, op_list: Ptr, flags: u64, stream: Handle)
        => Unread(QUEUED_COPY, CounterSet::OBSERVED);
    cuFabricCpyBatchAsync [_ptsz] (num_ops: usize, op_list: Ptr, flags: u64, stream: Handle)
        => Opaque(CounterSet::OBSERVED);
    cuMemcpyWithAttributesAsync [_ptsz] (dst: u64, src: u64, size: usize, attr: *const CopyAttributes,
        stream: Handle) => MemcpyWith(src, dst, size, attr, stream);
    cuMemcpy3DWithAttributesAsync [_ptsz] (op: Ptr, flags: u64, stream: Handle)
        => Unread(QUEUED_COPY, CounterSet::OBSERVED);
    cuArrayGetMemoryRequirements(memory_requirements: Ptr, array: Handle, device: i32) => Inert;
    cuMipmappedArrayGetMemoryRequirements(memory_requirements: Ptr, mipmap: Handle, device: i32)
        => Inert;
    cuMemGetDefaultMemPool(pool_out: *mut Handle, location: *const MemoryLocation, kind: i32)
        => SelectPool(location, kind);
    cuMemGetMemPool(pool_out: *mut Handle, location: *const MemoryLocation, kind: i32)
        => SelectPool(location, kind);
    cuMemSetMemPool(location: *const MemoryLocation, kind: i32, pool: Handle)
        => SelectPool(location, kind);
    cuMemPrefetchAsync_v2 [_ptsz] (ptr: u64, count: usize, location: MemoryLocation, flags: u32,
        stream: Handle) => Unread(Class::OnManaged, MIGRATION);
    cuMemAdvise_v2(ptr: u64, count: usize, advice: i32, location: MemoryLocation) => Advise;
    cuMemPrefetchBatchAsync [_ptsz] (dptrs: *mut u64, sizes: *mut usize, count: usize,
        prefetch_locs: Ptr, prefetch_loc_idxs: *mut usize, num_prefetch_locs: usize, flags: u64,
        stream: Handle) => Unread(Class::OnManaged, MIGRATION);
    cuMemDiscardBatchAsync [_ptsz] (dptrs: *mut u64, sizes: *mut usize, count: usize, flags: u64,
        stream: Handle) => Unread(Class::OnManaged, CounterSet::HOST_TRANSFERS);
    cuMemDiscardAndPrefetchBatchAsync [_ptsz] (dptrs: *mut u64, sizes: *mut usize, count: usize,
        prefetch_locs: Ptr, prefetch_loc_idxs: *mut usize, num_prefetch_locs: usize, flags: u64,
        stream: Handle) => Unread(Class::OnManaged, MIGRATION);
    cuMulticastCreate(mc_handle: *mut u64, prop: Ptr) => Inert;
    cuMulticastAddDevice(mc_handle: u64, dev: i32) => Inert;
    cuMulticastBindMem(mc_handle: u64, mc_offset: usize, mem_handle: u64, mem_offset: usize,
        size: usize, flags: u64) => MayWait;
    cuMulticastBindMem_v2(mc_handle: u64, dev: i32, mc_offset: usize, mem_handle: u64,
        mem_offset: usize, size: usize, flags: u64) => MayWait;
    cuMulticastBindAddr(mc_handle: u64, mc_offset: usize, memptr: u64, size: usize, flags: u64)
        => MayWait;
    cuMulticastBindAddr_v2(mc_handle: u64, dev: i32, mc_offset: usize, memptr: u64, size: usize,
        flags: u64) => MayWait;
    cuMulticastUnbind(mc_handle: u64, dev: i32, mc_offset: usize, size: usize) => MayWait;
    cuMulticastGetGranularity(granularity: *mut usize, prop: Ptr, option: i32) => Inert;
    cuLogicalEndpointIdReserve(le_id: *mut u32, count: u32) => Inert;
    cuLogicalEndpointIdRelease(le_id: u32, count: u32) => Inert;
    cuLogicalEndpointCreate(le_id: u32, prop: Ptr) => Inert;
    cuLogicalEndpointAddDevice(le_id: u32, dev: i32) => Inert;
    cuLogicalEndpointDestroy(le_id: u32) => MayWait;
    cuLogicalEndpointBindAddr(le_id: u32, dev: i32, offset: u64, ptr: Ptr, size: u64, flags: u64)
        => MayWait;
    cuLogicalEndpointBindMem(le_id: u32, dev: i32, offset: u64, mem_handle: u64, mem_offset: u64,
        size: u64, flags: u64) => MayWait;
    cuLogicalEndpointUnbind(le_id: u32, dev: i32, offset: u64, size: u64) => MayWait;
    cuLogicalEndpointExport(handle: Ptr, le_id: u32, handle_type: i32) => Inert;
    cuLogicalEndpointImport(le_id: u32, handle: Ptr, handle_type: i32) => Import;
    cuLogicalEndpointGetLimits(bind_alignment: *mut u64, max_size: *mut u64, prop: Ptr) => Inert;
    cuLogicalEndpointQuery(le_id: u32, count: u32, query_status: *mut i32) => Inert;
    cuDeviceGetFabricClusterUuid(uuid: Ptr, dev: i32) => Inert;
    cuDeviceGetCliqueCount(count: *mut usize, dev: i32) => Inert;
    cuDeviceGetCliqueInfo(clique_info: Ptr, count: *mut usize, dev: i32) => Inert;
    cuStreamGetId [_ptsz] (stream: Handle, stream_id: *mut u64) => Inert;
    cuStreamGetCtx_v2 [_ptsz] (stream: Handle, out: *mut Handle, green_ctx: *mut Handle) => Inert;
    cuStreamBeginCaptureToGraph [_ptsz] (stream: Handle, graph: Handle,
        dependencies: *const Handle, dependency_data: Ptr, num_dependencies: usize, mode: i32)
        => BeginCapture;
    cuStreamBeginRecaptureToGraph [_ptsz] (stream: Handle, mode: i32, graph: Handle,
        callback_func: Ptr, user_data: Ptr) => BeginCapture;
    cuStreamGetCaptureInfo_v3 [_ptsz] (stream: Handle, capture_status_out: *mut i32,
        id_out: *mut u64, graph_out: *mut Handle, dependencies_out: *mut Ptr,
        edge_data_out: *mut Ptr, num_dependencies_out: *mut usize) => Inert;
    cuStreamUpdateCaptureDependencies_v2 [_ptsz] (stream: Handle, dependencies: *mut Handle,
        dependency_data: Ptr, num_dependencies: usize, flags: u32) => Inert;
    cuStreamBeginCaptureToCig [_ptsz] (stream: Handle, stream_cig_capture_params: Ptr) => BeginCapture;
    cuStreamEndCaptureToCig [_ptsz] (stream: Handle) => Opaque(CounterSet::OBSERVED);
    cuEventElapsedTime_v2(milliseconds: *mut f32, start: Handle, end: Handle) => ElapsedTime(end);
    cuStreamWaitValue32_v2 [_ptsz] (stream: Handle, addr: u64, value: u32, flags: u32)
        => Opaque(CounterSet::HOST_TRANSFERS);
    cuStreamWaitValue64_v2 [_ptsz] (stream: Handle, addr: u64, value: u64, flags: u32)
        => Opaque(CounterSet::HOST_TRANSFERS);
    cuStreamWriteValue32_v2 [_ptsz] (stream: Handle, addr: u64, value: u32, flags: u32)
        => Opaque(CounterSet::HOST_TRANSFERS);
    cuStreamWriteValue64_v2 [_ptsz] (stream: Handle, addr: u64, value: u64, flags: u32)
        => Opaque(CounterSet::HOST_TRANSFERS);
    cuStreamBatchMemOp_v2 [_ptsz] (stream: Handle, count: u32, param_array: Ptr, flags: u32)
        => Opaque(CounterSet::HOST_TRANSFERS);
    cuFuncGetName(name: *mut *const c_char, func: Handle) => Inert;
    cuFuncGetParamInfo(func: Handle, param_index: usize, param_offset: *mut usize,
        param_size: *mut usize) => Inert;
    cuFuncGetParamCount(func: Handle, param_count: *mut usize) => Inert;
    cuFuncIsLoaded(state: *mut i32, func: Handle) => Inert;
    cuFuncLoad(func: Handle) => MayWait;
    cuLaunchKernelEx [_ptsz] (config: *const LaunchConfig, func: Handle, kernel_params: *mut Ptr,
        extra: *mut Ptr) => LaunchWith(config, func, Arguments::new(kernel_params, extra));
    cuLaunchHostFunc_v2 [_ptsz] (stream: Handle, callback: Ptr, user_data: Ptr, sync_mode: u32)
        => Inert;
    cuGraphAddKernelNode_v2(graph_node: *mut Handle, graph: Handle, dependencies: *const Handle,
        num_dependencies: usize, node_params: Ptr)
        => AddNode(graph_node, NodeArgument::KernelV2(node_params));
    cuGraphKernelNodeGetParams_v2(node: Handle, node_params: Ptr) => Inert;
    cuGraphKernelNodeSetParams_v2(node: Handle, node_params: Ptr)
        => SetNode(node, NodeArgument::KernelV2(node_params));
    cuGraphAddBatchMemOpNode(graph_node: *mut Handle, graph: Handle, dependencies: *const Handle,
        num_dependencies: usize, node_params: Ptr) => Inert;
    cuGraphBatchMemOpNodeGetParams(node: Handle, node_params_out: Ptr) => Inert;
    cuGraphBatchMemOpNodeSetParams(node: Handle, node_params: Ptr) => Inert;
    cuGraphExecBatchMemOpNodeSetParams(graph_exec: Handle, node: Handle, node_params: Ptr) => Inert;
    cuGraphNodeGetContainingGraph(node: Handle, graph: *mut Handle) => Inert;
    cuGraphNodeGetLocalId(node: Handle, node_id: *mut u32) => Inert;
    cuGraphNodeGetToolsId(node: Handle, node_id: *mut u64) => Inert;
    cuGraphGetId(graph: Handle, graph_id: *mut u32) => Inert;
    cuGraphExecGetId(graph_exec: Handle, graph_id: *mut u32) => Inert;
    cuGraphGetEdges_v2(graph: Handle, from: *mut Handle, to: *mut Handle, edge_data: Ptr,
        num_edges: *mut usize) => Inert;
    cuGraphNodeGetDependencies_v2(node: Handle, dependencies: *mut Handle, edge_data: Ptr,
        num_dependencies: *mut usize) => Inert;
    cuGraphNodeGetDependentNodes_v2(node: Handle, dependent_nodes: *mut Handle, edge_data: Ptr,
        num_dependent_nodes: *mut usize) => Inert;
    cuGraphAddDependencies_v2(graph: Handle, from: *const Handle, to: *const Handle,
        edge_data: Ptr, num_dependencies: usize) => Inert;
    cuGraphRemoveDependencies_v2(graph: Handle, from: *const Handle, to: *const Handle,
        edge_data: Ptr, num_dependencies: usize) => Inert;
    cuGraphInstantiateWithParams [_ptsz] (graph_exec: *mut Handle, graph: Handle,
        instantiate_params: Ptr) => InstantiateWith(graph_exec, graph, instantiate_params);
    cuGraphExecGetFlags(graph_exec: Handle, flags: *mut u64) => Inert;
    cuGraphExecKernelNodeSetParams_v2(graph_exec: Handle, node: Handle, node_params: Ptr)
        => UpdateNode(graph_exec, node, NodeArgument::KernelV2(node_params));
    cuGraphExecUpdate_v2(graph_exec: Handle, graph: Handle, result_info: Ptr)
        => UpdateExec(graph_exec, graph);
    cuGraphNodeSetEnabled(graph_exec: Handle, node: Handle, is_enabled: u32)
        => EnableNode(graph_exec, node, is_enabled != 0);
    cuGraphNodeGetEnabled(graph_exec: Handle, node: Handle, is_enabled: *mut u32) => Inert;
    cuGraphAddNode(graph_node: *mut Handle, graph: Handle, dependencies: *const Handle,
        num_dependencies: usize, node_params: Ptr)
        => AddNode(graph_node, NodeArgument::Tagged(node_params));
    cuGraphAddNode_v2(graph_node: *mut Handle, graph: Handle, dependencies: *const Handle,
        dependency_data: Ptr, num_dependencies: usize, node_params: Ptr)
        => AddNode(graph_node, NodeArgument::Tagged(node_params));
    cuGraphAddNode_v3(graph_node: *mut Handle, graph: Handle, dependencies: *const Handle,
        dependency_data: Ptr, num_dependencies: usize, node_params: Ptr)
        => AddNode(graph_node, NodeArgument::Tagged(node_params));
    cuGraphNodeSetParams(node: Handle, node_params: Ptr)
        => SetNode(node, NodeArgument::Tagged(node_params));
    cuGraphNodeSetParams_v2(node: Handle, node_params: Ptr)
        => SetNode(node, NodeArgument::Tagged(node_params));
    cuGraphNodeGetParams(node: Handle, node_params: Ptr) => Inert;
    cuGraphExecNodeSetParams(graph_exec: Handle, node: Handle, node_params: Ptr)
        => UpdateNode(graph_exec, node, NodeArgument::Tagged(node_params));
    cuGraphConditionalHandleCreate(handle_out: Ptr, graph: Handle, ctx: Handle,
        default_launch_value: u32, flags: u32) => Inert;
    cuOccupancyMaxPotentialClusterSize(cluster_size: *mut i32, func: Handle,
        config: *const LaunchConfig) => Inert;
    cuOccupancyMaxActiveClusters(num_clusters: *mut i32, func: Handle, config: *const LaunchConfig)
        => Inert;
    cuTensorMapEncodeTiled(tensor_map: Ptr, tensor_data_type: i32, tensor_rank: u32,
        global_address: Ptr, global_dim: *const u64, global_strides: *const u64,
        box_dim: *const u32, element_strides: *const u32, interleave: i32, swizzle: i32,
        l2_promotion: i32, oob_fill: i32) => BindTexture(global_address as u64);
    cuTensorMapEncodeIm2col(tensor_map: Ptr, tensor_data_type: i32, tensor_rank: u32,
        global_address: Ptr, global_dim: *const u64, global_strides: *const u64,
        pixel_box_lower_corner: *const i32, pixel_box_upper_corner: *const i32,
        channels_per_pixel: u32, pixels_per_column: u32, element_strides: *const u32,
        interleave: i32, swizzle: i32, l2_promotion: i32, oob_fill: i32)
        => BindTexture(global_address as u64);
    cuTensorMapReplaceAddress(tensor_map: Ptr, global_address: Ptr) => BindTexture(global_address as u64);
    cuTensorMapSetAllocationClass(tensor_map: Ptr, alloc_class: i32, out_alloc_class: *mut i32)
        => Inert;
    cuTensorMapEncodeIm2colWide(tensor_map: Ptr, tensor_data_type: i32, tensor_rank: u32,
        global_address: Ptr, global_dim: *const u64, global_strides: *const u64,
        pixel_box_lower_corner_width: i32, pixel_box_upper_corner_width: i32,
        channels_per_pixel: u32, pixels_per_column: u32, element_strides: *const u32,
        interleave: i32, mode: i32, swizzle: i32, l2_promotion: i32, oob_fill: i32)
        => BindTexture(global_address as u64);
    cuDeviceGetP2PAtomicCapabilities(capabilities: *mut u32, operations: *const i32, count: u32,
        src_device: i32, dst_device: i32) => Inert;
    cuGetProcAddress_v2(symbol: *const c_char, out: *mut Ptr, version: i32, flags: u64,
        found: *mut i32) => LookUp(symbol, out, version, flags, Some(found));
    cuStreamGetDevice [_ptsz] (stream: Handle, device: *mut i32) => Inert;
    cuMemGetLocationInfo(ptr: u64, size: usize, summary_granularity: usize,
        sampling_granularity: usize, location_out: Ptr) => Inert;
    cuModuleGetLoadingMode(mode: *mut i32) => Inert;
    cuMemGetHandleForAddressRange(handle: Ptr, ptr: u64, size: usize, handle_type: i32, flags: u64)
        => Inert;
    cuLibraryLoadData(library: *mut Handle, code: Ptr, jit_options: *mut i32,
        jit_options_values: *mut Ptr, num_jit_options: u32, library_options: *mut i32,
        library_option_values: *mut Ptr, num_library_options: u32)
        => LoadLibrary(library, Image::Memory(code));
    cuLibraryLoadFromFile(library: *mut Handle, file_name: *const c_char, jit_options: *mut i32,
        jit_options_values: *mut Ptr, num_jit_options: u32, library_options: *mut i32,
        library_option_values: *mut Ptr, num_library_options: u32)
        => LoadLibrary(library, Image::File(file_name));
    cuLibraryUnload(library: Handle) => Unload(library);
    cuLibraryGetKernel(kernel: *mut Handle, library: Handle, name: *const c_char)
        => GetFunction(kernel, library, name);
    cuLibraryGetModule(module: *mut Handle, library: Handle) => Inert;
    cuLibraryGetKernelCount(count: *mut u32, lib: Handle) => Inert;
    cuLibraryEnumerateKernels(kernels: *mut Handle, num_kernels: u32, lib: Handle) => Inert;
    cuKernelGetFunction(func: *mut Handle, kernel: Handle) => GetKernelFunction(func, kernel);
    cuKernelGetLibrary(lib: *mut Handle, kernel: Handle) => Inert;
    cuLibraryGetGlobal(ptr: *mut u64, bytes: *mut usize, library: Handle, name: *const c_char)
        => GetVariable(ptr);
    cuLibraryGetManaged(ptr: *mut u64, bytes: *mut usize, library: Handle, name: *const c_char)
        => GetManagedVariable;
    cuKernelGetAttribute(out: *mut i32, attrib: i32, kernel: Handle, dev: i32) => Inert;
    cuKernelSetAttribute(attrib: i32, val: i32, kernel: Handle, dev: i32) => Inert;
    cuKernelSetCacheConfig(kernel: Handle, config: i32, dev: i32) => Inert;
    cuKernelGetName(name: *mut *const c_char, func: Handle) => Inert;
    cuKernelGetParamInfo(kernel: Handle, param_index: usize, param_offset: *mut usize,
        param_size: *mut usize) => Inert;
    cuKernelGetParamCount(kernel: Handle, param_count: *mut usize) => Inert;
    cuLibraryGetUnifiedFunction(fptr: *mut Ptr, library: Handle, symbol: *const c_char) => Inert;
    cuCoredumpGetAttribute(get: i32, value: Ptr, size: *mut usize) => Inert;
    cuCoredumpGetAttributeGlobal(get: i32, value: Ptr, size: *mut usize) => Inert;
    cuCoredumpSetAttribute(set: i32, value: Ptr, size: *mut usize) => Inert;
    cuCoredumpSetAttributeGlobal(set: i32, value: Ptr, size: *mut usize) => Inert;
    cuDeviceRegisterAsyncNotification(device: i32, callback_func: Ptr, user_data: Ptr,
        callback: *mut Handle) => Inert;
    cuDeviceUnregisterAsyncNotification(device: i32, callback: Handle) => Inert;
    cuGreenCtxCreate(ctx: *mut Handle, desc: Handle, dev: i32, flags: u32) => Inert;
    cuGreenCtxDestroy(ctx: Handle) => MayWait;
    cuDeviceGetDevResource(dev: i32, result: Ptr, kind: i32) => Inert;
    cuCtxGetDevResource(ctx: Handle, result: Ptr, kind: i32) => Inert;
    cuGreenCtxGetDevResource(ctx: Handle, result: Ptr, kind: i32) => Inert;
    cuStreamGetDevResource [_ptsz] (stream: Handle, result: Ptr, kind: i32) => Inert;
    cuGreenCtxRecordEvent(ctx: Handle, event: Handle) => Inert;
    cuGreenCtxWaitEvent(ctx: Handle, event: Handle) => Inert;
    cuDevResourceGenerateDesc(desc: *mut Handle, resources: Ptr, nb_resources: u32) => Inert;
    cuDevSmResourceSplitByCount(result: Ptr, nb_groups: *mut u32, input: Ptr, remaining: Ptr,
        use_flags: u32, min_count: u32) => Inert;
    cuDevSmResourceSplit(result: Ptr, nb_groups: u32, input: Ptr, remainder: Ptr, flags: u32,
        group_params: Ptr) => Inert;
    cuStreamGetGreenCtx(stream: Handle, ctx: *mut Handle) => Inert;
    cuCtxFromGreenCtx(context: *mut Handle, ctx: Handle) => Inert;
    cuGreenCtxGetId(green_ctx: Handle, green_ctx_id: *mut u64) => Inert;
    cuCtxRecordEvent(ctx: Handle, event: Handle) => Inert;
    cuCtxWaitEvent(ctx: Handle, event: Handle) => Inert;
    cuGreenCtxStreamCreate(stream: *mut Handle, green_ctx: Handle, flags: u32, priority: i32)
        => CreateStream;
    cuMemBatchDecompressAsync [_ptsz] (params_array: Ptr, count: usize, flags: u32,
        error_index: *mut usize, stream: Handle) => Opaque(CounterSet::OBSERVED);
    cuLogsRegisterCallback(callback_func: Ptr, user_data: Ptr, callback: *mut Handle) => Inert;
    cuLogsUnregisterCallback(callback: Handle) => Inert;
    cuLogsCurrent(iterator: Ptr, flags: u32) => Inert;
    cuLogsDumpToFile(iterator: Ptr, path_to_file: *const c_char, flags: u32) => Inert;
    cuLogsDumpToMemory(iterator: Ptr, buffer: *mut c_char, size: *mut usize, flags: u32) => Inert;
    cuCoredumpRegisterStartCallback(callback: Ptr, user_data: Ptr, callback_out: *mut Handle)
        => Inert;
    cuCoredumpRegisterCompleteCallback(callback: Ptr, user_data: Ptr, callback_out: *mut Handle)
        => Inert;
    cuCoredumpDeregisterStartCallback(callback: Handle) => Inert;
    cuCoredumpDeregisterCompleteCallback(callback: Handle) => Inert;
    cuCheckpointProcessGetRestoreThreadId(pid: i32, tid: *mut i32) => Inert;
    cuCheckpointProcessGetState(pid: i32, state: *mut i32) => Inert;
    cuCheckpointProcessLock(pid: i32, args: Ptr) => MayWait;
    cuCheckpointProcessCheckpoint(pid: i32, args: Ptr) => Opaque(CounterSet::OBSERVED);
    cuCheckpointProcessRestore(pid: i32, args: Ptr) => Opaque(CounterSet::OBSERVED);
    cuCheckpointProcessUnlock(pid: i32, args: Ptr) => Inert;
    cuCheckpointOperationComplete(handle: Handle) => MayWait;

    // First versions, which cuda.h no longer offers and NVIDIA's library still exports
    cuCtxCreate(out: *mut Handle, flags: u32, dev: i32) => CreateContext(flags);
    cuCtxDestroy(ctx: Handle) => DestroyContext(ctx);
    cuCtxPushCurrent(ctx: Handle) => SwitchContext;
    cuCtxPopCurrent(out: *mut Handle) => SwitchContext;
    cuDevicePrimaryCtxRelease(dev: i32) => ReleasePrimary(dev);
    cuDevicePrimaryCtxReset(dev: i32) => ResetPrimary(dev);
    cuDevicePrimaryCtxSetFlags(dev: i32, flags: u32) => SetContextFlags(flags);
    cuStreamDestroy(stream: Handle) => Inert;
    cuEventDestroy(event: Handle) => Inert;
    cuMemHostRegister(host: Ptr, bytes: usize, flags: u32) => Pin(Extent::Given(host as u64, bytes));
    cuIpcOpenMemHandle(out: *mut u64, handle: IpcHandle, flags: u32) => Inert;
    cuLinkCreate(count: u32, options: *mut i32, values: *mut Ptr, out: *mut Handle) => Inert;
    cuLinkAddData(state: Handle, kind: i32, data: Ptr, size: usize, name: *const c_char, count: u32,
        options: *mut i32, values: *mut Ptr) => Inert;
    cuLinkAddFile(state: Handle, kind: i32, path: *const c_char, count: u32, options: *mut i32,
        values: *mut Ptr) => Inert;
    cuStreamBeginCapture [_ptsz] (stream: Handle) => BeginCapture;
    cuGraphInstantiate(graph_exec: *mut Handle, graph: Handle, error_node: *mut Handle,
        log_buffer: *mut c_char, buffer_size: usize) => Instantiate(graph_exec, graph, 0);
    cuGraphicsResourceSetMapFlags(resource: Handle, flags: u32) => Inert;
    cuTexRefSetAddress2D_v2(tex_ref: Handle, desc: Ptr, ptr: u64, pitch: usize) => BindTexture(ptr);

    // Those of before CUDA 3.2, with addresses and sizes of 32 bits.
    cuDeviceTotalMem(bytes: *mut u32, dev: i32) => Inert;
    cuModuleGetGlobal(ptr: *mut u32, bytes: *mut u32, module: Handle, name: *const c_char)
        => GetManagedVariable;
    cuMemGetInfo(free: *mut u32, total: *mut u32) => Inert;
    cuMemGetAddressRange(base: *mut u32, size: *mut u32, ptr: u32) => Inert;
    cuMemHostGetDevicePointer(out: *mut u32, host: Ptr, flags: u32) => Import;
    cuArrayGetDescriptor(shape: Ptr, array: Handle) => Inert;
    cuArray3DGetDescriptor(shape: Ptr, array: Handle) => Inert;
    cuTexRefSetAddress(offset: *mut u32, tex_ref: Handle, ptr: u32, bytes: u32) => Import;
    cuTexRefSetAddress2D(tex_ref: Handle, desc: Ptr, ptr: u32, pitch: u32) => Import;
    cuTexRefGetAddress(out: *mut u32, tex_ref: Handle) => Inert;
    cuGraphicsResourceGetMappedPointer(out: *mut u32, size: *mut u32, resource: Handle) => Inert;
    cuMemAlloc(ptr: *mut u32, bytes: u32) => Unread(Class::Alloc, CounterSet::OBSERVED);
    cuMemAllocPitch(ptr: *mut u32, pitch: *mut u32, width: u32, height: u32, element: u32)
        => Unread(Class::Alloc, CounterSet::OBSERVED);
    cuArrayCreate(out: *mut Handle, shape: Ptr) => Unread(Class::Alloc, CounterSet::OBSERVED);
    cuArray3DCreate(out: *mut Handle, shape: Ptr) => Unread(Class::Alloc, CounterSet::OBSERVED);
    cuMemAllocHost(out: *mut Ptr, bytes: u32) => Unread(Class::HostAlloc, CounterSet::OBSERVED);
    cuMemFree(ptr: u32) => Unread(Class::Free { blocking: true }, CounterSet::OBSERVED);
    cuMemcpyHtoD(dst: u32, src: Ptr, bytes: u32)
        => Memcpy(Host(src as u64), Device(dst.into()), bytes as usize, None);
    cuMemcpyDtoH(dst: Ptr, src: u32, bytes: u32)
        => Memcpy(Device(src.into()), Host(dst as u64), bytes as usize, None);
    cuMemcpyDtoD(dst: u32, src: u32, bytes: u32)
        => Memcpy(Unified(src.into()), Unified(dst.into()), bytes as usize, None);
    cuMemcpyDtoA(dst: Handle, dst_offset: u32, src: u32, bytes: u32)
        => Memcpy(Device(src.into()), Array, bytes as usize, None);
    cuMemcpyAtoD(dst: u32, src: Handle, src_offset: u32, bytes: u32)
        => Memcpy(Array, Device(dst.into()), bytes as usize, None);
    cuMemcpyHtoA(dst: Handle, dst_offset: u32, src: Ptr, bytes: u32)
        => Memcpy(Host(src as u64), Array, bytes as usize, None);
    cuMemcpyAtoH(dst: Ptr, src: Handle, src_offset: u32, bytes: u32)
        => Memcpy(Array, Host(dst as u64), bytes as usize, None);
    cuMemcpyAtoA(dst: Handle, dst_offset: u32, src: Handle, src_offset: u32, bytes: u32)
        => Memcpy(Array, Array, bytes as usize, None);
    cuMemcpyHtoDAsync(dst: u32, src: Ptr, bytes: u32, stream: Handle)
        => Memcpy(Host(src as u64), Device(dst.into()), bytes as usize, Some(stream));
    cuMemcpyDtoHAsync(dst: Ptr, src: u32, bytes: u32, stream: Handle)
        => Memcpy(Device(src.into()), Host(dst as u64), bytes as usize, Some(stream));
    cuMemcpyDtoDAsync(dst: u32, src: u32, bytes: u32, stream: Handle)
        => Memcpy(Unified(src.into()), Unified(dst.into()), bytes as usize, Some(stream));
    cuMemcpyHtoAAsync(dst: Handle, dst_offset: u32, src: Ptr, bytes: u32, stream: Handle)
        => Memcpy(Host(src as u64), Array, bytes as usize, Some(stream));
    cuMemcpyAtoHAsync(dst: Ptr, src: Handle, src_offset: u32, bytes: u32, stream: Handle)
        => Memcpy(Array, Host(dst as u64), bytes as usize, Some(stream));
    cuMemcpy2D(copy: Ptr)
        => Unread(Class::Copy { blocking: true, direction: None }, CounterSet::OBSERVED);
    cuMemcpy2DUnaligned(copy: Ptr)
        => Unread(Class::Copy { blocking: true, direction: None }, CounterSet::OBSERVED);
    cuMemcpy3D(copy: Ptr)
        => Unread(Class::Copy { blocking: true, direction: None }, CounterSet::OBSERVED);
    cuMemcpy2DAsync(copy: Ptr, stream: Handle) => Unread(QUEUED_COPY, CounterSet::OBSERVED);
    cuMemcpy3DAsync(copy: Ptr, stream: Handle) => Unread(QUEUED_COPY, CounterSet::OBSERVED);
    cuMemsetD8(dst: u32, value: u8, count: u32) => Unread(Class::Memset, CounterSet::OBSERVED);
    cuMemsetD2D8(dst: u32, pitch: u32, value: u8, width: u32, height: u32)
        => Unread(Class::Memset, CounterSet::OBSERVED);
    cuMemsetD16(dst: u32, value: u16, count: u32) => Unread(Class::Memset, CounterSet::OBSERVED);
    cuMemsetD2D16(dst: u32, pitch: u32, value: u16, width: u32, height: u32)
        => Unread(Class::Memset, CounterSet::OBSERVED);
    cuMemsetD32(dst: u32, value: u32, count: u32) => Unread(Class::Memset, CounterSet::OBSERVED);
    cuMemsetD2D32(dst: u32, pitch: u32, value: u32, width: u32, height: u32)
        => Unread(Class::Memset, CounterSet::OBSERVED);
}};}
