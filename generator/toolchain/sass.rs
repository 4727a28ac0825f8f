//! The machine instructions that ptxas makes of PTX.

use super::{Ptxas, Toolbox};
use crate::error::{Error, Result};
use crate::spec::{Sm, Tool, ToolKind};
use std::collections::HashMap;
use std::process::Command;

/// Each kernel's opcodes, without the padding.
pub fn machine_code(toolbox: &Toolbox, ptxas: &Tool, ptx: &str, sm: Sm) -> Result<HashMap<String, Vec<String>>> {
    let assembler: Ptxas = toolbox.ptxas(ptxas)?;
    let cubin = assembler
        .run(ptx, sm, &[])?
        .map_err(|rejection| Error::refusal(format!("ptxas rejects it: {rejection}")))?
        .cubin;
    let nvdisasm = match ptxas {
        Tool::Pinned { version, .. } => {
            toolbox.program(&Tool::Pinned { kind: ToolKind::Nvdisasm, version: version.clone() }, "nvdisasm")?
        }
        _ => assembler.path.with_file_name("nvdisasm"),
    };
    let disassemble = || {
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, &cubin)?;
        let output = Command::new(&nvdisasm).args(["--print-code", "--no-dataflow"]).arg(file.path()).output()?;
        let failure = || std::io::Error::other(String::from_utf8_lossy(&output.stderr).into_owned());
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned()).ok_or_else(failure)
    };
    let listing = disassemble().map_err(|cause| Error::io("run", &nvdisasm, cause))?;

    let opcode = |line: &str| {
        let instruction = line.trim_start().strip_prefix("/*")?.split_once("*/")?.1;
        let word = instruction.split_whitespace().find(|word| !word.starts_with(['@', '{']))?.trim_end_matches(';');
        (word != "NOP").then(|| word.to_owned())
    };
    let sections = listing.split("\n.text.").skip(1).filter_map(|section| section.split_once(":\n"));
    Ok(sections.map(|(kernel, code)| (kernel.to_owned(), code.lines().filter_map(opcode).collect())).collect())
}
