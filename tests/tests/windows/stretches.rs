//! A budget over every few turns of a loop.

use super::*;

/// Runs a turn for each character, which downloads if that is `d`. The first is a warm-up.
fn one_in_four(turns: &str) -> gpu_ledger::IterationsOutcome {
    let rig = Rig::new();
    let mut steps = Window::builder("step")
        .iterations(1)
        .every(4, Budget::new().max(DtohCalls, 1));
    for turn in turns.chars() {
        steps.run(|_| {
            rig.launch();
            if turn == 'd' {
                rig.total.as_host_vec().unwrap();
            }
        });
    }
    steps.finish()
}

#[test]
fn any_four_turns_in_a_row_are_held_to_it() {
    for (turns, verdict) in [
        ("dd...d...d", Verdict::Pass),
        (".....", Verdict::Pass),
        // Blocks of four would each have one.
        ("....dd...", Verdict::Fail),
        ("......d..d", Verdict::Fail),
        ("....", Verdict::Fail),
    ] {
        assert_eq!(one_in_four(turns).verdict(), verdict, "{turns}");
    }
}

#[test]
fn the_first_stretch_that_breaks_it_is_shown_with_its_lines() {
    let outcome = one_in_four(".......d.d..d.d");
    let report = outcome.report();
    let stretch = report.windows.last().unwrap();
    assert_eq!(stretch.name, "step, turns 7 to 10");
    let site = stretch.offenders(DtohCalls).next().unwrap();
    assert!(
        site.count == 2 && site.file.as_ref().unwrap().ends_with("stretches.rs"),
        "{outcome}"
    );
}
