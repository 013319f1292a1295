//! Turns the [`table`] into the exported `cu*` symbols, and into the [`Table`] of a backend.

#[allow(non_snake_case, reason = "the names are the driver's")]
#[allow(clippy::too_many_arguments, reason = "and so are the arguments")]
mod table;
mod versions;

use std::panic::{AssertUnwindSafe, catch_unwind};

pub use table::ENTRY_POINTS;
pub(crate) use table::{Table, address_of};
pub(crate) use versions::{NEWEST_CUDA, symbol_of};

use crate::abi::Status;
use crate::{failure, record, status};

/// What answers the calls that a [`Table`] has no function for.
pub(crate) trait Refuse {
    fn refuse(call: &'static str) -> Status;
}

struct Missing;

impl Refuse for Missing {
    fn refuse(_: &'static str) -> Status {
        status::NOT_SUPPORTED
    }
}

/// A driver, once for each meaning of the null stream.
pub(crate) struct Tables {
    pub(crate) legacy: Table,
    pub(crate) per_thread: Table,
}

impl Tables {
    /// # Safety
    /// `library` is a CUDA driver, and is never unloaded.
    pub(crate) unsafe fn of(library: &libloading::Library) -> Self {
        // SAFETY: passed on from the caller.
        let of = |per_thread| unsafe { Table::of(library, per_thread) };
        Self {
            legacy: of(false),
            per_thread: of(true),
        }
    }
}

/// Puts the library's function of this name in `slot`, if it has one. It must have the type `F`.
unsafe fn find<F: Copy>(library: &libloading::Library, name: &str, slot: &mut F) {
    // SAFETY: passed on from the caller.
    if let Ok(function) = unsafe { library.get::<F>(name.as_bytes()) } {
        *slot = *function;
    }
}

/// A call on its way to the driver.
#[derive(Clone, Copy)]
pub(crate) struct Call<F> {
    pub(crate) name: &'static str,
    pub(crate) driver: &'static Table,
    /// The driver has accepted it already, so it is too late to deny or to time.
    pub(crate) is_made: bool,
    forward: F,
}

/// Makes the call, with its own arguments, on a driver.
pub(crate) trait Forward: FnOnce(&Table) -> Status {}
impl<F: FnOnce(&Table) -> Status> Forward for F {}

impl<F: Forward> Call<F> {
    #[inline(always)]
    pub(crate) fn forward(self) -> Status {
        (self.forward)(self.driver)
    }

    /// The same call with nothing left to forward, to count each further part of a batch.
    pub(crate) fn echo(&self) -> Call<impl Forward + Copy + use<F>> {
        Call {
            name: self.name,
            driver: self.driver,
            is_made: self.is_made,
            forward: |_: &Table| status::SUCCESS,
        }
    }

    /// The same call, which also runs `after` if it succeeds.
    pub(crate) fn followed_by(self, after: impl FnOnce()) -> Call<impl Forward> {
        Call {
            name: self.name,
            driver: self.driver,
            is_made: self.is_made,
            forward: move |_: &Table| self.then(after),
        }
    }

