//! A queue of messages in a file that one process writes and the command reads.
//!
//! Both map the file, so a message is safe once it is pushed, however its process ends. The file
//! never grows: a writer that finds it full has to wait.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU64};

use memmap2::MmapRaw;
use rustix::fs::{FallocateFlags, fallocate};
use rustix::io::Errno;

const CAPACITY: usize = 1 << 20;
/// Each message follows its length.
const LENGTH_BYTES: usize = size_of::<u16>();

/// On cache lines of its own.
#[repr(C, align(128))]
struct Word(AtomicU64);

#[repr(C)]
struct Layout {
    /// Bytes pushed, and bytes taken, since the file was made.
    pushed: Word,
    taken: Word,
    /// One more than the process's exit status, or [`TERMINATED`]. 0 until it ends.
    exit: Word,
    bytes: [AtomicU8; CAPACITY],
}

/// The size of the file.
const LENGTH: u64 = size_of::<Layout>() as u64;

const TERMINATED: u64 = u64::MAX;

/// How a process ended, unless it crashed or was killed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    /// It exited with this status.
    Status(u8),
    /// `SIGTERM` ended it.
    Terminated,
}

/// Either end of the queue.
pub struct Ring(MmapRaw);

/// The ring's positions make no sense: the program wrote over them.
#[derive(Debug, PartialEq, Eq)]
pub struct Damaged;

impl Ring {
    /// Makes the ring at `path`, or carries on with the one there.
    pub fn create(path: &Path) -> io::Result<Self> {
        let mut options = File::options();
        let file = options.read(true).write(true).create(true).open(path)?;
        // Now, since a full disk would otherwise be a SIGBUS in the middle of the program.
        match fallocate(&file, FallocateFlags::empty(), 0, LENGTH) {
            // Not every file system can reserve space.
            Err(Errno::OPNOTSUPP) => file.set_len(LENGTH)?,
            reserved => reserved?,
        }
        MmapRaw::map_raw(&file).map(Self)
    }

    /// Opens the ring at `path`, or gives `None` if it is still being made.
    pub fn open(path: &Path) -> io::Result<Option<Self>> {
        let file = File::options().read(true).write(true).open(path)?;
        let is_whole = file.metadata()?.len() >= LENGTH;
        is_whole
            .then(|| MmapRaw::map_raw(&file).map(Self))
            .transpose()
    }

    fn layout(&self) -> &Layout {
        // SAFETY: the mapping is aligned and long enough, and all of it is atomics.
        unsafe { &*self.0.as_ptr().cast() }
    }

    fn byte(&self, position: u64) -> &AtomicU8 {
        &self.layout().bytes[position as usize % CAPACITY]
    }

    /// Adds a message of at most 65,535 bytes, unless the ring is too full. Only one thread may
    /// push at a time.
    #[must_use]
    pub fn try_push(&self, message: &[u8]) -> bool {
        let Layout { pushed, taken, .. } = self.layout();
        let start = pushed.0.load(Relaxed);
        let end = start.wrapping_add((LENGTH_BYTES + message.len()) as u64);
        if end.wrapping_sub(taken.0.load(Acquire)) > CAPACITY as u64 {
            return false;
        }
        let length = (message.len() as u16).to_le_bytes();
        for (offset, &byte) in (0..).zip(length.iter().chain(message)) {
            self.byte(start.wrapping_add(offset)).store(byte, Relaxed);
        }
        pushed.0.store(end, Release);
        true
    }

    /// Hands each waiting message to `take`, and returns how many there were. After damage the ring
    /// is empty, so that its writer goes on.
    pub fn drain(
        &self,
        buffer: &mut Vec<u8>,
        mut take: impl FnMut(&[u8]),
    ) -> Result<usize, Damaged> {
        let Layout { pushed, taken, .. } = self.layout();
        let (start, end) = (taken.0.load(Relaxed), pushed.0.load(Acquire));
        let waiting = end.wrapping_sub(start);
        buffer.clear();
        let offsets = 0..waiting.min(CAPACITY as u64);
        buffer.extend(offsets.map(|offset| self.byte(start.wrapping_add(offset)).load(Relaxed)));
        taken.0.store(end, Release);
        if waiting > CAPACITY as u64 {
            return Err(Damaged);
        }
        let (mut rest, mut count) = (buffer.as_slice(), 0);
        while !rest.is_empty() {
            let (length, after) = rest.split_first_chunk().ok_or(Damaged)?;
            let length = u16::from_le_bytes(*length).into();
            let (message, after) = after.split_at_checked(length).ok_or(Damaged)?;
            take(message);
            (rest, count) = (after, count + 1);
        }
        Ok(count)
    }

