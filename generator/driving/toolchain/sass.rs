//! The machine instructions that ptxas makes of PTX.

use super::{Assembled, Rejection, Standby, Toolbox};
use crate::base::cache::Digest;
use crate::base::error::{Error, Result};
use crate::base::{files, interrupt, process};
use crate::execution::sass::MachineCode;
use crate::languages::Sm;
use crate::shims::spec::{Tool, ToolKind};
use std::collections::HashMap;
use std::path::PathBuf;

/// A larger cubin consists mostly of initial values, and is not worth its room in the cache.
const LARGEST_CACHED_CUBIN: usize = 8 << 20;

/// Assembles PTX, and reads the cubin back. A rejection is a refusal, and the inner error completes "the machine
/// code …".
pub fn machine_code(
    toolbox: &Toolbox,
    ptxas: &Tool,
    ptx: &str,
    sm: Sm,
    flags: &[&str],
) -> Result<(Vec<u8>, Result<MachineCode, String>)> {
    let cubin = accepted_cubin(toolbox, ptxas, ptx, sm, flags)?;
    let code = read_cubin(toolbox, ptxas, ptx, &cubin, sm)?;
    Ok((cubin, code))
}

/// Disassembles what `ptxas` made of the PTX, and restates it for the machine.
pub fn read_cubin(
    toolbox: &Toolbox,
    ptxas: &Tool,
    ptx: &str,
    cubin: &[u8],
    sm: Sm,
) -> Result<Result<MachineCode, String>> {
    Ok(MachineCode::read(ptx, cubin, &disassemble(toolbox, ptxas, cubin)?, sm))
}

/// Assembles PTX to a cubin, with the ptxas that is on standby if there is one. An acceptance is cached.
pub fn assemble(
    toolbox: &Toolbox,
    ptxas: &Tool,
    ptx: &str,
    sm: Sm,
    flags: &[&str],
    standby: Option<Standby>,
) -> Result<Result<Assembled, Rejection>> {
    let key = ("cubin", toolbox.identity(ptxas)?, ptx, sm, flags);
    if let Some(assembled) = toolbox.cache.get(&key)
        && !toolbox.is_script(ptxas)?
    {
        return Ok(Ok(assembled));
    }
    let assembled = standby.map_or_else(|| toolbox.ptxas(ptxas)?.start_for_cubin(sm, flags), Ok)?.run(ptx)?;
    if let Ok(assembled) = &assembled
        && assembled.cubin.len() <= LARGEST_CACHED_CUBIN
    {
        toolbox.cache.put(&key, assembled);
    }
    Ok(assembled)
}

fn accepted_cubin(toolbox: &Toolbox, ptxas: &Tool, ptx: &str, sm: Sm, flags: &[&str]) -> Result<Vec<u8>> {
    let assembled = assemble(toolbox, ptxas, ptx, sm, flags, None)?;
    Ok(assembled.map_err(|rejection| Error::refusal(format!("ptxas rejects it: {rejection}")))?.cubin)
}

/// Assembles PTX, and returns each kernel's opcodes.
pub fn opcodes(toolbox: &Toolbox, ptxas: &Tool, ptx: &str, sm: Sm) -> Result<HashMap<String, Vec<String>>> {
    Ok(opcodes_by_kernel(&disassemble(toolbox, ptxas, &accepted_cubin(toolbox, ptxas, ptx, sm, &[])?)?))
}

/// The nvdisasm of the CUDA release that a ptxas is from. The two are patched apart, so only two numbers count.
pub fn nvdisasm_for(toolbox: &Toolbox, ptxas: &Tool) -> Result<Tool> {
    let kind = ToolKind::Nvdisasm;
    let Tool::Pinned { version, .. } = ptxas else {
        return Ok(Tool::Path { kind, path: toolbox.ptxas(ptxas)?.path.with_file_name("nvdisasm") });
    };
    let measured = toolbox.lock().tools.get(&ptxas.id()).and_then(|facts| facts.version.clone());
    let version = measured.map_or(version.clone(), |version| version.to_string());
    Ok(Tool::Pinned { kind, version: itertools::join(version.split('.').take(2), ".") })
}

/// The listing of a cubin that `ptxas` made. A run of nvdisasm takes long however little it reads, so threads that ask
/// for the same cubin share one, and its result is cached.
pub fn disassemble(toolbox: &Toolbox, ptxas: &Tool, cubin: &[u8]) -> Result<String> {
    let nvdisasm = toolbox.program(&nvdisasm_for(toolbox, ptxas)?, "nvdisasm")?;
    let key = ("listing", Digest::of_file(&nvdisasm)?, Digest::of_bytes(cubin));
    toolbox.alone_on(&key, || toolbox.cache.get_or(&key, || run_nvdisasm(toolbox, nvdisasm, cubin)))
}

fn run_nvdisasm(toolbox: &Toolbox, nvdisasm: PathBuf, cubin: &[u8]) -> Result<String> {
    let folder = interrupt::scratch_folder()?;
    let file = folder.path().join("module.cubin");
    files::write(&file, cubin)?;
    let mut command = toolbox.supervision().command(&nvdisasm);
    let output = command.args(["--print-code", "--no-dataflow"]).arg(file).output();
    let output = output.map_err(|cause| Error::io("run", &nvdisasm, cause))?;
    if let Some(why) = process::interruption(output.status) {
        return Err(Error::io("run", &nvdisasm, format!("it {why}")));
    }
    if !output.status.success() {
        return Err(Error::io("run", &nvdisasm, String::from_utf8_lossy(&output.stderr)));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Each function's opcodes in the output of `nvdisasm --print-code`, without the `NOP`s that pad it.
pub fn opcodes_by_kernel(listing: &str) -> HashMap<String, Vec<String>> {
    let opcode = |line: &str| {
        let instruction = line.trim_start().strip_prefix("/*")?.split_once("*/")?.1;
        let word = instruction.split_whitespace().find(|word| !word.starts_with(['@', '{']))?.trim_end_matches(';');
        (word != "NOP").then(|| word.to_owned())
    };
    let sections = listing.split("\n.text.").skip(1).filter_map(|section| section.split_once(":\n"));
    sections.map(|(kernel, code)| (kernel.to_owned(), code.lines().filter_map(opcode).collect())).collect()
}
