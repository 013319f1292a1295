//! A window does not pass on a kernel that faults, even if the program never waits for it.

use gpu_ledger::{Budget, Counter, Gap, Outcome, Verdict, Window};

use super::*;

fn open() -> Window {
    Window::open("step", Budget::new().min(Counter::Launches, 1))
}

/// Launches a kernel that stores `offset` bytes into an allocation of four.
fn store_at(offset: u64, stream: CUstream) {
    unsafe {
        let address = get(|out| cuMemAlloc_v2(out, 4));
        ok(store(kernel(c"store"), stream, address + offset, 0));
    }
}

#[track_caller]
fn assert_fault(outcome: Outcome, words: &str) {
    assert_eq!(outcome.verdict(), Verdict::Inconclusive);
    assert!(outcome.gaps().contains(Gap::DeviceFault));
    // Each launch loads its module, and nothing else waits.
    assert_eq!(outcome.totals().syncs, outcome.totals().launches);
    assert!(outcome.to_string().contains(words), "{outcome}");
}

#[test]
fn the_close_finds_the_fault_and_the_program_still_hears_of_it_at_its_wait() {
    let _own = simulated();
    let window = open();
    store_at(4, non_blocking_stream());
    store_at(0, null_mut());
    assert_fault(window.close(), "out-of-bounds write");
    store_at(0, null_mut());
    assert_eq!(unsafe { cuCtxSynchronize() }, CUDA_ERROR_ILLEGAL_ADDRESS);
}

#[test]
fn so_it_does_for_a_worker_an_exemption_a_dead_context_and_an_earlier_launch() {
    let ways: [fn(&Own) -> Window; 4] = [
        |own| {
            let (window, context) = (open(), own.0 as usize);
            let handle = window.handle();
            on_another_thread(|| {
                ok(unsafe { cuCtxSetCurrent(context as _) });
                handle.run(|| store_at(4, null_mut()));
            });
            window
        },
        |_| {
            let window = open();
            store_at(0, null_mut());
            window.exempt("set-up", || store_at(4, null_mut()));
            window
        },
        |_| {
            let (window, _brief) = (open(), simulated());
            store_at(4, null_mut());
            window
        },
        |_| {
            store_at(4, null_mut());
            let window = open();
            store_at(0, null_mut());
            window
        },
    ];
    for way in ways {
        let outcome = way(&simulated()).close();
        assert!(outcome.gaps().contains(Gap::DeviceFault), "{outcome}");
    }
}

#[test]
fn so_does_a_fill_whose_memory_is_freed_first() {
    let _own = simulated();
    let window = open();
    store_at(0, null_mut());
    unsafe {
        let address = get(|out| cuMemAlloc_v2(out, 4));
        ok(cuMemsetD32Async(address, 0, 1, non_blocking_stream()));
        ok(cuMemFreeAsync(address, null_mut()));
    }
    assert_fault(window.close(), "not ordered before the free");
}

#[test]
fn an_injected_failure_counts_too() {
    let _own = simulated();
    let window = open();
    let injection = inject(Failure::Launch, 0);
    store_at(0, null_mut());
    drop(injection);
    store_at(0, null_mut());
    assert_fault(window.close(), "injected");
}

#[test]
fn the_close_runs_no_other_work_and_shows_the_host_nothing() {
    let _faulty = simulated();
    store_at(4, null_mut());
    let _own = simulated();
    unsafe {
        let (address, other) = (upload(&[5]), non_blocking_stream());
        ok(cuCtxSynchronize());
        ok(cuMemsetD32Async(address, 6, 1, other));
        let window = open();
        store_at(0, null_mut());
        let host = pinned(0);
        ok(cuMemcpyDtoHAsync_v2(host.cast(), address, 4, null_mut()));
        window.close().assert_pass();
        assert_eq!((host.read(), download(address)), (0, [5]));
    }
}
