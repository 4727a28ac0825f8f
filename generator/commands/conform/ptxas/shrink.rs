//! Makes a kernel's PTX smaller for as long as its machine code differs from it.

use super::super::judge::Judge;
use super::super::program::Program;
use super::super::split::Code;
use super::kernel::{Kernel, NAME};
use super::witness::{Arguments, Difference};
use crate::base::batch::bisect_batch;
use crate::base::error::Result;
use crate::driving::toolchain::Depth;
use crate::execution::machine::PtxProgram;
use crate::languages::{PtxVersion, ptx};
use crate::shims::dispatch::Context;
use itertools::Itertools;
use std::collections::HashSet;

/// A run of nvdisasm costs about as much as ptxas does for this many small kernels.
const CANDIDATES_IN_MODULE: usize = 48;

/// How many inputs are drawn to find one that shows the fault, for a program of one thread and for one of a block.
const INPUTS: (usize, usize) = (2000, 8);

/// A ptxas, a target and a PTX version.
#[derive(Clone, Copy)]
pub struct Assembler<'a> {
    pub judge: &'a Judge<'a>,
    pub context: &'a Context,
    pub version: PtxVersion,
}

impl Assembler<'_> {
    pub fn header(self) -> String {
        ptx::header(self.version, self.context.target.sm)
    }

    /// Finds an input on which a program's machine code differs from its PTX.
    pub fn witness(self, program: &Program, code: &Code) -> Result<Option<Kernel>> {
        let body = code.body.replace(&program.symbol(), NAME);
        let module = self.header() + &body;
        let Ok(machine_code) = self.judge.machine_code(self.context, &module, &[])? else { return Ok(None) };
        let (ptx, machine_code) = (PtxProgram::load(&module, |_| None), machine_code.load());
        let count = if matches!(program, Program::Chain(_)) { INPUTS.0 } else { INPUTS.1 };
        let test = program.test(0, count, &self.judge.meaning_of_calls(self.context));
        let shows = |it: &Arguments| it.difference(&it.expected(&ptx, NAME)?, &machine_code, NAME);
        let arguments = test.launches.iter().filter_map(Arguments::of).find(|it| shows(it).is_some());
        Ok(arguments.and_then(|arguments| Kernel::parse(&body, arguments)))
    }

    /// What each kernel's machine code gets wrong on its input. The kernels share one run of nvdisasm.
    pub fn differences(self, kernels: &[&Kernel], flags: &[&str]) -> Result<Vec<Option<Difference>>> {
        let prepare = |(index, kernel): (usize, &&Kernel)| {
            let (body, arguments) = kernel.write();
            let expected = arguments.expected(&PtxProgram::load(&(self.header() + &body), |_| None), NAME)?;
            Some((index, ptx::with_suffixed_names(&body, &format!("_{index}")), arguments, expected))
        };
        let cases = kernels.iter().enumerate().filter_map(prepare).collect_vec();
        let bodies = cases.iter().map(|(_, body, ..)| body.as_str()).collect_vec();
        let ptxas = self.judge.toolbox.ptxas(&self.context.toolchain.ptxas)?;
        let verdicts = ptxas.assemble_each(&bodies, self.context.target.sm, self.version, Depth::Validate)?;
        let cases =
            cases.iter().zip(verdicts).filter_map(|(case, verdict)| verdict.is_ok().then_some(case)).collect_vec();

        let found = bisect_batch(&cases, &|cases| -> Result<_> {
            let module = self.header() + &cases.iter().map(|(_, body, ..)| body).join("\n");
            let Ok(machine_code) = self.judge.machine_code(self.context, &module, flags)? else {
                return Ok((cases.len() == 1).then(|| vec![None]));
            };
            let loaded = machine_code.load();
            let found = cases.iter().map(|(index, _, arguments, expected)| {
                arguments.difference(expected, &loaded, &format!("{NAME}_{index}"))
            });
            Ok(Some(found.collect()))
        })?;
        let mut differences = vec![None; kernels.len()];
        cases.iter().zip(found).for_each(|((index, ..), difference)| differences[*index] = difference);
        Ok(differences)
    }

    /// Tries the edits that remove the most first. One that lost the fault waits until no other is left.
    pub fn shrink(self, mut kernel: Kernel) -> Result<Kernel> {
        let (mut failed, mut is_stale) = (HashSet::new(), false);
        loop {
            let untried = kernel.smaller(&self.header()).into_iter().filter(|(edit, _)| !failed.contains(edit));
            let (edits, candidates): (Vec<_>, Vec<_>) =
                untried.sorted_by_key(|(_, it)| it.size()).take(CANDIDATES_IN_MODULE).unzip();
            if candidates.is_empty() {
                if !std::mem::take(&mut is_stale) {
                    return Ok(kernel);
                }
                failed.clear();
            }
            let differences = self.differences(&candidates.iter().collect_vec(), &[])?;
            failed.extend(edits.into_iter().zip(&differences).filter(|(_, it)| it.is_none()).map(|(edit, _)| edit));
            if let Some(best) = differences.iter().position(Option::is_some) {
                (kernel, is_stale) = (candidates[best].clone(), true);
            }
        }
    }
}
