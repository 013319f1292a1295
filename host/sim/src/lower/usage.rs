//! Finds what a kernel does with the values that it reads from memory.

use super::builder::Builder;
use super::registers::visit;
use crate::program::{Kind, Op};

impl Builder<'_> {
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
