use super::options::{Global, Selection, ShimSelection, option};
use super::{Verdict, print_exactly};
use crate::base::error::{Error, Result};
use crate::base::progress;
use crate::commands::diff;
use crate::shims::emit::ci::{Parts, Pipeline, Service};
use crate::shims::spec::{Project, Tool, Toolchain};
use clap::ValueEnum;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

const DEFAULT_BRANCH: &str = "main";

/// Print a complete CI pipeline for the matrix
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  ptxshim ci github --install-from tools/ptxshim > .github/workflows/ptxshim.yml\n  \
    ptxshim ci buildkite --install-from tools/ptxshim --shards 4 --gpu > .buildkite/pipeline.yml"
)]
pub struct Args {
    service: Service,
    /// Spread the cells over this many jobs [default: one for each toolchain]
    #[arg(long, value_name = "N")]
    shards: Option<NonZeroU32>,
    /// Where the jobs run: GitHub's labels, or Buildkite's queue or KEY=VALUE tags [default: the service's own]
    #[arg(long, value_name = "LABELS", value_delimiter = ',')]
    runner: Vec<String>,
    /// Add GPU jobs, on these machines [default: `self-hosted,gpu` on GitHub, the queue `gpu` on Buildkite]
    #[arg(long, value_name = "LABELS", value_delimiter = ',', num_args = 0..=1)]
    gpu: Option<Vec<String>>,
    /// Build ptxshim from this git URL, or this folder of the repository; required, since ptxshim is in no registry
    #[arg(long, value_name = "SOURCE")]
    install_from: Option<String>,
    /// The committed output of `generate`, from the top of the repository [default: `generated`, if git tracks it]
    #[arg(long, value_name = "DIR")]
    generated: Option<String>,
    /// Add a job that runs `check` on the committed modules that match this pattern, quoted for git; may be repeated
    #[arg(long, value_name = "PATTERN", num_args = 0..=1)]
    check: Option<Vec<String>>,
    /// Have that job use the compile_commands.json in this folder; with no pattern, it checks every CUDA file there
    #[arg(short = 'p', value_name = "BUILD_DIR", requires = "check")]
    build: Option<String>,
    /// The shell command that writes that compile_commands.json [default: CMake on the top of the repository]
    #[arg(long, value_name = "COMMAND", requires = "build")]
    configure: Option<String>,
    /// Fail the `emulate` job if it skips a kernel, as `run --deny-skips` does
    #[arg(long)]
    deny_skips: bool,
    /// The branch whose pushes GitHub tests
    #[arg(long, value_name = "NAME", default_value = DEFAULT_BRANCH)]
    branch: String,
    #[command(flatten)]
    shims: ShimSelection,
    #[command(flatten)]
    selection: Selection,
    /// More flags for clang, which compiles the CUDA files of `--check`
    #[arg(last = true, value_name = "CLANG_FLAGS", requires = "check")]
    flags: Vec<String>,
}

