//! Modules, libraries and functions. The boundary keeps their names and PTX signatures for the launches.

use std::collections::BTreeMap;
use std::ffi::{CStr, OsStr, c_char};
use std::os::unix::ffi::OsStrExt;
use std::sync::{Mutex, MutexGuard, PoisonError};

use gpu_ledger_core::Op;

use super::doubts::disguise_host_memory;
use crate::abi::{Handle, Ptr, Status};
use crate::entry_points::{Call, Forward};
use crate::record::{change_world, with_thread, world};
use crate::signature::Signatures;

const MANAGED_VARIABLE: &str = "ran after a managed variable was looked up";

pub(crate) enum Image {
    File(*const c_char),
    Memory(Ptr),
}

/// Loads a module into the current context.
pub(crate) unsafe fn load(call: Call<impl Forward>, out: *mut Handle, image: Image) -> Status {
    let driver = call.driver;
    // SAFETY: the driver has accepted the image and written the handle.
    count_load(call, || unsafe {
        image.register(out.read(), driver.current_context())
    })
}

/// Loads a library, which belongs to no context and outlives them all.
pub(crate) unsafe fn load_library(
    call: Call<impl Forward>,
    out: *mut Handle,
    image: Image,
) -> Status {
    // SAFETY: the driver has accepted the image and written the handle.
    count_load(call, || unsafe { image.register(out.read(), Handle::NULL) })
}

fn count_load(call: Call<impl Forward>, register: impl FnOnce()) -> Status {
    with_thread(|thread| thread.count(call, Op::Load, None, |_| register()))
}

impl Image {
    unsafe fn register(&self, module: Handle, context: Handle) {
        // SAFETY: passed on from the caller.
        let signatures = unsafe { self.signatures() };
        change_world()
            .kernels
            .add_module(module, context, signatures);
    }

    /// A cubin or a fatbin gives none.
    unsafe fn signatures(&self) -> Signatures {
        let read = |bytes: &[u8]| {
            let text = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
            Signatures::read(&String::from_utf8_lossy(text))
        };
        // SAFETY: a path and PTX end in a NUL, and a binary image has one in its first 16 bytes.
        unsafe {
            match *self {
                Self::Memory(image) => read(CStr::from_ptr(image.cast()).to_bytes()),
                Self::File(path) => {
                    let path = OsStr::from_bytes(CStr::from_ptr(path).to_bytes());
                    read(&std::fs::read(path).unwrap_or_default())
                }
            }
        }
    }
}

/// Unloads a module, which frees its code and its variables.
pub(crate) fn unload(call: Call<impl Forward>, module: Handle) -> Status {
    // Forgotten first: once the driver has it back, another thread may be given the same handle.
    change_world().kernels.remove_module(module);
    with_thread(|thread| thread.count(call, Op::Free { blocking: true }, None, |_| {}))
}

/// Looks up a kernel.
pub(crate) unsafe fn function(
    call: Call<impl Forward>,
    out: *mut Handle,
    module: Handle,
    name: *const c_char,
) -> Status {
    call.then(|| {
        // SAFETY: the driver has read the name and written the handle.
        let (name, function) = unsafe { (CStr::from_ptr(name).to_string_lossy(), out.read()) };
        // `launch!(module.kernel ...)` looks the kernel up each time, which must not cost every
        // thread its view.
        if !with_thread(|thread| thread.knows(function, module, &name)) {
            change_world().kernels.add_function(function, module, &name);
        }
    })
}

/// Gives the address of a variable, which may be a managed one.
pub(crate) unsafe fn variable(call: Call<impl Forward>, out: *mut u64) -> Status {
    let driver = call.driver;
    call.then(|| {
        // SAFETY: it is null, or the driver has just written it.
        if unsafe { out.as_ref() }.is_some_and(|&address| driver.may_be_managed(address)) {
            disguise_host_memory(MANAGED_VARIABLE);
        }
    })
}

/// Gives the address of a library's managed variable.
pub(crate) fn managed_variable(call: Call<impl Forward>) -> Status {
    call.then(|| disguise_host_memory(MANAGED_VARIABLE))
}

/// The library of each kernel that was looked up.
fn libraries() -> MutexGuard<'static, BTreeMap<Handle, Handle>> {
    static LIBRARIES: Mutex<BTreeMap<Handle, Handle>> = Mutex::new(BTreeMap::new());
    LIBRARIES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Looks up a library's kernel, which can be launched like a function.
pub(crate) unsafe fn kernel(
    call: Call<impl Forward>,
    out: *mut Handle,
    library: Handle,
    name: *const c_char,
) -> Status {
    // SAFETY: the driver has just written it.
    let keep = || _ = libraries().insert(unsafe { out.read() }, library);
    // SAFETY: passed on from the caller.
    unsafe { function(call.followed_by(keep), out, library, name) }
}

/// Gives a kernel's function in the current context, which has the same name and signature.
pub(crate) unsafe fn function_of(
    call: Call<impl Forward>,
    out: *mut Handle,
    kernel: Handle,
) -> Status {
    call.then(|| {
        let Some(library) = libraries().get(&kernel).copied() else {
            return;
        };
        // SAFETY: the driver has just written it.
        let function = unsafe { out.read() };
        let name = &world().kernels.get(kernel).name.clone();
        let is_new = {
            let kernels = &world().kernels;
            kernels.has_function(kernel, library, name)
                && !kernels.has_function(function, library, name)
        };
        if is_new {
            change_world().kernels.add_function(function, library, name);
        }
    })
}
