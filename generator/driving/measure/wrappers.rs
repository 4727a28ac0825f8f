//! Finds the intrinsics behind the names and patterns in a matrix's `intrinsics`.

use super::intrinsics::with_immediates;
use super::{Fault, References, SampleCall, base_of, derive, list_intrinsics, opcodes, sample_calls};
use crate::base::error::{Error, Result};
use crate::base::text;
use crate::driving::toolchain::Toolbox;
use crate::shims::spec::{Call, Wrapper};
use wildmatch::WildMatch;

/// An immediate gets at most this many values. For more, write a shim.
const VALUES_PER_IMMEDIATE: u32 = 8;
const COMBINATION_LIMIT: u32 = 64;

/// Measures the wrappers that the lock lacks, and gives the project all of them. This must precede loading the
/// catalogue.
pub fn resolve_wrappers(toolbox: &Toolbox) -> Result<()> {
    for pattern in &toolbox.project.matrix.intrinsics {
        if !toolbox.lock().wrappers.contains_key(pattern) {
            let wrappers = resolve(&References::for_lock(toolbox, true)?.or_fallback()?, pattern)?;
            toolbox.facts.add_wrappers(pattern, wrappers);
        }
    }
    toolbox.project.set_wrappers(&toolbox.lock().wrappers);
    Ok(())
}

fn resolve(references: &References, pattern: &str) -> Result<Vec<Wrapper>> {
    let toolbox = references.toolbox;
    let (glob, mut names) = (WildMatch::new(pattern), Vec::new());
    for (tool, _) in &references.tools {
        let all = list_intrinsics(toolbox, tool)?;
        let mut matched: Vec<_> = all.iter().filter(|intrinsic| glob.matches(&intrinsic.name)).collect();
        // A full name picks one instance of an overloaded intrinsic.
        let is_instance = matched.is_empty();
        if is_instance {
            matched.extend(base_of(&all, pattern));
        }
        let mut found = sample_calls(references, tool, &matched, &toolbox.project.matrix.targets)?;
        found.retain(|sample| !is_instance || glob.matches(&sample.call.name));
        // A pattern goes without the instances that are wrong, unless it has no others.
        if found.iter().any(|sample| Fault::of(&sample.call).is_none()) {
            found.retain(|sample| Fault::of(&sample.call).is_none());
        }
        if !found.is_empty() {
            return found.iter().map(|sample| wrapper(references, sample)).collect();
        }
        if !matched.is_empty() {
            return Err(Error::new(format!(
                "`intrinsics`: nothing that matches `{pattern}` compiles for any of the matrix's targets"
            )));
        }
        names.extend(all.into_iter().map(|intrinsic| intrinsic.name));
    }
    let hint = text::suggestion(pattern, names.iter().map(String::as_str));
    Err(Error::new(format!("`intrinsics`: no LLVM in the matrix has an intrinsic that matches `{pattern}`{hint}")))
}

fn wrapper(references: &References, sample: &SampleCall) -> Result<Wrapper> {
    let SampleCall { call, facts, .. } = sample;
    let least_sm = facts.least_sm().expect("a sample compiles somewhere");
    let compiles = |call: Call| {
        Ok::<_, Error>(
            derive(references, &[&call], &[least_sm])?.pop().flatten().and_then(|facts| facts.least_sm()).is_some(),
        )
    };
    let (mut immediates, mut combinations, mut open) = (Vec::new(), 1, call.clone());
    for &position in &sample.immediates {
        let Some(sampled) = open.arguments[position].1.take() else { continue };
        let accepts = |value: i64| {
            let changed = with_immediates(call, &[position], [value]);
            Ok::<_, Error>(changed.arguments[position].1 == Some(value) && compiles(changed)?)
        };
        // The sample gives every immediate the same value, so one that starts at 1 would hide another's 0.
        let min = if sampled == 1 && accepts(0)? { 0 } else { sampled };
        let mut count = 1;
        while count < VALUES_PER_IMMEDIATE
            && combinations * (count + 1) <= COMBINATION_LIMIT
            && accepts(min + i64::from(count))?
        {
            count += 1;
        }
        combinations *= count;
        immediates.push((position, min as u32, min as u32 + count - 1));
    }
    // Modifiers vary with the immediates and the target, so only the instruction itself is expected.
    let code = facts.targets[&least_sm].as_ref().and_then(|derived| derived.code.as_deref()).unwrap_or_default();
    let is_conversion = |opcode: &String| opcode.starts_with("setp") || opcode.starts_with("selp");
    let main = opcodes(code).into_iter().max_by_key(|opcode| (!is_conversion(opcode), opcode.len()));
    let expect = match (main, code.split([' ', ';']).find(|word| word.starts_with('%'))) {
        (_, Some(register)) => format!("mov {register}"),
        (Some(opcode), _) => opcode.split('.').next().unwrap_or_default().to_owned(),
        (None, None) => "ret".to_owned(),
    };
    let other_targets = facts.least_targets().into_iter().filter(|sm| *sm != least_sm).collect();
    Ok(Wrapper { call: open, effects: facts.effects, least_sm, other_targets, expect, immediates })
}
