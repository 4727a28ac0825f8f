use super::options::{Format, Global, Selection};
use super::{Verdict, print, print_json};
use crate::base::error::Result;
use crate::commands::report::style::table;
use crate::driving::measure::measure_tool;
use crate::driving::toolchain::{Toolbox, Wanted, cuda_headers, nvdisasm_for};
use crate::shims::spec::{Tool, ToolKind, Toolchain};
use serde::Serialize;
use std::path::PathBuf;

/// Install or show the matrix's toolchains
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ptxshim toolchain install llvm-16")]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Install what the matrix names, and pin it in the lock
    #[command(after_help = "Example:\n  ptxshim toolchain install llvm-16 ptxas-12.9")]
    Install {
        /// Toolchains of the matrix, or single tools such as ptxas-12.9 [default: all]
        names: Vec<String>,
        #[command(flatten)]
        selection: Selection,
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
    /// Show each toolchain's versions and paths; installs nothing
    #[command(after_help = "Example:\n  ptxshim toolchain list --format json")]
    List {
        #[command(flatten)]
        selection: Selection,
        #[arg(long, value_enum, default_value_t)]
        format: Format,
    },
    /// Print the major version of the newest LLVM that can be installed
    #[command(after_help = "Example:\n  ptxshim drift llvm-22 \"$(ptxshim toolchain newest)\"")]
    Newest,
}

#[derive(Serialize)]
struct ToolEntry {
    tool: String,
    version: Option<semver::Version>,
    /// Where the tool is, once it is installed.
    path: Option<PathBuf>,
}

impl ToolEntry {
    fn of(toolbox: &Toolbox, tool: &Tool) -> Self {
        let path = toolbox.installer.installed_prefix(tool);
        let is_measurable =
            path.is_some() && matches!(tool.kind(), ToolKind::Llvm | ToolKind::Compiler(_) | ToolKind::Ptxas);
        let measured = is_measurable.then(|| measure_tool(toolbox, tool).ok()).flatten();
        let facts = measured.or_else(|| toolbox.lock().tools.get(&tool.id()).cloned());
        Self { tool: tool.id(), version: facts.and_then(|facts| facts.version), path }
    }

    fn version(&self) -> String {
        self.version.as_ref().map_or("?".to_owned(), ToString::to_string)
    }

    fn path(&self) -> String {
        self.path.as_ref().map_or("not installed".to_owned(), |path| path.display().to_string())
    }
}

#[derive(Serialize)]
struct ToolchainEntry {
    name: String,
    host: &'static str,
    front: ToolEntry,
    backend: ToolEntry,
    ptxas: ToolEntry,
    nvdisasm: Option<ToolEntry>,
}

pub fn run(global: &Global, args: &Args) -> Result<Verdict> {
    let toolbox = global.toolbox()?;
    match &args.action {
        Action::Install { names, selection, format } => install(&toolbox, names, selection, *format),
        Action::List { selection, format } => list(&toolbox, selection, *format),
        Action::Newest => print(&format!("{}\n", toolbox.installer.newest_llvm(&toolbox.project)?)),
    }?;
    Ok(Verdict::Fine)
}

fn install(toolbox: &Toolbox, names: &[String], selection: &Selection, format: Format) -> Result<()> {
    let mut wanted = Wanted::default();
    for name in names {
        match (toolbox.project.matrix.toolchain(name), Tool::from_id(name, toolbox.project.matrix.hosts)) {
            (Ok(toolchain), _) => wanted.add_toolchains([toolchain]),
            (Err(_), Some(tool)) => wanted.add_tools([&tool]),
            (Err(unknown), None) => return Err(unknown),
        }
    }
    if names.is_empty() || !selection.toolchains.is_empty() {
        wanted.add_toolchains(&selection.toolchains(&toolbox.project)?);
    }
    toolbox.installer.require_all(&wanted)?;
    let mut tools: indexmap::IndexSet<Tool> = wanted.tools().into_iter().cloned().collect();
    let in_matrix = toolbox.project.matrix.tools();
    tools.iter().filter(|tool| in_matrix.contains(tool)).try_for_each(|tool| measure_tool(toolbox, tool).map(drop))?;
    let whole =
        toolbox.project.matrix.toolchains.iter().filter(|it| it.tools().iter().all(|tool| tools.contains(*tool)));
    let headers = Vec::from_iter(whole.filter_map(|toolchain| cuda_headers::for_toolchain(&toolbox.lock(), toolchain)));
    toolbox.installer.require(&headers)?;
    headers.iter().try_for_each(|tool| toolbox.installer.pin(tool).map(drop))?;
    tools.extend(headers);
    toolbox.save_lock()?;
    let assemblers = tools.iter().filter(|tool| tool.kind() == ToolKind::Ptxas && tool.is_pinned());
    let disassemblers: Vec<Tool> = assemblers.map(|ptxas| nvdisasm_for(toolbox, ptxas)).collect::<Result<_>>()?;
    toolbox.installer.require(&disassemblers)?;
    tools.extend(disassemblers);
    let entries: Vec<ToolEntry> = tools.iter().map(|tool| ToolEntry::of(toolbox, tool)).collect();
    match format {
        Format::Json => print_json(&entries),
        Format::Text => {
            print(&table(&entries.iter().map(|entry| vec![entry.tool.clone(), entry.path()]).collect::<Vec<_>>()))
        }
    }
}

fn list(toolbox: &Toolbox, selection: &Selection, format: Format) -> Result<()> {
    let entry = |toolchain: &Toolchain| {
        let [front, backend, ptxas] = toolchain.tools().map(|tool| ToolEntry::of(toolbox, tool));
        let nvdisasm = nvdisasm_for(toolbox, &toolchain.ptxas).ok().map(|tool| ToolEntry::of(toolbox, &tool));
        let (name, host) = (toolchain.name.clone(), toolchain.host.profile().language);
        ToolchainEntry { name, host, front, backend, ptxas, nvdisasm }
    };
    let entries: Vec<ToolchainEntry> = selection.toolchains(&toolbox.project)?.iter().map(entry).collect();
    if format == Format::Json {
        return print_json(&entries);
    }
    let mut rows = vec![["TOOLCHAIN", "HOST", "VERSION", "BACK END", "PTXAS", "PATH"].map(String::from).to_vec()];
    rows.extend(entries.iter().map(|ToolchainEntry { name, host, front, backend, ptxas, .. }| {
        vec![name.clone(), (*host).to_owned(), front.version(), backend.version(), ptxas.version(), front.path()]
    }));
    let tools = entries.iter().flat_map(|entry| [&entry.ptxas].into_iter().chain(&entry.nvdisasm));
    let assemblers: indexmap::IndexSet<String> = tools.map(|it| format!("{}: {}\n", it.tool, it.path())).collect();
    print(&format!("{}\n{}", table(&rows), String::from_iter(assemblers)))
}
