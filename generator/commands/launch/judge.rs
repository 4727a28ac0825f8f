//! Decides whether a launch passes in one context, and whether the contexts agree.

use super::comparison::{differences, place};
use super::{Case, npy};
use crate::api::{Buffer, End, Launched, Mark};
use crate::base::error::{Error, Result};
use crate::base::text;
use crate::execution::machine::Report as Defect;
use crate::languages::Sm;
use serde::Serialize;
use std::path::Path;

#[derive(Clone, Copy, PartialEq, Serialize, strum::Display, strum::VariantArray)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Status {
    Passed,
    Failed,
    /// The machine cannot run the kernel.
    Unsupported,
    /// The launch did not run, because the toolchain or the GPU lacks its target.
    Skipped,
}

/// One launch in one context.
pub struct Run {
    /// The toolchain that compiled the module, or `None` if the module is PTX.
    pub toolchain: Option<String>,
    pub sm: Sm,
    pub status: Status,
    /// Why the run did not pass, besides the launch's defects.
    pub problems: Vec<String>,
    pub launched: Option<Launched>,
}

/// One launch in all of its contexts. There are none if no chosen toolchain can compile the module.
pub struct Suite {
    pub name: String,
    pub runs: Vec<Run>,
}

impl Run {
    pub(super) fn new(toolchain: Option<String>, sm: Sm) -> Self {
        Self { toolchain, sm, status: Status::Passed, problems: Vec::new(), launched: None }
    }

    pub fn context(&self) -> String {
        match &self.toolchain {
            Some(toolchain) => format!("{toolchain} on {}", self.sm),
            None => format!("PTX for {}", self.sm),
        }
    }

    pub(super) fn ended(self, status: Status, why: String) -> Self {
        Self { status, problems: vec![why], ..self }
    }

    pub(super) fn judged(mut self, case: &Case, mut launched: Launched) -> Result<Self> {
        shorten_paths(&mut launched.defects);
        match &launched.end {
            End::Finished => {
                for (name, wanted) in &case.expected {
                    self.problems.extend(unmet_expectation(case, &launched, name, wanted)?);
                }
            }
            End::Stopped(why) | End::Unsupported(why) => self.problems.push(why.clone()),
        }
        self.status = match launched.end {
            End::Unsupported(_) if launched.defects.is_empty() => Status::Unsupported,
            _ if launched.is_clean() && self.problems.is_empty() => Status::Passed,
            _ => Status::Failed,
        };
        Ok(Self { launched: Some(launched), ..self })
    }
}

/// Makes the source lines relative to the working folder, where they lie below it.
fn shorten_paths(defects: &mut [Defect]) {
    let here = std::env::current_dir().unwrap_or_default();
    for Defect { message, parties, .. } in defects {
        for source in parties.iter_mut().filter_map(|party| party.source.as_mut()) {
            if let Ok(relative) = Path::new(source).strip_prefix(&here).map(|path| path.display().to_string()) {
                *message = message.replace(source.as_str(), &relative);
                *source = relative;
            }
        }
    }
}

fn unmet_expectation(case: &Case, launched: &Launched, name: &str, wanted: &Buffer) -> Result<Option<String>> {
    let found = launched.buffer(name)?;
    let length = found.numbers().len();
    let has_type = [found.element(), npy::stored_type(found.element())].contains(&wanted.element());
    if !has_type || length != wanted.numbers().len() {
        let (found, wanted) = (found.type_name(), wanted.type_name());
        return Err(Error::new(format!("`{name}` is {found}, but what is expected of it is {wanted}")));
    }
    let wanted = &Buffer::from_bytes(found.element(), found.shape(), wanted.bytes().to_vec())?;
    let first_with = |mark| (0..length).find(|index| launched.mark(name, *index) == mark);
    if let Some(index) = first_with(Mark::Undefined) {
        return Ok(Some(format!("{name}{} has undefined bits, so it meets no expectation", place(found, index))));
    }
    let hint = match (case.tolerance, first_with(Mark::Uncertain)) {
        (None, Some(_)) => "\n  The PTX allows several results here, so give a tolerance.",
        _ => "",
    };
    let described = differences(name, found, wanted, case.tolerance, |_| true);
    Ok(described.map(|described| format!("`{name}` differs from what is expected {described}{hint}")))
}

/// Fails each run that has passed so far, and whose results differ from those of the first such run. A buffer with an
/// expectation is left out, since two results within its tolerance may be twice as far from each other.
pub fn compare_contexts(case: &Case, runs: &mut [Run]) -> Result<()> {
    let mut passed = runs.iter_mut().filter(|run| run.status == Status::Passed);
    let Some(first) = passed.next() else { return Ok(()) };
    let (context, reference) = (first.context(), first.launched.as_ref().expect("a run that passed was launched"));
    case.may_differ.iter().try_for_each(|name| reference.buffer(name).map(drop))?;
    let is_exempt =
        |name: &str| case.may_differ.iter().chain(case.expected.iter().map(|it| &it.0)).any(|it| it == name);
    // With a tolerance, results that may be one of several are compared too.
    let worst_compared = if case.tolerance.is_some() { Mark::Uncertain } else { Mark::Exact };
    for run in passed {
        let launched = run.launched.as_mut().expect("a run that passed was launched");
        for (name, wanted) in reference.buffers().filter(|(name, _)| !is_exempt(name)) {
            let is_compared = |index| launched.mark(name, index).max(reference.mark(name, index)) <= worst_compared;
            if let Some(described) = differences(name, launched.buffer(name)?, wanted, case.tolerance, is_compared) {
                let hint = match launched.was_contended {
                    true => {
                        "\n  Threads contend for atomics. If their order explains this, name the buffer with `--may-differ`."
                    }
                    false => "",
                };
                run.problems.push(format!("`{name}` differs from that of {context} {described}{hint}"));
                run.status = Status::Failed;
            }
            let left_out = (0..wanted.numbers().len()).filter(|index| !is_compared(*index)).count();
            if left_out > 0 {
                let elements = text::count(left_out, "element");
                launched.notes.push(format!(
                    "the comparison with {context} leaves out {elements} of `{name}` that the PTX does not fix"
                ));
            }
        }
    }
    Ok(())
}
