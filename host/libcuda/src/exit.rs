//! Notes the exit status, so that the command can distinguish a process that ended from one that was
//! killed. Only a parent can ask the system, and the command is not every process's parent.

use std::ffi::{c_int, c_void};

use crate::{loader, outlet};

unsafe extern "C" {
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), data: *mut c_void) -> c_int;
}

pub(crate) fn watch() {
    extern "C" fn handler(status: c_int, _: *mut c_void) {
        loader::look_for_driver();
        outlet::exiting(status as u8);
    }
    // SAFETY: this library is never unloaded.
    unsafe { on_exit(handler, std::ptr::null_mut()) };
}

/// Forked workers, such as those of Python's `multiprocessing`, end here and run no handlers.
#[unsafe(no_mangle)]
extern "C" fn _exit(status: c_int) -> ! {
    outlet::exiting(status as u8);
    loop {
        // SAFETY: it takes no pointer, and is all that the C library's function does.
        unsafe { libc::syscall(libc::SYS_exit_group, status) };
    }
}

#[unsafe(export_name = "_Exit")]
extern "C" fn standard_exit(status: c_int) -> ! {
    _exit(status)
}
