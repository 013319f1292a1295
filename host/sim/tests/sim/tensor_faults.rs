//! Bugs in kernels that use tensor cores.

use crate::harness::{Gpu, fault_of, line, module_with};
use crate::tensor_cores::{REGISTERS, ROWS};

#[test]
fn strict_mode_follows_a_tile_through_a_product() {
    let fill = "st.shared.v4.b32 [%r0], {0, 0, 0, 0};";
    for (before, words) in [
        ("bar.sync 0;".to_owned(), "computed from it"),
        (format!("{fill} xor.b32 %r0, %r0, 16;"), "race"),
        (
            format!("{fill} bar.sync 0; add.u32 %r0, %r0, 8;"),
            "misaligned",
        ),
    ] {
        let body = format!(
            "{REGISTERS} {ROWS} {before} ldmatrix.sync.aligned.m8n8.x2.shared.b16 {{%a0, %a1}}, [%r0]; mov.b32 %c0, 0;
            mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {{%c0, %c1}}, {{%a0, %a1}}, {{%c0}}, {{%c0, %c0}};
            st.b32 [%d0], %c1;"
        );
        let gpu = Gpu::new("strict", &module_with("", &body));
        let out = gpu.alloc(512).unwrap();
        let fault = fault_of(gpu.try_run("test", line(1, 32), &[out])).to_string();
        assert!(fault.contains(words), "{fault}");
    }
}
