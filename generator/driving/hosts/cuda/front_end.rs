//! Compiles a `.cu` file to its device code for one target.

use super::driver::Driver;
use crate::base::error::{Error, Result};
use crate::base::finding::Finding;
use crate::base::{files, interrupt};
use crate::driving::hosts::PtxCompiler;
use crate::driving::lower::{FrontEnd, Job};
use crate::driving::toolchain::Toolbox;
use crate::rewriting::dialect;
use crate::shims::dispatch::Context;
use crate::shims::hosts::cuda::CudaHost;
use crate::shims::spec::HostRef;
use itertools::iproduct;
use std::path::Path;

/// Clang includes this header before anything else, and it defines `atomicAdd` and its kin with the builtins.
const FIRST_HEADER: &str = "__clang_cuda_runtime_wrapper.h";

/// This mark is in the name of each function that wraps a relaxed builtin.
const RELAXED_MARK: &str = "__ptxshim_relaxed_";

/// Without libdevice, clang assumes a CUDA older than 9.2, and rejects each `<<<…>>>` for want of `cudaConfigureCall`.
const MODERN_LAUNCHES: &str = "-target-sdk-version=9.2";

/// Warnings are shown only with an error, and would then crowd it out.
const NO_WARNINGS: &str = "-w";

impl FrontEnd for CudaHost {
    /// The file can include `ptxshim.cuh` with no flag. A copy that `-I` leads to takes precedence.
    fn compile(&self, toolbox: &Toolbox, context: &Context, job: &Job) -> Result<(String, Vec<Finding>)> {
        let (driver, folder) = (Driver::of(*self, toolbox, &context.toolchain.front)?, interrupt::scratch_folder()?);
        let prelude = format!("{}{}#include_next <{FIRST_HEADER}>\n", relaxed_atomics(), unsigned_atomics());
        files::write(&folder.path().join(FIRST_HEADER), without_lines(prelude, job).as_bytes())?;
        let own = [
            "-emit-llvm",
            "-Xclang",
            "-disable-llvm-passes",
            "-Xclang",
            MODERN_LAUNCHES,
            NO_WARNINGS,
            "-I",
            &folder.path().to_string_lossy(),
        ]
        .map(str::to_owned);
        let mut flags = [&driver.device_flags(context), &own[..], job.preprocessor_flags].concat();
        flags.extend(job.line_tables.then(|| "-gline-tables-only".to_owned()));
        let header = super::whole_header(toolbox, toolbox.project.catalogue()?, std::slice::from_ref(context))?;
        let ir =
            driver.compile_file(Path::new(job.name), &without_lines(header, job), &flags)?.map_err(Error::refusal)?;
        Ok((dialect::relax_marked(&ir, RELAXED_MARK), Vec::new()))
    }
}

impl PtxCompiler for CudaHost {
    fn takes(&self, file: &Path) -> bool {
        (&Self::Clang as HostRef).compiles(file)
    }

    fn compile_to_ptx(&self, toolbox: &Toolbox, context: &Context, job: &Job) -> Result<String> {
        let driver = Driver::of(*self, toolbox, &context.toolchain.front)?;
        let mut flags = [&driver.device_flags(context), &[NO_WARNINGS.to_owned()][..], job.preprocessor_flags].concat();
        flags.extend(job.line_tables.then(|| "-lineinfo".to_owned()));
        let header = super::whole_header(toolbox, toolbox.project.catalogue()?, std::slice::from_ref(context))?;
        driver.compile_file(Path::new(job.name), &header, &flags)?.map_err(Error::refusal)
    }
}

/// Keeps a header's functions out of the line tables, so that an inlined `atomicAdd` gets the line that calls it. Most
/// back ends do not record in the PTX where code was inlined.
fn without_lines(header: String, job: &Job) -> String {
    if !job.line_tables {
        return header;
    }
    let attribute = "__attribute__((nodebug)), apply_to = hasType(functionType)";
    format!("#pragma clang attribute push({attribute})\n{header}\n#pragma clang attribute pop\n")
}

/// Clang writes its relaxed, device-wide builtins as it writes a true `seq_cst` update. These macros move each into a
/// function of its own, whose name tells them apart until it is inlined.
fn relaxed_atomics() -> String {
    let integers = iproduct!(["add", "sub", "and", "or", "xor", "xchg", "cas", "min", "max"], ["i", "l", "ll"]);
    let unsigned = iproduct!(["min", "max"], ["ui", "ul", "ull"]);
    let others = [("add", "f"), ("add", "d"), ("inc", "ui"), ("dec", "ui"), ("cas", "us")];
    let wrap = |(operation, suffix)| {
        let (builtin, wrapper) =
            (format!("__nvvm_atom_{operation}_gen_{suffix}"), format!("{RELAXED_MARK}{operation}_{suffix}"));
        format!(
            "template <class... __T> static __attribute__((device, always_inline)) auto {wrapper}(__T... __a) {{ return {builtin}(__a...); }}\n\
             #define {builtin} {wrapper}\n"
        )
    };
    integers.chain(unsigned).chain(others).map(wrap).collect()
}

/// Clang compiles its scoped minimum and maximum of unsigned words to the signed instruction, and the IR keeps no trace
/// of the sign.
fn unsigned_atomics() -> String {
    let words = [("ui", "int", 32, 'r'), ("ul", "long", 64, 'l'), ("ull", "long long", 64, 'l')];
    let replace = |(scope, operation, (suffix, ty, bits, register))| {
        let name = format!("atom_{scope}_{operation}_gen_{suffix}");
        format!(
            r#"static inline __attribute__((device, always_inline))
unsigned {ty} __ptxshim_{name}(volatile unsigned {ty} *__at, unsigned {ty} __value) {{
  unsigned {ty} __old;
  asm volatile("atom.{scope}.{operation}.u{bits} %0, [%1], %2;" : "={register}"(__old) : "l"(__at), "{register}"(__value) : "memory");
  return __old;
}}
#define __nvvm_{name} __ptxshim_{name}
"#
        )
    };
    iproduct!(["cta", "sys"], ["min", "max"], words).map(replace).collect()
}
