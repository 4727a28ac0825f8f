//! Checks the evaluator's arithmetic against LLVM's constant folder.

use super::rustc_llvm::with_module;
use crate::execution::eval::{Integer, IrProgram, RuntimeValue, Stop, tests::run, tests::shown};
use crate::languages::ir::Module;
use itertools::{Itertools, iproduct};

/// Compares the evaluator with LLVM. Each body computes `%r`, of the type beside it. Returns how many values were
/// compared.
fn compare(declarations: &str, bodies: &[(String, String)]) -> usize {
    let define = |(index, (ty, body)): (usize, &(String, String))| {
        format!("define {ty} @f{index}() {{\n{body}\nret {ty} %r\n}}")
    };
    let text = format!("{}\n{declarations}", bodies.iter().enumerate().map(define).join("\n"));
    let listings = with_module(&text, |module| {
        let before = module.to_text();
        module.run_passes("instsimplify").unwrap();
        [before, module.to_text()]
    });
    let [original, folded] = listings.unwrap().map(|text| Module::parse(&text).unwrap());
    let [before, after] = [&original, &folded].map(|module| IrProgram::new(module, &|_| None));
    let is_compared = |index: &usize| {
        let is_folded = matches!(&folded.functions[*index].body, Some(Ok(body)) if body.instructions().count() == 1);
        let ours = match run(&before, *index) {
            Ok(ours) if is_folded => ours,
            Ok(_) | Err(Stop::Undefined(_)) => return false,
            Err(stop) => panic!("{}: {stop:?}", bodies[*index].1),
        };
        let theirs = run(&after, *index).unwrap();
        assert!(refines(&theirs, &ours), "{}: {}, and LLVM has {}", bodies[*index].1, shown(&ours), shown(&theirs));
        !ours.scalar().is_poison()
    };
    (0..bodies.len()).filter(is_compared).count()
}

fn refines(theirs: &RuntimeValue, ours: &RuntimeValue) -> bool {
    match (theirs, ours) {
        (RuntimeValue::Scalar(theirs), RuntimeValue::Scalar(ours)) => {
            let open = ours.undefined() | ours.uncertain();
            ours.is_poison()
                || (!theirs.is_poison() && (((&theirs.bits ^ &ours.bits) | theirs.undefined()) & !open).is_zero())
        }
        _ => theirs.members().iter().zip(ours.members()).all(|(theirs, ours)| refines(theirs, ours)),
    }
}

/// Expands patterns into bodies and declarations. A pattern is an instruction or a call, in which `A`, `B` and `C`
/// stand for operands of type `ty`.
fn cases(ty: &str, values: &[String], patterns: &[(&str, String)]) -> (String, Vec<(String, String)>) {
    let declare = |(result, pattern): &(&str, String)| {
        let (name, operands) = pattern.strip_prefix('@')?.strip_suffix(')')?.split_once('(')?;
        let types = operands.split(", ").map(|operand| operand.split_once(' ').map_or(ty, |(ty, _)| ty));
        Some(format!("declare {result} @{name}({})", types.format(", ")))
    };
    let mut bodies = Vec::new();
    for (result, pattern) in patterns {
        let seconds = if pattern.contains('B') { values } else { &values[..1] };
        for ((a, b), c) in iproduct!(values, seconds).zip(values.iter().rev().cycle().step_by(3)) {
            let is_call = pattern.starts_with('@');
            let fill = |letter: char| match letter {
                'A' => format!("{ty} {a}"),
                'B' | 'C' if is_call => format!("{ty} {}", if letter == 'B' { b } else { c }),
                'B' => b.clone(),
                other => other.to_string(),
            };
            let call = if is_call { format!("call {result} ") } else { String::new() };
            bodies.push((result.to_string(), format!("%r = {call}{}", pattern.chars().map(fill).format(""))));
        }
    }
    (patterns.iter().filter_map(declare).unique().join("\n"), bodies)
}

