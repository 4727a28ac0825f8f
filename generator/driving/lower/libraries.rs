//! Links the user's libraries, a compiler's runtime, and libdevice and a few C functions if the module calls them.

use super::job::Input;
use super::undefined::SYSTEM_CALLS;
use super::{Lowering, Trace};
use super::{codes, meaning};
use crate::base::error::Result;
use crate::base::finding::Place;
use crate::base::symbol;
use crate::driving::worker::{Failure, RemoteModule};
use crate::languages::ir::bitcode;
use crate::rewriting::dialect::{self, Provenance};
use crate::rewriting::linking::{self, LIBDEVICE_PREFIX, Library, Outcome, Role};
use crate::shims::spec::Tool;
use itertools::Itertools;
use std::path::PathBuf;

/// The path of libdevice from the folder above ptxas's, both in conda's packages and in NVIDIA's own.
const LIBDEVICE: &str = "nvvm/libdevice/libdevice.10.bc";

/// The functions that libc.ll defines.
const C_FUNCTIONS: [&str; 5] = ["memcmp", "bcmp", "strlen", "__cxa_pure_virtual", "__cxa_deleted_virtual"];

/// Links the libraries of `--link`, and the runtime of their compiler or of the module's. `major` is the version of the
/// LLVM that holds the module.
pub fn link_users(
    lowering: &Lowering,
    trace: &mut Trace,
    module: &mut RemoteModule,
    major: u64,
    provenance: &Provenance,
) -> Result<()> {
    let job = lowering.job;
    let own_runtime = if job.relocatable { None } else { runtime(lowering, &provenance.identities) };
    let users = job.libraries.iter().map(|it| library(it, if it.is_member { Role::Member } else { Role::Object }));
    let mut request = linking::Request {
        stated: job.dialect.map(|dialect| (dialect, provenance.author())),
        may_ask_for_runtime: !job.relocatable,
        ..request(lowering, users.collect())?
    };
    let mut is_linked = !job.libraries.is_empty();
    if is_linked || own_runtime.is_some() {
        let mut outcome = link(trace, module, major, &request)?;
        if let Outcome::NeedsRuntime(identities) = &outcome {
            if let Some(read) = runtime(lowering, &[&provenance.identities[..], identities].concat()) {
                request.libraries.extend(read()?.iter().map(|input| library(input, Role::Support)));
            }
            (request.may_ask_for_runtime, is_linked) = (false, true);
            outcome = link(trace, module, major, &request)?;
        }
        if let Outcome::Linked(linked) = outcome {
            linked.sequential_updates.into_iter().for_each(|place| meaning::warn_of_fences(trace, place));
            let note = |(kernel, member): (String, String)| {
                let kernel = symbol::readable(&kernel);
                format!(
                    "the kernel `{kernel}` is left out, since nothing needs {member}; to keep it, pass that file with `--link`"
                )
            };
            trace.notes.extend(linked.omitted_kernels.into_iter().unique().map(note));
        }
    }
    if own_runtime.is_some() {
        module.internalise_hidden()?;
    }
    // A library's debug information would make the module a debug build.
    if is_linked && !provenance.asks_for_debugging() && module.provenance()?.asks_for_debugging() {
        match provenance.has_debug_information() {
            true => module.keep_only_line_tables()?,
            false => module.strip_debug_information()?,
        }
    }
    Ok(())
}

/// The host compilers of the matrix whose versions are among a module's `llvm.ident` strings. The toolchain's own is
/// first.
pub fn authors<'a>(lowering: &'a Lowering, identities: &[String]) -> Vec<&'a Tool> {
    let lock = lowering.toolbox.lock();
    let wrote_it = |tool: &&Tool| {
        let signed = tool.kind().installation().and_then(|it| it.version_in(identities));
        signed.is_some() && signed == lock.tools.get(&tool.id()).and_then(|facts| facts.version.clone())
    };
    let own = &lowering.context.toolchain.front;
    [own].into_iter().chain(lowering.toolbox.project.matrix.tools()).filter(wrote_it).collect()
}

/// A function that reads the runtime libraries of the compiler that `identities` name, if it is in the matrix and has
/// any.
fn runtime<'a>(lowering: &'a Lowering, identities: &[String]) -> Option<impl Fn() -> Result<Vec<Input>> + use<'a>> {
    let (toolbox, own) = (lowering.toolbox, &lowering.context.toolchain.front);
    let is_usable = |tool: &&Tool| lowering.may_install() || toolbox.installer.installed_prefix(tool).is_some();
    let author = authors(lowering, identities).into_iter().find(is_usable);
    let tool = author.unwrap_or(own);
    let installation = tool.kind().installation().filter(|it| it.version_in(identities).is_some())?;
    Some(move || {
        let paths = installation.runtime_libraries(&toolbox.installer.prefix(tool)?)?;
        paths.iter().map(|path| Input::read_library(path)).flatten_ok().collect()
    })
}

