//! Records this machine's own operations, from the main loop and from an interrupt.
//!
//! The board has no accelerator, so a timer stands in for one's completion interrupt, and the
//! operations are made up.

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use cortex_m::peripheral::{SYST, syst::SystClkSource};
use gpu_ledger_core::wire::Message;
use gpu_ledger_core::{Allocated, Budget, Counter, KernelRecorder, MemoryKind, Op};

use crate::link::Link;

/// The kernels, by id.
const NAMES: [&str; 2] = ["scan", "scatter"];
const LAUNCHES: u32 = 200;
const SCRATCH_BYTES: u64 = 4096;
const BUDGET: Budget = Budget::resident()
    .exactly(Counter::Launches, LAUNCHES as u64)
    .max(Counter::PeakBytes, SCRATCH_BYTES)
    .max(Counter::RetainedBytes, 0);

static LEDGER: KernelRecorder<{ NAMES.len() }, 4> = KernelRecorder::new();
static FINISHED: AtomicU32 = AtomicU32::new(0);

#[cortex_m_rt::exception]
fn SysTick() {
    let finished = FINISHED.load(Relaxed);
    if finished < LAUNCHES {
        LEDGER.record(Op::Launch {
            kernel: finished % NAMES.len() as u32,
            nanos: None,
        });
        FINISHED.store(finished + 1, Relaxed);
    }
}

pub fn run(mut timer: SYST, link: &mut Link) {
    let (memory, bytes) = (MemoryKind::Device, Some(SCRATCH_BYTES));
    LEDGER.record(Op::Allocate { memory, bytes });

    timer.set_clock_source(SystClkSource::Core);
    timer.set_reload(2_500);
    timer.clear_current();
    timer.enable_interrupt();
    timer.enable_counter();
    let mut polls: u64 = 0;
    while FINISHED.load(Relaxed) < LAUNCHES {
        LEDGER.record(Op::Sync);
        polls += 1;
    }
    timer.disable_counter();
    LEDGER.record(Op::Deallocate {
        memory,
        bytes,
        allocated: Allocated::InWindow,
        blocking: false,
    });

    let (tally, kernels) = LEDGER.take();
    // However the interrupts fell, no record was lost.
    let assessment = BUDGET.exactly(Counter::Syncs, polls).check(&tally);
    let verdict = assessment.verdict();
    defmt::info!("{}", LEDGER.recent());
    defmt::info!("recorded {} launches: {}", tally.totals().launches, verdict);
    link.send(&Message::window("own", tally));
    for kernel in kernels {
        link.send(&Message::kernel(NAMES[kernel.kernel as usize], kernel));
    }
    for &violation in assessment.violations() {
        link.send(&Message::Violation(violation));
    }
    link.send(&Message::Verdict(verdict));
    link.send(&Message::End);
}
