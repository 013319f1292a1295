//! `atom` and `red`, for one thread after another.

use super::Step;
use super::access::Accessor;
use super::block::Block;
use super::mask::Active;
use super::observer::Effect;
use super::schedule::IDLE_POLL;
use crate::ops::{Mode, ScalarFn};
use crate::program::{Op, Semantics, Transfer};
use crate::ptx::Type;
use crate::{Access, FaultKind, Space};

impl Block<'_> {
    pub(super) fn atomic(
        &mut self,
        op: &Op,
        transfer: Transfer,
        function: ScalarFn,
        mode: Mode,
        active: Active<'_>,
    ) -> Step {
        let (is_single, mut idle) = (mode.ty == Type::F32, false);
        let effect = Effect::Atomic {
            result: op.dest,
            operands: [op.sources[1], op.sources[2]],
            is_result_used: transfer.used != 0,
            update: transfer.update,
        };
        self.each_thread(op, active, &mut |block, thread, [base, b, c, _]| {
            let who = Accessor::new(thread, op.line, transfer.semantics);
            let whole = block.whole_access(op, base, transfer, true);
            block.check_atomic(who, whole, is_single && transfer.elements > 1)?;
            let (access, bytes) = (
                whole.part(transfer.element, transfer.bytes),
                transfer.bytes.into(),
            );
            let location = block.begin(who, access, effect)?;
            let old = block.peek(thread, location, bytes);
            // A GPU's single-precision add flushes subnormals, but only in global memory.
            let flush = is_single && access.space == Space::Global;
            let new = function([old, b, c, 0], Mode { flush, ..mode });
            idle |= new == old;
            block.poke(thread, location, bytes, new);
            Ok(old)
        })?;
        self.raise_spin_score(idle);
        Ok(())
    }

    pub(super) fn compare_and_swap_128(
        &mut self,
        op: &Op,
        transfer: Transfer,
        active: Active<'_>,
    ) -> Step {
        let mut idle = false;
        self.each_thread(op, active, &mut |block, thread, [base, operands, ..]| {
            let [who, own] = [transfer.semantics, Semantics::WEAK]
                .map(|semantics| Accessor::new(thread, op.line, semantics));
            let whole = block.whole_access(op, base, transfer, true);
            block.check_atomic(who, whole, false)?;
            let operands = Access::new(Some(Space::Local), operands, 32, false);
            let (mut equal, mut halves) = (true, Vec::new());
            for half in 0..2 {
                let location = block.begin(who, whole.part(half, 8), Effect::UPDATE)?;
                let (old, expected) = (block.peek(thread, location, 8), operands.part(half, 8));
                equal &= old == block.read(own, expected, Effect::Read)?;
                block.write(own, expected.as_write(), old, Effect::Write(old))?;
                halves.push((location, operands.part(2 + half, 8)));
            }
            for (location, new) in halves.into_iter().filter(|_| equal) {
                let new = block.read(own, new, Effect::Read)?;
                block.poke(thread, location, 8, new);
            }
            idle |= !equal;
            Ok(0)
        })?;
        self.raise_spin_score(idle);
        Ok(())
    }

    /// Checks an atomic's address and space. A global one needs blocks to run in order.
    fn check_atomic(&mut self, who: Accessor, access: Access, only_global: bool) -> Step {
        self.locate(who, access)?;
        self.polls += 1;
        match access.space {
            Space::Global => {
                self.polled_global = true;
                self.require_serial()
            }
            Space::Shared if !only_global => Ok(()),
            _ => self.fault(who.thread, who.line, FaultKind::WrongSpace { access }),
        }
    }

    fn raise_spin_score(&mut self, idle: bool) {
        let weight = if idle { IDLE_POLL } else { 1 };
        self.spin_score = self.spin_score.saturating_add(weight);
    }
}
