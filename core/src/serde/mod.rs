//! `Serialize` and `Deserialize` for the types whose stored form is not their fields. The others
//! derive both where they are declared.
//!
//! A reader refuses a counter or a gap that it does not know: dropping either could turn a
//! verdict into a pass.

mod collections;
mod tally;

use core::fmt;

use serde::de::{Error, SeqAccess, Unexpected, Visitor};
use serde::ser::SerializeTuple;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use self::collections::{read_list, read_map, required, write_list, write_map};
use crate::{Budget, Counter, CounterSet, Gap, Gaps, Limit, Recent, Recorder, Tally};

/// In the binary form of a [`CounterSet`], marks that a second number follows.
const HAS_ADDED: u16 = 1 << 15;

/// A list of names in a human-readable format. In any other, a `u16` for the counters of release
/// 0.1.0, which is all that it stored, and a `u32` for the added counters if there are any.
impl Serialize for CounterSet {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            return write_list(serializer, || self.members());
        }
        let original = self.without(Self::ADDED).mask() as u16;
        let added = self.mask() >> Counter::ORIGINAL;
        let mut numbers = serializer.serialize_tuple(if added == 0 { 1 } else { 2 })?;
        if added == 0 {
            numbers.serialize_element(&original)?;
        } else {
            numbers.serialize_element(&(original | HAS_ADDED))?;
            numbers.serialize_element(&added)?;
        }
        numbers.end()
    }
}

impl<'de> Deserialize<'de> for CounterSet {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if !deserializer.is_human_readable() {
            return deserializer.deserialize_tuple(2, SetVisitor);
        }
        let mut set = Self::EMPTY;
        read_list(deserializer, "a list of counters", |counter: Counter| {
            set = set.union(counter.into());
        })?;
        Ok(set)
    }
}

struct SetVisitor;

impl<'de> Visitor<'de> for SetVisitor {
    type Value = CounterSet;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a set of counters")
    }

    /// A self-describing format holds release 0.1.0's number as such.
    fn visit_u64<E: Error>(self, bits: u64) -> Result<CounterSet, E> {
        let set = u16::try_from(bits).ok().and_then(CounterSet::from_bits);
        set.ok_or_else(|| E::invalid_value(Unexpected::Unsigned(bits), &self))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut numbers: A) -> Result<CounterSet, A::Error> {
        let first: u16 = required(&mut numbers)?;
        let original = Self.visit_u64((first & !HAS_ADDED).into())?;
        if first & HAS_ADDED == 0 {
            return Ok(original);
        }
        let mask = u64::from(required::<u32, _>(&mut numbers)?) << Counter::ORIGINAL;
        let added = u32::try_from(mask).ok().and_then(CounterSet::from_mask);
        let added = added.ok_or_else(|| Error::invalid_value(Unexpected::Unsigned(mask), &self))?;
        Ok(original.union(added))
    }
}

/// A map from each gap that touches a counter to those counters.
impl Serialize for Gaps {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        write_map(serializer, || self.iter())
    }
}

impl<'de> Deserialize<'de> for Gaps {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut gaps = Self::NONE;
        read_map(deserializer, "a map of gaps", |gap, counters| {
            gaps.note(gap, counters);
        })?;
        Ok(gaps)
    }
}

/// `limits`, a map from each limited counter to its limit, and `waived`, a list of gaps.
impl Serialize for Budget {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        StoredBudget {
            limits: Limits(*self),
            waived: Waivers(*self),
        }
        .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Budget {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let StoredBudget { limits, waived } = StoredBudget::deserialize(deserializer)?;
        Ok(waived.gaps().fold(limits.0, Self::waive))
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "Budget", deny_unknown_fields)]
struct StoredBudget {
    limits: Limits,
    waived: Waivers,
}

struct Limits(Budget);

impl Serialize for Limits {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        write_map(serializer, || {
            let all = Counter::EVERY
                .iter()
                .map(|&counter| (counter, self.0.limit(counter)));
            all.filter(|&(_, limit)| limit != Limit::NONE)
        })
    }
}

impl<'de> Deserialize<'de> for Limits {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut budget = Budget::new();
        read_map(deserializer, "a map of limits", |counter, limit: Limit| {
            // A counter that is named twice is held to both limits.
            let earlier = budget.limit(counter);
            budget = budget
                .min(counter, limit.min.max(earlier.min))
                .max(counter, limit.max.min(earlier.max));
        })?;
        Ok(Self(budget))
    }
}

struct Waivers(Budget);

impl Waivers {
    fn gaps(&self) -> impl Iterator<Item = Gap> {
        Gap::ALL.iter().copied().filter(|&gap| self.0.waives(gap))
    }
}

impl Serialize for Waivers {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        write_list(serializer, || self.gaps())
    }
}

impl<'de> Deserialize<'de> for Waivers {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut budget = Budget::new();
        read_list(deserializer, "a list of gaps", |gap| {
            budget = budget.waive(gap);
        })?;
        Ok(Self(budget))
    }
}

/// `tally`, the open window, and `recent`, the ring. Storing it does not end the window.
impl<const RING: usize> Serialize for Recorder<RING> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (tally, recent) = (self.peek(), self.recent());
        StoredRecorder { tally, recent }.serialize(serializer)
    }
}

impl<'de, const RING: usize> Deserialize<'de> for Recorder<RING> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let StoredRecorder { tally, recent } = StoredRecorder::deserialize(deserializer)?;
        Ok(Self::resume(tally, recent.ops, recent.dropped))
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "Recorder")]
struct StoredRecorder<const RING: usize> {
    tally: Tally,
    recent: Recent<RING>,
}
