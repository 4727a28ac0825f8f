//! Parameters and results whose type crashes the back end or is misread by it. They are passed as arrays of plain
//! integers with the same size and alignment, so the PTX declares the same bytes and a launch is unchanged.

mod probes;

use super::registry::Repair;
use super::support::job::{Job, Stage};
use crate::base::finding::Outcome;
use crate::rewriting::llvm::{Builder, Layout, Opcode, Type, Value};
use std::collections::HashMap;
use std::rc::Rc;

pub const REPAIR: Repair = Repair {
    code: "parameter-type",
    summary: "The type of a parameter or result crashes the back end, is misread by it, or gives PTX that the driver does not load",
    stages: &[Stage::Late],
    run,
};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Passing {
    ToKernel,
    InCall,
    /// The value is passed through a `byval` pointer.
    Copied,
}

/// Whether passing this type needs a probe. Back ends pass all other types correctly.
fn is_unusual(ty: Type) -> bool {
    ty.lanes().is_some()
        || ty.is_packed()
        || ty.integer_bits().is_some_and(|bits| ![1, 8, 16, 32, 64].contains(&bits))
        || parts(ty).into_iter().any(is_unusual)
}

fn parts(ty: Type) -> Vec<Type> {
    if ty.length().is_some() { Vec::from_iter(ty.element()) } else { ty.fields().unwrap_or_default() }
}

fn is_empty(ty: Type) -> bool {
    ty.length() == Some(0) || ((ty.fields().is_some() || ty.length().is_some()) && parts(ty).into_iter().all(is_empty))
}

/// Converts a value to its carrier type or back, with instructions before `at`.
fn convert<'c>(at: Value<'c>, value: Value<'c>, ty: Type<'c>) -> Value<'c> {
    if is_empty(ty) || is_empty(value.ty()) {
        ty.undefined()
    } else if ty.address_space().is_some() {
        Builder::before(at).cast(Opcode::INT_TO_PTR, value, ty)
    } else {
        at.reinterpret_before(value, ty)
    }
}

fn vectors(ty: Type) -> Vec<Type> {
    if ty.lanes().is_some() { vec![ty] } else { parts(ty).into_iter().flat_map(vectors).collect() }
}

/// Returns a type's size in bytes without its padding.
pub fn data_bytes(ty: Type, layout: &Layout) -> u64 {
    match parts(ty) {
        parts if parts.is_empty() => layout.stored_size(ty),
        parts => ty.length().unwrap_or(1) * parts.into_iter().map(|part| data_bytes(part, layout)).sum::<u64>(),
    }
}

struct Rewriter<'a, 'j, 'c> {
    job: &'a mut Job<'j, 'c>,
    layout: Rc<Layout>,
    /// The functions to delete at the end. LLVM caches annotations by address, so a new function in the place of a
    /// deleted one would inherit them.
    replaced: Vec<Value<'c>>,
    carriers: HashMap<(Type<'c>, Passing), Option<Type<'c>>>,
}

