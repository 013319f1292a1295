//! Runs a build, and passes on cargo's diagnostics for the user's code.

use std::io::{self, BufRead, BufReader, IsTerminal, Write};
use std::process::{Command, Stdio};

use crate::error::Error;
use crate::process;

/// The first and last lines of each warning that cargo gives about our own arguments.
const NOISE: &[(&str, &str)] = &[
    // The private `cuda_std` also depends on `libm`.
    (
        "path override for crate `cuda_std",
        "overriding-dependencies.html",
    ),
    ("`-Z lockfile-path` has been stabilized", "always available"),
];

const NO_STD: &str =
    "the GPU has no `std`: turn off that crate's default features, or use a `no_std` one";

/// Compiler errors that do not name their cause, each with a remedy.
const HINTS: &[(&str, &str)] = &[
    (
        "unsupported library call",
        "LLVM cannot cast a float to `i128` or `u128` on the GPU: cast it to 64 bits first",
    ),
    ("can't find crate for `std`", NO_STD),
    ("unlinked crate `std`", NO_STD),
    (
        "register_attr",
        "delete `register_attr` from the crate's attributes: this build does not need it",
    ),
];

/// Runs the build of `package` and returns cargo's JSON messages. The rest of its output is shown, or kept for the error.
/// An error that mentions `cuda_std` gets `cuda_std_hint`.
pub(crate) fn run(
    command: &mut Command,
    package: &str,
    show: bool,
    cuda_std_hint: Option<String>,
) -> Result<String, Error> {
    let colour = show && io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    command.env("CARGO_TERM_COLOR", if colour { "always" } else { "never" });
    command.env("CARGO_TERM_QUIET", (!show).to_string());

    let mut log = String::new();
    let (reader, writer) = io::pipe().map_err(|cause| process::cannot_run(command, cause))?;
    let output = std::thread::scope(|scope| {
        scope.spawn(|| {
            let mut noise_end = None;
            for line in BufReader::new(reader).split(b'\n').map_while(Result::ok) {
                let line = String::from_utf8_lossy(&line);
                let starting = NOISE.iter().find(|(first, _)| line.contains(first));
                if let Some(last) = noise_end.or(starting.map(|(_, last)| last)) {
                    noise_end = (!line.contains(last)).then_some(last);
                } else if !(log.is_empty() && line.is_empty()) {
                    log.extend([&line, "\n"]);
                    if show {
                        // A closed standard error is no reason to stop the build.
                        let _ = writeln!(io::stderr(), "{line}");
                    }
                }
            }
        });
        let output = process::spawn(command.stderr(writer));
        // The command holds our end of the pipe, and the reader stops only when that is closed.
        command.stderr(Stdio::null());
        output
    })?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
    }

    let is_progress = |line: &&str| line.contains("Compiling") || line.contains("Checking");
    let errors: String = log.lines().filter(|line| !is_progress(line)).collect();
    let hints = HINTS
        .iter()
        .copied()
        .chain(cuda_std_hint.as_deref().map(|hint| ("cuda_std", hint)));
    let hints = hints.filter(|(symptom, _)| errors.contains(symptom));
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
