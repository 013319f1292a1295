//! Passing values between a warp's lanes, which the tensor-core instructions are built from.
//!
//! Those become shuffles and ordinary accesses, so every check follows them as it does other code.

use super::builder::Builder;
use super::instruction::Decoder;
use crate::ops::lanes::*;
use crate::program::{Content, Flow, Reg, Special, WarpOp};
use crate::ptx::Parsed;
use crate::ptx::Type::B32;

/// Registers for values that outlive a shuffle but not their instruction. All instructions share
/// them, since a register that spans basic blocks takes up room in the whole kernel.
#[derive(Default)]
pub(super) struct Scratch {
    /// The narrow ones and the wide ones.
    registers: [Vec<Reg>; 2],
    taken: [usize; 2],
}

impl Decoder<'_, '_> {
    /// Starts on an instruction that all 32 lanes run together.
    pub(super) fn whole_warp(&mut self) -> Parsed<()> {
        self.scratch.taken = [0; 2];
        self.flag("aligned");
        self.require(&[("sync", ())])
    }
}

impl Builder<'_> {
    pub(super) fn scratch_register(&mut self, wide: bool) -> Reg {
        let width = usize::from(wide);
        let index = self.scratch.taken[width];
        self.scratch.taken[width] += 1;
        if index == self.scratch.registers[width].len() {
            let new = self.variable(wide);
            self.scratch.registers[width].push(new);
        }
        self.scratch.registers[width][index]
    }

    /// Moves a value to a scratch register.
    pub(super) fn keep(&mut self, value: Reg) -> Reg {
        let kept = self.scratch_register(self.is_wide(value));
        self.assign(kept, value);
        kept
    }

    /// `(lane >> shift & mask) * factor + offset`
    pub(super) fn of_lane(&mut self, (shift, mask): (u32, u32), factor: u32, offset: u32) -> Reg {
        let lane = self.fixed(false, Content::Special(Special::Lane));
        let shifted = self.apply_constant(SHR_UNSIGNED, lane, shift.into());
        let field = self.apply_constant(AND, shifted, mask.into());
        let [factor, offset] = [factor, offset].map(|value| self.constant(value.into(), false));
        self.apply(MAD, &[field, factor, offset])
    }

    /// The value that lane `from` has, in a scratch register.
    pub(super) fn shuffle(&mut self, value: Reg, from: Reg) -> Reg {
        if self.is_wide(value) {
            let halves = [0, 1].map(|half| {
                let half = self.field(value, B32, half);
                let half = self.keep(half);
                self.shuffle(half, from)
            });
            let whole = self.pack(&halves, B32);
            return self.keep(whole);
        }
        let [members, last] = [u32::MAX, 31].map(|bits| self.constant(bits.into(), false));
        let dest = self.scratch_register(false);
        let flow = Flow::Warp(WarpOp::ShuffleIndex);
        self.end(flow, &[members, value, from, last], true).dests[0] = dest;
        dest
    }

    /// A scratch register that holds [`Self::of_lane`].
    pub(super) fn lane_number(&mut self, field: (u32, u32), factor: u32, offset: u32) -> Reg {
        let number = self.of_lane(field, factor, offset);
        self.keep(number)
    }

    /// Of the `values` that lane `from` has, the one that a field of this lane's number picks.
    pub(super) fn pick(&mut self, values: &[Reg], from: Reg, field: (u32, u32)) -> Reg {
        let picked = self.shuffle(values[0], from);
        for (index, value) in (1..).zip(&values[1..]) {
            let other = self.shuffle(*value, from);
            let wanted = self.of_lane(field, 1, 0);
            let is_wanted = self.apply_constant(EQ, wanted, index);
            let chosen = self.apply(SELECT, &[other, picked, is_wanted]);
            self.assign(picked, chosen);
        }
        picked
    }
}

/// The fields of a lane's number, as a shift and a mask, that the manual calls `groupID` and
/// `threadID_in_group`.
pub(super) const GROUP: (u32, u32) = (2, 7);
pub(super) const IN_GROUP: (u32, u32) = (0, 3);
