//! The call sites of one process, each kept once.

use std::sync::Arc;

use foldhash::HashMap;
use gpu_ledger_report::source::{Interner, Site};

/// The id under which a caller that came with no id of its own is kept.
pub(super) const LAST_CALLER: u32 = u32::MAX;

#[derive(Default)]
pub(super) struct Sites {
    /// By the process's id for a caller: its place, and its sites by the name of their call.
    callers: HashMap<Option<u32>, (Site, Vec<Arc<Site>>)>,
    all: Interner<Site>,
}

impl Sites {
    /// Notes the place behind an id. The call in `place` is not read.
    pub(super) fn describe(&mut self, caller: u32, place: Site) {
        self.callers.insert(Some(caller), (place, Vec::new()));
    }

    pub(super) fn forget_ids(&mut self) {
        self.callers.clear();
    }

    pub(super) fn get(&mut self, call: &str, caller: Option<u32>) -> Arc<Site> {
        let (place, sites) = self.callers.entry(caller).or_default();
        if let Some(site) = sites.iter().find(|site| *site.call == *call) {
            return Arc::clone(site);
        }
        let site = self.all.intern(Site {
            call: call.into(),
            ..place.clone()
        });
        sites.push(Arc::clone(&site));
        site
    }
}
