//! Writes the text of a function's body, naming each new value after the one that it comes from.

use super::Invocation;
use crate::languages::IrType;
use crate::languages::ir::quoted;
use std::collections::HashSet;
use std::fmt::{Display, Write};
use std::ops::Range;

#[derive(Default)]
pub struct BodyWriter {
    text: String,
    invocations: Vec<Invocation>,
    /// The names in use, each with its `%`.
    names: HashSet<String>,
    /// The byte range of the most recently defined value's name in the text.
    last_name: Range<usize>,
}

impl BodyWriter {
    /// Creates a writer that avoids these names, which are given without `%`.
    pub fn avoiding<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        Self { names: names.into_iter().map(|name| format!("%{name}")).collect(), ..Self::default() }
    }

    /// Returns the lines after the `entry` label, with no line break after the last.
    pub fn finish(self) -> String {
        self.into_parts().0
    }

    pub(super) fn into_parts(mut self) -> (String, Vec<Invocation>) {
        self.text.pop();
        (self.text, self.invocations)
    }

    pub fn label(&mut self, name: &str) {
        self.text.extend([&quoted(name), ":\n"]);
    }

    pub fn instruction(&mut self, text: impl Display) {
        writeln!(self.text, "  {text}").expect("a string takes any text");
    }

    pub fn call(&mut self, invocation: Invocation) {
        self.instruction(&invocation);
        self.invocations.push(invocation);
    }

    pub fn ret(&mut self, ty: &IrType, value: &str) {
        self.instruction(if *ty == IrType::Void { "ret void".to_owned() } else { format!("ret {ty} {value}") });
    }

    /// Reserves the name `wanted`, with a number appended if it is already in use.
    pub fn claim(&mut self, wanted: &str) -> String {
        let numbered = (2..).map(|number| format!("{wanted}{number}"));
        let mut candidates = std::iter::once(wanted.to_owned()).chain(numbered);
        candidates.find(|name| self.names.insert(name.clone())).expect("the numbers never end")
    }

    pub(super) fn fresh(&mut self, origin: &str, role: &str) -> String {
        let stem = match origin.as_bytes() {
            [b'%', b'0'..=b'9' | b'"', ..] => "%unnamed",
            [b'%', ..] => origin,
            _ => "%constant",
        };
        self.claim(&format!("{stem}_{role}"))
    }

    /// Adds `NAME = instruction`, and returns the name.
    pub fn define(&mut self, origin: &str, role: &str, instruction: String) -> String {
        let (name, start) = (self.fresh(origin, role), self.text.len() + "  ".len());
        self.last_name = start..start + name.len();
        self.instruction(format_args!("{name} = {instruction}"));
        name
    }

    /// Gives another name to the value that was just defined.
    pub(super) fn rename_last(&mut self, name: &str) {
        self.text.replace_range(std::mem::take(&mut self.last_name), name);
    }
}
