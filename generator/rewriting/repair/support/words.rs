//! Holds a number or a vector of numbers in the integer registers that inline PTX takes.

use crate::rewriting::llvm::{Builder, Layout, Opcode, Type, Value};

/// The way in which the values of one type are divided among registers.
pub struct Words<'c> {
    whole: Type<'c>,
    /// The integer type of one register.
    pub word: Type<'c>,
    count: u32,
    /// Whether each register holds two 16-bit lanes.
    pub is_packed: bool,
}

impl<'c> Words<'c> {
    /// Divides a type among registers. With `may_pack`, an even number of 16-bit lanes is held in pairs.
    pub fn of(layout: &Layout, whole: Type<'c>, may_pack: bool) -> Self {
        let (lane_bits, lanes) = (layout.bits(whole.scalar()), whole.lanes().unwrap_or(1));
        let is_packed = may_pack && lane_bits == 16 && lanes % 2 == 0;
        let (bits, count) = if is_packed { (32, lanes / 2) } else { (lane_bits, lanes) };
        Self { whole, word: whole.integer(bits), count, is_packed }
    }

    fn carrier(&self) -> Type<'c> {
        if self.count == 1 { self.word } else { self.word.vector(self.count) }
    }

    pub fn split(&self, builder: &Builder<'c>, value: Value<'c>) -> Vec<Value<'c>> {
        let bits = builder.cast(Opcode::BIT_CAST, value, self.carrier());
        if self.count == 1 { vec![bits] } else { (0..self.count).map(|index| builder.extract(bits, index)).collect() }
    }

    /// Puts a value together from its words. This is the inverse of [`Self::split`].
    pub fn join(&self, builder: &Builder<'c>, words: &[Value<'c>]) -> Value<'c> {
        let insert = |vector, (index, word): (u32, &Value<'c>)| builder.insert(vector, index, *word);
        let bits = if self.count == 1 { words[0] } else { (0..).zip(words).fold(self.carrier().undefined(), insert) };
        builder.cast(Opcode::BIT_CAST, bits, self.whole)
    }
}
