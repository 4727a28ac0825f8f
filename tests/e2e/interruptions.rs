//! Ctrl-C, a kill, a full disk and a hang leave no half-written file, no stray process and no false pass.
#![cfg(target_os = "linux")]

use crate::support::{Project, Run, install};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

/// A shim with a large snapshot. Its instructions vary, since a snapshot folds a regular run.
fn shim(ptx: &str) -> String {
    let code = format!("{ptx} {ptx} membar.sys; ").repeat(70);
    format!("[[shim]]\nname = 'ours'\ndoc = ''\neffects = ['memory']\nptx = '{code}'\nexpect = ['membar']\n")
}

/// Runs ptxshim with files limited to a kibibyte. A larger write fails as on a full disk, or with `is_fatal` kills the writer.
fn with_small_files(project: &Project, args: &[&str], is_fatal: bool) -> Run {
    let restrict = move || {
        let limit = |bytes| libc::rlimit { rlim_cur: bytes, rlim_max: bytes };
        // SAFETY: the limits are live, and all three calls may be made between `fork` and `exec`.
        unsafe {
            libc::signal(libc::SIGXFSZ, if is_fatal { libc::SIG_DFL } else { libc::SIG_IGN });
            libc::setrlimit(libc::RLIMIT_CORE, &limit(0));
            libc::setrlimit(libc::RLIMIT_FSIZE, &limit(1024));
        }
        Ok(())
    };
    let mut command = project.command(args);
    // SAFETY: `restrict` only makes calls that are allowed between `fork` and `exec`.
    Run::of(unsafe { command.env("PTXSHIM_HOME", project.path("home")).pre_exec(restrict) })
}

#[test]
fn a_full_disk_or_a_kill_in_the_middle_of_a_write_keeps_the_old_file() {
    let commands: [(&[&str], &str); 2] =
        [(&["generate"], "generated"), (&["test", "--update", "--shim=ours"], "tests")];
    for (args, folder) in commands {
        let project =
            Project::with_llvm(&[22], &["sm_90"]).file("shims/ours.toml", shim("membar.cta;")).with_own_cache();
        project.run(args).passes();
        let old = project.tree(folder);
        project.write("shims/ours.toml", shim("membar.gl;"));

        with_small_files(&project, args, false).exits(2).complains(&["cannot write", folder]);
        assert!(project.tree(folder) == old, "{args:?}");

        // With the cells in the cache, the first large write is the one into the folder.
        project.run(&["test", "--shim=ours"]);
        let old = project.tree(folder);
        assert_eq!(with_small_files(&project, args, true).status, None);
        let (staged, kept): (Vec<_>, Vec<_>) =
            project.tree(folder).into_iter().partition(|(path, _)| path.contains("/.ptxshim-"));
        assert!(!staged.is_empty() && kept == Vec::from_iter(old), "{args:?}");

        project.run(args).passes();
        let new = project.tree(folder);
        assert!(new.keys().all(|path| !path.contains("/.ptxshim-")), "{:?}", new.keys());
        assert!(new.values().all(|contents| !String::from_utf8_lossy(contents).contains("membar.cta; membar.cta")));
    }
}

#[test]
fn a_full_disk_installs_nothing_and_results_that_cannot_be_printed_are_an_error() {
    let project = Project::empty();
    with_small_files(&project, &["toolchain", "install", "ptxas-12.9"], false).exits(2).complains(&["cannot install"]);
    assert!(!project.path("home/tools").exists());
    let full = std::fs::File::create("/dev/full").unwrap();
    Run::of(project.command(&["list"]).stdout(full)).exits(2).complains(&["cannot write to standard output"]);
}

/// The command lines of the processes of a group that are still running.
fn members(group: u32) -> Vec<String> {
    let member = |entry: std::fs::DirEntry| {
        let stat = std::fs::read_to_string(entry.path().join("stat")).ok()?;
        let fields: Vec<&str> = stat.rsplit_once(") ")?.1.split(' ').collect();
        (fields[0] != "Z" && fields[2] == group.to_string())
            .then(|| std::fs::read_to_string(entry.path().join("cmdline")).ok())?
    };
    std::fs::read_dir("/proc").unwrap().flatten().filter_map(member).collect()
}

fn julia_project() -> Project {
    for tool in ["julia-1.10", "llvm-22", "ptxas-12.9"] {
        install(tool);
    }
    let project = Project::with_llvm(&[22], &["sm_90"]).file("forever.jl", "while true end").file("tmp/.keep", "");
    project.write(
        "matrix.toml",
        project.read("matrix.toml") + "[[toolchain]]\nname = 'julia'\njulia = '1.10'\nbackend = '22'",
    );
    project
}

