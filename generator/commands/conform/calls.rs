//! The operations that carry a value of any type from one place to another: parameters, results, branches and initial
//! values.
//!
//! Callees are `weak`, so that the optimiser can neither inline them nor change their signatures.

use super::chain::{Operand, Passing};
use super::constant::Constant;
use super::kernel::layout;
use super::memory::COPY;
use super::operation::Operation;
use crate::languages::ir::Type;
use fastrand::Rng;
use num_traits::Zero;

/// A direct call that passes and returns the value. A byte is passed first, so that the value needs padding.
pub fn direct(ty: &Type) -> Operation {
    let callee = "define weak $T @$g(i8 %first, $T %value) {\nret $T %value\n}";
    Operation::of_values("call", ty, &[ty], "$r = call $T @$g(i8 1, $T $0)", &[callee]).lanewise().weighing(1)
}

pub fn calls(ty: &Type) -> Vec<Operation> {
    let (size, align) = (layout().store_size(ty), layout().align(ty).min(16));
    let chooser = |name| format!("define weak $T @$g_{name}($T %first, $T %second) {{\nret $T %{name}\n}}");
    let indirect = "$r.callee = select i1 $2, ptr @$g_first, ptr @$g_second\n$r = call $T $r.callee($T $0, $T $1)";
    let variadic = [
        "declare void @llvm.va_start(ptr)",
        "declare void @llvm.va_end(ptr)",
        "define weak $T @$g(i32 %fixed, ...) {\n%list = alloca ptr\ncall void @llvm.va_start(ptr %list)\n\
         %skipped = va_arg ptr %list, i32\n%value = va_arg ptr %list, $T\ncall void @llvm.va_end(ptr %list)\nret $T %value\n}",
    ];
    // A front end copies a union this way, and relies on its padding.
    let copy = |to, from| format!("call void @llvm.memcpy.p0.p0.i64(ptr {to}, ptr {from}, i64 {size}, i1 false)");
    let record = format!("ptr byval({ty}) align {align}");
    let receiver = |record: &str| {
        format!("define weak void @$g({record} %record, ptr %to) {{\n{}\nret void\n}}", copy("%to", "%record"))
    };
    let over_aligned = format!("ptr byval({ty}) align 256");
    let aligned_copy = format!("$r.copy = alloca {ty}, align 256\n{}", copy("$r.copy", "$0"));
    let through_pointer =
        format!("$r.callee = load ptr, ptr addrspace(1) @$g_hook\ncall void $r.callee({record} $0, ptr $1)");
    let parameter = |passing| Operand::new(passing, ty.clone());
    let buffer = Operand::buffer(size);
    let mut all = vec![
        direct(ty),
        Operation::of_values(
            "indirect call",
            ty,
            &[ty, ty, &Type::BOOL],
            indirect,
            &[&chooser("first"), &chooser("second")],
        ),
        Operation::of_values("variadic call", ty, &[ty], "$r = call $T (i32, ...) @$g(i32 1, i32 2, $T $0)", &variadic),
        Operation::new(
            "byval call",
            &Type::Void,
            vec![buffer.clone(); 2],
            &format!("call void @$g({record} $0, ptr $1)"),
            &[COPY, &receiver(&record)],
        ),
        Operation::new(
            "over-aligned byval call",
            &Type::Void,
            vec![buffer.clone(); 2],
            &format!("{aligned_copy}\ncall void @$g({over_aligned} $r.copy, ptr $1)"),
            &[COPY, &receiver(&over_aligned)],
        ),
        Operation::new(
            "indirect byval call",
            &Type::Void,
            vec![buffer.clone(); 2],
            &through_pointer,
            &[COPY, &receiver(&record), "@$g_hook = addrspace(1) global ptr @$g"],
        ),
        Operation::new("kernel parameter", ty, vec![parameter(Passing::Parameter)], "$r = freeze $T $0", &[]),
        Operation::new(
            "byval kernel parameter",
            &Type::Void,
            vec![parameter(Passing::Byval), buffer],
            &copy("$1", "$0"),
            &[COPY],
        ),
    ];
    if let Type::Int(..32) = ty {
        all.extend([("signext", "sext"), ("zeroext", "zext")].map(|(attribute, cast)| {
            let callee = format!("define weak {attribute} $t0 @$g($t0 {attribute} %value) {{\nret $t0 %value\n}}");
            let text =
                format!("$r.narrow = call {attribute} $t0 @$g($t0 {attribute} $0)\n$r = {cast} $t0 $r.narrow to $T");
            Operation::of_values(&format!("{attribute} call"), &Type::Int(32), &[ty], &text, &[&callee])
        }));
    }
    all
}

