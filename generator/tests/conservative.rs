//! The conservative forms compute what the original does. The judge is LLVM's constant folder.

use crate::rewriting::Form;
use crate::rewriting::for_tests::rewrite;
use crate::rewriting::for_tests::{LoadedModule, Opcode, Value};
use itertools::{Itertools, iproduct};

fn with_module(text: &str, test: impl FnOnce(&LoadedModule)) {
    super::rustc_llvm::with_module(text, test).unwrap_or_else(|why| panic!("{why}"));
}

/// The arguments of the calls of `@observe`, once `@f` is inlined and folded. Opaque copies are taken out first.
fn folded<'c>(module: &LoadedModule<'c>) -> Vec<Value<'c>> {
    let copies = module.instructions().into_iter().filter(|call| call.callee().is_some_and(Value::is_inline_assembly));
    copies.for_each(|copy| copy.replace_with(copy.arguments()[0]));
    module.run_passes("always-inline,function(scalarizer,sroa,instsimplify,gvn,instsimplify)").unwrap();
    let calls = module.function("caller").unwrap().instructions().into_iter();
    calls.filter(|call| call.callee() == module.function("observe")).flat_map(Value::arguments).collect()
}

/// Checks that every conservative form keeps the results of `body`, which computes `%r` from `%a`, `%b` and `%c`. Each
/// operand is a `<2 x lane>`, and `%r` is such a vector or a struct of them.
fn assert_same_results(lane: &str, values: &[String], result: &str, body: &str) {
    let vector = format!("<2 x {lane}>");
    let calls = iproduct!(values, values).zip(values.iter().rev().cycle().step_by(5)).map(|((a, b), c)| {
        let pair = |x, y| format!("{vector} <{lane} {x}, {lane} {y}>");
        format!("call void @f({}, {}, {})", pair(a, b), pair(b, c), pair(c, a))
    });
    let observe = |(index, ty): (usize, &str)| {
        let field = if result.starts_with('{') {
            format!("extractvalue {result} %r, {index}")
        } else {
            format!("bitcast {ty} %r to {ty}")
        };
        let element = ty.trim_start_matches("<2 x ").trim_end_matches('>');
        let lane = |lane| {
            format!(
                "%r{index}.{lane} = extractelement {ty} %r{index}, i32 {lane}\ncall void (...) @observe({element} %r{index}.{lane})"
            )
        };
        format!("%r{index} = {field}\n{}\n{}", lane(0), lane(1))
    };
    let observed = result.trim_matches(['{', '}']).split(", ").enumerate().map(observe).join("\n");
    let text = format!(
        "declare void @observe(...)\n\
         define void @f({vector} %a, {vector} %b, {vector} %c) alwaysinline {{\n{body}\n{observed}\nret void\n}}\n\
         define void @caller() {{\n{}\nret void\n}}",
        calls.format("\n")
    );
    with_module(&text, |original| {
        let expected = folded(original);
        assert!(expected.iter().all(|value| value.is_literal()), "LLVM does not fold {body}");
        assert!(expected.iter().any(|value| !value.is_undefined()), "always poison: {body}");
        for form in [Form::Lanes, Form::Opaque, Form::Widened] {
            let module = original.sibling(&text).unwrap();
            rewrite(&module, &["f".to_owned()], form).unwrap();
            let found = folded(&module);
            assert_eq!(found.len(), expected.len());
            let wrong = expected.iter().zip(&found).position(|(old, new)| old != new && !old.is_undefined());
            assert_eq!(wrong, None, "{form:?} changes {body}");
        }
    });
}

fn edge_integers(bits: u32) -> Vec<String> {
    let (least, wrap) = (-1_i128 << (bits - 1), |value: i128| value << (128 - bits) >> (128 - bits));
    let values = [0, 1, -1, 3, bits.into(), least, !least, 0x1234_5678_9abc_def5];
    values.into_iter().map(wrap).unique().map(|value| value.to_string()).collect()
}

const WIDTHS: [u32; 8] = [1, 7, 8, 16, 24, 48, 64, 128];

