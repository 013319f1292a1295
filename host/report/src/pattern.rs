//! The pattern that a window's name has in common with the same window in another run.

/// Which numbers of a name a pattern keeps.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Numbers {
    None,
    /// Those that may tell kinds of window apart, as in `conv2` or `layer 11`: one or two digits,
    /// outside brackets and not after `#` or `=`.
    Indices,
}

/// `name` with `*` for each hash, and for each number that is not `kept`.
pub(crate) fn pattern_of(name: &str, kept: Numbers) -> String {
    let (mut pattern, mut depth) = (String::new(), 0_usize);
    let mut follows_hash = false;
    let words = runs(name, |&byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let name = String::from_iter(words.map(|word| if is_temporary(word) { "tmp*" } else { word }));
    for part in runs(&name, u8::is_ascii_alphanumeric) {
        if !part.starts_with(|c: char| c.is_ascii_alphanumeric()) {
            depth += part.matches(['(', '[', '{']).count();
            depth = depth.saturating_sub(part.matches([')', ']', '}']).count());
            follows_hash &= part == "-";
            pattern += part;
            continue;
        }
        // The middle groups of a UUID are too short to be recognised alone.
        follows_hash =
            is_hash(part) || is_random(part) || (follows_hash && part.len() >= 4 && is_hex(part));
        if follows_hash {
            pattern.push('*');
            continue;
        }
        for run in runs(part, u8::is_ascii_digit) {
            let is_index = run.len() <= 2
                && depth == 0
                && !pattern.trim_end().ends_with('=')
                && !pattern.ends_with('#');
            let is_number = run.starts_with(|c: char| c.is_ascii_digit());
            let is_kept = !is_number || (is_index && kept == Numbers::Indices);
            pattern += if is_kept { run } else { "*" };
        }
    }
    pattern
}

/// Splits `text` wherever `class`, which holds of ASCII only, changes.
fn runs(text: &str, class: fn(&u8) -> bool) -> impl Iterator<Item = &str> {
    let runs = text.as_bytes().chunk_by(move |a, b| class(a) == class(b));
    runs.scan(text, |rest, run| {
        let run_text;
        (run_text, *rest) = rest.split_at(run.len());
        Some(run_text)
    })
}

fn is_hex(word: &str) -> bool {
    word.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Whether a word is an address, a hexadecimal id, or a key such as those of `torch.compile`'s cache.
fn is_hash(word: &str) -> bool {
    let numbers = word.split(|c: char| !c.is_ascii_digit());
    let numbers = numbers.filter(|digits| !digits.is_empty()).count();
    let is_one_case = !word.bytes().any(|byte| byte.is_ascii_uppercase())
        || !word.bytes().any(|byte| byte.is_ascii_lowercase());
    word.strip_prefix("0x").is_some_and(is_hex)
        || (is_hex(word) && word.len() >= if numbers > 0 { 6 } else { 8 })
        || (is_one_case && word.len() >= if numbers > 2 { 16 } else { 32 })
}

/// Whether a word is a name from Python's `tempfile`.
fn is_temporary(word: &str) -> bool {
    word.strip_prefix("tmp").is_some_and(|rest| rest.len() == 8)
}

/// Whether a word is an id in both letter cases. It changes between those and digits at most of its
/// characters, as a name in camel case does not.
fn is_random(word: &str) -> bool {
    let class = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    let stretches = word.as_bytes().chunk_by(|a, b| class(a) == class(b));
    let classes = [
        u8::is_ascii_digit,
        u8::is_ascii_uppercase,
        u8::is_ascii_lowercase,
    ];
    word.len() > 10
        && 2 * stretches.count() > word.len()
        && classes
            .iter()
            .all(|class| word.as_bytes().iter().any(class))
}

#[cfg(test)]
mod tests {
    use super::{Numbers, pattern_of};

    #[test]
    fn a_pattern_hides_what_changes_between_runs() {
        for (name, general, with_indices) in [
            ("ProfilerStep#7", "ProfilerStep#*", "ProfilerStep#*"),
            ("conv2 é 4096", "conv* é *", "conv2 é *"),
            ("run_8(sq32sk55)_2", "run_*(sq*sk*)_*", "run_8(sq*sk*)_2"),
            ("graph 9fe3c01 at 0x7f", "graph * at *", "graph * at *"),
            ("## fx cqkzw3lm7vhtpa5xyb ##", "## fx * ##", "## fx * ##"),
            ("id-550e8400-e29b-abcd-end", "id-*-*-*-end", "id-*-*-*-end"),
            ("decode bs=8", "decode bs=*", "decode bs=*"),
            ("req aZ3kQ9xLm2Pq", "req *", "req *"),
            ("/tmp/tmpk3j_x9ab.py", "/tmp/tmp*.py", "/tmp/tmp*.py"),
            ("Conv2dBackward0", "Conv*dBackward*", "Conv2dBackward0"),
            ("decade", "decade", "decade"),
        ] {
            assert_eq!(pattern_of(name, Numbers::None), general);
            assert_eq!(pattern_of(name, Numbers::Indices), with_indices);
        }
    }
}
