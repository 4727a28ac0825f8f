//! Reads the machine code that ptxas made, and restates it as PTX for the [machine](super::machine). It does no I/O.
//! docs/sass.md says what it covers.
//!
//! Each SASS instruction becomes a few PTX instructions on registers of the same names. So machine code shares the
//! machine's memory, scheduler and arithmetic, and this folder holds only a reader and the meaning of each opcode.

mod cubin;
mod lift;
mod listing;
mod mentions;
mod operand;
mod shared;

use crate::execution::machine::{PtxProgram, Space, Symbol};
use crate::languages::Sm;
use cubin::Cubin;

/// The oldest target whose opcodes are known. Pascal and Volta have other ones.
pub const OLDEST_TARGET: u16 = 75;

/// The variable that is a block's whole shared memory, and the one that is the constant bank of the module's variables.
/// Each starts at address 0 of its space, as on the GPU.
pub const SHARED_MEMORY: &str = "$shared";
pub const CONSTANT_MEMORY: &str = "$constants";

/// A cubin, restated as PTX. Before each instruction's PTX stands a comment with its offset and its text.
pub struct MachineCode {
    pub ptx: String,
    pub kernels: Vec<Kernel>,
    /// Each constant variable, with its offset in [`CONSTANT_MEMORY`].
    pub constants: Vec<(String, u64)>,
}

pub struct Kernel {
    pub name: String,
    /// Each shared variable that the kernel names, dynamic ones too, with its offset in [`SHARED_MEMORY`]. A kernel whose
    /// layout is not certain has none, and stops at once as unsupported.
    pub shared: Vec<(String, u64)>,
}

impl MachineCode {
    /// Reads the cubin that ptxas made of `ptx`, with its listing from `nvdisasm --print-code`. The error
    /// completes "the machine code …".
    pub fn read(ptx: &str, cubin: &[u8], listing: &str, sm: Sm) -> Result<Self, String> {
        if sm.number < OLDEST_TARGET {
            return Err(format!("is for {sm}, and only that of sm_{OLDEST_TARGET} and later can be run"));
        }
        let cubin = Cubin::parse(cubin).map_err(|why| format!("cannot be read: {why}"))?;
        Ok(lift::module(&cubin, &listing::parse(listing), ptx, sm))
    }

    /// The address that a symbol of the PTX must have, if the machine code relies on one.
    pub fn address_of(symbol: &Symbol) -> Option<u64> {
        [SHARED_MEMORY, CONSTANT_MEMORY].contains(&symbol.name).then(|| symbol.space.map_or(0, Space::window))
    }

    pub fn load(&self) -> PtxProgram {
        PtxProgram::load(&self.ptx, Self::address_of)
    }

    /// The offset and the text of the SASS instruction that a position in the PTX belongs to.
    pub fn instruction_at(&self, position: usize) -> Option<&str> {
        let (_, comment) = self.ptx.get(..position)?.rsplit_once(lift::COMMENT)?;
        comment.lines().next()
    }
}
