//! Asynchronous copies, and the `mbarrier` that threads can wait for them at.

use super::function::Symbol;
use super::instruction::Decoder;
use super::memory::{ORDERS, SCOPES, SPACES, address};
use crate::Space;
use crate::ops::lanes::*;
use crate::program::{
    Kind, MBARRIER_COUNT_BITS, MbarrierOp, Order, Reg, Scope, Semantics, Transfer,
};
use crate::ptx::Type::{B64, Pred, U32};
use crate::ptx::{Parsed, refuse};

const ARRIVE: MbarrierOp = MbarrierOp::Arrive { leaves: false };

/// `cp.async`, its groups, and its bulk form from global to shared memory
pub(super) fn cp(d: &mut Decoder<'_, '_>) -> Parsed<()> {
    d.require(&[("async", ())])?;
    if d.flag("bulk") {
        return bulk_copy(d);
    }
    if d.flag("commit_group") {
        d.effect(Kind::AsyncCommit, &[]);
    } else if d.flag("wait_all") {
        complete_copies(d);
    } else if d.flag("wait_group") {
        let allowed = d.immediate(0)?;
        d.effect(Kind::AsyncWait(allowed), &[]);
    } else if d.flag("mbarrier") {
        d.require(&[("arrive", ())])?;
        d.ty(&[&[B64]])?;
        // Without `.noinc`, it also adds the arrival that it makes.
        let (count, space) = (d.flag("noinc").into(), d.choose(SPACES));
        let count = d.constant(count, false);
        complete_copies(d);
        signal(d, ARRIVE, (0, space), [count, Reg::ZERO])?;
    } else {
        let has_size = d.operand_count() > 3 + usize::from(d.has("L2::cache_hint"));
        let [to, from] = copy_addresses(d)?;
        let bytes @ (4 | 8 | 16) = d.immediate(2)? else {
            return d.needs("a size of 4, 8 or 16");
        };
        let whole = d.constant(bytes.into(), false);
        let size = d.operand(if has_size { 3 } else { 2 })?;
        let wanted = match d.symbol(size) {
            Some(Symbol::Register(ignore, Pred)) => d.apply(SELECT, &[Reg::ZERO, whole, ignore]),
            _ => d.read(size, U32)?,
        };
        d.effect(Kind::AsyncCopy(bytes), &[to, from, wanted]);
    }
    Ok(())
}

fn complete_copies(d: &mut Decoder<'_, '_>) {
    d.effect(Kind::AsyncCommit, &[]);
    d.effect(Kind::AsyncWait(0), &[]);
}

fn copy_addresses(d: &mut Decoder<'_, '_>) -> Parsed<[Reg; 2]> {
    d.cache_hints()?;
    if (d.require(SPACES)?, d.require(SPACES)?) != (Space::Shared, Space::Global) {
        return d.needs(".shared.global");
    }
    let mut whole = |index, space| -> Parsed<Reg> {
        let (base, _, offset) = address(d, index, Some(space))?;
        Ok(d.add_offset(base, offset.into()))
    };
    Ok([whole(0, Space::Shared)?, whole(1, Space::Global)?])
}

fn bulk_copy(d: &mut Decoder<'_, '_>) -> Parsed<()> {
    if !d.has("global") || d.has("tensor") || !d.flag("mbarrier::complete_tx::bytes") {
        let name = d.name();
        refuse!(
            d.at,
            Unsupported,
            "`{name}` is not supported: bulk copies go only from global to shared memory, with no tensor map"
        );
    }
    let ([to, from], bytes) = (copy_addresses(d)?, d.source(2, U32)?);
    d.effect(Kind::BulkCopy, &[to, from, bytes]);
    complete_copies(d);
    let completed = d.apply(SUB, &[Reg::ZERO, bytes]);
    signal(d, ARRIVE, (3, Some(Space::Shared)), [Reg::ZERO, completed]).map(drop)
}

/// Adds an operation on the `mbarrier` whose address is the operand at `index`.
fn signal(
    d: &mut Decoder<'_, '_>,
    op: MbarrierOp,
    (index, space): (usize, Option<Space>),
    [b, c]: [Reg; 2],
) -> Parsed<Reg> {
    let (base, space, offset) = address(d, index, space)?;
    let transfer = Transfer::scalar(
        space,
        offset,
        8,
        Semantics::new(Order::Relaxed, Scope::Block),
    );
    Ok(d.emit(
        Kind::Mbarrier(transfer, op),
        op != MbarrierOp::Test,
        &[base, b, c],
    ))
}

pub(super) fn mbarrier(d: &mut Decoder<'_, '_>) -> Parsed<()> {
    d.choose(ORDERS);
    d.choose(SCOPES);
    d.ty(&[&[B64]])?;
    let space = d.choose(SPACES);
    if let Some(leaves) = d.choose(&[("arrive", false), ("arrive_drop", true)]) {
        d.flag("noComplete");
        let one = d.constant(1, false);
        let operands = match d.flag("expect_tx") {
            true => [one, d.source(2, U32)?],
            false if d.operand_count() > 2 => [d.source(2, U32)?, Reg::ZERO],
            false => [one, Reg::ZERO],
        };
        let state = signal(d, MbarrierOp::Arrive { leaves }, (1, space), operands)?;
        d.result(B64, state)
    } else if d.flags(&["test_wait", "try_wait"]) {
        let ty = if d.flag("parity") { U32 } else { B64 };
        let phase = d.source(2, ty)?;
        if d.operand_count() > 3 {
            // How long it may sleep.
            d.source(3, U32)?;
        }
        let ended = signal(d, MbarrierOp::Test, (1, space), [phase, Reg::ZERO])?;
        d.result(Pred, ended)
    } else if d.flag("init") {
        let count = d.source(1, U32)?;
        signal(d, MbarrierOp::Init, (0, space), [count, Reg::ZERO]).map(drop)
    } else if let Some(op) = d.choose(&[("expect_tx", ADD), ("complete_tx", SUB)]) {
        let bytes = d.source(1, U32)?;
        let change = d.apply(op, &[Reg::ZERO, bytes]);
        signal(d, ARRIVE, (0, space), [Reg::ZERO, change]).map(drop)
    } else if d.flag("pending_count") {
        let state = d.source(1, B64)?;
        let fields = d.apply_constant(SHR_UNSIGNED, state, 1);
        let pending = d.apply_constant(AND, fields, (1 << MBARRIER_COUNT_BITS) - 1);
        d.result(U32, pending)
    } else {
        d.require(&[("inval", ())])?;
        address(d, 0, space).map(drop)
    }
}
