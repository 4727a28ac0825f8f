//! The Rust API, as the process that calls it sees it.

use ptxshim::{Input, LowerError, Matrix, Options, Outcome, Request, Session, Settings};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, thread};

const WORKER: &str = env!("CARGO_BIN_EXE_ptxshim");

fn settings(home: &Path) -> Settings {
    let mut settings = Settings::new(WORKER, home);
    settings.offline = true;
    settings
}

fn request() -> Request {
    Request::new("local", "sm_80".parse().unwrap())
}

fn storing(number: usize) -> Input {
    let text = format!(
        "target triple = \"nvptx64-nvidia-cuda\"
        declare i32 @ptxshim_lane_id()
        define ptx_kernel void @kernel{number}(ptr %out) {{
          %lane = call i32 @ptxshim_lane_id()
          %sum = add i32 %lane, {number}
          store i32 %sum, ptr %out
          ret void
        }}"
    );
    Input::new("storing.ll", text)
}

fn assert_lowers(session: &Session, request: &Request, number: usize) {
    let lowered = session.lower(&storing(number), request).unwrap();
    assert!(lowered.text().contains(&format!(".entry kernel{number}(")), "{}", lowered.text());
    assert_eq!(lowered.report.coverage.unwrap().tested(), 1);
}

fn status_field(process: &Path, name: &str) -> Option<String> {
    let status = fs::read_to_string(process.join("status")).ok()?;
    Some(status.lines().find_map(|line| line.strip_prefix(name))?.trim().to_owned())
}

fn is_running(process: &Path) -> bool {
    status_field(process, "State:").is_some_and(|state| !state.starts_with('Z'))
}

fn running_children() -> BTreeSet<PathBuf> {
    let processes = fs::read_dir("/proc").unwrap().map(|entry| entry.unwrap().path());
    processes.filter(|it| status_field(it, "PPid:") == Some(std::process::id().to_string()) && is_running(it)).collect()
}

/// The standard signals that have a handler. The C library keeps the real-time ones for its threads.
fn caught_signals() -> u32 {
    u64::from_str_radix(&status_field(Path::new("/proc/self"), "SigCgt:").unwrap(), 16).unwrap() as u32
}

/// Uses the library as a compiler would, and ends without dropping its session.
fn call_the_library(folder: &Path) {
    let handlers = caught_signals();
    let open = || {
        let session = Session::open(Matrix::built_in().unwrap(), settings(&folder.join("home"))).unwrap();
        assert_lowers(&session, &request(), 100);
        (session, running_children())
    };
    let (session, workers) = thread::scope(|scope| scope.spawn(open).join().unwrap());
    assert_lowers(&session, &request(), 101);
    assert!(!workers.is_empty() && workers.is_subset(&running_children()), "a worker ended with its thread");

    thread::scope(|scope| {
        for number in 1..=8 {
            let session = &session;
            scope.spawn(move || assert_lowers(session, &request(), number));
        }
    });
    let modules = [storing(1), Input::new("damaged.ll", "define")];
    let checked = session.check(&modules, &["local"], &[request().sm], &Options::default()).unwrap();
    assert_eq!((checked.cells.len(), checked.cells[1].outcome), (2, Some(Outcome::Refused)));

    assert_eq!(caught_signals(), handlers);
    assert!(!fs::read_to_string("/proc/self/maps").unwrap().contains("libLLVM"));
    assert!(rayon::ThreadPoolBuilder::new().build_global().is_ok(), "the library started rayon's global pool");
    fs::write(folder.join("workers"), serde_json::to_string(&running_children()).unwrap()).unwrap();
    std::process::exit(0);
}

#[test]
fn a_caller_gets_results_from_any_thread_and_nothing_else() {
    // The test runs itself again, so that no other test shares the caller's process.
    if let Some(folder) = env::var_os("CALLER_FOLDER") {
        return call_the_library(Path::new(&folder));
    }
    let folder = tempfile::tempdir().unwrap();
    let unasked = folder.path().join("unasked");
    let output = Command::new(env::current_exe().unwrap())
        .args(["--exact", thread::current().name().unwrap(), "--nocapture", "--quiet"])
        .envs([("CALLER_FOLDER", folder.path()), ("PTXSHIM_HOME", &unasked), ("RUSTC", &unasked)])
        .output()
        .unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    assert_eq!(String::from_utf8_lossy(&output.stdout).trim(), "running 1 test");
    assert!(output.status.success() && !unasked.exists());

    let workers: Vec<PathBuf> = serde_json::from_slice(&fs::read(folder.path().join("workers")).unwrap()).unwrap();
    let have_ended = (0..500).any(|_| {
        thread::sleep(std::time::Duration::from_millis(10));
        !workers.iter().any(|worker| is_running(worker))
    });
    assert!(!workers.is_empty() && have_ended, "{workers:?}");
}

#[test]
fn only_the_worker_has_llvms_symbols_and_an_allocator() {
    let symbols = |program: &Path| {
        let listing = String::from_utf8(Command::new("nm").arg(program).output().unwrap().stdout).unwrap();
        let names = listing.lines().filter_map(|line| line.split(' ').next_back());
        Vec::from_iter(
            names.filter(|name| name.starts_with("LLVM") || name.starts_with("mi_malloc")).map(str::to_owned),
        )
    };
    assert!(symbols(Path::new(WORKER)).iter().any(|name| name == "LLVMContextCreate"));
    assert_eq!(symbols(&env::current_exe().unwrap()), [""; 0]);
}

#[test]
fn one_toolchain_is_opened_by_its_path() {
    let home = tempfile::tempdir().unwrap();
    let sysroot =
        String::from_utf8(Command::new("rustc").args(["--print", "sysroot"]).output().unwrap().stdout).unwrap();
    let matrix = Matrix::of_toolchain("mine", Path::new(sysroot.trim()), None).unwrap();
    assert_eq!(Vec::from_iter(matrix.toolchains()), ["mine"]);
    let session = Session::open(matrix, settings(home.path())).unwrap();
    assert_lowers(&session, &Request::new("mine", request().sm), 1);
    assert!(matches!(session.lower(&storing(1), &request()), Err(LowerError::Failed(_))));
}

#[test]
fn a_missing_worker_is_named_and_is_no_refusal() {
    let home = tempfile::tempdir().unwrap();
    let mut settings = settings(home.path());
    settings.worker = home.path().join("absent");
    let error =
        Session::open(Matrix::built_in().unwrap(), settings).unwrap().lower(&storing(1), &request()).unwrap_err();
    assert!(matches!(error, LowerError::Failed(_)) && error.to_string().contains("absent"), "{error}");
}
