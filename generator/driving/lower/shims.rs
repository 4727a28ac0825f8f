//! Validates a module's calls of shims, and links in their lowerings.

use super::codes::SHIM_MISUSED;
use super::job::DEFAULT_PASSES;
use super::repairs::Needs;
use super::{Lowering, Trace, contract, repairs};
use crate::base::error::{Error, Result};
use crate::base::finding::{self, Finding};
use crate::base::progress;
use crate::driving::measure::measure_calls;
use crate::driving::toolchain::Toolbox;
use crate::driving::worker::RemoteModule;
use crate::languages::SYMBOL_PREFIX;
use crate::languages::ir::{self, ItemKind};
use crate::rewriting::CallSite;
use crate::rewriting::Stage;
use crate::shims::dispatch::{Dispatcher, Outcome};
use crate::shims::emit::llvm::{Definitions, least_ptx};
use crate::shims::spec::Catalogue;

/// Loads the definitions and facts of the shims that a module's text declares. Another thread can do so while LLVM
/// starts.
pub fn preload(toolbox: &Toolbox, source: &[u8]) -> Result<()> {
    let text = std::str::from_utf8(source).ok().filter(|text| text.contains(SYMBOL_PREFIX)).unwrap_or_default();
    let declared = ir::function_names(text, ItemKind::Declaration);
    let symbols: Vec<&str> =
        declared.iter().map(AsRef::as_ref).filter(|name: &&str| name.starts_with(SYMBOL_PREFIX)).collect();
    if symbols.is_empty() {
        return Ok(());
    }
    let catalogue = toolbox.project.catalogue_for(&symbols)?;
    toolbox.facts.load(
        &toolbox.project,
        &catalogue.calls(symbols.iter().filter_map(|symbol| Some(catalogue.resolve(symbol)?.0))),
    )
}

pub struct Linked {
    /// The lowerings that were linked, as LLVM IR.
    pub definitions: String,
    pub needs: Needs,
}

/// Links and inlines the shims that `sites` call. `needs` is what the module needed before.
pub fn link(
    lowering: &Lowering,
    trace: &mut Trace,
    module: &mut RemoteModule,
    sites: &[CallSite],
    mut needs: Needs,
) -> Result<Linked> {
    let mut sites: Vec<CallSite> = sites.iter().filter(|site| site.is_shim()).cloned().collect();
    if sites.is_empty() {
        return Ok(Linked { definitions: String::new(), needs });
    }
    let (toolbox, context) = (lowering.toolbox, lowering.context);
    let symbols: indexmap::IndexSet<&str> = sites.iter().map(|site| site.callee.as_str()).collect();
    let catalogue = &*toolbox.project.catalogue_for(&Vec::from_iter(symbols))?;
    let called: indexmap::IndexMap<_, _> =
        sites.iter().filter_map(|site| Some((site.callee.clone(), catalogue.resolve(&site.callee)?))).collect();
    called.values().flat_map(|(shim, _)| &shim.warning).for_each(|warning| progress::warn(warning));
    let calls = catalogue.calls(called.values().map(|(shim, _)| *shim));
    measure_calls(toolbox, std::slice::from_ref(context), &calls, lowering.may_install())?;

    // A constant may still be behind a variable or a parameter, and a refused call in dead code.
    let is_undecided =
        |site: &CallSite| called.get(&site.callee).is_some_and(|(shim, _)| contract::is_undecided(shim, site));
    if !problems(lowering, catalogue, &sites)?.is_empty() || sites.iter().any(is_undecided) {
        let effects = called.iter().map(|(symbol, (shim, _))| (symbol.clone(), shim.effects.attributes().join(" ")));
        module.annotate(effects.collect())?;
        needs += repairs::apply(lowering, trace, module, Stage::Early)?;
        module.allow_optimisation()?;
        lowering.run_passes(trace, module, DEFAULT_PASSES, &needs.hidden)?;
        sites = module.calls()?.into_iter().filter(CallSite::is_shim).collect();
        trace.record(problems(lowering, catalogue, &sites)?)?;
        module.remove_tags()?;
    }

    let lock = toolbox.lock();
    let decided = Dispatcher { catalogue, lock: &lock }
        .closure(sites.iter().filter_map(|site| catalogue.resolve(&site.callee)), context)?;
    let definitions = Definitions::default().module(&decided);
    module.link("shims", definitions.as_bytes())?;
    module.verify().map_err(|failure| Error::refusal(format!("a shim's lowering is not valid IR: {failure}")))?;
    module.inline()?;
    // The functions that now hold convergent operations have to be marked too.
    needs += repairs::apply(lowering, trace, module, Stage::Early)?;
    needs += Needs::ptx(least_ptx(&decided));
    Ok(Linked { definitions, needs })
}

fn problems(lowering: &Lowering, catalogue: &Catalogue, sites: &[CallSite]) -> Result<Vec<Finding>> {
    let lock = lowering.toolbox.lock();
    let mut problems = Vec::new();
    for site in sites {
        let found = match catalogue.resolve(&site.callee) {
            None => vec![contract::explain_symbol(catalogue, &site.callee)],
            Some((shim, variant)) => {
                match (Dispatcher { catalogue, lock: &lock }).decide(shim, variant, lowering.context)?.outcome {
                    Outcome::Refused { reason, .. } => {
                        vec![format!("shim `{}` {reason}, and the target is {}", shim.name, lowering.context.target.sm)]
                    }
                    Outcome::Lowered(_) => match contract::wrong_signature(shim, variant, site) {
                        Some(problem) => vec![problem],
                        None => contract::violations(shim, variant, site),
                    },
                }
            }
        };
        problems.extend(
            found
                .into_iter()
                .map(|problem| SHIM_MISUSED.finding(finding::Outcome::Refused, site.place.clone(), problem)),
        );
    }
    Ok(problems)
}
