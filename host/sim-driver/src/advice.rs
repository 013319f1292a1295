//! What a program has said of the pages of a managed allocation. It changes nothing, and is kept for
//! `cuMemRangeGetAttribute`.

use std::ops::Range;

use gpu_ledger_abi::MemoryLocation;

const PAGE_BYTES: u64 = 4096;

#[derive(Clone, Copy)]
pub(crate) enum Hint {
    ReadMostly,
    PreferredLocation,
    AccessedByDevice,
    AccessedByHost,
    LastPrefetch,
}

/// For each [`Hint`], ranges of pages that do not overlap.
#[derive(Default)]
pub(crate) struct Advice([Vec<(Range<u64>, MemoryLocation)>; 5]);

fn pages(address: u64, bytes: usize) -> Range<u64> {
    address / PAGE_BYTES..(address + bytes as u64).div_ceil(PAGE_BYTES)
}

impl Advice {
    /// `None` unsets it.
    pub(crate) fn set(
        &mut self,
        hint: Hint,
        address: u64,
        bytes: usize,
        value: Option<MemoryLocation>,
    ) {
        let (known, new) = (&mut self.0[hint as usize], pages(address, bytes));
        let outside = known.iter().flat_map(|(old, value)| {
            [
                old.start..old.end.min(new.start),
                old.start.max(new.end)..old.end,
            ]
            .map(|part| (part, *value))
        });
        let all = outside.chain(value.map(|value| (new.clone(), value)));
        *known = all.filter(|(range, _)| !range.is_empty()).collect();
    }

    /// The value, if all the pages have the same one.
    pub(crate) fn get(&self, hint: Hint, address: u64, bytes: usize) -> Option<MemoryLocation> {
        let (known, asked) = (&self.0[hint as usize], pages(address, bytes));
        let &(_, first) = known
            .iter()
            .find(|(range, _)| range.contains(&asked.start))?;
        let same = known.iter().filter(|(_, value)| *value == first);
        let overlaps = same.map(|(range, _)| {
            range
                .end
                .min(asked.end)
                .saturating_sub(range.start.max(asked.start))
        });
        (overlaps.sum::<u64>() == asked.end - asked.start).then_some(first)
    }
}
