//! Whole captures: the receiver's sums, and every way in which a capture can fall short.

use gpu_ledger_core::Verdict::*;
use gpu_ledger_core::wire::Message::End;
use gpu_ledger_core::wire::*;
use gpu_ledger_core::*;
use proptest::collection::vec;
use proptest::prelude::*;

use crate::strategies::{Row, measured_op, seeded};
use crate::wire_frames::{frames, sealed};
use crate::{DOWNLOAD, LAUNCH, tally};

fn window(ops: &[Op]) -> Message {
    Message::window("step", tally(ops))
}

fn timing(pairs: u64) -> Message {
    Message::KernelTiming(Row::from_row([pairs, 1, 50]))
}

pub(crate) fn receive(bytes: &[u8]) -> (Vec<ReceivedWindow>, Summary) {
    let (mut receiver, mut windows) = (Receiver::default(), Vec::new());
    for piece in bytes.chunks(7) {
        receiver.feed(piece, |window| windows.push(window.clone()));
    }
    let summary = receiver.finish(|window| windows.push(window.clone()));
    (windows, summary)
}

fn sent(messages: &[Message]) -> (Vec<ReceivedWindow>, Summary) {
    receive(&frames(messages).concat())
}

/// Receives these frames of `messages`, in this order.
fn picked(messages: &[Message], order: &[usize]) -> (Vec<ReceivedWindow>, Summary) {
    let frames = frames(messages);
    receive(
        &order
            .iter()
            .flat_map(|&index| frames[index].clone())
            .collect::<Vec<_>>(),
    )
}

/// Unreadable, lost, repeated, refused and unfinished.
fn damage(summary: &Summary) -> [u64; 5] {
    let damage = summary.damage;
    [
        damage.unreadable,
        damage.lost,
        damage.repeated,
        damage.refused,
        damage.unfinished,
    ]
}

fn resident(summary: &Summary) -> Verdict {
    Budget::resident().check(&summary.total).verdict()
}

fn good_run() -> [Message; 5] {
    [
        window(&[LAUNCH]),
        timing(1),
        window(&[LAUNCH; 2]),
        Message::Verdict(Pass),
        End,
    ]
}

#[test]
fn windows_add_up_and_their_traces_are_not_added_again() {
    let (windows, summary) = sent(&[good_run(), good_run()].concat());
    assert_eq!(summary.total, tally(&[LAUNCH; 6]));
    assert_eq!(
        (summary.frames, summary.damage, resident(&summary)),
        (10, Damage::NONE, Pass)
    );
    let parts: Vec<_> = windows
        .iter()
        .map(|w| (w.kernel_timing.is_some(), w.verdict))
        .collect();
    assert!(windows.iter().all(|window| window.name == "step"));
    assert_eq!(parts, [(true, None), (false, Some(Pass))].repeat(2));
}

#[test]
fn a_window_keeps_its_gaps() {
    let opaque = Op::Unmeasured {
        gap: Gap::OpaqueCall,
        counters: CounterSet::OBSERVED,
    };
    let (_, summary) = sent(&[window(&[LAUNCH, opaque]), End]);
    assert_eq!(
        (summary.total, resident(&summary)),
        (tally(&[LAUNCH, opaque]), Inconclusive)
    );
}

#[test]
fn a_capture_cut_at_any_byte_is_inconclusive_even_with_a_waiver() {
    let bytes = frames(&good_run()).concat();
    let lenient = Budget::new()
        .max(Counter::DtohCalls, 0)
        .waive(Gap::LostFrames);
    for length in 0..bytes.len() {
        let (_, summary) = receive(&bytes[..length]);
        assert_eq!(
            (summary.damage.unfinished, resident(&summary)),
            (1, Inconclusive),
            "{length}"
        );
        assert_eq!(
            lenient.check(&summary.total).verdict(),
            Inconclusive,
            "{length}"
        );
    }
}

