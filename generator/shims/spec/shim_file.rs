//! Reads a shim file and expands its entries.

use super::behaviour::RawTests;
use super::expansion::{Axes, AxisValue, Bindings, EXPANSION_LIMIT, Selectors, Values};
use super::guard::RawGuard;
use super::immediate::RawImmediate;
use super::signature::{is_identifier, parse_params, parse_results};
use super::source::{Diagnostic, Location, Source, Spanned, Strings, unknown};
use super::sugar::Site;
use super::{
    Callee, Case, Effects, Expectations, Guard, Immediate, Lowering, LoweringKind, Param, Registry, Shim, Type, Variant,
};
use crate::languages::{SYMBOL_PREFIX, Space};
use indexmap::{IndexMap, IndexSet};
use serde::Deserialize;
use std::sync::Arc;

const COMBINATION_LIMIT: usize = 64;

type Text = Spanned<String>;

#[derive(Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema), schemars(rename = "ptxshim shims"))]
#[serde(deny_unknown_fields)]
pub(super) struct RawFile {
    /// The version of this file's format.
    format: Option<Spanned<u32>>,
    /// Lists that `each` and `choices` refer to by name.
    #[serde(default)]
    list: Axes,
    #[serde(default)]
    shim: Vec<RawShim>,
}

#[derive(Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema), schemars(rename = "Shim"))]
#[serde(deny_unknown_fields)]
struct RawShim {
    /// Lower-case letters, digits and `_`.
    name: Text,
    /// What the shim does, and where an emulation differs.
    doc: String,
    /// Repeats the entry for every combination of these values.
    #[serde(default)]
    each: IndexMap<Text, Values>,
    /// The parameters, each written `NAME: TYPE` or `NAME: [TYPE; LENGTH]`.
    #[serde(default)]
    params: Vec<Text>,
    /// The result's type, which may be `[TYPE; LENGTH]`, or a list of types for several results.
    returns: Option<Spanned<Strings>>,
    /// The parameter whose registers also hold the results of a `ptx` lowering.
    in_place: Option<Text>,
    /// The address spaces that `*T` pointers may point into.
    spaces: Option<Spanned<Vec<Space>>>,
    #[serde(default)]
    effects: Effects,
    /// The pointers that the shim does not write through, which are `const` in C++.
    #[serde(default)]
    read_only: Vec<Text>,
    /// Lets a kernel that flushes subnormals or allows fast math change the shim's results.
    #[serde(default)]
    follows_fast_math: bool,
    /// A guard outside which the shim is refused.
    #[serde(default)]
    requires: RawGuard,
    /// The parameters that must be compile-time constants.
    #[serde(default)]
    immediate: IndexMap<Text, RawImmediate>,
    /// The lowerings, which are tried in order.
    #[serde(default)]
    lowering: Vec<Spanned<RawLowering>>,
    /// The behaviour tests that `ptxshim run` executes on a GPU.
    #[serde(default)]
    test: RawTests,
    // The keys of a lone lowering. serde cannot both flatten a struct and deny unknown keys.
    intrinsic: Option<Text>,
    ptx: Option<Text>,
    ir: Option<Text>,
    emulate: Option<Text>,
    refuse: Option<Text>,
    expect: Option<Vec<Text>>,
    forbid: Option<Vec<Text>>,
}

#[derive(Default, Deserialize)]
#[cfg_attr(feature = "cli", derive(schemars::JsonSchema), schemars(rename = "Lowering"))]
#[serde(deny_unknown_fields)]
struct RawLowering {
    /// The contexts in which this lowering may be chosen.
    #[serde(default)]
    when: RawGuard,
    /// Whether this lowering is skipped where it would need derived PTX.
    #[serde(default)]
    native_only: bool,
    /// An intrinsic's full name.
    intrinsic: Option<Text>,
    /// Instructions, with `$PARAM` and `$result` as operands.
    ptx: Option<Text>,
    /// The body of an LLVM function.
    ir: Option<Text>,
    /// A body that stands in for an instruction that the GPU lacks.
    emulate: Option<Text>,
    /// Why there is no lowering, and what to do instead.
    refuse: Option<Text>,
    /// Instructions that the PTX must hold.
    expect: Option<Vec<Text>>,
    /// Instructions that the PTX must not hold.
    forbid: Option<Vec<Text>>,
}

