//! Holds the state of one body's translation: the expression for each value, and the statements so far.

use super::code::Names;
use super::numbers::{self, Shared};
use super::signature;
use super::value::{CppValue, Result, Ty, has_parts};
use crate::languages::Space;
use crate::languages::ir::{self, LocalId, Operand};
use crate::shims::spec::{Body, Catalogue, Choice, Shim, Type, Variant};
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

pub struct Translator<'a> {
    pub catalogue: &'a Catalogue,
    pub body: &'a ir::Body,
    pub results: &'a [Type],
    pub returns_array: bool,
    pub names: Names,
    /// Whether float arithmetic may be C++'s own, which a compiler's flags can relax.
    pub follows_fast_math: bool,
    /// The expression for each local. A struct has one for each field, and a wide vector for each lane.
    values: HashMap<LocalId, Vec<CppValue>>,
    /// The locals that are declared ahead of their instructions, which then assign to them.
    declared: HashSet<LocalId>,
    uses: Vec<usize>,
    /// The inline PTX that serves every combination of immediates, by the start of the instruction that it replaces.
    pub shared: HashMap<u32, &'a Shared>,
    /// The variables that are arrays of a body's own types, each with its length.
    pub arrays: Vec<(String, usize)>,
    pub lines: Vec<String>,
}

/// Translates the body for each of the variant's combinations. The error completes "`SHIM` …".
pub fn cases(catalogue: &Catalogue, shim: &Shim, variant: &Variant, choice: &Choice) -> Result<Arc<[String]>> {
    catalogue.memos.of_choice(variant, choice, || {
        let (bodies, names) = (choice.bodies(variant), signature::names(variant));
        let shared = numbers::share(variant, &bodies, &names);
        let translate = |body: &Body| {
            let mut translator = Translator::new(catalogue, body.code(), &variant.results);
            let statements = numbers::statements(body).zip(&shared);
            translator.shared =
                statements.filter_map(|((it, ..), text)| Some((it.span.start, text.as_ref()?))).collect();
            translator.names = names.clone();
            translator.function(shim, variant)
        };
        let cases: Result<Arc<[String]>> = bodies.iter().map(translate).collect();
        cases.map_err(|why| format!("cannot be written in CUDA C++: {why}"))
    })
}

fn words(code: &str) -> impl Iterator<Item = &str> {
    code.split(|c: char| !c.is_alphanumeric() && c != '_')
}

impl<'a> Translator<'a> {
    /// Starts a translation. The caller must then bind the body's parameters.
    pub fn new(catalogue: &'a Catalogue, body: &'a ir::Body, results: &'a [Type]) -> Self {
        let mut uses = vec![0; body.locals.len()];
        let operands = body.instructions().flat_map(|instruction| instruction.op.operands());
        operands.filter_map(Operand::local).for_each(|local| uses[local] += 1);
        let (names, values, declared, shared, arrays, lines) = Default::default();
        Self {
            catalogue,
            body,
            results,
            returns_array: false,
            names,
            follows_fast_math: false,
            values,
            declared,
            uses,
            shared,
            arrays,
            lines,
        }
    }

    /// Translates the body as that of the variant's function.
    fn function(mut self, shim: &Shim, variant: &Variant) -> Result<String> {
        (self.follows_fast_math, self.returns_array) = (shim.follows_fast_math, variant.returns_array);
        let (locals, mut params) = (Vec::from_iter(0..variant.params.len()), Vec::new());
        for (param, locals) in variant.grouped(&locals).filter(|(param, _)| param.immediate.is_none()) {
            let name = self.names.given(param.declared_name()).to_owned();
            let (mut held, mut conversion) = (name.clone(), None);
            if param.array.is_none() {
                let value = signature::to_body_type(&param.ty, signature::parameter_type(shim, param), name.clone());
                self.bind(locals[0], vec![value]);
            } else {
                let (ty, length) = (signature::inner_type(&param.ty), locals.len());
                if signature::is_converted(&param.ty) {
                    held = self.names.temporary(&format!("{name}_bits"));
                    conversion = Some(format!("auto {held} = bit_cast<Array<{ty}, {length}>>({name});"));
                }
                for (index, local) in locals.iter().enumerate() {
                    self.bind(*local, vec![CppValue::new(ty, signature::element(&held, index, length))]);
                }
                self.arrays.push((held.clone(), length));
            }
            params.push((name, held, conversion, locals.iter().any(|local| self.uses[*local] > 0)));
        }
        let code = self.finish()?;
        // A use as a struct's field is lost if that field is never read.
        let start = params.into_iter().filter_map(|(name, held, conversion, is_used)| {
            if is_used && words(&code).any(|word| word == held) { conversion } else { Some(format!("(void){name};")) }
        });
        Ok(itertools::join(start.chain(code.lines().map(str::to_owned)), "\n"))
    }

    /// The variable whose elements these values are, all of them and in order.
    pub fn whole_array(&self, values: &[CppValue]) -> Option<&str> {
        let is_it = |(name, length): &&(String, usize)| {
            let mut elements = values.iter().enumerate();
            values.len() == *length && elements.all(|(index, it)| it.text == signature::element(name, index, *length))
        };
        self.arrays.iter().find(is_it).map(|(name, _)| &**name)
    }