#[test]
fn integer_operations_agree_with_llvm_at_every_width() {
    for width in [1, 7, 32, 64, 128, 200] {
        let (ty, top) = (format!("i{width}"), Integer::power_of_two(width - 1));
        let pattern = Integer::from_words(&[0x9e37_79b9_7f4a_7c15, 0xd1b5_4a32_d192_ed03, 0x8cb9_2ba7_2f3d_8dd7, 0xab]);
        let values = [0.into(), 1.into(), 5.into(), (-1).into(), &top - Integer::ONE, top, pattern];
        let values = values.iter().map(|value| value.signed(width).to_string()).unique().collect_vec();
        let pair = format!("{{ {ty}, i1 }}");
        let mut patterns = Vec::new();
        patterns.extend(
            "add sub mul udiv sdiv urem srem shl lshr ashr and or xor"
                .split(' ')
                .map(|op| (&*ty, format!("{op} A, B"))),
        );
        patterns.extend("eq ult sle sgt uge".split(' ').map(|predicate| ("i1", format!("icmp {predicate} A, B"))));
        let binary = "smin smax umin umax sadd.sat uadd.sat ssub.sat usub.sat sshl.sat ushl.sat";
        patterns.extend(binary.split(' ').map(|name| (&*ty, format!("@llvm.{name}.{ty}(A, B)"))));
        patterns.extend(
            "sadd uadd ssub usub smul umul"
                .split(' ')
                .map(|op| (&*pair, format!("@llvm.{op}.with.overflow.{ty}(A, B)"))),
        );
        patterns.extend(["fshl", "fshr"].map(|name| (&*ty, format!("@llvm.{name}.{ty}(A, B, C)"))));
        patterns.extend(["ctpop", "bitreverse"].map(|name| (&*ty, format!("@llvm.{name}.{ty}(A)"))));
        patterns.extend(
            iproduct!(["ctlz", "cttz", "abs"], [false, true])
                .map(|(name, flag)| (&*ty, format!("@llvm.{name}.{ty}(A, i1 {flag})"))),
        );
        patterns.extend((width % 16 == 0).then(|| (&*ty, format!("@llvm.bswap.{ty}(A)"))));
        patterns.extend(["sext", "zext"].map(|op| ("i256", format!("{op} A to i256"))));
        patterns.extend(
            iproduct!(["sitofp", "uitofp"], ["half", "bfloat", "float", "double"])
                .map(|(op, to)| (to, format!("{op} A to {to}"))),
        );
        let (declarations, bodies) = cases(&ty, &values, &patterns);
        assert!(compare(&declarations, &bodies) * 3 > bodies.len() * 2, "too few fold at {ty}");
    }
}

#[test]
fn float_operations_agree_with_llvm_in_every_format() {
    let formats = [
        ("half", "f16", "0xH0000 0xH8000 0xH0001 0xH3555 0xHC100 0xH7BFF 0xHFC00 0xH7E00"),
        ("bfloat", "bf16", "0xR0000 0xR8000 0xR0001 0xR3EAB 0xRC020 0xR7F7F 0xRFF80 0xR7FC0"),
        (
            "float",
            "f32",
            "0.0 -0.0 0x36A0000000000000 0x3FD5555560000000 -2.5 1.0e10 0xFFF0000000000000 0x7FF8000000000000",
        ),
        (
            "double",
            "f64",
            "0.0 -0.0 0x0000000000000001 0x3FD5555555555555 -2.5 1.0e300 0xFFF0000000000000 0x7FF8000000000000",
        ),
    ];
    for (ty, suffix, values) in formats {
        let mut patterns = vec![(ty, "fneg A".to_owned()), (ty, format!("@llvm.fma.{suffix}(A, B, C)"))];
        patterns.extend("fadd fsub fmul fdiv frem".split(' ').map(|op| (ty, format!("{op} A, B"))));
        patterns
            .extend("oeq olt one ord uge une ule".split(' ').map(|predicate| ("i1", format!("fcmp {predicate} A, B"))));
        patterns.extend(
            "minnum maxnum minimum maximum copysign"
                .split(' ')
                .map(|name| (ty, format!("@llvm.{name}.{suffix}(A, B)"))),
        );
        patterns.extend(
            "fabs floor ceil trunc round rint roundeven sqrt"
                .split(' ')
                .map(|name| (ty, format!("@llvm.{name}.{suffix}(A)"))),
        );
        for (sign, to) in iproduct!(["s", "u"], ["i1", "i32", "i200"]) {
            patterns.extend([
                (to, format!("fpto{sign}i A to {to}")),
                (to, format!("@llvm.fpto{sign}i.sat.{to}.{suffix}(A)")),
            ]);
        }
        patterns.extend((0..10).map(|class| ("i1", format!("@llvm.is.fpclass.{suffix}(A, i32 {})", 1 << class))));
        patterns.extend([-20, 9].map(|exponent| (ty, format!("@llvm.ldexp.{suffix}.i32(A, i32 {exponent})"))));
        patterns.extend(match ty {
            "half" | "bfloat" => vec![("double", "fpext A to double".to_owned())],
            _ => ["half", "bfloat"].map(|to| (to, format!("fptrunc A to {to}"))).to_vec(),
        });
        let (declarations, bodies) = cases(ty, &values.split(' ').map(str::to_owned).collect_vec(), &patterns);
        assert!(compare(&declarations, &bodies) * 3 > bodies.len() * 2, "too few fold at {ty}");
    }
}