#[derive(Clone, Copy)]
enum Notation {
    Intrinsic,
    Ptx,
    Ir,
    Emulate,
    Refuse,
}

impl RawLowering {
    fn written(&self) -> Vec<(Notation, &Text)> {
        let keys = [
            (Notation::Intrinsic, &self.intrinsic),
            (Notation::Ptx, &self.ptx),
            (Notation::Ir, &self.ir),
            (Notation::Emulate, &self.emulate),
            (Notation::Refuse, &self.refuse),
        ];
        keys.into_iter().filter_map(|(notation, text)| Some((notation, text.as_ref()?))).collect()
    }
}

impl RawFile {
    pub fn read(source: &Arc<Source>) -> Result<Self, Diagnostic> {
        let file: Self = source.parse()?;
        source.check_format(file.format.as_ref()).map(|()| file)
    }

    /// The number of shims that the entry expands to. An entry that is past its own limit will be an error, and counts
    /// as none.
    pub fn shim_count(&self) -> usize {
        let count = |raw: &RawShim| raw.each.values().map(|it| it.count(&self.list)).fold(1, usize::saturating_mul);
        self.shim.iter().map(count).filter(|count| *count <= EXPANSION_LIMIT).sum()
    }
}

/// Expands only the shims whose names are wanted.
pub fn expand(
    (source, file): (&Arc<Source>, RawFile),
    hosts: Registry,
    family: &str,
    is_built_in: bool,
    is_wanted: &dyn Fn(&str) -> bool,
) -> Vec<Result<Vec<Shim>, Diagnostic>> {
    let mut entries = Vec::new();
    for mut raw in file.shim {
        let lone = RawLowering {
            intrinsic: raw.intrinsic.take(),
            ptx: raw.ptx.take(),
            ir: raw.ir.take(),
            emulate: raw.emulate.take(),
            refuse: raw.refuse.take(),
            ..RawLowering::default()
        };
        match lone.written().first().map(|(_, text)| *text) {
            Some(text) if !raw.lowering.is_empty() => {
                entries
                    .push(Err(source.locate(text).error("this shim has a list of lowerings; move this one into it")));
            }
            Some(text) => raw.lowering.push(Spanned(toml::Spanned::new(text.span(), lone))),
            None => {}
        }
        let expanded =
            Entry::new(source, hosts, &raw, &file.list).and_then(|entry| entry.shims(family, is_built_in, is_wanted));
        entries.push(expanded);
    }
    entries
}

struct Entry<'a> {
    source: &'a Arc<Source>,
    hosts: Registry,
    raw: &'a RawShim,
    each: Axes,
    immediates: IndexMap<&'a str, (Immediate, Vec<AxisValue>)>,
    selectors: Arc<Selectors>,
}

impl<'a> Entry<'a> {
    fn new(source: &'a Arc<Source>, hosts: Registry, raw: &'a RawShim, lists: &Axes) -> Result<Self, Diagnostic> {
        let mut entry =
            Self { source, hosts, raw, each: Axes::new(), immediates: IndexMap::new(), selectors: Arc::default() };
        for (axis, values) in &raw.each {
            let values = values.resolve(lists).map_err(|why| source.locate(axis).error(why))?;
            entry.each.insert(axis.get_ref().clone(), values);
        }
        for (param, rule) in &raw.immediate {
            let resolved = rule.resolve(lists).map_err(|why| source.locate(param).error(why))?;
            entry.immediates.insert(param.get_ref(), resolved);
        }
        Ok(Self { selectors: Selectors::of(&entry.each), ..entry })
    }

