//! Runs a shim as a host compiles it from source.
//!
//! The host compiles a kernel that only calls the shim, as it does for `test`. That kernel's PTX is turned into a
//! device function, and the test calls it in the shim's place.

use super::plan::Called;
use crate::languages::{IrType, ptx};
use crate::shims::emit::kernels::{self, Kernel};
use crate::shims::emit::render;
use crate::shims::spec::{BodyWriter, Callee, Effects, Invocation, Operand, Variant, register_types};
use std::collections::HashMap;

/// The device functions, by the names of the kernels that they were.
#[derive(Default)]
pub struct Functions(HashMap<String, String>);

impl Functions {
    pub fn add(&mut self, ptx: &str) {
        let kernels = ptx::independent_kernels(ptx).into_iter().flatten();
        self.0.extend(kernels.filter_map(|(name, kernel)| Some((name.to_owned(), as_function(name, kernel)?))));
    }

    /// Appends the definitions of the functions that `harness` declares.
    pub fn link(&self, harness: &str) -> String {
        let declared = harness.lines().filter_map(|line| line.strip_prefix(".extern .func "));
        let definitions = declared.filter_map(|rest| self.0.get(rest.trim_end_matches('(').trim()));
        let definitions = String::from_iter(definitions.map(String::as_str));
        harness.replace(".extern .func", ".func") + &ptx::declarations_for(&definitions) + &definitions
    }
}

/// Rewrites `.entry` as `.func`, whose parameters are 32 or 64 bits wide and have no `.ptr` or `.align`.
fn as_function(name: &str, kernel: &str) -> Option<String> {
    let (params, rest) = kernel.split_once('(')?.1.split_once(')')?;
    let params = params.split(',').filter_map(|param| {
        let (ty, name) = (param.split_whitespace().nth(1)?, param.split_whitespace().last()?);
        Some(format!(".param .b{} {name}", if ty.ends_with("64") { 64 } else { 32 }))
    });
    Some(format!(
        "\n.func {name}({})\n{}",
        itertools::join(params, ", "),
        with_finished_products(&rest[rest.find('{')?..])
    ))
}

/// Gives each `wgmma` product a fence and a wait of its own. The function loads the product's registers after the test's
/// fence, and stores them before the test's wait, which the ISA forbids.
fn with_finished_products(body: &str) -> String {
    let finish = |statement: &str| match statement.find("wgmma.mma_async") {
        Some(opcode) => {
            let (before, product) = statement.split_at(statement[..opcode].rfind(['{', '\n']).map_or(0, |at| at + 1));
            let wait = "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0";
            format!("{before}wgmma.fence.sync.aligned; {product}; {wait}")
        }
        None => statement.to_owned(),
    };
    itertools::join(body.split(';').map(finish), ";")
}

/// LLVM IR that defines the shims by calls of those functions, for launches of up to `threads` threads.
pub fn definitions(called: &[Called], threads: usize) -> String {
    let registers = called.iter().map(|(_, variant)| variant.results.len()).max().unwrap_or(0).max(1);
    let data = serde_json::json!({ "threads": threads, "registers": registers });
    called.iter().fold(render("llvm/harness-results", &data), |all, (_, variant)| all + &adapter(variant))
}

fn adapter(variant: &Variant) -> String {
    let (mut writer, mut declarations) = (BodyWriter::default(), String::new());
    writer.instruction("%run.out = call ptr addrspace(1) @run.results()");
    for (index, kernel) in kernels::every_case(variant).iter().enumerate() {
        let chosen = is_chosen(&mut writer, kernel);
        writer.instruction(format!("br i1 {chosen}, label %run.case.{index}, label %run.after.{index}"));
        writer.label(&format!("run.case.{index}"));
        let mut operands = vec![Operand { ty: IrType::Pointer(1), value: "%run.out".into() }];
        for param in variant.params.iter().filter(|param| kernel.constant(&param.name).is_none()) {
            operands.extend(writer.split(&param.ty.ir(), &format!("%{}", param.name)));
        }
        let types = itertools::join(operands.iter().map(|operand| &operand.ty), ", ");
        declarations += &format!("declare void @{}({types}) convergent\n", kernel.name);
        let callee = Callee::Shim(kernel.name.clone());
        writer.call(Invocation { result: None, returns: IrType::Void, callee, operands, effects: Effects::UNKNOWN });
        writer.instruction(format!("br label %run.after.{index}"));
        writer.label(&format!("run.after.{index}"));
    }
    let returns = variant.returns();
    let mut registers = Vec::new();
    for (index, ty) in register_types(&returns).iter().enumerate() {
        let slot =
            writer.define("%result", "slot", format!("getelementptr i64, ptr addrspace(1) %run.out, i32 {index}"));
        registers.push(writer.define("%result", "register", format!("load {ty}, ptr addrspace(1) {slot}")));
    }
    let result = writer.join(&returns, &mut registers.into_iter(), "%result");
    writer.ret(&returns, &result);
    let params = itertools::join(variant.params.iter().map(|param| format!("{} %{}", param.ty.ir(), param.name)), ", ");
    let (symbol, body) = (&variant.symbol, writer.finish());
    format!(
        "{declarations}define internal {returns} @{symbol}({params}) alwaysinline convergent {{\nentry:\n{body}\n}}\n"
    )
}

/// Whether the call's immediates are the ones that this kernel passes.
fn is_chosen(writer: &mut BodyWriter, kernel: &Kernel) -> String {
    let mut all = "true".to_owned();
    for (param, rule) in kernel.variant.immediates() {
        let Some(constant) = kernel.constant(&param.name) else { continue };
        let relation = if rule.saturate && constant == rule.max { "uge" } else { "eq" };
        let one = writer.define("%run", "is", format!("icmp {relation} {} %{}, {constant}", param.ty.ir(), param.name));
        all = writer.define("%run", "all", format!("and i1 {all}, {one}"));
    }
    all
}
