//! `atom` and `red`, for one thread after another.

use super::Step;
use super::access::Accessor;
use super::block::Block;
use super::mask::Active;
use super::schedule::IDLE_POLL;
use crate::ops::{Mode, ScalarFn};
use crate::program::{Class, Op, Transfer};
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
        self.each_thread(op, active, &mut |block, thread, [base, b, c, _]| {
            let who = Accessor::new(thread, op.line, Class::Atomic);
            let whole = block.whole_access(op, base, transfer, false);
            block.check_atomic(who, whole, is_single && transfer.elements > 1)?;
            let access = whole.part(transfer.element, transfer.bytes);
            let old = block.read(who, access)?;
            // A GPU's single-precision add flushes subnormals, but only in global memory.
            let flush = is_single && access.space == Space::Global;
            let new = function([old, b, c, 0], Mode { flush, ..mode });
            idle |= new == old;
            block.write(who, access.as_write(), new).map(|()| old)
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
            let [who, own] =
                [Class::Atomic, Class::Frame].map(|class| Accessor::new(thread, op.line, class));
            let whole = block.whole_access(op, base, transfer, false);
            block.check_atomic(who, whole, false)?;
            let operands = Access::new(Some(Space::Local), operands, 32, false);
            let mut equal = true;
            for half in 0..2 {
                let (old, expected) = (
                    block.read(who, whole.part(half, 8))?,
                    operands.part(half, 8),
                );
                equal &= old == block.read(own, expected)?;
                block.write(own, expected.as_write(), old)?;
            }
            for half in (0..2).filter(|_| equal) {
                let new = block.read(own, operands.part(2 + half, 8))?;
                block.write(who, whole.part(half, 8).as_write(), new)?;
            }
            idle |= !equal;
            Ok(0)
        })?;
        self.raise_spin_score(idle);
        Ok(())
    }

    /// Checks an atomic's address and space. A global one needs blocks to run in order.
    fn check_atomic(&mut self, who: Accessor, whole: Access, only_global: bool) -> Step {
        let access = whole.as_write();
        self.locate(who, access)?;
        // Counted for each thread, so that a stuck lock soon reaches the step limit.
        self.steps += 1;
        match access.space {
            Space::Global => self.require_serial(),
            Space::Shared if !only_global => Ok(()),
            _ => self.fault(who.thread, who.line, FaultKind::WrongSpace { access }),
        }
    }

    fn raise_spin_score(&mut self, idle: bool) {
        let weight = if idle { IDLE_POLL } else { 1 };
        self.spin_score = self.spin_score.saturating_add(weight);
    }
}
