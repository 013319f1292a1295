//! Tells, from the view alone, whether a call has anything to do but raise counters. Each answer
//! here mirrors a step in `touches`, and says "no" whenever that step might act.

use gpu_ledger_core::Op;

use super::Thread;
use super::touches::{FIRST_ADDRESS, KernelRef, raised_by};
use crate::abi::Handle;
use crate::record::view::Obstacles;
use crate::record::{Word, likely};
use crate::{Backend, backend, telemetry};

impl Thread {
    /// Counts `op`. With `QUICK`, it declines unless the thread has no window, or one with room.
    #[inline(always)]
    pub(crate) fn record_routinely<const QUICK: bool>(
        &mut self,
        name: &'static str,
        op: Op,
    ) -> bool {
        if !QUICK {
            self.record_plainly(name, op);
            return true;
        }
        let is_recorded = match self.members.as_mut_slice() {
            [only] => only.try_record(op),
            members => {
                std::hint::cold_path();
                members.is_empty()
            }
        };
        if likely(is_recorded) {
            telemetry::observe(op);
        }
        is_recorded
    }

    /// Whether all `bytes` at `address` are pinned. With `QUICK`, "no" also stands for "not known".
    #[inline(always)]
    pub(crate) fn is_pinned<const QUICK: bool>(&mut self, address: u64, bytes: u64) -> bool {
        if QUICK {
            return self.view.is_plainly_pinned(address, bytes);
        }
        self.has_host_memory && self.view.recent(address).pins(bytes)
    }

    #[inline(always)]
    fn is_clear<const QUICK: bool>(&mut self, address: u64, of: Obstacles) -> bool {
        if QUICK {
            return self.view.is_plainly_clear(address, of);
        }
        self.view.recent(address).is_clear(of)
    }

    /// Whether `op` is right for a copy between the host and `address`, and no window needs to hear of it.
    #[inline(always)]
    pub(crate) fn is_routine_transfer<const QUICK: bool>(&mut self, address: u64, op: Op) -> bool {
        let untold = Obstacles::untold_copy(raised_by(op));
        match op.wait() {
            Some(_) => !self.is_outsider || self.is_clear::<QUICK>(address, untold),
            // Were both its ends pinned, it would wait.
            None => self.is_clear::<QUICK>(address, untold.or(Obstacles::PINNED)),
        }
    }

    /// Whether `address` is on the device, and no window needs to hear of the copy `op` there.
    #[inline(always)]
    pub(crate) fn is_routine_on_device<const QUICK: bool>(&mut self, address: u64, op: Op) -> bool {
        let obstacles = Obstacles::NOT_ON_DEVICE.or(Obstacles::UNTOLD_USE);
        self.is_clear::<QUICK>(address, obstacles.or(Obstacles::untold_copy(raised_by(op))))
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
                word < FIRST_ADDRESS || self.view.is_plainly_clear(word, obstacles)
            });
        if !is_routine {
            std::hint::cold_path();
            self.launched(kernel, Some(read));
        }
    }
}
