//! Copies and fills. A copy is classed by where its memory really lies, not by its name: under
//! unified addressing, a "device to device" copy into pinned memory is a download.

use gpu_ledger_abi::{
    Batch, Copy3d, CopyAttributes, End, Handle, Kind, Side3d, Status, copy_op, direction_between,
    status,
};
use gpu_ledger_core::{Counter, CounterSet, Direction, Gap, Op};

use super::waits::note_possible_wait;
use crate::backend::Driver;
use crate::record::{Intercepted, ThreadState, in_metadata, with_thread};

/// The driver may move managed memory, or write host memory from the device, and wait for that.
const UNSEEN_TRANSFER: CounterSet =
    CounterSet::HOST_TRANSFERS.union(CounterSet::of(&[Counter::Syncs]));

/// Where an end of a copy really lies.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Device,
    Pageable,
    Pinned,
    /// Managed memory counts as the side that the call names.
    ManagedOnHost,
    ManagedOnDevice,
    Unknown,
}

impl Place {
    #[inline(always)]
    fn of(end: End, bytes: u64, thread: &mut ThreadState, driver: &Driver) -> Self {
        let (address, named) = match end {
            End::Array => return Self::Device,
            End::Host(address) => (address, Self::Pageable),
            End::Device(address) => (address, Self::Device),
            End::Unified(address) => (address, Self::Unknown),
        };
        if named != Self::Unknown && !thread.cache.flags.has_host_memory {
            return named;
        }
        let span = thread.cache.span(address);
        let kind = span.kind();
        if kind == Some(Kind::Device) && named != Self::Pageable {
            Self::Device
        } else if kind == Some(Kind::Pinned) && bytes <= span.last - address + 1 {
            Self::Pinned
        } else {
            Self::unusual(kind, named, address, driver)
        }
    }

    /// `named` is what the call says of `address`, and `kind` what the driver handed out there.
    #[inline(never)]
    fn unusual(kind: Option<Kind>, named: Self, address: u64, driver: &Driver) -> Self {
        match kind {
            // A copy that runs off the end of pinned memory is staged like any other.
            Some(Kind::Pinned) => Self::Pageable,
            Some(Kind::Managed) if named == Self::Pageable => Self::ManagedOnHost,
            Some(Kind::Managed) => Self::ManagedOnDevice,
            _ if named != Self::Unknown => named,
            _ => match driver.is_device_address(address) {
                Some(true) => Self::Device,
                Some(false) => Self::Pageable,
                None => Self::Unknown,
            },
        }
    }

    /// Where such an end nearly always lies, as [`Transfer::locate`] gives it.
    #[inline(always)]
    fn usual(end: End, blocking: bool) -> Self {
        match end {
            End::Host(_) if blocking => Self::Pageable,
            End::Host(_) => Self::Pinned,
            End::Device(_) | End::Unified(_) | End::Array => Self::Device,
        }
    }

    #[inline(always)]
    fn is_host(self) -> bool {
        matches!(self, Self::Pageable | Self::Pinned | Self::ManagedOnHost)
    }
}

/// One copy. In each pair the source comes first.
#[derive(Clone, Copy)]
pub(super) struct Transfer {
    ends: [End; 2],
    places: [Place; 2],
    bytes: u64,
    blocking: bool,
}

impl Transfer {
    #[inline(always)]
    fn locate(
        ends: [End; 2],
        bytes: u64,
        blocking: bool,
        thread: &mut ThreadState,
        driver: &Driver,
    ) -> Self {
        let has_managed_memory = thread.cache.flags.has_managed_memory;
        // A call that names the host is a transfer that waits, whatever its other address is, unless it
        // is async and the host's memory is pinned. Only managed memory could add to that.
        let places = match ends {
            [host @ End::Host(_), device @ (End::Device(_) | End::Array)]
            | [device @ (End::Device(_) | End::Array), host @ End::Host(_)]
                if !has_managed_memory =>
            {
                let [host, device] =
                    match !blocking && Place::of(host, bytes, thread, driver) == Place::Pinned {
                        true => [Place::Pinned, Place::of(device, bytes, thread, driver)],
                        false => [Place::Pageable, Place::Device],
                    };
                if let End::Host(_) = ends[0] {
                    [host, device]
                } else {
                    [device, host]
                }
            }
            [src, dst] => [
                Place::of(src, bytes, thread, driver),
                Place::of(dst, bytes, thread, driver),
            ],
        };
        Self {
            ends,
            places,
            bytes,
            blocking,
        }
    }

    pub(super) fn of_cuboid(
        copy: &Copy3d,
        blocking: bool,
        thread: &mut ThreadState,
        driver: &Driver,
    ) -> Self {
        let extent = copy.extent();
        let bytes = extent
            .into_iter()
            .fold(1, |bytes, n| (n as u64).saturating_mul(bytes));
        let ends = [copy.src, copy.dst].map(|side| first_byte(&side, extent, thread, driver));
        Self::locate(ends, bytes, blocking, thread, driver)
    }

