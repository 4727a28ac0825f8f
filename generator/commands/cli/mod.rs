//! The command line: one file for each command.

mod bisect;
mod cache;
mod callers;
mod cargo;
mod check;
mod ci;
mod ci_values;
mod completions;
mod conform;
mod diff;
mod drift;
mod explain;
mod generate;
mod init;
mod launch;
mod layout;
mod list;
mod llc;
mod lower;
mod merge;
mod module_options;
mod options;
mod output_files;
mod output_folder;
mod run;
mod schema;
mod serve;
mod sources;
mod supervise;
mod sweep;
mod test;
mod toolchain;
mod validate;
mod worker;

use crate::base::error::{Error, Result};
use crate::base::{files, interrupt, progress};
use crate::commands::report::style::BAD;
use crate::driving::hosts::cargo::Link;
use crate::rewriting::Slots;
use clap::{Parser, Subcommand};
use std::io::Write;
use std::process::ExitCode;

/// Version-compatibility shims for NVIDIA GPU code that goes through LLVM: right or refused, on every toolchain.
#[derive(Parser)]
#[command(
    name = "ptxshim",
    version,
    after_help = "Exit status: 0 fine; 1 a finding, refusal or failed test; 2 a wrong call, a wrong configuration or a missing tool."
)]
struct Cli {
    #[command(flatten)]
    global: options::Global,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Init(init::Args),
    Toolchain(toolchain::Args),
    List(list::Args),
    Layout(layout::Args),
    Generate(generate::Args),
    Explain(explain::Args),
    Test(test::Args),
    Merge(merge::Args),
    Diff(diff::Args),
    Ci(ci::Args),
    Lower(lower::Args),
    Llc(llc::Args),
    Check(check::Args),
    Validate(validate::Args),
    Launch(Box<launch::Args>),
    Bisect(bisect::Args),
    Drift(drift::Args),
    Sweep(sweep::Args),
    Conform(conform::Args),
    Run(run::Args),
    Cache(cache::Args),
    Schema(schema::Args),
    Completions(completions::Args),
    #[command(hide = true)]
    Worker(worker::Args),
    #[command(hide = true)]
    GpuRunner,
    #[command(hide = true)]
    Supervise(supervise::Args),
    #[command(hide = true)]
    WrapRustc(cargo::WrapperArgs),
    #[command(hide = true)]
    LinkCrate(Link),
    #[command(hide = true)]
    Serve(serve::Args),
}

/// How a command that ran to its end went.
#[derive(Clone, Copy)]
enum Verdict {
    Fine = 0,
    Finding = 1,
}

impl Verdict {
    fn fine_if(is_fine: bool) -> Self {
        if is_fine { Self::Fine } else { Self::Finding }
    }
}

/// Runs the command line. `slots` are those of the program's LLVM trampolines, which a worker fills.
pub fn main(slots: Slots) -> ExitCode {
    let outcome = callers::arguments().and_then(|arguments| {
        let Cli { global, command } = Cli::parse_from(arguments);
        // llc's callers take any output for a warning.
        if !matches!(command, Command::Llc(_)) {
            progress::show();
        }
        run(&global, command, slots)
    });
    // What fails after an interrupt is no result, and the process must end by that signal.
    drop(files::wait_if_interrupted());
    ExitCode::from(match outcome {
        Ok(verdict) => verdict as u8,
        Err(error) => {
            progress::show();
            progress::note(format_args!("{BAD}error{BAD:#}: {error}"));
            if error.is_refusal() { 1 } else { 2 }
        }
    })
}

fn run(global: &options::Global, command: Command, slots: Slots) -> Result<Verdict> {
    // A worker forks, so it must not start the thread that watches for signals. A supervisor has its own watch, and
    // rustc takes the wrapper's place.
    if !matches!(command, Command::Worker(_) | Command::GpuRunner | Command::Supervise(_) | Command::WrapRustc(_)) {
        interrupt::watch()?;
    }
    match command {
        Command::Init(args) => init::run(global, &args),
        Command::Toolchain(args) => toolchain::run(global, &args),
        Command::List(args) => list::run(global, &args),
        Command::Layout(args) => layout::run(global, &args),
        Command::Generate(args) => generate::run(global, &args),
        Command::Explain(args) => explain::run(global, &args),
        Command::Test(args) => test::run(global, &args),
        Command::Merge(args) => merge::run(global, &args),
        Command::Diff(args) => diff::run(global, &args),
        Command::Ci(args) => ci::run(global, &args),
        Command::Lower(args) => lower::run(global, &args),
        Command::Llc(args) => llc::run(global, &args),
        Command::WrapRustc(args) => cargo::wrap(global, &args),
        Command::LinkCrate(link) => cargo::link(global, &link),
        Command::Check(args) => check::run(global, &args),
        Command::Validate(args) => validate::run(global, &args),
        Command::Launch(args) => launch::run(global, &args),
        Command::Bisect(args) => bisect::run(global, &args),
        Command::Drift(args) => drift::run(global, &args),
        Command::Sweep(args) => sweep::run(global, &args),
        Command::Conform(args) => conform::run(global, &args),
        Command::Run(args) => run::run(global, &args),
        Command::Cache(args) => cache::run(global, &args),
        Command::Schema(args) => schema::run(&args),
        Command::Completions(args) => completions::run(&args),
        Command::Serve(args) => serve::run(global, &args),
        Command::Worker(args) => worker::run(&args, slots),
        Command::Supervise(args) => Err(supervise::run(&args)),
        Command::GpuRunner => std::process::exit(if crate::commands::run::serve().is_ok() { 0 } else { 2 }),
    }
}

/// Writes results that may hold colours to standard output.
fn print(text: &str) -> Result<()> {
    finish_printing(anstream::stdout().write_all(text.as_bytes()))
}

/// Writes results that must arrive byte for byte.
fn print_exactly(bytes: &[u8]) -> Result<()> {
    finish_printing(std::io::stdout().write_all(bytes))
}

fn print_json(value: &impl serde::Serialize) -> Result<()> {
    print_exactly((serde_json::to_string_pretty(value).expect("a report is plain data") + "\n").as_bytes())
}

/// A closed pipe is no error: a reader such as `head` may exit early.
fn finish_printing(written: std::io::Result<()>) -> Result<()> {
    match written.and_then(|()| std::io::stdout().flush()) {
        Err(cause) if cause.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(Error::new(format!("cannot write to standard output: {cause}")))
        }
        _ => Ok(()),
    }
}
