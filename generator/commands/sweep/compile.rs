//! Lowers many kernels in one module, and keeps of each what the comparisons need.

use super::instructions;
use crate::base::batch::bisect_batch;
use crate::base::error::Result;
use crate::base::finding::Finding;
use crate::driving::lower::{self, Assembly, Job, codes};
use crate::driving::toolchain::{Toolbox, opcodes};
use crate::execution::machine::PtxProgram;
use crate::languages::ptx;
use crate::shims::dispatch::Context;
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

/// A kernel's IR, with the declaration that it needs.
pub struct Source {
    pub name: String,
    pub text: String,
}

pub struct Kernel {
    pub name: String,
    /// The module that holds the kernel, loaded on the PTX machine.
    pub program: Rc<PtxProgram>,
    /// Kernels with the same normal form do the same, so only one of them is run.
    pub normal_form: String,
    pub words: BTreeSet<String>,
    /// The kernel's SASS instructions. The list is empty if it was not assembled.
    pub sass: Vec<String>,
    /// Whether the kernel's call was replaced by derived inline PTX.
    pub is_back_ported: bool,
}

/// Returns each kernel, or why it is refused. A module that is refused is bisected to find the kernel at fault.
pub fn compile(
    toolbox: &Toolbox,
    context: &Context,
    sources: &[&Source],
    assembly: Assembly,
) -> Result<Vec<Result<Kernel, String>>> {
    bisect_batch(sources, &|part| compile_together(toolbox, context, part, assembly))
}

/// Compiles the kernels as one module. Returns `None` if several are refused together, so that the caller bisects.
fn compile_together(
    toolbox: &Toolbox,
    context: &Context,
    sources: &[&Source],
    assembly: Assembly,
) -> Result<Option<Vec<Result<Kernel, String>>>> {
    let module: String = sources.iter().map(|source| &*source.text).collect();
    let (lowered, trace) =
        lower::lower(toolbox, context, &Job { assembly, ..Job::new("the kernel", module.as_bytes()) });
    let text = match lowered {
        Ok(lowered) => lowered.text(),
        Err(error) if !error.is_refusal() => return Err(error),
        Err(_) if sources.len() == 1 => {
            let reason = trace.refusals().next().map(Finding::summary).unwrap_or_default();
            return Ok(Some(vec![Err(reason)]));
        }
        Err(_) => return Ok(None),
    };
    let mut sass = match assembly {
        Assembly::Deferred => HashMap::from_iter(sources.iter().map(|source| (source.name.clone(), Vec::new()))),
        _ => opcodes(toolbox, &context.toolchain.ptxas, &text, context.target.sm)?,
    };
    let (listing, program) = (ptx::Listing::parse(&text), Rc::new(PtxProgram::load(&text, |_| None)));
    let back_ports =
        [codes::INTRINSIC_UNKNOWN, codes::INTRINSIC_UNSELECTED, codes::INTRINSIC_RETYPED].map(|it| it.name);
    let kernel = |Source { name, .. }: &&Source| {
        let is_back_port = |finding: &Finding| finding.place.function == *name && back_ports.contains(&&*finding.code);
        Ok(Kernel {
            name: name.clone(),
            program: program.clone(),
            normal_form: ptx::normal_form(&listing, |function| function.name == name),
            words: instructions::words(listing.function(name).ok_or("the PTX lacks the kernel")?),
            sass: sass.remove(name).ok_or("the kernel has no machine code")?,
            is_back_ported: trace.findings.iter().any(is_back_port),
        })
    };
    Ok(Some(sources.iter().map(kernel).collect()))
}
