//! How a device is set up.

use std::str::FromStr;

use crate::{Error, Failure};

/// How a device is set up. Start from [`Options::default`], or parse a list such as
/// `"strict,threads=1,steps=1000000,memory=1048576,out-of-memory=3"`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Options {
    /// Also catch reads of uninitialised memory, races on shared memory, and a stack that outgrows
    /// its [limit](crate::Limit::Stack). As text: `strict`.
    pub strict: bool,
    /// Let a barrier complete without the threads that have exited, as GPUs do since sm_70,
    /// instead of faulting. As text: `early-exit`.
    pub early_exit: bool,
    /// Keep a fault from spreading to [siblings](crate::Device::sibling), although on a GPU it ends
    /// all work in the process. As text: `isolate-faults`.
    pub isolate_faults: bool,
    /// The most warp instructions that may run before some block finishes. As text: `steps=N`.
    pub step_limit: u64,
    /// The size of device memory. As text: `memory=BYTES`.
    pub memory_bytes: u64,
    /// Host threads that run blocks and large copies; 0 means one for each core. As text: `threads=N`.
    pub threads: usize,
    /// Keep what kernels print for [`Device::take_output`](crate::Device::take_output), instead
    /// of writing it to standard output.
    pub capture_output: bool,
    /// A failure for the whole device, and how many calls that it applies to succeed first. As
    /// text: `out-of-memory=N`, `failed-launch=N` or `lost-device=N`. For one thread only, see
    /// [`inject`](crate::inject).
    pub failure: Option<(Failure, u64)>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            strict: false,
            early_exit: false,
            isolate_faults: false,
            step_limit: 500_000_000,
            memory_bytes: 4 << 30,
            threads: 0,
            capture_output: false,
            failure: None,
        }
    }
}

impl FromStr for Options {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let mut options = Self::default();
        for item in text
            .split(',')
            .map(str::trim)
            .filter(|item| !item.is_empty())
        {
            let (name, value) = match item.split_once('=') {
                Some((name, value)) => (name.trim(), Some(value.trim().parse::<u64>())),
                None => (item, None),
            };
            let failure = match name {
                "out-of-memory" => Some(Failure::OutOfMemory),
                "failed-launch" => Some(Failure::Launch),
                "lost-device" => Some(Failure::DeviceLost),
                _ => None,
            };
            match (name, value, failure) {
                ("strict", None, _) => options.strict = true,
                ("early-exit", None, _) => options.early_exit = true,
                ("isolate-faults", None, _) => options.isolate_faults = true,
                ("steps", Some(Ok(steps)), _) => options.step_limit = steps,
                ("memory", Some(Ok(bytes)), _) => options.memory_bytes = bytes,
                ("threads", Some(Ok(threads)), _) => options.threads = threads as usize,
                (_, Some(Ok(after)), Some(failure)) if options.failure.is_none() => {
                    options.failure = Some((failure, after));
                }
                _ => {
                    return Err(Error::InvalidValue(format!(
                        "bad simulator option {item:?}; the options are strict, early-exit, \
                         isolate-faults, steps=N, memory=BYTES, threads=N, and one of \
                         out-of-memory=N, failed-launch=N and lost-device=N"
                    )));
                }
            }
        }
        Ok(options)
    }
}
