//! Runs other programs, with errors that name them.

use std::path::Path;
use std::process::{Command, Output};

use crate::error::Error;

pub(crate) fn spawn(command: &mut Command) -> Result<Output, Error> {
    command.output().map_err(|cause| cannot_run(command, cause))
}

pub(crate) fn cannot_run(command: &Command, cause: std::io::Error) -> Error {
    Error::Spawn {
        program: command.get_program().display().to_string(),
        cause,
    }
}

/// The standard output of a command that must succeed.
pub(crate) fn stdout(command: &mut Command) -> Result<String, Error> {
    let output = spawn(command)?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned());
    }
    Err(failure(
        command,
        String::from_utf8_lossy(&output.stderr)
            .trim_end()
            .to_owned(),
    ))
}

pub(crate) fn failure(command: &Command, diagnostics: String) -> Error {
    let program = Path::new(command.get_program())
        .file_stem()
        .unwrap_or_default()
        .display();
    let first = command.get_args().next().unwrap_or_default().display();
    Error::Command {
        command: format!("{program} {first}"),
        diagnostics,
    }
}
