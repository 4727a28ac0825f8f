//! A command says what it is about to install. The channel here holds packages of a known size that cannot be unpacked.

use crate::support::{Project, Run};
use std::fs::File;
use std::io::Write;
use std::os::fd::FromRawFd;
use std::process::Command;
use std::ptr::{null, null_mut};

/// Each tool has a package of its own of 2 MB, and they share one of 1 MB.
fn project() -> Project {
    let project =
        Project::with_llvm(&[16, 17, 18], &["sm_80"]).file("k.ll", "define ptx_kernel void @k() { ret void }");
    let pin = |name: &str, size: usize| {
        let file = format!("noarch/{name}-1-0.conda");
        project.write(&format!("channel/{file}"), vec![0; size]);
        format!("{{ file = '{file}', sha256 = '{}' }}", "0".repeat(64))
    };
    let tools = ["llvm-16", "llvm-17", "llvm-18", "ptxas-12.9"].map(|tool| {
        let pins = [pin(tool, 2_000_000), pin("shared", 1_000_000)].join(", ");
        format!("[tool.'{tool}']\npackages.linux-64 = [{pins}]\npackages.linux-aarch64 = [{pins}]\n")
    });
    project.write("ptxshim.lock", format!("format = 1\n{}", tools.concat()));
    project
}

fn command(project: &Project, args: &str) -> Command {
    let mut command = project.command_in_own_home(&Vec::from_iter(args.split(' ')));
    command.env("PTXSHIM_CHANNEL", project.path("channel"));
    command
}

#[test]
fn every_command_gives_the_count_and_the_size_before_it_installs_and_goes_on_in_a_script() {
    let project = project();
    let commands = [
        "toolchain install",
        "test --shim=sync_threads",
        "run --emulate --shim=sync_threads",
        "check k.ll",
        "bisect k.ll",
        "explain sync_threads",
        "generate",
        "conform",
        "sweep",
        "layout i32",
    ];
    for args in commands {
        let told =
            ["3 toolchains", "llvm-16, llvm-17, llvm-18", "--toolchain NAME", "MB to download", "cannot install"];
        let run = Run::of(&mut command(&project, args)).exits(2).complains(&told);
        assert!(run.stderr.starts_with("This command "), "{args}: {}", run.stderr);
    }
    Run::of(&mut command(&project, "toolchain install llvm-16 llvm-18"))
        .complains(&["installs 2 toolchains", "4 packages are 7.00 MB"]);
    std::fs::remove_file(project.path("channel/noarch/shared-1-0.conda")).unwrap();
    Run::of(&mut command(&project, "toolchain install")).complains(&["over 8.00 MB", "did not tell the size of 1"]);

    let one = Run::of(&mut command(&project, "check k.ll --toolchain=llvm-16")).complains(&["cannot install"]);
    assert!(!one.stderr.contains("This command"), "{}", one.stderr);
}

/// Runs the command on a terminal at which `answer` is typed, and returns whether it began to download.
fn downloads_after(answer: &str, ci: &str) -> bool {
    let (project, mut keyboard, mut terminal) = (project(), 0, 0);
    // SAFETY: `openpty` fills in two descriptors that nothing else owns.
    let (mut keyboard, terminal) = unsafe {
        assert_eq!(libc::openpty(&mut keyboard, &mut terminal, null_mut(), null(), null()), 0);
        (File::from_raw_fd(keyboard), File::from_raw_fd(terminal))
    };
    keyboard.write_all(answer.as_bytes()).unwrap();
    let mut install = command(&project, "toolchain install");
    // A dumb terminal gets no progress bars, which would fill its buffer.
    Run::of(install.env("CI", ci).env("TERM", "dumb").stdin(terminal.try_clone().unwrap()).stderr(terminal)).exits(2);
    project.path("home/downloads").exists()
}

#[test]
fn a_terminal_is_asked_unless_it_is_a_ci_services() {
    assert!(downloads_after("y\n", ""));
    assert!(!downloads_after("n\n", ""));
    assert!(!downloads_after("\n", ""));
    assert!(downloads_after("n\n", "true"));
}
