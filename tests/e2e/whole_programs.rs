//! Whole C programs lower with no false refusal, validate to their end, and give on the PTX machine what they give on
//! the CPU. They come from Debian's packages of Csmith and of GCC's source, and docs/validation.md has the settings.

use crate::support::{Project, Run, in_turn, install, repository, shell};
use itertools::Itertools;
use ptxshim::execution::machine::{self, Byte, Fill, Geometry, Object, Stop, Word};
use rayon::prelude::*;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

const LLVMS: [u32; 9] = [15, 16, 17, 18, 19, 20, 21, 22, 23];
const MACHINE_STEPS: u64 = 500_000_000;

/// These headers only have to exist, since clang knows the types of the C library's functions.
const HEADERS: [&str; 5] = ["assert.h", "math.h", "stdio.h", "stdlib.h", "string.h"];
const HEADER: &str = "#include <stddef.h>\n#define assert(holds) ((holds) ? (void)0 : __builtin_abort())\n";

const OLD_C: &str = "-w -std=gnu17 -fgnu89-inline -Wno-implicit-function-declaration -Wno-implicit-int \
                     -Wno-int-conversion -Wno-incompatible-function-pointer-types -Wno-return-type";

/// The flags for the GPU. They leave the IR as the front end writes it, so that the optimiser of each LLVM is under test too.
const FOR_GPU: &str = "--target=nvptx64-nvidia-cuda -march=sm_80 -Xclang -target-feature -Xclang +ptx75 -O2 \
                       -Xclang -disable-llvm-passes -ffp-contract=off -S -emit-llvm -DKERNEL=__attribute__((nvptx_kernel))";
const FOR_CPU: &str = "-O0 -fPIE -ffp-contract=off -c -DKERNEL=";

/// Phrases that mark the refusal of a program which no GPU can run. The last two are about a computed `goto`.
const IMPOSSIBLE: [&str; 6] = [
    "undefined-function",
    "undefined-variable",
    "initial-value-impossible",
    "narrow-asm-register",
    "`BlockAddress`",
    "`brind`",
];

static CLANG: LazyLock<PathBuf> = LazyLock::new(|| install("clang-18").join("bin/clang"));

fn setting(name: &str) -> Option<usize> {
    std::env::var(name).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{name} is no number")))
}

/// Returns a folder that `script` has filled. Later runs of the tests reuse it.
fn fetched(name: &str, script: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    if !folder.exists() {
        let partial = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        Run::of(&mut shell(partial.path(), script)).passes();
        std::fs::rename(partial.keep(), &folder).unwrap();
    }
    folder
}

struct Program {
    name: String,
    project: Project,
    /// What the kernel leaves in `out` on the CPU.
    expected: [u32; 2],
    /// Whether the program may do what GCC allows and LLVM leaves undefined.
    may_be_undefined: bool,
}

