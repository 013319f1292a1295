//! `mbarrier`: a barrier in a word of shared memory, at which arriving and waiting are separate.

use super::Step;
use super::access::Accessor;
use super::block::Block;
use super::mask::Active;
use super::observer::{BarrierEvent, Effect};
use super::schedule::IDLE_POLL;
use crate::program::{MBARRIER_COUNT_BITS, MbarrierOp, Op, Semantics, Transfer};
use crate::{Access, FaultKind, Space};

const MOST: u64 = (1 << MBARRIER_COUNT_BITS) - 1;

/// The word's fields, lowest first.
struct State {
    /// The phase's parity. A copy of the word therefore also names the phase that it was made in.
    phase: u64,
    /// The arrivals that this phase still needs, and that each one starts with.
    pending: u64,
    expected: u64,
    /// The bytes of bulk copies that this phase still needs. It wraps if one completes before its `expect_tx`.
    bytes: u64,
}

const BYTES_SHIFT: u32 = 1 + 2 * MBARRIER_COUNT_BITS;

impl State {
    fn unpack(word: u64) -> Self {
        Self {
            phase: word & 1,
            pending: word >> 1 & MOST,
            expected: word >> (1 + MBARRIER_COUNT_BITS) & MOST,
            bytes: word >> BYTES_SHIFT,
        }
    }

    fn pack(&self) -> u64 {
        self.phase
            | self.pending << 1
            | self.expected << (1 + MBARRIER_COUNT_BITS)
            | self.bytes << BYTES_SHIFT
    }
}

impl Block<'_> {
    pub(super) fn mbarrier(
        &mut self,
        op: &Op,
        transfer: Transfer,
        action: MbarrierOp,
        active: Active<'_>,
    ) -> Step {
        let mut idle = false;
        self.each_thread(op, active, &mut |block, thread, [base, b, c, _]| {
            let who = Accessor::new(thread, op.line, transfer.semantics);
            let word = block.whole_access(op, base, transfer, false);
            if word.space != Space::Shared {
                return block.fault(thread, op.line, FaultKind::WrongSpace { access: word });
            }
            block.polls += 1;
            match action {
                MbarrierOp::Init => block.initialise(who, word, b).map(|()| 0),
                MbarrierOp::Arrive { leaves } => block.arrive(who, word, b, c, leaves),
                MbarrierOp::Test => {
                    let ended = (block.read(who, word, Effect::Read)? ^ b) & 1;
                    idle |= ended == 0;
                    if ended == 1 {
                        let address = word.address;
                        block.notify_barrier(BarrierEvent::MbarrierWait { address, thread });
                    }
                    Ok(ended)
                }
            }
        })?;
        self.spin_score = self.spin_score.saturating_add(u32::from(idle) * IDLE_POLL);
        Ok(())
    }

    fn initialise(&mut self, who: Accessor, word: Access, count: u64) -> Step {
        if !(1..=MOST).contains(&count) {
            let reason = format!("an mbarrier counts 1 to {MOST} arrivals, not {count}");
            return self.fault(who.thread, who.line, FaultKind::Barrier { reason });
        }
        let state = State {
            phase: 0,
            pending: count,
            expected: count,
            bytes: 0,
        };
        let who = Accessor::new(who.thread, who.line, Semantics::WEAK);
        self.write(
            who,
            word.as_write(),
            state.pack(),
            Effect::Write(state.pack()),
        )
    }

    /// Returns the word as it was.
    fn arrive(
        &mut self,
        who: Accessor,
        word: Access,
        count: u64,
        bytes: u64,
        leaves: bool,
    ) -> Step<u64> {
        let location = self.begin(who, word.as_write(), Effect::UPDATE)?;
        let old = self.peek(who.thread, location, 8);
        let mut state = State::unpack(old);
        let Some(pending) = state.pending.checked_sub(count) else {
            let reason = format!(
                "{count} arrive at an mbarrier that waits for {}",
                state.pending
            );
            return self.fault(who.thread, who.line, FaultKind::Barrier { reason });
        };
        (state.pending, state.bytes) = (pending, state.bytes + bytes);
        if leaves {
            state.expected = state.expected.saturating_sub(count);
        }
        let ends_phase = pending == 0 && state.bytes << BYTES_SHIFT == 0;
        if ends_phase {
            (state.phase, state.pending) = (state.phase ^ 1, state.expected);
        }
        self.poke(who.thread, location, 8, state.pack());
        let (address, thread) = (word.address, who.thread);
        self.notify_barrier(BarrierEvent::MbarrierArrive {
            address,
            thread,
            ends_phase,
        });
        Ok(old)
    }
}
