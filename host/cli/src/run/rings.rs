//! The reading end of every process's ring.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use gpu_ledger_channel::{Exit, Message, Ring, Writer};

use super::audit::Audit;
use super::process::{End, Process};
use super::process_tree::is_gone;

pub(super) struct Rings<'a> {
    folder: &'a Path,
    program: u32,
    namespace: u64,
    open: BTreeMap<Writer, (Ring, Process)>,
    buffer: Vec<u8>,
}

impl<'a> Rings<'a> {
    pub(super) fn new(folder: &'a Path, program: u32) -> Self {
        Self {
            folder,
            program,
            namespace: Writer::this().namespace,
            open: BTreeMap::new(),
            buffer: Vec::new(),
        }
    }

    /// A writer's pid, unless it is in another pid namespace.
    fn pid_of(&self, writer: &Writer) -> Option<u32> {
        (writer.namespace == self.namespace).then_some(writer.pid)
    }

    pub(super) fn has(&self, pid: u32) -> bool {
        (self.open.keys()).any(|writer| self.pid_of(writer) == Some(pid))
    }

    /// Opens the new rings, and removes those whose process is gone, so that the disk that a run
    /// takes depends on how many processes live at once.
    pub(super) fn scan(&mut self, audit: &mut Audit) {
        if let Err(error) = self.open_new() {
            audit.lose_records(format!("The records of a process cannot be read: {error}."));
        }
        let is_over = |writer: &&Writer| {
            (self.pid_of(writer)).is_some_and(|pid| pid != self.program && is_gone(pid))
        };
        let over: Vec<Writer> = self.open.keys().filter(is_over).copied().collect();
        self.drain(audit);
        for writer in over {
            self.close(writer, audit);
        }
    }

    fn open_new(&mut self) -> io::Result<()> {
        for entry in fs::read_dir(self.folder)? {
            let entry = entry?;
            if let Some(writer) = entry.file_name().to_str().and_then(Writer::of_file)
                && !self.open.contains_key(&writer)
                && let Some(ring) = Ring::open(&entry.path())?
            {
                self.open.insert(writer, (ring, Process::new(writer.pid)));
            }
        }
        Ok(())
    }

    /// Takes every waiting message, and returns how many there were.
    pub(super) fn drain(&mut self, audit: &mut Audit) -> usize {
        let mut count = 0;
        for (ring, process) in self.open.values_mut() {
            let mut is_whole = true;
            let drained = ring.drain(&mut self.buffer, |bytes| match Message::decode(bytes) {
                Some(message) => process.take(message, audit),
                None => is_whole = false,
            });
            if drained.is_err() || !is_whole {
                process.lose_records(audit);
            }
            count += drained.unwrap_or(0);
        }
        count
    }

    fn close(&mut self, writer: Writer, audit: &mut Audit) {
        let Some((ring, process)) = self.open.remove(&writer) else {
            return;
        };
        let end = match (self.pid_of(&writer), ring.exit()) {
            (Some(pid), _) if pid == self.program => End::Program,
            (_, Some(Exit::Status(status))) => End::Exited(status),
            (_, Some(Exit::Terminated)) => End::Terminated,
            (Some(pid), None) if !is_gone(pid) => End::StillRunning,
            (_, None) => End::Killed,
        };
        process.finish(end, audit);
        if fs::remove_file(self.folder.join(writer.file_name())).is_err() {
            audit.lose_records("The program tampered with the run's folder.".into());
        }
    }

    pub(super) fn finish(mut self, audit: &mut Audit) {
        self.scan(audit);
        while let Some((&writer, _)) = self.open.first_key_value() {
            self.close(writer, audit);
        }
        // Such as a ring that there was no room for, whose process then stopped.
        let files = fs::read_dir(self.folder).into_iter().flatten().flatten();
        for writer in files.filter_map(|file| Writer::of_file(file.file_name().to_str()?)) {
            audit.lose_records(format!(
                "The records of process {} were not read.",
                writer.pid
            ));
        }
    }
}
