//! Every sum and difference, against the same arithmetic in 128 bits.

use gpu_ledger_core::*;
use proptest::collection::vec;
use proptest::prelude::*;

use crate::label;
use crate::strategies::{Row, row, seeded};

fn exact_add<T: Row<N>, const N: usize>(left: T, right: T) -> Result<T> {
    let mut sum = [0; N];
    for (index, (name, max)) in T::FIELDS.into_iter().enumerate() {
        let (field, left, right) = (label(name), left.row()[index], right.row()[index]);
        if u128::from(left) + u128::from(right) > max.into() {
            return Err(ErrorKind::Overflow { field, left, right }.into());
        }
        sum[index] = left + right;
    }
    Ok(T::from_row(sum))
}

fn exact_sub<T: Row<N>, const N: usize>(later: &T, earlier: &T) -> Result<T> {
    let mut rise = [0; N];
    for (index, (name, _)) in T::FIELDS.into_iter().enumerate() {
        let (field, after, before) = (label(name), later.row()[index], earlier.row()[index]);
        if after < before && name != "retained_bytes" {
            return Err(ErrorKind::CounterDecreased {
                field,
                before,
                after,
            }
            .into());
        }
        rise[index] = after.saturating_sub(before);
    }
    Ok(T::from_row(rise))
}

fn clamped_add<T: Row<N>, const N: usize>(left: &T, right: &T) -> T {
    T::from_row(std::array::from_fn(|index| {
        let sum = u128::from(left.row()[index]) + u128::from(right.row()[index]);
        sum.min(T::FIELDS[index].1.into()) as u64
    }))
}

/// For each field: one below its maximum, and one, each with zero elsewhere.
fn edges<T: Row<N>, const N: usize>() -> impl Iterator<Item = (&'static str, T, T)> {
    T::FIELDS.into_iter().enumerate().map(|(at, (name, max))| {
        let only = |value| T::from_row(std::array::from_fn(|i| if i == at { value } else { 0 }));
        (name, only(max - 1), only(1))
    })
}

macro_rules! checked_sums {
    ($($module:ident: $trace:ty, $of_none:expr;)+) => {$(
        mod $module {
            use super::*;

            #[test]
            fn each_field_may_reach_its_maximum_and_no_more() {
                for (name, almost, one) in edges::<$trace, _>() {
                    let full = almost.checked_add(Clone::clone(&one)).unwrap();
                    let refusal = full.checked_add(one).unwrap_err().to_string();
                    assert!(refusal.starts_with(&format!("{name} overflows: ")), "{refusal}");
                }
            }

            proptest! {
                #![proptest_config(seeded(256))]

                #[test]
                fn a_sum_is_exact_or_names_the_first_overflow(traces in vec(row::<$trace, _>(), 0..4)) {
                    let mut terms = traces.iter().cloned();
                    let exact = terms.next().map_or($of_none, |first| terms.try_fold(first, exact_add));
                    prop_assert_eq!(<$trace>::checked_sum(traces), exact);
                }
            }
        }
    )+};
}

checked_sums! {
    totals: Totals, Ok(Totals::ZERO);
    timing: EpistemicGpuKernelTimingTrace, Ok(Default::default());
    transfer_budget: EpistemicGpuTransferBudgetTrace, Err(ErrorKind::EmptySum.into());
    final_result: EpistemicGpuFinalResultTransferTrace, Err(ErrorKind::EmptySum.into());
    execution: GpuExecutionTelemetry, Ok(Default::default());
    dispatch: DispatchTelemetry, Ok(Default::default());
}

macro_rules! differences {
    ($($name:ident: $trace:ty;)+) => {proptest! {
        #![proptest_config(seeded(256))]
        $(
            #[test]
            fn $name(first in row::<$trace, _>(), second in row::<$trace, _>()) {
                let later = clamped_add(&first, &second);
                prop_assert!(exact_sub(&later, &first).is_ok());
                for (after, before) in [(&later, &first), (&first, &later), (&first, &second)] {
                    let rise = Clone::clone(after).checked_sub(Clone::clone(before));
                    prop_assert_eq!(rise, exact_sub(after, before));
                }
            }
        )+
    }};
}

differences! {
    a_difference_of_totals_is_exact_or_names_the_first_fall: Totals;
    a_difference_of_executions_is_exact_or_names_the_first_fall: GpuExecutionTelemetry;
    a_difference_of_dispatches_is_exact_or_names_the_first_fall: DispatchTelemetry;
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn totals_saturate_field_by_field(left in row::<Totals, _>(), right in row()) {
        prop_assert_eq!(left.saturating_add(right), clamped_add(&left, &right));
    }

    #[test]
    fn dispatches_saturate_field_by_field(left in row::<DispatchTelemetry, _>(), right in row()) {
        prop_assert_eq!(left.saturating_add(right), clamped_add(&left, &right));
        prop_assert_eq!(<[u64; 15]>::from(left), left.row());
        prop_assert_eq!(DispatchTelemetry::from(left.row()), left);
    }

    #[test]
    fn timings_saturate_field_by_field(traces in vec(row(), 0..5)) {
        let zero = EpistemicGpuKernelTimingTrace::unrecorded();
        let clamped = traces.iter().fold(zero, |sum, trace| clamped_add(&sum, trace));
        prop_assert_eq!(EpistemicGpuKernelTimingTrace::sum(traces), clamped);
    }
}
