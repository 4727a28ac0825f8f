//! Callers in which LLVM may move or drop an access around a shim, or move the shim. They are judged by the order of
//! their PTX.
//!
//! A caller's own accesses are one byte wide, which tells them from the shim's.

use super::Subject;
use crate::languages::ptx::{Listing, Statement, count_matches};
use crate::languages::{IrType, Space};
use crate::shims::emit::kernels::{call_shim, store_result};
use crate::shims::spec::{BodyWriter, Effects, Operand, asm_constraint};

const LOAD: &str = "ld.u8 | ld.s8 | ld.b8";
const STORE: &str = "st.u8 | st.b8";
/// This instruction marks a branch that disappears if LLVM answers a load with a stale value.
const MARKER: &str = "pmevent";

#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "snake_case")]
enum Shape {
    /// A store, the call in one arm, and a store to the same place.
    StoreBefore,
    /// The call in a loop, with loads of global and shared memory that nothing else writes.
    Loop,
    /// Accesses before and after the call, through its own pointers, which are `noalias`.
    OwnPointers,
    /// The call, a store through each of its pointers, a wait for it, and a load from there.
    Asynchronous,
    /// A store through the shim's argument, one through the pointer that it returns, and a load through the argument.
    ReturnedPointer,
    /// Only one arm of a branch uses the result.
    OneArm,
}

pub(super) struct Caller<'a> {
    subject: Subject<'a>,
    shape: Shape,
}

pub(super) fn callers(subject: Subject) -> impl Iterator<Item = Caller> {
    let (variant, lowering) = (subject.variant, subject.choice.lowering(subject.variant));
    let effects @ Effects { memory, reads, noreturn, convergent, .. } = subject.cell.shim.effects;
    // LLVM may rightly optimise a lowering whose body it can see.
    let (is_opaque, has_pointers) = (lowering.is_one_call(), pointers(subject).next().is_some());
    let shapes = [
        (Shape::StoreBefore, is_opaque && !has_pointers && (memory || reads)),
        (Shape::Loop, is_opaque && effects.has_side_effects() && !noreturn),
        (Shape::OwnPointers, is_opaque && has_pointers && (memory || reads)),
        (Shape::Asynchronous, is_opaque && has_pointers && memory && instruction(subject).contains("async")),
        (Shape::ReturnedPointer, has_pointers && matches!(variant.returns(), IrType::Pointer(0 | 1 | 3))),
        (Shape::OneArm, is_opaque && convergent && !variant.results.is_empty()),
    ];
    shapes.into_iter().filter(|(_, applies)| *applies).map(move |(shape, _)| Caller { subject, shape })
}

/// The parameters that can be stored through, as operands.
fn pointers(subject: Subject<'_>) -> impl Iterator<Item = String> {
    let is_writable = |space| !matches!(space, Space::Constant | Space::Tensor);
    let writable = subject.variant.params.iter().filter(move |it| it.ty.space().is_some_and(is_writable));
    writable.map(|param| format!("{} %{}", param.ty.ir(), param.name))
}

/// The pattern that stands for the shim in the PTX.
fn instruction(subject: Subject<'_>) -> &str {
    &subject.choice.lowering(subject.variant).cases[0].expectations.expect[0]
}

