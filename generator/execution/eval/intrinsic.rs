//! The LangRef's target-independent intrinsics.

use super::constant::Scope;
use super::promises::Promises;
use super::{Integer, RuntimeValue, Scalar, Stop, Thread, integer_operations as integers};
use crate::languages::ir::{BinaryOp, Call, Flags, Instruction, Type, without_types};
use smallvec::SmallVec;

/// The intrinsics that have no effect on a single thread.
const HINTS: [&str; 9] = [
    "dbg",
    "donothing",
    "sideeffect",
    "prefetch",
    "invariant",
    "experimental.noalias",
    "experimental.convergence",
    "var.annotation",
    "fake.use",
];

pub fn is_hint(name: &str) -> bool {
    HINTS.iter().any(|hint| name.starts_with(hint))
}

fn not_modelled(name: &str) -> Stop {
    Stop::Unsupported(format!("`llvm.{name}` is not modelled"))
}

impl Thread<'_, '_> {
    /// Executes an intrinsic, whose `name` is given without `llvm.`.
    pub(super) fn intrinsic(
        &mut self,
        name: &str,
        instruction: &Instruction,
        call: &Call,
        arguments: &[RuntimeValue],
    ) -> Result<RuntimeValue, Stop> {
        let (name, ty) = (without_types(name), &instruction.ty);
        let pointer =
            |thread: &mut Self, index: usize| thread.address(&call.arguments[index].ty, arguments[index].scalar(), 1);
        match (name, arguments) {
            ("trap" | "ubsantrap", _) => return Err(Stop::Trap),
            ("assume", [condition]) => {
                if self.decide(condition.scalar())?.is_zero() {
                    return Err(Stop::Undefined("a false assumption"));
                }
                self.assume_bundles(call)?;
            }
            ("lifetime.start" | "lifetime.end", [.., object]) => {
                let last = &call.arguments[arguments.len() - 1].ty;
                if let Some(address) = super::pointer::generic_address(last, object.scalar())? {
                    self.mark_lifetime(address, name == "lifetime.start");
                }
            }
            ("memcpy" | "memcpy.inline" | "memmove" | "memset" | "memset.inline", [_, source, length, ..]) => {
                let length = self.decide(length.scalar())?.saturated(false, 64).word();
                self.spend_on_bytes(length)?;
                if length > 0 {
                    let to = pointer(self, 0)?;
                    let bytes = match name.starts_with("memset") {
                        true => self.program.layout.encode(&Type::Int(8), source).repeat(length as usize),
                        false => {
                            let from = pointer(self, 1)?;
                            if name != "memmove" && from != to && from.abs_diff(to) < length {
                                return Err(Stop::Undefined("a `memcpy` whose ends overlap"));
                            }
                            self.read(from, length)?.into_vec()
                        }
                    };
                    self.write(to, &bytes)?;
                }
            }
            ("load.relative", [_, offset]) => {
                let (table, width) = (pointer(self, 0)?, self.program.layout.width(&call.arguments[1].ty));
                let entry = table.wrapping_add(self.decide(offset.scalar())?.signed(width).word());
                let distance = self.load(entry, &Type::Int(32), &Promises::default())?;
                let target = || Scalar::exact(table.wrapping_add(distance.scalar().bits.signed(32).word()));
                return Ok(Scalar::computed(&[distance.scalar()], 64, target).into());
            }
            ("va_start", [_]) => {
                let list = pointer(self, 0)?;
                self.store(list, &Type::Pointer(0), &Scalar::exact(self.frame.variadic).into())?;
            }
            ("va_copy", [_, _]) => {
                let (to, from) = (pointer(self, 0)?, pointer(self, 1)?);
                let next = self.read(from, 8)?;
                self.write(to, &next)?;
            }
            ("va_end", _) => {}
            ("stacksave", _) => return Ok(Scalar::exact(self.allocas.len() as u64).into()),
            ("stackrestore", [kept]) => {
                self.release_allocas((kept.scalar().bits.word() as usize).max(self.frame.first_alloca))
            }
            ("masked.load" | "masked.gather" | "masked.store" | "masked.scatter", _) => {
                return self.masked_access(name, call, arguments);
            }
            _ if is_hint(name) => {
                return self.program.filled(ty, &|_| Scalar::exact(0));
            }
            _ => return self.scope().pure_intrinsic(name, instruction, call, arguments),
        }
        Ok(RuntimeValue::void())
    }

