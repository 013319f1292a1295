//! A block-arrow matrix on the host, checked once.

use super::error::{ArrowError, Part, Result};
use super::shape::Shape;

/// How far a value may be from its mirror image, against the most that a positive definite matrix
/// could have there. One huge value elsewhere, such as a strong prior, must not excuse it.
const SYMMETRY_TOLERANCE: f64 = 1e-12;

/// What is added to the diagonal before it is factored.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Ridge {
    /// In the blocks.
    pub blocks: f64,
    /// In the corner.
    pub border: f64,
}

impl Ridge {
    /// The matrix as it is.
    pub const NONE: Self = Self {
        blocks: 0.0,
        border: 0.0,
    };
}

/// A symmetric block-arrow matrix whose values are all finite.
#[derive(Debug, Clone, Copy)]
pub struct System<'a> {
    shape: Shape,
    pub(super) diagonal: &'a [f64],
    pub(super) coupling: &'a [f64],
    pub(super) corner: &'a [f64],
}

impl<'a> System<'a> {
    /// Checks the `n` diagonal blocks, their `n` couplings and the corner. Each is row-major.
    pub fn new(
        shape: Shape,
        diagonal: &'a [f64],
        coupling: &'a [f64],
        corner: &'a [f64],
    ) -> Result<Self> {
        let (rows, d, k) = (shape.block_rows(), shape.block_size, shape.border);
        for (array, values, length) in [
            ("diagonal", diagonal, rows.checked_mul(d)),
            ("coupling", coupling, rows.checked_mul(k)),
            ("corner", corner, k.checked_mul(k)),
        ] {
            let length = length.filter(|_| rows != 0 && k != 0);
            require_values(
                array,
                values,
                length.ok_or(ArrowError::InvalidShape(shape))?,
            )?;
        }
        for (number, block) in diagonal.chunks_exact(d * d).enumerate() {
            require_symmetric(Part::Block(number), block, d)?;
        }
        require_symmetric(Part::Border, corner, k)?;
        Ok(Self {
            shape,
            diagonal,
            coupling,
            corner,
        })
    }

    /// Its sizes.
    pub const fn shape(&self) -> Shape {
        self.shape
    }
}

pub(super) fn require_values(array: &'static str, values: &[f64], needed: usize) -> Result<()> {
    let given = values.len();
    if given != needed {
        return Err(ArrowError::WrongLength {
            array,
            given,
            needed,
        });
    }
    require_finite(array, values)
}

pub(super) fn require_finite(array: &'static str, values: &[f64]) -> Result<()> {
    match values.iter().position(|value| !value.is_finite()) {
        None => Ok(()),
        Some(index) => Err(ArrowError::NotFinite {
            array,
            index,
            value: values[index],
        }),
    }
}

/// The solvers read one triangle, so they would otherwise solve some other system in silence.
fn require_symmetric(part: Part, matrix: &[f64], size: usize) -> Result<()> {
    let root = |index: usize| matrix[index * size + index].abs().sqrt();
    for row in 0..size {
        for column in 0..row {
            let (value, mirror) = (matrix[row * size + column], matrix[column * size + row]);
            let scale = (root(row) * root(column)).max(value.abs());
            if (value - mirror).abs() > SYMMETRY_TOLERANCE * scale {
                return Err(ArrowError::NotSymmetric { part, row, column });
            }
        }
    }
    Ok(())
}
