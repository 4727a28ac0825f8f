//! Writes one variant of a shim as a documented C++ function.

use super::tiers::{self, Builds, Threshold};
use crate::base::error::{Error, Result};
use crate::base::text;
use crate::languages::Space;
use crate::shims::dispatch::{Dispatcher, Outcome};
use crate::shims::emit::{cases, comment};
use crate::shims::hosts::cuda::code::{Names, choose, choose_constant, string};
use crate::shims::hosts::cuda::{numbers, signature, translator};
use crate::shims::spec::{Immediate, Param, Shim, Variant};
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use std::collections::HashMap;

/// The enumerators of each enumeration, by its name.
pub type Enumerations = IndexMap<String, IndexSet<String>>;

pub struct Function<'a> {
    shim: &'a Shim,
    variant: &'a Variant,
    name: String,
    /// The C++ names of the parameters.
    names: Names,
}

impl<'a> Function<'a> {
    pub fn new(shim: &'a Shim, variant: &'a Variant) -> Self {
        Self { shim, variant, name: signature::function_name(shim, variant), names: signature::names(variant) }
    }

    pub fn write(&self, dispatcher: Dispatcher, builds: &Builds, enumerations: &Enumerations) -> Result<String> {
        let outcomes = tiers::outcomes(dispatcher, self.shim, self.variant, builds)?;
        let exists = tiers::chain(outcomes.iter().map(|(at, outcome)| (*at, outcome.choice().is_some())));
        let mut codes = HashMap::new();
        for outcome in outcomes.iter().map(|(_, outcome)| outcome).unique() {
            codes.insert(outcome, self.code(dispatcher, outcome, enumerations)?);
        }
        let tiers = tiers::chain(outcomes.iter().map(|(at, outcome)| (*at, codes[outcome].as_str())));
        let assertions =
            self.variant.immediates().filter_map(|(param, rule)| self.assertion(param, rule, enumerations));
        let body = assertions
            .map(|line| text::indent(&line, "    "))
            .chain([preprocessed(&tiers)])
            .filter(|part| !part.is_empty());
        let body = String::from_iter(body.map(|part| part + "\n"));
        let mut written = format!(
            "#define PTXSHIM_HAS_{} {}\n{}\n{} {{\n{body}}}",
            self.name.to_ascii_uppercase(),
            expression(&exists),
            self.doc(),
            self.head(|_| false)
        );
        if self.variant.immediates().any(|(_, rule)| rule.run_time) {
            let body = crate::shims::emit::braced(&self.at_run_time());
            written += &format!(
                "\n\n/// The same for a value that is known only at run time.\n{} {body}",
                self.head(|rule| rule.run_time)
            );
        }
        Ok(written)
    }

    fn doc(&self) -> String {
        // The shim's own text numbers the choices, which have names here.
        let is_numbering = |line: &&str| {
            self.variant.immediates().any(|(it, rule)| *line == format!("`{}` is {}.", it.name, rule.requirement()))
        };
        let places = self.variant.params.iter().filter_map(|param| {
            let space = param.ty.space().filter(|space| *space != Space::Generic)?;
            Some(format!("`{}` points into {} memory.", self.names.given(&param.name), space.name()))
        });
        let needs = (!self.shim.requires.is_empty()).then(|| format!("Needs {}.", self.shim.requires));
        let own = self.shim.doc.trim().lines().filter(|line| !is_numbering(line)).map(str::to_owned);
        let doc =
            comment(&own.chain(Some(places.chain(needs).join(" ")).filter(|it| !it.is_empty())).join("\n"), "/// ");
        // A backslash or its trigraph at the end of a line would make the next line part of the comment.
        doc.lines()
            .map(|line| if line.trim_end().ends_with(['\\', '/']) { format!("{line} .") } else { line.to_owned() })
            .join("\n")
    }

    /// Writes the function's signature. It is always a template, so that only a use of a refused function is an error,
    /// and a compiler does less work on one that is not used.
    fn head(&self, is_passed: impl Fn(&Immediate) -> bool) -> String {
        let (mut constants, mut values) = (Vec::new(), Vec::new());
        for group in self.variant.declared_params() {
            let (param, name) = (&group[0], self.names.given(group[0].declared_name()));
            let ty = match param.array {
                // CUDA's halves have copy constructors, so a copy would be a loop that keeps the array in memory.
                Some(_) if signature::is_converted(&param.ty) => {
                    format!("const {}&", signature::array_type(&param.ty, group.len()))
                }
                Some(_) => signature::array_type(&param.ty, group.len()),
                None => signature::parameter_type(self.shim, param),
            };
            match param.immediate.as_ref().filter(|rule| !is_passed(rule)) {
                Some(rule) if rule.choices.is_empty() => constants.push(format!("unsigned {name}")),
                Some(_) => constants.push(format!("{} {name}", signature::enumeration(param))),
                None => values.push(format!("{ty} {name}")),
            }
        }
        constants.extend(constants.is_empty().then(|| "int Used = 0".to_owned()));
        let template = format!("template <{}>\n", constants.join(", "));
        let start = format!("PTXSHIM_FUNCTION {} {}(", signature::result_type(self.variant), self.name);
        match values.join(", ") {
            short if start.len() + short.len() < 116 => format!("{template}{start}{short})"),
            _ => format!("{template}{start}\n    {})", values.chunks(6).map(|line| line.join(", ")).join(",\n    ")),
        }
    }

