//! What only a fresh process can show: the choice of backend, broken drivers, and fatal faults.

use std::path::Path;
use std::process::Command;

use gpu_ledger_tests::stand_in;

/// Runs the probe, which must not panic or abort, and returns its standard output and error.
fn probe(
    arguments: &[&str],
    set_up: impl FnOnce(&mut Command) -> &mut Command,
) -> (String, String) {
    let mut command = Command::new(stand_in::relocated(env!("CARGO_BIN_EXE_probe")));
    let output = set_up(command.args(arguments)).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    (
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

/// With `folder` first on the loader's path, and `variables` as the only settings.
fn probe_with(folder: &Path, task: &str, variables: &[(&str, &str)]) -> (String, String) {
    probe(&[task], |command| {
        command
            .env_remove("GPU_LEDGER_DEVICE")
            .env_remove("GPU_LEDGER_LIBCUDA");
        command
            .env("LD_LIBRARY_PATH", folder)
            .envs(variables.iter().copied())
    })
}

fn without_driver(task: &str, variables: &[(&str, &str)]) -> (String, String) {
    let has_driver = gpu_ledger_driver::probe_nvidia().is_ok();
    let folder = if has_driver {
        stand_in::marked_folder()
    } else {
        "/nonexistent".into()
    };
    probe_with(&folder, task, variables)
}

#[track_caller]
fn assert_says(text: &str, parts: &[&str]) {
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in: {text}");
    }
}

#[test]
fn field_reports_9_and_13_a_missing_driver_is_a_typed_error_unless_the_simulator_is_allowed() {
    assert_says(
        &without_driver("strict", &[]).0,
        &["Start(NoDriver", "allow_simulator()"],
    );
    assert_says(
        &without_driver("plain", &[]).0,
        &["no CUDA driver is installed"],
    );
    assert_says(
        &without_driver("allow", &[("GPU_LEDGER_DEVICE", "cuda")]).0,
        &["Start(NoDriver"],
    );
}

#[test]
fn falling_to_the_simulator_is_said_once_and_choosing_it_is_not() {
    for (task, device, notices) in [
        ("allow", "", 1),
        ("strict", "auto", 1),
        ("strict", " SIM ", 0),
    ] {
        let (out, err) = without_driver(task, &[("GPU_LEDGER_DEVICE", device)]);
        assert_eq!(out.trim(), "Some(Simulator)");
        assert_eq!(err.matches("simulator").count(), notices, "{err}");
    }
}

#[test]
fn an_installed_driver_wins_over_an_allowed_simulator() {
    assert_eq!(
        probe_with(&stand_in::folder(), "allow", &[]),
        ("Some(Cuda)\n".into(), String::new())
    );
}

#[test]
fn our_own_library_is_not_taken_for_a_driver() {
    assert_says(
        &probe_with(&stand_in::marked_folder(), "strict", &[]).0,
        &["Start(NoDriver"],
    );
}

#[test]
fn field_report_9_a_broken_or_hidden_device_never_falls_to_the_simulator() {
    for (fault, says) in [
        (
            "init=803",
            &["Start(BrokenDriver", "803", "different versions"][..],
        ),
        ("init=1234", &["Start(BrokenDriver", "1234"]),
        ("init=100", &["Start(NoDevice"]),
        ("devices=0", &["Start(NoDevice", "CUDA_VISIBLE_DEVICES"]),
    ] {
        assert_says(
            &probe_with(&stand_in::folder(), "allow", &[("STAND_IN_FAULT", fault)]).0,
            says,
        );
    }
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("libcuda.so.1"), "not a library").unwrap();
    assert_says(
        &probe_with(folder.path(), "allow", &[]).0,
        &["Start(BrokenDriver", "too short"],
    );
    let named = [("GPU_LEDGER_LIBCUDA", "/nonexistent/libcuda.so.1")];
    assert_says(
        &without_driver("allow", &named).0,
        &["Start(BrokenDriver", "/nonexistent"],
    );
}

