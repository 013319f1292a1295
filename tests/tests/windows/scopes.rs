//! Nesting, exemptions and deny mode.

use super::*;

#[test]
fn nested_windows_count_for_themselves_in_any_closing_order() {
    let rig = Rig::new();
    let outer = observe();
    rig.download();
    let inner = observe();
    rig.launch();
    let outer = *outer.close().totals();
    rig.launch();
    let inner = *inner.close().totals();
    assert_eq!(
        (outer.launches, outer.dtoh_calls, outer.round_trips),
        (1, 1, 1)
    );
    assert_eq!(
        (inner.launches, inner.dtoh_calls, inner.round_trips),
        (2, 0, 0)
    );
    assert_next_window_is_clean(&rig);
}

#[test]
fn an_exemption_is_shown_and_holds_for_its_own_window_only() {
    let rig = Rig::new();
    let outer = Window::open("outer", Budget::resident());
    let inner = Window::builder("inner")
        .budget(Budget::resident().max(RoundTrips, 0))
        .deny()
        .open();
    for _ in 0..2 {
        inner.exempt("checkpoint", || rig.download());
        rig.launch();
    }
    let inner = inner.close();
    inner.assert_pass();
    let exemptions = &inner.report().windows[0].exemptions;
    assert_eq!(
        (exemptions[0].name.as_str(), exemptions[0].totals.dtoh_bytes),
        ("checkpoint", 16)
    );
    assert!(inner.to_string().contains("checkpoint"));
    assert_eq!(outer.close().verdict(), Verdict::Fail);
}

#[test]
fn an_exempt_launch_meets_no_minimum_and_a_panic_ends_the_exemption() {
    let rig = Rig::new();
    let window = Window::open("window", Budget::resident());
    let panics = || {
        window.exempt("set-up", || {
            (
                rig.launch(),
                gpu_ledger::launch_metadata(|| panic!("on purpose")),
            )
        })
    };
    assert!(catch_unwind(AssertUnwindSafe(panics)).is_err());
    rig.upload(1);
    let outcome = window.close();
    assert_eq!(
        (outcome.totals().launches, outcome.totals().htod_calls),
        (0, 1)
    );
    assert_eq!(outcome.verdict(), Verdict::Fail);
}

#[test]
fn deny_mode_refuses_the_call_and_fails_even_if_that_is_ignored() {
    let rig = Rig::new();
    let window = Window::builder("strict")
        .budget(Budget::resident().max(DtohCalls, 1))
        .deny()
        .open();
    rig.launch();
    assert_eq!(rig.download(), Rig::SUM);
    let mut untouched = [7];
    for _ in 0..20 {
        assert_eq!(
            rig.total.copy_to(&mut untouched),
            Err(CudaError::NotPermitted)
        );
    }
    let message = gpu_ledger::last_error().unwrap().to_string();
    assert!(
        message.contains("\"strict\"") && message.contains("dtoh_calls"),
        "{message}"
    );

    let outcome = window.close();
    assert_eq!(
        (untouched, outcome.totals().dtoh_calls, outcome.verdict()),
        ([7], 1, Verdict::Fail)
    );
    assert_eq!(outcome.report().windows[0].denied.dtoh_calls, 20);
    assert_eq!(rig.download(), Rig::SUM);
}

#[test]
fn deny_mode_counts_a_free_but_lets_it_through() {
    let _rig = Rig::new();
    let buffer = DeviceBuffer::<u8>::zeroed(8).unwrap();
    let window = Window::builder("strict")
        .budget(Budget::new().max(Syncs, 0))
        .deny()
        .open();
    assert!(DeviceBuffer::drop(buffer).is_ok());
    assert_eq!(window.close().verdict(), Verdict::Fail);
}

#[test]
fn only_calls_beyond_the_limit_are_offenders() {
    let rig = Rig::new();
    let window = Window::open("two allowed", Budget::new().max(DtohCalls, 2));
    rig.total.as_host_vec().unwrap();
    rig.total.as_host_vec().unwrap();
    let line = line!() + 2;
    for _ in 0..100 {
        rig.total.as_host_vec().unwrap();
    }
    let report = window.close().report();
    let sites: Vec<_> = report.windows[0]
        .offenders(DtohCalls)
        .map(|site| site.line)
        .collect();
    assert_eq!(sites, [Some(line)]);
}

#[test]
fn the_first_byte_beyond_a_limit_is_blamed_and_denied() {
    let rig = Rig::new();
    let budget = Budget::new().max(DtohBytes, 16);
    let window = Window::open("bytes", budget);
    let sums = [(); 3].map(|()| rig.download());
    let report = window.close().report();
    let blamed = Vec::from_iter(report.windows[0].sites.iter().map(|site| site.count));
    assert_eq!((sums, blamed), ([0; 3], vec![1]));

    let window = Window::builder("bytes").budget(budget).deny().open();
    let allowed = [(); 3].map(|()| rig.total.as_host_vec().is_ok());
    assert_eq!(allowed, [true, true, false]);
    assert_eq!(window.close().verdict(), Verdict::Fail);
}
