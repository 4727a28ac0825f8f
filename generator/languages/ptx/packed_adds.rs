//! Guards the packed 16-bit additions that ptxas gets wrong. If only one half of the sum is read, ptxas takes a
//! constant operand for zero.

use super::listing::{Function, Instruction, Listing};
use std::collections::{HashMap, HashSet};

const PACKED_ADDS: [&str; 2] = ["add.s16x2", "add.u16x2"];

/// The instructions that ptxas folds if every operand is a constant.
const FOLDED: [&str; 10] = ["add", "sub", "mul", "shl", "shr", "and", "or", "xor", "cvt", "prmt"];

/// A set of a register's halves. A 16-bit register has only the low one.
type Halves = u8;
const LOW: Halves = 1;
const BOTH: Halves = 3;

/// Adds an identity `prmt`, which reads both halves, after each affected addition. Returns the new text and the names
/// of the changed functions.
pub fn guard_packed_adds(text: String) -> (String, Vec<String>) {
    if !PACKED_ADDS.iter().any(|opcode| text.contains(opcode)) {
        return (text, Vec::new());
    }
    let (mut guarded, mut copied, mut functions) = (String::new(), 0, Vec::new());
    for function in Listing::parse(&text).functions() {
        for add in half_read_adds(function) {
            // Tokens are slices of the text.
            let start = add.opcode.as_ptr().addr() - text.as_ptr().addr();
            let end = text[start..].find(';').map_or(text.len(), |length| start + length + 1);
            let sum = add.operands[0];
            guarded += &format!("{}\n\tprmt.b32 \t{sum}, {sum}, 0, 0x3210;", &text[copied..end]);
            copied = end;
            functions.push(function.name.to_owned());
        }
    }
    functions.dedup();
    (guarded + &text[copied..], functions)
}

fn half_read_adds<'f, 'a>(function: &'f Function<'a>) -> Vec<&'f Instruction<'a>> {
    let mut adds = Vec::from_iter(function.instructions().filter(|it| PACKED_ADDS.contains(&it.opcode)));
    if !adds.is_empty() {
        let flows = Vec::from_iter(function.instructions().map(Flow::of));
        let (constants, read) = (constants(&flows), halves_read(&flows));
        adds.retain(|add| {
            let Flow { results, sources, .. } = Flow::of(add);
            results.iter().any(|sum| read.get(sum).is_some_and(|halves| (1..BOTH).contains(halves)))
                && sources.iter().any(|source| is_constant(source, &constants))
        });
    }
    adds
}

/// The registers and numbers that an instruction writes and reads.
struct Flow<'f, 'a> {
    instruction: &'f Instruction<'a>,
    results: Vec<&'a str>,
    sources: Vec<&'a str>,
}

