//! PyTorch profiler (Kineto) traces: Chrome's trace event format, read as a stream.

mod cutoff;
mod event;
mod records;
mod repair;
mod scanner;

use std::io::Read;

use anyhow::{Result, bail, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;

use self::event::Event;
use self::records::Records;
use self::scanner::{Scanner, parse};
use crate::format::{Foreign, NotARun};
use crate::profile::Profile;

/// Phrases that report lost records in Kineto's log, which some traces carry.
const LOSS_MESSAGES: [&str; 3] = [
    "stopped early? = 1",
    "Exceeded max GPU buffer count",
    "] Dropped ",
];

const NESTED: &str = "a trace or its events are nested before this place, where no `traceEvents` of \
    the file holds them directly; give each trace a file of its own";

#[derive(Deserialize)]
struct Device {
    name: String,
}

#[derive(Deserialize)]
struct Job {
    world_size: usize,
}

/// Reads an array of events, or an object that has one under `traceEvents`.
pub(super) fn read(input: impl Read, patterns: &[&str]) -> Result<Profile> {
    let mut scanner = Scanner::new(input);
    let mut records = Records::default();
    records.profile = Profile::new(patterns);
    let mut has_events = scanner.peek()? == Some(b'[');
    let mut has_version = false;
    if has_events {
        read_events(&mut scanner, &mut records)?;
    } else {
        scanner.each(*b"{}", |scanner| {
            scanner.require(b'"', "a key")?;
            let key: String = scanner.value(|text| parse(text))?;
            scanner.require(b':', "`:`")?;
            scanner.take(b':')?;
            has_events |= key == "traceEvents";
            has_version |= key == "schemaVersion";
            read_member(&key, scanner, &mut records)
        })?;
    }
    if scanner.peek()?.is_some() {
        return Err(scanner.error(
            0,
            "there is more after the end of the trace; give each trace a file of its own",
        ));
    }
    match (has_events, has_version) {
        (true, _) => {}
        (false, true) => bail!("the trace has no `traceEvents`"),
        (false, false) => bail!(NotARun(
            "this JSON has no `traceEvents`, and is no gpu-ledger report"
        )),
    }
    if let Some(place) = scanner.first_guess {
        records.note_damage(&format!(
            "the JSON is malformed at {place}, and was read by guesswork"
        ));
    }
    records.finish()
}

fn read_member(key: &str, scanner: &mut Scanner<impl Read>, records: &mut Records) -> Result<()> {
    if key == "traceEvents" {
        return read_events(scanner, records);
    }
    ensure!(key != "rocprofiler-sdk-tool", Foreign::Rocprof);
    let is_nested = scanner.value(|text| {
        let (IgnoredAny, length) = parse(text)?;
        let text = &text[..length];
        match key {
            "deviceProperties" | "computeProperties" => {
                let devices: Vec<Device> = serde_json::from_slice(text).unwrap_or_default();
                records.profile.device = devices
                    .into_iter()
                    .next()
                    .map(|device| device.name)
                    .filter(|name| !name.is_empty());
            }
            "distributedInfo" => {
                let job = serde_json::from_slice::<Job>(text).ok();
                records.profile.world_size = job.map(|job| job.world_size);
            }
            "INFO" | "WARNING" | "ERROR" => {
                let is_there = |sign: &&str| memchr::memmem::find(text, sign.as_bytes()).is_some();
                if let Some(sign) = LOSS_MESSAGES.into_iter().find(is_there) {
                    records.note_damage(&format!(
                        "the profiler's log has \"{}\"",
                        sign.trim_matches([']', ' '])
                    ));
                }
            }
            _ => {}
        }
        Ok((holds_trace(text), length))
    })?;
    ensure!(!is_nested, scanner.error(0, NESTED));
    Ok(())
}

/// Whether a JSON value has, at any depth, a key `traceEvents` or an event's phase and time.
fn holds_trace(value: &[u8]) -> bool {
    // The text that follows each occurrence of a key.
    let members = |key: &'static str| {
        memchr::memmem::find_iter(value, key).filter_map(move |at| {
            let rest = value[at + key.len()..].trim_ascii_start();
            Some(rest.strip_prefix(b":")?.trim_ascii_start())
        })
    };
    members("\"traceEvents\"").next().is_some()
        || (members("\"ph\"").any(|phase| matches!(phase, [b'"', _, b'"', ..]))
            && members("\"ts\"").next().is_some())
}

fn read_events(scanner: &mut Scanner<impl Read>, records: &mut Records) -> Result<()> {
    scanner.each(*b"[]", |scanner| {
        scanner.require(b'{', "an event")?;
        // An object that parses is whole, so it is added once.
        let is_nested = scanner.value(|text| {
            let (event, length) = parse::<Event>(text)?;
            records.add(&event);
            Ok((
                event.phase().is_empty() && holds_trace(&text[..length]),
                length,
            ))
        })?;
        ensure!(!is_nested, scanner.error(0, NESTED));
        if let Some(source) = records.foreign {
            bail!(source);
        }
        records.profile.check_cap()
    })
}
