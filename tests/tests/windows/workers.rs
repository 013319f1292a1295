//! Threads that join a window, and those that do not.

use super::*;

#[test]
fn rayon_workers_count_once_each_and_in_enclosing_windows_too() {
    let rig = Rig::new();
    let outer = observe();
    let window = Window::open("parallel", Budget::new().max(DtohCalls, 63));
    let handle = window.handle();
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(3)
        .build()
        .unwrap();
    pool.install(|| {
        (0..63)
            .into_par_iter()
            .for_each(|_| _ = handle.run(|| rig.enter().download()))
    });
    handle.run(|| handle.run(|| rig.download()));
    rig.launch();

    let outcome = window.close();
    let totals = outcome.totals();
    assert_eq!(
        (totals.dtoh_calls, totals.launches, totals.round_trips),
        (64, 1, 1)
    );
    assert_eq!(outcome.report().windows[0].offenders(DtohCalls).count(), 1);
    assert_eq!(outer.close().totals(), totals);
}

#[test]
fn a_worker_that_outlives_its_window_changes_nothing() {
    let (rig, own) = (Rig::new(), Rig::new());
    let window = Window::builder("short")
        .budget(Budget::new().max(DtohCalls, 1))
        .deny()
        .open();
    let handle = window.handle();
    std::thread::scope(|scope| {
        let ((to_main, from_worker), (to_worker, from_main)) = (mpsc::channel(), mpsc::channel());
        let own = &own;
        scope.spawn(move || {
            let _joined = handle.join();
            to_main.send(own.enter().download()).unwrap();
            let () = from_main.recv().unwrap();
            handle.run(|| to_main.send(own.download()).unwrap());
        });
        from_worker.recv().unwrap();
        assert_eq!(window.close().totals().dtoh_calls, 1);

        let next = Window::open("next", Budget::resident());
        rig.launch();
        to_worker.send(()).unwrap();
        from_worker.recv().unwrap();
        next.close().assert_pass();
    });
}

#[test]
fn an_outsiders_copy_counts_before_the_launch_too_and_can_be_waived() {
    let rig = Rig::new();
    let run = |budget| {
        let window = Window::open("fed by a loader", budget);
        std::thread::scope(|scope| _ = scope.spawn(|| rig.enter().upload(4)));
        rig.launch();
        window.close()
    };
    assert_eq!(run(Budget::resident()).verdict(), Verdict::Inconclusive);
    run(Budget::new().max(DtohCalls, 0)).assert_pass();
    let waived = run(Budget::resident().waive(Gap::UnjoinedThread));
    waived.assert_pass();
    assert!(waived.to_string().contains("unjoined_thread"), "{waived}");
    assert_next_window_is_clean(&rig);
}

#[test]
fn an_outsider_cannot_reach_the_results_through_a_staging_copy_or_a_launch_of_its_own() {
    let (rig, other) = (Rig::new(), Rig::new());
    let verdict = |inside: &dyn Fn(), outside: &(dyn Fn() + Sync)| {
        let window = Window::open("step", Budget::resident());
        rig.launch();
        inside();
        std::thread::scope(|scope| {
            _ = scope.spawn(|| (other.enter(), outside(), other.download()))
        });
        window.close().verdict()
    };
    let stage = || other.total.index(..).copy_from(&rig.total).unwrap();
    let carry_on = || {
        other
            .launch_on(rig.values.as_device_ptr().as_raw())
            .unwrap()
    };
    assert_eq!(verdict(&|| {}, &|| other.launch()), Verdict::Pass);
    assert_eq!(verdict(&stage, &|| {}), Verdict::Inconclusive);
    assert_eq!(verdict(&|| {}, &stage), Verdict::Inconclusive);
    assert_eq!(verdict(&|| {}, &carry_on), Verdict::Inconclusive);

    // Only a budget of its own makes the thread a parallel test.
    let within = |window: WindowBuilder| {
        verdict(&|| {}, &|| {
            let own = window.clone().open();
            carry_on();
            let _ = own.close();
        })
    };
    assert_eq!(
        within(Window::builder("test").budget(Budget::resident())),
        Verdict::Pass
    );
    assert_eq!(within(Window::builder("timing")), Verdict::Inconclusive);
    let outer = Window::open("outer", Budget::resident());
    let handle = outer.handle();
    assert_eq!(
        verdict(&|| {}, &|| handle.run(carry_on)),
        Verdict::Inconclusive
    );
    let _ = outer.close();
}

#[test]
fn a_joined_job_taken_up_inside_an_exemption_is_not_exempt() {
    let rig = Rig::new();
    let window = observe();
    window.exempt("save", || {
        (window.handle().run(|| rig.download()), rig.upload(1))
    });
    assert_eq!(
        (window.totals().dtoh_calls, window.totals().htod_calls),
        (1, 0)
    );
}