impl<'f, 'a> Flow<'f, 'a> {
    fn of(instruction: &'f Instruction<'a>) -> Self {
        let operands = &instruction.operands[..];
        let written = match operands.first() {
            Some(&"{") => operands.iter().position(|token| *token == "}").unwrap_or(0),
            Some(&"[") | None => 0,
            Some(_) => 1,
        };
        let words = |tokens: &[&'a str]| tokens.iter().copied().filter(|it| super::tokens::is_word(it)).collect();
        Self { instruction, results: words(&operands[..written]), sources: words(&operands[written..]) }
    }

    /// Returns the halves that the instruction needs of its source at `index`, given which halves of each register are
    /// read.
    fn needs(&self, index: usize, read: &HashMap<&str, Halves>) -> Halves {
        let of_result = |at: usize| self.results.get(at).and_then(|it| read.get(it)).copied().unwrap_or(0);
        let opcode = self.instruction.opcode;
        match (self.instruction.mnemonic(), self.results.len(), self.sources.len()) {
            ("mov", 2, 1) if opcode == "mov.b32" => u8::from(of_result(0) != 0) | u8::from(of_result(1) != 0) << 1,
            ("mov", 1, 2) if opcode == "mov.b32" => of_result(0) >> index & LOW,
            ("mov", 1, 1) | ("selp", ..) => of_result(0),
            ("cvt", _, 1) | ("st", ..) if opcode.split('.').any(|ty| ty.get(1..) == Some("16")) => {
                if opcode.starts_with("cvt") && opcode.contains('f') { BOTH } else { LOW }
            }
            _ if opcode.ends_with("16x2") && !self.results.is_empty() && !opcode.starts_with("set") => of_result(0),
            _ => BOTH,
        }
    }
}

/// Returns the halves of each register that are read on any path, which is how ptxas decides too.
fn halves_read<'a>(flows: &[Flow<'_, 'a>]) -> HashMap<&'a str, Halves> {
    let (mut read, mut has_grown) = (HashMap::new(), true);
    while std::mem::take(&mut has_grown) {
        for flow in flows.iter().rev() {
            for (index, source) in flow.sources.iter().enumerate() {
                let needed = flow.needs(index, &read);
                let known: &mut Halves = read.entry(*source).or_default();
                has_grown |= needed & !*known != 0;
                *known |= needed;
            }
        }
    }
    read
}

fn is_constant(operand: &str, constants: &HashSet<&str>) -> bool {
    operand.starts_with(|c: char| c.is_ascii_digit()) || constants.contains(operand)
}

/// The registers that hold a constant on some path, in at least one half.
fn constants<'a>(flows: &[Flow<'_, 'a>]) -> HashSet<&'a str> {
    let (mut constants, mut has_grown) = (HashSet::new(), true);
    while std::mem::take(&mut has_grown) {
        for Flow { instruction, results, sources } in flows {
            let mut are_constant = sources.iter().map(|source| is_constant(source, &constants));
            let gives_constant = match instruction.mnemonic() {
                "mov" => are_constant.any(|it| it),
                "selp" => are_constant.take(2).any(|it| it),
                other => FOLDED.contains(&other) && are_constant.all(|it| it),
            };
            if gives_constant {
                for result in results {
                    has_grown |= constants.insert(*result);
                }
            }
        }
    }
    constants
}

#[cfg(test)]
mod tests {
    use super::guard_packed_adds;

    /// Whether ptxas 12.9 and 13.0 drop the constant was read from their machine code.
    #[test]
    fn only_a_sum_whose_constant_ptxas_drops_is_guarded() {
        let half = "mov.b32 {h, _}, e; st.global.b16 [q], h;";
        for (addend, uses, is_dropped) in [
            ("mov.b32 c, 0x50003;", "mov.b32 {_, h}, d; st.global.b16 [q], h;".to_owned(), true),
            ("mov.b32 c, -8;", "cvt.s32.s16 e, d; st.global.b32 [q], e;".to_owned(), true),
            ("mov.b32 c, 3;", format!("selp.b32 e, d, b, z; {half}"), true),
            ("mov.b32 c, 3;", format!("add.f16x2 e, d, b; {half}"), true),
            ("mov.b16 l, 3; mov.b32 c, {l, u};", format!("mov.b32 e, d; {half}"), true),
            ("mov.b32 c, 3;", format!("mov.b32 {{l, u}}, d; mov.b32 e, {{u, l}}; {half}"), true),
            ("mov.b32 c, 3;", "mov.b32 {l, u}, d; st.global.v2.b16 [q], {u, l};".to_owned(), false),
            ("mov.b32 c, 3;", "st.global.b32 [q], d;".to_owned(), false),
            ("mov.b32 c, 3;", format!("xor.b32 e, d, b; {half}"), false),
            ("ld.global.b32 c, [q+4];", format!("mov.b32 e, d; {half}"), false),
        ] {
            let text = format!(".entry k() {{ {addend} add.s16x2 d, a, c; {uses} }}");
            let guarded = text.replace("a, c;", "a, c;\n\tprmt.b32 \td, d, 0, 0x3210;");
            let expected = if is_dropped { (guarded, vec!["k".to_owned()]) } else { (text.clone(), Vec::new()) };
            assert_eq!(guard_packed_adds(text), expected);
        }
    }
}
