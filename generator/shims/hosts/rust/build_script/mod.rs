//! The one function that a Rust kernel crate's build script calls.

mod facts;
mod flags;
mod settings;
mod stamp;

pub use flags::Flags;

use super::{RustHost, module};
use crate::base::error::{Error, Result};
use crate::base::files;
use crate::languages::SYMBOL_PREFIX;
use crate::shims::dispatch::{Cause, Dispatcher, Outcome};
use crate::shims::spec::{HostRef, Project, Shim, Variant};
use facts::Rustc;
use indexmap::IndexSet;
use settings::Settings;
use stamp::Stamp;
use std::path::{Path, PathBuf};

/// Generates the module `ptxshim` for the crate that Cargo is building. Call it from `build.rs`.
///
/// ```no_run
/// fn main() -> Result<(), ptxshim::Error> {
///     ptxshim::build()
/// }
/// ```
///
/// The crate then has `include!(concat!(env!("OUT_DIR"), "/ptxshim.rs"));` at its root. For the GPU, the module
/// holds the shims for this rustc and for the `-Ctarget-cpu` and `-Ctarget-feature=+ptxNN` in Cargo's `rustflags`.
/// For any other target it holds the layout guard alone.
///
/// `[package.metadata.ptxshim]` and `[workspace.metadata.ptxshim]` may name a `matrix` and a list of `shims`.
///
/// # Errors
///
/// If the settings, the project's shims or the flags are wrong. A shim that the target lacks is no error here,
/// only where it is used.
#[allow(clippy::needless_doctest_main, reason = "the example is a whole build script")]
pub fn build() -> Result<(), Error> {
    let output = PathBuf::from(variable("OUT_DIR")?).join("ptxshim.rs");
    if variable("CARGO_CFG_TARGET_ARCH")? != "nvptx64" {
        // Without any such line, Cargo would run the script again after every edit of the crate.
        println!("cargo::rerun-if-env-changed=CARGO_CFG_TARGET_ARCH");
        println!("cargo::rustc-check-cfg=cfg(ptxshim_has, values(any()))");
        return files::write_if_changed(&output, &module::cpu_module()).map(drop);
    }
    let flags = Flags::from_cargo()?;
    let (settings, rustc) = in_parallel(Settings::from_cargo, Rustc::from_cargo)?;
    let project = Project::open(settings.matrix.as_deref(), crate::shims::hosts::registry())?;
    let inputs = [project.matrix_path.clone(), project.lock_path(), project.shims_folder()];
    // Cargo takes a missing path to have changed on every build.
    let inputs: Vec<PathBuf> = inputs.into_iter().flatten().filter(|path| path.exists()).collect();
    for path in inputs.iter().chain(&settings.manifests) {
        println!("cargo::rerun-if-changed={}", path.display());
    }
    let stamp = Stamp::new(&output, (&flags, &rustc, &settings.shims), &inputs)?;
    println!("{}", stamp.directives(|| generate(&output, &project, &settings, &rustc, &flags))?);
    Ok(())
}

/// Writes the module for the GPU, and returns the directives for Cargo.
fn generate(output: &Path, project: &Project, settings: &Settings, rustc: &Rustc, flags: &Flags) -> Result<String> {
    let (catalogue, lock) = in_parallel(|| project.catalogue(), || project.read_lock())?;
    // The matrix need not have a Rust toolchain.
    catalogue.check_identifiers([&RustHost as HostRef])?;
    let (context, warning) = facts::context(&lock, &project.matrix, rustc, flags)?;
    let shims = match &settings.shims {
        Some(names) => names.iter().map(|name| catalogue.shim(name)).collect::<Result<_>>()?,
        None => catalogue.shims().iter().collect::<Vec<_>>(),
    };
    let roots = shims.into_iter().flat_map(|shim| shim.variants.iter().map(move |variant| (shim, variant)));
    let mut decided = Dispatcher { catalogue, lock: &lock }.closure(roots, &context)?;

    let missing = if rustc.is_wrapped { None } else { flags.missing_for_convergence(&rustc.version) };
    let hazard = missing.and_then(|missing| refuse_convergent(&mut decided, &missing));
    refuse_callers(&mut decided);
    files::write_if_changed(output, &module::device_module(catalogue, &decided, &context)?)?;

    let name = |symbol: &str| format!("\"{}\"", &symbol[SYMBOL_PREFIX.len()..]);
    let all = itertools::join(catalogue.variants().map(|(_, variant)| name(&variant.symbol)), ", ");
    let available = decided.iter().filter(|(_, _, outcome)| outcome.choice().is_some()).map(|(_, it, _)| &it.symbol);
    let mut directives = vec![format!("cargo::rustc-check-cfg=cfg(ptxshim_has, values({all}))")];
    directives.extend(available.map(|symbol| format!("cargo::rustc-cfg=ptxshim_has={}", name(symbol))));
    let of_shims = decided.iter().filter_map(|(shim, _, _)| shim.warning.clone());
    let warnings: IndexSet<String> =
        warning.into_iter().chain(hazard).chain(project.warnings()?).chain(of_shims).collect();
    directives.extend(warnings.iter().flat_map(|text| text.lines()).map(|line| format!("cargo::warning={line}")));
    Ok(directives.join("\n"))
}

/// Refuses the convergent shims because the flags `missing` are not set. Returns a warning if it refuses any, since
/// code that asks `cfg(ptxshim_has)` would otherwise lose them silently.
fn refuse_convergent(decided: &mut [(&Shim, &Variant, Outcome)], missing: &str) -> Option<String> {
    let convergent =
        decided.iter_mut().filter(|(shim, _, outcome)| shim.effects.convergent && outcome.choice().is_some());
    let mut outcomes = convergent.map(|(_, _, outcome)| outcome).peekable();
    outcomes.peek()?;
    let reason = format!("needs `{missing}` in rustflags, without which rustc could copy it across a branch");
    outcomes.for_each(|outcome| *outcome = Outcome::Refused { reason: reason.clone(), cause: Cause::Stated });
    Some(format!(
        "barriers and warp operations are refused, since rustc could copy them across a branch; add `{missing}` to rustflags"
    ))
}

/// Refuses the shims that call one which was refused after dispatch.
fn refuse_callers(decided: &mut [(&Shim, &Variant, Outcome)]) {
    let refusal = |decided: &[(&Shim, &Variant, Outcome)], callee: &str| {
        decided.iter().find_map(|(shim, variant, outcome)| match outcome {
            Outcome::Refused { reason, cause } if variant.symbol == callee => {
                Some(Outcome::Refused { reason: format!("calls `{}`, which {reason}", shim.name), cause: *cause })
            }
            _ => None,
        })
    };
    while let Some((caller, refused)) = decided.iter().enumerate().find_map(|(index, (_, variant, outcome))| {
        let mut callees = outcome.choice()?.lowering(variant).callees.iter();
        Some((index, callees.find_map(|callee| refusal(decided, callee))?))
    }) {
        decided[caller].2 = refused;
    }
}

fn in_parallel<A, B: Send>(
    first: impl FnOnce() -> Result<A>,
    second: impl FnOnce() -> Result<B> + Send,
) -> Result<(A, B)> {
    std::thread::scope(|scope| {
        let second = scope.spawn(second);
        Ok((first()?, second.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?))
    })
}

fn variable(name: &str) -> Result<String> {
    std::env::var(name).map_err(|cause| {
        Error::new(format!("`ptxshim::build` belongs in a build script, where Cargo sets {name}: {cause}"))
    })
}
