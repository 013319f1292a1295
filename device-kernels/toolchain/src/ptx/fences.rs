//! Restores the ordering that LLVM drops from `core`'s atomic updates, such as `swap` and `fetch_add`.

/// Makes every `atom` that states neither ordering nor scope sequentially consistent. The PTX no longer records
/// which ordering each had, and too strong an ordering is only slower.
pub(super) fn around_plain_atomics(function: &str) -> String {
    let is_plain = |line: &str| {
        let opcode = line.split_whitespace().next().unwrap_or_default();
        opcode.starts_with("atom.")
            && !opcode
                .split('.')
                .any(|modifier| ["cta", "gpu", "sys"].contains(&modifier))
    };
    let fenced = |line| match is_plain(line) {
        true => format!("\tfence.sc.sys;\n{line}\n\tfence.acq_rel.sys;\n"),
        false => format!("{line}\n"),
    };
    function.lines().map(fenced).collect()
}
