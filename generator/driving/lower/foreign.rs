//! Puts PTX that another compiler wrote through the checks that our own must pass.

use super::checks::{self, Candidate, Passed};
use super::codes::{self, MISCOMPILED, PTX_VERSION_TOO_LOW, PTXAS_REJECTS, UNDEFINED_FUNCTION};
use super::job::{Input, Job};
use super::read::{self, Read};
use super::remedies::Remedies;
use super::repairs::{self, Needs};
use super::validation::Reference;
use super::{Lowering, Trace, backport, interface, libraries, shims};
use crate::base::error::{Error, Result};
use crate::base::finding::{Finding, Outcome, Place};
use crate::driving::toolchain::Toolbox;
use crate::execution::validate::Coverage;
use crate::languages::{PtxVersion, Sm, ptx};
use crate::rewriting::linking::LIBDEVICE_PREFIX;
use crate::rewriting::{Stage, repair_ptx};
use crate::shims::dispatch::{Context, Recipe};
use itertools::Itertools;

/// The reasons for which validation cannot run a function that say that the PTX was not made from this module.
const MISMATCHES: [&str; 2] = ["the PTX has no function of that name", "the PTX gives it another number of parameters"];

/// PTX has no storage for each thread's own copy of a variable, so what this repair refuses is wrong from any compiler.
const THREAD_LOCAL: &str = "thread-local";

/// PTX that another compiler wrote.
pub struct ForeignPtx {
    name: String,
    /// The text, with its header spaced as LLVM spaces it.
    text: String,
    version: PtxVersion,
    pub sm: Sm,
    /// Whether its compiler was allowed to fuse any multiply and add.
    may_be_contracted: bool,
}

impl ForeignPtx {
    pub fn read(input: &Input, may_be_contracted: bool) -> Result<Self> {
        let invalid = |why: &str| Error::new(format!("cannot validate {}: {why}", input.name));
        if !ptx::is_module(&input.source) {
            return Err(invalid("it is not PTX, which starts with `.version`; give the IR first, and then the PTX"));
        }
        // libNVVM and NVRTC count a final NUL as part of their output.
        let text = String::from_utf8_lossy(&input.source);
        let lines = text.trim_start_matches('\u{feff}').trim_end_matches('\0').lines().map(|line| {
            let words = line.split("//").next().unwrap_or_default().split_whitespace();
            match words.clone().next() {
                Some(".version" | ".target" | ".address_size") => words.clone().join(" "),
                _ => line.to_owned(),
            }
        });
        let text = itertools::join(lines, "\n") + "\n";
        let version = ptx::version_of(&text).ok_or_else(|| invalid("its `.version` names no PTX version"))?;
        let sm = ptx::target_of(&text).ok_or_else(|| invalid("it has no `.target` that names a GPU"))?;
        if !text.lines().any(|line| line == ".address_size 64") {
            return Err(invalid("only PTX with `.address_size 64` is supported"));
        }
        Ok(Self { name: input.name.clone(), text, version, sm, may_be_contracted })
    }
}

/// Compares the PTX, and its machine code if the job asks for that, with the job's module. Returns the notes, and a
/// trace in which each difference is a refusal.
pub fn validate(toolbox: &Toolbox, context: &Context, job: &Job, ptx: &ForeignPtx) -> Result<(Vec<String>, Trace)> {
    if job.front_end.is_some() {
        let way_out = "give the LLVM IR that the PTX was compiled from";
        return Err(Error::new(format!("cannot validate against {}, which is source code; {way_out}", job.name)));
    }
    if let Some(why) = job.why_incompatible(context) {
        return Err(Error::new(format!("{} cannot be read with `{}`: {why}", job.name, context.toolchain.name)));
    }
    // The other compiler has applied none of our reverts.
    let (context, recipe) = (context.with_usable_optimiser(), Recipe { reverts: Vec::new() });
    let off = codes::all_but(&[], &[THREAD_LOCAL.to_owned()]);
    let job = Job { off: &off, ..*job };
    let lowering = Lowering::new(toolbox, &context, &job, &recipe);
    let (mut reading, mut trace) = (Trace::default(), Trace::default());
    match reference(&lowering, &mut reading) {
        Ok(reference) if ptx.may_be_contracted => compare(&lowering, &mut trace, &reference.with_contraction(), ptx)?,
        Ok(reference) => compare(&lowering, &mut trace, &reference, ptx)?,
        Err(error) if error.is_refusal() && reading.refusals().next().is_some() => {}
        Err(error) => return Err(error),
    }
    // What `lower` would repair in the module says nothing about this PTX.
    trace.findings.extend(reading.refusals().cloned());

    let mut notes = Vec::new();
    let is_fenced = reading.findings.iter().any(|finding| finding.code == codes::CUDA_ATOMICS_FENCED.name);
    if is_fenced && trace.refusals().any(|finding| finding.code == MISCOMPILED.name) {
        let note =
            "clang writes CUDA's relaxed atomics as `seq_cst`; if none is truly `seq_cst`, pass `--dialect cuda`";
        notes.push(note.to_owned());
    }
    let (name, tool, limit) = (&ptx.name, &context.toolchain.ptxas, context.target.ptx_limit);
    if lowering.ptxas()?.is_none() {
        notes.push(format!(
            "{name} is not assembled, since there is no ptxas; `ptxshim toolchain install {tool}` gets one"
        ));
    } else if ptx.version > limit {
        notes.push(format!("{name} is assembled as PTX {limit}, since {} is too new for {tool}", ptx.version));
    }
    Ok((notes, trace))
}

