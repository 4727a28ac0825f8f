//! The generated Julia module, compiled and run by real Julias.

use crate::support::{Project, Run, install, repository, run};
use std::process::Command;
use std::sync::LazyLock;

const JULIAS: [&str; 3] = ["julia-1.7", "julia-1.10", "julia-1.12"];

/// The folder with the `PTXShims.jl` that is generated for the built-in matrix.
static GENERATED: LazyLock<std::path::PathBuf> = LazyLock::new(|| {
    let folder = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("generated-julia");
    Project::empty().run(&["generate", "--toolchain", "julia-1.12", "--out", folder.to_str().unwrap()]).passes();
    folder.join("julia")
});

fn lower(script: &str, toolchain: &str, sm: &str) -> Run {
    let project = Project::empty().file("script.jl", format!("using Core: LLVMPtr\n{script}"));
    project.run(&["lower", "script.jl", "--toolchain", toolchain, "--sm", sm])
}

#[test]
fn the_example_builds_on_every_julia() {
    let example = |julia, sm| run(&["lower", "examples/julia/sum.jl", "--toolchain", julia, "--sm", sm]).passes();
    for julia in JULIAS {
        let built =
            example(julia, "sm_60").has(1, ".entry add_up_(").has(5, "shfl.sync.bfly.b32").has(1, "ld.global.nc");
        built.has(1, "membar.gl").has(1, "cas.b32").has(1, "bar.sync 0").has(0, ".extern");
    }
    example("julia-1.7", "sm_90").has(1, ".target sm_90").has(1, "atom.release.gpu.add.f32").has(1, "cas.b16");
}

#[test]
fn the_module_loads_alone_throws_on_the_cpu_and_guards_layouts() {
    for julia in JULIAS {
        let mut command = Command::new(install(julia).join("bin/julia"));
        command.args(["--startup-file=no", "--compiled-modules=no", "--compile=min", "-O0"]);
        command
            .arg(repository("tests/julia/on_the_cpu.jl"))
            .env("JULIA_LOAD_PATH", &*GENERATED)
            .env_remove("LD_LIBRARY_PATH");
        let printed = Run::of(&mut command).passes().prints(&[
            &format!("toolchain: {julia}\n"),
            "call: PTXShims.cluster_wait cannot run on the CPU",
            "methods: 3 true",
            "nanosleep(nanoseconds::UInt32)::Nothing\n\nSuspends the thread",
            "getindex: Base.IteratorsMD",
        ]);
        let verdicts = printed.stdout.split_once("Base.IteratorsMD\n").unwrap().1;
        let before_1_12 = std::fs::read_to_string(repository("tests/julia/layout_guard.txt")).unwrap();
        let named =
            before_1_12.lines().filter_map(|line| line.split_once(": ")).filter(|(name, _)| *name != "LayoutError");
        let all_fine: String = named.map(|(name, _)| format!("{name}: fine\n")).collect();
        assert_eq!(verdicts, if julia == "julia-1.12" { &all_fine } else { &before_1_12 }, "{julia}");
    }
}

#[test]
fn ccall_is_used_only_where_the_name_is_known() {
    let module = std::fs::read_to_string(GENERATED.join("PTXShims.jl")).unwrap();
    let method = |name: &str| {
        module.split(&format!("@device function {name}(")).nth(1).unwrap().split("\nend\n").next().unwrap()
    };
    let (newer, old) = method("cp_async_commit_group").split_once("\n    else").unwrap();
    assert!(
        !newer.contains("\"julia-1.7\"") && old.contains("cp.async.commit_group;") && !old.contains("llvm."),
        "{old}"
    );
    assert!(newer.contains("ccall(\"llvm.nvvm.cp.async.commit.group\""));
    let barrier = method("cluster_wait");
    for place in [
        "declare void @llvm.nvvm.barrier.cluster.wait()",
        "call void @llvm.nvvm.barrier.cluster.wait()",
        "@entry() alwaysinline",
    ] {
        assert!(barrier.contains(&format!("{place} convergent nomerge")), "{place} in {barrier}");
    }
}

#[test]
fn the_naive_ccall_of_the_cluster_barrier_fails_on_1_10() {
    let cell = ["test", "--shim", "cluster_arrive", "--toolchain", "julia-1.10", "--sm", "90", "--sabotage", "direct"];
    run(&cell).exits(1).prints(&["`jl_error` is left", "llvmcall only supports intrinsic calls"]);
}

