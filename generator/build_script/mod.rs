//! The one function that a Rust kernel crate's build script calls.

mod facts;
mod flags;
mod settings;

use crate::dispatch::{Dispatcher, Outcome};
use crate::emit::rust::{self, Translations};
use crate::error::{Error, Result};
use crate::spec::{Project, SYMBOL_PREFIX};
use crate::{files, text};
use facts::Rustc;
use flags::{Convergence, Flags};
use settings::Settings;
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
    let module = if variable("CARGO_CFG_TARGET_ARCH")? == "nvptx64" { device_module()? } else { host_module() };
    files::write_if_changed(&output, &module).map(drop)
}

fn host_module() -> String {
    // Without some such line, Cargo runs the script again after every edit.
    println!("cargo::rerun-if-env-changed=CARGO_INCREMENTAL");
    println!("cargo::rustc-check-cfg=cfg(ptxshim_has, values(any()))");
    rust::host_module()
}

fn device_module() -> Result<String> {
    println!("cargo::rerun-if-env-changed=CARGO_INCREMENTAL");
    let flags = Flags::from_cargo()?;
    // Each of these waits for a process.
    let (settings, rustc) = std::thread::scope(|scope| {
        let rustc = scope.spawn(Rustc::from_cargo);
        (Settings::from_cargo(), rustc.join().expect("asking rustc does not panic"))
    });
    let (settings, rustc) = (settings?, rustc?);
    let project = Project::open(settings.matrix.as_deref())?;
    let inputs = [project.matrix_path.clone(), project.lock_path(), project.shims_folder()];
    // Cargo takes a missing path to have changed on every build.
    inputs.iter().flatten().chain(&settings.manifests).filter(|path| path.exists()).for_each(|path| watch(path));

    let catalogue = project.catalogue()?;
    let mut lock = project.read_lock()?;
    let (context, warning) = facts::context(&mut lock, &project.matrix, &rustc, &flags)?;
    warning.into_iter().for_each(|warning| warn(&warning));

    let shims = match &settings.shims {
        Some(names) => names.iter().map(|name| catalogue.shim(name)).collect::<Result<_>>()?,
        None => catalogue.shims().iter().collect::<Vec<_>>(),
    };
    let roots = shims.into_iter().flat_map(|shim| shim.variants.iter().map(move |variant| (shim, variant)));
    let mut decided = Dispatcher { catalogue, lock: &lock }.closure(roots, &context)?;

    let mut convergent = decided
        .iter_mut()
        .filter(|(shim, _, outcome)| shim.effects.convergent && outcome.choice().is_some())
        .peekable();
    match flags.convergence(&rustc.version) {
        Convergence::OnlyWhereCalled { missing } if convergent.peek().is_some() => warn(&format!(
            "rustc may copy a call of one of your functions across a branch, and with it any barrier or warp operation inside; \
             add `{missing}` to rustflags"
        )),
        Convergence::Broken { missing } if convergent.peek().is_some() => {
            warn(&format!(
                "barriers and warp operations are refused, since rustc could copy them across a branch; add `{missing}` to rustflags"
            ));
            let reason = format!("needs `{missing}` in rustflags, without which rustc could copy it across a branch");
            convergent
                .for_each(|(_, _, outcome)| *outcome = Outcome::Refused { reason: reason.clone(), is_stated: true });
        }
        _ => {}
    }

    let module = Translations::default().module(catalogue, &decided, &context);
    let name = |symbol: &str| format!("{:?}", &symbol[SYMBOL_PREFIX.len()..]);
    let all = text::join(catalogue.variants().map(|(_, variant)| name(&variant.symbol)), ", ");
    let available =
        decided.iter().map(|(_, variant, _)| &variant.symbol).filter(|symbol| !module.refusals.contains_key(*symbol));
    println!("cargo::rustc-check-cfg=cfg(ptxshim_has, values({all}))");
    println!("{}", text::join(available.map(|symbol| format!("cargo::rustc-cfg=ptxshim_has={}", name(symbol))), "\n"));
    Ok(module.text)
}

fn variable(name: &str) -> Result<String> {
    std::env::var(name).map_err(|cause| {
        Error::new(format!("`ptxshim::build` belongs in a build script, where Cargo sets {name}: {cause}"))
    })
}

fn watch(path: &Path) {
    println!("cargo::rerun-if-changed={}", path.display());
}

fn warn(message: &str) {
    println!("cargo::warning={message}");
}
