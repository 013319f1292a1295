//! Turns nested steps into instructions, and refuses those that a GPU could not run safely.

use super::error::{DispatchError, Result, require_at_most};
use super::step::{Buffer, GROUP_ITEMS, Instruction, Step, Work};

/// The most steps in a program, with its loops unrolled.
pub const MAX_STEPS: usize = 1024;
/// How deep blocks, branches and loops may lie within each other.
pub const MAX_NESTING: usize = 16;

/// How a step uses a buffer. A far access is to a value that is not the thread's own.
#[derive(Clone, Copy)]
enum Access {
    Read,
    Write,
    FarRead,
    FarWrite,
}

impl Access {
    /// The accesses that this one races with, unless a grid barrier parts them.
    const fn rivals(self) -> &'static [Self] {
        match self {
            Self::Read => &[Self::FarWrite],
            Self::Write => &[Self::FarRead, Self::FarWrite],
            Self::FarRead => &[Self::Write, Self::FarWrite],
            Self::FarWrite => &[Self::Read, Self::Write, Self::FarRead, Self::FarWrite],
        }
    }
}

pub(super) struct Flattener<'a> {
    buffers: &'a [Buffer],
    /// For each [`Access`], a bit for each buffer that met it since the last grid barrier.
    touched: [u64; 4],
    steps: usize,
    pub(super) instructions: Vec<Instruction>,
    pub(super) can_be_split: bool,
}

impl<'a> Flattener<'a> {
    pub(super) const fn new(buffers: &'a [Buffer]) -> Self {
        Self {
            buffers,
            touched: [0; 4],
            steps: 0,
            instructions: Vec::new(),
            can_be_split: true,
        }
    }

    pub(super) fn add(&mut self, steps: &[Step], depth: usize) -> Result<()> {
        require_at_most("levels of nesting", depth, MAX_NESTING)?;
        for step in steps {
            self.count_step()?;
            match step {
                Step::Work(work) => self.add_work(*work)?,
                Step::GroupSync => self.instructions.push(Instruction::GroupSync),
                Step::GridSync => {
                    self.touched = [0; 4];
                    self.instructions.push(Instruction::GridSync);
                }
                Step::Block(body) => self.add(body, depth + 1)?,
                Step::When { flag, body } => self.add_loop(*flag, 1, body, depth)?,
                Step::Repeat {
                    times,
                    at_most,
                    body,
                } => self.add_loop(*times, *at_most, body, depth)?,
            }
        }
        Ok(())
    }

    fn add_loop(&mut self, counter: Buffer, turns: u32, body: &[Step], depth: usize) -> Result<()> {
        for above in 0..turns {
            if above != 0 {
                self.count_step()?;
            }
            self.touch(counter, 1, Access::FarRead)?;
            let (start, if_skipped) = (self.instructions.len(), self.touched);
            self.add(body, depth + 1)?;
            let turn = &self.instructions[start..];
            self.can_be_split &= !turn.contains(&Instruction::GridSync);
            let skip = turn.len();
            self.instructions.insert(
                start,
                Instruction::SkipUnless {
                    counter,
                    above,
                    skip,
                },
            );
            // A barrier that may be skipped parts nothing.
            for (touched, before) in self.touched.iter_mut().zip(if_skipped) {
                *touched |= before;
            }
        }
        Ok(())
    }

    fn add_work(&mut self, work: Work) -> Result<()> {
        use Access::{FarRead, FarWrite, Read, Write};

        let items = work.items();
        let groups = items.div_ceil(GROUP_ITEMS);
        let uses: &[_] = match work {
            Work::Add { from, to, .. } | Work::InRange { from, to, .. } => {
                &[(from, items, Read), (to, items, Write)]
            }
            Work::ScanGroups { from, to, totals } => &[
                (from, items, Read),
                (to, items, Write),
                (totals, groups, FarWrite),
            ],
            Work::AddToGroups { offsets, to } => &[(to, items, Write), (offsets, groups, FarRead)],
            Work::Scatter {
                from,
                flags,
                positions,
                to,
            } => &[
                (from, items, Read),
                (flags, items, Read),
                (positions, items, Read),
                (to, to.values(), FarWrite),
            ],
        };
        for &(buffer, values, access) in uses {
            self.touch(buffer, values, access)?;
        }
        self.instructions.push(Instruction::Work(work));
        Ok(())
    }

    fn touch(&mut self, buffer: Buffer, values: usize, access: Access) -> Result<()> {
        self.require_values(buffer, values)?;
        let bit = 1 << buffer.index;
        if access
            .rivals()
            .iter()
            .any(|&rival| self.touched[rival as usize] & bit != 0)
        {
            let step = self.steps - 1;
            return Err(DispatchError::Race { buffer, step });
        }
        self.touched[access as usize] |= bit;
        Ok(())
    }

    pub(super) fn require_values(&self, buffer: Buffer, needed: usize) -> Result<()> {
        self.require_own(buffer)?;
        if needed == 0 || buffer.bytes != needed * 4 {
            return Err(DispatchError::WrongLength { buffer, needed });
        }
        Ok(())
    }

    pub(super) fn require_own(&self, buffer: Buffer) -> Result<()> {
        match self.buffers.get(buffer.index) {
            Some(&own) if own == buffer => Ok(()),
            _ => Err(DispatchError::ForeignBuffer(buffer)),
        }
    }

    fn count_step(&mut self) -> Result<()> {
        self.steps += 1;
        require_at_most("steps", self.steps, MAX_STEPS)
    }
}
