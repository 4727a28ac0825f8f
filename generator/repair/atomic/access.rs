//! What an atomic instruction asks for.

use crate::llvm::{Opcode, Value};
use crate::repair::support::{listing, operation};
use crate::spec::{IrType, Sm};
use std::fmt;

#[derive(Clone, PartialEq)]
pub enum Kind {
    Fence,
    Load,
    Store,
    CompareExchange,
    /// With its operation, such as `add`.
    Update(String),
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Scope {
    Thread,
    Block,
    Cluster,
    Device,
    System,
}

impl Scope {
    pub const SHARED_BY_THREADS: [Self; 4] = [Self::Block, Self::Cluster, Self::Device, Self::System];

    /// A name that another target gave its scopes gets the widest, which is always right.
    fn named(name: &str, sm: Sm) -> Self {
        match name {
            "singlethread" => Self::Thread,
            "block" => Self::Block,
            "cluster" if sm.number >= 90 => Self::Cluster,
            // On a GPU without clusters each block is one.
            "cluster" => Self::Block,
            "device" => Self::Device,
            _ => Self::System,
        }
    }

    pub fn ptx(self) -> &'static str {
        ["cta", "cta", "cluster", "gpu", "sys"][self as usize]
    }
}

const ORDERINGS: [&str; 6] = ["unordered", "monotonic", "acquire", "release", "acq_rel", "seq_cst"];

pub struct Access {
    pub kind: Kind,
    /// Of the value in memory.
    pub ty: IrType,
    pub space: u32,
    pub alignment: u32,
    pub scope: Scope,
    /// The scope and orderings as they were written.
    written: String,
    is_volatile: bool,
}

impl Access {
    /// `None` for a type such as `fp128`, which the GPU cannot compute with.
    pub fn of(instruction: Value, space: u32, sm: Sm) -> Option<Self> {
        let text = instruction.outline_text();
        let words: Vec<&str> = listing::pieces(&text).filter(|piece| ![" ", "(", ")"].contains(piece)).collect();
        let after = |word: &str| {
            words.iter().skip_while(|found| **found != word).skip(1).find(|found| **found != "volatile").copied()
        };
        let operands = instruction.operands();
        let (kind, ty) = match instruction.opcode()? {
            Opcode::FENCE => (Kind::Fence, instruction.ty()),
            Opcode::LOAD => (Kind::Load, instruction.ty()),
            Opcode::STORE => (Kind::Store, operands[0].ty()),
            Opcode::ATOMIC_CMP_XCHG => (Kind::CompareExchange, operands[1].ty()),
            _ => (Kind::Update(after("atomicrmw")?.to_owned()), instruction.ty()),
        };
        let scope = after("syncscope").map(|name| format!("syncscope({name})"));
        let orderings = words.iter().filter(|word| ORDERINGS.contains(word)).map(|word| (*word).to_owned());
        Some(Self {
            kind,
            ty: operation::value_type(ty)?,
            space,
            alignment: after("align").and_then(|number| number.parse().ok()).unwrap_or(1),
            scope: Scope::named(after("syncscope").unwrap_or_default().trim_matches('"'), sm),
            written: itertools::join(scope.into_iter().chain(orderings), " "),
            is_volatile: words.contains(&"volatile"),
        })
    }

    /// The pointer, then the values.
    pub fn inputs(instruction: Value) -> Vec<Value> {
        let mut inputs = instruction.operands();
        if instruction.opcode() == Some(Opcode::STORE) {
            inputs.reverse();
        }
        inputs
    }

    pub fn bits(&self) -> u32 {
        self.ty.bits().unwrap_or(64)
    }

    fn is_ordered(&self, orderings: &[&str]) -> bool {
        self.scope != Scope::Thread && self.written.split(' ').any(|word| orderings.contains(&word))
    }

    pub fn is_sequential(&self) -> bool {
        self.is_ordered(&["seq_cst"])
    }

    pub fn acquires(&self) -> bool {
        self.kind != Kind::Store && self.is_ordered(&["acquire", "acq_rel", "seq_cst"])
    }

    pub fn releases(&self) -> bool {
        self.kind != Kind::Load && self.is_ordered(&["release", "acq_rel", "seq_cst"])
    }

    /// It must only not tear, as no aligned access of up to 64 bits does.
    pub fn is_unordered(&self) -> bool {
        self.written.ends_with("unordered")
    }

    /// A module that does this access alone.
    pub fn probe(&self) -> String {
        let Self { ty, written, alignment, .. } = self;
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
        let Self { ty, written, .. } = self;
        match &self.kind {
            Kind::Fence => write!(f, "`fence {written}`"),
            Kind::Load => write!(f, "`load atomic {ty} {written}`"),
            Kind::Store => write!(f, "`store atomic {ty} {written}`"),
            Kind::CompareExchange => write!(f, "`cmpxchg {ty} {written}`"),
            Kind::Update(verb) => write!(f, "`atomicrmw {verb} {ty} {written}`"),
        }
    }
}