#[test]
fn a_mistyped_device_is_refused() {
    let (out, _) = without_driver("allow", &[("GPU_LEDGER_DEVICE", "gpu")]);
    assert_says(&out, &["Start(BadChoice", "cuda, sim or auto"]);
}

#[test]
fn a_drivers_time_is_converted_and_a_nan_is_a_typed_error() {
    let time = |fault| probe_with(&stand_in::folder(), "time", &[("STAND_IN_FAULT", fault)]).0;
    assert_says(
        &time(""),
        &["cuda_event_pairs: 1, timing_sync_ops: 1, kernel_elapsed_nanos: 250000"],
    );
    assert_says(&time("elapsed=NaN"), &["InvalidElapsed", "NaN ms"]);
    assert_says(&time("elapsed=-1"), &["InvalidElapsed", "-1 ms"]);
}

#[test]
fn an_out_of_bounds_kernel_is_a_typed_error_and_no_pass() {
    let (out, _) = probe(&["out-of-bounds"], |command| command);
    assert_says(
        &out,
        &[
            "DeviceFault(CallError",
            "illegal address",
            "fault: inconclusive",
            "device_fault",
        ],
    );
}

#[test]
fn a_loaded_cuda_library_makes_a_window_inconclusive() {
    let folder = tempfile::tempdir().unwrap();
    let library = folder.path().join("libcublas.so.12");
    std::fs::copy(stand_in::folder().join("libcuda.so.1"), &library).unwrap();
    let (out, _) = probe(&["client", library.to_str().unwrap()], |command| command);
    assert_says(
        &out,
        &["INCONCLUSIVE", "other_driver_client", "libcublas.so.12"],
    );
}

#[test]
fn code_that_loads_the_driver_itself_makes_a_simulated_window_inconclusive() {
    let (out, _) = probe(&["client", "libcuda.so.1"], |command| {
        command
            .env("GPU_LEDGER_DEVICE", "sim")
            .env("LD_LIBRARY_PATH", stand_in::folder())
    });
    assert_says(&out, &["INCONCLUSIVE", "loaded the driver by itself"]);
}

#[test]
fn a_budget_that_is_never_checked_says_so() {
    assert_says(
        &probe(&["dropped"], |command| command).1,
        &["\"forgotten\" was dropped without close()"],
    );
}

fn simulate(task: &[&str], ptxas: &str) -> String {
    let variables = [("GPU_LEDGER_DEVICE", "sim"), ("GPU_LEDGER_PTXAS", ptxas)];
    probe(task, |command| command.envs(variables)).0
}

#[test]
fn a_fault_on_the_simulator_ends_all_work_in_the_process() {
    assert_says(
        &simulate(&["new-context-after-fault"], ""),
        &["Err(IllegalAddress), then CUDA_ERROR_ILLEGAL_ADDRESS"],
    );
}

#[test]
fn a_ptxas_that_gives_no_answer_fails_the_load() {
    assert_eq!(simulate(&["hungry", "1024"], ""), "()\n");
    for (ptxas, says) in [
        ("no-such-ptxas", "which GPU_LEDGER_PTXAS names"),
        ("false", "ptxas refuses it"),
        ("true", "did not say how many registers `hungry` uses"),
    ] {
        assert_says(&simulate(&["hungry"], ptxas), &[says]);
    }
}

#[test]
#[ignore = "needs ptxas on PATH"]
fn with_ptxas_a_block_that_needs_too_many_registers_is_refused() {
    assert_eq!(simulate(&["hungry", "512"], "ptxas"), "()\n");
    assert_eq!(simulate(&["hungry-but-capped"], "ptxas"), "1024\n");
    assert_says(
        &simulate(&["hungry", "1024"], "ptxas"),
        &["code 701", "a block can have 512 threads, not 1024"],
    );
}
