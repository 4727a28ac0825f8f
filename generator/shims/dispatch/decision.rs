//! Picks the first lowering whose guard holds and which the context is measured to support.

use super::context::OLDEST_USABLE_LLVM;
use super::{CallForm, Choice, Context, Form, Route};
use crate::base::error::{Error, Result};
use crate::languages::{IrType, Sm};
use crate::shims::spec::{
    Call, Catalogue, Condition, Derived, IntrinsicFacts, Knowledge, Lock, LoweringKind, Shim, Tool, Variant,
};
use indexmap::IndexMap;
use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Decision<'a> {
    pub outcome: Outcome,
    /// Why each earlier lowering lost, by its number.
    pub lost: Vec<(usize, Rejection<'a>)>,
}

/// The reason why a lowering was not chosen, which completes "the lowering …". Most are never shown, so a guard is formatted only
/// on demand.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Rejection<'a> {
    Guard(&'a Condition),
    /// The GPU or the toolchain lacks something that the lowering calls.
    Unsupported(String),
    /// The host's language cannot express the lowering, or a shim that it calls.
    Inexpressible(String),
}

impl fmt::Display for Rejection<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Guard(condition) => write!(f, "needs {condition}"),
            Self::Unsupported(reason) | Self::Inexpressible(reason) => f.write_str(reason),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Outcome {
    Lowered(Choice),
    /// The reason completes "`SHIM` …", and names no context, so that equal refusals group.
    Refused {
        reason: String,
        cause: Cause,
    },
}

/// Why a shim is refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cause {
    /// The shim's file refuses the context, by `requires` or `refuse`.
    Stated,
    /// No lowering serves the context.
    Uncovered,
    /// A lowering would serve the context, but the host cannot express it.
    Inexpressible,
}

impl Outcome {
    pub fn choice(&self) -> Option<&Choice> {
        match self {
            Self::Lowered(choice) => Some(choice),
            Self::Refused { .. } => None,
        }
    }

    pub fn form(&self) -> Form {
        self.choice().map_or(Form::Refused, |choice| choice.form)
    }
}

/// The outer error is a fact that has not been measured, and the inner one is why a lowering loses.
type Verdict<T, Why = String> = Result<Result<T, Why>>;

#[derive(Clone, Copy)]
pub struct Dispatcher<'a> {
    pub catalogue: &'a Catalogue,
    pub lock: &'a Lock,
}

impl<'a> Dispatcher<'a> {
    /// Chooses the variant's lowering for a context. Fails only if a fact has not been measured.
    pub fn decide<'v>(&self, shim: &Shim, variant: &'v Variant, context: &Context) -> Result<Decision<'v>> {
        let mut lost = Vec::new();
        let refused = |reason, cause, lost| Ok(Decision { outcome: Outcome::Refused { reason, cause }, lost });
        if let Some(condition) = shim.requires.unmet(&context.for_shims()) {
            return refused(format!("needs {condition}"), Cause::Stated, lost);
        }
        for (index, lowering) in variant.lowerings.iter().enumerate() {
            if let Some(condition) = lowering.when.unmet(&context.for_shims()) {
                lost.push((lowering.number, Rejection::Guard(condition)));
            } else if let LoweringKind::Refusal(reason) = &lowering.kind {
                return refused(format!("is refused: {reason}"), Cause::Stated, lost);
            } else {
                match self.try_lowering(shim, variant, index, context)? {
                    Ok(choice) => return Ok(Decision { outcome: Outcome::Lowered(choice), lost }),
                    Err(loss) => lost.push((lowering.number, loss)),
                }
            }
        }
        if let Some((_, loss)) = lost.iter().find(|(_, loss)| matches!(loss, Rejection::Inexpressible(_))) {
            return refused(loss.to_string(), Cause::Inexpressible, lost);
        }
        let reasons = itertools::join(lost.iter().map(|(number, reason)| format!("; lowering {number} {reason}")), "");
        refused(format!("has no lowering here{reasons}"), Cause::Uncovered, lost)
    }

    fn try_lowering(
        &self,
        shim: &Shim,
        variant: &Variant,
        index: usize,
        context: &Context,
    ) -> Verdict<Choice, Rejection<'static>> {
        let lowering = &variant.lowerings[index];
        let mut least_ptx = shim.requires.least_ptx().max(lowering.when.least_ptx());
        let mut calls = Vec::new();
        for call in &lowering.calls {
            let (form, derived) = match route(self.lock, call, context)? {
                Ok(found) => found,
                Err(reason) => return Ok(Err(Rejection::Unsupported(reason))),
            };
            if lowering.native_only && matches!(form.route, Route::Inline(_)) {
                return Ok(Err(Rejection::Unsupported(format!("is native only, and this LLVM lacks `{}`", call.name))));
            }
            least_ptx = least_ptx.max(Some(derived.least_ptx));
            let is_understated = form.effects.at_least(shim.effects) != form.effects && lowering.is_one_call();
            calls.push(if is_understated { with_stated_effects(form, shim, derived) } else { form });
        }
        for (callee, variant) in lowering.callees.iter().filter_map(|symbol| self.catalogue.resolve(symbol)) {
            match self.decide(callee, variant, context)?.outcome {
                Outcome::Lowered(choice) => least_ptx = least_ptx.max(choice.least_ptx),
                Outcome::Refused { reason, cause } => {
                    let loss =
                        if cause == Cause::Inexpressible { Rejection::Inexpressible } else { Rejection::Unsupported };
                    return Ok(Err(loss(format!("calls `{}`, which {reason}", callee.name))));
                }
            }
        }
        let choice = Choice { lowering: index, form: Form::of(lowering, &calls), calls, least_ptx };
        if context.is_linking {
            return Ok(Ok(choice));
        }
        let expressed = context.toolchain.host.can_express(self.catalogue, shim, variant, &choice, context.target.ptx);
        Ok(expressed.map(|()| choice).map_err(Rejection::Inexpressible))
    }

    /// Decides these variants and all that they call, each once.
    pub fn closure(
        &self,
        roots: impl IntoIterator<Item = (&'a Shim, &'a Variant)>,
        context: &Context,
    ) -> Result<Vec<(&'a Shim, &'a Variant, Outcome)>> {
        let mut pending: std::collections::VecDeque<_> = roots.into_iter().collect();
        let mut decided = IndexMap::new();
        while let Some((shim, variant)) = pending.pop_front() {
            if !decided.contains_key(&variant.symbol) {
                let outcome = self.decide(shim, variant, context)?.outcome;
                let callees = outcome.choice().into_iter().flat_map(|choice| &choice.lowering(variant).callees);
                pending.extend(callees.filter_map(|symbol| self.catalogue.resolve(symbol)));
                decided.insert(&variant.symbol, (shim, variant, outcome));
            }
        }
        Ok(decided.into_values().collect())
    }
}

