//! The sizes of a system.

/// The sizes of a system.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shape {
    /// `n`: the blocks on the diagonal.
    pub blocks: usize,
    /// `d`: the rows in each.
    pub block_size: usize,
    /// `k`: the rows in the border.
    pub border: usize,
}

impl Shape {
    /// `n d + k`: the values in a right side or a solution.
    pub const fn unknowns(self) -> usize {
        self.block_rows().saturating_add(self.border)
    }

    pub(super) const fn block_rows(self) -> usize {
        self.blocks.saturating_mul(self.block_size)
    }
}
