//! What each operation adds to the counters, and what it leaves unknown.

use gpu_ledger_core::CopyMode::*;
use gpu_ledger_core::Counter::*;
use gpu_ledger_core::Direction::*;
use gpu_ledger_core::*;

use crate::{DOWNLOAD, LAUNCH, tally};

fn copy(direction: Direction, mode: CopyMode) -> Op {
    let bytes = Some(8);
    Op::Copy {
        direction,
        bytes,
        mode,
    }
}

fn metadata(bytes: u64, mode: CopyMode) -> Op {
    Op::Metadata { bytes, mode }
}

fn counts(op: Op) -> Vec<(Counter, u64)> {
    let totals = *tally(&[op]).totals();
    let all = CounterSet::ALL
        .members()
        .map(|counter| (counter, totals.get(counter)));
    all.filter(|&(_, count)| count != 0).collect()
}

fn gaps(op: Op) -> Vec<(Gap, CounterSet)> {
    tally(&[op]).gaps().iter().collect()
}

#[test]
fn each_operation_raises_exactly_its_counters() {
    let cases: [(Op, &[(Counter, u64)]); 15] = [
        (copy(HostToDevice, Async), &[(HtodCalls, 1), (HtodBytes, 8)]),
        (copy(DeviceToHost, Async), &[(DtohCalls, 1), (DtohBytes, 8)]),
        (
            copy(DeviceToDevice, Async),
            &[(DtodCalls, 1), (DtodBytes, 8)],
        ),
        (copy(HostToHost, Async), &[(Syncs, 1)]),
        (DOWNLOAD, &[(DtohCalls, 1), (DtohBytes, 4), (Syncs, 1)]),
        (
            metadata(8, Async),
            &[(MetadataCalls, 1), (MetadataBytes, 8)],
        ),
        (
            LAUNCH,
            &[(Launches, 1), (KernelNanos, 100), (LaunchCalls, 1)],
        ),
        (Op::GraphLaunch, &[(LaunchCalls, 1)]),
        (
            Op::GraphKernel {
                kernel: 0,
                nanos: Some(7),
            },
            &[(Launches, 1), (KernelNanos, 7)],
        ),
        (Op::Memset, &[]),
        (Op::Sync, &[(Syncs, 1)]),
        (Op::Poll, &[(Syncs, 1)]),
        (Op::Unload, &[(Syncs, 1)]),
        (Op::Load, &[(Syncs, 1)]),
        (Op::CpuFallback, &[(CpuFallbacks, 1)]),
    ];
    for (op, expected) in cases {
        assert_eq!(counts(op), expected, "{op:?}");
        assert_eq!(gaps(op), [], "{op:?}");
    }
    // These have no size; `memory.rs` has their gaps.
    assert_eq!(counts(Op::Alloc), [(Allocs, 1)]);
    assert_eq!(counts(Op::Free { blocking: true }), [(Syncs, 1)]);
    assert_eq!(counts(Op::Free { blocking: false }), []);
}

#[test]
fn a_graph_is_one_call_and_its_first_kernel_ends_a_round_trip() {
    let node = Op::GraphKernel {
        kernel: 4,
        nanos: None,
    };
    let graph = tally(&[DOWNLOAD, Op::GraphLaunch, node, node, node]);
    let totals = graph.totals();
    assert_eq!(
        (totals.launch_calls, totals.launches, totals.round_trips),
        (1, 3, 1)
    );
    assert_eq!(graph.gaps().get(Gap::UntimedLaunch), KernelNanos.into());
    assert_eq!(
        [LAUNCH, node, Op::GraphLaunch].map(Op::kernel),
        [Some((0, Some(100))), Some((4, None)), None]
    );
}

#[test]
fn an_operation_stays_small() {
    assert!(size_of::<Op>() <= 24);
}

#[test]
fn metadata_beyond_4_kib_is_data() {
    let within = [(MetadataCalls, 1), (MetadataBytes, 4096)];
    assert_eq!(counts(metadata(4096, Async)), within);
    assert_eq!(
        counts(metadata(4097, Async)),
        [(HtodCalls, 1), (HtodBytes, 4097)]
    );
}

