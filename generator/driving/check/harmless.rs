//! Clears the functions in which a revert changes the instructions, but no result.
//!
//! Validation is the judge, and only of a revert whose own reproducer it finds wrong. A function stays suspect unless
//! every block of it was compared.

use crate::base::error::Result;
use crate::base::finding::Place;
use crate::driving::lower::{Assembly, DEFAULT_PASSES, Emit, Job, Validate, codes, lower};
use crate::driving::toolchain::Toolbox;
use crate::languages::ir::{self, Body, Instruction, LocalId, Op, Type, Value};
use crate::shims::dispatch::Context;
use crate::shims::spec::{Actions, Revert};
use indexmap::IndexSet;
use itertools::Itertools;
use std::collections::HashMap;

/// The depth of validation. Clearing a function takes more evidence than the default depth gathers.
const DEPTH: u32 = 8;

/// The most operations that are followed back from a call's arguments.
const LONGEST_SLICE: usize = 8;

struct Judge<'a> {
    toolbox: &'a Toolbox,
    context: &'a Context,
    /// The reverts and repairs to leave out, with the one that is in question.
    off: Vec<String>,
}

/// Keeps the places that are not shown to be harmless. `places` are where the PTX has the revert's symptoms without it.
pub fn retain_harmful(
    toolbox: &Toolbox,
    context: &Context,
    job: &Job,
    revert: &Revert,
    mut places: Vec<Place>,
) -> Result<Vec<Place>> {
    let judge = Judge { toolbox, context, off: [job.off, std::slice::from_ref(&revert.name)].concat() };
    if places.is_empty() || !judge.sees_fault_of(revert)? {
        return Ok(places);
    }
    let Actions { hide, .. } = &revert.actions;
    let cleared = match revert.actions == (Actions { hide: hide.clone(), ..Actions::default() }) {
        true => judge.cleared_by_slices(job, hide, &places)?,
        false => {
            judge.verdicts(job)?.into_iter().filter(|(_, it)| *it == Verdict::Right).map(|(name, _)| name).collect()
        }
    };
    places.retain(|place| !cleared.contains(&place.function));
    Ok(places)
}

#[derive(Clone, Copy, PartialEq)]
enum Verdict {
    Right,
    Wrong,
    Unknown,
}

impl Judge<'_> {
    /// The verdict on each kernel and exported function, compiled without the revert. A refused module has none.
    fn verdicts(&self, job: &Job) -> Result<HashMap<String, Verdict>> {
        let (validate, assembly) = (Validate::Report { depth: DEPTH }, Assembly::Deferred);
        let job = Job { off: &self.off, validate, assembly, emit: Emit::Ptx, is_checking: false, ..*job };
        let trace = match lower(self.toolbox, self.context, &job) {
            (Err(error), _) if !error.is_refusal() => return Err(error),
            (_, trace) => trace,
        };
        let Some(coverage) = trace.coverage else { return Ok(HashMap::new()) };
        let wrong = trace.findings.iter().filter(|finding| finding.code == codes::MISCOMPILED.name).collect_vec();
        let is_entry = |name: &str| coverage.functions.iter().any(|function| function.name == name);
        let unreached: usize = coverage.functions.iter().map(|it| it.blocks - it.blocks_reached).sum();
        // Coverage and findings do not say which entry a callee belongs to.
        let are_callees_right = coverage.blocks - coverage.blocks_reached <= unreached
            && wrong.iter().all(|finding| is_entry(&finding.place.function));
        let verdicts = coverage.functions.iter().map(|function| {
            let is_covered = function.inconclusive.is_none() && function.blocks_reached == function.blocks;
            let verdict = match wrong.iter().any(|finding| finding.place.function == function.name) {
                true => Verdict::Wrong,
                false if is_covered && are_callees_right => Verdict::Right,
                false => Verdict::Unknown,
            };
            (function.name.clone(), verdict)
        });
        Ok(verdicts.collect())
    }

    /// Whether validation finds the revert's reproducer wrong. It allows what fast math allows and runs one thread, so
    /// it cannot see every kind of fault.
    fn sees_fault_of(&self, revert: &Revert) -> Result<bool> {
        let reproducer = &revert.reproducer;
        if reproducer.host.is_some() {
            return Ok(false);
        }
        let (source, passes) = (reproducer.read()?, reproducer.passes.as_deref().unwrap_or(DEFAULT_PASSES));
        let verdicts = self.verdicts(&Job { passes, ..Job::new("the reproducer", &source) })?;
        Ok(verdicts.values().contains(&Verdict::Wrong))
    }

    /// Tests each call of a hidden function by itself, with the integer arithmetic that gives its arguments. In its
    /// kernel, a call may lie on a path that no input takes, or feed arithmetic whose result is not compared.
    fn cleared_by_slices(&self, job: &Job, hidden: &[String], places: &[Place]) -> Result<Vec<String>> {
        let optimised = match lower(self.toolbox, self.context, &Job { emit: Emit::Ll, ..*job }).0 {
            Err(error) if error.is_refusal() => return Ok(Vec::new()),
            lowered => lowered?.text(),
        };
        let Ok(module) = ir::Module::parse(&optimised) else { return Ok(Vec::new()) };
        let mut slices = IndexSet::new();
        let mut slices_by_function = Vec::new();
        for Place { function, .. } in places {
            let body = module.functions.get(function.as_str()).and_then(|it| it.body.as_ref()?.as_ref().ok());
            let own = body.and_then(|body| slices_of(body, hidden)).unwrap_or_default();
            slices_by_function.push((function, own.into_iter().map(|slice| slices.insert_full(slice).0).collect_vec()));
        }
        let declarations = hidden.iter().filter_map(|name| module.functions.get(name.as_str())).map(|it| {
            format!("declare {} @{}({})\n", it.result, it.name, it.parameters.iter().map(|it| &it.ty).join(", "))
        });
        let name = |index: usize| format!("slice{index}");
        let definitions = slices.iter().enumerate().map(|(index, it)| format!("define void @{}{it}", name(index)));
        let source: String = declarations.chain(definitions).collect();
        let verdicts = self.verdicts(&Job { passes: job.passes, ..Job::new("the calls", source.as_bytes()) })?;
        let is_right = |index: &usize| verdicts.get(&name(*index)) == Some(&Verdict::Right);
        let cleared = slices_by_function.into_iter().filter(|(_, own)| !own.is_empty() && own.iter().all(is_right));
        Ok(cleared.map(|(function, _)| function.clone()).collect())
    }
}

