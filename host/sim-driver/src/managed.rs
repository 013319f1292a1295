//! Advice on managed memory, prefetches and attachments. They are checked, and have nothing to do.

use gpu_ledger_abi::{Handle, MemoryLocation, location_type};
use gpu_ledger_sim::{Region, Stream};

use crate::refusal::{Result, check_flags, invalid};
use crate::{context, device, pointer, stream};

const HOST: u32 = 2;
const NEAREST_HOST_NODE: u32 = 4;

/// What the first versions of these calls mean by a device's ordinal.
pub(crate) fn location_of(ordinal: i32) -> MemoryLocation {
    const CPU: i32 = -1;
    let kind = if ordinal == CPU {
        HOST
    } else {
        location_type::DEVICE
    };
    MemoryLocation { kind, id: ordinal }
}

/// The call takes the types of location up to `last`.
fn check_location(MemoryLocation { kind, id }: MemoryLocation, last: u32) -> Result {
    match kind {
        location_type::DEVICE => device::of(id, ()),
        _ if (HOST..=last).contains(&kind) => Ok(()),
        _ => Err(invalid(format!(
            "a location of type {kind} means nothing here"
        ))),
    }
}

fn region(address: u64, bytes: usize) -> Result<Region> {
    match pointer::find(address) {
        Some((owner, region)) if pointer::is_managed(&owner, region) => {
            pointer::check_inside(region, address, bytes).map(|()| region)
        }
        _ => Err(invalid(format!("{address:#x} is not in managed memory"))),
    }
}

pub(crate) fn prefetch(
    address: u64,
    bytes: usize,
    to: MemoryLocation,
    flags: u32,
    stream: Handle,
) -> Result {
    stream::resolve(stream)?;
    region(address, bytes)?;
    check_flags(flags, 0).and(check_location(to, NEAREST_HOST_NODE))
}

pub(crate) fn advise(address: u64, bytes: usize, advice: i32, of: MemoryLocation) -> Result {
    context::current()?;
    region(address, bytes)?;
    match advice {
        // "Read mostly", set or unset, and no preferred location: these ignore the location.
        1 | 2 | 4 => Ok(()),
        3 => check_location(of, NEAREST_HOST_NODE),
        // "Accessed by", set or unset.
        5 | 6 => check_location(of, HOST),
        _ => Err(invalid(format!("there is no advice {advice}"))),
    }
}

pub(crate) fn attach(stream: Handle, address: u64, bytes: usize, flags: u32) -> Result {
    const TO_ONE_STREAM: u32 = 4;
    let (_, stream) = stream::resolve(stream)?;
    if ![0, region(address, bytes)?.bytes].contains(&(bytes as u64)) {
        return Err(invalid("only a whole allocation can be attached"));
    }
    match flags {
        TO_ONE_STREAM if stream == Stream::DEFAULT => Err(invalid(
            "memory cannot be attached to the legacy stream alone",
        )),
        1 | 2 | TO_ONE_STREAM => Ok(()),
        _ => Err(invalid(format!("there is no attachment {flags:#x}"))),
    }
}
