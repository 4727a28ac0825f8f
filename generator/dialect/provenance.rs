//! Tells a module's front end by what it left there.

use crate::finding::Place;
use crate::spec::Dialect;
use serde::{Deserialize, Serialize};

/// The compiler that NVIDIA built libdevice with. A module that links libdevice inherits this and `!nvvmir.version`.
const LIBDEVICE_IDENTITY: &str = "clang version 3.";

/// These sign only their debug information, and hand their modules to LLVM's own back end.
const PRODUCERS_FOR_LLVM: [&str; 2] = ["triton", "julia"];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Provenance {
    /// The strings of `!llvm.ident`.
    pub identities: Vec<String>,
    pub units: Vec<Unit>,
    /// How many numbers each node of `!nvvmir.version` has.
    pub nvvm_versions: Vec<usize>,
    /// Whether it has the flag `nvvm-reflect-ftz`, which libNVVM takes as an option instead.
    pub configures_libdevice: bool,
    pub defines_libdevice: bool,
    pub is_julia: bool,
    /// The first `seq_cst` update, in a module from clang's CUDA mode.
    pub sequential_update: Option<Place>,
}

/// A compile unit of the debug information.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unit {
    pub producer: String,
    /// Whether it describes variables and types, and not only lines.
    pub is_full: bool,
}

impl Provenance {
    fn is_from_clang(&self) -> bool {
        self.identities.iter().any(|it| it.contains("clang version") && !it.starts_with(LIBDEVICE_IDENTITY))
    }

    /// Clang sets that flag only for CUDA's device code.
    pub fn is_from_cuda_clang(&self) -> bool {
        self.is_from_clang() && self.configures_libdevice
    }

    pub fn is_from_triton(&self) -> bool {
        self.units.iter().any(|unit| unit.producer == "triton")
    }

    /// Whether any compiler has signed it.
    pub fn is_compiled(&self) -> bool {
        !(self.identities.is_empty() && self.units.is_empty() && self.nvvm_versions.is_empty())
            || self.configures_libdevice
            || self.is_julia
    }

    pub fn has_debug_information(&self) -> bool {
        !self.units.is_empty()
    }

    pub fn asks_for_debugging(&self) -> bool {
        self.units.iter().any(|unit| unit.is_full)
    }

    /// CUDA is never guessed, since true `seq_cst` looks the same.
    pub fn dialect(&self) -> Dialect {
        let is_for_llvm = self.is_from_clang()
            || self.is_julia
            || self.configures_libdevice
            || self.units.iter().any(|unit| PRODUCERS_FOR_LLVM.contains(&&*unit.producer));
        let has_libdevice =
            self.defines_libdevice || self.identities.iter().any(|identity| identity.starts_with(LIBDEVICE_IDENTITY));
        // libdevice's node has two numbers. Numba and Rust-CUDA add two for the debug information.
        let has_own_version = self.nvvm_versions.iter().any(|numbers| *numbers > 2 || !has_libdevice);
        if has_own_version && !is_for_llvm { Dialect::Nvvm } else { Dialect::Llvm }
    }
}
