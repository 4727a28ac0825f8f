//! A bundle that is damaged never passes, and exporting one loses no file of the user's.

use crate::support::stored::stored;
use crate::support::{Project, Run};

const MODULE: &str = "bundle/module-0.ptx";

fn export(project: &Project, program: &str) -> Run {
    project.run(&["conform", "--toolchain=local", "--sm=90", "--count=0", "--export=bundle", program, "call i32"])
}

fn exported() -> Project {
    let project = Project::empty();
    export(&project, "xor i32").passes();
    project
}

fn emulate(project: &Project) -> Run {
    project.run(&["run", "--emulate", "--bundle=bundle"])
}

#[test]
fn a_module_that_is_cut_short_or_missing_is_named() {
    for project in [exported(), stored(1)] {
        emulate(&project).passes();
        let whole = project.read(MODULE);
        let function_ends = whole.match_indices("\n}").map(|(at, _)| at + 2);
        let last = function_ends.clone().last().unwrap();
        for length in (0..last).step_by(last / 7).chain(function_ends).chain([last - 1]).filter(|it| *it < last) {
            project.write(MODULE, &whole[..length]);
            emulate(&project).exits(2).complains(&[MODULE, "damaged"]);
        }
        project.write(MODULE, whole.replacen("ret;", "\0\0\0\0", 1));
        emulate(&project).exits(2).complains(&[MODULE, "damaged"]);
        std::fs::remove_file(project.path(MODULE)).unwrap();
        emulate(&project).exits(2).complains(&[MODULE]);
    }
}

#[test]
fn a_garbled_instruction_is_no_skip() {
    for project in [exported(), stored(1)] {
        project.write(MODULE, project.read(MODULE).replacen("ld.param", "lq.param", 1));
        emulate(&project).exits(1).prints(&["failed bundle", "damaged"]);
    }
}

#[test]
fn exporting_replaces_an_earlier_bundle_and_keeps_all_else() {
    let truncated = exported();
    truncated.write(MODULE, &truncated.read(MODULE)[..100]);
    let damaged_index = exported();
    let index = std::fs::read(damaged_index.path("bundle/bundle.msgpack")).unwrap();
    damaged_index.write("bundle/bundle.msgpack", &index[..index.len() / 2]);
    let without_checksums = stored(1);
    std::fs::remove_file(without_checksums.path("matrix.toml")).unwrap();
    std::fs::remove_dir_all(without_checksums.path("shims")).unwrap();
    // A truncated module is known only as the start of the one that replaces it.
    let cases = [(exported(), "and"), (without_checksums, "and"), (truncated, "xor"), (damaged_index, "and")];
    for (project, operation) in cases {
        let copy = project.read(MODULE);
        let next = if project.path("bundle/module-1.ptx").exists() { 2 } else { 1 };
        let own = format!("bundle/module-{next}.ptx");
        project.write(&own, &copy);
        export(&project, &format!("{operation} i32")).passes();
        emulate(&project).passes();
        assert_eq!((project.read(&own), project.tree("bundle").len()), (copy, 3));
    }
}

#[test]
fn exporting_stops_at_a_file_that_it_did_not_write() {
    let edited = exported();
    edited.write(MODULE, edited.read(MODULE).replace("xor.b32", "or.b32"));
    let foreign_index = Project::empty().file("bundle/bundle.msgpack", "mine");
    for project in [edited, exported().file(MODULE, "mine"), foreign_index] {
        let before = project.tree("bundle");
        export(&project, "xor i32").exits(2).complains(&["bundle"]);
        assert!(project.tree("bundle") == before);
    }
}
