//! The interface between a thread that runs alone and the rest of the GPU. It supplies what the thread reads from
//! outside, and records the thread's effects.

use super::value::Word;
use crate::languages::consistency::Consistency;

/// How an instruction that one thread cannot execute alone may be moved or dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Opacity {
    /// The instruction has no effect, and its results depend on its operands alone: a texture read, an unmodelled
    /// conversion.
    Pure,
    /// The instruction is pure, but the whole warp must execute it together: `mma`, `ldmatrix`, `wmma.load`,
    /// `movmatrix`.
    Collective,
    /// The instruction has an effect or gives a new result each time: barriers, `shfl`, `vote`, `cp.async`, `mbarrier`,
    /// clocks.
    Ordered,
    /// A call of a function that the module only declares.
    Call,
}

/// A memory access whose place among the events matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Access {
    /// `ld.volatile`, `ld.mmio`, or a load with an ordering.
    Load,
    Store,
    /// `atom` or `red`.
    Update,
}

pub trait Environment {
    /// Reads a special register by its name without the `%`, such as `tid.x`, `laneid` or `smid`.
    fn special_register(&mut self, name: &str) -> Word;

    /// Fills in the results, which the caller cuts to their registers' widths. Returns whether the thread goes on.
    ///
    /// `name` is the opcode without its state space, or the callee. Operands are cut to their types' widths, and
    /// addresses are generic. A call's operands and results are its parameters' bytes, eight to a word.
    fn opaque(&mut self, name: &str, opacity: Opacity, operands: &[Word], results: &mut [Word]) -> bool;

    /// The number of bytes behind the next call's last operand that count as operands too, as the values of `vprintf`
    /// do.
    fn buffer_size(&self) -> usize {
        0
    }

    /// Whether `abs` and `neg` of a NaN give the GPU's bits without marking them uncertain, which exposes code that
    /// relies on the NaN's bits.
    fn shows_lost_nans(&self) -> bool {
        false
    }

    /// Whether a branch, a guard or an address that rests on undefined bits counts as [a guess](Self::guessed) too.
    fn doubts_garbage(&self) -> bool {
        false
    }

    /// Reports a volatile or atomic access that the machine has made, at a generic address.
    fn access(&mut self, _access: Access, _address: u64, _size: usize, _consistency: Consistency) {}

    /// Reports a `fence` or a `membar` of any kind.
    fn fence(&mut self, _consistency: Consistency) {}

    /// Reports that a branch, a guard or an address rested on uncertain bits, so another right run may go another way.
    fn guessed(&mut self);
}

/// The environment of a thread that should need none. It halts the thread at any opaque instruction.
#[derive(Default)]
pub struct Isolated {
    /// Whether the thread read a special register or took a path that rests on uncertain bits.
    pub is_indeterminate: bool,
}

impl Environment for Isolated {
    fn special_register(&mut self, _: &str) -> Word {
        self.is_indeterminate = true;
        Word::exact(0)
    }

    fn opaque(&mut self, _: &str, _: Opacity, _: &[Word], _: &mut [Word]) -> bool {
        false
    }

    fn guessed(&mut self) {
        self.is_indeterminate = true;
    }
}
