//! Gives private symbols and labels names that do not depend on where, or beside what, they were compiled.

use std::collections::BTreeMap;

use super::item::{self, Item, Kind};
use crate::symbol::rust_path;

/// Names within a function that LLVM numbers across the whole module.
const NUMBERED: &[&str] = &[
    "$L__BB",
    "$L_brx_",
    "$L__prototype_",
    "prototype_",
    "__local_depot",
];

/// How much of a Rust path is kept in a function's name, from its end.
const MAX_NAME_LENGTH: usize = 60;

/// Whether the host or the driver looks the item up by its name.
pub(super) fn is_public(item: &Item) -> bool {
    let mangled = item.name.starts_with("_ZN")
        || item.name.starts_with("_R") && rust_path(&item.name) != item.name;
    item.has_linkage(".extern") || item.has_linkage(".visible") && !mangled
}

pub(super) struct Names<'a>(BTreeMap<&'a str, String>);

impl<'a> Names<'a> {
    pub(super) fn new(items: &[&'a Item]) -> Self {
        let (public, private): (Vec<&Item>, Vec<_>) =
            items.iter().copied().partition(|item| is_public(item));
        // These are listed too, so that a kernel such as `prototype_2` is not taken for a label.
        let kept = public
            .into_iter()
            .map(|item| (&*item.name, item.name.clone()));
        // No Rust name holds a `$`, so these cannot collide with the public ones.
        let renamed = (private.into_iter().enumerate())
            .map(|(index, item)| (&*item.name, format!("{}${index}", stem(item))));
        Self(kept.chain(renamed).collect())
    }

    /// One item's text under the new names.
    pub(super) fn apply(&self, text: &str) -> String {
        let mut locals = BTreeMap::new();
        let mut renamed = String::with_capacity(text.len());
        for token in item::tokens(text) {
            let (symbol, parameter) = token.split_at(token.rfind("_param_").unwrap_or(token.len()));
            if let Some(name) = self.0.get(token) {
                renamed.push_str(name);
            } else if let Some(name) = self.0.get(symbol) {
                renamed.extend([name, parameter]);
            } else if let Some(prefix) = NUMBERED.iter().find(|prefix| is_numbered(token, prefix)) {
                let next = locals.len();
                renamed.extend([*prefix, &locals.entry(token).or_insert(next).to_string()]);
            } else {
                renamed.push_str(token);
            }
        }
        renamed
    }
}

fn is_numbered(token: &str, prefix: &str) -> bool {
    token.strip_prefix(prefix).is_some_and(|number| {
        number
            .bytes()
            .all(|byte| byte.is_ascii_digit() || byte == b'_')
    })
}

fn stem(item: &Item) -> String {
    if item.kind == Kind::Variable {
        return if item.shared_bytes().is_some() {
            "shared"
        } else {
            "data"
        }
        .to_owned();
    }
    let path = rust_path(&item.name);
    let path = if path == item.name { "function" } else { &path };
    let words: Vec<_> = path
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    let name = words.join("_");
    format!("_{}", &name[name.len().saturating_sub(MAX_NAME_LENGTH)..])
}
