//! PTX as functions and statements. Any text parses: only ptxas checks that it is valid.

use super::tokens::{is_word, spaced, tokens};
use std::fmt;

/// A module's text, split into items. Operands stay tokens.
pub struct Listing<'a> {
    pub items: Vec<Item<'a>>,
}

pub enum Item<'a> {
    Function(Function<'a>),
    /// A variable or a prototype, without its semicolon.
    Declaration(Vec<&'a str>),
}

pub struct Function<'a> {
    pub name: &'a str,
    /// The tokens before the body's opening brace.
    pub header: Vec<&'a str>,
    pub body: Vec<Statement<'a>>,
}

pub enum Statement<'a> {
    Label(&'a str),
    Directive(Vec<&'a str>),
    Instruction(Instruction<'a>),
    Open,
    Close,
}

pub struct Instruction<'a> {
    /// The tokens of the guard, such as `@`, `!` and `%p1`. An unguarded instruction has none.
    pub guard: Vec<&'a str>,
    pub opcode: &'a str,
    pub operands: Vec<&'a str>,
}

impl<'a> Listing<'a> {
    pub fn parse(text: &'a str) -> Self {
        let all = tokens(text);
        let (mut rest, mut items) = (&all[..], Vec::new());
        while !rest.is_empty() {
            let stop = rest.iter().position(|token| matches!(*token, ";" | "{" | "=")).unwrap_or(rest.len());
            if rest.get(stop) == Some(&"{") {
                let (header, (body, after)) = (&rest[..stop], block(&rest[stop + 1..]));
                if !header.contains(&".section") {
                    items.push(Item::Function(Function {
                        name: declared_name(header),
                        header: header.to_vec(),
                        body: statements(body),
                    }));
                }
                rest = after;
            } else {
                let (declaration, after) = until_semicolon(rest);
                items.push(Item::Declaration(declaration.to_vec()));
                rest = after;
            }
        }
        Self { items }
    }

    pub fn functions(&self) -> impl Iterator<Item = &Function<'a>> {
        self.items.iter().filter_map(|item| match item {
            Item::Function(function) => Some(function),
            Item::Declaration(_) => None,
        })
    }

    pub fn function(&self, name: &str) -> Option<&Function<'a>> {
        self.functions().find(|function| function.name == name)
    }

    /// Iterates over the names of the functions and variables that the module defines.
    pub fn defined_names(&self) -> impl Iterator<Item = &'a str> {
        self.items.iter().filter_map(|item| match item {
            Item::Function(function) => Some(function.name),
            Item::Declaration(tokens) => (!tokens.starts_with(&[".extern"])).then(|| declared_name(tokens)),
        })
    }

    /// The functions that are declared here and defined elsewhere.
    pub fn extern_functions(&self) -> Vec<&'a str> {
        let name = |item: &Item<'a>| match item {
            Item::Declaration(tokens) if tokens.starts_with(&[".extern", ".func"]) => Some(declared_name(tokens)),
            _ => None,
        };
        self.items.iter().filter_map(name).collect()
    }
}

impl<'a> Item<'a> {
    pub fn name(&self) -> &'a str {
        match self {
            Self::Function(function) => function.name,
            Self::Declaration(tokens) => declared_name(tokens),
        }
    }
}

impl<'a> Function<'a> {
    pub fn instructions(&self) -> impl Iterator<Item = &Instruction<'a>> {
        self.body.iter().filter_map(|statement| match statement {
            Statement::Instruction(instruction) => Some(instruction),
            _ => None,
        })
    }
}

impl Instruction<'_> {
    /// Returns the opcode's first part, such as `atom` for `atom.global.add.u32`.
    pub fn mnemonic(&self) -> &str {
        self.opcode.split('.').next().unwrap_or_default()
    }

    /// Returns the instruction's text, with each guard and operand token passed through `rename`.
    pub fn renamed(&self, mut rename: impl FnMut(&str) -> String) -> String {
        let mut apply = |tokens: &[&str]| spaced(&tokens.iter().map(|token| rename(token)).collect::<Vec<_>>());
        let parts = [apply(&self.guard), self.opcode.to_owned(), apply(&self.operands)];
        parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ") + ";"
    }
}

impl fmt::Display for Instruction<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.renamed(str::to_owned))
    }
}

/// Returns the name that a header declares, which is its first word outside parentheses that is no directive or number.
fn declared_name<'a>(header: &[&'a str]) -> &'a str {
    let mut depth = 0;
    let name = header.iter().find(|token| {
        depth += i32::from(**token == "(") - i32::from(**token == ")");
        depth == 0 && is_word(token) && !token.starts_with(|c: char| c == '.' || c.is_ascii_digit())
    });
    name.copied().unwrap_or_default()
}

/// Splits at the brace that closes an open block.
fn block<'t, 'a>(tokens: &'t [&'a str]) -> (&'t [&'a str], &'t [&'a str]) {
    let mut depth = 1;
    let end = tokens.iter().position(|token| {
        depth += i32::from(*token == "{") - i32::from(*token == "}");
        depth == 0
    });
    end.map_or((tokens, &[]), |end| (&tokens[..end], &tokens[end + 1..]))
}

fn until_semicolon<'t, 'a>(tokens: &'t [&'a str]) -> (&'t [&'a str], &'t [&'a str]) {
    tokens.iter().position(|token| *token == ";").map_or((tokens, &[]), |end| (&tokens[..end], &tokens[end + 1..]))
}

pub(super) fn statements<'a>(mut tokens: &[&'a str]) -> Vec<Statement<'a>> {
    let mut statements = Vec::new();
    loop {
        let (statement, rest) = match tokens {
            [] => return statements,
            [";", rest @ ..] => (None, rest),
            ["{", rest @ ..] => (Some(Statement::Open), rest),
            ["}", rest @ ..] => (Some(Statement::Close), rest),
            [label, ":", rest @ ..] => (Some(Statement::Label(label)), rest),
            [first, ..] => {
                let (words, rest) = until_semicolon(tokens);
                let guard_length = match words {
                    ["@", "!", _, _, ..] => 3,
                    ["@", _, _, ..] => 2,
                    _ => 0,
                };
                let statement = if first.starts_with('.') {
                    Statement::Directive(words.to_vec())
                } else {
                    let (guard, opcode, operands) =
                        (&words[..guard_length], words[guard_length], &words[guard_length + 1..]);
                    Statement::Instruction(Instruction { guard: guard.to_vec(), opcode, operands: operands.to_vec() })
                };
                (Some(statement), rest)
            }
        };
        statements.extend(statement);
        tokens = rest;
    }
}

impl<'a> Statement<'a> {
    /// Reads a declaration such as `.reg .b32 %r<4>, t;` into its type and its names, each with whether it stands for a
    /// numbered family.
    pub fn declared_registers(&self) -> Option<(&'a str, Vec<(&'a str, bool)>)> {
        let Self::Directive(tokens) = self else { return None };
        let (ty, names) = match &tokens[..] {
            [".reg", ty, names @ ..] => (*ty, names),
            [fused, names @ ..] => (fused.strip_prefix(".reg").filter(|ty| ty.starts_with('.'))?, names),
            [] => return None,
        };
        let declared = names.split(|token| *token == ",").map(|name| match name {
            [name] => Some((*name, false)),
            [name, "<", _, ">"] => Some((*name, true)),
            _ => None,
        });
        Some((ty, declared.collect::<Option<_>>()?))
    }
}
