//! Arithmetic that a back end may lack: describes an instruction, probes it, and rewrites it by a repair's rules.

use super::job::{Job, declarations, parameter_names};
use super::{denormals, probe};
use crate::base::finding::{Outcome, Place};
use crate::languages::{IrType, Sm, ir};
use crate::rewriting::conservative;
use crate::rewriting::llvm::{Opcode, Predicate, Type, Value};
use std::cmp::Ordering;
use std::fmt;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Operation {
    /// An opcode such as `fadd`, or an intrinsic's full name.
    pub name: String,
    /// Fast-math flags and the comparison's predicate, each with a space after it.
    modifiers: String,
    pub operands: Vec<IrType>,
    /// The value of each operand that is an integer constant. It may be an immediate, or let the back end choose other
    /// code.
    constants: Vec<Option<String>>,
    pub result: IrType,
}

/// What one repair of arithmetic covers, accepts and writes.
pub trait Rules {
    /// Whether the repair is about operations with this name and these types.
    fn covers(&self, operation: &Operation) -> bool;

    /// Whether the repair is about this use of such an operation.
    fn covers_use(&self, _: Value) -> bool {
        true
    }

    /// Whether an operation's flags or constants put it outside the repair after all.
    fn exempts(&self, _: &Operation) -> bool {
        false
    }

    /// Whether the opcodes of the back end's own code for an operation are right.
    fn accepts(&self, _: &Operation, _: &[probe::Opcode], _: Sm) -> bool {
        true
    }

    /// Whether the back end's code for an operation must also be run to tell if it is right.
    fn needs_running(&self, _: &Operation) -> bool {
        false
    }

    /// Writes a helper's body for a scalar operation, which may use simpler operations that the repair also covers.
    /// With `None`, the operation gets its [expansion](conservative::expansion).
    fn rewrite(&self, operation: &Operation, sm: Sm) -> Option<String>;
}

/// Converts a number, a pointer, or a vector or struct of them to ptxshim's own type. Unlike in a shim, an integer may
/// have any width.
pub fn value_type(ty: Type) -> Option<IrType> {
    match (ty.integer_bits(), ty.lanes(), ty.fields()) {
        (Some(bits), ..) => Some(IrType::Int(bits)),
        (_, Some(lanes), _) => Some(IrType::Vector(lanes, value_type(ty.element()?)?.into())),
        (.., Some(fields)) => fields.into_iter().map(value_type).collect::<Option<_>>().map(IrType::tuple),
        _ => ty.to_ir_type(),
    }
}

pub fn scalar(ty: &IrType) -> &IrType {
    if let IrType::Vector(_, element) = ty { element } else { ty }
}

/// The instruction that converts between two integer types, two floating-point ones, or two of one size.
pub fn cast(from: &IrType, to: &IrType) -> &'static str {
    match (from, to, from.bits().cmp(&to.bits())) {
        (IrType::Pointer(_), IrType::Int(_), _) => "ptrtoint",
        (IrType::Int(_), IrType::Pointer(_), _) => "inttoptr",
        (.., Ordering::Equal) => "bitcast",
        (IrType::Int(_), _, Ordering::Less) => "zext",
        (IrType::Int(_), _, Ordering::Greater) => "trunc",
        (.., Ordering::Less) => "fpext",
        (.., Ordering::Greater) => "fptrunc",
    }
}

impl Operation {
    /// Describes an arithmetic instruction, without its modifiers and constants, which are slow to read.
    pub fn of(instruction: Value) -> Option<Self> {
        let name = match instruction.opcode()? {
            Opcode::CALL => Some(instruction.callee()?.name())
                .filter(|name| name.starts_with("llvm.") && !name.starts_with("llvm.nvvm."))?,
            opcode if opcode.is_floating_point() || opcode.is_integer_division() => opcode.name()?.to_owned(),
            _ => return None,
        };
        let operands: Vec<IrType> =
            instruction.inputs().into_iter().map(|input| value_type(input.ty())).collect::<Option<_>>()?;
        let result = value_type(instruction.ty())?;
        let is_pure = result != IrType::Void && !operands.iter().any(|ty| matches!(scalar(ty), IrType::Pointer(_)));
        is_pure.then(|| Self {
            name,
            modifiers: String::new(),
            constants: vec![None; operands.len()],
            operands,
            result,
        })
    }

    fn with_details(self, instruction: Value) -> Self {
        let mut modifiers = instruction.fast_math_flags();
        modifiers.extend(instruction.predicate().and_then(Predicate::float_name).map(str::to_owned));
        let constants = instruction.inputs().into_iter().map(Value::integer_literal).collect();
        Self { modifiers: modifiers.into_iter().map(|word| format!("{word} ")).collect(), constants, ..self }
    }

