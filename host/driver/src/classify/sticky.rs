//! Calls that change how all later ones must be counted, for the rest of the process.

use gpu_ledger_abi::{Kind, MemoryLocation, Resource, SYNC_MEMOPS, location_type};

use crate::record::{change_shared, shared};

/// Reading this attribute of an allocation sets `SYNC_MEMOPS` on it.
pub(super) const P2P_TOKENS: i32 = 5;

/// From now on, any copy or fill with no stream may wait.
pub(super) fn note_sync_memops() {
    change_shared().sticky.sync_memops = true;
}

pub(super) fn note_context_flags(flags: u32) {
    if flags & SYNC_MEMOPS != 0 {
        note_sync_memops();
    }
}

/// From now on, any device address may lead to the host. `how` completes "kernel NAME ...".
pub(super) fn note_hidden_host_memory(how: &'static str) {
    let sticky = &mut change_shared().sticky;
    (sticky.may_be_on_host, sticky.hidden_host_memory) = (true, Some(how));
}

/// Notes where a pool or physical memory of this `CUmemAllocationType` lies, and says whether that is
/// on a device.
pub(super) fn note_placement(kind: i32, location: Option<&MemoryLocation>) -> bool {
    use location_type::{DEVICE, PART_OF_DEVICE};
    const NOT_MIGRATING: i32 = 1;
    let place = (kind, location.map(|location| location.kind));
    let is_on_device = matches!(place, (NOT_MIGRATING, Some(DEVICE | PART_OF_DEVICE)));
    if !is_on_device {
        note_hidden_host_memory("ran after cuMemCreate or a pool was asked for such memory");
    }
    is_on_device
}

pub(super) fn note_import() {
    note_hidden_host_memory("ran after memory of unknown place was imported");
}

pub(super) fn note_resource(resource: &Resource) {
    const LINEAR: u32 = 2;
    const PITCHED: u32 = 3;
    if let LINEAR | PITCHED = resource.kind {
        note_texture(resource.address);
    }
}

pub(super) fn note_texture(address: u64) {
    let region = shared().regions.find(address);
    if region.is_ok_and(|region| region.kind != Kind::Device) {
        change_shared().sticky.hidden_host_memory = Some("ran after a texture was bound to it");
    }
}