    pub fn uses(&self, local: Option<LocalId>) -> usize {
        local.map_or(0, |local| self.uses[local])
    }

    pub fn parts(&self, operand: &Operand) -> Result<Vec<CppValue>> {
        match (&operand.value, &operand.ty) {
            (ir::Value::Local(local), _) => {
                self.values.get(local).cloned().ok_or_else(|| format!("`{operand}` is used before it is defined"))
            }
            (ir::Value::Global(name), _) => Ok(vec![CppValue::new(Ty::Pointer, &**name)]),
            (_, ty) if has_parts(ty) => operand.members().iter().flatten().map(CppValue::of_constant).collect(),
            _ => Ok(vec![CppValue::of_constant(operand)?]),
        }
    }

    pub fn scalar(&self, operand: &Operand) -> Result<CppValue> {
        Ty::of(&operand.ty)?;
        Ok(self.parts(operand)?.remove(0))
    }

    /// The pointer into `space` that the operand is, or whose integer address it is.
    pub fn pointer_behind<'o>(&'o self, address: &'o Operand, space: Space) -> Option<&'o Operand> {
        let definition = self.body.instructions().find(|it| it.result.is_some() && it.result == address.local());
        let pointer = match definition.map(|it| &it.op) {
            Some(ir::Op::Cast(ir::CastOp::PtrToInt, pointer)) if address.ty == ir::Type::Int(64) => pointer,
            _ => address,
        };
        matches!(pointer.ty, ir::Type::Pointer(number) if Space::from_number(number) == Some(space)).then_some(pointer)
    }

    /// Names new variables for a local's parts, without declaring them.
    pub fn variables(&mut self, local: Option<LocalId>, ty: &ir::Type) -> Result<Vec<CppValue>> {
        let (hint, types) = (local.map_or("unused", |local| &self.body.locals[local].name), Ty::of_parts(ty)?);
        let name = |index: usize| if has_parts(ty) { format!("{hint}_{index}") } else { hint.to_owned() };
        Ok(types.iter().enumerate().map(|(index, ty)| CppValue::new(*ty, self.names.temporary(&name(index)))).collect())
    }

    /// Declares a local ahead of its value, unless that has been done.
    pub fn declare(&mut self, local: LocalId) -> Result<()> {
        if self.declared.insert(local) {
            let variables = self.variables(Some(local), &self.body.locals[local].ty)?;
            // A field or a lane may be set and never read.
            let mark = if variables.len() > 1 { "[[maybe_unused]] " } else { "" };
            self.lines.extend(variables.iter().map(|variable| format!("{mark}{} {variable};", variable.ty)));
            self.values.insert(local, variables);
        }
        Ok(())
    }

    /// Uses these expressions wherever the local occurs.
    pub fn bind(&mut self, local: LocalId, parts: Vec<CppValue>) {
        if !self.declared.contains(&local) {
            self.values.insert(local, parts);
            return;
        }
        for (variable, part) in self.values[&local].iter().zip(parts).filter(|(own, new)| own.text != new.text) {
            match self.lines.last_mut().filter(|line| **line == format!("{} {variable};", variable.ty)) {
                Some(declaration) => *declaration = format!("{} {variable} = {part};", variable.ty),
                None => self.lines.push(format!("{variable} = {part};")),
            }
        }
    }

    /// Gives a local the value of an expression, in a variable of its own.
    pub fn define(&mut self, local: LocalId, ty: Ty, expression: String) -> Result<()> {
        if self.declared.contains(&local) {
            self.bind(local, vec![CppValue::new(ty, expression)]);
        } else if self.uses[local] > 0 {
            let variable = self.variables(Some(local), &self.body.locals[local].ty)?;
            let qualifier = if ty == Ty::Pointer { "" } else { "const " };
            self.lines.push(format!("{qualifier}{ty} {} = {expression};", variable[0]));
            self.bind(local, variable);
        } else {
            self.lines.push(format!("(void)({expression});"));
        }
        Ok(())
    }

    /// Assigns to the phis of an edge's target all at once.
    pub fn take_edge(&mut self, edge: ir::Edge) -> Result<()> {
        let phis = Vec::from_iter(self.body.blocks[edge.to].phis().iter().filter_map(|phi| phi.result));
        let mut incoming: Vec<Vec<CppValue>> =
            self.body.incoming(edge).map(|it| self.parts(it)).collect::<Result<_>>()?;
        for (index, parts) in incoming.iter_mut().enumerate() {
            let assigned = Vec::from_iter(phis[..=index].iter().filter_map(|phi| self.values.get(phi)).flatten());
            let earlier = &assigned[..assigned.len().saturating_sub(usize::from(parts.len() == 1))];
            let is_earlier = |word: &str| earlier.iter().any(|variable| variable.text == word);
            for part in parts.iter_mut().filter(|part| words(&part.text).any(is_earlier)) {
                let saved = self.names.temporary("saved");
                self.lines.push(format!("{} {saved} = {part};", part.ty));
                *part = CppValue::new(part.ty, saved);
            }
        }
        for (phi, parts) in phis.into_iter().zip(incoming) {
            self.declare(phi)?;
            self.bind(phi, parts);
        }
        Ok(())
    }
}
