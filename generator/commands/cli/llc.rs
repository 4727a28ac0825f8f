use super::module_options::ModuleOptions;
use super::options::Global;
use super::{Verdict, print_exactly};
use crate::api::{LowerError, Matrix, Request, Session};
use crate::base::error::{Error, Result};
use crate::base::files;
use crate::commands::llc::{self, Call, Compilation, STANDARD_STREAM};
use crate::driving::lower::Input;
use crate::languages::Sm;
use clap::Parser;
use std::ffi::OsString;
use std::path::Path;

/// Stand in for LLVM's llc: compile optimised IR to validated PTX. A link named `llc` does the same
#[derive(clap::Args)]
#[command(after_help = "\
Flags, each with one dash or two:
  -o FILE                          Where to write the PTX; `-` is standard output [default: FILE.s]
  -mcpu=SM                         The GPU
  -mattr=+ptxNN                    The newest PTX version to use [default: the oldest that will do]
  -O0 to -O3                       The code generator's level [default: 2]
  -fp-contract=fast|on             Whether any multiply and add may be fused, or only those marked `contract`
  -nvptx-fma-level=0|1|2           As in llc
  -nvptx-short-ptr                 As in llc
  -nvptx-mad-wide-opt              As in llc
  -nvvm-reflect-add=NAME=NUMBER    An answer to __nvvm_reflect
  -march=nvptx64, -mtriple=nvptx64-nvidia-cuda, -filetype=asm
  -version                         Print the version of the toolchain's LLVM

The toolchain is $PTXSHIM_TOOLCHAIN, else the first of the matrix, else the newest LLVM.

Example:
  ptxshim llc -mcpu=sm_80 -mattr=+ptx78 kernel.bc -o kernel.ptx")]
pub struct Args {
    /// llc's flags, and a file of LLVM IR or bitcode [default: standard input]
    #[arg(value_name = "ARGUMENT", allow_hyphen_values = true, trailing_var_arg = true)]
    arguments: Vec<OsString>,
}

pub fn run(global: &Global, args: &Args) -> Result<Verdict> {
    let call = llc::parse(&args.arguments)?;
    let matrix = global.matrix.as_ref().map_or_else(Matrix::from_env, Matrix::read)?;
    let toolchain = matrix.toolchain_from_env()?.to_owned();
    let session = Session::open(matrix, global.settings()?)?;
    match call {
        Call::Version => print_version(&session, &toolchain)?,
        Call::Compile(Compilation { input, output, sm, back_end }) => {
            if output != Path::new(STANDARD_STREAM) && files::is_same(&input, &output) {
                return Err(Error::io("write", &output, "it is also the input; give `-o` another name"));
            }
            let request = Request { back_end: Some(back_end), ..request_from_env(&toolchain, sm)? };
            lower_to(&output, &session, &Input::read(&input)?, &request)?;
        }
    }
    Ok(Verdict::Fine)
}

/// Callers read the number after `LLVM version`, and look for `nvptx64` among the targets.
fn print_version(session: &Session, toolchain: &str) -> Result<()> {
    let (own, llvm) = (env!("CARGO_PKG_VERSION"), session.back_end_version(toolchain)?);
    let targets = "  Registered Targets:\n    nvptx64 - NVIDIA PTX 64-bit";
    print_exactly(
        format!("ptxshim {own}, with the toolchain {toolchain}:\n  LLVM version {llvm}\n\n{targets}\n").as_bytes(),
    )
}

/// The one request of a run, with the options that `lower` has when it is given no flag.
pub(super) fn request_from_env(toolchain: &str, sm: Sm) -> Result<Request> {
    #[derive(Parser)]
    struct NoFlags {
        #[command(flatten)]
        module: ModuleOptions,
    }
    let unusable = |error: clap::Error| Error::new(format!("in the environment: {}", error.render()));
    let options = NoFlags::try_parse_from(["ptxshim"]).map_err(unusable)?.module.read()?;
    Ok(Request { is_last: true, options, ..Request::new(toolchain, sm) })
}

/// Lowers a module, and writes nothing but its PTX.
pub(super) fn lower_to(output: &Path, session: &Session, module: &Input, request: &Request) -> Result<()> {
    match session.lower(module, request) {
        Ok(lowered) if output == Path::new(STANDARD_STREAM) => print_exactly(&lowered.output),
        Ok(lowered) => files::write(output, &lowered.output),
        Err(LowerError::Refused(refusal)) => Err(Error::refusal(refusal.message)),
        Err(LowerError::UnsupportedTarget(error) | LowerError::Failed(error)) => Err(error),
    }
}