impl Caller<'_> {
    fn name(&self) -> String {
        format!("{}_caller_{}", self.subject.variant.symbol, self.shape)
    }

    /// Whether the caller has accesses of its own that the shim must order, since it is not told of that memory.
    fn orders_all_memory(&self) -> bool {
        self.subject.cell.shim.effects.memory && pointers(self.subject).next().is_none()
    }

    pub(super) fn to_ir(&self) -> String {
        let (variant, name) = (self.subject.variant, self.name());
        let mut params =
            vec!["ptr addrspace(1) %kernel.out, ptr addrspace(1) %kernel.cell, i8 %kernel.side".to_owned()];
        let mut operands = Vec::new();
        for param in &variant.params {
            let (ty, constant) = (param.ty.ir(), variant.value_of(&param.name, &variant.combinations[0]));
            let promise = if param.ty.space().is_some() { " noalias align 16 dereferenceable(16)" } else { "" };
            params.extend(constant.is_none().then(|| format!("{ty}{promise} %{}", param.name)));
            operands.push(Operand { ty, value: constant.map_or(format!("%{}", param.name), |it| it.to_string()) });
        }
        let mut writer = BodyWriter::default();
        self.write_body(&mut writer, operands);
        let shared = (self.shape == Shape::Loop && self.orders_all_memory())
            .then(|| format!("@{name}_shared = internal addrspace(3) global [256 x i8] undef\n"));
        let (shared, params) = (shared.unwrap_or_default(), params.join(", "));
        format!("{shared}define void @{name}({params}) convergent {{\nentry:\n{}\n  ret void\n}}\n", writer.finish())
    }

    fn write_body(&self, writer: &mut BodyWriter, operands: Vec<Operand>) {
        let (variant, pointers) = (self.subject.variant, Vec::from_iter(pointers(self.subject)));
        let call = |writer: &mut BodyWriter| call_shim(writer, variant, "%kernel.result", operands.clone());
        let keep_result = |writer: &mut BodyWriter| store_result(writer, &variant.returns(), "%kernel.result", 1);
        let store_all = |writer: &mut BodyWriter, value: u8| {
            pointers.iter().for_each(|pointer| writer.instruction(format!("store i8 {value}, {pointer}")));
        };
        let load = |writer: &mut BodyWriter, pointer: &str| {
            let byte = writer.define("%kernel", "byte", format!("load i8, {pointer}"));
            let wide = writer.define(&byte, "wide", format!("zext i8 {byte} to i32"));
            writer.instruction(format!("store volatile i32 {wide}, ptr addrspace(1) %kernel.out"));
            byte
        };
        let only_if = |writer: &mut BodyWriter, condition: String, arm: &dyn Fn(&mut BodyWriter)| {
            let condition = writer.define("%kernel", "condition", condition);
            writer.instruction(format!("br i1 {condition}, label %kernel.arm, label %kernel.join"));
            writer.label("kernel.arm");
            arm(writer);
            writer.instruction("br label %kernel.join");
            writer.label("kernel.join");
        };
        let on_one_side = || "icmp eq i8 %kernel.side, 0".to_owned();
        match self.shape {
            Shape::StoreBefore => {
                writer.instruction("store i8 1, ptr addrspace(1) %kernel.cell");
                only_if(writer, on_one_side(), &|writer| {
                    call(writer);
                    let result = writer.split(&variant.returns(), "%kernel.result").into_iter().next();
                    // This use of the result keeps a shim that only reads from being removed.
                    if let Some(Operand { ty, value }) = result {
                        let class = asm_constraint(&ty);
                        let attributes = Effects { volatile: true, ..Effects::default() }.attributes().join(" ");
                        writer.instruction(format!(
                            "call void asm sideeffect \"\", \"{class}\"({ty} {value}) {attributes}"
                        ));
                    }
                });
                writer.instruction("store i8 2, ptr addrspace(1) %kernel.cell");
            }
            Shape::Loop => self.write_loop(writer, &call),
            Shape::OwnPointers => {
                store_all(writer, 1);
                call(writer);
                pointers.iter().for_each(|pointer| drop(load(writer, pointer)));
                store_all(writer, 2);
                keep_result(writer);
            }
            Shape::Asynchronous => {
                call(writer);
                store_all(writer, 1);
                writer.instruction("call void asm sideeffect \"\", \"~{memory}\"()");
                pointers.iter().for_each(|pointer| drop(load(writer, pointer)));
            }
            Shape::ReturnedPointer => {
                store_all(writer, 1);
                call(writer);
                writer.instruction(format!("store i8 2, {} %kernel.result", variant.returns()));
                let bytes = pointers.iter().map(|pointer| load(writer, pointer)).collect::<Vec<_>>().into_iter();
                let all = bytes.fold("0".to_owned(), |all, it| writer.define(&it, "all", format!("or i8 {all}, {it}")));
                only_if(writer, format!("icmp ne i8 {all}, 1"), &|writer| {
                    writer.instruction(format!("call void asm sideeffect \"{MARKER} 1;\", \"\"()"));
                });
            }
            Shape::OneArm => {
                call(writer);
                only_if(writer, on_one_side(), &keep_result);
            }
        }
    }

    /// Nothing in the loop stores, so only the shim can keep the loads in it.
    fn write_loop(&self, writer: &mut BodyWriter, call: &dyn Fn(&mut BodyWriter)) {
        let shared = format!("ptr addrspace(3) @{}_shared", self.name());
        if self.orders_all_memory() {
            writer.instruction(format!("%kernel.own = getelementptr i8, {shared}, i8 %kernel.side"));
            writer.instruction("store i8 %kernel.side, ptr addrspace(3) %kernel.own");
        }
        writer.instruction("br label %kernel.loop");
        writer.label("kernel.loop");
        writer.instruction("%kernel.sum = phi i8 [ 1, %entry ], [ %kernel.next, %kernel.loop ]");
        call(writer);
        let mut sum = writer.define("%kernel.sum", "scaled", "mul i8 %kernel.sum, %kernel.side".to_owned());
        if self.orders_all_memory() {
            for pointer in ["ptr addrspace(1) %kernel.cell", &shared] {
                let byte = writer.define("%kernel", "byte", format!("load i8, {pointer}"));
                sum = writer.define("%kernel.sum", "more", format!("add i8 {sum}, {byte}"));
            }
        }
        writer.instruction(format!("%kernel.next = xor i8 {sum}, 3"));
        writer.instruction("%kernel.again = icmp ne i8 %kernel.next, 0");
        writer.instruction("br i1 %kernel.again, label %kernel.loop, label %kernel.done");
        writer.label("kernel.done");
    }

    pub(super) fn problem(&self, module: &Listing) -> Option<String> {
        let Some(function) = module.function(&self.name()) else {
            return Some(format!("`{}` is missing from the PTX", self.name()));
        };
        let (body, shim) = (&function.body[..], instruction(self.subject));
        let matches = |pattern: &str, statement: &Statement| matches!(statement, Statement::Instruction(found) if count_matches(pattern, &[found]) > 0);
        let count = |pattern: &str, part: &[Statement]| part.iter().filter(|it| matches(pattern, it)).count();
        // A missing instruction is reported for the plain kernel, and not here.
        let is_shim = |statement: &Statement| matches(shim, statement) && !matches("ld.param", statement);
        let (before, after) = body.split_at(body.iter().position(is_shim)?);
        let from_first_label = || body.iter().skip_while(|statement| !matches!(statement, Statement::Label(_)));
        let (effects, pointers) = (self.subject.cell.shim.effects, pointers(self.subject).count());
        let fault = match self.shape {
            Shape::StoreBefore if count(STORE, body) < 2 => {
                "lets LLVM drop a store before it that is overwritten later"
            }
            Shape::Loop if !from_first_label().any(is_shim) => "is hoisted out of a loop",
            Shape::Loop if self.orders_all_memory() && count(LOAD, after) < 2 => "lets LLVM hoist a load above it",
            Shape::OwnPointers if count(STORE, before) == 0 && (!effects.memory || count(LOAD, after) == 0) => {
                "lets LLVM assume that it does not touch the memory behind its pointers"
            }
            Shape::Asynchronous if count(LOAD, after) < pointers => {
                "lets LLVM assume that it is done with its pointers when it returns"
            }
            Shape::ReturnedPointer if count(MARKER, body) == 0 => {
                "lets LLVM assume that the pointer which it returns does not alias its argument"
            }
            Shape::OneArm if count("bra", before) > 0 => "is sunk into the only branch that uses its result",
            _ => return None,
        };
        Some(format!("`{}` {fault}; write it as inline PTX", self.subject.variant.symbol))
    }
}
