//! What lies at an address. As under unified addressing, that is known across contexts.

use std::sync::Arc;

use gpu_ledger_abi::{Ptr, memory_type, status};
use gpu_ledger_sim::{Region, RegionKind};

use crate::context::{self, Context};
use crate::ffi::{Value, put_value};
use crate::host_range::Origin;
use crate::refusal::{Result, invalid, refusal};

/// No host has addresses this high, and the simulator has none lower.
pub(crate) const HOST_LIMIT: u64 = 1 << 57;
const SYNC_MEMOPS: i32 = 6;

pub(crate) fn find(address: u64) -> Option<(Arc<Context>, Region)> {
    context::search(|context| region(context, address))
}

/// What holds `address` in `context`. Virtual memory is device memory, though not to the simulator.
pub(crate) fn region(context: &Context, address: u64) -> Option<Region> {
    let mut region = context.device.region(address)?;
    if region.kind == RegionKind::Host && region.base >= HOST_LIMIT {
        region.kind = RegionKind::Device;
    }
    Some(region)
}

pub(crate) fn is_managed(owner: &Context, region: Region) -> bool {
    let objects = owner.objects();
    let range = objects.host.get(&region.base);
    range.is_some_and(|range| range.origin == Origin::Managed)
}

/// Checks that `bytes` bytes from `address`, which is in `region`, end there too.
pub(crate) fn check_inside(region: Region, address: u64, bytes: usize) -> Result {
    let offset = address - region.base;
    if bytes as u64 > region.bytes - offset {
        return Err(invalid(format!(
            "{bytes} bytes at {address:#x} are out of bounds: that is offset {offset} of the \
             {}-byte allocation at {:#x}",
            region.bytes, region.base
        )));
    }
    Ok(())
}

pub(crate) fn range(address: u64) -> Result<Region> {
    context::current()?;
    let unknown = || refusal(status::NOT_FOUND, format!("nothing lies at {address:#x}"));
    find(address).map(|(_, region)| region).ok_or_else(unknown)
}

/// Writes one `CUpointer_attribute` of `address`. For an address that the driver does not know, a
/// `lenient` call writes a null value and any other fails.
///
/// # Safety
/// `out` is null, or has room for the attribute's type.
pub(crate) unsafe fn attribute(out: Ptr, attribute: i32, address: u64, lenient: bool) -> Result {
    use Value::{Narrow, Wide};
    /// `CU_DEVICE_INVALID`.
    const NO_DEVICE: u32 = -2_i32 as u32;

    let found = find(address);
    if found.is_none() && !lenient {
        return Err(invalid(format!("{address:#x} is not memory of the driver")));
    }
    let (context, base, bytes) = found.as_ref().map_or((0, 0, 0), |(owner, region)| {
        (owner.handle.0 as u64, region.base, region.bytes)
    });
    let known = found.is_some();
    let managed = (found.as_ref()).is_some_and(|(owner, region)| is_managed(owner, *region));
    let (is_synchronous, pool) = found.as_ref().map_or((false, 0), |(owner, _)| {
        let objects = owner.objects();
        let pool = objects.pooled.get(&base).map_or(0, |lease| lease.pool.0);
        (objects.synchronous.contains(&base), pool as u64)
    });
    let on_host = found.is_some_and(|(_, region)| region.kind == RegionKind::Host);
    let value = match attribute {
        1 => Wide(context),
        2 if !known => Narrow(0),
        2 if on_host && !managed => Narrow(memory_type::HOST),
        2 => Narrow(memory_type::DEVICE),
        // The device's pointer, then the host's.
        3 => Wide(if known { address } else { 0 }),
        4 if on_host => Wide(address),
        4 if lenient => Wide(0),
        4 => return Err(invalid("device memory has no host pointer")),
        // The ids of the buffer and its block, and where its range and its mapping start.
        7 | 20 | 11 | 19 => Wide(base),
        8 => Narrow(managed.into()),
        9 => Narrow(if known { 0 } else { NO_DEVICE }),
        12 | 18 => Wide(bytes),
        // Whether it is mapped, and for reading and writing.
        13 => Narrow(known.into()),
        16 => Narrow(if known { 3 } else { 0 }),
        SYNC_MEMOPS => Narrow(is_synchronous.into()),
        17 => Wide(pool),
        // IPC, RDMA and decompression; then handle types.
        10 | 15 | 21 => Narrow(0),
        14 => Wide(0),
        _ => {
            return Err(invalid(format!(
                "there is no pointer attribute {attribute}"
            )));
        }
    };
    // SAFETY: each attribute has the width of its type.
    unsafe { put_value(out, value) }
}

/// Sets `SYNC_MEMOPS`, the one attribute that can be set.
pub(crate) fn set_attribute(attribute: i32, address: u64, value: u32) -> Result {
    let found = find(address).filter(|_| attribute == SYNC_MEMOPS);
    let (owner, region) = found.ok_or_else(|| {
        invalid(format!(
            "attribute {attribute} of {address:#x} cannot be set"
        ))
    })?;
    let synchronous = &mut owner.objects().synchronous;
    match value {
        0 => synchronous.remove(&region.base),
        _ => synchronous.insert(region.base),
    };
    Ok(())
}
