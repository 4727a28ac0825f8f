//! Writes one variant of a shim as a documented Rust function.

use super::blocks;
use super::boundary::{self, RUN_TIME_SUFFIX};
use super::call::Intrinsics;
use super::code::Code;
use super::escape_braces;
use super::translator::Translator;
use super::value::{Names, Result, group};
use crate::languages::Space;
use crate::shims::dispatch::Choice;
use crate::shims::emit::braced;
use crate::shims::emit::comment;
use crate::shims::spec::{Body, Callee, Catalogue, Immediate, LoweringKind, Param, Shim, Variant};
use indexmap::{IndexMap, IndexSet};
use std::sync::Arc;

#[derive(Default)]
pub struct Function {
    pub text: String,
    pub intrinsics: Intrinsics,
    /// Whether the function holds convergent inline PTX.
    pub is_pinned: bool,
}

/// A variant's signature, with its run-time immediates as constants or as values.
struct Signature<'a> {
    shim: &'a Shim,
    variant: &'a Variant,
    at_run_time: bool,
    /// The Rust names of the parameters.
    names: Names,
}

/// Translates the chosen lowering, once for each choice. The error completes "`SHIM` …".
pub fn lowered(catalogue: &Catalogue, shim: &Shim, variant: &Variant, choice: &Choice) -> Result<Arc<Function>> {
    catalogue.memos.of_choice(variant, choice, || {
        translate(catalogue, shim, variant, choice)
            .map(Arc::new)
            .map_err(|why| format!("cannot be written in Rust: {why}"))
    })
}

fn translate(catalogue: &Catalogue, shim: &Shim, variant: &Variant, choice: &Choice) -> Result<Function> {
    let bodies = choice.bodies(variant);
    let mut calls = bodies.iter().flat_map(Body::invocations);
    let is_pinned = calls.any(|call| call.effects.convergent && matches!(call.callee, Callee::Asm { .. }));
    let mut intrinsics = Intrinsics::new();
    let mut cases: IndexMap<&Body, Vec<&[u32]>> = IndexMap::new();
    for (body, combination) in bodies.iter().zip(&variant.combinations) {
        cases.entry(body).or_default().push(combination);
    }
    let note = (choice.lowering(variant).kind == LoweringKind::Emulation).then_some("Emulated on this target.");
    let mut texts = Vec::new();
    for signature in signatures(shim, variant) {
        let (mut arms, mut is_unsafe) = (Vec::new(), false);
        for (body, combinations) in &cases {
            let mut translator = Translator {
                catalogue,
                body,
                intrinsics: &mut intrinsics,
                variant,
                unnamed: Default::default(),
                never_returns: shim.effects.noreturn,
                names: signature.names.clone(),
                is_unsafe: false,
            };
            let casts = if cases.len() == 1 { signature.casts() } else { Code::default() };
            arms.push((&combinations[..], blocks::translate(&mut translator, casts)?));
            is_unsafe |= translator.is_unsafe;
        }
        let body =
            if arms.len() == 1 { arms.remove(0).1 } else { signature.casts().finish(Some(signature.choose(&arms))) };
        let body = match (is_unsafe, body.contains(";\n") || body.contains("{\n")) {
            (false, _) => body,
            (true, false) if !body.ends_with(';') => format!("unsafe {{ {body} }}"),
            (true, _) => format!("unsafe {}", braced(&body)),
        };
        let body = itertools::join(signature.assertions().into_iter().chain([body]), "\n");
        texts.push(format!("{} {}", signature.head(note), braced(&body)));
    }
    Ok(Function { text: texts.join("\n\n"), intrinsics, is_pinned })
}

/// Writes functions that cannot be called, because they require the unimplemented [`refusal_trait`].
pub fn refused(shim: &Shim, variant: &Variant, reason: &str) -> String {
    let note = format!("Not available in this build: it {reason}.");
    let bound = format!("for<'a> &'a refused::ThisTarget: refused::{}", refusal_trait(variant));
    let text = |signature: Signature| {
        format!("{}\nwhere\n    {bound},\n{}", signature.head(Some(&note)), braced("unreachable!()"))
    };
    itertools::join(signatures(shim, variant).map(text), "\n\n")
}

