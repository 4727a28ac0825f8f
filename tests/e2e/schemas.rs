//! The JSON schemas, under a real validator.

use crate::support::{Project, Run, install, repository};
use std::path::PathBuf;
use std::process::Command;

fn toml_files(folder: &str) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(repository(folder)).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "toml")).collect()
}

#[test]
fn they_accept_every_file_of_ours_and_point_at_a_mistake() {
    let validator = install("check-jsonschema-0.35").join("bin/check-jsonschema");
    let kinds = [
        ("matrix", vec![repository("matrix.toml")], "backend = \"22\"", "backend = { pth = \"/opt\" }"),
        ("shims", toml_files("shims"), "effects = [\"", "effects = [\"quite_"),
        ("reverts", toml_files("shims/reverts"), "reason", "excuse"),
    ];
    for (kind, files, right, wrong) in kinds {
        let project = Project::empty();
        project.write("schema.json", project.run(&["schema", kind]).passes().stdout);
        project.write("wrong.toml", std::fs::read_to_string(&files[0]).unwrap().replace(right, wrong));
        let validate = |files: &[PathBuf]| {
            Run::of(Command::new(&validator).arg("--schemafile").arg(project.path("schema.json")).args(files))
        };
        validate(&files).passes();
        validate(&[project.path("wrong.toml")]).exits(1).prints(&["Schema validation errors"]);
    }
}
