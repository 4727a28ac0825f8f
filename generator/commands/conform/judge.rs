//! Compiles programs, many to a module, and validates each by itself.

use super::program::{self, PREFIX, Program};
use super::split::{self, Code};
use crate::base::batch::bisect_batch;
use crate::base::cache::Digest;
use crate::base::error::Result;
use crate::base::finding::Counterexample;
use crate::commands::run::{self, Verdict};
use crate::driving::lower::{Assembly, Job, Validate, codes, compile_one_call, lower};
use crate::driving::toolchain::{Depth, Toolbox};
use crate::execution::validate::{self, Effort, Validation};
use crate::languages::ptx;
use crate::shims::dispatch::Context;
use itertools::Itertools;
use serde::Serialize;
use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Instant;

/// `lower` sees a kernel under a longer name than the judge does, and so validates it on other inputs.
const SUFFIX_FOR_LOWER: &str = "_lowered";

/// How many times a threaded program is launched, for each unit of depth.
const LAUNCHES: usize = 4;

const HANGS: &str = "LLVM does not finish within `--timeout`";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Compiler {
    /// Plain `opt` and `llc`, with no revert or repair.
    Plain,
    /// `lower --no-validate`, which can take many programs at once and still give each what it would get alone.
    Repairing,
    /// `lower` with validation, which takes one program at a time.
    Lower,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "outcome", rename_all = "lowercase")]
pub enum Outcome {
    /// The PTX agreed with the IR on this many inputs.
    Right { inputs: usize },
    /// The PTX differs from the IR. `symptom` completes the sentence "the PTX …".
    Wrong { symptom: String, counterexample: Box<Counterexample> },
    /// There is no PTX, or none that ptxas accepts.
    Refused { reason: String },
    /// No input could be compared.
    Inconclusive { reason: String },
}

impl Outcome {
    /// What a validation found for this kernel.
    pub(super) fn of(validation: Validation, symbol: &str) -> Self {
        if let Some(found) = validation.miscompilations.into_iter().next() {
            return Self::Wrong { symptom: found.symptom, counterexample: found.counterexample.into() };
        }
        match validation.coverage.functions.into_iter().find(|function| function.name == symbol) {
            Some(kernel) => match kernel.inconclusive {
                Some(reason) => Self::Inconclusive { reason },
                None => Self::Right { inputs: kernel.inputs },
            },
            None => Self::Inconclusive { reason: "its kernel was not run".to_owned() },
        }
    }

    pub fn is_right(&self) -> bool {
        matches!(self, Self::Right { .. })
    }

    pub fn is_wrong(&self) -> bool {
        matches!(self, Self::Wrong { .. })
    }

    /// Whether the compiler timed out. Such a program is not compiled again to learn more, since each try takes as long
    /// as the limit.
    pub fn hangs(&self) -> bool {
        matches!(self, Self::Refused { reason } if reason == HANGS)
    }
}

/// A program's PTX, or the reason why there is none.
pub type Compiled = Result<Code, String>;

pub struct Judge<'a> {
    pub toolbox: &'a Toolbox,
    pub(super) depth: u32,
    /// The outcomes of earlier validations, since most programs get the same PTX in many contexts and from each
    /// compiler.
    pub(super) validated: Mutex<HashMap<Digest, Outcome>>,
    rejections: Mutex<HashMap<Digest, Option<String>>>,
}

/// The text of the module that this compiler is given.
pub fn source(programs: &[&Program], compiler: Compiler) -> String {
    let suffix = if compiler == Compiler::Lower { SUFFIX_FOR_LOWER } else { "" };
    program::module(programs.iter().map(|program| (*program, program.symbol() + suffix)))
}

/// Strips the function's name from a refusal, so that all programs with the same cause have the same reason.
fn reason(message: &str) -> String {
    let cause = message.lines().next().unwrap_or_default().split("; ").next().unwrap_or_default();
    let words = cause.split(' ').map(|word| if word.contains(PREFIX) { "`…`" } else { word });
    words.format(" ").to_string()
}

impl<'a> Judge<'a> {
    pub fn new(toolbox: &'a Toolbox, depth: u32) -> Self {
        Self { toolbox, depth, validated: Mutex::default(), rejections: Mutex::default() }
    }

    /// Compiles one call of inline PTX or of an NVVM intrinsic, for the evaluator.
    pub fn meaning_of_calls<'c>(&'c self, context: &'c Context) -> impl Fn(&str) -> Option<String> + Sync + 'c {
        move |text| compile_one_call(self.toolbox, context, text).ok()?
    }

    /// Compiles the programs. Only `Lower` has ptxas check the results; for the others, [`Self::assemble`] checks many
    /// at once.
    pub fn compile(&self, context: &Context, programs: &[&Program], compiler: Compiler) -> Result<Vec<Compiled>> {
        let off =
            if compiler == Compiler::Plain { codes::all_but(self.toolbox.project.reverts()?, &[]) } else { Vec::new() };
        let (validate, assembly) = match compiler {
            Compiler::Lower => (Validate::Enforce { depth: 1 }, Assembly::OnDemand),
            Compiler::Plain | Compiler::Repairing => (Validate::No, Assembly::Deferred),
        };
        bisect_batch(programs, &|programs| {
            let text = source(programs, compiler);
            let job = Job {
                off: &off,
                validate,
                validates_machine_code: true,
                assembly,
                ..Job::new("program", text.as_bytes())
            };
            let started = Instant::now();
            match lower(self.toolbox, context, &job) {
                (Ok(lowered), _) => {
                    let (text, symbols) =
                        (lowered.text().replace(SUFFIX_FOR_LOWER, ""), programs.iter().map(|it| it.symbol()));
                    Ok(Some(split::by_program(&text, symbols, context.target.ptx).into_iter().map(Ok).collect()))
                }
                // Bisecting would wait for the limit again at each step.
                (Err(error), _) if error.is_refusal() && started.elapsed() >= self.toolbox.settings.timeout => {
                    let alone = |program: &&Program| match programs.len() {
                        1 => Ok(Err(HANGS.to_owned())),
                        _ => Ok(self.compile(context, &[program], compiler)?.remove(0)),
                    };
                    programs.iter().map(alone).collect::<Result<_>>().map(Some)
                }
                (Err(error), trace) if error.is_refusal() => Ok((programs.len() == 1)
                    .then(|| vec![Err(reason(trace.refusals().next().map_or("", |it| &it.message)))])),
                (Err(error), _) => Err(error),
            }
        })
    }

