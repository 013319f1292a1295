//! The fast path is really taken, and changes no count. Another test's windows would invalidate this
//! thread's cache, so there is one test here.

use std::ptr::null_mut;

use cust::memory::LockedBuffer;
use cust::prelude::*;
use cust::sys;
use gpu_ledger::report::WindowReport;
use gpu_ledger::{Budget, Counter, Window, launch_metadata, telemetry_reset, telemetry_snapshot};
use gpu_ledger_driver::{locks_taken, set_fast_path};
use gpu_ledger_tests::{Rig, address_of, ok, stand_in};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

/// Two buffers on the device, a pinned one and a pageable one.
const PLACES: usize = 4;
const BYTES: usize = 8192;

#[derive(Debug, Clone, Copy)]
enum Call {
    Upload {
        to: usize,
        from: usize,
        bytes: usize,
        queued: bool,
        metadata: bool,
    },
    Download {
        to: usize,
        from: usize,
        bytes: usize,
        queued: bool,
    },
    OnDevice {
        to: usize,
        from: usize,
        queued: bool,
    },
    Launch {
        on: usize,
    },
    Sync,
    /// Allocates, launches on that, and frees it.
    Temporary,
}

/// Who makes a run of calls.
#[derive(Debug, Clone, Copy)]
enum Caller {
    Member,
    Exempt,
    Outsider,
    /// An outsider with a window of its own.
    ParallelTest,
}

fn call() -> impl Strategy<Value = Call> {
    let bytes = prop::sample::select(&[0, 64, 4097, BYTES, BYTES + 1]);
    (0..9, 0..PLACES, 0..PLACES, bytes, any::<[bool; 2]>()).prop_map(
        |(kind, to, from, bytes, [queued, metadata])| match kind {
            0 | 1 => Call::Upload {
                to,
                from,
                bytes,
                queued,
                metadata,
            },
            2 | 3 => Call::Download {
                to,
                from,
                bytes,
                queued,
            },
            4 => Call::OnDevice { to, from, queued },
            5 | 6 => Call::Launch { on: to },
            7 => Call::Temporary,
            _ => Call::Sync,
        },
    )
}

impl Call {
    fn make(self, kernel: usize, at: [u64; PLACES]) {
        let stream = null_mut();
        // SAFETY: the stand-in follows no pointer.
        ok(unsafe {
            match self {
                Self::Upload {
                    to,
                    from,
                    bytes,
                    queued,
                    metadata,
                } => {
                    let upload = || match queued {
                        true => sys::cuMemcpyHtoDAsync_v2(at[to], at[from] as _, bytes, stream),
                        false => sys::cuMemcpyHtoD_v2(at[to], at[from] as _, bytes),
                    };
                    if metadata {
                        launch_metadata(upload)
                    } else {
                        upload()
                    }
                }
                Self::Download {
                    to,
                    from,
                    bytes,
                    queued,
                } => match queued {
                    true => sys::cuMemcpyDtoHAsync_v2(at[to] as _, at[from], bytes, stream),
                    false => sys::cuMemcpyDtoH_v2(at[to] as _, at[from], bytes),
                },
                Self::OnDevice { to, from, queued } => match queued {
                    true => sys::cuMemcpyDtoDAsync_v2(at[to], at[from], 64, stream),
                    false => sys::cuMemcpyDtoD_v2(at[to], at[from], 64),
                },
                Self::Launch { on } => {
                    let mut arguments = [at[on], 0, at[0]];
                    let mut list = arguments.each_mut().map(address_of);
                    sys::cuLaunchKernel(
                        kernel as _,
                        1,
                        1,
                        1,
                        1,
                        1,
                        1,
                        0,
                        stream,
                        list.as_mut_ptr(),
                        null_mut(),
                    )
                }
                Self::Temporary => {
                    let mut address = 0;
                    ok(sys::cuMemAllocAsync(&mut address, 64, stream));
                    Self::Launch { on: 0 }.make(kernel, [address; PLACES]);
                    sys::cuMemFreeAsync(address, stream)
                }
                Self::Sync => sys::cuStreamSynchronize(stream),
            }
        });
    }
}

/// What a window makes of the runs, with the telemetry of the thread that made them.
fn audit(runs: &[(Caller, Vec<Call>)], make: impl Fn(Call) + Sync) -> (WindowReport, String) {
    let window = Window::open("audit", Budget::new().max(Counter::Syncs, 1 << 20));
    let handle = window.handle();
    let worker = || {
        telemetry_reset();
        for (caller, calls) in runs {
            let run = || calls.iter().copied().for_each(&make);
            match caller {
                Caller::Member => handle.run(run),
                Caller::Exempt => handle.exempt("exempt", run),
                Caller::Outsider => run(),
                Caller::ParallelTest => {
                    let own = Window::open("own", Budget::resident());
                    run();
                    let _ = own.close();
                }
            }
        }
        format!("{:?}", telemetry_snapshot())
    };
    let telemetry = std::thread::scope(|scope| scope.spawn(worker).join().unwrap());
    (window.close().report().windows.remove(0), telemetry)
}