    fn assertion(&self, param: &Param, rule: &Immediate, enumerations: &Enumerations) -> Option<String> {
        let name = self.names.given(&param.name);
        let is = |value| format!("int({name}) == {}", enumerator_value(enumerations, param, rule, value));
        let listed = || rule.values().map(is).join(" || ");
        let (mut tests, mut requirement) = (Vec::new(), rule.requirement());
        if !rule.choices.is_empty() {
            tests.extend((enumerations[&signature::enumeration(param)].len() > rule.choices.len()).then(listed));
            requirement = text::either(&rule.choices);
        } else {
            tests.extend((rule.min > 0).then(|| format!("{name} >= {}", rule.min)));
            tests.extend((!rule.saturate).then(|| format!("{name} <= {}", rule.max)));
            let beyond = if rule.saturate { format!("{name} > {} || ", rule.max) } else { String::new() };
            tests.extend(rule.power_of_two.then(|| format!("({beyond}({name} & ({name} - 1)) == 0)")));
            tests.extend((rule.multiple_of > 1).then(|| format!("({beyond}{name} % {} == 0)", rule.multiple_of)));
            tests.extend(rule.at_least.iter().map(|other| format!("{name} >= {}", self.names.given(other))));
        }
        let message = string(&format!("`{}`: `{}` must be {requirement}", self.shim.name, param.name));
        (!tests.is_empty()).then(|| format!("static_assert({},\n    {message});", tests.join(" && ")))
    }

    fn code(&self, dispatcher: Dispatcher, outcome: &Outcome, enumerations: &Enumerations) -> Result<String> {
        let Self { shim, variant, .. } = self;
        match outcome {
            Outcome::Lowered(choice) => {
                let codes = translator::cases(dispatcher.catalogue, shim, variant, choice).map_err(Error::new)?;
                Ok(self.choose_case(&cases::distinct(variant, &codes), enumerations))
            }
            Outcome::Refused { reason, .. } => {
                let used = variant.immediates().next().map_or("Used", |(param, _)| self.names.given(&param.name));
                let message = string(&format!("`{}` {reason}", shim.name)) + tiers::advice(reason);
                Ok(format!("PTXSHIM_REFUSE({used}, {message})"))
            }
        }
    }

    /// Writes a branch for each case. The named choices are combined into one integer, since a compiler takes much longer
    /// over each comparison of enumerators.
    fn choose_case(&self, cases: &[cases::Case<String>], enumerations: &Enumerations) -> String {
        let radix = |param: &Param| enumerations[&signature::enumeration(param)].len();
        let arm = |(values, code): &cases::Case<String>| {
            let (numeric, named): (Vec<_>, Vec<_>) = values.iter().partition(|(_, rule, _)| rule.choices.is_empty());
            let key = named.iter().fold(0, |key, &&(param, rule, value)| {
                key * radix(param) + enumerator_value(enumerations, param, rule, value)
            });
            let tests = numeric.iter().map(|(param, rule, value)| numbers::is(&self.names, param, rule, *value));
            (
                (!named.is_empty()).then(|| format!("Case == {key}")).into_iter().chain(tests).join(" && "),
                (*code).clone(),
            )
        };
        let named = cases[0].0.iter().filter(|(_, rule, _)| !rule.choices.is_empty());
        let key = named.fold(None, |key: Option<String>, (param, ..)| {
            let own = format!("int({})", self.names.given(&param.name));
            Some(key.map_or(own.clone(), |key| format!("({key} * {} + {own})", radix(param))))
        });
        let declaration = key.map(|key| format!("constexpr long long Case = {key};\n")).unwrap_or_default();
        declaration + &choose_constant(&cases.iter().map(arm).collect_vec())
    }

    fn at_run_time(&self) -> String {
        let Self { variant, names, .. } = self;
        let values = variant.declared_params().map(|group| &group[0]).filter(|it| it.immediate.is_none());
        let values = values.map(|param| names.given(param.declared_name())).join(", ");
        let arm = |combination: &Vec<u32>| {
            let all = || variant.immediates().zip(combination);
            let constants = all().map(|((param, rule), value)| match rule.run_time {
                true => value.to_string(),
                false => names.given(&param.name).to_owned(),
            });
            let tests = all()
                .filter(|((_, rule), _)| rule.run_time)
                .map(|((param, rule), value)| numbers::is(names, param, rule, *value));
            (
                itertools::join(tests, " && "),
                format!("return ptxshim::{}<{}>({values});", self.name, itertools::join(constants, ", ")),
            )
        };
        choose("if", &variant.combinations.iter().map(arm).unique().collect_vec())
    }
}

/// The value that C++ gives a choice's enumerator.
fn enumerator_value(enumerations: &Enumerations, param: &Param, rule: &Immediate, choice: u32) -> usize {
    let enumerator = signature::enumerator(&rule.choices[choice as usize]);
    enumerations[&signature::enumeration(param)].get_index_of(&enumerator).expect("an enumeration has all its choices")
}

/// Writes a function's statements under `#if` conditions, with the newest tier first. The host pass gets none of them.
fn preprocessed(tiers: &[(Threshold, &str)]) -> String {
    let directive = |index: usize| match index {
        0 => Some("#else".to_owned()),
        _ => Some(format!("#elif {}", tiers[index].0.condition())),
    };
    let code = |index: usize| (!tiers[index].1.is_empty()).then(|| text::indent(tiers[index].1, "    "));
    let lines = (0..tiers.len()).rev().flat_map(|index| [directive(index), code(index)]);
    format!("#ifndef __CUDA_ARCH__\n    PTXSHIM_NO_CODE\n{}\n#endif", lines.flatten().join("\n"))
}

/// Writes where a shim exists as one Boolean expression.
fn expression(chain: &[(Threshold, bool)]) -> String {
    match chain.get(1) {
        None => u8::from(chain[0].1).to_string(),
        Some((threshold, true)) => format!("({})", threshold.condition()),
        Some((threshold, false)) => format!("(!({}))", threshold.condition()),
    }
}
