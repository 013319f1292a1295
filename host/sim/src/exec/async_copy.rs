//! `cp.async`. A copy completes only when it is waited for, which exposes a missing wait.

use std::collections::VecDeque;
use std::ops::Range;

use super::Step;
use super::access::Accessor;
use super::block::Block;
use super::observer::Effect;
use crate::program::Semantics;
use crate::{Access, FaultKind, Space};

/// With more copies in flight in one thread, the oldest completes.
const IN_FLIGHT: usize = 256;

struct Copy {
    line: u32,
    /// How many groups the thread had committed before it.
    group: u64,
    to: Access,
    data: u128,
    /// The addresses that the data is from. The rest of it is zeros.
    from: Range<u64>,
}

#[derive(Default)]
struct Pending {
    copies: VecDeque<Copy>,
    committed: u64,
}

/// By thread, and empty for a kernel that makes none.
#[derive(Default)]
pub(super) struct AsyncCopies(Vec<Pending>);

impl AsyncCopies {
    pub(super) fn clear(&mut self) {
        self.0.clear();
    }

    fn of(&mut self, thread: usize) -> &mut Pending {
        self.0
            .resize_with(self.0.len().max(thread + 1), Pending::default);
        &mut self.0[thread]
    }

    /// Returns how many groups there have been.
    pub(super) fn commit(&mut self, thread: usize) -> u64 {
        self.of(thread).committed += 1;
        self.of(thread).committed
    }
}

impl Block<'_> {
    pub(super) fn start_copy(
        &mut self,
        thread: usize,
        line: u32,
        [to, from, wanted, _]: [u64; 4],
        bytes: u32,
    ) -> Step {
        let who = Accessor::new(thread, line, Semantics::WEAK);
        let to = Access::new(Some(Space::Shared), to, bytes, true);
        self.begin(who, to, Effect::CopyStart)?;
        let wanted = wanted.min(bytes.into());
        let source =
            |at: u64, bytes| Access::new(Some(Space::Global), from.wrapping_add(at), bytes, false);
        if wanted != 0 && !from.is_multiple_of(bytes.into()) {
            self.locate(who, source(0, bytes))?;
        }
        let (mut data, step) = (0, if wanted.is_multiple_of(4) { 4 } else { 1 });
        for at in (0..wanted).step_by(step as usize) {
            data |= u128::from(self.read(who, source(at, step), Effect::CopySource)?) << (8 * at);
        }
        let pending = self.async_copies.of(thread);
        pending.copies.push_back(Copy {
            line,
            group: pending.committed,
            to,
            data,
            from: from..from.wrapping_add(wanted),
        });
        self.complete_while(thread, |pending| pending.copies.len() > IN_FLIGHT)
    }

    pub(super) fn start_bulk_copy(
        &mut self,
        thread: usize,
        line: u32,
        [to, from, bytes, _]: [u64; 4],
    ) -> Step {
        if !bytes.is_multiple_of(16) {
            let access = Access::new(Some(Space::Shared), to.wrapping_add(bytes), 16, true);
            return self.fault(thread, line, FaultKind::Misaligned { access });
        }
        self.steps += bytes / 16;
        (0..bytes).step_by(16).try_for_each(|at| {
            self.start_copy(
                thread,
                line,
                [to.wrapping_add(at), from.wrapping_add(at), 16, 0],
                16,
            )
        })
    }

    pub(super) fn finish_copies(&mut self, thread: usize, allowed: u32) -> Step {
        self.complete_while(thread, |pending| {
            pending
                .copies
                .front()
                .is_some_and(|oldest| oldest.group + u64::from(allowed) < pending.committed)
        })
    }

    fn complete_while(&mut self, thread: usize, is_due: impl Fn(&Pending) -> bool) -> Step {
        while is_due(self.async_copies.of(thread))
            && let Some(Copy {
                line,
                to,
                data,
                from,
                ..
            }) = self.async_copies.of(thread).copies.pop_front()
        {
            let who = Accessor::new(thread, line, Semantics::WEAK);
            for word in 0..to.bytes as u8 / 4 {
                let (at, bits) = (
                    from.start.wrapping_add(4 * u64::from(word)),
                    u64::from((data >> (32 * word)) as u32),
                );
                let mapping = self
                    .mapping(at)
                    .filter(|_| at.saturating_add(4) <= from.end);
                let source = mapping.map(|mapping| (mapping, (at - mapping.region.base) as usize));
                self.write(who, to.part(word, 4), bits, Effect::CopyEnd(bits, source))?;
            }
        }
        Ok(())
    }
}
