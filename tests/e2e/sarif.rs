//! `check --format sarif` puts each finding at its place.

use crate::support::Project;
use serde_json::json;

const MODULE: &str = r#"target triple = "nvptx64-nvidia-cuda"

define ptx_kernel void @publish(ptr %flag) {
  %old = atomicrmw add ptr %flag, i32 1 release
  ret void
}
"#;

#[test]
fn a_finding_has_its_rule_level_and_line() {
    let project = Project::with_llvm(&[16, 22], &["sm_80"]).file("my kernel.ll", MODULE);
    let log = project.run(&["check", "my kernel.ll", "--format", "sarif"]).exits(1).json();
    let (run, result) = (&log["runs"][0], &log["runs"][0]["results"][0]);
    assert_eq!(log["version"], "2.1.0");
    assert_eq!(run["tool"]["driver"]["rules"][0]["id"], "atomic-ordering");
    assert_eq!([&result["ruleId"], &result["level"]], ["atomic-ordering", "error"]);
    assert_eq!(result["properties"], json!({ "contexts": "llvm-16, llvm-22 on sm_80", "mended": true }));
    assert_eq!(
        result["locations"][0]["physicalLocation"],
        json!({ "artifactLocation": { "uri": "my%20kernel.ll" }, "region": { "startLine": 3 } })
    );

    let allowed = project.run(&["check", "my kernel.ll", "--format", "sarif", "--allow-repairs"]).passes().json();
    assert_eq!(allowed["runs"][0]["results"][0]["level"], "warning");
}
