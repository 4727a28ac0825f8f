//! Translates test kernels from LLVM IR to CUDA C++, in the same way as a shim's body.

use crate::languages::ir;
use crate::shims::emit::braced;
use crate::shims::hosts::cuda::translator::Translator;
use crate::shims::hosts::cuda::value::{self, CppValue, Ty};
use crate::shims::spec::Catalogue;

/// These definitions spare the kernels CUDA's headers, which take clang longer to read than the kernels take to
/// compile.
const PREAMBLE: &str = "\
#ifndef __global__
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#endif
#include <ptxshim.cuh>
";

/// Translates these shared variables and functions into one source file.
pub fn source(
    catalogue: &Catalogue,
    variables: &[&ir::Variable],
    functions: &[&ir::Function],
) -> value::Result<String> {
    let variables =
        variables.iter().map(|it| Ok(format!("__shared__ u8 {}[{}];", it.name, it.ty.member_count().unwrap_or(1))));
    let items: Vec<String> =
        variables.chain(functions.iter().map(|it| function(catalogue, it))).collect::<value::Result<_>>()?;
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