#[test]
fn any_flipped_bit_is_inconclusive() {
    let bytes = frames(&good_run()).concat();
    for bit in 0..bytes.len() * 8 {
        let mut bytes = bytes.clone();
        bytes[bit / 8] ^= 1 << (bit % 8);
        assert_eq!(resident(&receive(&bytes).1), Inconclusive, "{bit}");
    }
}

#[test]
fn any_choice_of_lost_frames_is_inconclusive() {
    for kept in 0..0b11111 {
        let order: Vec<_> = (0..5).filter(|index| kept >> index & 1 == 1).collect();
        assert_eq!(
            resident(&picked(&good_run(), &order).1),
            Inconclusive,
            "{order:?}"
        );
    }
    assert_eq!(damage(&picked(&good_run(), &[2, 3, 4]).1), [0, 2, 0, 0, 0]);
    assert_eq!(
        damage(&picked(&good_run(), &[0, 1, 2, 3]).1),
        [0, 0, 0, 0, 1]
    );
}

#[test]
fn what_did_arrive_can_still_fail() {
    let (windows, summary) = sent(&[window(&[LAUNCH, DOWNLOAD])]);
    assert_eq!((windows.len(), resident(&summary)), (1, Fail));
}

#[test]
fn noise_outside_frames_is_damage_that_can_be_waived() {
    let run = frames(&good_run()).concat();
    for bytes in [[b"boot\r\n", &*run].concat(), [&*run, b"\n"].concat()] {
        let (_, summary) = receive(&bytes);
        assert_eq!(
            (damage(&summary), resident(&summary)),
            ([1, 0, 0, 0, 0], Inconclusive)
        );
        assert_eq!(summary.damage.incompatibility, None);
        let lenient = Budget::resident().waive(Gap::LostFrames);
        assert_eq!(lenient.check(&summary.total).verdict(), Pass);
    }
}

#[test]
fn a_restart_leaves_the_earlier_run_unfinished() {
    let (_, summary) = picked(&good_run(), &[0, 1, 0, 1, 2, 3, 4]);
    assert_eq!(
        (damage(&summary), summary.total.totals().launches),
        ([0, 0, 0, 0, 1], 4)
    );
    assert!(summary.total.gaps().contains(Gap::Interrupted));
}

#[test]
fn the_start_of_one_run_and_the_end_of_another_are_not_a_run() {
    let clean = frames(&good_run());
    let leaky = frames(&[&[window(&[DOWNLOAD])], &good_run()[1..]].concat());
    let (_, summary) = receive(&[&clean[..2], &leaky[2..]].concat().concat());
    assert_eq!(
        (damage(&summary), resident(&summary)),
        ([0, 0, 0, 0, 1], Inconclusive)
    );
}

#[test]
fn a_frame_that_comes_twice_is_counted_once() {
    let (_, summary) = picked(&good_run(), &[0, 1, 2, 1, 2, 3, 4]);
    assert_eq!(
        (damage(&summary), summary.total.totals().launches),
        ([0, 0, 2, 0, 0], 3)
    );
    assert_eq!(resident(&summary), Inconclusive);
}

#[test]
fn a_frame_that_did_not_fit_the_senders_buffer_is_missed() {
    for unsent in [window(&[DOWNLOAD]), End] {
        let (mut encoder, mut buffer, mut bytes) = (Encoder::new(), [0; 64], Vec::new());
        bytes.extend(encoder.encode(&window(&[LAUNCH]), &mut buffer).unwrap());
        encoder.encode(&unsent, &mut buffer[..4]).unwrap_err();
        bytes.extend(encoder.encode(&End, &mut buffer).unwrap());
        assert_eq!(damage(&receive(&bytes).1), [0, 1, 0, 0, 0]);
    }
}

#[test]
fn a_frame_of_another_version_is_named() {
    let (_, summary) = receive(&[sealed(&[3, 0]), sealed(&[1])].concat());
    let first = WireError::UnsupportedVersion { found: 3 };
    assert_eq!(
        (summary.damage.incompatibility, summary.frames),
        (Some(first), 0)
    );
}

