//! Judges the machine code that ptxas makes of right PTX, and reduces its faults to a few lines of PTX.

mod fault;
mod kernel;
mod shrink;
mod witness;

pub use fault::{PtxasFault, group};

use super::judge::{Judge, Outcome};
use super::program::{self, DIGITS, PREFIX, Program};
use super::split::Code;
use crate::base::batch::bisect_batch;
use crate::base::cache::Digest;
use crate::base::error::Result;
use crate::driving::toolchain;
use crate::execution::sass::MachineCode;
use crate::execution::validate::{self, Effort};
use crate::languages::ptx::{self, Listing};
use crate::shims::dispatch::Context;
use itertools::Itertools;

/// A program with its PTX, under a name that no other program or PTX in the module has.
struct Renamed<'a> {
    key: Digest,
    program: &'a Program,
    symbol: String,
    code: Code,
}

impl<'a> Renamed<'a> {
    fn new(key: Digest, program: &'a Program, code: &Code) -> Self {
        // The name seeds validation's inputs, so it must not depend on the ptxas or on the other programs.
        let symbol = format!("{PREFIX}{}", &Digest::of(&(program, code.normal_form())).hex()[..DIGITS]);
        let (body, suffix) = (code.body.replace(&program.symbol(), &symbol), format!("_in_{symbol}"));
        // Only the routines that repairs add keep the suffix, since the other names must be the IR's.
        let mut renamed = ptx::with_suffixed_names(&body, &suffix);
        for own in Listing::parse(&body).defined_names().filter(|name| name.contains(&symbol)) {
            renamed = renamed.replace(&format!("{own}{suffix}"), own);
        }
        Self { key, program, symbol, code: Code { version: code.version, body: renamed } }
    }
}

impl Judge<'_> {
    /// Assembles a module and reads its machine code. The inner error says why there is none.
    fn machine_code(&self, context: &Context, ptx: &str, flags: &[&str]) -> Result<Result<MachineCode, String>> {
        match toolchain::machine_code(self.toolbox, &context.toolchain.ptxas, ptx, context.target.sm, flags) {
            Ok((_, code)) => Ok(code.map_err(|why| format!("it {why}"))),
            Err(error) if error.is_refusal() => Ok(Err(error.to_string())),
            Err(error) => Err(error),
        }
    }

    /// Validates the machine code of programs whose PTX is right. They share one run of ptxas and of nvdisasm.
    pub(super) fn machine_code_outcomes(&self, context: &Context, cases: &[(&Program, &Code)]) -> Result<Vec<Outcome>> {
        let (ptxas, sm) = (context.toolchain.ptxas.id(), context.target.sm);
        let key =
            |(program, code): &(&Program, &Code)| Digest::of(&(&ptxas, sm, code.version, program, code.normal_form()));
        let keys = cases.iter().map(key).collect_vec();
        let new =
            cases.iter().zip(&keys).filter(|(_, key)| !self.validated.lock().expect("no panic").contains_key(key));
        let new = new.map(|((program, code), key)| Renamed::new(*key, program, code));
        let new = new.unique_by(|it| (it.symbol.clone(), it.code.version));
        for (version, new) in new.into_group_map_by(|it| it.code.version) {
            let outcomes = bisect_batch(&new, &|batch| -> Result<_> {
                let module = ptx::header(version, sm) + &batch.iter().map(|it| &it.code.body).join("\n");
                Ok(match self.machine_code(context, &module, &[])? {
                    Ok(code) => Some(batch.iter().map(|it| self.validate_machine_code(context, it, &code)).collect()),
                    Err(reason) => (batch.len() == 1).then(|| vec![Outcome::Inconclusive { reason }]),
                })
            })?;
            self.validated.lock().expect("no panic").extend(new.iter().map(|it| it.key).zip(outcomes));
        }
        let validated = self.validated.lock().expect("no panic");
        Ok(keys.iter().map(|key| validated[key].clone()).collect())
    }

    fn validate_machine_code(&self, context: &Context, case: &Renamed, code: &MachineCode) -> Outcome {
        let module = match program::parse(case.program, &case.symbol) {
            Ok(module) => module,
            Err(error) => return Outcome::Inconclusive { reason: format!("the evaluator cannot read it: {error}") },
        };
        let ptx = ptx::header(case.code.version, context.target.sm) + &case.code.body;
        let compile = self.meaning_of_calls(context);
        let (effort, is_wanted) = (Effort { depth: self.depth, earlier: &[] }, |name: &str| name == case.symbol);
        Outcome::of(validate::validate_machine_code(&module, &ptx, code, &compile, effort, &is_wanted), &case.symbol)
    }
}