    /// Notes that the process is exiting. A signal handler may call this.
    pub fn set_exit(&self, exit: Exit) {
        let stored = match exit {
            Exit::Status(status) => u64::from(status) + 1,
            Exit::Terminated => TERMINATED,
        };
        self.layout().exit.0.store(stored, Release);
    }

    /// `None` while the process runs, and for ever if it is killed.
    pub fn exit(&self) -> Option<Exit> {
        match self.layout().exit.0.load(Acquire) {
            0 => None,
            TERMINATED => Some(Exit::Terminated),
            stored => Some(Exit::Status((stored - 1) as u8)),
        }
    }
}

/// Who writes a ring. Unlike a process id alone, it is never given out twice, and an `exec` keeps it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Writer {
    /// When the process started, in clock ticks.
    started: u64,
    /// Its id, in its own namespace.
    pub pid: u32,
    /// That namespace.
    pub namespace: u64,
}

impl Writer {
    /// This process. A field that `/proc` lacks is 0.
    pub fn this() -> Self {
        use std::os::unix::fs::MetadataExt;
        const START_FIELD_FROM_NAME: usize = 19;
        let stat = std::fs::read("/proc/self/stat").unwrap_or_default();
        let stat = String::from_utf8_lossy(&stat);
        let mut fields = stat
            .rsplit(')')
            .next()
            .unwrap_or_default()
            .split_whitespace();
        let started = fields.nth(START_FIELD_FROM_NAME);
        Self {
            started: started.and_then(|ticks| ticks.parse().ok()).unwrap_or(0),
            pid: std::process::id(),
            namespace: std::fs::metadata("/proc/self/ns/pid").map_or(0, |file| file.ino()),
        }
    }

    /// The name of its ring.
    pub fn file_name(&self) -> String {
        format!("{}-{}-{}.ring", self.started, self.pid, self.namespace)
    }

    /// The writer whose ring has this name.
    pub fn of_file(name: &str) -> Option<Self> {
        let mut numbers = name.strip_suffix(".ring")?.split('-');
        Some(Self {
            started: numbers.next()?.parse().ok()?,
            pid: numbers.next()?.parse().ok()?,
            namespace: numbers.next()?.parse().ok()?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ends() -> (Ring, Ring) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(Writer::this().file_name());
        (
            Ring::create(&path).unwrap(),
            Ring::open(&path).unwrap().unwrap(),
        )
    }

    #[test]
    fn messages_arrive_whole_and_in_order_round_the_ring() {
        let (writer, reader) = ends();
        let message = |number: usize| vec![number as u8; number * 37 % 3000];
        let (mut pushed, mut taken) = (0, 0);
        for _ in 0..3 {
            while writer.try_push(&message(pushed)) {
                pushed += 1;
            }
            let check = |bytes: &[u8]| {
                assert_eq!(bytes, message(taken));
                taken += 1;
            };
            assert!(reader.drain(&mut Vec::new(), check).unwrap() > CAPACITY / 3000);
            assert_eq!(taken, pushed);
        }
    }

    #[test]
    fn overwritten_positions_are_damage_and_the_ring_goes_on() {
        for position in [1, u64::MAX] {
            let (writer, reader) = ends();
            writer.layout().pushed.0.store(position, Relaxed);
            assert_eq!(reader.drain(&mut Vec::new(), |_| panic!()), Err(Damaged));
            assert!(writer.try_push(b"next"));
            let check = |bytes: &[u8]| assert_eq!(bytes, b"next");
            assert_eq!(reader.drain(&mut Vec::new(), check), Ok(1));
        }
    }

    #[test]
    fn a_writer_is_known_by_its_file() {
        let writer = Writer::this();
        assert_ne!(writer.started, 0);
        assert_eq!(Writer::of_file(&writer.file_name()), Some(writer));
        assert_eq!(Writer::of_file("libcuda.so.1"), None);
    }
}
