//! What attributes and metadata promise about a value. A broken promise is poison or undefined behaviour.

use super::instruction::float_unit;
use super::{Integer, IrProgram, RuntimeValue, Scalar, Stop, Thread};
use crate::languages::ir::{Argument, Attachments, Attributes, Metadata, Operand, Type};

/// A half-open range of integers, which may wrap around.
pub type Range = (Integer, Integer);

/// The names in `nofpclass(…)`, with their bits in the mask of `llvm.is.fpclass`.
const CLASSES: [(&str, u32); 16] = [
    ("all", 0x3ff),
    ("nan", 0x3),
    ("snan", 0x1),
    ("qnan", 0x2),
    ("inf", 0x204),
    ("ninf", 0x4),
    ("pinf", 0x200),
    ("norm", 0x108),
    ("nnorm", 0x8),
    ("pnorm", 0x100),
    ("sub", 0x90),
    ("nsub", 0x10),
    ("psub", 0x80),
    ("zero", 0x60),
    ("nzero", 0x20),
    ("pzero", 0x40),
];

#[derive(Default)]
pub struct Promises {
    /// The value lies in one of these ranges, unless there are none.
    pub ranges: Vec<Range>,
    pub align: Option<u64>,
    pub is_nonnull: bool,
    is_defined: bool,
    excluded_classes: u32,
    /// How many bytes may be read, unless the pointer is null.
    readable: Option<u64>,
}

fn range(bounds: [&Operand; 2]) -> Option<Range> {
    Some((bounds[0].unsigned()?.into(), bounds[1].unsigned()?.into()))
}

impl Promises {
    pub fn of_attributes(attributes: &Attributes) -> Self {
        let mut promises = Self::default();
        for attribute in attributes.iter() {
            match (&*attribute.name, &attribute.argument) {
                ("noundef", _) => promises.is_defined = true,
                ("nonnull", _) => promises.is_nonnull = true,
                ("align", Argument::Int(align)) => promises.align = Some(*align),
                ("dereferenceable", Argument::Int(size)) => {
                    (promises.readable, promises.is_nonnull, promises.is_defined) = (Some(*size), true, true)
                }
                ("dereferenceable_or_null", Argument::Int(size)) => promises.readable = Some(*size),
                ("range", Argument::Range(bounds)) => promises.ranges.extend(range(bounds.each_ref())),
                ("nofpclass", Argument::Words(words)) => {
                    let named = CLASSES.iter().filter(|(name, _)| words.split(' ').any(|word| word == *name));
                    promises.excluded_classes = named.fold(0, |all, (_, bits)| all | bits);
                }
                _ => {}
            }
        }
        promises
    }

    pub fn of_metadata(program: &IrProgram, attachments: &Attachments) -> Self {
        let mut promises = Self::default();
        for (kind, node) in &attachments.0 {
            let operands = || {
                program.module.metadata.members(node).iter().filter_map(|member| match member {
                    Metadata::Value(operand) => Some(operand),
                    _ => None,
                })
            };
            let number = || operands().next().and_then(Operand::unsigned).map(|number| number as u64);
            match &**kind {
                "noundef" => promises.is_defined = true,
                "nonnull" => promises.is_nonnull = true,
                "align" => promises.align = number(),
                "dereferenceable" => (promises.readable, promises.is_nonnull) = (number(), true),
                "dereferenceable_or_null" => promises.readable = number(),
                "nofpclass" => promises.excluded_classes = number().unwrap_or(0) as u32,
                "range" => {
                    let pairs = operands().step_by(2).zip(operands().skip(1).step_by(2));
                    promises.ranges.extend(pairs.filter_map(|(low, high)| range([low, high])));
                }
                _ => {}
            }
        }
        promises
    }

    /// Whether a value that is neither poison nor `undef` can break these promises.
    pub(super) fn limits_bits(&self) -> bool {
        !self.ranges.is_empty() || self.is_nonnull || self.align.is_some() || !self.is_about_bits_alone()
    }

    /// Whether [`Self::allow_bits`] checks all of these promises.
    pub(super) fn is_about_bits_alone(&self) -> bool {
        self.excluded_classes == 0 && self.readable.is_none()
    }

    pub(super) fn allow_bits(&self, bits: &Integer) -> bool {
        let contains =
            |(low, high): &Range| if low < high { low <= bits && bits < high } else { low <= bits || bits < high };
        (self.ranges.is_empty() || self.ranges.iter().any(contains))
            && !(self.is_nonnull && bits.is_zero())
            && self.align.is_none_or(|align| bits.word().is_multiple_of(align))
    }

    fn allow(&self, ty: &Type, value: &Scalar) -> bool {
        let class = || float_unit(ty, Default::default()).map_or(0, |unit| unit.number(value).class());
        self.allow_bits(&value.bits) && (self.excluded_classes == 0 || self.excluded_classes & class() == 0)
    }
}

impl Thread<'_, '_> {
    pub(super) fn hold_to_attributes(
        &mut self,
        attributes: &Attributes,
        ty: &Type,
        value: RuntimeValue,
    ) -> Result<RuntimeValue, Stop> {
        match attributes.iter().next() {
            Some(_) => self.hold_to(&Promises::of_attributes(attributes), ty, value),
            None => Ok(value),
        }
    }

    pub(super) fn hold_to(
        &mut self,
        promises: &Promises,
        ty: &Type,
        mut value: RuntimeValue,
    ) -> Result<RuntimeValue, Stop> {
        if !value.all(&|scalar| promises.allow(ty, scalar)) {
            value = value.zip(&value, &|scalar, _| scalar.clone().poison_if(!promises.allow(ty, scalar)));
        }
        if promises.is_defined && !value.all(&Scalar::is_defined) {
            return Err(Stop::Undefined("poison or undef where `noundef` forbids it"));
        }
        if let Some(size) = promises.readable
            && !value.scalar().bits.is_zero()
        {
            let address = self.address(ty, value.scalar(), 1)?;
            if self.memory.object(address).is_none_or(|object| size > object.end() - address) {
                return Err(Stop::Undefined("a pointer that is not dereferenceable"));
            }
        }
        Ok(value)
    }
}
