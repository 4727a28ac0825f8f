//! The instructions that cost more as inline PTX than as the compiler's own builtin.
//!
//! A compiler hoists its own read of an index out of a branch and knows its range, and it finds the address space of
//! its own atomic. It does neither for `asm`.

use super::translator::Translator;
use super::value::{CppValue, Result, Ty};
use crate::languages::Space;
use crate::languages::ir::{Call, Instruction};

const INDICES: [(&str, &str); 4] =
    [("tid", "threadIdx"), ("ntid", "blockDim"), ("ctaid", "blockIdx"), ("nctaid", "gridDim")];

/// These atomic operations each have a function in the header's namespace `detail`.
const ATOMICS: [&str; 8] = ["add", "and", "or", "xor", "min", "max", "exch", "cas"];

impl Translator<'_> {
    /// Translates the inline PTX `code` to a builtin, and returns whether there is one for it.
    pub fn builtin(&mut self, instruction: &Instruction, call: &Call, code: &str) -> Result<bool> {
        let (Some(local), Ok(ty)) = (instruction.result, Ty::of(&instruction.ty)) else { return Ok(false) };
        let Some(expression) = index(code).or_else(|| self.atomic(call, code, ty)) else { return Ok(false) };
        self.define(local, ty, expression).map(|()| true)
    }

    /// Translates a relaxed, device-scoped atomic on a generic address to a call of the header's function.
    fn atomic(&self, call: &Call, code: &str, ty: Ty) -> Option<String> {
        let (opcode, operands) = code.strip_prefix("atom.")?.split_once(" $0, [$1], $2")?;
        let (operation, suffix) = opcode.split_once('.').filter(|(operation, _)| ATOMICS.contains(operation))?;
        let name = match (suffix, ty) {
            ("u32" | "b32", Ty::Bits(32)) | ("u64" | "b64", Ty::Bits(64)) => ty.to_string(),
            ("f32", Ty::Float) | ("f64", Ty::Double) => ty.to_string(),
            ("s32", Ty::Bits(bits @ 32)) | ("s64", Ty::Bits(bits @ 64)) => format!("i{bits}"),
            _ => return None,
        };
        let (address, values) = call.arguments.split_first()?;
        let expected = if operation == "cas" { (", $3;", 2) } else { (";", 1) };
        let value = |operand| self.scalar(operand).ok().filter(|value| value.ty == ty);
        let values: Vec<CppValue> = values.iter().map(value).collect::<Option<_>>()?;
        if (operands, values.len()) != expected {
            return None;
        }
        let pointer = self.scalar(self.pointer_behind(address, Space::Generic)?).ok()?;
        Some(format!("detail::atom_{operation}<{name}>({pointer}, {})", itertools::join(values, ", ")))
    }
}

fn index(code: &str) -> Option<String> {
    let (register, axis) = code.strip_prefix("mov.u32 $0, %")?.strip_suffix(';')?.split_once('.')?;
    let (_, variable) = INDICES.iter().find(|(own, _)| *own == register && ["x", "y", "z"].contains(&axis))?;
    Some(format!("PTXSHIM_EITHER(::{variable}.{axis}, __nvvm_read_ptx_sreg_{register}_{axis}())"))
}
