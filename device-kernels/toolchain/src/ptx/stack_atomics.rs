//! Makes atomics work on the stack, where Rust allows them and PTX does not.
//!
//! Only its own thread can reach local memory, so a plain load and store are atomic there.

use super::instruction::Instruction;

/// Replaces each `atom.local`. With `generic_too`, an `atom` on a generic address first tests for local memory.
pub(super) fn lower(function: &str, generic_too: bool) -> String {
    let lower_line = |line| {
        let atom =
            Instruction::parse(line).filter(|instruction| instruction.operation() == "atom")?;
        if atom.has("local") {
            return Some(format!(
                "\t{{\n{}\t}}",
                load_and_store(&atom, ".local", "")?
            ));
        }
        let pointer = atom.base().filter(|base| base.starts_with('%'))?;
        if !generic_too || atom.has("global") || atom.has("shared") {
            return None;
        }
        Some(format!(
            "\t{{\n\t.reg .pred %on_stack;\n\tisspacep.local %on_stack, {pointer};\n{}\t@!%on_stack {}\n\t}}",
            load_and_store(&atom, "", "@%on_stack ")?,
            line.trim(),
        ))
    };
    let lines = function
        .lines()
        .map(|line| lower_line(line).unwrap_or_else(|| line.to_owned()) + "\n");
    lines.collect()
}

/// The statements that do the work of `atom` in `space`, each under `guard`. `None` for a form that neither LLVM nor
/// `cuda_std` emits.
fn load_and_store(atom: &Instruction, space: &str, guard: &str) -> Option<String> {
    let mut modifiers = atom.modifiers().rev();
    let (ty, operation) = (modifiers.next()?, modifiers.next()?);
    let bits = ty
        .get(1..)
        .filter(|bits| ["16", "32", "64"].contains(bits))?;
    let operands: Vec<_> = atom.operands.split(',').map(str::trim).collect();
    let [result, address, values @ ..] = &operands[..] else {
        return None;
    };
    let update = match (operation, values) {
        ("exch", [new]) => vec![format!("mov.{ty} %new, {new}")],
        ("cas", [expected, new]) => vec![
            format!("setp.eq.{ty} %equal, %old, {expected}"),
            format!("selp.{ty} %new, {new}, %old, %equal"),
        ],
        ("add" | "min" | "max" | "and" | "or" | "xor", [value]) => {
            vec![format!("{operation}.{ty} %new, %old, {value}")]
        }
        _ => return None,
    };
    let statements = [format!("ld{space}.b{bits} %old, {address}")]
        .into_iter()
        .chain(update)
        .chain([
            format!("st{space}.b{bits} {address}, %new"),
            format!("mov.b{bits} {result}, %old"),
        ]);
    let statements: String = statements
        .map(|statement| format!("\t{guard}{statement};\n"))
        .collect();
    Some(format!(
        "\t.reg .b{bits} %old, %new;\n\t.reg .pred %equal;\n{statements}"
    ))
}
