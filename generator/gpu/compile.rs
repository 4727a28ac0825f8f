//! Compiles the tests' kernels, many to a module.

use super::bundle::{Finding, Kernel, Module};
use super::harness;
use super::plan::Planned;
use crate::dispatch::Context;
use crate::emit::ir;
use crate::error::Result;
use crate::lower::{self, Job};
use crate::toolchain::Toolbox;
use crate::{progress, ptx, text};
use rayon::prelude::*;
use std::collections::BTreeSet;

/// Large enough to hide the start of ptxas and of the driver's compiler, and small enough to reload after a fault.
const KERNELS_IN_MODULE: usize = 48;

pub struct Pending<'a> {
    pub kernel: Kernel,
    pub test: &'a Planned<'a>,
}

pub struct Compiler<'a> {
    pub toolbox: &'a Toolbox,
}

/// A module as `ptxshim lower` emits it, or the reason why it is refused.
pub fn lower(toolbox: &Toolbox, context: &Context, name: &str, source: &str) -> Result<Result<Module, String>> {
    match lower::lower(toolbox, context, &Job::new(name, source.as_bytes())).0 {
        Ok(lowered) => {
            let ptx = String::from_utf8_lossy(&lowered.output).into_owned();
            let version = ptx::version_of(&ptx).unwrap_or(context.target.ptx);
            Ok(Ok(Module { sm: context.target.sm, version, ptx, kernels: Vec::new() }))
        }
        Err(error) if error.is_refusal() => Ok(Err(error.to_string())),
        Err(error) => Err(error),
    }
}

impl Compiler<'_> {
    pub fn compile(&self, mut work: Vec<(&Context, Vec<Pending>)>) -> Result<(Vec<Module>, Vec<Finding>)> {
        // A thread keeps its worker while the toolchain stays the same.
        work.sort_by_key(|(context, _)| &context.toolchain.name);
        let total = work.iter().map(|(_, pending)| pending.len()).sum();
        let bar = progress::bar(format!("Compiling {}", text::count(total, "kernel")), total);
        let batches: Vec<_> = work
            .iter()
            .flat_map(|(context, pending)| pending.chunks(KERNELS_IN_MODULE).map(move |batch| (*context, batch)))
            .collect();
        let compiled = batches
            .par_iter()
            .map(|(context, batch)| self.batch(context, batch).inspect(|_| bar.inc(batch.len() as u64)));
        let (mut modules, mut findings) = (Vec::new(), Vec::new());
        for outcome in compiled.collect::<Result<Vec<_>>>()?.into_iter().flatten() {
            outcome.map_or_else(|finding| findings.push(finding), |module| modules.push(module));
        }
        Ok((modules, findings))
    }

    /// Halves a batch that is refused, until the kernel at fault is alone.
    fn batch(&self, context: &Context, batch: &[Pending]) -> Result<Vec<Result<Module, Finding>>> {
        Ok(match (lower(self.toolbox, context, "its test", &source(batch))?, batch) {
            (Ok(module), _) => {
                vec![Ok(Module { kernels: batch.iter().map(|pending| pending.kernel.clone()).collect(), ..module })]
            }
            (Err(reason), [only]) => vec![Err(only.kernel.finding(&only.test.program, None, reason))],
            (Err(_), _) => {
                let (first, second) = batch.split_at(batch.len() / 2);
                self.batch(context, first)?.into_iter().chain(self.batch(context, second)?).collect()
            }
        })
    }
}

fn source(batch: &[Pending]) -> String {
    let (mut source, registers) = harness::support();
    source.extend(batch.iter().map(|pending| pending.test.harness.named(&pending.kernel.symbol)));
    let mut declarations = BTreeSet::from_iter(registers);
    for test in batch.iter().map(|pending| pending.test) {
        declarations.extend(test.called.iter().map(|(_, variant)| variant.ir_signature().declaration()));
        declarations.extend(test.declarations.iter().cloned());
    }
    source + &ir::distinct(&declarations).join("\n")
}
