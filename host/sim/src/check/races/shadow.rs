//! The accesses so far to each segment of one state space.
//!
//! A segment has lists of records, newest first, and masks of the bytes in them. An access searches
//! a list only if the masks show a conflict, so most accesses only add a record. A list that has grown
//! is compacted: a record goes if any access that races with it would also race with one that stays.

use rustc_hash::{FxHashMap, FxHashSet};

use super::causality::Causality;
use super::record::{Kind, Record};
use crate::check::pages::Pages;
use crate::exec::{Piece, Threads, WARPS};

/// The lists: weak reads and overwritten stores, weak writes, and all strong accesses.
const READS: usize = 0;
const WRITES: usize = 1;
const STRONG: usize = 2;
/// The masks are one for each list, where `STRONG` is for reads, and this one.
const STRONG_WRITES: usize = 3;

/// A segment is compacted when its records have doubled, plus this many.
const SLACK: i32 = if cfg!(any(test, fuzzing)) { 2 } else { 32 };
const SCATTERED_PIECES: usize = 64;
/// How many earlier reads a read of written bytes tries to replace.
const REPLACED_READS: usize = 16;

#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Segment {
    masks: [u64; 4],
    /// Bytes that any later write would race on, so that more weak reads need no record.
    saturated: u64,
    heads: [u32; 3],
    /// In global memory, the last block that accessed it. In shared memory, the generation.
    tag: u32,
    /// Records added since the last compaction, less those that it kept.
    growth: i32,
    has_block_scope: bool,
    has_several_blocks: bool,
}

/// What is known of the launch's blocks.
#[derive(Default)]
pub(super) struct Blocks {
    /// Those that have started and not finished, in order.
    pub(super) running: Vec<u32>,
    pub(super) newest: u32,
    /// The time at which a block last published anything to other blocks.
    pub(super) published: FxHashMap<u32, u32>,
}

impl Blocks {
    pub(super) fn oldest_running(&self) -> u32 {
        self.running.first().copied().unwrap_or(self.newest)
    }

    /// Whether nothing can be ordered after an access any more.
    fn is_isolated(&self, record: &Record) -> bool {
        record.block < self.oldest_running()
            && self
                .published
                .get(&record.block)
                .is_none_or(|last| record.time >= *last)
    }

    /// Whether that holds for every access of every block but the newest.
    pub(super) fn are_earlier_isolated(&self) -> bool {
        self.published.is_empty() && self.oldest_running() == self.newest
    }
}

/// What one instruction's accesses are judged by.
pub(super) struct Context<'c> {
    pub(super) causality: &'c Causality,
    pub(super) blocks: &'c Blocks,
    pub(super) are_earlier_isolated: bool,
    /// For shared memory: a number that changes at each barrier of the block, which outdates all records.
    pub(super) generation: Option<u32>,
    /// Until then, no access of one warp can be ordered before another warp's.
    pub(super) are_warps_isolated: bool,
    /// The bytes of its segment whose value a thread's store changes.
    pub(super) changed: &'c dyn Fn(usize) -> u64,
}

pub(super) struct Race {
    pub(super) thread: usize,
    pub(super) other_thread: usize,
    pub(super) other: Record,
    /// Where in the segment.
    pub(super) bytes: u64,
}

#[derive(Default)]
pub(super) struct Shadow {
    segments: Pages<Segment>,
    pub(super) records: Records,
}

/// The records of all lists. Number `n` is at index `n - 1`.
#[derive(Default)]
pub(super) struct Records {
    all: Vec<Record>,
    /// The first of a list of unused ones.
    free: u32,
}

