//! Which functions a function can reach, and the constants that they mention.

use super::input::Constants;
use super::run::Entry;
use crate::execution::eval::{Integer, IrProgram, Number};
use crate::languages::ir::{Module, Op, Operand, Type, Value};
use indexmap::IndexSet;

/// Visits an operand and all its parts.
pub fn visit<'a>(operand: &'a Operand, visitor: &mut impl FnMut(&'a Operand)) {
    visitor(operand);
    match &operand.value {
        Value::Aggregate(members) => members.iter().for_each(|member| visit(member, visitor)),
        Value::Splat(lane) => visit(lane, visitor),
        Value::Expression(expression) => expression.op.operands().into_iter().for_each(|it| visit(it, visitor)),
        _ => {}
    }
}

/// Visits each operand of the roots and of all that they refer to, breadth first, until `visitor` returns false.
/// Returns the functions that it met.
pub fn walk<'a>(
    program: &IrProgram<'a>,
    roots: impl IntoIterator<Item = usize>,
    mut visitor: impl FnMut(&Op, &'a Operand) -> bool,
) -> Vec<usize> {
    let module = program.module;
    let mut names: IndexSet<&str> = roots.into_iter().map(|root| &*module.functions[root].name).collect();
    let (mut done, mut goes_on) = (0, true);
    while goes_on && let Some(&name) = names.get_index(done) {
        let body = module.functions.get_index_of(name).and_then(|index| program.body(index).ok());
        let in_body = body.into_iter().flat_map(|body| body.instructions());
        let in_body = in_body.flat_map(|it| it.op.operands().into_iter().map(move |operand| (Some(&it.op), operand)));
        let initial = module.variables.get(name).and_then(|it| it.initializer.as_ref()).or(module.aliases.get(name));
        for (op, operand) in in_body.chain(initial.map(|operand| (None, operand))) {
            visit(operand, &mut |operand| {
                if let Value::Global(name) = &operand.value {
                    names.insert(name);
                }
                goes_on &= visitor(op.unwrap_or(&Op::Unreachable), operand);
            });
            if !goes_on {
                break;
            }
        }
        done += 1;
    }
    names.into_iter().filter_map(|name| module.functions.get_index_of(name)).collect()
}

/// The decimal and hexadecimal literals in inline PTX.
fn integers_in(template: &str) -> impl Iterator<Item = Integer> {
    template.split([',', ';', ' ', '\t', '\n']).filter_map(|word| match word.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok().map(Integer::from),
        None => word.parse::<i64>().ok().map(Integer::from),
    })
}

/// Collects the constants among at most `limit` operands. Field numbers and the lengths of allocas are left out, since
/// they make no interesting inputs.
/// ptxas looks into inline PTX, so its integers count for machine code.
pub fn constants(entry: &Entry, mut limit: u64) -> Constants {
    let (mut integers, mut floats, mut has_floats) = (IndexSet::new(), IndexSet::new(), false);
    walk(entry.pair.reference, [entry.index], |op, operand| {
        if let (Op::Call(call), Some(_)) = (op, &entry.machine_code) {
            integers.extend(call.asm().into_iter().flat_map(|asm| integers_in(&asm.template)));
        }
        match (&operand.value, &operand.ty) {
            _ if matches!(op, Op::GetElementPtr { .. } | Op::Alloca { .. } | Op::Unreachable) => {}
            (Value::Int(bits), Type::Int(width)) => drop(integers.insert(Integer::from(*bits).signed(*width))),
            // These exponents give subnormal results in `bfloat` and in `half`.
            (Value::Global(name), _) if name.starts_with("llvm.exp2.") => {
                floats.extend([-130f64, -20.0].map(f64::to_bits))
            }
            (Value::Float(bits), Type::Float(format)) if format.bits() <= 64 => {
                floats.insert(Number { format: *format, bits: *bits as u64 }.value().to_bits());
            }
            _ => {}
        }
        has_floats |= matches!(operand.ty.scalar(), Type::Float(_));
        limit = limit.saturating_sub(1);
        limit > 0
    });
    Constants {
        integers: integers.into_iter().collect(),
        floats: floats.into_iter().map(f64::from_bits).collect(),
        has_floats,
    }
}

/// The functions in `@llvm.global_ctors`, in the order that they run.
pub fn constructors(module: &Module) -> Vec<usize> {
    let list = module.variables.get("llvm.global_ctors").and_then(|list| list.initializer.as_ref());
    let Some(Value::Aggregate(rows)) = list.map(|list| &list.value) else { return Vec::new() };
    let read = |row: &Operand| {
        let Value::Aggregate(fields) = &row.value else { return None };
        let Value::Global(name) = &fields.get(1)?.value else { return None };
        Some((fields[0].unsigned(), module.functions.get_index_of(name)?))
    };
    let mut constructors = Vec::from_iter(rows.iter().filter_map(read));
    constructors.sort_by_key(|(priority, _)| *priority);
    constructors.into_iter().map(|(_, function)| function).collect()
}
