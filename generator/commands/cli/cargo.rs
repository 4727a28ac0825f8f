//! The two parts that ptxshim plays in a Cargo build: rustc's wrapper, and the linker that the wrapper names.

use super::Verdict;
use super::llc::{lower_to, request_from_env};
use super::options::Global;
use crate::api::{Matrix, Session};
use crate::base::error::{Error, Result};
use crate::driving::hosts::cargo::{self, Link};
use crate::driving::toolchain::Settings;
use std::ffi::OsString;

#[derive(clap::Args)]
pub struct WrapperArgs {
    /// rustc and its arguments
    #[arg(required = true, allow_hyphen_values = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub fn wrap(global: &Global, args: &WrapperArgs) -> Result<Verdict> {
    cargo::wrap(&global.settings()?.worker, &args.command).map(|()| Verdict::Fine)
}

pub fn link(global: &Global, link: &Link) -> Result<Verdict> {
    let mut matrix = Matrix::from_env_in(&link.package_folder())?;
    if let Some(version) = link.ptx.into_iter().chain(matrix.0.matrix.ptx).min() {
        matrix.limit_ptx(version);
    }
    // rustc's own LLVM reads whatever that rustc writes, and needs no download.
    let default = if matrix.0.matrix_path.is_some() { matrix.default_toolchain()? } else { "local" };
    let toolchain = matrix.named_toolchain()?.unwrap_or(default).to_owned();
    let oldest = matrix.targets().first().ok_or_else(|| Error::new("the matrix has no target"))?;
    let (module, libraries) = link.read()?;
    let mut request = request_from_env(&toolchain, link.sm(*oldest))?;
    (request.options.link, request.options.passes) = (libraries, link.passes());
    link.record_dependencies(&matrix.0)?;
    let session = Session::open(matrix, Settings { rustc: link.wrapped_rustc.clone(), ..global.settings()? })?;
    lower_to(&link.output, &session, &module, &request).map(|()| Verdict::Fine)
}
