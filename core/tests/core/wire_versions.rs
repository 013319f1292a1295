//! The bytes of each version, what version 2 adds, and frames from releases with other counters.

use gpu_ledger_core::Counter::*;
use gpu_ledger_core::wire::Message::End;
use gpu_ledger_core::wire::*;
use gpu_ledger_core::*;

use crate::released::{ADDED, original_totals};
use crate::strategies::Row;
use crate::wire_captures::receive;
use crate::wire_frames::{counting_up, decode, frames, sealed};
use crate::{DOWNLOAD, LAUNCH, tally};

fn golden(text: &str) -> Vec<Vec<u8>> {
    let byte = |hex| u8::from_str_radix(hex, 16).unwrap();
    text.lines()
        .map(|line| line.split(' ').map(byte).collect())
        .collect()
}

fn numbered(messages: Vec<Message>) -> Vec<Result<(u64, Message), WireError>> {
    (0..).zip(messages).map(Ok).collect()
}

fn traces() -> Vec<Message> {
    let mut execution = GpuExecutionTelemetry::from_row([1, 2, 3, 4, 5, 0]);
    execution.record_cpu_fallback("né");
    execution.context_id = 7;
    vec![
        Message::KernelTiming(Row::from_row([2, 1, 1500])),
        Message::TransferBudget(counting_up()),
        Message::FinalResult(Row::from_row([100, 1200, 1, 3, 4])),
        Message::Execution(execution),
        Message::Dispatch(DispatchTelemetry {
            grid_sync_points: u64::MAX,
            ..counting_up()
        }),
    ]
}

fn kernel(name: &str, times: &[Option<u64>]) -> Message {
    let mut tally = KernelTally::new(7);
    times.iter().for_each(|&nanos| tally.record(nanos));
    Message::kernel(name, tally)
}

/// The golden files are never to be regenerated: other bytes are another version of the format.
#[test]
fn version_1_is_read_with_a_gap_on_the_counters_that_it_lacks() {
    let mut tally = Tally::from_parts(original_totals(), Gaps::NONE, true);
    tally.note_gap(Gap::SimulatedTime, KernelNanos.into());
    tally.note_gap(Gap::NotCarried, ADDED);
    let verdicts = [Verdict::Pass, Verdict::Inconclusive, Verdict::Fail].map(Message::Verdict);
    let messages = [
        vec![Message::window("step", tally)],
        traces(),
        verdicts.to_vec(),
        vec![End],
    ];
    let bytes = golden(include_str!("../golden-v1.hex")).concat();
    assert_eq!(decode(&bytes), numbered(messages.concat()));

    let (_, summary) = receive(&bytes);
    assert_eq!(summary.damage, Damage::NONE);
    let verdict = |counter| {
        Budget::new()
            .max(counter, 99)
            .check(&summary.total)
            .verdict()
    };
    assert_eq!(verdict(Syncs), Verdict::Pass);
    assert!(
        ADDED
            .members()
            .all(|counter| verdict(counter) == Verdict::Inconclusive)
    );
}

#[test]
fn version_2_has_these_bytes() {
    let totals: Totals = counting_up();
    let mut tally = Tally::from_parts(
        totals.plus(PeakBytes, 300).plus(RetainedBytes, 100),
        Gaps::NONE,
        true,
    );
    let broken = Budget::new()
        .max(RetainedBytes, 0)
        .min(LaunchCalls, 20)
        .check(&tally);
    tally.note_gap(Gap::SimulatedTime, KernelNanos.into());
    tally.note_gap(Gap::SimulatorRefused, CounterSet::ALL);
    tally.record(Op::Deallocate {
        memory: MemoryKind::Device,
        bytes: Some(500),
        allocated: Allocated::Outside,
        blocking: false,
    });
    let messages = [
        vec![
            Message::window("step", tally),
            kernel("scan", &[Some(5), None, Some(4)]),
        ],
        traces(),
        broken
            .violations()
            .iter()
            .rev()
            .copied()
            .map(Message::Violation)
            .collect(),
        vec![Message::Verdict(Verdict::Fail), End],
    ]
    .concat();
    let golden = golden(include_str!("../golden-v2.hex"));
    assert_eq!(frames(&messages), golden);
    assert_eq!(decode(&golden.concat()), numbered(messages));
}

