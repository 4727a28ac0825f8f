//! Writes inline PTX as an `asm` statement.

use super::code::string;
use super::instruction::{address, pointer_at};
use super::translator::Translator;
use super::value::{CppValue, Result, Ty};
use super::{operand_lists, signature};
use crate::languages::Space;
use crate::languages::ir::{self, Instruction, Operand, Type};
use itertools::Itertools;
use std::collections::HashSet;

/// A statement that is wider than this gets one line for its results and one for its operands.
const WIDTH: usize = 100;
const OPERANDS_IN_LITERAL: usize = 6;

pub struct Asm<'a> {
    /// The PTX text, with operands written as in LLVM: `$0`.
    code: &'a str,
    /// The constraints of the results, followed by those of the operands.
    constraints: Vec<String>,
    operands: Vec<&'a Operand>,
    is_volatile: bool,
    clobbers_memory: bool,
    is_convergent: bool,
}

fn register(ty: Ty) -> (char, Ty) {
    match ty {
        Ty::Bits(..=16) => ('h', Ty::Bits(16)),
        Ty::Bool | Ty::Bits(32) => ('r', Ty::Bits(32)),
        Ty::Bits(_) | Ty::Pointer => ('l', Ty::Bits(64)),
        Ty::Float => ('f', ty),
        Ty::Double => ('d', ty),
    }
}

/// Writes a line of PTX as adjacent string literals. clang reads a literal again for each operand in it, so one long
/// literal would take time that grows with the square of its operands.
fn literals(line: &str) -> String {
    line.split_inclusive(", ").collect_vec().chunks(OPERANDS_IN_LITERAL).map(|part| string(&part.concat())).join(" ")
}

impl<'a> Asm<'a> {
    /// Builds inline PTX without side effects that replaces an instruction with one result.
    pub fn pure(code: &'a str, instruction: &'a Instruction) -> Result<Self> {
        let operands = instruction.op.operands();
        let types = [&instruction.ty].into_iter().chain(operands.iter().map(|operand| &operand.ty));
        let constraints = types.map(|ty| Ok(register(Ty::of(ty)?).0.to_string())).collect::<Result<_>>()?;
        Ok(Self { code, constraints, operands, is_volatile: false, clobbers_memory: false, is_convergent: false })
    }

    pub fn of_call(call: &'a ir::Call, asm: &'a ir::InlineAsm) -> Self {
        let constraints = asm.constraints.split(',').filter(|part| !part.is_empty() && !part.starts_with('~'));
        let (clobbers_memory, is_convergent) =
            (asm.constraints.contains("~{memory}"), call.attributes.has("convergent"));
        Self {
            code: &asm.template,
            constraints: constraints.map(|constraint| constraint.trim_start_matches('=').to_owned()).collect(),
            operands: call.arguments.iter().collect(),
            is_volatile: asm.side_effects || clobbers_memory || is_convergent,
            clobbers_memory,
            is_convergent,
        }
    }

    /// Whether the operand occurs only as an address, `[$N]`, where a register of either width will do.
    fn only_addresses_with(&self, operand: usize) -> bool {
        let elsewhere = self.code.replace(&format!("[${operand}]"), "");
        ir::replace_asm_operands(&elsewhere, |index| (index != operand).then(String::new), str::to_owned).is_ok()
    }

    /// Writes the C++ template string. `numbers` holds the C++ operand number of each result and operand.
    fn template(&self, numbers: &[usize]) -> Result<String> {
        let escaped = self.code.replace('%', "%%");
        let operand = |index: usize| Some(format!("%{}", numbers.get(index)?));
        let code = ir::replace_asm_operands(&escaped, operand, str::to_owned)?;
        Ok(itertools::join(
            code.split_inclusive('\n').map(literals).chain(code.is_empty().then(|| string(""))),
            "\n    ",
        ))
    }

    fn statement(&self, template: String, outputs: &[String], inputs: &[String]) -> String {
        let mut lists = vec![outputs.join(", "), inputs.join(", ")];
        lists.extend(self.clobbers_memory.then(|| string("memory")));
        // Without a colon, `%%` would stay as it is.
        lists.truncate(lists.iter().rposition(|list| !list.is_empty()).map_or(1, |last| last + 1));
        let keyword = match (self.is_convergent, self.is_volatile) {
            (true, _) => "PTXSHIM_CONVERGENT asm volatile",
            (_, true) => "asm volatile",
            _ => "asm",
        };
        let written = |gap: &str| {
            let lists = String::from_iter(lists.iter().map(|list| format!("{gap}: {list}").trim_end().to_owned()));
            format!("{keyword}({template}{lists});")
        };
        Some(written(" ")).filter(|line| line.len() <= WIDTH).unwrap_or_else(|| written("\n    "))
    }
}

