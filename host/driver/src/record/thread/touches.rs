//! Follows which memory a thread's launches and copies touch. That is how a kernel on host memory,
//! and a copy by a thread that has not joined, are noticed.

use std::sync::Arc;

use gpu_ledger_core::{Budget, Counter, CounterSet, Direction, Gap, Op};

use super::Thread;
use crate::abi::Handle;
use crate::backend;
use crate::record::account::Account;
use crate::record::kernels::Word;
use crate::record::view::Recent;
use crate::record::{Kind, world};

/// No memory lies in the first page, and most scalars do.
pub(super) const FIRST_ADDRESS: u64 = 4096;

/// The counters that a window would have raised, had it seen the copy `op`.
#[inline(always)]
pub(super) fn raised_by(op: Op) -> CounterSet {
    let mut counters = CounterSet::EMPTY;
    op.counts(
        false,
        #[inline(always)]
        |counter, _| counters = counters.union(CounterSet::of(&[counter])),
    );
    if op.leaves_download(false) {
        counters = counters.union(CounterSet::of(&[Counter::RoundTrips]));
    }
    counters
}

/// A kernel in a thread's view, good until the thread's next call.
#[derive(Clone, Copy)]
pub(crate) struct KernelRef {
    pub(crate) id: u32,
    pub(super) index: usize,
}

impl Thread {
    /// Whether any managed memory is live.
    pub(crate) fn has_managed_memory(&self) -> bool {
        self.has_managed_memory
    }

    /// Whether any pinned or managed memory is live. If none is, no address needs looking up.
    pub(crate) fn has_host_memory(&self) -> bool {
        self.has_host_memory
    }

    pub(crate) fn span(&mut self, address: u64) -> Recent {
        self.view.recent(address)
    }

    pub(crate) fn kernel(&mut self, function: Handle) -> KernelRef {
        let index = self.view.find_kernel(function);
        KernelRef {
            id: self.view.kernel(index).id,
            index,
        }
    }

    /// Whether `function` is already known as the kernel `name` of `module`.
    pub(crate) fn knows(&mut self, function: Handle, module: Handle, name: &str) -> bool {
        let index = self.view.find_kernel(function);
        self.view.kernel(index).is(module, name)
    }

    /// Tells the windows that do not cover this thread of a copy at `address`.
    pub(crate) fn copied(&mut self, address: u64, op: Op) {
        // A copy on the device uses its memory as a kernel does.
        if let Op::Copy {
            direction: Direction::DeviceToDevice,
            ..
        } = op
        {
            self.uses(address);
        }
        if self.is_outsider {
            self.intrudes(address, raised_by(op));
        }
    }

    fn intrudes(&mut self, address: u64, counters: CounterSet) {
        if self.view.recent(address).untold.has_any_of(counters) {
            self.report_copy(address, counters);
        }
    }

    #[cold]
    fn report_copy(&mut self, address: u64, counters: CounterSet) {
        let known = self.view.update(address, |span| {
            span.untold.copied = span.untold.copied.without(counters);
        });
        if known.untold.has_any_of(counters) {
            world().copied(known.region, counters, |account| self.is_outside(account));
        }
    }

    /// Accounts for the memory that a launch was given. `read` gives one word of its parameters,
    /// and is `None` if they cannot be read.
    pub(crate) fn launched(&mut self, kernel: KernelRef, read: Option<impl Fn(Word) -> u64>) {
        self.query_run = 0;
        if self.members.is_empty() && !self.reports_to_channel && !self.is_outsider {
            return;
        }
        #[cfg(feature = "sim")]
        if backend() == Some(crate::Backend::Simulator) {
            for account in self.accounts() {
                crate::sync::lock(&account.unheard).add_last_launch();
            }
        }
        let known = self.view.kernel(kernel.index);
        let words = known.words.len();
        let mut reach = if known.has_managed_globals {
            Some("is in a module with managed variables")
        } else {
            self.hidden_host_memory
        };
        match read.filter(|_| known.parameters.is_some()) {
            Some(read) => {
                for word in 0..words {
                    if self.points_at_host(read(self.view.kernel(kernel.index).words[word])) {
                        reach = Some("was given an address in it");
                    }
                }
            }
            None => reach = self.launched_blind().or(reach),
        }
        if self.has_host_memory && backend::launch_touched_host_memory() {
            reach = Some("touched it");
        }
        if let Some(reach) = reach {
            self.note_host_memory(kernel, reach);
        }
    }

    #[cold]
    fn note_host_memory(&mut self, kernel: KernelRef, reach: &str) {
        let known = Arc::clone(self.view.kernel(kernel.index));
        let detail = || format!("kernel {} {reach}", known.name);
        self.note_gap(Gap::HostMemory, CounterSet::HOST_TRANSFERS, detail);
    }

    fn points_at_host(&mut self, word: u64) -> bool {
        if word < FIRST_ADDRESS {
            return false;
        }
        matches!(self.uses(word), Some(Kind::Pinned | Kind::Managed))
    }

    /// Tells this thread's windows that the memory at `address` is theirs, and the others that it
    /// may be carrying their results on, to download them from elsewhere.
    fn uses(&mut self, address: u64) -> Option<Kind> {
        let Recent { kind, untold, .. } = self.view.recent(address);
        if untold.used {
            self.report_use(address);
        }
        kind
    }

    #[cold]
    fn report_use(&mut self, address: u64) {
        let known = self.view.update(address, |span| span.untold.used = false);
        if known.untold.used {
            self.report_launch([known.region]);
            let suspects = |account: &_| self.is_outside(account) && !self.is_test_beside(account);
            world().copied(known.region, CounterSet::OBSERVED, suspects);
        }
    }

    fn is_outside(&self, account: &Arc<Account>) -> bool {
        !self.accounts().any(|own| Arc::ptr_eq(own, account))
    }

    /// Whether this thread is held to a budget that has nothing to do with `account`. It is then
    /// taken for a parallel test, which may share read-only data.
    fn is_test_beside(&self, account: &Account) -> bool {
        self.accounts().any(|own| {
            own.options.budget != Budget::default()
                && !own.options.process_wide
                && !account.is_inside(own)
        })
    }

    /// With no signature, a launch is taken to use all that its thread has allocated.
    #[cold]
    fn launched_blind(&mut self) -> Option<&'static str> {
        if !std::mem::replace(&mut self.launched_blindly, true) {
            let id = self.id();
            let own: Vec<u64> = {
                let world = world();
                world
                    .regions
                    .iter()
                    .filter(|region| region.maker == id)
                    .map(|own| own.id)
                    .collect()
            };
            self.report_launch(own);
        }
        self.has_host_memory
            .then_some("has no PTX signature, and such memory is live")
    }

    #[cold]
    fn report_launch(&self, regions: impl IntoIterator<Item = u64>) {
        let covers = |account: &_| {
            self.budgeted()
                .any(|own| Arc::ptr_eq(&own.account, account))
        };
        let mut world = world();
        regions
            .into_iter()
            .for_each(|region| world.launched(region, covers));
    }
}
