//! The source locations of the LLVM IR, each with the calls that it was inlined at.
//!
//! LLVM's `.loc` gives only the innermost place, which is often inside `core`. Its comment lists the callers, but by
//! paths relative to each caller's own crate. So the comment serves as a key into the IR's metadata, which has it all.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

/// A place in a function's source.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Frame {
    pub(crate) file: PathBuf,
    /// 0 if the compiler merged code from several lines.
    pub(crate) line: u32,
    pub(crate) column: u32,
    pub(crate) function: String,
}

/// A node of metadata, such as `!DILocation(line: 7, column: 5, scope: !12)`.
#[derive(Clone, Copy)]
struct Node<'a>(&'a str);

impl<'a> Node<'a> {
    fn field(self, name: &str) -> Option<&'a str> {
        let mut starts = self.0.match_indices(name).map(|(start, _)| start);
        let value = starts.find_map(|start| {
            let value = self.0[start + name.len()..].strip_prefix(": ")?;
            self.0[..start].ends_with(['(', ' ']).then_some(value)
        })?;
        match value.strip_prefix('"') {
            Some(text) => text.split('"').next(),
            None => value.split([',', ')']).next(),
        }
    }

    fn number(self, name: &str) -> u32 {
        self.field(name)
            .and_then(|value| value.parse().ok())
            .unwrap_or(0)
    }

    /// LLVM writes a special byte as a backslash and two hexadecimal digits, and a backslash twice.
    fn text(self, name: &str) -> Option<String> {
        let mut rest = self.field(name)?.as_bytes();
        let mut bytes = Vec::new();
        loop {
            let byte;
            (byte, rest) = match rest {
                [b'\\', b'\\', rest @ ..] => (b'\\', rest),
                [b'\\', high, low, rest @ ..] => (
                    u8::from_str_radix(str::from_utf8(&[*high, *low]).ok()?, 16).ok()?,
                    rest,
                ),
                [byte, rest @ ..] => (*byte, rest),
                [] => return Some(String::from_utf8_lossy(&bytes).into_owned()),
            };
            bytes.push(byte);
        }
    }
}

pub(crate) struct Locations<'a> {
    nodes: HashMap<&'a str, Node<'a>>,
    /// Each location under the comment that LLVM prints for it: `src/ptr.rs:9:5 @[ src/lib.rs:7:13 ]`.
    by_comment: HashMap<String, Node<'a>>,
}

impl<'a> Locations<'a> {
    pub(crate) fn parse(module: &'a str) -> Self {
        let definitions = module.lines().filter(|line| line.starts_with('!'));
        let definitions = definitions.filter_map(|line| line.split_once(" = "));
        let definitions =
            definitions.map(|(id, node)| (id, Node(node.trim_start_matches("distinct "))));
        let mut locations = Self {
            nodes: definitions.clone().collect(),
            by_comment: HashMap::new(),
        };
        locations.by_comment = definitions
            .filter(|(_, node)| node.0.starts_with("!DILocation("))
            .filter_map(|(_, node)| Some((locations.comment(node)?, node)))
            .collect();
        locations
    }

    /// The frames that a `.loc` with this comment stands for, innermost first. Code generation makes some locations of
    /// its own, of which only the callers are known.
    pub(crate) fn frames(&self, comment: &str) -> Vec<Frame> {
        let mut chain = std::iter::successors(Some(comment), |comment| {
            comment.split_once(" @[ ")?.1.strip_suffix(" ]")
        });
        let innermost = chain.find_map(|comment| self.by_comment.get(comment).copied());
        let locations =
            std::iter::successors(innermost, |location| self.follow(*location, "inlinedAt"));
        locations
            .filter_map(|location| self.frame(location))
            .collect()
    }

    fn follow(&self, node: Node<'a>, field: &str) -> Option<Node<'a>> {
        self.nodes.get(node.field(field)?).copied()
    }

    fn file(&self, location: Node<'a>) -> Option<Node<'a>> {
        self.follow(self.follow(location, "scope")?, "file")
    }

    fn comment(&self, location: Node<'a>) -> Option<String> {
        let mut comment = format!(
            "{}:{}",
            self.file(location)?.text("filename")?,
            location.number("line")
        );
        if let column @ 1.. = location.number("column") {
            comment += &format!(":{column}");
        }
        if let Some(caller) = self.follow(location, "inlinedAt") {
            comment += &format!(" @[ {} ]", self.comment(caller)?);
        }
        Some(comment)
    }

    fn frame(&self, location: Node<'a>) -> Option<Frame> {
        let file = self.file(location)?;
        let mut scopes = std::iter::successors(Some(location), |node| self.follow(*node, "scope"));
        let function = scopes.find(|scope| scope.0.starts_with("!DISubprogram("))?;
        Some(Frame {
            file: Path::new(&file.text("directory")?).join(file.text("filename")?),
            line: location.number("line"),
            column: location.number("column"),
            function: function.text("name")?,
        })
    }
}
