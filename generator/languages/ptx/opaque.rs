//! Hides the operands of instructions from ptxas's optimiser.
//!
//! ptxas sees through a `mov`, but it cannot know a constant variable, which the host may overwrite. So an `xor` with
//! a zero from there is a copy of which it knows nothing. Neighbouring operands get different zeros, since ptxas would
//! otherwise merge two copies of one register, and apply to one what a branch has shown of the other.

use super::listing::{Function, Instruction, Listing, Statement};
use super::split_header;
use indexmap::IndexSet;
use std::collections::{BTreeSet, HashMap};
use std::fmt::Write;

const ZEROS: &str = "ptxshim_zeros";
const ZERO_COUNT: usize = 32;

/// The instructions whose integer constants have the instruction's own type, and may be registers instead.
const WITH_PLAIN_CONSTANTS: [&str; 13] =
    ["add", "sub", "mul", "div", "rem", "min", "max", "and", "or", "xor", "prmt", "setp", "selp"];

/// The other instructions that read their registers at once, and for their values alone.
const WITH_PLAIN_REGISTERS: &str = "abs addc atom bfe bfi bfind bmsk brev clz cnot copysign cos cvt dp2a dp4a ex2 fma \
    fns ld lg2 lop3 mad mad24 madc match mov mul24 neg not popc rcp red redux rsqrt sad set shf shfl shl shr sin slct \
    sqrt st subc szext tanh testp vabsdiff vabsdiff2 vabsdiff4 vadd vadd2 vadd4 vavrg2 vavrg4 vmad vmax vmax2 vmax4 \
    vmin vmin2 vmin4 vote vset vset2 vset4 vshl vshr vsub vsub2 vsub4";

/// A module with the instructions whose operands can be hidden. Those sites are numbered in the order of the text.
pub struct OpaqueSites<'a> {
    text: &'a str,
    sites: Vec<Site<'a>>,
    /// The functions that each function may call.
    callees: HashMap<&'a str, IndexSet<&'a str>>,
}

struct Site<'a> {
    function: &'a str,
    /// The instruction, from its guard through its semicolon.
    statement: &'a str,
    /// Each source operand, with its width in bits. A predicate has one.
    operands: Vec<(&'a str, u32)>,
}

impl<'a> OpaqueSites<'a> {
    pub fn of(text: &'a str) -> Self {
        let listing = Listing::parse(text);
        let is_callable = |function: &&Function| !function.header.contains(&".entry");
        let callable = IndexSet::<&str>::from_iter(listing.functions().filter(is_callable).map(|it| it.name));
        let callees_of = |function: &Function<'a>| {
            let calls = function.instructions().filter(|it| it.mnemonic() == "call");
            let targets = calls.flat_map(|call| match call.operands.iter().find(|name| callable.contains(*name)) {
                Some(callee) => vec![*callee],
                None => Vec::from_iter(callable.iter().copied()),
            });
            (function.name, targets.collect())
        };
        let sites = listing.functions().flat_map(|function| sites(text, function)).collect();
        Self { text, sites, callees: listing.functions().map(callees_of).collect() }
    }

    /// The sites of a function and of all that it may call. A name that the PTX spells otherwise gets every site.
    pub fn reached_from(&self, function: &str) -> Vec<usize> {
        let Some((function, _)) = self.callees.get_key_value(function) else { return (0..self.sites.len()).collect() };
        let (mut reached, mut visited) = (IndexSet::from([*function]), 0);
        while let Some(caller) = reached.get_index(visited) {
            reached.extend(&self.callees[caller]);
            visited += 1;
        }
        (0..self.sites.len()).filter(|site| reached.contains(self.sites[*site].function)).collect()
    }

    /// The module in which the chosen sites read opaque copies of their operands.
    pub fn hiding(&self, chosen: &BTreeSet<usize>) -> String {
        if chosen.is_empty() {
            return self.text.to_owned();
        }
        let header = split_header(self.text).0;
        let mut out = format!("{header}\n.const .align 8 .b8 {ZEROS}[{}];\n", 8 * ZERO_COUNT);
        let (mut copied, mut zeros) = (header.len(), (0..ZERO_COUNT).cycle());
        for Site { statement, operands, .. } in chosen.iter().map(|site| &self.sites[*site]) {
            let start = offset(self.text, statement);
            out.extend([&self.text[copied..start], "{\n\t"]);
            for (index, ((operand, bits), zero)) in operands.iter().zip(&mut zeros).enumerate() {
                write_copy(&mut out, &format!("%opaque{index}"), operand, *bits, zero);
            }
            copied = start;
            for (index, (operand, _)) in operands.iter().enumerate() {
                let _ = write!(out, "{}%opaque{index}", &self.text[copied..offset(self.text, operand)]);
                copied = offset(self.text, operand) + operand.len();
            }
            out.extend([&self.text[copied..start + statement.len()], "\n\t}"]);
            copied = start + statement.len();
        }
        out + &self.text[copied..]
    }
}

fn write_copy(out: &mut String, copy: &str, operand: &str, bits: u32, zero: usize) {
    let zero = format!("[{ZEROS}+{}]", 8 * zero);
    let _ = match bits {
        1 => write!(
            out,
            ".reg .pred {copy}; .reg .b32 {copy}z; ld.const.b32 {copy}z, {zero}; setp.ne.xor.b32 {copy}, {copy}z, 0, {operand};\n\t"
        ),
        _ => write!(
            out,
            ".reg .b{bits} {copy}; ld.const.b{bits} {copy}, {zero}; xor.b{bits} {copy}, {copy}, {operand};\n\t"
        ),
    };
}