#[test]
fn a_call_through_a_function_bitcast_is_refused() {
    let script = r#"export narrow
        narrow(x::Int64) = (Base.llvmcall(("define i32 @entry(i32 %x) { ret i32 %x }", "entry"), Int64, Tuple{Int64}, x); nothing)"#;
    lower(script, "julia-1.10", "sm_80").refuses(&["function bitcast"]);
}

#[test]
fn a_misused_shim_is_refused_with_its_reason() {
    let script = "using PTXShims
        export old_gpu, wrong_space, wrong_size, underaligned, no_val, dynamic, guarded
        old_gpu() = cluster_wait()
        wrong_space(p::LLVMPtr{UInt16,5}) = (atomic_cas_u16(p, 0x0001, 0x0002); nothing)
        wrong_size(a::LLVMPtr{Float32,3}, b::LLVMPtr{Float32,1}) = cp_async(a, b, Val(12), Val(16))
        underaligned(a::LLVMPtr{Float32,3}, b::LLVMPtr{Float32,1}) = cp_async(a, b, Val(16), Val(8))
        no_val(a::LLVMPtr{Float32,3}, b::LLVMPtr{Float32,1}) = cp_async(a, b, 16, 16)
        anything = identity
        dynamic() = (anything(1); nothing)
        guarded() = (PTXShims.Support.sm() >= 90 && cluster_wait(); cp_async_wait_group(Val(100)))";
    let refused = lower(script, "julia-1.7", "sm_80").refuses(&[
        "`old_gpu`: cluster_wait needs sm_90 or newer",
        "`wrong_space`: atomic_cas_u16 takes (address::LLVMPtr{UInt16,0}",
        "`wrong_size`: cp_async: `bytes` must be a power of two",
        "`underaligned`: cp_async: `align` must be",
        "`no_val`: cp_async takes",
        "`dynamic`: it allocates or dispatches at run time",
    ]);
    assert!(!refused.stderr.contains("guarded"), "{}", refused.stderr);
}

/// The package claims sm_60 at Julia's compile time, and takes the variant that a Julia 1.11 would get.
#[test]
fn a_package_supplies_its_table_and_target() {
    let script = format!(
        r#"Base.Experimental.@MethodTable(own_table)
        const PTXSHIMS_CONFIG = (; method_table = own_table, compute_capability = () -> v"6.0", toolchain = "Julia 1.8+, LLVM 12+")
        Core.eval(@__MODULE__, Meta.parseall(read({:?}, String)))
        PTXShims.method_table === own_table || error("the table was ignored")
        export kernel
        kernel(p::LLVMPtr{{UInt16,3}}) = (PTXShims.atomic_cas_u16(p, 0x0001, PTXShims.thread_idx_x() % UInt16); PTXShims.sync_threads())"#,
        GENERATED.join("PTXShims.jl")
    );
    lower(&script, "julia-1.10", "sm_90")
        .passes()
        .has(1, "cas.b32")
        .has(0, "cas.b16")
        .has(1, "%tid.x")
        .has(1, "bar.sync 0");
}

/// The shims have keywords as names, text that Julia would interpolate, `Bool` and tuples at the boundary, and a
/// run-time immediate that is passed on to another shim.
#[test]
fn awkward_shims_pass_their_cells() {
    let shims = r#"
        [[shim]]
        name = "end"
        doc = 'Costs $(exit(3)) """ \ é.'
        params = ["local: bool", "in: i32", "address: *shared u32"]
        returns = ["i32", "u32"]
        effects = ["memory"]
        ir = """
          %old = load volatile i32, ptr addrspace(3) %address, align 4
          %new = select i1 %local, i32 %in, i32 7
          store volatile i32 %new, ptr addrspace(3) %address, align 4
          %first = insertvalue { i32, i32 } undef, i32 %old, 0
          %both = insertvalue { i32, i32 } %first, i32 %new, 1
          ret { i32, i32 } %both
        """
        expect = ["ld.volatile.shared", "st.volatile.shared", "selp"]

        [[shim]]
        name = "max"
        doc = "Waits."
        params = ["pending: u32"]
        effects = ["memory"]
        requires = { sm = ">=80" }
        ir = """
          call void @ptxshim_cp_async_wait_group(i32 %pending)
          ret void
        """
        expect = ["cp.async.wait_group 0", "cp.async.wait_group 8"]"#;
    let matrix = std::fs::read_to_string(repository("matrix.toml")).unwrap();
    let project = Project::empty().file("matrix.toml", matrix).file("shims/awkward.toml", shims);
    let cells = [
        "test",
        "--family",
        "awkward",
        "--toolchain",
        "julia-1.7,julia-1.12",
        "--sm",
        "75,80",
        "--update",
        "--format",
        "json",
    ];
    let counts = project.run(&cells).passes().json();
    assert_eq!((counts["passed"].as_u64(), counts["refused"].as_u64()), (Some(6), Some(2)));
}

