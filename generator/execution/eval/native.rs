//! Inline PTX and NVVM intrinsics. Each call is compiled alone, and its PTX runs on the PTX machine, so the evaluator
//! needs to know none of them.

use super::call::is_removable;
use super::float_operations::is_small_integer;
use super::instruction::float_unit;
use super::{IrProgram, RuntimeValue, Scalar, Stop, Thread};
use crate::execution::machine::{self, Byte, Word};
use crate::languages::ir::{self, Call, Function, Instruction, Operand, Type};
use itertools::join;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::cell::RefCell;
use std::fmt::Write;
use std::rc::Rc;

/// The name of the only function in each module that is compiled for a call. Its argument points to the operands, which
/// are followed by room for the results.
const ENTRY: &str = "call";

/// Compiles a module's text to PTX, or returns `None` if the module is refused.
pub type Compile<'a> = dyn Fn(&str) -> Option<String> + Sync + 'a;

/// The most compilations of one call. An immediate that is only known at run time could ask for another on every input.
const VARIANTS_PER_CALL: usize = 32;

/// The values of the operands that are compiled in, by position.
type Immediates = SmallVec<[Option<i64>; 4]>;

type Compiled = Option<Rc<machine::PtxProgram>>;

pub struct Natives<'a> {
    compile: &'a Compile<'a>,
    by_call: RefCell<FxHashMap<*const Call, Rc<Native>>>,
    by_text: RefCell<FxHashMap<String, Compiled>>,
}

/// What is worked out once for each call in the module.
struct Native {
    slots: Vec<u64>,
    is_removable: bool,
    variants: RefCell<Vec<(Immediates, Compiled)>>,
}

/// A compiled call whose operands are on the stack.
pub struct NativeCall {
    native: Rc<Native>,
    compiled: Rc<machine::PtxProgram>,
    /// The operands and the room for the results, which lie at `address`.
    bytes: Vec<Byte>,
    address: u64,
    allocas_before: usize,
    stack_before: u64,
}

impl NativeCall {
    /// The PTX, with the name and the one argument of the function that makes the call.
    pub fn request(&self) -> (&Rc<machine::PtxProgram>, &'static str, Vec<Byte>) {
        (&self.compiled, ENTRY, (0..8).map(|index| Word::exact(self.address).byte(index)).collect())
    }
}

impl<'a> Natives<'a> {
    pub fn new(compile: &'a Compile<'a>) -> Self {
        Self { compile, by_call: RefCell::default(), by_text: RefCell::default() }
    }

    fn compiled(&self, native: &Native, immediates: &Immediates, text: impl FnOnce() -> String) -> Compiled {
        let mut variants = native.variants.borrow_mut();
        if let Some((_, compiled)) = variants.iter().find(|(known, _)| known == immediates) {
            return compiled.clone();
        } else if variants.len() == VARIANTS_PER_CALL {
            return None;
        }
        let load = |text: &String| (self.compile)(text).map(|ptx| Rc::new(machine::PtxProgram::load(&ptx, |_| None)));
        let compiled = self.by_text.borrow_mut().entry(text()).or_insert_with_key(load).clone();
        variants.push((immediates.clone(), compiled.clone()));
        compiled
    }
}

/// The fields of a struct, or else the one result or none.
fn result_types(ty: &Type) -> &[Type] {
    match ty {
        Type::Struct(body) => &body.fields,
        Type::Void => &[],
        _ => std::slice::from_ref(ty),
    }
}

