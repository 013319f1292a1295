//! Which accesses come before the next one of each thread of a block.
//!
//! An access is stamped with its block's time, which advances at each barrier, fence and release. The
//! last barrier of the block, and of each whole warp, is just a time. All else is in vector clocks.

use rustc_hash::FxHashMap;

use super::clock::Clock;
use crate::exec::{BarrierEvent, WARPS};
use crate::ops::rows::{LANES, ones};
use crate::program::{Scope, Semantics};

/// Something for the threads of the same block, and something for all.
pub(super) type ByScope<T> = [T; 2];

/// The indices of a scope and of the narrower ones.
fn within(scope: Scope) -> std::ops::RangeInclusive<usize> {
    0..=scope as usize
}

#[derive(Clone, Default)]
struct Knowledge {
    /// What is ordered before the thread's next access.
    before: Clock,
    /// What its relaxed reads have observed, and a fence would acquire.
    acquirable: ByScope<Clock>,
    /// What a fence has released, and a relaxed write would publish.
    fenced: ByScope<Clock>,
}

impl Knowledge {
    fn join(&mut self, other: &Self) {
        self.before.join(&other.before);
        for scope in within(Scope::Device) {
            self.acquirable[scope].join(&other.acquirable[scope]);
            self.fenced[scope].join(&other.fenced[scope]);
        }
    }

    fn is(&self, other: &Self) -> bool {
        let same = |scope: usize| {
            self.acquirable[scope].is(&other.acquirable[scope])
                && self.fenced[scope].is(&other.fenced[scope])
        };
        self.before.is(&other.before) && within(Scope::Device).all(same)
    }
}

#[derive(Clone, Default)]
struct Thread {
    knowledge: Knowledge,
    /// The time of its last fence. Its own accesses before that belong to `fenced`, but are kept out of
    /// it so that the threads of a warp can share their clocks.
    fence_times: ByScope<u32>,
}

#[derive(Default)]
pub(super) struct Causality {
    pub(super) block: u32,
    pub(super) now: u32,
    /// The time of the block's last barrier.
    pub(super) barrier: u32,
    warp_barriers: [u32; WARPS],
    /// The state of each thread that is not in `threads`.
    common: Thread,
    /// Those that have synchronized on their own since the block's last barrier.
    threads: FxHashMap<usize, Thread>,
    /// The barrier, warp and knowledge of each arrival at a numbered barrier.
    arrivals: Vec<(usize, usize, Knowledge)>,
    /// By address: what has arrived at an `mbarrier`, and what had when its last phase ended.
    mbarriers: FxHashMap<u64, [Knowledge; 2]>,
    pub(super) has_fenced: bool,
}

fn threads_of(warp: usize, lanes: u32) -> impl Iterator<Item = usize> {
    ones(lanes).map(move |lane| warp * LANES + lane)
}

impl Causality {
    pub(super) fn new(block: u32) -> Self {
        Self {
            block,
            ..Self::default()
        }
    }

    /// At the end of time nothing more is ordered, which can give a false race but hides none.
    fn tick(&mut self) -> u32 {
        self.now = self.now.saturating_add(1);
        self.now
    }

    fn state(&self, thread: usize) -> &Thread {
        self.threads.get(&thread).unwrap_or(&self.common)
    }

    fn state_mut(&mut self, thread: usize) -> &mut Thread {
        self.threads
            .entry(thread)
            .or_insert_with(|| self.common.clone())
    }

    /// Whether an access is ordered before all that this block does from now on.
    #[inline]
    pub(super) fn precedes_block(&self, block: u32, thread: usize, time: u32) -> bool {
        block == self.block && time < self.barrier
            || time < self.common.knowledge.before.get(block, thread)
    }

    /// Whether an access of this block is ordered before the whole warp of `later` by a barrier of the
    /// block, or of that warp.
    #[inline]
    pub(super) fn is_behind_barrier(&self, thread: usize, time: u32, later: usize) -> bool {
        let warp = later / LANES;
        time < self.barrier || thread / LANES == warp && time < self.warp_barriers[warp]
    }

    /// Whether an access is ordered before all that the thread `later` does from now on.
    #[inline]
    pub(super) fn precedes(&self, block: u32, thread: usize, time: u32, later: usize) -> bool {
        block == self.block && (thread == later || self.is_behind_barrier(thread, time, later))
            || time < self.state(later).knowledge.before.get(block, thread)
    }

    /// Whether a fence in the thread `later` would order an access before it.
    pub(super) fn is_acquirable(&self, block: u32, thread: usize, time: u32, later: usize) -> bool {
        let observed = &self.state(later).knowledge.acquirable;
        observed.iter().any(|clock| time < clock.get(block, thread))
    }

    /// What the barriers of its block and its own have ordered before a warp, as a clock.
    fn behind_barriers(&self, warp: usize) -> Clock {
        let (first, end) = (warp * LANES, (warp + 1) * LANES);
        let own = self.barrier.max(self.warp_barriers[warp]);
        Clock::of(
            self.block,
            [
                (0..first, self.barrier),
                (first..end, own),
                (end..WARPS * LANES, self.barrier),
            ],
        )
    }

    fn clock_of(&self, threads: impl Iterator<Item = usize>, time: impl Fn(usize) -> u32) -> Clock {
        Clock::of(
            self.block,
            threads.map(|thread| (thread..thread + 1, time(thread))),
        )
    }

