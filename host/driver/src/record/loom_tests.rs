//! Every interleaving of the code that threads share: `RUSTFLAGS="--cfg loom" cargo test --lib loom`.

use std::sync::Arc;

use gpu_ledger_abi::{Handle, Kind};
use gpu_ledger_core::{Budget, Counter, CounterSet, Direction, Gap, Op};
use loom::thread::{Builder, JoinHandle};

use super::options::Options;
use super::recording::Recording;
use super::shared::{change_shared, shared};
use super::thread::ThreadState;
use super::window::OpenWindow;

const DOWNLOAD: Op = Op::blocking_copy(Direction::DeviceToHost, 8);
const LAUNCH: Op = Op::Launch {
    kernel: 1,
    nanos: Some(0),
};

fn spawn(work: impl FnOnce() + Send + 'static) -> JoinHandle<()> {
    Builder::new().stack_size(1 << 20).spawn(work).unwrap()
}

fn model(test: fn()) {
    let mut model = loom::model::Builder::new();
    (model.preemption_bound, model.max_branches) = (Some(3), 100_000);
    // Taking a stack trace needs more stack than loom gives its first thread.
    model.check(move || spawn(test).join().unwrap());
}

fn open(options: Options) -> Arc<OpenWindow> {
    let window = Arc::new(OpenWindow::new(options, Vec::new()));
    change_shared().open(Arc::clone(&window));
    window
}

fn close(window: &Arc<OpenWindow>) -> Recording {
    let mut shared = change_shared();
    shared.close(window);
    window.close().0
}

/// Joins, does `op` and leaves, as a worker does.
fn visit(window: &Arc<OpenWindow>, op: Op) {
    let counters = window.add_thread(None);
    window.record(&counters, "call", op, true);
    window.retire(&counters);
}

fn visitor(window: &Arc<OpenWindow>, op: Op) -> JoinHandle<()> {
    let window = Arc::clone(window);
    spawn(move || visit(&window, op))
}

#[test]
fn two_workers_that_break_a_limit_only_together_are_both_counted() {
    model(|| {
        let budget = Budget::new().max(Counter::DtohCalls, 1);
        let window = open(Options {
            budget,
            ..Options::default()
        });
        let worker = visitor(&window, DOWNLOAD);
        visit(&window, DOWNLOAD);
        worker.join().unwrap();
        let totals = *close(&window).tally.totals();
        assert_eq!((totals.dtoh_calls, totals.dtoh_bytes), (2, 16));
    });
}

#[test]
fn a_download_is_one_round_trip_however_many_threads_launch_after_it() {
    model(|| {
        let window = open(Options::default());
        visit(&window, DOWNLOAD);
        let worker = visitor(&window, LAUNCH);
        visit(&window, LAUNCH);
        worker.join().unwrap();
        assert_eq!(close(&window).tally.totals().round_trips, 1);
    });
}

#[test]
fn a_worker_that_leaves_during_the_close_is_counted_exactly_once() {
    model(|| {
        let window = open(Options::default());
        let counters = window.add_thread(None);
        window.record(&counters, "call", DOWNLOAD, true);
        let leaving = Arc::clone(&window);
        let worker = spawn(move || leaving.retire(&counters));
        assert_eq!(close(&window).tally.totals().dtoh_calls, 1);
        worker.join().unwrap();
    });
}

#[test]
fn a_thread_with_an_old_cache_finds_a_new_process_wide_window() {
    model(|| {
        let mut thread = ThreadState::new();
        let other = spawn(|| drop(open(Options::default())));
        thread.refresh();
        let window = open(Options {
            process_wide: true,
            ..Options::default()
        });
        let worker = spawn(move || {
            thread.refresh();
            thread.fallback("why");
        });
        [other, worker]
            .into_iter()
            .for_each(|thread| thread.join().unwrap());
        assert_eq!(close(&window).tally.totals().cpu_fallbacks, 1);
    });
}

#[test]
fn an_outsiders_copy_and_a_launch_meet_in_either_order() {
    model(|| {
        let region = change_shared()
            .regions
            .add(8192..9000, Kind::Device, Handle::NULL, 0);
        let window = open(Options::default());
        let outsider = spawn(|| {
            let mut thread = ThreadState::new();
            thread.refresh();
            thread.note_copy(8200, DOWNLOAD);
        });
        shared().note_use(&region, |_| (true, CounterSet::EMPTY));
        outsider.join().unwrap();
        assert!(
            close(&window)
                .tally
                .gaps()
                .get(Gap::UnjoinedThread)
                .contains(Counter::DtohCalls)
        );
    });
}
