//! Runs a build, and passes on cargo's diagnostics for the user's code.

use std::io::{self, BufRead, BufReader, IsTerminal, Write};
use std::process::{Command, Stdio};

use crate::error::Error;
use crate::tools;

/// cargo offers our patches to the standard library's workspace too, and warns on every build that it has no use for them.
const NOISE: &[&str] = &[
    "patch `cuda_std",
    "Check that the patched package version",
    "with the dependency requirements. If the patch",
    "what is locked in the Cargo.lock file, run",
    "version. This may also occur with an optional",
];

/// Compiler errors that do not name their cause, each with a remedy.
const HINTS: &[(&str, &str)] = &[
    (
        "unsupported library call",
        "LLVM cannot cast a float to `i128` or `u128` on the GPU: cast it to 64 bits first",
    ),
    (
        "can't find crate for `std`",
        "the GPU has no `std`: turn off that crate's default features, or use a `no_std` one",
    ),
    (
        "llvm-bitcode-linker",
        "a dependency has the crate type `cdylib`, which this build does not need: remove it",
    ),
    (
        "register_attr",
        "delete `register_attr` from the crate's attributes: this build does not need it",
    ),
];

/// Runs the build of `package` and returns cargo's JSON messages. The rest of its output is shown, or kept for the error.
pub(crate) fn run(command: &mut Command, package: &str, show: bool) -> Result<String, Error> {
    let colour = show && io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    command.env("CARGO_TERM_COLOR", if colour { "always" } else { "never" });
    command.env("CARGO_TERM_QUIET", (!show).to_string());

    let mut log = String::new();
    let (reader, writer) = io::pipe().map_err(|cause| tools::cannot_run(command, cause))?;
    let output = std::thread::scope(|scope| {
        scope.spawn(|| {
            for line in BufReader::new(reader).split(b'\n').map_while(Result::ok) {
                let line = String::from_utf8_lossy(&line);
                if !NOISE.iter().any(|noise| line.contains(noise)) {
                    log.extend([&line, "\n"]);
                    if show {
                        // A closed standard error is no reason to stop the build.
                        let _ = writeln!(io::stderr(), "{line}");
                    }
                }
            }
        });
        let output = tools::spawn(command.stderr(writer));
        // The command holds our end of the pipe, and the reader stops only when that is closed.
        command.stderr(Stdio::null());
        output
    })?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }

    let hints = HINTS.iter().filter(|(symptom, _)| log.contains(symptom));
    let hints: String = hints.map(|(_, hint)| format!("\nhelp: {hint}")).collect();
    let diagnostics = if show {
        hints
    } else {
        format!("\n{}{hints}", log.trim_end())
    };
    Err(Error::Compile {
        package: package.to_owned(),
        diagnostics,
    })
}