/// Links libdevice, the C functions and the reverts' overrides, and folds their questions about the target. No library
/// is linked after these.
pub fn link_own(lowering: &Lowering, trace: &mut Trace, module: &mut RemoteModule) -> Result<()> {
    link_libdevice(lowering, trace, module)?;
    if !lowering.job.relocatable && module.undefined()?.iter().any(|name| C_FUNCTIONS.contains(&name.as_str())) {
        let libc = Input::new("libc.ll", include_bytes!("libc.ll"));
        link_needed(lowering, trace, module, lowering.context.llvm.major, &[libc])?;
    }
    if lowering.recipe.reverts.iter().any(|revert| !revert.actions.override_ir.is_empty()) {
        lowering.apply_overrides(trace, module)?;
        link_libdevice(lowering, trace, module)?;
    }
    let defined_later = (!lowering.job.relocatable).then(|| SYSTEM_CALLS.map(str::to_owned).to_vec());
    module.settle_weak_references(defined_later)?;
    if module.fold_reflect(lowering.context.target.sm, lowering.reflection())? {
        module.allow_optimisation()?;
    }
    Ok(())
}

/// Links and inlines the libdevice functions whose calls a repair has added.
pub fn link_after_optimiser(lowering: &Lowering, trace: &mut Trace, module: &mut RemoteModule) -> Result<()> {
    link_libdevice(lowering, trace, module)?;
    if calls_libdevice(module)? {
        link_needed(lowering, trace, module, lowering.context.backend.major, lowering.job.libraries)?;
    }
    module.fold_reflect(lowering.context.target.sm, lowering.reflection())?;
    module.inline()?;
    Ok(module.run_passes("globaldce")?)
}

fn calls_libdevice(module: &mut RemoteModule) -> Result<bool> {
    Ok(module.undefined()?.iter().any(|name| name.starts_with(LIBDEVICE_PREFIX)))
}

fn link_libdevice(lowering: &Lowering, trace: &mut Trace, module: &mut RemoteModule) -> Result<()> {
    if !calls_libdevice(module)? {
        return Ok(());
    }
    // Without one, the calls are refused later as undefined.
    let Some(path) = libdevice(lowering)? else { return Ok(()) };
    link_needed(lowering, trace, module, lowering.context.llvm.major, &[Input::read(&path)?])
}

fn libdevice(lowering: &Lowering) -> Result<Option<PathBuf>> {
    let ptxas = lowering.ptxas()?.and_then(|ptxas| ptxas.path.canonicalize().ok());
    Ok(ptxas.and_then(|ptxas| Some(ptxas.parent()?.parent()?.join(LIBDEVICE))).filter(|path| path.is_file()))
}

fn library(input: &Input, role: Role) -> Library {
    Library { name: input.name.clone(), source: dialect::hide_relaxed(&input.source).into_owned().into(), role }
}

fn request(lowering: &Lowering, libraries: Vec<Library>) -> Result<linking::Request> {
    let has_users = libraries.iter().any(|library| library.role != Role::Support);
    Ok(linking::Request {
        libraries,
        stated: None,
        sm: lowering.context.target.sm,
        is_relocatable: lowering.job.relocatable,
        may_ask_for_runtime: false,
        libdevice: if has_users { libdevice(lowering)? } else { None },
    })
}

/// Links only the definitions that the module lacks.
fn link_needed(
    lowering: &Lowering,
    trace: &mut Trace,
    module: &mut RemoteModule,
    major: u64,
    inputs: &[Input],
) -> Result<()> {
    let libraries = inputs.iter().map(|input| library(input, Role::Support)).collect();
    link(trace, module, major, &request(lowering, libraries)?).map(drop)
}

fn link(trace: &mut Trace, module: &mut RemoteModule, major: u64, request: &linking::Request) -> Result<Outcome> {
    let mut refuse = |names: String, why: String| {
        trace.refusal(codes::UNLINKABLE_LIBRARY, Place::default(), format!("LLVM {major} cannot link {names}: {why}"))
    };
    for library in &request.libraries {
        if let Some(producer) = bitcode::producer(&library.source).filter(|producer| *producer > major) {
            return Err(refuse(library.name.clone(), format!("it is bitcode of LLVM {producer}")));
        }
    }
    module.link_libraries(request.clone()).map_err(|failure| match failure {
        Failure::Unavailable(error) => error,
        _ => refuse("the libraries".to_owned(), failure.to_string()),
    })
}
