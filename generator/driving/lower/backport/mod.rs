//! Makes any NVVM intrinsic work on any LLVM, by swapping in the PTX that a reference LLVM compiles it to.

mod corrections;

use super::codes::{self, Code};
use super::{Lowering, Trace};
use crate::base::error::Result;
use crate::base::finding::Outcome;
use crate::base::text;
use crate::driving::measure::{References, base_of, derive, list_intrinsics, measure_tool, support};
use crate::driving::worker::RemoteModule;
use crate::languages::{PtxVersion, Sm};
use crate::rewriting::{CallSite, Substitute};
use crate::shims::dispatch::{CallForm, Route};
use crate::shims::emit::ir;
use crate::shims::spec::{BodyWriter, Call, Effects, IntrinsicFacts, Knowledge, Tool};
use indexmap::{IndexMap, IndexSet};

fn intrinsic_sites(module: &mut RemoteModule) -> Result<Vec<CallSite>> {
    Ok(module.calls()?.into_iter().filter(|site| !site.is_shim()).collect())
}

/// Whether the back end has the intrinsic with those types, and does not merely upgrade them as it parses.
fn is_listed(lowering: &Lowering, call: &Call) -> Result<bool> {
    let listed = list_intrinsics(lowering.toolbox, &lowering.context.toolchain.backend)?;
    let has_types = |ty: &str| Call::of_type(call.name.clone(), ty) == Some(call.without_constants());
    Ok(base_of(&listed, &call.name).is_some_and(|intrinsic| intrinsic.overloads > 0 || has_types(&intrinsic.ty)))
}

/// The position of the first argument that must be a constant and is not.
fn run_time_immediate(call: &Call, immediates: &[usize]) -> Option<usize> {
    immediates
        .iter()
        .copied()
        .find(|index| matches!(call.arguments.get(*index), Some((crate::languages::IrType::Int(_), None))))
}

/// Hides the intrinsics that keep the module from verifying on `tool`: those with another type there, or with an
/// immediate that is not folded yet.
pub fn hide_invalid(lowering: &Lowering, trace: &mut Trace, module: &mut RemoteModule, tool: &Tool) -> Result<()> {
    let references = lowering.references()?;
    let mut verdicts: IndexMap<Call, bool> = IndexMap::new();
    for site in intrinsic_sites(module)?.into_iter().filter(|site| site.is_known) {
        if let Some(call) = site.call.filter(|call| !verdicts.contains_key(call)) {
            let name = &call.name;
            let fault = match run_time_immediate(&call, &site.immediates) {
                Some(index) => Some((
                    codes::IMMEDIATE_NOT_FOLDED,
                    format!(
                        "argument {} of `{name}` must be an immediate, and is constant only after optimisation",
                        index + 1
                    ),
                )),
                None if references.knowledge(tool, &call)? == Knowledge::Clashes => {
                    Some((codes::INTRINSIC_RETYPED, format!("`{name}` has other types in this LLVM than `{call}`")))
                }
                None => None,
            };
            let finding = fault.map(|(code, message)| code.finding(Outcome::Repaired, site.place, message));
            trace.provisional.extend(finding.clone().map(|finding| (name.clone(), finding)));
            verdicts.insert(call, finding.is_some());
            trace.record(Vec::from_iter(finding))?;
        }
    }
    let names = verdicts.into_iter().filter(|(_, is_invalid)| *is_invalid).map(|(call, _)| call.name);
    Ok(module.set_hidden(names.collect(), true)?)
}

/// Tells the optimiser the effects of the intrinsics that it does not know, so that it neither merges nor drops them.
/// An intrinsic that plain IR can express is replaced by that IR instead.
pub fn declare_effects(
    lowering: &Lowering,
    trace: &mut Trace,
    module: &mut RemoteModule,
    sites: &[CallSite],
) -> Result<()> {
    corrections::before_optimiser(lowering, trace, module, sites)?;
    let mut effects = IndexMap::new();
    for site in sites.iter().filter(|site| !site.is_shim() && !site.is_known) {
        if let Some(call) = site.call.as_ref().filter(|call| !effects.contains_key(&call.name)) {
            let declared = lowering.references()?.declaration(call)?;
            effects.insert(
                call.name.clone(),
                declared.map_or(Effects::UNKNOWN, |declared| declared.effects).attributes().join(" "),
            );
        }
    }
    Ok(if effects.is_empty() { Ok(()) } else { module.annotate(effects.into_iter().collect()) }?)
}

