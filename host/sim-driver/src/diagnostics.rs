//! What the simulator reports beyond result codes. A C signature has no room for it, so each thread
//! keeps it until the boundary takes it.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Weak};

use gpu_ledger_abi::{Diagnostics, PendingLaunch, Refuse, Status, status};
use gpu_ledger_sim::{Device, Launched};

use crate::context::Context;
use crate::refusal::{Refusal, Result, refusal, unsupported};
use crate::{device, stream};

thread_local! {
    static DETAIL: Cell<Option<String>> = const { Cell::new(None) };
    static WAS_LIMITATION: Cell<bool> = const { Cell::new(false) };
    static LAUNCH: Cell<Option<Arc<dyn PendingLaunch>>> = const { Cell::new(None) };
    static FAULT: Cell<Option<String>> = const { Cell::new(None) };
    /// Whether this thread may hold the simulator's locks.
    static IN_CALL: Cell<bool> = const { Cell::new(false) };
}

/// The simulator's [`Diagnostics`].
pub struct SimulatorDiagnostics;

impl Diagnostics for SimulatorDiagnostics {
    fn take_detail(&self) -> Option<String> {
        DETAIL.try_with(Cell::take).ok()?
    }

    fn lacked_a_feature(&self) -> bool {
        WAS_LIMITATION.take()
    }

    fn take_launch(&self) -> Option<Arc<dyn PendingLaunch>> {
        LAUNCH.try_with(Cell::take).ok()?
    }

    fn take_fault(&self) -> Option<String> {
        FAULT.try_with(Cell::take).ok()?
    }

    fn can_run(&self) -> bool {
        device::check_process().is_ok() && !IN_CALL.get()
    }
}

/// Makes a call. With `per_thread`, the null stream is the calling thread's own.
pub(crate) fn answer(per_thread: bool, call: impl FnOnce() -> Result) -> Status {
    let checked = || {
        device::check_process()?;
        stream::begin_call(per_thread)?;
        call()
    };
    let panicked = || Err(refusal(status::UNKNOWN, "the simulator panicked"));
    (inside(checked).unwrap_or_else(panicked)).map_or_else(keep_detail, |()| status::SUCCESS)
}

/// `None` if `work` panics.
fn inside<T>(work: impl FnOnce() -> T) -> Option<T> {
    let outer = IN_CALL.replace(true);
    let result = catch_unwind(AssertUnwindSafe(work));
    IN_CALL.set(outer);
    result.ok()
}

fn keep_detail(
    Refusal {
        code,
        detail,
        is_limitation,
    }: Refusal,
) -> Status {
    WAS_LIMITATION.set(is_limitation);
    // "Not ready" is no failure, so nothing would take its detail.
    let detail = (code != status::NOT_READY).then_some(detail);
    let _ = DETAIL.try_with(|slot| slot.set(detail));
    code
}

pub(crate) struct Unsupported;

impl Refuse for Unsupported {
    fn refuse(call: &'static str) -> Status {
        keep_detail(unsupported(call))
    }
}

/// Notes whether a free has removed the memory of a copy or a fill that is still queued.
pub(crate) fn note_free(context: &Context) {
    let fault = context.device.check_queued_copies().err();
    let _ = FAULT.try_with(|slot| slot.set(fault.map(|fault| fault.to_string())));
}

/// Notes the launch that this thread has just queued.
pub(crate) fn note_launch(context: &Arc<Context>, launched: Launched) {
    let context = Arc::downgrade(context);
    let _ = LAUNCH.try_with(|slot| slot.set(Some(Arc::new(Queued { context, launched }))));
}

struct Queued {
    context: Weak<Context>,
    launched: Launched,
}

impl Queued {
    /// `None` if the context is gone, or the simulator panics.
    fn on_device<T>(&self, work: impl FnOnce(&Context, &Device) -> T) -> Option<T> {
        let context = self.context.upgrade()?;
        inside(|| context.without_waiting(|device| work(&context, device)))
    }
}

impl PendingLaunch for Queued {
    fn outcome(&self) -> Option<Result<(), String>> {
        Some(self.launched.outcome()?.map_err(|fault| fault.to_string()))
    }

    fn run(&self) {
        self.on_device(|_, device| device.finish(&self.launched));
    }

    fn touches_host_memory(&self) -> bool {
        let touches = self.on_device(|context, device| {
            let can_reach_host = !context.objects().host.is_empty();
            can_reach_host && device.touched_host(&self.launched)
        });
        // If that cannot be determined, it may have.
        touches.unwrap_or(true)
    }
}