/// The module with its libraries and shims, and with no repair.
fn reference(lowering: &Lowering, trace: &mut Trace) -> Result<Reference> {
    let Read { module, original, .. } = read::read(lowering, trace)?;
    let is_downgraded = original.is_some();
    let mut module = original.unwrap_or(module);
    libraries::link_own(lowering, trace, &mut module)?;
    let sites = module.calls()?;
    if !is_downgraded {
        backport::declare_effects(lowering, trace, &mut module, &sites)?;
    }
    let reference = Reference::of(lowering, &mut module)?;
    let shims = shims::link(lowering, trace, &mut module, &sites, Needs::default())?.definitions;
    repairs::apply(lowering, trace, &mut module, Stage::Late)?;
    Ok(reference.with_shims(shims))
}

fn compare(lowering: &Lowering, trace: &mut Trace, reference: &Reference, foreign: &ForeignPtx) -> Result<()> {
    let listing = ptx::Listing::parse(&foreign.text);
    if let Some(name) = listing.extern_functions().into_iter().find(|name| name.starts_with(LIBDEVICE_PREFIX)) {
        let message =
            format!("the PTX calls `{name}`, but libdevice is bitcode, and must be linked before the back end");
        trace.found(UNDEFINED_FUNCTION, Outcome::Refused, Place::default(), message);
        return Ok(());
    }
    // Validation reports a module that cannot be parsed.
    if let Ok(module) = reference.parse() {
        trace.findings.extend(interface::differences(&module, &listing, foreign.sm));
    }
    // A known fault of ptxas may not show in this ptxas's machine code, and still in the driver's.
    let (_, hazards) = repair_ptx(&foreign.text, &[], &[], false);
    trace.findings.extend(hazards.into_iter().map(|hazard| {
        let message = format!("`lower` would edit this PTX, since {}", hazard.message);
        Finding { outcome: Outcome::Warning, message, ..hazard }
    }));
    let candidate = Candidate {
        ptx: &foreign.text,
        version: foreign.version.min(lowering.context.target.ptx_limit),
        reference: Some(reference),
        earlier: &[],
        earlier_in_machine_code: &[],
        ptxas_level: None,
    };
    match checks::run(lowering, trace, &candidate, None)? {
        Ok(passed) => record(trace, passed, foreign),
        Err(rejection) if rejection.code == PTXAS_REJECTS.name && foreign.version > candidate.version => {
            let (name, version, tool) = (&foreign.name, foreign.version, &lowering.context.toolchain.ptxas);
            let message = format!("{name} is PTX {version}, which is too new for {tool}; name another with `--ptxas`");
            return Err(Error::new(format!("{message}\n{rejection}")));
        }
        Err(rejection) => drop(trace.findings.insert(rejection)),
    }
    Ok(())
}

fn record(trace: &mut Trace, passed: Passed, foreign: &ForeignPtx) {
    if let Some(needed) = ptx::version_of(&passed.ptx).filter(|needed| *needed > foreign.version) {
        let message = format!("the PTX says `.version {}`, and ptxas accepts it only from {needed}", foreign.version);
        trace.found(PTX_VERSION_TOO_LOW, Outcome::Refused, Place::default(), message);
    }
    let mut differences = Remedies::default();
    differences.learn(&passed);
    trace.findings.extend(differences.findings());
    let inconclusive = passed.coverage.iter().flat_map(Coverage::inconclusive);
    for (name, reason) in inconclusive.filter(|(_, reason)| MISMATCHES.contains(reason)) {
        trace.found(MISCOMPILED, Outcome::Refused, Place::function(name), reason.to_owned());
    }
    (trace.coverage, trace.machine_coverage) = (passed.coverage, passed.machine_coverage);
}
