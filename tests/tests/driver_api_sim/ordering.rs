//! Work is done no sooner than NVIDIA promises, so that a missing wait shows every time.

use super::*;

/// What a stream with no order to any other finds at `address` now.
unsafe fn peek(address: u64) -> u32 {
    get(|out: *mut u32| unsafe {
        cuMemcpyDtoHAsync_v2(out.cast(), address, 4, non_blocking_stream())
    })
}

/// A value on the device, which has arrived.
unsafe fn settled(value: u32) -> u64 {
    unsafe { (upload(&[value]), ok(cuCtxSynchronize())).0 }
}

#[test]
fn an_async_download_shows_only_after_a_sync() {
    let _own = simulated();
    unsafe {
        let (address, host, scratch) = (upload(&[5]), pinned(0), upload(&[0]));
        let (function, stream) = (kernel(c"store"), get(|out| cuStreamCreate(out, 0)));
        ok(cuMemcpyDtoHAsync_v2(host.cast(), address, 4, stream));
        // These make the simulator run the download, and none is sure to wait for it on a GPU.
        assert!(!sees_host_memory(|| ok(store(
            function, stream, address, 8
        ))));
        ok(cuMemcpyHtoDAsync_v2(
            scratch,
            address_of(&mut 1_u32),
            4,
            stream,
        ));
        ok(cuMemcpyHtoDAsync_v2(address, host.cast(), 4, stream));
        ok(cuMemFreeAsync(scratch, stream));
        ok(cuMemFree_v2(get(|out| cuMemAlloc_v2(out, 4))));
        ok(cuModuleUnload(get(|out| cuFuncGetModule(out, function))));
        assert_eq!(host.read(), 0);
        ok(cuStreamSynchronize(stream));
        assert_eq!((host.read(), download(address)), (5, [5]));
    }
}

#[test]
fn an_upload_from_pageable_memory_may_return_before_it_has_arrived() {
    let _own = simulated();
    unsafe {
        let (address, host, mut value) = (settled(1), pinned(0), 2_u32);
        ok(cuMemcpyHtoDAsync_v2(
            address,
            address_of(&mut value),
            4,
            null_mut(),
        ));
        ok(cuMemcpyDtoHAsync_v2(host.cast(), address, 4, null_mut()));
        value = 3;
        assert_eq!(peek(address), 1);
        // A blocking one waits for the work before it, and no more.
        ok(cuMemcpyHtoD_v2(address, address_of(&mut value), 4));
        assert_eq!((host.read(), peek(address), download(address)), (2, 2, [3]));
    }
}

#[test]
fn copies_and_fills_on_the_device_wait_only_under_sync_memops() {
    let _own = simulated();
    unsafe {
        let (address, source) = (settled(1), settled(2));
        ok(cuMemcpyDtoD_v2(address, source, 4));
        ok(cuMemsetD32_v2(address, 3, 1));
        assert_eq!(peek(address), 1);
        ok(cuCtxSetFlags(0x80));
        ok(cuMemcpyDtoD_v2(address, source, 4));
        assert_eq!(peek(address), 2);
        ok(cuMemsetD32_v2(address, 4, 1));
        assert_eq!(peek(address), 4);
    }
}

#[test]
fn managed_memory_is_not_waited_for_as_pinned_memory_is() {
    let _own = simulated();
    unsafe {
        for (make, seen) in [(pinned as unsafe fn(u32) -> _, [2, 3]), (managed, [1, 1])] {
            let (target, source) = (make(1), make(2));
            ok(cuMemcpyAsync(target as u64, source as u64, 4, null_mut()));
            let copied = target.read();
            ok(cuMemsetD32_v2(target as u64, 3, 1));
            assert_eq!([copied, target.read()], seen);
            ok(cuCtxSynchronize());
            assert_eq!(target.read(), 3);
        }
    }
}

#[test]
fn a_free_of_stream_ordered_memory_waits_for_no_other_stream() {
    type Free = unsafe fn(u64, CUstream) -> CUresult;
    let cases: [(Free, _); 3] = [
        (
            |address, user| unsafe { cuMemFreeAsync(address, user) },
            CUDA_SUCCESS,
        ),
        (
            |address, _| unsafe { cuMemFreeAsync(address, null_mut()) },
            CUDA_ERROR_ILLEGAL_ADDRESS,
        ),
        (
            |address, _| unsafe { cuMemFree_v2(address) },
            CUDA_ERROR_ILLEGAL_ADDRESS,
        ),
    ];
    for (free, code) in cases {
        let _own = simulated();
        unsafe {
            let user = non_blocking_stream();
            let address = get(|out| cuMemAllocAsync(out, 4, user));
            ok(cuStreamSynchronize(user));
            ok(store(kernel(c"store"), user, address, 1));
            ok(free(address, user));
            assert_eq!(cuCtxSynchronize(), code);
        }
    }
}

#[test]
fn waiting_for_another_contexts_event_does_not_make_the_host_wait() {
    let _first = simulated();
    unsafe {
        let (host, event) = (pinned(0), get(|out| cuEventCreate(out, 0)));
        ok(cuMemcpyDtoHAsync_v2(
            host.cast(),
            upload(&[5]),
            4,
            null_mut(),
        ));
        ok(cuEventRecord(event, null_mut()));
        let _second = simulated();
        ok(cuStreamWaitEvent(null_mut(), event, 0));
        assert_eq!(host.read(), 0);
        ok(cuStreamSynchronize(null_mut()));
        assert_eq!(host.read(), 5);
    }
}

#[test]
fn the_per_thread_stream_is_ordered_with_the_legacy_one_alone() {
    let _own = simulated();
    unsafe {
        let (address, blocking) = (settled(1), get(|out| cuStreamCreate(out, 0)));
        ok(cuMemsetD32Async_ptsz(address, 2, 1, null_mut()));
        ok(cuStreamSynchronize(blocking));
        assert_eq!(peek(address), 1);
        let legacy = std::ptr::without_provenance_mut(1);
        ok(cuStreamSynchronize(legacy));
        assert_eq!(peek(address), 2);
    }
}

#[test]
fn a_source_is_read_during_the_call_if_the_copy_asks_for_that() {
    let _own = simulated();
    unsafe {
        let (dsts, host, stream) = ([settled(0), settled(0)], pinned(1), non_blocking_stream());
        let (srcs, orders) = (&[host as u64; 2], &[DURING_THE_CALL, IN_STREAM_ORDER]);
        ok(cuMemcpyBatchAsync_v2(
            &dsts,
            srcs,
            &[4; 2],
            2,
            orders,
            &[0, 1],
            2,
            stream,
        ));
        host.write(2);
        ok(cuStreamSynchronize(stream));
        assert_eq!(dsts.map(|address| peek(address)), [1, 2]);
    }
}
