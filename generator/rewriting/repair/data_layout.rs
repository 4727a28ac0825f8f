//! A back end ignores the module's data layout and uses its own. Where the two put a field at different offsets, code
//! would not read the bytes that the host wrote, or would read them only if the optimiser folds the offset first.

use super::registry::Repair;
use super::support::job::{Job, Stage};
use crate::base::finding::Outcome;
use crate::rewriting::llvm::{LAYOUT_TAG, Layout, Opcode, Type, Value};
use indexmap::IndexMap;
use std::collections::HashSet;

pub const REPAIR: Repair = Repair {
    code: "data-layout",
    summary: "The module's data layout puts a field that the code reaches elsewhere than the back end does",
    stages: &[Stage::Early],
    run,
};

fn run(job: &mut Job) -> Result<(), String> {
    let own = job.module.data_layout();
    let actual = job.request.backend_layout.as_ref().unwrap_or(&job.module.machine.data_layout).clone();
    let mut by_layout: IndexMap<(&str, String), Vec<Value>> = IndexMap::new();
    for function in job.module.functions() {
        // A library's function was written for the library's layout, and is optimised under the module's.
        let of_library = function.string_attribute(LAYOUT_TAG).map(|layout| ("library", layout));
        function.remove_string_attribute(LAYOUT_TAG);
        if function.is_internal() && function.users().is_empty() {
            continue;
        }
        for stated in of_library.into_iter().chain([("module", own.clone())]) {
            by_layout.entry(stated).or_default().push(function);
        }
    }
    for ((owner, stated), functions) in by_layout.into_iter().filter(|((_, stated), _)| *stated != actual) {
        let layouts = Layouts { owner, stated: Layout::new(&stated), actual: Layout::new(&actual) };
        let (kernels, mut seen) = (job.module.kernels(), HashSet::new());
        for function in functions {
            let parameters = if kernels.contains(&function) { function.parameters() } else { Vec::new() };
            let in_parameters =
                parameters.into_iter().filter_map(|parameter| Some((function, layouts.in_used_parts(parameter)?)));
            let in_body = function
                .instructions()
                .into_iter()
                .filter_map(|instruction| Some((instruction, layouts.in_value(instruction, &mut seen)?)));
            for (at, difference) in in_parameters.chain(in_body) {
                let way_out =
                    format!("pad the type so that both agree, or compile with `target datalayout = \"{actual}\"`");
                job.found(Outcome::Refused, at, format!("{difference}; {way_out}"));
            }
        }
    }
    Ok(())
}

/// A stated data layout and the back end's. Each method describes the first difference between them that it finds.
struct Layouts {
    /// The owner of the stated layout, `module` or `library`.
    owner: &'static str,
    stated: Layout,
    actual: Layout,
}

impl Layouts {
    fn compare(&self, what: impl FnOnce() -> String, measure: impl Fn(&Layout) -> u64) -> Option<String> {
        let (stated, actual) = (measure(&self.stated), measure(&self.actual));
        (stated != actual)
            .then(|| format!("{} {stated} by the {}'s data layout, but {actual} by the back end's", what(), self.owner))
    }

    fn in_size(&self, ty: Type) -> Option<String> {
        self.compare(|| format!("the size of `{}` is", ty.short_name()), |layout| layout.size(ty))
    }

    /// Compares the offset of one part of an aggregate, and also returns that part's type. An `index` of `None` is
    /// known only at run time.
    fn in_step<'c>(&self, ty: Type<'c>, index: Option<i64>) -> (Option<String>, Option<Type<'c>>) {
        match (ty.fields(), index) {
            (Some(fields), Some(index)) => {
                let what = || format!("field {index} of `{}` is at byte", ty.short_name());
                (self.compare(what, |layout| layout.offset(ty, index as usize)), fields.get(index as usize).copied())
            }
            (_, Some(0)) => (None, ty.element()),
            _ => (ty.element().and_then(|element| self.in_size(element)), ty.element()),
        }
    }

    fn along<'c>(
        &self,
        ty: Type<'c>,
        path: &[Option<i64>],
        at_end: &dyn Fn(Type<'c>) -> Option<String>,
    ) -> Option<String> {
        let [index, rest @ ..] = path else { return at_end(ty) };
        let (difference, part) = self.in_step(ty, *index);
        difference.or_else(|| self.along(part?, rest, at_end))
    }

    fn in_whole(&self, ty: Type) -> Option<String> {
        let count =
            ty.fields().map(|fields| fields.len() as u64).or(ty.length().map(|length| length.min(2))).unwrap_or(0);
        let in_parts = (0..count as i64).find_map(|index| self.along(ty, &[Some(index)], &|part| self.in_whole(part)));
        in_parts.or_else(|| ty.address_space().and_then(|_| self.in_size(ty)))
    }

    fn in_used_parts(&self, value: Value) -> Option<String> {
        value.users().into_iter().find_map(|user| {
            let extracted = if user.opcode() == Some(Opcode::EXTRACT_VALUE) { user.field_path() } else { Vec::new() };
            let path: Vec<Option<i64>> = extracted.into_iter().map(|index| Some(index.into())).collect();
            self.along(value.ty(), &path, &|part| self.in_whole(part))
        })
    }

    /// Finds a difference in an instruction, or in the constants and variables that it refers to.
    fn in_value<'c>(&self, value: Value<'c>, seen: &mut HashSet<Value<'c>>) -> Option<String> {
        let operands = value.operands();
        let own = match (value.opcode(), value.indexed_type()) {
            (_, Some(ty)) => {
                let indices: Vec<Option<i64>> = operands[1..].iter().map(|index| index.constant_integer()).collect();
                let in_stride = indices.first().filter(|first| **first != Some(0)).and_then(|_| self.in_size(ty));
                self.along(ty, indices.get(1..).unwrap_or_default(), &|_| None).or(in_stride)
            }
            (Some(Opcode::LOAD), _) => self.in_used_parts(value),
            (Some(Opcode::STORE), _) => self.in_whole(operands[0].ty()),
            _ => value.initialised_type().and_then(|ty| self.in_whole(ty)),
        };
        let mut constants = operands.into_iter().filter(|operand| operand.function().is_none());
        own.or_else(|| constants.find_map(|constant| seen.insert(constant).then(|| self.in_value(constant, seen))?))
    }
}
