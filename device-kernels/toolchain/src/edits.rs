//! The changes that make crates.io's `cuda_std` 0.2.2 compile, and do what it documents, with the stock compiler.
//!
//! They are made to a private copy at build time. The new code that they point to is in `support/cuda_std`.

/// The one version that the edits fit.
pub(crate) const CUDA_STD_VERSION: &str = "0.2.2";

/// One change to a file's text.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Edit {
    /// Replaces every occurrence of the first text with the second.
    Replace(&'static str, &'static str),
    /// Replaces each span from the first text to the next occurrence of the second, inclusive, with the third.
    Span(&'static str, &'static str, &'static str),
    /// Removes everything from this text on.
    Truncate(&'static str),
    /// Adds a line at the end.
    Append(&'static str),
}

use Edit::{Append, Replace, Span, Truncate};

impl Edit {
    /// The edited text, or the pattern that was not found.
    pub(crate) fn apply(self, text: &str) -> Result<String, &'static str> {
        match self {
            Replace(old, new) => Span(old, "", new).apply(text),
            Span(start, end, new) => {
                let mut edited = String::new();
                let mut rest = text;
                while let Some((before, after)) = rest.split_once(start) {
                    edited.extend([before, new]);
                    rest = after.split_once(end).ok_or(end)?.1;
                }
                if rest.len() == text.len() {
                    Err(start)
                } else {
                    Ok(edited + rest)
                }
            }
            Truncate(start) => Ok(text.split_once(start).ok_or(start)?.0.to_owned()),
            Append(line) => Ok(format!("{text}\n{line}\n")),
        }
    }
}

const IMPORT_ASM: Edit = Append("use core::arch::asm;");

/// Each file of `cuda_std` that changes, with its changes in order.
#[rustfmt::skip]
pub(crate) const EDITS: &[(&str, &[Edit])] = &[
    ("src/lib.rs", &[
        Span("#![cfg_attr(", ")]", "#![no_std]\n#![allow(warnings)]\n\
            #![feature(alloc_error_handler, asm_experimental_arch, core_intrinsics, link_llvm_intrinsics)]"),
        Replace("pub mod float;", "#[doc(hidden)] #[macro_use] pub mod stock;\npub mod float;"),
        Replace("pub mod intrinsics;", "#[path = \"intrinsics.rs\"] mod libdevice;\npub use stock::math as intrinsics;"),
        Span("extern \"C\" {", "__nvvm_trap() };", "stock::io::panic(_info)"),
    ]),
    ("src/thread.rs", &[
        Span("\nextern \"C\" {", "\n}", "\nuse crate::stock::thread::*;"),
        Span("    extern \"C\" {", "    }", ""),
        Replace("__nvvm_block_barrier()", "barrier(0)"),
        Replace("__nvvm_sync_threads_count(predicate)", "barrier_count(0, predicate != 0)"),
        Replace("__nvvm_sync_threads_and(predicate)", "barrier_and(0, predicate != 0).into()"),
        Replace("__nvvm_sync_threads_or(predicate)", "barrier_or(0, predicate != 0).into()"),
        Replace("\"nanosleep {}\"", "\"nanosleep.u32 {};\""),
        IMPORT_ASM,
    ]),
    ("src/warp.rs", &[
        Span("let mut out;", "    out\n", "unsafe { crate::stock::warp::lane() }\n"),
        Append("pub use crate::stock::warp::*;"),
    ]),
    ("src/shared.rs", &[
        Span("use ::core::{cell", "SHARED.0.get() as *mut $array_type",
            "$crate::stock::static_shared::<{ $crate::__unique_id!() }, [$array_type; $len]>().cast()"),
        Span("    extern \"C\" {", "as *mut T }", "    crate::stock::memory::dynamic_shared()"),
    ]),
    ("src/mem.rs", &[
        Replace("_smem_size\"", "_smem_size;\""),
        Replace("malloc(layout.size()) as *mut u8", "crate::stock::memory::allocate(layout)"),
        Replace("free(ptr as *mut _)", "crate::stock::memory::deallocate(ptr, _layout)"),
        IMPORT_ASM,
    ]),
    ("src/misc.rs", &[
        Replace("\"brkpt\"", "\"brkpt;\""),
        Replace("%clock64\"", "%clock64;\""),
        // The instruction takes a constant only.
        Span("asm!(\n            \"pmevent", "counter\n        )",
            "macro_rules! events { ($($n:literal)*) => { $(if counter == $n { asm!(concat!(\"pmevent \", $n, \";\")) })* } }\n\
            events!(0 1 2 3 4 5 6 7);"),
        IMPORT_ASM,
    ]),
    ("src/ptr.rs", &[
        // A register that one `asm!` declares cannot be relied on in the next.
        Replace("asm!(\".reg .pred p;\");", ""),
        Replace("asm!(\"selp.u32 {}, 1, 0, p;\", out(reg32) ret);", ""),
        Replace("asm!(\"isspacep", "asm!(\"{{ .reg .pred p; isspacep"),
        Replace("p, {}\", in(reg64) ptr", "p, {}; selp.u32 {}, 1, 0, p; }}\", in(reg64) ptr, out(reg32) ret"),
        Replace(".u64 {}, {}\"", ".u64 {}, {};\""),
        IMPORT_ASM,
    ]),
    ("src/io.rs", &[Truncate("/// Alternative to [`print!`]")]),
    ("src/cfg.rs", &[Span("match env!(", "invalid value\"),\n        }", "crate::stock::COMPUTE_CAPABILITY")]),
    ("src/float.rs", &[
        // As published, `log2` computes `log10`.
        Replace("log2(self) -> f32 {\n        f32_intrinsic!(self, log10())", "log2(self) -> f32 {\n f32_intrinsic!(self, log2())"),
        Replace("log2(self) -> f64 {\n        f64_intrinsic!(self, log10())", "log2(self) -> f64 {\n f64_intrinsic!(self, log2())"),
        // LLVM's remainder for this target is not exact.
        Replace("if self % rhs <", "if libm::Libm::<Self>::fmod(self, rhs) <"),
        Replace("let r = self % rhs;", "let r = libm::Libm::<Self>::fmod(self, rhs);"),
    ]),
    ("src/atomic.rs", &[
        Replace("SystemAtomicF32, 4, device", "SystemAtomicF32, 4, system"),
        Replace("SystemAtomicF64, 8, device", "SystemAtomicF64, 8, system"),
    ]),
    ("src/atomic/intrinsics.rs", &[
        Replace("fence.sc.gl;", "fence.sc.gpu;"),
        Replace("fence.acq_rel.gl;", "fence.acq_rel.gpu;"),
        Replace("load_scope!($ordering, $scope)", "load_scope!($ordering, $scope_asm)"),
        Replace("macro_rules! ordering {", "macro_rules! ordering {\n    (acqrel) => { \"acq_rel.\" };"),
        // A `ty` fragment is opaque to the macros that it is passed to, so none of their special cases matched.
        Replace("$width:literal, $type:ty,", "$width:tt, $type:ident,"),
        Span("stringify!($op),\n                            \".\",", "ptx_type!($type),", "atom_operation!($op, $type, $width),"),
        Replace("$op _ $ordering _ $type _ $scope>](ptr: *mut $type, val: $type) -> $type {",
            "$op _ $ordering _ $type _ $scope>](ptr: *mut $type, val: $type) -> $type {\n\
            native_atom!($ordering, $op, $type, $scope, ptr, val);"),
        Span("\"add\",", "ptx_type!($type),", "atom_operation!(add, $type, $width),"),
        Replace("\n                            \" {}, [{}];\"", " \" {}, [{}], \", atom_step!($op), \";\""),
        IMPORT_ASM,
    ]),
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_span_is_replaced() {
        assert_eq!(Span("<", ">", "_").apply("a<b>c<d>e").unwrap(), "a_c_e");
        assert_eq!(Replace("a", "aa").apply("aba").unwrap(), "aabaa");
        assert_eq!(Truncate("b").apply("abcb").unwrap(), "a");
    }

    #[test]
    fn an_edit_that_matches_nothing_returns_its_pattern() {
        assert_eq!(Replace("x", "y").apply("abc"), Err("x"));
        assert_eq!(Span("a", "z", "").apply("abc"), Err("z"));
        assert_eq!(Truncate("x").apply("abc"), Err("x"));
    }
}
