//! Which lowering wins, with a project's own shims on top.

use crate::support::{Project, run};

fn forms(shim: &str, sm: &str) -> Vec<String> {
    let toolchains = "llvm-16,llvm-17,llvm-16-on-22";
    let entries = run(&["explain", shim, "--toolchain", toolchains, "--sm", sm, "--format", "json"]).passes().json();
    entries.as_array().unwrap().iter().take(3).map(|entry| entry["form"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn all_five_outcomes_occur() {
    assert_eq!(forms("cluster_wait", "90"), ["inline", "direct", "module"]);
    assert_eq!(forms("cluster_wait", "89"), ["refused"; 3]);
    assert_eq!(forms("atomic_cas_u16", "61"), ["emulated"; 3]);
}

#[test]
fn explain_says_why_each_lowering_lost() {
    let explained = run(&["explain", "atomic_cas_u16", "--toolchain", "llvm-15,llvm-16"]).passes();
    explained.prints(&[
        "emulated: llvm-15, llvm-16 on sm_60, sm_61",
        "lowering 1 lost: it would give `atom.cas.b16` as inline PTX, but it needs sm_70 or newer",
        "lowering 2 won",
    ]);
}

#[test]
fn explain_blames_the_host_and_not_llvm_for_a_type_that_the_host_lacks() {
    let explained = run(&["explain", "mbarrier_init", "--toolchain", "rust-1.96", "--sm", "90"]).passes();
    explained.prints(&["Rust cannot call `llvm.nvvm.mbarrier.init.shared`, so its PTX is written inline"]);
}

fn with_lowerings(lowerings: &str) -> Project {
    let shim = "[[shim]]\nname = 'nanosleep'\ndoc = 'Ours.'\nparams = ['time: u32']\neffects = ['memory']\nexpect = ['membar | nanosleep']\n";
    Project::with_llvm(&[16, 22], &["sm_60", "sm_80"]).file("shims/ours.toml", format!("{shim}{lowerings}"))
}

#[test]
fn a_lowering_that_can_never_win_is_reported_with_the_one_that_shadows_it() {
    let shadowed = "[[shim.lowering]]\nwhen = { sm = '>=70' }\nintrinsic = 'llvm.nvvm.nanosleep'
[[shim.lowering]]\nwhen = { sm = '>=80', llvm = '>=17' }\nptx = 'membar.gl;'\n[[shim.lowering]]\nptx = 'membar.cta;'";
    let complaint = ["lowering 2 of `nanosleep` can never win", "ours.toml:10", "this one wins first"];
    with_lowerings(shadowed).run(&["explain", "nanosleep"]).exits(2).complains(&complaint);
}

#[test]
fn a_family_requirement_holds_on_the_later_specific_targets_of_that_family() {
    let shim = "[[shim]]\nname = 'ours'\ndoc = 'Ours.'\neffects = ['memory']\nexpect = ['membar']
requires = { sm = '100f' }\nlowering = [{ ptx = 'membar.cta;' }]";
    let project = Project::with_llvm(&[22], &["sm_80"]).file("shims/ours.toml", shim);
    let is_served = |sm: &&str| {
        project.run(&["explain", "ours", "--sm", sm, "--format", "json"]).passes().json()[0]["form"] != "refused"
    };
    let targets = ["90a", "100", "100f", "100a", "101f", "103", "103f", "103a", "120f"];
    assert_eq!(Vec::from_iter(targets.into_iter().filter(is_served)), ["100f", "100a", "103f", "103a"]);
}

#[test]
fn a_lowering_that_only_this_matrix_never_needs_is_fine() {
    let project =
        with_lowerings("lowering = [{ when = { llvm = '>=16' }, ptx = 'membar.cta;' }, { ptx = 'membar.gl;' }]");
    project.run(&["explain", "nanosleep"]).passes();
}

#[test]
fn a_context_with_no_lowering_and_no_stated_refusal_is_reported() {
    let complaint = ["neither a lowering nor a stated refusal in 2 contexts on sm_60", "ours.toml:2"];
    with_lowerings("intrinsic = 'llvm.nvvm.nanosleep'").run(&["explain", "nanosleep"]).exits(2).complains(&complaint);
}

/// A project with a shim whose first lowering computes on a vector, which Rust cannot express. `outer` only calls it.
fn with_vector_body(fallback: &str) -> Project {
    let shims = format!(
        r#"
[[shim]]
name = "outer"
doc = "Calls it."
params = ["packed: u32"]
returns = "u32"
ir = """
  %result = call i32 @ptxshim_lanewise(i32 %packed)
  ret i32 %result
"""
expect = ["ret"]

[[shim]]
name = "lanewise"
doc = "Doubles each half."
params = ["packed: u32"]
returns = "u32"
expect = ["ret"]

[[shim.lowering]]
ir = """
  %lanes = bitcast i32 %packed to <2 x i16>
  %doubled = add <2 x i16> %lanes, %lanes
  %result = bitcast <2 x i16> %doubled to i32
  ret i32 %result
"""
{fallback}"#
    );
    let project = Project::with_llvm(&[22], &["sm_90"]).file("shims/ours.toml", shims);
    project.write("matrix.toml", project.read("matrix.toml") + "[[toolchain]]\nname = 'rust-1.96'\nrust = '1.96'\n");
    project
}

/// Returns the number of the winning lowering for LLVM and for Rust, and the generated Rust.
fn winners_and_rust(project: &Project, shim: &str) -> (Vec<Option<u64>>, String) {
    let entries = project.run(&["explain", shim, "--format", "json"]).passes().json();
    project.run(&["generate", "--toolchain", "rust-1.96"]).passes();
    let winners = entries.as_array().unwrap().iter().map(|entry| entry["lowering"].as_u64()).collect();
    (winners, project.read("generated/rust/rust-1.96/sm_90.rs"))
}

#[test]
fn explain_and_the_output_agree_on_what_a_host_cannot_express() {
    let project = with_vector_body("");
    for (shim, reason) in [("lanewise", "cannot be written in Rust"), ("outer", "calls `lanewise`, which cannot be")] {
        let (winners, rust) = winners_and_rust(&project, shim);
        assert_eq!(winners, [Some(1), None], "{shim}");
        assert!(rust.contains(&format!("`{shim}` {reason}")), "{shim}");
        project.run(&["explain", shim]).passes().prints(&[&format!("{shim} {reason}")]);
    }
}

#[test]
fn a_host_that_cannot_express_a_lowering_gets_the_next() {
    let project = with_vector_body("[[shim.lowering]]\nptx = 'add.u16x2 $result, $packed, $packed;'");
    let (winners, rust) = winners_and_rust(&project, "lanewise");
    assert_eq!(winners, [Some(1), Some(2)]);
    assert!(rust.contains("add.u16x2") && !rust.contains("cannot be written in Rust"));
    // The fallback is not dead just because a run leaves its host out.
    project.run(&["explain", "lanewise", "--toolchain", "llvm-22"]).passes();

    let for_julia =
        with_vector_body("[[shim.lowering]]\nwhen = { julia = '*' }\nptx = 'add.u16x2 $result, $packed, $packed;'");
    for_julia.run(&["explain", "lanewise"]).exits(2).complains(&["lowering 2 of `lanewise` can never win"]);
}
