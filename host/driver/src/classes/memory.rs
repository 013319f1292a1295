//! Allocations, pinned memory, and the side doors by which a kernel can reach host memory.

use std::ops::Range;

use gpu_ledger_core::{CounterSet, Gap, Op};

use super::doubts::disguise_host_memory;
use crate::abi::{Handle, MemoryLocation, Placement, Resource, Status, location_type};
use crate::entry_points::{Call, Forward};
use crate::record::{Kind, change_world, with_thread, world};
use crate::status;

/// Where a call says the memory lies.
pub(crate) enum Extent {
    /// It has no address, like an array.
    None,
    /// The caller's own address, and a size.
    Given(u64, usize),
    /// The driver writes the address; and a size.
    At(*mut u64, usize),
    /// The driver writes the address and the pitch; and a number of rows.
    Rows(*mut u64, *mut usize, usize),
}

impl Extent {
    unsafe fn addresses(&self) -> Range<u64> {
        // SAFETY: the driver has just written through these pointers.
        let (start, bytes) = unsafe {
            match *self {
                Self::None => (0, 0),
                Self::Given(start, bytes) => (start, bytes),
                Self::At(start, bytes) => (start.read(), bytes),
                Self::Rows(start, pitch, rows) => (start.read(), pitch.read().saturating_mul(rows)),
            }
        };
        start..start.saturating_add(bytes as u64)
    }
}

fn register(addresses: Range<u64>, kind: Kind, context: Handle) {
    let maker = with_thread(|thread| thread.id());
    change_world().regions.add(addresses, kind, context, maker);
}

/// Allocates device or managed memory.
pub(crate) unsafe fn alloc(
    call: Call<impl Forward>,
    extent: Extent,
    kind: Kind,
    stream: Option<Handle>,
) -> Status {
    let driver = call.driver;
    let status = with_thread(|thread| thread.count(call, Op::Alloc, stream, |_| {}));
    // Even when it was captured and so not counted: the address is good from now on.
    if status == status::SUCCESS {
        // Stream-ordered memory belongs to no context, and outlives them all.
        let context = stream.map_or_else(|| driver.current_context(), |_| Handle::NULL);
        // SAFETY: the call succeeded.
        register(unsafe { extent.addresses() }, kind, context);
    }
    status
}

/// Allocates pinned host memory, or pins the caller's.
pub(crate) unsafe fn pin(call: Call<impl Forward>, extent: Extent) -> Status {
    let driver = call.driver;
    call.then(|| {
        // SAFETY: the call succeeded.
        let addresses = unsafe { extent.addresses() };
        let host = addresses.start;
        register(addresses, Kind::Pinned, driver.current_context());
        // Asked now, since a program can learn it from the pointer's attributes too.
        if let Some(device) = driver.device_address(host) {
            note_alias(host, device);
        }
    })
}

/// Gives the device's address for pinned memory, which may differ from one context to the next.
pub(crate) unsafe fn alias(call: Call<impl Forward>, out: *mut u64, host: u64) -> Status {
    // SAFETY: the driver has just written it.
    call.then(|| note_alias(host, unsafe { out.read() }))
}

fn note_alias(host: u64, device: u64) {
    if device != host {
        change_world().regions.add_alias(host, device);
    }
}

/// Frees or unpins the memory at `address`, which is 0 for memory that has none.
pub(crate) fn free(call: Call<impl Forward>, address: u64, stream: Option<Handle>) -> Status {
    // Found first: once the driver has it back, another thread may be given the same address.
    let region = world().regions.find(address).ok();
    let op = Op::Free {
        blocking: stream.is_none(),
    };
    with_thread(|thread| {
        thread.count(call, op, stream, |thread| {
            region.iter().for_each(|region| change_world().free(region));
            if let Some(fault) = crate::backend::fault_of_last_free() {
                thread.note_gap(Gap::DeviceFault, CounterSet::ALL, || fault.clone());
            }
        })
    })
}

/// Creates physical memory, which may lie on the host.
pub(crate) unsafe fn create_memory(
    call: Call<impl Forward>,
    placement: *const Placement,
) -> Status {
    // SAFETY: the driver has accepted it.
    let note = |_: &mut _| unsafe { note_place((*placement).kind, (*placement).location) };
    with_thread(|thread| thread.count(call, Op::Alloc, None, note))
}

/// Creates a pool, whose memory may lie on the host or be managed.
pub(crate) unsafe fn create_pool(call: Call<impl Forward>, placement: *const Placement) -> Status {
    // SAFETY: the driver has accepted it.
    call.then(|| unsafe { note_place((*placement).kind, (*placement).location) })
}

/// Gets or sets the pool of a place and a `CUmemAllocationType`.
pub(crate) unsafe fn pool_at(
    call: Call<impl Forward>,
    location: *const MemoryLocation,
    kind: i32,
) -> Status {
    const NOWHERE: MemoryLocation = MemoryLocation { kind: 0, id: 0 };
    // SAFETY: the driver has accepted it.
    call.then(|| note_place(kind, *unsafe { location.as_ref() }.unwrap_or(&NOWHERE)))
}

fn note_place(kind: i32, location: MemoryLocation) {
    use location_type::{DEVICE, PART_OF_DEVICE};
    const NOT_MIGRATING: i32 = 1;
    if !matches!(
        (kind, location.kind),
        (NOT_MIGRATING, DEVICE | PART_OF_DEVICE)
    ) {
        disguise_host_memory("ran after cuMemCreate or a pool was asked for such memory");
    }
}

/// Takes in another API's or process's memory, wherever that lies.
pub(crate) fn import(call: Call<impl Forward>) -> Status {
    call.then(|| disguise_host_memory("ran after memory of unknown place was imported"))
}

/// Binds a texture to `address`.
pub(crate) fn bind(call: Call<impl Forward>, address: u64) -> Status {
    call.then(|| note_texture_at(address))
}

/// Creates a texture object.
pub(crate) unsafe fn texture(call: Call<impl Forward>, resource: *const Resource) -> Status {
    const LINEAR: u32 = 2;
    const PITCHED: u32 = 3;
    // SAFETY: the driver has accepted the description.
    call.then(|| unsafe {
        if let LINEAR | PITCHED = (*resource).kind {
            note_texture_at((*resource).address);
        }
    })
}

fn note_texture_at(address: u64) {
    let region = world().regions.find(address);
    if region.is_ok_and(|region| region.kind != Kind::Device) {
        change_world().hidden_host_memory = Some("ran after a texture was bound to it");
    }
}
