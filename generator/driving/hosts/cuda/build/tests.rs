use super::*;
use serde_json::{Value, json};

/// The builds of a database with these entries, in a folder that holds `k.cu` and `files`.
fn builds(entries: Value, files: &[(&str, &str)]) -> Result<Vec<Build>> {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().canonicalize().unwrap();
    for (name, text) in [("k.cu", ""), ("compile_commands.json", &entries.to_string())].iter().chain(files) {
        crate::base::files::write(&root.join(name), text.as_bytes())?;
    }
    let tidy = |mut build: Build| {
        build.flags.truncate(build.flags.len() - 6);
        build.flags.iter_mut().for_each(|flag| *flag = flag.replace(&*root.to_string_lossy(), "ROOT"));
        build
    };
    Ok(CompileCommands::read(&root)?.inputs()?.into_iter().filter_map(|input| input.build).map(tidy).collect())
}

fn build(command: &str, files: &[(&str, &str)]) -> Result<Build> {
    builds(json!([{ "directory": ".", "file": "k.cu", "command": command }]), files).map(|mut all| all.remove(0))
}

fn nvcc(flags: &str) -> Result<Build> {
    build(&format!("/absent/nvcc {flags} -c k.cu -o k.o"), &[])
}

#[test]
fn each_spelling_of_nvccs_flags_is_restated() {
    for (flags, expected) in [
        ("-I/a -I /b --include-path=/c,/d -isystem=/e", "-I /a -I /b -I /c -I /d -isystem /e"),
        (r#"-DA=1,B '-DC=1\,2' '-DD="x,y"' -D E=F=G -UH"#, r#"-DA=1 -DB -DC=1,2 -DD="x,y" -DE=F=G -UH"#),
        ("-include k.cu --pre-include cstdio --std c++20", "-include ROOT/k.cu -include cstdio -std=c++20"),
        ("-Xcompiler=-fPIC,-DA -Xcompiler '-Wall -funsigned-char' -fopenmp -Wp,-DB", "-DA -funsigned-char -DB"),
        ("-O3 -g -lineinfo -lcublas -t0 -MD -MT k.o -MF k.d -Xptxas -v,-O2 -ccbin g++ -Werror all-warnings", ""),
        ("-fmad=false --ftz true -G", "-D__CUDACC_DEBUG__ -fgpu-flush-denormals-to-zero -ffp-contract=off"),
        ("-ftz=false --use_fast_math -prec-div=true", "-DPTXSHIM_FAST_MATH"),
        ("-dc --expt-relaxed-constexpr", "-D__CUDACC_RELAXED_CONSTEXPR__ -fgpu-rdc -D__CUDACC_RDC__"),
    ] {
        assert_eq!(nvcc(flags).unwrap().flags.join(" "), expected, "{flags}");
    }
}

#[test]
fn targets_come_from_either_compiler() {
    let targets = |build: Result<Build>| itertools::join(build.unwrap().targets, " ");
    let both = "-gencode arch=compute_80,code=sm_86 '--generate-code=arch=compute_90a,code=[compute_90a,sm_90a]'";
    assert_eq!(targets(nvcc(both)), "sm_80 sm_90a");
    assert_eq!(targets(nvcc("-arch=native")), "");
    assert_eq!(targets(build("ccache clang++-18 --cuda-gpu-arch=sm_75 --offload-arch=sm_80 k.cu", &[])), "sm_75 sm_80");
}

#[test]
fn a_flag_that_cannot_be_honoured_is_refused_by_name() {
    for flag in ["--restrict", "-restrict", "-Xptxas --fmad=false", "-ewp", "--entries", "-m 32"] {
        assert!(nvcc(flag).unwrap_err().to_string().contains(&format!("`{flag}` may change")), "{flag}");
    }
    let refusal = |command: &str| build(command, &[("loop", "@loop")]).unwrap_err().to_string();
    assert!(refusal("clang++ -mllvm -nvptx-prec-divf32=0 k.cu").contains("`-mllvm -nvptx-prec-divf32=0`"));
    assert!(refusal("nvcc -ftz=maybe k.cu").contains("`true` or `false`"));
    assert!(refusal("nvcc @loop k.cu").contains("includes itself"));
    assert!(refusal("nvc++ k.cu").contains("neither nvcc nor clang"));
}

#[test]
fn response_files_nest_and_a_toolkits_headers_come_last() {
    let files =
        [("a.rsp", "-I\"my headers\"\r\n@b.rsp\r\n"), ("b.rsp", "-isystem cuda"), ("cuda/crt/host_config.h", "")];
    let build = build("/absent/nvcc --options-file a.rsp k.cu", &files).unwrap();
    assert_eq!(build.flags, ["-I", "ROOT/my headers", "-idirafter", "ROOT/cuda"]);
}

#[test]
fn a_file_is_listed_once_for_each_way_in_which_it_is_compiled_as_cuda() {
    let entry = |file: &str, words: &str| json!({ "directory": ".", "file": file, "arguments": Vec::from_iter(words.split(' ')) });
    let entries = json!([
        entry("k.cu", "clang++ -DA -O2 -ffast-math k.cu -o a.o"),
        entry("k.cu", "clang++ -DA -O2 -ffast-math k.cu -o b.o"),
        entry("k.cu", "gcc -E -x c++ k.cu"),
        entry("host.cpp", "g++ -c host.cpp"),
        entry("other.cpp", "/absent/nvcc -x cu -DB other.cpp"),
    ]);
    let flags = builds(entries, &[("other.cpp", "")]).unwrap().into_iter().map(|build| build.flags.join(" "));
    assert_eq!(Vec::from_iter(flags), ["-DA -ffast-math", "-DB"]);
}
