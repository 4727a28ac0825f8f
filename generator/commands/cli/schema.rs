use super::{Verdict, print_json};
use crate::base::error::Result;
use crate::shims::spec::schema::FileKind;

/// Print the JSON schema of a kind of file, for an editor or a linter
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ptxshim schema matrix > matrix.schema.json")]
pub struct Args {
    kind: FileKind,
}

pub fn run(args: &Args) -> Result<Verdict> {
    print_json(&args.kind.schema(crate::shims::hosts::registry())).map(|()| Verdict::Fine)
}
