//! Queries of the dynamic loader.

use std::ffi::{CStr, OsStr, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// The shared libraries in this process.
pub fn loaded_files() -> Vec<PathBuf> {
    unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, all: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid record, and the pointer from below.
        unsafe { (*all.cast::<Vec<PathBuf>>()).extend(loader_path((*info).dlpi_name)) };
        0
    }
    let mut files: Vec<PathBuf> = Vec::new();
    // SAFETY: `visit` takes the pointer back as the `Vec` that it is.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut files).cast()) };
    files
}

/// The program or shared library that holds `code`.
pub fn file_of(code: *const ()) -> Option<PathBuf> {
    // SAFETY: the record is plain data, the address is only looked up, and the name is the loader's.
    unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(code.cast(), &mut info);
        loader_path(info.dli_fname)
    }
}

/// `name` is null or a C string.
unsafe fn loader_path(name: *const c_char) -> Option<PathBuf> {
    // SAFETY: non-null (checked first); the caller guarantees the NUL.
    let name = (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) })?;
    Some(OsStr::from_bytes(name.to_bytes()).into())
}
