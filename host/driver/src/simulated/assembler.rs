//! Asks NVIDIA's assembler what only it knows: whether PTX is valid, and the registers it needs.

use std::io::Write;
use std::process::{Command, Stdio};

use gpu_ledger_sim::limits;

use super::{Result, refusal};
use crate::status;

const PTXAS_VARIABLE: &str = "GPU_LEDGER_PTXAS";

/// What `ptxas -v` said of a module.
pub(super) struct Assembled(String);

/// `None` unless the user has named a `ptxas`.
pub(super) fn assemble(ptx: &[u8]) -> Result<Option<Assembled>> {
    let Some(program) = std::env::var_os(PTXAS_VARIABLE).filter(|name| !name.is_empty()) else {
        return Ok(None);
    };
    let (major, minor) = limits::COMPUTE_CAPABILITY;
    let mut command = Command::new(&program);
    command.arg(format!("-arch=sm_{major}{minor}"));
    command.args(["-v", "-o", "/dev/null", "-"]);
    command.stdin(Stdio::piped()).stdout(Stdio::null());
    let spawned = command.stderr(Stdio::piped()).spawn();
    let output = spawned.and_then(|mut child| {
        let input = child.stdin.take();
        std::thread::scope(|scope| {
            // If it stops reading, its status says why.
            scope.spawn(|| input.map(|mut input| input.write_all(ptx)));
            child.wait_with_output()
        })
    });
    let output = output.map_err(|error| {
        let detail = format!("cannot run {program:?}, which {PTXAS_VARIABLE} names: {error}");
        refusal(status::JIT_COMPILER_NOT_FOUND, detail)
    })?;
    let log = String::from_utf8_lossy(&output.stderr);
    if !output.status.success() {
        let detail = format!("ptxas refuses it: {}", log.trim());
        return Err(refusal(status::INVALID_PTX, detail));
    }
    Ok(Some(Assembled(log.into())))
}

impl Assembled {
    /// It is an error if the log leaves the kernel out, which would then be launched unchecked.
    pub(super) fn registers(&self, kernel: &str) -> Result<u32> {
        let count = || {
            let (_, rest) = self.0.split_once(&format!("entry function '{kernel}'"))?;
            let (count, _) = rest.split_once(": Used ")?.1.split_once(" register")?;
            count.parse().ok()
        };
        count().ok_or_else(|| {
            let detail = format!("{PTXAS_VARIABLE} did not say how many registers `{kernel}` uses");
            refusal(status::INVALID_PTX, detail)
        })
    }
}
