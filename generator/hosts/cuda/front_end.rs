//! From a `.cu` file to its device code for one target.

use super::CudaHost;
use super::driver::Driver;
use crate::base::error::{Error, Result};
use crate::dispatch::Context;
use crate::finding::Finding;
use crate::lower::{FrontEnd, Job};
use crate::spec::Dialect;
use crate::toolchain::Toolbox;
use std::path::Path;

impl FrontEnd for CudaHost {
    fn dialect(&self) -> Option<Dialect> {
        Some(Dialect::Cuda)
    }

    /// The file finds `ptxshim.cuh` by itself, after any that `-I` leads to.
    fn compile(&self, toolbox: &Toolbox, context: &Context, job: &Job) -> Result<(String, Vec<Finding>)> {
        let driver = Driver::of(*self, toolbox, &context.toolchain.front)?;
        let unoptimised = ["-emit-llvm", "-Xclang", "-disable-llvm-passes"].map(str::to_owned);
        let flags = [&driver.device_flags(context), &unoptimised[..], job.preprocessor_flags].concat();
        let header = super::host::whole_header(toolbox, toolbox.project.catalogue()?, std::slice::from_ref(context))?;
        Ok((driver.compile_file(Path::new(job.name), &header, &flags)?.map_err(Error::refusal)?, Vec::new()))
    }
}
