//! Which bytes of memory are written, and what is known of the undefined values stored in the others.

use rustc_hash::FxHashMap;

use super::taint::{Cause, Origin, Taint};
use crate::exec::{BlockView, MemoryAccess, Piece, SEGMENT_BYTES, StateSpace};
use crate::{Access, Space};

/// One block's shared and local memory. The marks of global memory are kept with each allocation.
#[derive(Default)]
pub(super) struct Memory {
    /// A bit for each written byte, by segment.
    shared: Vec<u64>,
    /// The same, by segment and then thread.
    local: Vec<u64>,
    /// For a byte that is unwritten because of what was stored there, that value's low 8 bits. `None`
    /// while an asynchronous copy to it is in flight. By address, and for local memory by thread.
    stored: FxHashMap<(u64, Option<usize>), Option<Taint>>,
}

/// The bytes of a segment that one thread accesses.
#[derive(Clone, Copy)]
pub(super) struct Part<'p> {
    pub(super) access: &'p MemoryAccess<'p>,
    pub(super) piece: &'p Piece,
    pub(super) thread: usize,
    pub(super) bytes: u64,
}

impl Part<'_> {
    /// Each byte's bit in the segment, its address, and the position of its bits in the value.
    fn each_byte(self) -> impl Iterator<Item = (u64, u64, u64)> {
        let mut rest = self.bytes;
        std::iter::from_fn(move || {
            let bit = 1_u64.checked_shl(rest.trailing_zeros())?;
            let address = self.piece.address(bit);
            rest &= !bit;
            Some((bit, address, 8 * (address % u64::from(self.access.bytes))))
        })
    }

    fn key(self, address: u64) -> Option<(u64, Option<usize>)> {
        match self.access.space {
            StateSpace::Global(_) => None,
            StateSpace::Shared => Some((address, None)),
            StateSpace::Local => Some((address, Some(self.thread))),
        }
    }

    /// This access as the origin of an undefined value.
    fn origin(self, view: &BlockView<'_>, cause: fn(Access) -> Cause) -> Origin {
        let (address, bytes) = (self.piece.address(self.bytes), self.access.bytes);
        let address = address - address % u64::from(bytes);
        let (space, address) = match self.access.space {
            StateSpace::Global(_) => (Space::Global, address),
            StateSpace::Shared => (Space::Shared, view.shared_address(address)),
            StateSpace::Local => (Space::Local, address),
        };
        Origin {
            line: view.users_line(self.thread, self.access.line),
            thread: self.thread as u16,
            cause: cause(Access {
                space,
                address,
                bytes,
                write: false,
            }),
        }
    }
}

impl Memory {
    pub(super) fn reset(&mut self, view: &BlockView<'_>) {
        self.shared.clear();
        self.shared
            .resize(size_of_val(view.shared).div_ceil(SEGMENT_BYTES as usize), 0);
        self.local.clear();
        self.stored.clear();
    }

    /// The written bytes of a segment. `thread` matters only in local memory.
    #[inline(always)]
    pub(super) fn written(
        &self,
        view: &BlockView<'_>,
        space: StateSpace<'_>,
        segment: u64,
        thread: usize,
    ) -> u64 {
        match space {
            StateSpace::Global(mapping) => (mapping.marks.as_ref()).map_or(u64::MAX, |marks| {
                marks.bits_at((segment * SEGMENT_BYTES - mapping.region.base) as usize)
            }),
            StateSpace::Shared => self.shared[segment as usize],
            StateSpace::Local => *self
                .local
                .get(segment as usize * view.width + thread)
                .unwrap_or(&0),
        }
    }

    /// Sets the `chosen` bytes' marks to those of `written`.
    #[inline(always)]
    pub(super) fn mark(
        &mut self,
        view: &BlockView<'_>,
        space: StateSpace<'_>,
        (segment, thread): (u64, usize),
        chosen: u64,
        written: u64,
    ) {
        let marks = match space {
            StateSpace::Global(mapping) => {
                if let Some(marks) = &mapping.marks {
                    marks.update(
                        (segment - mapping.region.base / SEGMENT_BYTES) as usize,
                        chosen,
                        written,
                    );
                }
                return;
            }
            StateSpace::Shared => &mut self.shared[segment as usize],
            StateSpace::Local => {
                crate::check::in_slot(&mut self.local, segment as usize * view.width + thread)
            }
        };
        *marks = *marks & !chosen | written & chosen;
    }

    /// What a load of these bytes gives.
    pub(super) fn load(&self, view: &BlockView<'_>, part: Part<'_>) -> Option<Taint> {
        let bytes =
            part.bytes & !self.written(view, part.access.space, part.piece.segment, part.thread);
        let taints = Part { bytes, ..part }
            .each_byte()
            .map(|(_, address, shift)| {
                let fresh = |cause| Taint {
                    bits: 0xff,
                    is_computed: false,
                    origin: part.origin(view, cause),
                };
                let taint = match part.key(address).and_then(|key| self.stored.get(&key)) {
                    Some(Some(stored)) => *stored,
                    Some(None) => fresh(Cause::PendingCopy),
                    None => fresh(Cause::Unwritten),
                };
                Taint {
                    bits: taint.bits << shift,
                    ..taint
                }
            });
        taints.reduce(Taint::union)
    }

    /// Stores a value. Global memory has no marks for bits, so there a byte is written if any bit is.
    pub(super) fn store(&mut self, view: &BlockView<'_>, part: Part<'_>, taint: Option<Taint>) {
        let mut written = u64::MAX;
        for (bit, address, shift) in part.each_byte().take_while(|_| taint.is_some()) {
            match (
                taint.and_then(|taint| taint.with(taint.bits >> shift & 0xff)),
                part.key(address),
            ) {
                (None, _) | (Some(Taint { bits: ..0xff, .. }), None) => continue,
                (byte, key) => self.stored.extend(key.zip(Some(byte))),
            }
            written &= !bit;
        }
        self.mark(
            view,
            part.access.space,
            (part.piece.segment, part.thread),
            part.bytes,
            written,
        );
    }

    pub(super) fn start_copy(&mut self, view: &BlockView<'_>, part: Part<'_>) {
        self.stored.extend(
            part.each_byte()
                .map(|(_, address, _)| ((address, None), None)),
        );
        self.mark(
            view,
            part.access.space,
            (part.piece.segment, part.thread),
            part.bytes,
            0,
        );
    }

    /// `written` has a bit for each byte of the copy.
    pub(super) fn end_copy(&mut self, view: &BlockView<'_>, part: Part<'_>, written: u64) {
        for (_, address, _) in part.each_byte() {
            self.stored.remove(&(address, None));
        }
        let written = written << part.bytes.trailing_zeros();
        self.mark(
            view,
            part.access.space,
            (part.piece.segment, part.thread),
            part.bytes,
            written,
        );
    }
}
