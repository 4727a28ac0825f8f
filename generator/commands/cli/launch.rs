use super::module_options::ModuleOptions;
use super::options::{Global, Selection};
use super::{Verdict, print, print_exactly, print_json};
use crate::api::{Matrix, Session};
use crate::base::error::{Error, Result};
use crate::base::{files, progress, text};
use crate::commands::launch::{self, Case, Executor, Status};
use crate::commands::report::launch as report;
use crate::languages::PtxVersion;
use crate::shims::spec::{ListedLaunch, Project, Shape, unknown};
use indexmap::IndexMap;
use std::path::{Path, PathBuf};

/// Run a kernel with no GPU, check its results, and find its races
#[derive(clap::Args)]
#[command(after_help = "Arguments:
  in.npy            a buffer from a file          'f32[64,64]'       a buffer of zeros
  'u32[4]:7'        a buffer of sevens            'u32[4]:0..'       a buffer of 0, 1, 2, 3
  'i8[2]:[5,-1]'    a buffer of these values      'out=u32[2]'       a buffer with a name
  u32:256           a scalar                      '{in.npy,i32:5}'   a struct

Example:
  ptxshim launch reduce.cu --toolchain clang-22 --sm 80 --kernel reduce --grid 2 --block 128 in.npy 'u32[2]' u32:256 --save out/")]
pub struct Args {
    /// Anything that `lower` takes, or PTX [default: the launches that the matrix lists]
    file: Option<PathBuf>,
    #[command(flatten)]
    single: Single,
    /// Run only this listed launch; may be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',', conflicts_with = "file")]
    only: Vec<String>,
    #[command(flatten)]
    selection: Selection,
    /// Write each buffer to a .npy file in this folder
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
    /// Run on a real GPU, with no sanitizer
    #[arg(long)]
    gpu: bool,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Also write the results to this file as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// The newest PTX version to use [default: the matrix's `ptx`, else ptxas's newest]
    #[arg(long, value_name = "VERSION")]
    ptx: Option<PtxVersion>,
    #[command(flatten)]
    module: ModuleOptions,
}

// These describe the launch of a file that is named on the command line.
#[derive(clap::Args)]
#[group(requires = "file", multiple = true)]
struct Single {
    /// One for each of the kernel's parameters; see below
    #[arg(value_name = "ARGUMENT")]
    arguments: Vec<String>,
    /// The kernel's symbol, or its name in the source [default: the only kernel]
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// The number of blocks [default: 1]
    #[arg(long, value_name = "X[,Y[,Z]]")]
    grid: Option<Shape>,
    /// The number of threads in a block [default: what the kernel requires]
    #[arg(long, value_name = "X[,Y[,Z]]")]
    block: Option<Shape>,
    /// The number of blocks in a cluster [default: what the kernel requires]
    #[arg(long, value_name = "X[,Y[,Z]]")]
    cluster: Option<Shape>,
    /// The dynamic shared memory of each block
    #[arg(long, value_name = "BYTES")]
    shared: Option<u32>,
    /// Give a global or constant variable a value; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
    /// Fail unless this buffer or variable ends with these contents, as in `arg1=sums.npy`; may be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    expect: Vec<(String, String)>,
    /// The tolerance for floats, relative to the expected value
    #[arg(long, value_name = "FRACTION")]
    rtol: Option<f64>,
    /// The absolute tolerance for floats
    #[arg(long, value_name = "DISTANCE")]
    atol: Option<f64>,
    /// Do not compare this buffer between contexts; may be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    may_differ: Vec<String>,
    /// How many instructions all threads together may execute [default: 2000000000]
    #[arg(long, value_name = "N")]
    max_steps: Option<u64>,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    Junit,
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=VALUE, such as `arg1=sums.npy`")?;
    Ok((name.to_owned(), value.to_owned()))
}

fn by_name(option: &str, assignments: &[(String, String)]) -> Result<IndexMap<String, String>> {
    let mut values = IndexMap::new();
    match assignments.iter().find(|(name, value)| values.insert(name.clone(), value.clone()).is_some()) {
        Some((name, _)) => Err(Error::new(format!("`{option}` names `{name}` twice"))),
        None => Ok(values),
    }
}

