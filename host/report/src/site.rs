//! Where a call came from.

use gpu_ledger_core::{Counter, CounterSet, MemoryKind, Op, Wait};
use serde::{Deserialize, Serialize};

/// Equal calls from one place.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CallSite {
    /// The name of the driver or runtime call, such as `cuMemcpyDtoH`.
    pub call: String,
    /// The counters whose violations list this site.
    pub counters: CounterSet,
    /// The user's source file.
    pub file: Option<String>,
    /// The line in it, from 1.
    pub line: Option<u32>,
    /// The column in it, from 1.
    pub column: Option<u32>,
    /// The calling function, or the operator that issued the call.
    pub function: Option<String>,
    /// How many such calls there were.
    pub count: u64,
    /// The bytes that they moved or allocated in all.
    pub bytes: Option<u64>,
    /// Why the call may make the host wait.
    pub wait: Option<Wait>,
}

impl CallSite {
    /// How many places a window keeps for a counter.
    pub(crate) const KEPT_PER_COUNTER: usize = 5;

    /// One call that did `op`, from a place yet to be filled in. A download is also listed under
    /// `round_trips`, since it is the half of a round trip that can be removed, and an allocation under
    /// `peak_bytes` and `retained_bytes`.
    pub fn new(call: impl Into<String>, op: Op) -> Self {
        Self {
            call: call.into(),
            counters: listed_under(op),
            file: None,
            line: None,
            column: None,
            function: None,
            count: 1,
            bytes: bytes_of(op),
            wait: op.wait(),
        }
    }

    pub(crate) fn is_same(&self, other: &Self) -> bool {
        (self.counters, self.line, self.column, self.wait)
            == (other.counters, other.line, other.column, other.wait)
            && (&self.call, &self.file, &self.function)
                == (&other.call, &other.file, &other.function)
    }

    /// Adds the count and the bytes of more calls from this place.
    pub(crate) fn repeat(&mut self, other: &Self) {
        self.count = self.count.saturating_add(other.count);
        self.bytes = self
            .bytes
            .zip(other.bytes)
            .map(|(a, b)| a.saturating_add(b));
    }
}

/// The counters whose violations list a call that did `op`.
pub(crate) fn listed_under(op: Op) -> CounterSet {
    let counters = op.counters(false);
    match op {
        Op::Allocate {
            memory: MemoryKind::Device,
            ..
        } => counters.union(CounterSet::LIVE_BYTES),
        Op::Allocate { .. } => counters.union(Counter::RetainedBytes.into()),
        _ => counters,
    }
}

pub(crate) fn bytes_of(op: Op) -> Option<u64> {
    match op {
        Op::Copy { bytes, .. } | Op::Allocate { bytes, .. } => bytes,
        Op::Metadata { bytes, .. } => Some(bytes),
        _ => None,
    }
}
