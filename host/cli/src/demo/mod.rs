//! `gpu-ledger demo`: real pipelines under budgets, and a leak that is caught on purpose.

mod arrow;
mod dispatch;
mod filter;
mod leak;
mod world_views;

use std::process::ExitCode;

use anyhow::Result;
use gpu_ledger::{Backend, CudaKernelProvider, Outcome, Verdict};
use gpu_ledger_report::{Evidence, Report};

use crate::options::OutputOptions;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    output: OutputOptions,
}

/// Runs on the device and checks its result against the CPU. It returns its window's outcome, and a
/// line that describes it.
type Scene = fn(&CudaKernelProvider) -> Result<(Outcome, String)>;

/// Each with the verdict that it is meant to get.
const SCENES: &[(Scene, Verdict)] = &[
    (filter::run, Verdict::Pass),
    (world_views::run, Verdict::Pass),
    (arrow::run, Verdict::Pass),
    (dispatch::run, Verdict::Pass),
    (leak::run, Verdict::Fail),
];

pub(crate) fn run(args: &Args) -> Result<ExitCode> {
    args.output.prepare([])?;
    gpu_ledger::allow_simulator();
    let provider = CudaKernelProvider::new(0)?;
    let simulated = gpu_ledger::backend() == Some(Backend::Simulator);
    let mut report = Report::new(if simulated {
        Evidence::Sim
    } else {
        Evidence::Cuda
    });
    report.device = Some(provider.device().name().map_err(gpu_ledger::Error::from)?);
    for &(scene, expected) in SCENES {
        let (outcome, caption) = scene(&provider)?;
        for mut window in outcome.report().windows {
            (window.expected, window.caption) = (Some(expected), Some(caption.clone()));
            report.push_disjoint(window);
        }
    }
    Ok(args.output.emit(&report)?.into())
}