#[test]
fn an_architecture_specific_lowering_is_taken_on_that_target_alone() {
    let matrix =
        "targets = ['sm_90', 'sm_90a']\nptxas = '12.9'\n[[toolchain]]\nname = 'j'\njulia = '1.10'\nbackend = '22'";
    let shim = "[[shim]]\nname = 'ours'\ndoc = ''\neffects = ['memory']\nlowering = [
        { when = { sm = '90a' }, ptx = 'membar.gl;', expect = ['membar.gl'], forbid = ['membar.cta'] },
        { ptx = 'membar.cta;', expect = ['membar.cta'], forbid = ['membar.gl'] },
    ]";
    let project = Project::empty().file("matrix.toml", matrix).file("shims/ours.toml", shim);
    project.run(&["test", "--shim", "ours"]).passes().prints(&["2 passed"]);
}

/// CUDA.jl emits with Julia's own LLVM up to 6.1, and the module cannot tell.
#[test]
fn the_default_variant_names_no_intrinsic_that_julias_own_llvm_lacks() {
    let script = "using PTXShims\nexport kernel\nkernel() = (sync_threads(); cluster_wait(); fence_proxy_async())";
    let matrix = std::fs::read_to_string(repository("matrix.toml")).unwrap();
    let project = Project::empty().file("matrix.toml", matrix).file("k.jl", script);
    let ir = project.run(&["lower", "k.jl", "--toolchain=julia-1.10", "--sm=90", "--emit=ll"]).passes();
    ir.has(0, "llvm.nvvm.barrier").has(0, "llvm.nvvm.fence").has(1, "barrier.cluster.wait;");
    project.run(&["lower", "k.jl", "--toolchain=julia-1.10-own", "--sm=90"]).passes().has(1, "barrier.cluster.wait;");
}

#[test]
fn a_package_precompiles_the_module_into_another_packages_table() {
    let project = Project::empty();
    project.write(
        "Device/src/Device.jl",
        "module Device\nBase.Experimental.@MethodTable(method_table)\nstruct Array end\nend",
    );
    let package = format!(
        "module Kernels\nimport Device\n\
         const PTXSHIMS_CONFIG = (; method_table = parentmodule(Device.Array).method_table)\ninclude({:?})\nend",
        GENERATED.join("PTXShims.jl")
    );
    project.write("Kernels/src/Kernels.jl", package);
    let probe = "import Device, Kernels
        println(Base.isprecompiled(Base.identify_package(\"Kernels\")))
        signature = Tuple{typeof(Kernels.PTXShims.sync_threads)}
        println(length(Base._methods_by_ftype(signature, Device.method_table, -1, Base.get_world_counter())))";
    for julia in ["julia-1.10", "julia-1.12"] {
        let mut command = Command::new(install(julia).join("bin/julia"));
        command.args(["--startup-file=no", "--pkgimages=no", "-O0", "-e", probe]).env_remove("LD_LIBRARY_PATH");
        command.env("JULIA_LOAD_PATH", project.path("")).env("JULIA_DEPOT_PATH", project.path("depot"));
        Run::of(&mut command).passes().prints(&["true\n1\n"]);
    }
}

#[test]
fn a_control_character_in_a_reason_is_a_space() {
    let matrix = "targets = ['sm_80', 'sm_90']\nptxas = '12.9'\ntoolchain = [{ name = 'j', julia = '1.10' }]";
    let project = Project::empty().file("matrix.toml", matrix);
    project.write("shims/own.toml", include_str!("../cases/tool/nul-reason.toml"));
    project.write("k.jl", "using PTXShims\nexport kernel\nkernel(a::UInt32) = (PTXShims.nul(a); nothing)");
    project.run(&["lower", "k.jl", "--toolchain=j", "--sm=80"]).refuses(&["nul is refused: a b"]);
    project.run(&["test", "--shim=nul"]).passes();
}
