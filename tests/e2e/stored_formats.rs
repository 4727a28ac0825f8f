//! What users stored with a release opens whole in every later one. The files of a released format never change.

use crate::support::{Project, Run, repository};
use std::process::Command;

fn stored(format: u32) -> Project {
    let project = Project::empty();
    Run::of(Command::new("cp").arg("-R").arg(repository(&format!("tests/formats/{format}/."))).arg(project.path("")))
        .passes();
    project
}

/// A bundle is read before a GPU is looked for.
fn run_bundle(project: &Project) -> Run {
    Run::of(project.command(&["run", "--bundle=bundle"]).env("CUDA_VISIBLE_DEVICES", "")).exits(2)
}

#[test]
fn format_1_opens_whole() {
    let project = stored(1);
    project.run(&["explain", "back_off", "--offline"]).passes().prints(&["direct", "inline"]);
    project.run(&["test", "--shim=back_off"]).passes().prints(&["2 passed"]).has(0, "No snapshot");
    project.run(&["test", "--revert=no-lookup-tables"]).passes().prints(&["is needed"]);
    project.run(&["merge", "report.json", "--shim=back_off"]).passes().prints(&["2 passed"]);
    run_bundle(&project).complains(&["no NVIDIA GPU can be used here"]);
}

#[test]
fn a_later_format_is_named_and_left_alone() {
    let files = [
        ("ptxshim.lock", "format = 1", "format = 2\nnew = true", "generate"),
        ("shims/example.toml", "format = 1", "format = 2\nnew = true", "generate"),
        ("shims/reverts/tables.toml", "format = 1", "format = 2\nnew = true", "generate"),
        ("report.json", "\"format\":1,\"shard\"", "\"format\":2,\"part\"", "merge report.json"),
    ];
    for (file, now, later, command) in files {
        let project = stored(1);
        project.write(file, project.read(file).replace(now, later));
        let before = project.tree(".");
        project.run(&Vec::from_iter(command.split(' '))).exits(2).complains(&[file, "needs a later ptxshim"]);
        assert!(project.tree(".") == before, "{file}");
    }
    let project = stored(1);
    let mut index = std::fs::read(project.path("bundle/bundle.msgpack")).unwrap();
    index[1] = 2;
    project.write("bundle/bundle.msgpack", index);
    run_bundle(&project).complains(&["bundle.msgpack", "needs a later ptxshim"]);
}
