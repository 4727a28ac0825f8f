//! Checks what the LangRef says of single functions. generator/tests/eval.rs checks the arithmetic against LLVM's own.

use super::*;
use crate::languages::ir::Module;
use itertools::{Itertools, iproduct};

pub fn run(program: &IrProgram, function: usize) -> Result<RuntimeValue, Stop> {
    closed::run(program, function, 100_000)
}

pub fn shown(value: &RuntimeValue) -> String {
    match value {
        RuntimeValue::Members(members) => members.iter().map(shown).join(" "),
        RuntimeValue::Scalar(scalar) if scalar.is_poison() => "poison".to_owned(),
        RuntimeValue::Scalar(scalar) => {
            let masks = [("undef", scalar.undefined()), ("any", scalar.uncertain())];
            let known = &scalar.bits & !(scalar.undefined() | scalar.uncertain());
            let masks =
                masks.iter().filter(|(_, mask)| !mask.is_zero()).map(|(name, mask)| format!("|{name}:{mask:x}"));
            format!("{known:x}{}", masks.format(""))
        }
    }
}

/// Evaluates a function whose `body` computes `%r`. `others` are further functions.
fn evaluate(attributes: &str, others: &str, ty: &str, body: &str) -> String {
    let text =
        format!("define {ty} @f() {attributes} {{\nentry:\n{}\nret {ty} %r\n}}\n{others}", body.replace("; ", "\n"));
    run(&IrProgram::new(&Module::parse(&text).unwrap(), &|_| None), 0)
        .map_or_else(|stop| format!("{stop:?}"), |value| shown(&value))
}

fn check_with(attributes: &str, others: &str, ty: &str, body: &str, expected: &str) {
    assert_eq!(evaluate(attributes, others, ty, body), expected, "{body}");
}

fn check(ty: &str, body: &str, expected: &str) {
    check_with("", "", ty, body, expected);
}

#[test]
fn flags_give_poison_just_where_they_are_broken() {
    for (operation, expected) in [
        ("add nsw i8 127, 1", "poison"),
        ("add nuw i8 127, 1", "80"),
        ("sub nuw i8 0, 1", "poison"),
        ("mul nsw i8 -128, -1", "poison"),
        ("shl nsw i8 -1, 7", "80"),
        ("shl nsw i8 1, 7", "poison"),
        ("shl nuw i8 2, 7", "poison"),
        ("lshr i8 1, 8", "poison"),
        ("ashr exact i8 -3, 1", "poison"),
        ("udiv exact i8 7, 2", "poison"),
        ("or disjoint i8 3, 1", "poison"),
        ("trunc nuw i16 256 to i8", "poison"),
        ("trunc nsw i16 -1 to i8", "ff"),
        ("zext nneg i4 -1 to i8", "poison"),
        ("fptoui float 256.0 to i8", "poison"),
        ("fptoui float -0.5 to i8", "0"),
    ] {
        check("i8", &format!("%r = {operation}"), expected);
    }
}

