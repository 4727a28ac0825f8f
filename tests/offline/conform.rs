//! `ptxshim conform` on rustc's own LLVM.

use crate::support::{Project, Run};

fn conform(project: &Project, args: &[&str]) -> Run {
    project.run(&[&["conform", "--toolchain", "local", "--sm", "90"], args].concat())
}

fn names(args: &[&str]) -> Vec<String> {
    let listed = Project::empty().run(&[&["conform", "--list"], args].concat()).passes();
    listed.stdout.lines().map(str::to_owned).collect()
}

#[test]
fn lower_is_right_on_a_seeded_sample() {
    let report = conform(&Project::empty(), &["--sample=40", "--count=25", "--format=json"]).passes().json();
    // Beside those come 12 idioms and 2 threaded programs.
    assert_eq!((&report["cells"], &report["lowered"]["wrong"]), (&79.into(), &0.into()), "{report}");
    assert!(report["lowered"]["right"].as_u64() >= Some(69), "{report}");
    assert!(report["inputs_per_cell"].as_u64() >= Some(100), "{report}");
    assert!(!report["faults"].to_string().contains("cannot read"), "{report}");
}

#[test]
fn an_exported_bundle_passes_on_the_machine_and_fails_with_another_instruction() {
    let project = Project::empty();
    let chosen = ["xor i32", "call <3 x i8>", "kernel parameter i16", "memmove 23 bytes, align 1, shared, upwards"];
    conform(&project, &[&chosen[..], &["--count=0", "--export=bundle"]].concat()).passes();
    let emulate = || project.run(&["run", "--emulate", "--bundle=bundle", "--format=json"]);
    assert_eq!(emulate().passes().json()["passes"][0]["passed"], 4);
    project.write("bundle/module-0.ptx", project.read("bundle/module-0.ptx").replace("xor.b32", "or.b32"));
    let report = emulate().exits(1).json();
    assert_eq!((&report["findings"][0]["name"], &report["passes"][0]["passed"]), (&"xor i32".into(), &3.into()));
}

#[test]
fn shards_share_out_the_programs_and_the_seed_picks_them() {
    let chosen = ["--sample=0", "--count=7"];
    let mut parts = ["--shard=1/2", "--shard=2/2"].map(|shard| names(&[&chosen[..], &[shard]].concat())).concat();
    let mut whole = names(&chosen);
    parts.sort();
    whole.sort();
    assert_eq!((parts.len(), parts), (10, whole));
    let module = |seed| Project::empty().run(&["conform", "--print", "--sample=0", "--count=1", seed]).passes().stdout;
    let body = |seed| module(seed).lines().filter(|line| line.starts_with(' ')).collect::<String>();
    assert!(body("--seed=1") == body("--seed=1") && body("--seed=1") != body("--seed=2"));
}

#[test]
fn choosing_no_program_is_an_error() {
    let project = Project::empty();
    conform(&project, &["--sample=0", "--count=0"]).exits(2).complains(&["no program is chosen"]);
    conform(&project, &["--sample=0", "--count=1", "fsh*"]).exits(2).complains(&["no program matches `fsh*`"]);
}

#[test]
fn an_example_that_was_edited_is_kept() {
    let project = Project::empty();
    let write_example = || {
        let report = conform(&project, &["frem float", "--count=0", "--out=out", "--format=json"]).passes().json();
        report["faults"][0]["file"].as_str().unwrap().to_owned()
    };
    let first = write_example();
    assert_eq!(write_example(), first);
    let edited = project.read(&first) + "; My notes.\n";
    project.write(&first, &edited);
    let second = write_example();
    assert!(second != first && project.read(&second).contains("frem"));
    assert_eq!(project.read(&first), edited);
}

#[test]
fn a_dump_stops_at_a_file_that_it_did_not_write() {
    let project = Project::empty();
    let dump = || project.run(&["test", "--dump-ir=ir", "--toolchain=local", "--sm=80", "--shim=lane_id"]);
    dump().passes();
    dump().passes();
    project.write("ir/local/sm_80/lane_id.ll", "mine");
    dump().exits(2).complains(&["lane_id.ll", "did not write"]);
    assert_eq!(project.read("ir/local/sm_80/lane_id.ll"), "mine");
}