#[test]
fn the_senders_worst_verdict_is_kept_wherever_it_stands() {
    let [fail, pass] = [Fail, Pass].map(Message::Verdict);
    let run = [window(&[LAUNCH]), fail.clone(), pass, End];
    assert_eq!(sent(&run).0[0].verdict, Some(Fail));
    for order in [&[0, 1, 2, 3][..], &[1, 2, 3], &[0, 2, 1, 3]] {
        assert_eq!(picked(&run, order).1.verdict, Some(Fail));
    }
    let (windows, summary) = sent(&[fail, End]);
    assert_eq!((windows.len(), summary.verdict), (0, Some(Fail)));
}

#[test]
fn a_trace_is_not_given_to_the_window_before_a_lost_one() {
    let (windows, _) = picked(
        &[window(&[LAUNCH]), window(&[LAUNCH]), timing(1), End],
        &[0, 2, 3],
    );
    assert_eq!(
        windows.iter().map(|w| w.kernel_timing).collect::<Vec<_>>(),
        [None]
    );
}

#[test]
fn traces_of_one_window_are_added_and_a_refused_sum_is_damage() {
    let run = [
        window(&[LAUNCH; 3]),
        timing(1),
        timing(2),
        timing(u32::MAX.into()),
        End,
    ];
    let (windows, summary) = sent(&run);
    assert_eq!(windows[0].kernel_timing, Some(Row::from_row([3, 2, 100])));
    assert_eq!(
        (damage(&summary), resident(&summary)),
        ([0, 0, 0, 1, 0], Inconclusive)
    );
}

#[test]
fn a_trace_that_shows_more_than_its_window_counted_puts_those_counters_in_doubt() {
    use Counter::*;
    let doubted = |trace: Message| {
        let metadata = Op::Metadata {
            bytes: 8,
            mode: CopyMode::Async,
        };
        let (windows, summary) = sent(&[window(&[metadata, LAUNCH]), trace, End]);
        assert_eq!(summary.total.totals(), tally(&[metadata, LAUNCH]).totals());
        assert_eq!(summary.total.gaps(), windows[0].tally.gaps());
        summary
            .total
            .gaps()
            .get(Gap::LostRecords)
            .members()
            .collect::<Vec<_>>()
    };
    let transfers = |raised: &[usize]| {
        let mut row = [1, 0, 0, 0, 0, 8, 1, 8, 1, 0, 0, 0];
        raised.iter().for_each(|&field| row[field] += 1);
        Message::TransferBudget(Row::from_row(row))
    };
    let result = |row| Message::FinalResult(Row::from_row(row));
    let execution = |row| Message::Execution(Row::from_row(row));
    let (down, up) = ([DtohCalls, DtohBytes], [HtodCalls, HtodBytes]);
    let cases: [(Message, &[Counter]); 20] = [
        (transfers(&[]), &[]),
        (transfers(&[1]), &down),
        (transfers(&[2]), &up),
        (transfers(&[3]), &[DtohCalls]),
        (transfers(&[4]), &[HtodCalls]),
        (transfers(&[5]), &up),
        (transfers(&[6]), &[HtodCalls]),
        (transfers(&[5, 6, 7, 8]), &[MetadataCalls, MetadataBytes]),
        (transfers(&[9]), &up),
        (transfers(&[10]), &[HtodCalls]),
        (transfers(&[11]), &[DtohCalls]),
        (result([5, 60, 1, 1, 0]), &[DtohCalls]),
        (result([5, 60, 1, 0, 4]), &down),
        (execution([8, 0, 1, 1, 1, 0]), &[]),
        (execution([9, 0, 0, 0, 0, 0]), &up),
        (execution([0, 1, 0, 0, 0, 0]), &down),
        (execution([0, 0, 0, 0, 2, 1]), &[Launches, CpuFallbacks]),
        (timing(2), &[Launches]),
        (
            Message::KernelTiming(Row::from_row([1, 1, 101])),
            &[KernelNanos],
        ),
        (Message::Dispatch(Row::from_row([9; 15])), &[]),
    ];
    for (trace, expected) in cases {
        assert_eq!(doubted(trace.clone()), expected, "{trace:?}");
    }
}

