//! `gpu-ledger run` on a `cust` program that links our library: this test binary.

mod running;

use gpu_ledger::cust::prelude::*;
use gpu_ledger::cust::{self, error::CudaResult};
use running::{Run, expect_three_steps};

#[test]
fn three_steps() -> CudaResult<()> {
    gpu_ledger::allow_simulator();
    let _context = cust::quick_init()?;
    let module = Module::from_ptx(include_str!("clients/add_one.ptx"), &[])?;
    let stream = Stream::new(StreamFlags::DEFAULT, None)?;
    let values = DeviceBuffer::from_slice(&[0_u32; 16])?;
    for step in 0..3 {
        let _range = nvtx::range!("step");
        // SAFETY: the kernel takes one value for each thread.
        unsafe { launch!(module.add_one<<<1, 16, 0, stream>>>(values.as_device_ptr())) }?;
        if step == 2 {
            assert_eq!(values.as_host_vec()?, [3; 16]);
        }
    }
    Ok(())
}

#[test]
fn declarations() -> CudaResult<()> {
    gpu_ledger::allow_simulator();
    let _context = cust::quick_init()?;
    let shape = gpu_ledger::launch_metadata(|| DeviceBuffer::from_slice(&[4_u32, 4]))?;
    gpu_ledger::cpu_fallback("too small");
    assert_eq!(shape.as_host_vec()?, [4, 4]);
    Ok(())
}

/// Its downloads reach the boundary with the same stack but for one return address.
#[test]
fn downloads_from_two_lines() -> CudaResult<()> {
    gpu_ledger::allow_simulator();
    let _context = cust::quick_init()?;
    let (values, mut host) = (DeviceBuffer::from_slice(&[7_u32])?, [0]);
    for step in 0..100 {
        values.copy_to(&mut host)?; // each step
        if step % 25 == 24 {
            values.copy_to(&mut host)?; // now and then
        }
    }
    assert_eq!(host, [7]);
    Ok(())
}

fn own_test(name: &str) -> Run {
    Run::of(std::env::current_exe().unwrap()).args(["--exact", name])
}

#[test]
fn a_linked_program_is_counted_once_and_has_its_ranges() {
    expect_three_steps(own_test("three_steps"), 1);
    let without_preload = Run::of("env").args(["LD_PRELOAD="]);
    let this = without_preload.args([std::env::current_exe().unwrap()]);
    expect_three_steps(this.args(["--exact", "three_steps"]), 1);
}

#[test]
fn a_violation_names_the_users_line_and_not_custs() {
    let run = own_test("three_steps").budget("[total]\ndtoh_calls = 0");
    run.finish().expect_line(
        "run_linked.rs",
        include_str!("run_linked.rs"),
        "as_host_vec",
    );
}

#[test]
fn a_stack_that_was_seen_before_is_not_taken_for_another() {
    let outcome = own_test("downloads_from_two_lines")
        .budget("[total]\ndtoh_calls = 0")
        .finish();
    let offenders = outcome.report["violations"][0]["offenders"]
        .as_array()
        .unwrap()
        .iter();
    let lines = Vec::from_iter(include_str!("run_linked.rs").lines());
    let found = offenders.map(|site| {
        let line = lines[site["line"].as_u64().unwrap() as usize - 1];
        (
            line.rsplit("// ").next().unwrap(),
            site["count"].as_u64().unwrap(),
        )
    });
    assert_eq!(
        Vec::from_iter(found),
        [("each step", 100), ("now and then", 4)]
    );
}

#[test]
fn what_a_linked_program_declares_is_reported() {
    let outcome = own_test("declarations")
        .budget("[total]\ncpu_fallbacks = 1")
        .finish();
    outcome.expect(0, "pass", "");
    let counters = ["metadata_bytes", "htod_calls", "cpu_fallbacks"];
    assert_eq!(counters.map(|name| outcome.total(name)), [8, 0, 1]);
    assert!(outcome.report.to_string().contains("too small"));
}
