//! Monte Carlo arithmetic. A result that the IR lets a compiler round in another way is usually marked as uncertain, with
//! all that follows from it. A jittered run instead moves it by far more than any such rounding could, and goes on with
//! it as an exact number. Several such runs show which bits of an output do not depend on rounding.

use super::float_operations::FloatUnit;
use super::instruction::float_unit;
use super::{Number, RuntimeValue, Scalar, Stop, Thread};
use crate::execution::machine::mix;
use crate::languages::ir::{self, BinaryOp, CastOp, Flag, Instruction, Op, Operand};

/// A result moves by two random amounts of at most this many units in the last place. One of them is fixed for each
/// instruction, since the errors of a loop's iterations may all have one sign.
const REACH: u64 = 8;
const REACH_OF_16_BITS: u64 = 4;

/// Why an instruction's result may be uncertain although its operands are exact.
#[derive(Clone, Copy, PartialEq)]
enum Freedom {
    /// A product may be fused with a sum, or a narrowing may be dropped.
    Contraction,
    /// `llvm.fmuladd` has two right results.
    EitherOfTwo,
    /// The call is one PTX instruction or a few, which compute the same function on both sides.
    Native,
}

fn freedom(instruction: &Instruction) -> Option<Freedom> {
    match &instruction.op {
        Op::Binary(BinaryOp::FMul, ..) | Op::Cast(CastOp::FpTrunc, _) => Some(Freedom::Contraction),
        Op::Call(call) => match (call.asm(), call.name()) {
            (Some(asm), _) => {
                // A guard may leave an output unwritten, which is uncertain for another reason.
                let is_approximate = asm.template.contains(".approx") || asm.template.contains(".full");
                (is_approximate && !asm.template.contains('@')).then_some(Freedom::Native)
            }
            (None, name) => match name?.trim_start_matches(crate::languages::HIDING_PREFIX).strip_prefix("llvm.")? {
                name if ir::without_types(name) == "fmuladd" => Some(Freedom::EitherOfTwo),
                name if name.starts_with("nvvm.") && matches!(instruction.ty.scalar(), ir::Type::Float(_)) => {
                    Some(Freedom::Native)
                }
                _ => None,
            },
        },
        _ => None,
    }
}

/// Whether the number stays normal and finite when it is moved.
fn has_room(number: Number) -> bool {
    (2 * number.least_normal()..number.infinity() - number.least_normal()).contains(&number.magnitude())
}

/// Whether the numbers differ, but only in the lower half of their digits.
fn is_near_tie(unit: FloatUnit, a: f64, b: f64) -> bool {
    let tolerance = (Number { format: unit.format, bits: 0 }.least_normal() as f64).sqrt().recip();
    a != b && (a - b).abs() < tolerance * a.abs().max(b.abs())
}

impl Thread<'_, '_> {
    /// Makes the thread's runs jittered. With the seed 0, results count as exact and do not move.
    pub fn set_jitter(&mut self, seed: u64) {
        (self.jitter_seed, self.frame.float_mode.is_jittered) = (seed, true);
    }

    /// Revises the result of the instruction that has just been executed.
    pub(super) fn jitter(&mut self, instruction: &Instruction) -> Result<(), Stop> {
        let Some(local) = instruction.result else { return Ok(()) };
        let result = &self.locals[self.frame.first_local + local];
        let is_fusable = self.frame.float_mode.with(instruction.flags).flags.has(Flag::Contract);
        let revised = match &instruction.op {
            Op::FCmp(_, a, b) => self.unless_near_tie(instruction, result, [a, b], 1.0)?,
            Op::Binary(BinaryOp::FSub, a, b) if is_fusable => self.unless_near_tie(instruction, result, [a, b], 1.0)?,
            Op::Binary(BinaryOp::FAdd, a, b) if is_fusable => {
                self.unless_near_tie(instruction, result, [a, b], -1.0)?
            }
            _ if result.all(&Scalar::is_exact) => return Ok(()),
            _ => match freedom(instruction) {
                Some(freedom) if self.only_rounds(instruction)? => self.moved(instruction, result, freedom)?,
                _ => return Ok(()),
            },
        };
        self.assign(Some(local), revised);
        Ok(())
    }

