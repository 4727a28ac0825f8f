//! Compiles the tests' kernels, many to a module.

use super::adapters::{self, Functions};
use super::bundle::{CompiledModule, Finding, Kernel};
use super::harness;
use super::plan::{Called, Planned};
use crate::base::batch::bisect_batch;
use crate::base::error::Result;
use crate::base::{progress, text};
use crate::driving::cell::{Cell, Workload};
use crate::driving::hosts;
use crate::driving::lower::{self, DEFAULT_PASSES, Job};
use crate::driving::toolchain::Toolbox;
use crate::driving::worker::{self, Failure};
use crate::languages::ptx;
use crate::shims::dispatch::{Context, Dispatcher};
use crate::shims::emit::ir;
use crate::shims::emit::llvm::least_ptx;
use rayon::prelude::*;
use std::collections::BTreeMap;

/// A module is large enough to amortise starting ptxas and the driver's compiler, and small enough to reload after a
/// fault.
const KERNELS_IN_MODULE: usize = 48;

pub struct Pending<'a> {
    pub kernel: Kernel,
    pub test: &'a Planned<'a>,
}

pub struct TestCompiler<'a> {
    pub toolbox: &'a Toolbox,
    pub dispatcher: Dispatcher<'a>,
}

/// Compiles a module as `ptxshim lower` does. The inner error is the reason for a refusal.
pub fn lower(toolbox: &Toolbox, context: &Context, name: &str, source: &str) -> Result<Result<CompiledModule, String>> {
    match lower::lower(toolbox, context, &Job::new(name, source.as_bytes())).0 {
        Ok(lowered) => {
            let ptx = lowered.text();
            let version = ptx::version_of(&ptx).unwrap_or(context.target.ptx);
            Ok(Ok(CompiledModule { sm: context.target.sm, version, ptx, kernels: Vec::new() }))
        }
        Err(error) if error.is_refusal() => Ok(Err(error.to_string())),
        Err(error) => Err(error),
    }
}