/// The name of the trait that carries a refusal's message. Camel case would give `a_1` and `a1` the same trait.
pub fn refusal_trait(variant: &Variant) -> String {
    format!("Has_{}", boundary::function_name(variant, ""))
}

fn signatures<'a>(shim: &'a Shim, variant: &'a Variant) -> impl Iterator<Item = Signature<'a>> {
    let forms: &[bool] = if variant.immediates().any(|(_, rule)| rule.run_time) { &[false, true] } else { &[false] };
    let mut names = Names::default();
    variant.params.iter().flat_map(|param| [param.declared_name(), &param.name]).for_each(|name| drop(names.of(name)));
    forms.iter().map(move |&at_run_time| Signature { shim, variant, at_run_time, names: names.clone() })
}

impl Signature<'_> {
    fn constant_rule<'p>(&self, param: &'p Param) -> Option<&'p Immediate> {
        param.immediate.as_ref().filter(|rule| !(self.at_run_time && rule.run_time))
    }

    fn name_of(&self, param: &Param) -> String {
        let name = self.names.given(&param.name);
        if self.constant_rule(param).is_some() { name.to_ascii_uppercase() } else { name.to_owned() }
    }

    fn values(&self) -> impl Iterator<Item = &[Param]> {
        self.variant.declared_params().filter(|group| self.constant_rule(&group[0]).is_none())
    }

    fn constants(&self) -> impl Iterator<Item = (&Param, &Immediate)> {
        self.variant.params.iter().filter_map(|param| Some((param, self.constant_rule(param)?)))
    }

    fn is_written(&self) -> bool {
        boundary::writes(self.shim)
    }

    /// Writes the documentation and the signature.
    fn head(&self, note: Option<&str>) -> String {
        let is_unsafe = boundary::is_unsafe(self.shim, self.variant);
        // The shim's own text explains its choices.
        let rules = self
            .constants()
            .filter(|(_, rule)| rule.choices.is_empty())
            .map(|(param, rule)| format!("`{}` must be {}.", self.name_of(param), rule.requirement()));
        let safety = is_unsafe.then(|| format!("# Safety\n\n{}", self.safety_requirements()));
        let paragraphs =
            [self.shim.doc.trim().to_owned(), itertools::join(rules, "\n")].into_iter().chain(note.map(str::to_owned));
        let doc = itertools::join(paragraphs.chain(safety).filter(|paragraph| !paragraph.is_empty()), "\n\n");

        let constants =
            itertools::join(self.constants().map(|(param, _)| format!("const {}: u32", self.name_of(param))), ", ");
        let value = |group: &[Param]| match &group[0] {
            Param { array: Some(array), ty, .. } => {
                format!("{}: {}", self.names.given(array), boundary::array_type(ty, group.len()))
            }
            param => format!("{}: {}", self.name_of(param), boundary::rust_type(&param.ty, self.is_written())),
        };
        let returns = match &self.variant.results[..] {
            _ if self.shim.effects.noreturn => " -> !".to_owned(),
            [] => String::new(),
            _ => format!(" -> {}", boundary::result_type(self.variant)),
        };
        format!(
            "{}\n#[inline(always)]\npub {}fn {}{}({}){returns}",
            comment(&doc, "/// "),
            if is_unsafe { "unsafe " } else { "" },
            boundary::function_name(self.variant, if self.at_run_time { RUN_TIME_SUFFIX } else { "" }),
            if constants.is_empty() { constants } else { format!("<{constants}>") },
            itertools::join(self.values().map(value), ", "),
        )
    }

    fn safety_requirements(&self) -> String {
        let pointers = self.variant.params.iter().filter_map(|param| {
            let place = match param.ty.space()? {
                Space::Generic => String::new(),
                space => format!(", and points into {} memory", space.name()),
            };
            Some(format!("`{}` is valid and aligned for this operation{place}.", self.name_of(param)))
        });
        let mut duties: Vec<String> = pointers.collect();
        if self.shim.effects.convergent {
            duties.push("The threads that take part all reach this call.".to_owned());
        }
        if duties.is_empty() {
            duties.push("Its effect on memory must break no assumption of Rust's references.".to_owned());
        }
        duties.join("\n")
    }

    fn assertions(&self) -> Vec<String> {
        let assertion = |(param, rule): (&Param, &Immediate)| {
            let name = self.name_of(param);
            let range = match (rule.power_of_two || rule.multiple_of > 1, rule.saturate, rule.min) {
                (false, true, 0) => None,
                (false, true, min) => Some(format!("{min}..")),
                (false, false, min) => Some(format!("{min}..={}", rule.max)),
                (true, ..) => Some(itertools::join(rule.values().map(|value| pattern(rule, value)), " | ")),
            };
            let other = self.constants().find(|(other, _)| Some(&other.name) == rule.at_least.as_ref());
            let tests = [
                range.map(|range| format!("matches!({name}, {range})")),
                other.map(|(other, _)| format!("{name} >= {}", self.name_of(other))),
            ];
            let test = itertools::join(tests.into_iter().flatten(), " && ");
            let message = format!("`{}`: `{}` must be {}", self.shim.name, param.name, rule.requirement());
            (!test.is_empty()).then(|| format!("const {{ assert!({test}, {:?}) }};", escape_braces(&message)))
        };
        self.constants().filter_map(assertion).collect()
    }

    /// Gives each parameter the type that it has inside a body.
    fn casts(&self) -> Code {
        let mut code = Code::default();
        for group in self.values() {
            if let Some(array) = &group[0].array {
                let pattern = boundary::argument(&group[0], group.iter().map(|element| self.name_of(element)));
                code.bind(pattern, self.names.given(array));
            }
        }
        for param in self.variant.params.iter().filter(|param| param.immediate.is_none()) {
            let name = self.name_of(param);
            code.rebind(&name, boundary::to_body_type(&param.ty, self.is_written(), &name));
        }
        code
    }

    /// Writes a `match` on the immediates that change the code. The assertions leave only valid values for its last
    /// arm.
    fn choose(&self, arms: &[(&[&[u32]], String)]) -> String {
        let immediates: Vec<_> = self.variant.immediates().collect();
        let mut relevant: Vec<usize> = (0..immediates.len()).collect();
        let keys = |positions: &[usize], combinations: &[&[u32]]| -> IndexSet<Vec<u32>> {
            combinations.iter().map(|values| positions.iter().map(|position| values[*position]).collect()).collect()
        };
        for candidate in (0..immediates.len()).rev() {
            let rest: Vec<usize> = relevant.iter().copied().filter(|position| *position != candidate).collect();
            let all: Vec<Vec<u32>> = arms.iter().flat_map(|(combinations, _)| keys(&rest, combinations)).collect();
            if all.iter().collect::<IndexSet<_>>().len() == all.len() {
                relevant = rest;
            }
        }
        let arm = |(index, (combinations, body)): (usize, &(&[&[u32]], String))| {
            let written =
                |key: Vec<u32>| group(relevant.iter().zip(key).map(|(at, value)| pattern(immediates[*at].1, value)));
            let patterns = itertools::join(keys(&relevant, combinations).into_iter().map(written), " | ");
            let body = if body.contains('\n') || body.is_empty() || body.starts_with("let ") {
                braced(body)
            } else {
                format!("{},", body.trim_end_matches(';'))
            };
            format!("{} => {body}", if index + 1 == arms.len() { "_" } else { &patterns })
        };
        let subject = group(relevant.iter().map(|position| self.name_of(immediates[*position].0)));
        format!("match {subject} {}", braced(&itertools::join(arms.iter().enumerate().map(arm), "\n")))
    }
}

fn pattern(rule: &Immediate, value: u32) -> String {
    if rule.saturate && value == rule.max { format!("{value}..") } else { value.to_string() }
}
