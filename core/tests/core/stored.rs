//! The `serde` feature, in a human-readable format and in a binary one.

use std::fmt::Debug;

use gpu_ledger_core::wire::{Decoder, Encoder, MAX_FRAME_BYTES, Message, Receiver, WireError};
use gpu_ledger_core::*;
use proptest::prelude::*;
use proptest::sample::select;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{from_value, json, to_value};

use crate::strategies::{self, seeded};
use crate::wire_frames::frames;
use crate::{DOWNLOAD, LAUNCH, tally};

/// Through both formats.
fn resumed<T: Serialize + DeserializeOwned>(value: &T) -> T {
    let value: T = from_value(to_value(value).unwrap()).unwrap();
    postcard::from_bytes(postcard::to_slice(&value, &mut [0; 4096]).unwrap()).unwrap()
}

fn survives<T: Serialize + DeserializeOwned + PartialEq + Debug>(value: T) {
    assert_eq!(from_value::<T>(to_value(&value).unwrap()).unwrap(), value);
    let mut buffer = [0; 2048];
    let bytes = postcard::to_slice(&value, &mut buffer).unwrap();
    assert_eq!(postcard::from_bytes::<T>(bytes).unwrap(), value);
}

#[test]
fn counters_gaps_and_verdicts_go_by_their_names() {
    for &counter in Counter::EVERY {
        assert_eq!(json!(counter), counter.name());
        assert_eq!(json!(Totals::ZERO)[counter.name()], 0);
    }
    Gap::ALL
        .iter()
        .for_each(|gap| assert_eq!(json!(gap), gap.name()));
    assert_eq!(json!(Verdict::Inconclusive), "inconclusive");

    let budget = Budget::new()
        .max(Counter::DtohCalls, 0)
        .max(Counter::Syncs, 1)
        .waive(Gap::HostMemory);
    let limits = json!({"dtoh_calls": {"min": 0, "max": 0}, "syncs": {"min": 0, "max": 1}});
    assert_eq!(
        json!(budget),
        json!({"limits": limits, "waived": ["host_memory"]})
    );

    let mut seen = tally(&[DOWNLOAD]);
    seen.note_gap(Gap::LostRecords, CounterSet::ALL);
    let expected = json!({
        "violations": [{"counter": "dtoh_calls", "bound": "max", "limit": 0, "actual": 1}],
        "doubts": {"lost_records": ["syncs"]},
        "waived": {},
    });
    assert_eq!(json!(budget.check(&seen)), expected);
}

#[test]
fn what_is_unknown_or_missing_is_refused_rather_than_dropped() {
    assert!(from_value::<Gaps>(json!({"solar_flare": ["syncs"]})).is_err());
    assert!(from_value::<Gaps>(json!({"lost_records": ["sink"]})).is_err());
    assert!(from_value::<Totals>(json!({"launches": 1})).is_err());
    assert!(from_value::<Tally>(json!({"totals": Totals::ZERO, "saw_device_work": true})).is_err());
    assert!(from_value::<Budget>(json!({"limits": {}, "waived": [], "syncs": 0})).is_err());
    assert!(postcard::from_bytes::<CounterSet>(&[0x80, 0x80, 0x01]).is_err());

    let not_a_list = from_value::<CounterSet>(json!(3)).unwrap_err();
    assert!(
        not_a_list
            .to_string()
            .ends_with("expected a list of counters")
    );
    let not_a_map = from_value::<Gaps>(json!([])).unwrap_err();
    assert!(not_a_map.to_string().ends_with("expected a map of gaps"));
}

#[test]
fn a_stored_budget_cannot_be_loosened_by_a_repeat_or_a_waiver() {
    let limits = r#"{"syncs": {"min": 1, "max": 2}, "syncs": {"min": 0, "max": 9}}"#;
    let text = format!(r#"{{"limits": {limits}, "waived": ["interrupted"]}}"#);
    let expected = Budget::new().min(Counter::Syncs, 1).max(Counter::Syncs, 2);
    assert_eq!(serde_json::from_str::<Budget>(&text).unwrap(), expected);
}

#[test]
fn errors_and_the_remaining_types_survive() {
    let stats = HostTransferStats::from(tally(&[DOWNLOAD]).totals());
    survives(EpistemicGpuTransferBudgetTrace::from_host_transfer_stats(
        1,
        Default::default(),
        stats,
    ));
    survives(EpistemicGpuTransferBudgetTrace::from_host_transfer_stats(
        1,
        stats,
        Default::default(),
    ));
    survives((
        stats,
        HostLaunchMetadataTransferStats::default(),
        Unit::Bytes,
        Wait::Free,
    ));
    survives(WireError::UnsupportedVersion { found: 2 });
    let recorder = Recorder::<2>::new();
    recorder.record(DOWNLOAD);
    survives(recorder.recent());

    let mut buffer = [0; MAX_FRAME_BYTES];
    let frame = Encoder::new()
        .encode(&Message::window("w", recorder.take()), &mut buffer)
        .unwrap();
    let (mut decoder, mut receiver) = (Decoder::new(), Receiver::new());
    survives(frame.iter().find_map(|&byte| decoder.push(byte)).unwrap());
    receiver.feed(frame, |_| {});
    survives(receiver.finish(|window| survives(window.clone())));
}

#[test]
fn a_stored_recorder_goes_on_where_it_was() {
    let ops = [Op::Alloc, Op::Sync, DOWNLOAD, LAUNCH];
    let recorder = Recorder::<2>::new();
    ops[..3].iter().for_each(|&op| recorder.record(op));
    assert!(from_value::<Recorder<1>>(json!(recorder)).is_err());

    let recorder = resumed(&recorder);
    recorder.record(LAUNCH);
    let recent = recorder.recent();
    assert_eq!((&*recent.ops, recent.dropped), (&ops[2..], 2));
    assert_eq!(recorder.take(), tally(&ops));
}

#[test]
fn both_ends_of_a_link_can_be_stored_at_any_point() {
    let run = [
        Message::window("w", tally(&[LAUNCH])),
        Message::Verdict(Verdict::Pass),
        Message::End,
    ];
    let (mut encoder, mut buffer, mut bytes) = (Encoder::new(), [0; MAX_FRAME_BYTES], Vec::new());
    for message in &run {
        encoder = resumed(&encoder);
        bytes.extend(encoder.encode(message, &mut buffer).unwrap());
    }
    assert_eq!(bytes, frames(&run).concat());

    let (mut decoder, mut receiver) = (Decoder::new(), Receiver::new());
    let (mut messages, mut verdicts) = (Vec::new(), Vec::new());
    for byte in bytes {
        (decoder, receiver) = (resumed(&decoder), resumed(&receiver));
        messages.extend(decoder.push(byte).map(|frame| frame.unwrap().message));
        receiver.feed(&[byte], |window| verdicts.push(window.verdict));
    }
    assert_eq!(
        (&*messages, &*verdicts),
        (&run[..], &[Some(Verdict::Pass)][..])
    );
    assert_eq!(receiver.finish(|_| {}).total, tally(&[LAUNCH]));
}

proptest! {
    #![proptest_config(seeded(128))]

    #[test]
    fn values_survive(
        message in strategies::message(),
        op in strategies::measured_op(),
        tally in strategies::tally(),
        budget in strategies::budget(),
        waived in select(Gap::ALL),
    ) {
        let budget = budget.waive(waived);
        survives((message, op, tally, budget, budget.check(&tally)));
    }
}
