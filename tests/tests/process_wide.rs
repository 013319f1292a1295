//! A process-wide window would count any other test of its binary, so this one is alone.

use std::cell::RefCell;

use cust::memory::DeviceBuffer;
use gpu_ledger::{Budget, Verdict, Window};
use gpu_ledger_tests::Rig;

#[test]
fn it_counts_threads_that_never_joined_to_their_last_call_and_outlives_the_context() {
    thread_local!(static CACHE: RefCell<Option<DeviceBuffer<u8>>> = const { RefCell::new(None) });
    let rig = Rig::new();
    let window = Window::builder("service")
        .budget(Budget::resident())
        .process_wide()
        .time_kernels()
        .open();
    std::thread::scope(|scope| {
        let work = || {
            // Made before this thread's first driver call, so freed after the ledger's own state.
            CACHE.with_borrow_mut(|cache| *cache = (rig.enter(), DeviceBuffer::zeroed(8).ok()).1);
            rig.download();
            rig.launch();
        };
        // Unlike the end of a scope, `join` waits for a thread's destructors.
        [scope.spawn(work), scope.spawn(work)]
            .into_iter()
            .for_each(|worker| worker.join().unwrap());
    });
    let totals = window.totals();
    assert_eq!(
        (
            totals.dtoh_calls,
            totals.launches,
            totals.allocs,
            totals.syncs
        ),
        (2, 2, 2, 4)
    );

    drop(rig);
    let outcome = window.close();
    assert_eq!(outcome.verdict(), Verdict::Fail);
    assert_eq!(outcome.kernel_timing().unwrap().cuda_event_pairs, 2);
}