/// A vector of one lane takes the general path, so each scalar instruction is compared with its one-lane form.
#[test]
fn the_fast_path_agrees_with_the_general_one() {
    let binary = "add,add nsw,add nuw,sub nsw,sub nuw,mul nsw,mul nuw,shl nsw,shl nuw,lshr exact,ashr,ashr exact,or disjoint,\
                  udiv exact,sdiv,sdiv exact,urem,srem,icmp slt,icmp samesign ult";
    /// Writes an instruction and its result's type, given a way to write types and one to write constants.
    type Writer<'a> = dyn Fn(&dyn Fn(&str) -> String, &dyn Fn(&str, &str) -> String) -> (String, String) + 'a;
    let agree = |instruction: &Writer| {
        let scalar = instruction(&str::to_owned, &|_, value| value.to_owned());
        let vector = instruction(&|ty| format!("<1 x {ty}>"), &|ty, value| format!("<{ty} {value}>"));
        let general = evaluate("", "", &vector.0, &format!("%r = {}", vector.1));
        check(&scalar.0, &format!("%r = {}", scalar.1), &general);
    };
    for width in [1u32, 5, 32, 64] {
        let (ty, top) = (format!("i{width}"), 1i128 << (width - 1));
        let values = [0, 1, 2, 4, -1, -2, top - 1, -top].into_iter().filter(|it| (-top..top).contains(it));
        let values = values.map(|value| value.to_string()).collect_vec();
        for (op, a, b) in iproduct!(binary.split(','), &values, &values) {
            let result = if op.starts_with("icmp") { "i1" } else { &ty };
            agree(&|shape, value| (shape(result), format!("{op} {} {}, {}", shape(&ty), value(&ty, a), value(&ty, b))));
        }
        let casts = [("trunc nuw", "i1"), ("trunc nsw", "i2"), ("sext", "i64"), ("zext nneg", "i64")];
        if !matches!(width, 5 | 32) {
            continue;
        }
        for ((op, to), a) in iproduct!(casts, &values) {
            agree(&|shape, value| (shape(to), format!("{op} {} {} to {}", shape(&ty), value(&ty, a), shape(to))));
        }
    }
    for (op, ty, to, a) in
        iproduct!(["sitofp", "uitofp", "uitofp nneg"], ["i32", "i64"], ["float", "double"], ["-1", "16777217"])
    {
        agree(&|shape, value| (shape(to), format!("{op} {} {} to {}", shape(ty), value(ty, a), shape(to))));
    }
    let floats =
        ["0.0", "-0.0", "3.0", "0x36A0000000000000", "0x3FD5555560000000", "0x47EFFFFFE0000000", "0x7FF0000000000000"];
    for (op, ty, a, b) in
        iproduct!(["fadd", "fsub", "fmul", "fmul contract", "fdiv"], ["float", "double"], floats, floats)
    {
        agree(&|shape, value| (shape(ty), format!("{op} {} {}, {}", shape(ty), value(ty, a), value(ty, b))));
    }
}

#[test]
fn an_uncertain_float_stays_so_through_memory_phis_and_sums() {
    for (ty, mask) in [("float", "ffffffff"), ("double", "ffffffffffffffff")] {
        let third = if ty == "float" { "0x3FD5555560000000" } else { "0x3FD5555555555555" };
        let body = format!(
            "%p = alloca {ty}; %a = fmul contract {ty} {third}, 5.0; store {ty} %a, ptr %p; %b = load {ty}, ptr %p; \
             br label %next; next:; %c = phi {ty} [%b, %entry]; %r = fadd {ty} %c, 1.0"
        );
        check(ty, &body, &format!("0|any:{mask}"));
    }
}

#[test]
fn an_exponent_is_signed_at_its_own_width() {
    for (ty, exponent, expected) in
        [("i8", "-1", "3f800000"), ("i16", "-1", "3f800000"), ("i64", "4294967296", "7f800000")]
    {
        let declared = format!("declare float @llvm.ldexp.f32.{ty}(float, {ty})");
        check_with(
            "",
            &declared,
            "float",
            &format!("%r = call float @llvm.ldexp.f32.{ty}(float 2.0, {ty} {exponent})"),
            expected,
        );
    }
}

#[test]
fn bytes_are_read_as_integers_and_cast_to_pointers() {
    let body = "%p = alloca i32, align 16; store i32 7, ptr %p; %q = getelementptr i8, ptr %p, i64 3; \
                %b = bitcast ptr %q to <8 x b8>; %w = bitcast <8 x b8> %b to b64; %s = bitcast b64 %w to ptr; \
                %m = call ptr @llvm.ptrmask.p0.i64(ptr %s, i64 -16); %r = load b32, ptr %m";
    check_with("", "declare ptr @llvm.ptrmask.p0.i64(ptr, i64)", "b32", body, "7");
}

#[test]
fn undef_is_tracked_by_bit_and_poison_by_lane_even_through_memory() {
    check("i8", "%a = and i8 undef, 15; %r = or i8 %a, 3", "3|undef:c");
    check("i8", "%r = and i8 poison, 0", "poison");
    check("i8", "%r = freeze i8 poison", "0|any:ff");
    check("i8", "%r = select i1 true, i8 1, i8 poison", "1");
    let stored = "%p = alloca i32; store <2 x i8> <i8 7, i8 poison>, ptr %p";
    check("<4 x i8>", &format!("{stored}; %r = load <4 x i8>, ptr %p"), "7 poison 0|undef:ff 0|undef:ff");
    check("i16", &format!("{stored}; %r = load i16, ptr %p"), "poison");
    check("i8", "%r = bitcast <8 x i1> <i1 1, i1 0, i1 undef, i1 0, i1 0, i1 0, i1 0, i1 1> to i8", "81|undef:4");
}

