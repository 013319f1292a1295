//! Queries, setters and old forms of calls.

use super::*;

unsafe extern "C" {
    fn cuStreamDestroy(stream: CUstream) -> CUresult;
    fn cuCtxPopCurrent(out: *mut CUcontext) -> CUresult;
    fn cuCtxPushCurrent(context: CUcontext) -> CUresult;
    fn cuMemAlloc(out: *mut u32, bytes: u32) -> CUresult;
}

#[test]
fn first_versions_work_unless_their_addresses_are_too_narrow() {
    let own = simulated();
    unsafe {
        assert_eq!(get(|out| cuCtxPopCurrent(out)), own.0);
        assert_codes! {
            cuCtxPushCurrent(own.0) => CUDA_SUCCESS;
            cuStreamDestroy(non_blocking_stream()) => CUDA_SUCCESS;
            cuCtxDetach(get(|out| cuCtxAttach(out, 0))) => CUDA_SUCCESS;
            cuCtxSynchronize() => CUDA_SUCCESS;
            cuMemAlloc(&mut 0, 4) => CUDA_ERROR_NOT_SUPPORTED;
        }
    }
}

#[test]
fn the_oldest_launch_takes_what_earlier_calls_set() {
    let _own = simulated();
    unsafe {
        let (function, mut address) = (kernel(c"store"), upload(&[0]));
        ok(cuParamSeti(function, 0, 2));
        ok(cuParamSetv(function, 8, address_of(&mut address), 8));
        ok(cuParamSeti(function, 16, 40));
        assert_eq!(cuLaunch(function), CUDA_ERROR_INVALID_VALUE);
        ok(cuFuncSetBlockShape(function, 1, 1, 1));
        ok(cuLaunchGrid(function, 1, 1));
        assert_eq!(download(address), [42]);
    }
}

#[test]
fn advice_is_reported_for_a_range_whose_pages_all_have_it() {
    use {CUmem_advise::*, CUmem_range_attribute::*};
    const PAGE: usize = 4096;
    let _own = simulated();
    unsafe {
        let base = get(|out| cuMemAllocManaged(out, 3 * PAGE, 1));
        let read = |which, pages| {
            get(|out: *mut i32| cuMemRangeGetAttribute(out.cast(), 4, which, base, pages * PAGE))
        };
        ok(cuMemAdvise(
            base,
            3 * PAGE,
            CU_MEM_ADVISE_SET_READ_MOSTLY,
            0,
        ));
        ok(cuMemAdvise(
            base + PAGE as u64,
            1,
            CU_MEM_ADVISE_UNSET_READ_MOSTLY,
            0,
        ));
        ok(cuMemPrefetchAsync(base, 2 * PAGE, -1, null_mut()));
        assert_eq!(
            [1, 3].map(|pages| read(CU_MEM_RANGE_ATTRIBUTE_READ_MOSTLY, pages)),
            [1, 0]
        );
        assert_eq!(
            [2, 3].map(|pages| read(CU_MEM_RANGE_ATTRIBUTE_LAST_PREFETCH_LOCATION, pages)),
            [-1, -2]
        );
    }
}

#[test]
fn what_is_set_or_reported_can_be_read_back() {
    let _own = simulated();
    unsafe {
        let (first, second) = (non_blocking_stream(), non_blocking_stream());
        let policy = CUstreamAttrID::CU_STREAM_ATTRIBUTE_SYNCHRONIZATION_POLICY;
        ok(cuStreamSetAttribute(
            first,
            policy,
            [3_u64; 8].as_ptr().cast(),
        ));
        ok(cuStreamCopyAttributes(second, first));
        assert_eq!(
            get(|out: *mut [u64; 8]| cuStreamGetAttribute(second, policy, out.cast()))[0],
            3
        );

        let id = get(|out: *mut [_; 16]| cuDeviceGetPCIBusId(out.cast(), 16, 0));
        assert_eq!(get(|out| cuDeviceGetByPCIBusId(out, id.as_ptr())), 0);
        assert_eq!(
            cuDeviceGetByPCIBusId(&mut 0, c"01:00.0".as_ptr()),
            CUDA_ERROR_INVALID_DEVICE
        );
        let properties = get(|out| cuDeviceGetProperties(out, 0));
        assert_eq!((properties.SIMDWidth, properties.textureAlign), (32, 512));
    }
}
