//! The address spaces of a GPU, as LLVM numbers them and as PTX names them.

use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Space {
    Generic,
    Global,
    Shared,
    Constant,
    Local,
    /// The shared memory of any block of the cluster.
    Cluster,
    /// Blackwell's tensor memory, which has no generic addresses.
    Tensor,
}

impl Space {
    pub const ALL: [Self; 7] =
        [Self::Generic, Self::Global, Self::Shared, Self::Constant, Self::Local, Self::Cluster, Self::Tensor];

    /// Whether every GPU and every LLVM has this address space.
    pub fn is_universal(self) -> bool {
        self < Self::Cluster
    }

    pub fn name(self) -> &'static str {
        ["generic", "global", "shared", "constant", "local", "cluster", "tensor"][self as usize]
    }

    /// The number that LLVM's `addrspace` gives this space.
    pub fn number(self) -> u32 {
        [0, 1, 3, 4, 5, 7, 6][self as usize]
    }

    pub fn from_number(number: u32) -> Option<Self> {
        Self::ALL.into_iter().find(|space| space.number() == number)
    }

    /// The suffix that names this state space in a PTX opcode.
    pub fn ptx(self) -> &'static str {
        ["", ".global", ".shared", ".const", ".local", ".shared::cluster", ""][self as usize]
    }

    /// The suffix that a pointer in this space adds to a shim's name.
    pub fn suffix(self) -> &'static str {
        ["", "_global", "_shared", "_constant", "_local", "_cluster", "_tensor"][self as usize]
    }
}