impl<'c> Rewriter<'_, '_, 'c> {
    /// Returns the type to pass instead of `ty`, if the back end mishandles `ty`.
    fn carrier(&mut self, at: Value, ty: Type<'c>, passing: Passing) -> Result<Option<Type<'c>>, String> {
        if !self.carriers.contains_key(&(ty, passing)) {
            let is_needed = is_unusual(ty)
                && self.layout.size(ty) > 0
                && probes::is_mishandled(self.job.module, &self.layout, ty, passing)?;
            let mut carrier = is_needed.then(|| self.layout.integer_array_like(ty, self.job.module)).transpose()?;
            // PTX has no empty parameter. A kernel gets no stand-in, since that would change its launch.
            if passing == Passing::InCall && is_empty(ty) {
                carrier = probes::declares_empty_parameter(self.job.module, ty, passing)?.then(|| ty.integer(32));
            }
            if passing == Passing::ToKernel && probes::names_unloadable_space(self.job.module, ty)? {
                carrier = Some(ty.integer(self.layout.bits(ty)));
            }
            self.carriers.insert((ty, passing), carrier);
        }
        let carrier = self.carriers[&(ty, passing)];
        if carrier.is_some() {
            self.job.found(Outcome::Repaired, at, format!("the back end cannot pass `{}` correctly", ty.short_name()));
        }
        Ok(carrier)
    }

    /// Changes a `byval` type that the back end mishandles. An empty one has no bytes to copy, so the pointer is passed.
    fn restate_copy(&mut self, holder: Value<'c>, index: usize) -> Result<(), String> {
        let Some(ty) = holder.by_value_type(index) else { return Ok(()) };
        if is_empty(ty) && probes::declares_empty_parameter(self.job.module, ty, Passing::Copied)? {
            self.job.found(
                Outcome::Repaired,
                holder,
                format!("the back end cannot pass `{}` correctly", ty.short_name()),
            );
            holder.remove_parameter_attribute(index, "byval");
        } else if let Some(carrier) = self.carrier(holder, ty, Passing::Copied)? {
            holder.set_by_value_type(index, carrier);
        }
        Ok(())
    }

    /// Returns the carriers of a function's or call's result and parameters, if it needs any. `byval` types are changed
    /// in place.
    fn plan(&mut self, value: Value<'c>, passing: Passing) -> Result<Option<Vec<Option<Type<'c>>>>, String> {
        let signature = value.signature();
        if passing == Passing::InCall {
            (0..signature.len() - 1).try_for_each(|index| self.restate_copy(value, index))?;
        }
        let mut carriers = Vec::new();
        for (position, ty) in signature.into_iter().enumerate() {
            let is_copied = position > 0 && value.by_value_type(position - 1).is_some();
            carriers.push(if is_copied { None } else { self.carrier(value, ty, passing)? });
        }
        Ok(carriers.iter().any(Option::is_some).then_some(carriers))
    }

    fn rewrite_call(&mut self, call: Value<'c>) -> Result<(), String> {
        let Some(carriers) = self.plan(call, Passing::InCall)? else { return Ok(()) };
        let pack = |(argument, carrier): (Value<'c>, &Option<Type<'c>>)| {
            carrier.map_or(argument, |carrier| convert(call, argument, carrier))
        };
        let arguments: Vec<Value> = call.arguments().into_iter().zip(&carriers[1..]).map(pack).collect();
        let result = call.call_with_types(carriers[0].unwrap_or(call.ty()), &arguments);
        call.replace_with(carriers[0].map_or(result, |_| convert(call, result, call.ty())));
        Ok(())
    }

    fn rewrite_function(&mut self, old: Value<'c>, passing: Passing) -> Result<(), String> {
        let Some(carriers) = self.plan(old, passing)? else { return Ok(()) };
        let types: Vec<Type> =
            old.signature().into_iter().zip(&carriers).map(|(ty, carrier)| carrier.unwrap_or(ty)).collect();
        let new = self.job.module.with_signature(old, types[0], &types[1..]);
        let body = new.instructions();
        for ((from, to), carrier) in old.parameters().into_iter().zip(new.parameters()).zip(&carriers[1..]) {
            to.set_name(&from.name());
            from.replace_uses(carrier.zip(body.first()).map_or(to, |(_, first)| convert(*first, to, from.ty())));
        }
        for (ret, carrier) in
            body.into_iter().filter(|ret| ret.opcode() == Some(Opcode::RET)).filter_map(|ret| Some((ret, carriers[0]?)))
        {
            ret.set_operand(0, convert(ret, ret.operands()[0], carrier));
        }
        self.replaced.push(old);
        Ok(())
    }
}

/// Rewrites every call and function. Both ends of a call decide by type alone, so they agree even where the call is
/// indirect.
fn run(job: &mut Job) -> Result<(), String> {
    let (functions, instructions, kernels) = (job.module.functions(), job.module.instructions(), job.module.kernels());
    let mut rewriter = Rewriter { layout: job.layout.clone(), job, replaced: Vec::new(), carriers: HashMap::new() };
    for call in instructions.into_iter().filter(|call| call.callee().is_some_and(Value::is_ordinary_callee)) {
        rewriter.rewrite_call(call)?;
    }
    for function in functions.into_iter().filter(|function| function.is_ordinary_callee()) {
        rewriter.rewrite_function(
            function,
            if kernels.contains(&function) { Passing::ToKernel } else { Passing::InCall },
        )?;
    }
    rewriter.replaced.into_iter().for_each(Value::delete_if_unused);
    Ok(())
}
