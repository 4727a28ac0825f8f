//! Asks the loaded LLVM what it makes of a tiny module. A repair applies only where the answer is wrong.

use crate::llvm::{self, Module};
use crate::ptx;
use indexmap::IndexSet;
use std::cell::RefCell;
use std::collections::HashMap;

thread_local! {
    /// By target, then by the probe's text.
    static ANSWERS: RefCell<HashMap<String, HashMap<String, Option<String>>>> = RefCell::default();
}

/// The PTX of each probe for the target of `module`, or `None` where LLVM fails or crashes.
pub fn compile(module: &Module, probes: &[String]) -> Result<Vec<Option<String>>, String> {
    ANSWERS.with_borrow_mut(|answers| {
        let answers = answers.entry(module.machine.name.clone()).or_default();
        let new: IndexSet<&String> = probes.iter().filter(|probe| !answers.contains_key(*probe)).collect();
        let new = Vec::from_iter(new);
        let emit = |probe: &&String| {
            module.sibling(probe).and_then(|probe| probe.verify().and_then(|()| probe.emit_ptx())).ok()
        };
        let emitted = llvm::answer_apart(&new, emit).map_err(|error| format!("cannot start a probe: {error}"))?;
        answers.extend(new.into_iter().cloned().zip(emitted));
        Ok(probes.iter().map(|probe| answers[probe].clone()).collect())
    })
}

/// The opcodes of each probe, or `None` where it does not compile or calls a library that the GPU lacks.
pub fn opcodes(module: &Module, probes: &[String]) -> Result<Vec<Option<Vec<Opcode>>>, String> {
    let read = |text: String| {
        let parsed = ptx::Module::parse(&text);
        let instructions = parsed.functions().flat_map(ptx::Function::instructions);
        parsed
            .extern_functions()
            .is_empty()
            .then(|| instructions.map(|found| Opcode(found.opcode.to_owned())).collect())
    };
    Ok(compile(module, probes)?.into_iter().map(|text| text.and_then(read)).collect())
}

/// Whether a probe compiles to PTX that holds `text`.
pub fn emits(module: &Module, probe: String, text: &str) -> Result<bool, String> {
    Ok(compile(module, &[probe])?.into_iter().flatten().any(|ptx| ptx.contains(text)))
}

/// Such as `atom.relaxed.sys.add.u32`.
pub struct Opcode(pub String);

impl Opcode {
    pub fn has(&self, part: &str) -> bool {
        self.0.split('.').any(|found| found == part)
    }

    pub fn has_any(&self, parts: &[&str]) -> bool {
        parts.iter().any(|part| self.has(part))
    }
}
