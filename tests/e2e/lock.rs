//! What the lock holds follows from the matrix and the shims, whatever was measured first and whoever edited it.

use crate::support::{Project, repository};

/// LLVM 16 has the first intrinsic. Only later ones have the second.
const OWN: &str = "
    [[shim]]
    name = 'environment'
    doc = ''
    returns = 'u32'
    intrinsic = 'llvm.nvvm.read.ptx.sreg.envreg3'
    expect = ['mov %envreg3']

    [[shim]]
    name = 'ranks'
    doc = ''
    returns = 'u32'
    requires = { sm = '>=90' }
    intrinsic = 'llvm.nvvm.read.ptx.sreg.cluster.nctaid.w'
    expect = ['mov']";

fn project() -> Project {
    Project::with_llvm(&[16, 18], &["sm_72", "sm_80", "sm_87", "sm_90"]).file("shims/own.toml", OWN)
}

/// The table of the first intrinsic whose name holds `name`.
fn table<'a>(lock: &'a str, name: &str) -> &'a str {
    lock.split("\n\n").find(|table| table.lines().next().unwrap().contains(name)).unwrap()
}

fn generated_lock(project: &Project) -> String {
    project.run(&["generate", "--lock-only"]).passes();
    project.read("ptxshim.lock")
}

#[test]
fn the_order_and_company_of_measurements_do_not_matter() {
    let at_once = generated_lock(&project().with_own_cache());
    let ldmatrix = table(&at_once, "ldmatrix.sync.aligned.m8n8.x1.b16");
    assert!(ldmatrix.contains("convergent") && ldmatrix.contains("reference = \"23."), "{ldmatrix}");
    assert!(ldmatrix.contains("lacking = \"sm_72\"") && ldmatrix.contains("sm_87"), "{ldmatrix}");
    assert!(table(&at_once, "envreg3").contains("reference = \"18."));
    for seed in 0..3 {
        let (project, mut rng) = (project().with_own_cache(), fastrand::Rng::with_seed(seed));
        for _ in 0..3 {
            let sm = rng.choice(["72", "75", "87", "87,90", "80,72"]).unwrap();
            let toolchain = rng.choice(["llvm-16", "llvm-18"]).unwrap();
            let shims = rng.choice(["environment", "ldmatrix_x1,ranks", "cluster_wait,sync_threads"]).unwrap();
            project.run(&["test", "--sm", sm, "--toolchain", toolchain, "--shim", shims]).passes();
        }
        let found = generated_lock(&project);
        let differing = found.split("\n\n").zip(at_once.split("\n\n")).find(|(found, expected)| found != expected);
        assert!(found == at_once, "seed {seed}: {differing:#?}");
    }
}

#[test]
fn an_intrinsic_that_the_matrix_lacks_comes_from_a_pinned_llvm_and_not_from_rustc() {
    let project = project();
    project.write("matrix.toml", Project::with_llvm(&[16], &["sm_90"]).read("matrix.toml"));
    assert!(table(&generated_lock(&project), "cluster.nctaid.w").contains("reference = \"23."));
}

#[test]
fn a_damaged_or_edited_lock_fails_the_check_and_is_healed() {
    let project = project();
    let right = generated_lock(&project);
    let ldmatrix = table(&right, "ldmatrix.sync.aligned.m8n8.x1.b16");
    let by_older_llvm = ldmatrix.replace("\"convergent\", ", "").replace("reference = \"23.", "reference = \"18.");
    for (old, new) in [(ldmatrix, &*by_older_llvm), ("%tid.x", "%tid.y"), ("%envreg3", "%envreg4")] {
        assert!(right.contains(old), "{old}");
        project.write("ptxshim.lock", right.replace(old, new));
        project.run(&["generate", "--check", "--lock-only"]).exits(1).prints(&["out of date: ptxshim.lock"]);
        assert!(generated_lock(&project) == right, "{old}");
    }
    project.run(&["generate", "--check", "--lock-only"]).passes();
}

#[test]
fn a_toolchains_own_newer_ptxas_counts() {
    let case = |name: &str| std::fs::read(repository("tests/cases/tool").join(name)).unwrap();
    let matrix = "targets = ['sm_90']\nptxas = '12.0'\ntoolchain = [
        { name = 'old', llvm = '22' },
        { name = 'new', llvm = '16', ptxas = '12.9' },
    ]";
    let project = Project::empty().file("matrix.toml", matrix).file("k.ll", case("tm_fence.ll"));
    project.run(&["lower", "k.ll", "--toolchain=new", "--sm=90"]).passes().has(1, "fence.proxy.tensormap");
    project.run(&["lower", "k.ll", "--toolchain=old", "--sm=90"]).refuses(&["needs PTX 8.3"]);
    project.write("shims/own.toml", case("tm_fence.toml"));
    project.run(&["test", "--shim=tm_fence", "--update"]).passes();
    let snapshot = project.read("tests/snapshots/tm_fence.snap");
    assert!(snapshot.split_once("## new").unwrap().1.contains("fence.proxy") && snapshot.contains("membar.gl"));
}

#[test]
fn a_target_that_ptxas_has_dropped_is_skipped() {
    let project = Project::with_llvm(&[22], &["sm_60", "sm_80"]);
    project.write("matrix.toml", project.read("matrix.toml").replace("12.9", "13"));
    let shown = ["skipped: llvm-22 on sm_60", "is too new for sm_60", "1 passed, 0 refused, 0 failed, 1 skipped"];
    project.run(&["test", "--shim=sync_threads", "--report=all.json"]).passes().prints(&shown);
    project.run(&["merge", "all.json", "--shim=sync_threads"]).passes().prints(&shown);
    project.run(&["generate"]).passes();
    assert!(!project.path("generated/llvm/llvm-22/sm_60.ll").exists());
}

#[test]
fn a_mistyped_intrinsic_is_pointed_at() {
    let project = Project::with_llvm(&[22], &["sm_90"]).file("shims/own.toml", OWN.replace("envreg3'", "envrge3'"));
    project.run(&["generate"]).exits(2).complains(&["the nearest name is", "shims/own.toml:6:18"]);
}

#[test]
fn what_rustcs_own_llvm_derives_stays_out_of_the_lock() {
    let matrix = "targets = ['sm_80']\nptxas = '12.9'\ntoolchain = [{ name = 'local', llvm = 'rustc' }]";
    let shim = "[[shim]]\nname = 'own'\ndoc = ''\nreturns = 'u32'\nintrinsic = 'llvm.nvvm.read.ptx.sreg.envreg3'\nexpect = ['mov']";
    let project = Project::empty().file("matrix.toml", matrix).file("shims/own.toml", shim);
    project.run(&["generate"]).passes();
    assert!(project.read("generated/llvm/local/sm_80.ll").contains("envreg3"));
    assert!(!project.read("ptxshim.lock").contains("envreg3"));
    project.run(&["generate", "--check"]).passes();
}
