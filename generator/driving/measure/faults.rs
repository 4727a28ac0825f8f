//! The calls for which even the reference's PTX is wrong, so that nothing may be derived from it. `lower` rewrites them
//! in a module. A shim reaches hosts that `lower` never sees, so it may not make them.

use crate::languages::IrType;
use crate::shims::spec::Call;

#[derive(Clone, Copy, PartialEq)]
pub enum Fault {
    /// Every LLVM that has the 64-bit rotates takes their amount modulo 32.
    RotateAmount,
    /// The scoped atomics accept a pointer in this address space, but their instructions take a generic address.
    AddressSpace(u32),
    /// ptxas misreads the width of a clamped extension if that is a constant of 32 or more.
    WholeWidth,
}

impl Fault {
    pub fn of(call: &Call) -> Option<Self> {
        match (call.name.strip_prefix("llvm.nvvm.")?, &call.arguments[..]) {
            ("rotate.b64" | "rotate.right.b64", _) => Some(Self::RotateAmount),
            (name, [(IrType::Pointer(space @ 2..), _), ..])
                if name.starts_with("atomic.") && name.contains(".gen.") =>
            {
                Some(Self::AddressSpace(*space))
            }
            ("sext.clamp" | "zext.clamp", [(IrType::Int(32), _), (_, Some(..0 | 32..))]) => Some(Self::WholeWidth),
            _ => None,
        }
    }

    /// Says why a shim cannot make the call, and what it can do instead.
    pub(super) fn explain(self, call: &Call) -> String {
        let why = match self {
            Self::RotateAmount => "LLVM takes its amount modulo 32; rotate with shifts",
            Self::AddressSpace(_) => "LLVM takes its pointer for a generic one; cast the pointer first",
            Self::WholeWidth => "ptxas misreads a constant width of 32 or more; use the operand as it is",
        };
        format!("a shim cannot call `{}`, since {why}", call.name)
    }
}
