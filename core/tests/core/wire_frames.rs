//! Single frames: their bytes, and what the decoder makes of bad ones.

use gpu_ledger_core::wire::*;
use gpu_ledger_core::*;
use proptest::collection::vec;
use proptest::prelude::*;

use crate::strategies::{Row, message, seeded};

/// The frames that one encoder makes of `messages`.
pub(crate) fn frames(messages: &[Message]) -> Vec<Vec<u8>> {
    let (mut encoder, mut buffer) = (Encoder::default(), [0xAA; MAX_FRAME_BYTES]);
    let encode = |message| encoder.encode(message, &mut buffer).unwrap().to_vec();
    messages.iter().map(encode).collect()
}

/// A frame with a right checksum around any content.
pub(crate) fn sealed(content: &[u8]) -> Vec<u8> {
    let checksum = crc::Crc::<u32>::new(&crc::CRC_32_ISO_HDLC).checksum(content);
    let mut frame = vec![0; cobs::max_encoding_length(content.len() + 4) + 2];
    let stuffed = cobs::encode(
        &[content, &checksum.to_le_bytes()].concat(),
        &mut frame[1..],
    );
    frame[..stuffed + 2].to_vec()
}

pub(crate) fn decode(bytes: &[u8]) -> Vec<Result<(u64, Message), WireError>> {
    let mut decoder = Decoder::new();
    let results = bytes.iter().filter_map(|&byte| decoder.push(byte));
    results
        .map(|result| result.map(|frame| (frame.sequence, frame.message)))
        .collect()
}

fn intact(bytes: &[u8]) -> Vec<(u64, Message)> {
    decode(bytes).into_iter().flatten().collect()
}

pub(crate) fn counting_up<T: Row<N>, const N: usize>() -> T {
    T::from_row(std::array::from_fn(|index| index as u64 + 1))
}

fn longest_execution(reason_bytes: usize) -> Message {
    let mut trace = GpuExecutionTelemetry::from_row([u64::MAX; 6]);
    trace.context_id = usize::MAX;
    (0..8).for_each(|_| trace.record_cpu_fallback(&"x".repeat(reason_bytes)));
    Message::Execution(trace)
}

#[test]
fn the_longest_frame_has_the_stated_maximum_size() {
    let last_number = [[0xFF; 9].as_slice(), &[1]].concat();
    let reason = [&[95], [b'x'; 95].as_slice()].concat();
    let counts = last_number.repeat(6);
    let content = [
        &[1],
        &*last_number,
        &[6],
        &counts,
        &[8],
        &reason.repeat(8),
        &last_number,
    ];
    let frame = sealed(&content.concat());
    assert_eq!((frame.len(), MAX_FRAME_BYTES), (861, 861));
    assert_eq!(decode(&frame), [Ok((u64::MAX, longest_execution(95)))]);

    // The bytes that fit the decoder are a frame, but more came before the delimiter.
    let overlong = [&frame[..860], &[1, 0]].concat();
    assert_eq!(decode(&overlong), [Err(WireError::Corrupt)]);
}

#[test]
fn the_longest_window_is_shorter_than_the_longest_execution() {
    let mut tally = Tally::from_parts(Row::from_row([u64::MAX; 19]), Gaps::NONE, true);
    for &gap in Gap::ALL {
        tally.note_gap(gap, CounterSet::ALL);
    }
    let frames = frames(&[
        Message::window(&"x".repeat(99), tally),
        longest_execution(95),
    ]);
    assert!(frames[0].len() < frames[1].len());
}

#[test]
fn frames_of_every_length_around_a_full_cobs_block_survive() {
    for bytes in 0..=95 {
        for first in 0..8 {
            let Message::Execution(mut trace) = longest_execution(bytes) else {
                unreachable!()
            };
            trace.cpu_fallback_reasons[0].truncate(first);
            let message = Message::Execution(trace);
            assert_eq!(
                intact(&frames(std::slice::from_ref(&message))[0]),
                [(0, message)]
            );
        }
    }
}

#[test]
fn need_more_is_not_an_error() {
    let mut decoder = Decoder::new();
    assert_eq!(
        [0, 0, 7, 7].map(|byte| decoder.push(byte)),
        [const { None }; 4]
    );
    assert_eq!(format!("{decoder:?}"), "Decoder { pending: 2, .. }");
    assert_eq!(
        (decoder.pending(), decoder.push(0)),
        (2, Some(Err(WireError::Corrupt)))
    );
    assert_eq!(decoder.pending(), 0);
    assert_eq!(decode(&sealed(&[])), [Err(WireError::Corrupt)]);
}

#[test]
fn another_version_is_refused_with_both_numbers() {
    let error = WireError::UnsupportedVersion { found: 3 };
    assert_eq!(decode(&sealed(&[3, 0, 0, 0])), [Err(error)]);
    assert!(
        error
            .to_string()
            .contains("version 3 of the wire format, and this build reads version 1 to version 2")
    );
}

