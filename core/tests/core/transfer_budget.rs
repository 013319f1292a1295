//! What a transfer budget accepts, and the order of its refusals.

use gpu_ledger_core::{EpistemicGpuTransferBudgetTrace as Trace, *};

use crate::strategies::Row;
use crate::{DOWNLOAD, LAUNCH, label, tally};

/// Bytes down, bytes up, calls down, calls up, metadata bytes and metadata calls.
type Snapshot = [u64; 6];

fn between(candidates: usize, before: Snapshot, after: Snapshot) -> Result<Trace, ErrorKind> {
    let data = |[dtoh_bytes, htod_bytes, dtoh_calls, htod_calls, ..]: Snapshot| HostTransferStats {
        dtoh_bytes,
        htod_bytes,
        dtoh_calls,
        htod_calls,
    };
    let metadata = |[.., htod_bytes, htod_calls]: Snapshot| HostLaunchMetadataTransferStats {
        htod_bytes,
        htod_calls,
    };
    let (first, last) = (metadata(before), metadata(after));
    Trace::from_host_transfer_stats_with_launch_metadata(
        candidates,
        data(before),
        data(after),
        first,
        last,
    )
    .map_err(|error| error.kind().clone())
}

#[test]
fn launch_metadata_alone_is_accepted() {
    let trace = between(7, [9, 9, 9, 9, 10, 1], [9, 9, 9, 9, 74, 3]);
    assert_eq!(
        trace,
        Ok(Trace::from_row([7, 0, 0, 0, 0, 64, 2, 64, 2, 0, 0, 0]))
    );
}

#[test]
fn no_candidates_is_refused_first() {
    assert_eq!(between(0, [1; 6], [0; 6]), Err(ErrorKind::ZeroCandidates));
    let unjudged = Trace::from_totals(0, &Totals::ZERO).unwrap();
    assert_eq!(
        unjudged.require_resident(),
        Err(ErrorKind::ZeroCandidates.into())
    );
}

#[test]
fn the_first_counter_that_fell_is_named() {
    let names = "dtoh_bytes htod_bytes dtoh_calls htod_calls \
        launch_metadata_htod_bytes launch_metadata_htod_calls";
    for (first, name) in names.split(' ').enumerate() {
        let after = std::array::from_fn(|index| if index < first { 5 } else { 4 });
        let fall = ErrorKind::CounterDecreased {
            field: label(name),
            before: 5,
            after: 4,
        };
        assert_eq!(between(1, [5; 6], after), Err(fall));
    }
}

#[test]
fn an_aggregate_that_overflows_is_refused() {
    const MAX: u64 = u64::MAX;
    for (after, name) in [
        ([0, MAX, 0, MAX, 1, 1], "tracked_aggregate_htod_bytes"),
        ([0, 0, 0, MAX, 0, 1], "tracked_aggregate_htod_calls"),
    ] {
        let overflow = ErrorKind::Overflow {
            field: label(name),
            left: MAX,
            right: 1,
        };
        assert_eq!(between(1, [0; 6], after), Err(overflow));
    }
}

#[test]
fn metadata_needs_both_bytes_and_calls() {
    let refusal = |after| between(1, [0; 6], after).unwrap_err();
    assert_eq!(
        refusal([1, 0, 0, 0, 8, 0]),
        ErrorKind::MetadataBytesWithoutCalls { bytes: 8 }
    );
    assert_eq!(
        refusal([1, 0, 0, 0, 0, 2]),
        ErrorKind::MetadataCallsWithoutBytes { calls: 2 }
    );
}

#[test]
fn a_refused_transfer_carries_the_filled_trace() {
    let trace = Trace::from_row([3, 40, 30, 4, 3, 50, 5, 20, 2, 30, 3, 4]);
    let refusal = between(3, [0; 6], [40, 30, 4, 3, 20, 2]).unwrap_err();
    assert_eq!(refusal, ErrorKind::DataPlaneTransfer { trace });
    let told = "the hot path moved data: 40 bytes down in 4 calls, 30 bytes up in 3 calls";
    assert_eq!(refusal.to_string(), told);
}

#[test]
fn any_one_field_that_tells_of_data_is_refused() {
    for field in [1, 2, 3, 4, 5, 6, 9, 10, 11] {
        let mut row = [1, 0, 0, 0, 0, 8, 1, 8, 1, 0, 0, 0];
        row[field] += 1;
        let trace = Trace::from_row(row);
        assert_eq!(
            trace.require_resident(),
            Err(ErrorKind::DataPlaneTransfer { trace }.into())
        );
    }
}

#[test]
fn round_trips_are_measured_from_totals_and_are_the_downloads_from_snapshots() {
    let totals = *tally(&[DOWNLOAD, DOWNLOAD, LAUNCH]).totals();
    assert_eq!(
        Trace::from_totals(1, &totals)
            .unwrap()
            .per_candidate_host_round_trips,
        1
    );
    let refusal = Trace::from_host_transfer_stats(1, Default::default(), (&totals).into());
    let trace = Trace::from_row([1, 8, 0, 2, 0, 0, 0, 0, 0, 0, 0, 2]);
    assert_eq!(refusal, Err(ErrorKind::DataPlaneTransfer { trace }.into()));
}

#[test]
fn snapshots_keep_metadata_apart_from_data() {
    let totals = crate::released::original_totals();
    let data = HostTransferStats {
        htod_calls: 1,
        htod_bytes: 2,
        dtoh_calls: 5,
        dtoh_bytes: 6,
    };
    let metadata = HostLaunchMetadataTransferStats {
        htod_calls: 3,
        htod_bytes: 4,
    };
    assert_eq!(((&totals).into(), (&totals).into()), (data, metadata));
}
