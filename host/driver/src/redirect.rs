//! Leads code in this program that loads the driver by its name, as cudarc does, to the boundary.
//!
//! It defines `dlopen` and `dlsym` for the program's own code. Both are hidden, so shared libraries,
//! NVIDIA's among them, keep the C library's.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering::Relaxed};

use gpu_ledger_channel::{interpose, is_loading_driver, next_function};

use crate::exports::address_of;

/// What was handed out for the driver: the handle of the program itself, which can also be closed.
static HANDLE: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());

unsafe extern "C" fn before_dlopen(name: &mut *const c_char) -> *mut c_void {
    type Open = unsafe extern "C" fn(*const c_char, c_int) -> *mut c_void;
    let open = next_function(c"dlopen");
    // SAFETY: the caller of `dlopen` gave null or a C string, and that is the type of `dlopen`.
    unsafe {
        if !name.is_null()
            && let b"libcuda.so" | b"libcuda.so.1" = CStr::from_ptr(*name).to_bytes()
            && !is_loading_driver()
        {
            *name = ptr::null();
            HANDLE.store(
                std::mem::transmute::<*mut c_void, Open>(open)(*name, libc::RTLD_LAZY),
                Relaxed,
            );
        }
    }
    open
}

unsafe extern "C" fn before_dlsym(&mut [handle, name]: &mut [*mut c_void; 2]) -> *mut c_void {
    let is_driver = !handle.is_null() && handle == HANDLE.load(Relaxed);
    // SAFETY: the caller of `dlsym` gave a C string.
    if is_driver && !unsafe { find(handle, name.cast()) }.is_null() {
        return find as *mut c_void;
    }
    next_function(c"dlsym")
}

/// `dlsym` for the boundary's entry points.
unsafe extern "C" fn find(_handle: *mut c_void, name: *const c_char) -> *mut c_void {
    // SAFETY: the caller of `dlsym` gave a C string.
    let name = unsafe { CStr::from_ptr(name) }.to_str().unwrap_or_default();
    let plain = name.trim_end_matches("_ptsz").trim_end_matches("_ptds");
    address_of(plain, plain != name).unwrap_or_default()
}

interpose!(dlopen, before_dlopen);
interpose!(dlsym, before_dlsym);
std::arch::global_asm!(".hidden dlopen", ".hidden dlsym");
