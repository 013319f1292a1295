//! Instructions for debuggers and profilers.

use core::arch::asm;

#[inline(always)]
pub fn breakpoint() {
    // SAFETY: this only stops the thread.
    unsafe { asm!("brkpt;") }
}

#[inline(always)]
pub fn profiler_counter(counter: u32) {
    // The instruction takes a constant only.
    macro_rules! events {
        ($($number:literal)*) => {
            match counter {
                // SAFETY: this only increments a hardware counter.
                $($number => unsafe { asm!(concat!("pmevent ", $number, ";")) },)*
                _ => panic!("the profiler's counters are numbered 0 to 7"),
            }
        };
    }
    events!(0 1 2 3 4 5 6 7)
}

#[inline(always)]
pub fn clock() -> u64 {
    let cycles;
    // SAFETY: this only reads a special register.
    unsafe { asm!("mov.u64 {}, %clock64;", out(reg64) cycles) };
    cycles
}
