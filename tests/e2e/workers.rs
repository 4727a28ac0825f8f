//! An LLVM that aborts, hangs or is killed costs one cell, and bad input never shows LLVM's stack dump.

use crate::support::{Project, Run, lower_text, repository, shell};
use std::process::{Command, Stdio};

#[test]
fn an_abort_fails_only_its_own_cell_and_is_explained() {
    let shim = |name: &str, body: &str| {
        format!(
            "[[shim]]\nname = '{name}'\ndoc = ''\nparams = ['p: *global u32']\neffects = ['memory']\nexpect = ['st']\nir = '''\n{body}\nret void'''\n"
        )
    };
    let store = "store i32 1, ptr addrspace(1) %p";
    let shims = [shim("before", store), shim("aborts", "fence seq_cst"), shim("after", store)];
    let project = Project::with_llvm(&[15], &["sm_80"]).file("shims/ours.toml", shims.concat());
    let report =
        ["failed aborts", "the back end has no instruction for `AtomicFence`", "2 passed, 0 refused, 1 failed"];
    project.run(&["test", "--family", "ours", "--jobs", "1"]).exits(1).prints(&report).has(0, "0x");
}

/// Starts a `lower` that would take many seconds, and returns it with its worker's process ID.
#[cfg(target_os = "linux")]
fn slow_lowering(project: &Project, timeout: &str) -> (std::process::Child, String) {
    project.write("out.ptx", "earlier output");
    let passes = vec!["default<O3>"; 8000].join(",");
    let mut command = project.command(&[
        "lower",
        "--toolchain",
        "llvm-22",
        "--sm",
        "80",
        "-o",
        "out.ptx",
        "--timeout",
        timeout,
        "--passes",
        &passes,
    ]);
    let mut parent = command
        .arg(repository("tests/cases/shfl-default-ptx.ll"))
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let worker = loop {
        assert!(parent.try_wait().unwrap().is_none(), "it ended before its worker was seen at work");
        // Linux lists a child under the thread that started it.
        let threads = std::fs::read_dir(format!("/proc/{}/task", parent.id())).unwrap().flatten();
        let lists = threads.filter_map(|thread| std::fs::read_to_string(thread.path().join("children")).ok());
        let children = String::from_iter(lists);
        let is_busy = |child: &&str| {
            let stat = std::fs::read_to_string(format!("/proc/{child}/stat")).unwrap_or_default();
            stat.split(' ').nth(13).and_then(|ticks| ticks.parse::<u32>().ok()).is_some_and(|ticks| ticks > 20)
        };
        if let Some(worker) = children.split_whitespace().find(is_busy) {
            break worker.to_owned();
        }
        std::thread::sleep(std::time::Duration::from_millis(5));
    };
    (parent, worker)
}

#[cfg(target_os = "linux")]
#[test]
fn a_killed_or_hung_worker_is_reported_and_leaves_the_output_alone() {
    for (signal, timeout, message) in [("KILL", "120", "killed by signal 9"), ("STOP", "5", "did not finish in 5 s")] {
        let project = Project::empty();
        let (parent, worker) = slow_lowering(&project, timeout);
        Run::of(Command::new("sh").args(["-c", &format!("kill -{signal} {worker}")])).passes();
        Run::from_output(parent.wait_with_output().unwrap(), signal.into()).refuses(&[message]);
        assert_eq!(project.read("out.ptx"), "earlier output");
        assert!(!std::path::Path::new(&format!("/proc/{worker}")).exists());
    }
}

#[test]
fn corrupt_and_foreign_modules_are_named_with_their_cause() {
    let project = Project::empty().file("fine.ll", "define ptx_kernel void @k() { ret void }");
    project.run(&["lower", "fine.ll", "--toolchain", "llvm-22", "--sm", "80", "--emit", "bc", "-o", "new.bc"]).passes();
    let bitcode = std::fs::read(project.path("new.bc")).unwrap();
    project.write("empty.ll", "");
    project.run(&["lower", "empty.ll", "--toolchain=llvm-15", "--sm=80"]).exits(2).complains(&["it is empty"]);
    project.write("cut.bc", &bitcode[..bitcode.len() / 2]);
    project.write("cut.ll", "define ptx_kernel void @k() {\n  ret vo");
    project.write("host.ll", "target triple = \"x86_64-unknown-linux-gnu\"\ndefine void @k() { ret void }");
    project
        .write("deep.ll", format!("@g = global {}i8{} zeroinitializer", "[1 x ".repeat(200_000), "]".repeat(200_000)));
    let causes = [
        ("cut.bc", "damaged"),
        ("cut.ll", "cut.ll:2"),
        ("host.ll", "x86_64-unknown-linux-gnu"),
        ("deep.ll", "nested too deeply"),
    ];
    for (file, cause) in causes {
        let refused = project.run(&["lower", file, "--toolchain", "llvm-15", "--sm", "80"]).refuses(&[file, cause]);
        assert!(!refused.stderr.contains("Stack dump") && !refused.stderr.contains("panicked"), "{}", refused.stderr);
    }
}

#[test]
fn crlf_a_bom_odd_paths_standard_input_and_bitcode_are_read_alike() {
    let clean = std::fs::read_to_string(repository("tests/cases/shim-cas16.ll")).unwrap();
    let expected = lower_text(&clean, "llvm-20", "80").passes().stdout;
    let project = Project::empty()
        .file("a b/é $(x).ll", format!("\u{feff}{}", clean.replace('\n', "\r\n")))
        .file("clean.ll", &clean);
    let lower = |file: &str| project.command(&["lower", file, "--toolchain", "llvm-20", "--sm", "8.0"]);
    assert_eq!(Run::of(&mut lower("a b/é $(x).ll")).passes().stdout, expected);
    assert_eq!(
        Run::of(lower("-").stdin(std::fs::File::open(project.path("clean.ll")).unwrap())).passes().stdout,
        expected
    );
    project
        .run(&["lower", "clean.ll", "--toolchain", "llvm-15", "--sm", "80", "--emit", "bc", "-o", "old.bc"])
        .passes();
    Run::of(&mut lower("old.bc")).passes().has(1, "atom.global.cas.b16");
}

#[test]
fn a_function_that_is_defined_nowhere_is_refused_unless_it_will_be_linked() {
    let project = Project::empty()
        .file("k.ll", "declare void @elsewhere() define ptx_kernel void @k() { call void @elsewhere() ret void }");
    let lower = ["lower", "k.ll", "--toolchain", "llvm-18", "--sm", "80"];
    project.run(&lower).refuses(&["`k`", "`elsewhere` is called but defined nowhere"]);
    Run::of(project.command(&lower).arg("--relocatable")).passes().has(1, ".extern .func elsewhere");
}

#[test]
fn a_cubin_of_a_gibibyte_is_not_held_in_memory() {
    let module = "@big = addrspace(1) global { i8, [1073741824 x i8] } { i8 1, [1073741824 x i8] zeroinitializer }";
    let module = format!("{module}\ndefine ptx_kernel void @k() {{ ret void }}");
    let project = Project::with_llvm(&[22], &["sm_80"]).file("big.ll", &module).with_own_cache();
    // That is enough for LLVM and ptxas, which each hold the variable once.
    let script = "ulimit -v 4000000; ptxshim lower big.ll --toolchain llvm-22 --sm 80 --validate sass";
    Run::of(shell(&project.path(""), script).env("PTXSHIM_HOME", project.path("home")))
        .passes()
        .prints(&["big[1073741825]"]);
}
