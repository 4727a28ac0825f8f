//! A module's symbols as a linker sees them: what it defines, what it needs, and what the host can reach.

use crate::base::symbol;
use crate::languages::Space;
use crate::rewriting::llvm::{Builder, LoadedModule, Opcode, Value};
use inkwell::llvm_sys::LLVMLinkage::{self, *};
use inkwell::llvm_sys::LLVMVisibility;
use inkwell::llvm_sys::core::*;
use std::collections::HashSet;
use std::ffi::CStr;

/// The lists of what the optimiser must keep.
const USED_LISTS: [&CStr; 2] = [c"llvm.used", c"llvm.compiler.used"];

/// The prefix of the types of clang's built-in variables, such as `threadIdx`. They are empty, and declared
/// `extern_weak`.
const BUILT_IN_TYPES: &str = "%struct.__cuda_builtin_";

// SAFETY, for every block here: the handles are live functions, variables or aliases of the module.
impl<'c> Value<'c> {
    pub(super) fn linkage(self) -> LLVMLinkage {
        unsafe { LLVMGetLinkage(self.0) }
    }

    pub(super) fn set_linkage(self, linkage: LLVMLinkage) {
        unsafe { LLVMSetLinkage(self.0, linkage) }
    }

    fn is_defined_elsewhere(self) -> bool {
        (unsafe { LLVMIsDeclaration(self.0) } != 0) || self.linkage() == LLVMAvailableExternallyLinkage
    }

    fn has_hidden_visibility(self) -> bool {
        (unsafe { LLVMGetVisibility(self.0) }) == LLVMVisibility::LLVMHiddenVisibility
    }

    fn is_link_once(self) -> bool {
        matches!(self.linkage(), LLVMLinkOnceAnyLinkage | LLVMLinkOnceODRLinkage)
    }

    /// Changes a discardable definition's linkage so that the definition stays, and still yields to a strong one.
    pub(super) fn forbid_discarding(self) {
        match self.linkage() {
            LLVMLinkOnceAnyLinkage => self.set_linkage(LLVMWeakAnyLinkage),
            LLVMLinkOnceODRLinkage | LLVMAvailableExternallyLinkage => self.set_linkage(LLVMWeakODRLinkage),
            _ => {}
        }
    }

    /// Whether the host can look this exported variable up. Clang marks each of CUDA's as externally initialised. A
    /// constant with a mangled name and no such mark is a compiler's own, such as a vtable.
    fn is_for_host(self) -> bool {
        let is_in = |space: Space| self.ty().address_space() == Some(space.number());
        let is_compilers = unsafe { LLVMIsGlobalConstant(self.0) } != 0 && symbol::demangle(&self.name()).is_some();
        let is_public = !(self.has_hidden_visibility() || self.is_link_once() || is_compilers);
        !is_in(Space::Shared) && (is_public || unsafe { LLVMIsExternallyInitialized(self.0) } != 0)
    }

    fn without_casts(self) -> Self {
        if self.opcode().is_some_and(Opcode::is_cast) { self.operands()[0].without_casts() } else { self }
    }

    /// Makes the address of an undefined symbol null. A direct call or access keeps the symbol, so that one which no
    /// test of the address guards is refused as undefined, and not optimised away.
    fn resolve_to_null(self) {
        let accessed_operand = |user: Self| match user.opcode()? {
            Opcode::CALL => Some(user.operands().len() - 1),
            Opcode::STORE => Some(1),
            Opcode::LOAD | Opcode::ATOMIC_RMW | Opcode::ATOMIC_CMP_XCHG => Some(0),
            _ => None,
        };
        let is_derived = |user: &Self| matches!(user.opcode(), Some(Opcode::ADDR_SPACE_CAST | Opcode::GET_ELEMENT_PTR));
        let (mut addresses, mut casts, mut accesses) = (vec![self], Vec::new(), Vec::new());
        while let Some(address) = addresses.pop() {
            for user in address.users() {
                if is_derived(&user) {
                    addresses.push(user);
                    casts.extend((user.without_casts() == self).then_some(user));
                } else if let Some(index) = accessed_operand(user).filter(|index| user.operands()[*index] == address) {
                    accesses.push((user, index));
                }
            }
        }
        // The offset of such an access does not matter, since it is either dead or refused.
        let types = Vec::from_iter(accesses.iter().map(|(user, index)| user.operands()[*index].ty()));
        casts.into_iter().rev().chain([self]).for_each(|address| address.replace_uses(address.ty().zero()));
        for ((user, index), ty) in accesses.into_iter().zip(types) {
            let builder = Builder::before(user);
            user.set_operand(
                index,
                if ty == self.ty() { self } else { builder.cast(Opcode::ADDR_SPACE_CAST, self, ty) },
            );
        }
    }
}