/// Which calls to replace.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    /// The calls that the back end does not know.
    Unknown,
    /// Also the calls that the back end knows but cannot select. That is measured only after it has failed.
    Unselected,
}

/// Replaces calls by inline PTX. Returns the least PTX version that the replacements need, or `None` if there were
/// none.
pub fn replace(
    lowering: &Lowering,
    trace: &mut Trace,
    module: &mut RemoteModule,
    scope: Scope,
) -> Result<Option<PtxVersion>> {
    let mut sites = corrections::before_back_end(trace, module)?;
    sites.retain(|site| !site.is_known || (scope == Scope::Unselected && site.call.is_some()));
    if sites.is_empty() {
        return Ok(None);
    }
    let (references, context) = (lowering.references()?, lowering.context);
    let sm = context.target.sm;
    let calls: IndexSet<&Call> = sites.iter().filter_map(|site| site.call.as_ref()).collect();
    let calls: Vec<&Call> = calls.into_iter().collect();
    let derived: IndexMap<&Call, Option<IntrinsicFacts>> =
        calls.iter().copied().zip(derive(references, &calls, &[sm])?).collect();

    let known: Vec<(&Call, &IntrinsicFacts)> =
        derived.iter().filter_map(|(call, facts)| Some((*call, facts.as_ref()?))).collect();
    let mut candidates = Vec::new();
    for (call, facts) in known {
        let any_site = |test: fn(&CallSite) -> bool| sites.iter().any(|site| site.callee == call.name && test(site));
        if any_site(|site| site.is_known) || (any_site(|site| site.is_hidden) && is_listed(lowering, call)?) {
            candidates.push((call, facts));
        }
    }
    let measured = support(references, &context.toolchain.backend, &candidates, &[sm])?;
    let is_native = |call: &Call| {
        candidates.iter().zip(&measured).any(|((candidate, facts), support)| {
            let fits =
                facts.targets[&sm].as_ref().is_some_and(|derived| derived.least_ptx <= context.target.backend_ptx);
            *candidate == call && fits && support.selects.get(&sm) == Some(&true)
        })
    };

    let (mut substitutes, mut least_ptx, mut problems) = (Vec::new(), None, IndexMap::new());
    for (call, facts) in derived.iter().filter(|(call, _)| !is_native(call)) {
        let form = facts.as_ref().and_then(|facts| Some((facts.effects, facts.targets[&sm].as_ref()?)));
        match form
            .filter(|(_, form)| form.least_ptx <= context.target.ptx_limit)
            .and_then(|(e, form)| Some((e, form, form.code.as_ref()?)))
        {
            Some((effects, form, code)) => {
                substitutes.push(substitute(call, code, effects, substitutes.len()));
                least_ptx = least_ptx.max(Some(form.least_ptx));
            }
            None => drop(problems.insert(*call, explain(lowering, references, call, facts.as_ref())?)),
        }
    }
    let at_site = |site: &CallSite| {
        let name = &site.callee;
        let (outcome, (code, message)) = match &site.call {
            None => (
                Outcome::Refused,
                (
                    codes::INTRINSIC_UNAVAILABLE,
                    format!("this LLVM lacks `{name}`, and its types cannot be passed to inline PTX"),
                ),
            ),
            Some(call) if problems.contains_key(call) => (Outcome::Refused, problems[call].clone()),
            Some(call) if site.is_hidden || is_native(call) => return None,
            Some(_) if site.is_known => (
                Outcome::Repaired,
                (
                    codes::INTRINSIC_UNSELECTED,
                    format!("the back end cannot compile `{name}` for {sm}, which has the instruction"),
                ),
            ),
            Some(_) => (
                Outcome::Repaired,
                (
                    codes::INTRINSIC_UNKNOWN,
                    format!("the back end does not know `{name}`, and would emit a call of an external function"),
                ),
            ),
        };
        Some(code.finding(outcome, site.place.clone(), message))
    };
    for (_, finding) in trace.provisional.iter().filter(|(name, _)| problems.keys().any(|call| call.name == *name)) {
        trace.findings.remove(finding);
    }
    let findings: Vec<_> = sites.iter().filter_map(|site| Some((site.callee.clone(), at_site(site)?))).collect();
    trace.record(findings.iter().map(|(_, finding)| finding.clone()).collect())?;
    trace.provisional.extend(findings);

    module.remove_tags()?;
    module.substitute(substitutes)?;
    module.set_hidden(sites.into_iter().filter(|site| site.is_hidden).map(|site| site.callee).collect(), false)?;
    Ok(least_ptx)
}

