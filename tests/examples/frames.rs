//! Runs the row filter under a budget, and sends what it did as frames.
//!
//! `frames resident|leaky FOLDER` writes two files there. `capture.bin` has a window for each step,
//! for the firmware or for `gpu-ledger check`. `sum.bin` is this host's own sum of the steps, which
//! it also prints; the firmware must arrive at the same.

use std::error::Error;
use std::path::Path;
use std::{env, fs};

use gpu_ledger::core::Tally;
use gpu_ledger::core::wire::{Encoder, MAX_FRAME_BYTES, Message};
use gpu_ledger::pipelines::rows::RowFilter;
use gpu_ledger::{
    Budget, Column, CudaKernelProvider, EpistemicGpuFinalResultTransferTrace as FinalResult,
    EpistemicGpuKernelTimingTrace as Timing, EpistemicGpuTransferBudgetTrace as Transfers,
    GpuExecutionTelemetry, Window, telemetry_snapshot,
};

const ROWS: u32 = 10_000;
const STEPS: u32 = 4;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// What one step did, or several together.
struct Account {
    tally: Tally,
    timing: Timing,
    transfers: Transfers,
    result: FinalResult,
    execution: GpuExecutionTelemetry,
}

fn main() -> Result<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let (is_leaky, folder) = match &*arguments {
        [case, folder] if case == "resident" => (false, Path::new(folder)),
        [case, folder] if case == "leaky" => (true, Path::new(folder)),
        _ => return Err("usage: frames resident|leaky FOLDER".into()),
    };
    let steps = run_steps(is_leaky)?;

    let mut capture: Vec<_> = steps
        .iter()
        .flat_map(|step| step.messages("step"))
        .collect();
    capture.push(Message::End);
    fs::write(folder.join("capture.bin"), encode(&capture)?)?;

    let sum = Account::sum(&steps)?;
    let mut result = sum.messages("audit").to_vec();
    let assessment = Budget::resident().check(&sum.tally);
    result.extend(
        assessment
            .violations()
            .iter()
            .copied()
            .map(Message::Violation),
    );
    result.push(Message::Verdict(assessment.verdict()));
    result.push(Message::End);
    fs::write(folder.join("sum.bin"), encode(&result)?)?;
    result.iter().for_each(|message| println!("{message:?}"));
    Ok(())
}

/// Each step filters a table twice. A leaky one reads the row count back in between.
fn run_steps(is_leaky: bool) -> Result<Vec<Account>> {
    gpu_ledger::allow_simulator();
    let provider = CudaKernelProvider::new(0)?;
    let keys: Vec<u32> = (0..ROWS).map(|row| row * 7 % 100).collect();
    let values: Vec<f64> = (0..ROWS).map(f64::from).collect();
    let input = provider.upload(&[Column::U32(&keys), Column::F64(&values)])?;
    let mut between = provider.alloc_buffer(input.column_types(), ROWS)?;
    let mut output = provider.alloc_buffer(input.column_types(), ROWS)?;
    let mut filter = RowFilter::new(&provider, ROWS)?;

    let mut steps = Vec::new();
    for step in 0..STEPS {
        let before = telemetry_snapshot();
        let window = Window::builder("step").time_kernels().open();
        filter.run(&input, 0, 0..=49, &mut between)?;
        if is_leaky {
            provider.row_count(&between)?;
        }
        filter.run(&between, 0, 10 * step..=99, &mut output)?;
        let outcome = window.close();
        steps.push(Account {
            tally: outcome.report().total.tally,
            timing: outcome.kernel_timing()?,
            transfers: Transfers::from_totals(keys.len(), outcome.totals())?,
            // Before the read of the row count below, which is no part of the window.
            execution: telemetry_snapshot().checked_sub(before)?,
            result: FinalResult::from_final_output(&provider, &output)?,
        });
    }
    Ok(steps)
}

impl Account {
    fn sum(steps: &[Self]) -> Result<Self> {
        let mut tally = Tally::new();
        steps.iter().for_each(|step| tally.append(&step.tally));
        let executions = steps.iter().map(|step| step.execution.clone());
        Ok(Self {
            tally,
            timing: Timing::checked_sum(steps.iter().map(|step| step.timing))?,
            transfers: Transfers::checked_sum(steps.iter().map(|step| step.transfers))?,
            result: FinalResult::checked_sum(steps.iter().map(|step| step.result))?,
            execution: GpuExecutionTelemetry::checked_sum(executions)?,
        })
    }

    fn messages(&self, name: &str) -> [Message; 5] {
        [
            Message::window(name, self.tally),
            Message::KernelTiming(self.timing),
            Message::TransferBudget(self.transfers),
            Message::FinalResult(self.result),
            Message::Execution(self.execution.clone()),
        ]
    }
}

fn encode(messages: &[Message]) -> Result<Vec<u8>> {
    let (mut encoder, mut buffer) = (Encoder::new(), [0; MAX_FRAME_BYTES]);
    let mut bytes = Vec::new();
    for message in messages {
        bytes.extend(encoder.encode(message, &mut buffer)?);
    }
    Ok(bytes)
}
