//! Stack space whose size is known only at run time. PTX has had instructions for it for longer than LLVM.

use super::registry::Repair;
use super::support::job::{Job, Stage};
use super::support::probe;
use crate::base::finding::Outcome;
use crate::languages::PtxVersion;
use crate::rewriting::llvm::{Builder, Opcode, Value};

pub const REPAIR: Repair = Repair {
    code: "dynamic-stack",
    summary: "A dynamic `alloca`, `stacksave` or `stackrestore` aborts the back end, is rejected by ptxas or does nothing",
    stages: &[Stage::Late],
    run,
};

const LEAST_PTX: PtxVersion = PtxVersion { major: 7, minor: 3 };

const SCOPED_ARRAY: &str = "declare ptr @llvm.stacksave()
declare void @llvm.stackrestore(ptr)
define void @probe(i64 %count) {
  %saved = call ptr @llvm.stacksave()
  %list = alloca i32, i64 %count, align 4
  store volatile i32 1, ptr %list
  call void @llvm.stackrestore(ptr %saved)
  ret void
}";

fn sites(function: Value) -> Vec<Value> {
    let instructions = function.instructions();
    let entry = instructions.first().and_then(|first| first.block());
    let is_site = |instruction: &Value| match instruction.opcode() {
        Some(Opcode::ALLOCA) => instruction.block() != entry || !instruction.operands()[0].is_constant_integer(),
        _ => matches!(instruction.called_intrinsic().as_deref(), Some("stacksave" | "stackrestore")),
    };
    instructions.into_iter().filter(is_site).collect()
}

/// Whether the back end compiles a dynamic `alloca` correctly. Some give it the alignment 0.
fn is_compiled(job: &Job) -> Result<bool, String> {
    let is_misaligned = |line: &str| line.contains("alloca") && line.ends_with(", 0;");
    let ptx = probe::compile(job.module, &[SCOPED_ARRAY.to_owned()])?.pop().flatten();
    Ok(ptx.is_some_and(|ptx| ptx.contains("stackrestore") && !ptx.lines().any(is_misaligned)))
}

fn run(job: &mut Job) -> Result<(), String> {
    let functions = Vec::from_iter(job.module.definitions().into_iter().map(sites).filter(|sites| !sites.is_empty()));
    if functions.is_empty() || is_compiled(job)? {
        return Ok(());
    }
    for sites in functions {
        let Some(&first) = sites.iter().find(|site| site.opcode() == Some(Opcode::ALLOCA)) else {
            // A function without a dynamic `alloca` need not save or restore the stack pointer.
            sites.into_iter().for_each(Value::erase);
            continue;
        };
        if job.require_ptx(LEAST_PTX, first, "an `alloca` of a run-time size") {
            job.found(Outcome::Repaired, first, "the back end cannot compile an `alloca` of a run-time size");
            sites.into_iter().try_for_each(|site| rewrite(job, site))?;
        }
    }
    Ok(())
}

fn rewrite<'c>(job: &mut Job<'_, 'c>, site: Value<'c>) -> Result<(), String> {
    let (ty, inputs) = (site.ty(), site.inputs());
    let Some(element) = site.allocated_type() else {
        let body = match inputs.first().map(|saved| saved.ty()) {
            Some(saved) => {
                format!(r#"call void asm sideeffect "stackrestore.u64 $0;", "l,~{{memory}}"({saved} %a)"#)
                    + "\nret void"
            }
            None => {
                format!(r#"%top = call {ty} asm sideeffect "stacksave.u64 $0;", "=l"()"#) + &format!("\nret {ty} %top")
            }
        };
        return job.replace(site, &inputs, &body);
    };
    // A lifetime marker may name nothing but an `alloca`.
    let is_marker = |user: &Value| user.called_intrinsic().is_some_and(|name| name.starts_with("lifetime."));
    site.users().into_iter().filter(is_marker).for_each(Value::erase);
    let (builder, alignment) = (Builder::before(site), site.declared_alignment().unwrap_or(1).max(8));
    let size = builder.with_constant(Opcode::MUL, builder.resize(inputs[0], 64), job.layout.size(element));
    let (padding, mask) = (alignment - 1, -i64::from(alignment));
    let cast = if ty.address_space() == Some(5) { "bitcast" } else { "addrspacecast" };
    let body = format!(
        r#"%padded = add i64 %a, {padding}
           %size = and i64 %padded, {mask}
           %local = call ptr addrspace(5) asm sideeffect "alloca.u64 $0, $1, {alignment};", "=l,l"(i64 %size)
           %pointer = {cast} ptr addrspace(5) %local to {ty}
           ret {ty} %pointer"#
    );
    job.replace(site, &[size], &body)
}