#[test]
fn a_copy_waits_unless_it_is_pinned_and_async_or_stays_on_the_device() {
    for (mode, wait) in [
        (Blocking, Some(Wait::BlockingCopy)),
        (AsyncPageable, Some(Wait::PageableCopy)),
        (Async, None),
        (AsyncUnknown, None),
    ] {
        assert_eq!(copy(HostToDevice, mode).wait(), wait);
        assert_eq!(copy(DeviceToHost, mode).wait(), wait);
        assert_eq!(metadata(8, mode).wait(), wait);
        assert_eq!(copy(DeviceToDevice, mode).wait(), None);
        assert_eq!(copy(HostToHost, mode).wait(), Some(Wait::HostCopy));
    }
    assert_eq!(Op::Sync.wait(), Some(Wait::Explicit));
    assert_eq!(Op::Free { blocking: true }.wait(), Some(Wait::Free));
    assert_eq!(Op::Poll.wait(), Some(Wait::Poll));
    assert_eq!(Op::Unload.wait(), Some(Wait::Free));
    assert_eq!(Op::Load.wait(), Some(Wait::Load));
    assert_eq!(Wait::Explicit.meaning(), "it waits for the device");
}

#[test]
fn a_round_trip_is_the_first_launch_after_any_downloads() {
    let trips = |ops: &[Op]| tally(ops).totals().round_trips;
    assert_eq!(trips(&[LAUNCH, DOWNLOAD]), 0);
    assert_eq!(trips(&[copy(HostToDevice, Blocking), LAUNCH]), 0);
    assert_eq!(trips(&[DOWNLOAD, DOWNLOAD, Op::Sync, LAUNCH, LAUNCH]), 1);
    assert_eq!(trips(&[DOWNLOAD, LAUNCH, DOWNLOAD, LAUNCH]), 2);
}

#[test]
fn what_is_not_known_of_an_operation_is_a_gap() {
    for (direction, calls, size) in [
        (HostToDevice, HtodCalls, HtodBytes),
        (DeviceToHost, DtohCalls, DtohBytes),
        (DeviceToDevice, DtodCalls, DtodBytes),
    ] {
        let op = Op::Copy {
            direction,
            bytes: None,
            mode: Async,
        };
        assert_eq!(counts(op), [(calls, 1)]);
        assert_eq!(gaps(op), [(Gap::UnknownSize, size.into())]);
    }

    let may_wait = [(Gap::UnknownHostMemory, Syncs.into())];
    assert_eq!(gaps(copy(HostToDevice, AsyncUnknown)), may_wait);
    assert_eq!(gaps(copy(DeviceToHost, AsyncUnknown)), may_wait);
    assert_eq!(gaps(metadata(8, AsyncUnknown)), may_wait);
    assert_eq!(gaps(copy(DeviceToDevice, AsyncUnknown)), []);

    let untimed = Op::Launch {
        kernel: 0,
        nanos: None,
    };
    assert_eq!(counts(untimed), [(Launches, 1), (LaunchCalls, 1)]);
    assert_eq!(gaps(untimed), [(Gap::UntimedLaunch, KernelNanos.into())]);

    let (gap, counters) = (Gap::OpaqueCall, CounterSet::OBSERVED);
    assert_eq!(counts(Op::Unmeasured { gap, counters }), []);
    assert_eq!(gaps(Op::Unmeasured { gap, counters }), [(gap, counters)]);
}

#[test]
fn work_on_the_host_is_no_sign_of_the_device() {
    let mut host = tally(&[Op::CpuFallback, Op::Load, copy(HostToHost, Blocking)]);
    host.note_gap(Gap::LostRecords, CounterSet::ALL);
    assert!(!host.saw_device_work());
    assert!(tally(&[Op::Memset, Op::CpuFallback]).saw_device_work());
}

#[test]
fn gaps_can_be_copied_one_by_one_with_the_empty_ones() {
    let mut gaps = Gaps::NONE;
    for &gap in Gap::ALL {
        gaps.insert(gap, CounterSet::EMPTY);
    }
    assert_eq!(gaps, Gaps::NONE);
    gaps.insert(Gap::Interrupted, Syncs.into());
    assert_eq!(gaps.get(Gap::Interrupted), CounterSet::ALL);
}

#[test]
fn counters_saturate() {
    let huge = Op::blocking_copy(DeviceToHost, u64::MAX);
    assert_eq!(tally(&[huge, DOWNLOAD]).totals().dtoh_bytes, u64::MAX);
}

