//! The backend on a CUDA device: one launch for each segment.

use std::ops::Range;

use cust::memory::{CopyDestination, DeviceBuffer, DeviceCopy, DeviceSlice};
use gpu_ledger_core::MAX_METADATA_BYTES;
use gpu_ledger_ptx::pipelines::DISPATCH;
use gpu_ledger_ptx::pipelines::layout::{Code, opcode};

use super::boundary::{Backend, Job};
use super::error::{DispatchError, Result};
use super::flatten::MAX_STEPS;
use super::step::{Buffer, Instruction, Work};
use crate::pipelines::threads;
use crate::{CudaKernelProvider, Kernel, launch_metadata};

#[derive(Debug, Clone, Copy)]
#[repr(transparent)]
struct DeviceCode(Code);

// SAFETY: a code is plain integers, and the kernel is compiled with the same definition.
unsafe impl DeviceCopy for DeviceCode {}

/// Runs programs on a provider's stream. It uses no cooperative launch, which would limit the grid
/// to what the device holds at once, so programs are split at their grid barriers.
#[derive(Debug)]
pub struct CudaBackend<'provider> {
    provider: &'provider CudaKernelProvider,
    kernel: Kernel<'static>,
    /// The loaded program, on the host and on the device.
    codes: Vec<DeviceCode>,
    device_codes: DeviceBuffer<DeviceCode>,
    memory: DeviceBuffer<u8>,
    is_loaded: bool,
}

impl<'provider> CudaBackend<'provider> {
    /// A backend whose device memory grows to the largest program that it runs.
    pub fn new(provider: &'provider CudaKernelProvider) -> Result<Self> {
        Ok(Self {
            provider,
            kernel: provider.kernel(DISPATCH, "dispatch_segment")?,
            codes: Vec::new(),
            // SAFETY: `load` writes the codes that `run` uses.
            device_codes: unsafe { DeviceBuffer::uninitialized(MAX_STEPS)? },
            memory: DeviceBuffer::from_slice(&[])?,
            is_loaded: false,
        })
    }

    fn bytes(&self, buffer: Buffer, length: usize) -> DeviceSlice<u8> {
        let start = buffer.words().start * 4;
        self.memory.index(start..start + length)
    }
}

impl Backend for CudaBackend<'_> {
    fn has_grid_sync(&self) -> bool {
        false
    }

    fn load(&mut self, job: &Job<'_>) -> Result<()> {
        self.provider.make_current()?;
        self.is_loaded = false;
        let bytes = job.program().memory_words() * 4;
        if self.memory.len() < bytes {
            // Freed first, so that both need not fit at once.
            self.memory = DeviceBuffer::from_slice(&[])?;
            // SAFETY: it is zeroed next.
            self.memory = unsafe { DeviceBuffer::uninitialized(bytes)? };
        }
        if bytes != 0 {
            self.memory.index(..bytes).set_zero()?;
        }
        for (buffer, contents) in job.inputs() {
            self.bytes(buffer, contents.len()).copy_from(contents)?;
        }

        self.codes.clear();
        self.codes
            .extend(job.program().instructions().iter().map(encode));
        let most = MAX_METADATA_BYTES as usize / size_of::<Code>();
        for (start, chunk) in (0..).step_by(most).zip(self.codes.chunks(most)) {
            launch_metadata(|| {
                self.device_codes
                    .index(start..start + chunk.len())
                    .copy_from(chunk)
            })?;
        }
        self.is_loaded = true;
        Ok(())
    }

    fn run(&mut self, job: &Job<'_>, segment: Range<usize>) -> Result<()> {
        // A backend that wraps this one could call it out of turn.
        if !self.is_loaded {
            return Err(DispatchError::Backend("no program is loaded".into()));
        }
        if job.program().instructions()[segment.clone()].contains(&Instruction::GridSync) {
            return Err(DispatchError::Backend(
                "CUDA was given a grid barrier".into(),
            ));
        }
        let items = self.codes[segment.clone()]
            .iter()
            .map(|code| code.0.items)
            .max();
        let codes = self.device_codes.index(segment);
        let arguments = (
            codes.as_device_ptr(),
            codes.len(),
            self.memory.as_device_ptr(),
        );
        // SAFETY: the loaded program was checked for lengths and races, and `memory` holds it.
        Ok(unsafe {
            self.provider
                .launch(&self.kernel, threads(items.unwrap_or(0)), arguments)
        }?)
    }

    fn read(&mut self, _: &Job<'_>, buffer: Buffer, bytes: &mut [u8]) -> Result<()> {
        Ok(self.bytes(buffer, bytes.len()).copy_to(bytes)?)
    }
}

impl Drop for CudaBackend<'_> {
    fn drop(&mut self) {
        // A free on a thread with no context would fail, and leak.
        let _ = self.provider.make_current();
    }
}

fn encode(instruction: &Instruction) -> DeviceCode {
    let (opcode, values, buffers): (_, _, &[Buffer]) = match *instruction {
        Instruction::Work(Work::Add { from, value, to }) => (opcode::ADD, [value, 0], &[from, to]),
        Instruction::Work(Work::InRange {
            from,
            low,
            high,
            to,
        }) => (opcode::IN_RANGE, [low, high], &[from, to]),
        Instruction::Work(Work::ScanGroups { from, to, totals }) => {
            (opcode::SCAN_GROUPS, [0, 0], &[from, to, totals])
        }
        Instruction::Work(Work::AddToGroups { offsets, to }) => {
            (opcode::ADD_TO_GROUPS, [0, 0], &[offsets, to])
        }
        Instruction::Work(Work::Scatter {
            from,
            flags,
            positions,
            to,
        }) => (
            opcode::SCATTER,
            [to.values() as u32, 0],
            &[from, flags, positions, to],
        ),
        // A grid barrier only holds its place: it lies between the segments.
        Instruction::GroupSync | Instruction::GridSync => (opcode::GROUP_SYNC, [0, 0], &[]),
        Instruction::SkipUnless {
            counter,
            above,
            skip,
        } => (opcode::SKIP, [above, skip as u32], &[counter]),
    };
    let items = match instruction {
        Instruction::Work(work) => work.items() as u32,
        _ => 0,
    };
    let start = |index| {
        buffers
            .get(index)
            .map_or(0, |buffer: &Buffer| buffer.words().start as u32)
    };
    DeviceCode(Code {
        opcode,
        items,
        values,
        buffers: std::array::from_fn(start),
    })
}
