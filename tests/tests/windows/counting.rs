//! What each kind of work counts as, and what is found to be waste.

use super::*;

#[test]
fn every_counter_moves_by_what_was_done() {
    let rig = Rig::new();
    let window = Window::builder("all").time_kernels().open();
    let mut copy = DeviceBuffer::<u32>::zeroed(Rig::LEN).unwrap();
    rig.upload(10);
    gpu_ledger::launch_metadata(|| rig.upload(3));
    copy.copy_from(&rig.values).unwrap();
    rig.download();
    rig.launch();
    rig.launch();
    rig.stream.synchronize().unwrap();
    gpu_ledger::cpu_fallback("why");
    drop(copy);
    let outcome = window.close();
    let kernel_nanos = outcome.kernel_timing().unwrap().kernel_elapsed_nanos;
    let expected = Totals::ZERO
        .plus(HtodCalls, 1)
        .plus(HtodBytes, 40)
        .plus(MetadataCalls, 1)
        .plus(MetadataBytes, 12)
        .plus(DtohCalls, 1)
        .plus(DtohBytes, 8)
        .plus(DtodCalls, 1)
        .plus(DtodBytes, 1024)
        .plus(Launches, 2)
        .plus(LaunchCalls, 2)
        .plus(KernelNanos, kernel_nanos)
        .plus(Syncs, 5)
        .plus(RoundTrips, 1)
        .plus(Allocs, 1)
        .plus(AllocBytes, 1024)
        .plus(PeakBytes, 1024)
        .plus(CpuFallbacks, 1);
    assert_eq!(*outcome.totals(), expected);
    assert!(kernel_nanos > 0);
    assert_eq!(outcome.verdict(), Verdict::Inconclusive, "it has no budget");
}

#[test]
fn a_large_upload_cannot_pass_for_metadata() {
    let rig = Rig::new();
    let mut buffer = DeviceBuffer::<u8>::zeroed(4097).unwrap();
    let window = observe();
    gpu_ledger::launch_metadata(|| {
        buffer.index(..4096).copy_from(&[0; 4096]).unwrap();
        buffer.copy_from(&[0; 4097]).unwrap();
        rig.download();
    });
    let totals = window.totals();
    assert_eq!(
        (totals.metadata_bytes, totals.htod_bytes, totals.dtoh_calls),
        (4096, 4097, 1)
    );
}

#[test]
fn a_kernel_on_pinned_or_managed_memory_is_inconclusive() {
    let rig = Rig::new();
    let pinned = LockedBuffer::new(&1_u32, Rig::LEN).unwrap();
    let mut managed = UnifiedBuffer::new(&1_u32, Rig::LEN).unwrap();
    for address in [
        pinned.as_ptr() as u64,
        managed.as_unified_ptr().as_raw() as u64,
    ] {
        let window = Window::open("zero copy", Budget::resident());
        rig.launch_on(address).unwrap();
        let outcome = window.close();
        assert_eq!(outcome.verdict(), Verdict::Inconclusive);
        assert!(outcome.gaps().contains(Gap::HostMemory));
    }
    assert_eq!(rig.download(), 512);
    assert_next_window_is_clean(&rig);
}

#[test]
fn the_simulator_sees_a_host_pointer_that_is_stored_on_the_device() {
    const CHASE: &str = ".version 7.0\n.target sm_70\n.address_size 64
        .visible .entry chase(.param .u64 table) {
            .reg .u64 %a, %b; ld.param.u64 %a, [table]; ld.u64 %b, [%a]; st.u64 [%b], %a; ret; }";
    let rig = Rig::new();
    let pinned = LockedBuffer::new(&0_u64, 1).unwrap();
    let mut table = DeviceBuffer::from_slice(&[rig.total.as_device_ptr().as_raw()]).unwrap();
    let (module, stream) = (Module::from_ptx(CHASE, &[]).unwrap(), &rig.stream);
    let window = Window::open("chase", Budget::resident());
    // The second launch has the same arguments as the first, which stayed on the device.
    for _ in 0..2 {
        // SAFETY: the table holds the address of one `u64`.
        unsafe { launch!(module.chase<<<1, 1, 0, stream>>>(table.as_device_ptr())) }.unwrap();
        table.copy_from(&[pinned.as_ptr() as u64]).unwrap();
    }
    let seen = window.close().gaps().contains(Gap::HostMemory);
    stream.synchronize().unwrap();
    assert_eq!(pinned[0], table.as_device_ptr().as_raw());
    // On a GPU this is a documented blind spot.
    assert_eq!(seen, gpu_ledger::backend() == Some(Backend::Simulator));
}

#[test]
fn a_module_global_is_copied_like_any_device_memory() {
    let _rig = Rig::new();
    let ptx = ".version 7.0\n.target sm_70\n.address_size 64\n.visible .global .u32 knob = 5;";
    let module = Module::from_ptx(ptx, &[]).unwrap();
    let mut value = 0;
    let window = observe();
    let mut knob = module.get_global::<u32>(c"knob").unwrap();
    knob.copy_from(&9).unwrap();
    knob.copy_to(&mut value).unwrap();
    assert_eq!(
        (
            value,
            window.totals().htod_bytes,
            window.totals().dtoh_bytes
        ),
        (9, 4, 4)
    );
}

#[test]
fn waste_is_found_with_no_budget() {
    let rig = Rig::new();
    let findings = |hash: bool, turn: &dyn Fn()| {
        let builder = Window::builder("loop");
        let window = if hash {
            builder.hash_contents()
        } else {
            builder
        }
        .open();
        for _ in 0..10 {
            turn();
            rig.launch();
        }
        Vec::from_iter(window.close().findings().iter().map(|finding| finding.kind))
    };
    assert_eq!(findings(true, &|| {}), []);
    assert_eq!(
        findings(false, &|| drop(DeviceBuffer::<u8>::zeroed(64))),
        [FindingKind::AllocationInLoop]
    );
    assert_eq!(
        findings(true, &|| rig.upload(100)),
        [FindingKind::RepeatedUpload]
    );
    assert_eq!(findings(false, &|| rig.upload(100)), []);
    let echo = || rig.total.index(..).copy_from(&[rig.download()]).unwrap();
    assert_eq!(
        findings(true, &echo),
        [FindingKind::DownloadInLoop, FindingKind::EchoedUpload]
    );
}

#[test]
fn a_fallback_made_on_the_lent_telemetry_reaches_the_window() {
    let window = observe();
    gpu_ledger::telemetry_with(|telemetry| telemetry.record_cpu_fallback("lent"));
    gpu_ledger::telemetry_reset();
    assert_eq!(
        window.close().report().windows[0].fallback_reasons,
        ["lent"]
    );
}

#[test]
fn a_round_trip_spans_two_turns_but_not_the_end_of_the_warm_up() {
    let rig = Rig::new();
    let mut steps = Window::builder("step")
        .budget(Budget::new().max(RoundTrips, 0))
        .iterations(1);
    for _ in 0..5 {
        steps.run(|_| (rig.launch(), rig.download()));
    }
    let outcome = steps.finish();
    assert_eq!(
        (outcome.verdict(), outcome.totals().round_trips),
        (Verdict::Fail, 3)
    );
}