/// The form that one intrinsic call takes, with its derived PTX.
fn route<'l>(lock: &'l Lock, call: &Call, context: &Context) -> Verdict<(CallForm, &'l Derived)> {
    let (name, sm) = (&call.name, context.target.sm);
    let unmeasured =
        || Error::new(format!("the lock has no facts about `{name}` for {context}; run `ptxshim generate`"));
    let facts = lock.intrinsics.get(call).ok_or_else(unmeasured)?;
    if context.is_target_measured && !facts.targets.contains_key(&sm) {
        return Err(unmeasured());
    }
    let Some((measured, derived)) = facts.stand_in(sm) else {
        return Ok(Err(format!("calls `{name}`, whose instruction this GPU lacks")));
    };
    if derived.least_ptx > context.target.ptx_limit {
        return Ok(Err(format!("calls `{name}`, which needs PTX {} or newer", derived.least_ptx)));
    }
    let is_unwritable = !context.toolchain.host.can_call(call) && !context.is_linking;
    if is_unwritable && derived.code.is_none() {
        let host = context.toolchain.host.profile().title;
        return Ok(Err(format!("calls `{name}`, whose types {host} lacks and which has no inline form")));
    }
    let by_name = match context.is_measured {
        _ if is_unwritable => None,
        true if !context.is_target_measured => measured_route(facts, (measured, derived), context).flatten(),
        true => measured_route(facts, (measured, derived), context).ok_or_else(unmeasured)?,
        false => is_known_to_every_llvm(lock, call, facts, measured, context).then_some(Route::Module),
    };
    let Some(route) = by_name.or_else(|| derived.code.clone().map(Route::Inline)) else {
        return Ok(Err(format!("calls `{name}`, which this LLVM lacks and which has no inline form")));
    };
    Ok(Ok((CallForm { route, effects: facts.effects }, derived)))
}

/// Switches a call to inline PTX if the shim states more effects than the intrinsic has, since LLVM would ignore them.
fn with_stated_effects(form: CallForm, shim: &Shim, derived: &Derived) -> CallForm {
    match derived.code.clone() {
        Some(code) => CallForm { route: Route::Inline(code), effects: form.effects.at_least(shim.effects) },
        None => form,
    }
}

/// How the context can call the intrinsic by its name, if at all. The outer `None` is a fact that the lock lacks.
fn measured_route(facts: &IntrinsicFacts, (sm, derived): (Sm, &Derived), context: &Context) -> Option<Option<Route>> {
    let (front, backend) = (facts.support.get(&context.front_id)?, facts.support.get(&context.backend_id)?);
    // Selection was measured under the back end's newest PTX version, and this context's may be older.
    let selects = backend.knowledge == Knowledge::Known
        && *backend.selects.get(&sm)?
        && derived.least_ptx <= context.target.backend_ptx;
    Some(match front.knowledge {
        Knowledge::Known if selects && context.emitters().count() > 1 => {
            front.selects.get(&sm)?.then_some(Route::Direct)
        }
        Knowledge::Known if selects => Some(Route::Direct),
        Knowledge::Unknown if selects && !context.has_two_backends() => Some(Route::Module),
        _ => None,
    })
}

/// Whether an unmeasured host may call the intrinsic by name: every pinned LLVM has it, back to one as old as the host's.
/// A pointer rules that out, since an LLVM with typed pointers may want another pointee.
fn is_known_to_every_llvm(lock: &Lock, call: &Call, facts: &IntrinsicFacts, sm: Sm, context: &Context) -> bool {
    let pinned = || facts.support.iter().filter(|(tool, _)| Tool::is_pinned_id(tool));
    let as_old = context.llvm.major.max(OLDEST_USABLE_LLVM);
    let is_as_old = |tool: &str| lock.llvm(tool).is_some_and(|llvm| llvm.version.major <= as_old);
    !call.arguments.iter().map(|(ty, _)| ty).chain([&call.returns]).any(|ty| matches!(ty, IrType::Pointer(_)))
        && pinned()
            .all(|(_, support)| support.knowledge == Knowledge::Known && support.selects.get(&sm) != Some(&false))
        && pinned().any(|(tool, support)| is_as_old(tool) && support.selects.contains_key(&sm))
}
