//! Generated code on targets that the project's matrix does not name.

use crate::support::{Project, Run, install, repository};
use std::process::Command;
use std::sync::LazyLock;

/// The number of the lowering of `ours` that each target must get. sm_101 is sm_110.
const LOWERINGS: [(&str, u32); 15] = [
    ("87", 5),
    ("90", 5),
    ("90a", 1),
    ("100", 4),
    ("100f", 3),
    ("100a", 2),
    ("101", 5),
    ("101a", 3),
    ("103", 4),
    ("103a", 3),
    ("110f", 3),
    ("120", 5),
    ("120f", 5),
    ("120a", 2),
    ("121a", 5),
];

static GENERATED: LazyLock<Project> = LazyLock::new(|| {
    let matrix = "targets = ['sm_80']\nptxas = '12.9'
        toolchain = [{ name = 'nvcc', nvcc = '12.9' }, { name = 'julia', julia = '1.10' }]";
    let shim = "[[shim]]\nname = 'ours'\ndoc = ''\nreturns = 'u32'\nexpect = ['ret']\nlowering = [
        { when = { sm = '90a' }, ir = 'ret i32 7001' },
        { when = { sm = ['100a', '120a'] }, ir = 'ret i32 7002' },
        { when = { sm = ['100f', '110f'] }, ir = 'ret i32 7003' },
        { when = { sm = '>=100, <110' }, ir = 'ret i32 7004' },
        { ir = 'ret i32 7005' },
    ]";
    let project = Project::empty().file("matrix.toml", matrix).file("shims/ours.toml", shim);
    project.run(&["generate", "--shim=ours,max_registers_decrease,cluster_wait,e2m1x2_to_f16x2"]).passes();
    project
});

fn nvcc(version: &str, source: &str, flags: &str) -> Run {
    let (project, prefix) = (Project::empty().file("k.cu", source), install(&format!("nvcc-{version}")));
    let mut command = Command::new(prefix.join("bin/nvcc"));
    command.current_dir(project.path("")).arg("-ccbin").arg(prefix.join("ptxshim/g++"));
    command.args(["-std=c++17", "k.cu", "-I"]).arg(GENERATED.path("generated/cuda"));
    Run::of(command.args(flags.split(' ')))
}

#[test]
fn the_header_gives_each_target_its_own_lowering() {
    let source = "#include <ptxshim.cuh>\n__global__ void k(unsigned* out) { *out = ptxshim::ours(); }";
    for (sm, lowering) in LOWERINGS {
        let version = if sm.starts_with("110") { "13.0" } else { "12.9" };
        let preprocessed =
            nvcc(version, source, &format!("-E -gencode arch=compute_{sm},code=compute_{sm}")).passes().stdout;
        let ours = preprocessed.split_once(" ours()").unwrap().1.split_once('}').unwrap().0;
        assert!(ours.contains(&format!("700{lowering}")), "sm_{sm}: {ours}");
    }
}

#[test]
fn the_header_has_hoppers_instructions_on_blackwell() {
    let source = std::fs::read_to_string(repository("tests/cuda/blackwell.cu")).unwrap()
        + "__global__ void other() { ptxshim::cluster_wait(); }";
    for (version, sm) in [("12.9", "100a"), ("12.9", "103f"), ("13.0", "110a")] {
        nvcc(version, &source, &format!("--cubin -gencode arch=compute_{sm},code=sm_{sm}")).passes();
    }
}

#[test]
fn the_error_in_nvccs_build_for_the_plain_target_says_what_to_pass() {
    let source = std::fs::read_to_string(repository("tests/cuda/blackwell.cu")).unwrap();
    for (version, sm) in [("12.9", "90a"), ("13.0", "120f")] {
        let advice = format!("-gencode arch=compute_{sm},code=sm_{sm}");
        nvcc(version, &source, &format!("--fatbin -arch=sm_{sm}")).complains(&["needs sm_90a, sm_100f", &advice]);
    }
}

/// The lowerings hold no PTX, so the device's method runs on the CPU, with the target in a variable.
#[test]
fn the_julia_module_gives_each_target_its_own_lowering() {
    let script = r#"
        const SM = Ref("")
        number() = parse(Int, rstrip(SM[], ['a', 'f']))
        const PTXSHIMS_CONFIG = (;
            compute_capability = () -> (major = number() ÷ 10, minor = number() % 10),
            target_feature_set = () -> get(Dict('a' => :arch, 'f' => :family), last(SM[]), :baseline))
        include_string(Main, replace(read(ARGS[1], String), "@device function ours" => "function ours"))
        for sm in ARGS[2:end]
            SM[] = sm
            println(sm, " ", PTXShims.ours())
        end"#;
    let mut command = Command::new(install("julia-1.10").join("bin/julia"));
    command.args(["--startup-file=no", "-O0", "-e", script]).env_remove("LD_LIBRARY_PATH");
    command.arg(GENERATED.path("generated/julia/PTXShims.jl")).args(LOWERINGS.map(|(sm, _)| sm));
    let expected = LOWERINGS.map(|(sm, lowering)| format!("{sm} 700{lowering}\n")).concat();
    assert_eq!(Run::of(&mut command).passes().stdout, expected);
}

#[test]
fn an_intrinsic_that_no_target_of_the_matrix_has_is_derived_for_the_others() {
    let shim = "[[shim]]\nname = 'ours'\ndoc = ''\neffects = ['memory']\nrequires = { sm = ['100f', '110f'] }
        intrinsic = 'llvm.nvvm.tcgen05.fence.before.thread.sync'\nexpect = ['tcgen05.fence']";
    let project = Project::with_llvm(&[16], &["sm_80"]).file("shims/ours.toml", shim);
    project.write("matrix.toml", project.read("matrix.toml") + "[[toolchain]]\nname = 'nvcc'\nnvcc = '12.9'\n");
    project.run(&["generate", "--shim=ours"]).passes();
    assert!(project.read("generated/cuda/ptxshim.cuh").contains("tcgen05.fence::before_thread_sync;"));
    let mut from_the_lock = project.command_in_own_home(&["generate", "--shim=ours", "--check", "--offline"]);
    Run::of(&mut from_the_lock).passes();
}

#[test]
fn the_header_takes_an_intrinsic_wherever_it_exists_and_else_the_emulation() {
    let source = "#include <ptxshim.cuh>\n__global__ void k(ptxshim::f16x2* out, short pair) { *out = ptxshim::e2m1x2_to_f16x2(pair); }";
    for (sm, natives) in [("100", 0), ("100f", 1), ("101a", 1), ("103a", 1), ("120", 0), ("121a", 1)] {
        nvcc("12.9", source, &format!("--ptx -arch=sm_{sm} -o /dev/stdout"))
            .passes()
            .has(natives, "cvt.rn.f16x2.e2m1x2");
    }
}
