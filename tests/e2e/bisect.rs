//! `ptxshim bisect`.

use crate::support::{Project, repository};

fn with_case(name: &str) -> Project {
    let case = std::fs::read(repository(&format!("tests/cases/{name}.ll"))).unwrap();
    Project::with_llvm(&[15, 19, 20], &["sm_80"]).file("shims/reverts/case.ll", case)
}

#[test]
fn it_finds_the_pass_and_prints_a_revert_that_is_proved() {
    for (case, property, becomes, pass, leave_out) in [
        ("rounding-mode-lost", "--expect=cvt.rz.f32.s32", "good", "instcombine", "instcombine"),
        ("shared-lookup-table", "--forbid=table", "bad", "simplifycfg", "simplifycfg<switch-to-lookup>"),
    ] {
        let project = with_case(case);
        let found = project.run(&["bisect", "shims/reverts/case.ll", property, "--format=json"]).passes().json();
        let change =
            serde_json::json!([{ "from": "llvm-19", "to": "llvm-20", "becomes": becomes, "targets": ["sm_80"] }]);
        assert_eq!(found["changes"], change);
        assert_eq!([&found["pass"], &found["leave_out"]], [pass, leave_out]);

        let revert = found["revert"].as_str().unwrap();
        project.write("shims/reverts/found.toml", revert);
        let name = revert.split('"').nth(1).unwrap();
        project.run(&["test", "--revert", name]).passes().prints(&["is needed with", "3 passed"]).has(0, "no longer");
    }
}

#[test]
fn it_takes_a_findings_code() {
    let found =
        with_case("shared-lookup-table").run(&["bisect", "shims/reverts/case.ll", "--code=shared-lookup-table"]);
    found.passes().prints(&["turns bad between llvm-19 and llvm-20", "simplifycfg is responsible"]);
}

#[test]
fn it_says_when_no_pass_is_responsible() {
    let project = with_case("i128-divide");
    let bisect =
        |property| project.run(&["bisect", "shims/reverts/case.ll", "--toolchain=llvm-15", "--passes=sroa", property]);
    bisect("--expect=st.global").passes().prints(&["before any pass has run", "does not help"]).has(0, "[[revert]]");
}
