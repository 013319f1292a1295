//! An image of which only the address is known.
//!
//! Its own headers say how long it is, and in a damaged one they lead anywhere. So a byte of each page
//! is first written to a pipe, which fails where a load would crash.

use std::io::{PipeReader, PipeWriter, Read};
use std::ops::Range;
use std::os::fd::AsRawFd;

use object::ReadRef;

/// No system has smaller pages.
const PAGE_BYTES: u64 = 4096;

pub(crate) struct Probe(PipeReader, PipeWriter);

impl Probe {
    pub(crate) fn new() -> std::io::Result<Self> {
        std::io::pipe().map(|(reader, writer)| Self(reader, writer))
    }

    /// # Safety
    /// Nothing writes or unmaps the image at `address` while the probe lives.
    pub(crate) unsafe fn image(&self, address: u64) -> InMemory<'_> {
        InMemory {
            probe: self,
            address,
        }
    }

    fn can_read(&self, address: u64) -> bool {
        // SAFETY: the kernel checks the address, and only reads there.
        let written = unsafe { libc::write(self.1.as_raw_fd(), address as *const _, 1) };
        written == 1 && (&self.0).read_exact(&mut [0]).is_ok()
    }
}

#[derive(Clone, Copy)]
pub(crate) struct InMemory<'a> {
    probe: &'a Probe,
    address: u64,
}

impl<'a> ReadRef<'a> for InMemory<'a> {
    fn len(self) -> Result<u64, ()> {
        Err(())
    }

    fn read_bytes_at(self, offset: u64, size: u64) -> Result<&'a [u8], ()> {
        if size == 0 {
            return Ok(&[]);
        }
        let start = self.address.checked_add(offset).ok_or(())?;
        let pages = start - start % PAGE_BYTES..start.checked_add(size).ok_or(())?;
        if !(pages.step_by(PAGE_BYTES as usize)).all(|page| self.probe.can_read(page)) {
            return Err(());
        }
        // SAFETY: each page is readable (checked above), and the caller of `image` keeps it so.
        Ok(unsafe { std::slice::from_raw_parts(start as *const u8, size as usize) })
    }

    fn read_bytes_at_until(self, _: Range<u64>, _: u8) -> Result<&'a [u8], ()> {
        Err(())
    }
}