    #[inline(always)]
    fn has(&self, place: Place) -> bool {
        self.places[0] == place || self.places[1] == place
    }

    #[inline(always)]
    pub(super) fn op(&self, is_metadata: bool) -> Op {
        if self.has(Place::Unknown) {
            let (gap, counters) = (Gap::OpaqueCall, CounterSet::OBSERVED);
            return Op::Unmeasured { gap, counters };
        }
        let [from, to] = self.places;
        let direction = direction_between(from.is_host(), to.is_host());
        let (bytes, pageable) = (self.bytes, self.has(Place::Pageable));
        match copy_op(direction, Some(bytes), self.blocking, Some(pageable)) {
            Op::Copy {
                direction: Direction::HostToDevice,
                mode,
                ..
            } if is_metadata => Op::Metadata { bytes, mode },
            op => op,
        }
    }

    /// Notes the memory that the copy `name` used, and what it may have done unseen.
    #[inline(always)]
    pub(super) fn note(&self, thread: &mut ThreadState, name: &str, op: Op) {
        if let Op::Unmeasured { gap, counters } = op {
            let detail = || format!("the driver does not say where the memory of {name} lies");
            return thread.note_gap(gap, counters, detail);
        }
        note_end(thread, self.ends[0], self.places[0], op);
        note_end(thread, self.ends[1], self.places[1], op);
        if self.has(Place::ManagedOnHost) || self.has(Place::ManagedOnDevice) {
            let detail = || format!("{name} copied managed memory");
            thread.note_gap(Gap::HostMemory, UNSEEN_TRANSFER, detail);
        }
        // A transfer that is counted with its wait can turn out to be no worse.
        let reaches_host = self.places[0].is_host() || self.places[1].is_host();
        if !(self.has(Place::Pageable) || (self.blocking && reaches_host)) {
            note_sticky_gaps(thread, name, self.blocking);
        }
    }

    /// # Safety
    /// `call` makes this copy, and its bytes lie in one piece.
    #[inline(always)]
    unsafe fn make(
        self,
        call: Intercepted<'_>,
        stream: Option<Handle>,
        thread: &mut ThreadState,
        is_metadata: bool,
    ) -> Status {
        let op = self.op(is_metadata);
        thread.count(
            call,
            [op],
            stream,
            #[inline(always)]
            |thread| {
                self.note(thread, call.name, op);
                if thread.hashes_contents() {
                    // SAFETY: this runs only if the call succeeded.
                    unsafe { self.hash(thread, op) };
                }
            },
        )
    }

    /// # Safety
    /// As for [`make`](Self::make).
    #[inline(never)]
    unsafe fn make_unusual(
        self,
        call: Intercepted<'_>,
        stream: Option<Handle>,
        thread: &mut ThreadState,
    ) -> Status {
        // SAFETY: passed on from the caller.
        unsafe { self.make(call, stream, thread, in_metadata()) }
    }

    /// # Safety
    /// The driver has just accepted this copy, and its bytes lie in one piece.
    #[cold]
    unsafe fn hash(self, thread: &ThreadState, op: Op) {
        // Any end but `Host` may be the device's alias of host memory, which the host cannot read.
        let (direction, address) = match (self.ends, self.places.map(Place::is_host)) {
            _ if self.bytes == 0 => return,
            ([End::Host(address), _], [true, false]) => (Direction::HostToDevice, address),
            // An async download into pinned memory has not arrived yet.
            ([_, End::Host(address)], [false, true]) if op.wait().is_some() => {
                (Direction::DeviceToHost, address)
            }
            _ => return,
        };
        // SAFETY: the driver has just read or written these same bytes on the host.
        let bytes =
            unsafe { std::slice::from_raw_parts(address as *const u8, self.bytes as usize) };
        thread.hash_contents(direction, bytes);
    }
}

#[inline(always)]
fn note_end(thread: &mut ThreadState, end: End, place: Place, op: Op) {
    if let (End::Device(address) | End::Unified(address), false) = (end, place.is_host()) {
        thread.note_copy(address, op);
    }
}

/// Leaves the gaps for a copy or fill, `name`, of what passes for device memory.
#[inline(always)]
fn note_sticky_gaps(thread: &mut ThreadState, name: &str, blocking: bool) {
    if thread.cache.flags.sticky.may_be_on_host {
        let detail = || format!("{name} may have touched such memory at a device's address");
        thread.note_gap(Gap::HostMemory, UNSEEN_TRANSFER, detail);
    }
    if thread.cache.flags.sticky.sync_memops && blocking {
        let detail = || format!("{name} may make the host wait, since SYNC_MEMOPS was set");
        thread.note_gap(Gap::OpaqueCall, Counter::Syncs.into(), detail);
    }
}

