//! Modules. A library is a module too, of the context that is current when it is loaded.

use std::ffi::{CStr, CString, OsStr};
use std::fs::File;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use gpu_ledger_abi::{Handle, Ptr, status};
use gpu_ledger_sim::{Device, Module, Region, limits};

use crate::assembler;
use crate::assembler::Tuning;
use crate::context::{self, Context};
use crate::ffi::{list, put_text};
use crate::refusal::{Result, refusal};

/// How the images that hold machine code begin.
const BINARY_IMAGES: [(&[u8], &str); 3] = [
    (b"\x7fELF", "a cubin"),
    (&0xBA55_ED50_u32.to_le_bytes(), "a fat binary"),
    (&0x4662_43B1_u32.to_le_bytes(), "a fat binary"),
];

pub(crate) fn load(image: &[u8], tuning: Tuning) -> Result<Handle> {
    let context = context::current()?;
    if let Some((_, kind)) = (BINARY_IMAGES.iter()).find(|(magic, _)| image.starts_with(magic)) {
        let detail = format!(
            "the module is {kind}, and the simulator runs PTX text only; load PTX, or profile \
             the program on a GPU with Nsight Systems and give the export to `gpu-ledger check`"
        );
        return Err(refusal(status::NO_BINARY_FOR_GPU, detail));
    }
    let text = image.split(|&byte| byte == 0).next().unwrap_or_default();
    let text = String::from_utf8_lossy(text);
    if !text.contains(".version") {
        let detail = "the module is neither machine code nor PTX, which begins with `.version`";
        return Err(refusal(status::INVALID_IMAGE, detail));
    }
    let module = context.device.load_module(&text)?;
    let handle = Handle(module.to_raw() as usize);
    let functions = functions(&context.device, module, &text, tuning).inspect_err(|_| {
        let _ = context.without_waiting(|device| device.unload_module(module));
    })?;
    let mut objects = context.objects();
    let handles = functions.iter().map(|&(function, _)| function);
    objects.modules.insert(handle, handles.collect());
    let functions = functions.into_iter();
    (objects.functions).extend(functions.map(|(function, name)| (function, (handle, name))));
    Ok(handle)
}

/// Makes the kernels of a module that was just loaded from `text` ready, and names them.
fn functions(
    device: &Device,
    module: Module,
    text: &str,
    tuning: Tuning,
) -> Result<Vec<(Handle, CString)>> {
    let assembled = assembler::assemble(text, tuning)?;
    let mut functions = Vec::new();
    for function in device.functions(module)? {
        let name = &device.function_info(function)?.name;
        if let Some(assembled) = &assembled {
            device.set_registers(function, assembler::registers(assembled, name)?)?;
        }
        let name = CString::new(&**name).unwrap_or_default();
        functions.push((Handle(function.to_raw() as usize), name));
    }
    Ok(functions)
}

pub(crate) fn load_file(path: &CStr, tuning: Tuning) -> Result<Handle> {
    let path = Path::new(OsStr::from_bytes(path.to_bytes()));
    let mut image = Vec::new();
    // One byte more than fits, so that the simulator refuses a longer file by its limit.
    let most = limits::MODULE_BYTES as u64 + 1;
    let read = File::open(path).and_then(|file| file.take(most).read_to_end(&mut image));
    read.map_err(|error| {
        let detail = format!("cannot read {}: {error}", path.display());
        refusal(status::FILE_NOT_FOUND, detail)
    })?;
    load(&image, tuning)
}

/// Runs `load`, and fills the logs that the `CUjit_option`s ask for. Only two other options matter.
///
/// # Safety
/// The lists have `count` items, and each log has the size that they give.
pub(crate) unsafe fn logged(
    (count, options, values): (u32, *mut i32, *mut Ptr),
    load: impl FnOnce(Tuning) -> Result<Handle>,
) -> Result<Handle> {
    const MAX_REGISTERS: i32 = 0;
    const THREADS_PER_BLOCK: i32 = 1;
    const WALL_TIME: i32 = 2;
    // The option after each of these is the log's size.
    const INFO_LOG: i32 = 3;
    const ERROR_LOG: i32 = 5;

    // SAFETY: passed on from the caller.
    let options = unsafe { list(values, count as usize).and(list(options, count as usize)) }?;
    let value = |wanted| {
        let index = options.iter().position(|&option| option == wanted)?;
        Some(values.wrapping_add(index))
    };
    // SAFETY: it is an item of `values`.
    let number = |option| value(option).map(|place| unsafe { place.read() } as u32);
    let result = load(Tuning {
        max_registers: number(MAX_REGISTERS).filter(|&most| most != 0),
        threads_per_block: number(THREADS_PER_BLOCK).filter(|&most| most != 0),
    });
    let error = result.as_ref().err().map_or("", |error| &error.detail);
    // SAFETY: each place is an item of `values`.
    unsafe {
        for (log, text) in [(INFO_LOG, ""), (ERROR_LOG, error)] {
            if let (Some(buffer), Some(size)) = (value(log), value(log + 1)) {
                let written = put_text(buffer.read().cast(), size.read() as u32 as usize, text);
                size.write(written.unwrap_or(0) as Ptr);
            }
        }
        if let Some(milliseconds) = value(WALL_TIME) {
            milliseconds.write(std::ptr::null_mut());
        }
    }
    result
}

pub(crate) fn resolve(handle: Handle) -> Result<(Arc<Context>, Module)> {
    let context = context::owner("module", |objects| objects.modules.contains_key(&handle))?;
    Ok((context, Module::from_raw(handle.0 as u64)))
}

/// Makes a library of a module that was just loaded.
pub(crate) fn as_library(handle: Handle) -> Result<Handle> {
    resolve(handle)?.0.objects().libraries.insert(handle);
    Ok(handle)
}

/// `handle`, if it is a library's.
pub(crate) fn library(handle: Handle) -> Result<Handle> {
    context::owner("library", |objects| objects.libraries.contains(&handle)).map(|_| handle)
}

pub(crate) fn unload_module(handle: Handle) -> Result {
    if library(handle).is_ok() {
        let detail = "the module is a library's; unload the library instead";
        return Err(refusal(status::NOT_PERMITTED, detail));
    }
    unload(handle)
}

pub(crate) fn unload(handle: Handle) -> Result {
    let (context, module) = resolve(handle)?;
    context.without_waiting(|device| device.unload_module(module))?;
    let mut objects = context.objects();
    for function in objects.modules.remove(&handle).unwrap_or_default() {
        objects.functions.remove(&function);
    }
    objects.libraries.remove(&handle);
    Ok(())
}

pub(crate) fn function(module: Handle, name: &CStr) -> Result<Handle> {
    let (context, module) = resolve(module)?;
    let function = context.device.function(module, &name.to_string_lossy())?;
    Ok(Handle(function.to_raw() as usize))
}

pub(crate) fn function_count(module: Handle) -> Result<u32> {
    let (context, module) = resolve(module)?;
    Ok(context.device.functions(module)?.len() as u32)
}

pub(crate) fn global(module: Handle, name: &CStr) -> Result<Region> {
    let (context, module) = resolve(module)?;
    Ok(context.device.global(module, &name.to_string_lossy())?)
}
