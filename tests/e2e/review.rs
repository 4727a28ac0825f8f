//! `diff` shows each distinct change once, worst first.

use crate::support::changed_project::{MARKUP, changed_project};
use crate::support::{Project, repository, run};
use serde_json::{Value, json};

fn changes(review: &Value) -> &[Value] {
    review["changes"].as_array().unwrap()
}

/// Summarises a review as one line `kind: shims: contexts` for each place of each change.
fn outline(review: &Value) -> Vec<String> {
    let line = |change: &Value, place: &Value| {
        format!("{}: {}: {}", change["kind"], place["shims"], place["contexts"]).replace(['"', '[', ']'], "")
    };
    let places = |change| {
        Value::as_array(Value::get(change, "places").unwrap()).unwrap().iter().map(move |place| line(change, place))
    };
    changes(review).iter().flat_map(places).collect()
}

#[test]
fn every_kind_of_change_is_ranked_in_every_format() {
    let project = changed_project();
    let diff = |format| project.run(&["diff", "HEAD", "--report", "report.json", "--format", format]).passes();
    let review = diff("json").json();
    assert_eq!(
        outline(&review),
        [
            "results: counts_down,counts_up: llvm-16..llvm-22 on sm_70..sm_90",
            "failing: breaks: llvm-16..llvm-22 on sm_70..sm_90",
            "refused: turns_refused: llvm-16..llvm-22 on sm_70",
            "emulated: turns_emulated: llvm-16..llvm-22 on sm_70..sm_90",
            "weakened: loses_order: llvm-16..llvm-22 on sm_70..sm_90",
            "resources: grows: llvm-16..llvm-22 on sm_70..sm_90",
            "instructions: doubles: llvm-16..llvm-22 on sm_70..sm_90",
        ]
    );
    assert_eq!(
        review["changes"][4]["notes"][0],
        json!({ "what": "an acquire ordering is lost", "detail": "ld.acquire.gpu.b32" })
    );

    diff("text")
        .prints(&[
            "more bytes of stack: 0 → 64 in test_grows",
            "as in counts_down with llvm-16 on sm_70:\n  a result changes: [arg0+0] is 0x",
            " in test_counts_down, for arg1 = 0x",
            "7 pending snapshots",
        ])
        .has(1, "- xor.b32 %r2, %r1, 1; + xor.b32 %r2, %r1, 2;")
        .has(0, "%laneid");
    diff("markdown").prints(&[&format!("```` is refused: {MARKUP} ````")]).has(1, "<img");
    diff("html").has(0, "<img").has(2, "</script>");

    // Snapshots alone cannot show a failure, and they leave out spelling.
    let narrowed = project.run(&["diff", "HEAD", "--shim", "breaks,respelt", "--sm", "80", "--all", "--exit-code"]);
    narrowed.passes().prints(&["no change in 6 cells"]);
    let changed = project.run(&["diff", "HEAD", "--shim", "breaks,doubles", "--sm", "80", "--exit-code"]);
    changed.exits(1).prints(&["1 change in 3 of 6 cells"]);
    project.run(&["diff", "HEAD", "--shim", "stays", "--exit-code"]).passes().prints(&["no change in 12 cells"]);
    project.run(&["diff", "nowhere"]).exits(2).complains(&["no revision `nowhere`"]);
}

#[test]
fn a_new_toolchain_is_compared_with_the_nearest_older_one() {
    let project = Project::with_llvm(&[15, 18, 22], &["sm_90"]);
    let test = ["test", "--update", "--shim", "cluster_wait,thread_idx_x,load_readonly_u32"];
    project.run(&test).passes();
    project.commit();
    project.write("matrix.toml", project.read("matrix.toml") + "\n[[toolchain]]\nname = \"next\"\nllvm = \"20\"\n");
    project.run(&test).passes();

    let review = project.run(&["diff", "HEAD", "--format", "json"]).passes().json();
    assert_eq!(review["remarks"], json!(["next is new, and is compared with llvm-18."]));
    assert_eq!(review["changed"], 3);
    assert!(outline(&review).contains(&"form: load_readonly_u32: next on sm_90".to_owned()), "{review:#}");
}