    /// Turns the code that ptxas rejects into a refusal.
    pub fn assemble(&self, context: &Context, mut compiled: Vec<Compiled>) -> Result<Vec<Compiled>> {
        let (sm, tool) = (context.target.sm, &context.toolchain.ptxas);
        let Some(ptxas) = self.toolbox.ptxas_for(&context.toolchain)? else { return Ok(compiled) };
        let key = |code: &Code| Digest::of(&(tool.id(), sm, code.version, code.normal_form()));
        let keys = compiled.iter().map(|code| code.as_ref().ok().map(key)).collect_vec();
        let new = compiled.iter().flatten().zip(keys.iter().flatten());
        let new = new.filter(|(_, key)| !self.rejections.lock().expect("no panic").contains_key(key));
        for (version, codes) in new.into_group_map_by(|(code, _)| code.version) {
            // Names get a suffix, since two modules may define the same routine.
            let bodies =
                codes.iter().zip(0..).map(|((code, _), at)| ptx::with_suffixed_names(&code.body, &format!("_{at}")));
            let bodies = bodies.collect_vec();
            let bodies = bodies.iter().map(String::as_str).collect_vec();
            let verdicts = ptxas.assemble_each(&bodies, sm, version, Depth::Validate)?;
            let complaints = verdicts.into_iter().map(|verdict| {
                let first = verdict.err()?.0.into_iter().next()?.1;
                Some(reason(&format!("ptxas rejects the PTX: {first}")))
            });
            self.rejections.lock().expect("no panic").extend(codes.iter().map(|(_, key)| **key).zip(complaints));
        }
        let rejections = self.rejections.lock().expect("no panic");
        for (code, key) in compiled.iter_mut().zip(keys) {
            if let Some(complaint) = key.and_then(|key| rejections[&key].clone()) {
                *code = Err(complaint);
            }
        }
        Ok(compiled)
    }

    pub fn outcome(&self, context: &Context, program: &Program, compiled: &Compiled) -> Outcome {
        let code = match compiled {
            Ok(code) => code,
            Err(reason) => return Outcome::Refused { reason: reason.clone() },
        };
        // How the threads of a warp reconverge depends on the target.
        let sm = matches!(program, Program::Threaded(_)).then_some(context.target.sm);
        let key = Digest::of(&(program, code.normal_form(), sm));
        if let Some(known) = self.validated.lock().expect("no panic").get(&key) {
            return known.clone();
        }
        let outcome = self.run_checks(context, program, &(ptx::header(code.version, context.target.sm) + &code.body));
        self.validated.lock().expect("no panic").insert(key, outcome.clone());
        outcome
    }

    /// Runs the checks in turn, until one does not find the PTX right. A check that does not apply gives no outcome.
    fn run_checks(&self, context: &Context, program: &Program, ptx: &str) -> Outcome {
        let checks: [&dyn Fn() -> Option<Outcome>; _] =
            [&|| Some(self.validate(context, program, ptx)), &|| self.launch(program, ptx)];
        let mut inputs = 0;
        for outcome in checks.into_iter().filter_map(|check| check()) {
            let Outcome::Right { inputs: more } = outcome else { return outcome };
            inputs += more;
        }
        Outcome::Right { inputs }
    }

    /// Launches a threaded program against its known results. Unlike validation, that also compares the totals of
    /// contended atomics.
    fn launch(&self, program: &Program, ptx: &str) -> Option<Outcome> {
        let Program::Threaded(_) = program else { return None };
        let test = program.test(0, LAUNCHES * self.depth as usize, &|_| None);
        Some(match run::emulated_verdict(ptx, &program.symbol(), &test) {
            Verdict::Passed => Outcome::Right { inputs: test.launches.len() },
            Verdict::Skipped(reason) => Outcome::Inconclusive { reason },
            Verdict::Failed(message) => Outcome::Wrong {
                symptom: "fails in a launch".to_owned(),
                counterexample: Box::new(Counterexample {
                    input: vec!["a block of 64 threads, with zeros in [%out]".to_owned()],
                    subject: "the block".to_owned(),
                    expected: "every thread returns with its known result, and none races".to_owned(),
                    actual: message.lines().join("; "),
                }),
            },
        })
    }

    /// Validates one program by itself, so that it has a whole module's budget.
    fn validate(&self, context: &Context, program: &Program, ptx: &str) -> Outcome {
        let module = match program.parse() {
            Ok(module) => module,
            Err(error) => return Outcome::Inconclusive { reason: format!("the evaluator cannot read it: {error}") },
        };
        let compile = self.meaning_of_calls(context);
        let validation = validate::validate(&module, ptx, &compile, Effort { depth: self.depth, earlier: &[] });
        Outcome::of(validation, &program.symbol())
    }
}
