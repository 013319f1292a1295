//! What the release sequence of each location has published.

use rustc_hash::FxHashMap;

use super::causality::{ByScope, Causality};
use super::clock::Clock;
use crate::program::Semantics;

#[derive(Default)]
struct Published {
    to_all: Clock,
    /// What blocks that may still be running have published to their own threads.
    to_blocks: Vec<(u32, Clock)>,
}

/// By address.
#[derive(Default)]
pub(super) struct Releases(FxHashMap<u64, Published>);

impl Releases {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// A strong read.
    pub(super) fn read(
        &self,
        address: u64,
        causality: &mut Causality,
        thread: usize,
        semantics: Semantics,
    ) {
        if let Some(Published { to_all, to_blocks }) = self.0.get(&address) {
            let own = to_blocks
                .iter()
                .find(|(block, _)| *block == causality.block);
            let nothing = Clock::default();
            causality.observe(
                thread,
                [own.map_or(&nothing, |(_, clock)| clock), to_all],
                semantics,
            );
        }
    }

    /// A strong store ends the sequence. A read-modify-write continues it.
    pub(super) fn end(&mut self, address: u64) {
        self.0.remove(&address);
    }

    pub(super) fn add(
        &mut self,
        address: u64,
        block: u32,
        [to_block, to_all]: &ByScope<Clock>,
        oldest_running: u32,
    ) {
        let published = self.0.entry(address).or_default();
        published.to_all.join(to_all);
        let blocks = &mut published.to_blocks;
        blocks.retain(|(block, _)| *block >= oldest_running);
        match blocks.iter_mut().find(|(other, _)| *other == block) {
            Some((_, clock)) => clock.join(to_block),
            None => blocks.push((block, to_block.clone())),
        }
    }
}