    /// The shim's documentation, followed by what the numbers of its choices mean.
    fn doc(&self, bindings: &Bindings) -> String {
        let named = self.immediates.iter().filter(|(_, (rule, _))| !rule.choices.is_empty());
        let meanings = named.map(|(param, (rule, _))| format!("\n`{param}` is {}.", rule.requirement()));
        bindings.expand_prose(self.raw.doc.trim()) + &meanings.collect::<String>()
    }

    fn location(&self) -> Location {
        self.source.locate(&self.raw.name)
    }

    fn expand(&self, text: &Text, bindings: &Bindings) -> Result<String, Diagnostic> {
        bindings.expand(text.get_ref()).map_err(|why| self.source.locate(text).error(why))
    }

    fn shims(
        &self,
        family: &str,
        is_built_in: bool,
        is_wanted: &dyn Fn(&str) -> bool,
    ) -> Result<Vec<Shim>, Diagnostic> {
        let (raw, location) = (self.raw, self.location());
        if raw.lowering.is_empty() {
            return Err(
                location.error("this shim has no lowering; give it `intrinsic`, `ptx`, `ir`, `emulate` or `refuse`")
            );
        }
        let expansions = Bindings::combinations(&self.each)
            .ok_or_else(|| location.error(format!("this entry expands past the limit of {EXPANSION_LIMIT} shims")))?;
        let shim = |name: String, bindings: &Bindings| {
            if !is_identifier(&name) {
                return Err(
                    location.error("a shim's name is lower-case letters, digits and `_`, and starts with a letter")
                );
            }
            let spaces = raw.spaces.as_ref().map_or(&[Space::Generic][..], |spaces| spaces.get_ref());
            let with_effects = |effects| -> Result<Vec<Variant>, Diagnostic> {
                spaces.iter().map(|space| self.variant(&name, *space, effects, &bindings.with_space(*space))).collect()
            };
            let (mut effects, mut variants) = (raw.effects, with_effects(raw.effects)?);
            let warning = unstated_access(effects, &variants);
            if warning.is_some() {
                effects.memory = true;
                variants = with_effects(effects)?;
            }
            let symbols: IndexSet<_> = variants.iter().map(|variant| &variant.symbol).collect();
            let are_spaces_invalid = symbols.len() != variants.len().max(1);
            if let (true, Some(spaces)) = (are_spaces_invalid, &raw.spaces) {
                return Err(self.source.locate(spaces).error("`spaces` lists each space once, for a `*T` parameter"));
            }
            Ok(Shim {
                family: family.to_owned(),
                doc: self.doc(bindings),
                effects,
                warning,
                follows_fast_math: raw.follows_fast_math,
                requires: Guard::parse(self.source, &raw.requires, self.hosts, &[], |text| bindings.expand(text))?,
                name,
                variants,
                is_built_in,
                location: location.clone(),
            })
        };
        let names = expansions.iter().map(|bindings| self.expand(&raw.name, bindings));
        let named = names.collect::<Result<Vec<_>, _>>()?.into_iter().zip(&expansions);
        named.filter(|(name, _)| is_wanted(name)).map(|(name, bindings)| shim(name, bindings)).collect()
    }

    fn variant(&self, name: &str, space: Space, effects: Effects, bindings: &Bindings) -> Result<Variant, Diagnostic> {
        let params = self.params(space, bindings)?;
        let (results, returns_array) = parse_results(self.source, self.raw.returns.as_ref(), space, bindings)?;
        let suffixes: String = params.iter().filter_map(|param| param.ty.space()).map(Space::suffix).collect();
        let mut variant = Variant {
            resolved: Default::default(),
            symbol: format!("{SYMBOL_PREFIX}{name}{suffixes}"),
            space,
            combinations: self.combinations(&params)?,
            params,
            results,
            returns_array,
            lowerings: Vec::new(),
            tests: self.raw.test.of_variant(
                self.location(),
                self.hosts,
                self.selectors.clone(),
                bindings,
                space,
                effects,
            ),
        };
        let in_place = self.raw.in_place.as_ref().map(|name| self.in_place(name, &variant, bindings)).transpose()?;
        for (index, raw) in self.raw.lowering.iter().enumerate() {
            if self.selectors.select(self.source, &raw.get_ref().when, bindings)? {
                let lowering = self.lowering(raw, index + 1, &variant, effects, in_place.as_deref(), bindings)?;
                variant.lowerings.push(lowering);
            }
        }
        Ok(variant)
    }

