//! Rewrites the instructions that an older LLVM has in another form.

use super::pass::{Pass, with_arguments};
use crate::languages::IrType;
use crate::languages::ir::{self, Token};
use crate::shims::emit::ir::atomic_update;
use crate::shims::emit::render;
use indexmap::IndexSet;
use serde_json::json;

/// Turns `ptrtoaddr` into `ptrtoint`, since on the GPU a pointer is nothing but its address.
pub fn respell_address_casts(pass: &mut Pass) {
    for (_, rest) in pass.keywords().filter(|(keyword, _)| *keyword == "ptrtoaddr") {
        if pass.lacks_instruction("ptrtoaddr", "ptrtoaddr ptr %p to i64") {
            pass.replace(&rest[..1], "ptrtoint");
        }
    }
}

/// The parts of `atomicrmw [volatile] [elementwise] OPERATION POINTER, VALUE [syncscope] ORDERING, align N`.
#[derive(PartialEq, Eq, Hash)]
struct Update<'a> {
    /// The keywords before the pointer, of which the last is the operation.
    keywords: Vec<&'a str>,
    pointer: &'a str,
    ty: &'a str,
    scope: &'a str,
    ordering: &'a str,
    alignment: &'a str,
}

/// Parses an `atomicrmw` into its parts, the text of its two typed operands, and its tokens without the metadata.
fn update<'a>(pass: &Pass<'_, 'a>, instruction: &'a [Token<'a>]) -> Option<(Update<'a>, String, &'a [Token<'a>])> {
    let [head, value, alignment, ..] = ir::split_at_commas(instruction)[..] else { return None };
    let (keywords, address) = head.split_at(head.iter().position(|token| token.text == "ptr")?);
    let space = if address.get(1)?.text == "addrspace" { with_arguments(&address[1..]).len() } else { 0 };
    let (ordering, value) = value.split_last()?;
    let (value, scope) = value.split_at(value.iter().position(|it| it.text == "syncscope").unwrap_or(value.len()));
    let update = Update {
        keywords: keywords[1..].iter().map(|token| token.text).collect(),
        pointer: pass.source(&address[..=space]),
        ty: pass.source(ir::bracketed(value)),
        scope: pass.source(scope),
        ordering: ordering.text,
        alignment: pass.source(alignment),
    };
    let length = instruction.iter().position(|token| Some(token) == alignment.last())? + 1;
    Some((update, format!("{}, {}", pass.source(address), pass.source(value)), &instruction[..length]))
}

/// Turns each `atomicrmw` that the older LLVM lacks into a loop around `cmpxchg`.
pub fn expand_atomics(pass: &mut Pass) {
    let mut expanded = IndexSet::new();
    let instructions = ir::lines(pass.tokens).map(ir::after_result);
    for instruction in instructions.filter(|tokens| tokens.first().is_some_and(|opcode| opcode.text == "atomicrmw")) {
        let Some((update, operands, replaced)) = update(pass, instruction) else { continue };
        let (keywords, ty) = (update.keywords.join(" "), update.ty);
        let Some((operation, parsed)) = update.keywords.last().zip(IrType::parse_passable(ty)) else { continue };
        let Some((lines, bits)) = atomic_update(operation, &parsed).zip(parsed.bits()) else { continue };
        let sample = format!("atomicrmw {keywords} ptr %p, {ty} undef monotonic");
        if !pass.lacks_instruction(&format!("atomicrmw {keywords} {ty}"), &sample) {
            continue;
        }
        for intrinsic in ir::global_names(&lines) {
            pass.add(&intrinsic, format!("declare {ty} @{intrinsic}({ty}, {ty})"));
        }
        let mut data = json!({
            "pointer": update.pointer, "type": ty, "bits": format!("i{bits}"), "update": lines, "scope": update.scope,
            "ordering": update.ordering, "alignment": update.alignment, "volatile": keywords.contains("volatile"),
        });
        let name = format!("ptxshim.downgraded.atomic.{}", expanded.insert_full(update).0);
        data["name"] = name.clone().into();
        pass.add(&name, render("llvm/downgraded-atomic", &data));
        pass.replace(replaced, format!("call {ty} @{name}({operands})"));
    }
}
