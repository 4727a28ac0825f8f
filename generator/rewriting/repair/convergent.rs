//! Operations that threads must reach together, which the optimiser merges or duplicates unless they are marked.

use super::registry::Repair;
use super::support::job::{Job, Stage};
use super::support::probe;
use super::{sinking, tangled_cycles};
use crate::base::finding::Outcome;
use crate::rewriting::conservative::PURITY;
use crate::rewriting::llvm::{self, InlineAssembly, LoadedModule, Value};
use indexmap::IndexSet;

pub const REPAIR: Repair = Repair {
    code: "convergent-moved",
    summary: "The optimiser merges or duplicates an operation that threads must reach together",
    stages: &[Stage::Early, Stage::Late],
    run: |job| if job.request.stage == Stage::Early { run(job) } else { sinking::run(job) },
};

/// The instructions whose effect depends on which threads are running, so that even two with the same operands differ.
const COLLECTIVES: [&str; 9] =
    ["bar", "barrier", "shfl", "vote", "match", "redux", "activemask", "elect", "setmaxnreg"];

/// The matrix instructions, which the whole warp must execute together.
const MATRIX_OPERATIONS: [&str; 7] = ["mma", "wmma", "wgmma", "ldmatrix", "stmatrix", "movmatrix", "tcgen05"];

const TWIN_CALLS: &str = "declare void @meet() convergent
define void @probe(i1 %side, ptr %out) {
  br i1 %side, label %left, label %right
left:
  call void @meet() convergent
  store volatile i32 1, ptr %out
  ret void
right:
  call void @meet() convergent
  store volatile i64 2, ptr %out
  ret void
}";

/// Whether the code or name has an opcode with one of these mnemonics.
fn mentions(code: &str, mnemonics: &[&str]) -> bool {
    let words = code.split(|c: char| !c.is_ascii_alphanumeric() && !"._%$".contains(c));
    words.filter_map(|word| word.split_once('.')).any(|(mnemonic, _)| mnemonics.contains(&mnemonic))
}

fn has_instruction(assembly: &InlineAssembly, mnemonics: &[&str]) -> bool {
    mentions(&String::from_utf8_lossy(&assembly.code), mnemonics)
}

/// Returns the calls of convergent intrinsics, inline PTX and declarations, but not the calls of functions that contain
/// them.
pub fn operations<'c>(module: &LoadedModule<'c>) -> Vec<Value<'c>> {
    let mnemonics = [&COLLECTIVES[..], &MATRIX_OPERATIONS].concat();
    let is_convergent = |callee: Value| match callee.inline_assembly() {
        Some(assembly) => has_instruction(&assembly, &mnemonics),
        None => {
            let is_named = callee
                .name()
                .split_once("llvm.nvvm.")
                .is_some_and(|(_, name)| mentions(&format!("{name}."), &mnemonics));
            callee.is_declaration() && (is_named || callee.has_attribute("convergent"))
        }
    };
    module.instructions().into_iter().filter(|call| call.callee().is_some_and(is_convergent)).collect()
}

/// Returns the given calls, and the calls of each function that reaches one of them.
fn with_callers<'c>(module: &LoadedModule<'c>, calls: impl IntoIterator<Item = Value<'c>>) -> IndexSet<Value<'c>> {
    let (mut all, mut functions, mut next) = (IndexSet::from_iter(calls), IndexSet::new(), 0);
    let mut indirect: Vec<Value> = module.instructions().into_iter().filter(|call| call.is_indirect_call()).collect();
    while let Some(call) = all.get_index(next) {
        next += 1;
        if let Some(function) = call.function()
            && functions.insert(function)
        {
            all.extend(function.calls());
            if function.is_address_taken() {
                all.extend(std::mem::take(&mut indirect));
            }
        }
    }
    all
}

/// Counts the convergent calls that are left after a pipeline. This must run in a subprocess: up to LLVM 20, optimising
/// a module leaves its annotations in a cache that the next one may inherit.
fn calls_left(module: LoadedModule, pipeline: &str) -> Option<String> {
    module.run_passes(pipeline).ok()?;
    Some(with_callers(&module, operations(&module)).len().to_string())
}

