//! The CUDA C++ header, on real clang and nvcc with CUDA's own headers, and in a CMake build.

use crate::support::{Project, Run, install, repository, run, shell};
use std::collections::{HashMap, HashSet};
use std::process::Command;
use std::sync::LazyLock;

const COMPILERS: [&str; 4] = ["clang-18", "clang-22", "nvcc-12.0", "nvcc-12.9"];

static GENERATED: LazyLock<Project> = LazyLock::new(|| {
    let project = Project::empty();
    project.run(&["generate", "--language=cuda"]).passes();
    project
});

/// Compiles `source` with warnings as errors. `flags` holds the flags for clang and the flags for nvcc.
fn compile(compiler: &str, source: &str, flags: [&str; 2]) -> Run {
    let (project, prefix) = (Project::empty().file("k.cu", source), install(compiler));
    let own = |name: &str| prefix.join("ptxshim").join(name).display().to_string();
    let is_clang = compiler.starts_with("clang");
    let mut command = Command::new(prefix.join(if is_clang { "bin/clang" } else { "bin/nvcc" }));
    if is_clang {
        command.args([format!("--cuda-path={}", own("cuda")), format!("--sysroot={}", own("sysroot"))]);
        command.args(["c++", "c++-target"].map(|name| format!("-stdlib++-isystem{}", own(name))));
        command
            .args("-O3 -Wall -Wextra -Werror -Wno-unknown-cuda-version -nocudalib".split(' '))
            .args(flags[0].split(' '));
    } else {
        command.args(["-ccbin", &own("g++"), "--Werror=all-warnings", "-Wno-deprecated-gpu-targets"]);
        command.arg("-Xcompiler=-Wall,-Wextra,-Werror").args(flags[1].split(' '));
    }
    Run::of(
        command.current_dir(project.path("")).args(["-std=c++17", "k.cu", "-I"]).arg(GENERATED.path("generated/cuda")),
    )
}

fn ptx(compiler: &str, sm: &str, source: &str) -> Run {
    let clang = format!("--cuda-device-only --cuda-gpu-arch=sm_{sm} -S -o -");
    compile(compiler, source, [&clang, &format!("--ptx -arch=sm_{sm} -o /dev/stdout")])
}

const WITH_HALVES: &str = "#include <cuda_fp16.h>
    #include <cuda_bf16.h>
    #include <cstdint>
    #include <ptxshim.cuh>
    __global__ void k(__half* half, __nv_bfloat162* pair, uint64_t* total, float* out) {
        const auto [low, high] = ptxshim::bf16x2_to_f32(*pair);
        *out = low + high + __half2float(ptxshim::atomic_add_f16(half, __float2half(1.f)));
        ptxshim::atomic_add_u64_explicit<ptxshim::Order::seq_cst, ptxshim::Scope::system>(total, 1);
    #if PTXSHIM_HAS_CLUSTER_WAIT
        ptxshim::cluster_wait();
    #endif
    }";

#[test]
fn one_header_serves_a_fat_binary_and_the_host_pass_without_a_warning() {
    for compiler in COMPILERS {
        let clang = "--cuda-gpu-arch=sm_60 --cuda-gpu-arch=sm_90 -fsyntax-only";
        compile(
            compiler,
            WITH_HALVES,
            [clang, "-gencode=arch=compute_60,code=sm_60 -gencode=arch=compute_90,code=sm_90 -c"],
        )
        .passes();
        ptx(compiler, "60", WITH_HALVES).passes().has(0, "barrier.cluster").prints(&["atom.cas.b32"]);
        ptx(compiler, "90", WITH_HALVES).passes().has(1, "barrier.cluster.wait").prints(&["add.noftz.f16"]);
    }
}

#[test]
fn a_shim_that_the_target_lacks_is_an_error_where_it_is_used() {
    let source = "#include <ptxshim.cuh>\n__global__ void k() { ptxshim::cluster_wait(); }";
    for compiler in COMPILERS {
        ptx(compiler, "80", source).complains(&["cluster_wait", "needs sm_90"]);
    }
}

