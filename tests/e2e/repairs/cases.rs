//! The files of tests/cases/wrong and tests/cases/refused give the values that they state.
//!
//! Each is launched as `k(out, in, args)` on the target of its `; sm:` line, with the values of `; in:` and `; args:`.
//! Those of `; out:` must then stand at the start of `out`.

use super::float::HALF;
use super::launch::Machine;
use super::lower;
use crate::support::{LLVM_TOOLCHAINS, repository};

fn read(name: &str) -> String {
    std::fs::read_to_string(repository(&format!("tests/cases/{name}.ll"))).unwrap()
}

fn line<'a>(case: &'a str, key: &str) -> Option<&'a str> {
    case.lines().find_map(|line| line.strip_prefix(&format!("; {key}: ")))
}

fn bytes(case: &str, key: &str) -> Vec<u8> {
    let Some((ty, values)) = line(case, key).and_then(|line| line.split_once(' ')) else { return Vec::new() };
    let bits = |value: &str| match (ty, value.strip_prefix("0x")) {
        (_, Some(digits)) => u128::from_str_radix(digits, 16).unwrap(),
        ("f16", _) => HALF.encode(value.parse().unwrap()),
        ("f32", _) => value.parse::<f32>().unwrap().to_bits().into(),
        _ => value.parse::<i128>().unwrap() as u128,
    };
    let size = ty[1..].parse::<usize>().unwrap() / 8;
    values.split(' ').flat_map(|value| bits(value).to_le_bytes().into_iter().take(size)).collect()
}

fn assert_right(names: &[&str], options: &[&str]) {
    for (name, toolchain) in names.iter().flat_map(|name| LLVM_TOOLCHAINS.map(|toolchain| (name, toolchain))) {
        let case = read(name);
        let ptx = lower(&case, toolchain, line(&case, "sm").unwrap().parse().unwrap(), options).passes().stdout;
        let (expected, out) =
            (bytes(&case, "out"), Machine::new(&ptx).launch_case(&bytes(&case, "in"), &bytes(&case, "args")));
        assert!(!expected.is_empty() && out.starts_with(&expected), "{name} on {toolchain}: {out:?}\n{ptx}");
    }
}

#[test]
fn known_miscompilations_are_repaired_without_validation() {
    let names = [
        "wrong/big-copy-overlap",
        "wrong/big-copy-swap",
        "wrong/byval-call-padding",
        "wrong/byval-union-padding",
        "wrong/float-to-i1",
        "wrong/frem-inexact",
        "wrong/funnel-shift-lanes",
        "wrong/global-half",
        "wrong/global-vec3-padding",
        "wrong/masked-sign",
        "wrong/memmove-local",
        "wrong/packed-add-half-read",
        "wrong/rotate64-amount",
        "wrong/shared-initial-value",
        "wrong/shl-top-bit-sext",
        "wrong/signed-i1-to-bfloat",
        "wrong/v16i8-unaligned",
        "wrong/varargs",
    ];
    assert_right(&names, &["--no-validate"]);
}

#[test]
fn valid_code_that_a_back_end_cannot_compile_is_lowered() {
    let names = [
        "refused/alias-function",
        "refused/alias-kernel",
        "refused/cluster-casts",
        "refused/debug-dotted-variable",
        "refused/global-cycle",
        "refused/indirect-byval",
        "refused/indirect-call-align",
        "refused/math-exp",
        "refused/math-lround",
        "refused/memcmp-call",
        "refused/name-with-dot",
        "refused/over-aligned",
        "refused/packed-subtract",
        "refused/param-empty-struct",
        "refused/private-cycle",
        "refused/round-even",
        "refused/stack-restore",
        "refused/v2i16-compare",
        "refused/wide-asm-operand",
    ];
    assert_right(&names, &[]);
}

#[test]
fn faults_that_one_emulated_thread_cannot_show_leave_the_instructions() {
    for toolchain in LLVM_TOOLCHAINS {
        let lowered = |name, sm| lower(&read(name), toolchain, sm, &["--no-validate"]).passes();
        lowered("wrong/abs16-minimum", 80).has(0, "abs.s16");
        lowered("wrong/volatile-made-ldg", 80).has(0, ".nc").has(1, "ld.volatile");
        lowered("refused/atomic-made-ldg", 80).has(0, ".nc");
        lowered("wrong/grid-constant", 90).has(1, "cvta.param").has(0, ".local");
        let ptx = lowered("wrong/mma-sunk", 80).stdout;
        assert!(ptx.find("mma.sync").unwrap() < ptx.find("bra").unwrap_or(ptx.len()), "{toolchain}: {ptx}");
    }
}

#[test]
fn an_initial_value_that_nothing_would_set_is_refused_with_its_cause() {
    for (name, cause) in [
        ("wrong/global-constructor", "in function `prepare`: it is a global constructor"),
        ("wrong/global-narrow-address", "`table` holds an address in fewer than 64 bits"),
    ] {
        for toolchain in ["llvm-15", "llvm-23"] {
            lower(&read(name), toolchain, 80, &[]).refuses(&[cause, "[initial-value-impossible]"]);
        }
    }
}

#[test]
fn a_packed_sum_is_read_whole_where_ptxas_would_drop_its_constant() {
    let lowered = |sm| lower(&read("wrong/packed-add-half-read"), "llvm-21", sm, &["--explain"]).passes();
    lowered(90).has(1, "0x3210;").complains(&["[packed-add]"]);
    lowered(80).has(0, "0x3210;");
}

#[test]
fn a_shared_initial_value_is_stored_before_a_barrier_unless_any_kernel_could_read_it() {
    let case = read("wrong/shared-initial-value");
    let ptx = lower(&case, "llvm-18", 80, &[]).passes().has(1, "bar.sync").stdout;
    assert!(ptx.rfind("st.shared") < ptx.find("bar.sync") && ptx.find("bar.sync") < ptx.find("ld.shared"), "{ptx}");
    lower(&case.replace("ptx_kernel ", ""), "llvm-18", 80, &[]).refuses(&[
        "in function `k`: `tile` has an initial value, which shared memory cannot have",
        "[initial-value-impossible]",
    ]);
}

#[test]
fn an_exported_name_changes_only_with_a_note() {
    lower(&read("refused/name-with-dot"), "llvm-18", 80, &[]).passes().complains(&["`util.scale`", "`util_$_scale`"]);
}

#[test]
fn atomics_keep_to_the_ptx_limit_and_to_what_the_back_end_can_do() {
    lower(&read("refused/ptx-limit"), "llvm-18", 70, &["--ptx=6.1"]).passes().has(0, "cas.b16").has(1, "cas.b32");
    lower(&read("refused/elementwise"), "llvm-23", 90, &[]).passes().prints(&["atom."]);
}