impl Translator<'_> {
    /// Whether the statement may overwrite these operands, since they are parameters that nothing reads later.
    fn are_spent(&self, operands: &[&Operand]) -> bool {
        let defined = HashSet::<_>::from_iter(self.body.instructions().filter_map(|it| it.result));
        let is_spent = |local| self.uses(Some(local)) == 1 && !defined.contains(&local);
        self.body.blocks.len() == 1 && operands.iter().all(|operand| operand.local().is_some_and(is_spent))
    }

    /// Names the results as the elements of one array if the shim returns one, so that they need not be listed again to
    /// declare and to return them. Returns whether it did.
    fn as_array(&mut self, asm: &Asm, results: &mut [CppValue], tied: &[(&Operand, CppValue)]) -> bool {
        let (length, constraints) = (results.len(), &asm.constraints[..results.len()]);
        let Ok(ty) = results.iter().map(|result| result.ty).all_equal_value() else { return false };
        let is_plain = register(ty).1 == ty && !constraints.iter().any(|constraint| constraint.starts_with('&'));
        if !self.returns_array || self.results.len() != length || !is_plain {
            return false;
        }
        let (operands, values): (Vec<&Operand>, Vec<CppValue>) = tied.iter().cloned().unzip();
        let name = match self.whole_array(&values) {
            Some(array) if values.len() == length && self.are_spent(&operands) => array.to_owned(),
            _ if tied.is_empty() => {
                let name = self.names.temporary("results");
                self.lines.push(format!("Array<{ty}, {length}> {name};"));
                self.arrays.push((name.clone(), length));
                name
            }
            _ => return false,
        };
        results.iter_mut().enumerate().for_each(|(index, it)| it.text = signature::element(&name, index, length));
        true
    }

    pub fn asm(&mut self, instruction: &Instruction, asm: Asm) -> Result<()> {
        let shared = self.shared.get(&instruction.span.start).copied();
        let asm = Asm { code: shared.map_or(asm.code, |shared| &shared.code), ..asm };
        let mut results = self.variables(instruction.result, &instruction.ty)?;
        if asm.constraints.len() != results.len() + asm.operands.len() {
            return Err(format!("the inline PTX `{}` needs one constraint for each result and operand", asm.code));
        }
        let require = |ty: Ty, constraint: &str| match register(ty) {
            (letter, carrier) if constraint.trim_start_matches('&') == letter.to_string() => Ok(carrier),
            _ => Err(format!("`asm` has no register for `{ty}` under the constraint `{constraint}`")),
        };
        let (mut initial, mut inputs) = (vec![None; results.len()], Vec::new());
        let mut numbers = Vec::from_iter(0..results.len());
        for (operand, constraint) in asm.operands.iter().zip(&asm.constraints[results.len()..]) {
            let is_short =
                self.pointer_behind(operand, Space::Shared).is_some() && asm.only_addresses_with(numbers.len());
            let value = self.scalar(operand)?;
            let value = match operand.ty {
                Type::Pointer(space) => {
                    address(&value, space).ok_or_else(|| format!("C++ has no address space {space}"))?
                }
                _ => value,
            };
            let tied = constraint.parse().ok().filter(|result: &usize| *result < results.len());
            numbers.push(tied.unwrap_or(results.len() + inputs.len()));
            match (tied, operand.signed()) {
                (Some(result), _) => initial[result] = Some((*operand, value)),
                (_, Some(number)) if matches!(&**constraint, "n" | "i") => inputs.push(format!("\"n\"({number})")),
                // Shared addresses fit in 32 bits, and their arithmetic is then half as long.
                _ if is_short => inputs.push(format!("\"r\"(u32({value}))")),
                _ => inputs.push(format!("\"{constraint}\"({})", value.as_type(require(value.ty, constraint)?))),
            }
        }
        for number in shared.iter().flat_map(|shared| &shared.numbers) {
            numbers.push(results.len() + inputs.len());
            inputs.push(format!("\"n\"({number})"));
        }
        let is_array = self.as_array(&asm, &mut results, &Vec::from_iter(initial.iter().flatten().cloned()));
        let (mut outputs, mut declarations, mut copies) = (Vec::new(), Vec::new(), Vec::new());
        for (index, (result, initial)) in results.iter_mut().zip(initial).enumerate() {
            let constraint = &asm.constraints[index];
            let carried = CppValue::new(require(result.ty, constraint)?, result.text.clone());
            let letter = constraint.trim_start_matches('&');
            let unset = (letter != constraint).then(|| format!("detail::unset({}())", carried.ty));
            if unset.is_some() && initial.is_some() {
                // An operand of the same value could otherwise share the register of a result that is written early.
                copies.push(format!("asm(\"\" : \"+{letter}\"({result}));"));
            }
            let initial = initial.map(|(_, value)| value.to_string()).or(unset);
            outputs.push(format!("\"{}{letter}\"({result})", if initial.is_some() { '+' } else { '=' }));
            if !is_array {
                declarations
                    .push((carried.ty, initial.map_or(result.text.clone(), |value| format!("{result} = {value}"))));
            }
            *result = match instruction.ty.fields().get(index).unwrap_or(&instruction.ty) {
                Type::Pointer(space) => {
                    pointer_at(&carried, *space).ok_or_else(|| format!("C++ has no address space {space}"))?
                }
                _ => CppValue::new(result.ty, carried.as_type(result.ty)),
            };
        }
        for run in declarations.chunk_by(|a, b| a.0 == b.0) {
            self.lines.push(format!("{} {};", run[0].0, itertools::join(run.iter().map(|(_, name)| name), ", ")));
        }
        self.lines.extend(copies);
        let [outputs, inputs] = [outputs, inputs].map(|list| operand_lists::abbreviated(&list, &self.arrays));
        self.lines.push(asm.statement(asm.template(&numbers)?, &outputs, &inputs));
        instruction.result.into_iter().for_each(|local| self.bind(local, results.clone()));
        Ok(())
    }
}
