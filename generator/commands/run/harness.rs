//! The kernel around a test's call: it loads each thread's arguments, and stores its results and the memory.

use serde_json::{Value, json};

use super::launch::{Callee, LIST_START};
use super::shared_memory::Placement;
use crate::languages::ir::{Kind, replace_tokens};
use crate::languages::{IrType, Space};
use crate::shims::emit::render;
use crate::shims::spec::{DRIVER_PARAMS, Param, Type};

/// The kernel's name in the template, and the prefix of the template's other globals.
const PLACEHOLDER: &str = "@run.kernel";

pub struct Harness(String);

/// The functions that all kernels of a module share, and the intrinsics that they call.
pub fn support() -> (String, Vec<String>) {
    let counters = json!({ "counters": [{ "name": "thread", "index": "tid" }, { "name": "block", "index": "ctaid" }] });
    let registers = ["tid", "ntid", "ctaid", "nctaid"].into_iter().flat_map(|register| {
        ["x", "y", "z"].map(|axis| format!("declare i32 @llvm.nvvm.read.ptx.sreg.{register}.{axis}()"))
    });
    (render("llvm/harness-support", &counters), registers.collect())
}

/// Tells the template how a value, or a pointer's pointee, is stored in a buffer.
fn describe(ty: &Type) -> Value {
    let pointee = if let Type::Pointer { pointee, .. } = ty { pointee } else { ty };
    json!({
        "type": ty.ir(),
        "stored": if *pointee == Type::Bool { IrType::Int(8) } else { pointee.ir() },
        "is_bool": *ty == Type::Bool,
        "is_pointer": ty.space().is_some(),
        "is_generic": ty.space() == Some(Space::Generic),
    })
}

fn named(name: &str, ty: &Type) -> Value {
    let mut value = describe(ty);
    value["name"] = name.into();
    value
}

impl Harness {
    /// Builds a kernel that calls the test's driver, or else the shim `symbol`, with `constants` for its immediates.
    pub fn new(callee: Callee, symbol: &str, constants: &[u64], strides: &[usize]) -> Self {
        let Callee { test, params, results, .. } = callee;
        let (mut buffers, mut values, mut memories, mut arguments) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let mut constants = constants.iter();
        let offsets = Placement::new(callee, strides).offsets;
        for (param @ Param { name, ty, .. }, stride, offset) in itertools::izip!(params, strides, &offsets) {
            if let Some(constant) = param.immediate.as_ref().and_then(|_| constants.next()) {
                arguments.push(format!("{} {constant}", ty.ir()));
                continue;
            }
            // The prefix avoids a clash with the template's labels and with `driver`.
            let name = format!("arg_{name}");
            arguments.push(format!("{} %{name}", ty.ir()));
            buffers.push(format!("%{name}"));
            let Some(actual) = callee.actual_space(param) else {
                values.push(named(&name, ty));
                continue;
            };
            let mut memory = named(&name, ty);
            memory["words"] = (stride / 4).into();
            memory["is_dynamic"] = offset.is_some().into();
            memory["offset"] = (*offset).into();
            for space in &Space::ALL[1..] {
                memory[format!("is_{}", space.name())] = (*space == actual).into();
            }
            memories.push(memory);
            buffers.push(format!("%{name}.index"));
            values.push(named(&format!("{name}.index"), &Type::Int { bits: 32, signed: false }));
        }
        if test.active.is_some() {
            buffers.push("%run.active".into());
            values.push(named("run.active", &Type::Bool));
        }
        let mut outputs = Vec::new();
        for (index, ty) in results.iter().enumerate() {
            let value = if results.len() == 1 { "%run.result".into() } else { format!("%run.result.{index}") };
            outputs.push(describe(ty));
            outputs[index]["value"] = value.as_str().into();
            buffers.push(value);
        }
        let places = if test.driver.is_some() { &DRIVER_PARAMS[..] } else { &[] };
        let places = places.iter().map(|name| format!("i32 %{name}"));
        let driver_params =
            params.iter().map(|param| format!("{} %{}", param.ty.ir(), param.name)).chain(places.clone());
        let data = json!({
            "params": itertools::join(buffers.iter().map(|buffer| format!("ptr addrspace(1) {buffer}.all")), ", "),
            "values": values,
            "memories": memories,
            "results": outputs,
            "is_struct": results.len() > 1,
            "returns": IrType::of_results(results.iter().map(Type::ir).collect()),
            "callee": if test.driver.is_some() { "run.kernel.driver" } else { symbol },
            "arguments": itertools::join(arguments.into_iter().chain(places), ", "),
            "driver": test.driver.as_deref().map(|body| body.trim_start().trim_start_matches("entry:")),
            "driver_params": itertools::join(driver_params, ", "),
            "has_dynamic": offsets.iter().any(Option::is_some),
            "has_grid": test.has_grid,
            "has_active": test.active.is_some(),
            "has_copies": params.iter().any(|param| matches!(callee.actual_space(param), Some(Space::Shared | Space::Local))),
            "block_size": test.geometry.block_size(),
            "list_start": LIST_START,
        });
        Self(render("llvm/harness", &data))
    }

    /// The harness's IR, with the kernel named `symbol`.
    pub fn named(&self, symbol: &str) -> String {
        // PTX allows no dot in a variable's name.
        replace_tokens(&self.0, |token| {
            if token.kind != Kind::Global {
                return None;
            }
            let rest = token.text.strip_prefix(PLACEHOLDER)?;
            Some(format!("@{symbol}{}", rest.replacen('.', "_", 1)))
        })
    }
}
