//! The `nvvm.` attributes and the annotations of functions and variables. A back end drops one that it does not know,
//! or crashes on it.

use super::byval::GRID_CONSTANT;
use super::launch_bounds;
use super::registry::Repair;
use super::support::job::{Job, Stage};
use super::support::probe;
use crate::base::finding::Outcome;
use crate::languages::ir;
use crate::rewriting::llvm::Value;
use itertools::Itertools;

pub const REPAIR: Repair = Repair {
    code: "kernel-property",
    summary: "An `nvvm.` attribute or an annotation is unknown, is malformed, or crashes the back end",
    stages: &[Stage::Early, Stage::Late],
    run: |job| {
        if job.request.stage == Stage::Early {
            refuse_unknown(job);
        }
        restate_grid_constants(job)
    },
};

/// The annotations of the NVVM IR specification and of LLVM's back end whose value is a number, other than launch
/// bounds.
const NUMBERED_ANNOTATIONS: [&str; 9] =
    ["kernel", "align", "texture", "surface", "managed", "sampler", "rdoimage", "wroimage", "rdwrimage"];

/// The one annotation whose value is a list. It holds positions of parameters, from 1.
const GRID_CONSTANT_LIST: &str = "grid_constant";

/// libNVVM leaves this attribute on a function whose annotations it has restated. It asks for nothing.
const RESTATED_MARK: &str = "nvvm.annotations_transplanted";

const ANNOTATED_GRID_CONSTANT: &str = r#"define ptx_kernel void @probe(ptr byval(i64) align 8 %constant, ptr %out) {
  %value = load i64, ptr %constant
  store i64 %value, ptr %out
  ret void
}
!nvvm.annotations = !{!0}
!0 = !{ptr @probe, !"grid_constant", !{i32 1}}"#;

fn refuse_unknown(job: &mut Job) {
    let way_out = "remove it, or correct its spelling";
    for (subject, key, value) in job.module.all_annotations() {
        let cause = if key == GRID_CONSTANT_LIST {
            if grid_constants(subject, value).is_some() {
                continue;
            }
            "the annotation `grid_constant` must list `byval` parameters, counted from 1".to_owned()
        } else if !NUMBERED_ANNOTATIONS.contains(&&*key) && !launch_bounds::is_bound(&key) {
            format!("the annotation `{key}` is unknown, and the back end would drop it; {way_out}")
        } else if value.constant_integer().is_none() {
            format!("the annotation `{key}` must have an integer as its value")
        } else {
            continue;
        };
        match subject.is_function() {
            true => job.found(Outcome::Refused, subject, cause),
            false => job.found_in_module(Outcome::Refused, format!("on `{}`, {cause}", subject.name())),
        }
    }
    for function in job.module.functions() {
        for key in function.attribute_keys().into_iter().filter(|key| key.starts_with("nvvm.")) {
            let is_redundant =
                key == RESTATED_MARK || (key == "nvvm.kernel" && job.module.kernels().contains(&function));
            if !is_redundant && key != GRID_CONSTANT && !launch_bounds::is_bound(&key) {
                let cause = format!("the attribute `{key}` is unknown, and the back end would drop it; {way_out}");
                job.found(Outcome::Refused, function, cause);
            }
        }
    }
}

/// The indices of the parameters that a `grid_constant` annotation lists, if each is `byval`.
fn grid_constants(kernel: Value, list: Value) -> Option<Vec<usize>> {
    let index = |position: i64| {
        let index = usize::try_from(position).ok()?.checked_sub(1)?;
        (index < kernel.parameters().len() && kernel.by_value_type(index).is_some()).then_some(index)
    };
    list.node_integers()?.into_iter().map(index).collect()
}

/// Turns the annotation into the parameter attribute, on an LLVM that takes every annotation's value for a number.
fn restate_grid_constants(job: &mut Job) -> Result<(), String> {
    let lists = job.module.all_annotations().into_iter().filter(|(_, key, _)| key == GRID_CONSTANT_LIST).collect_vec();
    if lists.is_empty() || probe::compile(job.module, &[ANNOTATED_GRID_CONSTANT.to_owned()])?[0].is_some() {
        return Ok(());
    }
    for (kernel, _, list) in lists {
        job.found(Outcome::Repaired, kernel, "the annotation `grid_constant` crashes the back end");
        for index in grid_constants(kernel, list).unwrap_or_default() {
            kernel.add_parameter_key(index, GRID_CONSTANT);
        }
    }
    // The C API cannot remove an annotation.
    let text = job.module.to_text();
    let removal = |(comma, mark, key, _, list): (ir::Token, ir::Token, ir::Token, ir::Token, ir::Token)| {
        let is_list = mark.text == "!" && key.kind == ir::Kind::String && key.name() == GRID_CONSTANT_LIST;
        (is_list && list.kind == ir::Kind::MetadataId).then(|| (ir::span_of(&[comma, list]), String::new()))
    };
    *job.module = job.module.sibling(&ir::splice(&text, ir::lex(&text).tuple_windows().filter_map(removal)))?;
    Ok(())
}
