//! `gpu-ledger diff`: what changed between two runs.

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::slice;

use anyhow::{Result, ensure};
use gpu_ledger_report::{Diff, TextStyle};

use crate::inputs::Inputs;
use crate::output;

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// Tables for a terminal
    Text,
    /// Every change, with exact figures
    Json,
}

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The earlier run: a file, or a folder of ranks
    #[arg(value_name = "A")]
    before: PathBuf,

    /// The later run
    #[arg(value_name = "B")]
    after: PathBuf,

    /// Ignore a change in time of at most this many percent
    #[arg(long, value_name = "PERCENT", default_value_t = 5)]
    noise: u32,

    /// The format of the differences [default: json if --output ends in .json, else text]
    #[arg(short, long, value_enum)]
    format: Option<Format>,

    /// Write the differences to this file, whole or not at all
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub(crate) fn run(args: &Args) -> Result<ExitCode> {
    ensure!(
        args.before != *"-" || args.after != *"-",
        "standard input can be read only once"
    );
    let before = Inputs::find(slice::from_ref(&args.before))?;
    let after = Inputs::find(slice::from_ref(&args.after))?;
    let path = args.output.as_deref().filter(|path| *path != "-");
    output::prepare(path, before.paths().chain(after.paths()))?;

    let diff = Diff::new(&before.read(0, &[])?, &after.read(0, &[])?, args.noise);
    let style = path.map_or_else(|| output::style_of(&io::stdout()), |_| TextStyle::default());
    let format = args.format.unwrap_or(match path.and_then(Path::extension) {
        Some(extension) if extension.eq_ignore_ascii_case("json") => Format::Json,
        _ => Format::Text,
    });
    output::write(path, |out| match format {
        Format::Text => out.write_all(diff.to_text(style).as_bytes()),
        Format::Json => diff.write_json(out),
    })?;
    Ok(ExitCode::SUCCESS)
}
