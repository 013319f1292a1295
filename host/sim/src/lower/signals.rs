//! Finds how a kernel's threads can signal each other, which the race check needs to know.
//!
//! PTX makes `.volatile` a relaxed access, which cannot race. But in shared memory it is mostly
//! data that a warp passes around in assumed lockstep, and that is a bug. So it counts as relaxed
//! there only in a kernel that has a fence, or that polls it in a loop.

use std::collections::HashSet;

use crate::Space;
use crate::program::{BarrierKind, BasicBlock, Flow, Kind, Order, Reg, WarpOp};

fn kinds(blocks: &[BasicBlock]) -> impl Iterator<Item = Kind> {
    (blocks.iter().flat_map(|block| &block.ops)).map(|op| op.kind)
}

fn has_fences(blocks: &[BasicBlock]) -> bool {
    kinds(blocks).any(|kind| match kind {
        Kind::Load(transfer)
        | Kind::Store(transfer)
        | Kind::Atomic(transfer, ..)
        | Kind::CompareAndSwap128(transfer) => {
            transfer.semantics.order.acquires() || transfer.semantics.order.releases()
        }
        _ => matches!(kind, Kind::Fence(_)),
    })
}

/// See [`Program::orders_warps`](crate::program::Program::orders_warps).
pub(super) fn orders_warps(blocks: &[BasicBlock]) -> bool {
    let has_partial_barrier = blocks.iter().any(|BasicBlock { end, .. }| match end.flow {
        Flow::Barrier { kind, .. } => kind == BarrierKind::Arrive || end.sources[1] != Reg::ZERO,
        _ => false,
    });
    has_partial_barrier
        || has_fences(blocks)
        || kinds(blocks).any(|kind| matches!(kind, Kind::Mbarrier(..)))
}

/// The positions of the volatile loads, perhaps of shared memory, that decide how a block ends.
fn tested_loads(block: &BasicBlock) -> Vec<usize> {
    use WarpOp::{All, Any, Ballot};
    let mut deciding = match block.end.flow {
        Flow::Branch | Flow::Warp(All | Any | Ballot) => {
            HashSet::from(block.end.sources.map(|reg| reg.0))
        }
        _ => return Vec::new(),
    };
    let mut loads = Vec::new();
    for (position, op) in block.ops.iter().enumerate().rev() {
        match op.kind {
            _ if !op.has_result() || !deciding.remove(&op.dest.0) => {}
            Kind::Load(load) if load.semantics.order == Order::Volatile => {
                loads.extend((load.space != Some(Space::Global)).then_some(position));
            }
            _ => deciding.extend(op.sources.map(|reg| reg.0)),
        }
    }
    loads
}

/// Makes the volatile accesses that signal relaxed. The blocks must be in their final order.
pub(super) fn relax_volatile_signals(blocks: &mut [BasicBlock]) {
    let is_volatile =
        |kind| matches!(kind, Kind::Load(load) if load.semantics.order == Order::Volatile);
    let has_fences = has_fences(blocks);
    let mut loop_head = u32::MAX;
    let polls = kinds(blocks).any(is_volatile)
        && (0..blocks.len() as u32).rev().any(|at| {
            let block = &blocks[at as usize];
            loop_head = block.end.next.into_iter().fold(loop_head, u32::min);
            loop_head <= at && !tested_loads(block).is_empty()
        });
    for block in blocks.iter_mut().filter(|_| has_fences || polls) {
        let tested = HashSet::<usize>::from_iter(tested_loads(block));
        for (position, op) in block.ops.iter_mut().enumerate() {
            let transfer = match &mut op.kind {
                Kind::Load(load) if has_fences || tested.contains(&position) => load,
                Kind::Store(store) => store,
                _ => continue,
            };
            if transfer.semantics.order == Order::Volatile {
                transfer.semantics.order = Order::Relaxed;
            }
        }
    }
}
