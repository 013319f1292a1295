//! The changes to those files of `cuda_std` that the private copy keeps. They fit both dialects.

/// The one release on crates.io that the edits fit.
pub(crate) const CUDA_STD_VERSION: &str = "0.2.2";

/// The revision of Rust-CUDA's repository that was tried. Any other is accepted, and may work.
pub(crate) const TESTED_REVISION: &str = "946c91f0";

/// One change to a file's text.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Edit {
    /// Replaces every occurrence of the first text with the second. There must be one.
    Replace(&'static str, &'static str),
    /// Like `Replace`, for a bug that another revision may not have.
    Fix(&'static str, &'static str),
    /// Replaces each span from the first text to the next occurrence of the second, inclusive, with the third.
    Span(&'static str, &'static str, &'static str),
}

use Edit::{Fix, Replace, Span};

impl Edit {
    /// The edited text, or the pattern that was not found.
    pub(crate) fn apply(self, text: &str) -> Result<String, &'static str> {
        match self {
            Replace(old, new) => Span(old, "", new).apply(text),
            Fix(old, new) => Ok(text.replace(old, new)),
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
        }
    }
}

/// Each file of `cuda_std` that changes, with its changes in order.
#[rustfmt::skip]
pub(crate) const EDITS: &[(&str, &[Edit])] = &[
    ("src/lib.rs", &[
        Span("#![cfg_attr(", ")]", "#![allow(warnings)]\n\
            #![feature(alloc_error_handler, asm_experimental_arch, core_intrinsics, link_llvm_intrinsics)]"),
        Replace("pub mod float;", "#[doc(hidden)] #[macro_use] pub mod stock;\nmod vectors;\npub mod float;"),
        Replace("pub mod intrinsics;", "#[path = \"intrinsics.rs\"] mod libdevice;\npub use stock::math as intrinsics;"),
        Span("extern \"C\" {", "__nvvm_trap() };", "{ io::panic(_info) }"),
    ]),
    ("src/cfg.rs", &[
        Span("match env!(", "invalid value\"),\n        }", "match crate::stock::CUDA_ARCH \
            { 800.. => Self::Compute80, 750.. => Self::Compute75, 720.. => Self::Compute72, _ => Self::Compute70 }"),
    ]),
    ("src/float.rs", &[
        // `log2` computes `log10`.
        Fix("log2(self) -> f32 {\n        f32_intrinsic!(self, log10())", "log2(self) -> f32 {\n f32_intrinsic!(self, log2())"),
        Fix("log2(self) -> f64 {\n        f64_intrinsic!(self, log10())", "log2(self) -> f64 {\n f64_intrinsic!(self, log2())"),
        // LLVM's remainder for this target is not exact.
        Fix("if self % rhs <", "if libm::Libm::<Self>::fmod(self, rhs) <"),
        Fix("let r = self % rhs;", "let r = libm::Libm::<Self>::fmod(self, rhs);"),
    ]),
    ("src/atomic.rs", &[
        Fix("SystemAtomicF32, 4, device", "SystemAtomicF32, 4, system"),
        Fix("SystemAtomicF64, 8, device", "SystemAtomicF64, 8, system"),
    ]),
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_span_is_replaced() {
        assert_eq!(Span("<", ">", "_").apply("a<b>c<d>e").unwrap(), "a_c_e");
        assert_eq!(Replace("a", "aa").apply("aba").unwrap(), "aabaa");
    }

    #[test]
    fn an_edit_that_matches_nothing_returns_its_pattern() {
        assert_eq!(Replace("x", "y").apply("abc"), Err("x"));
        assert_eq!(Span("a", "z", "").apply("abc"), Err("z"));
        assert_eq!(Fix("x", "y").apply("abc").unwrap(), "abc");
    }
}
