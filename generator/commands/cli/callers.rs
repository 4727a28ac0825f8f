//! Recognises the compilers that call ptxshim in another program's place, and so name no command.

use crate::base::error::Result;
use crate::driving::hosts::cargo;
use std::ffi::OsString;
use std::path::Path;

/// The commands with which ptxshim starts itself, under whatever name it has.
const OWN_CALLS: [&str; 2] = ["worker", "supervise"];

/// The program's arguments, with the command that the caller means put first.
pub fn arguments() -> Result<Vec<OsString>> {
    let mut arguments = Vec::from_iter(std::env::args_os());
    if let Some((program, rest)) = arguments.split_first()
        && let Some(command) = implied_command(program.as_ref(), rest)?
    {
        arguments.insert(1, command.into());
    }
    Ok(arguments)
}

fn implied_command(program: &Path, arguments: &[OsString]) -> Result<Option<&'static str>> {
    let name = program.file_name().unwrap_or_default().to_string_lossy();
    Ok(if arguments.first().is_some_and(|first| OWN_CALLS.iter().any(|own| first == own)) {
        None
    } else if name == "llc" || name.starts_with("llc-") {
        Some("llc")
    } else if cargo::is_compilation(arguments) {
        Some("wrap-rustc")
    } else {
        cargo::is_link(arguments)?.then_some("link-crate")
    })
}
