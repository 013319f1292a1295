//! Tells work that was queued before the recording began from work whose call is missing.
//!
//! Both may have a correlation id below every recorded call's. Queued work also runs ahead of what
//! was issued later, and no host thread waits in its call.

use std::collections::HashMap;

use gpu_ledger_core::Direction;

use super::{HostMemory, Profile, Work, WorkKind};

pub(super) struct Backlog {
    /// When the first call, operator or range began.
    recording_start: i64,
    /// When the first work with a recorded call began, by process and stream.
    stream_starts: HashMap<(Option<u64>, u32), i64>,
    /// The same, by process.
    process_starts: HashMap<Option<u64>, i64>,
}

impl Backlog {
    /// `correlated` is the work whose calls were recorded.
    pub(super) fn new<'a>(profile: &Profile, correlated: impl Iterator<Item = &'a Work>) -> Self {
        let (mut stream_starts, mut process_starts) = (HashMap::new(), HashMap::new());
        for work in correlated.filter(|work| work.kind.is_on_device()) {
            if let Some(time) = work.time {
                for first in [
                    stream_starts
                        .entry((work.process, work.stream))
                        .or_insert(time.start),
                    process_starts.entry(work.process).or_insert(time.start),
                ] {
                    *first = time.start.min(*first);
                }
            }
        }
        let scopes = profile.ranges.iter().chain(&profile.operators);
        let calls = profile.calls.iter().filter_map(|call| call.time);
        let times = calls.chain(scopes.map(|scope| scope.time));
        Self {
            recording_start: times.map(|time| time.start).min().unwrap_or(i64::MIN),
            stream_starts,
            process_starts,
        }
    }

    /// Whether `work` ran when work from before the recording could have.
    pub(super) fn may_hold(&self, work: &Work) -> bool {
        let first_correlated = (self.stream_starts.get(&(work.process, work.stream)))
            .or(self.process_starts.get(&work.process));
        // With no correlated work at all, nothing shows that launches and copies were recorded.
        work.time
            .zip(first_correlated)
            .is_some_and(|(time, &first)| {
                time.start < first
                    && (time.start < self.recording_start || !runs_during_call(work.kind))
            })
    }
}

/// Whether the call returns only after the work is done.
fn runs_during_call(kind: WorkKind) -> bool {
    match kind {
        WorkKind::Allocation(_) | WorkKind::Deallocation(_) | WorkKind::Wait => true,
        WorkKind::Copy {
            direction, host, ..
        } => match direction {
            Some(Direction::HostToHost) => true,
            Some(Direction::DeviceToHost) => host == HostMemory::Pageable,
            _ => false,
        },
        WorkKind::Kernel | WorkKind::Memset(_) | WorkKind::Graph => false,
    }
}
