//! Sums the frames of another machine, and holds them to a budget.

use gpu_ledger_core::wire::{Damage, Message, ReceivedWindow, Receiver};
use gpu_ledger_core::{
    Budget, DispatchTelemetry, EpistemicGpuFinalResultTransferTrace, EpistemicGpuKernelTimingTrace,
    EpistemicGpuTransferBudgetTrace, GpuExecutionTelemetry, Result,
};

use crate::link::Link;

const BUDGET: Budget = Budget::resident();

pub fn run(link: &mut Link) -> Result<()> {
    let mut sums = Sums::default();
    let mut refusal = None;
    let mut add = |window: &ReceivedWindow| {
        if let Err(error) = sums.add(window) {
            refusal.get_or_insert(error);
        }
    };
    let mut receiver = Receiver::new();
    let mut buffer = [0; 32];
    while let Some(bytes) = link.receive(&mut buffer) {
        receiver.feed(bytes, &mut add);
    }
    let summary = receiver.finish(&mut add);
    refusal.map_or(Ok(()), Err)?;

    if summary.damage != Damage::NONE {
        defmt::warn!("{}", summary.damage);
    }
    // Lost frames are gaps in the total, so the check needs no special case for them.
    let assessment = BUDGET.check(&summary.total);
    let verdict = summary
        .verdict
        .into_iter()
        .fold(assessment.verdict(), Ord::max);

    let mut report = |message: Option<Message>| {
        if let Some(message) = &message {
            defmt::info!("{}", message);
            link.send(message);
        }
    };
    report(Some(Message::window("audit", summary.total)));
    report(sums.kernel_timing.map(Message::KernelTiming));
    report(sums.transfer_budget.map(Message::TransferBudget));
    report(sums.final_result.map(Message::FinalResult));
    report(sums.execution.map(Message::Execution));
    report(sums.dispatch.map(Message::Dispatch));
    for &violation in assessment.violations() {
        report(Some(Message::Violation(violation)));
    }
    report(Some(Message::Verdict(verdict)));
    report(Some(Message::End));
    Ok(())
}

/// Each kind of trace, added over all windows.
#[derive(Default)]
struct Sums {
    kernel_timing: Option<EpistemicGpuKernelTimingTrace>,
    transfer_budget: Option<EpistemicGpuTransferBudgetTrace>,
    final_result: Option<EpistemicGpuFinalResultTransferTrace>,
    execution: Option<GpuExecutionTelemetry>,
    dispatch: Option<DispatchTelemetry>,
}

impl Sums {
    fn add(&mut self, window: &ReceivedWindow) -> Result<()> {
        add(&mut self.kernel_timing, &window.kernel_timing, |a, b| {
            a.checked_add(b)
        })?;
        add(
            &mut self.transfer_budget,
            &window.transfer_budget,
            |a, b| a.checked_add(b),
        )?;
        add(&mut self.final_result, &window.final_result, |a, b| {
            a.checked_add(b)
        })?;
        add(&mut self.execution, &window.execution, |a, b| {
            a.checked_add(b)
        })?;
        add(&mut self.dispatch, &window.dispatch, |a, b| {
            a.checked_add(b)
        })
    }
}

fn add<T: Clone>(sum: &mut Option<T>, trace: &Option<T>, add: fn(T, T) -> Result<T>) -> Result<()> {
    *sum = match (sum.take(), trace.clone()) {
        (Some(sum), Some(trace)) => Some(add(sum, trace)?),
        (sum, trace) => sum.or(trace),
    };
    Ok(())
}