/// For each call of a hidden function, the parameters and the body of a function that stores its result. `None` if
/// any of them does more than compute a number from numbers, or has arguments of which nothing is known.
fn slices_of(body: &Body, hidden: &[String]) -> Option<Vec<String>> {
    // Old parsers want numbered values to be consecutive, which those of a slice are not.
    let named = body
        .locals
        .iter()
        .enumerate()
        .map(|(index, it)| ir::Local { name: format!("v{index}").into(), ty: it.ty.clone() });
    let names = &Body { locals: named.collect(), blocks: Vec::new() };
    let is_hidden = |instruction: &&Instruction| match &instruction.op {
        Op::Call(call) => hidden.iter().any(|name| call.name() == Some(name)),
        _ => false,
    };
    let is_followed = |instruction: &&Instruction| match &instruction.op {
        Op::Binary(op, ..) => !op.is_float(),
        Op::Cast(..) | Op::Select { .. } | Op::ICmp(..) => true,
        _ => false,
    };
    let followed = body.instructions().filter(is_followed).filter(|instruction| is_numeric(instruction));
    let definitions: HashMap<LocalId, &Instruction> = followed.filter_map(|it| Some((it.result?, it))).collect();
    let slice = |call: &Instruction| {
        let mut slice =
            Slice { names, definitions: &definitions, seen: IndexSet::new(), inputs: Vec::new(), lines: Vec::new() };
        let is_free = |it: &&ir::Operand| matches!(it.value, Value::Local(local) if !definitions.contains_key(&local));
        if !is_numeric(call) || arguments(call).iter().all(is_free) {
            return None;
        }
        slice.add(call);
        let (inputs, result) = (slice.inputs.concat(), names.local_name(call.result?));
        let store = format!("store {} {result}, ptr %slice.out", call.ty);
        Some(format!("(ptr %slice.out{inputs}) {{\nslice.entry:\n{}\n{store}\nret void\n}}\n", slice.lines.join("\n")))
    };
    body.instructions().filter(is_hidden).map(slice).collect()
}

fn arguments(instruction: &Instruction) -> Vec<&ir::Operand> {
    match &instruction.op {
        Op::Call(call) => call.arguments.iter().collect(),
        op => op.operands(),
    }
}

fn is_numeric(instruction: &Instruction) -> bool {
    let is_number = |ty: &Type| matches!(ty, Type::Int(_) | Type::Float(_));
    is_number(&instruction.ty) && arguments(instruction).iter().all(|operand| is_number(&operand.ty))
}

struct Slice<'a> {
    names: &'a Body,
    definitions: &'a HashMap<LocalId, &'a Instruction>,
    seen: IndexSet<LocalId>,
    inputs: Vec<String>,
    lines: Vec<String>,
}

impl Slice<'_> {
    /// Adds the instruction after those that it uses. Any other value becomes a parameter, and so may be anything.
    fn add(&mut self, instruction: &Instruction) {
        for operand in arguments(instruction) {
            let Value::Local(local) = operand.value else { continue };
            if !self.seen.insert(local) {
                continue;
            }
            match self.definitions.get(&local) {
                Some(definition) if self.seen.len() <= LONGEST_SLICE => self.add(definition),
                _ => self.inputs.push(format!(", {} {}", operand.ty, self.names.local_name(local))),
            }
        }
        // Flags and metadata would make validation ignore some inputs.
        let plain = Instruction { flags: Default::default(), metadata: Default::default(), ..instruction.clone() };
        self.lines.push(self.names.show(&plain));
    }
}
