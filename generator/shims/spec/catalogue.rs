//! A project's shims, by name and by symbol.

use super::memo::Memos;
use super::source::{Diagnostic, Diagnostics};
use super::{Call, Callee, Shim, Variant};
use crate::base::error::{Error, Result};
use crate::base::text;
use crate::languages::SYMBOL_PREFIX;
use std::collections::{BTreeSet, HashMap};

const CALL_DEPTH_LIMIT: usize = 16;

pub struct Catalogue {
    shims: Vec<Shim>,
    /// Each shim's position, by its name.
    names: HashMap<String, usize>,
    /// The positions of the shim and the variant that each symbol names.
    symbols: HashMap<String, (usize, usize)>,
    pub memos: Memos,
}

impl Catalogue {
    pub(super) fn new(mut shims: Vec<Shim>) -> Result<Self> {
        shims.sort_by(|a, b| a.family.cmp(&b.family));

        let (mut symbols, mut errors) = (HashMap::new(), Diagnostics::default());
        for (index, shim) in shims.iter().enumerate() {
            for (position, variant) in shim.variants.iter().enumerate() {
                if let Some((other, _)) = symbols.insert(variant.symbol.clone(), (index, position)) {
                    let error = shim.location.error(format!("two shims would be `{}` in LLVM IR", variant.symbol));
                    errors.push(error.with(&shims[other].location, "the other"));
                }
            }
        }
        errors.finish()?;
        let names = shims.iter().enumerate().map(|(index, shim)| (shim.name.clone(), index)).collect();
        let catalogue = Self { shims, names, symbols, memos: Memos::default() };
        let mut errors = Diagnostics::default();
        let mut depths = HashMap::new();
        for (_, variant) in catalogue.variants() {
            errors.keep(catalogue.check_callees(variant, 0, &mut depths));
        }
        errors.finish().map(|()| catalogue)
    }

    /// Checks that the shims which `variant` calls exist, have the types used, and do not call back.
    fn check_callees<'a>(
        &'a self,
        variant: &'a Variant,
        depth: usize,
        checked: &mut HashMap<&'a str, usize>,
    ) -> Result<(), Diagnostic> {
        if checked.insert(&variant.symbol, depth).is_some_and(|earlier| earlier >= depth) {
            return Ok(());
        }
        for lowering in variant.lowerings.iter().filter(|lowering| !lowering.callees.is_empty()) {
            if depth == CALL_DEPTH_LIMIT {
                return Err(lowering
                    .location
                    .error(format!("shims call each other in a circle, or more than {CALL_DEPTH_LIMIT} deep")));
            }
            for invocation in lowering.cases.iter().flat_map(|case| case.body.invocations()) {
                let Callee::Shim(symbol) = &invocation.callee else { continue };
                let (_, callee) =
                    self.resolve(symbol).ok_or_else(|| lowering.location.error(self.unknown_symbol(symbol)))?;
                let signature = callee.ir_signature();
                let passed = invocation.operands.iter().map(|operand| &operand.ty);
                if invocation.returns != signature.returns || !passed.eq(signature.arguments.iter().map(|(ty, _)| ty)) {
                    return Err(lowering
                        .location
                        .error(format!("this calls `{symbol}` with other types than `{signature}`")));
                }
                self.check_callees(callee, depth + 1, checked)?;
            }
        }
        Ok(())
    }

    /// Builds a catalogue of the chosen shims and all that they may call.
    pub fn narrowed(&self, chosen: &[&Shim]) -> Result<Self> {
        let (mut pending, mut kept) = (chosen.to_vec(), BTreeSet::new());
        while let Some(shim) = pending.pop() {
            if kept.insert(&shim.name) {
                let callees = shim.variants.iter().flat_map(|it| &it.lowerings).flat_map(|lowering| &lowering.callees);
                pending.extend(callees.filter_map(|symbol| Some(self.resolve(symbol)?.0)));
            }
        }
        Self::new(self.shims.iter().filter(|shim| kept.contains(&shim.name)).cloned().collect())
    }

    /// The shims, ordered by family and then as in their file.
    pub fn shims(&self) -> &[Shim] {
        &self.shims
    }

    pub fn variants(&self) -> impl Iterator<Item = (&Shim, &Variant)> {
        self.shims.iter().flat_map(|shim| shim.variants.iter().map(move |variant| (shim, variant)))
    }

    /// Finds a shim by its name, or by its symbol in LLVM IR.
    pub fn shim(&self, name: &str) -> Result<&Shim> {
        let symbol = format!("{SYMBOL_PREFIX}{}", name.trim_start_matches(SYMBOL_PREFIX));
        let found = self.names.get(name).map(|index| &self.shims[*index]).or_else(|| Some(self.resolve(&symbol)?.0));
        found.ok_or_else(|| {
            let hint = text::suggestion(name, self.shims.iter().map(|shim| shim.name.as_str()));
            Error::new(format!(
                "unknown shim `{name}`{}",
                if hint.is_empty() { "; `ptxshim list` shows them all" } else { &hint }
            ))
        })
    }

    pub fn resolve(&self, symbol: &str) -> Option<(&Shim, &Variant)> {
        self.symbols.get(symbol).map(|(shim, variant)| (&self.shims[*shim], &self.shims[*shim].variants[*variant]))
    }

    pub fn unknown_symbol(&self, symbol: &str) -> String {
        let symbols = self.variants().map(|(_, variant)| variant.symbol.as_str());
        format!("no shim is named `{symbol}`{}", text::suggestion(symbol, symbols))
    }

    /// The intrinsic calls that these shims may make, themselves or through others.
    pub fn calls<'a>(&'a self, shims: impl IntoIterator<Item = &'a Shim>) -> Vec<&'a Call> {
        let mut pending: Vec<&Variant> = shims.into_iter().flat_map(|shim| &shim.variants).collect();
        let (mut calls, mut reached) = (BTreeSet::new(), BTreeSet::new());
        while let Some(variant) = pending.pop() {
            for lowering in &variant.lowerings {
                calls.extend(&lowering.calls);
                for symbol in &lowering.callees {
                    if reached.insert(symbol) {
                        pending.extend(self.resolve(symbol).map(|(_, callee)| callee));
                    }
                }
            }
        }
        calls.into_iter().collect()
    }
}
