//! Writes the module `ptxshim`. It needs no template engine, which build scripts would have to compile.

use super::boundary;
use super::call::Declaration;
use super::escape_braces;
use super::flags::{FEATURES, convergence_flags, target_flags};
use super::function::{self, Function};
use crate::base::error::{Error, Result};
use crate::shims::dispatch::{Context, Outcome};
use crate::shims::emit::GENERATED_MARK;
use crate::shims::emit::braced;
use crate::shims::spec::{Catalogue, Shim, Variant};
use indexmap::IndexMap;
use std::borrow::Cow;
use std::collections::BTreeMap;

const LAYOUT_GUARD: &str = include_str!("../../../../templates/rust/layout.rs");
const SUPPORT: &str = include_str!("../../../../templates/rust/support.rs");
const DYNAMIC_SHARED: &str = include_str!("../../../../templates/rust/dynamic_shared.rs");

const UNUSED: &str = "// A crate uses few of these items.\n#![allow(dead_code, unused_imports, unused_macros)]";
const PREAMBLE: &str = "\
// A lowering may ignore a parameter.
#![allow(unused_variables)]
// PTX scopes its labels by braces, and has `::` in its opcodes.
#![allow(named_asm_labels)]
// An immediate's value can leave arithmetic with nothing to do.
#![allow(unused_comparisons, clippy::absurd_extreme_comparisons)]
#![allow(clippy::eq_op, clippy::erasing_op, clippy::identity_op, clippy::if_same_then_else)]
// The instructions have that many registers.
#![allow(clippy::too_many_arguments, clippy::type_complexity)]

use core::arch::asm;";

/// Writes the module for one context. `decided` holds every shim that its members call.
///
/// It fails only for a choice that was altered after dispatch, since dispatch makes none that Rust cannot express.
pub fn device_module(
    catalogue: &Catalogue,
    decided: &[(&Shim, &Variant, Outcome)],
    context: &Context,
) -> Result<String> {
    let mut functions = Vec::new();
    for (shim, variant, outcome) in decided {
        functions.push(match outcome {
            Outcome::Lowered(choice) => Ok(function::lowered(catalogue, shim, variant, choice)
                .map_err(|reason| Error::refusal(format!("`{}` {reason}", shim.name)))?),
            Outcome::Refused { reason, .. } => Err(reason),
        });
    }
    let mut contents = Contents::default();
    for ((shim, variant, _), function) in decided.iter().zip(&functions) {
        match function {
            Ok(function) => contents.add(variant, function),
            Err(reason) => contents.add_refused(shim, variant, reason),
        }
    }
    Ok(contents.finish(context))
}

#[derive(Default)]
struct Contents<'a> {
    functions: Vec<Cow<'a, str>>,
    intrinsics: BTreeMap<&'a String, &'a Declaration>,
    /// The named values of immediates. The value is `None` where two shims number a name differently.
    choices: IndexMap<String, Option<usize>>,
    /// Each refusal's trait and message.
    refusals: Vec<(String, String)>,
}

impl<'a> Contents<'a> {
    fn add(&mut self, variant: &Variant, function: &'a Function) {
        self.add_choices(variant);
        self.intrinsics.extend(&function.intrinsics);
        self.functions.push(Cow::Borrowed(&function.text));
    }

    fn add_refused(&mut self, shim: &Shim, variant: &Variant, reason: &str) {
        self.add_choices(variant);
        self.refusals.push((function::refusal_trait(variant), format!("`{}` {reason}", shim.name)));
        self.functions.push(function::refused(shim, variant, reason).into());
    }

    fn add_choices(&mut self, variant: &Variant) {
        for (param, rule) in variant.immediates() {
            for (value, choice) in rule.choices.iter().enumerate() {
                let name = boundary::choice_name(param, choice);
                self.choices.entry(name).or_insert(Some(value)).take_if(|known| *known != value);
            }
        }
    }

    fn finish(self, context: &Context) -> String {
        let (rust, target) = (&context.host_version, format!("{} with PTX {}", context.target.sm, context.target.ptx));
        let mut items: Vec<Cow<str>> = vec![format!("{UNUSED}\n{PREAMBLE}").into()];
        let ending = [self.refused(&target), self.llvm()];
        items.extend(self.choices.iter().filter_map(|(name, value)| {
            Some(
                format!(
                    "/// A named value for the immediate that it starts with.\npub const {name}: u32 = {};",
                    (*value)?
                )
                .into(),
            )
        }));
        let has_dynamic_shared = self.functions.iter().any(|text| text.contains("dynamic_shared::"));
        items.extend(self.functions);
        items.extend(has_dynamic_shared.then(|| DYNAMIC_SHARED.trim_end().into()));
        items.extend([LAYOUT_GUARD, SUPPORT].map(|part| part.trim_end().into()));
        items.extend(ending.map(Cow::Owned));
        format!(
            "// {GENERATED_MARK}. Do not edit.
//
// The shims for Rust {}.{}. `include!` this at the root of a crate that has
//     #![feature({FEATURES})]
// and compile it with
//     {}

/// GPU operations for {target}.
pub mod ptxshim {}
",
            rust.major,
            rust.minor,
            itertools::join(target_flags(context).into_iter().chain(convergence_flags(rust)), " "),
            braced(&items.join("\n\n")),
        )
    }

    fn refused(&self, target: &str) -> String {
        let refusal = |(name, message): &(String, String)| {
            format!(
                "#[diagnostic::on_unimplemented(
    message = {:?},
    label = \"refused in this build, which is for {target}\",
    note = \"`-Ctarget-cpu=sm_NN` and `-Ctarget-feature=+ptxNN` choose the target\"
)]
pub trait {name} {{}}",
                escape_braces(message)
            )
        };
        let items = ["pub struct ThisTarget;".to_owned()].into_iter().chain(self.refusals.iter().map(refusal));
        let doc = "/// A refused shim asks for its trait, which nothing has. So only using the shim is an error.";
        format!(
            "{doc}\n#[doc(hidden)]\n#[allow(non_camel_case_types)]\npub mod refused {}",
            braced(&itertools::join(items, "\n\n"))
        )
    }

    fn llvm(&self) -> String {
        let results = self.intrinsics.values().filter_map(|declaration| declaration.results.as_ref());
        let structs = results.map(|results| format!("#[repr(C)]\npub struct {results};"));
        let declarations = self.intrinsics.iter();
        let declarations = declarations.map(|(name, it)| format!("#[link_name = {name:?}]\npub fn {};", it.signature));
        let block = format!("unsafe extern \"unadjusted\" {}", braced(&itertools::join(declarations, "\n")));
        format!("mod llvm {}", braced(&itertools::join(structs.chain([block]), "\n\n")))
    }
}

/// Writes the module for a CPU, which holds only the layout guard.
pub fn cpu_module() -> String {
    format!(
        "// {GENERATED_MARK}. Do not edit.
//
// The layout guard alone, for host code on Rust 1.76 and later. `include!` this at the root of a crate.

/// Checks that the types which kernels receive have the GPU's layout.
pub mod ptxshim {}
",
        braced(&format!("{UNUSED}\n\n{LAYOUT_GUARD}"))
    )
}