#[test]
fn integer_instructions_keep_their_results() {
    for bits in WIDTHS {
        let (lane, ty, values) = (format!("i{bits}"), format!("<2 x i{bits}>"), edge_integers(bits));
        let check = |result: &str, body: String| assert_same_results(&lane, &values, result, &body);
        for opcode in "add sub mul udiv sdiv urem srem shl lshr ashr and or xor".split(' ') {
            check(&ty, format!("%r = {opcode} {ty} %a, %b"));
        }
        for predicate in ["eq", "ult", "uge", "slt", "sge"] {
            check(&ty, format!("%is = icmp {predicate} {ty} %a, %b\n%r = select <2 x i1> %is, {ty} %b, {ty} %c"));
        }
        for other in WIDTHS.into_iter().filter(|other| *other != bits) {
            for cast in if other < bits { &["trunc"][..] } else { &["zext", "sext"] } {
                check(&format!("<2 x i{other}>"), format!("%r = {cast} {ty} %a to <2 x i{other}>"));
            }
        }
        for (cast, float) in iproduct!(["sitofp", "uitofp"], ["half", "bfloat", "double"]) {
            check(&format!("<2 x {float}>"), format!("%r = {cast} {ty} %a to <2 x {float}>"));
        }
    }
}

#[test]
fn integer_intrinsics_keep_their_results() {
    for bits in WIDTHS {
        let (lane, ty, values) = (format!("i{bits}"), format!("<2 x i{bits}>"), edge_integers(bits));
        let check = |names: &str, result: &str, others: &str| {
            for name in names.split(' ') {
                assert_same_results(
                    &lane,
                    &values,
                    result,
                    &format!("%r = call {result} @llvm.{name}({ty} %a{others})"),
                );
            }
        };
        let (second, with_flag) = (format!(", {ty} %b"), format!("{{{ty}, <2 x i1>}}"));
        check(if bits % 16 == 0 { "ctpop bitreverse bswap" } else { "ctpop bitreverse" }, &ty, "");
        check("abs ctlz cttz", &ty, ", i1 false");
        check("smin smax umin umax sadd.sat ssub.sat uadd.sat usub.sat", &ty, &second);
        check("scmp ucmp", "<2 x i8>", &second);
        check("fshl fshr", &ty, &format!("{second}, {ty} %c"));
        for verb in ["sadd", "ssub", "smul", "uadd", "usub", "umul"] {
            check(&format!("{verb}.with.overflow"), &with_flag, &second);
        }
        for verb in ["add", "xor", "smin", "umax"] {
            let body = format!(
                "%one = call {lane} @llvm.vector.reduce.{verb}({ty} %a)\n%r = insertelement {ty} %b, {lane} %one, i1 true"
            );
            assert_same_results(&lane, &values, &ty, &body);
        }
    }
}

#[test]
fn floating_point_operations_keep_their_results() {
    let values =
        ["0.0", "-0.0", "-1.0", "1.5", "127.5", "-128.5", "256.0", "-65504.0", "0x7FF0000000000000"].map(String::from);
    let with_nan = [&values[..], &["0x7FF8000000000000".to_owned()]].concat();
    for lane in ["half", "float"] {
        let ty = format!("<2 x {lane}>");
        for body in [
            "fadd T %a, %b",
            "fmul T %a, %b",
            "fneg T %a",
            "call T @llvm.fabs(T %a)",
            "call T @llvm.copysign(T %a, T %b)",
        ] {
            assert_same_results(lane, &values[..8], &ty, &format!("%r = {}", body.replace('T', &ty)));
        }
        assert_same_results(lane, &with_nan, "<2 x i1>", &format!("%r = fcmp ult {ty} %a, %b"));
        for (cast, bits) in iproduct!(["fptosi", "fptoui"], [1, 8, 32, 48]) {
            let result = format!("<2 x i{bits}>");
            assert_same_results(lane, &with_nan, &result, &format!("%r = {cast} {ty} %a to {result}"));
            assert_same_results(lane, &with_nan, &result, &format!("%r = call {result} @llvm.{cast}.sat({ty} %a)"));
        }
    }
}

