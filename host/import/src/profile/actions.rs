//! Turns a host call and its device records into the core's `Op`s, and into gaps for what neither
//! of them shows. Where the two disagree, the reading that costs more is taken.

use std::num::NonZeroU64;

use gpu_ledger_abi::{Class, GRAPH_WORK, copy_op};
use gpu_ledger_core::{Allocated, Counter, CounterSet, Direction, Gap, MemoryKind, Op};

use super::api::{is_copy_kernel, is_hip};
use super::{Arguments, Call, HostMemory, Interval, Memory, Name, Profile, Work, WorkKind};

/// The counters that are known from host records alone.
pub(super) const HOST_ONLY: CounterSet = CounterSet::ALLOCATED_BYTES.union(CounterSet::of(&[
    Counter::Syncs,
    Counter::Allocs,
    Counter::HostAllocs,
    Counter::LaunchCalls,
]));
const SYNCS: CounterSet = CounterSet::of(&[Counter::Syncs]);
const LAUNCH: CounterSet = CounterSet::of(&[
    Counter::Launches,
    Counter::LaunchCalls,
    Counter::KernelNanos,
    Counter::RoundTrips,
]);
/// What the nodes of a graph can raise. Its launch is counted from the call.
const GRAPH_NODES: CounterSet =
    GRAPH_WORK.without(CounterSet::of(&[Counter::LaunchCalls, Counter::HostAllocs]));

#[derive(Clone, Copy)]
pub(super) enum Action {
    Op(Op),
    /// An allocation or a free, and its address.
    OpAt(Op, u64),
    /// The other copies of a batch whose bytes have been counted: their counter and their number.
    MoreCopies(Counter, u64),
    Query {
        /// How many in a row its thread has now found unfinished.
        streak: u64,
        /// Whether it found done what the queries before it had found unfinished.
        ends_poll: bool,
    },
    /// A prefetch or advice, which may migrate managed memory at any later time.
    Prefetch,
    Failed,
    /// It may have raised these counters. That is no sign that the device was used.
    Gap(Gap, CounterSet),
}

impl Action {
    pub(super) fn op(self) -> Option<Op> {
        match self {
            Self::Op(op) | Self::OpAt(op, _) => Some(op),
            _ => None,
        }
    }

    /// The counters that it raises, or would raise if all about it were known.
    pub(super) fn counters(self) -> CounterSet {
        match self {
            Self::Op(op) | Self::OpAt(op, _) => counters_of(op),
            Self::MoreCopies(counter, _) => counter.into(),
            Self::Gap(_, counters) => counters,
            Self::Query { .. } | Self::Prefetch | Self::Failed => CounterSet::EMPTY,
        }
    }
}

/// What is known of the call behind a device record.
#[derive(Default)]
struct Issuer<'a> {
    /// `None` if the call was not recorded.
    class: Option<Class>,
    name: &'a str,
    /// The direction in its name or its arguments.
    direction: Option<Direction>,
    /// The bytes that it asked for beyond those of its records, if its size is known.
    unrecorded_bytes: Option<u64>,
    /// One call launches once and waits once, however many records it has.
    has_launched: bool,
    has_waited: bool,
}

pub(super) struct Translator<'a> {
    profile: &'a Profile,
    /// ROCm files uploads and downloads as copies on the device.
    is_rocm: bool,
}

impl<'a> Translator<'a> {
    pub(super) fn new(profile: &'a Profile) -> Self {
        let mut names = profile
            .calls
            .iter()
            .map(|call| profile.names.text(call.name));
        let is_rocm = names.any(|name| is_hip(name));
        Self { profile, is_rocm }
    }

    /// Hands `add` each action of a record that has no call, with the record's name and time.
    pub(super) fn lone_record(
        &self,
        work: &Work,
        mut add: impl FnMut(Action, Name, Option<Interval>),
    ) {
        let mut issuer = Issuer {
            has_launched: true,
            ..Issuer::default()
        };
        self.record(work, &mut issuer, &mut |action| {
            add(action, work.name, work.time)
        });
    }

