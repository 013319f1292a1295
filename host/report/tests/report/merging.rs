//! A total keeps every exemption, fallback reason and kernel of its parts, however many they have.

use std::ops::Range;

use gpu_ledger_core::{Counter, Totals};
use gpu_ledger_report::{Exemption, KernelStats, WindowReport};

use crate::{job, run};

fn with_names(numbers: impl IntoIterator<Item = u64>) -> WindowReport {
    let mut window = WindowReport::new("step");
    for name in numbers.into_iter().map(|number| format!("n{number}")) {
        let totals = Totals::ZERO.plus(Counter::Syncs, 1);
        window.exemptions.push(Exemption::new(&name, totals));
        window.kernels.push(KernelStats::new(&*name, 1, None));
        window.fallback_reasons.push(name);
    }
    window
}

fn assert_sums(total: &WindowReport, sums: impl IntoIterator<Item = (u64, u64)>) {
    let sums = Vec::from_iter(sums.into_iter().map(|(n, sum)| (format!("n{n}"), sum)));
    let sums = || sums.iter().map(|(name, sum)| (&**name, *sum));
    let exempt = total.exemptions.iter().map(|e| (&*e.name, e.totals.syncs));
    assert!(exempt.eq(sums()));
    assert!(total.kernels.iter().map(|k| (&*k.name, k.count)).eq(sums()));
    assert!(total.fallback_reasons.iter().eq(sums().map(|sum| sum.0)));
}

#[test]
fn equal_names_are_added_up_in_the_order_of_their_first_use() {
    let report = run([with_names([2, 1, 2]), with_names([]), with_names([3, 1, 3])]);
    assert_sums(&report.total, [(2, 2), (1, 2), (3, 2)]);
}

/// A search of the list for each entry would make billions of comparisons here.
#[test]
fn long_lists_are_merged_and_shown_whole() {
    let rank = |numbers: Range<u64>| run([with_names(numbers)]);
    let report = job([rank(0..20_000), rank(10_000..30_000)]);
    let sum = |number| 1 + u64::from((10_000..20_000).contains(&number));
    assert_sums(&report.total, (0..30_000).map(|n| (n, sum(n))));
    let text = report.to_string();
    assert_eq!(text.matches("fell back to the CPU: n").count(), 30_000);
}