#[test]
fn shims_that_come_and_go_are_shown_from_a_project_in_a_subfolder() {
    let shim = |name| {
        format!(
            "[[shim]]\nname = \"{name}\"\ndoc = \"Fences.\"\neffects = [\"memory\"]\nptx = \"membar.gl;\"\nexpect = [\"membar\"]\n"
        )
    };
    let project = Project::with_llvm(&[22], &["sm_80"]);
    project.write("gpu côde/matrix.toml", project.read("matrix.toml"));
    let run = |args: &[&str]| project.run(&[args, &["--matrix", "gpu côde/matrix.toml"]].concat());
    project.write("gpu côde/shims/own.toml", shim("old"));
    run(&["test", "--update", "--family", "own"]).passes();
    run(&["diff", "HEAD"]).exits(2).complains(&["not a git repository"]);
    project.commit();
    project.write("gpu côde/shims/own.toml", shim("new"));
    run(&["test", "--update", "--family", "own"]).passes();

    let review = run(&["diff", "HEAD", "--format", "json"]).passes().json();
    assert_eq!(outline(&review), ["added: new: llvm-22 on sm_80", "removed: old: llvm-22 on sm_80"]);
    assert_eq!(review["remarks"], json!(["No shim has the name of these snapshots; delete them: old."]));
}

#[test]
fn two_toolchains_differ_mostly_in_spelling() {
    let shims = "thread_idx_x,atomic_cas_u16,cluster_wait";
    let review = run(&["diff", "--toolchain", "llvm-16,llvm-22", "--shim", shims, "--sm", "90", "--format", "json"]);
    assert_eq!(
        outline(&review.passes().json()),
        ["form: cluster_wait: llvm-22 on sm_90", "spelling: atomic_cas_u16,thread_idx_x: llvm-22 on sm_90"]
    );
    let respelt =
        |option| run(&["diff", "--toolchain=llvm-16,llvm-22", "--shim=thread_idx_x", "--sm=90", option]).passes();
    respelt("--format=text").prints(&["Spelling alone: 1 change in 1 cell"]).has(0, "%tid.x");
    respelt("--format=markdown").prints(&["<details><summary>Spelling alone"]);
    respelt("--all").prints(&["st.global.u32 → st.global.b32"]);
    run(&["diff", "--toolchain", "llvm-16"]).exits(2).complains(&["two toolchains"]);
}

#[test]
fn a_module_loses_its_ordering_on_an_older_llvm_unless_it_is_repaired() {
    let diff =
        ["diff", "--toolchain", "llvm-23", "--toolchain", "llvm-22", "--sm", "80", "tests/cases/rmw-order-dropped.ll"];
    run(&[&diff[..], &["--without", "atomic-ordering", "--no-validate"]].concat())
        .passes()
        .prints(&["Guarantee lost", "ordering is lost"]);
    run(&diff).passes().has(0, "Guarantee lost");
}

#[test]
fn switching_a_revert_off_loses_a_modules_fused_multiply_add() {
    let project = Project::with_llvm(&[16, 22], &["sm_80"]);
    project.write("axpy.ll", std::fs::read(repository("shims/reverts/fma-lost.ll")).unwrap());
    let plain = project.read("matrix.toml");
    project.write("matrix.toml", format!("{plain}\n[reverts]\nfma-lost = true\n"));
    project.commit();
    project.write("matrix.toml", plain);
    project
        .run(&["diff", "HEAD", "axpy.ll"])
        .passes()
        .prints(&["axpy.ll: llvm-16, llvm-22 on sm_80", "-    fma.rn.f32", "+    mul.rn.f32", "+    add.rn.f32"])
        .has(1, "a fused multiply-add is lost");
}

#[test]
fn markdown_fits_a_comment_and_says_what_it_left_out() {
    let numbers: Vec<String> = (1..=600).map(|number| number.to_string()).collect();
    let shims = |operation: &str| {
        format!(
            "[[shim]]\nname = \"a_shim_with_quite_a_long_name_{{n}}\"\ndoc = \"Mixes.\"\neach.n = {numbers:?}\nparams = [\"x: u32\"]\n\
             returns = \"u32\"\nptx = \"{operation}.b32 $result, $x, {{n}};\"\nexpect = [\"{operation}\"]\n"
        )
    };
    let project = Project::with_llvm(&[22], &["sm_80"]).file("shims/own.toml", shims("or"));
    project.run(&["test", "--update", "--family", "own"]).passes();
    project.commit();
    project.write("shims/own.toml", shims("xor"));
    project.run(&["test", "--update", "--family", "own"]).passes();

    let comment = project.run(&["diff", "HEAD", "--format", "markdown"]).passes().stdout;
    assert!((60_000..=65_536).contains(&comment.len()), "{}", comment.len());
    let (shown, left_out) = comment.split_once("### Left out").unwrap();
    let (sections, diffs) = (shown.matches("\n### ").count(), shown.matches("```diff").count());
    assert!(left_out.contains(&format!("The PTX of the last {} changes", sections - diffs)), "{left_out}");
    assert!(left_out.contains(&format!("Computes something else: {} changes", 600 - sections)), "{left_out}");
}
