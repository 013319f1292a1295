//! What happened when, in bounded memory.

use std::sync::Arc;

use gpu_ledger_core::{Direction, Op};
use serde::{Deserialize, Serialize};

/// A stretch of time. All times of a rank count from one moment, at or before its first event.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Span {
    /// When it began.
    pub start_nanos: u64,
    /// How long it lasted; 0 if that is not known.
    pub nanos: u64,
}

/// What an [`Event`] was.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EventKind {
    /// A kernel.
    Launch,
    /// A copy to the device.
    Upload,
    /// A copy from the device.
    Download,
    /// A copy on the device.
    DeviceCopy,
    /// The host waited.
    Wait,
    /// Anything else, such as an allocation.
    Other,
}

/// One entry of a [`Timeline`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Event {
    /// What it was.
    pub kind: EventKind,
    /// The kernel or the call.
    pub name: Arc<str>,
    /// When it happened.
    pub span: Span,
    /// The size of a copy or an allocation.
    pub bytes: Option<u64>,
    /// Whether it may have made the host wait.
    pub waits: bool,
}

impl Event {
    /// The entry for `op`.
    pub fn new(op: Op, name: impl Into<Arc<str>>, span: Span) -> Self {
        let waits = op.wait().is_some();
        let kind = match op {
            Op::Launch { .. } | Op::GraphKernel { .. } => EventKind::Launch,
            Op::Metadata { .. } => EventKind::Upload,
            Op::Copy { direction, .. } => match direction {
                Direction::HostToDevice => EventKind::Upload,
                Direction::DeviceToHost => EventKind::Download,
                Direction::DeviceToDevice => EventKind::DeviceCopy,
                Direction::HostToHost => EventKind::Wait,
            },
            _ if waits => EventKind::Wait,
            _ => EventKind::Other,
        };
        Self {
            kind,
            name: name.into(),
            span,
            bytes: crate::site::bytes_of(op),
            waits,
        }
    }
}

/// The first events of a window, and a coarse count over time of all of them.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Timeline {
    pub(crate) events: Vec<Event>,
    pub(crate) dropped: u64,
    pub(crate) activity: Activity,
    capacity: usize,
}

impl Default for Timeline {
    fn default() -> Self {
        Self::keeping(Self::DEFAULT_CAPACITY)
    }
}

impl Timeline {
    /// How many events [`default`](Self::default) keeps.
    pub const DEFAULT_CAPACITY: usize = 10_000;

    /// An empty timeline that keeps the first `capacity` events.
    pub fn keeping(capacity: usize) -> Self {
        Self {
            events: Vec::new(),
            dropped: 0,
            activity: Activity::default(),
            capacity,
        }
    }

    /// Adds an event, the earliest first. Once the timeline is full, it is only counted.
    pub fn push(&mut self, event: Event) {
        self.activity.count(&event);
        if self.events.len() < self.capacity {
            self.events.push(event);
        } else {
            self.dropped = self.dropped.saturating_add(1);
        }
    }

    /// Counts events that the source could not keep.
    #[doc(hidden)]
    pub const fn note_dropped(&mut self, count: u64) {
        self.dropped = self.dropped.saturating_add(count);
        self.activity.unseen = self.activity.unseen.saturating_add(count);
    }

    /// The events that were kept.
    pub fn events(&self) -> &[Event] {
        &self.events
    }

    /// How many were not.
    pub const fn dropped(&self) -> u64 {
        self.dropped
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.activity.buckets.is_empty() && self.events.is_empty() && self.dropped == 0
    }
}

type Bucket = [u64; Activity::ROWS.len()];

/// Events by time, in buckets that double in length whenever there would be too many.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Activity {
    pub(crate) start_nanos: u64,
    pub(crate) bucket_nanos: u64,
    /// Events that the source dropped, and that are in no bucket.
    pub(crate) unseen: u64,
    /// The counts in each bucket, in the order of [`Self::ROWS`].
    pub(crate) buckets: Vec<Bucket>,
}

impl Activity {
    pub(crate) const ROWS: [&str; 5] = ["launches", "uploads", "downloads", "on device", "waits"];
    const MAX_BUCKETS: u64 = 256;

    fn count(&mut self, event: &Event) {
        if self.buckets.is_empty() {
            self.start_nanos = event.span.start_nanos;
        }
        self.bucket_nanos = self.bucket_nanos.max(1);
        let offset = event.span.start_nanos.saturating_sub(self.start_nanos);
        while offset / self.bucket_nanos >= Self::MAX_BUCKETS {
            self.bucket_nanos *= 2;
            self.buckets = self.buckets.chunks(2).map(Self::sum).collect();
        }
        let index = (offset / self.bucket_nanos) as usize;
        if self.buckets.len() <= index {
            self.buckets.resize(index + 1, Default::default());
        }
        use EventKind::*;
        let kinds = [Launch, Upload, Download, DeviceCopy].map(|kind| kind == event.kind);
        let hits = kinds.into_iter().chain([event.waits]);
        for (count, hit) in self.buckets[index].iter_mut().zip(hits) {
            *count = count.saturating_add(hit.into());
        }
    }

    pub(crate) fn sum(buckets: &[Bucket]) -> Bucket {
        let column = |row: usize| buckets.iter().map(move |bucket| bucket[row]);
        std::array::from_fn(|row| column(row).fold(0, u64::saturating_add))
    }
}
