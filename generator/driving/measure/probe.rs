//! A kernel that makes one intrinsic call, with comments that mark the registers going in and out.

use crate::base::cache::Digest;
use crate::base::error::Result;
use crate::driving::worker::{Compiler, Cpu, Failure, Llvm, TYPED_POINTERS};
use crate::languages::ir::{Span, Token, lex, splice};
use crate::languages::{IrType, Sm, ptx};
use crate::rewriting::Declaration;
use crate::shims::emit::ir;
use crate::shims::spec::{BodyWriter, Call, Effects, Knowledge, LlvmFacts, asm_constraint, register_types};
use itertools::Itertools;

pub const MARKER: &str = "// ptxshim.";

/// A kernel name that is unique to the call, so that many probes can be assembled together.
pub fn kernel_name(call: &Call) -> String {
    format!("probe_{}", &Digest::of(call).hex()[..16])
}

fn module(call: &Call) -> String {
    let mut writer = BodyWriter::default();
    let input = |index: usize, ty: &IrType| {
        let origin = format!("%argument{index}");
        let mark = |register: &IrType| {
            format!("call {register} asm sideeffect \"{MARKER}in $0;\", \"={}\"()", asm_constraint(register))
        };
        let registers: Vec<String> =
            register_types(ty).iter().map(|register| writer.define(&origin, "in", mark(register))).collect();
        writer.join(ty, &mut registers.into_iter(), &origin)
    };
    let invocation = call.invocation(input, Effects::default());
    writer.call(invocation);
    for output in writer.split(&call.returns, "%result") {
        let constraint = asm_constraint(&output.ty);
        writer.instruction(format!(
            "call void asm sideeffect \"{MARKER}out $0;\", \"{constraint}\"({} {})",
            output.ty, output.value
        ));
    }
    writer.instruction("ret void");
    format!("{}\ndefine ptx_kernel void @{}() {{\n{}\n}}\n", call.declaration(), kernel_name(call), writer.finish())
}

