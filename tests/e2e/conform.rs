//! `ptxshim conform` finds known faults where they are, and writes modules that show them.

use crate::support::Project;
use serde_json::Value;

#[test]
fn a_fault_is_placed_grouped_reduced_and_written_for_a_bug_report() {
    let project = Project::with_llvm(&[18, 22], &["sm_80"]);
    let chosen = ["rotate left i64", "rotate left <2 x i64>", "add i32"];
    let report = project.run(&[&["conform", "--count=0", "--format=json"], &chosen[..]].concat()).passes().json();
    let [fault] = &report["faults"].as_array().unwrap()[..] else { panic!("{report}") };
    assert_eq!((&fault["name"], &fault["contexts"]), (&"rotate left".into(), &"llvm-18 on sm_80".into()));
    assert_eq!((&report["plain"]["wrong"], &report["lowered"]["right"]), (&2.into(), &6.into()), "{report}");

    let file = fault["file"].as_str().unwrap();
    let module = project.read(file);
    assert!(
        module.starts_with("; LLVM 18") && module.contains("; expected: i64") && !module.contains("<2 x"),
        "{module}"
    );
    project.run(&["check", file, "--toolchain=llvm-18"]).exits(1).prints(&["miscompiled"]);
    project.run(&["check", file, "--toolchain=llvm-22"]).passes();
}

#[test]
fn a_program_that_is_refused_does_not_take_its_module_with_it() {
    let project = Project::with_llvm(&[15], &["sm_80"]);
    let args = ["conform", "--count=0", "--format=json", "add i32", "scmp i32", "sub i32"];
    let report = project.run(&args).passes().json();
    assert_eq!((&report["plain"]["right"], &report["plain"]["refused"]), (&2.into(), &1.into()), "{report}");
    assert_eq!(report["faults"][0]["programs"], Value::from(["scmp i32"]));
}

#[test]
fn threaded_programs_show_merged_operations_and_give_their_known_results_with_lower() {
    let project = Project::with_llvm(&[22], &["sm_60", "sm_90"]);
    let args = ["conform", "--sample=0", "--count=0", "--threaded=9", "--export=bundle", "--format=json"];
    let report = project.run(&args).passes().json();
    assert_eq!(report["lowered"]["right"], report["cells"], "{report}");
    assert_eq!(report["conservative"], serde_json::json!({}));
    assert!(report["skipped"][0].as_str().unwrap().contains("on sm_60"), "{report}");

    let faults = report["faults"].as_array().unwrap();
    let merged =
        faults.iter().find(|fault| fault["name"] == "activemask, branch").unwrap_or_else(|| panic!("{report}"));
    project.run(&["check", merged["file"].as_str().unwrap(), "--sm=90"]).exits(1).prints(&["miscompiled"]);
    project.run(&["run", "--bundle=bundle", "--emulate", "--deny-skips"]).passes();
}

#[test]
fn a_fault_of_ptxas_is_reduced_to_a_few_lines_of_ptx() {
    let project = Project::with_llvm(&[22], &["sm_70", "sm_90"]);
    let chosen = ["--sample=0", "--count=1201", "--idioms=0", "--threaded=0", "--seed=101", "random 101.1200"];
    let report = project.run(&[&["conform", "--format=json"], &chosen[..]].concat()).passes().json();
    let ptxas = &report["ptxas"];
    assert_eq!((&ptxas["plain"]["wrong"], &ptxas["lowered"]["right"]), (&1.into(), &1.into()), "{report}");
    assert!(ptxas["skipped"][0].as_str().unwrap().contains("on sm_70"), "{report}");
    let [fault] = &ptxas["faults"].as_array().unwrap()[..] else { panic!("{report}") };
    assert_eq!((&fault["name"], &fault["lowest_level"]), (&"add.s16x2".into(), &"-O1".into()), "{report}");

    let file = project.read(fault["file"].as_str().unwrap());
    let statements = file.lines().filter(|line| line.starts_with("  ") && !line.contains(".reg"));
    assert!(statements.count() <= 8, "{file}");
    for part in ["// ptxas 12.9", "// expected: u32", "// ptxas -arch=sm_90", "VIADD.16x2"] {
        assert!(file.contains(part), "{file}");
    }
}