    /// Executes the operand bundles of `llvm.assume`. Alignment and null are checked. Any other assumption may be false
    /// for a made-up input.
    fn assume_bundles(&mut self, call: &Call) -> Result<(), Stop> {
        for (tag, operands) in &call.bundles {
            let numbers = self.scope().values(operands)?;
            let holds = match (&**tag, &Vec::from_iter(numbers.iter().map(|it| it.scalar().bits.word()))[..]) {
                ("align", [pointer, align]) => pointer.is_multiple_of(*align),
                ("align", [pointer, align, offset]) => pointer.wrapping_sub(*offset).is_multiple_of(*align),
                ("nonnull", [pointer]) => *pointer != 0,
                _ => {
                    self.world.guessed();
                    true
                }
            };
            if !holds {
                return Err(Stop::Undefined("a false assumption"));
            }
        }
        Ok(())
    }

    /// Executes a masked load, store, gather or scatter. The alignment is an operand before LLVM 22, and an attribute
    /// from then on.
    fn masked_access(&mut self, name: &str, call: &Call, arguments: &[RuntimeValue]) -> Result<RuntimeValue, Stop> {
        let is_store = matches!(name, "masked.store" | "masked.scatter");
        let (last, place) = (arguments.len().checked_sub(1).filter(|last| *last >= 2), usize::from(is_store));
        let last = last.ok_or_else(|| not_modelled(name))?;
        let (data, mask) = if is_store { (0, last) } else { (last, last - 1) };
        let (lane_type, pointer_type) = (call.arguments[data].ty.scalar(), &call.arguments[place].ty);
        let align = match last {
            3 => arguments[place + 1].scalar().bits.word(),
            _ => call.argument_attributes[place].int("align").unwrap_or(1),
        };
        let stride = if pointer_type.lanes().is_some() { 0 } else { self.program.layout.store_size(lane_type) };
        let mut lanes = arguments[data].members().to_vec();
        for (index, lane) in lanes.iter_mut().enumerate() {
            if !self.decide(arguments[mask].lane(index))?.is_zero() {
                let start = self.address(pointer_type, arguments[place].lane(index), align.max(1))?;
                let address = start.wrapping_add(stride * index as u64);
                match is_store {
                    true => self.store(address, lane_type, lane)?,
                    false => *lane = self.load(address, lane_type, &Promises::default())?,
                }
            }
        }
        Ok(lanes.into_iter().collect())
    }
}