#[test]
fn undefined_behaviour_ends_the_run() {
    for (body, cause) in [
        ("%r = sdiv i8 -128, -1", "a division that overflows"),
        ("%r = urem i8 1, 0", "division by zero"),
        ("%p = alloca i8; %q = getelementptr i8, ptr %p, i64 1; %r = load i8, ptr %q", "an access outside any object"),
        (
            "%p = alloca i32, align 4; %q = getelementptr i8, ptr %p, i64 1; %r = load i8, ptr %q, align 2",
            "a misaligned access",
        ),
        ("%p = alloca i8; %r = load i8, ptr %p, !noundef !{}", "poison or undef where `noundef` forbids it"),
        ("br i1 undef, label %a, label %a; a:; %r = add i8 0, 0", "a branch or an address that is poison or undef"),
        (
            "%p = alloca i8; %q = getelementptr inbounds i8, ptr %p, i64 2; %s = getelementptr i8, ptr %q, i64 -2; %r = load i8, ptr %s",
            "a branch or an address that is poison or undef",
        ),
    ] {
        check("i8", body, &format!("Undefined({cause:?})"));
    }
}

#[test]
fn endless_loops_recursion_and_huge_values_run_out_of_budget() {
    check("i8", "br label %a; a:; br i1 true, label %a, label %b; b:; %r = add i8 0, 0", "Endless");
    let counting =
        "br label %a; a:; %n = phi i32 [0, %entry], [%r, %a]; %r = add i32 %n, 1; br i1 true, label %a, label %b; b:";
    check("i32", counting, "OverBudget");
    check("i8", "%r = call i8 @f()", "OverBudget");
    check("i8", "%p = alloca i8, i64 -1; %r = add i8 0, 0", "OverBudget");
    check("i8", "%r = extractvalue [4000000000 x i8] zeroinitializer, 0", "OverBudget");
}

#[test]
fn floats_are_uncertain_just_where_several_results_are_right() {
    let third = "0x3FD5555560000000";
    check("float", &format!("%r = fmul float {third}, 3.0"), "3f800000");
    check("float", &format!("%r = fmul contract float {third}, 3.0"), "0|any:ffffffff");
    check("float", "%r = fmul contract float 1.5, 3.0", "40900000");
    check("float", "%r = fadd fast float 2.0, 3.0", "40a00000");
    check("float", "%r = fdiv arcp float 6.0, 3.0", "0|any:ffffffff");
    check("float", "%r = fsub nsz float 1.0, 1.0", "0|any:80000000");
    check("float", "%r = fdiv float 0.0, 0.0", "7fc00000|any:803fffff");
    check("float", "%r = fdiv nnan float 0.0, 0.0", "poison");
    check("i1", "%n = fdiv float 0.0, 0.0; %r = fcmp uno float %n, 0.0", "1");
    check("float", "%z = fsub nsz float 1.0, 1.0; %r = fadd float %z, 1.0", "3f800000");
    let halved = "%r = fmul float 0x3810000000000000, 0.5";
    check("float", halved, "400000");
    check_with(r#""denormal-fp-math-f32"="preserve-sign,preserve-sign""#, "", "float", halved, "0|any:80400000");
}

#[test]
fn a_callee_gets_its_own_copy_of_a_byval_argument_and_its_variadic_ones_in_order() {
    let callee = "declare void @llvm.va_start(ptr)
        define i64 @g(ptr byval(i8) %p, ...) {
          store i8 0, ptr %p
          %list = alloca ptr
          call void @llvm.va_start(ptr %list)
          %first = va_arg ptr %list, i32
          %second = va_arg ptr %list, i64
          ret i64 %second
        }";
    let body = "%p = alloca i8; store i8 1, ptr %p; %v = call i64 (ptr, ...) @g(ptr byval(i8) %p, i32 2, i64 48); \
                %b = load i8, ptr %p; %w = zext i8 %b to i64; %r = add i64 %v, %w";
    check_with("", callee, "i64", body, "31");
}

#[test]
fn a_relative_load_adds_a_signed_entry_to_the_address_of_its_table() {
    let body = "%table = alloca [2 x i32]; store [2 x i32] [i32 5, i32 -8], ptr %table; \
        %target = call ptr @llvm.load.relative.i32(ptr %table, i32 4); \
        %from = ptrtoint ptr %table to i64; %to = ptrtoint ptr %target to i64; %r = sub i64 %to, %from";
    check_with("", "declare ptr @llvm.load.relative.i32(ptr, i32)", "i64", body, "fffffffffffffff8");
}
