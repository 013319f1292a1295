//! Recognises the kind of an image.

use std::ffi::{CStr, c_void};
use std::fs::File;
use std::io::Read;
use std::path::Path;

use object::ReadRef;

use crate::cubin;
use crate::error::{Error, Result, within_limit};
use crate::fatbin::{self, number};
use crate::memory::Probe;

/// `__fatBinC_Wrapper_t`: this number, a version, the address of a fat binary, and in the second
/// version that of a list of the fat binaries that were linked into it.
const WRAPPER_MAGIC: &[u8] = &0x4662_43B1_u32.to_le_bytes();
const WRAPPER_BYTES: u64 = 24;
const LINKED: u64 = 2;
const MAX_FILE_BYTES: u64 = 1 << 30;

/// The PTX of each unit in `image`. Of several, it takes that which suits the compute `capability`,
/// such as 90. What is no binary image is taken for text.
pub fn ptx_in(image: &[u8], capability: u32) -> Result<Vec<String>> {
    if image.starts_with(cubin::MAGIC) {
        return cubin::ptx(image);
    }
    if image.starts_with(fatbin::MAGIC) {
        return fatbin::ptx(image, capability);
    }
    let text = image.split(|&byte| byte == 0).next().unwrap_or_default();
    within_limit(text.len() as u64)?;
    Ok(vec![String::from_utf8_lossy(text).into()])
}

/// [`ptx_in`] for a file of up to 1 GiB.
pub fn ptx_in_file(path: &Path, capability: u32) -> Result<Vec<String>> {
    let (file, mut image) = (File::open(path)?, Vec::new());
    if file.metadata()?.len() > MAX_FILE_BYTES {
        return Err(Error::TooLarge);
    }
    file.take(MAX_FILE_BYTES).read_to_end(&mut image)?;
    ptx_in(&image, capability)
}

/// [`ptx_in`] for an image of unknown length, which may also be nvcc's wrapper of a fat binary.
///
/// # Safety
/// A NUL follows `image`, as one does within the first bytes of a binary image. The image does not
/// change during the call.
pub unsafe fn ptx_at(image: *const c_void, capability: u32) -> Result<Vec<String>> {
    // SAFETY: the caller guarantees the NUL.
    let start = unsafe { CStr::from_ptr(image.cast()) }.to_bytes();
    let mut magics = [cubin::MAGIC, fatbin::MAGIC, WRAPPER_MAGIC].into_iter();
    let Some(magic) = magics.find(|magic| start.starts_with(magic)) else {
        return ptx_in(start, capability);
    };
    let probe = Probe::new()?;
    // SAFETY: each address is the image's, or one that it holds.
    let at = |address| unsafe { probe.image(address) };
    let image = at(image as u64);
    match magic {
        cubin::MAGIC => return cubin::ptx(image),
        fatbin::MAGIC => return fatbin::ptx(image, capability),
        _ => {}
    }
    let broken = |_| fatbin::damaged("its wrapper is not valid");
    let wrapper = image.read_bytes_at(0, WRAPPER_BYTES).map_err(broken)?;
    if number(&wrapper[4..8]) != LINKED {
        return fatbin::ptx(at(number(&wrapper[8..16])), capability);
    }
    let (list, mut units, mut total) = (at(number(&wrapper[16..])), Vec::new(), 0);
    for offset in (0..).step_by(8) {
        let part = number(list.read_bytes_at(offset, 8).map_err(broken)?);
        if part == 0 {
            break;
        }
        for unit in fatbin::ptx(at(part), capability)? {
            total += unit.len() as u64;
            within_limit(total)?;
            units.push(unit);
        }
    }
    Ok(units)
}
