//! Writes the body of one variant's method: checks of its immediates, then a branch for each target and case.

use super::julias::{self, Julia};
use super::llvmcall::{self, TARGET_MARK};
use super::module::Calls;
use super::syntax;
use super::targets::tiers;
use crate::base::error::Result;
use crate::base::text;
use crate::languages::{PtxVersion, Sm};
use crate::shims::dispatch::{CallForm, Context, Dispatcher, Outcome, Reach, Route};
use crate::shims::emit::cases;
use crate::shims::emit::tiers::Tier;
use crate::shims::spec::{Effects, Param, Shim, Variant};
use std::collections::HashMap;
use std::rc::Rc;

pub fn body(
    dispatcher: Dispatcher,
    shim: &Shim,
    variant: &Variant,
    reach: &Reach,
    julias: &[Julia],
    calls: Calls,
) -> Result<String> {
    let classes = reach.classes(dispatcher, shim, variant);
    let mut method = Method { dispatcher, shim, variant, reach, classes, calls, written: HashMap::new() };
    let mut lines = immediate_checks(shim, variant);
    lines.push(julias::choose(julias, |julia| method.for_julia(julia))?);
    Ok(lines.join("\n"))
}

fn refuse(message: &str) -> String {
    format!("@refuse {}", syntax::string(message))
}

fn immediate_checks(shim: &Shim, variant: &Variant) -> Vec<String> {
    let (mut unwrapped, mut compared) = (Vec::new(), Vec::new());
    for (param, rule) in variant.immediates() {
        let name = syntax::name(&param.name);
        let values: Vec<String> = rule.values().map(|value| syntax::immediate(param, value)).collect();
        let requirement = if rule.choices.is_empty() { rule.requirement() } else { text::either(&values) };
        let message = format!("{}: `{name}` must be {requirement}", shim.name);
        let saturate = if rule.saturate { " saturate" } else { "" };
        unwrapped.push(format!("@immediate {name} {} {}{saturate}", syntax::tuple(&values), syntax::string(&message)));
        compared.extend(
            rule.at_least.iter().map(|other| format!("{name} >= {} || {}", syntax::name(other), refuse(&message))),
        );
    }
    [unwrapped, compared].concat()
}

struct Method<'a> {
    dispatcher: Dispatcher<'a>,
    shim: &'a Shim,
    variant: &'a Variant,
    reach: &'a Reach,
    /// The class of each of those targets.
    classes: Vec<usize>,
    calls: Calls,
    /// The code written so far, keyed by the outcomes of the variant and its callees, which most contexts share.
    written: HashMap<Vec<Outcome>, Rc<str>>,
}

impl Method<'_> {
    fn for_julia(&mut self, julia: &Julia) -> Result<String> {
        let (mut codes, mut required) = (Vec::new(), None);
        for (context, (code, needed)) in julia.contexts.iter().zip(self.for_each_target(&julia.contexts)?) {
            // Keep the previous target's PTX requirement if this target implies it anyway, so that the two share a
            // branch. It does not always: fp8 needs a later PTX version on sm_89 than on sm_90.
            let implied = self.implied_ptx(context.target.sm);
            if needed > implied || required > implied {
                required = if needed > implied { needed } else { None };
            }
            codes.push((context.target.sm, (code, required)));
        }
        let arm = |Tier { points, value: (code, required), condition }: Tier<Sm, (Rc<str>, Option<PtxVersion>)>| {
            let code = code.replace(TARGET_MARK, &format!(".{}", points[0]));
            let needed = required.filter(|needed| points.iter().any(|sm| Some(*needed) > self.implied_ptx(*sm)));
            (condition, itertools::join(needed.map(|needed| self.require_ptx(needed)).into_iter().chain([code]), "\n"))
        };
        Ok(syntax::choose("if", &tiers(codes).into_iter().map(arm).collect::<Vec<_>>()))
    }

    /// The code for each context, and the PTX version that it needs. A target that was not measured gets the code of
    /// the newest one that it includes, if the shim cannot tell them apart.
    fn for_each_target(&mut self, contexts: &[Context]) -> Result<Vec<(Rc<str>, Option<PtxVersion>)>> {
        let mut codes: Vec<(Rc<str>, _)> = Vec::new();
        for (index, context) in contexts.iter().enumerate() {
            let is_alike = |earlier: &usize| {
                let (own, other) = (context.target, contexts[*earlier].target);
                self.classes[*earlier] == self.classes[index]
                    && own.sm.includes(other.sm)
                    && own.ptx_limit == other.ptx_limit
            };
            if !context.is_target_measured
                && let Some(earlier) = (0..index).rfind(is_alike)
            {
                codes.push(codes[earlier].clone());
                continue;
            }
            let decided = self.dispatcher.closure([(self.shim, self.variant)], context)?;
            let outcomes: Vec<Outcome> = decided.into_iter().map(|(_, _, outcome)| outcome).collect();
            let needed = outcomes[0].choice().and_then(|choice| choice.least_ptx);
            codes.push((self.for_context(outcomes, context)?, needed));
        }
        Ok(codes)
    }

    /// The oldest PTX version that has the target.
    fn implied_ptx(&self, sm: Sm) -> Option<PtxVersion> {
        self.reach.versions(sm).next()
    }

    fn require_ptx(&self, needed: PtxVersion) -> String {
        let message = format!("{} needs PTX {needed} or newer", self.shim.name);
        format!("Support.ptx() >= {}{} || {}", needed.major, needed.minor, refuse(&message))
    }

    fn for_context(&mut self, outcomes: Vec<Outcome>, context: &Context) -> Result<Rc<str>> {
        if let Some(code) = self.written.get(&outcomes) {
            return Ok(code.clone());
        }
        let code: Rc<str> = match &outcomes[0] {
            Outcome::Refused { reason, .. } => refuse(&format!("{} {reason}", self.shim.name)).into(),
            Outcome::Lowered(choice) => {
                let mut choice = choice.clone();
                if self.calls == Calls::Naive {
                    choice.calls.fill(CallForm { route: Route::Direct, effects: Effects::default() });
                }
                choose_case(
                    self.variant,
                    &llvmcall::expressions(self.dispatcher, self.shim, self.variant, &choice, context)?,
                )
                .into()
            }
        };
        self.written.insert(outcomes, code.clone());
        Ok(code)
    }
}

fn choose_case(variant: &Variant, codes: &[String]) -> String {
    let arm = |(values, code): cases::Case<String>| {
        let equal = |(param, _, value): (&Param, _, u32)| {
            format!("{} == {}", syntax::name(&param.name), syntax::immediate(param, value))
        };
        (itertools::join(values.into_iter().map(equal), " && "), code.clone())
    };
    syntax::choose("if", &Vec::from_iter(cases::distinct(variant, codes).into_iter().map(arm)))
}
