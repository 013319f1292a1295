//! Barriers, fences and the instructions that a warp's threads do together.

use super::instruction::Decoder;
use super::memory::{ORDERS, SCOPES};
use super::table::WORDS;
use crate::program::{BarrierKind, Flow, Kind, Order, Reg, Scope, Semantics, WarpOp};
use crate::ptx::Parsed;
use crate::ptx::Type::{self, B32, B64, Pred, U32};

/// `bar` and `barrier`
pub(super) fn barrier(d: &mut Decoder<'_, '_>) -> Parsed<()> {
    use BarrierKind::*;
    if d.flag("warp") {
        return warp_op(d, WarpOp::Sync, None, &[]);
    }
    d.flag("cta");
    let aligned = d.opcode == "bar" || d.flag("aligned");
    let reduces = d.flag("red");
    let kind = d.require(match reduces {
        true => &[("popc", Count), ("and", All), ("or", Any)],
        false => &[("sync", Sync), ("arrive", Arrive)],
    })?;
    let first = usize::from(reduces);
    let counted = kind == Arrive || d.operand_count() > 1 + 2 * first;
    let mut sources = [d.source(first, U32)?, Reg::ZERO, Reg::ZERO];
    if counted {
        sources[1] = d.source(first + 1, U32)?;
    }
    let mut dest = Reg::ZERO;
    if reduces {
        let ty = d.ty(if kind == Count { &[&[U32]] } else { &[&[Pred]] })?;
        sources[2] = d.source(2 + usize::from(counted), Pred)?;
        dest = d.operand(0).and_then(|operand| d.dest(operand, ty))?;
    }
    d.end(Flow::Barrier { kind, aligned }, &sources, true).dests[0] = dest;
    Ok(())
}

/// Decodes a result of type `ty`, if there is one, then operands of these types, then the mask.
fn warp_op(d: &mut Decoder<'_, '_>, op: WarpOp, ty: Option<Type>, operands: &[Type]) -> Parsed<()> {
    let first = usize::from(ty.is_some());
    // Before sm_70, these two could leave out the mask and mean the threads that are there.
    let may_be_bare = matches!(d.opcode, "shfl" | "vote") && d.symbols.module.target < 70;
    let mut sources = vec![if may_be_bare && !d.has("sync") {
        d.emit(Kind::ActiveMask, false, &[])
    } else {
        d.require(&[("sync", ())])?;
        d.source(first + operands.len(), B32)?
    }];
    for (index, ty) in operands.iter().enumerate() {
        sources.push(d.source(first + index, *ty)?);
    }
    // Only `match` has a wide operand, and it compares both halves.
    if let Some(wide) = sources.pop_if(|source| d.is_wide(*source)) {
        sources.extend([0, 1].map(|half| d.field(wide, B32, half)));
    }
    let mut dests = [Reg::ZERO; 2];
    if let Some(ty) = ty {
        let (value, predicate) = d.dests()?;
        dests[0] = d.dest(value, ty)?;
        if let Some(predicate) = predicate {
            dests[1] = d.dest(predicate, Pred)?;
        }
    }
    d.end(Flow::Warp(op), &sources, true).dests = dests;
    Ok(())
}

pub(super) fn shfl(d: &mut Decoder<'_, '_>) -> Parsed<()> {
    use WarpOp::*;
    let op = d.require(&[
        ("up", ShuffleUp),
        ("down", ShuffleDown),
        ("bfly", ShuffleButterfly),
        ("idx", ShuffleIndex),
    ])?;
    let ty = d.ty(&[&[B32]])?;
    warp_op(d, op, Some(ty), &[ty; 3])
}

pub(super) fn vote(d: &mut Decoder<'_, '_>) -> Parsed<()> {
    use WarpOp::*;
    let op = d.require(&[
        ("ballot", Ballot),
        ("all", All),
        ("any", Any),
        ("uni", Uniform),
    ])?;
    let ty = d.ty(if op == Ballot { &[&[B32]] } else { &[&[Pred]] })?;
    warp_op(d, op, Some(ty), &[Pred])
}

/// `match`
pub(super) fn match_values(d: &mut Decoder<'_, '_>) -> Parsed<()> {
    let op = d.require(&[("any", WarpOp::MatchAny), ("all", WarpOp::MatchAll)])?;
    let ty = d.ty(&[&[B32, B64]])?;
    warp_op(d, op, Some(B32), &[ty])
}

pub(super) fn redux(d: &mut Decoder<'_, '_>) -> Parsed<()> {
    use WarpOp::*;
    let ty = d.ty(&[WORDS, &[B32]])?;
    let signed = ty.is_signed();
    let op = match ty {
        B32 => d.require(&[("and", And), ("or", Or), ("xor", Xor)])?,
        _ => d.require(&[
            ("add", Sum),
            ("min", Min { signed }),
            ("max", Max { signed }),
        ])?,
    };
    warp_op(d, op, Some(ty), &[ty])
}

pub(super) fn elect(d: &mut Decoder<'_, '_>) -> Parsed<()> {
    warp_op(d, WarpOp::Elect, Some(B32), &[])
}

pub(super) fn activemask(d: &mut Decoder<'_, '_>) -> Parsed<()> {
    let ty = d.ty(&[&[B32]])?;
    let value = d.emit(Kind::ActiveMask, false, &[]);
    d.result(ty, value)
}

/// `fence` and `membar`
pub(super) fn fence(d: &mut Decoder<'_, '_>) -> Parsed<()> {
    let order = d.choose(ORDERS).unwrap_or(Order::AcquireRelease);
    d.flags(&["sc", "alias", "async", "global", "shared::cta"]);
    let (is_proxy, is_for_mbarriers) = (d.flag("proxy"), d.flag("mbarrier_init"));
    match d.choose(SCOPES).or(d.flag("gl").then_some(Scope::Device)) {
        None if !is_proxy => return d.needs("a scope"),
        Some(scope) if !is_proxy && !is_for_mbarriers => {
            d.effect(Kind::Fence(Semantics::new(order, scope)), &[]);
        }
        // These order no ordinary accesses.
        _ => {}
    }
    Ok(())
}

/// `nanosleep`, `pmevent` and `griddepcontrol`
pub(super) fn no_effect(d: &mut Decoder<'_, '_>) -> Parsed<()> {
    match d.opcode {
        "nanosleep" => d.ty(&[&[U32]]).and_then(|ty| d.source(0, ty)).map(drop),
        "pmevent" => {
            d.flag("mask");
            d.source(0, U32).map(drop)
        }
        _ => d.require(&[("launch_dependents", ()), ("wait", ())]),
    }
}
