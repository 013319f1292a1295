//! Moves a module's variables to memory that the loader chooses.

use std::collections::HashMap;

use crate::items::items;
use crate::tokens::{offset, rewrite, tokens};

/// The names of the `__managed__` variables that `ptx` defines.
pub fn managed_variables(ptx: &str) -> Vec<&str> {
    if !ptx.contains(".managed") {
        return Vec::new();
    }
    let managed = items(ptx).filter(|item| item.is_definition() && item.has(".managed"));
    managed.filter_map(|item| item.name).collect()
}

/// `ptx`, with a number in place of each use of these variables. Their declarations stay, as do the
/// numbers of all lines.
pub fn with_addresses(ptx: &str, addresses: &HashMap<&str, u64>) -> String {
    let (mut out, mut copied) = (String::new(), 0);
    for item in items(ptx).filter(|item| item.name.is_some()) {
        let body = &item.text[item.head.len()..];
        out.push_str(&ptx[copied..offset(ptx, body)]);
        copied = offset(ptx, body) + body.len();
        rewrite(&mut out, body, |token| match token {
            // In an initial value it takes only a name, and it changes no global address.
            "generic" => {
                let name = tokens(&ptx[offset(ptx, token)..]).nth(2)?;
                addresses.contains_key(name).then(String::new)
            }
            _ => addresses.get(token).map(|address| format!("{address:#x}")),
        });
    }
    out + &ptx[copied..]
}
