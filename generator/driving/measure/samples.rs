//! Finds sample calls of intrinsics: concrete types and immediates with which a reference LLVM compiles them.

use super::intrinsics::{instances, with_immediates};
use super::{References, derive};
use crate::base::error::Result;
use crate::languages::Sm;
use crate::rewriting::Intrinsic;
use crate::shims::spec::{Call, IntrinsicFacts, Tool};
use rayon::prelude::*;

/// The values that are tried in turn for an intrinsic's immediates. Most take 0; the rest are counts and sizes.
const IMMEDIATE_VALUES: [i64; 4] = [0, 1, 32, 128];

/// A call of an intrinsic with concrete types and immediates.
pub struct SampleCall {
    pub call: Call,
    /// The positions of the call's immediates.
    pub immediates: Vec<usize>,
    pub facts: IntrinsicFacts,
}

/// One sample for each instance of an intrinsic that compiles on any of the targets.
pub fn sample_calls(
    references: &References,
    tool: &Tool,
    intrinsics: &[&Intrinsic],
    targets: &[Sm],
) -> Result<Vec<SampleCall>> {
    let (prober, toolbox) = (references.prober(tool)?, references.toolbox);
    let identity = toolbox.identity(tool)?;
    let instances_of = |intrinsic: &&Intrinsic| {
        let calls: Vec<Call> =
            toolbox.cache.get_or(&("instances", identity, &intrinsic.name), || instances(&prober, intrinsic))?;
        Ok(calls.into_iter().map(|call| (call, intrinsic.immediates.clone())).collect::<Vec<_>>())
    };
    let mut open: Vec<(Call, Vec<usize>)> =
        intrinsics.par_iter().map(instances_of).collect::<Result<Vec<_>>>()?.concat();
    let mut found = Vec::new();
    for value in IMMEDIATE_VALUES {
        let calls: Vec<Call> =
            open.iter().map(|(call, immediates)| with_immediates(call, immediates, std::iter::repeat(value))).collect();
        let derived = derive(&references.only(tool), &Vec::from_iter(&calls), targets)?;
        for ((open_call, immediates), (call, facts)) in
            std::mem::take(&mut open).into_iter().zip(calls.into_iter().zip(derived))
        {
            match facts.filter(|facts| facts.least_sm().is_some()) {
                Some(facts) => found.push(SampleCall { call, immediates, facts }),
                // A call that is valid and still does not compile is for another GPU.
                None if !immediates.is_empty() && !prober.accepts(&call)? => open.push((open_call, immediates)),
                None => {}
            }
        }
    }
    found.sort_by(|a, b| a.call.cmp(&b.call));
    Ok(found)
}
