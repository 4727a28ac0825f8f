//! Kernels that flush subnormals and allow fast math, or that pass constants. Each runs on the PTX machine, and must
//! give what a plain kernel gives for the same values.

use super::{Subject, edges};
use crate::base::error::Result;
use crate::driving::toolchain::Toolbox;
use crate::driving::worker::Failure;
use crate::execution::machine::{PtxProgram, Word};
use crate::languages::ir::{Instruction, Op, Type as LlvmType};
use crate::languages::{IrType, Space};
use crate::shims::dispatch::Context;
use crate::shims::emit::kernels::{call_shim, store_result};
use crate::shims::spec::{Body, BodyWriter, Callee, Operand, Param, Type, register_types};
use indexmap::IndexSet;
use itertools::Itertools;
use std::collections::HashMap;
use std::sync::Arc;

const FAST_MATH: &str = r#""denormal-fp-math"="preserve-sign,preserve-sign" "denormal-fp-math-f32"="preserve-sign,preserve-sign" "nvptx-f32ftz"="true" "unsafe-fp-math"="true""#;

/// The newer attribute that flushes subnormals. An LLVM that reads it ignores the older string attributes.
const NEWER_FLUSH: &str = "denormal_fpenv(preservesign)";

/// A constant for each run-time parameter, or `None` to pass on the kernel's own argument.
type Arguments = Vec<Option<u64>>;

pub(super) struct Callers<'a> {
    subject: Subject<'a>,
    /// The shim's parameters other than immediates. For a pointer, the kernel takes the value behind it.
    params: Vec<&'a Param>,
    has_fast_math: bool,
    /// The arguments of each call in the kernel that passes constants.
    constants: Vec<Arguments>,
}

/// Returns [`NEWER_FLUSH`] if the context's optimiser reads it, and otherwise an empty string.
pub(super) fn newer_flush(toolbox: &Toolbox, context: &Context) -> Result<&'static str> {
    let (front, sample) = (context.with_usable_optimiser().toolchain.front, format!("declare void @f() {NEWER_FLUSH}"));
    if !front.has_llvm() {
        return Ok("");
    }
    match toolbox.llvm(&front)?.load("sample", sample.as_bytes(), context.target.into()) {
        Err(Failure::Unavailable(error)) => Err(error),
        read => Ok(read.map_or("", |_| NEWER_FLUSH)),
    }
}

fn is_intrinsic(body: &Body, instruction: &Instruction) -> bool {
    body.invocation(instruction).is_some_and(|call| matches!(call.callee, Callee::Intrinsic(_)))
}

fn computes_with_floats(body: &Body, instruction: &Instruction) -> bool {
    let computes = matches!(instruction.op, Op::Binary(..) | Op::FNeg(_) | Op::FCmp(..) | Op::AtomicRmw { .. })
        || instruction.op.opcode().contains("fp")
        || is_intrinsic(body, instruction);
    let mut types = instruction.op.operands().into_iter().map(|operand| &operand.ty).chain([&instruction.ty]);
    computes && types.any(|ty| matches!(ty.scalar(), LlvmType::Float(_)))
}

/// Whether some operands make the instruction poison. The shim does not say which are allowed, so constants cannot be
/// chosen.
fn is_partial(instruction: &Instruction) -> bool {
    let opcode = instruction.op.opcode();
    let by_variable = matches!(&instruction.op, Op::Binary(_, _, right) if right.local().is_some());
    !instruction.flags.is_empty()
        || ["fptosi", "fptoui"].contains(&opcode)
        || (by_variable && ["shl", "lshr", "ashr", "udiv", "sdiv", "urem", "srem"].contains(&opcode))
}