impl IrProgram<'_> {
    fn native(&self, call: &Call, callee: Option<&Function>) -> Rc<Native> {
        let new = || Native {
            slots: self.slots(call),
            is_removable: is_removable(call, callee),
            variants: RefCell::default(),
        };
        self.natives.by_call.borrow_mut().entry(call).or_insert_with(|| new().into()).clone()
    }

    /// The offset of each operand and then of each result, followed by the total size.
    fn slots(&self, call: &Call) -> Vec<u64> {
        let types = call.arguments.iter().map(|operand| &operand.ty).chain(result_types(&call.ty.result));
        let mut slots = vec![0];
        types.for_each(|ty| slots.push(slots[slots.len() - 1] + self.layout.size(ty).next_multiple_of(16)));
        slots
    }

    /// A module in which [`ENTRY`] makes the call.
    fn call_alone(&self, call: &Call, immediates: &Immediates, slots: &[u64]) -> String {
        let (mut body, results) = (String::new(), result_types(&call.ty.result));
        for (index, offset) in slots.iter().enumerate() {
            let _ = writeln!(body, "  %slot{index} = getelementptr i8, ptr %slots, i64 {offset}");
        }
        let mut arguments = Vec::new();
        for (index, (Operand { ty, .. }, immediate)) in call.arguments.iter().zip(immediates).enumerate() {
            let _ = writeln!(body, "  %operand{index} = load {ty}, ptr %slot{index}, align 16");
            arguments.push(immediate.map_or(format!("{ty} %operand{index}"), |value| format!("{ty} {value}")));
        }
        let is_struct = matches!(call.ty.result, Type::Struct(_));
        let returns = if is_struct { Type::tuple(results.to_vec()) } else { call.ty.result.clone() };
        let (callee, declaration) = match (call.asm(), call.name()) {
            (Some(asm), _) => {
                let (template, constraints) = (ir::escape(&asm.template), ir::escape(&asm.constraints));
                (format!("asm sideeffect \"{template}\", \"{constraints}\""), String::new())
            }
            (None, name) => {
                let name = ir::escape(name.unwrap_or_default().trim_start_matches(crate::languages::HIDING_PREFIX));
                (
                    format!("@\"{name}\""),
                    format!("declare {returns} @\"{name}\"({})\n", join(&call.ty.parameters, ", ")),
                )
            }
        };
        let assigned = if results.is_empty() { "" } else { "%result = " };
        let _ = writeln!(body, "  {assigned}call {returns} {callee}({})", arguments.join(", "));
        for (index, ty) in results.iter().enumerate() {
            let value = if is_struct { format!("%result{index}") } else { "%result".to_owned() };
            if is_struct {
                let _ = writeln!(body, "  {value} = extractvalue {returns} %result, {index}");
            }
            let _ = writeln!(body, "  store {ty} {value}, ptr %slot{}, align 16", arguments.len() + index);
        }
        format!("{declaration}define void @{ENTRY}(ptr %slots) {{\n{body}  ret void\n}}\n")
    }
}

/// Chooses the operands to compile in. Inline PTX names its immediates. An intrinsic's constants may choose its
/// instruction, so they are all compiled in.
fn immediates(
    call: &Call,
    callee: Option<&Function>,
    arguments: &[RuntimeValue],
    are_all_immediate: bool,
) -> Immediates {
    let constraints = call.asm().map_or("", |asm| &asm.constraints);
    let mut inputs = constraints.split(',').filter(|constraint| !constraint.starts_with(['=', '~']));
    let immediate = |(index, (operand, value)): (usize, (&Operand, &RuntimeValue))| {
        let is_immediate = match callee {
            Some(callee) => {
                are_all_immediate
                    || operand.unsigned().is_some()
                    || callee.parameters.get(index).is_some_and(|it| it.attributes.has("immarg"))
            }
            None => matches!(inputs.next(), Some("n" | "i")),
        };
        let Type::Int(width @ ..=64) = operand.ty else { return None };
        is_immediate.then(|| value.scalar().bits.signed(width).word() as i64)
    };
    call.arguments.iter().zip(arguments).enumerate().map(immediate).collect()
}

impl Thread<'_, '_> {
    /// Compiles a call alone, and puts its operands on the stack.
    fn prepare_native(
        &mut self,
        call: &Call,
        callee: Option<&Function>,
        arguments: &[RuntimeValue],
    ) -> Result<NativeCall, Stop> {
        let (program, layout) = (self.program, &self.program.layout);
        let native = program.native(call, callee);
        let slots = &native.slots;
        let compile = |are_all_immediate| {
            let immediates = immediates(call, callee, arguments, are_all_immediate);
            program.natives.compiled(&native, &immediates, || program.call_alone(call, &immediates, slots))
        };
        // An intrinsic is hidden until its immediate has been folded, and the hidden declaration does not say which
        // operand that is.
        let is_hidden = callee.is_some_and(|callee| callee.name.starts_with(crate::languages::HIDING_PREFIX));
        let compiled = compile(false).or_else(|| compile(is_hidden)).ok_or_else(|| {
            let what = call.name().map_or("inline PTX".to_owned(), |name| format!("`{name}`"));
            Stop::Unsupported(format!("{what} does not compile alone"))
        })?;

        let mut bytes = vec![super::bytes::UNDEF; slots[slots.len() - 1] as usize];
        for ((operand, value), offset) in call.arguments.iter().zip(arguments).zip(slots) {
            // The module may have short pointers, but the call was compiled with 64-bit ones.
            if let Type::Pointer(_) = operand.ty {
                bytes[*offset as usize..][..8].fill(Byte::default());
            }
            layout.encode_into(&operand.ty, value, &mut bytes[*offset as usize..]);
        }
        // The machine reports a branch on uncertain bits but not one on undefined bits, so undefined bits are marked as
        // uncertain too.
        bytes.iter_mut().for_each(|byte| byte.uncertain |= byte.undefined);
        let (allocas_before, stack_before) = (self.allocas.len(), self.stack_used);
        let address = self.allocate(bytes.len() as u64, 16)?;
        self.memory.write(address, &bytes)?;
        self.enter(native.is_removable)?;
        if let Some(log) = &mut self.log {
            let may_be_address = |operand: &Operand| matches!(operand.ty, Type::Pointer(_) | Type::Int(64));
            let has_address = || call.arguments.iter().any(may_be_address);
            log.is_incomplete |= call.asm().map_or_else(has_address, |asm| asm.template.contains('['));
        }
        Ok(NativeCall { native, compiled, bytes, address, allocas_before, stack_before })
    }