/// Operations that pass a value through `phi`, `switch`, `insertvalue` and `extractvalue`. The volatile store keeps the
/// branch a branch.
pub fn flow(ty: &Type) -> Vec<Operation> {
    let selector = if matches!(ty, Type::Int(3..)) { ty } else { &Type::Int(32) };
    let switch = "switch $t2 $2, label %$l.other [ $t2 0, label %$l.first $t2 1, label %$l.second $t2 3, label %$l.first $t2 -1, label %$l.second ]\n\
        $l.first:\nstore volatile i8 1, ptr $3\nbr label %$l.after\n$l.second:\nbr label %$l.after\n$l.other:\nbr label %$l.after\n\
        $l.after:\n$r = phi $T [ $0, %$l.first ], [ $1, %$l.second ], [ zeroinitializer, %$l.other ]";
    let record = "$r.one = insertvalue { i8, $T } zeroinitializer, $T $0, 1\n$r.two = insertvalue { i8, $T } $r.one, $T $1, 1\n\
        $r.chosen = select i1 $2, { i8, $T } $r.one, { i8, $T } $r.two\n$r = extractvalue { i8, $T } $r.chosen, 1";
    let operands = [ty, ty, selector].map(Operand::loaded).into_iter().chain([Operand::buffer(1)]).collect();
    vec![
        Operation::new("switch", ty, operands, switch, &[]),
        Operation::of_values("insertvalue and extractvalue", ty, &[ty, ty, &Type::BOOL], record, &[]),
    ]
}

/// Loads from variables that hold the type alone, in an array and in a struct, and one that points to it. They are
/// exported and not `constant`, so no load of them is folded.
pub fn initial_values(rng: &mut Rng, ty: &Type) -> Vec<(&'static str, Operation)> {
    let shapes = [
        ("global", 1, ty.clone(), "i32 0"),
        ("shared", 3, ty.clone(), "i32 0"),
        ("array in constant memory", 4, Type::Array(3, ty.clone().into()), "i32 0, i32 2"),
        ("struct", 1, Type::tuple(vec![ty.clone(), ty.clone(), Type::Int(8)]), "i32 0, i32 1"),
    ];
    let mut all = Vec::from_iter(shapes.map(|(detail, space, whole, path)| {
        let pointer = format!("ptr addrspace({space})");
        let text = format!("$r.at = getelementptr $t0, {pointer} @$g, {path}\n$r = load $T, {pointer} $r.at");
        let variable = format!("@$g = addrspace({space}) global $t0 $0");
        let name = if space == 3 { "initial value in shared memory" } else { "initial value" };
        // In shared memory, all zeros stand for no initial value.
        let is_stated = |value: &Constant| space != 3 || value.scalars.iter().any(|bits| !bits.is_zero());
        let value = std::iter::repeat_with(|| Constant::draw(rng, &whole)).find(is_stated).expect("it never ends");
        (detail, Operation::new(name, ty, vec![Operand::Constant(value)], &text, &[&variable]))
    }));
    let variables = [
        "@$g_list = addrspace(1) global $t0 $0",
        "@$g = addrspace(1) global { i8, ptr } { i8 1, ptr getelementptr ($T, ptr addrspacecast (ptr addrspace(1) @$g_list to ptr), i64 1) }",
    ];
    let text = "$r.field = getelementptr i8, ptr addrspace(1) @$g, i64 8\n$r.at = load ptr, ptr addrspace(1) $r.field\n$r = load $T, ptr $r.at";
    let list = Operand::Constant(Constant::draw(rng, &Type::Array(2, ty.clone().into())));
    all.push(("global", Operation::new("address as initial value", ty, vec![list], text, &variables)));
    // Packed, since LLVMs differ on how an `i256` is aligned.
    let ring = "@$g = addrspace(1) global <{ ptr addrspace(1), $T }> <{ ptr addrspace(1) @$g, $T $0 }>, align 8";
    let text = "$r.next = load ptr addrspace(1), ptr addrspace(1) @$g\n\
        $r.at = getelementptr i8, ptr addrspace(1) $r.next, i64 8\n$r = load $T, ptr addrspace(1) $r.at, align 8";
    let value = Operand::Constant(Constant::draw(rng, ty));
    all.push(("global", Operation::new("cycle of initial values", ty, vec![value], text, &[ring])));
    all
}
