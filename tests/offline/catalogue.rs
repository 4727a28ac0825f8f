//! The reference page that is generated from the shims.

use crate::support::{Project, repository, run};

#[test]
fn the_reference_page_is_current() {
    let page = run(&["list", "--format", "markdown"]).passes().stdout;
    let is_current = page == std::fs::read_to_string(repository("docs/catalogue.md")).unwrap();
    assert!(is_current, "run `cargo run -- list --format markdown > docs/catalogue.md`");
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
