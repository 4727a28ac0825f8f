//! A scratch project.

use super::{Run, install, ptxshim};
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

/// A folder that is deleted with this value. Without a matrix of its own it uses the built-in one.
pub struct Project(tempfile::TempDir);

impl Project {
    pub fn empty() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// A project whose matrix has the toolchain `llvm-N` for each version.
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

    /// A command whose `PTXSHIM_HOME` is the project's folder `home`, so that it starts with no tool and no cache.
    pub fn command_in_own_home(&self, args: &[&str]) -> Command {
        let mut command = self.command(args);
        command.env("PTXSHIM_HOME", self.path("home"));
        command
    }

    /// Gives the project an empty cache in `home/cache`. It still shares the installed tools.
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

    /// Runs git in the project, ignoring the user's own configuration.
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
