//! [`Totals`] by name. A report may be from a release that had fewer counters, so any may be absent.

use std::collections::BTreeMap;

use gpu_ledger_core::{Counter, Totals};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

pub(super) type Counts = BTreeMap<Counter, u64>;

pub(super) fn counts_of(totals: &Totals) -> Counts {
    Counts::from_iter(
        Counter::EVERY
            .iter()
            .map(|&counter| (counter, totals.get(counter))),
    )
}

pub(super) fn totals_of(counts: &Counts) -> Totals {
    let add = |totals: Totals, (&counter, &count)| totals.plus(counter, count);
    counts.iter().fold(Totals::ZERO, add)
}

pub(crate) fn serialize<S: Serializer>(totals: &Totals, to: S) -> Result<S::Ok, S::Error> {
    counts_of(totals).serialize(to)
}

pub(crate) fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Totals, D::Error> {
    Counts::deserialize(from).map(|counts| totals_of(&counts))
}
