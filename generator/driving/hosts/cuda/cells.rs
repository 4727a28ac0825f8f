//! Has clang or nvcc compile test kernels against the header.

use super::driver::Driver;
use crate::driving::cell::batch::compile_in_batches;
use crate::driving::cell::{Cell, Compiled, Sabotage, Workload};
use crate::driving::worker::Failure;
use crate::languages::ir::{self, Module};
use crate::languages::ptx;
use crate::rewriting::UNSAFE_MATH;
use crate::shims::dispatch::Context;
use crate::shims::hosts::cuda::CudaHost;
use crate::shims::hosts::cuda::emit::{header, kernels};

pub fn compile(host: CudaHost, work: Workload) -> Vec<Compiled> {
    // Each target has a run of its own, so no two cells share a source.
    compile_in_batches(&Vec::from_iter(work.cells.chunks(1)), usize::MAX, work.tick, |cells, _| {
        let kernels = String::from_iter(cells.iter().flat_map(|cell| cell.kernels()).map(|kernel| kernel.to_ir()));
        vec![compile_callers(host, work, cells, &kernels)]
    })
}

/// Translates and compiles `callers`, which is IR that calls the shims of `cells`. The cells share a context.
pub fn compile_callers(host: CudaHost, work: Workload, cells: &[&Cell], callers: &str) -> Compiled {
    let module = Module::parse(callers).map_err(|error| Failure::Rejected(error.message))?;
    let mut header = header::write(work.dispatcher, cells.iter().map(|cell| cell.shim), work.contexts)
        .map_err(Failure::Unavailable)?;
    if work.sabotage == Some(Sabotage::NoNomerge) {
        header = header.replace("PTXSHIM_CONVERGENT asm", "asm");
    }
    let driver = Driver::of(host, work.toolbox, &cells[0].context.toolchain.front).map_err(Failure::Unavailable)?;
    let compile = |is_fast: bool| {
        let variables = if is_fast { Vec::new() } else { module.variables.values().collect() };
        let functions = Vec::from_iter(module.functions.values().filter(|function| has_fast_math(function) == is_fast));
        let source = kernels::source(work.dispatcher.catalogue, &variables, &functions).map_err(Failure::Rejected)?;
        let mut flags = flags(&driver, cells[0].context, is_fast);
        // The flag is used only where it is needed, since it also keeps the shims' own functions in the PTX.
        if host == CudaHost::Nvcc && module.functions.values().any(|function| function.convention.is_none()) {
            flags.push("--keep-device-functions".to_owned());
        }
        let compiled = driver.compile(&source, &header, &flags);
        compiled.map_err(Failure::Unavailable)?.map_err(Failure::Rejected)
    };
    // Fast math is an attribute of a function in IR, but a flag of the whole file in C++.
    let fast = module.functions.values().any(has_fast_math).then(|| compile(true)).transpose()?;
    Ok(compile(false)? + fast.as_deref().map_or("", |text| ptx::split_header(text).1))
}

fn has_fast_math(function: &ir::Function) -> bool {
    function.attributes.has(UNSAFE_MATH)
}

fn flags(driver: &Driver, context: &Context, is_fast: bool) -> Vec<String> {
    let (always, fast): (&[&str], &[&str]) = match driver.host {
        CudaHost::Clang => {
            (&["-nocudainc", "-Wall", "-Wextra", "-Werror"], &["-ffast-math", "-fgpu-flush-denormals-to-zero"])
        }
        CudaHost::Nvcc => (&["--Werror=all-warnings"], &["--use_fast_math"]),
    };
    let own = always.iter().chain(if is_fast { fast } else { &[] }).map(|flag| (*flag).to_owned());
    driver.device_flags(context).into_iter().chain(own).collect()
}
