use super::{Cli, Verdict, print_exactly};
use crate::base::error::Result;
use clap::CommandFactory;

/// Print completions for a shell
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ptxshim completions bash > ~/.local/share/bash-completion/completions/ptxshim")]
pub struct Args {
    shell: clap_complete::Shell,
}

pub fn run(args: &Args) -> Result<Verdict> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "ptxshim", &mut script);
    print_exactly(&script).map(|()| Verdict::Fine)
}
