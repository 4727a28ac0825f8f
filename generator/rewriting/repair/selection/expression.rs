//! Instructions of one block that feed one another, which is what instruction selection can combine.

use crate::rewriting::llvm::{Opcode, Type, Value};
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use std::collections::{BTreeSet, HashMap};
use std::fmt;

/// The most instructions in one expression. Faults combine two or three, so a longer expression is cut to keep its
/// probe small and likely to recur.
const MOST_INSTRUCTIONS: usize = 24;

/// The most operations that a message lists.
const MOST_NAMED: usize = 4;

pub struct Expression<'c> {
    pub function: Value<'c>,
    /// The instructions in program order.
    pub instructions: IndexSet<Value<'c>>,
}

impl<'c> Expression<'c> {
    /// Groups the chosen instructions of a function into expressions, so that each is in exactly one.
    pub fn all_in(function: Value<'c>, is_chosen: impl Fn(Value) -> bool) -> Vec<Self> {
        let chosen = function.reachable_instructions().into_iter().filter(|it| is_chosen(*it)).collect_vec();
        // Each group holds positions in `chosen`, and is found by any of its instructions.
        let (mut groups, mut group_of) = (Vec::<Vec<usize>>::new(), HashMap::<Value, usize>::new());
        for (position, &instruction) in chosen.iter().enumerate() {
            let mut members = vec![position];
            let neighbours = instruction.inputs().into_iter().filter(|input| input.block() == instruction.block());
            for group in neighbours.filter_map(|input| group_of.get(&input).copied()).collect_vec() {
                if members.len() + groups[group].len() <= MOST_INSTRUCTIONS {
                    members.append(&mut groups[group]);
                }
            }
            group_of.extend(members.iter().map(|member| (chosen[*member], groups.len())));
            groups.push(members);
        }
        let expression = |group: Vec<usize>| Self {
            function,
            instructions: group.into_iter().sorted().map(|member| chosen[member]).collect(),
        };
        groups.into_iter().filter(|group| !group.is_empty()).map(expression).collect()
    }

    /// Writes a kernel that computes the expression, with separate memory for each value that comes in or goes out.
    pub fn probe(&self, attributes: &str) -> String {
        let mut kernel = Kernel::default();
        for &instruction in &self.instructions {
            kernel.add(instruction);
        }
        for &instruction in &self.instructions {
            if instruction.users().iter().any(|user| !self.instructions.contains(user)) {
                kernel.keep(instruction);
            }
        }
        let (declarations, parameters) = (kernel.declarations.iter().join("\n"), kernel.parameters.join(", "));
        let body = kernel.lines.join("\n");
        format!("{declarations}\ndefine ptx_kernel void @probe({parameters}) {attributes} {{\n{body}\nret void\n}}")
    }
}

#[derive(Default)]
struct Kernel<'c> {
    names: IndexMap<Value<'c>, String>,
    declarations: BTreeSet<String>,
    parameters: Vec<String>,
    lines: Vec<String>,
}

/// Returns a wider type in which to load and store lanes that are not whole bytes, since their own loads and stores
/// have faults.
fn container(ty: Type) -> Option<String> {
    let bits = ty.element().unwrap_or(ty).integer_bits().filter(|bits| !bits.is_multiple_of(8))?;
    let lane = format!("i{}", bits.next_power_of_two().max(32));
    Some(ty.lanes().map_or(lane.clone(), |lanes| format!("<{lanes} x {lane}>")))
}

impl<'c> Kernel<'c> {
    fn define(&mut self, operation: String) -> String {
        let name = format!("%v{}", self.lines.len());
        self.lines.push(format!("{name} = {operation}"));
        name
    }

    fn pointer(&mut self) -> String {
        let name = format!("%p{}", self.parameters.len());
        self.parameters.push(format!("ptr {name}"));
        name
    }

    fn name_of(&mut self, value: Value<'c>) -> String {
        if value.is_constant() {
            return value.constant_text();
        } else if let Some(name) = self.names.get(&value) {
            return name.clone();
        }
        let (ty, pointer) = (value.ty().without_names(), self.pointer());
        let name = match container(value.ty()) {
            Some(held) => {
                let wide = self.define(format!("load {held}, ptr {pointer}"));
                self.define(format!("trunc {held} {wide} to {ty}"))
            }
            None => self.define(format!("load {ty}, ptr {pointer}")),
        };
        self.names.insert(value, name.clone());
        name
    }

    fn add(&mut self, instruction: Value<'c>) {
        let (ty, inputs, alignment) = (instruction.ty(), instruction.inputs(), instruction.access_alignment());
        let operation = match instruction.opcode() {
            Some(Opcode::STORE) => {
                let (ty, value, pointer) = (inputs[0].ty().without_names(), self.name_of(inputs[0]), self.pointer());
                return self.lines.push(format!("store {ty} {value}, ptr {pointer}, align {alignment}"));
            }
            Some(Opcode::LOAD) => format!("load {}, ptr {}, align {alignment}", ty.without_names(), self.pointer()),
            _ => instruction.text_with(inputs.iter().map(|input| self.name_of(*input)).collect_vec()),
        };
        if let Some(callee) = instruction.callee() {
            let types = inputs.iter().map(|input| input.ty()).join(", ");
            self.declarations.insert(format!("declare {ty} @{}({types})", callee.name()));
        }
        let name = self.define(operation);
        self.names.insert(instruction, name);
    }

    fn keep(&mut self, value: Value<'c>) {
        let (mut ty, mut name) = (value.ty().without_names(), self.name_of(value));
        if let Some(held) = container(value.ty()) {
            (name, ty) = (self.define(format!("zext {ty} {name} to {held}")), held);
        }
        let pointer = self.pointer();
        self.lines.push(format!("store {ty} {name}, ptr {pointer}"));
    }
}

/// Describes the expression, as in "`shl`, `sext` on `i32`". Loads and stores are named only where there is nothing
/// else.
impl fmt::Display for Expression<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let is_access = |it: &Value| matches!(it.opcode(), Some(Opcode::LOAD | Opcode::STORE));
        let has_more = !self.instructions.iter().all(is_access);
        let named = self.instructions.iter().filter(|it| !has_more || !is_access(it)).collect_vec();
        let name = |it: &&Value| it.called_intrinsic().or_else(|| it.opcode()?.name().map(str::to_owned));
        let names = named.iter().filter_map(name).unique().take(MOST_NAMED).map(|name| format!("`{name}`"));
        let first = named[0];
        let operand = if first.opcode() == Some(Opcode::LOAD) { *first } else { first.inputs()[0] };
        write!(f, "{} on `{}`", names.format(", "), operand.ty().short_name())
    }
}
