//! `ldmatrix`, `stmatrix` and `movmatrix`, on 8 × 8 matrices of 16-bit elements.
//!
//! In memory, each of eight lanes addresses a row of a matrix. In registers, each group of four
//! lanes holds a row.

use super::builder::Builder;
use super::exchange::{GROUP, IN_GROUP};
use super::instruction::Decoder;
use super::memory::address;
use crate::Space;
use crate::ops::lanes::*;
use crate::program::{Kind, Reg, Semantics, Transfer};
use crate::ptx::Type::{B16, B32};
use crate::ptx::{Parsed, refuse};

fn matrix_shape(d: &mut Decoder<'_, '_>) -> Parsed<()> {
    if !(d.flag("m8n8") && d.flag("b16")) {
        refuse!(
            d.at,
            Unsupported,
            "`{}` is not supported: only .m8n8.b16 is",
            d.name()
        );
    }
    d.whole_warp()
}

/// The number of matrices, and whether they are transposed.
fn matrices(d: &mut Decoder<'_, '_>) -> Parsed<(u8, bool)> {
    matrix_shape(d)?;
    Ok((
        d.require(&[("x1", 1), ("x2", 2), ("x4", 4)])?,
        d.flag("trans"),
    ))
}

/// Makes the lanes that address a row access its four words.
fn access_rows(
    d: &mut Decoder<'_, '_>,
    address_index: usize,
    count: u8,
    mut each: impl FnMut(&mut Builder<'_>, Transfer, Reg),
) -> Parsed<()> {
    let space = d.choose(&[("shared", Space::Shared), ("shared::cta", Space::Shared)]);
    let (matrix, after) = (d.of_lane((3, 3), 1, 0), d.new_block());
    let has_row = d.apply_constant(LT_UNSIGNED, matrix, count.into());
    d.branch(has_row, false, after);
    let (base, space, offset) = address(d, address_index, space)?;
    for element in 0..4 {
        let word = Transfer::scalar(space, offset, 4, Semantics::WEAK);
        each(
            d,
            Transfer {
                element,
                elements: 4,
                ..word
            },
            base,
        );
    }
    d.continue_in(after);
    Ok(())
}

fn transpose(d: &mut Builder<'_>, fragment: Reg) -> Reg {
    let rows = [0, 4].map(|row| {
        let pair_of_columns = d.of_lane((3, 3), 1, row);
        let first_lane = d.of_lane(IN_GROUP, 8, 0);
        let from = d.apply(ADD, &[first_lane, pair_of_columns]);
        let from = d.keep(from);
        d.shuffle(fragment, from)
    });
    let shift = d.of_lane((2, 1), 16, 0);
    let halves = rows.map(|pair| {
        let shifted = d.apply(SHR_UNSIGNED, &[pair, shift]);
        d.truncate(shifted, B16)
    });
    let packed = d.pack(&halves, B16);
    d.keep(packed)
}

pub(super) fn ldmatrix(d: &mut Decoder<'_, '_>) -> Parsed<()> {
    let (count, transposed) = matrices(d)?;
    let mut row = Vec::new();
    access_rows(d, 1, count, |d, transfer, base| {
        let word = d.emit(Kind::Load(transfer), false, &[base]);
        row.push(d.keep(word));
    })?;
    for (matrix, dest) in (0..).zip(d.vector(0, count)?) {
        let from = d.lane_number(GROUP, 1, 8 * matrix);
        let mut fragment = d.pick(&row, from, IN_GROUP);
        if transposed {
            fragment = transpose(d, fragment);
        }
        d.write(&dest, B32, fragment)?;
    }
    Ok(())
}

pub(super) fn stmatrix(d: &mut Decoder<'_, '_>) -> Parsed<()> {
    let (count, transposed) = matrices(d)?;
    let mut fragments = Vec::new();
    for source in d.vector(1, count)? {
        let fragment = d.read(&source, B32)?;
        fragments.push(if transposed {
            transpose(d, fragment)
        } else {
            fragment
        });
    }
    let row = [0, 1, 2, 3].map(|word| {
        let from = d.lane_number((0, 7), 4, word);
        d.pick(&fragments, from, (3, 3))
    });
    access_rows(d, 0, count, |d, transfer, base| {
        d.effect(
            Kind::Store(transfer),
            &[base, row[usize::from(transfer.element)]],
        );
    })
}

pub(super) fn movmatrix(d: &mut Decoder<'_, '_>) -> Parsed<()> {
    matrix_shape(d)?;
    d.require(&[("trans", ())])?;
    let fragment = d.source(1, B32)?;
    let transposed = transpose(d, fragment);
    d.result(B32, transposed)
}
