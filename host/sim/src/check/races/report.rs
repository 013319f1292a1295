//! The account of a race.

use super::causality::Causality;
use super::record::Kind;
use super::shadow::Race;
use crate::exec::{BlockView, MemoryAccess, StateSpace};
use crate::ops::rows::LANES;
use crate::{Access, Fault, FaultKind, Related, Space};

/// `address` is the first byte that both access.
#[cold]
pub(super) fn fault(
    view: &BlockView<'_>,
    access: &MemoryAccess<'_>,
    address: u64,
    race: &Race,
    causality: &Causality,
) -> Box<Fault> {
    let (other, sources) = (race.other, &view.grid.program.sources);
    let address = address - address % u64::from(access.bytes);
    let (space, address, place) = match access.space {
        StateSpace::Global(mapping) => (Space::Global, address, mapping.describe(address)),
        _ => (
            Space::Shared,
            view.shared_address(address),
            view.describe_shared(address),
        ),
    };
    let verb = match other.kind {
        kind if kind.contains(Kind::UPDATES) => "updates it atomically",
        kind if kind.intersects(Kind::COPY_START | Kind::COPY_END) => "copies to it",
        kind if kind.intersects(Kind::WRITES | Kind::OVERWRITTEN) => "writes it",
        _ => "reads it",
    };
    let advice = if (other.kind & Kind::of(access)).contains(Kind::STRONG) {
        "Both are atomic, but the scope of one is only its own block"
    } else if causality.is_acquirable(other.block, race.other_thread, other.time, race.thread) {
        "A flag or ticket needs a fence on each side, and this side has none: add `__threadfence()` after reading it"
    } else if u64::from(other.block) != view.block {
        "Nothing orders the two blocks: make both accesses atomic, or pass an atomic flag with a fence on each side"
    } else if race.thread / LANES == race.other_thread / LANES {
        "No barrier lies between them, and a warp does not run in lockstep: add `__syncwarp`, or make both atomic"
    } else {
        "No barrier lies between them: add `__syncthreads`, or make both atomic"
    };
    let detail = format!(
        "which {verb} at {}; {place}. {advice}",
        sources.describe(other.line)
    );
    let (line, other_line, other_thread) = (
        access.line,
        other.line,
        view.thread_index(race.other_thread),
    );
    let (bytes, write) = (access.bytes, access.effect.writes());
    let (access, other_block) = (
        Access {
            space,
            address,
            bytes,
            write,
        },
        view.block_index(other.block.into()),
    );
    let kind = match space {
        Space::Shared => FaultKind::SharedRace {
            access,
            other_thread,
            other_line,
            detail,
        },
        _ => FaultKind::GlobalRace {
            access,
            other_block,
            other_thread,
            other_line,
            detail,
        },
    };
    let mut fault = view.fault(race.thread, line, kind);
    let (line, stack) = (other_line, sources.stack(&[other_line]));
    fault.related = Some(Related { line, stack });
    fault
}
