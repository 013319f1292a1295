//! The one way from a program to a backend. It splits, fills the caller's slots, and counts.

use std::ops::Range;

use super::counters;
use super::error::{DispatchError, Result};
use super::program::Program;
use super::step::{Buffer, Instruction};
use crate::DispatchTelemetry;

/// One dispatch, as a backend sees it. Only [`dispatch`] can make one, so no backend can be run
/// without being counted:
///
/// ```compile_fail,E0451
/// use gpu_ledger::pipelines::dispatch::{Job, Program};
/// let program = Program::prefix_sum(1).unwrap();
/// let job = Job { program: &program, inputs: &[] };
/// ```
#[derive(Debug)]
pub struct Job<'a> {
    program: &'a Program,
    inputs: &'a [&'a [u8]],
}

impl Job<'_> {
    /// What is run.
    pub const fn program(&self) -> &Program {
        self.program
    }

    /// Each input buffer, and its contents, which are just as long.
    pub fn inputs(&self) -> impl Iterator<Item = (Buffer, &[u8])> {
        self.program
            .inputs
            .iter()
            .copied()
            .zip(self.inputs.iter().copied())
    }
}

/// Somewhere that programs can run. A backend counts nothing itself.
pub trait Backend {
    /// Whether it can wait for the whole grid within one [`run`](Self::run).
    fn has_grid_sync(&self) -> bool;

    /// Readies the job's buffers: the inputs hold their contents, and the rest zeros.
    fn load(&mut self, job: &Job<'_>) -> Result<()>;

    /// Runs a segment, which is a range of the program's instructions and may be empty. All that
    /// one segment writes is visible to the next.
    fn run(&mut self, job: &Job<'_>, segment: Range<usize>) -> Result<()>;

    /// Fills `bytes` from the start of `buffer`.
    fn read(&mut self, job: &Job<'_>, buffer: Buffer, bytes: &mut [u8]) -> Result<()>;

    /// Storage for output number `index`, when the caller has no slot that holds its `bytes`. A
    /// backend may leave room to grow.
    fn allocate(&mut self, index: usize, bytes: usize) -> Vec<u8> {
        let _ = index;
        Vec::with_capacity(bytes)
    }
}

/// Runs `program` on `inputs`, and puts output `i` into slot `i`.
///
/// A slot whose capacity holds its output is **reused**, one that is too small is **moved** out for
/// a new allocation, and a missing one is **appended**. Slots beyond the outputs are freed. So a
/// repeated dispatch allocates nothing.
///
/// Returns what it added to [`snapshot_dispatch_telemetry`](crate::snapshot_dispatch_telemetry). A
/// dispatch that fails adds nothing, and empties the slots, which keep their capacity.
pub fn dispatch(
    backend: &mut (impl Backend + ?Sized),
    program: &Program,
    inputs: &[&[u8]],
    slots: &mut Vec<Vec<u8>>,
) -> Result<DispatchTelemetry> {
    let job = Job { program, inputs };
    let mut counts = DispatchTelemetry::default();
    run(backend, &job, &mut counts)
        .and_then(|()| fill_slots(backend, &job, slots, &mut counts))
        .inspect_err(|_| slots.iter_mut().for_each(Vec::clear))?;
    counters::record(&counts);
    Ok(counts)
}

fn run(
    backend: &mut (impl Backend + ?Sized),
    job: &Job<'_>,
    counts: &mut DispatchTelemetry,
) -> Result<()> {
    let (needed, given) = (job.program.inputs.len(), job.inputs.len());
    if needed != given {
        return Err(DispatchError::InputCount { needed, given });
    }
    for (index, (buffer, contents)) in job.inputs().enumerate() {
        let (needed, given) = (buffer.bytes, contents.len());
        if needed != given {
            return Err(DispatchError::InputLength {
                index,
                needed,
                given,
            });
        }
        counts.input_bytes += given as u64;
    }
    let splits = !backend.has_grid_sync();
    if splits && !job.program.can_be_split {
        return Err(DispatchError::UnsplittableSync);
    }

    backend.load(job)?;
    let mut start = 0;
    for segment in job
        .program
        .instructions
        .split(|next| splits && *next == Instruction::GridSync)
    {
        backend.run(job, start..start + segment.len())?;
        start += segment.len() + 1;
        counts.launches += 1;
    }
    if counts.launches > 1 {
        counts.grid_sync_splits = 1;
        counts.grid_sync_segments = counts.launches;
        counts.grid_sync_points = counts.launches - 1;
    }
    Ok(())
}

fn fill_slots(
    backend: &mut (impl Backend + ?Sized),
    job: &Job<'_>,
    slots: &mut Vec<Vec<u8>>,
    counts: &mut DispatchTelemetry,
) -> Result<()> {
    for (index, output) in job.program.outputs.iter().enumerate() {
        let mut bytes = output.buffer.bytes;
        if let Some(count) = output.count {
            let mut word = [0; 4];
            backend.read(job, count, &mut word)?;
            let (values, capacity) = (u32::from_ne_bytes(word) as usize, output.buffer.values());
            if values > capacity {
                return Err(DispatchError::OutputTooSmall {
                    index,
                    values,
                    capacity,
                });
            }
            bytes = values * 4;
        }

        let size = bytes as u64;
        match slots.get_mut(index) {
            Some(slot) if bytes <= slot.capacity() => {
                counts.output_slots_reused += 1;
                counts.output_slot_copied_bytes += size;
            }
            Some(slot) => {
                *slot = backend.allocate(index, bytes);
                counts.output_slots_moved += 1;
                counts.output_slot_moved_bytes += size;
            }
            None => {
                slots.push(backend.allocate(index, bytes));
                counts.output_slots_appended += 1;
                counts.output_slot_appended_bytes += size;
            }
        }
        let slot = &mut slots[index];
        slot.resize(bytes, 0);
        backend.read(job, output.buffer, slot)?;

        counts.output_slots += 1;
        counts.output_bytes += size;
        counts.output_slot_incoming_bytes += size;
        counts.output_slot_retained_capacity_bytes += slot.capacity() as u64;
    }
    slots.truncate(job.program.outputs.len());
    Ok(())
}