impl<'c> LoadedModule<'c> {
    /// Iterates over the functions, variables and aliases, except LLVM's own.
    fn symbols(&self) -> impl Iterator<Item = Value<'c>> + use<'c> {
        let all = [self.functions(), self.variables(), self.aliases()].into_iter().flatten();
        all.filter(|global| !global.name().starts_with("llvm."))
    }

    /// Returns the definitions that another module can refer to.
    pub(super) fn definitions_for_linker(&self) -> Vec<Value<'c>> {
        self.symbols().filter(|global| global.is_exported() && !global.is_defined_elsewhere()).collect()
    }

    pub fn defined_symbols(&self) -> HashSet<String> {
        self.definitions_for_linker().into_iter().map(Value::name).collect()
    }

    /// Returns the undefined symbols for which a linker searches its archives. Weak references are not among them.
    pub fn needed_symbols(&self) -> Vec<String> {
        let is_needed = |global: &Value| {
            global.is_defined_elsewhere() && global.linkage() != LLVMExternalWeakLinkage && !global.users().is_empty()
        };
        self.symbols().filter(is_needed).map(Value::name).collect()
    }

    /// Returns the kernels that the module defines, and the variables that the host can read.
    pub(super) fn host_symbols(&self) -> Vec<Value<'c>> {
        let kernels = self.kernels().into_iter().filter(|kernel| !kernel.is_declaration());
        let variables = self.definitions_for_linker().into_iter().filter(|global| global.is_global_variable());
        kernels.chain(variables.filter(|variable| variable.is_for_host())).collect()
    }

    /// Keeps the optimiser from dropping what only the host uses.
    pub fn keep_host_symbols(&self) {
        let (exported, internal): (Vec<_>, Vec<_>) = self.host_symbols().into_iter().partition(|it| it.is_exported());
        exported.into_iter().for_each(Value::forbid_discarding);
        if !internal.is_empty() {
            let [_, list] = USED_LISTS;
            self.edit_list(list, |entries| entries.extend(internal));
        }
    }

    /// Removes each global that `is_kept` rejects from the lists of what the optimiser must keep.
    pub(super) fn retain_only(&self, is_kept: impl Fn(Value<'c>) -> bool) {
        for list in USED_LISTS {
            self.edit_list(list, |entries| entries.retain(|entry| is_kept(entry.without_casts())));
        }
    }

    fn edit_list(&self, name: &CStr, edit: impl FnOnce(&mut Vec<Value<'c>>)) {
        let old = self.variable(&name.to_string_lossy());
        let mut entries = old.and_then(Value::initialiser).map(Value::references).unwrap_or_default();
        edit(&mut entries);
        #[allow(deprecated, reason = "LLVM 15 and 16 lack its successor")]
        // SAFETY: nothing refers to such a list, and the array holds that many live constants of one type.
        unsafe {
            old.into_iter().for_each(|old| LLVMDeleteGlobal(old.0));
            let Some(first) = entries.first() else { return };
            let mut raw = Vec::from_iter(entries.iter().map(|entry| entry.0));
            let array = LLVMConstArray(first.ty().0, raw.as_mut_ptr(), raw.len() as u32);
            let list = LLVMAddGlobalInAddressSpace(self.raw(), LLVMTypeOf(array), name.as_ptr(), 0);
            LLVMSetInitializer(list, array);
            LLVMSetLinkage(list, LLVMAppendingLinkage);
            LLVMSetSection(list, c"llvm.metadata".as_ptr());
        }
    }

    /// Makes symbols with hidden visibility internal, since a program that is linked whole does not export them.
    pub fn internalise_hidden(&self) {
        let for_host = self.host_symbols();
        let hidden = self.definitions_for_linker().into_iter().filter(|global| global.has_hidden_visibility());
        hidden.filter(|global| !for_host.contains(global)).for_each(Value::internalise);
    }

    /// Settles the weak references that no library has defined. `is_defined_later` says which may still get a definition.
    pub fn settle_weak_references(&self, is_defined_later: impl Fn(&str) -> bool) {
        for global in self.symbols().filter(|global| global.linkage() == LLVMExternalWeakLinkage) {
            if global.is_global_variable() && global.held_type().short_name().starts_with(BUILT_IN_TYPES) {
                // The variable's address is passed as `this`, which must not be null.
                global.set_initialiser(global.held_type().undefined());
                global.internalise();
                continue;
            }
            if !is_defined_later(&global.name()) {
                global.resolve_to_null();
            } else if global.is_function() {
                continue;
            }
            // The back end would write a weak reference to a variable as a definition.
            global.export();
        }
    }
}