#[test]
fn lanes_keep_their_places() {
    for body in [
        "%r = shufflevector <2 x i24> %a, <2 x i24> %b, <2 x i32> <i32 3, i32 0>",
        "%at = extractelement <2 x i24> %c, i8 1\n%one = extractelement <2 x i24> %a, i24 %at\n\
         %r = insertelement <2 x i24> %b, i24 %one, i24 %at",
        "%x = bitcast <2 x i24> %a to <6 x i8>\n%y = add <6 x i8> %x, <i8 1, i8 2, i8 3, i8 4, i8 5, i8 6>\n\
         %r = bitcast <6 x i8> %y to <2 x i24>",
        "%x = insertvalue {i8, [2 x <2 x i24>]} zeroinitializer, <2 x i24> %a, 1, 1\n\
         %y = extractvalue {i8, [2 x <2 x i24>]} %x, 1\n%r = extractvalue [2 x <2 x i24>] %y, 1",
        "%p = alloca i64\nstore i64 0, ptr %p\nstore <2 x i24> %a, ptr %p, align 2\n\
         %x = load i48, ptr %p, align 1\n%r = bitcast i48 %x to <2 x i24>",
    ] {
        assert_same_results("i24", &edge_integers(24), "<2 x i24>", body);
    }
}

#[test]
fn accesses_are_split_in_place_with_the_alignment_of_each_piece() {
    let text = "define void @f(ptr %p, ptr %q) {
        %v = load { <4 x i1>, <2 x i32>, i16 }, ptr %p, align 2
        store volatile <2 x i32> zeroinitializer, ptr %p, align 8
        store { <4 x i1>, <2 x i32>, i16 } %v, ptr %q, align 16
        ret void
    }";
    with_module(text, |module| {
        rewrite(module, &["f".to_owned()], Form::Lanes).unwrap();
        let describe = |access: Value| match access.opcode()? {
            Opcode::LOAD => Some(format!("load {} {}", access.ty(), access.access_alignment())),
            Opcode::STORE => Some(format!("store {} {}", access.operands()[0].ty(), access.access_alignment())),
            _ => None,
        };
        assert_eq!(
            module.instructions().into_iter().filter_map(describe).join(", "),
            "load i8 2, load i16 2, load i16 2, load i16 2, load i16 2, load i16 2, store <2 x i32> 8, \
             store i8 16, store i32 8, store i32 4, store i16 16"
        );
    });
}

#[test]
fn callees_and_variables_are_rewritten_and_other_functions_are_not() {
    let text = "@target = global i8 0
        @table = global { half, ptr, <3 x i16>, i16 } { half 1.5, ptr @target, <3 x i16> <i16 1, i16 2, i16 3>, i16 77 }
        define i32 @callee(ptr byval({ i32, double }) %u) {\n%x = load i32, ptr @table\n%y = add i32 %x, 1\nret i32 %y\n}
        define i32 @f(ptr %u) {\n%x = call i32 @callee(ptr byval({ i32, double }) %u)\nret i32 %x\n}
        define i32 @other(i32 %x) {\n%y = add i32 %x, 1\nret i32 %y\n}";
    with_module(text, |module| {
        assert_eq!(rewrite(module, &["absent".to_owned()], Form::Lanes), Err("the module has no `absent`".to_owned()));
        rewrite(module, &["f".to_owned()], Form::Unoptimised).unwrap();
        let (callee, other) = (module.function("callee").unwrap(), module.function("other").unwrap());
        assert!(callee.has_attribute("optnone") && !other.has_attribute("optnone"));
        assert_eq!(other.instructions().len(), 2);
        assert_eq!(callee.by_value_type(0).unwrap().to_string(), "[2 x i64]");
        let initial = r#"[8 x i8] c"\00>\00\00\00\00\00\00", ptr @target, [16 x i8] c"\01\00\02\00\03\00\00\00M\00\00"#;
        assert!(module.to_text().contains(initial), "{}", module.to_text());
    });
}
