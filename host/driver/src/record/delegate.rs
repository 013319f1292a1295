//! A build with no simulator passes its calls on to the one in the library that `gpu-ledger run` supplies.
//! This carries what only the simulator can see from that copy of the boundary to the windows of the other.
//! It knows no threads, so a gap reaches every window of the process that it may concern.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use gpu_ledger_channel as channel;
use gpu_ledger_core::{CounterSet, Gap};

use super::recording::Recording;

/// In the order of their bits in the result of [`gaps_since`]. The two copies may be of different releases.
const GAPS: [(Gap, CounterSet); 4] = [
    (Gap::DeviceFault, CounterSet::ALL),
    (Gap::SimulatorRefused, CounterSet::ALL),
    (Gap::HostMemory, CounterSet::HOST_TRANSFERS),
    (Gap::Interrupted, CounterSet::ALL),
];

/// For each, the latest time at which a window may have opened and still have it.
static UNTIL: [AtomicU64; GAPS.len()] = [const { AtomicU64::new(0) }; GAPS.len()];

pub(super) const FOR_GOOD: u64 = u64::MAX;

/// In the library.
pub(super) fn keep(gap: Gap, until: u64) {
    for (_, slot) in GAPS
        .iter()
        .zip(&UNTIL)
        .filter(|((kind, _), _)| *kind == gap)
    {
        slot.fetch_max(until, Relaxed);
    }
}

/// In the library.
pub(super) fn gaps_since(opened: u64) -> u32 {
    let has = UNTIL.iter().map(|until| until.load(Relaxed) >= opened);
    has.enumerate()
        .fold(0, |bits, (bit, has)| bits | u32::from(has) << bit)
}

/// In the program, for a window that has closed.
pub(super) fn note_gaps(recording: &mut Recording, opened: u64) {
    let bits = channel::connection().map_or(0, |open| open.close_window(opened));
    for (bit, (gap, counters)) in GAPS.into_iter().enumerate() {
        if bits >> bit & 1 != 0 {
            recording.note_gap(gap, counters, || {
                Some("see the report of gpu-ledger run".into())
            });
        }
    }
}
