//! Finds where ptxas has put each shared variable, which a cubin does not say. The rule is measured, and the size of
//! the kernel's shared memory confirms it each time.

use crate::execution::machine::{Declared, Space, declared};
use crate::languages::Sm;
use crate::languages::ptx::{Function, Item, Listing, Statement};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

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
    /// The words in each function's instructions and tables, and in each variable's initial value.
    mentions: FxHashMap<&'a str, FxHashSet<&'a str>>,
    /// The functions whose addresses are taken, and the functions that take an address or call through one.
    pointed_to: FxHashSet<&'a str>,
    use_pointers: FxHashSet<&'a str>,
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
        let functions = FxHashSet::from_iter(module.functions().map(|function| function.name));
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
                    found.note_function(function, &functions);
                    for statement in &function.body {
                        let Statement::Directive(tokens) = statement else { continue };
                        let own = shared_in(tokens, Some(function.name));
                        variables.extend(own.map(|variable| ((is_internal, true, position), variable)));
                    }
                }
                Item::Declaration(tokens) => {
                    variables.extend(shared_in(tokens, None).map(|it| ((is_internal, false, position), it)));
                    let value = tokens.iter().copied().skip_while(|token| *token != "=");
                    found.note_values(item.name(), value, &functions);
                }
            }
        }
        variables.sort_by_key(|(order, _)| *order);
        found.variables = variables.into_iter().map(|(_, variable)| variable).collect();
        found
    }

    fn note_function(&mut self, function: &Function<'a>, functions: &FxHashSet<&str>) {
        for statement in &function.body {
            match statement {
                Statement::Instruction(call) if call.mnemonic() == "call" => {
                    self.mentions.entry(function.name).or_default().extend(&call.operands);
                }
                Statement::Instruction(other) => {
                    self.note_values(function.name, other.operands.iter().copied(), functions);
                }
                Statement::Directive(tokens) if matches!(tokens[0], ".callprototype" | ".calltargets") => {
                    self.use_pointers.insert(function.name);
                    self.note_values(function.name, tokens.iter().copied(), functions);
                }
                _ => {}
            }
        }
    }

    fn note_values(&mut self, user: &'a str, words: impl Iterator<Item = &'a str>, functions: &FxHashSet<&str>) {
        for word in words.filter(|word| !word.starts_with(|first: char| first.is_ascii_digit())) {
            self.mentions.entry(user).or_default().insert(word);
            if functions.contains(word) {
                self.pointed_to.insert(word);
                self.use_pointers.insert(user);
            }
        }
    }

    /// Every word that a kernel can reach, before any optimisation. One function pointer reaches all the others.
    fn reached_from(&self, kernel: &'a str) -> FxHashSet<&'a str> {
        let (mut reached, mut pending) = (FxHashSet::default(), vec![kernel]);
        while let Some(name) = pending.pop() {
            if reached.insert(name) {
                pending.extend(self.mentions.get(name).into_iter().flatten());
                if self.use_pointers.contains(name) {
                    pending.extend(&self.pointed_to);
                }
            }
        }
        reached
    }

    /// The offset of each variable that a kernel names, or `None` unless they add up to the size that the cubin states.
    pub fn layout(&self, kernel: &'a str, stated_size: u64, sm: Sm) -> Option<Vec<(String, u64)>> {
        let reached = self.reached_from(kernel);
        let (used, unused): (Vec<_>, Vec<_>) = (self.variables.iter())
            .filter(|variable| reached.contains(variable.owner.unwrap_or(variable.name)))
            .partition(|it| {
                it.owner.is_none_or(|owner| self.mentions.get(owner).is_some_and(|all| all.contains(it.name)))
            });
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
