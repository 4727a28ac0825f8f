//! `drift`, against counts that were taken from LLVM's own tables.

use crate::support::run;
use serde_json::json;

fn drift(args: &[&str]) -> serde_json::Value {
    run(&[&["drift", "--format", "json"], args].concat()).passes().json()
}

#[test]
fn it_finds_what_was_added_removed_and_retyped() {
    let count = |report: &serde_json::Value, key: &str| report[key].as_array().unwrap().len();
    let (wide, narrow) = (drift(&["llvm-15", "llvm-22"]), drift(&["16", "17"]));
    assert_eq!((count(&wide, "added"), count(&wide, "removed"), count(&narrow, "retyped")), (1022, 43, 32));
    assert_eq!(narrow["types"]["llvm.nvvm.f2bf16.rn"], json!({ "from": "i16 (float)", "to": "bfloat (float)" }));
}

#[test]
fn a_new_spelling_of_attributes_is_no_change_but_a_new_attribute_is() {
    assert_eq!(drift(&["15", "16"])["attributes"]["llvm.nvvm.shfl.sync.up.i32"], json!(null));
    let attributes = &drift(&["20", "21"])["attributes"];
    assert_eq!(attributes["llvm.nvvm.ldmatrix.sync.aligned.m8n8.x1.b16"]["lost"].as_array().map_or(0, Vec::len), 0);
    assert_eq!(attributes["llvm.nvvm.cp.async.bulk.tensor.g2s.tile.1d"]["gained"], json!(["immarg(argument 9)"]));
}

#[test]
fn with_a_module_or_the_shims_it_lists_only_what_they_use() {
    let report = drift(&["19", "20", "tests/cases/ldg-removed.ll"]);
    assert_eq!((&report["removed"], &report["added"]), (&json!(["llvm.nvvm.ldg.global.f"]), &json!([])));
    let through_shims = drift(&["16", "17", "tests/cases/shim-cluster-barrier.ll"]);
    assert_eq!(through_shims["added"], json!(["llvm.nvvm.barrier.cluster.arrive", "llvm.nvvm.barrier.cluster.wait"]));
    run(&["drift", "20", "21", "--shims"]).passes().prints(&["  llvm.nvvm.barrier0\n"]).has(0, "tcgen05");
}
