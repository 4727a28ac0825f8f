//! Variables that neither the host nor another module can name. How the PTX stores one counts only as far as the
//! program can tell.

use super::names::is_exported;
use super::run::Pair;
use super::variables::{Variables, space};
use crate::execution::machine::{Fill, Memory, Space};
use crate::languages::ir::{self, Type, Value};
use rustc_hash::FxHashSet;

/// The names of the module's private variables.
pub fn all(module: &ir::Module) -> FxHashSet<&str> {
    let lists = ["llvm.used", "llvm.compiler.used"].map(|name| module.variables.get(name)?.initializer.as_ref());
    let mut kept = FxHashSet::default();
    for list in lists.into_iter().flatten() {
        super::calls::visit(list, &mut |member| {
            if let Value::Global(name) = &member.value {
                kept.insert(name);
            }
        });
    }
    let is_private =
        |it: &&ir::Variable| !is_exported(it.linkage) && !it.externally_initialized && !kept.contains(&it.name);
    module.variables.values().filter(is_private).map(|variable| &*variable.name).collect()
}

impl Variables<'_> {
    /// Whether the optimiser may have shrunk a private one-byte variable to a flag, which starts at 0 and says which of
    /// two values the variable has. A wider integer needs no such guess, since its size in the PTX shows that it was
    /// shrunk.
    pub fn may_be_flag(&self, variable: &ir::Variable, start: u64) -> bool {
        let starts_at_zero = |fill: &Fill| matches!(fill, Fill::Data(data) if data.iter().all(|byte| byte.bits == 0));
        matches!(variable.ty, Type::Int(2..=8))
            && self.private.contains(&*variable.name)
            && self.compiled_objects.around(start).is_some_and(|object| starts_at_zero(&object.fill))
    }
}

impl Pair<'_> {
    /// Whether the PTX's final contents of the variable at `start` are compared. The optimiser drops the stores to a
    /// private variable that nothing loads.
    pub fn shows_contents(self, variable: &ir::Variable, start: u64, actual: &Memory) -> bool {
        let is_loaded = || {
            actual.has_read_variable(start)
                || self.variables.names.in_ptx(&variable.name).is_some_and(|name| self.compiled.loads_by_name(name))
        };
        !self.variables.private.contains(&*variable.name)
            || space(variable) == Some(Space::Shared)
            || (!self.variables.may_be_flag(variable, start) && is_loaded())
    }
}
