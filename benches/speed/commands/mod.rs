//! Every command and every interface, cold and warm, on a small and a large input. rows.toml lists them.

use crate::lowering::libdevice;
use crate::stopwatch::seconds;
use crate::workspace::{PTXSHIM, REPOSITORY, Workspace, install};
use itertools::Itertools;
use ptxshim::{Input, Matrix, Request, Session, Settings};
use serde::Deserialize;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

const TOOLCHAIN: &str = "llvm-22";
/// The seconds after which a timed script counts as failed.
const TIME_LIMIT: u32 = 45;
const PREPARATION_LIMIT: u32 = 600;

/// Commits snapshots with another memory order, so that `diff` has changes to review, and saves the new cache.
const PREPARE_PROJECT: &str = r#"
cp "$REPOSITORY/tests/cases/kernels/clang.ll" "$REPOSITORY/examples/kernels/reduce.cu" .
grep -rl '\.acquire' tests/snapshots | xargs sed -i 's/\.acquire/.relaxed/'
git init --quiet
git add matrix.toml ptxshim.lock shims tests/snapshots
git -c user.name=benchmark -c user.email=benchmark@localhost commit --quiet --message=before
cp -R "$REPOSITORY/tests/snapshots" tests
cp -R home/cache new-cache"#;
const RESET_CACHE: &str = "rm -rf home/cache; cp -R new-cache home/cache";

#[derive(Deserialize)]
struct Table {
    row: Vec<Row>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Row {
    name: String,
    #[serde(default)]
    times_itself: bool,
    #[serde(default)]
    before: String,
    /// The input's name, and the script.
    small: Option<(String, String)>,
    large: Option<(String, String)>,
}

struct Shell {
    workspace: Workspace,
    variables: Vec<(&'static str, PathBuf)>,
}

impl Shell {
    fn new() -> Self {
        let (workspace, built) = (Workspace::new(), Path::new(PTXSHIM).with_file_name(""));
        let kept = Path::new(env!("CARGO_TARGET_TMPDIR"));
        let variables = vec![
            ("PATH", format!("{}:{}", built.display(), std::env::var("PATH").expect("a path")).into()),
            ("BUILT", built),
            ("BENCHMARK", std::env::current_exe().expect("Linux knows it")),
            ("REPOSITORY", REPOSITORY.into()),
            ("SOURCES", Path::new(REPOSITORY).join("benches/speed/commands")),
            ("KEPT", kept.into()),
            ("CARGO_TARGET_DIR", kept.join("kernel-crate")),
            ("RUSTC_BOOTSTRAP", "1".into()),
            ("PTXSHIM_HOME", workspace.path("home")),
            ("PTXSHIM_TOOLCHAIN", TOOLCHAIN.into()),
            ("CMAKE", install("cmake-3.31")),
            ("NVCC", install("nvcc-12.9")),
            ("RUST", install("rust-1.85")),
        ];
        Self { workspace, variables }
    }

    /// Returns what the script printed, or else why it failed.
    fn run(&self, script: &str, limit: u32) -> Result<String, String> {
        let mut command = Command::new("timeout");
        command.args([&limit.to_string(), "bash", "-e", "-c", script]).current_dir(self.workspace.path(""));
        let output = command.envs(self.variables.iter().cloned()).output().expect("the program starts");
        let [printed, said] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        match output.status.code() {
            Some(0) => Ok(printed),
            Some(124) => Err(format!("it took more than {limit} seconds")),
            _ => Err(format!("{}\n{}", output.status, printed.lines().chain(said.lines()).tail(12).join("\n"))),
        }
    }

    fn cold_and_warm(&self, row: &Row, script: &str) -> Result<(f64, f64), String> {
        self.run(&format!("rm -rf out; mkdir out\n({}\n:)\n{RESET_CACHE}", row.before), PREPARATION_LIMIT)?;
        if row.times_itself {
            let printed = self.run(script, 2 * TIME_LIMIT)?;
            let times = printed.lines().filter_map(|line| line.parse().ok());
            return times.collect_tuple().ok_or_else(|| format!("it printed `{printed}`"));
        }
        let time = || {
            let start = Instant::now();
            self.run(script, TIME_LIMIT).map(|_| start.elapsed().as_secs_f64())
        };
        Ok((time()?, time()?))
    }
}

pub fn commands() {
    let table: Table = toml::from_str(include_str!("rows.toml")).expect("the rows are valid");
    let shell = Shell::new();
    shell.workspace.write("libdevice.ll", &libdevice(1));
    shell.run(PREPARE_PROJECT, PREPARATION_LIMIT).expect("the project can be committed");
    println!("| Command or interface | Small input | Cold, s | Warm, s | Large input | Cold, s | Warm, s |");
    println!("|---|---|---|---|---|---|---|");
    let mut failures = Vec::new();
    for row in &table.row {
        let columns = [&row.small, &row.large].map(|input| {
            let Some((name, script)) = input else { return "| |".to_owned() };
            match shell.cold_and_warm(row, script) {
                Ok((cold, warm)) => format!("{name} | {cold:.2} | {warm:.2}"),
                Err(why) => {
                    failures.push(format!("`{script}` failed: {why}"));
                    format!("{name} | failed | failed")
                }
            }
        });
        println!("| {} | {} |", row.name, columns.join(" | "));
    }
    failures.iter().for_each(|failure| println!("\n{failure}"));
}

/// Lowers a module twice through the Rust library, and prints the seconds of each call. The first opens the session.
pub fn lower_twice(module: &str) {
    let open = || Session::open(Matrix::from_env()?, Settings::from_env(PTXSHIM)?);
    let session = std::cell::LazyCell::new(|| open().expect("the project is valid"));
    let module = Input::read(module.as_ref()).expect("the module is there");
    let request = Request::new(TOOLCHAIN, "sm_80".parse().expect("a target"));
    for _ in 0..2 {
        println!("{}", seconds(|| drop(session.lower(&module, &request).expect("the module is lowered"))));
    }
}
