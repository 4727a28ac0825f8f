//! Has clang or nvcc compile test kernels against the header. They are the other hosts' IR, translated like a body.

use super::driver::Driver;
use super::translator::Translator;
use super::value::{self, CppValue, Ty};
use super::{CudaHost, header};
use crate::driving::cell::batch::compile_in_batches;
use crate::driving::cell::{Cell, Compiled, Sabotage, Workload};
use crate::driving::worker::Failure;
use crate::languages::ir::{self, Module};
use crate::languages::ptx;
use crate::rewriting::passes::inline::UNSAFE_MATH;
use crate::shims::dispatch::Context;
use crate::shims::emit::braced;
use crate::shims::spec::Catalogue;

/// So that the kernels need none of CUDA's headers, which take clang longer to read than the kernels take to compile.
const PREAMBLE: &str = "\
#ifndef __global__
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#endif
#include <ptxshim.cuh>
";

pub fn compile(host: CudaHost, work: Workload) -> Vec<Compiled> {
    // Each target has a run of its own, so no two cells share a source.
    compile_in_batches(&Vec::from_iter(work.cells.chunks(1)), usize::MAX, work.tick, |cells, _| {
        let kernels = String::from_iter(cells.iter().flat_map(|cell| cell.kernels()).map(|kernel| kernel.to_ir()));
        vec![compile_callers(host, work, cells, &kernels)]
    })
}

/// `callers` is IR that calls the shims of `cells`, which share a context.
pub fn compile_callers(host: CudaHost, work: Workload, cells: &[&Cell], callers: &str) -> Compiled {
    let module = Module::parse(callers).map_err(|error| Failure::Rejected(error.message))?;
    let mut header = header::write(work.dispatcher, cells.iter().map(|cell| cell.shim), work.contexts)
        .map_err(Failure::Unavailable)?;
    if work.sabotage == Some(Sabotage::NoNomerge) {
        header = header.replace("PTXSHIM_CONVERGENT asm", "asm");
    }
    let driver = Driver::of(host, work.toolbox, &cells[0].context.toolchain.front).map_err(Failure::Unavailable)?;
    let compile = |is_fast: bool| {
        let source = source(work.dispatcher.catalogue, &module, is_fast).map_err(Failure::Rejected)?;
        let mut flags = flags(&driver, cells[0].context, is_fast);
        // This keeps the shims' own functions too, so that the kernels could not be told apart.
        if host == CudaHost::Nvcc && module.functions.values().any(|function| function.convention.is_none()) {
            flags.push("--keep-device-functions".to_owned());
        }
        let compiled = driver.compile(&source, &header, &flags);
        compiled.map_err(Failure::Unavailable)?.map_err(Failure::Rejected)
    };
    // What is an attribute of a function in IR is a flag of the whole file in C++.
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
    let own = always.iter().chain(fast.iter().filter(|_| is_fast)).map(|flag| (*flag).to_owned());
    driver.device_flags(context).into_iter().chain(own).collect()
}

fn source(catalogue: &Catalogue, module: &Module, is_fast: bool) -> value::Result<String> {
    let variables = module.variables.values().filter(|_| !is_fast);
    let variables =
        variables.map(|it| Ok(format!("__shared__ u8 {}[{}];", it.name, it.ty.member_count().unwrap_or(1))));
    let functions = module.functions.values().filter(|function| has_fast_math(function) == is_fast);
    let items: Vec<String> =
        variables.chain(functions.map(|it| function(catalogue, it))).collect::<value::Result<_>>()?;
    Ok(format!("{PREAMBLE}\nnamespace ptxshim {{\n\n{}\n\n}}\n", items.join("\n\n")))
}

fn function(catalogue: &Catalogue, function: &ir::Function) -> value::Result<String> {
    let Some(Ok(body)) = &function.body else { return Err(format!("`{}` cannot be read", function.name)) };
    let (mut translator, mut params) = (Translator::new(catalogue, body, &[]), Vec::new());
    for (local, param) in function.parameters.iter().enumerate() {
        let (ty, name) = (Ty::of(&param.ty)?, translator.names.of(&body.locals[local].name));
        let restrict = if param.attributes.has("noalias") { " __restrict__" } else { "" };
        let written = if ty == Ty::Pointer { format!("void*{restrict}") } else { ty.to_string() };
        params.push(format!("[[maybe_unused]] {written} {name}"));
        translator.bind(local, vec![CppValue::new(ty, name)]);
    }
    let kind = if function.convention.is_some() { "__global__" } else { "__device__" };
    Ok(format!("extern \"C\" {kind} void {}({}) {}", function.name, params.join(", "), braced(&translator.finish()?)))
}
