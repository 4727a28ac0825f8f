//! The third side: the machine code that ptxas made of the PTX.
//!
//! The IR settles each input and says which outputs are defined. The PTX says which of them ptxas must keep exactly. A
//! difference is ptxas's only if the PTX agrees with the IR, and still does with its variables at ptxas's addresses.

mod blame;
mod judge;
mod placement;

pub use blame::without_instruction;
pub use placement::Side;

use super::run::Pair;
use crate::execution::machine::{Object, Stop};
use crate::execution::sass::{Kernel, MachineCode};
use placement::{Loaded, SharedVariable};
use rustc_hash::FxHashMap;
use std::cell::OnceCell;

/// A module's machine code, ready to run.
pub struct Assembled<'a> {
    code: &'a MachineCode,
    ptx: &'a str,
    loaded: Loaded,
    kernels: FxHashMap<&'a str, &'a Kernel>,
    /// The PTX's variables, by name.
    homes: FxHashMap<&'a str, &'a Object>,
}

/// One kernel's machine code.
pub struct AssembledKernel<'a> {
    module: &'a Assembled<'a>,
    kernel: &'a Kernel,
    shared: Vec<SharedVariable>,
    /// The PTX with its variables at ptxas's addresses. Only a difference calls for it.
    relocated_ptx: OnceCell<Loaded>,
    /// The reason that names the first unmodelled opcode which a run has reached.
    pub unmodelled: OnceCell<String>,
}

impl<'a> Assembled<'a> {
    pub fn new(pair: Pair<'a>, ptx: &'a str, code: &'a MachineCode) -> Self {
        let homes = FxHashMap::from_iter(pair.compiled.variables().iter().map(|it| (&*it.name, &it.object)));
        let loaded = Loaded::new(pair, &code.ptx, &homes, MachineCode::address_of);
        Self { code, ptx, loaded, kernels: code.kernels.iter().map(|it| (&*it.name, it)).collect(), homes }
    }

    /// Prepares a kernel for running. The error says why it cannot be run.
    pub fn kernel(&'a self, name: &str) -> Result<AssembledKernel<'a>, String> {
        let kernel = *self.kernels.get(name).ok_or("the machine code has no kernel of that name")?;
        let variables = self.loaded.program.variables();
        if let Some(variable) = variables.iter().find(|it| it.problem.is_some()) {
            return Err(format!("the machine code's initial value of `{}` cannot be read", variable.name));
        }
        let (shared, (relocated_ptx, unmodelled)) = (SharedVariable::all(kernel, &self.homes), Default::default());
        Ok(AssembledKernel { module: self, kernel, shared, relocated_ptx, unmodelled })
    }
}

impl AssembledKernel<'_> {
    /// The reason to discard an input whose run of the machine code stopped in this way, if it says nothing about the code.
    pub fn excuse(&self, stop: &Stop) -> Option<String> {
        let Stop::Unsupported(why) = stop else { return None };
        let Some((_, rest)) = why.split_once("sass.") else { return Some(why.clone()) };
        let opcode = rest.split(['`', ' ', ';']).next().unwrap_or(rest);
        let reason = format!("the machine code reaches `{opcode}`, which is not modelled");
        Some(self.unmodelled.get_or_init(|| reason).clone())
    }
}
