//! Splits LLVM's PTX into its top-level items.

/// What a top-level item is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Kernel,
    Function,
    /// A function without its body.
    Prototype,
    Variable,
}

#[derive(Debug, Clone)]
pub(super) struct Item {
    pub(super) name: String,
    pub(super) kind: Kind,
    pub(super) text: String,
}

impl Item {
    pub(super) fn new(text: String) -> Self {
        let header = header(&text);
        let has = |directive| header.split_whitespace().any(|word| word == directive);
        let kind = match (has(".entry"), has(".func"), text.trim_end().ends_with('}')) {
            (false, false, _) => Kind::Variable,
            (_, _, false) => Kind::Prototype,
            (true, _, true) => Kind::Kernel,
            (false, true, true) => Kind::Function,
        };
        Self {
            name: name(header).to_owned(),
            kind,
            text,
        }
    }

    /// All that comes before the body or the initial value.
    pub(super) fn header(&self) -> &str {
        header(&self.text)
    }

    /// The size of a variable in static shared memory.
    pub(super) fn shared_bytes(&self) -> Option<u64> {
        let mut words = self
            .header()
            .strip_prefix(".shared")?
            .split_whitespace()
            .rev();
        let (name, ty) = (words.next()?, words.next()?);
        let length = name
            .split(['[', ']'])
            .nth(1)
            .map_or(Ok(1), str::parse)
            .ok()?;
        let bits: u64 = ty.get(2..)?.parse().ok()?;
        Some((bits / 8).saturating_mul(length))
    }

    pub(super) fn has_linkage(&self, directive: &str) -> bool {
        self.text.trim_start().starts_with(directive)
    }
}

fn header(text: &str) -> &str {
    text.split(['{', '=', ';']).next().unwrap_or_default()
}

/// The first word outside parentheses that is neither a directive nor a number.
fn name(header: &str) -> &str {
    let outside = header.split(')').filter_map(|part| part.split('(').next());
    let mut words = outside.flat_map(|part| part.split(|c: char| c.is_whitespace() || c == '['));
    words
        .find(|word| word.starts_with(|c: char| c.is_alphabetic() || c == '_' || c == '$'))
        .unwrap_or_default()
}

/// Splits text into words and what lies between them. A directive or a register keeps its sign, so that `.global`
/// cannot be taken for a symbol named `global`.
pub(super) fn tokens(text: &str) -> impl Iterator<Item = &str> {
    let in_word = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '$';
    let mut rest = text;
    std::iter::from_fn(move || {
        let first = rest.chars().next()?;
        let mut length = first.len_utf8();
        if in_word(first) || first == '.' || first == '%' {
            length += rest[length..]
                .find(|c| !in_word(c))
                .unwrap_or(rest.len() - length);
            // An opcode runs on into its modifiers, so that `add.s32` is no mention of a kernel named `add`.
            if in_word(first) && rest[length..].starts_with('.') {
                length += rest[length..]
                    .find(|c| !in_word(c) && c != '.')
                    .unwrap_or(rest.len() - length);
            }
        }
        let token;
        (token, rest) = rest.split_at(length);
        Some(token)
    })
}

/// The module's opening directives, and its items without comments or blank lines.
pub(super) fn split(module: &str) -> (Vec<&str>, Vec<Item>) {
    let mut directives = Vec::new();
    let mut items = Vec::new();
    let mut text = String::new();
    let mut depth = 0;
    for line in module.lines() {
        let line = line.split("//").next().unwrap_or_default().trim_end();
        if [".version", ".target", ".address_size"]
            .iter()
            .any(|directive| line.starts_with(directive))
        {
            directives.push(line);
        } else if !line.is_empty() {
            text.extend([line, "\n"]);
            depth = (depth + line.matches('{').count()).saturating_sub(line.matches('}').count());
            if depth == 0 && line.ends_with([';', '}']) {
                items.push(Item::new(std::mem::take(&mut text)));
            }
        }
    }
    (directives, items)
}
