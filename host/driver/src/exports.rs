//! Defines a `cu*` symbol for each row of the table of entry points.

use std::panic::{AssertUnwindSafe, catch_unwind};

use gpu_ledger_abi::prelude::*;
use gpu_ledger_abi::{Table, status};

use crate::record::{self, Intercepted};
use crate::{backend, classify};

/// Runs `handle`, and accounts for its failure. No panic leaves it.
#[inline]
fn guard(name: &'static str, handle: impl FnOnce() -> Status) -> Status {
    let handled = catch_unwind(AssertUnwindSafe(
        #[inline(always)]
        || {
            let code = handle();
            record::poll_pending_launches();
            match code {
                status::SUCCESS => status::SUCCESS,
                code => record::note_failure(name, code),
            }
        },
    ));
    handled.unwrap_or_else(|_| {
        record::note_panic(name);
        status::UNKNOWN
    })
}

macro_rules! symbol {
    // With no suffix, one symbol serves both meanings of the null stream.
    (true [] $name:ident $($rest:tt)+) => {
        pub(super) use super::$name;
    };
    ($per_thread:literal [$($suffix:ident)?] $name:ident($($argument:ident: $type:ty),*)
        => $call:expr) => {
        #[unsafe(export_name = concat!(stringify!($name) $(, stringify!($suffix))?))]
        pub(super) unsafe extern "C" fn $name($($argument: $type),*) -> Status {
            const NAME: &str = concat!(stringify!($name) $(, stringify!($suffix))?);
            // Optimised, each symbol keeps only its own arm of `dispatch`.
            guard(NAME, #[inline(always)] move || {
                // SAFETY: the caller keeps the driver API's contract, which is all that the backend
                // and the classification need of the arguments.
                unsafe {
                    let forward = move |table: &Table| (table.$name)($($argument),*);
                    let call = Intercepted::new(NAME, backend::driver($per_thread), &forward);
                    classify::dispatch(call, $call, address_of)
                }
            })
        }
    };
}

macro_rules! symbols {
    ($($name:ident $([$suffix:ident])? ($($argument:ident: $type:ty),*)
        => $call:ident $(($($with:expr),*))?;)+) => {
        $(symbol!(false [] $name($($argument: $type),*) => Call::$call $(($($with),*))?);)+

        mod per_thread {
            use super::*;

            $(symbol!(true [$($suffix)?] $name($($argument: $type),*)
                => Call::$call $(($($with),*))?);)+
        }

        /// The boundary's own function for a symbol, or its variant for the per-thread stream.
        pub(crate) fn address_of(symbol: &str, per_thread: bool) -> Option<Ptr> {
            const ADDRESSES: &[(&str, [Ptr; 2])] =
                &[$((stringify!($name), [$name as Ptr, per_thread::$name as Ptr])),+];
            let (_, addresses) = ADDRESSES.iter().find(|(name, _)| *name == symbol)?;
            Some(addresses[usize::from(per_thread)])
        }
    };
}
gpu_ledger_abi::entry_points!(symbols);

#[cfg(all(test, not(loom)))]
mod tests {
    use gpu_ledger_core::Gap;

    use super::{guard, status};
    use crate::record::{Options, Recorder};

    #[test]
    fn a_panic_stops_at_the_boundary_and_leaves_a_gap() {
        let recorder = Recorder::open(Options::default());
        assert_eq!(guard("cuCall", || panic!("on purpose")), status::UNKNOWN);
        assert!(recorder.close().tally.gaps().contains(Gap::LostRecords));
    }
}
