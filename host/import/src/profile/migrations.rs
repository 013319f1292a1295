//! Recorded migrations of managed memory. No call issues one: a page fault on either side does.
//!
//! A migration counts in a window if it began while that was open, and after all earlier work of the
//! process had ended. If the window's work and other work may both have caused it, it is a gap.

use gpu_ledger_abi::copy_op;
use gpu_ledger_core::{CounterSet, Op};

use super::actions::counters_of;
use super::{HostMemory, Interval, Name, Work, WorkKind};

pub(super) struct Migration {
    pub(super) process: u64,
    pub(super) time: Interval,
    pub(super) op: Op,
    pub(super) name: Name,
}

impl Migration {
    /// `work` as a migration, if it is one and can be placed.
    pub(super) fn of(work: &Work) -> Option<Self> {
        let WorkKind::Copy {
            direction,
            bytes,
            host: HostMemory::Migrated,
            ..
        } = work.kind
        else {
            return None;
        };
        Some(Self {
            process: work.process?,
            time: work.time?,
            op: copy_op(direction?, bytes, false, Some(false)),
            name: work.name,
        })
    }
}

/// The migrations that concern one window.
pub(super) struct WindowMigrations<'a> {
    pub(super) counted: &'a [Migration],
    /// Those during earlier work, and those after the window closed but during its own work.
    ambiguous: [&'a [Migration]; 2],
}

impl<'a> WindowMigrations<'a> {
    /// Picks from `all`, which is sorted by process and start. The process's earlier work ran until
    /// `earlier_end`, and the window's own until `own_end`.
    pub(super) fn new(
        all: &'a [Migration],
        process: u64,
        open: Interval,
        earlier_end: i64,
        own_end: i64,
    ) -> Self {
        let before = |time| all.partition_point(|it| (it.process, it.time.start) < (process, time));
        let [opened, alone, closed, idle] = [
            open.start,
            earlier_end.clamp(open.start, open.end),
            open.end,
            own_end.max(open.end),
        ]
        .map(before);
        Self {
            counted: &all[alone..closed],
            ambiguous: [&all[opened..alone], &all[closed..idle]],
        }
    }

    pub(super) fn len(&self) -> usize {
        self.counted.len() + self.ambiguous.iter().map(|part| part.len()).sum::<usize>()
    }

    /// The counters that the ambiguous migrations would raise.
    pub(super) fn uncertain(&self) -> CounterSet {
        let ambiguous = self.ambiguous.into_iter().flatten();
        ambiguous.fold(CounterSet::EMPTY, |all, it| all.union(counters_of(it.op)))
    }
}
