//! Faults name the user's source. `UPDATE_EXPECT=1 cargo test` rewrites the snapshots.

use expect_test::expect;
use gpu_ledger_sim::Fault;

use crate::harness::{Gpu, fault_of, line, module_with};

const SOURCE: &str = "fn put(y: *mut u32, i: usize) {
    y.add(i).write(1);
}
fn helper(y: *mut u32) {
    put(y, 9);
}
fn test(y: *mut u32) {
    let n = 3;
    helper(y);
}
";
const CORE: &str = ".file 2 \"/rustc/59807616e/library/core/src/ptr/mod.rs\"\n";
const STORE: &str = "st.global.u32 [0], 1;";

/// Runs a body in which file 1 is the user's, saved as `saved`, and file 2 is in `core`.
fn fault_with(name: &str, saved: &[u8], globals: &str, body: &str) -> (Fault, String) {
    let path = format!("{}/{name}.rs", env!("CARGO_TARGET_TMPDIR"));
    std::fs::write(&path, saved).unwrap();
    let ptx = format!("{}\n.file 1 {path:?}\n{CORE}", module_with(globals, body));
    let fault = fault_of(Gpu::new("", &ptx).try_run("test", line(1, 32), &[0]));
    let message = fault.to_string().replace(&path, "lib.rs");
    (fault, message)
}

fn message(name: &str, globals: &str, body: &str) -> String {
    fault_with(name, SOURCE.as_bytes(), globals, body).1
}