/// How many locks each kind of call takes in a window, once its thread has made it before.
fn assert_locks(kernel: usize, at: [u64; PLACES]) {
    let roomy = Counter::EVERY
        .iter()
        .copied()
        .fold(Budget::new(), |budget, counter| {
            budget.max(counter, 1 << 40)
        });
    let (bytes, queued, metadata) = (64, true, false);
    let calls = [
        (Call::Sync, 0),
        (
            Call::Upload {
                to: 0,
                from: 3,
                bytes,
                queued,
                metadata,
            },
            0,
        ),
        (
            Call::Download {
                to: 2,
                from: 1,
                bytes,
                queued,
            },
            0,
        ),
        (
            Call::OnDevice {
                to: 0,
                from: 1,
                queued,
            },
            0,
        ),
        (Call::Launch { on: 1 }, 0),
        // To add the memory, to report its use, and to remove it; and twice for the
        // window's live bytes. The rest of the cache is kept.
        (Call::Temporary, 5),
    ];
    let locks = |call: Call, offset: u64| {
        let before = locks_taken();
        call.make(kernel, at.map(|address| address + offset));
        locks_taken() - before
    };
    let window = Window::open("roomy", roomy);
    let as_outsider =
        |work: &(dyn Fn() + Sync)| std::thread::scope(|scope| scope.spawn(work).join().unwrap());
    let check = |is_member: bool| {
        calls.iter().for_each(|&(call, _)| call.make(kernel, at));
        for (call, expected) in calls.repeat(2) {
            // An outsider's allocation is not the window's.
            let expected = expected - u64::from(expected != 0 && !is_member);
            assert_eq!(
                [0, 512].map(|offset| locks(call, offset)),
                [expected; 2],
                "{call:?}"
            );
        }
    };
    check(true);
    as_outsider(&|| check(false));
    set_fast_path(false);
    for (call, expected) in calls {
        assert!(locks(call, 0) >= expected + 2, "{call:?}");
    }
    set_fast_path(true);
    let _ = window.close();
}

#[test]
fn the_fast_path_is_taken_and_counts_as_the_slow_path_does() {
    stand_in::install();
    let rig = Rig::new();
    // Looked up once, since each new handle makes every thread forget what it knew.
    let kernel = rig.module.get_function("reduce_sum").unwrap().to_raw() as usize;
    let device = [(); 2].map(|()| DeviceBuffer::<u8>::zeroed(BYTES).unwrap());
    let (pinned, pageable) = (LockedBuffer::new(&0_u8, BYTES).unwrap(), vec![0_u8; BYTES]);
    let [first, second] = device
        .each_ref()
        .map(|buffer| buffer.as_device_ptr().as_raw());
    let at = [
        first,
        second,
        pinned.as_ptr() as u64,
        pageable.as_ptr() as u64,
    ];

    use Caller::*;
    let caller = prop::sample::select(&[Member, Member, Exempt, Outsider, ParallelTest]);
    let runs = prop::collection::vec((caller, prop::collection::vec(call(), 1..12)), 1..4);
    let mut runner = TestRunner::new(Config {
        cases: 1000,
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        ..Config::default()
    });
    let compare = |runs: Vec<_>| {
        let short = audit(&runs, |call| call.make(kernel, at));
        set_fast_path(false);
        let full = audit(&runs, |call| call.make(kernel, at));
        set_fast_path(true);
        // A window that does not cover the thread, with hooks of its own.
        let watcher = Window::builder("watcher").deny().open();
        let watched = audit(&runs, |call| call.make(kernel, at));
        drop(watcher);
        prop_assert_eq!(&short, &full);
        prop_assert_eq!(short, watched);
        Ok(())
    };
    runner.run(&runs, compare).unwrap();

    assert_locks(kernel, at);

    // A launch ends a run of queries.
    let window = Window::builder("polling").open();
    for _ in 0..3 {
        Call::Launch { on: 0 }.make(kernel, at);
        stand_in::answer(sys::CUresult::CUDA_ERROR_NOT_READY as u32);
        // SAFETY: it takes no pointer.
        let _ = unsafe {
            [
                sys::cuStreamQuery(null_mut()),
                sys::cuStreamQuery(null_mut()),
            ]
        };
        stand_in::answer(0);
    }
    assert_eq!(
        window.close().report().windows[0].signals.longest_query_run,
        2
    );
}
