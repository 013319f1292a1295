//! Builds a transfer trace, and checks that its data stayed on the device.

use super::transfer_budget::{
    EpistemicGpuTransferBudgetTrace, HostLaunchMetadataTransferStats, HostTransferStats,
};
use crate::arithmetic::{add, fieldwise, rise, sum_of_some};
use crate::{ErrorKind, Result, Totals};

impl From<&Totals> for HostTransferStats {
    fn from(totals: &Totals) -> Self {
        let Totals {
            dtoh_bytes,
            htod_bytes,
            dtoh_calls,
            htod_calls,
            ..
        } = *totals;
        Self {
            dtoh_bytes,
            htod_bytes,
            dtoh_calls,
            htod_calls,
        }
    }
}

impl From<&Totals> for HostLaunchMetadataTransferStats {
    fn from(totals: &Totals) -> Self {
        Self {
            htod_bytes: totals.metadata_bytes,
            htod_calls: totals.metadata_calls,
        }
    }
}

impl EpistemicGpuTransferBudgetTrace {
    /// The trace of the path between two snapshots, which uploaded no launch metadata.
    pub fn from_host_transfer_stats(
        candidate_count: usize,
        before: HostTransferStats,
        after: HostTransferStats,
    ) -> Result<Self> {
        let none = HostLaunchMetadataTransferStats::default();
        Self::from_host_transfer_stats_with_launch_metadata(
            candidate_count,
            before,
            after,
            none,
            none,
        )
    }

    /// The trace of the path between two pairs of snapshots.
    ///
    /// Refuses, in this order: no candidates; a counter that fell; an aggregate that overflows;
    /// metadata bytes without calls, or calls without bytes; any data-plane transfer.
    pub fn from_host_transfer_stats_with_launch_metadata(
        candidate_count: usize,
        before: HostTransferStats,
        after: HostTransferStats,
        launch_metadata_before: HostLaunchMetadataTransferStats,
        launch_metadata_after: HostLaunchMetadataTransferStats,
    ) -> Result<Self> {
        if candidate_count == 0 {
            return Err(ErrorKind::ZeroCandidates.into());
        }
        let (first, last) = (launch_metadata_before, launch_metadata_after);
        let mut totals = Totals {
            dtoh_bytes: rise("dtoh_bytes", after.dtoh_bytes, before.dtoh_bytes)?,
            htod_bytes: rise("htod_bytes", after.htod_bytes, before.htod_bytes)?,
            dtoh_calls: rise("dtoh_calls", after.dtoh_calls, before.dtoh_calls)?,
            htod_calls: rise("htod_calls", after.htod_calls, before.htod_calls)?,
            metadata_bytes: rise(
                "launch_metadata_htod_bytes",
                last.htod_bytes,
                first.htod_bytes,
            )?,
            metadata_calls: rise(
                "launch_metadata_htod_calls",
                last.htod_calls,
                first.htod_calls,
            )?,
            ..Totals::ZERO
        };
        totals.round_trips = totals.dtoh_calls;
        Self::from_totals(candidate_count, &totals)?.require_resident()
    }

    /// Fills the trace from what a window counted, without judging it; for that, see
    /// [`require_resident`](Self::require_resident). Refuses only an aggregate that overflows.
    pub fn from_totals(candidate_count: usize, totals: &Totals) -> Result<Self> {
        let Totals {
            htod_bytes,
            htod_calls,
            metadata_bytes,
            metadata_calls,
            ..
        } = *totals;
        let all_bytes = add("tracked_aggregate_htod_bytes", htod_bytes, metadata_bytes)?;
        let all_calls = add("tracked_aggregate_htod_calls", htod_calls, metadata_calls)?;
        Ok(Self {
            candidate_count,
            tracked_dtoh_bytes: totals.dtoh_bytes,
            tracked_htod_bytes: htod_bytes,
            tracked_dtoh_calls: totals.dtoh_calls,
            tracked_htod_calls: htod_calls,
            tracked_aggregate_htod_bytes: all_bytes,
            tracked_aggregate_htod_calls: all_calls,
            tracked_launch_metadata_htod_bytes: metadata_bytes,
            tracked_launch_metadata_htod_calls: metadata_calls,
            tracked_data_plane_htod_bytes: htod_bytes,
            tracked_data_plane_htod_calls: htod_calls,
            per_candidate_host_round_trips: totals.round_trips,
        })
    }

    /// Accepts a trace that covers a candidate, has consistent metadata and moved no data.
    pub fn require_resident(self) -> Result<Self> {
        let bytes = self.tracked_launch_metadata_htod_bytes;
        let calls = self.tracked_launch_metadata_htod_calls;
        let data_plane = [
            self.tracked_dtoh_bytes,
            self.tracked_htod_bytes,
            self.tracked_dtoh_calls,
            self.tracked_htod_calls,
            self.tracked_data_plane_htod_bytes,
            self.tracked_data_plane_htod_calls,
            self.per_candidate_host_round_trips,
        ];
        let only_metadata = self.tracked_aggregate_htod_bytes == bytes
            && self.tracked_aggregate_htod_calls == calls;
        let refusal = if self.candidate_count == 0 {
            ErrorKind::ZeroCandidates
        } else if bytes != 0 && calls == 0 {
            ErrorKind::MetadataBytesWithoutCalls { bytes }
        } else if calls != 0 && bytes == 0 {
            ErrorKind::MetadataCallsWithoutBytes { calls }
        } else if data_plane != [0; 7] || !only_metadata {
            ErrorKind::DataPlaneTransfer { trace: self }
        } else {
            return Ok(self);
        };
        Err(refusal.into())
    }

    /// Adds field by field. An overflow is an error that names the first such field.
    pub fn checked_add(self, other: Self) -> Result<Self> {
        fieldwise!(add(self, other):
            candidate_count, tracked_dtoh_bytes, tracked_htod_bytes, tracked_dtoh_calls,
            tracked_htod_calls, tracked_aggregate_htod_bytes, tracked_aggregate_htod_calls,
            tracked_launch_metadata_htod_bytes, tracked_launch_metadata_htod_calls,
            tracked_data_plane_htod_bytes, tracked_data_plane_htod_calls,
            per_candidate_host_round_trips)
    }

    /// The checked sum. No traces at all is an error, since it would read as a clean run.
    pub fn checked_sum(traces: impl IntoIterator<Item = Self>) -> Result<Self> {
        sum_of_some(traces, Self::checked_add)
    }
}
