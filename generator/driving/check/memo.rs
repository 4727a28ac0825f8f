//! Remembers each cell's result, so that a module is not checked again while nothing that it depends on changes.

use crate::base::cache::Digest;
use crate::base::error::Result;
use crate::base::files;
use crate::base::finding::Finding;
use crate::driving::lower::{Assembly, Job, MachineCoverage, Trace, codes};
use crate::driving::toolchain::{Toolbox, nvdisasm_for};
use crate::execution::validate::Coverage;
use crate::shims::dispatch::Context;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// What the check of one cell found.
#[derive(Clone, Serialize, Deserialize)]
pub struct Found {
    pub findings: BTreeSet<Finding>,
    pub coverage: Option<Coverage>,
    pub machine_coverage: Option<MachineCoverage>,
    /// Whether this comes from an earlier run.
    #[serde(skip)]
    pub is_recalled: bool,
}

impl From<Trace> for Found {
    fn from(Trace { findings, coverage, machine_coverage, .. }: Trace) -> Self {
        Self { findings, coverage, machine_coverage, is_recalled: false }
    }
}

pub struct Memo<'a> {
    toolbox: &'a Toolbox,
    /// The digest of what all cells depend on: ptxshim, the matrix, and the project's shims and reverts.
    project: Digest,
}

impl<'a> Memo<'a> {
    pub fn open(toolbox: &'a Toolbox) -> Result<Self> {
        let project = &toolbox.project;
        let shims = project.shims_folder().map_or(Ok(Vec::new()), |folder| files::tree(&folder))?;
        let shims = Vec::from_iter(shims.iter().map(|path| (path, std::fs::read(path).ok())));
        // Any LLVM of the matrix that is installed may read a module, or back-port an intrinsic.
        let installed =
            Vec::from_iter(project.matrix.tools().into_iter().map(|it| toolbox.installer.installed_prefix(it)));
        let matrix = format!("{:?}", project.matrix);
        let project = Digest::of(&(toolbox.own_identity()?, toolbox.settings.timeout, matrix, shims, installed));
        Ok(Self { toolbox, project })
    }

    /// Checks a cell, or recalls it. The job's source must be LLVM IR, which no header or other file can change.
    pub fn recall_or(&self, context: &Context, job: &Job, check: impl FnOnce() -> Result<Found>) -> Result<Found> {
        let Some(tools) = self.tools(context)? else { return check() };
        let key = Digest::of(&("checked", self.project, tools, context, Job { assembly: Assembly::OnDemand, ..*job }));
        if let Some(found) = self.toolbox.cache.get(&key) {
            return Ok(Found { is_recalled: true, ..found });
        }
        let found = check()?;
        // A tool that has crashed or run out of time may succeed the next time.
        let may_pass = |it: &Finding| it.code == codes::COMPILER_FAILURE.name || it.message.contains("be disassembled");
        if !found.findings.iter().any(may_pass) {
            self.toolbox.cache.put(&key, &found);
        }
        Ok(found)
    }

    /// The digest of the context's tools, unless one is a script, whose behaviour can change unseen.
    fn tools(&self, Context { toolchain, .. }: &Context) -> Result<Option<Digest>> {
        let toolbox = self.toolbox;
        let (mut tools, mut nvdisasm) = (vec![&toolchain.front, &toolchain.backend], None);
        if toolbox.ptxas_for(toolchain)?.is_some() {
            tools.push(&toolchain.ptxas);
            let installed = toolbox.installer.installed_prefix(&nvdisasm_for(toolbox, &toolchain.ptxas)?);
            nvdisasm = installed.map(|path| Digest::of_file(&path)).transpose()?;
        }
        let mut identities = Vec::new();
        for tool in tools {
            if toolbox.is_script(tool)? {
                return Ok(None);
            }
            identities.push(toolbox.identity(tool)?);
        }
        Ok(Some(Digest::of(&(identities, nvdisasm))))
    }
}
