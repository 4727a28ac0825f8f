//! The reductions of `redux`.

use super::code::Update;
use super::float::{FloatKind, FloatOp};
use super::format::Format;
use super::memory::Space;
use super::modifiers::Modifiers;
use super::types::Type;
use super::value::Word;

#[derive(Clone, Copy, Debug)]
pub struct Reduction(Update);

impl Reduction {
    pub fn parse(ty: Type, modifiers: &mut Modifiers) -> Option<Self> {
        match modifiers.take(|name| Update::parse(name, ty))? {
            Update::Float(op) if op.format == Format::F32 && ty.lanes == 1 && op.kind != FloatKind::Add => {
                let (takes_magnitudes, propagates_nan) = (modifiers.flag("abs"), modifiers.flag("NaN"));
                Some(Self(Update::Float(FloatOp { takes_magnitudes, propagates_nan, ..op })))
            }
            update @ Update::Integer(_) if ty.width() == 32 => Some(Self(update)),
            _ => None,
        }
    }

    /// Reduces the values of one or more lanes.
    pub fn apply(&self, values: &[Word]) -> Word {
        // The first float is also combined with itself, so that even a single value loses its sign under `.abs`, or its
        // payload if it is a NaN.
        let others = if matches!(self.0, Update::Float(_)) { values } else { &values[1..] };
        others.iter().fold(values[0], |total, value| self.0.apply(total, *value, Space::Shared).truncated(32))
    }
}