    /// Returns the opcode, or an intrinsic's base name such as `maximum` for `llvm.maximum.f32`.
    pub fn verb(&self) -> &str {
        self.name.split('.').nth(1).unwrap_or(&self.name)
    }

    pub fn constant(&self, operand: usize) -> Option<&str> {
        self.constants.get(operand)?.as_deref()
    }

    pub fn may_approximate(&self) -> bool {
        self.has_flag("afn")
    }

    /// Whether the operation has a fast-math flag such as `nnan`, or has `fast`, which stands for all of them.
    pub fn has_flag(&self, wanted: &str) -> bool {
        self.modifiers.split(' ').any(|flag| flag == wanted || flag == "fast")
    }

    /// The scalar types of the operands and the result.
    pub fn scalars(&self) -> impl Iterator<Item = &IrType> {
        self.operands.iter().chain([&self.result]).map(scalar)
    }

    /// Returns this operation with each of its types passed through `map`.
    pub fn map_types(&self, map: impl Fn(&IrType) -> IrType) -> Self {
        let renamed = |part: &str| {
            let ty = self.operands.iter().chain([&self.result]).find(|ty| ty.mangled() == part);
            ty.map_or(part.to_owned(), |ty| map(ty).mangled())
        };
        let name = itertools::join(self.name.split('.').map(renamed), ".");
        Self { name, operands: self.operands.iter().map(&map).collect(), result: map(&self.result), ..self.clone() }
    }

    /// Writes the instruction, with `values` for the operands that are not constants.
    pub fn text(&self, values: impl IntoIterator<Item = String>) -> String {
        let Self { name, modifiers, operands, result, .. } = self;
        let values = values.into_iter().zip(&self.constants).map(|(value, constant)| constant.clone().unwrap_or(value));
        if name.starts_with("llvm.") {
            let arguments =
                itertools::join(operands.iter().zip(values).map(|(ty, value)| format!("{ty} {value}")), ", ");
            return format!("call {modifiers}{result} @{name}({arguments})");
        }
        let is_cast = operands.len() == 1 && name != "fneg";
        let target = if is_cast { format!(" to {result}") } else { String::new() };
        format!("{name} {modifiers}{} {}{target}", operands[0], itertools::join(values, ", "))
    }

    fn probe(&self, attributes: &str) -> String {
        let load = |(ty, name): (&IrType, String)| format!("{name} = load volatile {ty}, ptr addrspace(1) %memory");
        let loads = itertools::join(self.operands.iter().zip(parameter_names()).map(load), "\n");
        let (result, computed) = (&self.result, self.text(parameter_names()));
        let store = match result {
            // A store of `<N x i1>` may itself crash the back end, which would be blamed on the operation.
            IrType::Vector(lanes, element) if **element == IrType::Int(1) => {
                let wide = IrType::Vector(*lanes, IrType::Int(32).into());
                format!("%stored = zext {result} %result to {wide}\nstore {wide} %stored")
            }
            _ => format!("store {result} %result"),
        };
        let body = format!("{loads}\n%result = {computed}\n{store}, ptr addrspace(1) %memory\nret void");
        format!("{}\ndefine void @probe(ptr addrspace(1) %memory) {attributes} {{\n{body}\n}}", declarations(&body))
    }

    /// Writes a kernel that does the operation, with separate memory for each operand. An `i1` is kept there as an
    /// `i32`.
    fn runnable_probe(&self, inputs: &[Value]) -> String {
        let stored = |ty: &IrType| match ty {
            IrType::Int(1) => IrType::Int(32),
            IrType::Vector(lanes, lane) if **lane == IrType::Int(1) => IrType::Vector(*lanes, IrType::Int(32).into()),
            _ => ty.clone(),
        };
        let convert = |from: &IrType, to: &IrType| cast(scalar(from), scalar(to));
        let (mut parameters, mut body) = (String::new(), String::new());
        for (ty, name) in self.operands.iter().zip(parameter_names()) {
            let held = stored(ty);
            parameters += &format!(", ptr {name}.at");
            body += &format!("{name}.held = load {held}, ptr {name}.at\n");
            body += &format!("{name} = {} {held} {name}.held to {ty}\n", convert(&held, ty));
        }
        let (result, held) = (&self.result, stored(&self.result));
        // An operand that is given twice may select other code, as it makes a rotate of a funnel shift.
        let is_lane = |value: Value| value.opcode() == Some(Opcode::EXTRACT_ELEMENT);
        let is_same = |a: Value, b: Value| a == b || (is_lane(a) && is_lane(b) && a.operands() == b.operands());
        let name = |input: &Value| parameter_names().nth(inputs.iter().position(|first| is_same(*first, *input))?);
        body += &format!("%result = {}\n", self.text(inputs.iter().filter_map(name)));
        body += &format!("%held = {} {result} %result to {held}\nstore {held} %held, ptr %out", convert(result, &held));
        format!("{}\ndefine ptx_kernel void @probe(ptr %out{parameters}) {{\n{body}\nret void\n}}", declarations(&body))
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.operands[..] {
            [from] if !self.name.starts_with("llvm.") && *from != self.result => {
                write!(f, "`{} {from} to {}`", self.name, self.result)
            }
            [first, ..] if !self.name.starts_with("llvm.") => write!(f, "`{} {first}`", self.name),
            _ => write!(f, "`{}`", self.name),
        }
    }
}

