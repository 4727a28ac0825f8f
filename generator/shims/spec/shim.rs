//! A shim after expansion.

use super::behaviour::Tests;
use super::choice::ResolvedBodies;
use super::source::Location;
use super::{Body, Call, Callee, Effects, Guard, Immediate, Type};
use crate::languages::{IrType, Space};
use itertools::Itertools;

#[derive(Clone, Debug, Hash)]
pub struct Shim {
    pub name: String,
    pub family: String,
    pub doc: String,
    pub effects: Effects,
    /// Whether the shim's results may depend on the float modes of the kernel that calls it.
    pub follows_fast_math: bool,
    pub requires: Guard,
    /// The shim's variants, one for each address space.
    pub variants: Vec<Variant>,
    pub is_built_in: bool,
    /// A warning for the shim's author, with its place in the file.
    pub warning: Option<String>,
    pub location: Location,
}

/// A shim for one address space: one function in the generated code.
#[derive(Clone, Debug, Hash)]
pub struct Variant {
    /// The variant's function name in LLVM IR.
    pub symbol: String,
    /// The address space that the variant's `*T` pointers point into.
    pub space: Space,
    /// The parameters, with each array as its elements.
    pub params: Vec<Param>,
    pub results: Vec<Type>,
    /// Whether the results are the elements of one array.
    pub returns_array: bool,
    /// The allowed combinations of immediate values, each in parameter order. Without immediates there is one, which is
    /// empty.
    pub combinations: Vec<Vec<u32>>,
    pub lowerings: Vec<Lowering>,
    pub tests: Tests,
    pub(super) resolved: ResolvedBodies,
}

#[derive(Clone, Debug, Hash)]
pub struct Param {
    pub name: String,
    pub ty: Type,
    /// The name of the array that the parameter is an element of.
    pub array: Option<Box<str>>,
    pub immediate: Option<Immediate>,
    /// Whether the parameter is a pointer that the shim does not write through, though it has the effect `memory`.
    pub is_read_only: bool,
}

#[derive(Clone, Debug, Hash)]
pub struct Lowering {
    /// The lowering's position in the file's list, counted from 1.
    pub number: usize,
    pub when: Guard,
    pub kind: LoweringKind,
    pub native_only: bool,
    /// The code for each of the variant's combinations. A refusal has none.
    pub cases: Vec<Case>,
    /// The distinct intrinsic calls of all cases.
    pub calls: Vec<Call>,
    /// The symbols of the shims that the cases call.
    pub callees: Vec<String>,
    pub location: Location,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum LoweringKind {
    /// The lowering is written as `intrinsic`, `ptx` or `ir`.
    Native,
    Emulation,
    Refusal(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Case {
    pub body: Body,
    pub expectations: Expectations,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Expectations {
    pub expect: Vec<String>,
    pub forbid: Vec<String>,
}

impl Lowering {
    /// Whether the lowering is one intrinsic or one piece of inline PTX, which must then have all of the shim's
    /// effects.
    pub fn is_one_call(&self) -> bool {
        let is_one_call = |case: &Case| {
            let mut opcodes = case.body.code().instructions().map(|instruction| instruction.op.opcode());
            matches!(case.body.invocations().exactly_one(), Ok(call) if !matches!(call.callee, Callee::Shim(_)))
                && !opcodes.any(|opcode| ["load", "store", "atomicrmw", "cmpxchg", "fence"].contains(&opcode))
        };
        self.kind == LoweringKind::Native && self.cases.iter().all(is_one_call)
    }
}

impl Param {
    /// The name in the shim file: that of the array for an element, and else the parameter's own.
    pub fn declared_name(&self) -> &str {
        self.array.as_deref().unwrap_or(&self.name)
    }
}

impl Variant {
    /// The parameters as they are declared. Each group is one scalar, or the elements of one array.
    pub fn declared_params(&self) -> impl Iterator<Item = &[Param]> {
        self.params.chunk_by(|a, b| a.declared_name() == b.declared_name())
    }

    /// Splits a value for each of the parameters into the groups of [`Self::declared_params`].
    pub fn grouped<'a, T>(&'a self, mut values: &'a [T]) -> impl Iterator<Item = (&'a Param, &'a [T])> {
        self.declared_params().map(move |group| {
            let own;
            (own, values) = values.split_at_checked(group.len()).unwrap_or((&[], values));
            (&group[0], own)
        })
    }

    pub fn returns(&self) -> IrType {
        IrType::of_results(self.results.iter().map(Type::ir).collect())
    }

    pub fn immediates(&self) -> impl Iterator<Item = (&Param, &Immediate)> {
        self.params.iter().filter_map(|param| Some((param, param.immediate.as_ref()?)))
    }

    /// The value that a combination gives a parameter, if that is an immediate.
    pub fn value_of(&self, param: &str, combination: &[u32]) -> Option<u32> {
        self.immediates().zip(combination).find(|((immediate, _), _)| immediate.name == param).map(|(_, value)| *value)
    }

    /// The variant's symbol and function type in LLVM IR.
    pub fn ir_signature(&self) -> Call {
        let arguments = self.params.iter().map(|param| (param.ty.ir(), None)).collect();
        Call { name: self.symbol.clone(), returns: self.returns(), arguments }
    }

    /// The signature as a shim file writes it, such as `(address: *u16, expected: u16) -> u16`.
    pub fn signature(&self) -> String {
        let params = self.declared_params().map(|group| match &group[0] {
            Param { array: Some(name), ty, .. } => format!("{name}: [{ty}; {}]", group.len()),
            Param { name, ty, immediate: Some(_), .. } => format!("const {name}: {ty}"),
            Param { name, ty, .. } => format!("{name}: {ty}"),
        });
        let results = match &self.results[..] {
            [] => String::new(),
            all @ [first, ..] if self.returns_array => format!(" -> [{first}; {}]", all.len()),
            [one] => format!(" -> {one}"),
            several => format!(" -> ({})", itertools::join(several, ", ")),
        };
        format!("({}){results}", itertools::join(params, ", "))
    }
}
