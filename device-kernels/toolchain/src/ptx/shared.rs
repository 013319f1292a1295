//! Declares the shared memory that the code in `support/cuda_std/shared.rs` mentions.

use super::item::Item;

/// The size and alignment in the name of a static array.
fn layout(symbol: &str) -> Option<(u64, u64)> {
    let mut numbers = symbol
        .strip_prefix("__static_shared_")?
        .split('_')
        .skip(1)
        .map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}

pub(super) fn declaration(symbol: &str) -> Option<Item> {
    if symbol == "__dynamic_shared" {
        return Some(Item::new(format!(
            ".extern .shared .align 16 .b8 {symbol}[];\n"
        )));
    }
    let (size, alignment) = layout(symbol)?;
    Some(Item::new(format!(
        ".shared .align {alignment} .b8 {symbol}[{}];\n",
        size.max(1)
    )))
}
