//! `gpu-ledger budget`: the tightest budget that a good run meets.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use gpu_ledger_report::BudgetFile;

use crate::inputs::Inputs;
use crate::output;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Good runs, or folders of them. `-` is standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,

    /// Write a section for this pattern; may be repeated [default: the 12 busiest kinds of window]
    #[arg(short, long = "window", value_name = "PATTERN")]
    windows: Vec<String>,

    /// Take the first N occurrences of each window as warm-up
    #[arg(long, value_name = "N", default_value_t = 0)]
    skip: u64,

    /// Write the budget to this file, whole or not at all
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub(crate) fn run(args: &Args) -> Result<ExitCode> {
    let inputs = Inputs::find(&args.files)?;
    let path = args.output.as_deref().filter(|path| *path != "-");
    output::prepare(path, inputs.paths())?;
    let patterns = Vec::from_iter(args.windows.iter().map(String::as_str));
    let text = BudgetFile::tightest(inputs.read(0, &patterns)?, &patterns, args.skip)?;
    output::write(path, |out| out.write_all(text.as_bytes()))?;
    Ok(ExitCode::SUCCESS)
}