    /// Checks the parameter that `in_place` names, and returns its name.
    fn in_place(&self, written: &Text, variant: &Variant, bindings: &Bindings) -> Result<String, Diagnostic> {
        let (name, location) = (self.expand(written, bindings)?, self.source.locate(written));
        let Some(group) = variant.declared_params().find(|group| group[0].declared_name() == name) else {
            let known = Vec::from_iter(variant.declared_params().map(|group| group[0].declared_name()));
            return Err(location.error(unknown("parameter", &name, &known)));
        };
        if group[0].immediate.is_some() || !group.iter().map(|param| &param.ty).eq(&variant.results) {
            return Err(location.error("`in_place` names a run-time parameter that has the type of the result"));
        }
        Ok(name)
    }

    fn params(&self, space: Space, bindings: &Bindings) -> Result<Vec<Param>, Diagnostic> {
        let mut params = parse_params(self.source, &self.raw.params, space, bindings)?;
        for param in &mut params {
            param.immediate = self.immediates.get(param.name.as_str()).map(|(rule, _)| rule.clone());
        }
        for name in &self.raw.read_only {
            let pointer = params.iter_mut().find(|param| param.name == *name.get_ref() && param.ty.space().is_some());
            pointer
                .ok_or_else(|| self.source.locate(name).error("`read_only` names pointer parameters"))?
                .is_read_only = true;
        }
        for (key, (rule, _)) in self.raw.immediate.keys().zip(self.immediates.values()) {
            check_immediate(key.get_ref(), rule, &params).map_err(|why| self.source.locate(key).error(why))?;
        }
        Ok(params)
    }

    fn combinations(&self, params: &[Param]) -> Result<Vec<Vec<u32>>, Diagnostic> {
        let immediates: Vec<_> =
            params.iter().filter_map(|param| Some((&param.name, param.immediate.as_ref()?))).collect();
        let mut all = vec![Vec::new()];
        for (_, rule) in &immediates {
            let floor = immediates.iter().position(|(name, _)| Some(*name) == rule.at_least.as_ref());
            let extended = all.iter().flat_map(|outer: &Vec<u32>| {
                let values = rule.values().filter(move |value| floor.is_none_or(|floor| *value >= outer[floor]));
                values.map(move |value| [outer, &[value][..]].concat())
            });
            all = extended.take(COMBINATION_LIMIT + 1).collect();
            if !(1..=COMBINATION_LIMIT).contains(&all.len()) {
                return Err(self
                    .location()
                    .error(format!("the immediates must allow 1 to {COMBINATION_LIMIT} combinations")));
            }
        }
        Ok(all)
    }

