//! `diff` shows each distinct change once, worst first.

use crate::support::changed_project::{MARKUP, changed_project};
use crate::support::{Project, Run, repository, run};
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

/// A kernel in which each thread stores what a warp operation makes of its element.
fn warp_kernel(shim: &str) -> String {
    format!(
        "define ptx_kernel void @k(ptr %data) {{
  %thread = call i32 @ptxshim_thread_idx_x()
  %at = getelementptr i32, ptr %data, i32 %thread
  %own = load i32, ptr %at
  %all = call i32 @ptxshim_{shim}(i32 -1, i32 %own)
  store i32 %all, ptr %at
  ret void
}}
declare i32 @ptxshim_thread_idx_x()
declare i32 @ptxshim_{shim}(i32, i32)
"
    )
}

#[test]
fn an_edited_kernel_is_compared_with_the_revisions() {
    let project = Project::with_llvm(&[22], &["sm_70", "sm_80"]).file("src/k.ll", warp_kernel("redux_add_u32"));
    project.commit();
    project.run(&["diff", "HEAD", "src/k.ll", "--exit-code"]).passes().prints(&["no change in 2 cells"]);
    project.write("src/k.ll", warp_kernel("redux_max_u32"));
    let from_subfolder =
        Run::of(project.command(&["diff", "HEAD", "k.ll", "--exit-code"]).current_dir(project.path("src")));
    from_subfolder.exits(1).prints(&["Computes something else: 2 changes in 2 cells", "1 block of 64 threads"]);
    let absolute = project.path("src/k.ll").display().to_string();
    project.run(&["diff", "HEAD", &absolute, "--sm=80"]).passes().prints(&["src/k.ll: llvm-22", "+    redux.sync.max"]);
}

#[test]
fn files_that_come_go_or_are_unknown_to_git_are_told_apart() {
    let kernel = warp_kernel("redux_add_u32");
    let project = Project::with_llvm(&[22], &["sm_80"]).file(".gitignore", "built.ll").file("old.ll", &kernel);
    project.write("gone/k.ll", "define ptx_kernel void @gone() {\n  ret void\n}\n");
    project.write("broken.ll", "define what");
    project.commit();
    project.git(&["mv", "old.ll", "moved.ll"]);
    std::fs::remove_dir_all(project.path("gone")).unwrap();
    project.write("new.ll", &kernel);
    project.write("built.ll", &kernel);
    let review = project.run(&["diff", "HEAD", "moved.ll", "gone/k.ll", "new.ll", "built.ll", "--format=json"]);
    let review = review.passes().json();
    assert_eq!(outline(&review), ["added: new.ll: llvm-22 on sm_80", "removed: gone/k.ll: llvm-22 on sm_80"]);
    assert_eq!(
        review["remarks"],
        json!([
            "moved.ll was old.ll at HEAD.",
            "This repository does not track built.ll, so both sides compile today's."
        ])
    );
    project.run(&["diff", "HEAD", "nowhere.ll"]).exits(2).complains(&["nowhere.ll"]);
    project.run(&["diff", "HEAD", "broken.ll"]).exits(2).complains(&["broken.ll, since neither side can compile it"]);
    project.write("broken.ll", &kernel);
    project.run(&["diff", "HEAD", "broken.ll"]).passes().prints(&["Newly supported"]);
}

#[test]
fn the_revision_is_compiled_with_its_own_headers_and_libraries() {
    let library = |step: u32| format!("define i32 @step() {{\n  ret i32 {step}\n}}\n");
    let kernel = "#include <step.h>\n#include \"../built/scale.h\"\nextern \"C\" __device__ int step();
extern \"C\" __global__ void k(int* out) { out[0] = STEP * SCALE; out[1] = step(); out[2] = sizeof(__FILE__); }\n";
    let project = Project::with_llvm(&[22], &["sm_80"]).file("src/k.cu", kernel).file("lib.ll", library(1));
    project.write("matrix.toml", project.read("matrix.toml") + "\n[[toolchain]]\nname = \"clang\"\nclang = \"22\"\n");
    project.write("include/step.h", "#define STEP 1\n");
    project.write(".gitignore", "built");
    project.write("built/scale.h", "#define SCALE 3\n");
    project.commit();
    let include = format!("-I{}", project.path("include").display());
    let diff = || project.run(&["diff", "HEAD", "src/k.cu", &include, "--link=lib.ll", "--toolchain=clang"]).passes();
    project.write("lib.ll", library(2));
    diff().prints(&["[arg0+4] is 0x1 → 0x2"]);
    project.write("include/step.h", "#define STEP 2\n");
    diff().prints(&["[arg0+0] is 0x3 → 0x6"]);
}
