//! What every stage of one call of `lower` reads, and none changes.

use super::BackEnd;
use super::job::Job;
use crate::base::error::Result;
use crate::driving::measure::{References, ptxas_release};
use crate::driving::toolchain::{Ptxas, Toolbox};
use crate::driving::worker::{Compiler, Llvm};
use crate::shims::dispatch::{Context, Recipe};
use crate::shims::spec::Tool;
use std::sync::OnceLock;

/// One job in one context, with the reverts that apply there.
pub(super) struct Lowering<'a> {
    pub toolbox: &'a Toolbox,
    pub context: &'a Context,
    pub job: &'a Job<'a>,
    pub recipe: &'a Recipe<'a>,
    /// The reference LLVMs are found on first use, since most modules need none.
    references: OnceLock<Result<References<'a>>>,
}

impl<'a> Lowering<'a> {
    pub fn new(toolbox: &'a Toolbox, context: &'a Context, job: &'a Job, recipe: &'a Recipe) -> Self {
        Self { toolbox, context, job, recipe, references: OnceLock::new() }
    }

    /// The options that reverts and the caller give LLVM.
    pub fn llvm_options(&self) -> Vec<String> {
        let callers = self.job.back_end.into_iter().flat_map(BackEnd::options);
        self.recipe.all(|actions| &actions.options).into_iter().chain(callers).collect()
    }

    /// The caller's own answers to `__nvvm_reflect`.
    pub fn reflection(&self) -> Vec<(String, u32)> {
        self.job.back_end.map(|back_end| back_end.reflection.clone()).unwrap_or_default()
    }

    /// The tool's LLVM, with the [options](Self::llvm_options) of this job.
    pub fn llvm(&self, tool: &Tool) -> Result<Llvm> {
        Ok(self.toolbox.llvm(tool)?.with_options(&self.llvm_options()))
    }

    /// A compiler that has the back-end LLVM in both roles, with these options besides those of the job.
    pub fn backend(&self, options: &[String]) -> Result<Compiler> {
        let options = [&self.llvm_options(), options].concat();
        let llvm = self.toolbox.llvm(&self.context.toolchain.backend)?.with_options(&options);
        Ok(Compiler::of(llvm, self.context.target.into()))
    }

    /// A toolchain that is not pinned, such as rustc's own LLVM, must work with no download.
    pub fn may_install(&self) -> bool {
        self.context.toolchain.is_pinned()
    }

    pub fn references(&self) -> Result<&References<'a>> {
        self.references.get_or_init(|| References::new(self.toolbox, self.may_install())).as_ref().map_err(Clone::clone)
    }

    pub fn ptxas(&self) -> Result<Option<Ptxas>> {
        self.toolbox.ptxas_for(&self.context.toolchain)
    }

    pub fn ptxas_release(&self) -> Result<String> {
        ptxas_release(self.toolbox, &self.context.toolchain.ptxas)
    }

    /// The back end's data layout, if the back end is another LLVM than the front end.
    pub fn backend_layout(&self) -> Result<Option<String>> {
        let toolchain = &self.context.toolchain;
        if toolchain.backend == toolchain.front {
            return Ok(None);
        }
        Ok(Some(self.llvm(&toolchain.backend)?.load("empty", b"", self.context.target.into())?.data_layout()?))
    }
}
