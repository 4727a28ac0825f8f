use super::Verdict;
use super::module_options::ModuleOptions;
use super::options::{Global, parse_ptxas};
use crate::api::{Matrix, Options, Session};
use crate::base::error::{Error, Result};
use crate::commands::serve::{self, Service};
use crate::shims::spec::Tool;
use clap::Parser;
use std::num::NonZeroUsize;

/// A call spends much of its time waiting for LLVM and ptxas, so this many run at once even with fewer cores.
const LEAST_JOBS: NonZeroUsize = NonZeroUsize::new(8).expect("it is not zero");

/// Answer the Python package's calls on the standard streams
#[derive(clap::Args)]
pub struct Args {
    /// Use this ptxas instead of the matrix's: a CUDA version or a path
    #[arg(long, value_name = "VERSION", value_parser = parse_ptxas)]
    ptxas: Option<Tool>,
}

/// The options of one call, which are written as on the command line.
#[derive(Parser)]
#[command(no_binary_name = true)]
struct CallOptions {
    #[command(flatten)]
    module: ModuleOptions,
}

pub fn run(global: &Global, args: &Args) -> Result<Verdict> {
    serve::run(open(global, args).as_ref()).map(|()| Verdict::Fine)
}

fn open(global: &Global, args: &Args) -> Result<Service> {
    let mut matrix = global.matrix.as_ref().map_or_else(Matrix::from_env, Matrix::read)?;
    matrix.0.matrix.try_ptxas(args.ptxas.as_slice(), &[])?;
    let default_toolchain = matrix.toolchain_from_env().map(str::to_owned);
    let mut settings = global.settings()?;
    settings.jobs = settings.jobs.or(std::thread::available_parallelism().ok().max(Some(LEAST_JOBS)));
    Ok(Service { session: Session::open(matrix, settings)?, default_toolchain, read_options })
}

fn read_options(words: &[String]) -> Result<Options> {
    let parsed = CallOptions::try_parse_from(words).map_err(|error| {
        let message = error.to_string();
        let before_usage = message.split("\n\n").next().unwrap_or_default();
        Error::new(before_usage.trim_start_matches("error: "))
    });
    parsed?.module.read()
}