#[test]
fn ctrl_c_or_a_kill_takes_every_child_along() {
    let lower = ["lower", "forever.jl", "--toolchain=julia", "--sm=90", "-o", "out.ptx", "--timeout=100000"];
    let update = ["test", "--update", "--no-cache", "--family=atomic"];
    for (args, signal) in [(&update[..], libc::SIGINT), (&lower, libc::SIGTERM), (&lower, libc::SIGKILL)] {
        let project = julia_project();
        let mut command = project.command(args);
        let mut child =
            command.env("TMPDIR", project.path("tmp")).process_group(0).stderr(Stdio::null()).spawn().unwrap();
        while !members(child.id()).iter().any(|line| line.contains("main.jl")) {
            assert!(child.try_wait().unwrap().is_none(), "it ended before it started Julia");
            std::thread::sleep(Duration::from_millis(10));
        }
        // A terminal sends Ctrl-C to the whole group.
        let recipient = format!("{}{}", if signal == libc::SIGINT { "-" } else { "" }, child.id());
        Run::of(Command::new("bash").args(["-c", &format!("kill -{signal} -- {recipient}")])).passes();
        assert_eq!(child.wait().unwrap().signal(), Some(signal));

        let mut polls = (0..3000).map(|_| std::thread::sleep(Duration::from_millis(10)));
        assert!(polls.any(|()| members(child.id()).is_empty()), "{:?}", members(child.id()));
        assert!(!project.path("out.ptx").exists() && !project.path("tests").exists());
        assert!(signal == libc::SIGKILL || project.tree("tmp").len() == 1, "{:?}", project.tree("tmp").keys());
    }
}

/// Kills ptxshim alone once its group satisfies `is_ready`, and expects the whole group to end at once.
fn kill_when(project: &Project, args: &[&str], is_ready: impl Fn(&[String]) -> bool) {
    let mut child = project.command(args).process_group(0).stderr(Stdio::null()).spawn().unwrap();
    while !is_ready(&members(child.id())) {
        assert!(child.try_wait().unwrap().is_none(), "it ended too soon");
        std::thread::sleep(Duration::from_millis(10));
    }
    child.kill().and_then(|()| child.wait()).unwrap();
    let mut polls = (0..300).map(|_| std::thread::sleep(Duration::from_millis(10)));
    assert!(polls.any(|()| members(child.id()).is_empty()), "{:?}", members(child.id()));
}

#[test]
fn a_kill_takes_a_probes_fork_along() {
    // LLVM 22 never finishes this product, so the probe of it runs for seconds.
    let module = "define ptx_kernel void @k(ptr %out, i1 %a, i1 %b) {
          %product = call i1 @llvm.smul.fix.sat.i1(i1 %a, i1 %b, i32 0)
          store i1 %product, ptr %out
          ret void
        }";
    let project = Project::with_llvm(&[22], &["sm_90"]).file("k.ll", module).with_own_cache();
    let sightings = std::cell::Cell::new(0);
    kill_when(&project, &["lower", "k.ll", "--toolchain=llvm-22", "--sm=90"], |members| {
        let has_fork = members.iter().filter(|line| line.contains("\0worker\0")).count() > 1;
        sightings.set(if has_fork { sightings.get() + 1 } else { 0 });
        sightings.get() > 50
    });
}

#[test]
fn a_kill_or_the_limit_ends_what_a_tool_has_started() {
    let ptxas = install("ptxas-12.9").join("bin/ptxas");
    let script = format!("#!/bin/sh\n[ -e hang ] && (sleep 60; :)\nexec {} \"$@\"\n", ptxas.display());
    let project =
        Project::with_llvm(&[22], &["sm_90"]).file("ptxas", script).file("k.ll", "define void @f() { ret void }");
    std::fs::set_permissions(project.path("ptxas"), std::fs::Permissions::from_mode(0o755)).unwrap();
    project.write("matrix.toml", project.read("matrix.toml").replace("\"12.9\"", "{ path = 'ptxas' }"));
    let lower = ["lower", "k.ll", "--toolchain=llvm-22", "--sm=90"];
    project.run(&lower).passes();
    project.write("hang", "");
    kill_when(&project, &lower, |members| members.iter().any(|line| line.starts_with("sleep")));

    let started = Instant::now();
    assert_ne!(project.run(&[&lower[..], &["--timeout=2"]].concat()).status, Some(0));
    assert!(started.elapsed() < Duration::from_secs(50));
}

#[test]
fn a_julia_that_hangs_is_stopped_at_the_limit() {
    let lower = ["lower", "forever.jl", "--toolchain=julia", "--sm=90", "--timeout=5"];
    julia_project().run(&lower).refuses(&["did not finish in time; `--timeout`"]);
}
