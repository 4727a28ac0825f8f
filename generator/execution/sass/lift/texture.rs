//! Reads of textures, which are opaque: their results are uncertain, and a launch stops at one.

use super::Lifter;
use super::memory::following;
use super::values::Width;
use crate::execution::sass::operand::Kind;

impl Lifter<'_> {
    /// `TEX [p,] upper, lower, …, shape [, mask]`. The first two channels in the mask go to `lower` and the register after
    /// it, and the others to `upper`.
    pub fn read_texture(&mut self) -> Option<()> {
        while self.modifiers.take(Some).is_some() {}
        let (flags, upper, lower) = (self.take_predicates(), self.take()?, self.take()?);
        let channels = match self.operands.back()?.kind {
            Kind::Integer(mask @ ..0x10) => mask.count_ones(),
            _ => 4,
        };
        self.operands.clear();
        let texel = self.word("tex.b32", &["0"]);
        for channel in 0..channels {
            self.set(&following(if channel < 2 { &lower } else { &upper }, channel % 2), Width::Word, &texel)?;
        }
        flags.iter().try_for_each(|flag| self.finish(flag, Width::Truth, "setp.ne.u32", &[&texel, "0"]))
    }
}