/// The attributes of a function that affect instruction selection.
pub fn selection_attributes(function: Value) -> String {
    let flags = ["optsize", "minsize", "optnone", "noinline"]
        .into_iter()
        .filter(|name| function.has_attribute(name))
        .map(str::to_owned);
    let setting = |key: &str| Some(format!("\"{key}\"=\"{}\"", ir::escape(&function.string_attribute(key)?)));
    let settings = ["denormal-fp-math", "denormal-fp-math-f32", "unsafe-fp-math"].into_iter().filter_map(setting);
    itertools::join(flags.chain(settings).chain(denormals::environment(function)), " ")
}

/// An operation that the back end gets wrong.
pub struct Fault<'c> {
    pub instruction: Value<'c>,
    pub operation: Operation,
    /// Whether the back end emits wrong code for the operation, as opposed to failing on it.
    is_miscompiled: bool,
}

/// Probes each operation that the rules cover.
pub fn faults<'c>(job: &Job<'_, 'c>, rules: &impl Rules) -> Result<Vec<Fault<'c>>, String> {
    let (mut sites, mut probes) = (Vec::new(), Vec::new());
    for function in job.module.functions() {
        let attributes = selection_attributes(function);
        for instruction in function.instructions() {
            let is_covered = |operation: &Operation| rules.covers(operation) && rules.covers_use(instruction);
            let Some(operation) = Operation::of(instruction).filter(is_covered) else { continue };
            let operation = operation.with_details(instruction);
            if !rules.exempts(&operation) {
                probes.push(operation.probe(&attributes));
                sites.push((instruction, operation));
            }
        }
    }
    let mut faults = Vec::new();
    for ((instruction, operation), code) in sites.into_iter().zip(probe::opcodes(job.module, &probes)?) {
        let is_right = code.as_ref().is_some_and(|code| rules.accepts(&operation, code, job.request.sm))
            && (!rules.needs_running(&operation)
                || probe::is_right(job.module, &operation.runnable_probe(&instruction.inputs()))?);
        if !is_right {
            faults.push(Fault { instruction, operation, is_miscompiled: code.is_some() });
        }
    }
    Ok(faults)
}

/// Rewrites one faulty operation, and returns whether there was a way to do so.
fn rewrite<'c>(
    job: &mut Job<'_, 'c>,
    rules: &impl Rules,
    instruction: Value<'c>,
    operation: &Operation,
) -> Result<bool, String> {
    if operation.operands.iter().any(|ty| scalar(ty) != ty) {
        return Ok(conservative::split_lanes(job.module, &job.layout, &[instruction]));
    }
    match rules.rewrite(operation, job.request.sm) {
        Some(body) => job.replace(instruction, &instruction.inputs(), &body).map(|()| true),
        None => Ok(conservative::expansion(job.module, instruction).map(|it| instruction.replace_with(it)).is_some()),
    }
}

/// Rewrites the faulty operations, then those that the rewrites brought in, until none is left.
pub fn repair(job: &mut Job, rules: &impl Rules) -> Result<(), String> {
    const ROUND_LIMIT: usize = 8;
    for round in 0..ROUND_LIMIT {
        let mut is_changed = false;
        for Fault { instruction, operation, is_miscompiled } in faults(job, rules)? {
            let cause =
                format!("the back end {} {operation}", if is_miscompiled { "miscompiles" } else { "cannot compile" });
            let place = Place::of(instruction);
            if !rewrite(job, rules, instruction, &operation)? {
                let way_out = "compute it from simpler operations, or use a newer back end";
                job.found_at(Outcome::Refused, place, format!("{cause}; {way_out}"));
                continue;
            }
            if round == 0 {
                job.found_at(Outcome::Repaired, place, cause);
            }
            is_changed = true;
        }
        if !is_changed {
            return Ok(());
        }
        job.inline_helpers()?;
    }
    Err("its rewrites keep producing operations to rewrite".into())
}
