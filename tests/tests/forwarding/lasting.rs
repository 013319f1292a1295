//! Calls whose effect lasts for the rest of the process. Each case runs in a process of its own.

use std::process::Command;

use gpu_ledger_driver::parameter_list;

use super::*;

/// Runs `test`, the calling test, again for each of its cases, with `STAND_IN_FAULT` set to `fault`.
fn each_alone<T>(test: &str, fault: &str, cases: &[T], check: impl Fn(&T)) {
    const CASE: &str = "GPU_LEDGER_TEST_CASE";
    if let Ok(case) = std::env::var(CASE) {
        return check(&cases[case.parse::<usize>().unwrap()]);
    }
    for case in 0..cases.len() {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["--exact", &format!("lasting::{test}")]);
        command
            .env(CASE, case.to_string())
            .env("STAND_IN_FAULT", fault);
        let output = String::from_utf8(command.output().unwrap().stdout).unwrap();
        assert!(output.contains("ok. 1 passed"), "case {case}: {output}");
    }
}

/// A list of calls, each with what should follow from it.
macro_rules! cases {
    ($($call:expr => $expected:expr;)+) => {
        [$(((|| unsafe { $call }) as fn() -> CUresult, $expected)),+]
    };
}

/// The start of a C struct, with the rest zero.
fn begins<T>(words: &[u32]) -> *mut T {
    let mut whole = vec![0_u64; 32];
    for (index, &word) in words.iter().enumerate() {
        whole[index / 2] |= u64::from(word) << (index % 2 * 32);
    }
    whole.leak().as_mut_ptr().cast()
}

fn pinned() -> u64 {
    get(|out| unsafe { cuMemAllocHost_v2(out, BYTES) }) as u64
}

fn on_device() -> u64 {
    get(|out| unsafe { cuMemAlloc_v2(out, BYTES) })
}

unsafe fn texture(kind: u32, address: u64) -> CUresult {
    let resource = begins(&[kind, 0, address as u32, (address >> 32) as u32]);
    unsafe { cuTexObjectCreate(&mut 0, resource, null_mut(), null_mut()) }
}

/// Whether `gap` follows from a launch, a copy and a fill on the device, an async copy on the
/// device, an async download, and a blocking one.
fn leave(gap: Gap, rig: &Rig) -> [bool; 6] {
    let (dev, pin, s) = (address(rig), pinned(), rig.stream.as_inner());
    let calls: [&dyn Fn(); 6] = unsafe {
        [
            &|| rig.launch(),
            &|| ok(cuMemcpyDtoD_v2(dev + 64, dev, BYTES)),
            &|| ok(cuMemsetD32_v2(dev, 0, 1)),
            &|| ok(cuMemcpyDtoDAsync_v2(dev + 64, dev, BYTES, s)),
            &|| ok(cuMemcpyDtoHAsync_v2(pin as _, dev, BYTES, s)),
            &|| ok(cuMemcpy(pin, dev, BYTES)),
        ]
    };
    calls.map(|call| observe(|| (0..2).for_each(|_| call())).gaps().contains(gap))
}

const NONE: [bool; 6] = [false; 6];

#[test]
fn physical_memory_on_the_host_leaves_a_gap_on_host_allocs() {
    let cases = cases! {
        cuMemCreate(&mut 0, 8, begins(&[1, 0, 1]), 0) => false;
        cuMemCreate(&mut 0, 8, begins(&[1, 0, 3]), 0) => true;
        {
            ok(cuMemPoolCreate(&mut null_mut(), begins(&[1, 0, 3])));
            cuMemAllocAsync(&mut 0, 8, null_mut())
        } => true;
    };
    each_alone(
        "physical_memory_on_the_host_leaves_a_gap_on_host_allocs",
        "",
        &cases,
        |(call, expected)| {
            let _rig = rig();
            let touched = observe(|| ok(call())).gaps().get(Gap::HostMemory);
            assert_eq!(touched.contains(gpu_ledger::Counter::HostAllocs), *expected);
        },
    );
}

