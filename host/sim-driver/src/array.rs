//! CUDA arrays. Each is an allocation whose rows lie end to end, and only copies reach it.

use std::sync::Arc;

use gpu_ledger_abi::{ArrayShape, ArrayShape3d, End, Handle, Side3d, memory_type, status};

use crate::context::{self, Context};
use crate::refusal::{Result, check_flags, invalid, refusal, unsupported};
use crate::{device, handles, memory};

const LAYERED: u32 = 0x01;
const CUBEMAP: u32 = 0x04;
/// With those for surfaces and for gathers, which change nothing.
const SUPPORTED_FLAGS: u32 = 0x0F;

/// The size of an element.
pub(crate) fn element_bytes(format: u32, channels: u32) -> Result<usize> {
    let channel_bytes = match format {
        0x01 | 0x08 => 1,
        0x02 | 0x09 | 0x10 => 2,
        0x03 | 0x0A | 0x20 => 4,
        0x50..=0xCB => {
            return Err(unsupported(
                "arrays of normalised, compressed or video formats",
            ));
        }
        _ => return Err(invalid(format!("there is no array format {format:#x}"))),
    };
    match channels {
        1 | 2 | 4 => Ok(channel_bytes * channels as usize),
        _ => Err(invalid(format!(
            "an element has 1, 2 or 4 channels, not {channels}"
        ))),
    }
}

/// Bytes in a row, rows in a slice, and slices.
fn extent(shape: &ArrayShape3d) -> Result<[usize; 3]> {
    let row = shape
        .width
        .saturating_mul(element_bytes(shape.format, shape.channels)?);
    Ok([row, shape.height.max(1), shape.depth.max(1)])
}

fn check_shape(
    &ArrayShape3d {
        width,
        height,
        depth,
        flags,
        ..
    }: &ArrayShape3d,
) -> Result {
    check_flags(flags, 0x1FF)?;
    if flags & !SUPPORTED_FLAGS != 0 {
        return Err(unsupported("sparse, deferred, graphics and video arrays"));
    }
    // The device attributes that limit the width, the height and the depth; 0 where that must be 0.
    let is_cube = width == height && depth.is_multiple_of(6);
    let choices: &[[i32; 3]] = match flags & (LAYERED | CUBEMAP) {
        0 => &[[21, 0, 0], [22, 23, 0], [24, 25, 26], [47, 48, 49]],
        LAYERED => &[[42, 0, 43], [27, 28, 29]],
        CUBEMAP if is_cube && depth == 6 => &[[52, 52, 54]],
        _ if is_cube && flags & LAYERED != 0 => &[[53, 53, 54]],
        _ => &[],
    };
    let fits = |(&size, &limit): (&usize, &i32)| match limit {
        0 => size == 0,
        _ => device::attribute(0, limit).is_ok_and(|most| (1..=most as usize).contains(&size)),
    };
    match choices
        .iter()
        .any(|limits| [width, height, depth].iter().zip(limits).all(fits))
    {
        true => Ok(()),
        false => Err(invalid(format!(
            "no array with flags {flags:#x} is {width} by {height} by {depth}"
        ))),
    }
}

pub(crate) fn create(shape: ArrayShape3d) -> Result<Handle> {
    let context = context::current()?;
    check_shape(&shape)?;
    let (address, handle) = (
        memory::alloc(extent(&shape)?.iter().product())?,
        handles::fresh(),
    );
    context.objects().arrays.insert(handle, (shape, address));
    Ok(handle)
}

fn find(handle: Handle) -> Result<(Arc<Context>, (ArrayShape3d, u64))> {
    let found = context::search(|context| context.objects().arrays.get(&handle).copied());
    found.ok_or_else(|| refusal(status::INVALID_HANDLE, "that is not a live array"))
}

pub(crate) fn destroy(handle: Handle) -> Result {
    let (context, (_, address)) = find(handle)?;
    context.without_waiting(|device| device.free(address))?;
    context.objects().arrays.remove(&handle);
    Ok(())
}

pub(crate) fn shape(handle: Handle) -> Result<ArrayShape3d> {
    Ok(find(handle)?.1.0)
}

pub(crate) fn flat_shape(handle: Handle) -> Result<ArrayShape> {
    match shape(handle)? {
        ArrayShape3d {
            width,
            height,
            depth: 0,
            format,
            channels,
            ..
        } => Ok(ArrayShape {
            width,
            height,
            format,
            channels,
        }),
        _ => Err(invalid(
            "the array has three dimensions; use cuArray3DGetDescriptor",
        )),
    }
}

/// The end of a copy that begins `offset` bytes into an array.
pub(crate) fn end(handle: Handle, offset: usize) -> Result<End> {
    let (_, (shape, address)) = find(handle)?;
    match offset <= extent(&shape)?.iter().product() {
        true => Ok(End::Device(address + offset as u64)),
        false => Err(invalid(format!("offset {offset} is beyond the array"))),
    }
}

/// One side of a 2D or 3D copy, with the memory of its array in place of that, if it has one.
pub(crate) fn as_memory(mut side: Side3d) -> Result<Side3d> {
    if side.location.memory_type == memory_type::ARRAY {
        let (_, (shape, address)) = find(side.location.array)?;
        [side.pitch, side.height, _] = extent(&shape)?;
        (side.location.memory_type, side.location.device) = (memory_type::DEVICE, address);
    }
    Ok(side)
}
