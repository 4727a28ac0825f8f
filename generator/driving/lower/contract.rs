//! Checks a call of a shim against the shim's contract.

use crate::base::text;
use crate::languages::{SYMBOL_PREFIX, Space};
use crate::rewriting::CallSite;
use crate::shims::spec::{Call, Catalogue, Immediate, Param, Shim, Variant};

/// Says why no variant has this symbol: a space that the shim does not allow, or else a wrong name.
pub fn explain_symbol(catalogue: &Catalogue, symbol: &str) -> String {
    let (mut name, mut spaces) = (symbol.trim_start_matches(SYMBOL_PREFIX), Vec::new());
    loop {
        if let Some(shim) = catalogue.shims().iter().find(|shim| shim.name == name) {
            let pointers: Vec<(usize, &Param)> =
                shim.variants[0].params.iter().enumerate().filter(|(_, p)| p.ty.space().is_some()).collect();
            let written = spaces.iter().rev().copied().chain(std::iter::repeat(Space::Generic));
            let mut wrong = pointers
                .iter()
                .zip(written)
                .filter(|((index, _), space)| !allowed_spaces(shim, *index).contains(space));
            if let Some(((index, _), space)) = wrong.next() {
                return wrong_space(shim, *index, space);
            }
        }
        let mut suffixes =
            Space::ALL[1..].iter().filter_map(|space| Some((name.strip_suffix(space.suffix())?, *space)));
        let Some((stem, space)) = suffixes.next() else { return catalogue.unknown_symbol(symbol) };
        name = stem;
        spaces.push(space);
    }
}

fn allowed_spaces(shim: &Shim, param: usize) -> Vec<Space> {
    let spaces: indexmap::IndexSet<Space> =
        shim.variants.iter().filter_map(|variant| variant.params[param].ty.space()).collect();
    spaces.into_iter().collect()
}

fn wrong_space(shim: &Shim, param: usize, found: Space) -> String {
    let mut allowed = allowed_spaces(shim, param);
    if allowed.len() > 1 {
        allowed.retain(|space| *space != Space::Generic);
    }
    format!(
        "argument `{}` of shim `{}` must point to the {} address space, but it points to {} memory",
        shim.variants[0].params[param].name,
        shim.name,
        text::either(allowed.iter().map(|space| space.name())),
        found.name(),
    )
}

/// Whether a generic pointer could turn out, once optimised, to be in a space that the shim does not allow.
pub fn is_undecided(shim: &Shim, site: &CallSite) -> bool {
    let rules = || shim.variants[0].immediates().flat_map(|(_, rule)| &rule.alignment_of);
    site.origins.iter().zip(&shim.variants[0].params).enumerate().any(|(index, (origin, param))| {
        let is_limited = (2..Space::ALL.len()).contains(&allowed_spaces(shim, index).len());
        origin
            .as_ref()
            .is_some_and(|origin| origin.is_obscured && (is_limited || rules().any(|name| *name == param.name)))
    })
}

/// Says how the call's types differ from the shim's, if they do.
pub fn wrong_signature(shim: &Shim, variant: &Variant, site: &CallSite) -> Option<String> {
    let expected = variant.ir_signature();
    let found = site.call.as_ref().map(Call::without_constants);
    (found.as_ref() != Some(&expected)).then(|| {
        let found = found.map_or("other types".to_owned(), |found| format!("`{found}`"));
        format!("shim `{}` is `{expected}`, but it is called as {found}", shim.name)
    })
}

/// One sentence for each requirement on the arguments that the call breaks.
pub fn violations(shim: &Shim, variant: &Variant, site: &CallSite) -> Vec<String> {
    let mut found = Vec::new();
    for (index, param) in variant.params.iter().enumerate() {
        let allowed = allowed_spaces(shim, index);
        if let Some(origin) = &site.origins[index]
            && param.ty.space() == Some(Space::Generic)
            && allowed.len() > 1
        {
            let reached =
                origin.spaces.iter().filter_map(|number| Space::from_number(*number).filter(|it| it.is_universal()));
            found.extend(reached.filter(|space| !allowed.contains(space)).map(|space| wrong_space(shim, index, space)));
        }
        if let Some(rule) = &param.immediate {
            let breach = immediate_breach(variant, site, &param.name, rule);
            found.extend(breach.map(|breach| format!("argument `{}` of shim `{}` {breach}", param.name, shim.name)));
        }
    }
    found
}

fn immediate_breach(variant: &Variant, site: &CallSite, name: &str, rule: &Immediate) -> Option<String> {
    let position = |name: &str| variant.params.iter().position(|param| param.name == name);
    let constant = |name: &str| site.call.as_ref()?.arguments[position(name)?].1;
    let Some(written) = constant(name) else {
        return (!rule.run_time).then(|| {
            format!("must be a compile-time constant, {}, but it is known only at run time", rule.requirement())
        });
    };
    let floor = rule.at_least.as_deref().and_then(constant).unwrap_or(0);
    let Some(value) = rule.accept(written as u64).filter(|value| i64::from(*value) >= floor) else {
        return Some(format!("must be {}, but it is {written}", rule.requirement()));
    };
    rule.alignment_of.iter().find_map(|pointer| {
        let known = site.origins[position(pointer)?].as_ref()?.alignment.filter(|known| *known < value.into())?;
        Some(format!("promises an alignment of {value}, but `{pointer}` is aligned to only {known}"))
    })
}
