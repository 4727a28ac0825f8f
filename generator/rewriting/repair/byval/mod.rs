//! The copy that a back end makes of a `byval` parameter: for a call, or in a kernel that does more than read it.

mod indirect;

use super::parameters::data_bytes;
use super::registry::Repair;
use super::support::job::{Job, Stage};
use super::support::{pointer, probe};
use crate::base::finding::Outcome;
use crate::languages::PtxVersion;
use crate::rewriting::llvm::{Builder, LoadedModule, Opcode, Type, Value};

pub const REPAIR: Repair = Repair {
    code: "byval-copy",
    summary: "A `byval` parameter is copied without its padding, is copied although it is a grid constant, or crashes an indirect call",
    stages: &[Stage::Late],
    run: |job| in_kernels(job).and_then(|()| in_calls(job)).and_then(|()| indirect::pass_as_values(job)),
};

pub const GRID_CONSTANT: &str = "nvvm.grid_constant";

/// The oldest target that has `cvta.param`.
const LEAST_SM: u16 = 70;
const LEAST_PTX: PtxVersion = PtxVersion { major: 7, minor: 7 };

const ADDRESS_TAKEN: &str = r#"define ptx_kernel void @probe(ptr byval(i64) align 8 "nvvm.grid_constant" %constant) {
  call void asm sideeffect "// $0", "l,~{memory}"(ptr %constant)
  ret void
}"#;

const PADDING_READ: &str = "define i32 @second_word(ptr %union) noinline {
  %at = getelementptr i32, ptr %union, i64 1
  %word = load i32, ptr %at
  ret i32 %word
}
define ptx_kernel void @probe(ptr %out, ptr byval({ i32, double }) align 8 %union) {
  %word = call i32 @second_word(ptr %union)
  store i32 %word, ptr %out
  ret void
}";

const PADDING_PASSED: &str = "define weak i32 @second_word(ptr byval({ i32, double }) align 8 %union) {
  %at = getelementptr i32, ptr %union, i64 1
  %word = load i32, ptr %at
  ret i32 %word
}
define ptx_kernel void @probe(ptr %out, ptr %union) {
  %word = call i32 @second_word(ptr byval({ i32, double }) align 8 %union)
  store i32 %word, ptr %out
  ret void
}";

/// Lists each `byval` parameter or argument as its function or call, its position and its type.
pub fn parameters<'c>(module: &LoadedModule<'c>) -> Vec<(Value<'c>, usize, Type<'c>)> {
    let calls = module.instructions().into_iter().filter(|call| call.callee().is_some_and(|it| !it.is_intrinsic()));
    let of_holder = |holder: Value<'c>| {
        (0..holder.signature().len() - 1).filter_map(move |at| Some((holder, at, holder.by_value_type(at)?)))
    };
    calls.chain(module.functions()).flat_map(of_holder).collect()
}

/// Makes the back end copy a `byval` type's padding too. Padding is read only where the type stands for a union, which
/// the IR does not show, so this is a precaution.
fn keep_padding<'c>(
    job: &mut Job<'_, 'c>,
    holder: Value<'c>,
    index: usize,
    ty: Type,
    probe: &str,
) -> Result<(), String> {
    if data_bytes(ty, &job.layout) < job.layout.size(ty) && !probe::is_right(job.module, probe)? {
        holder.set_by_value_type(index, job.layout.integer_array_like(ty, job.module)?);
        let cause = format!("the back end copies `{}` without its padding", ty.short_name());
        job.found(Outcome::Precaution, holder, cause);
    }
    Ok(())
}

fn in_calls(job: &mut Job) -> Result<(), String> {
    let kernels = job.module.kernels();
    let mut passed = parameters(job.module).into_iter().filter(|(holder, ..)| !kernels.contains(holder));
    passed.try_for_each(|(holder, index, ty)| keep_padding(job, holder, index, ty, PADDING_PASSED))
}

fn in_kernels(job: &mut Job) -> Result<(), String> {
    let has_addresses = job.request.sm.number >= LEAST_SM && job.request.ptx_limit >= LEAST_PTX;
    for kernel in job.module.kernels() {
        for (index, parameter) in kernel.parameters().into_iter().enumerate() {
            let Some(ty) = kernel.by_value_type(index) else { continue };
            if pointer::final_users(parameter).iter().all(|user| user.opcode() == Some(Opcode::LOAD)) {
                continue;
            }
            if has_addresses && kernel.has_parameter_key(index, GRID_CONSTANT) {
                if !probe::emits(job.module, ADDRESS_TAKEN.to_owned(), "cvta.param")? {
                    use_in_place(job, kernel, index)?;
                }
            } else {
                keep_padding(job, kernel, index, ty, PADDING_READ)?;
            }
        }
    }
    Ok(())
}

fn use_in_place<'c>(job: &mut Job<'_, 'c>, kernel: Value<'c>, index: usize) -> Result<(), String> {
    let parameter = kernel.parameters()[index];
    let symbol = crate::languages::ir::escape(format!("{}_param_{index}", kernel.name().replace('$', "$$")));
    let ty = parameter.ty();
    let code = format!("mov.u64 $0, {symbol}; cvta.param.u64 $0, $0;");
    let body = format!("%address = call {ty} asm \"{code}\", \"=l\"()\nret {ty} %address");
    let helper = job.helper(ty, &[""; 0], &body)?;
    parameter.replace_uses(Builder::before(kernel.instructions()[0]).call(helper, &[]));
    job.report.least_ptx = job.report.least_ptx.max(Some(LEAST_PTX));
    job.found(Outcome::Repaired, kernel, format!("the back end ignores the attribute `{GRID_CONSTANT}`"));
    Ok(())
}
