//! Links the user's libraries, and libdevice and a few C functions if the module calls them.

use super::codes;
use super::job::Input;
use super::pipeline::Lowering;
use crate::base::error::Result;
use crate::finding::Place;
use crate::worker::{Failure, RemoteModule};
use std::path::PathBuf;

pub const LIBDEVICE_PREFIX: &str = "__nv_";

/// From the folder above ptxas's, in conda's packages and NVIDIA's own.
const LIBDEVICE: &str = "nvvm/libdevice/libdevice.10.bc";

/// Those that libc.ll defines.
const C_FUNCTIONS: [&str; 3] = ["memcmp", "bcmp", "strlen"];

pub fn link(lowering: &Lowering, module: &mut RemoteModule) -> Result<()> {
    link_needed(lowering, module, lowering.job.libraries)?;
    link_libdevice(lowering, module)?;
    if !lowering.job.relocatable && module.undefined()?.iter().any(|name| C_FUNCTIONS.contains(&name.as_str())) {
        module.link_needed(vec![("libc.ll".to_owned(), include_bytes!("libc.ll").to_vec().into())])?;
    }
    if lowering.recipe.reverts.iter().any(|revert| !revert.actions.override_ir.is_empty()) {
        lowering.apply_overrides(module)?;
        link_libdevice(lowering, module)?;
    }
    Ok(())
}

/// For the calls that a repair has added.
pub fn link_after_optimiser(lowering: &Lowering, module: &mut RemoteModule) -> Result<()> {
    link_libdevice(lowering, module)?;
    if calls_libdevice(module)? {
        link_needed(lowering, module, lowering.job.libraries)?;
    }
    module.fold_reflect(lowering.context.target.sm)?;
    module.inline()?;
    Ok(module.run_passes("globaldce")?)
}

fn calls_libdevice(module: &mut RemoteModule) -> Result<bool> {
    Ok(module.undefined()?.iter().any(|name| name.starts_with(LIBDEVICE_PREFIX)))
}

fn link_libdevice(lowering: &Lowering, module: &mut RemoteModule) -> Result<()> {
    if !calls_libdevice(module)? {
        return Ok(());
    }
    // Without one, the calls are refused later as undefined.
    let Some(path) = libdevice(lowering)? else { return Ok(()) };
    link_needed(lowering, module, &[Input::read(&path)?])
}

fn libdevice(lowering: &Lowering) -> Result<Option<PathBuf>> {
    let ptxas = lowering.ptxas()?.and_then(|ptxas| ptxas.path.canonicalize().ok());
    Ok(ptxas.and_then(|ptxas| Some(ptxas.parent()?.parent()?.join(LIBDEVICE))).filter(|path| path.is_file()))
}

fn link_needed(lowering: &Lowering, module: &mut RemoteModule, libraries: &[Input]) -> Result<()> {
    if libraries.is_empty() {
        return Ok(());
    }
    let sources = libraries.iter().map(|library| (library.name.clone(), library.source.clone().into()));
    module.link_needed(sources.collect()).map_err(|failure| match failure {
        Failure::Unavailable(error) => error,
        _ => {
            let names = itertools::join(libraries.iter().map(|library| &library.name), ", ");
            let message = format!("LLVM {} cannot link {names}: {failure}", lowering.context.llvm.major);
            lowering.refusal(codes::UNLINKABLE_LIBRARY, Place::default(), message)
        }
    })
}