    /// The joint knowledge of some threads, in ascending order.
    fn gather(&self, threads: &[usize]) -> Knowledge {
        let (mut all, mut previous) = (Knowledge::default(), None);
        for knowledge in threads.iter().map(|thread| &self.state(*thread).knowledge) {
            if previous
                .replace(knowledge)
                .is_none_or(|previous| !knowledge.is(previous))
            {
                all.join(knowledge);
            }
        }
        for scope in within(Scope::Device).filter(|_| self.has_fenced) {
            let time = |thread| self.state(thread).fence_times[scope];
            all.fenced[scope].join(&self.clock_of(threads.iter().copied(), time));
        }
        all
    }

    /// What some lanes hand over when they arrive somewhere.
    fn arrival(&mut self, warp: usize, lanes: u32) -> Knowledge {
        let (mut all, now) = (
            self.gather(&Vec::from_iter(threads_of(warp, lanes))),
            self.tick(),
        );
        let mut own = self.clock_of(threads_of(warp, lanes), |_| now);
        own.join(&self.behind_barriers(warp));
        all.before.join(&own);
        all
    }

    /// Changes the knowledge of some threads. Those that shared their clocks still do.
    fn update(&mut self, threads: impl Iterator<Item = usize>, change: impl Fn(&mut Knowledge)) {
        let mut previous: Option<(Knowledge, Knowledge)> = None;
        for thread in threads {
            let knowledge = &mut self.state_mut(thread).knowledge;
            match &previous {
                Some((old, new)) if knowledge.is(old) => knowledge.clone_from(new),
                _ => {
                    let old = knowledge.clone();
                    change(knowledge);
                    previous = Some((old, knowledge.clone()));
                }
            }
        }
    }

    /// `__syncwarp` among some lanes, which are `whole` if the warp has no others.
    pub(super) fn sync_warp(&mut self, warp: usize, lanes: u32, whole: bool) {
        if whole {
            self.warp_barriers[warp] = self.tick();
        }
        if !whole
            || !self.threads.is_empty()
                && threads_of(warp, lanes).any(|one| self.threads.contains_key(&one))
        {
            let all = self.arrival(warp, lanes);
            self.update(threads_of(warp, lanes), |one| one.join(&all));
        }
    }

    pub(super) fn barrier(&mut self, event: BarrierEvent<'_>) {
        match event {
            BarrierEvent::Block => {
                if !self.threads.is_empty() {
                    let mut threads = Vec::from_iter(self.threads.keys().copied());
                    threads.sort_unstable();
                    self.common.knowledge = self.gather(&threads);
                    self.threads.clear();
                }
                self.barrier = self.tick();
            }
            BarrierEvent::Arrive {
                barrier,
                warp,
                lanes,
            } => {
                let knowledge = self.arrival(warp, lanes);
                self.arrivals.push((barrier, warp, knowledge));
            }
            BarrierEvent::Complete {
                barrier,
                warps,
                released,
            } => {
                let counts = |(at, warp, _): &mut (usize, usize, _)| {
                    *at == barrier && warps >> *warp & 1 == 1
                };
                let arrived = Vec::from_iter(self.arrivals.extract_if(.., counts));
                // After a barrier of the whole block they have nothing to add.
                if self.barrier != self.now {
                    let mut all = Knowledge::default();
                    arrived.iter().for_each(|(.., one)| all.join(one));
                    self.update(released.threads(), |one| one.join(&all));
                }
            }
            BarrierEvent::MbarrierArrive {
                address,
                thread,
                ends_phase,
            } => {
                let knowledge = self.arrival(thread / LANES, 1 << (thread % LANES));
                let [arrived, completed] = self.mbarriers.entry(address).or_default();
                arrived.join(&knowledge);
                if ends_phase {
                    completed.clone_from(arrived);
                }
            }
            BarrierEvent::MbarrierWait { address, thread } => {
                if let Some([_, completed]) = self.mbarriers.get(&address).cloned() {
                    self.state_mut(thread).knowledge.join(&completed);
                }
            }
        }
    }

    pub(super) fn fence(&mut self, warp: usize, lanes: u32, Semantics { order, scope }: Semantics) {
        let (behind, now) = (self.behind_barriers(warp), self.tick());
        self.update(threads_of(warp, lanes), |one| {
            for scope in within(scope).filter(|_| order.acquires()) {
                one.before.join(&one.acquirable[scope]);
            }
            for scope in within(scope).filter(|_| order.releases()) {
                one.fenced[scope].join(&one.before);
                one.fenced[scope].join(&behind);
            }
        });
        for thread in threads_of(warp, lanes).filter(|_| order.releases()) {
            self.state_mut(thread).fence_times[within(scope)].fill(now);
            self.has_fenced = true;
        }
    }

    /// A thread's strong read observes writes that published these clocks.
    pub(super) fn observe(
        &mut self,
        thread: usize,
        published: ByScope<&Clock>,
        Semantics { order, scope }: Semantics,
    ) {
        let knowledge = &mut self.state_mut(thread).knowledge;
        for (index, clock) in published.into_iter().enumerate() {
            match order.acquires() && within(scope).contains(&index) {
                true => knowledge.before.join(clock),
                false => knowledge.acquirable[index].join(clock),
            }
        }
    }

    /// What a thread's strong write publishes.
    pub(super) fn publish(
        &mut self,
        thread: usize,
        Semantics { order, scope }: Semantics,
    ) -> ByScope<Clock> {
        let mut published = self.gather(&[thread]).fenced;
        if order.releases() {
            let before = self.arrival(thread / LANES, 1 << (thread % LANES)).before;
            within(scope).for_each(|scope| published[scope].join(&before));
        }
        published
    }
}
