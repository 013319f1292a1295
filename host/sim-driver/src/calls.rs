//! The macro that makes entry points of the rows of a table.

/// Each row has its names, their arguments, and an expression that gives a `Result`.
macro_rules! calls {
    ($($($name:ident)|+ ($($arguments:tt)*) => $body:expr;)+) => {
        /// Puts these calls in `table`.
        pub(crate) fn define<const PER_THREAD: bool>(table: &mut gpu_ledger_abi::Table) {
            $({
                calls!(@define ($($arguments)*) => $body);
                $(table.$name = call::<PER_THREAD>;)+
            })+
        }
    };
    (@define ($($argument:ident: $type:ty),*) => $body:expr) => {
        unsafe extern "C" fn call<const PER_THREAD: bool>($($argument: $type),*) -> gpu_ledger_abi::Status {
            #[allow(unused_unsafe, reason = "some calls take no pointer")]
            // SAFETY: the caller keeps the driver API's contract, which is all that a row needs.
            unsafe fn body($($argument: $type),*) -> Result { unsafe { $body } }
            // SAFETY: likewise.
            $crate::diagnostics::answer(PER_THREAD, || unsafe { body($($argument),*) })
        }
    };
}
pub(crate) use calls;
