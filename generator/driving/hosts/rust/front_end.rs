//! Compiles a crate's root file to a module for one target.

use super::rustc::Rustc;
use crate::base::error::Result;
use crate::base::finding::Finding;
use crate::base::{files, interrupt};
use crate::driving::lower::{FrontEnd, Job, rejection};
use crate::driving::measure::measure_calls;
use crate::driving::toolchain::Toolbox;
use crate::shims::dispatch::{Context, Dispatcher};
use crate::shims::hosts::rust::{RustHost, flags, module};
use std::path::Path;

impl FrontEnd for RustHost {
    /// The crate finds the shims where a build script would leave them.
    fn compile(&self, toolbox: &Toolbox, context: &Context, job: &Job) -> Result<(String, Vec<Finding>)> {
        let out_dir = interrupt::scratch_folder()?;
        if String::from_utf8_lossy(job.source).contains("ptxshim.rs") {
            let catalogue = toolbox.project.catalogue()?;
            measure_calls(toolbox, std::slice::from_ref(context), &catalogue.calls(catalogue.shims()), true)?;
            let lock = &toolbox.lock();
            let decided = Dispatcher { catalogue, lock }.closure(catalogue.variants(), context)?;
            let shims = module::device_module(catalogue, &decided, context)?;
            files::write(&out_dir.path().join("ptxshim.rs"), shims.as_bytes())?;
        }
        let mut flags = [flags::target_flags(context), vec![flags::NO_JUMP_THREADING.to_owned()]].concat();
        flags.extend(job.line_tables.then(|| "-Cdebuginfo=line-tables-only".to_owned()));
        let rustc = Rustc::of(toolbox, &context.toolchain.front)?;
        // The module must be the same in every run, for its check to be recalled.
        flags.push(format!("--remap-path-prefix={}=", out_dir.path().display()));
        rustc
            .compile_to_ir(Path::new(job.name), out_dir.path(), &flags)?
            .map_or_else(|said| rejection(job.name, said), |ir| Ok((ir, Vec::new())))
    }
}
