//! Asks NVIDIA's assembler what only it knows: whether PTX is valid, and the registers it needs.

use std::io::Write;
use std::mem::MaybeUninit;
use std::process::{Command, Stdio};

use gpu_ledger_sim::limits;

use super::{Result, refusal};
use crate::status;

const PTXAS_VARIABLE: &str = "GPU_LEDGER_PTXAS";

/// What a program has asked of the compiler, to make its blocks fit.
#[derive(Clone, Copy, Default)]
pub(super) struct Tuning {
    pub(super) max_registers: Option<u32>,
    pub(super) threads_per_block: Option<u32>,
}

/// What `ptxas -v` said of a module.
pub(super) struct Assembled(String);

/// `None` unless the user has named a `ptxas`.
pub(super) fn assemble(ptx: &str, tuning: Tuning) -> Result<Option<Assembled>> {
    let Some(program) = std::env::var_os(PTXAS_VARIABLE).filter(|name| !name.is_empty()) else {
        return Ok(None);
    };
    let (major, minor) = limits::COMPUTE_CAPABILITY;
    let mut command = Command::new(&program);
    // With the suffix it takes PTX that is for this architecture alone, as well as any other.
    command.arg(format!("-arch=sm_{major}{minor}a"));
    command.args(
        tuning
            .max_registers
            .map(|most| format!("-maxrregcount={most}")),
    );
    command.args(
        tuning
            .threads_per_block
            .map(|most| format!("-maxntid={most}")),
    );
    command.args(["-v", "-o", "/dev/null", "-"]);
    command.stdin(Stdio::piped()).stdout(Stdio::null());
    let spawned = command.stderr(Stdio::piped()).spawn();
    let output = spawned.and_then(|mut child| {
        let input = child.stdin.take();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                // If it stops reading, its status says why.
                block_broken_pipe_signal();
                input.map(|mut input| input.write_all(ptx.as_bytes()))
            });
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

/// For this thread. The signal would kill a program that is not written in Rust.
fn block_broken_pipe_signal() {
    let mut signals = MaybeUninit::<libc::sigset_t>::uninit();
    // SAFETY: the first call fills the set.
    unsafe {
        libc::sigemptyset(signals.as_mut_ptr());
        libc::sigaddset(signals.as_mut_ptr(), libc::SIGPIPE);
        libc::pthread_sigmask(libc::SIG_BLOCK, signals.as_ptr(), std::ptr::null_mut());
    }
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