impl TestCompiler<'_> {
    pub fn compile(&self, mut work: Vec<(&Context, Vec<Pending>)>) -> Result<(Vec<CompiledModule>, Vec<Finding>)> {
        // A thread keeps its worker while the toolchain stays the same.
        work.sort_by_key(|(context, _)| &context.toolchain.name);
        let total = work.iter().map(|(_, pending)| pending.len()).sum();
        let bar = progress::bar(format!("Compiling {}", text::count(total, "kernel")), total);
        let functions = self.host_functions(&work)?;
        let batches: Vec<_> = work
            .iter()
            .zip(&functions)
            .flat_map(|((context, pending), functions)| {
                pending.chunks(KERNELS_IN_MODULE).map(move |batch| (*context, functions, batch))
            })
            .collect();
        let compiled = batches.par_iter().map(|(context, functions, batch)| {
            bisect_batch(batch, &|part| self.compile_batch(context, functions, part))
                .inspect(|_| bar.inc(batch.len() as u64))
        });
        let (mut modules, mut findings) = (Vec::new(), Vec::new());
        for outcome in compiled.collect::<Result<Vec<_>>>()?.into_iter().flatten() {
            match outcome {
                Ok(module) => modules.push(module),
                Err(finding) => findings.push(finding),
            }
        }
        Ok((modules, findings))
    }

    /// Compiles the shims that the tests call, for each context whose host builds shims from source.
    fn host_functions(&self, work: &[(&Context, Vec<Pending>)]) -> Result<Vec<Functions>> {
        let mut all = Vec::new();
        for toolchain in work.chunk_by(|(a, _), (b, _)| a.toolchain == b.toolchain) {
            let contexts: Vec<&Context> = toolchain.iter().map(|(context, _)| *context).collect();
            let mut wanted = BTreeMap::new();
            for (index, (context, pending)) in toolchain.iter().enumerate() {
                if !context.toolchain.host.links_ir() {
                    let shims = called(pending).into_iter().map(|(shim, _)| shim);
                    wanted.extend(shims.map(|shim| ((&shim.name, index), (shim, *context))));
                }
            }
            let mut functions: Vec<Functions> = contexts.iter().map(|_| Functions::default()).collect();
            if !wanted.is_empty() {
                let Self { toolbox, dispatcher } = *self;
                let plan = |&(shim, context): &(_, _)| {
                    Ok(Cell { is_for_running: true, ..Cell::plan(dispatcher, shim, context, None)? })
                };
                let cells: Vec<Cell> = wanted.values().map(plan).collect::<Result<_>>()?;
                let cells = &Vec::from_iter(&cells);
                let work = Workload { toolbox, dispatcher, contexts: &contexts, cells, sabotage: None, tick: &|| () };
                let compiled = hosts::of(&contexts[0].toolchain).compile_cells(work)?;
                for ((_, index), ptx) in wanted.keys().zip(compiled) {
                    functions[*index].add(&ptx?);
                }
            }
            all.extend(functions);
        }
        Ok(all)
    }

    /// Compiles the tests with the host's back end, and links them to the functions that the host compiled.
    fn compile_with_host_functions(
        &self,
        context: &Context,
        functions: &Functions,
        batch: &[Pending],
    ) -> Result<Result<CompiledModule, String>> {
        let launches = batch.iter().flat_map(|pending| &pending.test.program.launches);
        let threads = launches.map(|launch| launch.geometry.block_size() * launch.geometry.block_count()).max();
        let (called, target) = (called(batch), context.target);
        let source = source(batch, &[]) + "\n" + &adapters::definitions(&called, threads.unwrap_or(1));
        let backend = worker::Compiler::of(
            self.toolbox.llvm(self.toolbox.project.matrix.llvm_for(&context.toolchain))?,
            target.into(),
        );
        let emitted = backend.compile("its test", source.as_bytes(), DEFAULT_PASSES);
        let emitted = match emitted {
            Err(Failure::Unavailable(error)) => return Err(error),
            Err(failure) => return Ok(Err(failure.to_string())),
            Ok(emitted) => emitted,
        };
        let version = target.version_for(least_ptx(&self.dispatcher.closure(called, context)?));
        let ptx = ptx::set_header(&functions.link(&emitted), version, target.sm);
        let verdict = self.toolbox.ptxas(&context.toolchain.ptxas)?.assemble(&ptx, target.sm)?;
        let module = CompiledModule { sm: target.sm, version, ptx, kernels: Vec::new() };
        Ok(verdict.map(|()| module).map_err(|rejection| format!("ptxas rejects its test: {rejection}")))
    }

    /// Compiles the kernels as one module. Returns `None` if several are refused together, so that the caller bisects.
    fn compile_batch(
        &self,
        context: &Context,
        functions: &Functions,
        batch: &[Pending],
    ) -> Result<Option<Vec<Result<CompiledModule, Finding>>>> {
        let compiled = match context.toolchain.host.links_ir() {
            true => lower(self.toolbox, context, "its test", &source(batch, &called(batch))),
            false => self.compile_with_host_functions(context, functions, batch),
        };
        let kernels = || batch.iter().map(|pending| pending.kernel.clone()).collect();
        Ok(match (compiled?, batch) {
            (Ok(module), _) => Some(vec![Ok(CompiledModule { kernels: kernels(), ..module })]),
            (Err(reason), [only]) => Some(vec![Err(only.kernel.finding(&only.test.program, None, reason))]),
            (Err(_), _) => None,
        })
    }
}

fn called<'a>(batch: &[Pending<'a>]) -> Vec<Called<'a>> {
    let all = batch.iter().flat_map(|pending| &pending.test.called);
    all.map(|called| (&called.1.symbol, *called)).collect::<BTreeMap<_, _>>().into_values().collect()
}

fn source(batch: &[Pending], declared: &[Called]) -> String {
    let (mut source, registers) = harness::support();
    source.extend(batch.iter().map(|pending| pending.test.harness.named(&pending.kernel.symbol)));
    let shims = declared.iter().map(|(_, variant)| variant.ir_signature().declaration());
    let intrinsics = batch.iter().flat_map(|pending| &pending.test.declarations).cloned();
    let declarations: Vec<String> = registers.into_iter().chain(shims).chain(intrinsics).collect();
    source + &ir::distinct(&declarations).join("\n")
}
