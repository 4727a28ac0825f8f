//! The reference LLVMs, from which an intrinsic's PTX and effects are derived: the newest in the matrix that has it, or rustc's own.

use super::probe::{Prober, Recognition};
use super::{list_intrinsics, measure_tool};
use crate::base::error::{Error, Result};
use crate::base::text;
use crate::passes::calls::Declaration;
use crate::spec::{Call, Knowledge, PtxasFacts, Sm, Tool, ToolKind};
use crate::toolchain::{Ptxas, Toolbox};
use semver::Version;
use std::cmp::Reverse;

#[derive(Clone)]
pub struct References<'a> {
    pub toolbox: &'a Toolbox,
    /// In the order in which they are asked: pinned ones first, since they answer alike on every machine.
    pub(super) tools: Vec<(Tool, Version)>,
    /// The matrix's own first.
    assemblers: Vec<Tool>,
    may_install: bool,
}

impl<'a> References<'a> {
    /// Unless `may_install`, pinned tools that are not installed are left out.
    pub fn new(toolbox: &'a Toolbox, may_install: bool) -> Result<Self> {
        let matrix = &toolbox.project.matrix;
        let may_install = may_install && !toolbox.settings.offline;
        let mut tools = Vec::new();
        let listed = matrix.tools().into_iter().filter(|tool| tool.kind() == ToolKind::Llvm);
        for tool in listed.chain([&Tool::RustcLlvm]).collect::<indexmap::IndexSet<_>>() {
            let version = match tool {
                Tool::Pinned { version, .. } if may_install || toolbox.installer.installed_prefix(tool).is_some() => {
                    version
                        .split('.')
                        .next()
                        .and_then(|major| major.parse().ok())
                        .map(|major| Version::new(major, 0, 0))
                }
                Tool::Pinned { .. } => None,
                // A machine need not have rustc, nor every path that its matrix names.
                _ => measure_tool(toolbox, tool).ok().and_then(|facts| facts.version),
            };
            tools.extend(version.map(|version| (tool.clone(), version)));
        }
        tools.sort_by_key(|(tool, version)| (!tool.is_pinned(), Reverse(version.clone())));
        let assemblers = [&matrix.ptxas].into_iter().chain(matrix.toolchains.iter().map(|toolchain| &toolchain.ptxas));
        let assemblers = assemblers.collect::<indexmap::IndexSet<_>>().into_iter().cloned().collect();
        Ok(Self { toolbox, tools, assemblers, may_install })
    }

    /// The same, with one LLVM as the only reference.
    pub(super) fn only(&self, tool: &Tool) -> Self {
        Self { tools: self.tools.iter().filter(|(known, _)| known == tool).cloned().collect(), ..self.clone() }
    }

    /// Whether any is asked after that one.
    pub(super) fn has_older(&self, tool: &Tool) -> bool {
        self.tools.last().is_some_and(|(last, _)| last != tool)
    }

    pub fn newest(&self) -> Result<&Tool> {
        self.tools.first().map(|(tool, _)| tool).ok_or_else(|| Error::new("there is no LLVM to take intrinsics from"))
    }

    pub fn prober(&self, tool: &Tool) -> Result<Prober> {
        let facts = measure_tool(self.toolbox, tool)?.llvm.ok_or_else(|| Error::new(format!("{tool} has no LLVM")))?;
        let last_typed = tool.kind().host().and_then(|host| host.profile().last_typed_pointers);
        let has_typed_pointers = last_typed.is_some_and(|last| facts.version.major <= last);
        Ok(Prober { llvm: self.toolbox.llvm(tool)?, facts, has_typed_pointers })
    }

    /// The first ptxas that knows the target.
    pub(super) fn assembler(&self, sm: Sm) -> Result<Assembler> {
        for tool in &self.assemblers {
            let measured = measure_tool(self.toolbox, tool)?;
            if let Some(facts) = measured.ptxas.filter(|facts| facts.targets.contains_key(&sm)) {
                let is_usable = self.may_install || self.toolbox.installer.installed_prefix(tool).is_some();
                let ptxas = is_usable.then(|| self.toolbox.ptxas(tool)).transpose()?;
                return Ok(Assembler { version: measured.version.filter(|_| is_usable), facts, ptxas });
            }
        }
        Err(Error::new(format!("no ptxas in the matrix knows {sm}")))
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
    /// `None` where it is not installed, and LLVM's PTX is accepted unchecked.
    pub ptxas: Option<Ptxas>,
    pub version: Option<Version>,
}
