//! The pipelines that `ci` prints pass their services' linters, and their own shell steps work.

use crate::support::pipeline::{MATRIX, SHIM, pipeline, project, ptxshim, script, shell};
use crate::support::{Project, Run, install};
use std::process::Command;

#[test]
fn pipelines_pass_their_linters() {
    let project = project();
    project.write(MATRIX, project.read(MATRIX) + "\n[[launch]]\nname = \"one\"\nfile = \"one.ll\"\n");
    let (actionlint, schemas) = (install("actionlint-1.7").join("bin"), install("check-jsonschema-0.35").join("bin"));
    let lint = |service: &str, text: &str| {
        project.write("pipeline.yml", text);
        let (program, options): (_, [String; 2]) = match service {
            // SC2016 doubts that the `$` in the folder's name is meant to be quoted.
            "github" => (
                actionlint.join("actionlint"),
                [format!("-shellcheck={}/shellcheck", actionlint.display()), "-ignore=SC2016".into()],
            ),
            _ => (schemas.join("check-jsonschema"), ["--builtin-schema".into(), "vendor.buildkite".into()]),
        };
        Run::of(Command::new(program).args(options).arg("pipeline.yml").current_dir(project.path("")))
    };
    for service in ["github", "buildkite"] {
        let plain = ptxshim(&project, &["ci", service])
            .passes()
            .prints(&["- \"llvm-16\"", "launch --junit"])
            .has(0, "--bundle");
        lint(service, &plain.stdout).passes();
        let full = [
            "ci",
            service,
            "--shards",
            "3",
            "--runner",
            "linux",
            "--gpu",
            "self-hosted",
            "--generated",
            "out",
            "--check",
            "*.ll",
            "--sm",
            "80",
        ];
        let full =
            ptxshim(&project, &full).passes().prints(&["--sanitize memcheck", "--sanitize racecheck", "validate"]);
        lint(service, &full.stdout).passes();
        lint(service, &full.stdout.replace("needs:", "need:").replace("depends_on:", "depends:")).exits(1);
    }
    ptxshim(&project, &["ci", "github", "--runner", "${{ secrets.KEY }}"])
        .exits(2)
        .complains(&["cannot stand in a pipeline"]);
}

#[test]
fn the_workflows_three_shards_merge_into_one_whole_run() {
    let project = project();
    let shims = ["--shim", "flush,thread_idx_x"];
    let workflow = pipeline(&project, &[&["github", "--shards", "3"][..], &shims].concat());
    ptxshim(&project, &[&["test", "--update"][..], &shims].concat()).passes();
    project.commit();
    project.write("it's $gpu/shims/own.toml", SHIM.replace("membar.gl", "membar.cta"));
    ptxshim(&project, &[&["test", "--update", "--report", "whole.json"][..], &shims].concat()).passes();
    project.commit();

    for part in workflow["jobs"]["test"]["strategy"]["matrix"]["part"].as_array().unwrap() {
        shell(&project, script(&workflow, "test"), &[("PART", part.as_str().unwrap())]).passes();
    }
    shell(&project, script(&workflow, "emulate"), &[]).passes().prints(&["The PTX machine", "1 of 2 shims passed"]);
    let review = || shell(&project, script(&workflow, "review"), &[("BASE", "HEAD^1")]);
    review().passes().prints(&["8 cells: 8 passed"]);
    assert_eq!(project.read("ptxshim-ci/review/report.json"), project.read("whole.json"));
    assert!(project.read("ptxshim-ci/summary").contains("Device scope is lost: `membar.gl`"));

    std::fs::remove_file(project.path("ptxshim-ci/reports/2.json")).unwrap();
    review().exits(1).complains(&["shard 2/3 is missing"]);
    assert!(project.read("ptxshim-ci/summary").contains("The run is incomplete"));

    shell(&project, script(&workflow, "newest"), &[]).passes();
    let summary = project.read("ptxshim-ci/summary");
    assert!(summary.contains("Tested 260 programs"), "{summary}");
    assert!(
        summary.contains("drift, tests and stale reverts") && summary.contains("llvm-22 → newest-llvm"),
        "{summary}"
    );
}

#[test]
fn buildkites_steps_fail_on_a_snapshot_that_was_not_accepted() {
    let project = project();
    let steps = pipeline(&project, &["buildkite", "--shim", "flush"])["steps"].take();
    ptxshim(&project, &["test", "--update", "--shim", "flush"]).passes();
    project.commit();
    project.write("it's $gpu/shims/own.toml", SHIM.replace("membar.gl", "membar.sys"));
    project.commit();

    // Every step runs in this one folder, so there is no artifact to fetch.
    project
        .write("ptxshim-ci/build/bin/ptxshim", format!("#!/bin/sh\nexec '{}' \"$@\"\n", env!("CARGO_BIN_EXE_ptxshim")));
    let agent = "buildkite-agent() { if [ \"$1\" = annotate ]; then cat; fi; }\n";
    let step = |key: &str| steps.as_array().unwrap().iter().find(|step| step["key"] == key).unwrap();
    let run = |key: &str, part: &str| {
        let command = step(key)["command"].as_str().unwrap();
        assert!(!command.replace("$$", "").contains('$'), "Buildkite would expand a variable of {command}");
        shell(&project, &(agent.to_owned() + &command.replace("$$", "$")), &[("PART", part)])
    };
    for part in step("test")["matrix"].as_array().unwrap() {
        run("test", part.as_str().unwrap()).exits(1).prints(&["differs from its snapshot"]);
    }
    run("review", "").exits(1).prints(&["4 failed", "out of date in 4 cells", "+    membar.sys;"]);
}

