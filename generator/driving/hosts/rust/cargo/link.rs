//! Reads the command line that rustc gives `llvm-bitcode-linker`, with what the wrapper has added to it.

use crate::base::error::{Error, Result};
use crate::base::files;
use crate::driving::lower::Input;
use crate::languages::ir::bitcode::is_bitcode;
use crate::languages::{PtxVersion, Sm};
use crate::shims::spec::Project;
use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// The environment variables that choose how a crate is lowered.
const VARIABLES: [&str; 3] = ["PTXSHIM_MATRIX", "PTXSHIM_TOOLCHAIN", "PTXSHIM_VALIDATE"];

/// The standard library's crates, of which only what the program needs is linked.
const STANDARD_CRATES: [&str; 3] = ["libcore", "liballoc", "libcompiler_builtins"];

#[derive(clap::Args)]
pub struct Link {
    files: Vec<PathBuf>,
    #[arg(short)]
    pub output: PathBuf,
    #[arg(long, value_parser = ["0", "1", "2", "3", "s", "z"])]
    opt_level: String,
    /// The GPU that rustc compiled for, which may be its default.
    #[arg(long)]
    target_cpu: Option<Sm>,
    /// The GPU that the user named.
    #[arg(long)]
    sm: Option<Sm>,
    #[arg(long)]
    pub ptx: Option<PtxVersion>,
    #[arg(long)]
    pub wrapped_rustc: PathBuf,
    #[command(flatten)]
    _implied: Implied,
}

/// The flags that say nothing which the modules themselves or the wrapper do not.
#[derive(clap::Args)]
struct Implied {
    #[arg(long)]
    export_symbol: Vec<OsString>,
    #[arg(short = 'O')]
    level: Option<String>,
    #[arg(short = 'L')]
    folders: Vec<PathBuf>,
    #[arg(long)]
    target: Option<String>,
    #[arg(long, allow_hyphen_values = true)]
    target_feature: Vec<String>,
    #[arg(long)]
    debug: bool,
    #[arg(long)]
    lto: bool,
}

/// Whether rustc gives these arguments to its linker for the GPU. That is an error unless the wrapper ran rustc.
pub fn is_link(arguments: &[OsString]) -> Result<bool> {
    let has = |start: &str| arguments.iter().any(|it| it.as_encoded_bytes().starts_with(start.as_bytes()));
    if has("--wrapped-rustc=") {
        return Ok(true);
    }
    if has("--export-symbol") || has("--fallback-arch") {
        return Err(Error::new(
            "rustc has already optimised this crate, and may have copied its barriers; in place of `linker`, \
             set `rustc-wrapper = \"ptxshim\"` under `[build]` in .cargo/config.toml",
        ));
    }
    Ok(false)
}

impl Link {
    /// The folder of the crate's manifest, or the current one outside Cargo.
    pub fn package_folder(&self) -> PathBuf {
        env::var_os("CARGO_MANIFEST_DIR").map_or_else(|| ".".into(), PathBuf::from)
    }

    /// The GPU that the user named. rustc's default may be older than any that ptxas knows, and is raised to `oldest`.
    pub fn sm(&self, oldest: Sm) -> Sm {
        self.sm.unwrap_or_else(|| self.target_cpu.map_or(oldest, |default| default.max(oldest)))
    }

    pub fn passes(&self) -> String {
        format!("default<O{}>,globaldce", self.opt_level)
    }

    /// Reads the crate's own module, and its libraries. A dependency is linked whole, so that its kernels are kept.
    pub fn read(&self) -> Result<(Input, Vec<Input>)> {
        let mut inputs = Vec::new();
        for file in &self.files {
            let modules = Input::read_library(file)?.into_iter().filter(|module| is_bitcode(&module.source));
            inputs.extend(modules.map(|module| Input { is_member: is_standard(file), ..module }));
        }
        let mut inputs = inputs.into_iter();
        let own = inputs.next().ok_or_else(|| Error::new("rustc gave the linker no LLVM bitcode"))?;
        let name = env::var("CARGO_CRATE_NAME").map_or(own.name, |name| format!("the crate `{name}`"));
        Ok((Input::new(name, own.source), inputs.collect()))
    }

    /// Adds the project's files and our variables to the list that rustc has written of what the crate depends on, so
    /// that Cargo builds it again when one changes.
    pub fn record_dependencies(&self, project: &Project) -> Result<()> {
        let path = self.output.with_extension("d");
        if !path.is_file() {
            return Ok(());
        }
        let listed = files::read_text(&path)?;
        let (first_rule, rest) = listed.split_once('\n').unwrap_or((&listed, ""));
        let shims = project.shims_folder().filter(|folder| folder.is_dir());
        let shims = shims.map_or(Ok(Vec::new()), |folder| files::tree(&folder))?;
        let mut text = first_rule.to_owned();
        for file in project.matrix_path.iter().chain(&shims) {
            let file = std::path::absolute(file).map_err(|cause| Error::io("find", file, cause))?;
            text += &format!(" {}", file.display().to_string().replace(' ', "\\ "));
        }
        text += &format!("\n{rest}\n");
        for name in VARIABLES {
            let escaped = |value: String| format!("={}", value.replace('\\', "\\\\").replace('\n', "\\n"));
            text += &format!("# env-dep:{name}{}\n", env::var(name).map(escaped).unwrap_or_default());
        }
        files::write(&path, text.as_bytes())
    }
}

fn is_standard(library: &Path) -> bool {
    let stem = library.file_stem().unwrap_or_default().to_string_lossy();
    stem.split('-').next().is_some_and(|name| STANDARD_CRATES.contains(&name))
}