    /// Runs a call as PTX. `callee` is the intrinsic's declaration, or `None` for inline PTX. A thread of a block leaves
    /// the PTX to its scheduler, and comes here again for the results.
    pub(super) fn run_native(
        &mut self,
        instruction: &Instruction,
        call: &Call,
        callee: Option<&Function>,
        arguments: &[RuntimeValue],
    ) -> Result<RuntimeValue, Stop> {
        let (program, layout) = (self.program, &self.program.layout);
        let made = match self.awaited.take() {
            Some(made) => made,
            None => {
                let prepared = self.prepare_native(call, callee, arguments)?;
                if self.turn_end.is_some() {
                    self.awaited = Some(prepared);
                    return Err(Stop::Paused);
                }
                let (compiled, function, argument) = prepared.request();
                compiled.run_alone(function, &[argument], self.memory, self.world, &mut self.steps)?;
                prepared
            }
        };
        let NativeCall { native, mut bytes, address, allocas_before, stack_before, .. } = made;
        self.memory.read(address, &mut bytes)?;
        self.release_allocas(allocas_before);
        self.stack_used = stack_before;
        let slots = &native.slots;

        // The optimiser understands an intrinsic, and may treat it as it does an instruction.
        let is_poison = callee.is_some() && !arguments.iter().all(|it| it.all(&Scalar::is_defined));
        let results = result_types(&instruction.ty).iter().zip(&slots[arguments.len()..]).map(|(ty, offset)| {
            let result = layout.decode(ty, &bytes[*offset as usize..]);
            match callee {
                _ if is_poison => result.poisoned(),
                Some(_) if self.may_be_rewritten(instruction, call, arguments, (ty, &result)) => {
                    program.map_scalars(ty, &result, &Scalar::anything)
                }
                Some(_) => result,
                // A register that inline PTX does not write holds some fixed value, which the optimiser cannot treat as
                // `undef`.
                None => program.map_scalars(ty, &result, &Scalar::frozen),
            }
        });
        let results: RuntimeValue = results.collect();
        Ok(match instruction.ty {
            Type::Struct(_) | Type::Void => results,
            _ => results.members()[0].clone(),
        })
    }

    /// Whether fast math or flushing, which the call did not have when it was compiled alone, may change its result.
    fn may_be_rewritten(
        &self,
        instruction: &Instruction,
        call: &Call,
        arguments: &[RuntimeValue],
        result: (&Type, &RuntimeValue),
    ) -> bool {
        let float_mode = self.frame.float_mode.with(instruction.flags);
        if float_mode.flags.is_empty() && !float_mode.may_flush_any() {
            return false;
        }
        let has_flags = float_mode.may_rewrite() || float_mode.flags.has(ir::Flag::Contract);
        call.arguments.iter().map(|operand| &operand.ty).zip(arguments).chain([result]).any(|(ty, value)| {
            float_unit(ty, float_mode).is_some_and(|unit| {
                !value.all(&|lane| {
                    let number = unit.number(lane);
                    let is_flushed = float_mode.may_flush_any() && number.is_subnormal();
                    !is_flushed && (!has_flags || (is_small_integer(number) && !number.is_zero()))
                })
            })
        })
    }
}

impl From<machine::Stop> for Stop {
    fn from(stop: machine::Stop) -> Self {
        match stop {
            machine::Stop::Exit => Self::Exit,
            machine::Stop::Trap => Self::Trap,
            machine::Stop::Fault(_) => Self::Undefined("a fault in inline PTX or an intrinsic"),
            machine::Stop::Unsupported(why) => Self::Unsupported(why),
            machine::Stop::OverBudget => Self::OverBudget,
            machine::Stop::Halted => Self::Abort,
        }
    }
}
