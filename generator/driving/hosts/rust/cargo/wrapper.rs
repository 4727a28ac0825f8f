//! Runs rustc for Cargo, with more flags where it compiles for the GPU.

use crate::base::error::{Error, Result};
use crate::base::files;
use crate::shims::hosts::rust::Flags;
use crate::shims::hosts::rust::flags::{NO_JUMP_THREADING, WRAPPER_MARK};
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

/// With these, a crate reaches the linker as one module that LLVM has not optimised.
const UNOPTIMISED: [&str; 3] = [NO_JUMP_THREADING, "-Cno-prepopulate-passes", "-Ccodegen-units=1"];

/// These have rustc call its linker as it calls `llvm-bitcode-linker`.
const BITCODE_LINKER: [&str; 2] = ["-Zunstable-options", "-Clinker-flavor=llbc"];

/// Whether these are the arguments that Cargo gives a wrapper. Under `cargo clippy`, Clippy comes before rustc.
pub fn is_compilation(arguments: &[OsString]) -> bool {
    let name = arguments.first().and_then(|program| Path::new(program).file_name()?.to_str());
    name.is_some_and(|name| name.starts_with("rustc") || name == "clippy-driver")
}

/// Runs `command` in this process's place, unless it asks for rustc's version. `own` is the path of ptxshim.
pub fn wrap(own: &Path, command: &[OsString]) -> Result<()> {
    let (program, arguments) = command.split_first().ok_or_else(|| Error::new("name the rustc to run"))?;
    let mut rustc = Command::new(program);
    rustc.args(arguments);
    let cannot_run = |cause| Error::io("run", program.as_ref(), cause);
    let words = words(arguments)?;
    if words.last().is_some_and(|last| last == "-vV") {
        // Cargo compiles everything again when this text changes, so no crate from before the wrapper is kept.
        let status = rustc.status().map_err(cannot_run)?;
        if !status.success() {
            return Err(Error::io("run", program.as_ref(), status));
        }
        let marked = writeln!(std::io::stdout(), "{WRAPPER_MARK}{}", env!("CARGO_PKG_VERSION"));
        return marked.map_err(|cause| Error::new(format!("cannot write to standard output: {cause}")));
    }
    let is_for_gpu = values(&words, "--target").any(|target| target.contains("nvptx64"));
    if is_for_gpu && values(&words, "--print").next().is_none() {
        let compiler = command.iter().find(|word| Path::new(word).file_name() != Some("clippy-driver".as_ref()));
        rustc.args(flags_for_gpu(own, compiler.unwrap_or(program), &words)?);
    }
    Err(cannot_run(rustc.exec()))
}

/// The arguments as text, with each `@FILE` replaced by the lines of that file.
fn words(arguments: &[OsString]) -> Result<Vec<String>> {
    let mut words = Vec::new();
    for argument in arguments.iter().map(|argument| argument.to_string_lossy()) {
        match argument.strip_prefix('@') {
            Some(file) => words.extend(files::read_text(file.as_ref())?.lines().map(str::to_owned)),
            None => words.push(argument.into_owned()),
        }
    }
    Ok(words)
}

/// The values of a long option, each written as `--name=value` or `--name value`.
fn values<'a>(words: &'a [String], name: &'a str) -> impl Iterator<Item = &'a str> {
    words.iter().enumerate().filter_map(move |(index, word)| match word.strip_prefix(name)? {
        "" => words.get(index + 1).map(String::as_str),
        joined => joined.strip_prefix('='),
    })
}

fn flags_for_gpu(own: &Path, rustc: &OsStr, words: &[String]) -> Result<Vec<OsString>> {
    let mut outputs = values(words, "--emit").flat_map(|list| list.split(','));
    if outputs.any(|output| output.split('=').next() == Some("asm")) {
        return Err(Error::new(
            "`--emit asm` would give rustc's own PTX, which is not lowered; build the crate as a `cdylib`, whose output is PTX",
        ));
    }
    let joined = |flag: &str, path: &OsStr| OsString::from_iter([flag.as_ref(), path]);
    let mut flags = Vec::from_iter(UNOPTIMISED.into_iter().chain(BITCODE_LINKER).map(OsString::from));
    flags.extend([joined("-Clinker=", own.as_ref()), joined("-Clink-arg=--wrapped-rustc=", rustc)]);
    // Rust 1.85 tells its linker neither the features nor the level, and no Rust says whether the GPU is its default.
    let stated = Flags::parse(words.iter().map(String::as_str));
    flags.push(format!("-Clink-arg=--opt-level={}", stated.opt_level()).into());
    if stated.names_gpu() {
        flags.push(format!("-Clink-arg=--sm={}", stated.sm()?).into());
    }
    flags.extend(stated.stated_ptx()?.map(|version| format!("-Clink-arg=--ptx={version}").into()));
    Ok(flags)
}
