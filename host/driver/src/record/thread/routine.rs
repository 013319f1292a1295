//! Tells, from the view alone, whether a call has anything to do but raise counters. Each answer
//! here mirrors a step in `touches`, and says "no" whenever that step might act.

use gpu_ledger_core::Op;

use super::Thread;
use super::touches::{FIRST_ADDRESS, KernelRef, raised_by};
use crate::abi::Handle;
use crate::record::Word;
use crate::record::view::Obstacles;
use crate::{Backend, backend};

impl Thread {
    /// Whether all `bytes` at `address` are pinned, if that is known.
    #[inline(always)]
    pub(crate) fn peek_pinned(&self, address: u64, bytes: u64) -> Option<bool> {
        if !self.has_host_memory {
            return Some(false);
        }
        Some(self.view.peek(address)?.pins(bytes))
    }

    /// Whether `op` is right for a copy between the host and `address`, and no window needs to hear of it.
    #[inline(always)]
    pub(crate) fn is_routine_transfer(&self, address: u64, op: Op) -> bool {
        let untold = Obstacles::untold_copy(raised_by(op));
        match op.wait() {
            Some(_) => !self.is_outsider || self.view.is_clear(address, untold),
            // Were both its ends pinned, it would wait.
            None => self.view.is_clear(address, untold.or(Obstacles::PINNED)),
        }
    }

    /// Whether `address` is on the device, and no window needs to hear of the copy `op` there.
    #[inline(always)]
    pub(crate) fn is_routine_on_device(&self, address: u64, op: Op) -> bool {
        let obstacles = Obstacles::NOT_ON_DEVICE.or(Obstacles::UNTOLD_USE);
        self.view
            .is_clear(address, obstacles.or(Obstacles::untold_copy(raised_by(op))))
    }

    /// The kernel, if it is in the view and can reach host memory only through its parameters.
    #[inline(always)]
    pub(crate) fn routine_kernel(&self, function: Handle) -> Option<KernelRef> {
        let index = self.view.peek_kernel(function).ok()?;
        let known = self.view.kernel(index);
        let kernel = KernelRef {
            id: known.id,
            index,
        };
        (known.parameters.is_some() && !known.has_managed_globals).then_some(kernel)
    }

    /// [`launched`](Self::launched), for a [`routine_kernel`](Self::routine_kernel).
    #[inline(always)]
    pub(crate) fn launched_routinely(&mut self, kernel: KernelRef, read: impl Fn(Word) -> u64) {
        self.query_run = 0;
        let obstacles = Obstacles::PINNED.or(Obstacles::UNTOLD_USE);
        let mut words = self.view.kernel(kernel.index).words.iter();
        // The simulator has more to tell of each launch.
        let is_routine = backend() != Some(Backend::Simulator)
            && words.all(|&word| {
                let word = read(word);
                word < FIRST_ADDRESS || self.view.is_clear(word, obstacles)
            });
        if !is_routine {
            std::hint::cold_path();
            self.launched(kernel, Some(read));
        }
    }
}