#[test]
fn a_value_too_wide_for_its_field_is_refused_not_cut() {
    let two_to_the_32_pairs = [1, 0, 3, 0x80, 0x80, 0x80, 0x80, 0x10, 1, 1];
    let error = WireError::ValueTooLarge {
        value: 1 << 32,
        bits: 32,
    };
    assert_eq!(decode(&sealed(&two_to_the_32_pairs)), [Err(error)]);
}

#[test]
fn content_that_the_format_does_not_define_is_refused() {
    let window = |name: &[u8], gaps: &[u8], flags: [u8; 2]| {
        [&[1, 0, 1, name.len() as u8], name, &[0; 14], gaps, &flags].concat()
    };
    assert_eq!(
        intact(&sealed(&window(&[b'x'; 47], &[1, 3, 1], [1, 1]))).len(),
        1
    );
    for (what, content) in [
        ("an unknown kind", vec![1, 0, 8]),
        ("an unknown verdict", vec![1, 0, 2, 3]),
        ("a missing field", vec![1, 0, 3, 1, 1]),
        ("an extra byte", vec![1, 0, 2, 0, 0]),
        (
            "a number of 65 bits",
            [&[1], [0xFF; 9].as_slice(), &[2, 2, 0]].concat(),
        ),
        (
            "nine reasons",
            [[1, 0, 6].as_slice(), &[0; 6], &[9], &[0; 10]].concat(),
        ),
        ("a long name", window(&[b'x'; 48], &[0], [1, 0])),
        ("a name that is not UTF-8", window(&[0xFF], &[0], [1, 0])),
        ("an unknown gap", window(b"w", &[1, 99, 1], [1, 0])),
        (
            "an unknown counter",
            window(b"w", &[1, 3, 0x80, 0x80, 1], [1, 0]),
        ),
        ("a flag of 2", window(b"w", &[0], [2, 0])),
    ] {
        assert_eq!(
            decode(&sealed(&content)),
            [Err(WireError::Malformed)],
            "{what}"
        );
    }
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn every_message_survives(message in message()) {
        let frame = frames(std::slice::from_ref(&message)).concat();
        prop_assert_eq!(decode(&frame), [Ok((0, message))]);
    }

    #[test]
    fn the_content_is_what_postcard_makes_of_the_message(message in message()) {
        // The stored form of a tally has a marker that a frame does not need.
        prop_assume!(!matches!(message, Message::End | Message::Window { .. }));
        let mut buffer = [0; MAX_FRAME_BYTES];
        let content = postcard::to_slice(&(VERSION, 0u64, &message), &mut buffer).unwrap();
        prop_assert_eq!(frames(&[message]), [sealed(content)]);
    }

    #[test]
    fn the_next_frame_is_found_after_any_noise(
        noise in prop_oneof![vec(any::<u8>(), 0..40), vec(1..=u8::MAX, 800..1000)],
        message in message(),
    ) {
        let frame = frames(std::slice::from_ref(&message)).concat();
        prop_assert_eq!(intact(&[noise, frame].concat()), [(0, message)]);
    }
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn a_frame_cut_at_any_byte_gives_nothing_and_spares_the_next(message in message()) {
        let frame = frames(&[message]).concat();
        let next = frames(&[Message::End]).concat();
        for length in 0..frame.len() {
            prop_assert_eq!(decode(&frame[..length]), []);
        }
        // With only its last byte missing, the next frame's first delimiter completes it.
        for length in 0..frame.len() - 1 {
            prop_assert_eq!(intact(&[&frame[..length], &next].concat()), [(0, Message::End)]);
        }
    }

    #[test]
    fn no_flipped_bit_gives_a_frame(message in message()) {
        let mut frame = frames(&[message]).concat();
        frame.push(0);
        for bit in 0..(frame.len() - 1) * 8 {
            frame[bit / 8] ^= 1 << (bit % 8);
            let results = decode(&frame);
            prop_assert!(!results.is_empty());
            prop_assert!(results.iter().all(|result| *result == Err(WireError::Corrupt)));
            frame[bit / 8] ^= 1 << (bit % 8);
        }
    }

    #[test]
    fn a_buffer_of_any_size_holds_the_whole_frame_or_is_refused(message in message()) {
        let frame = frames(std::slice::from_ref(&message)).concat();
        for bytes in 0..=frame.len() {
            let expected = Some(&*frame).filter(|frame| frame.len() == bytes);
            let mut buffer = vec![0xAA; bytes];
            let result = Encoder::new().encode(&message, &mut buffer);
            prop_assert_eq!(result, expected.ok_or(WireError::BufferTooSmall { bytes }));
        }
    }
}
