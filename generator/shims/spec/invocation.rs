//! A call in a body. Dispatch chooses its form, so it is kept apart from its text.

use super::{Call, Effects};
use crate::languages::ir::{self, Flags, Instruction, IrError, Op, escape};
use crate::languages::{IrType, SYMBOL_PREFIX};
use itertools::Itertools;
use std::fmt;

const MEMORY_CLOBBER: &str = "~{memory}";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Invocation {
    /// The name of the result, with its `%`.
    pub result: Option<String>,
    pub returns: IrType,
    pub callee: Callee,
    pub operands: Vec<Operand>,
    /// The call's effects. For an intrinsic, dispatch replaces them with the measured ones.
    pub effects: Effects,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Callee {
    Intrinsic(String),
    /// Another shim, named by its symbol.
    Shim(String),
    /// Inline PTX. `code` is unescaped and has `$0` for operands. The memory clobber is in the effects, not the
    /// constraints.
    Asm {
        code: String,
        constraints: String,
    },
}

impl Callee {
    /// Whether the callee is inline PTX with an address in brackets. An array's size differs in having no space before
    /// it.
    pub fn has_memory_operand(&self) -> bool {
        let Self::Asm { code, .. } = self else { return false };
        let is_operand = |(at, _): (usize, &str)| {
            code[..at].ends_with([' ', '\t', '\n', ',']) || code[at + 1..].trim_start().starts_with('$')
        };
        code.match_indices('[').any(is_operand)
    }
}

/// A value for a [`BodyWriter`](super::BodyWriter): a name with its `%`, or a constant.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Operand {
    pub ty: IrType,
    pub value: String,
}

impl Operand {
    /// The value of an integer constant, with the sign that it is written with, which is how the lock spells it.
    pub fn constant(&self) -> Option<i64> {
        match (&self.ty, self.value.as_str()) {
            (IrType::Int(1), "true") => Some(1),
            (IrType::Int(1), "false") => Some(0),
            (IrType::Int(_), value) => value.parse().ok(),
            _ => None,
        }
    }
}

/// Whether an intrinsic or a shim can have this name.
pub(super) fn is_plain_name(name: &str) -> bool {
    name.chars().all(super::expansion::is_name_char)
}

impl Invocation {
    /// Reads a call instruction of `text`, and leaves its result unnamed. `shim` holds the effects of the calling shim.
    pub(super) fn read(text: &str, instruction: &Instruction, shim: Effects) -> Result<Self, IrError> {
        let Op::Call(call) = &instruction.op else { return Err(instruction.span.error("expected a call")) };
        let mut attributes = call.argument_attributes.iter().chain([&call.result_attributes, &call.attributes]);
        let has_extras = attributes.any(|attributes| attributes.iter().next().is_some())
            || !instruction.flags.without(Flags::TAIL).is_empty()
            || !instruction.metadata.0.is_empty()
            || !call.bundles.is_empty()
            || call.convention.is_some()
            || call.ty.variadic;
        if has_extras {
            let rule = "a call's flags and attributes follow from `effects`; write `call TYPE @NAME(OPERANDS)` alone";
            return Err(instruction.span.error(rule));
        }
        let (callee, effects) = match (call.asm(), call.name().filter(|name| is_plain_name(name))) {
            (Some(asm), _) => inline(asm, shim),
            (_, Some(name)) if name.starts_with("llvm.") => (Callee::Intrinsic(name.to_owned()), shim),
            (_, Some(name)) if name.starts_with(SYMBOL_PREFIX) => (Callee::Shim(name.to_owned()), shim),
            _ => {
                let rule = "a body can call only intrinsics, whose names start with `llvm.`, and shims";
                return Err(call.callee.span.error(rule));
            }
        };
        let operand = |operand: &ir::Operand| {
            let written = &text[operand.span.range()];
            let value = match operand.value {
                ir::Value::Local(_) | ir::Value::Int(_) => written.to_owned(),
                ir::Value::Float(_) if operand.is_portable_float(written) => written.to_owned(),
                _ => ir::Body::default().value(operand),
            };
            Ok(Operand { ty: operand.ty.passable().map_err(|why| operand.span.error(why))?, value })
        };
        let returns = instruction.ty.passable().map_err(|why| instruction.span.error(why))?;
        let operands = call.arguments.iter().map(operand).collect::<Result<_, _>>()?;
        Ok(Self { result: None, returns, callee, operands, effects })
    }

    /// The key under which the lock keeps the intrinsic's facts, if the callee is an intrinsic.
    pub fn call(&self) -> Option<Call> {
        let Callee::Intrinsic(name) = &self.callee else { return None };
        let arguments = self.operands.iter().map(|operand| (operand.ty.clone(), operand.constant())).collect();
        Some(Call { name: name.clone(), returns: self.returns.clone(), arguments })
    }
}

fn inline(asm: &ir::InlineAsm, shim: Effects) -> (Callee, Effects) {
    let (clobbers, registers): (Vec<&str>, Vec<&str>) = asm.constraints.split(',').partition(|c| *c == MEMORY_CLOBBER);
    let callee = Callee::Asm { code: asm.template.clone(), constraints: registers.join(",") };
    let effects = Effects {
        convergent: shim.convergent,
        memory: if clobbers.is_empty() {
            shim.memory && callee.has_memory_operand()
        } else {
            shim.memory || !shim.reads
        },
        reads: shim.reads || shim.memory,
        volatile: asm.side_effects,
        noreturn: false,
    };
    (callee, effects)
}

/// Attributes go on the call as well: LLVM replaces those of a declaration whose name it knows.
impl fmt::Display for Invocation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { result, returns, callee, operands, effects } = self;
        result.iter().try_for_each(|result| write!(f, "{result} = "))?;
        let operands = operands.iter().format_with(", ", |it, write| write(&format_args!("{} {}", it.ty, it.value)));
        match callee {
            Callee::Intrinsic(name) | Callee::Shim(name) => {
                write!(f, "call {returns} @{name}({operands})")?;
                f.write_str(if effects.convergent { " convergent nomerge" } else { "" })
            }
            Callee::Asm { code, constraints } => {
                // The back end ignores `readonly`, and would move a load that has no clobber past a store.
                let clobber = (effects.memory || effects.reads).then_some(MEMORY_CLOBBER);
                let constraints = constraints.split(',').filter(|part| !part.is_empty()).chain(clobber).join(",");
                let flag = if effects.has_side_effects() { " sideeffect" } else { "" };
                let (code, constraints, attributes) =
                    (escape(code), escape(constraints), effects.attributes().join(" "));
                write!(f, "call {returns} asm{flag} \"{code}\", \"{constraints}\"({operands}) {attributes}")
            }
        }
    }
}
