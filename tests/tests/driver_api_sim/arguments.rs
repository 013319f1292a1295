//! What `cuda.h` forbids is refused. It seldom names the code, and a GPU may let some of it through.

use super::*;

#[test]
fn copies_and_fills() {
    let _own = simulated();
    unsafe {
        let (a, b, stream) = (upload(&[0; 16]), upload(&[0; 16]), non_blocking_stream());
        macro_rules! copy {
            ($call:ident, $type:ty; $($fields:tt)*) => {
                $call(&block!($type, CU_MEMORYTYPE_DEVICE a, CU_MEMORYTYPE_DEVICE b;
                    WidthInBytes 8, Height 1, Depth 1, $($fields)*))
            };
        }
        let batch = |order, firsts, ways, stream| {
            cuMemcpyBatchAsync_v2(
                &[a, a + 4],
                &[b; 2],
                &[4; 2],
                2,
                &[order; 2],
                firsts,
                ways,
                stream,
            )
        };
        assert_codes! {
            copy!(cuMemcpy3D_v2, CUDA_MEMCPY3D; srcPitch 0) => CUDA_SUCCESS;
            copy!(cuMemcpy3D_v2, CUDA_MEMCPY3D; srcPitch 4) => CUDA_ERROR_INVALID_VALUE;
            copy!(cuMemcpy3D_v2, CUDA_MEMCPY3D; srcPitch 1 << 31) => CUDA_ERROR_INVALID_VALUE;
            copy!(cuMemcpy3D_v2, CUDA_MEMCPY3D; srcY 1) => CUDA_ERROR_INVALID_VALUE;
            copy!(cuMemcpy3D_v2, CUDA_MEMCPY3D; srcPitch 8, srcZ 1) => CUDA_ERROR_INVALID_VALUE;
            copy!(cuMemcpy3D_v2, CUDA_MEMCPY3D; srcPitch 8, srcY 1, srcHeight 1) => CUDA_ERROR_INVALID_VALUE;
            copy!(cuMemcpy3D_v2, CUDA_MEMCPY3D; dstLOD 1) => CUDA_ERROR_INVALID_VALUE;
            copy!(cuMemcpy3D_v2, CUDA_MEMCPY3D; reserved0 8 as _) => CUDA_ERROR_INVALID_VALUE;
            copy!(cuMemcpy3DPeer, CUDA_MEMCPY3D_PEER; srcContext get(|out| cuCtxGetCurrent(out))) => CUDA_SUCCESS;
            copy!(cuMemcpy3DPeer, CUDA_MEMCPY3D_PEER; srcContext 8 as _) => CUDA_ERROR_INVALID_CONTEXT;
            batch(IN_STREAM_ORDER, &[0, 1], 2, stream) => CUDA_SUCCESS;
            batch(IN_STREAM_ORDER, &[0, 1], 2, null_mut()) => CUDA_ERROR_INVALID_VALUE;
            batch(IN_STREAM_ORDER, &[0, 1], 0, stream) => CUDA_ERROR_INVALID_VALUE;
            batch(IN_STREAM_ORDER, &[1, 0], 1, stream) => CUDA_ERROR_INVALID_VALUE;
            batch(IN_STREAM_ORDER, &[0, 0], 2, stream) => CUDA_ERROR_INVALID_VALUE;
            batch(IN_STREAM_ORDER, &[0, 2], 2, stream) => CUDA_ERROR_INVALID_VALUE;
            batch([0; 6], &[0, 1], 1, stream) => CUDA_ERROR_INVALID_VALUE;
            cuMemcpyDtoD_v2(a + 8, a, 8) => CUDA_SUCCESS;
            cuMemcpyDtoD_v2(a + 7, a, 8) => CUDA_ERROR_INVALID_VALUE;
            cuMemsetD2D32_v2(a, 6, 0, 1, 1) => CUDA_ERROR_INVALID_VALUE;
        }
    }
}