impl Scope<'_> {
    fn pure_intrinsic(
        &self,
        name: &str,
        instruction: &Instruction,
        call: &Call,
        arguments: &[RuntimeValue],
    ) -> Result<RuntimeValue, Stop> {
        let (ty, flags, layout) = (&instruction.ty, instruction.flags, &self.program.layout);
        let (Some(first), Some(last)) = (call.arguments.first(), call.arguments.last()) else {
            return Err(not_modelled(name));
        };
        let lanes = first.ty.lanes();
        match (name, arguments) {
            (
                "expect"
                | "expect.with.probability"
                | "annotation"
                | "ptr.annotation"
                | "ssa.copy"
                | "threadlocal.address"
                | "launder.invariant.group"
                | "strip.invariant.group",
                [value, ..],
            ) => Ok(value.clone()),
            // The optimiser decides these results, so any value is right.
            ("is.constant" | "objectsize", _) => self.program.filled(ty, &|width| {
                Scalar::exact(if width > 1 { Integer::mask(width) } else { Integer::ZERO })
                    .or_uncertain(Integer::mask(width))
            }),
            ("vector.reverse" | "experimental.vector.reverse", [vector]) => {
                Ok(vector.members().iter().rev().cloned().collect())
            }
            (_, [a, b]) if name.ends_with(".with.overflow") => {
                let width = layout.width(&first.ty);
                let part = |part: usize| {
                    RuntimeValue::of_lanes(lanes, |i| {
                        let both = integers::with_overflow(name, width, a.lane(i), b.lane(i));
                        both.map(|both| both[part].clone()).ok_or_else(|| not_modelled(name))
                    })
                };
                (0..2).map(part).collect()
            }
            ("frexp", [a]) => {
                let (unit, width) = (self.unit(&first.ty, flags)?, ty.member(1).map_or(32, |it| layout.width(it)));
                (0..2)
                    .map(|part| RuntimeValue::of_lanes(lanes, |i| Ok(unit.split(width, a.lane(i))[part].clone())))
                    .collect()
            }
            ("ldexp" | "powi", [a, exponent]) => {
                let (unit, width) = (self.unit(&first.ty, flags)?, layout.width(&last.ty));
                RuntimeValue::of_lanes(lanes, |i| Ok(unit.scale(name == "powi", a.lane(i), exponent.lane(i), width)))
            }
            ("sincos" | "modf", [a]) => {
                let unit = self.unit(&first.ty, flags)?;
                (0..2)
                    .map(|part| RuntimeValue::of_lanes(lanes, |i| Ok(unit.pair(name, a.lane(i))[part].clone())))
                    .collect()
            }
            (_, [.., vector]) if name.starts_with("vector.reduce.") => {
                // A sum or a product of floats has a start value.
                let start = arguments[..arguments.len() - 1].iter();
                let mut terms = start.chain(vector.members()).map(|term| term.scalar().clone());
                let (op, first) = (&name["vector.reduce.".len()..], terms.next().unwrap_or(Scalar::POISON));
                terms.try_fold(first, |a, b| self.reduce(op, flags, last.ty.scalar(), &a, &b)).map(RuntimeValue::from)
            }
            _ => RuntimeValue::of_lanes(ty.lanes(), |i| {
                let operands: SmallVec<[&Scalar; 3]> = arguments.iter().map(|argument| argument.lane(i)).collect();
                let result = self.lane_intrinsic(name, flags, &first.ty, layout.width(ty), &operands)?;
                let is_rough = instruction.metadata.get("fpmath").is_some();
                Ok(if is_rough { result.or_uncertain(Integer::mask(layout.width(ty))) } else { result })
            }),
        }
    }

    /// Evaluates an intrinsic on one lane. `ty` is the type of the first operand, and `width` is the width of the
    /// result.
    fn lane_intrinsic(
        &self,
        name: &str,
        flags: Flags,
        ty: &Type,
        width: u32,
        operands: &[&Scalar],
    ) -> Result<Scalar, Stop> {
        let result = match ty.scalar() {
            Type::Float(_) => self.unit(ty, flags)?.intrinsic(name, width, operands),
            Type::Int(_) | Type::Pointer(_) if width > 0 => {
                integers::intrinsic(name, self.program.layout.width(ty), width, operands)
            }
            _ => None,
        };
        result.ok_or_else(|| not_modelled(name))
    }

    fn reduce(&self, op: &str, flags: Flags, ty: &Type, a: &Scalar, b: &Scalar) -> Result<Scalar, Stop> {
        let width = self.program.layout.width(ty);
        match (op.parse::<BinaryOp>(), op) {
            (Ok(op), _) if op.is_float() => Ok(self.unit(ty, flags)?.binary(op, a, b)),
            (Ok(op), _) => integers::binary(op, flags, width, a, b),
            (_, "fmax") => self.lane_intrinsic("maxnum", flags, ty, width, &[a, b]),
            (_, "fmin") => self.lane_intrinsic("minnum", flags, ty, width, &[a, b]),
            _ => self.lane_intrinsic(op.trim_start_matches('f'), flags, ty, width, &[a, b]),
        }
    }
}
