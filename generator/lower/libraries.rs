//! Links the user's libraries, and libdevice if the module calls into it.

use super::codes;
use super::job::Input;
use super::pipeline::Lowering;
use crate::base::error::Result;
use crate::finding::Place;
use crate::worker::{Failure, RemoteModule};
use std::path::PathBuf;

const LIBDEVICE_PREFIX: &str = "__nv_";

/// From the folder above ptxas's, in conda's packages and NVIDIA's own.
const LIBDEVICE: &str = "nvvm/libdevice/libdevice.10.bc";

pub fn link(lowering: &Lowering, module: &mut RemoteModule) -> Result<()> {
    link_needed(lowering, module, lowering.job.libraries)?;
    link_libdevice(lowering, module)?;
    if lowering.recipe.reverts.iter().any(|revert| !revert.actions.override_ir.is_empty()) {
        lowering.apply_overrides(module)?;
        link_libdevice(lowering, module)?;
    }
    Ok(())
}

fn link_libdevice(lowering: &Lowering, module: &mut RemoteModule) -> Result<()> {
    if !module.undefined()?.iter().any(|name| name.starts_with(LIBDEVICE_PREFIX)) {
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
