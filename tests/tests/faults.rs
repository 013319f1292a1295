//! What the author of a failing test sees of a kernel's fault.

use std::process::Command;

use gpu_ledger_tests::Rig;

/// Only the test below runs these two, in a process of their own.
#[test]
#[ignore = "it faults on purpose"]
fn a_guilty_test() {
    let rig = Box::leak(Box::new(Rig::new()));
    rig.launch_on(rig.values.as_device_ptr().as_raw() + 4)
        .unwrap();
    assert!(rig.stream.synchronize().is_err());
    rig.stream.synchronize().unwrap();
}

#[test]
#[ignore = "it inherits that fault"]
fn an_innocent_test() {
    Rig::new().download();
}

#[test]
fn a_fault_is_explained_once_and_later_tests_are_told_that_they_inherit_it() {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command
        .args(["--ignored", "--test-threads=1"])
        .env("GPU_LEDGER_DEVICE", "sim");
    let output = String::from_utf8(command.output().unwrap().stdout).unwrap();
    let (guilty, innocent) = output
        .split_once("---- an_innocent_test stdout")
        .expect(&output);
    assert_eq!(guilty.matches("gpu-ledger: ").count(), 1, "{output}");
    assert!(
        guilty.contains("out-of-bounds read") && guilty.contains("reduce_sum"),
        "{output}"
    );
    assert_eq!(innocent.matches("gpu-ledger: ").count(), 1, "{output}");
    assert!(
        innocent.contains("inherits an earlier fault, first seen in `a_guilty_test`"),
        "{output}"
    );
}
