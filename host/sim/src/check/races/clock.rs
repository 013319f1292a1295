//! Vector clocks over all the threads of a launch.
//!
//! A lock or a last-block reduction hands one clock through thousands of blocks, and each keeps a
//! copy. So a clock is an immutable Patricia trie by block: a copy is a pointer, and a join visits only
//! the branches that differ. A block's threads mostly share one time, and are kept as runs.

use std::ops::Range;
use std::sync::Arc;

/// For each thread, a time before which all that it did is included.
#[derive(Clone, Default)]
pub(super) struct Clock(Option<Arc<Node>>);

struct Node {
    /// The blocks under it have these bits above the lowest `free_bits`. A leaf has no free bits.
    prefix: u32,
    free_bits: u32,
    content: Content,
}

enum Content {
    /// Each run's first thread and its time. The first is of thread 0, and neighbours differ.
    Leaf(Vec<(u16, u32)>),
    /// By the highest free bit.
    Branch([Arc<Node>; 2]),
}

fn push_run(runs: &mut Vec<(u16, u32)>, first: u16, time: u32) {
    runs.pop_if(|(start, _)| *start == first);
    if runs.last().is_none_or(|(_, last)| *last != time) {
        runs.push((first, time));
    }
}

fn time_in(runs: &[(u16, u32)], thread: u16) -> u32 {
    runs[runs.partition_point(|(first, _)| *first <= thread) - 1].1
}

fn join_runs(mut ours: &[(u16, u32)], mut theirs: &[(u16, u32)]) -> Vec<(u16, u32)> {
    let mut runs = Vec::with_capacity(ours.len().max(theirs.len()) + 2);
    let mut first = 0;
    while first != u16::MAX {
        push_run(&mut runs, first, ours[0].1.max(theirs[0].1));
        let ends = [ours, theirs].map(|runs| runs.get(1).map_or(u16::MAX, |(next, _)| *next));
        first = ends[0].min(ends[1]);
        ours = &ours[usize::from(ends[0] == first)..];
        theirs = &theirs[usize::from(ends[1] == first)..];
    }
    runs
}

impl Node {
    fn holds(&self, block: u32) -> bool {
        (block ^ self.prefix).unbounded_shr(self.free_bits) == 0
    }

    fn side(&self, block: u32) -> usize {
        (block >> (self.free_bits - 1) & 1) as usize
    }

    fn with(&self, content: Content) -> Arc<Self> {
        Arc::new(Self { content, ..*self })
    }
}

/// Returns one of the two if it includes the other, so that later joins find equal pointers.
fn join(a: &Arc<Node>, b: &Arc<Node>) -> Arc<Node> {
    if Arc::ptr_eq(a, b) {
        return a.clone();
    }
    if a.free_bits < b.free_bits {
        return join(b, a);
    }
    if !a.holds(b.prefix) {
        let free_bits = (a.prefix ^ b.prefix).ilog2() + 1;
        let children = if a.prefix < b.prefix { [a, b] } else { [b, a] };
        let (prefix, content) = (a.prefix, Content::Branch(children.map(Arc::clone)));
        return Arc::new(Node {
            prefix,
            free_bits,
            content,
        });
    }
    let content = match (&a.content, &b.content) {
        (Content::Leaf(ours), Content::Leaf(theirs)) => Content::Leaf(join_runs(ours, theirs)),
        (Content::Branch(ours), Content::Branch(theirs)) if a.free_bits == b.free_bits => {
            Content::Branch([0, 1].map(|side| join(&ours[side], &theirs[side])))
        }
        (Content::Branch(ours), _) => {
            let (mut children, side) = (ours.clone(), a.side(b.prefix));
            children[side] = join(&ours[side], b);
            Content::Branch(children)
        }
        (Content::Leaf(_), Content::Branch(_)) => {
            unreachable!("a branch has more free bits than a leaf")
        }
    };
    let is_result = |node: &&Arc<Node>| match (&node.content, &content) {
        (Content::Leaf(old), Content::Leaf(new)) => old == new,
        (Content::Branch(old), Content::Branch(new)) => {
            (0..2).all(|side| Arc::ptr_eq(&old[side], &new[side]))
        }
        _ => false,
    };
    [b, a]
        .into_iter()
        .find(is_result)
        .map_or_else(|| a.with(content), Arc::clone)
}

impl Clock {
    /// The clock of some ranges of one block's threads. They must be disjoint and ascending.
    pub(super) fn of(block: u32, times: impl IntoIterator<Item = (Range<usize>, u32)>) -> Self {
        let mut runs = vec![(0, 0)];
        for (threads, time) in times {
            push_run(&mut runs, threads.start as u16, time);
            push_run(&mut runs, threads.end as u16, 0);
        }
        Self((runs != [(0, 0)]).then(|| {
            let (prefix, content) = (block, Content::Leaf(runs));
            Arc::new(Node {
                prefix,
                free_bits: 0,
                content,
            })
        }))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Whether the two are copies of one clock.
    pub(super) fn is(&self, other: &Self) -> bool {
        self.0.as_ref().map(Arc::as_ptr) == other.0.as_ref().map(Arc::as_ptr)
    }

    #[inline]
    pub(super) fn get(&self, block: u32, thread: usize) -> u32 {
        let mut next = self.0.as_ref();
        while let Some(node) = next.filter(|node| node.holds(block)) {
            match &node.content {
                Content::Leaf(runs) => return time_in(runs, thread as u16),
                Content::Branch(children) => next = Some(&children[node.side(block)]),
            }
        }
        0
    }

    #[inline]
    pub(super) fn join(&mut self, other: &Self) {
        match (&self.0, &other.0) {
            _ if other.is_empty() || self.is(other) => {}
            (Some(ours), Some(theirs)) => self.0 = Some(join(ours, theirs)),
            _ => self.clone_from(other),
        }
    }
}
