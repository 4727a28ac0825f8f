//! A file's named lists, and immediates whose values are choices from one.

use crate::support::{Project, Run};

fn list(keys: &str) -> Run {
    let file = format!(
        r#"[list]
levels = [{{ name = "near", ptx = "L1" }}, {{ name = "far", ptx = "L2" }}]

[[shim]]
name = "warm"
doc = "Prefetches."
params = ["address: *u8", "level: u32"]
effects = ["memory"]
ptx = "prefetch.{{level.ptx}} [$address];"
expect = ["prefetch.{{level.ptx}}"]
{keys}
"#
    );
    Project::with_llvm(&[22], &["sm_80"])
        .file("shims/own.toml", file)
        .run(&["list", "--family", "own", "--format", "json"])
}

#[test]
fn the_doc_gains_the_numbering_of_the_choices() {
    let listed = list(r#"immediate.level = { choices = "levels" }"#).passes().json();
    assert_eq!(listed[0]["doc"], "Prefetches.\n`level` is 0 (near) or 1 (far).");
}

#[test]
fn mistakes_are_named_at_their_line() {
    for (keys, complaint) in [
        (r#"immediate.level = { choices = "level" }"#, "`levels`"),
        (r#"immediate.level = { choices = "levels", max = 5 }"#, "numbered from 0"),
        (r#"immediate.level = { choices = [] }"#, "a list needs a value"),
        (r#"immediate.level = { min = 1 }"#, "needs `max` or `choices`"),
        (r#"each.way = "ways""#, "unknown `[list]` `ways`"),
    ] {
        list(keys).exits(2).complains(&[complaint, "own.toml:11"]);
    }
}
