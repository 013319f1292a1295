//! Feeds arbitrary bytes to the decoder and the receiver; `docs/wire-format.md` has the command.

#![no_main]

use gpu_ledger_core::wire::{
    Damage, Decoder, Encoder, Frame, MAX_FRAME_BYTES, Message, Received, Receiver,
};
use gpu_ledger_core::{Budget, Counter, Verdict};

/// Parts the contents of frames in the input.
const SEPARATOR: u8 = 0xFE;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    check(bytes);
    // Chance never gets past a CRC, so the input is also taken as the contents of intact frames.
    let sealed = bytes.split(|&byte| byte == SEPARATOR).flat_map(seal);
    check(&sealed.collect::<Vec<_>>());
});

fn seal(content: &[u8]) -> Vec<u8> {
    const CRC: crc::Crc<u32> = crc::Crc::<u32>::new(&crc::CRC_32_ISO_HDLC);
    let mut frame = cobs::encode_vec(&[content, &CRC.checksum(content).to_le_bytes()].concat());
    frame.push(0);
    frame
}

fn check(bytes: &[u8]) {
    let mut decoder = Decoder::new();
    let results: Vec<_> = bytes.iter().filter_map(|&b| decoder.push(b)).collect();
    let frames: Vec<&Frame> = results.iter().flatten().collect();
    frames.iter().for_each(|frame| survives(&frame.message));

    let mut receiver = Receiver::new();
    let mut has_violation = false;
    receiver.feed_all(bytes, |part| match part {
        Received::Violation(_) => has_violation = true,
        Received::Window(window) if std::mem::take(&mut has_violation) => {
            assert_eq!(window.verdict, Some(Verdict::Fail));
        }
        _ => {}
    });
    let summary = receiver.finish(|_| {});
    assert_eq!(summary.frames, frames.len() as u64);

    let has_fail = |frame: &&Frame| {
        matches!(
            frame.message,
            Message::Verdict(Verdict::Fail) | Message::Violation(_)
        )
    };
    let sender_failed = summary.verdict == Some(Verdict::Fail);
    assert_eq!(sender_failed, frames.iter().any(has_fail));

    if frames.len() != results.len() || decoder.pending() != 0 || !are_whole_runs(&frames) {
        assert_ne!(summary.damage, Damage::NONE);
        let easiest = Budget::new().min(Counter::Launches, 1);
        assert_ne!(easiest.check(&summary.total).verdict(), Verdict::Pass);
    }
}

/// Whatever decodes can be sent on, unchanged.
fn survives(message: &Message) {
    let (mut buffer, mut decoder) = ([0; MAX_FRAME_BYTES], Decoder::new());
    let bytes = Encoder::new().encode(message, &mut buffer).unwrap();
    let again = bytes.iter().find_map(|&byte| decoder.push(byte));
    assert_eq!(again.unwrap().unwrap().message, *message);
}

fn are_whole_runs(frames: &[&Frame]) -> bool {
    let is_end = |frame: &&Frame| frame.message == Message::End;
    let is_numbered = |run: &[&Frame]| run.iter().zip(0..).all(|(frame, n)| frame.sequence == n);
    frames.last().is_some_and(is_end) && frames.split_inclusive(is_end).all(is_numbered)
}