    /// Hands `add` each action of a call and of its `own` records, with the name and time of its source.
    pub(super) fn call(
        &self,
        call: &Call,
        class: Class,
        own: &[&Work],
        mut add: impl FnMut(Action, Name, Option<Interval>),
    ) {
        let Arguments { direction, bytes } = call.arguments.as_deref().copied().unwrap_or_default();
        let recorded_bytes = own.iter().filter_map(|work| match work.kind {
            WorkKind::Copy { bytes, .. } => bytes,
            _ => None,
        });
        let recorded_bytes = recorded_bytes.fold(0, u64::saturating_add);
        let [direction, contrary] = match class {
            Class::Copy {
                direction: named, ..
            } => reconcile(named, direction),
            _ => [None; 2],
        };
        if contrary.is_some() {
            add(opaque(copy_counters(contrary)), call.name, call.time);
        }
        let mut issuer = Issuer {
            class: Some(class),
            name: self.profile.names.text(call.name),
            direction,
            unrecorded_bytes: bytes.map(|bytes| bytes.saturating_sub(recorded_bytes)),
            // The driver does some copies and fills with a kernel of its own.
            has_launched: matches!(
                class,
                Class::GraphLaunch | Class::Copy { .. } | Class::Memset
            ),
            has_waited: false,
        };
        let has_failed = call.failed == Some(true) && own.is_empty();
        if class == Class::GraphLaunch && !has_failed {
            add(Action::Op(Op::GraphLaunch), call.name, call.time);
        }
        for work in own {
            self.record(work, &mut issuer, &mut |action| {
                add(action, work.name, work.time)
            });
        }

        let mut add = |action| add(action, call.name, call.time);
        let has = |wanted: fn(WorkKind) -> bool| own.iter().any(|work| wanted(work.kind));
        let lost = |counters| Op::Unmeasured {
            gap: Gap::LostRecords,
            counters,
        };
        let op = match class {
            Class::Sync => Op::Sync,
            // With no result to show otherwise, it reads a time that is known.
            Class::Query if call.failed.is_none() && issuer.name.contains("ElapsedTime") => return,
            Class::Query => {
                return add(Action::Query {
                    streak: 0,
                    ends_poll: false,
                });
            }
            Class::OnManaged => return add(Action::Prefetch),
            Class::Other => return,
            _ if has_failed => return add(Action::Failed),
            Class::Launch if !has(|kind| kind == WorkKind::Kernel) => lost(LAUNCH),
            Class::Copy { blocking, .. } if !has(|kind| matches!(kind, WorkKind::Copy { .. })) => {
                match issuer.direction {
                    // HIP does some copies on the CPU or with a kernel. An async call with no record
                    // at all may have been captured into a graph.
                    Some(direction) if bytes.is_some() && (blocking || !own.is_empty()) => {
                        copy_op(direction, bytes, blocking, None)
                    }
                    direction => lost(copy_counters(direction)),
                }
            }
            Class::Alloc | Class::ManagedAlloc | Class::HostAlloc => {
                if has(|kind| matches!(kind, WorkKind::Allocation(_))) {
                    return;
                }
                let memory = match class {
                    Class::HostAlloc => MemoryKind::Pinned,
                    _ => MemoryKind::Device,
                };
                Op::Allocate { memory, bytes }
            }
            Class::Free { .. } if has(|kind| matches!(kind, WorkKind::Deallocation(_))) => return,
            Class::Free { .. } if issuer.name.contains("Unload") => Op::Unload,
            Class::Free { blocking } => Op::Free { blocking },
            Class::Load => Op::Load,
            Class::Opaque(counters) => return add(opaque(counters)),
            // ROCm fills with a kernel, whose record does not say what memory it wrote.
            Class::Memset if !has(|kind| matches!(kind, WorkKind::Memset(_))) => {
                return memset(Memory::Unknown, &issuer, &mut add);
            }
            _ if !own.is_empty() => return,
            Class::GraphLaunch => lost(GRAPH_NODES),
            _ => return add(opaque(HOST_ONLY)),
        };
        add(Action::Op(op));
    }

    fn record(&self, work: &Work, issuer: &mut Issuer, add: &mut impl FnMut(Action)) {
        match work.kind {
            WorkKind::Kernel => {
                // Kineto writes 0 for a kernel whose end came before its start.
                let nanos = work.time.map(Interval::nanos);
                let nanos = nanos.filter(|&nanos| nanos != 0 || self.profile.has_coarse_times);
                let kernel = work.name;
                add(Action::Op(
                    if std::mem::replace(&mut issuer.has_launched, true) {
                        Op::GraphKernel { kernel, nanos }
                    } else {
                        Op::Launch { kernel, nanos }
                    },
                ));
                // A copy call accounts for its copy itself.
                if is_copy_kernel(self.profile.names.text(work.name))
                    && !matches!(issuer.class, Some(Class::Copy { .. }))
                {
                    add(opaque(copy_counters(None).without(SYNCS)));
                }
            }
            WorkKind::Copy {
                direction,
                bytes,
                host,
                count,
            } => {
                self.copy(direction, bytes, host, count, issuer, add);
            }
            WorkKind::Memset(memory) => memset(memory, issuer, add),
            WorkKind::Allocation(block) => {
                let op = Op::Allocate {
                    memory: block.memory,
                    bytes: Some(block.bytes),
                };
                add(Action::OpAt(op, block.address));
            }
            WorkKind::Deallocation(block) => {
                let op = Op::Deallocate {
                    memory: block.memory,
                    bytes: Some(block.bytes),
                    allocated: Allocated::Unknown,
                    blocking: issuer.class == Some(Class::Free { blocking: true })
                        && !std::mem::replace(&mut issuer.has_waited, true),
                };
                add(Action::OpAt(op, block.address));
            }
            WorkKind::Graph => add(Action::Op(Op::Unmeasured {
                gap: Gap::OpaqueCall,
                counters: GRAPH_NODES,
            })),
            WorkKind::Wait => add(Action::Op(Op::Unmeasured {
                gap: Gap::UnknownIssuer,
                counters: SYNCS,
            })),
        }
    }

