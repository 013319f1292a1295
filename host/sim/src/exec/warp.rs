//! Shuffles, votes and the other instructions that a warp's threads do together.

use super::Step;
use super::block::Block;
use super::mask::{Active, Mask};
use super::schedule::Group;
use crate::FaultKind;
use crate::memory::GARBAGE;
use crate::ops::rows::{Files, LANES, Place, Word, ballot, each_lane, ones, vectorised};
use crate::program::{BlockId, End, Flow, Reg, WarpOp};

type Lanes = [u32; LANES];

impl<'a> Block<'a> {
    /// Returns whether the threads go straight on. Otherwise they now wait, or have been scheduled.
    pub(super) fn warp_op(&mut self, op: WarpOp, at: BlockId, active: Active<'_>) -> Step<bool> {
        let end = &self.program.blocks[at as usize].end;
        let [members, a, b, c] = end.sources.map(|source| self.registers.place(source));
        if !is_converged(&self.registers.files, members, active.mask, &self.live) {
            return self.park(at, end, active.mask).map(|()| false);
        }
        if self.is_observed() {
            for warp in ones(active.mask.warps) {
                self.observe_warp_op(op, warp, &[(active.mask.lanes[warp], end)]);
            }
        }
        // The predicate comes first, because the value may replace an operand.
        for (dest, predicate) in [(end.dests[1], true), (end.dests[0], false)] {
            if dest != Reg::ZERO {
                let target = self.registers.begin(dest, false, active);
                evaluate_warps(
                    op,
                    predicate,
                    &mut self.registers.files,
                    [a, b, c],
                    target.place,
                    active.mask,
                );
                self.registers.commit(dest, target, active);
            }
        }
        Ok(true)
    }

    fn park(&mut self, at: BlockId, end: &End, mask: &Mask) -> Step {
        let members = |thread| self.registers.get(end.sources[0], thread);
        if let Some(thread) = mask
            .threads()
            .find(|thread| members(*thread) >> (thread % LANES) & 1 == 0)
        {
            let (mask, lane) = (members(thread) as u32, thread % LANES);
            let reason = format!("it leaves out the thread that uses it, which is lane {lane}");
            return self.fault(thread, end.line, FaultKind::WarpMask { mask, reason });
        }
        self.parked.push(Group {
            at,
            mask: mask.clone(),
        });
        self.release_warps();
        Ok(())
    }

