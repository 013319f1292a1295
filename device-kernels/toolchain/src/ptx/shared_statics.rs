//! Moves each `#[address_space(shared)]` static from global memory to shared memory.
//!
//! LLVM takes such a static for a global one, so it uses `.global` on every address that may lead there, and may
//! choose between that address and a truly global one at run time. A global address is also a valid generic address.
//! So the static's address becomes a generic one. An access that can only lead there becomes `.shared`, and one that may
//! lead elsewhere too becomes generic.

use std::collections::{HashMap, HashSet};

use super::instruction::Instruction;
use super::item::{self, Item};

/// The macro's name for a static is this and a number.
const PREFIX: &str = "__shared_static_";

pub(super) fn is_static(symbol: &str) -> bool {
    symbol.starts_with(PREFIX)
}

/// Declares the static in shared memory, which has no initial value.
pub(super) fn declaration(global: &Item) -> String {
    let header = global.header().trim_end();
    let (_, layout) = header.split_once(".global").unwrap_or_default();
    // LLVM updates an atomic of one or two bytes through the aligned word around it.
    match Vec::from_iter(
        layout
            .split([' ', '[', ']'])
            .filter(|word| !word.is_empty()),
    )[..]
    {
        [".align", align, element, name, ref length @ ..] => {
            let number = |text: &str| text.parse::<u64>().unwrap_or(1);
            let bytes = number(element.trim_start_matches(['.', 'b', 'f', 's', 'u'])) / 8
                * length.first().map_or(1, |length| number(length));
            format!(
                ".shared .align {} .b8 {name}[{}];\n",
                number(align).max(4),
                bytes.max(1).next_multiple_of(4)
            )
        }
        _ => format!(".shared{layout};\n"),
    }
}

/// Rewrites the accesses of one function.
pub(super) fn retarget(function: &str) -> String {
    let pointers = Pointers::of(function);
    let rewrite = |line| {
        let instruction = Instruction::parse(line)?;
        let Instruction { opcode, operands } = instruction;
        let source = instruction
            .base()
            .or_else(|| operands.rsplit(", ").next())?;
        if !pointers.maybe.contains(source) {
            return None;
        }
        let in_space = |space| opcode.replace(".nc", "").replace(".global", space);
        Some(match (instruction.operation(), instruction.has("global")) {
            ("mov", _) | ("cvta", true) if is_static(source) => {
                format!("\tcvta.shared.u64 \t{operands};")
            }
            (_, false) => return None,
            ("cvta", _) => format!("\tmov.b64 \t{operands};"),
            _ if is_static(source) => format!("\t{} \t{operands};", in_space(".shared")),
            _ if pointers.always.contains(source) => format!(
                "\t{{ .reg .b64 %shared; cvta.to.shared.u64 %shared, {source}; {} {}; }}",
                in_space(".shared"),
                operands.replace(&format!("[{source}"), "[%shared"),
            ),
            _ => format!("\t{} \t{operands};", in_space("")),
        })
    };
    let lines = function
        .lines()
        .map(|line| rewrite(line).unwrap_or_else(|| line.to_owned()) + "\n");
    lines.collect()
}

/// One write to a register.
struct Definition<'a> {
    register: &'a str,
    operation: &'a str,
    /// The 64-bit registers and shared statics that the value is computed from. Empty for a load.
    sources: Vec<&'a str>,
    operands: Vec<&'a str>,
}

/// What a function's registers hold, whatever path is taken through it. Both sets include the statics themselves.
struct Pointers<'a> {
    /// Those that may hold a value computed from the address of a shared static.
    maybe: HashSet<&'a str>,
    /// Those that always point into one.
    always: HashSet<&'a str>,
    /// Those that may hold a value from which a loaded pointer was subtracted. A static's address plus
    /// such a value can lead anywhere.
    negated: HashSet<&'a str>,
}

