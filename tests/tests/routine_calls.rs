//! A call on familiar addresses takes a short way through the boundary, and must count as the full
//! way does. Another test's windows would force the full way, so there is one test here.

use std::ptr::null_mut;

use cust::memory::LockedBuffer;
use cust::prelude::*;
use cust::sys;
use gpu_ledger::report::WindowReport;
use gpu_ledger::{Budget, Counter, Window, launch_metadata, telemetry_reset, telemetry_snapshot};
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
    (0..8, 0..PLACES, 0..PLACES, bytes, any::<[bool; 2]>()).prop_map(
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

#[test]
fn the_short_way_counts_as_the_full_way_does() {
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
        let full = audit(&runs, |call| {
            // Any new window makes every thread forget what it knew.
            drop(Window::builder("other").open());
            call.make(kernel, at);
        });
        // While any window may deny a call, all calls are looked at before they are made.
        let watcher = Window::builder("watcher").deny().open();
        let watched = audit(&runs, |call| call.make(kernel, at));
        drop(watcher);
        prop_assert_eq!(&short, &full);
        prop_assert_eq!(short, watched);
        Ok(())
    };
    runner.run(&runs, compare).unwrap();

    // That way of forcing it would also end a run of queries, as a launch must.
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
