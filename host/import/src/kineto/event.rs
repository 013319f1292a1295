//! One trace event. Its fields stay raw text until they are needed, since their types vary.

use std::borrow::Cow;
use std::hash::{DefaultHasher, Hash, Hasher};

use gpu_ledger_core::Direction;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::format::Foreign;
use crate::profile::{Arguments, Interval, Thread};

type Field<'a> = Option<&'a RawValue>;

#[derive(Deserialize)]
pub(super) struct Event<'a> {
    #[serde(borrow)]
    ph: Field<'a>,
    cat: Field<'a>,
    name: Field<'a>,
    pid: Field<'a>,
    tid: Field<'a>,
    ts: Field<'a>,
    dur: Field<'a>,
    args: Option<Args<'a>>,
}

#[derive(Deserialize)]
struct Args<'a> {
    #[serde(borrow)]
    correlation: Field<'a>,
    bytes: Field<'a>,
    finished: Field<'a>,
    /// Older versions' name for the `bytes` of a HIP call.
    size: Field<'a>,
    kind: Field<'a>,
    name: Field<'a>,
    #[serde(rename = "BeginNs")]
    begin_ns: Field<'a>,
}

impl<'a> Event<'a> {
    pub(super) fn phase(&self) -> &'a str {
        bare(self.ph)
    }

    pub(super) fn category(&self) -> &'a str {
        bare(self.cat)
    }

    pub(super) fn name(&self) -> Cow<'a, str> {
        let bare = bare(self.name);
        let escaped = self.name.filter(|_| bare.contains('\\'));
        let unescaped = escaped.and_then(|raw| serde_json::from_str(raw.get()).ok());
        unescaped.map_or(Cow::Borrowed(bare), Cow::Owned)
    }

    pub(super) fn has_name(&self) -> bool {
        self.name.is_some()
    }

    pub(super) fn thread(&self) -> Thread {
        Thread {
            process: id(bare(self.pid)),
            id: id(bare(self.tid)),
        }
    }

    /// A device record has its device for a process and its stream for a thread.
    pub(super) fn stream(&self) -> u32 {
        let Thread { process, id } = self.thread();
        (process << 24 ^ id) as u32
    }

    pub(super) fn start(&self) -> Option<i64> {
        decimal(bare(self.ts), MICROS)
    }

    pub(super) fn time(&self) -> Option<Interval> {
        let start = self.start()?;
        Interval::new(
            Some(start),
            start.checked_add(decimal(bare(self.dur), MICROS)?),
        )
    }

    /// Ids start at 1. Kineto writes 0 where it has none.
    pub(super) fn correlation(&self) -> Option<u64> {
        whole(self.args.as_ref()?.correlation).filter(|&id| id != 0)
    }

    /// Kineto ends a range that is still open where the recording ends, and marks it so.
    pub(super) fn is_unfinished(&self) -> bool {
        (self.args.as_ref()).is_some_and(|args| bare(args.finished) == "false")
    }

    pub(super) fn bytes(&self) -> Option<u64> {
        whole(self.args.as_ref()?.bytes)
    }

    /// The arguments of a HIP call. A size that Kineto did not read is 0.
    pub(super) fn hip_arguments(&self) -> Option<Arguments> {
        let args = self.args.as_ref()?;
        // The values of `hipMemcpyKind`. Its default, 4, leaves the direction to the addresses.
        let direction = match bare(args.kind).trim_start_matches("hipMemcpy") {
            "0" | "HostToHost" => Some(Direction::HostToHost),
            "1" | "HostToDevice" => Some(Direction::HostToDevice),
            "2" | "DeviceToHost" => Some(Direction::DeviceToHost),
            "3" | "1024" | "DeviceToDevice" | "DeviceToDeviceNoCU" => {
                Some(Direction::DeviceToDevice)
            }
            _ => None,
        };
        let bytes = whole(args.bytes)
            .max(whole(args.size))
            .filter(|&bytes| bytes != 0);
        Some(Arguments { direction, bytes }).filter(|known| *known != Arguments::default())
    }

    /// The other profiler that wrote the event, if it shows one.
    pub(super) fn foreign_source(&self) -> Option<Foreign> {
        let args = self.args.as_ref()?;
        let process =
            (self.phase() == "M" && bare(self.name) == "process_name").then(|| bare(args.name));
        let is_device_path = |name| {
            ["/job:", "/device:", "/host:", "/gpu:", "/cpu:"]
                .iter()
                .any(|start| str::starts_with(name, start))
        };
        if args.begin_ns.is_some() || matches!(process, Some("CPU HIP API" | "CPU HSA API")) {
            Some(Foreign::Rocprof)
        } else if process.is_some_and(is_device_path) || self.category() == "Op" {
            Some(Foreign::TensorFlow)
        } else {
            None
        }
    }
}

/// A field's text, less any quotes.
fn bare(field: Field<'_>) -> &str {
    let text = field.map_or("", RawValue::get);
    let unquoted = text
        .strip_prefix('"')
        .and_then(|text| text.strip_suffix('"'));
    unquoted.unwrap_or(text)
}

/// The same id may be `7` in one event and `"7"` in the next, or may be no number at all.
fn id(text: &str) -> u64 {
    text.parse().unwrap_or_else(|_| {
        let mut hasher = DefaultHasher::new();
        text.hash(&mut hasher);
        hasher.finish()
    })
}

fn whole(field: Field<'_>) -> Option<u64> {
    let text = bare(field);
    text.parse()
        .ok()
        .or_else(|| decimal(text, 0)?.try_into().ok())
}

/// The power of ten from microseconds, which all times are in, to nanoseconds.
const MICROS: i32 = 3;

/// A decimal number times `10^shift`, rounded. An `f64` would lose the nanoseconds of a date.
fn decimal(text: &str, shift: i32) -> Option<i64> {
    let (sign, text) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    let (mut digits, mut power, mut in_fraction) = (None, shift, false);
    for (index, byte) in text.bytes().enumerate() {
        match byte {
            b'0'..=b'9' => {
                let before: u128 = digits.unwrap_or(0);
                digits = Some(before.checked_mul(10)?.checked_add((byte - b'0').into())?);
                power -= i32::from(in_fraction);
            }
            b'.' if !in_fraction => in_fraction = true,
            b'e' | b'E' => {
                power = power.checked_add(text[index + 1..].parse().ok()?)?;
                break;
            }
            _ => return None,
        }
    }
    let scale = 10u128.checked_pow(power.unsigned_abs())?;
    let value = if power >= 0 {
        digits?.checked_mul(scale)?
    } else {
        digits?.checked_add(scale / 2)? / scale
    };
    i64::try_from(value).ok().map(|value| sign * value)
}

#[cfg(test)]
mod tests {
    use super::{MICROS, decimal};

    #[test]
    fn times_keep_every_nanosecond() {
        for (text, nanos) in [
            ("1712195495506161.288", Some(1_712_195_495_506_161_288)),
            ("7", Some(7_000)),
            ("1.28", Some(1_280)),
            ("0.30000000000000004", Some(300)),
            ("4.9279999999999999", Some(4_928)),
            ("1.5e+2", Some(150_000)),
            ("-2", Some(-2_000)),
            ("1e30", None),
            ("null", None),
            ("", None),
        ] {
            assert_eq!(decimal(text, MICROS), nanos, "{text}");
        }
    }
}
