//! Records, checks and encodes. It is linked and measured, never run.
//!
//! Every input is hidden from the optimiser, so the image holds the code for all operations, all
//! budgets and all messages.

#![no_std]
#![no_main]

mod no_panic;

use core::hint::black_box;

use gpu_ledger_core::wire::{Encoder, MAX_FRAME_BYTES, Message};
use gpu_ledger_core::{Budget, CounterSet, Gap, Op};

const RING: usize = if cfg!(feature = "ring") { 8 } else { 0 };

#[cfg(not(feature = "kernels"))]
static LEDGER: gpu_ledger_core::Recorder<RING> = gpu_ledger_core::Recorder::new();
#[cfg(feature = "kernels")]
static LEDGER: gpu_ledger_core::KernelRecorder<4, RING> = gpu_ledger_core::KernelRecorder::new();

#[cortex_m_rt::entry]
fn main() -> ! {
    let mut encoder = Encoder::new();
    let mut buffer = [0; MAX_FRAME_BYTES];
    loop {
        LEDGER.record(black_box(Op::Sync));
        LEDGER.note_gap(black_box(Gap::LostRecords), black_box(CounterSet::ALL));
        #[cfg(feature = "ring")]
        black_box(LEDGER.recent());
        let _ = black_box(LEDGER.check(black_box(&Budget::resident())).verdict());

        #[cfg(not(feature = "kernels"))]
        let tally = LEDGER.take();
        #[cfg(feature = "kernels")]
        let (tally, kernels) = LEDGER.take();
        #[cfg(feature = "kernels")]
        for &kernel in &kernels {
            black_box(Message::kernel(black_box("scan"), kernel));
        }
        let message = Message::window(black_box("step"), tally);
        let _ = black_box(encoder.encode(black_box(&message), black_box(&mut buffer[..])));

        #[cfg(feature = "planted-panic")]
        black_box(buffer[black_box(0)]);
        cortex_m::asm::wfi();
    }
}
