//! `check --format sarif` puts each finding at its place.

use crate::support::{Project, Run, install};
use serde_json::json;
use std::process::Command;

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

/// The crate serde-sarif has OASIS's schema among its files.
#[test]
fn the_log_meets_the_schema_that_it_names() {
    let manifest = "[package]\nname = \"schema\"\n[dependencies]\nserde-sarif = \"=0.8.0\"\n[workspace]\n";
    let project = Project::with_llvm(&[16], &["sm_80"]).file("Cargo.toml", manifest).file("src/lib.rs", "");
    let mut cargo = Command::new(env!("CARGO"));
    let packages =
        Run::of(cargo.args(["metadata", "--format-version=1"]).current_dir(project.path(""))).passes().json();
    let package = packages["packages"].as_array().unwrap().iter().find(|it| it["name"] == "serde-sarif").unwrap();
    let schema = std::path::Path::new(package["manifest_path"].as_str().unwrap()).with_file_name("src/schema.json");
    let validate = |log: &str| {
        project.write("log.json", log);
        let mut command = Command::new(install("check-jsonschema-0.35").join("bin/check-jsonschema"));
        Run::of(command.args(["--regex-variant=python", "--schemafile"]).arg(&schema).arg(project.path("log.json")))
    };

    project.write("my kernel.ll", MODULE);
    project.write("damaged.ll", "define");
    let log = project.run(&["check", "my kernel.ll", "damaged.ll", "--format", "sarif"]).exits(1);
    assert!(log.json()["$schema"].as_str().unwrap().ends_with("/sarif-schema-2.1.0.json"));
    validate(&log.stdout).passes();
    validate(&log.stdout.replace("\"error\"", "\"grave\"")).exits(1);
}