/// A function that only makes the call, so that LLVM can infer the effects of what it upgrades the call to.
fn wrapper(call: &Call) -> String {
    let mut writer = BodyWriter::default();
    writer.call(call.invocation(|index, _| format!("%argument{index}"), Effects::default()));
    writer.ret(&call.returns, "%result");
    format!(
        "{}\ndefine {} @wrapper({}) convergent {{\n{}\n}}\n",
        call.declaration(),
        call.returns,
        ir::numbered_params(call),
        writer.finish()
    )
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Recognition {
    /// The LLVM has an intrinsic of that name and type.
    Native,
    /// The LLVM rewrites the call into something else as it parses.
    Upgraded,
}

/// Makes every pointer an `i8*`, as in the generated Julia code. An intrinsic that wants another pointee clashes.
fn with_typed_pointers(module: &str) -> String {
    let respell = |(first, second, _, space, last): (Token, Token, Token, Token, Token)| match (first.text, second.text)
    {
        ("ptr", "addrspace") => {
            Some((Span { end: last.span.end, ..first.span }, format!("i8 addrspace({})*", space.text)))
        }
        ("ptr", _) => Some((first.span, "i8*".to_owned())),
        _ => None,
    };
    // A probe ends with more tokens than a window holds, and none of those is a pointer type.
    TYPED_POINTERS.to_owned() + &splice(module, lex(module).tuple_windows().filter_map(respell))
}

/// One LLVM, ready to be asked about calls.
pub struct Prober {
    pub llvm: Llvm,
    pub facts: LlvmFacts,
    /// Whether the LLVM's host still uses typed pointers, as Julia does up to LLVM 16.
    pub has_typed_pointers: bool,
}

/// The answer, or `None` if LLVM refuses the input. A worker that was killed has shown nothing, so that is an error.
fn unless_rejected<T>(answer: Result<T, Failure>) -> Result<Option<T>> {
    match answer {
        Ok(value) => Ok(Some(value)),
        Err(failure) if failure.is_deterministic() => Ok(None),
        Err(failure) => Err(failure.into()),
    }
}

impl Prober {
    /// A CPU for questions whose answer does not depend on the GPU.
    pub fn any_cpu(&self) -> Result<Cpu> {
        let known = self.facts.targets.iter().find(|sm| sm.number >= 60).zip(self.facts.ptx.last());
        let unusable = || crate::base::error::Error::io("use", &self.llvm.library, "it knows no GPU from sm_60 on");
        known.map(|(sm, ptx)| Cpu::new(*sm, *ptx)).ok_or_else(unusable)
    }

    /// CPUs that between them have every instruction: the oldest, and the architecture-specific or newest ones.
    pub fn fullest_cpus(&self) -> Vec<Cpu> {
        let known = Vec::from_iter(self.facts.targets.iter().filter(|sm| sm.number >= 60));
        let is_fullest = |sm: &&&Sm| sm.suffix.is_some() || [known.first(), known.last()].contains(&Some(sm));
        let cpu = |sm: &&Sm| Some(Cpu::new(**sm, *self.facts.ptx.last()?));
        known.iter().rev().filter(is_fullest).filter_map(cpu).sorted_by_key(|cpu| cpu.sm.number != 90).collect()
    }

    /// This LLVM's declaration of the call, or `None` if it has that name with another type.
    pub fn declaration(&self, call: &Call) -> Result<Option<Declaration>> {
        // The verifier checks an intrinsic's type only at a call, where each immediate must be a constant.
        let ask = |call: &Call| {
            let source = if self.has_typed_pointers { with_typed_pointers(&module(call)) } else { module(call) };
            let mut loaded =
                self.llvm.load("probe", source.as_bytes(), self.any_cpu().map_err(Failure::Unavailable)?)?;
            Ok((loaded.declaration(&call.name)?, loaded.verify()))
        };
        let Some((Some(declaration), verified)) = unless_rejected(ask(call))? else { return Ok(None) };
        let verified = unless_rejected(verified)?;
        let mut filled = call.clone();
        for index in &declaration.immediates {
            if let Some((IrType::Int(_), constant)) = filled.arguments.get_mut(*index) {
                constant.get_or_insert(0);
            }
        }
        let is_valid = verified.is_some()
            || (filled != *call && unless_rejected(ask(&filled).and_then(|(_, verified)| verified))?.is_some());
        Ok(is_valid.then_some(declaration))
    }

    pub fn recognise(&self, call: &Call, recognition: Recognition) -> Result<Option<Declaration>> {
        if recognition == Recognition::Native {
            return Ok(self.declaration(call)?.filter(|declaration| declaration.is_known));
        }
        let cpu = self.any_cpu()?;
        let infer = || {
            let mut loaded = self.llvm.load("probe", wrapper(call).as_bytes(), cpu)?;
            loaded.verify()?;
            // A call that is still there, under this name or with its types spelt anew, was not upgraded.
            if loaded.calls()?.iter().any(|site| !site.is_known || site.callee.starts_with(&call.name)) {
                return Ok(None);
            }
            loaded.run_passes("function-attrs")?;
            loaded.declaration("wrapper")
        };
        Ok(unless_rejected(infer())?.flatten())
    }

    /// Whether the verifier allows the call as it is, with its constants.
    pub fn accepts(&self, call: &Call) -> Result<bool> {
        let loaded = self.llvm.load("probe", module(call).as_bytes(), self.any_cpu()?);
        Ok(unless_rejected(loaded.and_then(|mut loaded| loaded.verify()))?.is_some())
    }

    pub fn knowledge(&self, call: &Call) -> Result<Knowledge> {
        Ok(match self.declaration(call)? {
            Some(declaration) if declaration.is_known => Knowledge::Known,
            Some(_) => Knowledge::Unknown,
            None => Knowledge::Clashes,
        })
    }

    /// The probe's PTX, unless the back end cannot select the call or turns it into an extern.
    pub fn compile(&self, call: &Call, cpu: Cpu) -> Result<Option<String>> {
        let compiled = Compiler::of(self.llvm.clone(), cpu).compile("probe", module(call).as_bytes(), "");
        Ok(unless_rejected(compiled)?.filter(|text| ptx::Listing::parse(text).extern_functions().is_empty()))
    }

    /// The probe's PTX on each CPU, given oldest first. A failure kills a worker, so no older GPU is tried after one.
    pub fn compile_on(&self, call: &Call, cpus: &[Cpu]) -> Result<Vec<Option<String>>> {
        let mut compiled: Vec<Option<String>> = vec![None; cpus.len()];
        let mut failed: Option<Sm> = None;
        for (index, cpu) in cpus.iter().enumerate().rev() {
            if cpus.get(index + 1) == Some(cpu) {
                compiled[index] = compiled[index + 1].clone();
            } else if !failed.is_some_and(|failed| failed.includes(cpu.sm)) {
                compiled[index] = self.compile(call, *cpu)?;
                // Only a failure on a plain target is taken to hold for those that it includes.
                failed = failed.or(Some(cpu.sm).filter(|sm| compiled[index].is_none() && sm.suffix.is_none()));
            }
        }
        // Some instructions, such as `shfl` without `.sync`, exist only on old GPUs.
        if compiled.iter().all(Option::is_none) && cpus.len() > 2 && cpus[0].sm.number < 70 {
            for (slot, cpu) in compiled.iter_mut().zip(cpus) {
                *slot = self.compile(call, *cpu)?;
                if slot.is_none() {
                    break;
                }
            }
        }
        Ok(compiled)
    }
}
