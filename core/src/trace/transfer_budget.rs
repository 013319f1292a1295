//! The transfer trace and its snapshots, as plain data that an error can carry. Their constructors
//! and checks are in `residency`.

/// A snapshot of cumulative data-plane transfers. Launch metadata is not included.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct HostTransferStats {
    /// Bytes downloaded.
    pub dtoh_bytes: u64,
    /// Bytes uploaded.
    pub htod_bytes: u64,
    /// Downloads.
    pub dtoh_calls: u64,
    /// Uploads.
    pub htod_calls: u64,
}

/// A snapshot of cumulative uploads of launch metadata.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct HostLaunchMetadataTransferStats {
    /// Bytes uploaded.
    pub htod_bytes: u64,
    /// Uploads.
    pub htod_calls: u64,
}

/// The transfers between host and device inside a hot path.
///
/// The constructors accept a path only if it moved nothing but launch metadata. Otherwise their
/// error, [`DataPlaneTransfer`](crate::ErrorKind::DataPlaneTransfer), carries the filled trace.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct EpistemicGpuTransferBudgetTrace {
    /// The rows or candidates that the path worked on.
    pub candidate_count: usize,
    /// Bytes downloaded.
    pub tracked_dtoh_bytes: u64,
    /// Data-plane bytes uploaded.
    pub tracked_htod_bytes: u64,
    /// Downloads.
    pub tracked_dtoh_calls: u64,
    /// Data-plane uploads.
    pub tracked_htod_calls: u64,
    /// Bytes uploaded, data and launch metadata together.
    pub tracked_aggregate_htod_bytes: u64,
    /// Uploads, data and launch metadata together.
    pub tracked_aggregate_htod_calls: u64,
    /// Bytes of launch metadata uploaded.
    pub tracked_launch_metadata_htod_bytes: u64,
    /// Uploads of launch metadata.
    pub tracked_launch_metadata_htod_calls: u64,
    /// The same as `tracked_htod_bytes`.
    pub tracked_data_plane_htod_bytes: u64,
    /// The same as `tracked_htod_calls`.
    pub tracked_data_plane_htod_calls: u64,
    /// Times that a launch followed a download. Snapshots do not show order, so from them it is the
    /// number of downloads.
    pub per_candidate_host_round_trips: u64,
}