    fn copy(
        &self,
        recorded: Option<Direction>,
        bytes: Option<u64>,
        host: HostMemory,
        count: Option<NonZeroU64>,
        issuer: &mut Issuer,
        add: &mut impl FnMut(Action),
    ) {
        use Direction::*;
        let bytes = match &mut issuer.unrecorded_bytes {
            Some(more) => Some(bytes.unwrap_or(0).saturating_add(std::mem::take(more))),
            None => bytes,
        };
        for direction in reconcile(recorded, issuer.direction).into_iter().flatten() {
            if direction == HostToHost && issuer.has_waited {
                continue;
            }
            let pageable = match (issuer.class, host) {
                _ if issuer.has_waited => Some(false),
                // Neither a graph's node nor a migration blocks the call.
                (Some(Class::GraphLaunch), _) | (_, HostMemory::Migrated) => Some(false),
                (_, HostMemory::Pageable) => Some(true),
                // With no issuer, `syncs` has a gap whatever the memory is.
                (Some(Class::Copy { .. }), HostMemory::Pinned) | (None, _) => Some(false),
                _ => None,
            };
            let blocking = matches!(issuer.class, Some(Class::Copy { blocking: true, .. }));
            let op = copy_op(direction, bytes, blocking && !issuer.has_waited, pageable);
            issuer.has_waited |= op.wait().is_some();
            add(Action::Op(op));
            let calls = match direction {
                HostToDevice => Counter::HtodCalls,
                DeviceToHost => Counter::DtohCalls,
                DeviceToDevice => Counter::DtodCalls,
                HostToHost => continue,
            };
            match count.map(NonZeroU64::get) {
                Some(count @ 2..) => add(Action::MoreCopies(calls, count - 1)),
                None if issuer.name.contains("Batch") => add(opaque(calls.into())),
                _ => {}
            }
        }
        if recorded.is_none() {
            add(Action::Op(Op::Unmeasured {
                gap: Gap::OpaqueCall,
                counters: copy_counters(None),
            }));
        } else if self.is_rocm && recorded == Some(DeviceToDevice) && issuer.direction.is_none() {
            add(opaque(match issuer.class {
                Some(Class::GraphLaunch) => CounterSet::HOST_TRANSFERS,
                _ => CounterSet::HOST_TRANSFERS.union(SYNCS),
            }));
        }
    }
}

/// The directions to count for a copy that is described in two ways, the costlier first.
fn reconcile(one: Option<Direction>, other: Option<Direction>) -> [Option<Direction>; 2] {
    use Direction::*;
    match (one, other) {
        _ if one == other || one.is_none() => [other, None],
        // The device can address pinned memory, so either side may call a transfer local.
        (Some(DeviceToDevice), Some(crossing @ (HostToDevice | DeviceToHost)))
        | (Some(crossing @ (HostToDevice | DeviceToHost)), Some(DeviceToDevice)) => {
            [Some(crossing), None]
        }
        // One between host buffers only waits, so it comes last.
        (Some(HostToHost), Some(_)) => [other, one],
        _ => [one, other],
    }
}

/// A fill of host memory is traffic with no copy, and waits unless the call is async.
fn memset(memory: Memory, issuer: &Issuer, add: &mut impl FnMut(Action)) {
    add(Action::Op(Op::Memset));
    let may_wait = issuer.class == Some(Class::Memset) && !issuer.name.contains("Async");
    if may_wait && memory == Memory::Unknown {
        add(Action::Gap(Gap::UnknownHostMemory, SYNCS));
    } else if may_wait && memory != Memory::Device {
        add(Action::Gap(
            Gap::HostMemory,
            CounterSet::HOST_TRANSFERS.union(SYNCS),
        ));
    } else if matches!(memory, Memory::Pinned | Memory::Pageable) {
        add(Action::Gap(Gap::HostMemory, CounterSet::HOST_TRANSFERS));
    }
}

/// The counters that `op` raises, or would raise if all about it were known.
pub(super) fn counters_of(op: Op) -> CounterSet {
    let mut all = op.counters(true);
    op.gaps(|_, counters| all = all.union(counters));
    all
}

fn copy_counters(direction: Option<Direction>) -> CounterSet {
    use Direction::*;
    let possible = [HostToDevice, DeviceToHost, DeviceToDevice, HostToHost].into_iter();
    let possible = possible.filter(|&candidate| direction.is_none_or(|known| known == candidate));
    possible
        .map(|direction| counters_of(Op::blocking_copy(direction, 0)))
        .fold(CounterSet::EMPTY, CounterSet::union)
}

fn opaque(counters: CounterSet) -> Action {
    Action::Gap(Gap::OpaqueCall, counters)
}
