//! A `Window` around cudarc, in a plain `cargo test`.

use cudarc::driver::{CudaContext, DriverError, LaunchConfig, PushKernelArg};
use cudarc::nvrtc::Ptx;
use gpu_ledger::{Budget, Counter, Outcome, Verdict, Window};

fn steps(downloads: bool) -> Result<Outcome, DriverError> {
    gpu_ledger::allow_simulator();
    let context = CudaContext::new(0)?;
    let stream = context.new_stream()?;
    let module = context.load_module(Ptx::from_src(include_str!("../../add_one.ptx")))?;
    let kernel = module.load_function("add_one")?;
    let mut values = stream.clone_htod(&[0_u32; 16])?;
    let config = LaunchConfig {
        grid_dim: (1, 1, 1),
        block_dim: (16, 1, 1),
        shared_mem_bytes: 0,
    };

    let window = Window::open("steps", Budget::resident());
    for _ in 0..3 {
        // SAFETY: the kernel takes one value for each thread.
        unsafe {
            stream
                .launch_builder(&kernel)
                .arg(&mut values)
                .launch(config)
        }?;
        if downloads {
            stream.clone_dtoh(&values)?; // the leak
        }
    }
    let outcome = window.close();
    assert_eq!(stream.clone_dtoh(&values)?, [3; 16]);
    Ok(outcome)
}

#[test]
fn a_resident_loop_passes() {
    let outcome = steps(false).unwrap();
    outcome.assert_pass();
    assert_eq!(outcome.totals().launches, 3);
}

#[test]
fn a_download_fails_with_the_users_line() {
    let outcome = steps(true).unwrap();
    assert_eq!(
        (outcome.verdict(), outcome.totals().dtoh_bytes),
        (Verdict::Fail, 3 * 64)
    );
    let report = outcome.report();
    let site = report.windows[0]
        .offenders(Counter::DtohCalls)
        .next()
        .unwrap();
    let line = include_str!("window.rs")
        .lines()
        .nth(site.line.unwrap() as usize - 1);
    assert!(
        site.file.as_ref().unwrap().ends_with("window.rs")
            && line.unwrap().ends_with("// the leak"),
        "{outcome}"
    );
}

/// NVIDIA's driver goes by the same name, and must still be reached.
#[test]
fn the_calls_reach_a_real_driver() {
    let folder = env!("CARGO_TARGET_TMPDIR");
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/../mock_driver.c");
    let mut compile = std::process::Command::new("cc");
    compile
        .args(["-shared", "-fPIC", source, "-o", "libcuda.so.1"])
        .current_dir(folder);
    assert!(compile.status().unwrap().success());
    let mut command = std::process::Command::new(std::env::current_exe().unwrap());
    command
        .args(["--ignored", "on_the_mock"])
        .env("LD_LIBRARY_PATH", folder)
        .env("GPU_LEDGER_DEVICE", "cuda");
    let output = String::from_utf8(command.output().unwrap().stdout).unwrap();
    assert!(
        output.contains("cuMemcpyDtoH_v2\n") && output.contains("1 passed"),
        "{output}"
    );
}

#[test]
#[ignore = "the test above runs it"]
fn on_the_mock() {
    use cudarc::driver::result;
    result::init().unwrap();
    let window = Window::open("download", Budget::new().max(Counter::DtohCalls, 1));
    // SAFETY: the mock follows no pointer.
    unsafe { result::memcpy_dtoh_sync(&mut [0_u8; 4], 1 << 60) }.unwrap();
    let outcome = window.close();
    outcome.assert_pass();
    assert_eq!(outcome.totals().dtoh_bytes, 4);
}
