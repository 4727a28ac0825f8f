//! Matches instructions against a shim's `expect` and `forbid` patterns.

use super::Instruction;

fn matches(pattern: &str, instruction: &Instruction) -> bool {
    pattern.split('|').any(|alternative| {
        let mut words = alternative.split_whitespace();
        let mut wanted = words.next().unwrap_or_default().split('.');
        let mut parts = instruction.opcode.split('.');
        wanted.next() == parts.next()
            && wanted.all(|part| parts.any(|found| found == part))
            && words.all(|operand| instruction.operands.contains(&operand))
    })
}

pub fn count_matches(pattern: &str, instructions: &[&Instruction]) -> usize {
    instructions.iter().filter(|instruction| matches(pattern, instruction)).count()
}

/// Returns one sentence for each expectation that fails.
pub fn unmet_expectations(expect: &[String], forbid: &[String], instructions: &[&Instruction]) -> Vec<String> {
    let missing = expect.iter().filter(|pattern| count_matches(pattern, instructions) == 0);
    let present = forbid.iter().filter_map(|pattern| {
        let found = instructions.iter().find(|instruction| matches(pattern, instruction))?;
        Some(format!("has `{}`, which `{pattern}` forbids", found.opcode))
    });
    missing.map(|pattern| format!("lacks the expected `{pattern}`")).chain(present).collect()
}
