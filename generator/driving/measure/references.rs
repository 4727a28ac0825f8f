//! The reference LLVMs, from which an intrinsic's PTX and effects are derived: the newest in the matrix that has it, or
//! rustc's own.

use super::probe::{Prober, Recognition};
use super::{list_intrinsics, measure_tool};
use crate::base::error::{Error, Result};
use crate::base::text;
use crate::driving::toolchain::{Ptxas, Toolbox};
use crate::languages::Sm;
use crate::rewriting::Declaration;
use crate::shims::spec::{Call, Knowledge, Project, PtxasFacts, Tool, ToolKind};
use itertools::Itertools;
use semver::Version;
use std::cmp::Reverse;

#[derive(Clone)]
pub struct References<'a> {
    pub toolbox: &'a Toolbox,
    /// The LLVMs in the order in which they are asked. Pinned ones are first, since they answer alike on every machine.
    pub(super) tools: Vec<(Tool, Version)>,
    /// Each ptxas in the order in which it is asked: usable ones first, and among them the newest, which accepts the
    /// most.
    assemblers: Vec<Tool>,
    may_install: bool,
}

/// A pinned tool's version as far as the matrix spells it, and any other's as it is measured.
fn version_of(toolbox: &Toolbox, tool: &Tool) -> Option<Version> {
    match tool {
        Tool::Pinned { version, .. } => {
            let mut numbers = version.split('.').map(|number| number.parse().ok());
            Some(Version::new(numbers.next()??, numbers.next().flatten().unwrap_or(0), 0))
        }
        // A machine need not have rustc, nor every path that its matrix names.
        _ => measure_tool(toolbox, tool).ok()?.version,
    }
}

/// The matrix's own ptxas, and those of its toolchains, the newest first.
fn assemblers(toolbox: &Toolbox, is_for_lock: bool) -> Vec<Tool> {
    let matrix = &toolbox.project.matrix;
    let own = matrix.toolchains.iter().map(|toolchain| &toolchain.ptxas);
    let own = own.filter(|tool| tool.is_pinned() || !is_for_lock);
    let mut all = Vec::from_iter([&matrix.ptxas].into_iter().chain(own).unique().cloned());
    all.sort_by_cached_key(|tool| Reverse(version_of(toolbox, tool)));
    all
}

impl<'a> References<'a> {
    /// The matrix's LLVMs and rustc's. Unless `may_install`, pinned tools that are not installed are left out.
    pub fn new(toolbox: &'a Toolbox, may_install: bool) -> Result<Self> {
        let listed = toolbox.project.matrix.tools().into_iter().filter(|tool| tool.kind() == ToolKind::Llvm);
        Ok(Self::of(toolbox, listed.chain([&Tool::RustcLlvm]), assemblers(toolbox, false), may_install))
    }

    /// The pinned LLVMs alone, so that the lock is the same on every machine. With no pinned toolchain nothing is
    /// saved, and any LLVM may serve.
    pub fn for_lock(toolbox: &'a Toolbox, may_install: bool) -> Result<Self> {
        let matrix = &toolbox.project.matrix;
        if !matrix.has_pinned_toolchain() {
            return Self::new(toolbox, may_install);
        }
        let pinned = matrix.tools().into_iter().filter(|tool| tool.llvm_major().is_some());
        let mut references = Self::of(toolbox, pinned, assemblers(toolbox, true), may_install);
        // The only ptxas that knows a target may be one of this machine's own.
        references.assemblers.extend(assemblers(toolbox, false));
        references.assemblers = references.assemblers.into_iter().unique().collect();
        Ok(references)
    }