/// A window whose counters are all 1, with one gap.
fn window_of(counters: u8, gap: Gap, mask: &[u8]) -> Tally {
    let counts = vec![1; counters.into()];
    let content = [
        &[2, 0, 1, 0, counters],
        &*counts,
        &[1, gap as u8],
        mask,
        &[1, 0, 0, 0],
    ];
    match &*decode(&sealed(&content.concat())) {
        [Ok((0, Message::Window { tally, .. }))] => *tally,
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_later_release_may_send_more_counters_in_version_2() {
    let bits_0_19_and_35 = [0x81, 0x80, 0xA0, 0x80, 0x80, 0x01];
    let mut expected = Tally::from_parts(Row::from_row([1; 19]), Gaps::NONE, true);
    expected.note_gap(Gap::LostRecords, HtodCalls.into());
    assert_eq!(window_of(40, Gap::LostRecords, &bits_0_19_and_35), expected);

    let only_bit_19 = [0x80, 0x80, 0x20];
    assert!(
        window_of(20, Gap::LostRecords, &only_bit_19)
            .gaps()
            .is_empty()
    );
    assert!(
        window_of(20, Gap::Interrupted, &only_bit_19)
            .gaps()
            .contains(Gap::Interrupted)
    );

    let violation_of_counter_19 = sealed(&[2, 0, 9, 19, 1, 0, 5]);
    assert_eq!(
        decode(&violation_of_counter_19),
        [Ok((0, Message::Verdict(Verdict::Fail)))]
    );
}

#[test]
fn a_counter_that_a_frame_leaves_out_has_a_gap() {
    let gaps = |counters| {
        window_of(counters, Gap::LostRecords, &[0])
            .gaps()
            .get(Gap::NotCarried)
    };
    assert_eq!(
        [0, 18, 19].map(gaps),
        [CounterSet::ALL, RetainedBytes.into(), CounterSet::EMPTY]
    );
}

#[test]
fn what_a_version_does_not_define_is_refused() {
    let endless_list = [&[2, 0, 1, 0], [0xFF; 9].as_slice(), &[1]].concat();
    for content in [
        &[1, 0, 8, 0, 7, 1, 0, 0, 0, 0][..],
        &[1, 0, 9, 4, 1, 0, 5],
        &[2, 0, 9, 4, 2, 0, 5],
        &[2, 0, 10],
        &endless_list,
    ] {
        assert_eq!(
            decode(&sealed(content)),
            [Err(WireError::Malformed)],
            "{content:?}"
        );
    }
    assert_eq!(
        decode(&sealed(&[0, 0, 2, 0])),
        [Err(WireError::UnsupportedVersion { found: 0 })]
    );
}

#[test]
fn kernels_and_violations_are_handed_over_before_their_window() {
    let leaky = tally(&[LAUNCH, DOWNLOAD]);
    let violation = Message::Violation(Budget::resident().check(&leaky).violations()[0]);
    let run = [
        Message::window("first", leaky),
        kernel("scan", &[Some(100)]),
        violation,
        Message::window("second", tally(&[LAUNCH])),
        kernel("sort", &[Some(100)]),
        End,
    ];
    let parts = |frames: &[Vec<u8>]| {
        let (mut receiver, mut parts) = (Receiver::new(), Vec::new());
        receiver.feed_all(&frames.concat(), |part| {
            parts.push(match part {
                Received::Kernel(name, tally) => format!("{name} {}", tally.total_nanos),
                Received::Violation(violation) => violation.counter.to_string(),
                Received::Window(window) => format!("{} {:?}", window.name, window.verdict),
                _ => unreachable!(),
            });
        });
        (parts.join(", "), receiver.finish(|_| {}))
    };
    let mut frames = frames(&run);
    let (whole, summary) = parts(&frames);
    assert_eq!(
        whole,
        "scan 100, dtoh_calls, first Some(Fail), sort 100, second None"
    );
    assert!(!summary.total.gaps().contains(Gap::LostRecords));

    // Without their window they belong to no other, but the failure counts.
    frames.remove(0);
    let (rest, summary) = parts(&frames);
    assert_eq!(
        (&*rest, summary.verdict),
        ("sort 100, second None", Some(Verdict::Fail))
    );
}

#[test]
fn kernels_that_add_up_to_more_than_their_window_leave_a_gap() {
    let short = |kernels: &[Message]| {
        let run = [
            &[Message::window("w", tally(&[LAUNCH; 2]))],
            kernels,
            &[End],
        ]
        .concat();
        receive(&frames(&run).concat())
            .1
            .total
            .gaps()
            .get(Gap::LostRecords)
    };
    let once = |nanos| kernel("", &[Some(nanos)]);
    assert_eq!(short(&[once(150), once(50)]), CounterSet::EMPTY);
    assert_eq!(short(&[once(150), once(51)]), KernelNanos.into());
    assert_eq!(short(&[once(1), once(1), once(1)]), Launches.into());

    let (_, alone) = receive(&frames(&[once(1), once(1), End]).concat());
    assert_eq!(alone.total.totals().launches, 2);
    assert_eq!(alone.total.gaps().get(Gap::NotCarried), CounterSet::ALL);
}
