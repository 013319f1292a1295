//! What the ledger adds to the host's time for a call, over the driver alone.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::time::Instant;

use cust::memory::DeviceBuffer;
use cust::sys::{self, CUfunction, CUresult, CUstream};
use gpu_ledger::{Budget, Counter, CudaKernelProvider, Window};
use libloading::Library;

use crate::{Result, medians, on_gpu};

/// The calls in a sample. A stream's queue holds more launches and events, so none has to wait.
const CALLS: u32 = 200;

type List = *mut *mut c_void;

/// The entry points that are timed: the driver's own, or the ledger's.
#[derive(Clone, Copy)]
struct EntryPoints {
    #[rustfmt::skip]
    launch: unsafe extern "C" fn(CUfunction, u32, u32, u32, u32, u32, u32, u32, CUstream, List, List) -> CUresult,
    download: unsafe extern "C" fn(*mut c_void, u64, usize) -> CUresult,
    synchronize: unsafe extern "C" fn(CUstream) -> CUresult,
}

const LEDGER: EntryPoints = EntryPoints {
    launch: sys::cuLaunchKernel,
    download: sys::cuMemcpyDtoH_v2,
    synchronize: sys::cuStreamSynchronize,
};

#[derive(Clone, Copy, PartialEq)]
enum Route {
    Driver,
    NoWindow,
    Window,
    TimedWindow,
}

const ROUTES: [Route; 4] = [
    Route::Driver,
    Route::NoWindow,
    Route::Window,
    Route::TimedWindow,
];

type Call<'a> = &'a dyn Fn(EntryPoints) -> CUresult;

pub(crate) fn run(provider: &CudaKernelProvider) -> Result {
    let kernel = provider.kernel(gpu_ledger::ptx::EMPTY, "empty")?;
    let word = DeviceBuffer::<u64>::zeroed(1)?;
    let (function, stream) = (kernel.function().to_raw(), provider.stream().as_inner());
    // SAFETY: the kernel does nothing, and takes no arguments.
    let launch = |to: EntryPoints| unsafe {
        (to.launch)(
            function,
            1,
            1,
            1,
            1,
            1,
            1,
            0,
            stream,
            null_mut(),
            null_mut(),
        )
    };
    // SAFETY: both sides hold eight bytes.
    let download = |to: EntryPoints| unsafe {
        (to.download)(
            [0_u64].as_mut_ptr().cast(),
            word.as_device_ptr().as_raw(),
            8,
        )
    };
    // SAFETY: the stream is alive.
    let synchronize = |to: EntryPoints| unsafe { (to.synchronize)(stream) };
    let calls: [(&str, Counter, Call<'_>); 3] = [
        ("empty launch", Counter::Launches, &launch),
        ("8-byte download", Counter::DtohCalls, &download),
        ("idle synchronize", Counter::Syncs, &synchronize),
    ];

    let driver = on_gpu().then(drivers_own).transpose()?;
    println!("Median nanoseconds on the host for one call.");
    if driver.is_none() {
        println!("No figure is a GPU figure, and the simulator cannot be called past the ledger.");
    }
    println!(
        "\n{:18}{:>14}{:>14}{:>14}{:>14}{:>14}",
        "Call", "Driver alone", "No window", "Window", "Timed window", "Window adds"
    );
    for (name, counter, call) in calls {
        let [alone, no_window, window, timed] = medians(|index| {
            let route = ROUTES[index];
            let to = driver.filter(|_| route == Route::Driver).unwrap_or(LEDGER);
            nanoseconds(provider, route, counter, || call(to))
        })?;
        let [alone, added] = [alone, window - alone]
            .map(|figure| driver.map_or("-".into(), |_| format!("{figure:.0}")));
        println!("{name:18}{alone:>14}{no_window:>14.0}{window:>14.0}{timed:>14.0}{added:>14}");
    }
    Ok(())
}

fn drivers_own() -> Result<EntryPoints> {
    let path = gpu_ledger_driver::driver_path().ok_or("the driver's file was not found")?;
    // SAFETY: the ledger has loaded this library and never unloads it. The types are those of cuda.h.
    unsafe {
        let library = Library::new(path)?;
        Ok(EntryPoints {
            launch: *library.get(b"cuLaunchKernel")?,
            download: *library.get(b"cuMemcpyDtoH_v2")?,
            synchronize: *library.get(b"cuStreamSynchronize")?,
        })
    }
}

/// One sample. Opening and closing the window lie outside it.
fn nanoseconds(
    provider: &CudaKernelProvider,
    route: Route,
    counter: Counter,
    call: impl Fn() -> CUresult,
) -> Result<f64> {
    let builder = Window::builder("overhead").budget(Budget::new().exactly(counter, CALLS.into()));
    let window = match route {
        Route::Driver | Route::NoWindow => None,
        Route::Window => Some(builder.open()),
        Route::TimedWindow => Some(builder.time_kernels().open()),
    };
    let start = Instant::now();
    let failure = (0..CALLS)
        .map(|_| call())
        .find(|&code| code != CUresult::CUDA_SUCCESS);
    let elapsed = start.elapsed();
    let counted = window.map(|window| window.close().totals().get(counter));
    provider.synchronize()?;

    if let Some(code) = failure {
        return Err(format!("a timed call failed with {code:?}").into());
    }
    if let Some(counted) = counted.filter(|&counted| counted != u64::from(CALLS)) {
        return Err(format!("the window counted {counted} of {CALLS} calls").into());
    }
    Ok(elapsed.as_secs_f64() * 1e9 / f64::from(CALLS))
}
