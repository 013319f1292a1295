//! Reads rustc's mangled symbols.

/// The Rust path behind a symbol, or else the symbol.
pub(crate) fn rust_path(symbol: &str) -> String {
    // LLVM spells a dot as `_$_` in PTX.
    match rustc_demangle::try_demangle(&symbol.replace("_$_", ".")) {
        Ok(path) => format!("{path:#}"),
        Err(_) => symbol.to_owned(),
    }
}
