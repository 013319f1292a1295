//! Factors and solves, on the device or else on the CPU.

use super::cpu::CpuSolver;
use super::device::DeviceSolver;
use super::error::{ArrowError, Result};
use super::shape::Shape;
use super::system::{self, Ridge, System};
use crate::{CudaKernelProvider, Error, cpu_fallback};

/// What to do when a system is over the kernels' limits, or the device has too little memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum WhenUnable {
    /// Return the error.
    Refuse,
    /// Work on the CPU. Each factorization and each solve then declares a fallback with the
    /// reason, so any window around it shows the fallback.
    FallBack,
}

/// A system, and its factors once [`factor`](Self::factor) has succeeded.
#[derive(Debug)]
pub struct Solver<'provider> {
    place: Place<'provider>,
    shape: Shape,
    is_factored: bool,
}

#[derive(Debug)]
enum Place<'provider> {
    Device(Box<DeviceSolver<'provider>>),
    /// With the reason, if the work was meant for the device.
    Cpu(Box<CpuSolver>, Option<String>),
}

impl<'provider> Solver<'provider> {
    /// Uploads `system`, and makes the stream and all the memory that later calls need.
    pub fn new(
        provider: &'provider CudaKernelProvider,
        system: &System<'_>,
        when_unable: WhenUnable,
    ) -> Result<Self> {
        let place = match DeviceSolver::new(provider, system) {
            Ok(solver) => Place::Device(Box::new(solver)),
            Err(
                reason @ (ArrowError::OverLimit { .. } | ArrowError::Device(Error::OutOfMemory(_))),
            ) if when_unable == WhenUnable::FallBack => {
                Place::Cpu(Box::new(CpuSolver::new(system)), Some(reason.to_string()))
            }
            Err(error) => return Err(error),
        };
        Ok(Self::at(place, system))
    }

    /// A solver that is meant for the CPU, and so declares no fallback.
    pub fn on_cpu(system: &System<'_>) -> Self {
        Self::at(Place::Cpu(Box::new(CpuSolver::new(system)), None), system)
    }

    fn at(place: Place<'provider>, system: &System<'_>) -> Self {
        Self {
            place,
            shape: system.shape(),
            is_factored: false,
        }
    }

    /// Whether the device does the work.
    pub fn is_on_device(&self) -> bool {
        matches!(self.place, Place::Device(_))
    }

    /// Factors the matrix with `ridge` added to its diagonal, and returns the logarithm of the
    /// determinant. Nothing is uploaded, so it is cheap to try again with a larger ridge.
    pub fn factor(&mut self, ridge: Ridge) -> Result<f64> {
        system::require_finite("ridge", &[ridge.blocks, ridge.border])?;
        self.is_factored = false;
        let log_determinant = match self.place_of_work() {
            Place::Device(solver) => solver.factor(ridge),
            Place::Cpu(solver, _) => solver.factor(ridge),
        }?;
        self.is_factored = true;
        Ok(log_determinant)
    }

    /// Solves for `right_side`: the blocks' `n d` values, and then the border's `k`. That many
    /// values go up, and that many come down.
    pub fn solve(&mut self, right_side: &[f64]) -> Result<Vec<f64>> {
        system::require_values("right side", right_side, self.shape.unknowns())?;
        if !self.is_factored {
            return Err(ArrowError::NotFactored);
        }
        let mut vector = right_side.to_vec();
        match self.place_of_work() {
            Place::Device(solver) => solver.solve(&mut vector)?,
            Place::Cpu(solver, _) => solver.solve(&mut vector),
        }
        match vector.iter().position(|value| !value.is_finite()) {
            Some(index) => Err(ArrowError::SolutionOverflows { index }),
            None => Ok(vector),
        }
    }

    fn place_of_work(&mut self) -> &mut Place<'provider> {
        if let Place::Cpu(_, Some(reason)) = &self.place {
            cpu_fallback(reason);
        }
        &mut self.place
    }
}