/// Where a slice of the text starts.
fn offset(text: &str, slice: &str) -> usize {
    slice.as_ptr().addr() - text.as_ptr().addr()
}

/// The width of a type such as `s32` or `bf16x2`, if an `xor` can copy it.
fn width(ty: &str) -> Option<u32> {
    let size = ty.trim_start_matches(|c: char| !c.is_ascii_digit());
    match size {
        _ if ty == "pred" => Some(1),
        "16" => Some(16),
        "32" | "16x2" => Some(32),
        "64" | "32x2" => Some(64),
        _ => None,
    }
}

fn sites<'a>(text: &'a str, function: &Function<'a>) -> Vec<Site<'a>> {
    // Each register or numbered family that is in scope, the innermost last, and how many there were at each brace.
    let (mut declared, mut scopes, mut sites) = (Vec::new(), Vec::new(), Vec::new());
    for statement in &function.body {
        match statement {
            Statement::Open => scopes.push(declared.len()),
            Statement::Close => declared.truncate(scopes.pop().unwrap_or_default()),
            Statement::Instruction(instruction) => {
                let operands = sources(instruction, &|token| {
                    let family = token.trim_end_matches(|c: char| c.is_ascii_digit());
                    let is_it = |(name, is_family): &(&str, bool)| *name == if *is_family { family } else { token };
                    declared.iter().rfind(|(register, _)| is_it(register)).and_then(|(_, bits)| *bits)
                });
                let Some((last, _)) = operands.last() else { continue };
                let start = offset(text, instruction.guard.first().unwrap_or(&instruction.opcode));
                let Some(rest) = text[offset(text, last)..].find(';') else { continue };
                let statement = &text[start..=offset(text, last) + rest];
                sites.push(Site { function: function.name, statement, operands });
            }
            _ => {
                let Some((ty, names)) = statement.declared_registers() else { continue };
                declared.extend(names.into_iter().map(|name| (name, width(&ty[1..]))));
            }
        }
    }
    sites
}

/// The registers and constants that an instruction reads, as far as a copy may stand for them.
fn sources<'a>(instruction: &Instruction<'a>, width_of: &dyn Fn(&str) -> Option<u32>) -> Vec<(&'a str, u32)> {
    let (mnemonic, tokens) = (instruction.mnemonic(), &instruction.operands[..]);
    let has_plain_constants = WITH_PLAIN_CONSTANTS.contains(&mnemonic);
    let is_plain = has_plain_constants || WITH_PLAIN_REGISTERS.split(' ').any(|plain| plain == mnemonic);
    if !is_plain || instruction.opcode.contains(".param") {
        return Vec::new();
    }
    let end_of_results = match tokens.first() {
        Some(&"[") => Some(0),
        Some(&"{") => tokens.iter().position(|token| *token == "}"),
        _ => tokens.iter().position(|token| *token == ","),
    };
    let is_integer = |ty: &&str| ty.starts_with(['b', 's', 'u']) && !ty.contains(['f', 'x']);
    let own_width = instruction.opcode.split('.').skip(1).filter(is_integer).find_map(width);
    let source = |index: usize| {
        let token = tokens[index];
        let stands_alone = || tokens[index - 1] == "," && tokens.get(index + 1).is_none_or(|next| *next == ",");
        let is_predicate = mnemonic.starts_with("se") && tokens[..index].iter().filter(|it| **it == ",").count() == 3;
        let is_constant = has_plain_constants && token.starts_with(|c: char| c.is_ascii_digit());
        let bits = if is_constant && stands_alone() && !is_predicate { own_width } else { width_of(token) };
        Some((token, bits?))
    };
    (end_of_results.unwrap_or(tokens.len())..tokens.len()).filter_map(source).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const MODULE: &str = ".address_size 64
        .func used() { .reg .b32 %r<3>; not.b32 %r1, %r2; }
        .func unused() { .reg .b32 %r<3>; not.b32 %r1, %r2; }
        .entry k() {
            .reg .pred %p<3>; .reg .b32 %r<4>; .reg .b64 %rd<2>;
            ld.param.b64 %rd1, [k_param_0];
            ld.global.v2.b32 {%r1, %r2}, [%rd1+8];
            @!%p2 selp.b32 %r3, -1, 4, %p1;
            { .reg .f16 %r1; neg.f16 %r1, %r1; }
            st.global.b32 [%rd1], %r1;
            call.uni used, ();
        }";

    #[test]
    fn a_kernel_has_the_sources_of_its_own_instructions_and_of_its_callees() {
        let module = OpaqueSites::of(MODULE);
        let operands = Vec::from_iter(module.reached_from("k").into_iter().map(|it| &module.sites[it].operands[..]));
        let expected: [&[_]; 5] =
            [&[("%r2", 32)], &[("%rd1", 64)], &[("4", 32), ("%p1", 1)], &[("%r1", 16)], &[("%rd1", 64), ("%r1", 32)]];
        assert_eq!(operands, expected);
    }

    #[test]
    fn a_guard_stays_with_its_instruction_and_each_operand_has_its_own_zero() {
        let module = OpaqueSites::of(MODULE);
        let hidden = module.hiding(&[3].into());
        assert!(hidden.contains("@!%p2 selp.b32 %r3, -1, %opaque0, %opaque1;\n\t}"), "{hidden}");
        assert!(hidden.contains("[ptxshim_zeros+0]") && hidden.contains("[ptxshim_zeros+8]"), "{hidden}");
        assert_eq!(module.hiding(&BTreeSet::new()), MODULE);
    }
}