#[test]
fn managed_memory() {
    use CUmem_advise::*;
    const CPU: i32 = -1;
    const TO_ONE_STREAM: u32 = 4;
    let _own = simulated();
    unsafe {
        let (both, stream) = (managed(0) as u64, non_blocking_stream());
        assert_codes! {
            cuMemPrefetchAsync(both, 4, CPU, stream) => CUDA_SUCCESS;
            cuMemPrefetchAsync(both, 4, 1, stream) => CUDA_ERROR_INVALID_DEVICE;
            cuMemPrefetchAsync(upload(&[0]), 4, 0, stream) => CUDA_ERROR_INVALID_VALUE;
            cuMemAdvise(both, 4, CU_MEM_ADVISE_SET_READ_MOSTLY, 1) => CUDA_SUCCESS;
            cuMemAdvise(both, 4, CU_MEM_ADVISE_SET_ACCESSED_BY, 0) => CUDA_SUCCESS;
            cuMemAdvise(both, 4, CU_MEM_ADVISE_SET_PREFERRED_LOCATION, 1) => CUDA_ERROR_INVALID_DEVICE;
            cuStreamAttachMemAsync(stream, both, 0, TO_ONE_STREAM) => CUDA_SUCCESS;
            cuStreamAttachMemAsync(stream, both, 2, TO_ONE_STREAM) => CUDA_ERROR_INVALID_VALUE;
            cuStreamAttachMemAsync(null_mut(), both, 4, TO_ONE_STREAM) => CUDA_ERROR_INVALID_VALUE;
            cuStreamAttachMemAsync(stream, both, 4, 0) => CUDA_ERROR_INVALID_VALUE;
        }
    }
}

#[test]
fn pools_and_registered_memory() {
    use CUmemPool_attribute::*;
    let mut memory = [0_u8; 64];
    let (_own, host) = (simulated(), address_of(&mut memory));
    unsafe {
        let pool = get(|out| cuDeviceGetDefaultMemPool(out, 0));
        let set = |attribute, mut value: u64| {
            cuMemPoolSetAttribute(pool, attribute, address_of(&mut value))
        };
        ok(cuMemHostRegister_v2(host, 64, 0));
        let _other = simulated();
        assert_codes! {
            set(CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, u64::MAX) => CUDA_SUCCESS;
            set(CU_MEMPOOL_ATTR_USED_MEM_HIGH, 0) => CUDA_SUCCESS;
            set(CU_MEMPOOL_ATTR_USED_MEM_HIGH, 1) => CUDA_ERROR_INVALID_VALUE;
            set(CU_MEMPOOL_ATTR_USED_MEM_CURRENT, 0) => CUDA_ERROR_INVALID_VALUE;
            cuMemHostRegister_v2(host, 64, 0) => CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED;
            cuMemHostGetFlags(&mut 0, host) => CUDA_ERROR_INVALID_VALUE;
            cuMemHostGetFlags(&mut 0, pinned(0).cast()) => CUDA_SUCCESS;
        }
    }
}

