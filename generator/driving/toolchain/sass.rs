//! The machine instructions that ptxas makes of PTX.

use super::Toolbox;
use crate::base::error::{Error, Result};
use crate::base::{files, interrupt};
use crate::languages::Sm;
use crate::shims::spec::{Tool, ToolKind};
use std::collections::HashMap;

/// Assembles PTX, and returns each kernel's opcodes.
pub fn opcodes(toolbox: &Toolbox, ptxas: &Tool, ptx: &str, sm: Sm) -> Result<HashMap<String, Vec<String>>> {
    let cubin = toolbox.ptxas(ptxas)?.cubin(ptx, sm)?;
    let cubin = cubin.map_err(|rejection| Error::refusal(format!("ptxas rejects it: {rejection}")))?;
    Ok(opcodes_by_kernel(&disassemble(toolbox, ptxas, &cubin)?))
}

/// The listing of a cubin, by the nvdisasm of the CUDA release that its ptxas is from.
pub fn disassemble(toolbox: &Toolbox, ptxas: &Tool, cubin: &[u8]) -> Result<String> {
    let nvdisasm = match ptxas {
        Tool::Pinned { version, .. } => {
            toolbox.program(&Tool::Pinned { kind: ToolKind::Nvdisasm, version: version.clone() }, "nvdisasm")?
        }
        _ => toolbox.ptxas(ptxas)?.path.with_file_name("nvdisasm"),
    };
    let folder = interrupt::scratch_folder()?;
    let file = folder.path().join("module.cubin");
    files::write(&file, cubin)?;
    let mut command = toolbox.supervision().command(&nvdisasm);
    let output = command.args(["--print-code", "--no-dataflow"]).arg(file).output();
    let output = output.map_err(|cause| Error::io("run", &nvdisasm, cause))?;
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