/// Copies `bytes` in one piece.
#[cfg_attr(not(debug_assertions), inline(always))]
pub(super) unsafe fn linear(
    call: Intercepted<'_>,
    ends: [End; 2],
    bytes: usize,
    stream: Option<Handle>,
) -> Status {
    with_thread(
        #[inline(always)]
        |thread| {
            let copy = Transfer::locate(ends, bytes as u64, stream.is_none(), thread, call.driver);
            // The same code twice: where the places are constants, nearly all of it is folded away.
            let places = [
                Place::usual(ends[0], copy.blocking),
                Place::usual(ends[1], copy.blocking),
            ];
            // SAFETY: passed on from the caller.
            unsafe {
                match copy.places == places && !in_metadata() {
                    true => Transfer { places, ..copy }.make(call, stream, thread, false),
                    false => copy.make_unusual(call, stream, thread),
                }
            }
        },
    )
}

/// Copies a rectangle or a box. The driver refuses a description that is null.
pub(super) fn cuboid(
    call: Intercepted<'_>,
    copy: Option<Copy3d>,
    stream: Option<Handle>,
) -> Status {
    let Some(copy) = copy else {
        return call.forward();
    };
    with_thread(|thread| {
        let copy = Transfer::of_cuboid(&copy, stream.is_none(), thread, call.driver);
        let op = copy.op(in_metadata());
        thread.count(call, [op], stream, |thread| {
            copy.note(thread, call.name, op)
        })
    })
}

/// The end at which one side of a 2D or 3D copy starts.
fn first_byte(side: &Side3d, extent: [usize; 3], thread: &mut ThreadState, driver: &Driver) -> End {
    /// Nothing is ever pinned at this address.
    const PAGEABLE: End = End::Host(0);
    let first = side.row(0, 0);
    // The driver refuses any other type.
    let end = End::at(side.location, first).unwrap_or(End::Array);
    let mut is_pinned = |bytes| Place::of(end, bytes as u64, thread, driver) == Place::Pinned;
    // With their pitch, the rows reach further than their payload.
    if is_pinned(1) && !is_pinned(side.reach(extent) - first) {
        return PAGEABLE;
    }
    end
}

/// Makes several copies, each counted as a call. Their lists are read before the call.
pub(super) unsafe fn batch(call: Intercepted<'_>, batch: Batch, stream: Handle) -> Status {
    let Batch {
        dsts,
        srcs,
        sizes,
        count,
        attrs,
        num_attrs,
    } = batch;
    if dsts.is_null() || srcs.is_null() || sizes.is_null() {
        return call.forward();
    }
    with_thread(|thread| {
        let copies = Vec::from_iter((0..count).map(|at| {
            // SAFETY: non-null (checked above); each list has `count` items.
            let (src, dst, bytes) = unsafe { (*srcs.add(at), *dsts.add(at), *sizes.add(at)) };
            Transfer::locate(
                [src, dst].map(End::Unified),
                bytes as u64,
                false,
                thread,
                call.driver,
            )
        }));
        let ops = Vec::from_iter(copies.iter().map(|copy| copy.op(in_metadata())));
        let status = thread.count(call, &ops, Some(stream), |thread| {
            (copies.iter().zip(&ops)).for_each(|(copy, &op)| copy.note(thread, call.name, op));
            // SAFETY: the driver has accepted the list.
            let waits =
                |at| unsafe { (*attrs.add(at)).source_order } == CopyAttributes::DURING_THE_CALL;
            if !attrs.is_null() && (0..num_attrs).any(waits) {
                note_possible_wait(thread, call.name);
            }
        });
        // NVIDIA does not say what becomes of the copies before the one that is refused.
        let all_or_none = [
            status::SUCCESS,
            status::NOT_INITIALIZED,
            status::NOT_PERMITTED,
            status::NOT_SUPPORTED,
        ];
        if count > 1 && !all_or_none.contains(&status) {
            let detail = || format!("{} failed, and may have made some of its copies", call.name);
            thread.record(call.name, [], |thread| {
                thread.note_gap(Gap::OpaqueCall, CounterSet::OBSERVED, detail)
            });
        }
        status
    })
}

/// Fills memory with a value.
pub(super) fn memset(call: Intercepted<'_>, address: u64, stream: Option<Handle>) -> Status {
    with_thread(|thread| {
        thread.count(call, [Op::Memset], stream, |thread| {
            note_fill(thread, call.name, address, stream.is_none())
        })
    })
}

/// Notes what the fill `name` may have done unseen.
#[inline(always)]
pub(super) fn note_fill(thread: &mut ThreadState, name: &str, address: u64, blocking: bool) {
    if thread.cache.flags.has_host_memory
        && let Some(Kind::Pinned | Kind::Managed) = thread.cache.span(address).kind()
    {
        thread.note_gap(Gap::HostMemory, UNSEEN_TRANSFER, || {
            format!("{name} wrote to it")
        });
    }
    note_sticky_gaps(thread, name, blocking);
}
