//! What a window costs. It is a test binary of its own, since it reads the peak memory of its children.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::process::{Command, Stdio};

/// The most memory that any child has had resident so far.
fn peak_bytes() -> i64 {
    // SAFETY: all zeros are a valid `rusage`, and the pointer is to a live local.
    unsafe {
        let mut usage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage.ru_maxrss * 1024
    }
}

#[test]
fn a_window_takes_under_a_kilobyte_in_every_format() {
    const WINDOWS: i64 = 4000;
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("budget"), "[window.step]\nsyncs = 1").unwrap();
    let check_all = |steps: i64| {
        let mut trace = BufWriter::new(File::create(folder.path().join("trace")).unwrap());
        for step in 0..steps {
            let rest = format!(r#""ph":"X","pid":1,"tid":1,"ts":{},"dur":1"#, 1 + 2 * step);
            let lead = if step == 0 { '[' } else { ',' };
            writeln!(
                trace,
                r#"{lead}{{"cat":"user_annotation","name":"step",{rest}}},"#
            )
            .unwrap();
            writeln!(
                trace,
                r#"{{"cat":"cuda_runtime","name":"cudaDeviceSynchronize",{rest}}}"#
            )
            .unwrap();
        }
        writeln!(trace, "]").unwrap();
        drop(trace);
        for arguments in [
            "trace -o saved.json",
            "saved.json -f junit",
            "trace -f markdown",
            "trace -f perfetto",
        ] {
            let mut command = Command::new(env!("CARGO_BIN_EXE_gpu-ledger"));
            command
                .args(["check", "-b", "budget"])
                .args(arguments.split(' '));
            let output = command
                .current_dir(&folder)
                .stdout(Stdio::null())
                .output()
                .unwrap();
            assert!(output.status.success(), "{output:?}");
        }
        peak_bytes()
    };
    let (few, many) = (check_all(WINDOWS), check_all(2 * WINDOWS));
    let each = (many - few) / WINDOWS;
    assert!((100..1000).contains(&each), "{each} bytes");
}