    /// Completes each instruction whose members have all come to one of its kind, with one mask.
    pub(super) fn release_warps(&mut self) {
        let mut parked = std::mem::take(&mut self.parked);
        for warp in ones(
            parked
                .iter()
                .fold(0, |warps, group| warps | group.mask.warps),
        ) {
            let mut ends: [Option<&'a End>; LANES] = [None; LANES];
            let mut operands = [[0; LANES]; 4];
            for group in &parked {
                let end = &self.program.blocks[group.at as usize].end;
                for lane in ones(group.mask.lanes[warp]) {
                    ends[lane] = Some(end);
                    for (row, source) in operands.iter_mut().zip(end.sources) {
                        row[lane] = self.registers.get(source, warp * LANES + lane) as u32;
                    }
                }
            }
            let [members, a, b, c] = &operands;
            for lane in 0..LANES {
                let Some(&End {
                    flow: Flow::Warp(op),
                    ..
                }) = ends[lane]
                else {
                    continue;
                };
                let present = members[lane] & self.live.lanes[warp];
                let agrees = |other: usize| {
                    members[other] == members[lane]
                        && ends[other].is_some_and(|end| end.flow == Flow::Warp(op))
                };
                if ones(present).all(agrees) {
                    ones(present).for_each(|done| ends[done] = None);
                    self.complete(op, warp, present, [a, b, c], &mut parked);
                }
            }
        }
        parked.retain(|group| !group.mask.is_empty());
        self.parked = parked;
    }

    fn complete(
        &mut self,
        op: WarpOp,
        warp: usize,
        present: u32,
        operands: [&Lanes; 3],
        parked: &mut [Group],
    ) {
        if self.is_observed() {
            let end_of = |group: &Group| &self.program.blocks[group.at as usize].end;
            let groups = parked
                .iter()
                .map(|group| (group.mask.lanes[warp] & present, end_of(group)));
            let groups = Vec::from_iter(groups.filter(|(lanes, _)| *lanes != 0));
            self.observe_warp_op(op, warp, &groups);
        }
        let results = [false, true].map(|predicate| evaluate(op, predicate, present, operands));
        for group in parked
            .iter_mut()
            .filter(|group| group.mask.lanes[warp] & present != 0)
        {
            let end = &self.program.blocks[group.at as usize].end;
            let done = Mask::of_warp(warp, group.mask.lanes[warp] & present);
            for (dest, row) in end.dests.into_iter().zip(&results) {
                self.registers
                    .write_each(dest, Active::some(&done), |thread| {
                        row[thread % LANES].into()
                    });
            }
            group.mask.remove(warp, present);
            self.schedule(end.next[0], &done);
        }
    }
}

vectorised! {
    /// Whether, in each warp, all threads give one mask and its live members are just themselves.
    fn is_converged(files: &Files, members: Place, mask: &Mask, live: &Mask) -> bool {
        let mut checked = None;
        for warp in ones(mask.warps) {
            let (index, lanes) = (members.at(warp), mask.lanes[warp]);
            let row = &files.narrow[index].0;
            let named = row[lanes.trailing_zeros() as usize % LANES];
            if named & live.lanes[warp] != lanes {
                return false;
            }
            if checked.replace((index, lanes)) != Some((index, lanes))
                && ballot(&each_lane(|lane| u32::from(row[lane] != named))) & lanes != 0
            {
                return false;
            }
        }
        true
    }
}

vectorised! {
    fn evaluate_warps(op: WarpOp, predicate: bool, files: &mut Files, [a, b, c]: [Place; 3], dest: Place, mask: &Mask) {
        let row = |files: &Files, place: Place, warp| files.narrow[place.at(warp)].0;
        let shared_sources = (op.is_shuffle() && !predicate && b.step | c.step == 0)
            .then(|| shuffle_sources(op, &row(files, b, 0), &row(files, c, 0)).0);
        for warp in ones(mask.warps) {
            let (present, values) = (mask.lanes[warp], row(files, a, warp));
            match &shared_sources {
                Some(sources) if present == u32::MAX => {
                    for (result, source) in files.narrow[dest.at(warp)].0.iter_mut().zip(sources) {
                        *result = values[*source as usize % LANES];
                    }
                }
                _ => {
                    let operands = [&values, &files.narrow[b.at(warp)].0, &files.narrow[c.at(warp)].0];
                    files.narrow[dest.at(warp)].0 = evaluate(op, predicate, present, operands);
                }
            }
        }
    }
}

/// The lane that a lane reads, and whether the one that it asked for was in range.
#[inline(always)]
pub(crate) fn shuffle_source(op: WarpOp, lane: usize, b: u32, c: u32) -> (u32, bool) {
    let (lane, b, c) = (lane as i32, b as i32 & 31, c as i32);
    let segment = c >> 8 & 31;
    let bound = lane & segment | c & 31 & !segment;
    let source = match op {
        WarpOp::ShuffleUp => lane.wrapping_sub(b),
        WarpOp::ShuffleDown => lane.wrapping_add(b),
        WarpOp::ShuffleButterfly => lane ^ b,
        _ => lane & segment | b & !segment,
    };
    let in_range = match op {
        WarpOp::ShuffleUp => source >= bound,
        _ => source <= bound,
    };
    ((if in_range { source } else { lane }) as u32, in_range)
}

#[inline(always)]
fn shuffle_sources(op: WarpOp, b: &Lanes, c: &Lanes) -> (Lanes, Lanes) {
    let (mut sources, mut in_range) = ([0; LANES], [0; LANES]);
    for lane in 0..LANES {
        let (source, valid) = shuffle_source(op, lane, b[lane], c[lane]);
        (sources[lane], in_range[lane]) = (source, valid.into());
    }
    (sources, in_range)
}

/// An instruction's value, or its predicate, among the lanes that are `present`.
#[inline(always)]
fn evaluate(op: WarpOp, predicate: bool, present: u32, [a, b, c]: [&Lanes; 3]) -> Lanes {
    use WarpOp::*;
    let leader = present.trailing_zeros() as usize % LANES;
    let same_as = |lane: usize| {
        ballot(&each_lane(|other| {
            u32::from(a[other] == a[lane] && b[other] == b[lane])
        })) & present
    };
    let values = || ones(present).map(|lane| a[lane]);
    let flip = |signed: bool| u32::from(signed) << 31;
    let shared = match op {
        ShuffleUp | ShuffleDown | ShuffleButterfly | ShuffleIndex => {
            let (sources, in_range) = shuffle_sources(op, b, c);
            let value = |source: usize| u32::select(present, source, a[source], GARBAGE);
            return if predicate {
                in_range
            } else {
                each_lane(|lane| value(sources[lane] as usize % LANES))
            };
        }
        MatchAny => return std::array::from_fn(same_as),
        Elect if predicate => return each_lane(|lane| (lane == leader).into()),
        Elect => leader as u32,
        Sync => 0,
        Ballot => ballot(a) & present,
        All => (ballot(a) & present == present).into(),
        Any => (ballot(a) & present != 0).into(),
        MatchAll if !predicate => present * u32::from(same_as(leader) == present),
        Uniform | MatchAll => (same_as(leader) == present).into(),
        Sum => values().fold(0, u32::wrapping_add),
        And => values().fold(u32::MAX, |all, value| all & value),
        Or => values().fold(0, |all, value| all | value),
        Xor => values().fold(0, |all, value| all ^ value),
        Min { signed } => values()
            .min_by_key(|value| value ^ flip(signed))
            .unwrap_or(0),
        Max { signed } => values()
            .max_by_key(|value| value ^ flip(signed))
            .unwrap_or(0),
    };
    [shared; LANES]
}