#[test]
fn contexts_modules_and_launches() {
    use CUlimit::*;
    let _own = simulated();
    unsafe {
        let (library, function) = (library(), kernel(c"follow"));
        let (module, counter) = (
            get(|out| cuFuncGetModule(out, function)),
            c"counter".as_ptr(),
        );
        let mut table = 0_u64;
        let (mut argument, end) = (address_of(&mut table), &mut null_mut());
        let list = &raw mut argument;
        let with_attribute = |id| {
            cuLaunchKernelEx(
                &LaunchConfig::new(null_mut(), &[id; 9]),
                function,
                list,
                null_mut(),
            )
        };
        let occupancy = cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags;
        assert_codes! {
            cuCtxCreate_v4(&mut null_mut(), &[8, 1, 0], 0, 0) => CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY;
            cuCtxCreate_v4(&mut null_mut(), &[0, 0, 8], 0, 0) => CUDA_ERROR_NOT_SUPPORTED;
            cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 4096) => CUDA_SUCCESS;
            cuCtxSetLimit(CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH, 4) => CUDA_ERROR_UNSUPPORTED_LIMIT;
            cuCtxGetLimit(&mut 0, CU_LIMIT_DEV_RUNTIME_SYNC_DEPTH) => CUDA_ERROR_UNSUPPORTED_LIMIT;
            cuModuleGetGlobal_v2(null_mut(), null_mut(), module, counter) => CUDA_ERROR_INVALID_VALUE;
            cuModuleUnload(get(|out| cuLibraryGetModule(out, library))) => CUDA_ERROR_NOT_PERMITTED;
            cuLibraryUnload(module) => CUDA_ERROR_INVALID_HANDLE;
            cuLibraryUnload(library) => CUDA_SUCCESS;
            occupancy(&mut 0, function, 32, 0, 2) => CUDA_ERROR_INVALID_VALUE;
            launch_block(function, 1, null_mut(), [list, end]) => CUDA_ERROR_INVALID_VALUE;
            with_attribute(19) => CUDA_ERROR_INVALID_VALUE;
            with_attribute(0) => CUDA_SUCCESS;
        }
    }
}

/// Of 228 KiB, each block takes 1 KiB more than it asks for, in units of 128 bytes.
#[test]
fn occupancy_leaves_room_for_the_systems_shared_memory() {
    let _own = simulated();
    unsafe {
        let function = kernel(c"store");
        let blocks = |bytes| {
            get(|out| cuOccupancyMaxActiveBlocksPerMultiprocessor(out, function, 32, bytes))
        };
        let spare = get(|out| cuOccupancyAvailableDynamicSMemPerBlock(out, function, 5, 32));
        assert_eq!((spare, blocks(spare), blocks(spare + 1)), (45_568, 5, 4));
    }
}

#[test]
fn a_librarys_kernel_is_not_a_function_but_can_be_launched() {
    let _own = simulated();
    unsafe {
        let of_library = get(|out| cuLibraryGetKernel(out, library(), c"store".as_ptr()));
        let function = get(|out| cuKernelGetFunction(out, of_library));
        let threads = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK;
        assert_codes! {
            cuFuncGetAttribute(&mut 0, threads, function) => CUDA_SUCCESS;
            cuFuncGetAttribute(&mut 0, threads, of_library) => CUDA_ERROR_INVALID_HANDLE;
            cuKernelGetFunction(&mut null_mut(), function) => CUDA_ERROR_INVALID_HANDLE;
            cuOccupancyMaxActiveBlocksPerMultiprocessor(&mut 0, of_library, 32, 0) => CUDA_SUCCESS;
            store(of_library, null_mut(), upload(&[0]), 0) => CUDA_SUCCESS;
        }
    }
}

#[test]
fn a_2d_copy_on_the_device_needs_pitches_from_the_allocator() {
    let _own = simulated();
    unsafe {
        let (a, b, host) = (upload(&[0; 256]), upload(&[0; 256]), pinned(0));
        let rows = |pitch| {
            block!(CUDA_MEMCPY2D, CU_MEMORYTYPE_DEVICE a, CU_MEMORYTYPE_DEVICE b;
                WidthInBytes 2, Height 2, srcPitch 512, dstPitch pitch)
        };
        let to_host = block!(CUDA_MEMCPY2D, CU_MEMORYTYPE_DEVICE a, CU_MEMORYTYPE_UNIFIED host;
            WidthInBytes 2, Height 2, srcPitch 2, dstPitch 2);
        assert_codes! {
            cuMemcpy2D_v2(&rows(512)) => CUDA_SUCCESS;
            cuMemcpy2D_v2(&rows(2)) => CUDA_ERROR_INVALID_VALUE;
            cuMemcpy2DAsync_v2(&rows(2), null_mut()) => CUDA_ERROR_INVALID_VALUE;
            cuMemcpy2DUnaligned_v2(&rows(2)) => CUDA_SUCCESS;
            cuMemcpy2D_v2(&to_host) => CUDA_SUCCESS;
        }
    }
}
