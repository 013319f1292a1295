//! What a GPU has only so much of: stack, heap and registers.

use gpu_ledger_sim::{FaultKind, Limit};

use crate::harness::{Gpu, code, fault_of, line, module_with};

/// Calls itself as often as the kernel's argument says.
fn recursive(options: &str) -> Gpu {
    let function = ".func down(.reg .b64 left) { .reg .pred %p; .reg .b64 %fewer; \
                    setp.eq.u64 %p, left, 0; @%p ret; sub.u64 %fewer, left, 1; \
                    call down, (%fewer); ret; }";
    Gpu::new(options, &module_with(function, "call down, (%out);"))
}

#[test]
fn strict_mode_holds_recursion_to_the_stack_size() {
    let (lax, gpu) = (recursive(""), recursive("strict"));
    assert_eq!(gpu.sibling().unwrap().limit(Limit::Stack), Ok(1024));
    for gpu in [&lax, &gpu] {
        gpu.set_limit(Limit::Stack, 1024).unwrap();
    }
    lax.run("test", line(1, 1), &[1000]);
    gpu.run("test", line(1, 1), &[8]);
    gpu.set_limit(Limit::Stack, 100_000).unwrap();
    gpu.run("test", line(1, 1), &[1000]);
    assert_eq!(code(gpu.set_limit(Limit::Stack, (512 << 10) + 1)), 1);
    gpu.set_limit(Limit::Stack, 1024).unwrap();
    let fault = fault_of(gpu.try_run("test", line(1, 1), &[1000]));
    assert!(matches!(
        fault.kind,
        FaultKind::StackOverflow { limit: 1024, .. }
    ));
}

#[test]
fn the_limit_grows_to_a_stack_of_known_size() {
    let function = ".func roomy() { .local .b8 room[5000]; st.local.u8 [room+4999], 1; ret; }";
    let body = ".local .b8 own[5001]; st.local.u8 [own], 1; call roomy, ();";
    let gpu = Gpu::new("strict", &module_with(function, body));
    gpu.set_limit(Limit::Stack, 0).unwrap();
    gpu.run("test", line(1, 1), &[0]);
    assert!(gpu.limit(Limit::Stack).unwrap() > 10_000);
}

#[test]
fn the_heap_has_the_size_that_was_set_before_its_first_use() {
    let malloc = ".extern .func (.param .b64 got) malloc(.param .b64 bytes);";
    let body = "call (%d0), malloc, (9000000); st.u64 [%out], %d0;";
    for (bytes, fits) in [(None, false), (Some(10_000_000), true)] {
        let gpu = Gpu::new("", &module_with(malloc, body));
        bytes.inspect(|&bytes| gpu.set_limit(Limit::Heap, bytes).unwrap());
        let out = gpu.upload(&[1_u64]);
        gpu.run("test", line(1, 1), &[out]);
        assert_eq!(gpu.download::<u64>(out, 1) != [0], fits);
        assert_eq!(code(gpu.set_limit(Limit::Heap, 1 << 20)), 1);
        assert_eq!(gpu.limit(Limit::Heap), Ok(bytes.unwrap_or(8 << 20)));
        assert_eq!(code(gpu.set_limit(Limit::Printf, 1 << 20)), 0);
    }
}

#[test]
fn the_printf_buffer_is_fixed_by_the_first_kernel_that_can_print() {
    let print = ".extern .func (.param .b32 count) vprintf(.param .b64 text, .param .b64 list);";
    let gpu = Gpu::new("", &module_with(print, "call (%r0), vprintf, (%out, 0);"));
    assert_eq!(code(gpu.set_limit(Limit::Printf, 2 << 20)), 0);
    gpu.run("test", line(1, 1), &[0]);
    assert_eq!(code(gpu.set_limit(Limit::Printf, 4 << 20)), 1);
    assert_eq!(code(gpu.set_limit(Limit::Heap, 4 << 20)), 0);
}

/// Registers are allotted eight to a thread, from four files of 16,384.
#[test]
fn registers_limit_blocks_and_occupancy() {
    let cases = [
        (32, 1024, 8),
        (64, 1024, 4),
        (65, 896, 3),
        (168, 384, 1),
        (255, 256, 1),
    ];
    for (registers, threads, blocks_of_256) in cases {
        let gpu = Gpu::new("", &module_with("", "ret;"));
        gpu.set_registers(gpu.kernel("test"), registers).unwrap();
        let info = gpu.function_info(gpu.kernel("test")).unwrap();
        assert_eq!(info.max_threads_per_block, threads);
        assert_eq!(info.blocks_per_multiprocessor(256, 0), blocks_of_256);
        gpu.run("test", line(1, threads), &[0]);
        let one_more = code(gpu.try_run("test", line(1, threads + 1), &[0]));
        assert_eq!(one_more, if threads < 1024 { 701 } else { 1 });
        assert_eq!(code(gpu.set_registers(gpu.kernel("test"), 256)), 1);
    }
}