#[test]
fn an_array_is_indexed_and_taken_apart_in_registers() {
    let source = "#include <cuda_fp16.h>\n#include <ptxshim.cuh>
        __global__ void k(ptxshim::Array<__half2, 64>* out, ptxshim::u64 a, ptxshim::u64 b, __half2 pair) {
            ptxshim::Array<__half2, 64> sums{};
            ptxshim::Array<__half2, 4> left{pair, pair, pair, pair};
            for (int i = 0; i < 4; ++i) left[i] = out[1][i];
            const auto [w, x, y, z] = left;
            sums = ptxshim::wgmma_m64n256k16_f16_f16_rs<1>({z, y, x, w}, b + a, true, sums);
            _Pragma(\"unroll\") for (int i = 0; i < 64; ++i) out[0][i] = sums[i];
        }";
    for compiler in ["clang-18", "nvcc-12.0"] {
        ptx(compiler, "90a", source).passes().has(1, "keep, 1, 1, 1;").has(0, ".local");
    }
}

#[test]
fn the_header_never_takes_the_ptx_version_for_newer_than_it_is() {
    let source =
        "#include <ptxshim.cuh>\n__global__ void k() { asm volatile(\"// assumed %0\" :: \"n\"(PTXSHIM_PTX)); }";
    for compiler in COMPILERS {
        let ptx = ptx(compiler, "80", source).passes().stdout;
        let number = |marker: &str| ptx.split_once(marker).unwrap().1.lines().next().unwrap().replace('.', "");
        let [assumed, written] = ["// assumed ", ".version "].map(|marker| number(marker).parse::<u32>().unwrap());
        assert!((80..=written).contains(&assumed), "{compiler} writes {written}, and the header assumes {assumed}");
    }
}

#[test]
fn lower_takes_a_cu_file_with_its_own_headers_and_macros() {
    let source = "#include <ptxshim.cuh>\n#include <step.h>
        extern \"C\" __global__ void k(unsigned* total) { atomicAdd(total, ptxshim::lane_id() * STEP + FIRST); }";
    let project = Project::empty().file("k.cu", source).file("include/step.h", "#define STEP 77");
    let lower =
        |toolchain| project.run(&["lower", "k.cu", "--sm=80", "-Iinclude", "-DFIRST=1234", "--toolchain", toolchain]);
    lower("clang-18").passes().prints(&["%laneid", "77, 1234"]).has(0, "fence");
    lower("nvcc-12.9").exits(2).complains(&["clang"]);
}

#[test]
fn clang_reads_the_headers_of_its_ptxas() {
    let source = "#include <cuda_fp16.h>\n#include <cuda/std/cstdint>
        __global__ void k(cuda::std::int32_t* out) { *out = CUDART_VERSION + __half2int_rn(__int2half_rn(*out)); }";
    let matrix =
        "targets = ['sm_80']\nptxas = ['12.9', '12.0', '13.0']\ntoolchain = [{ name = 'clang', clang = '18' }]";
    let project = Project::empty().file("matrix.toml", matrix).file("k.cu", source);
    for (toolchain, version) in [("clang", "12090"), ("clang+ptxas-12.0", "12000"), ("clang+ptxas-13.0", "13000")] {
        project.run(&["lower", "k.cu", "--sm=80", "--toolchain", toolchain]).passes().prints(&[version]);
    }
    project.run(&["toolchain", "install"]).passes();
    assert!(project.read("ptxshim.lock").contains("[tool.\"cuda-headers-13.0\"]"));
}

#[test]
fn cudas_atomics_stay_relaxed_beside_true_sequential_ones() {
    let source = repository("tests/cases/front-ends/every-atomic.cu");
    for toolchain in ["clang-18", "clang-22"] {
        // A project's dialect is for its IR, and must not weaken a source file.
        let args = ["lower", source.to_str().unwrap(), "--sm=80", "--dialect=cuda", "--toolchain", toolchain];
        let ptx = run(&args).passes().stdout;
        let count = |kernel: &str, text: &str| {
            let code = ptx.split(".entry ").find(|code| code.starts_with(&format!("{kernel}("))).unwrap();
            code.matches(text).count()
        };
        let device = ["atom.", "fence", "membar", ".sys", "bra"].map(|text| count("device_wide", text));
        assert_eq!(device, [40, 0, 0, 0, 0], "{toolchain}: {ptx}");
        let scoped = [".cta", ".sys", "fence", "max.u32", "min.u64", "max.s32"].map(|text| count("scoped", text));
        assert_eq!(scoped, [3, 3, 0, 1, 1, 1], "{toolchain}: {ptx}");
        assert_eq!(["fence.sc.sys", "atom."].map(|text| count("sequential", text)), [4, 5], "{toolchain}: {ptx}");
    }
}

/// The number of machine instructions in each kernel.
fn sass_sizes(ptx: &str, sm: &str) -> HashMap<String, usize> {
    let project = Project::empty().file("k.ptx", ptx);
    let mut command =
        shell(&project.path(""), r#""$0/bin/ptxas" -arch="$2" k.ptx -o k.cubin && "$1/bin/nvdisasm" -c k.cubin"#);
    let listing = Run::of(command.arg(install("ptxas-12.9")).arg(install("nvdisasm-12.9")).arg(sm)).passes().stdout;
    ptxshim::opcodes_by_kernel(&listing).into_iter().map(|(name, code)| (name, code.len())).collect()
}

#[test]
fn a_sample_of_every_family_costs_no_more_sass_than_cudas_own() {
    let shims = run(&["list", "--format=json"]).passes().json();
    let family = |shim: &serde_json::Value| shim["family"].as_str().unwrap().to_owned();
    let mut unsampled = HashSet::<String>::from_iter(shims.as_array().unwrap().iter().map(family));
    let libdevice = install("ptxas-12.9").join("nvvm/libdevice/libdevice.10.bc");
    let clang = format!(
        "--cuda-device-only --cuda-gpu-arch=sm_90a -S -o - -Xclang -mlink-builtin-bitcode -Xclang {}",
        libdevice.display()
    );
    let blackwell = ["sm_100a", "sm_120a"].map(|sm| ("nvcc-12.9", sm));
    for (compiler, sm) in COMPILERS.map(|compiler| (compiler, "sm_90a")).into_iter().chain(blackwell) {
        let nvcc = format!("--ptx -arch={sm} -o /dev/stdout");
        let ptx = compile(compiler, include_str!("../cuda/pairs.cu"), [&clang, &nvcc]);
        let sizes = sass_sizes(&ptx.passes().stdout, sm);
        for shim in shims.as_array().unwrap() {
            let name = shim["name"].as_str().unwrap();
            if let Some(ours) = sizes.get(&format!("ours_{name}")) {
                let theirs = sizes[&format!("theirs_{name}")];
                assert!(*ours <= theirs, "{name} on {compiler}: {ours} instructions for CUDA's {theirs}");
                unsampled.remove(&family(shim));
            }
        }
    }
    assert_eq!(unsampled, HashSet::new());
}

#[test]
fn a_pipelined_loop_of_warpgroup_products_is_not_serialised_and_has_the_sass_of_inline_ptx() {
    for compiler in ["clang-22", "nvcc-12.9"] {
        let ptx = ptx(compiler, "90a", include_str!("../cuda/warpgroup.cu")).passes().stdout;
        let project = Project::empty().file("k.ptx", ptx);
        let script = r#""$0/bin/ptxas" -arch=sm_90a k.ptx -o k.cubin && "$1/bin/nvdisasm" -c k.cubin"#;
        let tools = ["ptxas-12.9", "nvdisasm-12.9"].map(install);
        let assembled = Run::of(shell(&project.path(""), script).args(tools)).passes();
        assert!(!assembled.stderr.contains("Performance Loss"), "{compiler}: {}", assembled.stderr);
        let kernels = HashMap::<_, _>::from_iter(ptxshim::opcodes_by_kernel(&assembled.stdout));
        let from_first_fence = |name: String| {
            let opcodes = kernels[&name].iter().skip_while(|opcode| !opcode.starts_with("WARPGROUP"));
            let mut opcodes = Vec::from_iter(opcodes);
            opcodes.sort();
            opcodes
        };
        for (name, products) in [("matmul", 4), ("attention", 12)] {
            let ours = from_first_fence(format!("ours_{name}"));
            assert_eq!(ours.iter().filter(|opcode| opcode.starts_with("HGMMA")).count(), products);
            assert_eq!(ours, from_first_fence(format!("theirs_{name}")), "{name} on {compiler}");
        }
    }
}

#[test]
fn a_smaller_header_holds_the_chosen_shims_and_what_they_call() {
    let project = Project::empty();
    project.run(&["generate", "--language=cuda", "--shim=f16x2_to_f32"]).passes();
    let header = project.read("generated/cuda/ptxshim.cuh");
    assert!(header.contains("PTXSHIM_HAS_F16_TO_F32 ") && !header.contains("lane_id"), "{header}");
}

#[test]
fn a_shims_words_stay_text() {
    let shim = r#"[[shim]]
        name = "delete"
        doc = "Ends */ in a backslash ??/ \\"
        params = ["class: u32"]
        [[shim.lowering]]
        refuse = "a \"quote\", 100%, and a \\ \n#error loose""#;
    let matrix = "targets = ['sm_80']\nptxas = '12.9'\ntoolchain = [{ name = 'clang', clang = '18' }]";
    let project = Project::empty().file("matrix.toml", matrix).file("shims/odd.toml", shim);
    let lower = |body: &str| {
        project.write("k.cu", format!("#include <ptxshim.cuh>\n__global__ void k() {{ {body} }}"));
        project.run(&["lower", "k.cu", "--toolchain=clang", "--sm=80"])
    };
    lower("").passes();
    lower("ptxshim::delete_(1);").exits(1).complains(&["quote", "100%"]);
}

/// `diff` executes the PTX of both toolchains, so LLVM's own reading of each body is the oracle.
#[test]
fn the_translation_of_every_instruction_passes_its_tests() {
    let matrix = "targets = ['sm_80']\nptxas = '12.9'
        toolchain = [{ name = 'llvm', llvm = '22' }, { name = 'clang', clang = '22' }, { name = 'nvcc', nvcc = '12.9' }]";
    let project = Project::empty()
        .file("matrix.toml", matrix)
        .file("shims/subset.toml", include_str!("../cases/rust-subset.toml"));
    project.run(&["test", "--family=subset"]).passes();
    for compiler in ["clang", "nvcc"] {
        let args = ["diff", "--family=subset", "--toolchain=llvm", "--toolchain", compiler, "--format=json"];
        project.run(&args).passes().has(0, r#""kind": "results""#).has(0, r#""kind": "refused""#);
    }
}

#[test]
fn the_example_kernels_compile_on_every_toolchain() {
    let project = Project::empty();
    Run::of(shell(&project.path(""), r#""$0" out"#).arg(repository("examples/kernels/compile.sh"))).passes();
    for toolchain in ["cu-clang-18", "cu-nvcc-12.0", "rs-rust-1.85"] {
        let product = project.read(&format!("out/matmul.{toolchain}.ptx"));
        assert!(["cp.async", "ldmatrix", "mma.sync"].iter().all(|name| product.contains(name)), "{product}");
    }
    run(&["check", "examples/kernels/reduce.ll", "--toolchain=llvm-15", "--sm=60"]).passes();
}

#[test]
fn cmake_builds_the_example_and_generates_again_only_when_a_shim_changes() {
    let read = |path: &str| std::fs::read_to_string(repository(path)).unwrap();
    let matrix = "targets = ['sm_80', 'sm_90a']\nptxas = '12.9'\ntoolchain = [{ name = 'nvcc', nvcc = '12.9' }]";
    let project = Project::empty().file("a b/examples/matrix.toml", matrix);
    for path in ["cmake/Ptxshim.cmake", "examples/cmake/CMakeLists.txt", "examples/cmake/hopper.cu"] {
        project.write(&format!("a b/{path}"), read(path));
    }
    let cmake = |script: &str| {
        let mut command = shell(&project.path("a b/examples"), &format!(r#"PATH="$0/bin:$1/bin:$PATH"; {script}"#));
        Run::of(command.arg(install("cmake-3.31")).arg(install("nvcc-12.9"))).passes()
    };
    cmake(r#"cmake -G Ninja -S cmake -B build -DCMAKE_CUDA_HOST_COMPILER="$1/ptxshim/g++""#);
    cmake("cmake --build build").prints(&["Generating ptxshim.cuh", "Linking"]);
    cmake("cmake --build build && cmake --build build").has(0, "Building");
    project.write(
        "a b/examples/shims/own.toml",
        "[[shim]]\nname = 'own'\ndoc = ''\nptx = 'membar.gl;'\neffects = ['memory']\nexpect = ['membar']",
    );
    cmake("cmake --build build --target shims").prints(&["Generating ptxshim.cuh"]);
    assert!(project.read("a b/examples/build/shims.ptxshim/cuda/ptxshim.cuh").contains("PTXSHIM_HAS_OWN"));
}
