use super::options::Global;
use super::{Verdict, print};
use crate::base::error::{Error, Result};
use crate::base::files;
use crate::shims::emit::render;
use std::path::PathBuf;

/// Start a project: a matrix and one example shim
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ptxshim init my-shims")]
pub struct Args {
    /// Where to start it [default: here]
    folder: Option<PathBuf>,
}

pub fn run(global: &Global, args: &Args) -> Result<Verdict> {
    let matrix = global.matrix.clone().unwrap_or_else(|| args.folder.clone().unwrap_or_default().join("matrix.toml"));
    let example = matrix.with_file_name("shims").join("example.toml");
    let written = [(example, "init/example"), (matrix, "init/matrix")];
    if let Some((path, _)) = written.iter().rev().find(|(path, _)| path.symlink_metadata().is_ok()) {
        return Err(Error::new(format!("{} already exists, so nothing was written", path.display())));
    }
    for (path, template) in &written {
        files::write(path, render(template, &()).as_bytes())?;
        print(&format!("Wrote {}\n", path.display()))?;
    }
    print(
        "Next: `ptxshim test --own --update` tests your shims and records their PTX, and `ptxshim generate` writes them for your build.\n",
    )?;
    Ok(Verdict::Fine)
}
