//! Races that a kernel's author means: [`Options::allowed_races`].

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::exec::BlockView;
use crate::program::Program;
use crate::{Diagnostic, Options};

fn finding(waiver: &str, program: &Program, ptx_lines: &[u32]) -> Diagnostic {
    Diagnostic {
        kind: "waiver",
        kernel: Some(program.name.clone()),
        message: format!(
            "`allow-race={waiver}` exempts accesses of kernel `{}` from the race checks",
            program.name
        ),
        sites: Vec::from_iter(program.sources.stack(ptx_lines).into_iter().take(1)),
    }
}

/// The namespaces and the name of a C++ function, without its template arguments and parameters.
fn mangled_path(symbol: &str) -> Option<Vec<&str>> {
    let rest = symbol.strip_prefix("_Z")?;
    let (mut rest, parts) = rest
        .strip_prefix('N')
        .map_or((rest, 1), |nested| (nested, usize::MAX));
    let path = std::iter::from_fn(|| {
        // `L` marks internal linkage.
        let part = rest.strip_prefix('L').unwrap_or(rest);
        let (length, text) = part.split_at(part.find(|c: char| !c.is_ascii_digit())?);
        let (name, after) = text.split_at_checked(length.parse().ok()?)?;
        rest = after;
        Some(name)
    });
    Some(path.take(parts).collect())
}

/// The finding for a waiver of the whole kernel. A C++ kernel goes by its plain name too, with or
/// without its namespaces.
pub(super) fn for_kernel(options: &Options, program: &Program) -> Option<Diagnostic> {
    let is_plain_name = |name: &str| {
        mangled_path(&program.name)
            .is_some_and(|path| path.ends_with(&Vec::from_iter(name.split("::"))))
    };
    let mut waivers = options.allowed_races.iter();
    let waiver = waivers.find(|name| **name == program.name || is_plain_name(name))?;
    Some(finding(waiver, program, &[]))
}

/// The waivers of source lines, for one launch.
#[derive(Clone)]
pub(super) struct Waivers {
    lines: Vec<(String, u32)>,
    /// Which of them, if any, covers a line of PTX.
    by_ptx_line: FxHashMap<u32, Option<usize>>,
    /// Those that covered an access, with the lowest such line of PTX.
    applied: BTreeMap<usize, u32>,
}

impl Waivers {
    pub(super) fn new(options: &Options) -> Self {
        let lines = options.allowed_races.iter().filter_map(|waiver| {
            let (file, line) = waiver.rsplit_once(':')?;
            Some((file.into(), line.parse().ok()?))
        });
        Self {
            lines: lines.collect(),
            by_ptx_line: FxHashMap::default(),
            applied: BTreeMap::new(),
        }
    }

    /// Whether a thread's instruction, or a call that led to it, is on a waived line.
    #[inline]
    pub(super) fn covers(&mut self, view: &BlockView<'_>, thread: usize, line: u32) -> bool {
        !self.lines.is_empty()
            && view.call_stack(thread, line).any(|ptx_line| {
                let is_here = |(file, line): &(String, u32)| {
                    view.grid.program.sources.is_at(ptx_line, file, *line)
                };
                let find = || self.lines.iter().position(is_here);
                let waiver = *self.by_ptx_line.entry(ptx_line).or_insert_with(find);
                if let Some(index) = waiver {
                    let first = self.applied.entry(index).or_insert(ptx_line);
                    *first = ptx_line.min(*first);
                }
                waiver.is_some()
            })
    }

    pub(super) fn merge(&mut self, other: Self) {
        for (index, ptx_line) in other.applied {
            let first = self.applied.entry(index).or_insert(ptx_line);
            *first = ptx_line.min(*first);
        }
    }

    pub(super) fn findings(&self, program: &Program) -> impl Iterator<Item = Diagnostic> {
        self.applied.iter().map(|(index, ptx_line)| {
            let (file, line) = &self.lines[*index];
            finding(&format!("{file}:{line}"), program, &[*ptx_line])
        })
    }
}
