//! Lowers users' modules in each context, and treats the results as cells.

use super::State;
use crate::base::error::Result;
use crate::base::finding::Finding;
use crate::base::{progress, text};
use crate::commands::test::{CellResult, Status};
use crate::driving::check::untested;
use crate::driving::lower::{Job, lower};
use crate::driving::measure::Grid;
use crate::driving::toolchain::Toolbox;
use crate::languages::{Sm, ptx};
use crate::shims::dispatch::{Context, Form};
use indexmap::IndexMap;
use rayon::prelude::*;

/// Lowers each job in each context. The state's remarks name the cells that validation could not run.
pub fn lower_all(toolbox: &Toolbox, grid: &Grid, jobs: &[Job]) -> Result<State> {
    let planned = grid.contexts.iter().flat_map(|context| jobs.iter().map(move |job| (job, context)));
    let planned: Vec<_> = planned.filter(|(job, context)| job.why_incompatible(context).is_none()).collect();
    let total = planned.len();
    let bar = progress::bar(format!("Lowering {}", text::count(total, "cell")), total);
    let cell = |(job, context): (&Job, &Context)| {
        let (lowered, trace) = lower(toolbox, context, job);
        let (form, status, text) = match lowered {
            Ok(lowered) => {
                let emitted = lowered.text();
                (Form::Direct, Status::Passed, ptx::normal_form(&ptx::Listing::parse(&emitted), |_| true))
            }
            Err(error) if error.is_refusal() => {
                // The error itself names the context, which would keep equal refusals apart.
                let reasons = itertools::join(trace.refusals(), "\n");
                let reasons = itertools::join(reasons.lines().map(str::trim), " ");
                (Form::Refused, Status::Refused, format!("module is refused: {reasons}\n"))
            }
            Err(error) => return Err(error),
        };
        bar.inc(1);
        let (shim, toolchain, sm) = (job.name.to_owned(), context.toolchain.name.clone(), context.target.sm);
        let cell = CellResult { shim, toolchain, sm, form, status, problems: Vec::new(), text: text.into() };
        Ok((cell, untested::findings(job, &trace).into_iter().next()))
    };
    let lowered: Vec<(CellResult, Option<Finding>)> = planned.into_par_iter().map(cell).collect::<Result<_>>()?;

    let mut untested: IndexMap<(&str, &Finding), Vec<(&str, Sm)>> = IndexMap::new();
    for (cell, finding) in lowered.iter().filter_map(|(cell, finding)| Some((cell, finding.as_ref()?))) {
        untested.entry((&cell.shim, finding)).or_default().push((&cell.toolchain, cell.sm));
    }
    let remarks = untested
        .into_iter()
        .map(|((file, finding), contexts)| format!("{file} is untested with {}: {finding}.", grid.describe(contexts)))
        .collect();
    Ok(State { cells: lowered.into_iter().map(|(cell, _)| cell).collect(), remarks })
}
