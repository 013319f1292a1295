//! The table of syncs against the device: a call that waits for a running kernel never passes a budget
//! of no syncs. Any test's wait would end the kernel's run, so there is one test here.

#![allow(
    clippy::undocumented_unsafe_blocks,
    reason = "every line is a raw driver call"
)]

mod raw;

use std::ffi::CStr;
use std::ptr::null_mut;

use cust::sys::cudaError_enum::*;
use cust::sys::*;
use gpu_ledger::{Budget, Counter, Verdict, Window};
use gpu_ledger_driver::{Backend, backend};
use gpu_ledger_tests::{address_of, ok};
use raw::*;

const SPIN: &CStr = cr"
.version 7.0
.target sm_70
.address_size 64
.visible .entry spin(.param .u64 nanos) {
    .reg .b64 end, now;
    .reg .pred early;
    ld.param.u64 end, [nanos];
    mov.u64 now, %globaltimer;
    add.u64 end, end, now;
again:
    mov.u64 now, %globaltimer;
    setp.lt.u64 early, now, end;
    @early bra again;
    ret;
}";

/// Far longer than any of the calls takes by itself. The simulator needs none, since it runs a kernel
/// only when something waits.
const SPIN_NANOS: u64 = 250_000_000;

/// Makes `call` behind a kernel. Returns whether it waited for that, and whether its window passed.
unsafe fn behind_a_kernel(spin: CUfunction, call: impl FnOnce() -> CUresult) -> (bool, bool) {
    let mut nanos = SPIN_NANOS * u64::from(backend() == Some(Backend::Cuda));
    unsafe {
        let (finished, scratch) = (get(|out| cuEventCreate(out, 0)), upload(&[0]));
        ok(cuCtxSynchronize());
        ok(launch(spin, null_mut(), &mut [address_of(&mut nanos)]));
        ok(cuEventRecord(finished, null_mut()));
        let window = Window::open("call", Budget::new().max(Counter::Syncs, 0));
        // A window with no device work never passes.
        ok(cuMemsetD32Async(scratch, 0, 1, null_mut()));
        ok(call());
        let waited = cuEventQuery(finished) == CUDA_SUCCESS;
        (waited, window.close().verdict() == Verdict::Pass)
    }
}

#[test]
fn no_call_that_waits_passes_for_one_that_does_not() {
    let _own = Own::new();
    let mut ordinary = vec![0_u8; 1 << 16];
    unsafe {
        let module = |ptx: &CStr| get(|out| cuModuleLoadData(out, ptx.as_ptr().cast()));
        let spin = get(|out| cuModuleGetFunction(out, module(SPIN), c"spin".as_ptr()));
        let (a, b, stream) = (upload(&[0]), upload(&[0]), null_mut());
        let (pageable, locked) = (ordinary.as_mut_ptr().cast(), pinned(0).cast());
        let (spare, spare_locked, loaded) = (upload(&[0]), pinned(0).cast(), module(PTX));
        let apart = non_blocking_stream();
        let pooled = get(|out| cuMemAllocAsync(out, 4, apart));

        let mut wrong = Vec::new();
        macro_rules! check {
            ($($passes:literal: $($call:expr),+;)+) => {$($(
                let (waited, passed) = behind_a_kernel(spin, || $call);
                if passed != $passes || waited && passed {
                    wrong.push((stringify!($call), waited, passed));
                }
            )+)+};
        }
        check! {
            true:
                cuMemcpyDtoD_v2(a, b, 4),
                cuMemsetD32_v2(a, 0, 1),
                cuMemcpyHtoDAsync_v2(a, locked, 4, stream),
                cuMemcpyDtoHAsync_v2(locked, a, 4, stream),
                cuMemAlloc_v2(&mut 0, 1 << 24),
                cuMemAllocAsync(&mut 0, 4, stream),
                cuMemFreeAsync(pooled, apart),
                cuMemAllocHost_v2(&mut null_mut(), 4),
                cuMemGetInfo_v2(&mut 0, &mut 0),
                cuStreamCreate(&mut null_mut(), 0),
                cuModuleGetFunction(&mut null_mut(), loaded, c"follow".as_ptr());
            false:
                cuMemcpyHtoD_v2(a, locked, 4),
                cuMemcpyDtoH_v2(pageable, a, 4),
                cuMemcpyDtoHAsync_v2(pageable, a, 4, stream),
                cuMemcpyAsync(locked as u64, spare_locked as u64, 4, stream),
                cuMemsetD32_v2(locked as u64, 0, 1),
                cuMemsetD32_v2(managed(0) as u64, 0, 1),
                cuMemcpy(managed(0) as u64, a, 4),
                cuMemFree_v2(spare),
                cuMemFreeHost(spare_locked),
                cuModuleLoadData(&mut null_mut(), PTX.as_ptr().cast()),
                cuModuleUnload(loaded),
                cuCtxSetLimit(CUlimit::CU_LIMIT_STACK_SIZE, 2048);
        }
        assert_eq!(wrong, [], "the call, whether it waited, whether it passed");
        assert_eq!(behind_a_kernel(spin, || cuCtxSynchronize()), (true, false));
    }
}
