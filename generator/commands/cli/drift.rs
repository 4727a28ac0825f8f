use super::options::{Format, Global};
use super::{Verdict, print, print_json};
use crate::base::error::{Error, Result};
use crate::base::files;
use crate::commands::report;
use crate::driving::measure::{Drift, References, list_intrinsics, measure_tool};
use crate::driving::toolchain::Toolbox;
use crate::shims::spec::{Matrix, Tool, ToolKind};
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// List the NVVM intrinsics that were added, removed, re-typed or given other attributes between two LLVMs
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ptxshim drift llvm-20 llvm-21 kernel.ll")]
pub struct Args {
    /// A toolchain of the matrix, which stands for its back end, or any LLVM version
    #[arg(value_name = "A")]
    old: String,
    #[arg(value_name = "B")]
    new: String,
    /// Only what these modules call
    files: Vec<PathBuf>,
    /// Only what the project's shims call
    #[arg(long)]
    shims: bool,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(global: &Global, args: &Args) -> Result<Verdict> {
    let toolbox = global.toolbox()?;
    let tools = [backend(&toolbox.project.matrix, &args.old)?, backend(&toolbox.project.matrix, &args.new)?];
    toolbox.installer.require(&tools)?;
    let mut used = BTreeSet::new();
    for file in &args.files {
        used.extend(called_by_module(&toolbox, &tools, file)?);
    }
    if args.shims {
        let catalogue = toolbox.project.catalogue()?;
        used.extend(catalogue.calls(catalogue.shims()).into_iter().map(|call| call.name.clone()));
    }
    let used = (args.shims || !args.files.is_empty()).then_some(&used);
    let drift = Drift::between(&list_intrinsics(&toolbox, &tools[0])?, &list_intrinsics(&toolbox, &tools[1])?, used);
    match args.format {
        Format::Json => print_json(&drift),
        Format::Text => {
            let version = |tool| {
                Ok::<_, Error>(
                    measure_tool(&toolbox, tool)?.llvm.map(|llvm| llvm.version.to_string()).unwrap_or_default(),
                )
            };
            print(&report::drift::terminal(&drift, &format!("LLVM {} to {}", version(&tools[0])?, version(&tools[1])?)))
        }
    }?;
    Ok(Verdict::Fine)
}

fn backend(matrix: &Matrix, name: &str) -> Result<Tool> {
    let named = matrix.toolchain(name).map(|toolchain| toolchain.backend.clone());
    named.or_else(|unknown| Tool::pinned(ToolKind::Llvm, name.trim_start_matches("llvm-")).ok_or(unknown))
}

/// The intrinsics that a module calls. Both LLVMs read it, since each upgrades some names away as it parses.
fn called_by_module(toolbox: &Toolbox, tools: &[Tool; 2], file: &Path) -> Result<Vec<String>> {
    let (source, references) = (files::read_module(file)?, References::new(toolbox, true)?);
    let read = |tool: &Tool| -> Result<_> {
        let prober = references.prober(tool)?;
        Ok(prober.llvm.load(&file.display().to_string(), &source, prober.any_cpu()?)?.calls()?)
    };
    let sites = match (read(&tools[0]), read(&tools[1])) {
        (Err(_), Err(failure)) => return Err(Error::io("read", file, failure)),
        (old, new) => [old, new].into_iter().flatten().flatten(),
    };
    let mut names = Vec::new();
    for site in sites {
        if site.is_shim() {
            let catalogue = toolbox.project.catalogue()?;
            let calls = catalogue.calls(catalogue.resolve(&site.callee).map(|(shim, _)| shim));
            names.extend(calls.into_iter().map(|call| call.name.clone()));
        } else {
            names.push(site.callee);
        }
    }
    Ok(names)
}