impl Shadow {
    /// Checks an access against the earlier ones, and records it.
    #[inline(always)]
    pub(super) fn access(
        &mut self,
        segment: u64,
        mut new: Record,
        context: &Context<'_>,
    ) -> Result<(), Race> {
        let (segment, records) = (self.segments.get(segment), &mut self.records);
        let is_recent = context.generation.is_some() || segment.tag == new.block;
        match context.generation {
            Some(tag) if segment.tag != tag => {
                *segment = Segment {
                    tag,
                    ..Segment::default()
                }
            }
            None if !is_recent => {
                if context.are_earlier_isolated {
                    segment.saturated = segment.masks[READS];
                }
                segment.has_several_blocks |= segment.heads[STRONG] != 0;
                segment.tag = new.block;
            }
            _ => {}
        }
        let (writes, is_strong) = (
            new.kind.contains(Kind::WRITES),
            new.kind.contains(Kind::STRONG),
        );
        segment.has_block_scope |= new.kind.contains(Kind::BLOCK_SCOPE);
        if new.kind.is_store() && segment.masks[WRITES] & new.bytes != 0 {
            records.keep_overwritten(segment, &new, context);
        }
        let overlaps = segment.masks.map(|mask| mask & new.bytes != 0);
        if overlaps[WRITES] {
            records.search(&mut segment.heads[WRITES], &new, context)?;
        }
        if writes && overlaps[READS] {
            records.search(&mut segment.heads[READS], &new, context)?;
        }
        if (overlaps[STRONG_WRITES] || writes && overlaps[STRONG])
            && (!is_strong || segment.has_block_scope && segment.has_several_blocks)
        {
            records.search(&mut segment.heads[STRONG], &new, context)?;
        }

        if new.kind.is_empty() {
            new.bytes &= !segment.saturated;
            if new.bytes == 0 {
                return Ok(());
            }
            // Otherwise each write under a lock would search the reads of all earlier holders.
            if overlaps[READS] && (overlaps[WRITES] || overlaps[STRONG_WRITES]) {
                records.replace_reads(&mut segment.heads[READS], &new, context.causality);
            }
        }
        let list = if is_strong {
            STRONG
        } else {
            usize::from(writes)
        };
        segment.masks[2 * usize::from(is_strong) + usize::from(writes)] |= new.bytes;
        segment.growth += i32::from(records.add(&mut segment.heads[list], new, is_recent));
        if segment.growth > SLACK {
            records.compact(segment, context);
        }
        Ok(())
    }

    /// Starts fetching the segments of a scattered access into the host's cache, all together.
    pub(super) fn prefetch(&mut self, pieces: &[Piece]) {
        if pieces.len() > SCATTERED_PIECES {
            let tags = pieces
                .iter()
                .map(|piece| self.segments.get(piece.segment).tag);
            std::hint::black_box(tags.fold(0, |all, tag| all ^ tag));
        }
    }

    /// Forgets the accesses to some bytes.
    pub(super) fn forget(&mut self, segment: u64, bytes: u64) {
        let segment = self.segments.get(segment);
        (segment.masks, segment.saturated) = (
            segment.masks.map(|mask| mask & !bytes),
            segment.saturated & !bytes,
        );
        for head in &mut segment.heads {
            self.records.remove_bytes(head, |_, _| Some(bytes));
        }
    }
}

/// Calls `each` with every pair of an old access's thread and a new one's that is not ordered, and their
/// common bytes, until it gives a result.
#[inline(always)]
fn find_unordered<T>(
    old: &Record,
    new: &Record,
    causality: &Causality,
    mut each: impl FnMut(usize, usize, u64) -> Option<T>,
) -> Option<T> {
    let (
        &Record {
            block,
            time,
            threads,
            ..
        },
        common,
    ) = (old, old.bytes & new.bytes);
    let is_own = threads == new.threads && threads.is_exclusive();
    if block == causality.block
        && (is_own
            || causality.is_behind_barrier(
                threads.leader(common),
                time,
                new.threads.leader(common),
            ))
    {
        return None;
    }
    for (thread, bytes) in threads.each(common) {
        if causality.precedes_block(block, thread, time) {
            continue;
        }
        for (later, bytes) in new.threads.each(bytes) {
            if !causality.precedes(block, thread, time, later)
                && let Some(result) = each(thread, later, bytes)
            {
                return Some(result);
            }
        }
    }
    None
}

/// What the newer records of one kind make redundant.
#[derive(Clone, Copy, Default)]
struct Cover {
    /// Bytes on which any conflicting access races with one of them.
    saturated: u64,
    /// Bytes that this block has accessed since its last barrier.
    since_barrier: u64,
    by_any_warp: u64,
    by_warp: [u64; WARPS],
}

impl Records {
    pub(super) fn len(&self) -> usize {
        self.all.len()
    }

    pub(super) fn clear(&mut self) {
        self.all.clear();
        self.free = 0;
    }

    fn list(&self, head: u32) -> impl Iterator<Item = (u32, &Record)> {
        let at = |number: u32| Some((number, &self.all[(number as usize).checked_sub(1)?]));
        std::iter::successors(at(head), move |(_, record)| at(record.next))
    }