impl<'a> Callers<'a> {
    /// Builds the callers, or returns `None` if LLVM sees nothing to fold or relax, or if one thread cannot run the
    /// shim on global memory.
    pub(super) fn of(subject: Subject<'a>) -> Option<Self> {
        let (shim, variant) = (subject.cell.shim, subject.variant);
        let params = Vec::from_iter(variant.params.iter().filter(|param| param.immediate.is_none()));
        let spaces = Vec::from_iter(params.iter().filter_map(|param| param.ty.space()));
        if params.is_empty()
            || variant.results.iter().any(|ty| ty.space().is_some())
            || spaces.iter().any(|space| *space != Space::Global)
            || (shim.effects.convergent || shim.effects.volatile || shim.effects.noreturn)
        {
            return None;
        }
        let callees = subject.cell.decided.iter().filter(|(other, _, _)| other.name != shim.name);
        let called = callees.filter_map(|(_, variant, outcome)| Some(outcome.choice()?.bodies(variant)));
        let bodies: Vec<Arc<[Body]>> = called.chain([subject.choice.bodies(variant)]).collect();
        let has = |wanted: &dyn Fn(&Body, &Instruction) -> bool| {
            bodies.iter().flat_map(|bodies| &**bodies).any(|body| body.code().instructions().any(|it| wanted(body, it)))
        };
        let has_fast_math = !shim.follows_fast_math && has(&computes_with_floats);
        let may_fold = spaces.is_empty() && has(&is_intrinsic) && !has(&|_, instruction| is_partial(instruction));
        let mut callers = Self { subject, params, has_fast_math, constants: Vec::new() };
        if may_fold && !variant.results.is_empty() {
            callers.constants = callers.constant_calls();
        }
        (has_fast_math || !callers.constants.is_empty()).then_some(callers)
    }

    /// The inputs to try, which pair each edge value with itself, with the next and with the previous one.
    fn inputs(&self) -> IndexSet<Vec<u64>> {
        let input = |(stride, first): (usize, usize)| {
            self.params.iter().enumerate().map(|(index, it)| edges::value(&it.ty, first + index * stride)).collect()
        };
        [0, 1, edges::COUNT - 1].into_iter().cartesian_product(0..edges::COUNT).map(input).collect()
    }

    /// The calls with all operands constant, and then those with only the first or the last constant, as an identity or
    /// a NaN.
    fn constant_calls(&self) -> Vec<Arguments> {
        let alone = |(position, edge): (usize, usize)| {
            let params = self.params.iter().enumerate();
            params.map(|(index, param)| (index == position).then(|| edges::value(&param.ty, edge))).collect()
        };
        let all = self.inputs().into_iter().map(|input| input.into_iter().map(Some).collect());
        all.chain([0, self.params.len() - 1].into_iter().cartesian_product(0..4).map(alone)).unique().collect()
    }

    fn name(&self, kind: &str) -> String {
        format!("{}_caller_{kind}", self.subject.variant.symbol)
    }

    /// The types of what one call leaves in `out`: its results, then what lies behind its pointers.
    fn outputs(&self) -> Vec<&Type> {
        let pointers = self.params.iter().map(|param| &param.ty).filter(|ty| ty.space().is_some());
        self.subject.variant.results.iter().chain(pointers).collect()
    }

    /// Writes the kernels as IR. `flush` comes from [`newer_flush`].
    pub(super) fn to_ir(&self, flush: &str) -> String {
        let run_time = [vec![None; self.params.len()]];
        let fast = self.has_fast_math.then(|| self.kernel("fast_math", &format!("{FAST_MATH} {flush}"), &run_time));
        let constants = (!self.constants.is_empty()).then(|| self.kernel("constants", "", &self.constants));
        self.kernel("plain", "", &run_time) + &fast.unwrap_or_default() + &constants.unwrap_or_default()
    }