#[test]
fn host_memory_behind_a_device_address() {
    const LAUNCHES: [bool; 6] = [true, false, false, false, false, false];
    // A blocking download is counted in full wherever its source lies.
    const MOST: [bool; 6] = [true, true, true, true, true, false];
    // Allocation types, then location types.
    const FIXED: u32 = 1;
    const MANAGED: u32 = 2;
    const DEVICE: u32 = 1;
    const HOST: u32 = 2;
    const PART_OF_DEVICE: u32 = 6;
    let cases = cases! {
        cuMemPoolCreate(&mut null_mut(), begins(&[FIXED, 0, DEVICE])) => NONE;
        cuMemPoolCreate(&mut null_mut(), begins(&[FIXED, 0, PART_OF_DEVICE])) => NONE;
        cuMemPoolCreate(&mut null_mut(), begins(&[FIXED, 0, HOST])) => MOST;
        cuMemPoolCreate(&mut null_mut(), begins(&[MANAGED, 0, DEVICE])) => MOST;
        cuMemCreate(&mut 0, 8, begins(&[FIXED, 0, HOST]), 0) => MOST;
        cuMemGetDefaultMemPool(&mut 0, &[DEVICE, 0], FIXED) => NONE;
        cuMemGetDefaultMemPool(&mut 0, &[HOST, 0], FIXED) => MOST;
        cuImportExternalMemory(&mut null_mut(), null_mut()) => MOST;
        cuModuleGetGlobal_v2(&mut 0, &mut 0, null_mut(), c"plain".as_ptr()) => NONE;
        cuModuleGetGlobal_v2(&mut 0, &mut 0, null_mut(), c"managed".as_ptr()) => MOST;
        cuLibraryGetManaged(&mut 0, &mut 0, null_mut(), c"managed".as_ptr()) => MOST;
        texture(0, pinned()) => NONE;
        texture(2, pinned()) => LAUNCHES;
        texture(3, on_device()) => NONE;
        cuTexRefSetAddress_v2(&mut 0, null_mut(), pinned(), 8) => LAUNCHES;
    };
    each_alone(
        "host_memory_behind_a_device_address",
        "",
        &cases,
        |(call, expected)| {
            let rig = rig();
            ok(call());
            assert_eq!(leave(Gap::HostMemory, &rig), *expected);
        },
    );
}

#[test]
fn copies_and_fills_that_were_set_to_wait() {
    use CUpointer_attribute::*;
    const SYNC_MEMOPS: u32 = 0x80;
    const WITHOUT_A_STREAM: [bool; 6] = [false, true, true, false, false, false];
    const DEV: u64 = 1 << 62;
    let cases = cases! {
        cuCtxSetFlags(0x7F) => NONE;
        cuCtxSetFlags(SYNC_MEMOPS) => WITHOUT_A_STREAM;
        cuCtxCreate_v2(&mut null_mut(), SYNC_MEMOPS, 0) => WITHOUT_A_STREAM;
        cuDevicePrimaryCtxSetFlags_v2(0, SYNC_MEMOPS) => WITHOUT_A_STREAM;
        cuPointerSetAttribute(begins(&[1]), CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, DEV) => WITHOUT_A_STREAM;
        cuPointerGetAttribute(begins(&[]), CU_POINTER_ATTRIBUTE_P2P_TOKENS, DEV) => WITHOUT_A_STREAM;
        cuPointerGetAttribute(begins(&[]), CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, DEV) => NONE;
    };
    each_alone(
        "copies_and_fills_that_were_set_to_wait",
        "",
        &cases,
        |(call, expected)| {
            let rig = rig();
            ok(call());
            assert_eq!(leave(Gap::OpaqueCall, &rig), *expected);
        },
    );
}

/// The stand-in's one context.
const CONTEXT: CUcontext = std::ptr::without_provenance_mut(1);

fn attached() -> CUcontext {
    ok(unsafe { cuCtxAttach(&mut null_mut(), 0) });
    CONTEXT
}

/// Checks whether pinned memory, and a module's signatures, are still known after a call.
fn outlive(&(call, expected): &(fn() -> CUresult, bool)) {
    let rig = rig();
    let (pin, s) = (pinned(), rig.stream.as_inner());
    let function = rig.module.get_function("reduce_sum").unwrap().to_raw() as usize;
    ok(call());
    let download = observe(|| ok(unsafe { cuMemcpyDtoHAsync_v2(pin as _, 1 << 62, BYTES, s) }));
    let known = [
        download.totals().syncs == 0,
        parameter_list(function).is_some(),
    ];
    assert_eq!(known, [expected; 2]);
}

