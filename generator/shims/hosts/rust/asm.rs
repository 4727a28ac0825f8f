//! Writes inline PTX as `asm!`.

use super::code::Code;
use super::escape_braces;
use super::instruction::pointer_at;
use super::translator::Translator;
use super::value::{Result, RustValue, Ty, group};
use crate::languages::ir;
use crate::shims::spec::{Effects, Invocation};

/// What an operand's number stands for in the template.
enum Slot {
    Register { operand: String, is_output: bool },
    Constant(String),
}

impl Translator<'_> {
    pub fn asm(
        &mut self,
        ptx: &str,
        constraints: &str,
        call: &Invocation,
        operands: &[RustValue],
        code: &mut Code,
    ) -> Result<()> {
        let outputs = match Ty::of(&call.returns)? {
            Ty::Void => Vec::new(),
            Ty::Struct(fields) => fields,
            one => vec![one],
        };
        let constraints: Vec<&str> = constraints.split(',').filter(|c| !c.is_empty() && !c.starts_with('~')).collect();
        if constraints.len() != outputs.len() + operands.len() {
            return Err(format!("the inline PTX `{ptx}` needs one constraint for each result and operand"));
        }
        let result = match &call.result {
            Some(result) => self.names.of(result),
            None if outputs.is_empty() => String::new(),
            None => self.names.temporary("unused"),
        };
        let mut registers = Vec::new();
        let (mut slots, mut values) = (Vec::new(), Vec::new());
        for (index, (ty, constraint)) in outputs.iter().zip(&constraints).enumerate() {
            let name =
                if outputs.len() == 1 { result.clone() } else { self.names.temporary(&format!("{result}_{index}")) };
            let (class, carrier) = register(ty, constraint.trim_start_matches(['=', '&']))?;
            slots.push(Slot::Register { operand: format!("out({class}) {name}"), is_output: true });
            values.push(match ty {
                Ty::Float(16) => format!("f16::from_bits({name})"),
                Ty::Pointer(space) => pointer_at(*space, &name),
                _ => name.clone(),
            });
            registers.push((name, carrier));
        }
        for (value, constraint) in operands.iter().zip(&constraints[outputs.len()..]) {
            let passed = match value.ty {
                Ty::Float(16) => format!("{}.to_bits()", value.typed()),
                Ty::Pointer(_) => value.address(),
                _ => value.typed(),
            };
            let tied = constraint.parse::<usize>().ok().and_then(|index| slots.get_mut(index));
            match (tied, value.signed_integer()) {
                (Some(Slot::Register { operand, is_output: true }), _) => {
                    *operand = format!("in{}", operand.replacen(' ', &format!(" {passed} => "), 1));
                    slots.push(Slot::Constant(format!("{{{constraint}}}")));
                }
                (_, Some(number)) if matches!(*constraint, "n" | "i") => slots.push(Slot::Constant(number.to_string())),
                _ => {
                    let operand = format!("in({}) {passed}", register(&value.ty, constraint)?.0);
                    slots.push(Slot::Register { operand, is_output: false });
                }
            }
        }
        for (name, carrier) in registers {
            code.push(format!("let {name}: {carrier};"));
        }
        code.push(statement(ptx, &slots, call.effects)?);
        if !values.is_empty() {
            code.rebind(&result, group(values));
        }
        Ok(())
    }
}

/// The register class for a constraint, and the Rust type that is passed in it.
fn register(ty: &Ty, constraint: &str) -> Result<(String, Ty)> {
    let carrier = match ty {
        Ty::Float(16) => Ty::Int(16),
        Ty::Pointer(_) => Ty::Int(64),
        _ => ty.clone(),
    };
    match (constraint, carrier.bits()) {
        ("h", Some(bits @ 16)) | ("r" | "f", Some(bits @ 32)) | ("l" | "d", Some(bits @ 64)) => {
            Ok((format!("reg{bits}"), carrier))
        }
        _ => Err(format!("`asm!` has no register for `{ty}` under the constraint `{constraint}`")),
    }
}

fn statement(ptx: &str, slots: &[Slot], effects: Effects) -> Result<String> {
    let operands: Vec<&str> = slots.iter().filter_map(Slot::operand).collect();
    let mut template = template(ptx, slots)?;
    // Rust rejects an operand that the template does not name.
    for position in 0..operands.len() {
        if !template.contains(&format!("{{{position}}}")) {
            template += &format!(" /* {{{position}}} */");
        }
    }
    let has_output = slots.iter().any(|slot| matches!(slot, Slot::Register { is_output: true, .. }));
    let options = [
        (has_output && !effects.has_side_effects() && !effects.convergent).then_some("pure"),
        (!effects.memory && !effects.noreturn).then_some(if effects.reads { "readonly" } else { "nomem" }),
        Some("nostack"),
    ];
    let options = format!("options({})", itertools::join(options.into_iter().flatten(), ", "));
    let lines: Vec<String> = template.trim().split('\n').map(|line| format!("{:?}", line.trim())).collect();
    let arguments = || lines.iter().map(String::as_str).chain(operands.iter().copied()).chain([options.as_str()]);
    Ok(match itertools::join(arguments(), ", ") {
        short if short.len() < 90 => format!("asm!({short});"),
        _ => format!("asm!(\n    {},\n);", itertools::join(arguments(), ",\n    ")),
    })
}

fn template(ptx: &str, slots: &[Slot]) -> Result<String> {
    let operand = |index: usize| {
        Some(match slots.get(index)? {
            Slot::Constant(text) => text.clone(),
            Slot::Register { .. } => format!("{{{}}}", slots[..index].iter().filter_map(Slot::operand).count()),
        })
    };
    ir::replace_asm_operands(ptx, operand, escape_braces)
}

impl Slot {
    fn operand(&self) -> Option<&str> {
        match self {
            Slot::Register { operand, .. } => Some(operand),
            Slot::Constant(_) => None,
        }
    }
}
