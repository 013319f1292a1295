//! Windows and calls that end badly.

use super::*;

#[test]
fn a_panic_or_a_drop_leaves_the_enclosing_and_the_next_window_right() {
    let rig = Rig::new();
    let outer = observe();
    let panics = || {
        let _window = Window::builder("doomed")
            .budget(Budget::resident())
            .deny()
            .time_kernels()
            .open();
        rig.launch();
        panic!("on purpose");
    };
    assert!(catch_unwind(AssertUnwindSafe(panics)).is_err());
    drop(observe());
    rig.download();
    assert_eq!(
        (outer.totals().launches, outer.close().totals().dtoh_calls),
        (1, 1)
    );
    assert_next_window_is_clean(&rig);
}

#[test]
fn a_call_that_fails_moved_nothing() {
    let rig = Rig::new();
    let window = Window::open("window", Budget::resident());
    rig.launch();
    // SAFETY: the driver refuses the null source.
    let result = unsafe { cust::sys::cuMemcpyDtoH_v2(address_of(&mut 0_u64), 0, 8) };
    assert_ne!(result, cust::sys::CUresult::CUDA_SUCCESS);
    let outcome = window.close();
    assert_eq!(
        *outcome.totals(),
        Totals::ZERO.plus(Launches, 1).plus(LaunchCalls, 1)
    );
    assert_eq!(outcome.report().windows[0].failed_calls, 1);
    assert_next_window_is_clean(&rig);
}

#[test]
fn a_loop_that_ends_in_its_warm_up_or_in_a_panic_does_not_pass() {
    let rig = Rig::new();
    let steps = |warm_up| {
        Window::builder("step")
            .budget(Budget::resident())
            .iterations(warm_up)
    };
    let mut short = steps(1);
    short.run(|_| rig.launch());
    assert_eq!(short.finish().verdict(), Verdict::Fail);
    assert_eq!(steps(0).finish().verdict(), Verdict::Fail);

    let mut broken = steps(0);
    broken.run(|_| rig.launch());
    assert!(catch_unwind(AssertUnwindSafe(|| broken.run(|_| panic!("on purpose")))).is_err());
    assert_eq!(broken.finish().verdict(), Verdict::Inconclusive);
}
