//! Files that a later release wrote.

use crate::support::stored::{run_bundle, stored};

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
