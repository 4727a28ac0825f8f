//! The form in which PTX is compared: no comments or header, and registers and labels numbered by first use.
//!
//! A register's prefix tells its type, so declarations are left out. Spelling is kept, so equal texts assemble alike;
//! [`canonical_form`](super::canonical_form) folds it away for snapshots.

use super::{Function, Item, Listing, Statement, spaced};
use std::collections::HashMap;
use std::fmt::Write;

/// Each register prefix with the types that it stands for, of which the first is used to declare it.
pub const REGISTER_CLASSES: [(&str, &[&str]); 7] = [
    ("%p", &[".pred"]),
    ("%rs", &[".b16", ".u16", ".s16"]),
    ("%r", &[".b32", ".u32", ".s32"]),
    ("%rd", &[".b64", ".u64", ".s64"]),
    ("%rq", &[".b128"]),
    ("%f", &[".f32"]),
    ("%fd", &[".f64"]),
];

const LABEL_PREFIX: &str = "$L";

/// Writes the variables and prototypes, and the functions that `keep` picks.
pub fn normal_form(module: &Listing, keep: impl Fn(&Function) -> bool) -> String {
    let mut text = String::new();
    for item in &module.items {
        match item {
            Item::Declaration(tokens) => text.extend([&spaced(tokens), ";\n"]),
            Item::Function(function) if keep(function) => write_function(&mut text, function),
            Item::Function(_) => {}
        }
    }
    text
}

/// The names that one block declares, each with the prefix that it gets.
#[derive(Default)]
struct Scope<'a> {
    names: HashMap<&'a str, &'static str>,
    families: HashMap<&'a str, &'static str>,
}

struct Renamer<'a> {
    function: &'a str,
    scopes: Vec<Scope<'a>>,
    /// The scopes around the current statement, outermost first.
    open: Vec<usize>,
    renamed: HashMap<(usize, String), String>,
    counts: HashMap<&'static str, usize>,
}

impl<'a> Renamer<'a> {
    /// Collects the names that each block declares. The whole body is read first, since a branch may name a later
    /// label.
    fn new(function: &Function<'a>) -> Self {
        let (mut scopes, mut open) = (vec![Scope::default()], vec![0]);
        for statement in &function.body {
            let current = open.last().copied().unwrap_or(0);
            match statement {
                Statement::Open => {
                    open.push(scopes.len());
                    scopes.push(Scope::default());
                }
                Statement::Close => drop(open.pop()),
                Statement::Label(label) => drop(scopes[current].names.insert(label, LABEL_PREFIX)),
                _ => {
                    for (name, is_family, prefix) in classified_registers(statement).into_iter().flatten() {
                        let scope = &mut scopes[current];
                        if is_family { &mut scope.families } else { &mut scope.names }.insert(name, prefix);
                    }
                }
            }
        }
        Self { function: function.name, scopes, open: vec![0], renamed: HashMap::new(), counts: HashMap::new() }
    }

    fn rename(&mut self, token: &str) -> String {
        if let Some(index) = token.strip_prefix(self.function).and_then(|rest| rest.strip_prefix("_param_")) {
            return format!("arg{index}");
        }
        if token.starts_with("__local_depot") {
            return "__local_depot".to_owned();
        }
        let family = token.trim_end_matches(|c: char| c.is_ascii_digit());
        let declared = self.open.iter().rev().find_map(|&index| {
            let scope = &self.scopes[index];
            let numbered = if family == token { None } else { scope.families.get(family) };
            Some((index, *scope.names.get(token).or(numbered)?))
        });
        let Some((scope, prefix)) = declared else { return token.to_owned() };
        let fresh = || {
            let count = self.counts.entry(prefix).or_default();
            *count += 1;
            format!("{prefix}{count}")
        };
        self.renamed.entry((scope, token.to_owned())).or_insert_with(fresh).clone()
    }

    fn spaced(&mut self, tokens: &[&str]) -> String {
        spaced(&tokens.iter().map(|token| self.rename(token)).collect::<Vec<_>>())
    }
}

fn classified_registers<'a>(statement: &Statement<'a>) -> Option<Vec<(&'a str, bool, &'static str)>> {
    let (ty, names) = statement.declared_registers()?;
    let (prefix, _) = REGISTER_CLASSES.iter().find(|(_, types)| types.contains(&ty))?;
    Some(names.into_iter().map(|(name, is_family)| (name, is_family, *prefix)).collect())
}

fn write_function(text: &mut String, function: &Function) {
    let mut renamer = Renamer::new(function);
    let _ = writeln!(text, "{} {{", renamer.spaced(&function.header));
    let mut opened = 0;
    for statement in &function.body {
        let line = match statement {
            Statement::Open => {
                opened += 1;
                renamer.open.push(opened);
                "    {".to_owned()
            }
            Statement::Close => {
                renamer.open.pop();
                "    }".to_owned()
            }
            Statement::Label(label) => format!("{}:", renamer.rename(label)),
            Statement::Directive(_) if classified_registers(statement).is_some() => continue,
            Statement::Directive(tokens) => format!("    {};", renamer.spaced(tokens)),
            Statement::Instruction(instruction) => {
                format!("    {}", instruction.renamed(|token| renamer.rename(token)))
            }
        };
        text.extend([&line, "\n"]);
    }
    text.push_str("}\n");
}