#[test]
fn the_check_job_fails_on_a_module_that_is_refused_and_leaves_its_sarif() {
    let project = project();
    let workflow = pipeline(&project, &["github", "--check", "my kernels/*.ll", "--sm", "80"]);
    let module = |body: &str| {
        format!("target triple = \"nvptx64-nvidia-cuda\"\ndefine ptx_kernel void @k(ptr %p) {{\n{body}\nret void\n}}\n")
    };
    let check = || {
        project.commit();
        shell(&project, script(&workflow, "check"), &[])
    };
    project.write("my kernels/repaired.ll", module("store atomic i32 1, ptr %p seq_cst, align 4"));
    check().passes();
    assert!(project.read("ptxshim-ci/check/ptxshim.sarif").contains("repaired.ll"));
    project.write("my kernels/refused.ll", module("call void @missing()") + "declare void @missing()");
    check().exits(1).prints(&["`missing`"]);
    assert!(project.read("ptxshim-ci/check/ptxshim.sarif").contains("refused.ll"));
}

#[test]
fn the_check_job_configures_a_build_and_checks_its_cuda_files() {
    let commands = r#"[{ "directory": ".", "file": "k.cu", "command": "nvcc -DFROM_BUILD -c k.cu" }]"#;
    let project = project()
        .file(MATRIX, "targets = ['sm_80']\nptxas = '12.9'\ntoolchain = [{ name = 'clang', clang = '22' }]")
        .file("commands.json", commands)
        .file("k.cu", "#if FROM_BUILD && FROM_PIPELINE\n#error both flags arrive\n#endif\n");
    let configure = "--configure=cp commands.json compile_commands.json";
    let ci = ["ci", "github", "--install-from=tools", "--matrix", MATRIX];
    let printed = project.run(&[&ci[..], &["--check", "-p", ".", configure, "--", "-DFROM_PIPELINE"]].concat());
    let workflow: serde_json::Value = serde_yaml::from_str(&printed.passes().stdout).unwrap();
    shell(&project, script(&workflow, "check"), &[]).exits(1).prints(&["both flags arrive"]);
    assert!(project.read("ptxshim-ci/check/ptxshim.sarif").contains("source-error"));
}

#[test]
fn both_services_install_the_program_from_a_wheel() {
    let project = Project::with_llvm(&[22], &["sm_80"]);
    let (data, info, wheel) = ("ptxshim-1.data", "ptxshim-1.dist-info", "my dist/ptxshim-1-py3-none-any.whl");
    // The wheel is laid out as maturin's is. Its program is a script, since packing the binary would take seconds.
    let program = format!("#!/bin/sh\nexec '{}' \"$@\"\n", env!("CARGO_BIN_EXE_ptxshim"));
    project.write(&format!("{data}/scripts/ptxshim"), program);
    project
        .write(&format!("{info}/METADATA"), "Metadata-Version: 2.1\nName: ptxshim\nVersion: 1\nRequires-Dist: numpy\n");
    project.write(&format!("{info}/WHEEL"), "Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: py3-none-any\n");
    project.write(&format!("{info}/RECORD"), "");
    shell(&project, &format!("mkdir 'my dist' && python3 -m zipfile -c '{wheel}' {data} {info}"), &[]).passes();

    let printed = |service: &str| -> serde_json::Value {
        serde_yaml::from_str(&project.run(&["ci", service, "--wheel", wheel]).passes().stdout).unwrap()
    };
    let (github, buildkite) = (printed("github"), printed("buildkite"));
    for build in [script(&github, "build"), buildkite["steps"][0]["command"].as_str().unwrap()] {
        shell(&project, build, &[("PIP_NO_INDEX", "1")]).passes();
        shell(&project, "sh ptxshim-ci/build/bin/ptxshim --version", &[]).passes().prints(&["ptxshim"]);
        std::fs::remove_file(project.path("ptxshim-ci/build/bin/ptxshim")).unwrap();
    }

    let by_name = serde_yaml::from_str(&project.run(&["ci", "github", "--wheel=ptxshim==1"]).passes().stdout).unwrap();
    let install = |index| {
        let local_only = [("PIP_NO_INDEX", "1"), ("PIP_FIND_LINKS", "dist"), ("PIP_INDEX_URL", index)];
        shell(&project, script(&by_name, "build"), &local_only)
    };
    std::fs::rename(project.path("my dist"), project.path("dist")).unwrap();
    install("").exits(1).complains(&["your own index"]);
    install("file:///nowhere").passes();
}