    /// Forwards, and runs `after` only if the call succeeded.
    #[inline(always)]
    pub(crate) fn then(self, after: impl FnOnce()) -> Status {
        let status = self.forward();
        if status == status::SUCCESS {
            after();
        }
        status
    }
}

/// Lets `class` make the call `name`.
#[inline(always)]
fn cross(name: &'static str, class: impl FnOnce() -> Status) -> Status {
    let crossing = AssertUnwindSafe(
        #[inline(always)]
        || match class() {
            status::SUCCESS => status::SUCCESS,
            code => failure::note(name, code),
        },
    );
    catch_unwind(crossing).unwrap_or_else(|_| {
        record::lose_records(name);
        status::UNKNOWN
    })
}

/// Whether `routine` has dealt with the call `name`, if only by a panic that left a gap.
#[inline(always)]
fn is_done(name: &'static str, routine: impl FnOnce() -> bool) -> bool {
    catch_unwind(AssertUnwindSafe(routine)).unwrap_or_else(|_| {
        record::lose_records(name);
        true
    })
}

#[cold]
#[inline(never)]
fn failed(name: &'static str, status: Status) -> Status {
    cross(name, || status)
}

/// Shows `class` a call that has succeeded.
#[cold]
#[inline(never)]
fn catch_up(
    name: &'static str,
    driver: &'static Table,
    class: impl FnOnce(Call<&dyn Fn(&Table) -> Status>),
) {
    is_done(name, || {
        let forward: &dyn Fn(&Table) -> Status = &|_| status::SUCCESS;
        class(Call {
            name,
            driver,
            is_made: true,
            forward,
        });
        true
    });
}

macro_rules! entry_points {
    ($($name:ident $([$suffix:ident])? ($($arg:ident: $type:ty),*)
        => $class:ident($($with:expr),*);)+) => {
        /// The name of every entry point that the boundary defines, with the name of its class.
        /// Variants for the per-thread default stream are not listed apart.
        pub const ENTRY_POINTS: &[(&str, &str)] = &[$((stringify!($name), stringify!($class))),+];

        /// A driver: one function for each entry point.
        pub(crate) struct Table {
            $(pub(crate) $name: unsafe extern "C" fn($($type),*) -> Status,)+
        }

        impl Table {
            /// A driver that leaves every call to `R`.
            pub(crate) const fn refusing<R: super::Refuse>() -> Self {
                Self {$($name: {
                    extern "C" fn refuse<R: super::Refuse>($(_: $type),*) -> Status {
                        R::refuse(stringify!($name))
                    }
                    refuse::<R>
                },)+}
            }

            /// The entry points of `library`. One that it lacks answers "not supported".
            ///
            /// # Safety
            /// `library` is a CUDA driver, and is never unloaded.
            pub(super) unsafe fn of(library: &libloading::Library, per_thread: bool) -> Self {
                let mut table = Self::refusing::<super::Missing>();
                $(let names = [stringify!($name), concat!(stringify!($name) $(, stringify!($suffix))?)];
                // SAFETY: a driver's symbols have these signatures.
                unsafe { super::find(library, names[usize::from(per_thread)], &mut table.$name) };)+
                table
            }
        }

        /// The boundary's own function for a symbol, or its variant for the per-thread stream.
        pub(crate) fn address_of(symbol: &str, per_thread: bool) -> Option<Ptr> {
            const ADDRESSES: &[(&str, [Ptr; 2])] =
                &[$((stringify!($name), [$name as Ptr, per_thread::$name as Ptr])),+];
            let (_, addresses) = ADDRESSES.iter().find(|(name, _)| *name == symbol)?;
            Some(addresses[usize::from(per_thread)])
        }

        $(super::symbol! { table [] $name($($arg: $type),*) => $class($($with),*) })+

        mod per_thread {
            use super::*;

            $(super::super::symbol! {
                per_thread_table [$($suffix)?] $name($($arg: $type),*) => $class($($with),*)
            })+
        }
    };
}
use entry_points;

macro_rules! symbol {
    (per_thread_table [] $name:ident $($rest:tt)+) => {
        pub(super) use super::$name;
    };
    ($table:ident [$($suffix:ident)?] $name:ident($($arg:ident: $type:ty),*)
        => $class:ident($($with:expr),*)) => {
        #[unsafe(export_name = concat!(stringify!($name) $(, stringify!($suffix))?))]
        pub(super) unsafe extern "C" fn $name($($arg: $type),*) -> Status {
            const NAME: &str = concat!(stringify!($name) $(, stringify!($suffix))?);

            // A function of its own, so that a routine call pays nothing for what it does not do.
            #[inline(never)]
            unsafe extern "C" fn in_full($($arg: $type),*) -> Status {
                // SAFETY: the caller keeps the driver API's contract, which is all that the driver
                // and the classes need of the arguments.
                $crate::entry_points::cross(NAME, #[inline(always)] move || unsafe {
                    let call = $crate::entry_points::Call {
                        name: NAME,
                        driver: $crate::backend::$table(),
                        is_made: false,
                        // Of one type for all entry points, so that each class is compiled once.
                        forward: &(|driver: &Table| (driver.$name)($($arg),*)) as &dyn Fn(&Table) -> Status,
                    };
                    $crate::classes::$class(call, $($with),*)
                })
            }

            $crate::classes::if_routine!($class, {
                // The call comes first, while its arguments are still in their registers.
                #[inline(never)]
                #[allow(unused_unsafe, reason = "some classes take no pointer")]
                unsafe extern "C" fn call_first($($arg: $type),*) -> Status {
                    use $crate::classes::routine;
                    use $crate::entry_points::{catch_up, failed, is_done};
                    use $crate::status::SUCCESS;

                    // SAFETY: as above.
                    unsafe {
                        let status = ($crate::backend::$table().$name)($($arg),*);
                        if status != SUCCESS {
                            return failed(NAME, status);
                        }
                        if !is_done(NAME, #[inline(always)] move || routine::$class::<true>(NAME, $($with),*)) {
                            catch_up(NAME, $crate::backend::$table(), move |call| {
                                if !routine::$class::<false>(NAME, $($with),*) {
                                    $crate::classes::$class(call, $($with),*);
                                }
                            });
                        }
                    }
                    SUCCESS
                }
                if $crate::record::likely(!$crate::record::is_watched()) {
                    // SAFETY: as above.
                    return unsafe { call_first($($arg),*) };
                }
            });
            // SAFETY: as above.
            unsafe { in_full($($arg),*) }
        }
    };
}
use symbol;

#[cfg(all(test, not(loom)))]
mod tests {
    use gpu_ledger_core::{Budget, Counter, Gap};

    use crate::abi::Handle;
    use crate::{Options, Recorder, backend, classes, status};

    /// A window that denies calls may open while another thread is in one.
    #[test]
    fn a_call_that_was_made_is_counted_whatever_would_have_denied_it() {
        let recorder = Recorder::open(Options {
            budget: Budget::new().max(Counter::Syncs, 0),
            deny: true,
            ..Options::default()
        });
        super::catch_up("cuCall", backend::table(), |call| {
            classes::sync(call);
        });
        let recording = recorder.close();
        assert_eq!(
            (recording.tally.totals().syncs, recording.denied.syncs),
            (1, 0)
        );
    }

    #[test]
    fn a_launch_that_was_made_is_left_untimed() {
        let recorder = Recorder::open(Options {
            time_kernels: true,
            ..Options::default()
        });
        // SAFETY: there are no arguments to read.
        super::catch_up("cuCall", backend::table(), |call| unsafe {
            classes::launch(call, Handle::NULL, Handle::NULL, classes::Arguments::Hidden);
        });
        let recording = recorder.close();
        assert!(recording.tally.gaps().contains(Gap::UntimedLaunch));
        // With no driver, asking for an event would have failed.
        assert_eq!(recording.timing_error, None);
    }

    #[test]
    fn a_panic_stops_at_the_boundary_and_leaves_a_gap() {
        let recorder = Recorder::open(Options::default());
        assert_eq!(
            super::cross("cuCall", || panic!("on purpose")),
            status::UNKNOWN
        );
        assert!(recorder.close().tally.gaps().contains(Gap::LostRecords));
    }
}
