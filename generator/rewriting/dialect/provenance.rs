//! Tells a module's front end by what it left there.

use crate::base::finding::Place;
use crate::shims::spec::Dialect;
use serde::{Deserialize, Serialize};

/// The `!llvm.ident` of the compiler that NVIDIA built libdevice with. A module that links libdevice inherits this and
/// `!nvvmir.version`.
const LIBDEVICE_IDENTITY: &str = "clang version 3.";

/// MLIR gives this name to each module that it translates to LLVM IR.
const MLIR_SOURCE: &str = "LLVMDialectModule";

/// The front end that wrote a module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Author {
    /// Clang in its CUDA mode, which alone sets the flag `nvvm-reflect-ftz`.
    CudaClang,
    Clang,
    Julia,
    Triton,
    /// A front end that writes for libNVVM, such as Numba.
    Nvvm,
    Rustc,
    Unknown,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Provenance {
    /// The strings of `!llvm.ident`.
    pub identities: Vec<String>,
    pub units: Vec<Unit>,
    pub source_file: String,
    /// The number of operands of each `!nvvmir.version` node.
    pub nvvm_versions: Vec<usize>,
    /// Whether the module has the flag `nvvm-reflect-ftz`, which libNVVM takes as an option instead.
    pub configures_libdevice: bool,
    pub defines_libdevice: bool,
    pub is_julia: bool,
    /// The place of the first `seq_cst` update, if the module is from clang's CUDA mode.
    pub sequential_update: Option<Place>,
}

/// A compile unit of the debug information.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unit {
    pub producer: String,
    /// Whether the unit describes variables and types as well as lines.
    pub is_full: bool,
}

impl Provenance {
    pub fn author(&self) -> Author {
        let is_libdevices = |identity: &String| identity.starts_with(LIBDEVICE_IDENTITY);
        let has_identity = |mark: &str| self.identities.iter().any(|it| it.contains(mark) && !is_libdevices(it));
        let is_producer = |name: &str| self.units.iter().any(|unit| unit.producer == name);
        let has_libdevice = self.defines_libdevice || self.identities.iter().any(is_libdevices);
        // libdevice's node has two numbers. Numba and Rust-CUDA add two for the debug information.
        let has_own_version = self.nvvm_versions.iter().any(|numbers| *numbers > 2 || !has_libdevice);
        if has_identity("clang version") {
            if self.configures_libdevice { Author::CudaClang } else { Author::Clang }
        } else if self.is_julia || is_producer("julia") {
            Author::Julia
        } else if is_producer("triton") || (self.source_file == MLIR_SOURCE && self.configures_libdevice) {
            Author::Triton
        } else if has_own_version && !self.configures_libdevice {
            Author::Nvvm
        } else if has_identity("rustc version") {
            Author::Rustc
        } else {
            Author::Unknown
        }
    }

    /// Whether the front end gives this shared variable zeros where it means no initial value. CUDA.jl does so for a
    /// `CuStaticSharedArray`, and cuda-oxide, which signs nothing, for a `SharedArray`.
    pub fn has_placeholder_zeros(&self, variable: &str) -> bool {
        (self.author() == Author::Julia && variable.starts_with("shmem"))
            || variable.strip_prefix("__shared_mem_").is_some_and(|number| number.parse::<u64>().is_ok())
    }

    /// Whether the module shows any trace of a compiler, unlike IR that was written by hand.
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

    /// Chooses the module's dialect. `cuda` is never guessed, since a true `seq_cst` looks the same, and a stated
    /// `cuda` is ignored for a front end that is known to have no CUDA atomics.
    pub fn dialect(&self, stated: Option<Dialect>) -> Dialect {
        let author = self.author();
        let may_be_cuda = matches!(author, Author::CudaClang | Author::Clang | Author::Unknown);
        match (stated, author) {
            (Some(stated), _) if stated != Dialect::Cuda || may_be_cuda => stated,
            (_, Author::Nvvm) => Dialect::Nvvm,
            (_, Author::Triton) => Dialect::Triton,
            _ => Dialect::Llvm,
        }
    }
}
