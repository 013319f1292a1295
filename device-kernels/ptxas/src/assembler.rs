//! One run of `ptxas`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};
use std::thread;

use crate::log::Log;

/// Why a module was not assembled.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The program could not be run.
    #[error("cannot run ptxas: {0}")]
    Spawn(io::Error),
    /// It failed. The text is its standard error, or its exit status if it printed nothing.
    #[error("ptxas refuses it: {0}")]
    Refused(String),
}

/// A `ptxas` and its options.
#[derive(Debug, Clone)]
#[must_use]
pub struct Assembler {
    program: PathBuf,
    architecture: String,
    max_registers: Option<u32>,
    max_threads: Option<u32>,
    cubin: PathBuf,
}

impl Assembler {
    /// Uses `program` to make code for `architecture`, such as `sm_90` or `sm_90a`.
    pub fn new(program: impl Into<PathBuf>, architecture: impl Into<String>) -> Self {
        Self {
            program: program.into(),
            architecture: architecture.into(),
            max_registers: None,
            max_threads: None,
            cubin: if cfg!(windows) { "NUL" } else { "/dev/null" }.into(),
        }
    }

    /// Limits the registers of each thread.
    pub fn max_registers(mut self, limit: Option<u32>) -> Self {
        self.max_registers = limit;
        self
    }

    /// Uses few enough registers for a block of this many threads to fit.
    pub fn max_threads(mut self, limit: Option<u32>) -> Self {
        self.max_threads = limit;
        self
    }

    /// Writes the machine code to `file`. By default it is discarded.
    pub fn cubin(mut self, file: impl Into<PathBuf>) -> Self {
        self.cubin = file.into();
        self
    }

    /// Assembles a module.
    pub fn run(&self, ptx: &str) -> Result<Log, Error> {
        let mut command = Command::new(&self.program);
        command
            .arg(format!("-arch={}", self.architecture))
            .args(self.max_registers.map(|n| format!("-maxrregcount={n}")))
            .args(self.max_threads.map(|n| format!("-maxntid={n}")))
            .args(["-v", "-o"])
            .arg(&self.cubin)
            .arg("-");
        let output = run_with_input(command, ptx.as_bytes()).map_err(Error::Spawn)?;
        let text = String::from_utf8_lossy(&output.stderr);
        match text.trim() {
            _ if output.status.success() => Ok(Log::parse(text.into_owned())),
            "" => Err(Error::Refused(output.status.to_string())),
            text => Err(Error::Refused(text.to_owned())),
        }
    }
}

/// A write to a pipe with no reader raises SIGPIPE, which kills a host program that is not written in Rust. So this
/// keeps the reading end open too, and drains whatever the child left unread.
fn run_with_input(mut command: Command, input: &[u8]) -> io::Result<Output> {
    let (mut reader, mut writer) = io::pipe()?;
    command
        .stdin(reader.try_clone()?)
        .stdout(Stdio::null())
        .stderr(Stdio::piped());
    thread::scope(|scope| {
        let feeder = thread::Builder::new().spawn_scoped(scope, move || writer.write_all(input))?;
        let output = command.output();
        io::copy(&mut reader, &mut io::sink())?;
        feeder.join().expect("writing to a pipe does not panic")?;
        output
    })
}