    /// Returns whether that took a new record. Unless the list `is_recent`, its newest record is another
    /// block's, and reading that would only miss the host's cache.
    #[inline(always)]
    fn add(&mut self, head: &mut u32, mut new: Record, is_recent: bool) -> bool {
        let key = |one: &Record| {
            (
                one.threads,
                one.warp(),
                one.line,
                one.time,
                one.block,
                one.kind,
            )
        };
        if let Some(newest) = self
            .all
            .get_mut((*head as usize).wrapping_sub(1))
            .filter(|newest| is_recent && key(newest) == key(&new))
        {
            newest.bytes |= new.bytes;
            return false;
        }
        new.next = *head;
        if self.free == 0 {
            self.all.push(new);
            *head = self.all.len() as u32;
        } else {
            *head = self.free;
            self.free = std::mem::replace(&mut self.all[*head as usize - 1], new).next;
        }
        true
    }

    /// Takes the bytes that `which` gives from each numbered record of a list, until it gives `None`.
    #[inline(always)]
    fn remove_bytes(&mut self, head: &mut u32, mut which: impl FnMut(u32, &Record) -> Option<u64>) {
        let (mut previous, mut number) = (0, *head);
        while let Some(record) = self.all.get_mut((number as usize).wrapping_sub(1))
            && let Some(bytes) = which(number, record)
        {
            let next = record.next;
            record.bytes &= !bytes;
            if record.bytes == 0 {
                record.next = std::mem::replace(&mut self.free, number);
                match previous {
                    0 => *head = next,
                    _ => self.all[previous as usize - 1].next = next,
                }
            } else {
                previous = number;
            }
            number = next;
        }
    }

    /// Keeps the plain stores whose value a new store changes: a later store of the new value must not
    /// pass as their equal. They are ordered after those kept earlier, and so replace them.
    #[inline(never)]
    fn keep_overwritten(&mut self, segment: &mut Segment, new: &Record, context: &Context<'_>) {
        if new.kind.contains(Kind::COPY_START) {
            return;
        }
        let threads = new.threads.each(new.bytes);
        let changed = threads.fold(0, |all, (thread, _)| all | (context.changed)(thread));
        if changed == 0 {
            return;
        }
        let stores = self.list(segment.heads[WRITES]).map(|(_, old)| *old);
        let stores = Vec::from_iter(
            stores.filter(|old| old.kind == Kind::WRITES && old.bytes & changed != 0),
        );
        let overwritten = stores.iter().fold(0, |all, old| all | old.bytes & changed);
        self.remove_bytes(&mut segment.heads[READS], |_, old| {
            Some(if old.kind == Kind::OVERWRITTEN {
                overwritten
            } else {
                0
            })
        });
        segment.masks[READS] |= overwritten;
        for mut old in stores.into_iter().rev() {
            (old.kind, old.bytes) = (Kind::OVERWRITTEN, old.bytes & changed);
            self.add(&mut segment.heads[READS], old, false);
        }
    }

    /// Looks for a race in one list. A plain store replaces the weak writes that it is ordered after.
    #[inline(never)]
    fn search(&mut self, head: &mut u32, new: &Record, context: &Context<'_>) -> Result<(), Race> {
        let (causality, mut replaces) = (context.causality, false);
        for (number, old) in self
            .list(*head)
            .filter(|(_, old)| old.bytes & new.bytes != 0)
        {
            if !old.kind.conflicts(new.kind, old.block == new.block) {
                continue;
            }
            let is_weak_write = old.kind & (Kind::WRITES | Kind::STRONG) == Kind::WRITES;
            let mut is_ordered = true;
            let verdict = find_unordered(old, new, causality, |other_thread, thread, mut bytes| {
                if old.kind.is_store() && new.kind.is_store() {
                    // A store that changes nothing races with no weak write, of which there may be many.
                    let changes = |(thread, bytes)| (context.changed)(thread) & bytes != 0;
                    if is_ordered && is_weak_write && !new.threads.each(new.bytes).any(changes) {
                        return Some(Ok(()));
                    }
                    bytes &= (context.changed)(thread);
                }
                if old.kind.contains(Kind::WRITES | Kind::STRONG)
                    && !new.kind.contains(Kind::STRONG)
                {
                    bytes = self.unobserved(*head, number, bytes, thread, causality);
                }
                is_ordered = false;
                (bytes != 0).then_some(Err(Race {
                    thread,
                    other_thread,
                    other: *old,
                    bytes,
                }))
            });
            if let Some(verdict) = verdict {
                return verdict;
            }
            replaces |= is_weak_write && is_ordered && new.kind == Kind::WRITES;
        }
        if replaces {
            self.remove_bytes(head, |_, old| Some(covered(old, new, causality)));
        }
        Ok(())
    }

