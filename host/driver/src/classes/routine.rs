//! The hot classes, for a call that has been made and has nothing left to do but raise counters.
//!
//! Each function says whether it counted the call, and does nothing if it did not. With `QUICK` it
//! takes only the commonest case, so that its code is one straight line with no call in it.

use gpu_ledger_core::{CopyMode, Direction, Op};

use super::launch::read_listed;
use super::{Arguments, End};
use crate::abi::Handle;
use crate::declare;
use crate::record::{Thread, likely, with_settled_thread};

/// Keeps the block only for a class that has a function here.
macro_rules! if_routine {
    (sync, $block:block) => {
        $block
    };
    (copy, $block:block) => {
        $block
    };
    (launch, $block:block) => {
        $block
    };
    ($class:ident, $block:block) => {};
}
pub(crate) use if_routine;

#[inline(always)]
pub(crate) fn sync<const QUICK: bool>(name: &'static str) -> bool {
    with_settled_thread(
        #[inline(always)]
        |thread| thread.record_routinely::<QUICK>(name, Op::Sync),
    )
}

#[inline(always)]
pub(crate) fn copy<const QUICK: bool>(
    name: &'static str,
    src: End,
    dst: End,
    bytes: usize,
    stream: Option<Handle>,
) -> bool {
    use Direction::{DeviceToDevice, DeviceToHost, HostToDevice};
    let bytes = bytes as u64;
    let mode = stream.map_or(CopyMode::Blocking, |_| CopyMode::Async);
    with_settled_thread(
        #[inline(always)]
        |thread| match (src, dst) {
            (End::Host(host), End::Device(device)) => {
                transfer::<QUICK>(name, thread, HostToDevice, [host, device], bytes, mode)
            }
            (End::Device(device), End::Host(host)) => {
                transfer::<QUICK>(name, thread, DeviceToHost, [host, device], bytes, mode)
            }
            (End::Device(src) | End::Unified(src), End::Device(dst) | End::Unified(dst)) => {
                let op = Op::Copy {
                    direction: DeviceToDevice,
                    bytes: Some(bytes),
                    mode,
                };
                thread.is_routine_on_device::<QUICK>(src, op)
                    && thread.is_routine_on_device::<QUICK>(dst, op)
                    && thread.record_routinely::<QUICK>(name, op)
            }
            _ => false,
        },
    )
}

/// A copy between the host and the device.
#[inline(always)]
fn transfer<const QUICK: bool>(
    name: &'static str,
    thread: &mut Thread,
    direction: Direction,
    [host, device]: [u64; 2],
    bytes: u64,
    mut mode: CopyMode,
) -> bool {
    let is_pageable = mode == CopyMode::Async && !thread.is_pinned::<QUICK>(host, bytes);
    if QUICK && !likely(!is_pageable) {
        return false;
    }
    if is_pageable {
        mode = CopyMode::AsyncPageable;
    }
    let is_metadata = direction == Direction::HostToDevice && declare::in_metadata();
    if QUICK && !likely(!is_metadata) {
        return false;
    }
    let op = if is_metadata {
        Op::Metadata { bytes, mode }
    } else {
        Op::Copy {
            direction,
            bytes: Some(bytes),
            mode,
        }
    };
    thread.is_routine_transfer::<QUICK>(device, op) && thread.record_routinely::<QUICK>(name, op)
}

#[inline(always)]
pub(crate) unsafe fn launch<const QUICK: bool>(
    name: &'static str,
    function: Handle,
    _stream: Handle,
    arguments: Arguments,
) -> bool {
    let Arguments::List(list) = arguments else {
        return false;
    };
    with_settled_thread(
        #[inline(always)]
        move |thread| {
            let Some(kernel) = thread.routine_kernel(function) else {
                return false;
            };
            let op = Op::Launch {
                kernel: kernel.id,
                nanos: None,
            };
            let is_recorded = thread.record_routinely::<QUICK>(name, op);
            if is_recorded {
                // SAFETY: the driver has just copied these same bytes.
                thread.launched_routinely(kernel, move |word| unsafe { read_listed(list, word) });
            }
            is_recorded
        },
    )
}
