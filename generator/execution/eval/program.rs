//! A module that is ready to run: its layout, its globals' addresses, and its compiled NVVM intrinsics.

use super::Stop;
use super::decode::DecodedBlock;
use super::float_operations::FloatMode;
use super::layout::DataLayout;
use super::native::{Compile, Natives};
use crate::base::finding::Place;
use crate::languages::ir::{Body, Instruction, LocalId, Module, Name, Type};
use rustc_hash::FxHashMap;
use std::cell::{Cell, OnceCell};

pub struct IrProgram<'a> {
    pub module: &'a Module,
    pub layout: DataLayout,
    pub(super) natives: Natives<'a>,
    /// The float mode of each function.
    pub(super) float_modes: Vec<FloatMode>,
    /// For each function, the locals that hold an address without being pointers, each with the pointer type that it is
    /// cast to.
    pub(super) cast_pointers: Vec<OnceCell<FxHashMap<LocalId, Type>>>,
}

/// The addresses of globals and allocas, which the IR leaves open.
pub struct Placement {
    /// The generic addresses of variables and functions.
    pub addresses: FxHashMap<Name, u64>,
    /// The functions' indices, by address.
    pub(super) functions: FxHashMap<u64, usize>,
    /// With a seed of 0, allocas are well aligned and ascend. Any other seed scatters them.
    pub(super) stack_seed: u64,
    /// The decoded blocks of each function. They are kept here since their constants hold this placement's addresses.
    pub(super) decoded: Vec<OnceCell<Box<[OnceCell<DecodedBlock>]>>>,
    /// The number of threads that have run with this placement.
    pub(super) threads: Cell<u64>,
}

/// The position of an instruction in its module.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Location {
    pub function: usize,
    pub block: usize,
    pub index: usize,
}

impl<'a> IrProgram<'a> {
    pub fn new(module: &'a Module, compile: &'a Compile<'a>) -> Self {
        let layout = DataLayout::new(module.data_layout.as_deref().unwrap_or_default());
        let float_modes =
            module.functions.values().map(|function| FloatMode::of_function(&function.attributes)).collect();
        let cast_pointers = module.functions.keys().map(|_| OnceCell::new()).collect();
        Self { module, layout, float_modes, cast_pointers, natives: Natives::new(compile) }
    }

    pub fn body(&self, function: usize) -> Result<&'a Body, Stop> {
        let function = &self.module.functions[function];
        match &function.body {
            Some(Ok(body)) => Ok(body),
            Some(Err(error)) => Err(Stop::Unsupported(format!("`{}` cannot be read: {error}", function.name))),
            None => Err(Stop::Unsupported(format!("`{}` is only declared", function.name))),
        }
    }

    pub fn instruction(&self, at: Location) -> Option<&'a Instruction> {
        self.body(at.function).ok()?.blocks.get(at.block)?.instructions.get(at.index)
    }

    /// The instruction's text.
    pub fn show(&self, at: Location) -> Option<String> {
        Some(self.body(at.function).ok()?.show(self.instruction(at)?))
    }

    pub fn place(&self, at: Location) -> Place {
        let line = self.instruction(at).and_then(|it| self.module.metadata.source_line(&it.metadata));
        Place {
            function: self.module.functions[at.function].name.to_string(),
            line: line.map(|(file, line)| format!("{file}:{line}")),
        }
    }
}

impl Placement {
    pub fn new(module: &Module, addresses: FxHashMap<Name, u64>, stack_seed: u64) -> Self {
        let functions =
            module.functions.keys().enumerate().filter_map(|(index, name)| Some((*addresses.get(name)?, index)));
        let decoded = module.functions.keys().map(|_| OnceCell::new()).collect();
        Self { functions: functions.collect(), addresses, stack_seed, decoded, threads: Cell::new(0) }
    }
}
