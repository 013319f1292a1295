//! The same algorithm as the kernels', in plain loops and for any size.

use super::error::{ArrowError, Result};
use super::shape::Shape;
use super::system::{Ridge, System};

#[derive(Debug)]
pub(super) struct CpuSolver {
    shape: Shape,
    diagonal: Vec<f64>,
    coupling: Vec<f64>,
    corner: Vec<f64>,
    /// `L` for each block, in the lower triangles.
    factors: Vec<f64>,
    /// `Y = L⁻¹ B`.
    whitened: Vec<f64>,
    border_factor: Vec<f64>,
}

impl CpuSolver {
    pub(super) fn new(system: &System<'_>) -> Self {
        Self {
            shape: system.shape(),
            diagonal: system.diagonal.to_vec(),
            coupling: system.coupling.to_vec(),
            corner: system.corner.to_vec(),
            factors: Vec::new(),
            whitened: Vec::new(),
            border_factor: Vec::new(),
        }
    }

    pub(super) fn factor(&mut self, ridge: Ridge) -> Result<f64> {
        let (shape, d, k) = (self.shape, self.shape.block_size, self.shape.border);
        self.factors.clone_from(&self.diagonal);
        self.whitened.clone_from(&self.coupling);
        self.border_factor.clone_from(&self.corner);

        let mut log_determinant = 0.0;
        let blocks = self.factors.chunks_exact_mut(d * d);
        for (number, (factor, whitened)) in blocks
            .zip(self.whitened.chunks_exact_mut(d * k))
            .enumerate()
        {
            log_determinant += cholesky(factor, d, ridge.blocks)
                .map_err(|row| ArrowError::bad_pivot(shape, number * d + row))?;
            forward(factor, d, whitened, k);
        }
        for row in self.whitened.chunks_exact(k) {
            for (index, schur) in self.border_factor.chunks_exact_mut(k).enumerate() {
                subtract(&mut schur[..=index], row[index], row);
            }
        }
        let border = cholesky(&mut self.border_factor, k, ridge.border)
            .map_err(|row| ArrowError::bad_pivot(shape, shape.block_rows() + row))?;
        Ok(log_determinant + border)
    }

    pub(super) fn solve(&self, vector: &mut [f64]) {
        let (d, k) = (self.shape.block_size, self.shape.border);
        let (blocks, border) = vector.split_at_mut(self.shape.block_rows());
        let factors = self.factors.chunks_exact(d * d);
        for (factor, part) in factors.clone().zip(blocks.chunks_exact_mut(d)) {
            forward(factor, d, part, 1);
        }
        for (row, &value) in self.whitened.chunks_exact(k).zip(&*blocks) {
            subtract(border, value, row);
        }
        forward(&self.border_factor, k, border, 1);
        backward(&self.border_factor, border);
        for (row, value) in self.whitened.chunks_exact(k).zip(&mut *blocks) {
            *value -= dot(row, border);
        }
        for (factor, part) in factors.zip(blocks.chunks_exact_mut(d)) {
            backward(factor, part);
        }
    }
}

/// Factors `matrix + ridge I` in place. Returns its log-determinant, or the row with a bad pivot.
fn cholesky(matrix: &mut [f64], size: usize, ridge: f64) -> std::result::Result<f64, usize> {
    let mut log_determinant = 0.0;
    for index in 0..size {
        let (done, row) = matrix.split_at_mut(index * size);
        forward(done, size, &mut row[..index], 1);
        let pivot = row[index] + ridge - dot(&row[..index], row);
        if !(pivot > 0.0 && pivot.is_finite()) {
            return Err(index);
        }
        row[index] = pivot.sqrt();
        log_determinant += pivot.ln();
    }
    Ok(log_determinant)
}

/// Replaces `values`, which has `width` columns, by `L⁻¹ values`.
fn forward(factor: &[f64], size: usize, values: &mut [f64], width: usize) {
    for (index, entries) in factor.chunks_exact(size).enumerate() {
        let (done, rest) = values.split_at_mut(index * width);
        let row = &mut rest[..width];
        for (&entry, earlier) in entries.iter().zip(done.chunks_exact(width)) {
            subtract(row, entry, earlier);
        }
        row.iter_mut().for_each(|value| *value /= entries[index]);
    }
}

/// Replaces `vector` by `L⁻ᵀ vector`.
fn backward(factor: &[f64], vector: &mut [f64]) {
    for (index, entries) in factor.chunks_exact(vector.len()).enumerate().rev() {
        vector[index] /= entries[index];
        let solved = vector[index];
        subtract(&mut vector[..index], solved, entries);
    }
}

fn subtract(target: &mut [f64], scale: f64, values: &[f64]) {
    for (target, value) in target.iter_mut().zip(values) {
        *target -= scale * value;
    }
}

fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter().zip(right).map(|(a, b)| a * b).sum()
}
