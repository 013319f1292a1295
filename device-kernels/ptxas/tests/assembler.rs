//! The assembler's process, with shell scripts in its place.

#![cfg(unix)]

use std::fs;
use std::os::unix::fs::PermissionsExt;

use gpu_ledger_ptxas::{Assembler, Error};

// One test, since it changes how the whole process handles a signal.
#[test]
fn every_outcome_is_reported_in_a_process_that_sigpipe_would_kill() {
    // SAFETY: this restores the default action, as a C program has it, and installs no handler.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("ptxas");
    let assembler = Assembler::new(&program, "sm_90a")
        .max_registers(Some(32))
        .max_threads(Some(256));
    let larger_than_a_pipe = "x".repeat(1 << 20);
    let run = |script: &str| {
        fs::write(&program, format!("#!/bin/sh\n{script}")).unwrap();
        fs::set_permissions(&program, fs::Permissions::from_mode(0o755)).unwrap();
        assembler.run(&larger_than_a_pipe)
    };

    assert!(matches!(
        assembler.run(&larger_than_a_pipe),
        Err(Error::Spawn(_))
    ));
    assert_eq!(
        run("echo bad >&2; exit 1").unwrap_err().to_string(),
        "ptxas refuses it: bad"
    );
    assert_eq!(
        run("exit 3").unwrap_err().to_string(),
        "ptxas refuses it: exit status: 3"
    );
    assert_eq!(
        run("echo $* $(wc -c) >&2").unwrap().text(),
        "-arch=sm_90a -maxrregcount=32 -maxntid=256 -v -o /dev/null - 1048576\n"
    );
}
