//! Turns operations on vectors and aggregates into operations on their scalars.
//!
//! A whole value is put together again only for what still needs one, such as a call or a `ret`.

use super::memory::Access;
use super::scalars::{self, is_composite};
use crate::rewriting::llvm::{Builder, Layout, LoadedModule, Opcode, Predicate, Type, Value};
use indexmap::IndexMap;
use std::collections::HashMap;
use std::ops::Range;

/// The intrinsics that work on each lane by itself.
const LANE_WISE_INTRINSICS: &str = "abs smin smax umin umax scmp ucmp fshl fshr bswap bitreverse ctpop ctlz cttz \
    sadd.sat ssub.sat uadd.sat usub.sat sshl.sat ushl.sat fptosi.sat fptoui.sat sadd.with.overflow ssub.with.overflow \
    smul.with.overflow uadd.with.overflow usub.with.overflow umul.with.overflow fabs copysign canonicalize is.fpclass \
    fma fmuladd sqrt ldexp frexp modf minnum maxnum minimum maximum minimumnum maximumnum floor ceil trunc rint \
    nearbyint round roundeven lrint llrint lround llround smul.fix umul.fix smul.fix.sat umul.fix.sat sdiv.fix udiv.fix \
    sdiv.fix.sat udiv.fix.sat clmul arithmetic.fence sin cos sincos tan asin acos atan atan2 sinh cosh tanh exp exp2 \
    exp10 log log2 log10 pow powi";

pub fn is_lane_wise_call(instruction: Value) -> bool {
    instruction.called_intrinsic().is_some_and(|name| LANE_WISE_INTRINSICS.split(' ').any(|known| known == name))
}

/// Splits the instructions into scalar operations, and returns whether any was split.
///
/// The list must have each instruction after its operands, unless the instruction is a `phi`.
pub fn split_lanes<'c>(module: &LoadedModule<'c>, layout: &Layout, instructions: &[Value<'c>]) -> bool {
    let mut splitter = Splitter { module, layout, replaced: IndexMap::new() };
    for &instruction in instructions {
        let Some(values) = splitter.rewrite(&Builder::before(instruction), instruction) else { continue };
        if let ([value], false) = (&values[..], is_composite(instruction.ty())) {
            instruction.replace_uses(*value);
        }
        splitter.replaced.insert(instruction, values);
    }
    splitter.complete_phis();
    splitter.remove_originals();
    !splitter.replaced.is_empty()
}

struct Splitter<'a, 'c> {
    module: &'a LoadedModule<'c>,
    layout: &'a Layout,
    /// The instructions to erase, each with the scalars that replace its result.
    replaced: IndexMap<Value<'c>, Vec<Value<'c>>>,
}

