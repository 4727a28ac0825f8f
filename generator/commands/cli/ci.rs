use super::ci_values as value;
use super::options::{Global, Selection, ShimSelection, option};
use super::{Verdict, print_exactly};
use crate::base::error::{Error, Result};
use crate::base::{progress, text};
use crate::commands::diff;
use crate::commands::test::Snapshot;
use crate::shims::emit::ci::{Parts, Pipeline, Service, Source};
use crate::shims::spec::{Project, Shim, Tool, Toolchain};
use clap::ValueEnum;
use itertools::Itertools;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

const DEFAULT_BRANCH: &str = "main";

/// Print a complete CI pipeline for the matrix
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  ptxshim ci github --install-from tools/ptxshim > .github/workflows/ptxshim.yml\n  \
    ptxshim ci buildkite --wheel \"$WHEEL_URL\" --shards 4 --gpu > .buildkite/pipeline.yml"
)]
pub struct Args {
    service: Service,
    /// Spread the cells over this many jobs [default: one for each toolchain, up to the service's limit]
    #[arg(long, value_name = "N")]
    shards: Option<NonZeroU32>,
    /// Where the jobs run: GitHub's labels, or Buildkite's queue or KEY=VALUE tags [default: the service's own]
    #[arg(long, value_name = "LABELS", value_parser = value::label, value_delimiter = ',')]
    runner: Vec<String>,
    /// Add GPU jobs, on these machines [default: `self-hosted,gpu` on GitHub, the queue `gpu` on Buildkite]
    #[arg(long, value_name = "LABELS", value_parser = value::label, value_delimiter = ',', num_args = 0..=1)]
    gpu: Option<Vec<String>>,
    /// Build ptxshim from this git URL, or this folder of the repository
    #[arg(long, value_name = "SOURCE", value_parser = value::source)]
    install_from: Option<String>,
    /// Install ptxshim's wheel instead: a path in the repository, a URL, or a requirement for your own index
    #[arg(long, value_name = "WHEEL", value_parser = value::wheel, conflicts_with = "install_from")]
    wheel: Option<String>,
    /// The committed output of `generate`, from the top of the repository [default: `generated`, if git tracks it]
    #[arg(long, value_name = "DIR", value_parser = value::inside_repository)]
    generated: Option<String>,
    /// Add a job that runs `check` on the committed modules that match this pattern, quoted for git; may be repeated
    #[arg(long, value_name = "PATTERN", value_parser = value::inside_repository, num_args = 0..=1)]
    check: Option<Vec<String>>,
    /// Have that job use the compile_commands.json in this folder; with no pattern, it checks every CUDA file there
    #[arg(short = 'p', value_name = "BUILD_DIR", value_parser = value::word, requires = "check")]
    build: Option<String>,
    /// The shell command that writes that compile_commands.json [default: CMake on the top of the repository]
    #[arg(long, value_name = "COMMAND", value_parser = value::word, requires = "build")]
    configure: Option<String>,
    /// Fail the `emulate` job if it skips a kernel, as `run --deny-skips` does
    #[arg(long)]
    deny_skips: bool,
    /// The branch whose pushes GitHub tests
    #[arg(long, value_name = "NAME", value_parser = value::branch, default_value = DEFAULT_BRANCH)]
    branch: String,
    #[command(flatten)]
    shims: ShimSelection,
    #[command(flatten)]
    selection: Selection,
    /// More flags for clang, which compiles the CUDA files of `--check`
    #[arg(last = true, value_name = "CLANG_FLAGS", value_parser = value::not_blank, requires = "check")]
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
    let shims = args.shims.shims(&project)?;
    if args.service == Service::Buildkite {
        [&args.runner].into_iter().chain(&args.gpu).try_for_each(|tags| require_distinct_keys(tags))?;
    }
    let pipeline = Pipeline {
        service: args.service,
        command: args.command(&matrix),
        source: args.source()?,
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
        parts: args.parts(&toolchains)?,
        runner: args.runner.clone(),
        gpu: args.gpu.clone(),
        matrix,
    };
    print_exactly(pipeline.to_yaml()?.as_bytes())?;
    warn_of_paths(&toolchains);
    warn_of_missing_snapshots(&project, &shims);
    if matches!(pipeline.source, Source::Requirement(_)) {
        progress::note("note: ptxshim is in no public registry, so point the runners' PIP_INDEX_URL at your own index");
    }
    Ok(Verdict::Fine)
}

impl Args {
    fn source(&self) -> Result<Source> {
        match (self.install_from.clone(), self.wheel.clone()) {
            (Some(url), _) if url.contains("://") => Ok(Source::Git(url)),
            (Some(folder), _) => Ok(Source::Folder(folder)),
            (None, Some(wheel)) if value::is_requirement(&wheel) => Ok(Source::Requirement(wheel)),
            (None, Some(wheel)) => Ok(Source::Wheel(wheel)),
            (None, None) => Err(Error::new(
                "the pipeline needs ptxshim, which is in no registry; pass `--install-from` with its git URL or its folder in this repository, or `--wheel` with its wheel",
            )),
        }
    }

    fn parts(&self, toolchains: &[Toolchain]) -> Result<Parts> {
        let limit = self.service.job_limit();
        match self.shards.map(NonZeroU32::get) {
            Some(count) if count > limit => Err(Error::new(format!(
                "this service runs at most {limit} jobs from one list; pass `--shards` with no more"
            ))),
            Some(count) => Ok(Parts::Shards(count)),
            None if toolchains.len() > limit as usize => Ok(Parts::Shards(limit)),
            None => Ok(Parts::Toolchains(toolchains.iter().map(|toolchain| toolchain.name.clone()).collect())),
        }
    }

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
            option("--wheel", &self.wheel),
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

/// Buildkite chooses agents by a map, in which a bare word is the value of `queue`.
fn require_distinct_keys(tags: &[String]) -> Result<()> {
    match tags.iter().map(|tag| tag.split_once('=').map_or("queue", |(key, _)| key)).duplicates().next() {
        Some(key) => Err(Error::new(format!("`{}` gives Buildkite's `{key}` more than one value", tags.join(",")))),
        None => Ok(()),
    }
}

/// Once a project keeps snapshots, `test` fails each of its own shims that has none.
fn warn_of_missing_snapshots(project: &Project, shims: &[&Shim]) {
    let Some(folder) = project.snapshots_folder().filter(|folder| folder.is_dir()) else { return };
    let lacks_one = |shim: &&&Shim| !shim.is_built_in && !Snapshot::path(&folder, &shim.name).exists();
    let lacking = Vec::from_iter(shims.iter().filter(lacks_one));
    if let Some(first) = lacking.first() {
        progress::warn(&format!(
            "the pipeline will fail, since there is no snapshot for {}, such as `{}`; run `ptxshim test --own --update`",
            text::count(lacking.len(), "shim"),
            first.name
        ));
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
