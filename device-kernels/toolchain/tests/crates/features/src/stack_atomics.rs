use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, SeqCst};
use core::sync::atomic::{AtomicBool, AtomicI64, AtomicU32};

use cuda_std::atomic::AtomicF32;
use cuda_std::prelude::*;

#[inline(never)]
fn anywhere(cell: &AtomicU32) -> u32 {
    cell.fetch_add(5, Relaxed)
        + cell.fetch_max(9, AcqRel)
        + cell.swap(1, SeqCst)
        + cell.load(Acquire)
}

#[kernel]
pub unsafe fn on_the_stack(start: u32, global: &AtomicU32, out: *mut [u32; 8]) {
    let word = AtomicU32::new(start);
    let exchanged = word.compare_exchange(2, 3, AcqRel, Acquire).is_ok();
    let wide = [AtomicI64::new(-4), AtomicI64::new(start.into())];
    let chosen = &wide[start as usize % 2];
    let _ = chosen.fetch_update(SeqCst, SeqCst, |old| Some(old * -10));
    let flag = AtomicBool::new(start == 2);
    let _ = flag.compare_exchange(false, true, Relaxed, Relaxed);
    let float = AtomicF32::new(start as f32);
    float.fetch_add(0.5, Relaxed);
    *out = [
        exchanged.into(),
        word.load(Relaxed),
        chosen.load(Relaxed) as u32,
        flag.load(Relaxed).into(),
        (2.0 * float.load(Relaxed)) as u32,
        anywhere(&word),
        anywhere(global),
        word.into_inner(),
    ];
}