impl<'c> Splitter<'_, 'c> {
    fn scalars(&self, builder: &Builder<'c>, value: Value<'c>) -> Vec<Value<'c>> {
        self.replaced.get(&value).cloned().unwrap_or_else(|| scalars::split(builder, value))
    }

    /// Builds the scalar form of an instruction and returns its result's scalars, or `None` if the instruction stays.
    fn rewrite(&self, builder: &Builder<'c>, instruction: Value<'c>) -> Option<Vec<Value<'c>>> {
        let (opcode, ty, inputs) = (instruction.opcode()?, instruction.ty(), instruction.inputs());
        let types = || inputs.iter().map(|input| input.ty()).chain([ty]);
        if types().any(scalars::is_too_large) {
            return None;
        }
        let access = |pointer, ty| {
            Some(Access { builder, layout: self.layout, instruction, pointer, ty }).filter(Access::should_split)
        };
        let input = |index: usize| self.scalars(builder, inputs[index]);
        Some(match opcode {
            Opcode::LOAD => access(inputs[0], ty)?.load(),
            Opcode::STORE => {
                access(inputs[1], inputs[0].ty())?.store(input(0));
                Vec::new()
            }
            _ if !types().any(is_composite) => return None,
            Opcode::PHI => scalars::types(ty).into_iter().map(|ty| builder.phi(ty)).collect(),
            Opcode::BIT_CAST => {
                scalars::regroup(builder, self.layout, &input(0), ty.element().unwrap_or(ty), ty.lanes().unwrap_or(1))
            }
            Opcode::EXTRACT_VALUE => input(0)[field_range(inputs[0].ty(), &instruction.field_path())].to_vec(),
            Opcode::INSERT_VALUE => {
                let mut whole = input(0);
                whole.splice(field_range(ty, &instruction.field_path()), input(1));
                whole
            }
            Opcode::EXTRACT_ELEMENT => {
                let pick = |others, (lane, value)| select_lane(builder, inputs[1], lane, value, others);
                let lanes = input(0);
                vec![(1..).zip(lanes[1..].iter().copied()).fold(lanes[0], pick)]
            }
            Opcode::INSERT_ELEMENT => {
                (0..).zip(input(0)).map(|(lane, old)| select_lane(builder, inputs[2], lane, inputs[1], old)).collect()
            }
            Opcode::SHUFFLE_VECTOR => {
                let (lanes, undefined) = ([input(0), input(1)].concat(), ty.element()?.undefined());
                instruction.mask().into_iter().map(|lane| lane.map_or(undefined, |lane| lanes[lane])).collect()
            }
            Opcode::CALL if is_lane_wise_call(instruction) => self.call_by_lanes(builder, instruction)?,
            Opcode::CALL => vec![self.reduce(builder, instruction)?],
            _ if opcode.is_lane_wise() => {
                let types = scalars::types(ty);
                let lanes = self.inputs_by_lane(builder, instruction, types.len()).into_iter().zip(types);
                let results = lanes.map(|(operands, ty)| builder.repeat(instruction, &operands, ty));
                results.inspect(|result| result.copy_fast_math_flags(instruction)).collect()
            }
            _ => return None,
        })
    }

    /// Returns the instruction's inputs for each lane. A scalar input is repeated in every lane.
    fn inputs_by_lane(&self, builder: &Builder<'c>, instruction: Value<'c>, lanes: usize) -> Vec<Vec<Value<'c>>> {
        let inputs: Vec<Vec<Value>> =
            instruction.inputs().into_iter().map(|input| self.scalars(builder, input)).collect();
        (0..lanes).map(|lane| inputs.iter().map(|input| input[lane.min(input.len() - 1)]).collect()).collect()
    }

    fn call_by_lanes(&self, builder: &Builder<'c>, call: Value<'c>) -> Option<Vec<Value<'c>>> {
        let lanes = call.arguments().first()?.ty().lanes()?;
        let (name, vector) = (call.callee()?.name(), format!("v{lanes}"));
        let name = itertools::join(name.split('.').map(|part| part.strip_prefix(&vector).unwrap_or(part)), ".");
        let result = match call.ty().fields() {
            Some(fields) => call.ty().structure(&fields.into_iter().map(Type::element).collect::<Option<Vec<_>>>()?),
            None => call.ty().element()?,
        };
        let call_for = |arguments: Vec<Value<'c>>| {
            let called = self.module.call_intrinsic(builder, &name, result, &arguments);
            called.copy_fast_math_flags(call);
            scalars::split(builder, called)
        };
        let results: Vec<_> = self.inputs_by_lane(builder, call, lanes as usize).into_iter().map(call_for).collect();
        // A struct of vectors holds all lanes of one field before those of the next.
        Some((0..results[0].len()).flat_map(|field| results.iter().map(move |lane| lane[field])).collect())
    }

    /// Expands a call of `llvm.vector.reduce.*`, combining the lanes in order.
    fn reduce(&self, builder: &Builder<'c>, call: Value<'c>) -> Option<Value<'c>> {
        let (name, ty) = (call.called_intrinsic()?, call.ty());
        let verb = name.strip_prefix("vector.reduce.")?;
        let opcodes = [Opcode::ADD, Opcode::MUL, Opcode::AND, Opcode::OR, Opcode::XOR, Opcode::FADD, Opcode::FMUL];
        let opcode = opcodes.into_iter().find(|opcode| opcode.name() == Some(verb));
        let intrinsic = match verb {
            "fmin" | "fmax" => format!("{}num", &verb[1..]),
            _ => verb.trim_start_matches('f').to_owned(),
        };
        let intrinsic = format!("llvm.{intrinsic}.{}", ty.mangled()?);
        // A floating-point sum or product takes its starting value as the first argument.
        let values = call.arguments().into_iter().flat_map(|argument| self.scalars(builder, argument));
        values.reduce(|so_far, value| match opcode {
            Some(opcode) => builder.binary(opcode, so_far, value),
            None => self.module.call_intrinsic(builder, &intrinsic, ty, &[so_far, value]),
        })
    }

    /// Gives the new `phi`s their incoming values. This comes last, since a back edge brings a value that is split
    /// later.
    fn complete_phis(&self) {
        for (original, phis) in &self.replaced {
            // A block that is listed twice must give the same values both times.
            let mut by_block = HashMap::new();
            for (value, block) in original.incoming() {
                let values = by_block.entry(block).or_insert_with(|| self.scalars(&Builder::at_end(block), value));
                phis.iter().zip(values).for_each(|(phi, value)| phi.add_incoming(*value, block));
            }
        }
    }

    fn remove_originals(&self) {
        for (original, values) in &self.replaced {
            let is_needed = original.users().iter().any(|user| !self.replaced.contains_key(user));
            if let Some(builder) = is_needed.then(|| Builder::after(*original)).flatten() {
                original.replace_uses(scalars::join(&builder, original.ty(), &mut values.iter().copied()));
            }
        }
        self.replaced.keys().for_each(|original| original.erase());
    }
}

/// Returns the range that the field at `path` takes among the scalars of an aggregate.
fn field_range(mut ty: Type, path: &[u32]) -> Range<usize> {
    let mut start = 0;
    for &index in path {
        let parts = scalars::parts(ty).expect("a verified path stays inside the aggregate");
        start += parts[..index as usize].iter().map(|part| scalars::count(*part) as usize).sum::<usize>();
        ty = parts[index as usize];
    }
    start..start + scalars::count(ty) as usize
}

/// Builds `index == lane ? then : otherwise`, and folds it if the index is a constant.
fn select_lane<'c>(
    builder: &Builder<'c>,
    index: Value<'c>,
    lane: u32,
    then: Value<'c>,
    otherwise: Value<'c>,
) -> Value<'c> {
    let index = builder.resize(index, index.ty().integer_bits().unwrap_or_default().max(32));
    let is_chosen = builder.compare(Predicate::EQ, index, index.ty().constant(lane));
    match is_chosen.constant_integer() {
        Some(0) => otherwise,
        Some(_) => then,
        None => builder.select(is_chosen, then, otherwise),
    }
}
