//! The video instructions: arithmetic on the bytes, halves or whole of a word, done here in 64 bits.

use super::builder::Builder;
use super::compare::ORDERED;
use super::instruction::Decoder;
use super::table::WORDS;
use crate::ops::lanes::*;
use crate::program::Reg;
use crate::ptx::Type::{self, *};
use crate::ptx::{Operand, Parsed};

/// Some parts of a word or of two, all of one size, lowest first.
struct Parts {
    bits: u32,
    indices: Vec<u32>,
}

fn integer(bits: u32, signed: bool) -> Type {
    [[U8, S8], [U16, S16], [U32, S32]][bits as usize / 16][usize::from(signed)]
}

/// An operand, and the parts that a suffix such as `.b3210` selects from `words` words. An
/// instruction that works on `lanes` values at once takes those from `first` on by default.
fn selected<'a>(
    d: &mut Decoder<'_, 'a>,
    index: usize,
    lanes: u32,
    first: u32,
    words: u32,
) -> Parsed<(Operand<'a>, Parts)> {
    let operand = d.operand(index)?;
    let suffixed = match operand {
        Operand::Name(name) => name.rsplit_once('.').filter(|(_, suffix)| suffix.len() > 1),
        _ => None,
    };
    let Some((name, suffix)) = suffixed else {
        let (bits, indices) = (32 / lanes, (first..first + lanes).collect());
        return Ok((operand.clone(), Parts { bits, indices }));
    };
    let bits = if suffix.starts_with('b') { 8 } else { 16 };
    let digits = suffix.bytes().skip(1).rev();
    let indices = Vec::from_iter(digits.map(|digit| u32::from(digit.wrapping_sub(b'0'))));
    let (count, is_mask) = (indices.len() as u32, index == 0);
    let valid = suffix.starts_with(['b', 'h'])
        && (lanes == 1 || bits * lanes == 32)
        && (count == lanes || is_mask && count < lanes)
        && (!is_mask || indices.is_sorted_by(|lower, higher| lower < higher))
        && indices.iter().all(|index| index * bits < 32 * words);
    if !valid {
        return d.needs(&format!("another selector than .{suffix}"));
    }
    Ok((Operand::Name(name), Parts { bits, indices }))
}

pub(super) fn video(d: &mut Decoder<'_, '_>) -> Parsed<()> {
    let name = d.opcode.trim_end_matches(['2', '4']);
    let lanes: u32 = d.opcode[name.len()..].parse().unwrap_or(1);
    let signed = name != "vset" && d.ty(&[WORDS])?.is_signed();
    let signs = [d.ty(&[WORDS])?.is_signed(), d.ty(&[WORDS])?.is_signed()];
    // On one value, an H200 does not clamp or compare the full result as the manual says, so
    // `.sat`, `.min` and `.max` are refused.
    let saturate = lanes > 1 && d.flag("sat");
    let accumulate = d.flag("add");
    let option = match name {
        "vset" => d.require(ORDERED)?,
        "vshl" | "vshr" => d.require(&[("wrap", 0), ("clamp", 1)])?,
        _ => 0,
    };

    // In the packed forms, either operand's parts can come from both words.
    let words = lanes.min(2);
    let (dest, kept) = selected(d, 0, lanes, 0, 1)?;
    let (a, a_parts) = selected(d, 1, lanes, 0, words)?;
    let (b, b_parts) = selected(d, 2, lanes, lanes * (words - 1), words)?;
    let sources = [d.read(&a, B32)?, d.read(&b, B32)?];
    let c = match accumulate || kept.bits < 32 {
        true => d.source(3, B32)?,
        false => Reg::ZERO,
    };
    let result_ty = integer(kept.bits, signed);
    let mut results = Vec::new();
    for position in &kept.indices {
        let operands = [(0, &a_parts), (1, &b_parts)].map(|(side, Parts { bits, indices })| {
            let (index, per_word) = (indices[(position % lanes) as usize], 32 / bits);
            let word = sources[if lanes == 1 {
                side
            } else {
                (index / per_word) as usize
            }];
            let ty = integer(*bits, signs[side]);
            let part = d.field(word, ty, index % per_word);
            d.extend(part, ty, true)
        });
        let mut value = d.primary(name, option, operands);
        if saturate {
            let limit = |beyond| result_ty.integer(result_ty.saturate(beyond)) as u64;
            value = d.apply_constant(MIN_SIGNED, value, limit(i128::MAX));
            value = d.apply_constant(MAX_SIGNED, value, limit(i128::MIN));
        }
        results.push(value);
    }

    let value = match accumulate {
        true if lanes == 1 && kept.bits < 32 => {
            return d.needs("a second operation or a part to write, not both");
        }
        true => {
            let c = d.extend(c, integer(32, signed), true);
            (results.into_iter()).fold(c, |so_far, next| d.apply(ADD, &[so_far, next]))
        }
        false if kept.bits == 32 => results[0],
        false => {
            let fields = Vec::from_iter((0..32 / kept.bits).map(|position| {
                match kept.indices.iter().position(|index| *index == position) {
                    Some(result) => d.truncate(results[result], result_ty),
                    None => d.field(c, result_ty, position),
                }
            }));
            d.pack(&fields, result_ty)
        }
    };
    d.write(&dest, B32, value)
}

impl Builder<'_> {
    /// `option` is a comparison's outcomes, or 1 for a shift that clamps.
    fn primary(&mut self, name: &str, option: u8, operands @ [a, b]: [Reg; 2]) -> Reg {
        match name {
            "vadd" => self.apply(ADD, &operands),
            "vsub" => self.apply(SUB, &operands),
            "vmin" => self.apply(MIN_SIGNED, &operands),
            "vmax" => self.apply(MAX_SIGNED, &operands),
            "vabsdiff" => {
                let differences = [self.apply(SUB, &[a, b]), self.apply(SUB, &[b, a])];
                self.apply(MAX_SIGNED, &differences)
            }
            "vavrg" => {
                // A half rounds away from zero.
                let sum = self.apply(ADD, &operands);
                let negative = self.apply_constant(SHR_UNSIGNED, sum, 63);
                let raised = self.apply_constant(ADD, sum, 1);
                let rounded = self.apply(SUB, &[raised, negative]);
                self.apply_constant(SHR_SIGNED, rounded, 1)
            }
            "vset" => {
                let holds = self.compare(option, S64, operands);
                self.resize(holds, true)
            }
            _ => {
                let by = match option {
                    1 => self.apply_constant(MIN_UNSIGNED, b, 32),
                    _ => self.apply_constant(AND, b, 31),
                };
                self.apply(if name == "vshl" { SHL } else { SHR_SIGNED }, &[a, by])
            }
        }
    }
}
