//! Finds where ptxas has put each shared variable, which a cubin does not say. The rule is measured, and the size of
//! the kernel's shared memory confirms it each time.

use super::mentions::Mentions;
use crate::execution::machine::{Declared, Space, declared};
use crate::languages::Sm;
use crate::languages::ptx::{Item, Listing, Statement};
use itertools::Itertools;
use rustc_hash::FxHashMap;

/// From sm_90 on, the system has this many bytes before the first variable.
const RESERVED: u64 = 1024;
/// The least alignment of an array whose size the launch gives.
const DYNAMIC_ALIGN: u64 = 16;

struct Variable<'a> {
    name: &'a str,
    /// The function whose body declares the variable.
    owner: Option<&'a str>,
    size: u64,
    align: u64,
}

/// The shared variables of a module, and what decides which of them a kernel has.
#[derive(Default)]
pub struct SharedVariables<'a> {
    /// The variables in ptxas's order: those of external linkage before the others, and within each kind those of the
    /// module before those of its functions.
    variables: Vec<Variable<'a>>,
    mentions: Mentions<'a>,
}

fn shared_in<'a>(tokens: &[&'a str], owner: Option<&'a str>) -> impl Iterator<Item = Variable<'a>> {
    let shared = declared(tokens).into_iter().flatten().filter(|it| it.space == Some(Space::Shared));
    shared.map(move |it: Declared| Variable { name: it.name, owner, size: it.size(), align: it.align })
}

impl<'a> SharedVariables<'a> {
    pub fn of(ptx: &'a str) -> Self {
        let mut found = Self::default();
        if !ptx.contains(".shared") {
            return found;
        }
        let module = Listing::parse(ptx);
        found.mentions = Mentions::of(&module);
        let (mut first_declared, mut variables) = (FxHashMap::default(), Vec::new());
        for (index, item) in module.items.iter().enumerate() {
            let tokens = match item {
                Item::Function(function) => &function.header,
                Item::Declaration(tokens) => tokens,
            };
            let is_internal = !matches!(tokens.first(), Some(&(".visible" | ".weak" | ".extern")));
            let position = *first_declared.entry(item.name()).or_insert(index);
            match item {
                Item::Function(function) => {
                    for statement in &function.body {
                        let Statement::Directive(tokens) = statement else { continue };
                        let own = shared_in(tokens, Some(function.name));
                        variables.extend(own.map(|variable| ((is_internal, true, position), variable)));
                    }
                }
                Item::Declaration(tokens) => {
                    variables.extend(shared_in(tokens, None).map(|it| ((is_internal, false, position), it)));
                }
            }
        }
        variables.sort_by_key(|(order, _)| *order);
        found.variables = variables.into_iter().map(|(_, variable)| variable).collect();
        found
    }

    /// The offset of each variable that a kernel names, or `None` unless they add up to the size that the cubin states.
    pub fn layout(&self, kernel: &'a str, stated_size: u64, sm: Sm) -> Option<Vec<(String, u64)>> {
        let reached = self.mentions.reached_from(kernel);
        let (used, unused): (Vec<_>, Vec<_>) = (self.variables.iter())
            .filter(|variable| reached.contains(variable.owner.unwrap_or(variable.name)))
            .partition(|it| it.owner.is_none_or(|owner| self.mentions.has(owner, it.name)));
        if used.is_empty() {
            return Some(Vec::new());
        }
        let (first, mut end, mut offsets) = (if sm.number >= 90 { RESERVED } else { 0 }, 0u64, Vec::new());
        for variable in used.iter().filter(|variable| variable.size > 0) {
            offsets.push((variable.name.to_owned(), first + end.next_multiple_of(variable.align)));
            end = end.next_multiple_of(variable.align) + variable.size;
        }
        // A function's variables that nothing names follow in no known order, and dynamic arrays lie over them.
        let least = end + unused.iter().map(|variable| variable.size).sum::<u64>();
        let most = least + unused.iter().map(|variable| variable.align - 1).sum::<u64>();
        // Each dynamic array of the module moves the later ones to its alignment, whether the kernel names it or not.
        let mut padding = 1;
        for variable in self.variables.iter().filter(|variable| variable.size == 0) {
            padding = variable.align.max(DYNAMIC_ALIGN).max(padding);
            end = end.next_multiple_of(padding);
            offsets.extend(reached.contains(variable.name).then(|| (variable.name.to_owned(), first + end)));
        }
        let sizes = first + least.next_multiple_of(padding)..=first + most.next_multiple_of(padding);
        let is_measured = padding <= RESERVED && used.iter().all(|variable| variable.align <= RESERVED);
        let are_names_clear = used.iter().map(|variable| variable.name).all_unique();
        (sizes.contains(&stated_size) && is_measured && are_names_clear).then_some(offsets)
    }
}
