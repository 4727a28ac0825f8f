//! Links the user's libraries, a compiler's runtime, and libdevice and a few C functions if the module calls them.

use super::codes;
use super::job::Input;
use super::pipeline::Lowering;
use crate::base::error::Result;
use crate::base::symbol;
use crate::dialect::{self, Provenance};
use crate::finding::Place;
use crate::ir::bitcode;
use crate::spec::Tool;
use crate::worker::{Failure, RemoteModule};
use itertools::Itertools;
use std::path::PathBuf;

pub const LIBDEVICE_PREFIX: &str = "__nv_";

/// From the folder above ptxas's, in conda's packages and NVIDIA's own.
const LIBDEVICE: &str = "nvvm/libdevice/libdevice.10.bc";

/// Those that libc.ll defines.
const C_FUNCTIONS: [&str; 3] = ["memcmp", "bcmp", "strlen"];

/// Those of `--link`, and the runtime of the module's compiler. `major` is the version of the LLVM that holds it.
pub fn link_users(lowering: &Lowering, module: &mut RemoteModule, major: u64, provenance: &Provenance) -> Result<()> {
    let job = lowering.job;
    let mut is_linked = !job.libraries.is_empty();
    link_needed(lowering, module, major, job.libraries)?;
    if !job.relocatable
        && let Some(runtime) = runtime(lowering, provenance)
    {
        if module.undefined()?.iter().any(|name| symbol::demangle(name).is_some()) {
            link_needed(lowering, module, major, &runtime()?)?;
            is_linked = true;
        }
        module.internalise_hidden()?;
    }
    // The library's would make a debug build of the module.
    if is_linked && !provenance.asks_for_debugging() && module.provenance()?.asks_for_debugging() {
        match provenance.has_debug_information() {
            true => module.keep_only_line_tables()?,
            false => module.strip_debug_information()?,
        }
    }
    Ok(())
}

/// The host compilers of the matrix that have signed a module so. The toolchain's own is first.
pub fn authors<'a>(lowering: &'a Lowering, identities: &[String]) -> Vec<&'a Tool> {
    let lock = lowering.toolbox.lock();
    let wrote_it = |tool: &&Tool| {
        let signed = tool.kind().installation().and_then(|it| it.version_in(identities));
        signed.is_some() && signed == lock.tools.get(&tool.id()).and_then(|facts| facts.version.clone())
    };
    let own = &lowering.context.toolchain.front;
    [own].into_iter().chain(lowering.toolbox.project.matrix.tools()).filter(wrote_it).collect()
}

/// What reads the libraries of the compiler that wrote the module, if that has any and is in the matrix.
fn runtime<'a>(lowering: &'a Lowering, provenance: &Provenance) -> Option<impl Fn() -> Result<Vec<Input>> + use<'a>> {
    let (toolbox, own) = (lowering.toolbox, &lowering.context.toolchain.front);
    let is_usable = |tool: &&Tool| lowering.may_install() || toolbox.installer.installed_prefix(tool).is_some();
    let author = authors(lowering, &provenance.identities).into_iter().find(is_usable);
    let tool = author.unwrap_or(own);
    let installation = tool.kind().installation().filter(|it| it.version_in(&provenance.identities).is_some())?;
    Some(move || {
        let paths = installation.runtime_libraries(&toolbox.installer.prefix(tool)?)?;
        paths.iter().map(|path| Input::read_library(path)).flatten_ok().collect()
    })
}

/// libdevice and the C functions, if the module calls them, and what reverts override.
pub fn link_own(lowering: &Lowering, module: &mut RemoteModule) -> Result<()> {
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
        link_needed(lowering, module, lowering.context.backend.major, lowering.job.libraries)?;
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
    link_needed(lowering, module, lowering.context.llvm.major, &[Input::read(&path)?])
}

fn libdevice(lowering: &Lowering) -> Result<Option<PathBuf>> {
    let ptxas = lowering.ptxas()?.and_then(|ptxas| ptxas.path.canonicalize().ok());
    Ok(ptxas.and_then(|ptxas| Some(ptxas.parent()?.parent()?.join(LIBDEVICE))).filter(|path| path.is_file()))
}

fn link_needed(lowering: &Lowering, module: &mut RemoteModule, major: u64, libraries: &[Input]) -> Result<()> {
    let refuse = |names: &mut dyn Iterator<Item = &Input>, why: String| {
        let message =
            format!("LLVM {major} cannot link {}: {why}", names.map(|library| &library.name).unique().join(", "));
        lowering.refusal(codes::UNLINKABLE_LIBRARY, Place::default(), message)
    };
    for library in libraries {
        if let Some(producer) = bitcode::producer(&library.source).filter(|producer| *producer > major) {
            return Err(refuse(&mut [library].into_iter(), format!("it is bitcode of LLVM {producer}")));
        }
    }
    if libraries.is_empty() {
        return Ok(());
    }
    let source = |library: &Input| (library.name.clone(), dialect::hide_relaxed(&library.source).into_owned().into());
    module.link_needed(libraries.iter().map(source).collect()).map_err(|failure| match failure {
        Failure::Unavailable(error) => error,
        _ => refuse(&mut libraries.iter(), failure.to_string()),
    })
}
