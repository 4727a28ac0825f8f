//! Runs a Rust compiler for the GPU.

use crate::base::error::{Error, Result};
use crate::base::supervision::Supervision;
use crate::base::{files, interrupt, process, progress};
use crate::driving::lower::rejects_source;
use crate::driving::toolchain::Toolbox;
use crate::languages::ir::{Module, Op, Type};
use crate::shims::hosts::rust::probes::layout::layout_probe;
use crate::shims::spec::Tool;
use crate::shims::spec::layout::Extent;
use std::path::{Path, PathBuf};
use std::process::Command;

const DEVICE: &str = "nvptx64-nvidia-cuda";

/// An empty `compiler_builtins` crate. Every crate links one, and LLVM's NVPTX back end calls nothing in it.
const COMPILER_BUILTINS: &str = "#![feature(compiler_builtins)]\n#![compiler_builtins]\n#![no_std]\n";

pub struct Rustc {
    pub sysroot: PathBuf,
    pub supervision: Option<Supervision>,
}

/// The compiler's output, or its error messages.
type Compiled = Result<String, String>;

impl Rustc {
    pub fn of(toolbox: &Toolbox, rustc: &Tool) -> Result<Self> {
        Ok(Self { sysroot: toolbox.installer.prefix(rustc)?, supervision: Some(toolbox.supervision()) })
    }

    fn program(&self) -> PathBuf {
        self.sysroot.join("bin").join("rustc")
    }

    fn device_libraries(&self) -> PathBuf {
        self.sysroot.join("lib/rustlib").join(DEVICE).join("lib")
    }

    fn run(&self, configure: impl FnOnce(&mut Command) -> &mut Command) -> Result<Compiled> {
        let mut command = match &self.supervision {
            Some(supervision) => supervision.command(self.program()),
            None => process::alone(self.program(), None),
        };
        // The GPU target and all that the shims use are unstable.
        command.env("RUSTC_BOOTSTRAP", "1").env("RUSTC_ICE", "0").args(["--cap-lints=allow", "--error-format=short"]);
        let output = configure(&mut command).output().map_err(|cause| Error::io("run", &self.program(), cause))?;
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        if output.status.success() {
            return Ok(Ok(text(&output.stdout)));
        }
        if let Some(why) = process::interruption(output.status) {
            return Ok(Err(format!("rustc {why}")));
        }
        let said = text(&output.stderr);
        if output.status.code() == Some(1) {
            return Ok(Err(rejects_source("rustc", &said)));
        }
        let errors: Vec<&str> = said.lines().filter(|line| !line.starts_with("warning")).take(8).collect();
        Ok(Err(format!("rustc ended with {}: {}", output.status, errors.join("\n"))))
    }

    /// Returns the output of `rustc -vV`.
    pub fn description(&self) -> Result<String> {
        self.run(|command| command.arg("-vV"))?.map_err(|why| Error::io("run", &self.program(), why))
    }

    /// Compiles a library, and returns what `--emit` makes of it.
    fn compile(&self, source: &str, emit: &str, flags: &[String]) -> Result<Compiled> {
        let folder = interrupt::scratch_folder()?;
        files::write(&folder.path().join("lib.rs"), source.as_bytes())?;
        let common =
            ["lib.rs", "--edition=2021", "--crate-type=rlib", "-Ccodegen-units=1", "-Zmerge-functions=disabled"];
        self.run(|command| command.current_dir(&folder).args(common).arg(format!("--emit={emit}=-")).args(flags))
    }

    fn require_core(&self) -> Result<()> {
        let advice = format!("it has no `core` for the GPU; run `rustup target add {DEVICE}`");
        self.device_libraries().is_dir().then_some(()).ok_or_else(|| Error::io("compile with", &self.program(), advice))
    }

