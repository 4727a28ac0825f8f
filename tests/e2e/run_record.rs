//! The catalogue claims a run only for code that has passed one.

use crate::support::Project;

fn shims(amount: u32) -> String {
    format!(
        r#"[[shim]]
name = "twice"
doc = "Doubles."
params = ["a: u32"]
returns = "u32"
ptx = "shl.b32 $result, $a, {amount};"
expect = ["shl.b32"]
test.rows = ["3 -> 6"]

[[shim]]
name = "caller"
doc = "Doubles too."
params = ["a: u32"]
returns = "u32"
ir = """
  %doubled = call i32 @ptxshim_twice(i32 %a)
  ret i32 %doubled
"""
expect = ["shl.b32"]
test.rows = ["4 -> 8"]
"#
    )
}

#[test]
fn a_run_counts_for_its_targets_until_the_code_changes() {
    let project = Project::with_llvm(&[22], &["sm_60", "sm_80"]).file("shims/own.toml", shims(1));
    let record = |sm| project.run(&["run", "--emulate", "--family=own", "--record=runs.toml", "--sm", sm]);
    let page = || project.run(&["list", "--format=markdown", "--family=own", "--record=runs.toml"]).passes();
    record("80").passes();
    page().has(2, "Checked on the PTX machine for sm_80; only through ptxas for sm_60.");
    record("60").passes();
    project.write("shims/own.toml", shims(1).replace("Doubles.", "Shifts left by one."));
    page().has(2, "Checked on the PTX machine for sm_60, sm_80.").prints(&["| All | 2 | 0 | 2 | 0 |"]);

    project.write("shims/own.toml", shims(2));
    page().has(2, "Checked only through ptxas for sm_60, sm_80.");
    record("80").exits(1);
    page().prints(&["| All | 2 | 0 | 0 | 2 |"]);
}

#[test]
fn a_file_that_is_no_record_is_left_alone() {
    let project = Project::with_llvm(&[22], &["sm_80"]);
    let matrix = project.read("matrix.toml");
    project.run(&["run", "--emulate", "--shim=lane_id", "--record=matrix.toml"]).complains(&["matrix.toml"]);
    assert_eq!(project.read("matrix.toml"), matrix);
}