    fn lowering(
        &self,
        raw: &Spanned<RawLowering>,
        number: usize,
        variant: &Variant,
        effects: Effects,
        in_place: Option<&str>,
        bindings: &Bindings,
    ) -> Result<Lowering, Diagnostic> {
        let (location, raw) = (self.source.locate(raw), raw.get_ref());
        let [(notation, text)] = raw.written()[..] else {
            return Err(
                location.error("a lowering has exactly one of `intrinsic`, `ptx`, `ir`, `emulate` and `refuse`")
            );
        };
        let build = match notation {
            Notation::Intrinsic => Site::intrinsic,
            Notation::Ptx => Site::ptx,
            _ => Site::ir,
        };
        let kind = match notation {
            Notation::Refuse => LoweringKind::Refusal(bindings.expand_prose(text.get_ref().trim())),
            Notation::Emulate => LoweringKind::Emulation,
            _ => LoweringKind::Native,
        };
        let mut cases = Vec::new();
        let combinations = if matches!(notation, Notation::Refuse) { &[] } else { &variant.combinations[..] };
        for combination in combinations {
            let values = variant.immediates().zip(combination);
            let bindings = values.fold(bindings.clone(), |bound, ((param, _), value)| {
                let (_, choices) = &self.immediates[param.name.as_str()];
                bound.with_immediate(&param.name, *value, choices.get(*value as usize))
            });
            let site = Site { variant, combination, effects, in_place, location: self.source.locate(text) };
            let body = build(&site, &self.expand(text, &bindings)?)?;
            let patterns = |own: &Option<Vec<Text>>, shared: &Option<Vec<Text>>| -> Result<Vec<String>, Diagnostic> {
                own.iter().chain(shared).take(1).flatten().map(|pattern| self.expand(pattern, &bindings)).collect()
            };
            let expectations = Expectations {
                expect: patterns(&raw.expect, &self.raw.expect)?,
                forbid: patterns(&raw.forbid, &self.raw.forbid)?,
            };
            if expectations.expect.is_empty() || expectations.expect.iter().any(|pattern| pattern.trim().is_empty()) {
                return Err(location.error("this lowering needs an `expect`: an instruction that its PTX must hold"));
            }
            cases.push(Case { body, expectations });
        }
        let invocations = || cases.iter().flat_map(|case| case.body.invocations());
        let calls: IndexSet<_> = invocations().filter_map(|invocation| invocation.call()).collect();
        let callees: IndexSet<_> = invocations()
            .filter_map(|invocation| match &invocation.callee {
                Callee::Shim(symbol) => Some(symbol.clone()),
                _ => None,
            })
            .collect();
        Ok(Lowering {
            number,
            when: Guard::parse(self.source, &raw.when, self.hosts, &self.selectors.names(), |text| {
                bindings.expand(text)
            })?,
            kind,
            native_only: raw.native_only,
            calls: calls.into_iter().collect(),
            callees: callees.into_iter().collect(),
            cases,
            location,
        })
    }
}

/// A warning if inline PTX has a memory operand in a shim that claims to be pure: the optimiser would delete it.
fn unstated_access(stated: Effects, variants: &[Variant]) -> Option<String> {
    if stated.reads || stated.has_side_effects() {
        return None;
    }
    let accesses = |case: &Case| case.body.invocations().any(|call| call.callee.has_memory_operand());
    let lowering = variants.iter().flat_map(|it| &it.lowerings).find(|lowering| lowering.cases.iter().any(accesses))?;
    let message = "this PTX has a memory operand, so the shim is taken to read and write memory; state its `effects`";
    Some(crate::Error::from(lowering.location.error(message)).to_string())
}

fn check_immediate(name: &str, rule: &Immediate, params: &[Param]) -> Result<(), String> {
    let position = |name: &str| {
        let names: Vec<&str> = params.iter().map(|param| param.name.as_str()).collect();
        names.iter().position(|known| *known == name).ok_or_else(|| unknown("parameter", name, &names))
    };
    if params.iter().any(|param| param.array.is_some() && [param.declared_name(), &param.name].contains(&name)) {
        return Err("neither an array nor its element can be an immediate".into());
    }
    let own = position(name)?;
    if !matches!(params[own].ty, Type::Int { bits, .. } if u64::from(rule.max) >> bits.min(32) == 0) {
        return Err("an immediate has an integer type that holds its `max`".into());
    }
    let floor = rule.at_least.as_deref().map(position).transpose()?;
    if floor.is_some_and(|floor| params[..own].get(floor).is_none_or(|other| other.immediate.is_none())) {
        return Err("`at_least` names an earlier immediate".into());
    }
    for pointer in &rule.alignment_of {
        params[position(pointer)?].ty.space().ok_or("`alignment_of` names pointers")?;
    }
    if rule.run_time
        && (!rule.saturate || rule.min != 0 || rule.power_of_two || rule.multiple_of > 1 || rule.at_least.is_some())
    {
        return Err("`run_time` needs a meaning for every value: `saturate`, and no other limit than `max`".into());
    }
    Ok(())
}