#[test]
fn merging_keeps_the_counts_gaps_and_work_of_both() {
    let mut merged = tally(&[Op::CpuFallback]);
    merged.note_gap(Gap::LostRecords, Syncs.into());
    let mut other = tally(&[DOWNLOAD]);
    other.note_gap(Gap::LostRecords, Allocs.into());
    for part in [other, tally(&[LAUNCH]), Tally::new()] {
        merged.merge(&part);
    }
    assert_eq!(
        merged.totals(),
        tally(&[Op::CpuFallback, LAUNCH, DOWNLOAD]).totals()
    );
    assert_eq!(
        merged.gaps().get(Gap::LostRecords),
        CounterSet::of(&[Syncs, Allocs])
    );
    assert!(merged.saw_device_work());
}

#[test]
fn appending_doubts_a_round_trip_that_neither_part_could_see() {
    let joined = |first: &[Op], next: &[Op]| {
        let mut joined = tally(first);
        joined.append(&tally(next));
        joined
    };
    let mut doubted = tally(&[LAUNCH, DOWNLOAD]);
    doubted.note_gap(Gap::NotCarried, RoundTrips.into());
    assert_eq!(
        joined(&[DOWNLOAD], &[LAUNCH, Op::Memset]).gaps(),
        doubted.gaps()
    );

    // Otherwise it is the tally of all the work, and a later launch is counted as in that.
    for (first, next) in [
        (&[DOWNLOAD, LAUNCH][..], &[LAUNCH, DOWNLOAD][..]),
        (&[DOWNLOAD], &[Op::Sync]),
        (&[DOWNLOAD], &[DOWNLOAD]),
        (&[LAUNCH], &[LAUNCH]),
    ] {
        assert_eq!(joined(first, next), tally(&[first, next].concat()));
    }
    let mut after_a_launch = joined(&[DOWNLOAD], &[LAUNCH]);
    after_a_launch.record(LAUNCH);
    assert_eq!(after_a_launch.totals().round_trips, 0);
}

#[test]
fn counters_have_their_published_names_and_units() {
    let names = "htod_calls htod_bytes metadata_calls metadata_bytes dtoh_calls dtoh_bytes \
        dtod_calls dtod_bytes launches kernel_nanos syncs round_trips allocs cpu_fallbacks \
        launch_calls alloc_bytes host_allocs peak_bytes retained_bytes";
    assert_eq!(
        Vec::from_iter(Counter::EVERY.iter().map(Counter::to_string)).join(" "),
        names
    );
    for &counter in Counter::EVERY {
        assert_eq!(Counter::from_name(counter.name()), Some(counter));
        let unit = match counter.name().rsplit('_').next() {
            Some("bytes") => Unit::Bytes,
            Some("nanos") => Unit::Nanos,
            _ => Unit::Count,
        };
        assert_eq!(counter.unit(), unit);
    }
    assert_eq!(Counter::from_name("Launches"), None);
}

/// The wire format holds a gap as its place in this list.
#[test]
fn gaps_keep_their_names_and_order() {
    let names = "no_device_work no_limit interrupted lost_records unknown_size unknown_issuer \
        unknown_host_memory untimed_launch simulated_time not_carried host_memory \
        other_driver_client unjoined_thread opaque_call device_fault lost_frames simulator_refused";
    for (index, name) in names.split(' ').enumerate() {
        let gap = Gap::ALL[index];
        assert_eq!((gap.to_string().as_str(), gap as usize), (name, index));
        assert_eq!(Gap::from_name(name), Some(gap));
    }
    assert_eq!(Gap::from_name("lost"), None);
    assert_eq!(Gap::LostRecords.meaning(), "records were lost");
}

#[test]
#[expect(deprecated)]
fn sets_of_counters_behave_as_sets() {
    let set = CounterSet::of(&[Syncs, HtodCalls, Syncs]);
    assert_eq!(set.bits(), 0b100_0000_0001);
    assert_eq!(set.union(Syncs.into()), set);
    assert_eq!(
        set.without(CounterSet::of(&[Syncs, Allocs])),
        HtodCalls.into()
    );
    assert_eq!(CounterSet::from_bits(1 << 14), None);
    assert_eq!(
        (CounterSet::ALL.bits(), CounterSet::ALL.mask()),
        (0x3FFF, 0x7_FFFF)
    );
    assert_eq!(CounterSet::from_mask(1 << 19), None);
    let declared = CounterSet::ALL.without(CounterSet::OBSERVED);
    assert_eq!(
        format!("{declared:?}"),
        "{MetadataCalls, MetadataBytes, CpuFallbacks}"
    );
    let untimed = tally(&[Op::Launch {
        kernel: 0,
        nanos: None,
    }]);
    assert_eq!(
        format!("{:?}", untimed.gaps()),
        "{UntimedLaunch: {KernelNanos}}"
    );
}
