//! A block's sixteen barriers, and the report when they can never complete.

use super::Step;
use super::block::{BARRIERS, Block};
use super::mask::{Active, Mask};
use super::observer::BarrierEvent;
use super::schedule::Group;
use crate::FaultKind;
use crate::ops::rows::{LANES, ones};
use crate::program::{BarrierKind, BlockId, End, Flow, Reg};

#[derive(Default)]
pub(super) struct Barrier {
    /// The threads that have arrived in warps that have not all arrived.
    partial: Mask,
    /// The warps that have all arrived, and how many times that has happened.
    warps: u32,
    arrivals: u32,
    /// How many arrivals complete it; 0 for the whole block.
    expected: u32,
    /// For a reduction: how many predicates were false, and how many true.
    votes: [u32; 2],
    waiting: Vec<Group>,
}

impl Barrier {
    pub(super) fn reset(&mut self) {
        if self.warps | self.partial.warps != 0 {
            *self = Self::default();
        }
    }
}

fn reduce(flow: Flow, [no, yes]: [u32; 2]) -> u64 {
    match flow {
        Flow::Barrier {
            kind: BarrierKind::All,
            ..
        } => (no == 0).into(),
        Flow::Barrier {
            kind: BarrierKind::Any,
            ..
        } => (yes != 0).into(),
        _ => yes.into(),
    }
}