impl Program {
    /// Compiles the program for both processors with these preprocessor flags, and runs it on the CPU.
    /// An error says why the program cannot serve as a test.
    fn build(name: String, project: Project, flags: &[String]) -> Result<Self, &'static str> {
        HEADERS.iter().for_each(|header| project.write(&format!("include/{header}"), HEADER));
        let compile = |source: &str, target: &str, output: &str| {
            let mut clang = Command::new(&*CLANG);
            clang.current_dir(project.path("")).args(OLD_C.split_whitespace().chain(target.split_whitespace()));
            clang.args(["-nostdlibinc", "-Iinclude", "-I.", "-o", output]).args(flags);
            clang.args((source == "runtime.c").then_some("-fno-builtin"));
            Run::of(clang.arg(repository("tests/whole-programs").join(source))).status == Some(0)
        };
        if !compile("kernel.c", FOR_GPU, "kernel.ll") || !compile("kernel.c", FOR_CPU, "kernel.o") {
            return Err("left out: clang cannot compile it");
        }
        assert!(compile("runtime.c", FOR_GPU, "runtime.ll") && compile("runtime.c", FOR_CPU, "runtime.o"));
        let ran =
            shell(&project.path(""), "cc kernel.o runtime.o -lm -o program; ulimit -t 1; ./program").output().unwrap();
        let words = ran.stdout.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word));
        match words.collect_array() {
            Some(expected @ [0x10000, _]) if ran.status.success() => {
                Ok(Self { name, project, expected, may_be_undefined: false })
            }
            _ => Err("left out: it fails on the CPU, or takes over a second"),
        }
    }

    /// Lowers the program with one LLVM and runs it. Returns the outcomes to be tallied, each with its details.
    fn lower(&self, llvm: u32) -> Vec<(&'static str, String)> {
        let (toolchain, file) = (format!("--toolchain=llvm-{llvm}"), format!("{}.llvm-{llvm}.ptx", self.name));
        let options = ["--sm=80", "--validate=sass", "--link=runtime.ll", "--format=json", "-o", &file];
        let run = self.project.run(&[&["lower", "kernel.ll", &toolchain], &options[..]].concat());
        let mut facts = vec![("cells", String::new())];
        if run.status != Some(0) {
            let reason = run.stdout + &run.stderr;
            let is_impossible = IMPOSSIBLE.iter().any(|phrase| reason.contains(phrase));
            facts.push((if is_impossible { "refused as impossible" } else { "refused" }, reason));
            return facts;
        }
        let (report, ptx) = (run.json(), self.project.read(&file));
        let notes = report["notes"].as_array().unwrap().iter().filter_map(|note| note.as_str());
        facts.extend(
            notes.filter(|note| note.contains("miscompiles")).take(1).map(|it| ("in a conservative form", it.into())),
        );
        let kernel = report["validation"]["functions"].as_array().unwrap().iter().find(|it| it["name"] == "k").unwrap();
        let doubt = kernel["inconclusive"].as_str();
        let is_undefined = self.may_be_undefined && doubt.is_some_and(|reason| reason.contains("undefined behaviour"));
        facts.push(match doubt {
            None => ("validated to the end", String::new()),
            Some(reason) => (if is_undefined { "undefined" } else { "not validated" }, reason.into()),
        });
        facts.push(match launch(&ptx) {
            Ok(out) if out == self.expected => ("right", String::new()),
            Err(stop @ (Stop::OverBudget | Stop::Unsupported(_))) => ("beyond the machine", format!("{stop:?}")),
            outcome if is_undefined => ("undefined, and different", format!("{outcome:x?}")),
            outcome => ("wrong", format!("{outcome:x?}, and not {:x?}", self.expected)),
        });
        if let Some(folder) = std::env::var_os("PTXSHIM_PROGRAMS_EXPORT") {
            let header = format!("// out: u32 {}\n", self.expected.iter().format(" "));
            std::fs::create_dir_all(&folder)
                .and_then(|()| std::fs::write(Path::new(&folder).join(file), header + &ptx))
                .unwrap();
        }
        facts
    }
}

fn launch(ptx: &str) -> Result<[u32; 2], Stop> {
    const OUT: u64 = 1 << 32;
    let program = machine::PtxProgram::load(ptx, |_| None);
    let mut memory = program.device_memory();
    memory.allocate(Object { start: OUT, size: 8, fill: Fill::Data([].into()), is_read_only: false });
    let pointer: Vec<Byte> = (0..8).map(|index| Word::exact(OUT).byte(index)).collect();
    let geometry = Geometry { threads: [1; 3], blocks: [1; 3], cluster: None, dynamic_shared: 0 };
    program.launch("k", &geometry, &[pointer.clone(), pointer], &mut memory, &mut { MACHINE_STEPS })?;
    Ok([OUT, OUT + 4].map(|address| memory.load(address, 4).unwrap().bits as u32))
}

