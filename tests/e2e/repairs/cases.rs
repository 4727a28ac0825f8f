//! The files of tests/cases/wrong and tests/cases/refused give the values that they state.
//!
//! Each is launched as `k(out, in, args)` on the targets of its `; sm:` line, in one block of `; threads:`, with the
//! values of `; in:` and `; args:`. Those of `; out:` must then stand at the start of `out`.

use super::float::HALF;
use super::launch::Machine;
use super::{cells, lower};
use crate::support::{Project, llvm_toolchains, repository};
use std::collections::BTreeMap;

pub fn read(name: &str) -> String {
    std::fs::read_to_string(repository(&format!("tests/cases/{name}.ll"))).unwrap()
}

fn line<'a>(case: &'a str, key: &str) -> Option<&'a str> {
    case.lines().find_map(|line| line.strip_prefix(&format!("; {key}: ")))
}

/// Reads a line such as `u32 1 0x2 | f32 1.5`.
fn bytes(case: &str, key: &str) -> Vec<u8> {
    let of_group = |group: &str| {
        let (ty, values) = group.split_once(' ').unwrap();
        let bits = |value: &str| match (ty, value.strip_prefix("0x")) {
            (_, Some(digits)) => u128::from_str_radix(digits, 16).unwrap(),
            ("f16", _) => HALF.encode(value.parse().unwrap()),
            ("f32", _) => value.parse::<f32>().unwrap().to_bits().into(),
            ("f64", _) => value.parse::<f64>().unwrap().to_bits().into(),
            _ => value.parse::<i128>().unwrap() as u128,
        };
        let size = ty[1..].parse::<usize>().unwrap() / 8;
        Vec::from_iter(values.split(' ').flat_map(|value| bits(value).to_le_bytes().into_iter().take(size)))
    };
    line(case, key).into_iter().flat_map(|line| line.split(" | ")).flat_map(of_group).collect()
}

/// Runs each case of a folder that states its output, and reports all that go wrong.
fn assert_right(folder: &str, options: impl Fn(&str) -> &'static [&'static str]) {
    let (mut launched, mut failures) = (0, Vec::new());
    for entry in std::fs::read_dir(repository(&format!("tests/cases/{folder}"))).unwrap() {
        let path = entry.unwrap().path();
        let case = std::fs::read_to_string(&path).unwrap();
        let (expected, threads) = (bytes(&case, "out"), line(&case, "threads").map_or(1, |it| it.parse().unwrap()));
        if expected.is_empty() || line(&case, "refusal").is_some() {
            continue;
        }
        let targets = Vec::from_iter(line(&case, "sm").unwrap().split(' ').map(|sm| sm.parse().unwrap()));
        for (toolchain, sm) in cells(&targets) {
            let lowered = lower(&case, toolchain, sm, options(&case));
            let launch =
                || Machine::new(&lowered.stdout).launch_case(threads, &bytes(&case, "in"), &bytes(&case, "args"));
            let out = if lowered.status == Some(0) { launch() } else { Err(lowered.stderr.clone()) };
            if !out.as_ref().is_ok_and(|out| out.starts_with(&expected)) {
                let out = out.map(|out| format!("{:02x?}", &out[..expected.len()]));
                failures.push(format!("{} on {toolchain}, sm_{sm}: {out:?}", path.display()));
            }
            launched += 1;
        }
    }
    assert!(launched > 0 && failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn known_miscompilations_are_repaired_without_validation() {
    assert_right("wrong", |case| {
        if line(case, "repair") == Some("by validation") { &["--validate=sass"] } else { &["--no-validate"] }
    });
}

#[test]
fn valid_code_that_a_back_end_cannot_compile_is_lowered() {
    assert_right("refused", |_| &["--validate=sass"]);
}

#[test]
fn faults_that_one_emulated_thread_cannot_show_leave_the_instructions() {
    for toolchain in llvm_toolchains() {
        let lowered = |name, sm| lower(&read(name), toolchain, sm, &["--no-validate"]).passes();
        lowered("wrong/abs16-minimum", 80).has(0, "abs.s16");
        lowered("wrong/volatile-made-ldg", 80).has(0, ".nc").has(1, "ld.volatile");
        lowered("refused/atomic-made-ldg", 80).has(0, ".nc");
        lowered("wrong/grid-constant", 90).has(1, "cvta.param").has(0, ".local");
        let ptx = lowered("wrong/mma-sunk", 80).stdout;
        let first_block = ptx.split("bra").next().unwrap();
        assert!(first_block.contains("mma.sync"), "{toolchain}: {ptx}");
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

const WITHOUT_PTXAS_REPAIRS: &str = "--without=packed-add,ptxas-condition,ptxas-float,ptxas-integer";

#[test]
fn each_known_fault_of_ptxas_is_hidden_from_it_and_the_result_stays() {
    for entry in std::fs::read_dir(repository("tests/cases/ptxas")).unwrap() {
        let case = std::fs::read_to_string(entry.unwrap().path()).unwrap();
        let sm = line(&case, "sm").unwrap().parse().unwrap();
        let lowered = |options: &[&str]| lower(&case, "llvm-21", sm, &[options, &["--no-validate"]].concat()).passes();
        let plain = lowered(&[WITHOUT_PTXAS_REPAIRS]).stdout;
        let ptx = lowered(&["--explain"]).complains(&["ptxas would"]).stdout;
        let out = Machine::new(&ptx).launch_case(1, &bytes(&case, "in"), &bytes(&case, "args")).unwrap();
        assert!(ptx != plain && out.starts_with(&bytes(&case, "out")), "{case}{ptx}{out:02x?}");
    }
}

/// `check` first validates what plain LLVM gives, which has no repair.
#[test]
fn check_finds_each_known_fault_of_ptxas_in_the_machine_code() {
    let mut by_target = BTreeMap::<_, Vec<_>>::new();
    for entry in std::fs::read_dir(repository("tests/cases/ptxas")).unwrap() {
        let path = entry.unwrap().path().display().to_string();
        let case = std::fs::read_to_string(&path).unwrap();
        by_target.entry(line(&case, "sm").unwrap().to_owned()).or_default().push(path);
    }
    for (sm, paths) in by_target {
        let mut arguments = vec!["check", "--toolchain=llvm-21", "--sm", &sm, "--validate=sass", "--format=json"];
        arguments.extend(paths.iter().map(String::as_str));
        let report = Project::empty().run(&arguments).exits(1).json();
        for path in &paths {
            // The PTX machine knows this fault, so it shows before any machine code runs.
            let code = if path.ends_with("negation-compared.ll") { "miscompiled" } else { "miscompiled-by-ptxas" };
            let mut findings = report["findings"].as_array().unwrap().iter();
            assert!(findings.any(|it| it["code"] == code && it["file"] == **path), "{path}");
        }
    }
}

#[test]
fn a_shared_initial_value_is_stored_before_a_barrier_unless_any_kernel_could_read_it() {
    let case = read("wrong/shared-initial-value");
    let ptx = lower(&case, "llvm-18", 80, &[]).passes().has(1, "bar.sync").stdout;
    let barrier = ptx.find("bar.sync").unwrap();
    assert!(ptx.rfind("st.shared").unwrap() < barrier && barrier < ptx.find("ld.shared").unwrap(), "{ptx}");
    let counters = read("wrong/shared-zero-counters");
    lower(&counters, "llvm-18", 80, &[]).passes().has(0, ".visible .func").complains(&["`arrive` is not exported"]);
    lower(&counters, "llvm-18", 80, &["--relocatable"]).refuses(&["`arrive`", "[initial-value-impossible]"]);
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
