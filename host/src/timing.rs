//! Timed launches. One call owns the stream, both events and the launch, so the events cannot end
//! up on another stream than the kernel.

use gpu_ledger_core::{EpistemicGpuKernelTimingTrace, Gap};

use crate::{Arguments, CudaKernelProvider, Error, Kernel, LaunchShape, Outcome, Result, Window};

/// The event times of repeated launches.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Spread {
    /// The shortest.
    pub min_nanos: u64,
    /// The middle one.
    pub median_nanos: u64,
    /// The longest.
    pub max_nanos: u64,
}

/// How far one event time can be trusted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct TimingSpread {
    /// The kernel's times.
    pub kernel: Spread,
    /// The times of a kernel that does nothing. A difference smaller than this spread is noise.
    pub floor: Spread,
    /// The sum over the kernel's repeats.
    pub trace: EpistemicGpuKernelTimingTrace,
}

impl CudaKernelProvider {
    /// The most repeats that [`launch_repeated`](Self::launch_repeated) takes.
    pub const MAX_REPEATS: u32 = 4096;

    /// Launches between two events, and waits for the second. That wait is not among the `syncs`
    /// of any window. To time many launches with one wait, see
    /// [`WindowBuilder::time_kernels`](crate::WindowBuilder::time_kernels).
    ///
    /// # Safety
    /// As for [`Kernel::launch`].
    pub unsafe fn launch_timed(
        &self,
        kernel: &Kernel<'_>,
        shape: LaunchShape,
        arguments: impl Arguments,
    ) -> Result<EpistemicGpuKernelTimingTrace> {
        // SAFETY: the caller's promise is the same.
        timed(|| unsafe { self.launch(kernel, shape, arguments) })?.kernel_timing()
    }

    /// Times `repeats` launches, and then as many of an empty kernel. All count in open windows,
    /// and so does the sync with which a provider's first call loads that kernel.
    ///
    /// # Safety
    /// As for [`Kernel::launch`], at every repeat.
    pub unsafe fn launch_repeated(
        &self,
        kernel: &Kernel<'_>,
        shape: LaunchShape,
        arguments: impl Arguments + Copy,
        repeats: u32,
    ) -> Result<TimingSpread> {
        if !(1..=Self::MAX_REPEATS).contains(&repeats) {
            let most = Self::MAX_REPEATS;
            return Err(Error::InvalidInput(format!(
                "repeats is {repeats}; it must be 1 to {most}"
            )));
        }
        let empty = self.kernel(gpu_ledger_ptx::EMPTY, "empty")?;
        // SAFETY: the caller's promise is the same.
        let (kernel, trace) = spread(repeats, || unsafe { self.launch(kernel, shape, arguments) })?;
        // SAFETY: the kernel does nothing.
        let (floor, _) = spread(repeats, || unsafe {
            self.launch(&empty, LaunchShape::new(1, 1), ())
        })?;
        Ok(TimingSpread {
            kernel,
            floor,
            trace,
        })
    }
}

fn timed(launches: impl FnOnce() -> Result<()>) -> Result<Outcome> {
    let window = Window::builder("timed launch").time_kernels().open();
    launches()?;
    Ok(window.close())
}

fn spread(
    repeats: u32,
    launch: impl Fn() -> Result<()>,
) -> Result<(Spread, EpistemicGpuKernelTimingTrace)> {
    let outcome = timed(|| (0..repeats).try_for_each(|_| launch()))?;
    let trace = outcome.kernel_timing()?;
    let times = outcome.kernels().first().and_then(|kernel| kernel.times);
    let times = times.ok_or(Error::Unmeasured {
        gap: Gap::UntimedLaunch,
    })?;
    Ok((
        Spread {
            min_nanos: times.min_nanos,
            median_nanos: times.median_nanos,
            max_nanos: times.max_nanos,
        },
        trace,
    ))
}
