//! The shims as Rust source. Rust cannot embed LLVM IR, so each body is translated.

mod asm;
mod blocks;
mod boundary;
mod call;
mod code;
mod function;
mod instruction;
#[cfg(feature = "cli")]
mod kernel;
#[cfg(feature = "cli")]
mod layout;
mod module;
mod value;

pub use module::host_module;
#[cfg(feature = "cli")]
pub use {kernel::kernels, layout::layout_probe};

use crate::base::error::Result;
use crate::dispatch::{Choice, Context, Dispatcher, Outcome};
use crate::emit::GeneratedFile;
use crate::spec::{Catalogue, PtxVersion, SYMBOL_PREFIX, Shim, Variant};
use function::Function;
use semver::Version;
use std::collections::HashMap;
use std::sync::{Arc, RwLock};

/// The unstable features that the generated code needs.
const FEATURES: &str = "abi_unadjusted, asm_experimental_arch, f16, link_llvm_intrinsics";

/// The first PTX version with `activemask`, which pins convergent inline PTX.
const PIN_PTX: PtxVersion = PtxVersion { major: 6, minor: 2 };

/// Leaves out the MIR pass that copies calls across branches.
pub const NO_JUMP_THREADING: &str = "-Zmir-enable-passes=-JumpThreading";

/// Tells LLVM that any function may hold a barrier.
pub const ALL_CONVERGENT: &str = "-Cllvm-args=-force-attribute=convergent";

/// Whether rustc does for the GPU what [`ALL_CONVERGENT`] does.
pub fn marks_functions_convergent(rust: &Version) -> bool {
    (rust.major, rust.minor) >= (1, 96)
}

/// The flags that keep a convergent shim right in any function, at any optimisation level.
pub fn convergence_flags(rust: &Version) -> impl Iterator<Item = String> {
    [NO_JUMP_THREADING]
        .into_iter()
        .chain((!marks_functions_convergent(rust)).then_some(ALL_CONVERGENT))
        .map(str::to_owned)
}

pub fn target_flags(context: &Context) -> Vec<String> {
    vec![format!("-Ctarget-cpu={}", context.target.sm), format!("-Ctarget-feature=+{}", context.target.ptx.feature())]
}

type Translation = Arc<value::Result<Function>>;

/// Translates each distinct choice once, however many contexts share it.
#[derive(Default)]
pub struct Translations(RwLock<HashMap<(String, Choice), Translation>>);

/// The module `ptxshim` for one context.
pub struct Module {
    pub text: String,
    /// Why each refused variant is refused, by its symbol. A reason completes "`SHIM` …".
    pub refusals: HashMap<String, String>,
}

impl Translations {
    fn get(&self, catalogue: &Catalogue, shim: &Shim, variant: &Variant, choice: &Choice) -> Translation {
        let key = (variant.symbol.clone(), choice.clone());
        let known = self.0.read().expect("no writer panics").get(&key).cloned();
        known.unwrap_or_else(|| {
            let translation = Arc::new(function::lowered(catalogue, shim, variant, choice));
            self.0.write().expect("no writer panics").insert(key, translation.clone());
            translation
        })
    }

    /// `decided` holds every shim that its members call.
    pub fn module(&self, catalogue: &Catalogue, decided: &[(&Shim, &Variant, Outcome)], context: &Context) -> Module {
        let (mut refusals, mut translations) = (HashMap::new(), HashMap::new());
        for (shim, variant, outcome) in decided {
            let reason = match outcome {
                Outcome::Refused { reason, .. } => reason.clone(),
                Outcome::Lowered(choice) => {
                    match &**translations.entry(&variant.symbol).or_insert(self.get(catalogue, shim, variant, choice)) {
                        Err(why) => format!("cannot be written in Rust: {why}"),
                        Ok(function) if function.is_pinned && context.target.ptx < PIN_PTX => {
                            format!(
                                "needs PTX {PIN_PTX} or newer, without which rustc could copy its inline PTX across a branch"
                            )
                        }
                        Ok(_) => continue,
                    }
                }
            };
            refusals.insert(variant.symbol.clone(), reason);
        }
        refuse_callers(decided, &mut refusals);

        let mut contents = module::Contents::default();
        for (shim, variant, _) in decided {
            if let Some(reason) = refusals.get(&variant.symbol) {
                contents.add_refused(shim, variant, reason);
            } else if let Ok(function) = &*translations[&variant.symbol] {
                contents.add(variant, function);
            }
        }
        Module { text: contents.finish(context), refusals }
    }
}

/// Dispatch has done this for its own refusals, but not for those that only Rust has.
fn refuse_callers(decided: &[(&Shim, &Variant, Outcome)], refusals: &mut HashMap<String, String>) {
    loop {
        let remaining = decided.iter().filter(|(_, variant, _)| !refusals.contains_key(&variant.symbol));
        let callers = remaining.filter_map(|(_, variant, outcome)| {
            let mut callees = outcome.choice()?.lowering(variant).callees.iter();
            let (callee, reason) = callees.find_map(|callee| refusals.get_key_value(callee))?;
            let name = &callee[SYMBOL_PREFIX.len()..];
            Some((variant.symbol.clone(), format!("calls `{name}`, which {reason}")))
        });
        let callers: Vec<_> = callers.collect();
        if callers.is_empty() {
            return;
        }
        refusals.extend(callers);
    }
}

/// Text that a format string shows as it is.
fn unformatted(text: &str) -> String {
    text.replace('{', "{{").replace('}', "}}")
}

pub fn host_library() -> GeneratedFile {
    GeneratedFile { path: ["rust", "layout.rs"].iter().collect(), text: host_module() }
}

/// The whole catalogue for one context.
pub fn library(dispatcher: Dispatcher, translations: &Translations, context: &Context) -> Result<GeneratedFile> {
    let decided = dispatcher.closure(dispatcher.catalogue.variants(), context)?;
    Ok(GeneratedFile {
        path: ["rust", &context.toolchain.name, &format!("{}.rs", context.target.sm)].iter().collect(),
        text: translations.module(dispatcher.catalogue, &decided, context).text,
    })
}
