//! What a worker is asked, in MessagePack over a socket. Each request is answered by a `Result<T, String>`.

use crate::languages::{PtxVersion, Sm};
use crate::rewriting::conservative::Form;
use crate::rewriting::passes::calls::Substitute;
use crate::rewriting::passes::linking;
use crate::rewriting::repair;
use crate::shims::dispatch::{DEFAULT_LEVEL, Target};
use crate::shims::spec::Dialect;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

/// A worker's first answer. The protocol may change with each version, so both sides must have the same.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Text that starts with this keeps its typed pointers. Those of any other module are read as opaque ones.
pub const TYPED_POINTERS: &str = "; typed pointers\n";

/// What the back end is told to compile for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Cpu {
    pub sm: Sm,
    pub ptx: PtxVersion,
    /// The code generator's optimisation level.
    pub level: u8,
}

impl Cpu {
    pub fn new(sm: Sm, ptx: PtxVersion) -> Self {
        Self { sm, ptx, level: DEFAULT_LEVEL }
    }
}

impl From<Target> for Cpu {
    fn from(target: Target) -> Self {
        Self { sm: target.cpu, ptx: target.backend_ptx, level: target.level }
    }
}

#[derive(Serialize, Deserialize)]
pub enum Request {
    /// Replaces the worker's module.
    Load {
        name: String,
        source: ByteBuf,
        cpu: Cpu,
    },
    ListIntrinsics,
    OnModule(Operation),
}

/// An operation on the loaded module. Each has a method of `RemoteModule`, which gives the type of its answer.
#[derive(Serialize, Deserialize)]
pub enum Operation {
    Triple,
    Provenance,
    DataLayout,
    Link { name: String, source: ByteBuf },
    Restate { source: ByteBuf, dialect: Dialect, sm: Sm },
    LinkLibraries(linking::Request),
    SettleWeakReferences { defined_later: Option<Vec<String>> },
    StripDebugInformation,
    InternaliseHidden,
    Undefined,
    HasInlineAssembly,
    Upgrades(ByteBuf),
    Rename(Vec<(String, String)>),
    AddAttributes(String),
    Override(String),
    Verify,
    RunPasses(String),
    FoldReflect(Sm, Vec<(String, u32)>),
    ListCalls,
    Declared(String),
    Annotate(Vec<(String, String)>),
    RemoveTags,
    SetHidden(Vec<String>, bool),
    Substitute(Vec<Substitute>),
    AllowOptimisation,
    Inline,
    Repair(repair::Request),
    MakeConservative(Vec<String>, Form),
    FindCulprit,
    Layouts { on_host: bool },
    EmitPtx,
    EmitBitcode,
    EmitText,
}