/// Makes a program from each number in turn until there are enough, and asserts that they lower and run correctly.
fn assert_right(
    kind: &str,
    usual_count: usize,
    numbers: std::ops::Range<usize>,
    make: impl Fn(usize) -> Result<Program, &'static str> + Sync,
) {
    let count = setting("PTXSHIM_PROGRAMS").unwrap_or(usual_count);
    let facts_of = |number: usize| {
        let program = match make(number) {
            Ok(program) => program,
            Err(reason) => return vec![(reason, String::new())],
        };
        let mut facts = vec![("programs", String::new())];
        for llvm in in_turn(&LLVMS, number) {
            for (fact, details) in program.lower(*llvm) {
                if !details.is_empty() {
                    println!("{} on LLVM {llvm}, {fact}: {details}", program.name);
                }
                facts.push((fact, details));
            }
        }
        facts
    };
    let (mut tally, mut numbers) =
        (BTreeMap::<&str, usize>::new(), numbers.skip(setting("PTXSHIM_PROGRAMS_FROM").unwrap_or(0)));
    loop {
        let next = numbers.by_ref().take(count - tally.get("programs").unwrap_or(&0)).collect_vec();
        if next.is_empty() {
            break;
        }
        let facts: Vec<_> = next.into_par_iter().flat_map_iter(facts_of).collect();
        facts.into_iter().for_each(|(fact, _)| *tally.entry(fact).or_default() += 1);
    }
    println!("{kind}: {tally:#?}");
    let of = |fact| tally.get(fact).copied().unwrap_or(0);
    assert_eq!((of("refused"), of("wrong")), (0, 0), "refused, and wrong");
    let lowered = of("cells") - of("refused as impossible") - of("undefined");
    assert!(lowered > 0 && of("validated to the end").min(of("right")) * 100 >= lowered * 95);
}

#[test]
fn csmith_programs_are_right() {
    let script = "apt-get download csmith libcsmith-dev; for package in *.deb; do dpkg-deb -x $package .; done";
    let csmith = fetched("csmith", script);
    let headers = format!("-I{}", csmith.join("usr/include/csmith").display());
    assert_right("Csmith", 9, 1..usize::MAX, |seed| {
        let (project, mut generate) = (Project::empty(), Command::new(csmith.join("usr/bin/csmith")));
        // It takes misaligned pointers to the fields of packed structs.
        generate.current_dir(project.path("")).args([
            "--no-packed-struct",
            "-o",
            "program.c",
            "--seed",
            &seed.to_string(),
        ]);
        Run::of(&mut generate).passes();
        let flags = [&headers, "-DPROGRAM=\"program.c\"", "-DANSWER=crc32_context"].map(str::to_owned);
        Program::build(format!("csmith-{seed}"), project, &flags)
    });
}

#[test]
fn gccs_torture_tests_are_right() {
    let script = "apt-get download gcc-12-source; dpkg-deb -x *.deb package
        tar -xf package/usr/src/gcc-12/gcc-*.tar.xz --strip-components=5 --wildcards '*/gcc.c-torture/execute/*'
        rm -r *.deb package";
    let entries = std::fs::read_dir(fetched("gcc-torture", script)).unwrap().map(|entry| entry.unwrap().path());
    let mut tests = entries.filter(|path| path.extension().is_some_and(|it| it == "c")).sorted().collect_vec();
    fastrand::Rng::with_seed(0).shuffle(&mut tests);
    assert_right("GCC's torture tests", 18, 0..tests.len(), |number| {
        let source = String::from_utf8_lossy(&std::fs::read(&tests[number]).unwrap()).into_owned();
        if source.contains("dg-options") || source.contains("dg-additional-options") {
            return Err("left out: it needs options of its own");
        }
        let flags = [format!("-DPROGRAM=\"{}\"", tests[number].display()), "-DANSWER=0".to_owned()];
        let name = tests[number].file_stem().unwrap().display().to_string();
        Ok(Program { may_be_undefined: true, ..Program::build(name, Project::empty(), &flags)? })
    });
}
