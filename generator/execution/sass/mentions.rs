//! Which functions and variables of a PTX module a kernel can reach.

use crate::languages::ptx::{Function, Item, Listing, Statement};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Default)]
pub struct Mentions<'a> {
    /// The words in each function's instructions and tables, and in each variable's initial value.
    words: FxHashMap<&'a str, FxHashSet<&'a str>>,
    /// The functions whose addresses are taken, and the functions that take an address or call through one.
    pointed_to: FxHashSet<&'a str>,
    use_pointers: FxHashSet<&'a str>,
}

impl<'a> Mentions<'a> {
    pub fn of(module: &Listing<'a>) -> Self {
        let (mut found, functions) = (Self::default(), module.functions().map(|function| function.name).collect());
        for item in &module.items {
            match item {
                Item::Function(function) => found.note_function(function, &functions),
                Item::Declaration(tokens) => {
                    let value = tokens.iter().copied().skip_while(|token| *token != "=");
                    found.note_values(item.name(), value, &functions);
                }
            }
        }
        found
    }

    fn note_function(&mut self, function: &Function<'a>, functions: &FxHashSet<&str>) {
        for statement in &function.body {
            match statement {
                Statement::Instruction(call) if call.mnemonic() == "call" => {
                    self.words.entry(function.name).or_default().extend(&call.operands);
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
            self.words.entry(user).or_default().insert(word);
            if functions.contains(word) {
                self.pointed_to.insert(word);
                self.use_pointers.insert(user);
            }
        }
    }

    /// Every word of the PTX that a kernel can reach, before any optimisation. A function that uses a function pointer
    /// is taken to reach every function whose address is taken.
    pub fn reached_from(&self, kernel: &'a str) -> FxHashSet<&'a str> {
        let (mut reached, mut pending) = (FxHashSet::default(), vec![kernel]);
        while let Some(name) = pending.pop() {
            if reached.insert(name) {
                pending.extend(self.words.get(name).into_iter().flatten());
                if self.use_pointers.contains(name) {
                    pending.extend(&self.pointed_to);
                }
            }
        }
        reached
    }

    /// Whether a function itself has this word.
    pub fn has(&self, function: &str, word: &str) -> bool {
        self.words.get(function).is_some_and(|words| words.contains(word))
    }
}

/// The functions that can reach an instruction with this mnemonic.
pub fn functions_reaching<'a>(ptx: &'a str, mnemonic: &str) -> Vec<&'a str> {
    if !ptx.contains(mnemonic) {
        return Vec::new();
    }
    let module = Listing::parse(ptx);
    let is_wanted = |it: &Statement| matches!(it, Statement::Instruction(it) if it.mnemonic() == mnemonic);
    let owners = FxHashSet::from_iter(module.functions().filter(|it| it.body.iter().any(is_wanted)).map(|it| it.name));
    let (mentions, names) = (Mentions::of(&module), module.functions().map(|function| function.name));
    names.filter(|name| !mentions.reached_from(name).is_disjoint(&owners)).collect()
}