    /// The archives of `core` and of the arithmetic routines that it calls.
    pub fn runtime_libraries(&self) -> Result<Vec<PathBuf>> {
        self.require_core()?;
        let is_wanted = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            name.ends_with(".rlib") && ["libcore", "libcompiler_builtins"].iter().any(|start| name.starts_with(start))
        };
        Ok(files::entries(&self.device_libraries())?.into_iter().filter(is_wanted).collect())
    }

    /// Compiles the whole crate to one module, which is written for optimisation but not yet optimised.
    pub fn compile_to_ir(&self, root: &Path, out_dir: &Path, flags: &[String]) -> Result<Compiled> {
        self.require_core()?;
        let kind = ["--edition=2021", "--crate-name=kernels", "--crate-type=cdylib", "--target", DEVICE];
        let code = ["-Copt-level=3", "-Cno-prepopulate-passes", "-Ccodegen-units=1", "--emit=llvm-ir=-", "--out-dir"];
        self.run(|command| {
            command.env("OUT_DIR", out_dir).args(kind).args(code).arg(out_dir).args(flags).arg("--").arg(root)
        })
    }

    pub fn compile_to_ptx(&self, source: &str, flags: &[String]) -> Result<Compiled> {
        self.require_core()?;
        // rustc otherwise accepts invalid IR without a word.
        let device = ["--target", DEVICE, "-Copt-level=3", "-Zverify-llvm-ir"].map(str::to_owned);
        self.compile(source, "asm", &[&device, flags].concat())
    }

    /// Asks this compiler how it lays the types out for its own machine, with structs as `#[repr(C)]`.
    pub fn layouts(&self, types: &[Type]) -> Result<Vec<Extent>> {
        let failure = |why: &str| Error::io("ask for a layout from", &self.program(), why);
        let ir = self.compile(&layout_probe(types), "llvm-ir", &[])?.map_err(|why| failure(&why))?;
        let module = Module::parse(&ir).map_err(|error| failure(&error.message))?;
        let answer = |name: String| {
            let body = module.functions.get(name.as_str())?.body.as_ref()?.as_ref().ok()?;
            let Op::Ret(Some(value)) = &body.blocks[0].terminator().op else { return None };
            value.unsigned()?.try_into().ok()
        };
        let extent = |index: usize| {
            let numbers: Vec<u64> = (0..).map_while(|question| answer(format!("answer_{index}_{question}"))).collect();
            Extent::from_numbers(&numbers).ok_or_else(|| failure("its output holds no answer"))
        };
        (0..types.len()).map(extent).collect()
    }

    /// Builds `core` for the GPU from `rust-src`, if that is there. conda-forge has no such package.
    pub fn add_device_target(&self) -> Result<()> {
        let core = self.sysroot.join("lib/rustlib/src/rust/library/core");
        if !core.is_dir() {
            return Ok(());
        }
        progress::note(format!("Building `core` for {DEVICE}"));
        let manifest = core.join("Cargo.toml");
        let table: toml::Value =
            toml::from_str(&files::read_text(&manifest)?).map_err(|cause| Error::io("read", &manifest, cause))?;
        let edition = table.get("package").and_then(|package| package.get("edition")?.as_str());
        let edition = edition.ok_or_else(|| Error::io("read", &manifest, "it names no edition"))?;

        let builtins = self.device_libraries().with_file_name("compiler_builtins.rs");
        files::write(&builtins, COMPILER_BUILTINS.as_bytes())?;
        self.build_library("core", &core.join("src/lib.rs"), edition)?;
        self.build_library("compiler_builtins", &builtins, edition)
    }

    fn build_library(&self, name: &str, source: &Path, edition: &str) -> Result<()> {
        let flags = ["--target", DEVICE, "--edition", edition, "--crate-name", name, "--crate-type=rlib", "-O"];
        let built = self.run(|command| {
            command
                .args(flags)
                .arg("-Zforce-unstable-if-unmarked")
                .arg("--out-dir")
                .arg(self.device_libraries())
                .arg(source)
        });
        built?.map(drop).map_err(|why| Error::io("compile", source, why))
    }
}
