//! Reads a report's own keys, and passes the rest on as those of its total.
//!
//! `#[serde(flatten)]` would do the same, but it holds each value that it passes on in memory, at
//! many times its size.

use std::cell::Cell;
use std::fmt;
use std::io::{self, BufReader, Read};

use serde::de::value::MapAccessDeserializer;
use serde::de::{DeserializeSeed, Error, IntoDeserializer, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::window::Stored;
use crate::compact::Compactor;
use crate::{Evidence, Report, WindowReport};

/// The `schema` of the reports that this crate writes and reads. New keys do not change it.
pub(crate) const SCHEMA_VERSION: u64 = 1;

const MAX_WINDOWS: usize = 10_000_000;
const MAX_RANKS: usize = 100_000;
/// The most that one window, one rank, or the keys before or after those may take.
const MAX_PART_BYTES: usize = 256 << 20;

/// Why a saved report could not be read.
#[derive(Debug, thiserror::Error)]
#[error("cannot read this gpu-ledger report: {0}")]
pub struct JsonError(serde_json::Error);

impl Report {
    /// Reads what [`write_json`](Self::write_json) wrote, in this release or an earlier one. It may
    /// have 10,000,000 windows and 100,000 ranks, of at most 256 MiB each.
    pub fn read_json(input: impl io::Read) -> Result<Self, JsonError> {
        Self::read_json_as(input, false)
    }

    /// Like [`read_json`](Self::read_json), with the choice of compact windows.
    #[doc(hidden)]
    pub fn read_json_as(input: impl Read, compact: bool) -> Result<Self, JsonError> {
        let part_bytes = &Cell::new(0);
        let input = BufReader::new(Limited { input, part_bytes });
        let mut json = serde_json::Deserializer::from_reader(input);
        let report = json.deserialize_map(ReportVisitor {
            part_bytes,
            compact,
        });
        report
            .and_then(|report| json.end().map(|()| report))
            .map_err(JsonError)
    }
}

/// Fails once `part_bytes`, which is reset after each window, passes its limit.
struct Limited<'a, R> {
    input: R,
    part_bytes: &'a Cell<usize>,
}

impl<R: Read> Read for Limited<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.part_bytes.get() > MAX_PART_BYTES {
            let limit = MAX_PART_BYTES >> 20;
            return Err(io::Error::other(format!(
                "one of its parts is longer than the limit of {limit} MiB"
            )));
        }
        let length = self.input.read(buffer)?;
        self.part_bytes.update(|bytes| bytes + length);
        Ok(length)
    }
}

/// Reads a list of at most `limit` windows, and hands each to `keep` at once.
struct Windows<'a> {
    key: &'a str,
    limit: usize,
    keep: &'a mut dyn FnMut(WindowReport),
}

impl<'de> DeserializeSeed<'de> for Windows<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<(), D::Error> {
        from.deserialize_seq(self)
    }
}

impl<'de> Visitor<'de> for Windows<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a list of {}", self.key)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        let Self { key, limit, keep } = self;
        for _ in 0..=limit {
            match list.next_element::<Stored>()? {
                // No pattern of a budget would find it.
                Some(window) if window.name.is_none() => return Err(Error::missing_field("name")),
                Some(window) => keep(window.restore()),
                None => return Ok(()),
            }
        }
        Err(Error::custom(format!(
            "it has more than the limit of {limit} {key}"
        )))
    }
}

struct ReportVisitor<'a> {
    part_bytes: &'a Cell<usize>,
    compact: bool,
}

impl<'de> Visitor<'de> for ReportVisitor<'_> {
    type Value = Report;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a report")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Report, A::Error> {
        let mut keys = Keys {
            map,
            options: self,
            report: Report::new(Evidence::Sim),
            required: vec![
                "schema",
                "evidence",
                "device",
                "missing_windows",
                "windows_left_out",
                "left_out_are_unjudged",
                "notes",
                "ranks",
                "windows",
            ],
        };
        let total = Stored::deserialize(MapAccessDeserializer::new(&mut keys))?;
        if let Some(key) = keys.required.first() {
            return Err(Error::missing_field(key));
        }
        keys.report.total = WindowReport {
            name: keys.report.total.name,
            ..total.restore()
        };
        Ok(keys.report)
    }
}

struct Keys<'a, A> {
    map: A,
    options: ReportVisitor<'a>,
    report: Report,
    /// The report's own keys that have yet to come. Each must, and only once.
    required: Vec<&'static str>,
}

impl<'de, A: MapAccess<'de>> Keys<'_, A> {
    fn schema(&mut self) -> Result<(), A::Error> {
        match self.map.next_value()? {
            SCHEMA_VERSION => Ok(()),
            schema => Err(Error::custom(format!(
                "it has schema {schema}, and this release reads schema {SCHEMA_VERSION}; \
                 upgrade gpu-ledger"
            ))),
        }
    }

    fn windows(&mut self, key: &str, limit: usize) -> Result<(), A::Error> {
        let (report, mut compactor) = (&mut self.report, Compactor::default());
        let keep = &mut |window| {
            self.options.part_bytes.set(0);
            match key {
                "ranks" => report.ranks.push(window),
                _ if self.options.compact => report.compact_windows.push(compactor.compact(window)),
                _ => report.windows.push(window),
            }
        };
        self.map.next_value_seed(Windows { key, limit, keep })
    }
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Keys<'_, A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, A::Error> {
        while let Some(key) = self.map.next_key::<String>()? {
            match key.as_str() {
                "schema" => self.schema()?,
                "evidence" => self.report.evidence = self.map.next_value()?,
                "device" => self.report.device = self.map.next_value()?,
                "missing_windows" => self.report.missing = self.map.next_value()?,
                "windows_left_out" => self.report.windows_left_out = self.map.next_value()?,
                "left_out_are_unjudged" => {
                    self.report.left_out_are_unjudged = self.map.next_value()?
                }
                "notes" => self.report.notes = self.map.next_value()?,
                "ranks" => self.windows(&key, MAX_RANKS)?,
                "windows" => self.windows(&key, MAX_WINDOWS)?,
                // These may be absent. If one is repeated, its second list must not hide its first.
                "complete_patterns" | "checks" | "defects" => {
                    let (report, map) = (&mut self.report, &mut self.map);
                    match key.as_str() {
                        "defects" => report.defects.append(&mut map.next_value()?),
                        "checks" => report.checks.append(&mut map.next_value()?),
                        _ => report.complete_patterns.append(&mut map.next_value()?),
                    }
                    continue;
                }
                _ => return seed.deserialize(key.into_deserializer()).map(Some),
            }
            let Some(place) = self.required.iter().position(|required| *required == key) else {
                return Err(Error::custom(format!("duplicate field `{key}`")));
            };
            self.required.remove(place);
        }
        Ok(None)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        self.map.next_value_seed(seed)
    }
}
