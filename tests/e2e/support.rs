//! Runs the binary, in this repository or in a scratch project.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

pub const LLVM_TOOLCHAINS: [&str; 12] = [
    "local",
    "llvm-15",
    "llvm-16",
    "llvm-17",
    "llvm-18",
    "llvm-19",
    "llvm-20",
    "llvm-21",
    "llvm-22",
    "llvm-23",
    "llvm-15-on-22",
    "llvm-16-on-22",
];

/// A path below the repository's root.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn ptxshim(folder: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_ptxshim"));
    command.current_dir(folder).env_remove("CI").env("NO_COLOR", "1");
    command
}

/// Runs in the repository, with its matrix.
pub fn run(args: &[&str]) -> Run {
    Run::of(ptxshim(&repository("")).args(args))
}

/// Lowers `tests/cases/NAME.ll`.
pub fn lower_case(name: &str, toolchain: &str, sm: &str) -> Run {
    run(&["lower", &format!("tests/cases/{name}.ll"), "--toolchain", toolchain, "--sm", sm])
}

/// Lowers a module that is given as text.
pub fn lower_text(ir: &str, toolchain: &str, sm: &str) -> Run {
    Project::empty().file("module.ll", ir).run(&["lower", "module.ll", "--toolchain", toolchain, "--sm", sm])
}

/// Installs a tool such as `clang-15`, and returns its prefix.
pub fn install(tool: &str) -> PathBuf {
    let installed = Project::empty().run(&["toolchain", "install", tool, "--format", "json"]).passes().json();
    installed[0]["path"].as_str().unwrap().into()
}

/// A folder that is deleted with this value. Without a matrix of its own it uses the built-in one.
pub struct Project(tempfile::TempDir);

impl Project {
    pub fn empty() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With a matrix of `llvm-N` toolchains.
    pub fn with_llvm(versions: &[u32], targets: &[&str]) -> Self {
        let toolchains: String =
            versions.iter().map(|v| format!("\n[[toolchain]]\nname = \"llvm-{v}\"\nllvm = \"{v}\"\n")).collect();
        Self::empty().file("matrix.toml", format!("format = 1\ntargets = {targets:?}\nptxas = \"12.9\"\n{toolchains}"))
    }

    pub fn file(self, path: &str, contents: impl AsRef<[u8]>) -> Self {
        self.write(path, contents);
        self
    }

    pub fn write(&self, path: &str, contents: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        std::fs::write(self.path(path), contents).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        std::fs::read_to_string(self.path(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.0.path().join(path)
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = ptxshim(self.0.path());
        command.args(args).envs(self.path("home/tools").is_symlink().then(|| ("PTXSHIM_HOME", self.path("home"))));
        command
    }

    /// With the tools that are installed, and an empty cache in `home/cache`.
    pub fn with_own_cache(self) -> Self {
        self.run(&["toolchain", "install"]).passes();
        std::fs::create_dir(self.path("home")).unwrap();
        std::os::unix::fs::symlink(install("ptxas-12.9").with_file_name(""), self.path("home/tools")).unwrap();
        self
    }

    /// Every file below a folder, hidden ones too, with its contents.
    pub fn tree(&self, folder: &str) -> BTreeMap<String, Vec<u8>> {
        let mut tree = BTreeMap::new();
        for entry in std::fs::read_dir(self.path(folder)).unwrap() {
            let path = format!("{folder}/{}", entry.unwrap().file_name().display());
            match self.path(&path).is_dir() {
                true => tree.extend(self.tree(&path)),
                false => tree.extend([(path.clone(), std::fs::read(self.path(&path)).unwrap())]),
            }
        }
        tree
    }

    pub fn run(&self, args: &[&str]) -> Run {
        Run::of(&mut self.command(args))
    }

    /// Without the user's own configuration.
    pub fn git(&self, args: &[&str]) -> Run {
        let mut git = Command::new("git");
        git.current_dir(self.0.path())
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .env_remove("GIT_DIR")
            .env_remove("GIT_INDEX_FILE");
        Run::of(git.args(["-c", "user.name=test", "-c", "user.email=test@example.invalid"]).args(args)).passes()
    }

    /// Commits every file, in a new repository if there is none.
    pub fn commit(&self) {
        self.git(&["init"]);
        self.git(&["add", "--all"]);
        self.git(&["commit", "--allow-empty", "--message", "Test"]);
    }
}

pub struct Run {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    command: String,
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        Self::from_output(command.output().unwrap(), format!("{:?}", command.get_args().collect::<Vec<_>>()))
    }

    pub fn from_output(output: Output, command: String) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self { status: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr), command }
    }

    #[track_caller]
    fn check(self, holds: bool, expected: String) -> Self {
        assert!(
            holds,
            "expected {expected} from {}\nstatus: {:?}\n{}\n{}",
            self.command, self.status, self.stdout, self.stderr
        );
        self
    }

    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        let holds = self.status == Some(status);
        self.check(holds, format!("exit status {status}"))
    }

    #[track_caller]
    pub fn passes(self) -> Self {
        self.exits(0)
    }

    /// Exit status 1, nothing on standard output, and each phrase on standard error.
    #[track_caller]
    pub fn refuses(self, phrases: &[&str]) -> Self {
        let is_silent = self.stdout.is_empty();
        self.exits(1).check(is_silent, "no output".into()).complains(phrases)
    }

    #[track_caller]
    pub fn complains(self, phrases: &[&str]) -> Self {
        let holds = phrases.iter().all(|phrase| self.stderr.contains(phrase));
        self.check(holds, format!("{phrases:?} on standard error"))
    }

    #[track_caller]
    pub fn prints(self, phrases: &[&str]) -> Self {
        let holds = phrases.iter().all(|phrase| self.stdout.contains(phrase));
        self.check(holds, format!("{phrases:?} on standard output"))
    }

    /// Standard output holds `text` that many times, with each run of white space as one space.
    #[track_caller]
    pub fn has(self, times: usize, text: &str) -> Self {
        let found = self.stdout.split_whitespace().collect::<Vec<_>>().join(" ").matches(text).count();
        self.check(found == times, format!("`{text}` {times} times, not {found},"))
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}\n{}\n{}", self.stdout, self.stderr))
    }
}
