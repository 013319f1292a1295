//! Reads one line of a function's body as an instruction.

/// An instruction that has a line to itself, as all of LLVM's have.
pub(super) struct Instruction<'a> {
    /// Such as `ld.global.b32`.
    pub(super) opcode: &'a str,
    /// All that lies between the opcode and the semicolon.
    pub(super) operands: &'a str,
}

impl<'a> Instruction<'a> {
    /// `None` for anything else: a label, a directive, a predicated instruction, or several instructions.
    pub(super) fn parse(line: &'a str) -> Option<Self> {
        let (opcode, operands) = line
            .trim()
            .strip_suffix(';')?
            .split_once(char::is_whitespace)?;
        let is_single = opcode.starts_with(char::is_alphabetic) && !operands.contains(';');
        is_single.then(|| Self {
            opcode,
            operands: operands.trim(),
        })
    }

    /// The first part of the opcode, such as `ld`.
    pub(super) fn operation(&self) -> &'a str {
        self.opcode.split('.').next().unwrap_or_default()
    }

    pub(super) fn modifiers(&self) -> impl DoubleEndedIterator<Item = &'a str> + use<'a> {
        let mut parts = self.opcode.split('.');
        parts.next();
        parts
    }

    pub(super) fn has(&self, modifier: &str) -> bool {
        self.modifiers().any(|other| other == modifier)
    }

    /// The register or symbol in the brackets of a memory access, without its offset.
    pub(super) fn base(&self) -> Option<&'a str> {
        self.operands.split_once('[')?.1.split(['+', ']']).next()
    }
}