fn substitute(call: &Call, code: &str, effects: Effects, number: usize) -> Substitute {
    let name = format!("ptxshim.backport.{number}");
    let mut writer = BodyWriter::default();
    let invocation = call.invocation(|index, _| format!("%argument{index}"), effects);
    CallForm { route: Route::Inline(code.to_owned()), effects }.write(&mut writer, &invocation);
    writer.ret(&call.returns, "%result");
    let params = ir::numbered_params(call);
    let convergent = if effects.convergent { " convergent" } else { "" };
    let text =
        format!("define {} @{name}({params}) alwaysinline{convergent} {{\n{}\n}}\n", call.returns, writer.finish());
    Substitute { call: call.clone(), name, text }
}

/// Says why the call cannot be compiled here, and what would help.
fn explain(
    lowering: &Lowering,
    references: &References,
    call: &Call,
    facts: Option<&IntrinsicFacts>,
) -> Result<(Code<'static>, String)> {
    let (Some(facts), Some(declared)) = (facts, references.declaration(call)?) else {
        return Ok((codes::INTRINSIC_UNAVAILABLE, references.explain_unknown(call)?));
    };
    let Some(index) = run_time_immediate(call, &declared.immediates) else {
        return Ok((codes::INTRINSIC_UNAVAILABLE, explain_lack(lowering, references, call, facts)?));
    };
    let message = format!(
        "argument {} of `{}` must be an immediate, but it is known only at run time; pass a constant, or branch to one call for each value",
        index + 1,
        call.name
    );
    Ok((codes::IMMEDIATE_AT_RUN_TIME, message))
}

fn explain_lack(lowering: &Lowering, references: &References, call: &Call, facts: &IntrinsicFacts) -> Result<String> {
    let (name, target) = (&call.name, lowering.context.target);
    if let Some(form) = &facts.targets[&target.sm] {
        return Ok(match form.code {
            Some(_) => {
                format!("`{name}` needs PTX {} or newer, and the limit here is {}", form.least_ptx, target.ptx_limit)
            }
            None => format!(
                "this back end lacks `{name}`, and its PTX cannot be written inline; use LLVM {}",
                facts.reference.major
            ),
        });
    }
    let ptxas = measure_tool(lowering.toolbox, &lowering.context.toolchain.ptxas)?.ptxas;
    let every_target: Vec<Sm> = ptxas.into_iter().flat_map(|ptxas| ptxas.targets.into_keys()).collect();
    let everywhere = derive(references, &[call], &every_target)?.pop().flatten();
    let least = everywhere.as_ref().map(IntrinsicFacts::least_targets).unwrap_or_default();
    let phrase = |sm: &Sm| if sm.suffix.is_some() { sm.to_string() } else { format!("{sm} or newer") };
    Ok(match least[..] {
        [] => format!("no LLVM compiles `{call}` for any GPU that {} knows", lowering.context.toolchain.ptxas),
        [oldest, ..] if target.sm.includes(oldest) => {
            format!("`{name}` has no instruction on {}, only on older GPUs", target.sm)
        }
        _ => format!("`{name}` needs {}, and the target is {}", text::either(least.iter().map(phrase)), target.sm),
    })
}
