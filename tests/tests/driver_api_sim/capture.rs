//! Stream capture, and what it forbids.

use CUstreamCaptureMode::{
    CU_STREAM_CAPTURE_MODE_GLOBAL as GLOBAL, CU_STREAM_CAPTURE_MODE_RELAXED as RELAXED,
    CU_STREAM_CAPTURE_MODE_THREAD_LOCAL as THREAD_LOCAL,
};

use super::graphs::{add, captured, counted, instantiate, settled};
use super::*;

unsafe fn order(later: CUstream, earlier: CUstream) -> CUresult {
    unsafe { cuStreamWaitEvent(later, mark(earlier), 0) }
}

unsafe fn mark(stream: CUstream) -> CUevent {
    let event = get(|out| unsafe { cuEventCreate(out, 0) });
    ok(unsafe { cuEventRecord(event, stream) });
    event
}

#[test]
fn a_capture_forks_and_joins_through_events() {
    let _own = simulated();
    unsafe {
        let (address, side) = (settled([1, 0, 0]), non_blocking_stream());
        let graph = captured(|main| {
            add(main, address, address, 1);
            ok(order(side, main));
            add(side, address + 4, address, 10);
            add(main, address + 8, address, 20);
            ok(order(main, side));
            add(main, address, address + 4, 100);
        });
        assert_eq!(download(address), [1, 0, 0]);
        assert_eq!(
            get(|out| cuGraphGetEdges(graph, null_mut(), null_mut(), out)),
            4
        );
        let exec = instantiate(graph, 0);
        // A launch follows the one before, whichever stream that was on.
        ok(cuGraphLaunch(exec, side));
        assert_eq!(counted(exec).launches, 4);
        assert_eq!(download(address), [223, 123, 133]);
    }
}

#[test]
fn a_forbidden_call_fails_and_invalidates_the_capture() {
    type Call = fn(CUstream, u64) -> CUresult;
    const UNSUPPORTED: CUresult = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    let _own = simulated();
    unsafe {
        let cases: [(Call, CUresult); 8] = [
            (|stream, _| cuStreamSynchronize(stream), UNSUPPORTED),
            (|stream, _| cuStreamQuery(stream), UNSUPPORTED),
            (|_, _| cuCtxSynchronize(), UNSUPPORTED),
            (
                |stream, _| cuEventQuery(mark(stream)),
                CUDA_ERROR_CAPTURED_EVENT,
            ),
            (
                |_, address| cuMemsetD8_v2(address, 0, 1),
                CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
            ),
            (
                |stream, _| order(stream, non_blocking_stream()),
                CUDA_ERROR_STREAM_CAPTURE_ISOLATION,
            ),
            (
                |stream, _| {
                    let other = non_blocking_stream();
                    ok(cuStreamBeginCapture_v2(other, RELAXED));
                    (order(stream, other), ok(cuStreamDestroy_v2(other))).0
                },
                CUDA_ERROR_STREAM_CAPTURE_MERGE,
            ),
            (
                |stream, _| {
                    let other = non_blocking_stream();
                    ok(order(other, stream));
                    cuStreamEndCapture(other, &mut null_mut())
                },
                CUDA_ERROR_STREAM_CAPTURE_UNMATCHED,
            ),
        ];
        let (stream, address) = (get(|out| cuStreamCreate(out, 0)), settled([0]));
        for (call, code) in cases {
            ok(cuStreamBeginCapture_v2(stream, RELAXED));
            assert_eq!(call(stream, address), code);
            assert_codes! {
                cuMemsetD8Async(address, 0, 1, stream) => CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
                cuStreamEndCapture(stream, &mut null_mut()) => CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
                cuStreamSynchronize(stream) => CUDA_SUCCESS;
            }
        }
    }
}

#[test]
fn a_capture_begins_and_ends_once_with_its_forks_joined() {
    let _own = simulated();
    unsafe {
        let (stream, side, address) = (non_blocking_stream(), non_blocking_stream(), settled([0]));
        assert_codes! {
            cuStreamBeginCapture_v2(null_mut(), RELAXED) => CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
            cuStreamEndCapture(stream, &mut null_mut()) => CUDA_ERROR_ILLEGAL_STATE;
            cuStreamBeginCapture_v2(stream, RELAXED) => CUDA_SUCCESS;
            cuStreamBeginCapture_v2(stream, RELAXED) => CUDA_ERROR_ILLEGAL_STATE;
            order(side, stream) => CUDA_SUCCESS;
            cuMemsetD8Async(address, 0, 1, side) => CUDA_SUCCESS;
            cuStreamEndCapture(stream, &mut null_mut()) => CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
            cuStreamQuery(side) => CUDA_SUCCESS;
        }
    }
}

#[test]
fn the_modes_decide_which_threads_may_allocate() {
    alone(
        "capture::the_modes_decide_which_threads_may_allocate",
        || unsafe {
            let own = simulated();
            let (context, stream) = (own.0 as usize, non_blocking_stream());
            let may_allocate = |mut mode| {
                ok(cuCtxSetCurrent(context as _));
                ok(cuThreadExchangeStreamCaptureMode(&mut mode));
                let code = cuMemAlloc_v2(&mut 0, 4);
                ok(cuThreadExchangeStreamCaptureMode(&mut mode));
                code == CUDA_SUCCESS
            };
            // The capture's mode and the thread's; whether its own thread may, and whether another.
            for (capture, thread, own_may, other_may) in [
                (GLOBAL, GLOBAL, false, false),
                (GLOBAL, THREAD_LOCAL, false, true),
                (GLOBAL, RELAXED, true, true),
                (THREAD_LOCAL, GLOBAL, false, true),
                (RELAXED, GLOBAL, true, true),
            ] {
                ok(cuStreamBeginCapture_v2(stream, capture));
                assert_eq!(may_allocate(thread), own_may);
                let handle = stream as usize;
                on_another_thread(|| {
                    assert_eq!(may_allocate(thread), other_may);
                    let code = cuStreamEndCapture(handle as _, &mut null_mut());
                    assert_eq!(
                        code == CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD,
                        capture != RELAXED
                    );
                });
                assert_eq!(
                    cuStreamEndCapture(stream, &mut null_mut()) == CUDA_SUCCESS,
                    own_may && capture != RELAXED
                );
            }
        },
    );
}