    fn of<'t>(
        toolbox: &'a Toolbox,
        llvms: impl Iterator<Item = &'t Tool>,
        mut assemblers: Vec<Tool>,
        may_install: bool,
    ) -> Self {
        let may_install = may_install && !toolbox.settings.offline;
        let is_usable = |tool: &Tool| may_install || toolbox.installer.installed_prefix(tool).is_some();
        let usable = llvms.unique().filter(|tool| is_usable(tool));
        let mut tools = Vec::from_iter(usable.filter_map(|tool| Some((tool.clone(), version_of(toolbox, tool)?))));
        tools.sort_by_key(|(tool, version)| (!tool.is_pinned(), Reverse(version.clone())));
        // If no ptxas can be run, a call is taken to need the newest PTX version of the first. So the matrix's own
        // comes first then, since its toolchains would refuse the version of a newer one.
        assemblers
            .sort_by_cached_key(|tool| (!is_usable(tool), !is_usable(tool) && *tool != toolbox.project.matrix.ptxas));
        Self { toolbox, tools, assemblers, may_install }
    }

    /// Whether the matrix's newest pinned LLVM and ptxas are among the references.
    pub(super) fn is_complete(&self) -> bool {
        let newest = self.toolbox.project.matrix.tools().into_iter().filter_map(Tool::llvm_major).max();
        let ptxas = &assemblers(self.toolbox, true)[0];
        self.tools.first().and_then(|(tool, _)| tool.llvm_major()) == newest
            && (self.may_install || self.toolbox.installer.installed_prefix(ptxas).is_some())
    }

    /// The reference for what all of these lack: the newest LLVM of the built-in matrix, if it is newer than they are.
    pub(super) fn fallback(&self) -> Result<Option<Self>> {
        let of = |tool: Tool| Self::of(self.toolbox, [&tool].into_iter(), self.assemblers.clone(), self.may_install);
        Ok(self.fallback_llvm()?.map(of))
    }

    pub(super) fn fallback_llvm(&self) -> Result<Option<Tool>> {
        let matrix = &self.toolbox.project.matrix;
        let built_in = Project::open(None, matrix.hosts)?.matrix;
        let newest = built_in.tools().into_iter().max_by_key(|tool| tool.llvm_major());
        let is_newer = |tool: &&Tool| tool.llvm_major().is_some_and(|major| u64::from(major) > self.newest_major());
        Ok(if matrix.has_pinned_toolchain() { newest.filter(is_newer).cloned() } else { None })
    }

    /// The LLVMs to read a module with that LLVM `major` cannot, each with its version, in the order to try them. The
    /// one that wrote it is first, since it upgrades nothing. The others are the newest, so that the result does not
    /// depend on what else is installed.
    pub fn readers(&self, major: u64, writer: Option<u64>) -> Result<Vec<(Tool, u64)>> {
        let is_writer = |(_, version): &&(Tool, Version)| Some(version.major) == writer && version.major != major;
        let writer = self.tools.iter().find(is_writer).map(|(tool, version)| (tool.clone(), version.major));
        let (pinned, local): (Vec<_>, Vec<_>) = self.tools.iter().cloned().partition(|(tool, _)| tool.is_pinned());
        let fallback = self.fallback()?.into_iter().flat_map(|fallback| fallback.tools);
        let mut newest = major;
        let all = pinned.into_iter().chain(fallback).chain(local).map(|(tool, version)| (tool, version.major));
        let is_newest_yet = |(_, major): &(Tool, u64)| {
            let is_newer = *major > newest;
            newest = newest.max(*major);
            is_newer
        };
        Ok(writer.into_iter().chain(all.filter(is_newest_yet)).unique().collect())
    }

    /// These references, with the fallback as the last that is asked.
    pub(super) fn or_fallback(mut self) -> Result<Self> {
        self.tools.extend(self.fallback()?.into_iter().flat_map(|fallback| fallback.tools));
        Ok(self)
    }

    /// The major version of the newest pinned LLVM, or 0 if there is none.
    pub(super) fn newest_major(&self) -> u64 {
        self.tools.iter().filter_map(|(tool, _)| tool.llvm_major()).max().unwrap_or(0).into()
    }

    /// The version of the ptxas that judges what goes into the lock.
    pub(super) fn lock_ptxas(toolbox: &Toolbox) -> Result<Option<Version>> {
        Ok(measure_tool(toolbox, &assemblers(toolbox, true)[0])?.version)
    }

    /// The version of the first ptxas, unless it cannot be run.
    pub(super) fn ptxas_version(&self) -> Result<Option<Version>> {
        let tool = &self.assemblers[0];
        let version = measure_tool(self.toolbox, tool)?.version;
        Ok(if self.is_usable(tool) { version } else { None })
    }

    fn is_usable(&self, tool: &Tool) -> bool {
        self.may_install || self.toolbox.installer.installed_prefix(tool).is_some()
    }

    /// A copy with one LLVM as the only reference.
    pub(super) fn only(&self, tool: &Tool) -> Self {
        Self { tools: self.tools.iter().filter(|(known, _)| known == tool).cloned().collect(), ..self.clone() }
    }

    /// Whether any LLVM is asked after `tool`.
    pub(super) fn has_older(&self, tool: &Tool) -> bool {
        self.tools.last().is_some_and(|(last, _)| last != tool)
    }

    /// The pinned LLVMs with the newest first, and then the others.
    pub fn llvms(&self) -> impl Iterator<Item = &Tool> {
        self.tools.iter().map(|(tool, _)| tool)
    }

    pub fn newest(&self) -> Result<&Tool> {
        self.llvms().next().ok_or_else(|| Error::new("there is no LLVM to take intrinsics from"))
    }

    pub fn prober(&self, tool: &Tool) -> Result<Prober> {
        let facts = measure_tool(self.toolbox, tool)?.llvm.ok_or_else(|| Error::new(format!("{tool} has no LLVM")))?;
        let last_typed = tool.kind().host().and_then(|host| host.profile().last_typed_pointers);
        let has_typed_pointers = last_typed.is_some_and(|last| facts.version.major <= last);
        Ok(Prober { llvm: self.toolbox.llvm(tool)?, facts, has_typed_pointers })
    }

    /// The first ptxas that knows the target.
    pub(super) fn assembler_for(&self, sm: Sm) -> Result<Option<Assembler>> {
        for tool in &self.assemblers {
            let measured = measure_tool(self.toolbox, tool)?;
            if let Some(facts) = measured.ptxas.filter(|facts| facts.targets.contains_key(&sm)) {
                let ptxas = self.is_usable(tool).then(|| self.toolbox.ptxas(tool)).transpose()?;
                let version = if ptxas.is_some() { measured.version } else { None };
                return Ok(Some(Assembler { version, facts, ptxas }));
            }
        }
        Ok(None)
    }

    pub(super) fn assembler(&self, sm: Sm) -> Result<Assembler> {
        self.assembler_for(sm)?.ok_or_else(|| Error::new(format!("no ptxas in the matrix knows {sm}")))
    }

    pub fn knowledge(&self, tool: &Tool, call: &Call) -> Result<Knowledge> {
        self.prober(tool)?.knowledge(call)
    }

    /// The LLVMs to try for a call, in order. A name that LLVM only upgrades, such as one of libdevice's, comes last.
    pub(super) fn sources(&self) -> impl Iterator<Item = (&Tool, &Version, Recognition)> {
        let by = |recognition| self.tools.iter().map(move |(tool, version)| (tool, version, recognition));
        by(Recognition::Native).chain(by(Recognition::Upgraded))
    }

    /// The first reference's declaration of the intrinsic, with these types.
    pub fn declaration(&self, call: &Call) -> Result<Option<Declaration>> {
        for (tool, _, recognition) in self.sources() {
            let key = ("declaration", self.toolbox.identity(tool)?, recognition, call);
            let declared: Option<Declaration> =
                self.toolbox.cache.get_or(&key, || self.prober(tool)?.recognise(call, recognition))?;
            if declared.is_some() {
                return Ok(declared);
            }
        }
        Ok(None)
    }

    /// Says why no reference has the call, with the nearest real name.
    pub fn explain_unknown(&self, call: &Call) -> Result<String> {
        let mut names = indexmap::IndexSet::new();
        for (tool, _) in &self.tools {
            names.extend(list_intrinsics(self.toolbox, tool)?.into_iter().map(|intrinsic| intrinsic.name));
        }
        let name = &call.name;
        let scope = if self.may_install { "no LLVM in the matrix" } else { "no installed LLVM" };
        Ok(match text::nearest(name, names.iter().map(String::as_str)) {
            Some((_, 0)) => format!("{scope} accepts `{name}` with the types and constants of `{call}`"),
            Some((nearest, _)) => {
                format!("{scope} has an intrinsic `{name}` of this type; the nearest name is `{nearest}`")
            }
            None => format!("{scope} has an intrinsic `{name}`"),
        })
    }
}

pub(super) struct Assembler {
    pub facts: PtxasFacts,
    /// The program, if it is installed. Without it, LLVM's PTX is accepted unchecked.
    pub ptxas: Option<Ptxas>,
    pub version: Option<Version>,
}