#[test]
fn inlined_callers_are_followed_out_of_core() {
    let body = format!(
        ".loc 1 9 5
        .loc 1 5 5, function_name $L0, inlined_at 1 9 5
        .loc 1 2 14, function_name $L1+4, inlined_at 1 5 5
        .loc 2 1917 41, function_name $L2, inlined_at 1 2 14
        {STORE}"
    );
    expect![[r#"
        kernel `test`, block [0, 0, 0], thread [0, 0, 0], lib.rs:2: out-of-bounds write of 4 bytes at global address 0x0: that is a null pointer, or near one
            at lib.rs:2, PTX line 6
                y.add(i).write(1);
            called from lib.rs:5
                put(y, 9);
            called from lib.rs:9
                helper(y);"#]].assert_eq(&message("inlined", "", &body));
}

#[test]
fn without_inlined_callers_the_last_line_of_the_users_is_near() {
    let body = format!(".loc 1 9 5\n mov.u32 %r0, 1;\n .loc 2 1917 41\n {STORE}");
    expect![[r#"
        kernel `test`, block [0, 0, 0], thread [0, 0, 0], near lib.rs:9: out-of-bounds write of 4 bytes at global address 0x0: that is a null pointer, or near one
            near lib.rs:9, PTX line 5
                helper(y);"#]].assert_eq(&message("near", "", &body));
    let unnumbered = message(
        "line-0",
        "",
        ".loc 1 8 9\n mov.u32 %r0, 1;\n .loc 1 0 0\n trap;",
    );
    assert!(unnumbered.contains("near lib.rs:8: the kernel trapped"));
}

#[test]
fn callers_on_the_stack_are_named() {
    let functions = "
        .func write() { .local .b8 pad[40];
        .loc 2 1917 41
        trap; }
        .func put(.reg .u32 depth) { .reg .pred p; .reg .u32 less; .local .b8 pad[24];
        .loc 1 2 14
        setp.eq.u32 p, depth, 0; @p call write; sub.u32 less, depth, 1;
        .loc 1 5 5
        call put, (less); ret; }\n";
    let body = ".loc 1 8 9\n setp.lt.u32 %p0, %t, 7; @%p0 exit;\n .loc 1 9 5\n call put, (%t);";
    expect![[r#"
        kernel `test`, block [0, 0, 0], thread [7, 0, 0], lib.rs:2: the kernel trapped (a panic, or a `trap` instruction)
            at lib.rs:2, PTX line 4
                y.add(i).write(1);
            called from lib.rs:5
                put(y, 9);
            called from lib.rs:9
                helper(y);"#]].assert_eq(&message("called", functions, body));
}

#[test]
fn a_barrier_names_both_places() {
    let body = "setp.lt.u32 %p0, %t, 7; @%p0 bra other;
        .loc 1 5 5
        bar.sync 0; exit;
        .loc 1 9 5
        other: bar.sync 0;";
    expect![[r#"
        kernel `test`, block [0, 0, 0], thread [0, 0, 0], lib.rs:9: a barrier that not all threads reach: part of this warp waits at PTX line 4 (lib.rs:5) instead
            at lib.rs:9, PTX line 6
                helper(y);"#]].assert_eq(&message("barrier", "", body));
}

#[test]
fn a_module_without_lines_gives_the_ptx_line() {
    let before = "\n.func other() {\n.loc 1 2 5\nret; }\n";
    expect!["kernel `test`, block [0, 0, 0], thread [0, 0, 0], PTX line 6: out-of-bounds write of 4 bytes at global address 0x0: that is a null pointer, or near one"].assert_eq(&message("none", before, STORE));
}

#[test]
fn a_librarys_own_kernel_names_the_library() {
    expect![[r#"
        kernel `test`, block [0, 0, 0], thread [0, 0, 0], /rustc/59807616e/library/core/src/ptr/mod.rs:70: the kernel trapped (a panic, or a `trap` instruction)
            at /rustc/59807616e/library/core/src/ptr/mod.rs:70, PTX line 3"#]].assert_eq(&message("library", "", ".loc 2 70 1\n trap;"));
}

#[test]
fn text_is_shown_only_from_a_file_that_still_matches() {
    let text = |saved: &[u8]| {
        let (mut fault, _) = fault_with("edited", saved, "", ".loc 1 9 5\n trap;");
        fault.stack.remove(0).text
    };
    let windows = format!("\u{feff}{}", SOURCE.replace('\n', "\r\n"));
    let latin1 = [b"/* \xe9 */ ", SOURCE.as_bytes()].concat();
    for saved in [SOURCE.as_bytes(), windows.as_bytes(), &latin1] {
        assert_eq!(text(saved).unwrap(), "helper(y);");
    }
    let escape = SOURCE.replace("helper(y);", "helper(y); // \x1b[2J");
    assert_eq!(text(escape.as_bytes()).unwrap(), "helper(y); //  [2J");
    for edited in [
        "",
        "one line",
        &SOURCE.replace("    ", "  "),
        &SOURCE.replace("    ", "      "),
    ] {
        assert_eq!(text(edited.as_bytes()), None, "{edited}");
    }
}

#[test]
fn each_compilers_file_directive_is_read() {
    let first = |files: &str| {
        let body = ".loc 2 4 0, function_name $L0, inlined_at 1 1 0\n trap;";
        let ptx = format!("{}\n{files}\n", module_with("", body));
        let mut stack = fault_of(Gpu::new("", &ptx).try_run("test", line(1, 1), &[0])).stack;
        let first = stack.remove(0);
        (first.file, first.text.is_some())
    };
    for library in [
        "/usr/local/cuda-12.9/bin/../targets/x86_64-linux/include/sm_30_intrinsics.hpp",
        "/venv/lib/python3.12/site-packages/nvidia/cuda_cccl/include/cuda/atomic",
        "third_party/cccl/cub/cub/block/block_scan.cuh",
        "/home/a/.cargo/git/checkouts/rust-cuda-1/2/crates/cuda_std/src/warp.rs",
        "cuda_std-0.2.2/src/thread.rs",
        "library/core/src/slice/index.rs",
    ] {
        assert_eq!(
            first(&format!(".file 1 \"k.cu\"\n.file 2 {library:?}")).0,
            "k.cu"
        );
    }
    let size = std::fs::metadata("tests/cuda/bugs.cu").unwrap().len();
    for (directive, file, has_text) in [
        (
            r#""core/src/caf\303\251 \"\\.rs""#,
            "core/src/café \"\\.rs",
            false,
        ),
        (r#""tests/cuda" "bugs.cu""#, "tests/cuda/bugs.cu", true),
        (
            &format!(r#""tests/cuda/bugs.cu", 1700000000, {size}"#),
            "tests/cuda/bugs.cu",
            true,
        ),
        (
            r#""tests/cuda/bugs.cu", 1700000000, 5"#,
            "tests/cuda/bugs.cu",
            false,
        ),
        (r#""tests/cuda""#, "tests/cuda", false),
    ] {
        assert_eq!(
            first(&format!(".file 2 {directive}")),
            (file.into(), has_text)
        );
    }
}
