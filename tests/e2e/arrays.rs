//! Arrays in a shim's signature and in its rows, and the mistakes that a shim file can make with them.

use crate::support::Project;

#[test]
fn each_host_gives_the_results_of_shims_with_arrays() {
    let project = Project::empty()
        .file("matrix.toml", include_str!("../../matrix.toml"))
        .file("ptxshim.lock", include_str!("../../ptxshim.lock"))
        .file("shims/arrays.toml", include_str!("../cases/arrays.toml"));
    project.run(&["list", "--shim=own_add_128"]).passes().prints(&["c: [f32; 128], step: f32) -> [f32; 128]"]);
    for toolchain in ["llvm-15", "julia-1.7", "rust-1.85", "clang-18", "nvcc-12.0"] {
        let args = ["run", "--emulate", "--family=arrays", "--sm=80", "--format=json", "--toolchain", toolchain];
        let report = project.run(&args).passes().json();
        assert_eq!((&report["executed"], &report["passes"][0]["skipped"]), (&7.into(), &0.into()), "{report}");
    }
}

#[test]
fn a_mistake_with_an_array_is_an_error_at_its_place() {
    let cases = [
        ("params = ['c: [f32; 0]']", "length is 1 to 256"),
        ("params = ['c: [f32; 257]']", "length is 1 to 256"),
        ("params = ['c: [f32, 4]']", "`[TYPE; LENGTH]`"),
        ("params = ['c: [*f32; 4]']", "neither pointers nor arrays"),
        ("params = ['c: [f32; 4]', 'c3: u32']", "`c3` is taken"),
        ("params = ['{5 x c#_: [f32; 256]}']", "limit of 1024"),
        ("params = ['{4 x c#: f32']", "no closing"),
        ("returns = ['[f32; 4]', 'bool']", "the whole result"),
        ("in_place = 'd'\nparams = ['c: [f32; 4]']", "unknown parameter `d`"),
        ("in_place = 'c'\nparams = ['c: [f32; 4]']\nreturns = '[f32; 2]'", "the type of the result"),
        ("immediate.c0 = { max = 1 }\nparams = ['c: [u32; 4]']", "can be an immediate"),
        ("params = ['{n.own}']\neach.n = [{ name = 'n', own = 'a{n.own}' }]", "8 deep"),
    ];
    for (keys, message) in cases {
        let shim = format!("[[shim]]\n{keys}\nname = 'own'\ndoc = ''\nrefuse = 'never'");
        let project = Project::with_llvm(&[22], &["sm_80"]).file("shims/own.toml", shim);
        project.run(&["list"]).exits(2).complains(&[message, "own.toml:2:"]);
    }
}