#[test]
fn bytes_that_moved_in_no_call_do_not_pass() {
    let totals = Totals::from_row([0, 1, 0, 1, 0, 1, 0, 1, 1, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0]);
    let (_, summary) = sent(&[
        Message::window("w", Tally::from_parts(totals, Gaps::NONE, true)),
        End,
    ]);
    assert_eq!(
        summary.total.gaps().get(Gap::LostRecords).mask(),
        0b1_0000_0101_0101
    );
    assert_eq!(resident(&summary), Inconclusive);
}

#[test]
fn traces_with_no_window_can_fail_and_cannot_pass() {
    let (windows, summary) = sent(&[timing(2), End]);
    assert_eq!(
        (windows[0].name.as_str(), resident(&summary)),
        ("", Inconclusive)
    );
    assert_eq!(
        *summary.total.totals(),
        Totals::ZERO.plus(Counter::Launches, 2)
    );
    let trusting = Budget::resident().waive(Gap::NotCarried);
    assert_eq!(trusting.check(&summary.total).verdict(), Pass);

    let leak = Message::Execution(Row::from_row([0, 4, 0, 0, 1, 0]));
    assert_eq!(resident(&sent(&[leak, End]).1), Fail);
    let on_the_cpu = Message::Execution(Row::from_row([0, 0, 0, 0, 0, 1]));
    assert!(!sent(&[on_the_cpu, End]).1.total.saw_device_work());
}

#[test]
fn traces_sent_ahead_of_their_window_do_not_count_its_work_twice() {
    let (_, summary) = sent(&[timing(2), window(&[LAUNCH; 2]), End]);
    assert_eq!(
        (summary.total.totals().launches, resident(&summary)),
        (2, Inconclusive)
    );
}

#[test]
fn a_round_trip_between_windows_is_a_doubt() {
    let is_in_doubt = |windows: &[&[Op]]| {
        let mut run: Vec<_> = windows.iter().map(|ops| window(ops)).collect();
        run.push(End);
        sent(&run).1.total.gaps().get(Gap::NotCarried) == Counter::RoundTrips.into()
    };
    assert!(is_in_doubt(&[&[DOWNLOAD], &[Op::Sync], &[LAUNCH]]));
    assert!(!is_in_doubt(&[
        &[DOWNLOAD, LAUNCH],
        &[LAUNCH, DOWNLOAD],
        &[DOWNLOAD]
    ]));
}

#[test]
fn a_round_trip_between_runs_is_a_doubt() {
    let run = [window(&[LAUNCH, DOWNLOAD]), End];
    let none = Budget::new().max(Counter::RoundTrips, 0);
    let verdict = |runs| {
        none.check(&receive(&frames(&run).concat().repeat(runs)).1.total)
            .verdict()
    };
    assert_eq!([1, 2].map(verdict), [Pass, Inconclusive]);
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn the_total_is_that_of_one_tally_over_all_the_work(steps in vec(vec(measured_op(), 0..5), 0..5)) {
        let run: Vec<_> = steps.iter().map(|ops| window(ops)).chain([End]).collect();
        let (total, whole) = (sent(&run).1.total, tally(&steps.concat()));
        prop_assert_eq!(total.saw_device_work(), whole.saw_device_work());
        for &counter in Counter::EVERY {
            let (summed, counted) = (total.totals().get(counter), whole.totals().get(counter));
            let is_in_doubt = total.gaps().get(Gap::NotCarried).contains(counter);
            let may_be_high = Gap::NotCarried.may_overstate(counter);
            prop_assert!(summed == counted || is_in_doubt && (summed < counted || may_be_high));
        }
    }

    #[test]
    fn a_shuffled_capture_passes_only_if_it_is_whole_runs(order in vec(0..3usize, 0..7)) {
        let (_, summary) = picked(&[window(&[LAUNCH]), timing(1), End], &order);
        let is_whole = !order.is_empty() && order.chunks(3).all(|run| run == [0, 1, 2]);
        prop_assert_eq!(resident(&summary), if is_whole { Pass } else { Inconclusive });
    }
}
