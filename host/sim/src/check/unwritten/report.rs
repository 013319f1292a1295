//! The accounts of an undefined value that is used, stored or downloaded.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::taint::{Cause, Origin};
use crate::exec::BlockView;
use crate::memory::{Mapping, Marks, Memory};
use crate::workers::lock;
use crate::{Diagnostic, Fault, FaultKind, Related};

/// A fault at the value's origin. `usage` says what `thread` does with it at `line`.
#[cold]
pub(super) fn fault(
    view: &BlockView<'_>,
    origin: Origin,
    thread: usize,
    line: u32,
    usage: &str,
) -> Box<Fault> {
    let sources = &view.grid.program.sources;
    let mut usage = format!(
        "{usage} at {}",
        sources.describe(view.users_line(thread, line))
    );
    if thread != origin.thread.into() {
        usage += &format!(" in thread {:?}", view.thread_index(thread));
    }
    let (access, why) = match origin.cause {
        Cause::Unwritten(access) => (access, "nothing has written there"),
        Cause::PendingCopy(access) => (
            access,
            "an asynchronous copy to there has not been waited for",
        ),
        Cause::AbsentLane(lane) => {
            return at_origin(
                view,
                origin,
                thread,
                line,
                FaultKind::AbsentLane { lane, usage },
            );
        }
    };
    let reason = format!("{why}, and {usage}");
    at_origin(
        view,
        origin,
        thread,
        line,
        FaultKind::Uninitialised { access, reason },
    )
}

fn at_origin(
    view: &BlockView<'_>,
    origin: Origin,
    thread: usize,
    line: u32,
    kind: FaultKind,
) -> Box<Fault> {
    let mut fault = view.fault(thread, line, kind);
    let origin_stack = view.grid.program.sources.stack(&[origin.line]);
    let stack = std::mem::replace(&mut fault.stack, origin_stack);
    fault.related = Some(Related { line, stack });
    (fault.line, fault.thread) = (origin.line, view.thread_index(origin.thread.into()));
    fault
}

/// The finding for a value that a kernel copies to global memory, if the host gets to see it.
#[cold]
pub(super) fn stored(
    view: &BlockView<'_>,
    origin: Origin,
    thread: usize,
    line: u32,
    usage: &str,
) -> Diagnostic {
    let error = crate::Error::Fault(fault(view, origin, thread, line, usage).into());
    Diagnostic {
        kind: "unwritten_download",
        kernel: Some(view.grid.program.name.clone()),
        message: error.to_string(),
        sites: error.defect().map_or(Vec::new(), |defect| defect.sites),
    }
}

/// The finding for a download of unwritten bytes, once for each allocation.
pub(crate) fn check_download(memory: &Memory, address: u64, bytes: u64) -> Option<Diagnostic> {
    let mapping = memory.find(address)?;
    let marks = mapping
        .marks
        .as_deref()
        .filter(|marks| !marks.is_reported.load(Relaxed))?;
    let start = mapping.region.offset(address, bytes)?;
    let range = start..start + bytes as usize;
    let finding = unwritten_bytes(mapping, range.clone())
        .or_else(|| unwritten_bits(mapping, marks, range))?;
    marks.is_reported.store(true, Relaxed);
    Some(finding)
}

fn unwritten_bits(mapping: &Mapping, marks: &Marks, range: Range<usize>) -> Option<Diagnostic> {
    let byte = lock(&marks.partly_written).take_if(|byte| range.contains(&byte.offset))?;
    let mut value = [0];
    mapping.read(byte.offset, &mut value);
    // If those bits have changed, something has written them since.
    ((value[0] ^ byte.value) & byte.undefined == 0).then(|| Diagnostic {
        message: format!(
            "a download of {} bytes includes one whose bits {:#04x} are unwritten: {}. They are from {}",
            range.len(),
            byte.undefined,
            mapping.describe(mapping.region.base + byte.offset as u64),
            byte.finding
        ),
        ..byte.finding
    })
}

fn unwritten_bytes(mapping: &Mapping, range: Range<usize>) -> Option<Diagnostic> {
    let (marks, bytes) = (mapping.incomplete_marks()?, range.len());
    let (first, count) = marks.unwritten(range.clone())?;
    let first = mapping.region.base + first as u64;
    let message = format!(
        "a download of {bytes} bytes includes {count} that are unwritten, from {first:#x} on: {}",
        mapping.describe(first)
    );
    let is_among = |(at, _): &(usize, _)| range.contains(at) && marks.bits_at(*at) & 1 == 0;
    Some(match lock(&marks.stored_by).take().filter(is_among) {
        Some((_, stored)) => Diagnostic {
            message: format!("{message}. Some are from {stored}"),
            ..stored
        },
        None => Diagnostic {
            kind: "unwritten_download",
            kernel: None,
            message,
            sites: Vec::new(),
        },
    })
}
