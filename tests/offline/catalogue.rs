//! The reference pages that are generated from the shims.

use crate::support::{Project, repository, run};

#[test]
fn the_reference_pages_are_current() {
    let project = Project::empty();
    let out = project.path("docs");
    run(&["list", "--format=markdown", "--record=tests/runs.toml", "--out", out.to_str().unwrap()]).passes();
    let written = project.tree("docs");
    let is_committed = |(path, page): (&String, &Vec<u8>)| std::fs::read(repository(path)).is_ok_and(|it| it == *page);
    let families = std::fs::read_dir(repository("docs/catalogue")).unwrap().count();
    assert!(
        written.iter().all(is_committed) && written.len() == families + 1,
        "run `cargo run -- list --format markdown --record tests/runs.toml --out docs`"
    );
}

#[test]
fn the_pages_replace_only_their_own_files() {
    let project = Project::with_llvm(&[22], &["sm_80"]);
    let write = |families: &str| project.run(&["list", "--format=markdown", "--out=docs", "--family", families]);
    write("warp,fence").passes().prints(&["3 pages, 3 written"]);
    assert!(project.read("docs/catalogue.md").contains("| [warp](catalogue/warp.md) |"));
    project.write("docs/catalogue/copy.md", project.read("docs/catalogue/warp.md"));
    write("fence").passes().prints(&["2 pages, 1 written, 1 removed"]);
    assert!(project.path("docs/catalogue/copy.md").exists() && !project.path("docs/catalogue/warp.md").exists());
    project.write("docs/catalogue/warp.md", "mine");
    write("warp").complains(&["warp.md", "did not generate"]);
    assert_eq!(project.read("docs/catalogue/warp.md"), "mine");
}

#[test]
fn the_grid_tells_the_four_kinds_of_support_apart() {
    let project = Project::with_llvm(&[15, 22], &["sm_60", "sm_80", "sm_90"]);
    let grid = |shim| project.run(&["list", "--format", "markdown", "--shim", shim]).passes();
    grid("elect").prints(&[
        "| Toolchains | sm_60, sm_80 | sm_90 |\n|---|---|---|\n",
        "| llvm-15 | emulated | back-ported |\n| llvm-22 | emulated | native |\n",
    ]);
    grid("barrier_sync_unaligned").prints(&["| sm_60 | sm_80, sm_90 |", "| all | refused | native |"]);
    // This shim is emulated only through the shim that it calls.
    grid("atomic_sub_u32_explicit").prints(&["| all | emulated | native |"]);
}

#[test]
fn a_doc_stays_text_on_the_page() {
    let shim = r##"[[shim]]
name = "mine"
doc = "<img src=x> [a](b) in `a < b`\n\n# *title*"
ptx = "brkpt;"
expect = ["brkpt"]
"##;
    Project::with_llvm(&[22], &["sm_80"])
        .file("shims/own.toml", shim)
        .run(&["list", "--format", "markdown", "--family", "own"])
        .passes()
        .prints(&[r"\<img src=x\> \[a\](b) in `a < b` \# \*title\*"]);
}
