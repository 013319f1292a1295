//! Finds the accesses that differ from an earlier one only by a constant offset, as in a vector or
//! an unrolled loop. They reuse the earlier access's offsets.

use crate::program::{BasicBlock, Kind, PLANS};

pub(super) fn assign(block: &mut BasicBlock) {
    // What each plan was made from, and when it was last used.
    let mut plans = [(None, 0); PLANS];
    for (time, op) in (1..).zip(&mut block.ops) {
        if let Kind::Load(transfer) | Kind::Store(transfer) = &mut op.kind {
            let key = Some((op.sources[0], transfer.space, transfer.vector_bytes()));
            let known = plans.iter().position(|(made_from, _)| *made_from == key);
            let least_recent = (0..PLANS).min_by_key(|plan| plans[*plan].1);
            let plan = known.or(least_recent).unwrap_or(0);
            (transfer.plan, transfer.planned) = (plan as u8, known.is_some());
            plans[plan] = (key, time);
        }
        for plan in &mut plans {
            if plan.0.is_some_and(|(base, ..)| base == op.dest) {
                *plan = (None, 0);
            }
        }
    }
}
