//! The name that each global of the IR has in the PTX.

use crate::languages::ir::{self, Linkage, Name};
use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use std::cell::LazyCell;

/// LLVM's replacement for a character that PTX does not allow. A number at the end tells two equal spellings apart.
const STAND_IN: &str = "_$_";

pub fn is_exported(linkage: Linkage) -> bool {
    !matches!(linkage, Linkage::Private | Linkage::Internal | Linkage::AvailableExternally | Linkage::Appending)
}

/// Whether the optimiser may drop a global of this linkage once nothing uses it.
pub fn is_optional(linkage: Linkage) -> bool {
    !is_exported(linkage) || matches!(linkage, Linkage::Linkonce | Linkage::LinkonceOdr)
}

fn is_foreign(character: char) -> bool {
    !character.is_ascii_alphanumeric() && character != '_' && character != '$'
}

/// Spells a name as PTX does. A first byte of 1 tells LLVM to write the rest as it is.
fn spelling(name: &str) -> String {
    name.trim_start_matches('\u{1}').replace(is_foreign, STAND_IN)
}

/// Maps the names of globals between the IR and the PTX. A global that cannot be told from another in the PTX has no
/// name there.
pub struct Names {
    in_ptx: FxHashMap<Name, String>,
    in_ir: FxHashMap<String, Name>,
    /// The functions and variables that other modules know by an alias alone.
    pub aliased: FxHashSet<Name>,
}

impl Names {
    pub fn new(module: &ir::Module, ptx: &str) -> Self {
        let words = LazyCell::new(|| FxHashSet::from_iter(ptx.split(is_foreign)));
        let functions = module.functions.values().map(|it| (&it.name, it.linkage));
        let globals = functions.chain(module.variables.values().map(|it| (&it.name, it.linkage)));
        let mut alias_of = FxHashMap::default();
        for (alias, aliasee) in &module.aliases {
            if let ir::Value::Global(target) = &aliasee.value
                && !words.contains(&*spelling(target))
                && words.contains(&*spelling(alias))
            {
                alias_of.entry(target).or_insert(alias);
            }
        }

        let mut by_spelling = IndexMap::<_, Vec<_>>::new();
        for (name, linkage) in globals {
            let (public, linkage) = alias_of.get(name).map_or((name, linkage), |alias| (alias, Linkage::External));
            by_spelling.entry(spelling(public)).or_default().push((name, linkage));
        }
        let mut in_ptx = FxHashMap::default();
        for (spelt, globals) in &by_spelling {
            if let [(name, _)] = globals[..] {
                in_ptx.insert(name.clone(), spelt.clone());
                continue;
            }
            // A name that needs no change keeps its spelling. The exported ones are then numbered in their order.
            let mut rivals = globals.clone();
            rivals.retain(|(name, linkage)| ***name == **spelt || is_exported(*linkage));
            rivals.sort_by_key(|(name, _)| ***name != **spelt);
            let number = |word: &str| match word.strip_prefix(spelt.as_str())? {
                "" => Some(0),
                _ if by_spelling.contains_key(word) => None,
                suffix => suffix.trim_start_matches(STAND_IN).parse::<u32>().ok(),
            };
            let taken = words.iter().filter_map(|word| Some((number(word)?, *word))).sorted().collect_vec();
            if taken.len() < rivals.len() {
                rivals.retain(|(_, linkage)| !is_optional(*linkage));
            }
            if taken.len() >= rivals.len() {
                in_ptx.extend(
                    rivals
                        .into_iter()
                        .map(|(name, _)| name.clone())
                        .zip(taken.iter().map(|(_, word)| word.to_string())),
                );
            }
        }
        let in_ir = in_ptx.iter().map(|(name, spelt)| (spelt.clone(), name.clone())).collect();
        Self { in_ptx, in_ir, aliased: alias_of.into_keys().cloned().collect() }
    }

    pub fn in_ptx(&self, global: &str) -> Option<&str> {
        self.in_ptx.get(global).map(String::as_str)
    }

    pub fn in_ir(&self, symbol: &str) -> Option<&Name> {
        self.in_ir.get(symbol)
    }
}
