//! Finds what a kernel does with the values that it reads from memory.

use std::collections::HashSet;

use super::builder::Builder;
use super::registers::visit;
use crate::ops::Dependence::Moves;
use crate::program::{Kind, Op, Order, Reg, Transfer, Update};

/// Disjoint sets of registers, as each one's parent.
struct Sets(Vec<usize>);

impl Sets {
    fn find(&mut self, reg: Reg) -> usize {
        let mut at = reg.index();
        while self.0[at] != at {
            self.0[at] = self.0[self.0[at]];
            at = self.0[at];
        }
        at
    }

    /// Joins an operation's result to its first source.
    fn join(&mut self, op: &Op) {
        if op.has_result() && op.sources[0] != Reg::ZERO {
            let dest = self.find(op.dest);
            self.0[dest] = self.find(op.sources[0]);
        }
    }
}

impl Builder<'_> {
    /// Makes a plain load relaxed if a compare-and-swap at the same address expects its value, and the
    /// kernel looks at the outcome. Such a load is only a guess, and a stale one costs a retry.
    pub(super) fn relax_first_guesses(&mut self) {
        let ops = || self.blocks.iter().flat_map(|block| &block.ops);
        let swaps = Vec::from_iter(ops().filter_map(|op| match op.kind {
            Kind::Atomic(swap, ..) if swap.update == Update::CompareAndSwap && swap.used != 0 => {
                Some((swap, op.sources))
            }
            _ => None,
        }));
        if swaps.is_empty() {
            return;
        }
        let [mut addresses, mut values] =
            [(); 2].map(|()| Sets((0..self.registers.len()).collect()));
        for op in ops() {
            match op.kind {
                Kind::Move => {
                    addresses.join(op);
                    values.join(op);
                }
                Kind::Lanes(_, Moves(1)) => values.join(op),
                _ => {}
            }
        }
        let mut key = |access: &Transfer, address, value| {
            (
                addresses.find(address),
                access.offset,
                access.bytes,
                values.find(value),
            )
        };
        let expected = swaps
            .iter()
            .map(|(swap, [address, value, ..])| key(swap, *address, *value));
        let expected: HashSet<_> = expected.collect();
        for op in self.blocks.iter_mut().flat_map(|block| &mut block.ops) {
            if let Kind::Load(load) = &mut op.kind
                && matches!(load.semantics.order, Order::Weak | Order::Volatile)
                && load.elements == 1
                && expected.contains(&key(load, op.sources[0], op.dest))
            {
                load.semantics.order = Order::Relaxed;
            }
        }
    }

    /// Marks the elements of a vector load, and the results of atomics, that nothing reads.
    pub(super) fn mark_unused_results(&mut self) {
        let mut is_read = vec![false; self.registers.len()];
        for block in &mut self.blocks {
            visit(block, |reg, _, written| is_read[reg.index()] |= !written);
        }
        for block in &mut self.blocks {
            let mut loads = Vec::new();
            for Op { kind, dest, .. } in &mut block.ops {
                match kind {
                    Kind::Atomic(transfer, ..) if !is_read[dest.index()] => transfer.used = 0,
                    Kind::Load(transfer) if transfer.elements > 1 => {
                        let bytes = transfer.element_mask() << (transfer.element * transfer.bytes);
                        loads.push((transfer, if is_read[dest.index()] { bytes } else { 0 }));
                    }
                    _ => {}
                }
            }
            for vector in loads.chunk_by_mut(|_, (next, _)| next.element != 0) {
                // A load with no used element was not widened, and keeps all its checks.
                let used = vector.iter().fold(0, |all, (_, bytes)| all | bytes);
                for (transfer, _) in vector.iter_mut().filter(|_| used != 0) {
                    transfer.used &= used;
                }
            }
        }
    }
}