impl Block<'_> {
    fn awaited(&self) -> &Mask {
        if self.options.early_exit {
            &self.live
        } else {
            &self.launched
        }
    }

    fn barrier_fault<T>(&self, thread: usize, end: &End, reason: String) -> Step<T> {
        self.fault(thread, end.line, FaultKind::Barrier { reason })
    }

    /// Returns whether the threads go straight on. Otherwise they now wait, or have been scheduled.
    pub(super) fn barrier(&mut self, at: BlockId, active: Active<'_>) -> Step<bool> {
        let end = &self.program.blocks[at as usize].end;
        let [number, count, predicate, _] = end.sources;
        let plain = number == Reg::ZERO && count == Reg::ZERO && end.dests[0] == Reg::ZERO;
        if plain && active.everyone && active.mask == self.awaited() && self.barriers[0].warps == 0
        {
            self.notify_barrier(BarrierEvent::Block);
            return Ok(true);
        }
        for warp in ones(active.mask.warps) {
            let mask = Mask::of_warp(warp, active.mask.lanes[warp]);
            let [number, count] =
                [number, count].map(|reg| self.registers.get(reg, mask.leader()) as usize);
            if number >= BARRIERS || count % LANES != 0 {
                let reason = format!(
                    "barrier {number} for {count} threads: barriers are 0 to 15, and count whole warps"
                );
                return self.barrier_fault(mask.leader(), end, reason);
            }
            self.check_alignment(number, at, &mask)?;
            let (barrier, lanes) = (number, mask.lanes[warp]);
            self.notify_barrier(BarrierEvent::Arrive {
                barrier,
                warp,
                lanes,
            });
            let barrier = &mut self.barriers[number];
            if end.dests[0] != Reg::ZERO {
                mask.threads().for_each(|thread| {
                    barrier.votes[self.registers.get(predicate, thread) as usize & 1] += 1
                });
            }
            barrier.expected = (count / LANES) as u32;
            barrier.partial.add_all(&mask);
            if matches!(
                end.flow,
                Flow::Barrier {
                    kind: BarrierKind::Arrive,
                    ..
                }
            ) {
                self.schedule(end.next[0], &mask);
            } else if let Some(group) = barrier.waiting.iter_mut().find(|group| group.at == at) {
                group.mask.add_all(&mask);
            } else {
                barrier.waiting.push(Group { at, mask });
            }
            self.release_barrier(number);
        }
        Ok(false)
    }

    /// All of a warp must meet at the same `bar.sync`, which is what `__syncthreads` compiles to.
    fn check_alignment(&self, number: usize, at: BlockId, mask: &Mask) -> Step {
        let end_of = |at: BlockId| &self.program.blocks[at as usize].end;
        let aligned = |at| matches!(end_of(at).flow, Flow::Barrier { aligned: true, .. });
        for other in self.barriers[number]
            .waiting
            .iter()
            .filter(|other| other.at != at)
        {
            if other.mask.warps & mask.warps != 0 && (aligned(at) || aligned(other.at)) {
                let reason = format!(
                    "part of this warp waits at {} instead",
                    self.program.sources.describe(end_of(other.at).line)
                );
                return self.barrier_fault(mask.leader(), end_of(at), reason);
            }
        }
        Ok(())
    }

    pub(super) fn release_barriers(&mut self) {
        (0..BARRIERS).for_each(|number| self.release_barrier(number));
    }

    fn release_barrier(&mut self, number: usize) {
        let awaited = if self.options.early_exit {
            &self.live
        } else {
            &self.launched
        };
        let barrier = &mut self.barriers[number];
        for warp in ones(barrier.partial.warps) {
            if awaited.lanes[warp] & !barrier.partial.lanes[warp] == 0 {
                barrier.partial.remove(warp, u32::MAX);
                barrier.warps |= 1 << warp;
                barrier.arrivals = barrier.arrivals.saturating_add(1);
            }
        }
        let complete = match barrier.expected {
            0 => barrier.warps != 0 && awaited.warps & !barrier.warps == 0,
            expected => barrier.arrivals >= expected,
        };
        if !complete {
            return;
        }
        let (warps, votes) = (
            std::mem::take(&mut barrier.warps),
            std::mem::take(&mut barrier.votes),
        );
        barrier.arrivals = 0;
        let mut waiting = std::mem::take(&mut barrier.waiting);
        if self.is_observed() {
            let mut all = Mask::default();
            waiting.iter().for_each(|group| all.add_all(&group.mask));
            ones(!warps).for_each(|warp| all.remove(warp, u32::MAX));
            if all == self.live && (self.barriers[number].expected == 0 || all == self.launched) {
                self.notify_barrier(BarrierEvent::Block);
            }
            let (barrier, released) = (number, &all);
            self.notify_barrier(BarrierEvent::Complete {
                barrier,
                warps,
                released,
            });
        }
        waiting.retain_mut(|group| {
            let mut released = Mask::default();
            ones(warps).for_each(|warp| released.add(warp, group.mask.lanes[warp]));
            group.mask.remove_all(&released);
            if !released.is_empty() {
                let end = &self.program.blocks[group.at as usize].end;
                self.registers
                    .write_each(end.dests[0], Active::some(&released), |_| {
                        reduce(end.flow, votes)
                    });
                self.schedule(end.next[0], &released);
            }
            !group.mask.is_empty()
        });
        self.barriers[number].waiting = waiting;
    }

    /// Every live thread waits. Names one of them, and one that it waits for.
    #[cold]
    pub(super) fn deadlock<T>(&self) -> Step<T> {
        let end_of = |group: &Group| &self.program.blocks[group.at as usize].end;
        let all = || {
            self.parked
                .iter()
                .chain(self.barriers.iter().flat_map(|barrier| &barrier.waiting))
        };
        let Some(stuck) = all().next() else {
            return self.fault(
                self.live.leader(),
                0,
                FaultKind::Barrier {
                    reason: "no thread can run".into(),
                },
            );
        };
        let (thread, end) = (stuck.mask.leader(), end_of(stuck));
        let waits_instead = |other: usize| {
            let group = all().find(|group| group.mask.contains(other))?;
            let place = self.program.sources.describe(end_of(group).line);
            Some(format!(
                "thread {:?} waits at {place} instead",
                self.view().thread_index(other)
            ))
        };
        if let Flow::Warp(_) = end.flow {
            return self.fault(thread, end.line, self.wrong_mask(stuck, waits_instead));
        }
        let mut missing = self.awaited().clone();
        let barrier = self.barriers.iter().find(|one| !one.waiting.is_empty());
        for group in barrier.iter().flat_map(|barrier| &barrier.waiting) {
            missing.remove_all(&group.mask);
        }
        let reason = match waits_instead(missing.leader()) {
            _ if missing.is_empty() => "the threads that are there disagree with its count".into(),
            Some(reason) => reason,
            None => format!(
                "thread {:?} exited without it; if that is meant, set the `early-exit` option",
                self.view().thread_index(missing.leader())
            ),
        };
        self.barrier_fault(thread, end, reason)
    }

    /// Why the first thread of a group cannot complete its warp-wide instruction.
    fn wrong_mask(
        &self,
        stuck: &Group,
        waits_instead: impl Fn(usize) -> Option<String>,
    ) -> FaultKind {
        let members = self.program.blocks[stuck.at as usize].end.sources[0];
        let mask_of = |thread| self.registers.get(members, thread) as u32;
        let (mask, warp) = (mask_of(stuck.mask.leader()), stuck.mask.leader() / LANES);
        let is_here = |other| {
            (self.parked.iter()).any(|group| group.at == stuck.at && group.mask.contains(other))
        };
        let named = ones(mask & self.live.lanes[warp]).map(|lane| warp * LANES + lane);
        let mut reasons = named.filter_map(|other| match is_here(other) {
            true if mask_of(other) == mask => None,
            true => Some(format!(
                "thread {:?} gives the mask {:#010x}",
                self.view().thread_index(other),
                mask_of(other)
            )),
            false => waits_instead(other),
        });
        let reason = reasons.next().unwrap_or_default();
        let reason =
            format!("each lane in it must execute the instruction with that mask, but {reason}");
        FaultKind::WarpMask { mask, reason }
    }
}