pub fn run(global: &Global, args: &Args) -> Result<Verdict> {
    if args.check.as_ref().is_some_and(Vec::is_empty) && args.build.is_none() {
        return Err(Error::new("`--check` needs a pattern, or a build folder with `-p`"));
    }
    let project = global.project()?;
    let (Some(root), Some(matrix), Some(lock)) = (project.root(), project.matrix_path.clone(), project.lock_path())
    else {
        return Err(Error::new("there is no matrix.toml here to make a pipeline for; `ptxshim init` starts a project"));
    };
    // Before `git init`, the project is taken to be the repository.
    let prefix = diff::repository_prefix(root).unwrap_or_default();
    let beside_matrix = |path: PathBuf| format!("{prefix}{}", path.file_name().unwrap_or_default().display());
    let matrix = beside_matrix(matrix);
    let toolchains = args.selection.toolchains(&project)?;
    if !args.shims.is_whole() {
        args.shims.shims(&project)?;
    }
    warn_of_paths(&toolchains);
    let pipeline = Pipeline {
        service: args.service,
        command: args.command(&matrix),
        source: match &args.install_from {
            Some(url) if url.contains("://") => ["ptxshim", "--git", url].map(str::to_owned).into(),
            Some(folder) => option("--path", [folder]),
            None => {
                return Err(Error::new(
                    "the pipeline must build ptxshim, which is in no registry; pass `--install-from` with its git URL, or its folder in this repository",
                ));
            }
        },
        lock: beside_matrix(lock),
        generated: args.generated.clone().unwrap_or_else(|| beside_matrix(Path::new("generated").into())),
        is_committed: args.generated.is_some(),
        branch: args.branch.clone(),
        toolchains: option("--toolchain", &args.selection.toolchains),
        targets: option("--sm", &args.selection.targets),
        shims: args.shims.arguments(),
        denies_skips: args.deny_skips,
        modules: args.check.clone().unwrap_or_default(),
        build: args.build.clone(),
        configure: args.configure.clone(),
        clang_flags: args.flags.clone(),
        has_launches: !project.matrix.launches.is_empty(),
        reference: reference(&project, &toolchains),
        parts: match args.shards {
            Some(count) => Parts::Shards(count.get()),
            None => Parts::Toolchains(toolchains.into_iter().map(|toolchain| toolchain.name).collect()),
        },
        runner: args.runner.clone(),
        gpu: args.gpu.clone(),
        matrix,
    };
    print_exactly(pipeline.to_yaml()?.as_bytes())?;
    Ok(Verdict::Fine)
}

impl Args {
    /// The command's words in a fixed order and spelling, so that the pipeline does not depend on how it was typed.
    fn command(&self, matrix: &str) -> Vec<String> {
        let service = self.service.to_possible_value().map(|value| value.get_name().to_owned());
        let gpu = match self.gpu.as_deref() {
            Some([]) => vec!["--gpu".to_owned()],
            labels => option("--gpu", labels.unwrap_or_default()),
        };
        let check = match self.check.as_deref() {
            Some([]) => vec!["--check".to_owned()],
            patterns => patterns.unwrap_or_default().iter().flat_map(|pattern| option("--check", [pattern])).collect(),
        };
        [
            option("ci", service),
            option("--matrix", Some(matrix).filter(|matrix| *matrix != "matrix.toml")),
            option("--shards", self.shards),
            option("--runner", &self.runner),
            gpu,
            option("--install-from", &self.install_from),
            option("--generated", &self.generated),
            check,
            option("-p", &self.build),
            option("--configure", &self.configure),
            Vec::from_iter(self.deny_skips.then(|| "--deny-skips".to_owned())),
            option("--branch", Some(&self.branch).filter(|branch| *branch != DEFAULT_BRANCH)),
            option("--toolchain", &self.selection.toolchains),
            option("--sm", &self.selection.targets),
            self.shims.arguments(),
            Vec::from_iter((!self.flags.is_empty()).then(|| "--".to_owned())),
            self.flags.clone(),
        ]
        .concat()
    }
}

fn warn_of_paths(toolchains: &[Toolchain]) {
    for toolchain in toolchains {
        if let Some(tool) = toolchain.tools().into_iter().find(|tool| matches!(tool, Tool::Path { .. })) {
            progress::note(format!(
                "note: for `{}` the runners need {tool}; `--toolchain` chooses others",
                toolchain.name
            ));
        }
    }
}

/// The toolchain to compare the next LLVM with: the newest plain LLVM, if there is one.
fn reference(project: &Project, toolchains: &[Toolchain]) -> String {
    let likeness = |toolchain: &&Toolchain| {
        (toolchain.host.links_ir(), toolchain.front == toolchain.backend, toolchain.backend.llvm_major())
    };
    toolchains.iter().max_by_key(likeness).unwrap_or(&project.matrix.toolchains[0]).name.clone()
}
