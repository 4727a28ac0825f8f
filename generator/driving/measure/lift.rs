//! Turns a compiled probe's instructions into inline PTX.

use super::probe::MARKER;
use crate::languages::ptx::{Instruction, Listing, Statement, spaced};
use indexmap::IndexMap;
use std::collections::HashMap;

/// The instructions between the markers, with `$0`, `$1`, … for the result's registers and then the arguments'.
/// Returns `None` if they branch, call, or use the stack or a global, which an `asm` block cannot bring along.
pub fn lift(probe: &str) -> Option<String> {
    let marked = probe.replace(MARKER, "marker.");
    let module = Listing::parse(&marked);
    if module.items.len() != 1 {
        return None;
    }
    let function = module.functions().next()?;
    let registers_at = |opcode: &str| -> Vec<&str> {
        function
            .instructions()
            .filter(|marker| marker.opcode == opcode)
            .filter_map(|marker| marker.operands.first().copied())
            .collect()
    };
    let (inputs, outputs) = (registers_at("marker.in"), registers_at("marker.out"));

    let prologue = function.body.iter().map_while(Statement::declared_registers);
    let prologue_length = prologue.clone().count();
    let types: HashMap<&str, &str> =
        prologue.flat_map(|(ty, names)| names.into_iter().map(move |(name, _)| (name, ty))).collect();
    let type_of = |token: &str| types.get(token.trim_end_matches(|c: char| c.is_ascii_digit())).copied();

    let mut operands: HashMap<&str, String> = HashMap::new();
    operands
        .extend(inputs.iter().enumerate().map(|(index, register)| (*register, format!("${}", outputs.len() + index))));
    let mut copies = Vec::new();
    for (index, register) in outputs.iter().enumerate() {
        match operands.get(register) {
            Some(source) => copies.push(format!("mov{} ${index}, {source};", type_of(register)?)),
            None => drop(operands.insert(register, format!("${index}"))),
        }
    }

    let mut temporaries: IndexMap<String, &str> = IndexMap::new();
    let mut lines = Vec::new();
    for statement in &function.body[prologue_length..] {
        lines.push(match statement {
            Statement::Instruction(instruction) if is_scaffolding(instruction) => continue,
            Statement::Instruction(instruction) if !matches!(instruction.mnemonic(), "bra" | "brx" | "call") => {
                instruction.renamed(|token| match (operands.get(token), type_of(token)) {
                    (Some(operand), _) => operand.clone(),
                    (None, Some(ty)) => format!("t{}", temporaries.insert_full(token.to_owned(), ty).0),
                    (None, None) => token.to_owned(),
                })
            }
            Statement::Directive(tokens) if statement.declared_registers().is_some() => spaced(tokens) + ";",
            Statement::Open => "{".to_owned(),
            Statement::Close => "}".to_owned(),
            _ => return None,
        });
    }
    let code = [lines, copies].concat().join(" ");
    let declarations: String =
        temporaries.values().enumerate().map(|(index, ty)| format!(".reg {ty} t{index}; ")).collect();
    Some(if temporaries.is_empty() { code } else { format!("{{ {declarations}{code} }}") })
}

fn is_scaffolding(instruction: &Instruction) -> bool {
    matches!(instruction.mnemonic(), "marker" | "ret")
}

/// The opcodes that do the work, for telling whether two LLVMs agree.
pub fn opcodes(code: &str) -> Vec<String> {
    let wrapped = format!(".func f() {{ {code} }}");
    let module = Listing::parse(&wrapped);
    let instructions = module.functions().flat_map(|function| function.instructions());
    instructions
        .filter(|instruction| instruction.mnemonic() != "mov")
        .map(|instruction| instruction.opcode.to_owned())
        .collect()
}
