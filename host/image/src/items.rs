//! Cuts a module into its top-level items. It checks nothing: whatever loads the PTX does that.

use crate::tokens::{offset, tokens};

#[derive(Clone, Copy)]
pub(crate) struct Item<'a> {
    pub(crate) text: &'a str,
    /// Its first token, such as `.target` or `.extern`.
    pub(crate) keyword: &'a str,
    /// The function or variable that it declares.
    pub(crate) name: Option<&'a str>,
    /// Its text up to a body or an initial value.
    pub(crate) head: &'a str,
}

impl Item<'_> {
    pub(crate) fn has(&self, directive: &str) -> bool {
        tokens(self.head).any(|token| token == directive)
    }

    pub(crate) fn is_function(&self) -> bool {
        self.has(".func") || self.has(".entry")
    }

    pub(crate) fn is_definition(&self) -> bool {
        self.keyword != ".extern" && !(self.is_function() && self.text.ends_with(';'))
    }
}

pub(crate) fn items(ptx: &str) -> impl Iterator<Item = Item<'_>> {
    let mut tokens = tokens(ptx).peekable();
    std::iter::from_fn(move || {
        let keyword = tokens.next()?;
        let (mut last, mut name, mut head_end) = (keyword, None, None);
        if matches!(keyword, ".version" | ".target" | ".address_size" | ".file") {
            // These have no end mark. A version's second half looks like a directive.
            let continues = |token: &&str| {
                (token.strip_prefix('.'))
                    .is_none_or(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))
            };
            while let Some(token) = tokens.next_if(continues) {
                last = token;
            }
        } else {
            let (mut depth, mut has_value) = (0_usize, false);
            let mut wants_name = !matches!(keyword, ".section" | ".pragma" | ".alias");
            for token in tokens.by_ref() {
                last = token;
                if depth == 0 && matches!(token, "{" | "=" | ";") {
                    head_end.get_or_insert(offset(ptx, token));
                    has_value |= token == "=";
                }
                let is_name =
                    || token.starts_with(|c: char| c.is_ascii_alphabetic() || "_$%".contains(c));
                match token {
                    "(" | "{" => depth += 1,
                    ";" if depth == 0 => break,
                    "}" if depth == 1 && !has_value => break,
                    ")" | "}" => depth = depth.saturating_sub(1),
                    _ if wants_name && depth == 0 && is_name() => {
                        (name, wants_name) = (Some(token), false)
                    }
                    _ => {}
                }
            }
        }
        let (start, end) = (offset(ptx, keyword), offset(ptx, last) + last.len());
        Some(Item {
            text: &ptx[start..end],
            keyword,
            name,
            head: &ptx[start..head_end.unwrap_or(end)],
        })
    })
}