    /// Which of these bytes of a strong write no later strong read has observed on behalf of `thread`.
    fn unobserved(
        &self,
        head: u32,
        write: u32,
        mut bytes: u64,
        thread: usize,
        causality: &Causality,
    ) -> u64 {
        let newer = self.list(head).take_while(|(number, _)| *number != write);
        for (_, read) in newer.filter(|(_, read)| read.kind.contains(Kind::OBSERVES)) {
            for (reader, observed) in read.threads.each(read.bytes & bytes) {
                if causality.precedes(read.block, reader, read.time, thread) {
                    bytes &= !observed;
                }
            }
            if bytes == 0 {
                break;
            }
        }
        bytes
    }

    #[inline(never)]
    fn replace_reads(&mut self, head: &mut u32, new: &Record, causality: &Causality) {
        let mut newest = 0..REPLACED_READS;
        self.remove_bytes(head, |_, old| {
            newest.next().map(|_| covered(old, new, causality))
        });
    }

    /// The first load of each thread after each write of a strong list. A later one would not do in its
    /// place, since it orders the write before less.
    fn first_observers(&self, head: u32) -> FxHashSet<u32> {
        let (mut first, mut since_write) = (FxHashSet::default(), FxHashMap::default());
        for (number, record) in self.list(head) {
            if !record.kind.contains(Kind::WRITES) {
                since_write.insert((record.block, record.threads, record.bytes), number);
            } else if !since_write.is_empty() {
                first.extend(std::mem::take(&mut since_write).into_values());
            }
        }
        first
    }

    #[inline(never)]
    fn compact(&mut self, segment: &mut Segment, context: &Context<'_>) {
        let Causality { block, barrier, .. } = *context.causality;
        let first_observers = self.first_observers(segment.heads[STRONG]);
        let mut covers: Vec<(Kind, Cover)> = Vec::new();
        let mut by_threads: FxHashMap<(u32, Threads, Kind), u64> = FxHashMap::default();
        by_threads.reserve(SLACK as usize);
        let mut kept = 0;
        for head in &mut segment.heads {
            self.remove_bytes(head, |number, record| {
                let position = covers.iter().position(|(kind, _)| *kind == record.kind);
                let position = position.unwrap_or_else(|| {
                    covers.push((record.kind, Cover::default()));
                    covers.len() - 1
                });
                let (cover, is_isolated) =
                    (&mut covers[position].1, context.blocks.is_isolated(record));
                let mut bytes = record.bytes;
                // An observer also orders earlier writes before other accesses.
                if is_isolated || !record.kind.contains(Kind::OBSERVES) {
                    bytes &= !cover.saturated;
                    if record.block == block && record.time < barrier {
                        bytes &= !cover.since_barrier;
                    }
                }
                if is_isolated {
                    cover.saturated |= bytes;
                } else if bytes != 0 {
                    let by_same_threads = by_threads
                        .entry((record.block, record.threads, record.kind))
                        .or_default();
                    if !first_observers.contains(&number) {
                        bytes &= !*by_same_threads;
                    }
                    *by_same_threads |= bytes;
                }
                if record.block == block && record.time >= barrier {
                    cover.since_barrier |= bytes;
                }
                if context.are_warps_isolated {
                    let own = &mut cover.by_warp[record.warp()];
                    cover.saturated |= bytes & cover.by_any_warp & !*own;
                    (*own, cover.by_any_warp) = (*own | bytes, cover.by_any_warp | bytes);
                }
                kept += i32::from(bytes != 0);
                Some(!bytes)
            });
        }
        let reads = covers.iter().find(|(kind, _)| kind.is_empty());
        segment.saturated |= reads.map_or(0, |(_, cover)| cover.saturated);
        segment.growth = -kept;
    }
}

/// The bytes of an old access that a new one of the same kind stands for: whatever is not ordered
/// after the old one there is not ordered after the new one either.
#[inline(always)]
fn covered(old: &Record, new: &Record, causality: &Causality) -> u64 {
    match old.bytes & new.bytes {
        bytes
            if bytes != 0 && find_unordered(old, new, causality, |_, _, _| Some(())).is_none() =>
        {
            bytes
        }
        _ => 0,
    }
}
