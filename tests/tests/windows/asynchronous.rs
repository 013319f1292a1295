//! Windows that follow futures.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

use super::*;

/// Is pending once.
async fn yield_now() {
    let mut has_yielded = false;
    poll_fn(|_| match std::mem::replace(&mut has_yielded, true) {
        true => Poll::Ready(()),
        false => Poll::Pending,
    })
    .await;
}

fn poll<F: Future>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

async fn audit(work: impl Future<Output = ()>) -> gpu_ledger::Outcome {
    let window = Window::builder("task")
        .budget(Budget::resident())
        .open_async();
    window.follow(work).await;
    window.close()
}

#[test]
fn two_tasks_on_one_thread_are_not_charged_for_each_other() {
    let (clean, leaky) = (Rig::new(), Rig::new());
    let mut first = pin!(audit(async {
        clean.launch();
        yield_now().await;
        clean.launch();
    }));
    let mut second = pin!(audit(async {
        leaky.launch();
        yield_now().await;
        leaky.download();
    }));
    assert!(poll(first.as_mut()).is_pending() && poll(second.as_mut()).is_pending());
    // Between the polls, this thread is in neither.
    Rig::new().download();
    let (Poll::Ready(second), Poll::Ready(first)) = (poll(second), poll(first)) else {
        panic!("each yields once");
    };
    first.assert_pass();
    assert_eq!(second.verdict(), Verdict::Fail);
    let counts =
        [first, second].map(|outcome| (outcome.totals().launches, outcome.totals().dtoh_calls));
    assert_eq!(counts, [(2, 0), (1, 1)]);
}

#[test]
fn a_task_is_followed_from_thread_to_thread() {
    let rig = Rig::new();
    let mut task = pin!(audit(async {
        rig.enter().launch();
        yield_now().await;
        rig.enter().download();
    }));
    assert!(poll(task.as_mut()).is_pending());
    let Poll::Ready(outcome) =
        std::thread::scope(|scope| scope.spawn(|| poll(task)).join().unwrap())
    else {
        panic!("it yields once");
    };
    assert_eq!(
        (outcome.totals().launches, outcome.totals().dtoh_calls),
        (1, 1)
    );
    assert!(outcome.to_string().contains("src/lib.rs:"), "{outcome}");
}

#[test]
fn an_unfinished_task_prevents_a_pass_and_a_cancelled_one_counts_its_frees() {
    let rig = Rig::new();
    let run = |cancels: bool| {
        let window = Window::builder("task")
            .budget(Budget::resident())
            .open_async();
        let mut task = Some(Box::pin(window.follow(async {
            let _scratch = cust::memory::DeviceBuffer::<u8>::zeroed(8).unwrap();
            rig.launch();
            yield_now().await;
        })));
        assert!(poll(task.as_mut().unwrap().as_mut()).is_pending());
        task.take_if(|_| cancels);
        let outcome = window.close();
        (
            outcome.verdict(),
            outcome.totals().syncs,
            outcome.totals().retained_bytes,
        )
    };
    assert_eq!(
        [false, true].map(run),
        [(Verdict::Inconclusive, 0, 8), (Verdict::Pass, 1, 0)]
    );
}

#[test]
fn making_the_future_is_a_part_of_the_window() {
    struct Eager<'a>(&'a Rig);
    impl IntoFuture for Eager<'_> {
        type Output = ();
        type IntoFuture = std::future::Ready<()>;

        fn into_future(self) -> Self::IntoFuture {
            self.0.download();
            std::future::ready(())
        }
    }
    let (rig, window) = (Rig::new(), Window::builder("task").open_async());
    assert!(poll(pin!(window.follow(Eager(&rig)))).is_ready());
    assert_eq!(window.close().totals().dtoh_calls, 1);
}

#[test]
fn an_unfinished_task_keeps_the_enclosing_window_from_passing() {
    let (rig, outer) = (Rig::new(), Window::open("outer", Budget::resident()));
    rig.launch();
    let inner = Window::builder("task").open_async();
    let _later = inner.follow(async { rig.download() });
    assert_eq!(outer.close().verdict(), Verdict::Inconclusive);
}