impl<'a> Pointers<'a> {
    fn of(function: &'a str) -> Self {
        let statics: HashSet<_> = item::tokens(function)
            .filter(|token| is_static(token))
            .collect();
        let definitions: Vec<_> = match statics.is_empty() {
            true => Vec::new(),
            false => function.lines().flat_map(definitions).collect(),
        };
        let mut users: HashMap<&str, Vec<&Definition>> = HashMap::new();
        for definition in &definitions {
            for source in &definition.sources {
                users.entry(source).or_default().push(definition);
            }
        }
        let users_of = |source| users.get(source).into_iter().flatten().copied();

        let computed_from = |mut reached: HashSet<&'a str>| {
            let mut pending = Vec::from_iter(reached.clone());
            while let Some(source) = pending.pop() {
                let results = users_of(source).map(|definition| definition.register);
                pending.extend(results.filter(|result| reached.insert(result)));
            }
            reached
        };
        let registers = |keep: &dyn Fn(&Definition) -> bool| {
            let kept = definitions.iter().filter(|definition| keep(definition));
            computed_from(kept.map(|definition| definition.register).collect())
        };
        let loaded = registers(&|definition| definition.operation.is_empty());
        let negated = registers(&|definition| {
            let is_loaded = definition
                .operands
                .last()
                .is_some_and(|last| loaded.contains(last));
            is_loaded && ["sub", "neg", "not"].contains(&definition.operation)
        });
        let maybe = computed_from(statics);
        let mut pointers = Self {
            always: maybe.clone(),
            maybe,
            negated,
        };
        let mut pending = Vec::from_iter(&definitions);
        while let Some(definition) = pending.pop() {
            if !pointers.stays_inside(definition) && pointers.always.remove(definition.register) {
                pending.extend(users_of(definition.register));
            }
        }
        pointers
    }

    /// Whether the result is a pointer into a shared static: a copy of one, or one plus an unrelated offset.
    fn stays_inside(&self, definition: &Definition) -> bool {
        let is_pointer = |operand| self.always.contains(operand);
        let is_offset = |operand| !self.maybe.contains(operand) && !self.negated.contains(operand);
        match (definition.operation, &definition.operands[..]) {
            ("mov" | "cvta", [source]) => is_pointer(source),
            ("selp", [a, b, _]) => is_pointer(a) && is_pointer(b),
            ("add" | "or", [a, b]) => {
                is_pointer(a) && is_offset(b) || is_offset(a) && is_pointer(b)
            }
            // What is taken away may be a pointer that was loaded, and the result then a distance.
            ("sub", [a, b]) => is_pointer(a) && !b.starts_with('%'),
            ("mad", [a, b, c]) => is_offset(a) && is_offset(b) && is_pointer(c),
            _ => false,
        }
    }
}

/// The 64-bit registers that a line writes. Inline assembly that cannot be read may write any that it mentions.
fn definitions(line: &str) -> Vec<Definition<'_>> {
    let is_register = |token: &&str| token.starts_with("%rd");
    let (operation, results, inputs) = match Instruction::parse(line) {
        None => ("", line, ""),
        Some(access) if access.base().is_some() => (
            "",
            access.operands.split('[').next().unwrap_or_default(),
            "",
        ),
        Some(instruction) => {
            let separator = if instruction.operands.starts_with('{') {
                "},"
            } else {
                ","
            };
            let (results, inputs) = instruction
                .operands
                .split_once(separator)
                .unwrap_or_default();
            let is_conversion = instruction.operation() == "cvta" && !instruction.has("global");
            (
                if is_conversion {
                    ""
                } else {
                    instruction.operation()
                },
                results,
                inputs,
            )
        }
    };
    let define = |register| Definition {
        register,
        operation,
        sources: item::tokens(inputs)
            .filter(|token| is_register(token) || is_static(token))
            .collect(),
        operands: inputs.split(',').map(str::trim).collect(),
    };
    item::tokens(results)
        .filter(is_register)
        .map(define)
        .collect()
}