fn merges_convergent_calls(module: &LoadedModule) -> Result<bool, String> {
    let left = probe::ask(module, "calls left", &[TWIN_CALLS.to_owned()], |probe| calls_left(probe, "default<O2>"))?;
    Ok(left[0].as_deref() != Some("2"))
}

fn run(job: &mut Job) -> Result<(), String> {
    let operations = operations(job.module);
    if operations.is_empty() {
        return Ok(());
    }
    let comparison = job.request.comparison_passes.as_ref().map(|pipeline| (pipeline, job.module.to_text()));
    let marked = mark(job.module, &operations)?;
    let mut outcome = Outcome::Precaution;
    if !marked.is_empty()
        && let Some((pipeline, unmarked)) = comparison
    {
        let count = |text: &String| calls_left(job.module.sibling(text).ok()?, pipeline);
        let left = llvm::map_in_subprocess(&[unmarked, job.module.to_text()], None, count);
        let left = left.map_err(|error| format!("cannot compare the module with and without its marks: {error}"))?;
        if left[0] != left[1] {
            outcome = Outcome::Repaired;
        }
    }
    for call in marked {
        job.found(
            outcome,
            call,
            "nothing stops the optimiser from merging or duplicating a call that threads must reach together",
        );
    }
    Ok(())
}

/// Marks the operations and their callers `convergent`, and returns the calls that lacked an attribute.
fn mark<'c>(module: &LoadedModule<'c>, operations: &[Value<'c>]) -> Result<IndexSet<Value<'c>>, String> {
    let mut marked = IndexSet::new();
    for &call in operations {
        let pure = call
            .callee()
            .and_then(Value::inline_assembly)
            .filter(|assembly| !assembly.has_side_effects && has_instruction(assembly, &COLLECTIVES));
        if let Some(assembly) = pure {
            call.set_volatile_assembly(&assembly.code, &assembly.constraints);
            marked.insert(call);
        }
    }
    for call in with_callers(module, marked.clone()) {
        for value in call.function().into_iter().chain([call]) {
            for attribute in PURITY {
                value.remove_attribute(attribute);
            }
        }
    }

    let needed: &[&str] = if merges_convergent_calls(module)? { &["convergent", "nomerge"] } else { &["convergent"] };
    let (on_calls, on_functions) = (module.attributes(&needed.join(" "))?, module.attributes("convergent")?);
    let calls = with_callers(module, operations.iter().copied());
    let has = |call: Value, name: &str| {
        call.has_attribute(name) || call.callee().is_some_and(|callee| callee.has_attribute(name))
    };
    marked.extend(calls.iter().filter(|call| !needed.iter().all(|name| has(**call, name))));
    for call in calls.into_iter().filter(|call| marked.contains(call)) {
        call.add_attributes(&on_calls);
        // A pass drops the mark of a call whose callee lacks it.
        call.callee().into_iter().for_each(|callee| callee.add_attributes(&on_functions));
    }
    marked.extend(forbid_copies(module, operations)?);
    Ok(marked)
}

/// Marks `noduplicate` the operations that run in a cycle with several entries or back edges, since `convergent` does
/// not stop a loop from being peeled. Returns the calls that lacked the mark.
fn forbid_copies<'c>(module: &LoadedModule<'c>, operations: &[Value<'c>]) -> Result<Vec<Value<'c>>, String> {
    let convergent = with_callers(module, operations.iter().copied());
    let functions = IndexSet::<Value>::from_iter(convergent.iter().filter_map(|call| call.function()));
    let in_cycles = functions.into_iter().flat_map(tangled_cycles::instructions);
    let (mut calls, mut next) = (IndexSet::<Value>::from_iter(in_cycles.filter(|it| convergent.contains(it))), 0);
    // Inlining would drop the mark of a call, so the callee's own calls get it too.
    while let Some(call) = calls.get_index(next) {
        let body = call.callee().map(Value::instructions).unwrap_or_default();
        calls.extend(body.into_iter().filter(|it| convergent.contains(it)));
        next += 1;
    }
    calls.retain(|call| !call.has_attribute("noduplicate"));
    if !calls.is_empty() {
        let mark = module.attributes("noduplicate")?;
        calls.iter().for_each(|call| call.add_attributes(&mark));
    }
    Ok(calls.into_iter().collect())
}
