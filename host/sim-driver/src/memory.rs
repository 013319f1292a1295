//! Device memory: allocating, freeing and filling.

use gpu_ledger_abi::Handle;
use gpu_ledger_sim::{Device, Error, Options, RegionKind};

use crate::host_range::Origin;
use crate::pool::Lease;
use crate::refusal::{Refusal, Result, invalid};
use crate::{context, diagnostics, host, pointer, stream};

pub(crate) const PITCH_ALIGNMENT: usize = 512;

/// The free bytes, and all bytes.
pub(crate) fn info() -> Result<(usize, usize)> {
    let device = &context::current()?.device;
    device.status()?;
    let (free, total) = (device.free_bytes(), device.options().memory_bytes);
    Ok((free as usize, total as usize))
}

pub(crate) fn alloc(bytes: usize) -> Result<u64> {
    let device = &context::current()?.device;
    device
        .alloc(bytes as u64)
        .map_err(|error| allocation_refusal(device, error))
}

/// A GPU may have had the room, unless the failure was injected or the user chose the memory's size.
fn allocation_refusal(device: &Device, error: Error) -> Refusal {
    const LARGEST_CARD: u64 = 288 << 30;
    let is_default = device.options().memory_bytes == Options::default().memory_bytes;
    let is_limitation = is_default
        && matches!(error, Error::OutOfMemory { requested, .. } if device.free_bytes() < requested && requested <= LARGEST_CARD);
    Refusal {
        is_limitation,
        ..error.into()
    }
}

pub(crate) fn pitch(width: usize, element_bytes: u32) -> Result<usize> {
    if !matches!(element_bytes, 4 | 8 | 16) {
        let detail = format!("an element has 4, 8 or 16 bytes, not {element_bytes}");
        return Err(invalid(detail));
    }
    let pitch = width.checked_next_multiple_of(PITCH_ALIGNMENT);
    pitch.ok_or_else(|| invalid(format!("a row of {width} bytes is too wide")))
}

pub(crate) fn alloc_async(bytes: usize, pool: Handle, stream: Handle) -> Result<u64> {
    let (context, stream) = stream::resolve(stream)?;
    let lease = Lease::new(pool, bytes as u64)?;
    if bytes == 0 {
        return Ok(0);
    }
    let address = context.without_waiting(|device| device.alloc_after(stream, bytes as u64));
    let address = address.map_err(|error| allocation_refusal(&context.device, error))?;
    context.objects().pooled.insert(address, lease);
    Ok(address)
}

/// With a stream, the free is stream-ordered. NVIDIA promises a wait for no free, so none shows what
/// the device wrote to the host.
pub(crate) fn free(address: u64, stream: Option<Handle>) -> Result {
    let asked = stream.map(stream::resolve).transpose()?;
    if address == 0 {
        return Ok(());
    }
    let owner = match pointer::find(address) {
        Some((owner, _)) => owner,
        None => context::current()?,
    };
    if asked.is_none()
        && let Some(freed) = host::release(address, Origin::Managed)
    {
        return freed;
    }
    let is_pooled = owner.objects().pooled.remove(&address).is_some();
    owner.objects().synchronous.remove(&address);
    owner.without_waiting(|device| match asked {
        Some((context, stream)) if context.handle == owner.handle => {
            device.free_after(Some(stream), address)
        }
        None if is_pooled => device.free_after(None, address),
        _ => device.free(address),
    })?;
    diagnostics::note_free(&owner);
    Ok(())
}

/// Where a fill goes: `height` rows of `width` elements, `pitch` bytes apart.
pub(crate) struct Rows {
    pub(crate) address: u64,
    pub(crate) pitch: usize,
    pub(crate) width: usize,
    pub(crate) height: usize,
}

pub(crate) fn fill(address: u64, value: &[u8], count: usize, stream: Option<Handle>) -> Result {
    let row = Rows {
        address,
        pitch: 0,
        width: count,
        height: 1,
    };
    fill_rows(row, value, stream)
}

pub(crate) fn fill_rows(rows: Rows, value: &[u8], asked: Option<Handle>) -> Result {
    let (context, stream) = stream::resolve(asked.unwrap_or_default())?;
    let row_bytes = rows.width.saturating_mul(value.len());
    if row_bytes == 0 || rows.height == 0 {
        return Ok(context.device.status()?);
    }
    if (rows.height > 1 && rows.pitch < row_bytes) || !rows.pitch.is_multiple_of(value.len()) {
        return Err(invalid(format!(
            "a pitch of {} bytes does not suit rows of {} elements of {} bytes",
            rows.pitch,
            rows.width,
            value.len()
        )));
    }
    let last_row = rows.pitch.saturating_mul(rows.height - 1);
    let region = pointer::region(&context, rows.address);
    if let Some(region) = region {
        pointer::check_inside(region, rows.address, last_row.saturating_add(row_bytes))?;
    }
    for row in 0..rows.height {
        let address = rows.address + (row * rows.pitch) as u64;
        (context.device).fill(stream, address, value, rows.width as u64)?;
    }
    let is_pinned = region.is_some_and(|region| {
        region.kind == RegionKind::Host && !pointer::is_managed(&context, region)
    });
    if asked.is_none() && (is_pinned || context.has_synchronous_copies()) {
        context.wait(|device| device.synchronize_stream(stream))?;
    }
    Ok(())
}