    /// Marks the lanes of a comparison or a sum as uncertain where `a` nearly equals `b` times `sign`. Another rounding
    /// could make the two equal, which random moves would seldom do.
    fn unless_near_tie(
        &self,
        instruction: &Instruction,
        result: &RuntimeValue,
        [a, b]: [&Operand; 2],
        sign: f64,
    ) -> Result<RuntimeValue, Stop> {
        let (unit, a, b) = (self.scope().unit(&a.ty, instruction.flags)?, self.value(a)?, self.value(b)?);
        RuntimeValue::of_lanes(instruction.ty.lanes(), |i| {
            Ok(match is_near_tie(unit, unit.number(a.lane(i)).value(), sign * unit.number(b.lane(i)).value()) {
                true => result.lane(i).anything(self.program.layout.width(&instruction.ty)),
                false => result.lane(i).clone(),
            })
        })
    }

    /// Whether rounding is the only possible cause of the result's uncertainty. The other causes are fast math,
    /// flushing, a NaN and an uncertain operand.
    fn only_rounds(&self, instruction: &Instruction) -> Result<bool, Stop> {
        let float_mode = self.frame.float_mode.with(instruction.flags);
        let operands = match &instruction.op {
            Op::Call(call) => call.arguments.iter().collect(),
            op => Vec::from_iter(op.operands()),
        };
        for operand in operands {
            let unit = float_unit(&operand.ty, float_mode);
            let is_special = |number: Number| number.is_nan() || number.is_subnormal();
            let is_plain = |lane: &Scalar| lane.is_exact() && !unit.is_some_and(|unit| is_special(unit.number(lane)));
            if !self.value(operand)?.all(&is_plain) {
                return Ok(false);
            }
        }
        Ok(!float_mode.may_rewrite() && instruction.metadata.get("fpmath").is_none())
    }

    fn moved(&self, instruction: &Instruction, result: &RuntimeValue, freedom: Freedom) -> Result<RuntimeValue, Stop> {
        let Some(unit) = float_unit(&instruction.ty, self.frame.float_mode.with(instruction.flags)) else {
            // Inline PTX passes 16-bit floats as integers, and no compiler looks into it.
            let settled = |lane: &Scalar, _: &Scalar| match lane.is_defined() {
                true => Scalar::exact(lane.bits.clone()),
                false => lane.clone(),
            };
            return Ok(result.zip(result, &settled));
        };
        let at = self.frame.at;
        let site = [at.function, at.block, at.index].iter().fold(self.jitter_seed, |hash, it| mix(hash, *it as u64));
        let reach = if unit.format.bits() == 16 { REACH_OF_16_BITS } else { REACH };
        RuntimeValue::of_lanes(instruction.ty.lanes(), |i| {
            let (lane, noise) = (result.lane(i), mix(mix(site, self.slow_steps), i as u64));
            let number = unit.number(lane);
            let is_plain_zero = freedom == Freedom::Native && number.is_zero() && !unit.float_mode.flags.has(Flag::Nsz);
            Ok(match freedom {
                _ if lane.is_exact() || !lane.is_defined() || !(has_room(number) || is_plain_zero) => lane.clone(),
                _ if self.jitter_seed == 0 || is_plain_zero => Scalar::exact(number.bits),
                Freedom::EitherOfTwo => Scalar::exact(number.bits ^ (lane.uncertain().word() * (noise & 1))),
                _ => Scalar::exact(number.bits + site % (2 * reach + 1) + noise % (2 * reach + 1) - 2 * reach),
            })
        })
    }
}