#[test]
fn memory_is_forgotten_with_the_last_hold_on_its_context() {
    let cases = cases! {
        cuCtxDestroy_v2(attached()) => false;
        cuCtxDetach(CONTEXT) => false;
        cuCtxDetach(attached()) => true;
        (cuCtxDetach(attached()), cuCtxDetach(CONTEXT)).1 => false;
        cuDevicePrimaryCtxRelease_v2(0) => false;
        (cuDevicePrimaryCtxRetain(&mut null_mut(), 0), cuDevicePrimaryCtxRelease_v2(0)).1 => true;
        (cuDevicePrimaryCtxRetain(&mut null_mut(), 0), [0; 2].map(|on| cuDevicePrimaryCtxRelease_v2(on))).1[1] => false;
        // A release that fails lets go of nothing.
        [1, 0].map(|code| (stand_in::answer(code), cuDevicePrimaryCtxRelease_v2(0)).1)[1] => false;
    };
    each_alone(
        "memory_is_forgotten_with_the_last_hold_on_its_context",
        "",
        &cases,
        outlive,
    );
}

#[test]
fn a_new_context_with_an_old_handle_inherits_no_hold() {
    let name = "a_new_context_with_an_old_handle_inherits_no_hold";
    each_alone(
        name,
        "",
        &cases! { cuCtxDetach(CONTEXT) => false; },
        |case| {
            let _earlier = rig();
            ok(unsafe { cuCtxDestroy_v2(attached()) });
            outlive(case);
        },
    );
}

#[test]
fn a_primary_context_may_have_unseen_holders() {
    let cases = cases! {
        cuDevicePrimaryCtxRelease_v2(0) => true;
        cuDevicePrimaryCtxReset_v2(0) => false;
    };
    each_alone(
        "a_primary_context_may_have_unseen_holders",
        "still-active=1",
        &cases,
        outlive,
    );
}

#[test]
fn libraries_and_stream_ordered_memory_outlive_a_context() {
    let name = "libraries_and_stream_ordered_memory_outlive_a_context";
    each_alone(name, "", &[()], |()| unsafe {
        let rig = rig();
        let kernel = get(|out| cuLibraryGetKernel(out, library(), c"store".as_ptr()));
        let ordered = get(|out| cuMemAllocAsync(out, BYTES, rig.stream.as_inner()));
        ok(cuCtxDestroy_v2(CONTEXT));
        let function = get(|out| cuKernelGetFunction(out, kernel));
        assert_eq!(parameter_list(function as usize).unwrap().len(), 3);
        // The driver is asked only about addresses that are not known.
        stand_in::drain();
        ok(cuMemcpy(ordered, ordered + 8, 8));
        assert_eq!(stand_in::drain().len(), 1);
    });
}

#[test]
fn a_doubt_or_a_capture_holds_for_familiar_calls_too() {
    const SYNC_MEMOPS: u32 = 0x80;
    let doubt = |rig: &Rig| {
        ok(unsafe { cuCtxSetFlags(SYNC_MEMOPS) });
        let outcome = observe(|| {
            rig.launch();
            ok(unsafe { cuMemcpyDtoD_v2(address(rig), rig.total.as_device_ptr().as_raw(), 8) });
        });
        assert!(outcome.gaps().contains(Gap::OpaqueCall));
    };
    let capture = |rig: &Rig| {
        let mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL;
        ok(unsafe { cuStreamBeginCapture_v2(rig.stream.as_inner(), mode) });
        assert_eq!(observe(|| rig.launch()).totals().launches, 0);
        // Events are read in the relaxed mode, which spoils no capture, and the mode is put back.
        stand_in::drain();
        drop(Window::builder("timed").time_kernels().open());
        let calls = Vec::from_iter(stand_in::drain().into_iter().map(|(name, _)| name));
        assert_eq!(calls, ["cuThreadExchangeStreamCaptureMode"; 2]);
        // That ends with the capture.
        ok(unsafe { cuStreamEndCapture(rig.stream.as_inner(), &mut null_mut()) });
        drop(Window::builder("timed").time_kernels().open());
        assert!(stand_in::drain().is_empty());
    };
    let cases: [fn(&Rig); 2] = [doubt, capture];
    each_alone(
        "a_doubt_or_a_capture_holds_for_familiar_calls_too",
        "",
        &cases,
        |case| case(&rig()),
    );
}
