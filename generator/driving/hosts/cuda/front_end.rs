//! Compiles a `.cu` file to its device code for one target.

use super::driver::{Compiled, Driver};
use super::prelude::{Prelude, RELAXED_MARK, without_lines};
use crate::base::cache::Digest;
use crate::base::error::{Error, Result};
use crate::base::files;
use crate::base::finding::Finding;
use crate::driving::hosts::PtxCompiler;
use crate::driving::lower::{Build, FrontEnd, Job, rejection};
use crate::driving::toolchain::{Toolbox, cuda_headers};
use crate::rewriting::dialect;
use crate::shims::dispatch::Context;
use crate::shims::hosts::cuda::CudaHost;
use crate::shims::spec::HostRef;
use std::path::Path;

/// Without libdevice, clang assumes a CUDA older than 9.2, and rejects each `<<<…>>>` for want of `cudaConfigureCall`.
const MODERN_LAUNCHES: &str = "-target-sdk-version=9.2";

/// Warnings are shown only with an error, and would then crowd it out.
const NO_WARNINGS: &str = "-w";

/// nvcc and gcc only warn of some things in host code, such as narrowing, that are errors to clang by default. And
/// clang would reject a call of a device function in host code that is never emitted.
const LENIENCE: [&str; 2] = ["-Wno-everything", "-fgpu-defer-diag"];

/// Stands in for `ptxshim.cuh` until a file is seen to include it, since writing that header takes time.
const PLACEHOLDER: &str = "__ptxshim_header_is_included";

impl FrontEnd for CudaHost {
    /// The file can include `ptxshim.cuh` with no flag. A copy that `-I` leads to takes precedence.
    fn compile(&self, toolbox: &Toolbox, context: &Context, job: &Job) -> Result<(String, Vec<Finding>)> {
        let tool = &context.toolchain.front;
        let (driver, prelude) = (Driver::of(*self, toolbox, tool)?, Prelude::write(job)?);
        let build = job.build.cloned().unwrap_or_default();
        let own = ["-emit-llvm", "-Xclang", "-disable-llvm-passes", "-Xclang", MODERN_LAUNCHES, NO_WARNINGS];
        let mut flags = driver.device_flags(context);
        flags.extend(header_flags(toolbox, context, &driver, &prelude)?);
        flags.extend(own.into_iter().chain(LENIENCE).map(str::to_owned));
        flags.extend(build.flags.iter().chain(job.preprocessor_flags).cloned());
        if job.line_tables {
            // Clang would otherwise cut from each path what it shares with the current folder.
            flags.extend(["-gline-tables-only", "-fdebug-compilation-dir=."].map(str::to_owned));
        }
        let run = |header: &str, step: &[String]| -> Result<Compiled> {
            let flags = [&flags[..], &prelude.flags(), step].concat();
            let compiled = driver.compile_file(Path::new(job.name), header, &flags)?;
            Ok(compiled.map(|text| prelude.unmention(&text)).map_err(|said| prelude.unmention(&said)))
        };

        let (mut header, preprocess) = (PLACEHOLDER.to_owned(), ["-E".to_owned()]);
        let mut preprocessed = run(&header, &preprocess)?;
        if !preprocessed.as_ref().is_ok_and(|text| !text.contains(PLACEHOLDER)) {
            let whole = super::whole_header(toolbox, toolbox.project.catalogue()?, std::slice::from_ref(context))?;
            header = without_lines(whole, job);
            preprocessed = run(&header, &preprocess)?;
        }
        // The preprocessed text shows each change of a header, and also a new header that hides another.
        let is_cacheable = preprocessed.is_ok() && !toolbox.is_script(tool)?;
        let key = Digest::of(&("CUDA", toolbox.identity(tool)?, &flags, preprocessed));
        let ir: String = match is_cacheable.then(|| toolbox.cache.get(&key)).flatten() {
            Some(ir) => ir,
            None => match run(&header, &[])? {
                Ok(ir) => {
                    toolbox.cache.put(&key, &ir);
                    ir
                }
                Err(said) => return rejection(job.name, said),
            },
        };
        Ok((dialect::relax_marked(&with_precision(ir, &build), RELAXED_MARK), Vec::new()))
    }
}

/// The flags that replace the CUDA headers that came with clang by those of the toolchain's ptxas.
fn header_flags(toolbox: &Toolbox, context: &Context, driver: &Driver, prelude: &Prelude) -> Result<Vec<String>> {
    let Some(headers) = cuda_headers::for_toolchain(&toolbox.lock(), &context.toolchain) else { return Ok(Vec::new()) };
    let toolkit = cuda_headers::toolkit(&toolbox.installer.prefix(&headers)?)?;
    // clang includes a header of cuRAND's in every file, and conda-forge lacks cuRAND for some releases.
    for header in files::entries(&driver.prefix.join("ptxshim/cuda/include"))? {
        if header.file_name().is_some_and(|name| name.to_string_lossy().starts_with("curand")) {
            prelude.add_last_resort(&header)?;
        }
    }
    // CUDA 13 has moved Thrust, CUB and libcu++ to `cccl`.
    Ok(vec![format!("--cuda-path={}", toolkit.display()), format!("-isystem{}/include/cccl", toolkit.display())])
}

/// Adds the module flags from which libdevice takes its precision. Clang has no option for them.
fn with_precision(mut ir: String, build: &Build) -> String {
    const FLAGS: &str = "\n!llvm.module.flags = !{";
    for (is_approximate, name) in [(build.approximates_division, "div"), (build.approximates_roots, "sqrt")] {
        if is_approximate {
            // Each node has a line, so no node has this number.
            let node = ir.lines().count();
            ir = ir.replacen(FLAGS, &format!("{FLAGS}!{node}, "), 1);
            ir += &format!("!{node} = !{{i32 4, !\"nvvm-reflect-prec-{name}\", i32 0}}\n");
        }
    }
    ir
}

impl PtxCompiler for CudaHost {
    fn takes(&self, file: &Path) -> bool {
        (&Self::Clang as HostRef).compiles(file)
    }

    fn compile_to_ptx(&self, toolbox: &Toolbox, context: &Context, job: &Job) -> Result<String> {
        if job.build.is_some_and(|build| !build.flags.is_empty()) {
            return Err(Error::new(format!("{} has flags for clang, which nvcc does not take", job.name)));
        }
        let driver = Driver::of(*self, toolbox, &context.toolchain.front)?;
        let mut flags = [&driver.device_flags(context), &[NO_WARNINGS.to_owned()][..], job.preprocessor_flags].concat();
        flags.extend(job.line_tables.then(|| "-lineinfo".to_owned()));
        let header = super::whole_header(toolbox, toolbox.project.catalogue()?, std::slice::from_ref(context))?;
        driver.compile_file(Path::new(job.name), &header, &flags)?.map_err(Error::refusal)
    }
}
