"""Each kind of break, made in a crate that the public one only re-exports."""

import tempfile
import unittest
from pathlib import Path

from guard import breaks

INNER = """
#![allow(dead_code)]
pub fn removed() {}
pub fn retyped(_: u32) {}
pub fn renamed_argument(a: u32) -> Moved { Moved(a) }
pub const fn constant() {}
pub fn gated() {}
pub enum Closed { A }
#[non_exhaustive] pub enum Open { A }
#[non_exhaustive] pub enum Reordered { A, B }
pub struct Literal { pub a: u8 }
#[derive(Clone)] pub struct Opaque(u8);
impl Opaque { pub fn get(&self) -> u8 { self.0 } }
pub trait Hook { fn a(); }
pub struct Moved(pub u32);
"""

# The old text, the new text, and the facts that this breaks.
CHANGES = [
    ("pub fn removed() {}", "pub fn added() {}", ["function facade::removed"]),
    ("_: u32", "_: u64", ["function facade::retyped"]),
    ("const fn", "fn", ["const on facade::constant"]),
    (
        "pub fn gated",
        '#[cfg(feature = "new")] pub fn gated',
        ["function facade::gated"],
    ),
    ("Closed { A }", "Closed { A, B }", ["all variants of facade::Closed"]),
    (
        "Reordered { A, B }",
        "Reordered { B, A }",
        [f"discriminant of facade::Reordered::{v}" for v in "AB"],
    ),
    ("pub a: u8", "pub a: u8, pub b: u8", ["all fields of facade::Literal"]),
    ("#[derive(Clone)]", "", ["impl core::clone::Clone for facade::Opaque"]),
    (
        "Opaque(u8)",
        "Opaque(u8, std::sync::mpsc::Receiver<u8>)",
        ["impl core::marker::Sync for facade::Opaque"],
    ),
    ("get(&self)", "get(&mut self)", ["function facade::Opaque::get"]),
    ("fn a();", "fn a(); fn b();", ["required items of facade::Hook"]),
    ("Open { A }", "Open { A, B }", []),
    ("(a: u32) -> Moved { Moved(a) }", "(b: u32) -> Moved { Moved(b) }", []),
    ("pub struct Moved(pub u32);", "pub use base::Moved;", []),
]


def workspace(root, inner, feature):
    crates = {
        "facade": ("pub use inner::*;", 'inner.path = "../inner"'),
        "inner": (inner, 'base.path = "../base"'),
        "base": ("pub struct Moved(pub u32);", ""),
    }
    for name, (source, dependency) in crates.items():
        (root / name / "src").mkdir(parents=True)
        (root / name / "src/lib.rs").write_text(source)
        manifest = f'[package]\nname = "{name}"\nedition = "2024"\n[dependencies]\n{dependency}\n'
        (root / name / "Cargo.toml").write_text(
            f"{manifest}[features]\n{feature} = []\n"
        )
    (root / "Cargo.toml").write_text(
        f'[workspace]\nresolver = "3"\nmembers = {list(crates)}\n'
    )
    return root


class Guard(unittest.TestCase):
    def test_each_break_is_reported_and_nothing_else(self):
        changed = INNER
        for old, new, _ in CHANGES:
            self.assertIn(old, changed)
            changed = changed.replace(old, new)
        with tempfile.TemporaryDirectory() as scratch:
            release = workspace(Path(scratch, "release"), INNER, "old")
            messages = breaks(
                release, workspace(Path(scratch, "current"), changed, "new"), ["facade"]
            )
        self.assertCountEqual(
            [message.splitlines()[0].partition("): ")[2] for message in messages],
            ["feature facade/old", *(fact for *_, facts in CHANGES for fact in facts)],
        )
