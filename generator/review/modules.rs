//! Users' modules as cells: what `lower` makes of each in each context.

use crate::base::error::Result;
use crate::base::{progress, text};
use crate::dispatch::{Context, Form};
use crate::lower::{Job, lower};
use crate::ptx;
use crate::toolchain::Toolbox;
use crate::verify::{CellResult, Status};
use rayon::prelude::*;

pub fn lower_all(toolbox: &Toolbox, contexts: &[Context], jobs: &[Job]) -> Result<Vec<CellResult>> {
    let planned = contexts.iter().flat_map(|context| jobs.iter().map(move |job| (job, context)));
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
        Ok(CellResult { shim, toolchain, sm, form, status, problems: Vec::new(), text: text.into() })
    };
    planned.into_par_iter().map(cell).collect()
}
