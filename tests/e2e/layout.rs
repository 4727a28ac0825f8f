//! `ptxshim layout`, which asks real host compilers and back ends.

use crate::support::{Project, run};
use serde_json::{Value, json};

/// The host's and the device's offset and size of each field.
fn places(toolchain: &Value) -> Value {
    let place = |field: &Value| {
        json!([
            field["path"],
            field["host"]["offset"],
            field["host"]["size"],
            field["device"]["offset"],
            field["device"]["size"]
        ])
    };
    toolchain["fields"].as_array().unwrap().iter().map(place).collect()
}

#[test]
fn a_wide_field_moves_on_old_hosts_only() {
    let moved = json!([["", 0, 24, 0, 32], [".0", 0, 8, 0, 8], [".1", 8, 16, 16, 16]]);
    let same = json!([["", 0, 32, 0, 32], [".0", 0, 8, 0, 8], [".1", 16, 16, 16, 16]]);
    let toolchains = "llvm-17,llvm-18,julia-1.7,julia-1.10,julia-1.12";
    let report = run(&["layout", "{ i64, i128 }", "--toolchain", toolchains, "--format", "json"]).exits(1).json();
    let found: Vec<Value> = report["toolchains"].as_array().unwrap().iter().map(places).collect();
    assert_eq!(found.iter().collect::<Vec<_>>(), [&moved, &same, &moved, &moved, &same]);
}

#[test]
fn rust_aligns_i128_as_the_device_does_after_1_76() {
    let toolchain = |version| format!("[[toolchain]]\nname = \"rust-{version}\"\nrust = \"{version}\"\n");
    let matrix =
        format!("format = 1\ntargets = [\"sm_80\"]\nptxas = \"12.9\"\n{}{}", toolchain("1.76"), toolchain("1.85"));
    let shown = Project::empty().file("matrix.toml", matrix).run(&["layout", "{ i64, i128 }"]).exits(1);
    shown.prints(&["rust-1.76: mismatch", "rust-1.85: same layout"]).has(1, ".1 i128 8 16 8 16 16 16 differs");
}

#[test]
fn alignment_alone_is_no_mismatch() {
    for fine in ["i128", "[4 x i128]", "%padded = type {i64,i64,i128}", "{ i8*, {}, [0 x i8], half }"] {
        run(&["layout", fine, "--toolchain", "julia-1.10"]).passes().prints(&["julia-1.10: same layout"]);
    }
}

#[test]
fn a_different_stride_inside_a_field_is_a_mismatch() {
    let shown = run(&["layout", "{ [2 x { i128, i8 }] }", "--toolchain", "julia-1.10"]).exits(1);
    shown.has(1, ".0[0] { i128, i8 } 0 24 8 0 32 16 differs").has(1, ".0[0].1 i8 16 1 1 16 1 1");
}
