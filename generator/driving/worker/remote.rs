//! A module that lives in a worker.

use super::pool::Lease;
use super::{Cpu, Failure, Llvm};
use crate::languages::Sm;
use crate::rewriting::Form;
use crate::rewriting::dialect::Provenance;
use crate::rewriting::linking;
use crate::rewriting::protocol::{Operation, Request};
use crate::rewriting::{CallSite, Declaration, Substitute};
use crate::rewriting::{RepairReport, RepairRequest};
use crate::shims::spec::Dialect;
use crate::shims::spec::layout::Extent;
use serde::de::DeserializeOwned;
use serde_bytes::ByteBuf;

type Answer<T = ()> = Result<T, Failure>;

/// A module in a worker. Each method is one request, which `rewriting/server.rs` hands to the function that does it.
pub struct RemoteModule {
    lease: Lease,
    pub(super) cpu: Cpu,
}

impl RemoteModule {
    pub(super) fn new(lease: Lease, cpu: Cpu) -> Self {
        Self { lease, cpu }
    }

    pub(super) fn is_loaded_for(&self, llvm: &Llvm, cpu: Cpu) -> bool {
        self.cpu == cpu && self.lease.hosts(llvm)
    }

    fn ask<T: DeserializeOwned>(&mut self, operation: Operation) -> Answer<T> {
        self.lease.ask(&Request::OnModule(operation))
    }

    pub fn triple(&mut self) -> Answer<String> {
        self.ask(Operation::Triple)
    }

    pub fn provenance(&mut self) -> Answer<Provenance> {
        self.ask(Operation::Provenance)
    }

    /// Drops variables and types from the debug information.
    pub fn keep_only_line_tables(&mut self) -> Answer {
        self.run_passes("strip-nonlinetable-debuginfo")
    }

    pub fn strip_debug_information(&mut self) -> Answer {
        self.ask(Operation::StripDebugInformation)
    }

    pub fn internalise_hidden(&mut self) -> Answer {
        self.ask(Operation::InternaliseHidden)
    }

    pub fn data_layout(&mut self) -> Answer<String> {
        self.ask(Operation::DataLayout)
    }

    pub fn link(&mut self, name: &str, source: &[u8]) -> Answer {
        self.ask(Operation::Link { name: name.to_owned(), source: source.to_vec().into() })
    }

    pub fn restate(&mut self, source: &[u8], dialect: Dialect, sm: Sm) -> Answer<Option<String>> {
        self.ask(Operation::Restate { source: source.to_vec().into(), dialect, sm })
    }

    pub fn link_libraries(&mut self, request: linking::Request) -> Answer<linking::Outcome> {
        self.ask(Operation::LinkLibraries(request))
    }

    /// `defined_later` names what may still get a definition. With `None`, anything may.
    pub fn settle_weak_references(&mut self, defined_later: Option<Vec<String>>) -> Answer {
        self.ask(Operation::SettleWeakReferences { defined_later })
    }

    /// The names of the functions that the module only declares.
    pub fn undefined(&mut self) -> Answer<Vec<String>> {
        self.ask(Operation::Undefined)
    }

    pub fn has_inline_assembly(&mut self) -> Answer<bool> {
        self.ask(Operation::HasInlineAssembly)
    }

    pub fn upgrades(&mut self, source: &[u8]) -> Answer<Vec<(crate::base::finding::Place, String)>> {
        self.ask(Operation::Upgrades(source.to_vec().into()))
    }

    pub fn rename(&mut self, names: Vec<(String, String)>) -> Answer<bool> {
        self.ask(Operation::Rename(names))
    }

    pub fn add_attributes(&mut self, text: &str) -> Answer {
        self.ask(Operation::AddAttributes(text.to_owned()))
    }

    pub fn apply_override(&mut self, text: &str) -> Answer<bool> {
        self.ask(Operation::Override(text.to_owned()))
    }

    pub fn verify(&mut self) -> Answer {
        self.ask(Operation::Verify)
    }

    pub fn run_passes(&mut self, pipeline: &str) -> Answer {
        self.ask(Operation::RunPasses(pipeline.to_owned()))
    }

    pub fn fold_reflect(&mut self, sm: Sm, answers: Vec<(String, u32)>) -> Answer<bool> {
        self.ask(Operation::FoldReflect(sm, answers))
    }

    pub fn calls(&mut self) -> Answer<Vec<CallSite>> {
        self.ask(Operation::ListCalls)
    }

    pub fn declaration(&mut self, name: &str) -> Answer<Option<Declaration>> {
        self.ask(Operation::Declared(name.to_owned()))
    }

    pub fn annotate(&mut self, attributes: Vec<(String, String)>) -> Answer {
        self.ask(Operation::Annotate(attributes))
    }

    pub fn remove_tags(&mut self) -> Answer {
        self.ask(Operation::RemoveTags)
    }

    pub fn set_hidden(&mut self, names: Vec<String>, is_hidden: bool) -> Answer {
        self.ask(Operation::SetHidden(names, is_hidden))
    }

    pub fn substitute(&mut self, substitutes: Vec<Substitute>) -> Answer {
        self.ask(Operation::Substitute(substitutes))
    }

    pub fn allow_optimisation(&mut self) -> Answer {
        self.ask(Operation::AllowOptimisation)
    }

    pub fn inline(&mut self) -> Answer {
        self.ask(Operation::Inline)
    }

    pub fn repair(&mut self, request: RepairRequest) -> Answer<RepairReport> {
        self.ask(Operation::Repair(request))
    }

    /// Rewrites the named functions and variables, or all if there is no name, into a conservative form.
    pub fn make_conservative(&mut self, names: Vec<String>, form: Form) -> Answer {
        self.ask(Operation::MakeConservative(names, form))
    }

    /// Finds the instruction at which the back end fails.
    pub fn find_culprit(&mut self) -> Answer<Option<(crate::base::finding::Place, String)>> {
        self.ask(Operation::FindCulprit)
    }

    pub fn layouts(&mut self, on_host: bool) -> Answer<Vec<Extent>> {
        self.ask(Operation::Layouts { on_host })
    }

    pub(super) fn emit_ptx(mut self) -> Answer<String> {
        self.ask(Operation::EmitPtx)
    }

    pub fn bitcode(&mut self) -> Answer<Vec<u8>> {
        self.ask(Operation::EmitBitcode).map(ByteBuf::into_vec)
    }

    pub fn text(&mut self) -> Answer<String> {
        self.ask(Operation::EmitText)
    }
}
