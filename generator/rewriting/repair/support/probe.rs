//! Compiles tiny modules on the loaded LLVM. A repair applies only where such a probe comes out wrong.

use crate::base::cache::{Cache, Digest};
use crate::execution::validate::{self, Effort};
use crate::languages::{ir, ptx};
use crate::rewriting::llvm::{self, LoadedModule};
use indexmap::IndexMap;
use std::sync::OnceLock;

static CACHE: OnceLock<(Cache, Digest)> = OnceLock::new();

/// The processor time after which a probe counts as hung. A probe takes milliseconds, so by then the back end is in an
/// endless loop.
const HANG_SECONDS: u32 = 8;

/// Opcodes that back ends write and ptxas rejects.
const NOT_IN_PTX: [&str; 2] = ["sub.s16x2", "sub.u16x2"];

/// Opcodes that ptxas gets wrong for just one operand value, so a probe with one of them is run on more inputs.
const RARELY_WRONG: [&str; 3] = ["abs.s16", "neg.s16", "sub.s16"];
const RARE_FAULT_VALIDATION_DEPTH: u32 = 8;

/// Lets workers share the results of probes. `llvm` identifies the loaded library, its options and this program.
pub fn cache_probes_in(cache: Cache, llvm: Digest) {
    CACHE.get_or_init(|| (cache, llvm));
}

/// The PTX of each probe for the target of `module`, or `None` where LLVM fails or crashes.
pub fn compile(module: &LoadedModule, probes: &[String]) -> Result<Vec<Option<String>>, String> {
    ask(module, "ptx", probes, |probe| probe.verify().and_then(|()| probe.emit_ptx()).ok())
}

/// Runs `answer` on each probe, in a subprocess that may crash. `question` is part of the cache key.
pub fn ask(
    module: &LoadedModule,
    question: &str,
    probes: &[String],
    answer: impl Fn(LoadedModule) -> Option<String>,
) -> Result<Vec<Option<String>>, String> {
    let key = |llvm: &Digest, probe: &str| Digest::of(&("probe", question, llvm, &module.machine.name, probe));
    let mut answers: IndexMap<&String, Option<Option<String>>> = IndexMap::new();
    for probe in probes {
        answers.entry(probe).or_insert_with(|| CACHE.get().and_then(|(cache, llvm)| cache.get(&key(llvm, probe))));
    }
    let new: Vec<&String> = answers.iter().filter(|(_, answer)| answer.is_none()).map(|(probe, _)| *probe).collect();
    let given = llvm::map_in_subprocess(&new, Some(HANG_SECONDS), |probe| answer(module.sibling(probe).ok()?));
    for (probe, answer) in new.into_iter().zip(given.map_err(|error| format!("cannot run a probe: {error}"))?) {
        CACHE.get().into_iter().for_each(|(cache, llvm)| cache.put(&key(llvm, probe), &answer));
        answers.insert(probe, Some(answer));
    }
    Ok(probes.iter().map(|probe| answers[probe].clone().flatten()).collect())
}

/// The opcodes of each probe, or `None` where it does not compile or calls a library that the GPU lacks.
pub fn opcodes(module: &LoadedModule, probes: &[String]) -> Result<Vec<Option<Vec<Opcode>>>, String> {
    let read = |text: String| {
        let parsed = ptx::Listing::parse(&text);
        let instructions = parsed.functions().flat_map(ptx::Function::instructions);
        parsed
            .extern_functions()
            .is_empty()
            .then(|| instructions.map(|found| Opcode(found.opcode.to_owned())).collect())
    };
    Ok(compile(module, probes)?.into_iter().map(|text| text.and_then(read)).collect())
}

/// Whether a probe compiles to PTX that holds `text`.
pub fn emits(module: &LoadedModule, probe: String, text: &str) -> Result<bool, String> {
    Ok(compile(module, &[probe])?.into_iter().flatten().any(|ptx| ptx.contains(text)))
}

/// Whether a probe compiles, and validation can run it and finds no input on which its PTX does what its IR forbids.
pub fn is_right(module: &LoadedModule, probe: &str) -> Result<bool, String> {
    is_right_after(module, "verify", probe)
}

/// Whether a probe [is right](is_right) when these passes run before the back end.
pub fn is_right_after(module: &LoadedModule, passes: &str, probe: &str) -> Result<bool, String> {
    Ok(are_right_after(module, passes, &[probe.to_owned()], |probe| probe.run_passes(passes))?[0])
}

/// Whether each probe [is right](is_right) when `change` is made before the back end. `name` identifies the change in
/// the cache.
pub fn are_right_after(
    module: &LoadedModule,
    name: &str,
    probes: &[String],
    change: impl Fn(&LoadedModule) -> Result<(), String>,
) -> Result<Vec<bool>, String> {
    let run = |probe: LoadedModule| {
        let reference = probe.to_text();
        let ptx = probe.verify().and_then(|()| change(&probe)).and_then(|()| probe.emit_ptx()).ok()?;
        if ptx.contains(".extern .func") || NOT_IN_PTX.iter().any(|opcode| ptx.contains(opcode)) {
            return None;
        }
        let depth = if RARELY_WRONG.iter().any(|it| ptx.contains(it)) { RARE_FAULT_VALIDATION_DEPTH } else { 1 };
        let reference = ir::Module::parse(&reference).ok()?;
        let validation = validate::validate(&reference, &ptx, &|_| None, Effort { depth, earlier: &[] });
        // A kernel's helpers are tested through it, and some cannot be tested alone.
        let is_kernel = |function: &ir::Function| function.convention.as_deref() == Some("ptx_kernel");
        let has_kernel = reference.functions.values().any(is_kernel);
        let is_helper = |name: &str| has_kernel && reference.functions.get(name).is_some_and(|it| !is_kernel(it));
        let is_tested = validation.coverage.inconclusive().all(|(name, _)| is_helper(name));
        (is_tested && validation.miscompilations.is_empty()).then(String::new)
    };
    Ok(ask(module, &format!("right after {name}"), probes, run)?.iter().map(Option::is_some).collect())
}

/// A PTX opcode with its modifiers, such as `atom.relaxed.sys.add.u32`.
pub struct Opcode(pub String);

impl Opcode {
    pub fn has(&self, part: &str) -> bool {
        self.0.split('.').any(|found| found == part)
    }

    pub fn has_any(&self, parts: &[&str]) -> bool {
        parts.iter().any(|part| self.has(part))
    }
}
