//! Passes the queue's work and the host's waits to the stream check, if that is on.

use std::sync::Arc;

use super::State;
use super::queue::{Stamp, Until, Work};
use crate::check::streams::{Action, Operation, Ranges, StreamClock, StreamId, Use};
use crate::{Diagnostic, Error, RegionKind, Result};

fn stream_race(race: Diagnostic) -> Error {
    Error::StreamRace(Arc::new(race))
}

impl Work {
    fn action(&self) -> Action {
        Action::Other(match self {
            Self::Launch(grid, _) => return Action::Kernel(grid.program.name.clone()),
            Self::Copy { .. } => "a copy",
            Self::Fill { .. } => "a fill",
            Self::Transfer {
                is_upload: false, ..
            } => "a download",
            Self::Transfer { .. } | Self::Upload { .. } => "an upload",
            Self::Allocate(_) | Self::Record(_) | Self::Wait(_) => "a marker",
        })
    }

    /// What it touches, unless it is a launch.
    pub(super) fn ranges(&self) -> Ranges {
        let range = |how, start: u64, bytes| (how, start..start + bytes);
        match *self {
            Self::Copy {
                destination,
                source,
                bytes,
            } => vec![
                range(Use::Read, source, bytes),
                range(Use::Write, destination, bytes),
            ],
            Self::Fill {
                destination, bytes, ..
            } => vec![range(Use::Write, destination, bytes)],
            Self::Transfer {
                address,
                bytes,
                is_upload,
            } => vec![range(
                if is_upload { Use::Write } else { Use::Read },
                address,
                bytes,
            )],
            Self::Upload {
                destination,
                ref staged,
                bytes,
            } => vec![range(
                Use::Write,
                destination + staged.len() as u64 - bytes,
                bytes,
            )],
            Self::Launch(..) | Self::Allocate(_) | Self::Record(_) | Self::Wait(_) => Ranges::new(),
        }
    }
}

impl State {
    /// A race is reported as a fault is: by the next synchronising call.
    fn keep_race(&mut self, checked: Result<(), Diagnostic>) {
        if let Err(race) = checked {
            self.fault.get_or_insert(stream_race(race));
        }
    }

    pub(super) fn order_work(&mut self, stream: StreamId, work: &Work) -> Option<Arc<Operation>> {
        let order = self.order.as_mut()?;
        let event = match work {
            Work::Wait(record) => record.clock.get(),
            _ => None,
        };
        let operation = order.enqueue(stream, work.action(), event);
        match *work {
            Work::Record(ref record) => drop(record.clock.set(operation.clock.clone())),
            // A callback that precedes the copy may have yet to fill its source.
            Work::Copy { source, bytes, .. } if self.queue.callbacks == 0 => {
                let checked = order.watch(&self.memory, &operation, source..source + bytes);
                self.keep_race(checked);
            }
            _ => {}
        }
        Some(operation)
    }

    pub(super) fn needs_ranges(&self, operation: Option<&Operation>) -> bool {
        (self.order.as_ref().zip(operation)).is_some_and(|(order, one)| order.needs_ranges(one))
    }

    pub(super) fn check_order(
        &mut self,
        operation: Option<&Operation>,
        ranges: Ranges,
    ) -> Result<()> {
        match self.order.as_mut().zip(operation) {
            Some((order, one)) => order.run(&self.memory, one, ranges).map_err(stream_race),
            None => Ok(()),
        }
    }

    /// Checks a free that follows the work of `stream`, which has run.
    pub(super) fn check_free(&mut self, stream: StreamId, address: u64) {
        let region = self.memory.find(address).map(|mapping| mapping.region);
        let region =
            region.filter(|region| (region.base, region.kind) == (address, RegionKind::Device));
        if let Some((order, region)) = self.order.as_mut().zip(region) {
            let free = order.enqueue(stream, Action::Free, None);
            let checked = order.run(
                &self.memory,
                &free,
                vec![(Use::Write, address..address + region.bytes)],
            );
            self.keep_race(checked);
        }
    }

    pub(super) fn begin_wait(&mut self, until: Until<'_>) {
        let Some(order) = &mut self.order else { return };
        let clock = match until {
            Until::Idle => order.clock(None),
            Until::Stream(timeline) => order.clock(Some(timeline.id)),
            Until::Event(record) => record.clock.get().cloned().unwrap_or_default(),
            Until::Oldest | Until::Launch(_) => StreamClock::default(),
        };
        let checked = order.begin_wait(&self.memory, &clock);
        self.keep_race(checked);
    }

    /// A callback may reuse the sources of the copies before it, or let the host know that it may.
    pub(super) fn release_sources(&mut self, record: &Stamp) {
        if let Some((order, clock)) = self.order.as_mut().zip(record.clock.get()) {
            let checked = order.release_sources(&self.memory, clock);
            self.keep_race(checked);
        }
    }

    pub(super) fn end_wait(&mut self) {
        self.order.iter_mut().for_each(|order| order.end_wait());
    }
}
