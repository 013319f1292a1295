//! A timeline in JSON. Kernel names are long and repeat, so events point into a list of names.

use std::sync::Arc;

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use crate::timeline::Activity;
use crate::{Event, EventKind, Span, Timeline};

#[derive(Serialize, Deserialize)]
pub(super) struct StoredTimeline {
    dropped: u64,
    activity: Activity,
    names: Vec<Arc<str>>,
    events: Vec<StoredEvent>,
}

#[derive(Serialize, Deserialize)]
struct StoredEvent {
    kind: EventKind,
    name: usize,
    start_nanos: u64,
    nanos: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    bytes: Option<u64>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    waits: bool,
}

impl StoredTimeline {
    pub(super) fn of(timeline: &Timeline) -> Self {
        let mut names = IndexSet::new();
        let events = timeline.events.iter().map(|event| StoredEvent {
            kind: event.kind,
            name: names.insert_full(&event.name).0,
            start_nanos: event.span.start_nanos,
            nanos: event.span.nanos,
            bytes: event.bytes,
            waits: event.waits,
        });
        Self {
            events: events.collect(),
            dropped: timeline.dropped,
            activity: timeline.activity.clone(),
            names: names.into_iter().cloned().collect(),
        }
    }

    pub(super) fn restore(self) -> Timeline {
        let events = self.events.into_iter().map(|event| Event {
            kind: event.kind,
            name: self.names.get(event.name).cloned().unwrap_or_default(),
            span: Span {
                start_nanos: event.start_nanos,
                nanos: event.nanos,
            },
            bytes: event.bytes,
            waits: event.waits,
        });
        let mut timeline = Timeline::default();
        timeline.events = events.collect();
        timeline.dropped = self.dropped;
        timeline.activity = self.activity;
        timeline
    }
}
