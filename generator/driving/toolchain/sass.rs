//! The machine instructions that ptxas makes of PTX.

use super::{Assembled, Keep, Rejection, Standby, Toolbox, disassemble, nvdisasm_for};
use crate::base::error::{Error, Result};
use crate::execution::sass::{MachineCode, OLDEST_TARGET};
use crate::languages::Sm;
use crate::shims::spec::{Tool, Toolchain};
use std::collections::HashMap;

/// A larger cubin consists mostly of initial values, and is not worth its room in the cache.
const LARGEST_CACHED_CUBIN: usize = 8 << 20;

/// Why a toolchain's machine code for a target cannot be run. It installs nvdisasm if the toolchain may download.
pub fn why_no_machine_code(toolbox: &Toolbox, toolchain: &Toolchain, sm: Sm) -> Result<Option<String>> {
    if sm.number < OLDEST_TARGET {
        return Ok(Some(format!("the opcodes of targets before sm_{OLDEST_TARGET} are not known")));
    }
    if toolbox.ptxas_for(toolchain)?.is_none() {
        return Ok(Some("there is no ptxas".to_owned()));
    }
    let nvdisasm = nvdisasm_for(toolbox, &toolchain.ptxas)?;
    Ok(match toolbox.installer.installed_prefix(&nvdisasm) {
        Some(_) => None,
        None if !nvdisasm.is_pinned() => Some(format!("there is no {nvdisasm}")),
        None if toolchain.is_pinned() && !toolbox.settings.offline => {
            toolbox.installer.require([&nvdisasm]).map(|()| None)?
        }
        None => Some(format!("there is no nvdisasm; `ptxshim toolchain install {nvdisasm}` gets one")),
    })
}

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
    let code = MachineCode::read(ptx, &cubin, &disassemble(toolbox, ptxas, &cubin)?, sm);
    Ok((cubin, code))
}

/// Assembles PTX, with the ptxas that is on standby if there is one. An acceptance is cached.
pub fn assemble(
    toolbox: &Toolbox,
    ptxas: &Tool,
    ptx: &str,
    sm: Sm,
    flags: &[&str],
    keep: Keep,
    standby: Option<Standby>,
) -> Result<Result<Assembled, Rejection>> {
    let key = ("assembled", toolbox.identity(ptxas)?, ptx, sm, flags, keep);
    if let Some(assembled) = toolbox.cache.get(&key)
        && !toolbox.is_script(ptxas)?
    {
        return Ok(Ok(assembled));
    }
    let assembled = standby.map_or_else(|| toolbox.ptxas(ptxas)?.start(sm, flags, keep), Ok)?.run(ptx)?;
    if let Ok(assembled) = &assembled
        && assembled.cubin.len() <= LARGEST_CACHED_CUBIN
    {
        toolbox.cache.put(&key, assembled);
    }
    Ok(assembled)
}

fn accepted_cubin(toolbox: &Toolbox, ptxas: &Tool, ptx: &str, sm: Sm, flags: &[&str]) -> Result<Vec<u8>> {
    let assembled = assemble(toolbox, ptxas, ptx, sm, flags, Keep::Cubin, None)?;
    Ok(assembled.map_err(|rejection| Error::refusal(format!("ptxas rejects it: {rejection}")))?.cubin)
}

/// Assembles PTX, and returns each kernel's opcodes.
pub fn opcodes(toolbox: &Toolbox, ptxas: &Tool, ptx: &str, sm: Sm) -> Result<HashMap<String, Vec<String>>> {
    Ok(opcodes_by_kernel(&disassemble(toolbox, ptxas, &accepted_cubin(toolbox, ptxas, ptx, sm, &[])?)?))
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
