use super::module_options::Level;
use super::options::{Format, Global, parse_ptxas};
use super::{Verdict, print, print_json};
use crate::api::{Comparison, Matrix, Options, Session};
use crate::base::error::Result;
use crate::commands::report::validate as report;
use crate::driving::lower::Input;
use crate::shims::spec::{Dialect, Tool};
use itertools::Itertools;
use std::num::NonZeroU32;
use std::path::PathBuf;

/// Compare a module's IR with PTX that another compiler made from it, and with the machine code of that PTX
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ptxshim validate kernel.ll kernel.ptx")]
pub struct Args {
    /// LLVM IR or bitcode; `-` is standard input
    module: PathBuf,
    /// The PTX, whose header names the target; `-` is standard input
    ptx: PathBuf,
    /// A library that the compiler linked, as IR, bitcode or an archive; may be repeated. libdevice is linked without it
    #[arg(long, value_name = "FILE")]
    link: Vec<PathBuf>,
    /// What the IR means [default: the matrix's `dialect`, else what the module's front end means]
    #[arg(long, value_enum)]
    dialect: Option<Dialect>,
    /// The compiler was allowed to fuse any multiply and add, as by `-fp-contract=fast` or `-nvptx-fma-level=1`
    #[arg(long)]
    contract: bool,
    /// Allow functions and variables that will be linked in later
    #[arg(long)]
    relocatable: bool,
    /// How far validation follows the code
    #[arg(long, value_enum, value_name = "LEVEL", default_value = "sass", env = "PTXSHIM_VALIDATE")]
    validate: Level,
    /// Spend this many times as long on validation
    #[arg(long, value_name = "FACTOR", default_value = "1")]
    validate_depth: NonZeroU32,
    /// The toolchain whose LLVM reads the module [default: PTXSHIM_TOOLCHAIN, else a project's first, else the newest LLVM]
    #[arg(long, value_name = "NAME")]
    toolchain: Option<String>,
    /// Use this ptxas instead of the matrix's: a CUDA version or a path
    #[arg(long, value_name = "VERSION", value_parser = parse_ptxas)]
    ptxas: Option<Tool>,
    /// Exit 1 on a warning too, or if validation could not run a function
    #[arg(long)]
    deny_warnings: bool,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn run(global: &Global, args: &Args) -> Result<Verdict> {
    let mut matrix = Matrix(global.project()?);
    let toolchain = args.toolchain.as_deref().map_or_else(|| matrix.toolchain_from_env(), Ok)?.to_owned();
    matrix.0.matrix.toolchain(&toolchain)?;
    matrix.0.matrix.try_ptxas(args.ptxas.as_slice(), std::slice::from_ref(&toolchain))?;
    let (module, ptx) = (Input::read(&args.module)?, Input::read(&args.ptx)?);
    let options = Options {
        link: args.link.iter().map(|path| Input::read_library(path)).flatten_ok().collect::<Result<_>>()?,
        dialect: args.dialect,
        relocatable: args.relocatable,
        validation_depth: Some(args.validate_depth),
        validate_machine_code: args.validate == Level::Sass,
        ..Options::default()
    };
    let comparison = Comparison { toolchain, allows_contraction: args.contract, options };
    let validated = Session::open(matrix, global.settings()?)?.validate(&module, &ptx, &comparison)?;
    match args.format {
        Format::Json => print_json(&report::json(&validated)),
        Format::Text => print(&report::terminal(&validated, &module.name, &ptx.name)),
    }?;
    Ok(Verdict::fine_if(validated.passed() && (!args.deny_warnings || validated.report.findings.is_empty())))
}