impl Args {
    fn cases(&self, project: &Project) -> Result<Vec<Case>> {
        let options = self.module.read()?;
        if let Some(file) = &self.file {
            let single = &self.single;
            let described = ListedLaunch {
                name: single.kernel.clone().unwrap_or_else(|| file.display().to_string()),
                file: file.clone(),
                kernel: single.kernel.clone(),
                grid: single.grid,
                block: single.block,
                cluster: single.cluster,
                shared: single.shared.unwrap_or(0),
                arguments: single.arguments.clone(),
                set: by_name("--set", &single.set)?,
                expect: by_name("--expect", &single.expect)?,
                rtol: single.rtol,
                atol: single.atol,
                may_differ: single.may_differ.clone(),
                max_steps: single.max_steps,
                toolchains: self.selection.toolchains.clone(),
                ..ListedLaunch::default()
            };
            return Ok(vec![Case::read(&described, Path::new(""), options)?]);
        }
        let listed = &project.matrix.launches;
        if listed.is_empty() {
            return Err(Error::new("name a file to launch, or list launches in matrix.toml as `[[launch]]`"));
        }
        let names = Vec::from_iter(listed.iter().map(|launch| launch.name.as_str()));
        if let Some(wrong) = self.only.iter().find(|name| !names.contains(&name.as_str())) {
            return Err(Error::new(unknown("launch", wrong, &names)));
        }
        let (chosen, folder) =
            (listed.iter().filter(|it| self.only.is_empty() || self.only.contains(&it.name)), project.root());
        let read = |it: &ListedLaunch| {
            Case::read(it, folder.unwrap_or(Path::new("")), options.clone())
                .map_err(|error| self.blame(&it.name, error))
        };
        chosen.map(read).collect()
    }

    /// Adds the name of a listed launch to its error.
    fn blame(&self, name: &str, error: Error) -> Error {
        if self.file.is_some() { error } else { Error::new(format!("in the launch `{name}`: {error}")) }
    }
}

pub fn run(global: &Global, args: &Args) -> Result<Verdict> {
    let mut matrix = Matrix(global.project()?);
    if let Some(version) = args.ptx {
        matrix.limit_ptx(version);
    }
    args.selection.toolchains(&matrix.0)?;
    let cases = args.cases(&matrix.0)?;
    let inputs = Vec::from_iter(cases.iter().flat_map(|case| &case.files).chain(&args.module.link).cloned());
    if let Some(path) = args.junit.as_ref().filter(|path| inputs.iter().any(|input| files::is_same(input, path))) {
        return Err(Error::io("write", path, "it is also an input; give `--junit` another name"));
    }
    let settings = global.settings()?;
    let executor = if args.gpu { Executor::Gpu(settings.timeout) } else { Executor::Machine };
    let session = Session::open(matrix, settings)?;
    let Selection { toolchains, targets } = &args.selection;
    let run = |case| {
        launch::run(&session, case, toolchains, targets, executor).map_err(|error| args.blame(&case.name, error))
    };
    let suites: Vec<_> = cases.iter().map(run).collect::<Result<_>>()?;
    if let Some(file) = &args.file
        && suites[0].runs.is_empty()
    {
        return Err(Error::new(format!("no chosen toolchain can compile {}", file.display())));
    }

    match args.format {
        Format::Text => print(&report::terminal(&suites, args.file.is_some())),
        Format::Json => print_json(&report::json(&suites)),
        Format::Junit => print_exactly(report::junit(&suites).as_bytes()),
    }?;
    if let Some(path) = &args.junit {
        files::write(path, report::junit(&suites).as_bytes())?;
    }
    if let Some(folder) = &args.save {
        let saved = launch::save(folder, &suites, args.file.is_none(), &inputs)?;
        progress::note(format!("Saved {} in {}", text::count(saved, "file"), folder.display()));
    }
    let count = |status| report::count(&suites, status);
    Ok(Verdict::fine_if(count(Status::Passed) > 0 && count(Status::Failed) + count(Status::Unsupported) == 0))
}