    /// Writes a kernel that makes these calls. It takes `out`, and 64 bits for each parameter.
    fn kernel(&self, kind: &str, attributes: &str, calls: &[Arguments]) -> String {
        let (variant, mut writer) = (self.subject.variant, BodyWriter::default());
        for (number, arguments) in calls.iter().enumerate() {
            let first_slot = number * self.outputs().len();
            let (mut arguments, mut slots) = (arguments.iter(), first_slot + variant.results.len()..);
            let operand = |param: &Param| {
                let value = match variant.value_of(&param.name, &variant.combinations[0]) {
                    Some(immediate) => immediate.to_string(),
                    None => {
                        let constant = arguments.next().copied().flatten();
                        let bits = constant.map_or(format!("%{}", param.name), |bits| bits.cast_signed().to_string());
                        from_bits(&mut writer, &param.ty.ir(), &bits, &mut slots)
                    }
                };
                Operand { ty: param.ty.ir(), value }
            };
            let (operands, result) = (variant.params.iter().map(operand).collect(), format!("%kernel.result{number}"));
            call_shim(&mut writer, variant, &result, operands);
            store_result(&mut writer, &variant.returns(), &result, first_slot);
        }
        let params = self.params.iter().map(|param| format!(", i64 %{}", param.name)).join("");
        let header = format!("ptx_kernel void @{}(ptr addrspace(1) %kernel.out{params}) {attributes}", self.name(kind));
        format!("define {header} {{\n{}\n  ret void\n}}\n", writer.finish())
    }

    pub(super) fn problems(&self, program: &PtxProgram) -> Vec<String> {
        let (outputs, inputs) = (self.outputs(), self.inputs());
        let run = |kind: &str, input: &[u64], calls: usize| {
            let bytes = Vec::from_iter(input.iter().map(|value| value.to_le_bytes()));
            let arguments = Vec::from_iter(bytes.iter().map(|bytes| &bytes[..]));
            program.outputs(&self.name(kind), &arguments, calls * outputs.len())
        };
        let mut plain: HashMap<Vec<u64>, Option<Vec<Word>>> = HashMap::new();
        let mut difference = |input: &[u64], found: &[Word]| {
            let right = plain.entry(input.to_vec()).or_insert_with(|| run("plain", input, 1)).as_ref()?;
            let index = (0..outputs.len()).find(|&index| !edges::agree(outputs[index], right[index], found[index]))?;
            let input = self.params.iter().zip(input).map(|(param, bits)| format!("{} = {bits:#x}", param.name));
            Some(format!(
                "gives {:#x} instead of {:#x} for {}",
                found[index].bits,
                right[index].bits,
                input.format(", ")
            ))
        };
        let (symbol, mut problems) = (&self.subject.variant.symbol, Vec::new());
        let fast = if self.has_fast_math {
            inputs.iter().find_map(|input| difference(input, &run("fast_math", input, 1)?))
        } else {
            None
        };
        problems.extend(fast.map(|fault| {
            format!("`{symbol}` {fault} in a kernel that flushes subnormals and allows fast math; write its arithmetic as inline PTX, or state `follows_fast_math = true`")
        }));
        if self.constants.is_empty() {
            return problems;
        }
        let folded = inputs.iter().take(edges::COUNT).find_map(|own| {
            let found = run("constants", own, self.constants.len())?;
            self.constants.iter().zip(found.chunks(outputs.len())).find_map(|(arguments, found)| {
                difference(&Vec::from_iter(arguments.iter().zip(own).map(|(it, own)| it.unwrap_or(*own))), found)
            })
        });
        problems.extend(
            folded.map(|fault| format!("`{symbol}` {fault} when constants are folded; write it as inline PTX")),
        );
        problems
    }
}

/// Makes a value of that type from 64 bits. A pointer leads to the next slot of `out`, which gets the bits.
fn from_bits(writer: &mut BodyWriter, ty: &IrType, bits: &str, slots: &mut impl Iterator<Item = usize>) -> String {
    if let IrType::Pointer(_) = ty {
        let slot = slots.next().unwrap_or_default();
        let at = writer.define("%kernel", "at", format!("getelementptr i64, ptr addrspace(1) %kernel.out, i64 {slot}"));
        writer.instruction(format!("store volatile i64 {bits}, ptr addrspace(1) {at}"));
        return at;
    }
    let register = register_types(ty).remove(0);
    let width = register.bits().unwrap_or(64);
    let narrow =
        if width < 64 { writer.define("%kernel", "low", format!("trunc i64 {bits} to i{width}")) } else { bits.into() };
    let value = writer.define("%kernel", "register", format!("bitcast i{width} {narrow} to {register}"));
    writer.join(ty, &mut [value].into_iter(), "%kernel")
}
