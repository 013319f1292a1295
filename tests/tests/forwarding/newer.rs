//! Calls that are newer than `cust`.

use std::ffi::CStr;

use super::*;

#[test]
fn a_batch_counts_each_copy_and_is_inconclusive_if_it_may_have_waited_or_stopped_half_way() {
    let rig = rig();
    let mut pinned = LockedBuffer::new(&0_u8, BYTES).unwrap();
    let (dev, pin, s) = (
        address(&rig),
        pinned.as_mut_ptr() as u64,
        rig.stream.as_inner(),
    );
    let (dsts, srcs, sizes, firsts) = (&[dev, pin], &[pin, dev], &[BYTES; 2], &[0, 1]);
    let orders = &[IN_STREAM_ORDER, DURING_THE_CALL];
    assert_counts! {
        cuMemcpyWithAttributesAsync(dev, pin, BYTES, &IN_STREAM_ORDER, s) => up(0);
        cuMemcpyBatchAsync_v2(dsts, srcs, sizes, 2, orders, firsts, 1, s) => up(0).saturating_add(down(0));
    }
    assert_gaps! { rig:
        cuMemcpyWithAttributesAsync(dev + 64, dev, BYTES, &DURING_THE_CALL, s) => OpaqueCall;
        cuMemcpyBatchAsync_v2(&[dev; 2], &[dev + 64; 2], sizes, 2, orders, firsts, 2, s) => OpaqueCall;
    }
    let failure_is_a_gap = |(code, count)| {
        stand_in::answer(code);
        let outcome = observe(|| {
            _ = unsafe { cuMemcpyBatchAsync_v2(dsts, srcs, sizes, count, orders, firsts, 1, s) }
        });
        stand_in::answer(0);
        assert_eq!(*outcome.totals(), Totals::ZERO);
        outcome.gaps().contains(Gap::OpaqueCall)
    };
    assert_eq!(
        [(1, 2), (1, 1), (1, 0), (801, 2)].map(failure_is_a_gap),
        [true, false, false, false]
    );
}

#[test]
fn entry_points_are_found_by_their_plain_names_from_their_first_cuda_to_the_drivers() {
    use CUresult::{CUDA_ERROR_INVALID_VALUE, CUDA_ERROR_NOT_FOUND, CUDA_SUCCESS};
    let _rig = rig();
    let find = |name: &CStr, version, flags| {
        let (mut found, mut outcome) = (0, -1);
        let code =
            unsafe { cuGetProcAddress_v2(name.as_ptr(), &mut found, version, flags, &mut outcome) };
        (code, found, outcome)
    };
    let found = |function: *const ()| (CUDA_SUCCESS, function as usize, 0);
    assert_eq!(find(c"cuMemAlloc", 12_090, 0), found(cuMemAlloc_v2 as _));
    assert_eq!(find(c"cuMemAlloc", 12_000, 2), found(cuMemAlloc_v2 as _));
    assert_eq!(find(c"cuMemcpy", 12_000, 1), found(cuMemcpy as _));
    assert_eq!(find(c"cuMemcpy", 12_000, 2), found(cuMemcpy_ptds as _));
    assert_eq!(find(c"cuMemAlloc_v2", 12_000, 0), (CUDA_SUCCESS, 0, 1));
    assert_eq!(
        find(c"cuMemAlloc", 13_000, 0),
        (CUDA_ERROR_INVALID_VALUE, 0, 1)
    );
    assert_eq!(find(c"cuCtxGetId", 11_080, 0), (CUDA_SUCCESS, 0, 2));
    assert_eq!(find(c"cuMemAlloc", 12_000, 4).0, CUDA_ERROR_INVALID_VALUE);
    let first_version = unsafe { cuGetProcAddress(c"cuNone".as_ptr(), &mut null_mut(), 11_040, 0) };
    assert_eq!(first_version, CUDA_ERROR_NOT_FOUND);
}

#[test]
fn a_launch_with_a_configuration_is_timed_on_the_stream_in_it() {
    let rig = rig();
    let (config, function) = (
        LaunchConfig::new(rig.stream.as_inner(), &[0; 9]),
        null_mut(),
    );
    let window = Window::builder("configured").time_kernels().open();
    ok(unsafe { cuLaunchKernelEx(&config, function, null_mut(), null_mut()) });
    assert_eq!(window.close().totals().launches, 1);
    assert_eq!(stand_in::drain()[0].1[1], rig.stream.as_inner() as u64);
}
