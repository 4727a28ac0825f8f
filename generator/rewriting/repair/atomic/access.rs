//! Describes what an atomic instruction or a fence asks for.

use crate::languages::consistency::{Ordering, Scope};
use crate::languages::{IrType, Sm, Space, ir};
use crate::rewriting::llvm::{AtomicKeywords, Opcode, Value};
use crate::rewriting::repair::support::denormals::Flushing;
use crate::rewriting::repair::support::operation;
use std::fmt;

/// LLVM's mark for an update that may treat subnormals as the GPU's instruction does, such as CUDA's `atomicAdd`.
pub const IGNORES_DENORMAL_MODE: &str = "atomic.ignore.denormal.mode";

#[derive(Clone, PartialEq)]
pub enum Kind {
    Fence,
    Load,
    Store,
    CompareExchange,
    /// An `atomicrmw` with its operation, such as `add`.
    Update(String),
}

pub struct Access {
    pub kind: Kind,
    /// The type of the value in memory.
    pub ty: IrType,
    pub space: u32,
    pub alignment: u32,
    pub scope: Scope,
    pub scope_name: Option<String>,
    pub orderings: Vec<Ordering>,
    pub is_volatile: bool,
    /// Whether the access adds `float`s whose subnormals must be kept, in memory where `atom.add.f32` may flush them.
    pub keeps_subnormals: bool,
}

impl Access {
    /// Describes an atomic instruction. Returns `None` for a type such as `fp128`, which the GPU cannot compute with,
    /// and for an `elementwise` update, which is left to a back end that knows of those.
    pub fn of(instruction: Value, space: u32, sm: Sm) -> Option<Self> {
        let AtomicKeywords { operation: verb, is_elementwise, scope, orderings } = instruction.atomic_keywords();
        let operands = instruction.operands();
        let (kind, ty) = match instruction.opcode()? {
            Opcode::FENCE => (Kind::Fence, instruction.ty()),
            Opcode::LOAD => (Kind::Load, instruction.ty()),
            Opcode::STORE => (Kind::Store, operands[0].ty()),
            Opcode::ATOMIC_CMP_XCHG => (Kind::CompareExchange, operands[1].ty()),
            _ if is_elementwise => return None,
            _ => (Kind::Update(verb?), instruction.ty()),
        };
        let ty = operation::value_type(ty)?;
        let keeps_subnormals = matches!(&kind, Kind::Update(verb) if verb == "fadd")
            && *operation::scalar(&ty) == IrType::FLOAT
            && space != Space::Shared.number()
            && !instruction.has_metadata_named(IGNORES_DENORMAL_MODE)
            && !Flushing::of(instruction.function()?).float;
        Some(Self {
            kind,
            ty,
            keeps_subnormals,
            space,
            alignment: instruction.access_alignment(),
            scope: match Scope::from_ir(scope.as_deref()) {
                // On a GPU without clusters each block is one.
                Scope::Cluster if sm.number < 90 => Scope::Block,
                other => other,
            },
            scope_name: scope,
            orderings,
            is_volatile: instruction.is_volatile(),
        })
    }

    /// Returns an atomic instruction's pointer, followed by its values.
    pub fn inputs(instruction: Value) -> Vec<Value> {
        let mut inputs = instruction.operands();
        if instruction.opcode() == Some(Opcode::STORE) {
            inputs.reverse();
        }
        inputs
    }

    pub fn bits(&self) -> u32 {
        self.ty.bits().unwrap_or(64) as u32
    }

    /// Whether the access is an `atomicrmw fadd`.
    pub fn is_addition(&self) -> bool {
        matches!(&self.kind, Kind::Update(verb) if verb == "fadd")
    }

    fn is_ordered(&self, is_enough: impl Fn(Ordering) -> bool) -> bool {
        self.scope != Scope::Thread && self.orderings.iter().copied().any(is_enough)
    }

    pub fn is_sequential(&self) -> bool {
        self.is_ordered(|ordering| ordering == Ordering::SeqCst)
    }

    pub fn acquires(&self) -> bool {
        self.kind != Kind::Store && self.is_ordered(Ordering::acquires)
    }

    pub fn releases(&self) -> bool {
        self.kind != Kind::Load && self.is_ordered(Ordering::releases)
    }

    /// Whether the access only has to be indivisible, as every aligned access of up to 64 bits is.
    pub fn is_unordered(&self) -> bool {
        self.orderings == [Ordering::Unordered]
    }

    /// The scope and the orderings, as IR spells them.
    fn keywords(&self) -> String {
        let scope = self.scope_name.iter().map(|name| format!("syncscope(\"{}\") ", ir::escape(name)));
        scope.chain([itertools::join(&self.orderings, " ")]).collect()
    }

    /// Writes a module that does nothing but this access.
    pub fn probe(&self) -> String {
        let (Self { ty, alignment, .. }, written) = (self, self.keywords());
        let (pointer, volatile) = (IrType::Pointer(self.space), if self.is_volatile { "volatile " } else { "" });
        let tail = format!("{written}, align {alignment}");
        let keep = format!("store {ty} %old, ptr %values");
        let access = match &self.kind {
            Kind::Fence => format!("fence {written}"),
            Kind::Load => format!("%old = load atomic {volatile}{ty}, {pointer} %a {tail}\n{keep}"),
            Kind::Store => format!("%b = load {ty}, ptr %values\nstore atomic {volatile}{ty} %b, {pointer} %a {tail}"),
            Kind::Update(verb) => format!(
                "%b = load {ty}, ptr %values\n%old = atomicrmw {volatile}{verb} {pointer} %a, {ty} %b {tail}\n{keep}"
            ),
            Kind::CompareExchange => format!(
                "%b = load {ty}, ptr %values\n%pair = cmpxchg {volatile}{pointer} %a, {ty} %b, {ty} zeroinitializer {tail}\n\
                 %old = extractvalue {{ {ty}, i1 }} %pair, 0\n{keep}"
            ),
        };
        format!("define void @probe({pointer} %a, ptr %values) {{\n{access}\nret void\n}}")
    }
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (ty, written) = (&self.ty, self.keywords());
        match &self.kind {
            Kind::Fence => write!(f, "`fence {written}`"),
            Kind::Load => write!(f, "`load atomic {ty} {written}`"),
            Kind::Store => write!(f, "`store atomic {ty} {written}`"),
            Kind::CompareExchange => write!(f, "`cmpxchg {ty} {written}`"),
            Kind::Update(verb) => write!(f, "`atomicrmw {verb} {ty} {written}`"),
        }
    }
}
