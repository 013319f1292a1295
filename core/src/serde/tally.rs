//! The stored forms of [`Totals`] and [`Tally`], which have more fields than in release 0.1.0.
//!
//! A format with field names shows which counters it has. One such as postcard has neither names nor
//! a length, so there the counters follow a [`MARKER`], and data without it has the first 14.
//! A tally gives [`Gap::NotCarried`] to those that it lacks. Bare totals have no gaps, and read 0.

use core::fmt;

use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::ser::SerializeStruct;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::collections::required;
use crate::{Counter, CounterSet, Gap, Gaps, Tally, Totals};

/// Stands where release 0.1.0 stored `htod_calls`, which reaches no such value by counting. Its low
/// byte is the number of counters that follow.
const MARKER: u64 = u64::from_be_bytes(*b"\xFFLEDGER\0");

const TOTALS_FIELDS: [&str; Counter::EVERY.len() + 1] = {
    let (mut names, mut index) = (["marker"; Counter::EVERY.len() + 1], 0);
    while index < Counter::EVERY.len() {
        names[index + 1] = Counter::EVERY[index].name();
        index += 1;
    }
    names
};

impl Serialize for Totals {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let has_marker = !serializer.is_human_readable();
        let length = Counter::EVERY.len() + usize::from(has_marker);
        let mut fields = serializer.serialize_struct("Totals", length)?;
        if has_marker {
            fields.serialize_field(TOTALS_FIELDS[0], &(MARKER | Counter::EVERY.len() as u64))?;
        }
        for &counter in Counter::EVERY {
            fields.serialize_field(counter.name(), &self.get(counter))?;
        }
        fields.end()
    }
}

impl<'de> Deserialize<'de> for Totals {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        StoredTotals::deserialize(deserializer).map(|stored| stored.totals)
    }
}

struct StoredTotals {
    totals: Totals,
    missing: CounterSet,
}

impl StoredTotals {
    const EMPTY: Self = Self {
        totals: Totals::ZERO,
        missing: CounterSet::ALL,
    };

    fn set<E: Error>(&mut self, counter: Counter, count: u64) -> Result<(), E> {
        if !self.missing.contains(counter) {
            return Err(E::duplicate_field(counter.name()));
        }
        self.totals.raise(counter, count);
        self.missing = self.missing.without(counter.into());
        Ok(())
    }

    fn finish<E: Error>(self) -> Result<Self, E> {
        match self.missing.without(CounterSet::ADDED).members().next() {
            Some(counter) => Err(E::missing_field(counter.name())),
            None => Ok(self),
        }
    }
}

impl<'de> Deserialize<'de> for StoredTotals {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let is_human_readable = deserializer.is_human_readable();
        let fields = &TOTALS_FIELDS[usize::from(is_human_readable)..];
        deserializer.deserialize_struct("Totals", fields, TotalsVisitor { is_human_readable })
    }
}

struct TotalsVisitor {
    is_human_readable: bool,
}

impl<'de> Visitor<'de> for TotalsVisitor {
    type Value = StoredTotals;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("struct Totals")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut fields: A) -> Result<StoredTotals, A::Error> {
        let mut first: u64 = required(&mut fields)?;
        let length = if first & !0xFF == MARKER {
            let length = usize::from(first as u8);
            first = required(&mut fields)?;
            length
        } else if self.is_human_readable {
            // A row of text shows where it ends.
            Counter::EVERY.len()
        } else {
            Counter::ORIGINAL
        };
        let Some([first_counter, rest @ ..]) = Counter::EVERY.get(..length) else {
            return Err(Error::invalid_length(length, &self));
        };
        let mut stored = StoredTotals::EMPTY;
        stored.set(*first_counter, first)?;
        for &counter in rest {
            let Some(count) = fields.next_element()? else {
                break;
            };
            stored.set(counter, count)?;
        }
        stored.finish()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<StoredTotals, A::Error> {
        let mut stored = StoredTotals::EMPTY;
        while let Some(FieldName(counter)) = fields.next_key()? {
            match counter {
                Some(counter) => stored.set(counter, fields.next_value()?)?,
                None => _ = fields.next_value::<IgnoredAny>()?,
            }
        }
        stored.finish()
    }
}

/// The counter that a field names, if any.
struct FieldName(Option<Counter>);

impl<'de> Deserialize<'de> for FieldName {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct NameVisitor;

        impl Visitor<'_> for NameVisitor {
            type Value = FieldName;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("the name of a counter")
            }

            fn visit_str<E: Error>(self, name: &str) -> Result<FieldName, E> {
                Ok(FieldName(Counter::from_name(name)))
            }

            fn visit_bytes<E: Error>(self, name: &[u8]) -> Result<FieldName, E> {
                self.visit_str(str::from_utf8(name).map_err(E::custom)?)
            }
        }

        deserializer.deserialize_identifier(NameVisitor)
    }
}

/// The fields of a [`Tally`]. Release 0.1.0 stored the first four.
#[derive(Deserialize)]
struct StoredTally {
    totals: StoredTotals,
    gaps: Gaps,
    saw_device_work: bool,
    after_download: bool,
    #[serde(default)]
    below_peak: u64,
    #[serde(default)]
    freed_outside: bool,
}

impl<'de> Deserialize<'de> for Tally {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        const FIELDS: &[&str] = &[
            "totals",
            "gaps",
            "saw_device_work",
            "after_download",
            "below_peak",
            "freed_outside",
        ];
        let stored = deserializer.deserialize_struct("Tally", FIELDS, TallyVisitor)?;
        let mut tally = Self::from_parts(stored.totals.totals, stored.gaps, stored.saw_device_work);
        tally.note_gap(Gap::NotCarried, stored.totals.missing);
        tally.after_download = stored.after_download;
        tally.below_peak = stored.below_peak;
        tally.freed_outside = stored.freed_outside;
        Ok(tally)
    }
}

struct TallyVisitor;

impl<'de> Visitor<'de> for TallyVisitor {
    type Value = StoredTally;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("struct Tally")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut fields: A) -> Result<StoredTally, A::Error> {
        let mut stored = StoredTally {
            totals: required(&mut fields)?,
            gaps: required(&mut fields)?,
            saw_device_work: required(&mut fields)?,
            after_download: required(&mut fields)?,
            below_peak: 0,
            freed_outside: false,
        };
        if !stored.totals.missing.contains(Counter::PeakBytes) {
            stored.below_peak = required(&mut fields)?;
            stored.freed_outside = required(&mut fields)?;
        }
        Ok(stored)
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<StoredTally, A::Error> {
        StoredTally::deserialize(MapAccessDeserializer::new(fields))
    }
}
